//! A local trail as a feed, which makes an extract a pump.
//!
//! Each commit that a pump writes says where it ended in the trail that was read, so the pump needs no
//! checkpoint of its own. Positions decide what is new, and the place only says which file to open.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use db::{Error, Lookups, RecordSink, Result};
use home::{Begin, Mark, Process};
use trail::{LastCommit, Location, Place, Position, Reader, Record};

use crate::capture::{Capturer, Feed};
use crate::mapper::Mapper;
use crate::recorder::Recorder;
use crate::{Extract, Job, open_output};

const IDLE_WAIT: Duration = Duration::from_millis(100);
const RECORDS_PER_POLL: usize = 50_000;

/// A pump's restart state: these four numbers, as little-endian 32 bits each.
#[derive(Clone, Copy)]
struct Restart {
    /// A checksum of the identity of the trail that is read.
    trail: u32,
    /// The id of the [`Begin`] that it follows, or zero.
    begin: u32,
    place: Place,
}

impl Restart {
    fn bytes(self) -> [[u8; 4]; 4] {
        [self.trail, self.begin, self.place.sequence as u32, self.place.offset as u32].map(u32::to_le_bytes)
    }

    fn of(commit: &LastCommit) -> Option<Restart> {
        let (&[trail, begin, sequence, offset], []) = commit.restart.as_chunks() else { return None };
        let [trail, begin, sequence, offset] = [trail, begin, sequence, offset].map(u32::from_le_bytes);
        Some(Restart { trail, begin, place: Place { sequence: sequence.into(), offset: offset.into() } })
    }
}

struct Pump {
    reader: Reader,
    /// For the last commit that was read.
    restart: Restart,
    passed: Option<Position>,
    /// Transactions up to here are in the output, or are to be passed over.
    done: Option<Position>,
    /// Until a transaction meets it.
    begin: Option<Begin>,
    /// Whether the open transaction is being emitted.
    is_emitting: bool,
    goal: Option<Place>,
}

pub fn start(settings: &params::Extract, prefix: &Path, process: &Process) -> Result<Extract> {
    let location = Location::Trail(process.home.resolve(prefix));
    if settings.output.host.is_none() && process.home.is_same(prefix, settings.output.files.path()) {
        return Err(Error::fatal("a pump cannot write the trail that it reads")
            .with_hint("give EXTTRAIL another name"));
    }
    let open = |sequence| Reader::open(Arc::clone(&process.home.disk), location.clone(), sequence);
    let missing = |sequence| trail::Error::Missing { path: location.file(sequence) };
    let newest = || location.sequences(&*process.home.disk)?.pop().map_or(Ok(None), open);
    let newest = if settings.end_at_runtime {
        newest()?.ok_or_else(|| missing(0))?
    } else {
        process.wait_for(prefix, newest)?.ok_or_else(Error::stopped)?
    };
    if let Some((wanted, found)) = settings
        .catalog
        .as_ref()
        .zip(db::container_of(&newest.header().source))
        .filter(|(wanted, found)| !wanted.matches(found))
    {
        return Err(Error::fatal(format!(
            "{} holds the changes of {found}, not of {wanted}",
            prefix.display()
        ))
        .with_hint("correct the container's name"));
    }
    let trail = crc32fast::hash(newest.header().trail.as_bytes());
    let (output, opened) = open_output(settings, newest.header().source.clone(), None, process)?;

    let resumed = opened.last_commit.as_ref().and_then(Restart::of);
    let begin = process.start.begin.filter(|begin| resumed.is_none_or(|resumed| resumed.begin != begin.id));
    if begin.is_none() && opened.last_commit.is_some() && resumed.is_none_or(|resumed| resumed.trail != trail)
    {
        return Err(Error::fatal(format!(
            "{} was not pumped from {}",
            settings.output.files.path().display(),
            prefix.display()
        ))
        .with_hint(format!(
            "write to a new trail, or say where to go on: ALTER EXTRACT {}, EXTSEQNO n",
            settings.group
        )));
    }
    let place = begin.map(|begin| begin.place).or(resumed.map(|resumed| resumed.place)).unwrap_or_default();
    let pump = Pump {
        reader: open(place.sequence)?.ok_or_else(|| missing(place.sequence))?.keeping_to_durable(),
        restart: Restart { trail, begin: process.start.begin.map_or(0, |begin| begin.id), place },
        passed: None,
        done: opened.last_commit.as_ref().map(|commit| commit.position).max(process.start.after),
        begin,
        is_emitting: false,
        goal: None,
    };
    let recorder =
        Recorder::new(output, opened.last_commit, settings, Mapper::new(settings, Lookups::default()));
    let capturer = Capturer::start(Box::new(pump), recorder, false, settings, process)?;
    process.report.info(&format!("pumping {} from {place}", prefix.display()));
    Ok(Extract { job: Job::Capture(capturer), trail: opened.trail })
}

impl Feed for Pump {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        for count in 0..RECORDS_PER_POLL {
            let Some((record, place)) = self.reader.read()? else {
                let had_goal = self.goal.take().is_some();
                return if count == 0 && !had_goal { Ok(self.reader.wait(IDLE_WAIT)?) } else { Ok(()) };
            };
            match record {
                Record::Table(_) => sink(&record)?,
                Record::Memo { .. } => {}
                Record::Begin { position, time } => {
                    self.goal.take_if(|goal| place > *goal);
                    self.begin.take_if(|begin| begin.admits(place, time));
                    self.is_emitting = self.begin.is_none() && Some(position) > self.done;
                    if self.is_emitting {
                        sink(&record)?;
                    }
                }
                _ if !self.is_emitting => {}
                Record::Commit { position, .. } => {
                    self.restart.place = place;
                    sink(&Record::Commit { position, restart: self.restart.bytes().as_flattened() })?;
                    (self.is_emitting, self.passed, self.done) = (false, Some(position), Some(position));
                }
                Record::Rollback => {
                    self.is_emitting = false;
                    sink(&record)?;
                }
                _ => sink(&record)?,
            }
        }
        Ok(())
    }

    fn report(&mut self, _: &Process) {}

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        self.passed.filter(|_| !self.is_emitting).map(|position| (position, self.restart.bytes().concat()))
    }

    fn set_goal(&mut self) -> Result {
        self.goal = Some(self.reader.end()?);
        Ok(())
    }

    fn has_met_goal(&self) -> bool {
        self.goal.is_none()
    }

    fn is_pressed(&self) -> bool {
        false
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result<Mark> {
        let Restart { begin, place, .. } = Restart::of(commit).unwrap_or(self.restart);
        Ok(Mark { position: commit.position, time: None, place, begin: Some(begin).filter(|&id| id != 0) })
    }

    fn close(self: Box<Self>) -> Result {
        Ok(())
    }
}
