//! Appends records to a trail, and finds where to go on after a crash.
//!
//! No byte of a file is ever changed, since readers map it. So every start begins a new file, whose
//! header says how much of the old one counts. After an error, drop the writer and open a new one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

use crate::file::{FRAME_HEAD, Frames, seal};
use crate::location::write_mark;
use crate::memos::Memos;
use crate::{Disk, DiskFile, Error, Header, LastCommit, Location, Place, Record, TableDef, TableId};

pub const DEFAULT_FILE_BYTES: u64 = 500 << 20;
const FRAME_BYTES: usize = 256 << 10;

pub struct Writer {
    disk: Arc<dyn Disk>,
    location: Location,
    /// Locked for as long as this writer lives. A single file is its own lock, and has no mark.
    mark: Option<Box<dyn DiskFile>>,
    /// The current file's header, with `last_commit` kept up to date for the next.
    header: Header,
    /// Opened at the first write, so that a start that fails leaves no file behind.
    file: Option<Box<dyn DiskFile>>,
    written: u64,
    file_bytes: u64,
    frame: Vec<u8>,
    tables: BTreeMap<TableId, Arc<TableDef>>,
    memos: Memos,
    /// How much of the current file only repeats what earlier ones said.
    carried: u64,
}

impl Writer {
    /// Continues the trail of `source` after its last whole transaction, or starts it. A new file
    /// begins whenever one passes `file_bytes`.
    pub fn open_trail(
        disk: Arc<dyn Disk>,
        prefix: &Path,
        source: &str,
        file_bytes: u64,
    ) -> Result<Writer, Error> {
        let location = Location::Trail(prefix.to_owned());
        let mark_path = location.mark_path();
        let mark = disk.open_or_create(&mark_path).map_err(Error::io(&mark_path))?;
        if !mark.try_lock().map_err(Error::io(&mark_path))? {
            return Err(Error::Locked { path: prefix.to_owned() });
        }
        let mut memos = Memos::default();
        let header = recover(&*disk, &location, &mut memos)?.unwrap_or_else(|| first_header(source));
        if header.source != source {
            return Err(Error::OtherSource {
                path: prefix.to_owned(),
                written: header.source,
                found: source.into(),
            });
        }
        Ok(Writer { mark: Some(mark), file_bytes, memos, ..Writer::new(disk, location, header) })
    }

    /// Starts a single file, in place of any other at `path`.
    pub fn create_file(disk: Arc<dyn Disk>, path: &Path, source: &str) -> Result<Writer, Error> {
        if let Some(old) = disk.open(path).map_err(Error::io(path))?
            && !old.try_lock().map_err(Error::io(path))?
        {
            return Err(Error::Locked { path: path.to_owned() });
        }
        let mut writer = Writer::new(disk, Location::File(path.to_owned()), first_header(source));
        writer.start()?;
        Ok(writer)
    }

    fn new(disk: Arc<dyn Disk>, location: Location, header: Header) -> Writer {
        let (frame, tables) = (vec![0; FRAME_HEAD], BTreeMap::new());
        Writer {
            disk,
            location,
            mark: None,
            header,
            file: None,
            written: 0,
            file_bytes: u64::MAX,
            frame,
            tables,
            memos: Memos::default(),
            carried: 0,
        }
    }

    /// The header of the file being written, or of the next.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The last commit written, by this writer or an earlier one. It is durable after [`Self::sync`].
    pub fn last_commit(&self) -> Option<&LastCommit> {
        self.header.last_commit.as_ref()
    }

    /// The latest [`Record::Memo`] of each table, as of that commit.
    pub fn memos(&self) -> Vec<String> {
        self.memos.settled()
    }

    /// Makes sure that there is a file, as the first record would.
    #[inline]
    pub fn start(&mut self) -> Result<(), Error> {
        if self.file.is_none() { self.start_file() } else { Ok(()) }
    }

    #[inline]
    pub fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        if let Record::Rollback = record {
            return self.abandon();
        }
        self.start()?;
        record.encode(&mut self.frame);
        match record {
            Record::Table(table) => drop(self.tables.insert(table.id, Arc::clone(table))),
            Record::Commit { position, restart } => {
                let end =
                    Place { sequence: self.header.sequence, offset: self.written + self.frame.len() as u64 };
                note_commit(&mut self.header, end, *position, restart);
                self.memos.commit(*position);
            }
            Record::Memo { table, position, text } => self.memos.note(*table, *position, text),
            _ => {}
        }
        if self.frame.len() >= FRAME_BYTES { self.flush() } else { Ok(()) }
    }

    /// Shows readers everything written so far.
    pub fn flush(&mut self) -> Result<(), Error> {
        let Some(file) = self.file.as_ref().filter(|_| self.frame.len() > FRAME_HEAD) else { return Ok(()) };
        seal(&mut self.frame)?;
        file.write_at(self.written, &self.frame).map_err(|error| Error::io(&self.path())(error))?;
        self.written += self.frame.len() as u64;
        self.frame.truncate(FRAME_HEAD);
        self.frame.shrink_to(2 * FRAME_BYTES);
        if self.written - self.carried >= self.file_bytes { self.close_file() } else { Ok(()) }
    }

    fn close_file(&mut self) -> Result<(), Error> {
        self.sync_file()?;
        if self.file.take().is_some() {
            self.header.sequence += 1;
            self.header.previous_end = self.written;
            self.header.continues = true;
        }
        Ok(())
    }

    /// Begins the trail's next file now.
    pub fn roll_over(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.close_file()?;
        self.start_file()
    }

    /// Gives up the open transaction, as a crash would.
    fn abandon(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.close_file()?;
        self.header.continues = false;
        self.memos.abandon();
        self.start_file()
    }

    /// Where what has been flushed ends.
    pub fn place(&self) -> Place {
        match self.file {
            Some(_) => Place { sequence: self.header.sequence, offset: self.written },
            None => {
                Place { sequence: self.header.sequence.saturating_sub(1), offset: self.header.previous_end }
            }
        }
    }

    /// Makes everything written so far durable.
    pub fn sync(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.sync_file()
    }

    fn sync_file(&self) -> Result<(), Error> {
        let Some(file) = &self.file else { return Ok(()) };
        file.sync().map_err(Error::io(&self.path()))?;
        let Some(mark) = &self.mark else { return Ok(()) };
        write_mark(&**mark, Place { sequence: self.header.sequence, offset: self.written })
            .map_err(Error::io(&self.location.mark_path()))
    }

    fn path(&self) -> PathBuf {
        self.location.file(self.header.sequence)
    }

    /// Every file opens with the definitions in force, so that it can be read alone, and is published with the
    /// memos, so that the last one has them all.
    fn start_file(&mut self) -> Result<(), Error> {
        let (path, mut start) = (self.path(), self.header.encode()?);
        let mut memos = vec![0; FRAME_HEAD];
        self.memos.records().for_each(|memo| memo.encode(&mut memos));
        if memos.len() > FRAME_HEAD {
            seal(&mut memos)?;
            start.extend(memos);
        }
        self.file = Some(self.disk.publish(&path, &start).map_err(Error::io(&path))?);
        self.written = start.len() as u64;
        for table in self.tables.values() {
            Record::Table(Arc::clone(table)).encode(&mut self.frame);
        }
        self.carried = self.written + (self.frame.len() - FRAME_HEAD) as u64;
        Ok(())
    }
}

fn first_header(source: &str) -> Header {
    let source = source.to_owned();
    Header {
        trail: Uuid::new_v4(),
        source,
        sequence: 0,
        previous_end: 0,
        continues: false,
        last_commit: None,
    }
}

fn note_commit(header: &mut Header, end: Place, position: crate::Position, restart: &[u8]) {
    let commit = header.last_commit.get_or_insert_default();
    (commit.end, commit.position) = (end, position);
    restart.clone_into(&mut commit.restart);
}

/// Reads and syncs the trail's last file, and returns the header for the one after it.
fn recover(disk: &dyn Disk, location: &Location, memos: &mut Memos) -> Result<Option<Header>, Error> {
    let mark = location.durable_mark(disk)?;
    let newest = location.sequences(disk)?.last().copied().max(mark.map(|mark| mark.sequence));
    let Some(sequence) = newest else { return Ok(None) };
    let (mut header, mut frames) = Frames::open(disk, location, sequence)?
        .ok_or_else(|| Error::Missing { path: location.file(sequence) })?;
    while frames.has_record() || frames.advance()? {
        match frames.record()? {
            (Record::Commit { position, restart }, offsets) => {
                note_commit(&mut header, Place { sequence, offset: offsets.end }, position, restart);
                memos.commit(position);
            }
            (Record::Memo { table, position, text }, _) => memos.note(table, position, text),
            _ => {}
        }
    }
    memos.abandon();
    let end = frames.offset();
    if mark > Some(Place { sequence, offset: end }) {
        return Err(frames.damage_at(end));
    }
    frames.make_durable(disk, mark.filter(|mark| mark.sequence == sequence).map_or(0, |mark| mark.offset))?;
    Ok(Some(Header { sequence: sequence + 1, previous_end: end, continues: false, ..header }))
}
