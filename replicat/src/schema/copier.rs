//! Replaces the rows of absent tables by their snapshots in the trail, each in one transaction of its own.

use std::sync::Arc;

use db::{Error, Result};
use home::{Flag, counted};
use trail::{Event, Location, Notice, Position, Reader, Record};

use super::{Absence, Fitter, Stage};
use crate::Shared;
use crate::applier::Applier;
use crate::batch::Commit;
use crate::intake::Intake;
use crate::outbox::Outbox;
use crate::router::{Purpose, Router};
use crate::state::{Loaded, Stored};

/// A table whose whole snapshot is in the trail.
pub struct Job {
    pub absence: Stored<Absence>,
    /// The one that says so, and its transaction.
    pub notice: Arc<Notice>,
    pub end: Commit,
}

/// `jobs` are in the trail's order, in which one snapshot follows another.
pub fn copy(stream: &Shared, location: &Location, jobs: Vec<Job>, cancel: &Flag) -> Result {
    let first = jobs.iter().map(|job| job.absence.value.from.sequence).min().unwrap_or_default();
    let reader = Reader::open(Arc::clone(&stream.process.home.disk), location.clone(), first)?;
    let mut reader = reader.ok_or_else(|| trail::Error::Missing { path: location.file(first) })?;
    let shared = stream.aside()?;
    let router = Router::new(&shared, reader.header(), Purpose::Reload)?;
    let (sender, batches) = crossbeam_channel::bounded(0);
    let (outbox, intake) = (Outbox::new(&shared, sender, Default::default())?, Intake::new(&shared, None));
    let applier = Applier::new(&shared, None, Vec::new());
    std::thread::scope(|scope| {
        let applied = scope.spawn(|| applier.run(batches).0);
        let mut copier = Copier { shared: &shared, router, outbox, intake, cancel };
        let read = jobs.into_iter().try_for_each(|job| {
            let name = job.notice.name.clone();
            copier.copy(job, &mut reader).map_err(|error| error.at(format!("copying {name}")))
        });
        drop(copier);
        applied.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
    })
}

struct Copier<'a> {
    shared: &'a Shared<'a>,
    router: Router,
    outbox: Outbox<'a>,
    intake: Intake<'a>,
    cancel: &'a Flag,
}

impl Copier<'_> {
    fn copy(&mut self, Job { mut absence, notice, end }: Job, reader: &mut Reader) -> Result {
        let Event::Reloaded { position, alteration } = &notice.event else {
            return Err(trail::Malformed.into());
        };
        let (shared, at, is_forced) =
            (self.shared, Commit { position: *position, ..end }, absence.value.is_forced);
        shared.process.set_activity(format!("copying {}", alteration.after.name));
        self.outbox.open = Some(at);
        let mut loads = Fitter::new(shared, &mut self.router, &mut **self.outbox.target()?, &notice)
            .clear(alteration, is_forced)?;
        self.router.define(Arc::new(alteration.after.clone()));
        self.router.purpose = Purpose::ReloadOf { is_forced };
        let rows = self.send_rows(&absence.value, end.position, &at, reader)?;

        let mut target = self.outbox.target()?;
        for load in &mut loads {
            let done = Loaded { file: shared.trail, table: notice.table, position: *position };
            (load.value.done, load.value.shaped) = (Some(done), Some(*position));
            load.value.repaired_as = None;
            load.save(&mut **target)?;
        }
        (absence.value.stage, absence.value.through) = (Stage::Loaded, *position);
        absence.value.name = alteration.after.name.clone();
        absence.save(&mut **target)?;
        loads.iter_mut().try_for_each(|load| load.finish(&mut **target))?;
        loads.into_iter().for_each(|load| self.router.loads.note(load));
        drop(target);
        self.outbox.batch.commits.push(at);
        self.outbox.send_whole()?;
        self.outbox.wait()?;
        shared.tell(format_args!(
            "copied {} of {}, as of position {position}",
            counted(rows, "row"),
            absence.value.name
        ));
        Ok(())
    }

    /// Reads on to the transaction at `end`. A run counts once its transaction has committed, since a pump may
    /// have abandoned it.
    fn send_rows(
        &mut self,
        absence: &Absence,
        end: Position,
        at: &Commit,
        reader: &mut Reader,
    ) -> Result<u64> {
        let (mut run, mut is_in_run, mut is_due, mut rows) = (Vec::new(), false, false, 0);
        while !self.cancel.is_raised() && !self.shared.process.stop.is_raised() {
            match reader.read()?.ok_or(trail::Malformed)?.0 {
                Record::Begin { position, .. } => {
                    (is_in_run, is_due) = (false, position > absence.through);
                    run.clear();
                    // The notice precedes any run of its transaction, and that is the next table's.
                    if position >= end {
                        return Ok(rows);
                    }
                }
                Record::Load { table } => is_in_run = is_due && table == absence.table,
                record @ Record::Insert { .. } if is_in_run => record.encode(&mut run),
                Record::Commit { .. } => {
                    let mut rest = run.as_slice();
                    while !rest.is_empty() {
                        let record = Record::decode(&mut rest)?;
                        for route in self.router.routes(absence.table, at.position, self.shared)? {
                            self.intake.add(route, &record, at, &mut self.outbox)?;
                        }
                        rows += 1;
                        self.outbox.send_if_full()?;
                    }
                }
                _ => {}
            }
        }
        Err(Error::stopped())
    }
}
