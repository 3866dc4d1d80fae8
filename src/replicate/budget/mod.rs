//! `--max-disk`: keeps a copy's trail and load file within a number of bytes.
//!
//! It stands between the workers and the disk. Applied trail files stay for a day unless their room is
//! needed. When there is none to be made, the extract waits before its next file; and if the replicat
//! is getting nowhere, it lets go of the source meanwhile, which keeps its log. A replicat commits only
//! whole transactions, so when it has read all there is and frees nothing, the extract goes on regardless.

mod disk;
mod pieces;

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use db::{Error, Result};
use home::control::{PATIENCE, Request};
use home::{Flag, Home, Process, byte_size, lock};
use params::GroupName;
use trail::{Location, Place};

use super::files::Files;
use disk::Metered;
use pieces::Pieces;

const MEGABYTE: u64 = 1 << 20;
const LEAST: u64 = 4 * MEGABYTE;
const USUAL: u64 = 10 << 30;
/// Applied trail files are kept this long, so that a target restored from a backup can catch up.
const KEEP_TRAILS: Duration = Duration::from_hours(24);
/// A file ends with the frame that takes it past its size.
const FRAME_SLACK: u64 = 300 << 10;
const POLL_EVERY: Duration = Duration::from_millis(10);
/// How long a replicat that has read everything is given to commit it.
const GRACE: Duration = Duration::from_millis(700);
/// How long the extract keeps hold of the source for a replicat that reads nothing.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const WARN_EVERY: Duration = Duration::from_mins(1);

pub struct Budget {
    bytes: u64,
    home: Home,
    trail: Location,
    applier: GroupName,
    pub load: Arc<Pieces>,
    /// The stream's extract, once it has started. Until then it never waits.
    extract: OnceLock<Weak<Process>>,
    /// How far the replicat has fetched the trail.
    read_to: Mutex<Place>,
    history: Mutex<History>,
    has_refused: Flag,
}

#[derive(Default)]
struct History {
    /// The first file that was needed when the budget was last exceeded.
    exceeded_at: Option<u64>,
    /// The same when the extract last let go of the source, and its patience since.
    refused_at: Option<(u64, Duration)>,
    warned_at: Option<Instant>,
}

/// The trail, once all that may go and has to has gone.
struct Usage {
    bytes: u64,
    end: Place,
    /// The first file that the replicat needs.
    needed: u64,
    /// Another group that needs much older ones.
    laggard: Option<String>,
}

/// Reads `500MB`, `1.5G` or a number of bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.trim().to_ascii_uppercase();
    let (number, unit) = upper.split_at(upper.find(char::is_alphabetic).unwrap_or(upper.len()));
    let is_unit =
        |prefix: &&str| ["", "B", "IB"].iter().any(|ending| unit.strip_prefix(prefix) == Some(ending));
    let power = ["", "K", "M", "G", "T"].iter().position(is_unit);
    match number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * 1024f64.powi(power as i32))
    {
        Some(bytes) if bytes >= LEAST as f64 => Ok(bytes as u64),
        Some(_) => Err(format!("the least is {}", byte_size(LEAST))),
        None => Err("expected a size such as 500MB or 20GB".into()),
    }
}

fn file_sizes(trail: &Location, home: &Home) -> Result<Vec<(u64, u64)>> {
    let size = |sequence| {
        let path = trail.file(sequence);
        Ok((sequence, home::unless_absent(&path, path.metadata())?.map_or(0, |file| file.len())))
    };
    trail.sequences(&*home.disk)?.into_iter().map(size).collect()
}

/// Leaves half of what the disk could give us to others.
fn usual_size(trail: &Location, home: &Home) -> Result<u64> {
    let directory = std::path::absolute(trail.directory()).map_err(home::Error::at(trail.directory()))?;
    let disk = directory.ancestors().find_map(|directory| rustix::fs::statvfs(directory).ok());
    let own: u64 = file_sizes(trail, home)?.iter().map(|(_, bytes)| bytes).sum();
    Ok(disk.map_or(USUAL, |disk| {
        (disk.f_bavail.saturating_mul(disk.f_frsize) / 2 + own / 2).clamp(LEAST, USUAL)
    }))
}

impl Budget {
    pub fn new(files: &Files, bytes: Option<u64>) -> Result<Arc<Budget>> {
        let (home, trail) = (files.home.clone(), files.trail());
        let bytes = bytes.map_or_else(|| usual_size(&trail, &home), Ok)?;
        Ok(Arc::new(Budget {
            load: Arc::new(Pieces::new(trail.directory().join("load"), (bytes / 32).min(16 * MEGABYTE))),
            applier: files.apply_group()?,
            extract: OnceLock::new(),
            read_to: Mutex::default(),
            history: Mutex::default(),
            has_refused: Flag::default(),
            bytes,
            home,
            trail,
        }))
    }

    /// The home as a worker is to see it.
    pub fn home_of(self: &Arc<Self>, group: &GroupName) -> Home {
        let mut home = self.home.clone();
        home.disk = Arc::new(Metered { budget: Arc::clone(self), is_applier: *group == self.applier });
        home
    }

    /// The size of a trail file.
    pub fn file_megabytes(&self) -> u64 {
        (self.bytes / 16 / MEGABYTE).clamp(1, 64)
    }

    /// Beyond this, no trail file is begun. It leaves room for that, and for one that a replicat seems to
    /// need when it has only just been held up.
    fn limit(&self) -> u64 {
        let share = if self.load.is_under_way() { self.bytes / 2 } else { self.bytes };
        share.saturating_sub(2 * (self.file_megabytes() * MEGABYTE + FRAME_SLACK))
    }

    /// Gives a load what the trail leaves, and half at most.
    pub fn begin_load(&self) -> Result {
        let trail = self.make_room(self.bytes / 2)?.bytes.max(self.bytes / 2);
        Ok(self.load.begin(self.bytes.saturating_sub(trail + 2 * FRAME_SLACK))?)
    }

    /// Deletes the trail files that are applied, and either old or in the way.
    pub fn tidy(&self) -> Result {
        let usage = self.make_room(self.limit())?;
        self.trail.purge(&*self.home.disk, self.first_to_keep(usage.end)?.0, KEEP_TRAILS)?;
        Ok(())
    }

    /// Other groups may have been added to read the trail too. With it come [`Usage::needed`] and
    /// [`Usage::laggard`].
    fn first_to_keep(&self, end: Place) -> Result<(u64, u64, Option<String>)> {
        let prefix = home::real_path(self.trail.path()).unwrap_or_default();
        let readers = manager::readers(&self.home, &prefix)?;
        let needed =
            readers.iter().find(|(group, _)| group.name == self.applier).map_or(0, |(_, needs)| *needs);
        let laggard =
            readers.iter().find(|(_, needs)| needs + 1 < needed).map(|(group, _)| group.to_string());
        let first = readers.iter().map(|(_, needs)| *needs).fold(needed.min(end.sequence), u64::min);
        Ok((first, needed, laggard))
    }

    /// Deletes applied files, the oldest first, until the trail is within `limit` or none is left.
    fn make_room(&self, limit: u64) -> Result<Usage> {
        let files = file_sizes(&self.trail, &self.home)?;
        let end = files.last().map_or(Place::default(), |&(sequence, offset)| Place { sequence, offset });
        let mut usage =
            Usage { bytes: files.iter().map(|(_, bytes)| bytes).sum(), end, needed: 0, laggard: None };
        if usage.bytes <= limit {
            return Ok(usage);
        }
        // Without an answer, the status that it last wrote errs on the safe side.
        self.home.ask(&self.applier, &Request::Refresh, Some(PATIENCE)).ok();
        let first;
        (first, usage.needed, usage.laggard) = self.first_to_keep(end)?;
        for (sequence, bytes) in files.into_iter().take_while(|(sequence, _)| *sequence < first) {
            if usage.bytes > limit {
                home::remove(&self.trail.file(sequence))?;
                usage.bytes -= bytes;
            }
        }
        Ok(usage)
    }

    /// Returns true once the extract may begin another file, and false if it should let go of the source
    /// first. One that has let go waits for as long as it takes.
    fn wait_for_room(&self, process: &Process, has_let_go: bool) -> Result<bool> {
        let (start, mut moved) = (Instant::now(), (Instant::now(), *lock(&self.read_to)));
        let is_admitted = loop {
            let usage = self.make_room(self.limit())?;
            let read_to = *lock(&self.read_to);
            if read_to != moved.1 {
                moved = (Instant::now(), read_to);
            }
            let (mut history, idle) = (lock(&self.history), moved.0.elapsed());
            if usage.bytes <= self.limit() || process.stop.is_raised() {
                break true;
            }
            let is_starved = read_to >= usage.end && usage.laggard.is_none();
            if is_starved && (history.exceeded_at == Some(usage.needed) || idle > GRACE) {
                history.exceeded_at = Some(usage.needed);
                if usage.bytes > self.bytes {
                    history.warn(process, || {
                        format!(
                            "a transaction is larger than --max-disk {}; the trail grows until it is applied",
                            byte_size(self.bytes)
                        )
                    });
                }
                break true;
            }
            // Letting go wastes the open transaction, so the same one is given ever more time.
            let patience = history
                .refused_at
                .filter(|(at, _)| *at == usage.needed)
                .map_or(FIRST_PATIENCE, |(_, span)| span);
            if idle > patience && !has_let_go {
                history.refused_at = Some((usage.needed, patience * 2));
                break false;
            }
            let reader = usage.laggard.unwrap_or_else(|| format!("REPLICAT {}", self.applier));
            let activity =
                format!("waiting for {reader}, as the trail fills --max-disk {}", byte_size(self.bytes));
            if start.elapsed() > GRACE * 2 {
                history.warn(process, || {
                    format!("the extract is {activity}; the source keeps its log meanwhile")
                });
            }
            process.set_activity(activity);
            drop(history);
            std::thread::sleep(idle.clamp(POLL_EVERY, POLL_EVERY * 20));
        };
        if is_admitted {
            process.set_activity("");
        }
        Ok(is_admitted)
    }

    /// Before each new trail file.
    fn admit(&self) -> Result {
        match self.extract.get().and_then(Weak::upgrade) {
            Some(process) if !self.wait_for_room(&process, false)? => {
                self.has_refused.raise();
                Err(Error::fatal("there is no room for it"))
            }
            _ => Ok(()),
        }
    }

    pub fn govern(&self, extract: &Arc<Process>) {
        self.extract.get_or_init(|| Arc::downgrade(extract));
    }

    /// If the stream's extract has ended for want of room, waits for some and starts it again.
    pub fn resume(&self, process: &Process, mut outcome: Result, run: impl Fn() -> Result) -> Result {
        while outcome.is_err() && self.has_refused.take() {
            self.wait_for_room(process, true)?;
            outcome = if process.stop.is_raised() { Ok(()) } else { run() };
        }
        outcome
    }
}

impl History {
    fn warn(&mut self, process: &Process, line: impl FnOnce() -> String) {
        if self.warned_at.is_none_or(|last| last.elapsed() > WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            process.report.warning(&line());
        }
    }
}
