//! Turns the events of a transaction that has committed into records.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use db::{Error, RecordSink, Result};
use trail::{ABSENT, Cells, Position, Record, TableDef, TableName};

use super::cascades::Cascade;
use super::tracker::MySqlTracker;
use crate::binlog::statement::Act;
use crate::binlog::{COPY_AFRESH, Change, Charsets, Decoder, Rows, TableMap, kind, malformed};
use crate::catalog::Layout;

/// The server numbers a table anew each time that it opens it.
const MOST_MAPS: usize = 4096;

/// What is done with the rows of one table map.
struct Plan {
    decoder: Decoder,
    def: Arc<TableDef>,
    is_captured: bool,
    /// The tables that these rows may change, and the cells whose change does it, if they are known.
    reaches: Vec<(TableName, Cascade, Option<Vec<usize>>)>,
}

pub struct Emitter {
    pub tracker: MySqlTracker,
    pub charsets: Charsets,
    maps: HashMap<u64, Vec<u8>>,
    /// `None` for a table that is of no concern.
    plans: HashMap<u64, Option<Plan>>,
    /// The transaction's position and time, until it has a record.
    unbegun: Option<(Position, i64)>,
    /// The tables of which it has had rows, by their numbers.
    touched: HashSet<u64>,
}

impl Emitter {
    pub fn new(mut tracker: MySqlTracker) -> Result<Emitter> {
        let (charsets, (maps, plans, unbegun, touched)) =
            (Charsets::load(&mut tracker.catalog)?, Default::default());
        Ok(Emitter { tracker, charsets, maps, plans, unbegun, touched })
    }

    pub fn open(&mut self, position: Position, time: i64) {
        self.unbegun = Some((position, time));
        self.touched.clear();
        if self.maps.len() > MOST_MAPS {
            (self.maps, self.plans) = Default::default();
        }
    }

    pub fn begin(&mut self, sink: RecordSink<'_>) -> Result {
        self.unbegun.take().map_or(Ok(()), |(position, time)| sink(&Record::Begin { position, time }))
    }

    pub fn has_begun(&self) -> bool {
        self.unbegun.is_none()
    }

    /// Takes a table map or rows.
    pub fn event(&mut self, kind: u8, body: &[u8], sink: RecordSink<'_>) -> Result {
        let number = TableMap::number(body)?;
        if kind == kind::TABLE_MAP {
            if self.maps.get(&number).is_none_or(|known| known != body) {
                self.maps.insert(number, body.into());
                self.plans.remove(&number);
            }
            return Ok(());
        }
        if std::mem::take(&mut self.tracker.has_changed) {
            self.plans.clear();
        }
        if !self.plans.contains_key(&number) {
            let plan = self.plan(number, sink)?;
            self.plans.insert(number, plan);
        }
        let Some(plan) = &self.plans[&number] else { return Ok(()) };
        if plan.is_captured {
            self.touched.insert(number);
            self.unbegun.take().map_or(Ok(()), |(position, time)| sink(&Record::Begin { position, time }))?;
        }
        Rows::parse(kind, body)
            .and_then(|rows| plan.emit(&rows, &mut self.tracker, sink))
            .map_err(|error| error.at(&plan.def.name))
    }

    fn plan(&mut self, number: u64, sink: RecordSink<'_>) -> Result<Option<Plan>> {
        // A statement that changes no row can end with an empty event of no table.
        let Some(body) = self.maps.get(&number) else {
            return if number & 0xff_ffff == 0xff_ffff { Ok(None) } else { Err(malformed()) };
        };
        let name = TableMap::name(body)?;
        let (captured, cascades) = (self.tracker.captured(&name), self.tracker.cascades_from(&name));
        if captured.is_none() && cascades.is_empty() {
            return Ok(None);
        }
        let map = TableMap::parse(body, &mut self.charsets, &mut self.tracker.catalog)
            .map_err(|error| error.at(&name))?;
        let layout = captured
            .as_ref()
            .map_or_else(|| Ok(map.layout(None)), |name| self.tracker.layout_of(name, &map))?;
        let def = Arc::new(layout.def(captured.as_ref().unwrap_or(&name)));
        if captured.is_some() {
            self.begin(sink)?;
            sink(&Record::Table(Arc::clone(&def)))?;
        }
        let reach = |(child, cascade): (TableName, Cascade)| {
            let cells = layout.places(&cascade.on_update);
            (child, cascade, cells)
        };
        let reaches = cascades.into_iter().map(reach).collect();
        Ok(Some(Plan { decoder: Decoder::new(map, &layout), def, is_captured: captured.is_some(), reaches }))
    }

    pub fn act(&mut self, name: &TableName, act: &Act, sink: RecordSink<'_>) -> Result {
        self.tracker.note_ddl();
        let is_structural = |clauses: &[_]| {
            ["RENAME", "CHANGE", "REFERENCES"].iter().any(|word| crate::lexer::Words(clauses).has(word))
        };
        if matches!(act, Act::Drop | Act::Replace)
            || matches!(act, Act::Alter(clauses) if is_structural(clauses))
        {
            for (child, _) in self.tracker.cascades_from(name) {
                self.tracker.doubt(&child, &format!("{name}, which cascades to it, was altered"));
            }
        }
        let Some(name) = self.tracker.captured(name) else { return Ok(()) };
        match act {
            Act::Drop => self.tracker.drop_table(&name),
            Act::Replace => self.tracker.doubt(&name, "it was replaced, and the log has none of its rows"),
            Act::Alter(clauses) => self.tracker.alter(&name, clauses),
            Act::Truncate => {
                let Some(def) = self.tracker.known(&name)?.as_ref().map(|layout: &Layout| layout.def(&name))
                else {
                    return Ok(());
                };
                let table = def.id;
                self.begin(sink)?;
                sink(&Record::Table(Arc::new(def)))?;
                sink(&Record::Truncate { table })?;
            }
        }
        Ok(())
    }

    /// The transaction was logged and then undone, which leaves some of its rows and not others.
    pub fn doubt_touched(&mut self) -> Result {
        for body in self.touched.iter().filter_map(|number| self.maps.get(number)) {
            if let Some(name) = self.tracker.captured(&TableMap::name(body)?) {
                self.tracker.doubt(&name, "a transaction that wrote it was logged, and rolled back");
            }
        }
        Ok(())
    }
}

impl Plan {
    fn emit(&self, rows: &Rows<'_>, tracker: &mut MySqlTracker, sink: RecordSink<'_>) -> Result {
        let (table, is_whole, mut filled) = (self.def.id, self.decoder.is_whole(rows), Vec::new());
        let mut has_acted = vec![false; self.reaches.len()];
        self.decoder.each(rows, &mut tracker.catalog, &mut |before, after| {
            for ((_, cascade, cells), has_acted) in self.reaches.iter().zip(&mut has_acted) {
                let is_changed = |&cell: &usize| Cells::new(before).nth(cell) != Cells::new(after).nth(cell);
                *has_acted |= match rows.change {
                    Change::Insert => false,
                    Change::Update => cells.as_ref().is_none_or(|cells| cells.iter().any(is_changed)),
                    Change::Delete => cascade.on_delete,
                };
            }
            if !self.is_captured {
                return Ok(());
            }
            if !is_whole {
                self.complete(before, after, &mut filled)?;
            }
            let after = if is_whole { after } else { &filled };
            sink(&match rows.change {
                Change::Insert => Record::Insert { table, after },
                Change::Update => Record::Update { table, before, after },
                Change::Delete => Record::Delete { table, before },
            })
        })?;
        for ((child, cascade, _), _) in
            self.reaches.iter().zip(has_acted).filter(|(_, has_acted)| *has_acted && rows.may_cascade)
        {
            tracker.doubt(
                child,
                &format!(
                    "foreign key {} may have cascaded to it, which the log does not record",
                    cascade.key
                ),
            );
        }
        Ok(())
    }

    /// A session can choose to log less of its rows. That will do for a change to a row that a key finds: what the
    /// new image lacks is as it was.
    fn complete(&self, before: &[u8], after: &[u8], filled: &mut Vec<u8>) -> Result {
        let is_logged = |&cell: &usize| Cells::new(before).nth(cell).is_some_and(|cell| cell != ABSENT);
        if self.def.key.is_empty() || !self.def.key.iter().all(is_logged) {
            return Err(Error::fatal("a row was logged without some of its columns")
                .with_hint(format!("have every session use binlog_row_image = FULL, then {COPY_AFRESH}")));
        }
        filled.clear();
        filled.extend(
            Cells::new(before)
                .zip(Cells::new(after))
                .flat_map(|(old, new)| if new == ABSENT { old } else { new }),
        );
        Ok(())
    }
}
