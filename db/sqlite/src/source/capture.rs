//! Follows the undo log, a window at a time.
//!
//! A barrier is durable before its window is emitted. So if the trail loses a window that a target has
//! already applied, the window comes again with the same end and the same contents.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use db::{Capture, CaptureSpec, Drift, Drifts, Error, Profile, RecordSink, Result, Tracker};
use trail::calendar::now_micros;
use trail::{LastCommit, Position, Record, TableId, TableName};

use super::ledger::{BARRIER, Barrier, Ledger, RELOAD};
use super::window;
use crate::catalog::{self, Table};
use crate::connection::Connection;

/// No other process can wake us, and each window costs the application a turn at the write lock.
const POLL_EVERY: Duration = Duration::from_millis(25);

pub struct SqliteCapture {
    connection: Connection,
    name: String,
    passed: Barrier,
    /// An acknowledgement that the source has not yet acted on in full.
    to_purge: Option<i64>,
    /// The tables emitted so far, as of `schema_version`.
    tables: HashMap<TableId, Table>,
    schema_version: i64,
    drifts: Option<Drifts>,
    /// The `schema_version` at the last review.
    reviewed: Option<i64>,
}

fn barrier_of(commit: &LastCommit) -> Result<Barrier> {
    let token = commit.restart.as_slice().try_into().map_err(|_| trail::Malformed)?;
    Ok(Barrier { seq: commit.position.major as i64, token: i64::from_be_bytes(token) })
}

/// Work that finds the file locked is left for the next poll.
fn unless_busy<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if crate::connection::is_busy(&error) { Ok(None) } else { Err(error) })
}

impl SqliteCapture {
    pub fn start(
        mut connection: Connection,
        capture: &CaptureSpec,
        from: Option<&LastCommit>,
    ) -> Result<Self> {
        let (ledger, name, from) =
            (Ledger(&connection), capture.name.clone(), from.map(barrier_of).transpose()?);
        let passed = connection.within("BEGIN IMMEDIATE", || {
            if let Some(from) = from
                && !(ledger.captures()?.contains(&name) && ledger.holds(from)?)
            {
                return Err(Error::fatal("the source was detached, replaced or restored after the trail's last change, so changes would be lost")
                    .with_hint("copy the tables afresh: run `trailgate detach`, then load them again (`replicate --replace`)"));
            }
            ledger.attach(&name, &capture.tables, &capture.known)?;
            from.map_or_else(|| ledger.place_barrier(Some(&name)), Ok)
        })?;
        connection.run("CREATE TEMP TABLE pending (tbl, seq, PRIMARY KEY (tbl, seq)) WITHOUT ROWID")?;
        // Without WAL, a writer that waits for a reader shuts out all new readers.
        connection.be_patient(false)?;
        Ok(SqliteCapture {
            connection,
            name,
            passed,
            to_purge: None,
            tables: HashMap::new(),
            schema_version: 0,
            drifts: capture.drifts.clone(),
            reviewed: None,
        })
    }

    fn place_barrier(&self) -> Result<Barrier> {
        self.connection.within("BEGIN IMMEDIATE", || Ledger(&self.connection).place_barrier(Some(&self.name)))
    }

    /// Does work that waits for the file if it is locked.
    fn patiently<T>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.connection.be_patient(true)?;
        let outcome = work(self);
        self.connection.be_patient(false).and(outcome)
    }

    fn purge(&mut self) -> Result {
        let Some(seq) = self.to_purge else { return Ok(()) };
        let has_more = self
            .connection
            .within("BEGIN IMMEDIATE", || Ledger(&self.connection).acknowledge(&self.name, seq))?;
        self.to_purge = has_more.then_some(seq);
        Ok(())
    }

    fn next_barrier(&self) -> Result<Option<Barrier>> {
        let sql = "SELECT seq, c0 FROM trailgate_log WHERE seq > ?1 AND kind = ?2 AND (rid IS NULL OR rid = ?3) ORDER BY seq LIMIT 1";
        Ok(self
            .connection
            .rows(sql, (self.passed.seq, BARRIER, &self.name))?
            .pop()
            .map(|(seq, token)| Barrier { seq, token }))
    }

    /// Starts a read transaction in which the next window can be read, if there is one.
    fn open_window(&self) -> Result<Option<Barrier>> {
        let ledger = Ledger(&self.connection);
        if !(ledger.captures()?.contains(&self.name) && ledger.holds(self.passed)?) {
            return Err(Error::fatal("the source was detached or restored while it was being read")
                .with_hint("start the copy afresh"));
        }
        let sql = "SELECT EXISTS (SELECT 1 FROM trailgate_log WHERE seq > ?1 AND tbl <> 0)";
        if !ledger.is_current()?
            || (self.next_barrier()?.is_none() && self.connection.value(sql, [self.passed.seq])?)
        {
            self.place_barrier()?;
        }
        self.connection.run("BEGIN")?;
        if ledger.is_current()? { self.next_barrier() } else { Ok(None) }
    }

    fn emit_window(&mut self, end: Barrier, sink: RecordSink<'_>) -> Result {
        let (connection, position) = (&self.connection, Position::new(end.seq as u64));
        if std::mem::replace(&mut self.schema_version, connection.schema_version()?) != self.schema_version {
            self.tables.clear();
        }
        connection.execute(
            "INSERT INTO temp.pending SELECT tbl, seq FROM trailgate_log WHERE seq > ?1 AND kind < ?2",
            [self.passed.seq, RELOAD],
        )?;
        let sql = "SELECT id, name, reload FROM trailgate_tables
                   JOIN (SELECT tbl, max(iif(kind = ?4, seq, 0)) AS reload FROM trailgate_log WHERE seq > ?1 GROUP BY tbl HAVING min(seq) <= ?2) ON tbl = id
                   WHERE id IN (SELECT tbl FROM trailgate_readers WHERE capture = ?3) ORDER BY id";
        sink(&Record::Begin { position, time: now_micros() })?;
        for (id, name, reload) in
            connection.rows::<(TableId, String, i64)>(sql, (self.passed.seq, end.seq, &self.name, RELOAD))?
        {
            // Its entries cannot be trusted, and a later window replaces the table anyway.
            if reload > end.seq {
                continue;
            }
            // Without a receiver, nobody follows the tables.
            let send = |drift| self.drifts.as_ref().map(|drifts| drifts.send(drift).ok());
            if reload > 0 && !connection.has_table(&name)? {
                send(Drift::Dropped(id));
                continue;
            }
            if reload > 0 {
                send(Drift::Rebuilt(Profile::of(Ledger(connection).describe(&name)?.def)));
                self.tables.remove(&id);
            }
            let table = match self.tables.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => {
                    let table = Ledger(connection).describe(&name)?;
                    sink(&Record::Table(Arc::new(table.def.clone())))?;
                    slot.insert(table)
                }
            };
            if reload == 0 {
                window::changes(connection, table, end.seq, sink)?;
            } else {
                sink(&Record::Reload { table: id })?;
                window::rows_at(connection, table, Some(end.seq), &mut |after| {
                    sink(&Record::Insert { table: id, after })
                })?;
            }
        }
        sink(&Record::Commit { position, restart: &end.token.to_be_bytes() })?;
        self.passed = end;
        Ok(())
    }
}

impl Capture for SqliteCapture {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        unless_busy(self.purge())?;
        if unless_busy(self.next_barrier())?.flatten().is_none() {
            std::thread::sleep(POLL_EVERY);
        }
        if let Some(end) = unless_busy(self.open_window())?.flatten() {
            self.emit_window(end, sink)?;
        }
        // This also empties `temp.pending`.
        self.connection.roll_back()
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        Some((Position::new(self.passed.seq as u64), self.passed.token.to_be_bytes().to_vec()))
    }

    fn present(&mut self) -> Result<Position> {
        self.patiently(Self::place_barrier).map(|barrier| Position::new(barrier.seq as u64))
    }

    fn tracker(&mut self) -> &mut dyn Tracker {
        self
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result {
        self.to_purge = Some(barrier_of(commit)?.seq);
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result {
        self.connection.roll_back()?;
        while self.to_purge.is_some() && unless_busy(self.purge())?.is_some() {}
        Ok(())
    }
}

/// Every poll looks at the schema, and a table that has changed is sent again in full.
impl Tracker for SqliteCapture {
    fn admit(&mut self, tables: &[TableName]) -> Result<Vec<Profile>> {
        self.patiently(|Self { connection, name, .. }| {
            connection.within("BEGIN IMMEDIATE", || {
                let existing: HashSet<_> = catalog::tables(connection)?.into_iter().collect();
                let tables: Vec<_> =
                    tables.iter().filter(|table| existing.contains(table)).cloned().collect();
                Ledger(connection).admit(name, &tables)?;
                tables
                    .iter()
                    .map(|name| Ok(Profile::of(Ledger(connection).describe(&name.table)?.def)))
                    .collect()
            })
        })
    }

    fn track(&mut self, _profile: &Profile) -> Result {
        Ok(())
    }

    fn untrack(&mut self, _table: TableId) {}

    fn review(&mut self) -> Result<Option<Vec<TableName>>> {
        let (version, tables) = self.patiently(|Self { connection, reviewed, .. }| {
            let version = Some(connection.schema_version()?);
            Ok((version, (version != *reviewed).then(|| catalog::tables(connection)).transpose()?))
        })?;
        self.reviewed = version;
        Ok(tables)
    }

    fn waits_for_snapshots(&mut self) -> Result<bool> {
        self.patiently(|capture| Ok(capture.connection.value::<String>("PRAGMA journal_mode", [])? != "wal"))
    }
}
