//! Reads a trail from file to file, and follows it as it grows.
//!
//! A bad frame is damage if the writer vouched for it, by the durable mark or by the next file's
//! header. Otherwise it is a write still under way, and the reader waits.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::file::Frames;
use crate::{Disk, Error, Header, Location, Place, Record};

pub struct Reader {
    disk: Arc<dyn Disk>,
    location: Location,
    header: Header,
    frames: Frames,
    watch: Option<(RecommendedWatcher, Receiver<()>)>,
    keeps_to_durable: bool,
    keeps_to_one_file: bool,
}

enum Step {
    Moved,
    Abandoned,
    Dry,
}

impl Reader {
    /// Opens a trail at the start of file `sequence`, which may be the middle of a transaction.
    /// Returns `None` if nothing has been written there yet.
    pub fn open(disk: Arc<dyn Disk>, location: Location, sequence: u64) -> Result<Option<Reader>, Error> {
        let Some((header, frames)) = open_file(&*disk, &location, sequence)? else { return Ok(None) };
        Ok(Some(Reader {
            disk,
            location,
            header,
            frames,
            watch: None,
            keeps_to_durable: false,
            keeps_to_one_file: false,
        }))
    }

    /// Makes a reader that has read no record yet sync what it reads, so that nothing it passes on can
    /// vanish in a power loss.
    pub fn keeping_to_durable(mut self) -> Reader {
        self.frames.keep_to_durable();
        Reader { keeps_to_durable: true, ..self }
    }

    /// Makes the reader run dry at the end of its file. The next one still vouches for it.
    pub fn keeping_to_one_file(self) -> Reader {
        Reader { keeps_to_one_file: true, ..self }
    }

    /// The header of the file being read.
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn place(&self) -> Place {
        Place { sequence: self.header.sequence, offset: self.frames.offset() }
    }

    /// Makes all that has been read durable.
    pub fn sync(&self) -> Result<(), Error> {
        self.frames.file.sync().map_err(Error::io(&self.frames.path))
    }

    /// Where the trail ends at this moment.
    pub fn end(&self) -> Result<Place, Error> {
        let sequence = match self.location {
            Location::Trail(_) => self.location.sequences(&*self.disk)?.pop().unwrap_or_default(),
            Location::File(_) => self.header.sequence,
        };
        let path = self.location.file(sequence);
        let file = self.disk.open(&path).map_err(Error::io(&path))?;
        let file = file.ok_or_else(|| Error::Missing { path: path.clone() })?;
        Ok(Place { sequence, offset: file.size().map_err(Error::io(&path))? })
    }

    /// The next record and the place where it ends, or `None` if there is none yet.
    #[inline]
    pub fn read(&mut self) -> Result<Option<(Record<'_>, Place)>, Error> {
        Ok(self.read_span()?.map(|(record, span)| (record, span.end)))
    }

    /// Like [`Self::read`], with the place where the record starts as well.
    #[inline]
    pub fn read_span(&mut self) -> Result<Option<(Record<'_>, Range<Place>)>, Error> {
        while !self.frames.has_record() {
            match self.step()? {
                Step::Moved => {}
                Step::Abandoned => return Ok(Some((Record::Rollback, self.place()..self.place()))),
                Step::Dry => return Ok(None),
            }
        }
        let (record, offsets) = self.frames.record()?;
        let place = |offset| Place { sequence: self.header.sequence, offset };
        Ok(Some((record, place(offsets.start)..place(offsets.end))))
    }

    /// What vouches for a frame is read before the last look at that frame. In the other order, a
    /// frame finished in between would pass for damage.
    fn step(&mut self) -> Result<Step, Error> {
        if self.frames.advance()? {
            return Ok(Step::Moved);
        }
        if let Location::File(_) = self.location {
            return self.step_in_single_file();
        }
        let mark = self.location.durable_mark(&*self.disk)?;
        let next = open_file(&*self.disk, &self.location, self.header.sequence + 1)?;
        if self.frames.advance()? {
            return Ok(Step::Moved);
        }
        let damage = |reader: &Reader| reader.frames.damage_at(reader.frames.offset());
        match next {
            None if mark > Some(self.place()) => Err(damage(self)),
            None => Ok(Step::Dry),
            Some((header, frames)) if header.trail != self.header.trail => {
                Err(Error::Misplaced { path: frames.path })
            }
            Some((header, _)) if header.previous_end > self.frames.offset() => Err(damage(self)),
            Some(_) if self.keeps_to_one_file => Ok(Step::Dry),
            Some(file) => {
                (self.header, self.frames) = file;
                if self.keeps_to_durable {
                    self.frames.keep_to_durable();
                }
                Ok(if self.header.continues { Step::Moved } else { Step::Abandoned })
            }
        }
    }

    /// A single file ends with [`Record::End`], so one that runs dry must have a live writer.
    fn step_in_single_file(&mut self) -> Result<Step, Error> {
        if !self.frames.file.try_lock().map_err(Error::io(&self.frames.path))? {
            return Ok(Step::Dry);
        }
        if self.frames.advance()? {
            return Ok(Step::Moved);
        }
        if self.frames.file.size().map_err(Error::io(&self.frames.path))? > self.frames.offset() {
            return Err(self.frames.damage_at(self.frames.offset()));
        }
        Err(Error::Unfinished { path: self.frames.path.clone() })
    }

    /// Sleeps until the trail may have grown, for `limit` at most.
    pub fn wait(&mut self, limit: Duration) -> Result<(), Error> {
        if let Some((_, changes)) = &self.watch {
            // Running out of time is as good a reason to look again as a change.
            changes.recv_timeout(limit).ok();
            return Ok(());
        }
        let (notice, changes) = sync_channel(1);
        let directory = self.location.directory();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                notice.try_send(()).ok();
            }
        })
        .and_then(|mut watcher| watcher.watch(directory, RecursiveMode::NonRecursive).map(|()| watcher))
        .map_err(|error| Error::io(directory)(std::io::Error::other(error)))?;
        // The trail may have grown before the watch began, so the first wait returns at once.
        self.watch = Some((watcher, changes));
        Ok(())
    }
}

/// Tells a file that is yet to come from one that is lost.
fn open_file(disk: &dyn Disk, location: &Location, sequence: u64) -> Result<Option<(Header, Frames)>, Error> {
    let is_due = match location {
        Location::Trail(_) => location.durable_mark(disk)?.is_some_and(|mark| mark.sequence >= sequence),
        Location::File(_) => false,
    };
    match Frames::open(disk, location, sequence)? {
        None if is_due => Err(Error::Missing { path: location.file(sequence) }),
        file => Ok(file),
    }
}
