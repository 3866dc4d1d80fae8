//! Writes a committed transaction's changes as records.
//!
//! Oracle logs a row with large values as several changes, which are made one here. A value that the
//! redo does not hold whole is fetched by key as of the commit. That gives the value at the end of the
//! transaction, which is all that a reader of the target can see.

use std::sync::Arc;

use db::{Error, RecordSink, Result};
use hashbrown::{HashMap, HashSet};
use trail::{ABSENT, Cells, Column, DataType, Record, TableDef, TableId, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::buffer::{Change, RowId, Store};
use crate::ddl::Effect;
use crate::redo::{UNREAD, Verb};
use crate::table::{Catalog, Layout};
use crate::transaction::Transaction;
use crate::{LOAD_AGAIN, Table};

/// [`crate::Miner::fetch`] at the commit's SCN.
pub type Fetch<'a> = &'a mut dyn FnMut(&Table, &[usize], &[u8]) -> Result<Option<Vec<u8>>>;

/// The definitions that the sink has.
#[derive(Default)]
pub struct Defined {
    tables: HashMap<TableId, Arc<TableDef>>,
    /// Whether they, and so the rows, end with the ROWID.
    has_row_ids: bool,
}

impl Defined {
    pub fn new(has_row_ids: bool) -> Defined {
        Defined { has_row_ids, ..Defined::default() }
    }
}

/// A change to a table with large columns, which the next may add to.
struct Unfinished<'a> {
    layout: &'a Layout,
    verb: Verb,
    row: RowId,
    before: Vec<u8>,
    after: Vec<u8>,
}

pub struct Emitter<'a, 's, 'f> {
    catalog: &'a Catalog,
    defined: &'a mut Defined,
    sink: RecordSink<'s>,
    fetch: Fetch<'f>,
    unfinished: Option<Unfinished<'a>>,
    /// The tables that have been fetched from. A row that then changes its key was fetched by the wrong one.
    fetched: HashSet<u32>,
    /// The hashes of keys that no row had at the commit, each with its table's version. A later
    /// change must delete the row or move it.
    unfound: HashMap<u64, u32>,
}

impl<'a, 's, 'f> Emitter<'a, 's, 'f> {
    pub fn new(
        catalog: &'a Catalog,
        defined: &'a mut Defined,
        sink: RecordSink<'s>,
        fetch: Fetch<'f>,
    ) -> Self {
        Emitter {
            catalog,
            defined,
            sink,
            fetch,
            unfinished: None,
            fetched: HashSet::new(),
            unfound: HashMap::new(),
        }
    }

    /// Emits what lies between the transaction's `Begin` and its `Commit`.
    pub fn run(mut self, transaction: Transaction, store: &mut Store) -> Result {
        for &(version, _) in transaction.ddl.iter().filter(|(_, effect)| *effect == Effect::Truncate) {
            let table = self.define(self.catalog.version(version))?;
            (self.sink)(&Record::Truncate { table })?;
        }
        transaction.changes.drain(store, |change| self.change(&change, transaction.doubts_large))?;
        self.finish()?;
        match self.unfound.values().next() {
            Some(&version) => {
                Err(Error::fatal("a row whose large value must be fetched is not found by its key")
                    .at(&self.catalog.version(version).def.name)
                    .with_hint(format!(
                        "see that no security policy hides rows from this user; otherwise {LOAD_AGAIN}"
                    )))
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn change(&mut self, change: &Change<'_>, doubts_large: bool) -> Result {
        let layout = self.catalog.version(change.version);
        if !layout.has_large {
            self.finish()?;
            return self.emit(layout, change.verb, change.row, [change.before, change.after]);
        }
        let is_addition = change.verb == Verb::UpdateLarge;
        let is_same_row = |last: &Unfinished<'_>| {
            last.layout.version == layout.version
                && last.verb != Verb::Delete
                && last.row.may_be(change.row)
                && cells_at(&last.after, &layout.identity) == cells_at(change.before, &layout.identity)
        };
        if !(is_addition && self.unfinished.as_ref().is_some_and(is_same_row)) {
            self.finish()?;
        }
        let (verb, row) = (change.verb, change.row);
        let last = self.unfinished.get_or_insert_with(|| Unfinished {
            layout,
            verb,
            row,
            before: change.before.to_vec(),
            after: change.after.to_vec(),
        });
        if is_addition {
            // An insert that waits for its LOBs has no ROWID until they come.
            last.row = if last.row == RowId::default() { row } else { last.row };
            let mut added = Cells::new(change.after);
            last.after = with_cells(&last.after, |index| {
                let cell = added.next().filter(|&cell| layout.is_large[index] && cell != ABSENT);
                cell.map(|cell| if doubts_large { UNREAD } else { cell })
            });
        }
        Ok(())
    }

    #[inline]
    fn finish(&mut self) -> Result {
        let Some(Unfinished { layout, verb, row, before, mut after }) = self.unfinished.take() else {
            return Ok(());
        };
        let [old_key, new_key] = [&before, &after].map(|image| cells_at(image, &layout.def.key));
        let hash = |key: &[u8]| xxh3_64_with_seed(key, layout.slot.into());
        let leaves_key = verb != Verb::Insert && old_key != new_key;
        if leaves_key {
            self.unfound.remove(&hash(&old_key));
        }
        let must_refresh = leaves_key && self.fetched.contains(&layout.slot);
        let is_unread = |&(index, cell): &(usize, &[u8])| {
            layout.is_large[index] && (cell == UNREAD || (must_refresh && cell == ABSENT))
        };
        let unread: Vec<_> =
            Cells::new(&after).enumerate().filter(is_unread).map(|(index, _)| index).collect();
        if !unread.is_empty() {
            if layout.def.key.is_empty() {
                return Err(Error::fatal(format!(
                    "{}: a large value must be fetched, and the table has no key",
                    layout.def.name
                ))
                .with_hint(format!("give it a primary key; {LOAD_AGAIN}")));
            }
            self.fetched.insert(layout.slot);
            let values = (self.fetch)(&layout.table, &unread, &new_key)?.unwrap_or_else(|| {
                self.unfound.insert(hash(&new_key), layout.version);
                stand_ins(&layout.def, &unread)
            });
            let mut values = Cells::new(&values);
            after = with_cells(&after, |index| unread.contains(&index).then(|| values.next()).flatten());
        }
        self.emit(layout, verb, row, [&before, &after])
    }

    #[inline]
    fn emit(&mut self, layout: &Layout, verb: Verb, row: RowId, images: [&[u8]; 2]) -> Result {
        let table = self.define(layout)?;
        let addressed = self.defined.has_row_ids.then(|| {
            images.map(|image| {
                let mut cells = image.to_vec();
                row.value().encode(&mut cells);
                cells
            })
        });
        let [before, after] = addressed.as_ref().map_or(images, |[before, after]| [before, after]);
        (self.sink)(&match verb {
            Verb::Insert => Record::Insert { table, after },
            Verb::Delete => Record::Delete { table, before },
            Verb::Update | Verb::UpdateLarge => Record::Update { table, before, after },
        })
    }

    #[inline]
    fn define(&mut self, layout: &Layout) -> Result<TableId> {
        let def = &layout.def;
        if !self.defined.tables.get(&def.id).is_some_and(|known| Arc::ptr_eq(known, def)) {
            let mut shown = Arc::clone(def);
            if self.defined.has_row_ids {
                let (id, name, native) = (Column::TOKEN, Column::ROW_ID.into(), "ROWID".into());
                let column = Column {
                    id,
                    name,
                    data_type: DataType::TEXT,
                    native,
                    nullable: true,
                    storage: Default::default(),
                };
                Arc::make_mut(&mut shown).columns.push(column);
            }
            (self.sink)(&Record::Table(shown))?;
            self.defined.tables.insert(def.id, Arc::clone(def));
        }
        Ok(def.id)
    }
}

fn cells_at(row: &[u8], columns: &[usize]) -> Vec<u8> {
    let cells: Vec<_> = Cells::new(row).collect();
    columns.iter().filter_map(|&index| cells.get(index).copied()).flatten().copied().collect()
}

/// A row with some of its cells replaced.
fn with_cells<'a>(row: &'a [u8], mut replacement: impl FnMut(usize) -> Option<&'a [u8]>) -> Vec<u8> {
    Cells::new(row)
        .enumerate()
        .map(|(index, cell)| replacement(index).unwrap_or(cell))
        .collect::<Vec<_>>()
        .concat()
}

/// Values for a row that the transaction goes on to delete, or to move and so fetch again.
fn stand_ins(def: &TableDef, columns: &[usize]) -> Vec<u8> {
    let mut cells = Vec::new();
    for column in columns.iter().map(|&index| &def.columns[index]) {
        match column.data_type {
            _ if column.nullable => Value::Null,
            DataType::Bytes => Value::Bytes(b" "),
            _ => Value::Text(b" "),
        }
        .encode(&mut cells);
    }
    cells
}
