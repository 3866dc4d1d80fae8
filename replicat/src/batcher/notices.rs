//! The stream's part in a table's alteration or reload: when a notice is due, and when a snapshot is applied.

use std::sync::Arc;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use db::Result;
use home::{Flag, lock};
use trail::{Event, Location, Notice, TableId};

use super::Batcher;
use crate::batch::Commit;
use crate::router::Seat;
use crate::schema::{self, Fitter, Job, Stage, keeps_rows};

/// Snapshots that come close together are applied together, since the stream is read again after each lot.
const GATHER_FOR: Duration = Duration::from_secs(1);

/// The snapshots that this pass has found whole. It ends when some have been applied.
#[derive(Default)]
pub struct Copies {
    waiting: Vec<Job>,
    since: Option<Instant>,
    /// Their tables, for which nothing more of this pass counts.
    tables: Vec<TableId>,
}

impl Copies {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }
}

/// The thread that applies them.
pub struct Copier<'s, 'e> {
    pub scope: &'s Scope<'s, 'e>,
    pub location: &'e Location,
    pub cancel: &'e Flag,
    pub thread: Option<ScopedJoinHandle<'s, Result>>,
}

impl Copier<'_, '_> {
    pub fn join(&mut self) -> Result {
        self.thread
            .take()
            .map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl<'a> Batcher<'a> {
    pub(super) fn notice(&mut self, notice: Arc<Notice>, at: Commit) -> Result {
        let (table, is_new) = (notice.table, Some(at.position) > self.checkpointed);
        let absence = lock(&self.shared.absences).get(table).cloned();
        let is_due_to_absent = |through| at.position > through && !self.copies.tables.contains(&table);
        let is_due = absence.as_ref().map_or(is_new, |absence| is_due_to_absent(absence.value.through));
        if !is_due && !is_new {
            return Ok(());
        }
        let is_absent = |seat: &Seat| {
            absence.as_ref().is_some_and(|absence| !keeps_rows(&seat.map, absence.value.is_forced))
        };
        let has_rows = self.outbox.has_open_rows();
        let mut target = self.outbox.target()?;
        let mut fitter = Fitter::new(self.shared, &mut self.router, &mut **target, &notice);
        (fitter.has_rows, self.has_notice) = (has_rows, true);
        match &notice.event {
            Event::Altered(alteration) => {
                self.replaced = Some(table).filter(|_| alteration.is_emptied && fitter.is_included());
                fitter.alter(alteration, at.position, |seat| if is_absent(seat) { is_due } else { is_new })?
            }
            Event::Reloaded { alteration, position } => {
                fitter.alter(alteration, *position, |seat| !is_absent(seat) && is_new)?;
                if let Some(absence) =
                    absence.filter(|absence| is_due && absence.value.stage == Stage::Waiting)
                {
                    // A snapshot from before its suspension would be applied, suspended and applied for ever.
                    if *position <= absence.value.through {
                        return Err(trail::Malformed.into());
                    }
                    self.copies.since.get_or_insert_with(Instant::now);
                    self.copies.tables.push(table);
                    self.copies.waiting.push(Job { absence, notice: Arc::clone(&notice), end: at });
                }
            }
            _ if !is_due => {}
            Event::Suspended { cause } => {
                fitter.suspend(cause, Stage::Waiting, at.position.previous(), at.place)?
            }
            Event::Dropped { .. } => fitter.drop_table()?,
        }
        Ok(())
    }

    /// For a run that must end, at a trail that breaks off inside a transaction. Gives that up, and returns
    /// whether there were snapshots before it to apply.
    pub(super) fn finish_copies<'s>(&mut self, copier: &mut Copier<'s, 'a>) -> Result<bool> {
        let broken = self.outbox.open.map(|open| open.place);
        self.copies.waiting.retain(|job| Some(job.end.place) != broken);
        self.outbox.roll_back()?;
        if copier.thread.is_none() && self.copies.waiting.is_empty() {
            return Ok(false);
        }
        self.tend_copies(copier, true)?;
        copier.join().map(|()| true)
    }

    /// Call it between transactions. Returns whether snapshots have been applied, so that the pass must end.
    pub(super) fn tend_copies<'s>(&mut self, copier: &mut Copier<'s, 'a>, is_dry: bool) -> Result<bool> {
        if let Some(thread) = &copier.thread {
            return if thread.is_finished() { copier.join().map(|()| true) } else { Ok(false) };
        }
        let has_waited = self.cursor >= self.checkpointed
            && self.copies.since.is_some_and(|since| since.elapsed() > GATHER_FOR);
        if !is_dry && !has_waited {
            return Ok(false);
        }
        self.outbox.send_whole()?;
        self.outbox.wait()?;
        let (shared, jobs) = (self.shared, std::mem::take(&mut self.copies.waiting));
        let (location, cancel) = (copier.location, copier.cancel);
        copier.thread = Some(copier.scope.spawn(move || schema::copy(shared, location, jobs, cancel)));
        let must_wait = lock(&shared.target).phrasing().has_one_writer();
        if must_wait { copier.join().map(|()| true) } else { Ok(false) }
    }
}
