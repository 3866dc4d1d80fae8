//! Reads the trail into planned batches.
//!
//! A batch is cut at a commit once it is full or the trail runs dry. The trail fills while the applier
//! works, so batches grow under a backlog and shrink to one transaction when there is none. Only a
//! transaction too large for one batch is sent in parts, and then it shares its batches with no other.

mod notices;

use std::time::Duration;

use db::{Class, Error, Result};
use home::stats::{Count, Counts, Subject};
use home::{Begin, Flag, counted, lock};
use params::{LoadMode, Truncates};
use trail::{Location, Place, Position, Reader, Record, TableId, Uuid};

use crate::Shared;
use crate::batch::{Commit, Message};
use crate::intake::Intake;
use crate::outbox::Outbox;
use crate::policy::Setback;
use crate::router::{Route, Router};
use crate::schema::Stage;
use crate::state::Loaded;
use notices::{Copier, Copies};

/// A transaction that is still being written is sent ahead in parts of at least this size.
const PART_BYTES: usize = 512 << 10;
const IDLE_WAIT: Duration = Duration::from_millis(50);

/// Where reading starts.
pub struct Outset {
    /// Transactions up to here have been applied, or are to be passed over.
    pub applied: Option<Position>,
    /// Until a transaction meets it.
    pub begin: Option<Begin>,
    pub skips_transaction: bool,
    /// A transaction that is to be set aside whole.
    pub condemned: Option<Setback>,
    /// Where transactions begin that the trail is known to abandon.
    pub void: Vec<Place>,
}

/// What a pass asks of the next.
pub enum Sequel {
    Setback(Setback),
    /// Tables have been copied, or else this transaction was abandoned after it had changed what is known of one.
    Again {
        void: Option<Place>,
    },
}

/// How far the trail reached when the replicat was asked to catch up, or without a `request` to end.
#[derive(Clone, Copy)]
struct Goal {
    place: Place,
    request: Option<u64>,
}

pub struct Batcher<'a> {
    shared: &'a Shared<'a>,
    router: Router,
    outbox: Outbox<'a>,
    intake: Intake<'a>,
    /// The newest transaction that was applied before this pass.
    checkpointed: Option<Position>,
    /// The newest that has been batched. It starts further back if a table is absent.
    cursor: Option<Position>,
    begin: Option<Begin>,
    /// The trail file of the last commit that was batched.
    sequence: u64,
    /// How many changes SKIPTRANSACTION has passed over, until their transaction ends.
    skipped: Option<u64>,
    void: Vec<Place>,
    sequel: Option<Sequel>,
    copies: Copies,
    /// Whether a table that has been copied is yet to rejoin.
    is_catching_up: bool,
    /// Of the open transaction: whether a notice of it has been acted on, whether the rest is a snapshot's rows,
    /// and a table that DDL lets it replace.
    has_notice: bool,
    is_in_snapshot: bool,
    replaced: Option<TableId>,
}

impl<'a> Batcher<'a> {
    pub fn new(shared: &'a Shared<'a>, router: Router, outset: Outset, outbox: Outbox<'a>) -> Self {
        let (Outset { applied, begin, skips_transaction, condemned, void }, absences) =
            (outset, lock(&shared.absences));
        Batcher {
            shared,
            router,
            outbox,
            intake: Intake::new(shared, condemned),
            checkpointed: applied,
            cursor: absences.all().map(|absence| Some(absence.through)).fold(applied, Option::min),
            begin,
            sequence: 0,
            skipped: skips_transaction.then_some(0),
            void,
            sequel: None,
            copies: Copies::default(),
            is_catching_up: absences.all().any(|absence| absence.stage == Stage::Loaded),
            has_notice: false,
            is_in_snapshot: false,
            replaced: None,
        }
    }

    /// `cancel` ends the thread that applies snapshots.
    pub fn run(
        mut self,
        mut reader: Reader,
        location: &'a Location,
        cancel: &'a Flag,
    ) -> (Result, Option<Sequel>) {
        self.sequence = reader.header().sequence;
        let outcome = std::thread::scope(|scope| {
            let mut copier = Copier { scope, location, cancel, thread: None };
            let outcome = self.read(&mut reader, &mut copier);
            // The whole transactions before a fault are still applied. The rest may hold what the copier waits for.
            let sent = self.outbox.send_whole().and_then(|()| self.outbox.roll_back());
            cancel.raise();
            sent.and(outcome).and(copier.join())
        });
        let sequel = self.intake.setback.map(Sequel::Setback).or(self.sequel);
        match outcome {
            Err(error) if error.class() == Class::Stopped => (Ok(()), sequel),
            outcome => (outcome, sequel),
        }
    }

    fn read<'s>(&mut self, reader: &mut Reader, copier: &mut Copier<'s, 'a>) -> Result {
        let (Shared { process, settings, applier_has_ended, .. }, file) =
            (self.shared, reader.header().trail);
        let is_load = matches!(settings.input, params::Files::Single { .. });
        let source = reader.header().source.clone();
        let (mut goal, mut answered) = (None::<Goal>, process.progress().caught_up);
        while !process.stop.is_raised() && !applier_has_ended.is_raised() && self.sequel.is_none() {
            let (must_end, asked) =
                (settings.end_at_runtime || process.finish.is_raised(), process.catch_ups.get());
            if goal.is_none() && !is_load && (must_end || asked > answered) {
                goal = Some(Goal { place: reader.end()?, request: (!must_end).then_some(asked) });
            }
            self.router.obey(process);
            let next = reader.read()?;
            self.shared.watch.heed(self.shared, &mut self.outbox, &source, self.cursor, next.as_ref())?;
            if next.is_none() && self.outbox.open.is_none() && self.skipped.take().is_some() {
                process.report.warning("the trail holds no transaction to skip, so none will be");
            }
            if !self.copies.is_empty()
                && self.outbox.open.is_none()
                && self.tend_copies(copier, next.is_none())?
            {
                self.sequel = Some(Sequel::Again { void: None });
                return Ok(());
            }
            if must_end && next.is_none() && !self.copies.is_empty() && self.outbox.open.is_some() {
                self.sequel = self.finish_copies(copier)?.then_some(Sequel::Again { void: None });
                return Ok(());
            }
            let is_past = |goal: &mut Goal| {
                next.as_ref().is_none_or(|(record, place)| {
                    matches!(record, Record::Begin { .. }) && *place > goal.place
                })
            };
            if let Some(Goal { request, .. }) = goal.take_if(|goal| self.copies.is_empty() && is_past(goal)) {
                let Some(request) = request else { return Ok(()) };
                self.outbox.send_whole()?;
                self.outbox.tell(Message::CaughtUp(request))?;
                answered = request;
            }
            match next {
                Some((Record::End, _)) => return Ok(()),
                // An extract that lost this to a power cut would say it again, and not at the same position.
                Some((Record::Commit { position, .. }, place)) if self.has_notice => {
                    reader.sync()?;
                    self.take(Record::Commit { position, restart: &[] }, place, None)?
                }
                Some((record, place)) => self.take(record, place, is_load.then_some(file))?,
                None if !self.outbox.batch.commits.is_empty() => self.outbox.send_whole()?,
                None if self.outbox.batch.changes.bytes() >= PART_BYTES => self.outbox.send_part()?,
                None => {
                    self.outbox.forget_answers();
                    reader.wait(IDLE_WAIT)?
                }
            }
        }
        Err(Error::stopped())
    }

    /// `load_file` identifies the file if it is an initial load, whose tables share a position.
    #[inline]
    fn take(&mut self, record: Record<'_>, place: Place, load_file: Option<Uuid>) -> Result {
        match (record, self.outbox.open) {
            (Record::Table(def), _) => self.router.define(def),
            (Record::Begin { position, time }, _) => {
                self.begin.take_if(|begin| begin.admits(place, time));
                let is_new = load_file.is_some()
                    || (self.begin.is_none() && self.cursor < Some(position) && !self.void.contains(&place));
                if is_new && self.cursor.is_none() && load_file.is_none() {
                    self.warn_of_gap(position);
                }
                let is_replayed = load_file.is_none() && Some(position) < self.checkpointed;
                self.outbox.open =
                    is_new.then_some(Commit { changes: 0, position, time, place, is_replayed });
                (self.is_in_snapshot, self.replaced) = (false, None);
            }
            (_, None) | (Record::Memo { .. }, _) => {}
            (Record::Commit { .. }, Some(open)) => {
                self.commit(Commit { changes: self.outbox.batch.changes.list.len(), place, ..open })?
            }
            (Record::Rollback, Some(open)) => {
                self.sequel = self.has_notice.then_some(Sequel::Again { void: Some(open.place) });
                self.skipped = self.skipped.and(Some(0));
                self.outbox.roll_back()?;
            }
            (Record::Notice(notice), Some(open)) => self.notice(notice, open)?,
            (Record::Load { table }, Some(open)) => match load_file {
                Some(file) => self.begin_load(table, open.position, file)?,
                None => self.is_in_snapshot = true,
            },
            _ if self.is_in_snapshot => {}
            (change, Some(open)) if self.skipped.is_some() => self.skip(&change, Commit { place, ..open })?,
            (change, Some(open)) => self.add(&change, Commit { place, ..open }, load_file.is_some())?,
        }
        Ok(())
    }

    fn warn_of_gap(&self, start: Position) {
        if let Some(loaded) = self.router.earliest_load().filter(|&loaded| loaded < start) {
            self.shared.process.report.warning(&format!(
                "the trail starts at position {start}, after the initial load's {loaded}: anything committed in between is missing. \
                 Start the capture before the load, or run `trailgate verify`."
            ));
        }
    }

    /// The transaction to skip is the first with anything to apply, or to stop at for want of a target.
    fn skip(&mut self, record: &Record<'_>, at: Commit) -> Result {
        let table = record.table().ok_or(trail::Malformed)?;
        let (def, mut discards) = (self.router.definition(table)?, Counts::default());
        let targets = match self.router.routes(table, at.position, self.shared) {
            Ok(routes) => routes
                .iter()
                .filter(|route| self.intake.would_take(route, record, &at, &mut self.outbox))
                .map(|route| route.lane.subject())
                .collect(),
            Err(error) if error.class() == Class::Fatal => {
                vec![Subject { source: def.name.clone(), target: None }]
            }
            Err(error) => return Err(error),
        };
        if !targets.is_empty() {
            lock(self.shared.discard).note_passed_over(&def, record, &at)?;
            self.skipped = self.skipped.map(|count| count + 1);
        }
        discards[Count::Discards as usize] = 1;
        targets.into_iter().for_each(|subject| lock(&self.shared.process.stats).add(subject, &discards));
        Ok(())
    }

    fn commit(&mut self, commit: Commit) -> Result {
        let outbox = &mut self.outbox;
        (outbox.open, self.cursor, self.has_notice) = (None, Some(commit.position), false);
        outbox.commit_counters();
        let skipped = self.skipped.take_if(|count| *count > 0);
        if let Some(count) = skipped {
            let (position, changes) = (commit.position, counted(count, "change"));
            self.shared.process.report.warning(&format!(
                "skipped the transaction at position {position}; the discard file has its {changes}"
            ));
        }
        let rejoins = !commit.is_replayed && std::mem::take(&mut self.is_catching_up);
        let must_end_batch =
            outbox.has_sent_part || rejoins || !outbox.batch.loads.is_empty() || skipped.is_some();
        // An empty transaction is not worth a commit on the target, whose log may be the source's, unless
        // that lets a trail file be purged.
        let is_in_new_file =
            std::mem::replace(&mut self.sequence, commit.place.sequence) < commit.place.sequence;
        if must_end_batch || commit.changes > 0 || is_in_new_file {
            outbox.batch.commits.push(commit);
        }
        let is_enough =
            self.shared.settings.group_operations.is_some_and(|enough| commit.changes as u64 >= enough);
        if must_end_batch || is_enough { outbox.send_whole() } else { Ok(()) }
    }

    fn begin_load(&mut self, table: TableId, position: Position, file: Uuid) -> Result {
        let (filled, batch) = (self.router.loads.filled_from(file), &mut self.outbox.batch);
        for Route { lane, load, load_mode, .. } in self.router.routes(table, position, self.shared)? {
            let target = &lane.table.def.name;
            match load.value.done {
                _ if batch.loads.iter().any(|begun| begun.name == load.name) => {}
                Some(done) if done.file == file => {
                    self.shared.process.report.info(&format!("{}: loaded by an earlier run", lane.subject()))
                }
                Some(_)
                    if load_mode.is_none()
                        && !lane.handles_collisions
                        && !lock(&self.shared.target).is_empty(target)? =>
                {
                    return Err(Error::fatal(format!("{target} holds the rows of an earlier load"))
                        .with_hint(
                            "empty it, leave it out of this load, or say LOADMODE APPEND, UPSERT or REPLACE",
                        ));
                }
                _ => {
                    // Of several sources of one table, only the first empties it.
                    if *load_mode == Some(LoadMode::Replace) && !filled.contains(target) {
                        batch.changes.truncate_table(lane);
                    }
                    let mut load = load.clone();
                    (load.value.done, load.value.shaped) =
                        (Some(Loaded { file, table, position }), Some(position));
                    (load.value.made_for, load.value.repaired_as) = (None, None);
                    batch.loads.push(load);
                }
            }
        }
        drop(filled);
        batch.loads.iter().for_each(|load| self.router.loads.note_filled(load));
        Ok(())
    }

    #[inline]
    fn add(&mut self, record: &Record<'_>, at: Commit, is_load: bool) -> Result {
        let outbox = &mut self.outbox;
        let table = record.table().ok_or(trail::Malformed)?;
        let routes = self.router.routes(table, at.position, self.shared)?;
        for route in routes {
            let loads = &outbox.batch.loads;
            match record {
                _ if is_load
                    && loads.len() != routes.len()
                    && loads.iter().all(|begun| begun.name != route.load.name) => {}
                Record::Reload { .. }
                    if self.replaced == Some(table)
                        && route.truncates != Truncates::Ignore
                        && route.keeps_in_step =>
                {
                    outbox.batch.changes.truncate_table(&route.lane)
                }
                _ => self.intake.add(route, record, &at, outbox)?,
            }
        }
        outbox.send_if_full()
    }
}
