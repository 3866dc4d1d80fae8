//! Records that wait in temporary files, and tables that do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use db::{Error, Result, RowSink, Snapshot};
use hashbrown::HashMap;
use trail::{Position, TableDef, TableName};

const LENGTH_BYTES: usize = 8;

pub struct Spool {
    file: BufWriter<File>,
    end: u64,
}

/// A spool that has been written.
pub struct Records {
    file: File,
    end: u64,
}

fn spilling(error: io::Error) -> Error {
    Error::fatal(format!("a temporary file: {error}"))
        .with_hint("point TMPDIR at a directory with free space")
}

impl Spool {
    pub fn new() -> Result<Spool> {
        Ok(Spool { file: BufWriter::new(tempfile::tempfile().map_err(spilling)?), end: 0 })
    }

    /// Adds one record, given in parts.
    pub fn push(&mut self, parts: &[&[u8]]) -> Result {
        let length: u64 = parts.iter().map(|part| part.len() as u64).sum();
        self.end += LENGTH_BYTES as u64 + length;
        self.file.write_all(&length.to_le_bytes()).map_err(spilling)?;
        parts.iter().try_for_each(|part| self.file.write_all(part)).map_err(spilling)
    }

    pub fn finish(self) -> Result<Records> {
        Ok(Records { file: self.file.into_inner().map_err(|error| spilling(error.into()))?, end: self.end })
    }
}

impl Records {
    pub fn all(&self) -> Range<u64> {
        0..self.end
    }

    /// Visits the records within a range of offsets, each with its own.
    pub fn each(&self, range: Range<u64>, mut visit: impl FnMut(u64, &[u8]) -> Result) -> Result {
        (&self.file).seek(SeekFrom::Start(range.start)).map_err(spilling)?;
        let mut input = BufReader::new((&self.file).take(range.end - range.start));
        let (mut offset, mut length, mut record) = (range.start, [0; LENGTH_BYTES], Vec::new());
        while !input.fill_buf().map_err(spilling)?.is_empty() {
            input.read_exact(&mut length).map_err(spilling)?;
            record.resize(u64::from_le_bytes(length) as usize, 0);
            input.read_exact(&mut record).map_err(spilling)?;
            visit(offset, &record)?;
            offset += (LENGTH_BYTES + record.len()) as u64;
        }
        Ok(())
    }

    pub fn at(&self, offset: u64) -> Result<Vec<u8>> {
        let mut length = [0; LENGTH_BYTES];
        self.file.read_exact_at(&mut length, offset).map_err(spilling)?;
        let mut record = vec![0; u64::from_le_bytes(length) as usize];
        self.file.read_exact_at(&mut record, offset + LENGTH_BYTES as u64).map_err(spilling).map(|()| record)
    }
}

/// Some tables of a snapshot, read ahead so that the snapshot can end.
pub struct Frozen {
    rows: Records,
    tables: HashMap<TableName, (TableDef, Position, Range<u64>)>,
}

impl Frozen {
    pub fn take(snapshot: &mut dyn Snapshot, names: &[TableName]) -> Result<Frozen> {
        let (mut spool, mut tables) = (Spool::new()?, HashMap::new());
        for name in names {
            let ((def, position), start) = (snapshot.open(name)?, spool.end);
            snapshot.read(&def, None, &mut |row| spool.push(&[row])).map_err(|error| error.at(name))?;
            tables.insert(name.clone(), (def, position, start..spool.end));
        }
        Ok(Frozen { rows: spool.finish()?, tables })
    }

    fn table(&self, name: &TableName) -> Result<&(TableDef, Position, Range<u64>)> {
        self.tables.get(name).ok_or_else(|| Error::fatal(format!("{name} was not read ahead")))
    }
}

impl Snapshot for Frozen {
    fn open(&mut self, name: &TableName) -> Result<(TableDef, Position)> {
        self.table(name).map(|(def, position, _)| (def.clone(), *position))
    }

    fn open_query(&mut self, name: &TableName, _: &str) -> Result<(TableDef, Position)> {
        self.open(name)
    }

    fn read(&mut self, table: &TableDef, _: Option<&str>, sink: RowSink<'_>) -> Result {
        self.rows.each(self.table(&table.name)?.2.clone(), |_, row| sink(row))
    }
}
