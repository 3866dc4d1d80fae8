//! Runs batches on the target, and commits each with its checkpoint.

use std::collections::HashMap;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use db::{Result, Target};
use home::lock;

use crate::Shared;
use crate::batch::{Batch, Commit, Message};
use crate::changes::Op;
use crate::policy::Setback;
use crate::search::Failure;
use crate::sieve::Sieve;
use crate::state::{Checkpoint, Counter, Stored};
use crate::tally::Tally;

const IDLE_AFTER: Duration = Duration::from_secs(1);

pub struct Applier<'a> {
    shared: &'a Shared<'a>,
    checkpoint: Option<Stored<Checkpoint>>,
    counters: HashMap<String, Stored<Counter>>,
    sieve: Sieve<'a>,
    is_in_transaction: bool,
    uncommitted: Tally,
    /// What the error that ended the applying asks for.
    setback: Option<Setback>,
}

impl<'a> Applier<'a> {
    pub fn new(
        shared: &'a Shared<'a>,
        checkpoint: Option<Stored<Checkpoint>>,
        counters: Vec<Stored<Counter>>,
    ) -> Self {
        Applier {
            shared,
            checkpoint,
            counters: counters.into_iter().map(|counter| (counter.name.clone(), counter)).collect(),
            sieve: Sieve::new(shared),
            is_in_transaction: false,
            uncommitted: Tally::default(),
            setback: None,
        }
    }

    pub fn run(mut self, batches: Receiver<Message>) -> (Result, Option<Setback>) {
        let outcome = self.apply_all(batches);
        let undone = self.roll_back(&mut **lock(&self.shared.target));
        (outcome.and(undone), self.setback)
    }

    fn apply_all(&mut self, batches: Receiver<Message>) -> Result {
        let process = self.shared.process;
        loop {
            if !self.is_in_transaction {
                self.shared.watch.look(&self.shared.target)?;
            }
            match batches.recv_timeout(IDLE_AFTER) {
                Ok(Message::Batch(batch)) => {
                    let oldest = batch.commits.first().unwrap_or(&batch.open).time;
                    self.note(|progress| progress.behind_since = Some(oldest));
                    self.apply_batch(&mut **lock(&self.shared.target), *batch)?
                }
                Ok(Message::Rollback) => {
                    self.roll_back(&mut **lock(&self.shared.target))?;
                    process.note(|progress| progress.behind_since = None);
                }
                Ok(Message::CaughtUp(request)) => {
                    process.note(|progress| (progress.caught_up, progress.lag_micros) = (request, 0))
                }
                Ok(Message::Barrier) => {}
                Err(RecvTimeoutError::Timeout) => self.note(|progress| progress.lag_micros = 0),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    /// Only the stream says how far it has got.
    fn note(&self, change: impl FnOnce(&mut home::Progress)) {
        if !self.shared.is_aside {
            self.shared.process.note(change);
        }
    }

    fn roll_back(&mut self, target: &mut dyn Target) -> Result {
        self.uncommitted = Tally::default();
        if std::mem::take(&mut self.is_in_transaction) { target.rollback() } else { Ok(()) }
    }

    fn apply_batch(&mut self, target: &mut dyn Target, mut batch: Batch) -> Result {
        let (index, error) = match self.apply_through(target, &mut batch, usize::MAX) {
            Ok(()) => {
                return batch
                    .commits
                    .last()
                    .copied()
                    .map_or(Ok(()), |commit| self.commit(target, &commit, &mut batch));
            }
            Err(Failure::Other(error)) => return Err(error),
            Err(Failure::Change(index, error)) => (index, error),
        };
        // The transactions before the failing one are applied, so that it is the next in line.
        let (before, rest) =
            batch.commits.split_at(batch.commits.partition_point(|commit| commit.changes <= index));
        let (last_good, at) = (before.last().copied(), rest.first().copied().unwrap_or(batch.open));
        self.roll_back(target)?;
        batch.loads.clear();
        if let Some(commit) = last_good
            && self.apply_through(target, &mut batch, commit.changes).is_ok()
        {
            self.commit(target, &commit, &mut batch)?;
        }
        let (changes, change) = (&batch.changes, &batch.changes.list[index]);
        self.setback = changes.lane(change).policy.judge(&error, false).setback_at(at.position);
        match self.setback {
            Some(_) => Err(error.at(crate::discard::title_of(changes, change, &at))),
            None => Err(lock(self.shared.discard).refuse_change(changes, change, &at, error)),
        }
    }

    /// Applies the batch's changes before `end`.
    fn apply_through(
        &mut self,
        target: &mut dyn Target,
        batch: &mut Batch,
        end: usize,
    ) -> Result<(), Failure> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            target.begin()?;
        }
        let changes = &batch.changes;
        for (range, planned) in batch.steps.iter_mut().filter(|(range, _)| range.start < end) {
            let (planned, range) =
                (planned.take().filter(|_| range.end <= end), range.start..range.end.min(end));
            let list = &changes.list[range.clone()];
            if list[0].op == Op::Truncate {
                let tables: Vec<_> =
                    list.iter().map(|change| changes.lane(change).table.def.name.clone()).collect();
                target
                    .truncate(&tables)
                    .map_err(|error| Failure::Change(range.start, error.not_of_a_row()))?;
                self.uncommitted.count(changes, list);
            } else {
                self.sieve.apply(target, changes, range, planned, &mut self.uncommitted)?;
            }
            lock(self.shared.discard).make_room(&mut self.uncommitted.discards)?;
            self.shared.process.rows.add(list.len() as u64);
        }
        Ok(())
    }

    fn commit(&mut self, target: &mut dyn Target, commit: &Commit, batch: &mut Batch) -> Result {
        let process = self.shared.process;
        let begin = process.start.begin.map(|begin| begin.id);
        let value =
            Checkpoint { trail: self.shared.trail, position: commit.position, place: commit.place, begin };
        let (mut mark, mut rejoined) = (value.mark(Some(commit.time)), Vec::new());
        if commit.is_replayed {
            lock(&self.shared.absences).advance(commit.position, target)?;
            mark = self.checkpoint.as_ref().map_or(mark, |checkpoint| checkpoint.value.mark(None));
        } else if batch.loads.is_empty() && !self.shared.is_aside {
            rejoined = lock(&self.shared.absences).rejoin(target)?;
            let checkpoint = self.checkpoint.get_or_insert_with(|| {
                Stored::new(self.shared.settings.group.as_str().into(), value.clone())
            });
            checkpoint.value = value;
            checkpoint.save(target)?;
        }
        for (name, &last) in batch
            .counters
            .iter()
            .rfind(|(changes, _)| *changes <= commit.changes)
            .into_iter()
            .flat_map(|(_, counters)| counters)
        {
            let counter = self
                .counters
                .entry(name.clone())
                .or_insert_with(|| Stored::new(name.clone(), Counter { last: 0 }));
            if std::mem::replace(&mut counter.value.last, last) != last {
                counter.save(target)?;
            }
        }
        lock(self.shared.discard).save(&mut self.uncommitted.discards)?;
        batch.loads.iter_mut().try_for_each(|load| load.save(target))?;
        for load in &mut batch.loads {
            process.set_activity(format!("indexing {}", load.value.target));
            load.finish(target)?;
            process.set_activity("");
        }
        target.commit()?;
        self.is_in_transaction = false;
        self.uncommitted.hand_in(&mut lock(&process.stats));
        let lag_micros = home::since(commit.time).as_micros() as u64;
        rejoined
            .iter()
            .for_each(|name| self.shared.tell(format_args!("{name} has caught up with the others")));
        mark.place = lock(&self.shared.absences).earliest(mark.place);
        self.note(|progress| {
            (progress.read, progress.lag_micros, progress.behind_since) = (Some(mark), lag_micros, None)
        });
        Ok(())
    }
}
