//! Reads snapshots on a thread of its own, a piece at a time, while the capture goes on.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use db::{Class, Database, Error, Result, Snapshot, Source};
use trail::{Alteration, Position, Record, TableDef, TableName};

const PIECE_BYTES: usize = 1 << 20;
/// How many pieces wait for the capture, and how many one transaction takes.
pub const MOST_PIECES: usize = 8;

pub enum Piece {
    Opened(TableDef, Position),
    /// Inserts, encoded.
    Rows(Vec<u8>),
    /// The table is read. It stays locked until [`Reading::go_on`].
    Ended,
    Failed(Error),
}

pub struct Reading {
    pub pieces: Receiver<Piece>,
    go_on: SyncSender<()>,
}

impl Reading {
    /// With `spool`, a directory, each table is read to its end before any of it is sent. The thread ends
    /// when this is dropped.
    pub fn start(database: Arc<dyn Database>, tables: Vec<TableName>, spool: Option<PathBuf>) -> Reading {
        let ((sender, pieces), (go_on, leave)) = (sync_channel(MOST_PIECES), sync_channel(1));
        std::thread::spawn(move || {
            let (mut send, mut shared) = (|piece| sender.send(piece).map_err(|_| Error::stopped()), None);
            for table in &tables {
                let mut copy = || {
                    let mut snapshot = shared.take().map_or_else(|| database.source()?.snapshot(true), Ok)?;
                    match &spool {
                        Some(directory) => read_through(directory, snapshot, table, &mut send),
                        None => read(&mut *snapshot, table, &mut send).map(|()| shared = Some(snapshot)),
                    }
                };
                let last = copy().map_or_else(
                    |error| Piece::Failed(error.at(format!("reading {table}"))),
                    |()| Piece::Ended,
                );
                if send(last).is_err() || leave.recv().is_err() {
                    return;
                }
            }
        });
        Reading { pieces, go_on }
    }

    pub fn go_on(&self) {
        self.go_on.try_send(()).ok();
    }
}

fn read(snapshot: &mut dyn Snapshot, table: &TableName, send: &mut dyn FnMut(Piece) -> Result) -> Result {
    let ((def, position), mut rows) = (snapshot.open(table)?, Vec::new());
    if position == Position::NONE {
        return Err(Error::fatal("the source gave a snapshot with no position"));
    }
    send(Piece::Opened(def.clone(), position))?;
    snapshot.read(&def, None, &mut |after| {
        Record::Insert { table: def.id, after }.encode(&mut rows);
        if rows.len() >= PIECE_BYTES { send(Piece::Rows(std::mem::take(&mut rows))) } else { Ok(()) }
    })?;
    send(Piece::Rows(rows))
}

fn read_through(
    directory: &Path,
    mut snapshot: Box<dyn Snapshot>,
    table: &TableName,
    send: &mut dyn FnMut(Piece) -> Result,
) -> Result {
    let failed = |error| Error::from(home::Error::at(directory)(error));
    home::create_directory(directory)?;
    let (mut file, mut lengths, mut opened) =
        (BufWriter::new(tempfile::tempfile_in(directory).map_err(failed)?), Vec::new(), None);
    read(&mut *snapshot, table, &mut |piece| {
        match piece {
            Piece::Rows(rows) => file.write_all(&rows).map(|()| lengths.push(rows.len())).map_err(failed)?,
            piece => opened = Some(piece),
        }
        Ok(())
    })?;
    drop(snapshot);
    opened.into_iter().try_for_each(&mut *send)?;
    let mut file = file.rewind().map(|()| BufReader::new(file.into_parts().0)).map_err(failed)?;
    lengths.into_iter().try_for_each(|length| {
        let mut rows = vec![0; length];
        file.read_exact(&mut rows).map_err(failed).and_then(|()| send(Piece::Rows(rows)))
    })
}

/// Adds what a target needs to create the table or its new columns. A table that has changed again or gone, or
/// that needs what no script can make, gets nothing.
pub fn furnish(alteration: &mut Alteration, source: &mut dyn Source, is_whole: bool) -> Result {
    let name = std::slice::from_ref(&alteration.after.name);
    let unless_unfit = |error: Error| if error.class() == Class::Retry { Err(error) } else { Ok(()) };
    match source.native_script(name) {
        Ok(script) if is_whole => alteration.script = script,
        Ok(script) => alteration.script.prelude = script.prelude,
        Err(error) => unless_unfit(error)?,
    }
    match source.portable(&name[0]) {
        Ok((table, lacks)) => {
            let differs = |column: &trail::Column| {
                let own = alteration.after.columns.iter().find(|own| own.name == column.name)?;
                matches!(own.data_type, trail::DataType::Dynamic { .. }).then_some((own.id, column.data_type))
            };
            (alteration.portable, alteration.lacks) =
                (table.columns.iter().filter_map(differs).collect(), lacks);
            Ok(())
        }
        Err(error) => unless_unfit(error),
    }
}
