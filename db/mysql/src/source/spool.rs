//! Events that may yet be undone, in memory while they are few and then in a file.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use db::{Error, Result};
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 1 << 20;

pub struct Spool {
    file: SpooledTempFile,
    directory: PathBuf,
    length: u64,
}

fn failed(directory: &Path) -> impl Fn(io::Error) -> Error {
    move |error| home::Error::at(directory)(error).into()
}

impl Spool {
    pub fn new(directory: &Path) -> Spool {
        Spool {
            file: tempfile::spooled_tempfile_in(MEMORY_BYTES, directory),
            directory: directory.into(),
            length: 0,
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn push(&mut self, kind: u8, body: &[u8]) -> Result {
        let entry = [&[kind][..], &(body.len() as u32).to_le_bytes(), body].concat();
        self.length += entry.len() as u64;
        if self.length > MEMORY_BYTES as u64 && !self.file.is_rolled() {
            home::create_directory(&self.directory)?;
        }
        self.file.write_all(&entry).map_err(failed(&self.directory))
    }

    /// Goes back to a length that it had.
    pub fn cut(&mut self, length: u64) -> Result {
        self.length = length;
        self.file.seek(SeekFrom::Start(length)).map(drop).map_err(failed(&self.directory))
    }

    pub fn replay(mut self, mut sink: impl FnMut(u8, &[u8]) -> Result) -> Result {
        let failed = failed(&self.directory);
        self.file.rewind().map_err(&failed)?;
        let (mut file, mut head, mut body) = (BufReader::new(self.file), [0; 5], Vec::new());
        while self.length > 0 {
            file.read_exact(&mut head).map_err(&failed)?;
            let [kind, length @ ..] = head;
            body.resize(u32::from_le_bytes(length) as usize, 0);
            file.read_exact(&mut body).map_err(&failed)?;
            self.length -= (head.len() + body.len()) as u64;
            sink(kind, &body)?;
        }
        Ok(())
    }
}
