//! Changes as plain text, in one growing file or in numbered ones.
//!
//! Text cannot say where to resume, so a checkpoint beside it does. A start cuts the text back to that
//! checkpoint and writes on from there, so each transaction is in the files exactly once.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use db::{Error, Result};
use params::Plain;
use serde::{Deserialize, Serialize};
use trail::{LastCommit, LocalDisk, Location, Place, Record, Uuid};

use crate::plain::Layout;
use crate::{Opened, Output};

const BUFFER_BYTES: usize = 256 << 10;

/// A stored format.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    trail: Uuid,
    source: String,
    /// Where the last whole transaction ends.
    end: Place,
    last_commit: Option<LastCommit>,
}

struct TextStream {
    location: Location,
    file_bytes: u64,
    layout: Layout,
    checkpoint: Checkpoint,
    _lock: File,
    file: File,
    written: u64,
    buffer: Vec<u8>,
    /// The start of the open transaction, held back since one with no rows has no lines.
    unwritten_begin: Option<Record<'static>>,
}

fn checkpoint_file(location: &Location) -> PathBuf {
    location.path().with_added_extension("checkpoint")
}

pub fn open(
    path: &Path,
    file_bytes: Option<u64>,
    options: Plain,
    source: &str,
) -> Result<(Box<dyn Output>, Opened)> {
    let location =
        if file_bytes.is_some() { Location::Trail(path.to_owned()) } else { Location::File(path.to_owned()) };
    let (lock, stored) =
        (crate::text_load::lock(path)?, home::fetch::<Checkpoint>(&checkpoint_file(&location))?);
    let is_new = stored.is_none();
    let mut checkpoint = stored.unwrap_or_else(|| Checkpoint {
        trail: Uuid::new_v4(),
        source: source.into(),
        end: Place::default(),
        last_commit: None,
    });
    if checkpoint.source != source {
        return Err(trail::Error::OtherSource {
            path: path.to_owned(),
            written: checkpoint.source,
            found: source.into(),
        }
        .into());
    }
    let current = location.file(checkpoint.end.sequence);
    if is_new
        && (current.metadata().is_ok_and(|file| file.len() > 0)
            || !location.sequences(&LocalDisk)?.iter().all(|&number| number == 0))
    {
        return Err(Error::fatal(format!(
            "{} holds something that this extract did not write",
            path.display()
        ))
        .with_hint("move it away, or name another"));
    }
    let file = home::append_private(&current)?;
    // Whoever reads the text may have taken the file away.
    checkpoint.end.offset =
        checkpoint.end.offset.min(file.metadata().map_err(home::Error::at(&current))?.len());
    let opened = Opened {
        trail: checkpoint.trail,
        is_new,
        last_commit: checkpoint.last_commit.clone(),
        memos: Vec::new(),
    };
    let (file_bytes, layout) = (file_bytes.unwrap_or(u64::MAX), Layout::new(options));
    let mut stream = TextStream {
        location,
        file_bytes,
        layout,
        checkpoint,
        _lock: lock,
        file,
        written: 0,
        buffer: Vec::new(),
        unwritten_begin: None,
    };
    stream.cut_back()?;
    Ok((Box::new(stream), opened))
}

impl TextStream {
    fn failed(&self) -> impl FnOnce(std::io::Error) -> home::Error {
        |source| home::Error::Io { path: self.location.file(self.checkpoint.end.sequence), source }
    }

    fn cut_back(&mut self) -> Result {
        self.flush()?;
        self.layout.start_afresh();
        self.written = self.checkpoint.end.offset;
        Ok(self.file.set_len(self.written).map_err(self.failed())?)
    }
}

impl Output for TextStream {
    fn write(&mut self, record: &Record<'_>) -> Result {
        match *record {
            Record::Begin { position, time } => self.unwritten_begin = Some(Record::Begin { position, time }),
            Record::Rollback => self.cut_back()?,
            Record::Commit { position, restart } => {
                if self.unwritten_begin.take().is_none() {
                    self.layout.write(record, &mut self.buffer)?;
                }
                let end = &mut self.checkpoint.end;
                end.offset = self.written + self.buffer.len() as u64;
                self.checkpoint.last_commit =
                    Some(LastCommit { end: *end, position, restart: restart.to_vec() });
                if end.offset >= self.file_bytes {
                    self.roll_over()?;
                }
            }
            _ => {
                if let Some(begin) = self.unwritten_begin.take_if(|_| record.table().is_some()) {
                    self.layout.write(&begin, &mut self.buffer)?;
                }
                self.layout.write(record, &mut self.buffer)?;
            }
        }
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result {
        self.file.write_all(&self.buffer).map_err(self.failed())?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    fn sync(&mut self) -> Result<Place> {
        self.flush()?;
        self.file.sync_data().map_err(self.failed())?;
        home::store(&checkpoint_file(&self.location), &self.checkpoint)?;
        Ok(self.checkpoint.end)
    }

    /// Only between transactions. The checkpoint moves first, so a file is final once the next exists.
    fn roll_over(&mut self) -> Result {
        self.sync()?;
        if matches!(self.location, Location::Trail(_))
            && self.written > 0
            && self.written == self.checkpoint.end.offset
        {
            (self.checkpoint.end, self.written) =
                (Place { sequence: self.checkpoint.end.sequence + 1, offset: 0 }, 0);
            self.sync()?;
            self.file = home::append_private(&self.location.file(self.checkpoint.end.sequence))?;
            self.layout.start_afresh();
        }
        Ok(())
    }
}
