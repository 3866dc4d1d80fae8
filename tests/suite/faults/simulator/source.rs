//! A source that forgets whatever it is told that it may, and the states that its tables have been in.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use db::{
    Capture, CaptureSpec, Error, Finding, Profile, RecordSink, Result, Script, Snapshot, Source, Tracker,
};
use fastrand::Rng;
use home::lock;
use trail::{
    BeforeImage, Column, DataType, LastCommit, Position, Record, TableDef, TableId, TableName, Value,
};

use super::Life;

/// The second has no key, so a change that comes twice shows.
pub const TABLES: [&str; 2] = ["keyed", "keyless"];
/// Ten such values make a transaction that the replicat sends in parts.
const LARGE: usize = 900_000;

/// An id, a number, and the length of a text.
type Row = (i64, i64, usize);

#[derive(Clone, Copy)]
struct Change {
    table: u32,
    before: Option<Row>,
    after: Option<Row>,
}

#[derive(Default)]
pub struct Log {
    tables: [Vec<Row>; 2],
    transactions: BTreeMap<u64, Vec<Change>>,
    /// What the tables held from each position on, as [`super::target`] spells it.
    states: BTreeMap<u64, String>,
    end: u64,
    /// `None` until the capture has been made.
    forgotten: Option<u64>,
    /// Whether a trail has the capture's start, so that nothing can be committed unseen.
    pub is_captured: bool,
}

impl Log {
    pub fn state_at(&self, position: Position) -> &str {
        self.states.range(..=position.major).next_back().map_or("", |(_, state)| state)
    }

    pub fn state(&self) -> &str {
        self.state_at(Position::new(self.end))
    }

    pub fn commit(&mut self, rng: &mut Rng, is_large: bool) {
        let count = if is_large { 14 } else { rng.usize(1..8) };
        let changes = (0..count).map(|_| self.change(rng, is_large)).collect();
        self.end += rng.u64(1..4);
        self.transactions.insert(self.end, changes);
        let rows = self.tables.iter_mut().enumerate().flat_map(|(table, rows)| {
            rows.sort_unstable();
            rows.iter().map(move |(id, number, length)| format!("{table} {id} {number} {length};"))
        });
        self.states.insert(self.end, rows.collect());
        // Others write to the log too.
        self.end += rng.u64(..2);
    }

    fn change(&mut self, rng: &mut Rng, is_large: bool) -> Change {
        let (table, id) = (if is_large { 0 } else { rng.u32(..2) }, rng.i64(..).rem_euclid(8));
        let rows = &mut self.tables[table as usize];
        let found = rows.iter().position(|row| row.0 == id).filter(|_| table == 0 || rng.bool());
        let before = found.map(|at| rows.remove(at));
        let row = (id, rng.i64(0..3), if is_large { LARGE } else { rng.usize(..3) });
        let after = Some(row).filter(|_| before.is_none() || is_large || rng.u8(..3) > 0);
        rows.extend(after);
        Change { table, before, after }
    }
}

fn definition(id: u32) -> TableDef {
    let column = |(id, (name, data_type)): (u32, (&str, DataType))| Column {
        id,
        name: name.into(),
        data_type,
        native: String::new(),
        nullable: false,
        storage: trail::Storage::Plain,
    };
    let columns =
        (1..).zip([("id", DataType::BIGINT), ("n", DataType::BIGINT), ("v", DataType::TEXT)]).map(column);
    let table = TableDef::of_columns(TableName::new("model", TABLES[id as usize]), columns.collect());
    TableDef { id, key: Vec::from_iter((id == 0).then_some(0)), before_image: BeforeImage::Full, ..table }
}

fn named(table: &TableName) -> TableDef {
    definition((table.table == TABLES[1]).into())
}

fn cells((id, number, length): Row) -> Vec<u8> {
    let mut cells = Vec::new();
    let text = vec![b'x'; length];
    [Value::Int(id), Value::Int(number), Value::Text(&text)]
        .iter()
        .for_each(|value| value.encode(&mut cells));
    cells
}

pub struct Session(pub Arc<Life>);

impl Source for Session {
    fn identity(&mut self) -> Result<String> {
        Ok("model".into())
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        Ok([0, 1].map(|id| definition(id).name).into())
    }

    fn describe(&mut self, table: &TableName) -> Result<TableDef> {
        Ok(named(table))
    }

    fn check(&mut self, _: &CaptureSpec) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    fn captures(&mut self) -> Result<Vec<String>> {
        Ok(lock(&self.0.world.log).forgotten.iter().map(|_| "ea".into()).collect())
    }

    fn capture(self: Box<Self>, _: &CaptureSpec, from: Option<&LastCommit>) -> Result<Box<dyn Capture>> {
        self.0.call()?;
        let mut log = lock(&self.0.world.log);
        let passed = match from {
            Some(from) => u64::from_be_bytes(from.restart[..].try_into().unwrap()),
            None => {
                log.end += 1;
                let start = log.end;
                *log.forgotten.insert(start)
            }
        };
        if log.forgotten > Some(passed) {
            return Err(Error::fatal(format!("the trail ends at {passed}, which the source has forgotten")));
        }
        let life = Arc::clone(&self.0);
        Ok(Box::new(Stream { life, passed, open: None, is_defined: [false; 2] }))
    }

    fn estimate_rows(&mut self, _: &TableName) -> Result<u64> {
        unreachable!()
    }

    fn native_script(&mut self, _: &[TableName]) -> Result<Script> {
        unreachable!()
    }

    fn portable(&mut self, _: &TableName) -> Result<(TableDef, Vec<String>)> {
        unreachable!()
    }

    fn fix(&mut self, _: &CaptureSpec) -> Result<Vec<String>> {
        unreachable!()
    }

    fn log_whole_rows(&mut self, _: &TableName) -> Result {
        unreachable!()
    }

    fn restore_logging(&mut self, _: &TableName) -> Result<Vec<String>> {
        unreachable!()
    }

    fn detach(&mut self, _: &str) -> Result<Vec<String>> {
        unreachable!()
    }

    fn snapshot(self: Box<Self>, _: bool) -> Result<Box<dyn Snapshot>> {
        unreachable!()
    }
}

struct Stream {
    life: Arc<Life>,
    passed: u64,
    /// A transaction's position, and its changes that are still to come.
    open: Option<(u64, VecDeque<Change>)>,
    is_defined: [bool; 2],
}

impl Stream {
    fn emit_one(&mut self, sink: RecordSink<'_>) -> Result {
        let Some((at, changes)) = &mut self.open else {
            let log = lock(&self.life.world.log);
            let Some((&at, changes)) = log.transactions.range(self.passed + 1..).next() else {
                self.passed = log.end;
                return Ok(());
            };
            self.open = Some((at, changes.clone().into()));
            drop(log);
            return sink(&Record::Begin { position: Position::new(at), time: 0 });
        };
        let Some(Change { table, before, after }) = changes.pop_front() else {
            (self.passed, self.open) = (*at, None);
            return sink(&Record::Commit {
                position: Position::new(self.passed),
                restart: &self.passed.to_be_bytes(),
            });
        };
        if !std::mem::replace(&mut self.is_defined[table as usize], true) {
            sink(&Record::Table(Arc::new(definition(table))))?;
        }
        match (&before.map(cells), &after.map(cells)) {
            (Some(before), Some(after)) => sink(&Record::Update { table, before, after }),
            (Some(before), None) => sink(&Record::Delete { table, before }),
            (None, after) => sink(&Record::Insert { table, after: after.as_ref().unwrap() }),
        }
    }
}

impl Capture for Stream {
    /// It also does to the extract what its clock and its operator would: has it sync, roll over and stop.
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        self.life.call()?;
        (0..=self.life.draw(12)).try_for_each(|_| self.emit_one(sink))?;
        let process = self.life.process();
        match self.life.draw(12) {
            _ if self.passed == lock(&self.life.world.log).end => process.stop.raise(),
            0 => process.roll_over.raise(),
            1..6 => process.catch_ups.add(1),
            _ => {}
        }
        Ok(())
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        self.open.is_none().then(|| (Position::new(self.passed), self.passed.to_be_bytes().into()))
    }

    fn present(&mut self) -> Result<Position> {
        Ok(Position::new(self.passed + 1))
    }

    fn tracker(&mut self) -> &mut dyn Tracker {
        self
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result {
        self.life.call()?;
        let mut log = lock(&self.life.world.log);
        (log.forgotten, log.is_captured) = (log.forgotten.max(Some(commit.position.major)), true);
        Ok(())
    }

    fn close(self: Box<Self>) -> Result {
        Ok(())
    }
}

/// The tables never change.
impl Tracker for Stream {
    fn admit(&mut self, tables: &[TableName]) -> Result<Vec<Profile>> {
        Ok(tables.iter().map(named).map(Profile::of).collect())
    }

    fn track(&mut self, _: &Profile) -> Result {
        Ok(())
    }

    fn untrack(&mut self, _: TableId) {}

    fn review(&mut self) -> Result<Option<Vec<TableName>>> {
        Ok(None)
    }

    fn waits_for_snapshots(&mut self) -> Result<bool> {
        Ok(false)
    }
}
