//! Applies a trail to a target, exactly once. This crate knows no driver.
//!
//! One thread reads the trail, maps its rows and plans a batch while another runs the batch before
//! it. A target transaction ends on a source commit, and holds the checkpoint along with the rows.

mod applier;
mod batch;
mod batcher;
mod changes;
mod collisions;
mod discard;
mod error_table;
pub mod hold;
mod intake;
mod key;
mod lane;
mod loads;
mod outbox;
mod plan;
mod policy;
mod rejected;
mod restored;
mod router;
mod rows;
mod schema;
mod search;
mod sieve;
pub mod state;
mod tally;
mod wave;

use std::sync::{Arc, Mutex};

use db::{Class, Database, Error, Result, Target, TargetOptions};
use home::{Begin, Flag, Process, lock};
use params::{Files, Pattern, Response};
use trail::{Location, Place, Reader, Uuid};

use crate::applier::Applier;
use crate::batcher::{Batcher, Outset, Sequel};
use crate::discard::Discard;
use crate::outbox::Outbox;
use crate::policy::Setback;
pub use crate::router::naming;
use crate::router::{Purpose, Router};
use crate::schema::{Absences, Foresight};
use crate::state::{Checkpoint, Counter, Load, Stored};

/// Starts each line of the report that is about a change to the tables themselves.
pub const TABLE_NEWS: &str = "Tables: ";

/// What the two threads share.
struct Shared<'a> {
    settings: &'a params::Replicat,
    database: &'a dyn Database,
    process: &'a Process,
    /// As users write it.
    group: String,
    /// The identity of the trail or file.
    trail: Uuid,
    /// Whether they apply snapshots beside the stream, and are not the stream.
    is_aside: bool,
    absences: Mutex<Absences>,
    /// One connection serves both: a second could wait for ever on the locks of the first.
    target: Mutex<Box<dyn Target>>,
    discard: &'a Mutex<Discard>,
    applier_has_ended: Flag,
    watch: hold::Watch,
}

impl<'a> Shared<'a> {
    fn connect(&self) -> Result<Box<dyn Target>> {
        connect(self.settings, self.database)
    }

    fn tell(&self, news: impl std::fmt::Display) {
        self.process.report.info(&format!("{TABLE_NEWS}{news}"));
    }

    /// The same for another pair of threads, with a connection of their own.
    fn aside(&self) -> Result<Shared<'a>> {
        let mut target = self.connect()?;
        let (watch, (absences, applier_has_ended)) = (hold::Watch::start(&mut *target)?, Default::default());
        let (group, target) = (self.group.clone(), Mutex::new(target));
        Ok(Shared { group, is_aside: true, absences, target, applier_has_ended, watch, ..*self })
    }
}

fn connect(settings: &params::Replicat, database: &dyn Database) -> Result<Box<dyn Target>> {
    let state = state_in(settings.checkpoint_table.as_ref());
    database.target(&TargetOptions { suppress_triggers: settings.suppress_triggers, ..state })
}

/// A run is one pass from the checkpoint, and another after each lost connection or setback.
struct Run<'a> {
    settings: &'a params::Replicat,
    database: &'a dyn Database,
    process: &'a Process,
    discard: Mutex<Discard>,
    skips_transaction: bool,
    /// That of the last pass, and how many passes in a row its transaction has ended.
    setback: Option<(Setback, u64)>,
    void: Vec<Place>,
    foresight: Foresight,
}

/// Returns at the end of a load, when caught up if asked to be, or when asked to stop.
pub fn run(settings: &params::Replicat, database: &dyn Database, process: &Process) -> Result {
    let (discard, skips_transaction) =
        (Mutex::new(Discard::new(settings, &process.home)?), process.start.skips_transaction);
    let (setback, void, foresight) = Default::default();
    let mut run = Run { settings, database, process, discard, skips_transaction, setback, void, foresight };
    let is_meant_to_end = settings.end_at_runtime || matches!(settings.input, Files::Single { .. });
    let outcome =
        db::persist(process, is_meant_to_end, |_| process.progress().has_started, || run.until_done());
    lock(&process.stats).report(&process.report);
    outcome
}

impl Run<'_> {
    fn until_done(&mut self) -> Result {
        loop {
            let (error, setback) = match self.pass()? {
                (Err(error), Some(Sequel::Setback(setback))) => (error, setback),
                (Ok(()), Some(Sequel::Again { void })) => {
                    self.void.extend(void);
                    continue;
                }
                (Err(error), _) if error.class() != Class::Retry && self.foresees_a_copy() => {
                    self.process
                        .report
                        .warning(&format!("trying again without the tables that are to be copied: {error}"));
                    continue;
                }
                (outcome, _) => return outcome,
            };
            let earlier = self.setback.take().filter(|(last, _)| last.position == setback.position);
            let (failures, report) = (earlier.map_or(1, |(_, failures)| failures + 1), &self.process.report);
            match setback.verdict.response {
                Response::Retry { times, .. } if failures > times => {
                    return Err(error.at(format!("after {times} retries")));
                }
                Response::Retry { times, delay } => {
                    report.warning(&format!("retry {failures} of {times}: {error}"));
                    self.process.set_activity(format!("waiting to retry: {error}"));
                    self.process.pause(delay);
                }
                _ => report.warning(&format!("setting the whole transaction aside: {error}")),
            }
            self.setback = Some((setback, failures));
        }
    }

    fn foresees_a_copy(&mut self) -> bool {
        let Files::Trail { prefix, .. } = &self.settings.input else { return false };
        let (home, mark) = (&self.process.home, self.process.progress().read.unwrap_or_default());
        let reader =
            Reader::open(Arc::clone(&home.disk), Location::Trail(home.resolve(prefix)), mark.place.sequence);
        reader.ok().flatten().is_some_and(|reader| self.foresight.look_ahead(reader, mark.position))
    }

    /// Fails if it cannot begin.
    fn pass(&mut self) -> Result<(Result, Option<Sequel>)> {
        let Run { settings, database, process, .. } = *self;
        let (mut target, name) = (connect(settings, database)?, settings.group.as_str());
        target.prepare_state()?;
        let watch = hold::Watch::start(&mut *target)?;
        let (location, checkpoint) = match &settings.input {
            Files::Trail { prefix, .. } => (
                Location::Trail(process.home.resolve(prefix)),
                Stored::<Checkpoint>::find(&mut *target, name)?,
            ),
            Files::Single { path } => (Location::File(process.home.resolve(path)), None),
        };
        let stored = checkpoint.as_ref().map(|stored| stored.value.clone());
        restored::notice(process, &location, stored.as_ref())?;
        let begin = process
            .start
            .begin
            .filter(|begin| stored.as_ref().is_none_or(|checkpoint| checkpoint.begin != Some(begin.id)));
        let resumed = stored.clone().filter(|_| begin.is_none());
        let absences =
            Absences::read(&mut *target, name, resumed.as_ref().map(|checkpoint| checkpoint.trail))?;
        let rewind =
            |checkpoint: Checkpoint| Checkpoint { place: absences.earliest(checkpoint.place), ..checkpoint };
        process.note(|progress| progress.read = stored.map(|checkpoint| rewind(checkpoint).mark(None)));
        let resumed = resumed.map(rewind);
        let Some(reader) = open_trail(settings, &location, resumed.as_ref(), begin, process)? else {
            return Ok((Ok(()), None));
        };
        let (counters, cancel) = (Stored::<Counter>::all(&mut *target)?, Flag::default());
        let shared = Shared {
            settings,
            database,
            process,
            group: settings.group.to_string(),
            trail: reader.header().trail,
            is_aside: false,
            absences: Mutex::new(absences),
            target: Mutex::new(target),
            discard: &self.discard,
            applier_has_ended: Flag::default(),
            watch,
        };
        let applied = resumed.map(|checkpoint| checkpoint.position).max(process.start.after);
        let purpose = match location {
            Location::Trail(_) => Purpose::Stream { applied: applied.unwrap_or_default() },
            Location::File(_) => Purpose::Load,
        };
        let mut router = Router::new(&shared, reader.header(), purpose)?;
        self.foresight.heed(&shared, &mut router, (applied.unwrap_or_default(), reader.place()))?;
        let is_condemned = |setback: &Setback| !matches!(setback.verdict.response, Response::Retry { .. });
        let outset = Outset {
            applied,
            begin,
            skips_transaction: std::mem::take(&mut self.skips_transaction),
            condemned: self.setback.clone().map(|(setback, _)| setback).filter(is_condemned),
            void: self.void.clone(),
        };
        let (sender, batches) = crossbeam_channel::bounded(0);
        let numbers = counters.iter().map(|counter| (counter.name.clone(), counter.value.last)).collect();
        let (outbox, applier) =
            (Outbox::new(&shared, sender, numbers)?, Applier::new(&shared, checkpoint, counters));
        process.set_activity("");
        Ok(std::thread::scope(|scope| {
            let batcher =
                scope.spawn(|| Batcher::new(&shared, router, outset, outbox).run(reader, &location, &cancel));
            let (applied, setback) = applier.run(batches);
            shared.applier_has_ended.raise();
            let read = batcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if applied.is_err() { (applied, setback.map(Sequel::Setback)) } else { read }
        }))
    }
}

/// The options of a connection that keeps its state in this table, or else in the default one.
pub fn state_in(table: Option<&Pattern>) -> TargetOptions {
    let state_table = table.map(|name| (name.schema.as_ref().map(params::Name::folded), name.table.folded()));
    TargetOptions { state_table, ..TargetOptions::default() }
}

/// The target's initial loads. A task seldom names the checkpoint table of the stream that follows it, so
/// that stream looks in the default one too.
fn loads(shared: &Shared, target: &mut dyn Target) -> Result<Vec<Stored<Load>>> {
    let (Shared { settings, database, process, .. }, mut loads) = (shared, Vec::new());
    if settings.checkpoint_table.is_some() && matches!(settings.input, Files::Trail { .. }) {
        match Stored::all(&mut *database.target(&state_in(None))?) {
            Ok(more) => loads = more.into_iter().map(|load| Stored::new(load.name, load.value)).collect(),
            Err(error) => process
                .report
                .warning(&format!("loads that the default checkpoint table records are not known: {error}")),
        }
    }
    loads.extend(Stored::all(target)?);
    Ok(loads)
}

/// Opens the file that holds the checkpoint. The position decides what is applied, since after a power
/// loss the trail's tail is written again. Returns `None` if asked to stop while waiting for a trail.
fn open_trail(
    settings: &params::Replicat,
    location: &Location,
    checkpoint: Option<&Checkpoint>,
    begin: Option<Begin>,
    process: &Process,
) -> Result<Option<Reader>> {
    let place =
        checkpoint.map(|checkpoint| checkpoint.place).or(begin.map(|begin| begin.place)).unwrap_or_default();
    let (path, open) = (location.file(place.sequence), || {
        Reader::open(Arc::clone(&process.home.disk), location.clone(), place.sequence)
    });
    if checkpoint.is_none() && !settings.end_at_runtime && matches!(location, Location::Trail(_)) {
        return Ok(process.wait_for(&path, open)?);
    }
    let missing = || {
        Error::fatal(format!("{} does not exist", path.display()))
            .with_hint("correct the path, or run the extract first")
    };
    let reader = open()?.ok_or_else(missing)?;
    if let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.trail != reader.header().trail) {
        let (group, position) = (&settings.group, checkpoint.position);
        return Err(Error::fatal(format!("the checkpoint of {group} belongs to another trail than {}", path.display())).with_hint(format!(
            "name the trail that it was reading; or ALTER REPLICAT {group}, EXTSEQNO 0 and, if this one repeats the old, START it with AFTERCSN {position}"
        )));
    }
    Ok(Some(reader))
}
