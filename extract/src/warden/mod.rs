//! Looks after the tables of a capture: tells the trail when one is altered or dropped, and copies into it
//! those that are new or whose rows may have changed unseen.
//!
//! All of that travels inside transactions, the source's or empty ones, so it is written exactly once and
//! passes through pumps like any row.

mod copying;
mod memory;
mod orders;
mod reading;
mod survey;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use db::{Capture, CaptureSpec, Database, Drift, Error, Profile, RecordSink, Result, Tracker};
use home::{Home, Process};
use params::GroupName;
use trail::calendar::now_micros;
use trail::{Cause, DataType, Event, Position, Record, TableDef, TableId, TableName};

use crate::Tables;
use copying::Copying;
use memory::Origin;
pub use memory::{Entry, Memory, Standing};
pub use orders::Order;

/// Reviews come this often, unless they would then take more than a small part of the time.
const REVIEW_EVERY: Duration = Duration::from_secs(1);
const REST_PER_REVIEW: u32 = 50;

pub struct Warden {
    database: Arc<dyn Database>,
    home: Home,
    group: GroupName,
    spec: CaptureSpec,
    tables: Tables,
    ddl: params::Ddl,
    memory: Memory,
    drifts: Receiver<Drift>,
    /// Tables that the log has and no reader knows of. Their changes are left out.
    strangers: HashSet<TableId>,
    /// The transaction that is being emitted.
    open: Option<Position>,
    /// The output has a transaction up to here, or may be given one.
    passed: Position,
    /// A position that the capture is sure to reach.
    promised: Position,
    next_review: Instant,
    /// Once the capture has passed this, the tables are surveyed.
    gate: Option<Position>,
    /// Whether a table has given up its name since the last survey, so that another may have it.
    has_vacancy: bool,
    /// Tables that cannot join, and when to try them again.
    refused: HashMap<TableName, Option<Instant>>,
    /// Tables that may have lost what the log needs to name their rows.
    to_examine: HashSet<TableId>,
    copying: Option<Copying>,
    /// How many times in a row the reading of each table has failed.
    failures: HashMap<TableId, u32>,
    /// Orders that are answered once the transaction at this position, or else the next, is durable.
    orders: Vec<(Order, Vec<TableName>, Option<Position>)>,
    pub warnings: Vec<String>,
}

impl Warden {
    pub fn new(
        settings: &params::Extract,
        database: Arc<dyn Database>,
        (spec, drifts): (CaptureSpec, Receiver<Drift>),
        memory: Memory,
        process: &Process,
    ) -> Warden {
        let (strangers, refused, to_examine, failures, orders, warnings) = Default::default();
        Warden {
            database,
            home: process.home.clone(),
            group: settings.group.clone(),
            spec,
            tables: Tables::of(settings),
            ddl: settings.ddl.clone(),
            memory,
            drifts,
            strangers,
            open: None,
            passed: Position::NONE,
            promised: Position::NONE,
            next_review: Instant::now(),
            gate: None,
            has_vacancy: false,
            refused,
            to_examine,
            copying: None,
            failures,
            orders,
            warnings,
        }
    }

    /// Has the capture track the tables, and takes those that are not known yet as they are, unless they are to be
    /// copied. What that adds to the memory is written at once, outside any transaction.
    pub fn start(&mut self, capture: &mut dyn Capture, written: Position, sink: RecordSink<'_>) -> Result {
        self.passed = capture.passed().map_or(written, |(position, _)| position.max(written));
        let (tracker, is_first) = (capture.tracker(), self.memory.entries().next().is_none());
        let names: HashSet<_> = self.memory.entries().map(|entry| entry.name().clone()).collect();
        let mut unknown = self.spec.tables.clone();
        unknown.retain(|name| !names.contains(name) && (is_first || !self.is_created(name)));
        for profile in tracker.admit(&unknown)? {
            if self.memory.get(profile.def.id).is_none() {
                self.memory.set(Entry { profile, standing: Standing::Followed });
            }
        }
        let live: Vec<Entry> = self.memory.live().cloned().collect();
        for Entry { profile, standing } in live {
            match standing {
                _ if !self.tables.takes(&profile.def.name) => {
                    self.memory.set_standing(profile.def.id, Standing::Gone)
                }
                Standing::Followed => tracker.track(&profile)?,
                _ => {}
            }
        }
        self.memory.write_memos(Position::NONE, sink)?;
        self.take_orders(tracker)
    }

    /// Whether a new table of this name is to be copied.
    fn is_created(&self, name: &TableName) -> bool {
        self.ddl.includes(&name.schema, &name.table, &format!("CREATE TABLE {name}")) == Some(true)
    }

    pub fn poll(&mut self, capture: &mut dyn Capture, sink: RecordSink<'_>) -> Result {
        capture.poll(&mut |record| self.pass_on(record, sink))?;
        self.absorb(None)?;
        self.finish_copy(capture.tracker())?;
        if self.open.is_some() {
            self.write_owed(sink)?;
        }
        if Instant::now() >= self.next_review {
            self.review(capture)?;
        }
        let passed = capture.passed();
        let reached = passed.as_ref().map_or(self.passed, |(position, _)| *position);
        if self.copying.is_none() && self.gate.take_if(|gate| *gate <= reached).is_some() {
            self.survey(capture.tracker())?;
        }
        if let Some((position, restart)) = passed.filter(|(position, _)| *position > self.passed) {
            if self.has_news() {
                self.pass_on(&Record::Begin { position, time: now_micros() }, sink)?;
                self.pass_on(&Record::Commit { position, restart: &restart }, sink)?;
            }
            self.passed = position;
        }
        // An idle source gives no position to write at until it is asked for one.
        if self.open.is_none() && self.promised <= self.passed && self.has_news() {
            self.promised = capture.present()?;
        }
        Ok(())
    }

    fn has_news(&mut self) -> bool {
        self.memory.owes() || self.copying.as_mut().is_some_and(Copying::has_news)
    }

    /// Whether the trail has all that is known, and no table is waiting to be copied.
    pub fn is_settled(&self) -> bool {
        !self.memory.owes()
            && self.gate.is_none()
            && !self.has_vacancy
            && self.copying.is_none()
            && self.memory.awaited().is_empty()
    }

    /// Whether it has taken an order of which the trail has no durable word yet.
    pub fn has_orders(&self) -> bool {
        !self.orders.is_empty()
    }

    /// What it is doing, if anything.
    pub fn activity(&self) -> Option<String> {
        self.copying.as_ref()?.table().map(|name| format!("copying {name}"))
    }

    /// Takes the position of a transaction that is durable.
    pub fn acknowledge(&mut self, durable: Position) -> Result {
        let answered = self.orders.extract_if(.., |(.., due)| due.is_some_and(|due| due <= durable));
        answered.into_iter().try_for_each(|(order, taken, _)| order.answer(taken))
    }

    #[inline]
    fn pass_on(&mut self, record: &Record<'_>, sink: RecordSink<'_>) -> Result {
        match *record {
            Record::Begin { position, .. } => {
                self.open = Some(position);
                sink(record)?;
                self.write_owed(sink)
            }
            Record::Commit { position, .. } => {
                self.write_owed(sink)?;
                if let Some(copying) = &mut self.copying {
                    copying.write(position, sink)?;
                }
                (self.open, self.passed) = (None, position);
                sink(record)
            }
            Record::Table(ref def) => {
                self.absorb(Some(def))?;
                self.write_owed(sink)?;
                sink(record)
            }
            _ if !self.strangers.is_empty()
                && record.table().is_some_and(|table| self.strangers.contains(&table)) =>
            {
                Ok(())
            }
            _ => sink(record),
        }
    }

    #[inline]
    fn write_owed(&mut self, sink: RecordSink<'_>) -> Result {
        let Some(position) = self.open.filter(|_| self.memory.owes()) else { return Ok(()) };
        self.orders.iter_mut().for_each(|(.., due)| *due = due.or(Some(position)));
        self.memory.write(position, sink)
    }

    /// Takes the drifts that the capture has sent, and the definition that it is about to use.
    fn absorb(&mut self, def: Option<&TableDef>) -> Result {
        while let Ok(drift) = self.drifts.try_recv() {
            match drift {
                Drift::Changed(profile, fills) => self.alter(profile, fills, false)?,
                Drift::Rebuilt(profile) => self.alter(profile, BTreeMap::new(), true)?,
                Drift::Unsure(table, reason) => self.suspend(table, Cause::Unlogged(reason)),
                Drift::Dropped(table) => self.part_with(table, None),
            }
        }
        let Some(def) = def else { return Ok(()) };
        let is_unknown = self.memory.get(def.id).is_none_or(|entry| entry.standing == Standing::Gone);
        if is_unknown
            && (self.is_created(&def.name) || self.memory.entries().any(|entry| *entry.name() == def.name))
        {
            self.strangers.insert(def.id);
        }
        self.redefine(def)
    }

    /// Compares a table whose columns are known by name with a definition that it has now.
    fn redefine(&mut self, def: &TableDef) -> Result {
        let known = self.memory.get(def.id).map(|entry| &entry.profile);
        match known
            .filter(|known| known.stamp.is_none() && known.def != *def)
            .map(|known| doubt_by_name(&known.def, def))
        {
            Some(Some(reason)) => self.suspend(def.id, Cause::Unlogged(reason)),
            Some(None) => self.alter(Profile::of(def.clone()), BTreeMap::new(), false)?,
            None => {}
        }
        Ok(())
    }

    fn alter(&mut self, now: Profile, fills: BTreeMap<u32, Vec<u8>>, is_emptied: bool) -> Result {
        let (table, name) = (now.def.id, &now.def.name);
        let Some(entry) = self.memory.get(table).filter(|entry| entry.standing == Standing::Followed) else {
            return Ok(());
        };
        if !self.tables.takes(name) {
            if self.ddl.rules.is_empty() {
                return Err(Error::fatal(format!(
                    "{} was renamed to {name}, which no TABLE takes",
                    entry.name()
                ))
                .with_hint(
                    "add the new name to TABLE and MAP, or the old one to TABLEEXCLUDE; then start again",
                ));
            }
            self.part_with(table, Some(now.def.name));
            return Ok(());
        }
        let is_renamed = entry.name() != name;
        let mut alteration =
            trail::Alteration { fills, is_emptied, ..entry.alteration(&now, self.database.engine()) };
        let needs_a_type = |(old, new): (Option<&trail::Column>, Option<&trail::Column>)| {
            new.is_some_and(|new| {
                matches!(new.data_type, DataType::Other { .. } | DataType::Dynamic { .. })
                    && old.is_none_or(|old| old.native != new.native)
            })
        };
        if alteration.columns().into_iter().any(needs_a_type) {
            reading::furnish(&mut alteration, &mut *self.database.source()?, false)?;
        }
        if is_emptied || !alteration.clauses().is_empty() || !alteration.upkeep.is_empty() {
            self.memory.tell(table, Event::Altered(Box::new(alteration)));
        }
        if is_renamed {
            (self.has_vacancy, self.next_review) = (true, Instant::now());
        }
        self.to_examine.insert(table);
        self.memory.set(Entry { profile: now, standing: Standing::Followed });
        Ok(())
    }

    fn suspend(&mut self, table: TableId, cause: Cause) {
        let origin = match self.memory.get(table).map(|entry| &entry.standing) {
            Some(Standing::Followed) => Origin::Own,
            Some(Standing::Awaited { origin, .. }) if cause == Cause::Ordered => *origin,
            _ => return,
        };
        self.memory.tell(table, Event::Suspended { cause: cause.clone() });
        self.memory.set_standing(table, Standing::Awaited { cause, origin });
        self.next_review = Instant::now();
    }

    fn part_with(&mut self, table: TableId, new_name: Option<TableName>) {
        if self.memory.get(table).is_some_and(|entry| entry.standing != Standing::Gone) {
            self.memory.tell(table, Event::Dropped { new_name });
            self.memory.set_standing(table, Standing::Gone);
            self.strangers.insert(table);
            (self.has_vacancy, self.next_review) = (true, Instant::now());
        }
    }

    /// Looks for what no row has shown: DDL, new tables and orders.
    pub fn review(&mut self, capture: &mut dyn Capture) -> Result {
        let start = Instant::now();
        self.take_orders(capture.tracker())?;
        let listed = capture.tracker().review()?;
        self.examine()?;
        self.next_review =
            Instant::now() + REVIEW_EVERY.max(start.elapsed() * REST_PER_REVIEW).min(REVIEW_EVERY * 30);
        let has_newcomer = listed.is_some_and(|names| !self.loose(names).is_empty());
        let is_due = self.refused.values().any(|retry| retry.is_some_and(|retry| retry <= start));
        let is_waiting = self.copying.is_none() && !self.memory.awaited().is_empty();
        if self.gate.is_none() && (has_newcomer || is_due || is_waiting || self.has_vacancy) {
            self.gate = Some(capture.present()?);
        }
        Ok(())
    }

    fn take_orders(&mut self, tracker: &mut dyn Tracker) -> Result {
        for order in Order::waiting(&self.home, &self.group)? {
            if self.orders.iter().any(|(taken, ..)| taken.tables == order.tables) {
                continue;
            }
            let is_wanted = |entry: &&Entry| order.tables.matches(&entry.name().schema, &entry.name().table);
            let (tables, names): (Vec<_>, Vec<_>) = self
                .memory
                .live()
                .filter(is_wanted)
                .map(|entry| (entry.profile.def.id, entry.name().clone()))
                .unzip();
            for &table in &tables {
                tracker.untrack(table);
                // A snapshot that is being read may be older than the order.
                self.copying.take_if(|copying| copying.has(table));
                self.suspend(table, Cause::Ordered);
            }
            match names.is_empty() {
                true => order.answer(names)?,
                false => self.orders.push((order, names, None)),
            }
        }
        Ok(())
    }
}

/// For a source that knows columns only by name: why the rows of `old` may not be those of `new`.
fn doubt_by_name(old: &TableDef, new: &TableDef) -> Option<String> {
    old.columns[old.data_columns()].iter().find_map(|old| {
        match new.columns.iter().find(|new| new.name == old.name) {
            Some(new) => db::reinterpretation(old, new),
            None => {
                Some(format!("column {} was dropped or renamed, and the log does not say which", old.name))
            }
        }
    })
}
