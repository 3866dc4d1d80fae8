//! Follows the redo in passes, each from the cursor's log to the end of what is written.
//!
//! Commits can lie in the log out of SCN order, so each is held until no lower one can follow: the
//! pass has ended or has left that log, or many later commits have come. One that is late even so
//! stops the capture. After a fault in mid-pass, all that is held is dropped and read again, just as
//! after a restart.

mod begin;
mod release;

use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Capture, CaptureSpec, Error, RecordSink, Result};
use trail::{LastCommit, Position};

use crate::assembler::{Assembler, Taken};
use crate::emitter::Defined;
use crate::file::Recording;
use crate::limits::Limits;
use crate::logs::passing_fault;
use crate::restart::{Order, Restart};
use crate::table::Catalog;
use crate::transaction::{Pin, Transaction};
use crate::{Address, BEGIN_AGAIN, Log, Miner, Pass, Row};

/// The pause doubles each time, so a fault has about twelve seconds to pass.
const RETRIES: u32 = 6;
/// In units of [`Limits::pause`]: the longest rest after a pass that found nothing.
const LONGEST_REST: u32 = 10;
/// The code of an error that only asks for the redo to be read again.
const READ_AGAIN: &str = "read again";
const SHOW_EVERY: Duration = Duration::from_secs(1);

/// Reads the changes after `from`, or without it those from where `spec` says to begin.
pub fn capture(
    miner: Box<dyn Miner>,
    spec: &CaptureSpec,
    from: Option<&LastCommit>,
) -> Result<Box<dyn Capture>> {
    let from = from.map(Restart::decode).transpose()?;
    Ok(Box::new(RedoCapture::start(miner, spec, from, Limits::default())?))
}

/// A pass under way.
struct Reading {
    logs: Vec<Log>,
    /// The index of the log that the cursor is in, and the sequence of the one that it began in.
    at: usize,
    entered_in: u32,
    /// When it ends, every commit up to this SCN has been read.
    horizon: u64,
    began: Instant,
    /// Whether any commit has mattered.
    has_commits: bool,
    /// The first pieces of a continued row.
    unfinished: Option<Row>,
}

pub(crate) struct RedoCapture {
    miner: Box<dyn Miner>,
    options: db::LogOptions,
    limits: Limits,
    catalog: Catalog,
    assembler: Assembler,
    recording: Option<Recording>,
    /// What has been emitted, by now and by the time that the assembler was made.
    restart: Restart,
    resumed: Restart,
    defined: Defined,
    is_emitting: bool,
    /// A pass has failed, and the assembler may lack rows that its cursor is past.
    must_rewind: bool,
    reading: Option<Reading>,
    rows: Vec<Row>,
    /// The horizon of the last pass, and the SCN that [`Capture::present`] has promised.
    horizon: Option<u64>,
    goal: u64,
    failures: u32,
    /// The last commit whose transaction was read a second time, since it was not understood.
    doubted: Option<Order>,
    /// How many logs the next search for a transaction's start goes back.
    steps_back: usize,
    rest_until: Instant,
    shown: Instant,
}

fn pin(log: &Log) -> Pin {
    Pin { first_scn: log.first_scn, sequence: log.sequence }
}

impl RedoCapture {
    pub fn start(
        mut miner: Box<dyn Miner>,
        spec: &CaptureSpec,
        from: Option<Restart>,
        limits: Limits,
    ) -> Result<RedoCapture> {
        let restart = match from {
            Some(restart) => begin::resumed(&mut *miner, spec, restart)?,
            None => begin::anew(&mut *miner, spec)?,
        };
        let mut catalog = Catalog::default();
        for name in &spec.tables {
            catalog.define(miner.table(name, 0)?);
        }
        let mut capture = RedoCapture {
            assembler: Assembler::new(miner.container(), &spec.log, limits, Pin::default()),
            miner,
            options: spec.log.clone(),
            limits,
            catalog,
            recording: None,
            restart,
            resumed: restart,
            defined: Defined::new(spec.log.has_row_ids),
            is_emitting: false,
            must_rewind: true,
            reading: None,
            rows: Vec::new(),
            horizon: None,
            goal: 0,
            failures: 0,
            doubted: None,
            steps_back: 1,
            rest_until: Instant::now(),
            shown: Instant::now(),
        };
        capture.chain(restart.from, 1)?;
        capture.rewind().map(|()| capture)
    }

    /// Forgets all that has been read but not emitted.
    fn rewind(&mut self) -> Result {
        let floor = Pin { first_scn: self.restart.from, sequence: 0 };
        self.assembler = Assembler::new(self.miner.container(), &self.options, self.limits, floor);
        self.assembler.unseen = self.miner.open_transactions()?.into_iter().map(|(xid, _)| xid).collect();
        (self.resumed, self.reading, self.horizon, self.recording) = (self.restart, None, None, None);
        if let Some(path) = &self.options.record_file {
            self.recording =
                Some(Recording::create(path, self.miner.container(), self.restart, &self.catalog)?);
        }
        self.must_rewind = false;
        Ok(())
    }

    fn chain(&mut self, scn: u64, most: usize) -> Result<Vec<Log>> {
        let logs = self.miner.logs(scn)?;
        if logs.incarnation != self.restart.incarnation {
            let cause = format!("the database was opened with RESETLOGS at SCN {}", logs.incarnation);
            return Err(Error::fatal(format!("{cause}, so its redo does not continue the trail"))
                .with_hint(BEGIN_AGAIN));
        }
        logs.chain(scn, most)
    }

    fn begin_pass(&mut self) -> Result {
        // Taken before the logs are listed, so that they hold every commit up to it.
        let written = self.miner.written_scn()?;
        if self.horizon.is_some_and(|horizon| horizon >= written) {
            self.rest_until = Instant::now() + self.limits.pause;
            let is_awaited = self.assembler.held() > 0 || self.goal > written;
            return if is_awaited { self.miner.nudge() } else { Ok(()) };
        }
        let logs = self.chain(self.assembler.floor.first_scn, self.limits.logs_per_pass)?;
        let horizon = logs.last().and_then(|last| last.next_scn).map_or(written, |next| next - 1);
        self.assembler.floor = pin(&logs[0]);
        let pass = Pass {
            logs,
            after: self.assembler.read,
            open: self.assembler.begin_pass(),
            tables: self.catalog.tables().map(Arc::clone).collect(),
        };
        self.miner.start(&pass)?;
        let at = pass.logs.iter().rposition(|log| log.sequence <= pass.after.sequence).unwrap_or(0);
        let (logs, began) = (pass.logs, Instant::now());
        self.reading = Some(Reading {
            logs,
            at,
            horizon,
            began,
            entered_in: pass.after.sequence,
            has_commits: false,
            unfinished: None,
        });
        Ok(())
    }

    /// Takes the next rows of the pass, and returns it unless it is over.
    fn read(&mut self, mut reading: Reading, sink: RecordSink<'_>) -> Result<Option<Reading>> {
        let mut rows = std::mem::take(&mut self.rows);
        if !self.miner.read(&mut rows)? {
            return self.end_pass(&reading, sink).map(|()| None);
        }
        for row in &rows {
            let joined = match (&mut reading.unfinished, row.csf) {
                (None, false) => None,
                (unfinished, _) => match join(unfinished, row)? {
                    Some(joined) => Some(joined),
                    None => continue,
                },
            };
            if !self.take(joined.as_ref().unwrap_or(row), &mut reading, sink)? {
                self.must_rewind = true;
                return Ok(None);
            }
        }
        self.rows = rows;
        if self.assembler.held() >= 2 * self.limits.window {
            self.confirm(&reading.logs[reading.at..])?;
            self.release(u64::MAX, self.limits.window, sink)?;
        }
        Ok(Some(reading))
    }

    /// Returns false if reading must begin again, further back.
    #[inline]
    fn take(&mut self, row: &Row, reading: &mut Reading, sink: RecordSink<'_>) -> Result<bool> {
        if reading.logs.get(reading.at + 1).is_some_and(|next| row.address.sequence >= next.sequence) {
            let at = reading.logs.partition_point(|log| log.sequence <= row.address.sequence) - 1;
            self.leave_logs(&reading.logs[reading.at..at], &reading.logs[at], sink)?;
            reading.at = at;
        }
        let log = match row.address.sequence < reading.logs[reading.at].sequence {
            true => &reading.logs[0],
            false => &reading.logs[reading.at],
        };
        let taken = self.assembler.take(row, pin(log), &self.catalog)?;
        if !matches!(taken, Taken::Not) {
            self.recording.as_mut().map_or(Ok(()), |recording| recording.row(row))?;
        }
        let Taken::Commit(transaction) = taken else { return Ok(true) };
        reading.has_commits |= transaction.matters();
        self.commit(row, transaction)
    }

    fn commit(&mut self, row: &Row, transaction: Box<Transaction>) -> Result<bool> {
        for &(version, effect) in &transaction.ddl {
            self.follow(version, effect, row.scn)?;
        }
        let order = Order { scn: row.scn, address: row.address };
        let place = || format!("transaction {}, committed at SCN {}", row.xid, row.scn);
        let is_emitted = self.resumed.covers(order) && row.address <= self.resumed.read;
        let is_wanted = !is_emitted && !self.resumed.predates(row.scn, row.time);
        if is_wanted && !transaction.has_start && row.scn <= self.resumed.made && row.xid.segment != 0 {
            let from = self.resumed.from;
            self.restart.from = begin::step_back(&mut *self.miner, from, self.steps_back)
                .map_err(|error| error.at(place()))?;
            self.steps_back *= 2;
            return Ok(false);
        }
        match self.restart.covers(order) {
            true if is_wanted && transaction.matters() => {
                let cause = format!("it reached the log after position {} was passed", self.restart.position);
                return Err(Error::fatal(cause).at(place()).with_hint(BEGIN_AGAIN));
            }
            // Even one with nothing to emit keeps its log until then, or a restart would see half of it.
            false if is_wanted && transaction.pin.is_some() => {
                self.assembler.hold(order, row.xid, transaction)
            }
            _ => self.assembler.discard(*transaction),
        }
        Ok(true)
    }

    /// The cursor has gone through `left` into `entered`, whose first SCN is above all their commits.
    fn leave_logs(&mut self, left: &[Log], entered: &Log, sink: RecordSink<'_>) -> Result {
        self.confirm(left)?;
        self.assembler.floor = left.last().map_or(self.assembler.floor, pin);
        self.release_all(entered.first_scn.saturating_sub(1), sink)
    }

    fn end_pass(&mut self, reading: &Reading, sink: RecordSink<'_>) -> Result {
        self.confirm(&reading.logs[reading.at..])?;
        let [.., last] = &reading.logs[..] else { return Ok(()) };
        // The log before is kept for one more pass if a change may have begun in it and not yet ended.
        let is_new = last.sequence > reading.entered_in && self.assembler.is_any_silent_in(last.sequence);
        self.assembler.floor = pin(reading.logs.iter().nth_back(usize::from(is_new)).unwrap_or(last));
        self.assembler.read = self.assembler.read.max(Address::start_of(last.sequence));
        (self.horizon, self.failures) = (Some(reading.horizon), 0);
        if last.next_scn.is_some() {
            self.horizon = None;
        } else if !reading.has_commits {
            // Each pass costs the source a reading of its current log.
            let rest = reading.began.elapsed().clamp(self.limits.pause, self.limits.pause * LONGEST_REST);
            self.rest_until = Instant::now() + rest;
        }
        self.release_all(reading.horizon, sink)?;
        self.show();
        Ok(())
    }

    fn confirm(&mut self, read: &[Log]) -> Result {
        match read.iter().find(|log| log.is_online) {
            Some(first) => self.miner.logs(first.first_scn)?.confirm(read),
            None => Ok(()),
        }
    }

    fn show(&mut self) {
        self.options.open_transactions.show(self.assembler.open_transactions());
        self.shown = Instant::now();
    }

    fn advance(&mut self, sink: RecordSink<'_>) -> Result {
        if self.is_emitting {
            return Err(Error::fatal("the capture failed inside a transaction, and must be started again"));
        }
        if self.must_rewind {
            self.rewind()?;
        }
        let Some(reading) = self.reading.take() else {
            let rest = self.rest_until.saturating_duration_since(Instant::now());
            std::thread::sleep(rest.min(self.limits.pause));
            return if rest <= self.limits.pause { self.begin_pass() } else { Ok(()) };
        };
        self.reading = self.read(reading, sink).inspect_err(|_| self.must_rewind = true)?;
        if self.shown.elapsed() >= SHOW_EVERY {
            self.show();
        }
        Ok(())
    }
}

/// Adds a piece to a continued row, and returns the row once it is whole.
fn join(unfinished: &mut Option<Row>, piece: &Row) -> Result<Option<Row>> {
    match unfinished {
        None => *unfinished = Some(piece.clone()),
        Some(row) if (row.xid, row.op) == (piece.xid, piece.op) => {
            row.sql.push_str(&piece.sql);
            row.csf = piece.csf;
        }
        Some(row) => {
            return Err(Error::fatal(format!(
                "LogMiner does not finish the statement at RS_ID {}",
                row.address
            ))
            .with_hint("start again, and with TRANLOGOPTIONS RECORDFILE if it happens twice"));
        }
    }
    Ok(unfinished.take_if(|row| !row.csf))
}

impl Capture for RedoCapture {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        let outcome = self.advance(sink);
        self.recording.as_mut().map_or(Ok(()), Recording::flush)?;
        let Some(error) = outcome.err().filter(|error| !error.has_code(READ_AGAIN)) else { return Ok(()) };
        let Some(remedy) = passing_fault(&error).filter(|_| !self.is_emitting) else { return Err(error) };
        if self.failures == RETRIES {
            return Err(error.with_hint(remedy));
        }
        self.rest_until = Instant::now() + self.limits.pause * (1 << self.failures);
        self.failures += 1;
        Ok(())
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        let mut restart = Vec::new();
        self.restart.encode(&mut restart);
        (!self.is_emitting).then_some((self.restart.position, restart))
    }

    fn present(&mut self) -> Result<Position> {
        self.goal = self.miner.current_scn()?;
        self.rest_until = Instant::now();
        self.miner.nudge().map(|()| Position::new(self.goal).last())
    }

    fn tracker(&mut self) -> &mut dyn db::Tracker {
        self
    }

    /// Oracle keeps its logs for as long as the DBA says.
    fn acknowledge(&mut self, _: &LastCommit) -> Result {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result {
        Ok(())
    }
}

/// The redo has each DDL statement, so a table's next definition comes by itself. No table can join a capture
/// that is under way, which has passed over the rows of its open transactions.
impl db::Tracker for RedoCapture {
    fn admit(&mut self, tables: &[trail::TableName]) -> Result<Vec<db::Profile>> {
        let captured = tables.iter().filter_map(|name| self.catalog.by_name(&name.schema, &name.table));
        Ok(captured.map(|layout| db::Profile::of(layout.table.def.clone())).collect())
    }

    fn track(&mut self, _: &db::Profile) -> Result {
        Ok(())
    }

    fn untrack(&mut self, _: trail::TableId) {}

    fn review(&mut self) -> Result<Option<Vec<trail::TableName>>> {
        Ok(None)
    }

    fn waits_for_snapshots(&mut self) -> Result<bool> {
        Ok(false)
    }
}
