//! Applies a trail to a target, exactly once. This crate knows no driver.
//!
//! One thread reads the trail, maps its rows and plans a batch while another runs the batch before
//! it. A target transaction ends on a source commit, and holds the checkpoint along with the rows.

mod applier;
mod batcher;
mod changes;
mod collisions;
mod discard;
mod lane;
mod plan;
mod router;
pub mod state;
mod tally;
mod wave;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use db::{Database, Error, Result, Target, TargetOptions};
use home::{Flag, Process};
use params::Files;
use trail::{LocalDisk, Location, Reader};

use crate::applier::Applier;
use crate::batcher::Batcher;
use crate::discard::Discard;
use crate::router::Router;
use crate::state::{Checkpoint, Stored};

/// What the two threads share.
struct Shared<'a> {
    settings: &'a params::Replicat,
    process: &'a Process,
    /// One connection serves both: a second could wait for ever on the locks of the first.
    target: Mutex<Box<dyn Target>>,
    discard: Mutex<Discard>,
    applier_has_ended: Flag,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns at the end of a load, when caught up if asked to be, or when asked to stop.
pub fn run(settings: &params::Replicat, database: &dyn Database, process: &Process) -> Result {
    let mut target = database.target(&target_options(settings))?;
    target.prepare_state()?;
    let location = match &settings.input {
        Files::Trail { prefix, .. } => Location::Trail(process.home.resolve(prefix)),
        Files::Load { path } => Location::File(process.home.resolve(path)),
    };
    let checkpoint = match location {
        Location::Trail(_) => Stored::<Checkpoint>::find(&mut *target, &settings.group)?,
        Location::File(_) => None,
    };
    let Some(reader) =
        open_trail(settings, &location, checkpoint.as_ref().map(|stored| &stored.value), process)?
    else {
        return Ok(());
    };
    let router = Router::new(settings, &mut *target, reader.header(), matches!(location, Location::File(_)))?;
    let discard = Mutex::new(Discard::new(settings, &process.home)?);
    let shared =
        Shared { settings, process, target: Mutex::new(target), discard, applier_has_ended: Flag::default() };

    let applied = checkpoint.as_ref().map(|stored| stored.value.position);
    let mut applier = Applier::new(&shared, reader.header().clone(), checkpoint);
    let (sender, batches) = crossbeam_channel::bounded(0);
    std::thread::scope(|scope| {
        let batcher = scope.spawn(|| Batcher::new(&shared, router, applied, sender).run(reader));
        let outcome = applier.run(batches);
        shared.applier_has_ended.raise();
        outcome.and(batcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn target_options(settings: &params::Replicat) -> TargetOptions {
    let state_table = settings
        .checkpoint_table
        .as_ref()
        .map(|name| (name.schema.as_ref().map(params::Name::folded), name.table.folded()));
    TargetOptions { state_table, suppress_triggers: settings.suppress_triggers, ..TargetOptions::default() }
}

/// Opens the file that holds the checkpoint. The position decides what is applied, since after a power
/// loss the trail's tail is written again. Returns `None` if asked to stop while waiting for a trail.
fn open_trail(
    settings: &params::Replicat,
    location: &Location,
    checkpoint: Option<&Checkpoint>,
    process: &Process,
) -> Result<Option<Reader>> {
    let sequence = checkpoint.map_or(0, |checkpoint| checkpoint.place.sequence);
    let may_wait = checkpoint.is_none() && !settings.end_at_runtime && matches!(location, Location::Trail(_));
    let mut has_waited = false;
    while !process.stop.is_raised() {
        let path = location.file(sequence);
        match Reader::open(Arc::new(LocalDisk), location.clone(), sequence)? {
            Some(reader)
                if checkpoint.is_some_and(|checkpoint| checkpoint.trail != reader.header().trail) =>
            {
                return Err(Error::fatal(format!(
                    "the checkpoint of {} belongs to another trail than {}",
                    settings.group,
                    path.display()
                ))
                .with_hint(
                    "name the trail that it was reading, or give the replicat of a new trail a new name",
                ));
            }
            Some(reader) => return Ok(Some(reader)),
            None if !may_wait => {
                return Err(Error::fatal(format!("{} does not exist", path.display()))
                    .with_hint("correct the path, or run the extract first"));
            }
            None if !std::mem::replace(&mut has_waited, true) => {
                process.report.info(&format!("waiting for {}", path.display()))
            }
            None => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    Ok(None)
}
