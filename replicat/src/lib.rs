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
mod outbox;
mod plan;
mod policy;
mod restored;
mod router;
mod rows;
mod search;
mod sieve;
pub mod state;
mod tally;
mod wave;

use std::sync::{Arc, Mutex};

use db::{Database, Error, Result, Target, TargetOptions};
use home::{Begin, Flag, Process, lock};
use loader::Definitions;
use params::{Files, Pattern, Response};
use trail::{Location, Reader};

use crate::applier::Applier;
use crate::batcher::{Batcher, Outset};
use crate::discard::Discard;
use crate::outbox::Outbox;
use crate::policy::Setback;
use crate::router::Router;
use crate::state::{Checkpoint, Counter, Load, Stored};

/// What the two threads share.
struct Shared<'a> {
    settings: &'a params::Replicat,
    process: &'a Process,
    /// As users write it.
    group: String,
    /// One connection serves both: a second could wait for ever on the locks of the first.
    target: Mutex<Box<dyn Target>>,
    discard: &'a Mutex<Discard>,
    applier_has_ended: Flag,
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
}

/// Returns at the end of a load, when caught up if asked to be, or when asked to stop.
pub fn run(settings: &params::Replicat, database: &dyn Database, process: &Process) -> Result {
    let (discard, skips_transaction) =
        (Mutex::new(Discard::new(settings, &process.home)?), process.start.skips_transaction);
    let mut run = Run { settings, database, process, discard, skips_transaction, setback: None };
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
                (Err(error), Some(setback)) => (error, setback),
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

    /// Fails if it cannot begin.
    fn pass(&mut self) -> Result<(Result, Option<Setback>)> {
        let Run { settings, database, process, .. } = *self;
        let named = settings.source_definitions.as_ref();
        let definitions =
            named.map(|named| Definitions::read(&process.home.resolve(&named.path))).transpose()?;
        let options = TargetOptions {
            suppress_triggers: settings.suppress_triggers,
            ..state_in(settings.checkpoint_table.as_ref())
        };
        let mut target = database.target(&options)?;
        target.prepare_state()?;
        let (location, checkpoint) = match &settings.input {
            Files::Trail { prefix, .. } => (
                Location::Trail(process.home.resolve(prefix)),
                Stored::<Checkpoint>::find(&mut *target, settings.group.as_str())?,
            ),
            Files::Single { path } => (Location::File(process.home.resolve(path)), None),
        };
        let stored = checkpoint.as_ref().map(|stored| &stored.value);
        restored::notice(process, &location, stored)?;
        process.note(|progress| progress.read = stored.map(|checkpoint| checkpoint.mark(None)));
        let begin = process
            .start
            .begin
            .filter(|begin| stored.is_none_or(|checkpoint| checkpoint.begin != Some(begin.id)));
        let resumed = stored.filter(|_| begin.is_none());
        let is_condemned = |setback: &Setback| !matches!(setback.verdict.response, Response::Retry { .. });
        let outset = Outset {
            applied: resumed.map(|checkpoint| checkpoint.position).max(process.start.after),
            begin,
            skips_transaction: std::mem::take(&mut self.skips_transaction),
            condemned: self.setback.clone().map(|(setback, _)| setback).filter(is_condemned),
        };
        let Some(reader) = open_trail(settings, &location, resumed, begin, process)? else {
            return Ok((Ok(()), None));
        };

        let loads = loads(settings, database, &mut *target, process)?;
        let definitions = definitions.filter(|_| named.is_some_and(|named| named.overrides));
        let router = Router::new(settings, (database, &mut *target), reader.header(), loads, definitions)?;
        let has_lookups = settings.maps.iter().any(|map| !map.mapping.lookups.is_empty());
        let tables = if has_lookups { target.tables()? } else { Vec::new() };
        let tables = tables.iter().map(|name| name.table.to_lowercase()).chain(["dual".into()]).collect();
        let counters = Stored::<Counter>::all(&mut *target)?;
        let (group, discard) = (settings.group.to_string(), &self.discard);
        let shared = Shared {
            settings,
            process,
            group,
            target: Mutex::new(target),
            discard,
            applier_has_ended: Flag::default(),
        };
        let (sender, batches) = crossbeam_channel::bounded(0);
        let outbox = Outbox::new(
            &shared,
            sender,
            tables,
            counters.iter().map(|counter| (counter.name.clone(), counter.value.last)).collect(),
        );
        let applier = Applier::new(&shared, reader.header().clone(), checkpoint, counters);
        process.set_activity("");
        Ok(std::thread::scope(|scope| {
            let batcher = scope.spawn(|| Batcher::new(&shared, router, outset, outbox).run(reader));
            let applied = applier.run(batches);
            shared.applier_has_ended.raise();
            let read = batcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if applied.0.is_err() { applied } else { read }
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
fn loads(
    settings: &params::Replicat,
    database: &dyn Database,
    target: &mut dyn Target,
    process: &Process,
) -> Result<Vec<Stored<Load>>> {
    let mut loads = Vec::new();
    if settings.checkpoint_table.is_some() && matches!(settings.input, Files::Trail { .. }) {
        match Stored::all(&mut *database.target(&state_in(None))?) {
            Ok(more) => loads = more,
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
