//! The captured tables, and which of them a row belongs to.

use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use trail::{Column, TableDef, TableName};

use crate::Row;
use crate::row::is_default;

/// A definition, and what else it takes to read the table's redo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    #[serde(flatten)]
    pub def: TableDef,
    /// The object numbers of its partitions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub segments: Vec<u32>,
    /// The columns of more than 4000 bytes that are no LOBs by type but are logged as such.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extended: Vec<String>,
    /// The columns that old rows may lack, and for which queries then show a default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defaulted: Vec<String>,
    /// The zone in which WITH LOCAL TIME ZONE values are printed, as in `+02:00`. Empty for UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub zone: String,
}

impl Table {
    pub fn new(def: TableDef) -> Table {
        Table { def, segments: Vec::new(), extended: Vec::new(), defaulted: Vec::new(), zone: String::new() }
    }

    /// The numbers that its rows may have as DATA_OBJ#.
    pub fn objects(&self) -> impl Iterator<Item = u32> {
        std::iter::once(self.def.id).chain(self.segments.iter().copied())
    }

    fn is_large(&self, column: &Column) -> bool {
        ["CLOB", "NCLOB", "BLOB", "LONG", "LONG RAW", "XMLTYPE", "SYS.XMLTYPE"].contains(&&*column.native)
            || self.extended.contains(&column.name)
    }
}

/// One version of a table, ready for its rows.
pub(crate) struct Layout {
    pub table: Arc<Table>,
    pub def: Arc<TableDef>,
    /// The same for every version of a table.
    pub slot: u32,
    /// This version's index in the [`Catalog`].
    pub version: u32,
    /// For each column: whether the redo may hold its value in pieces, and never holds the old one.
    pub is_large: Vec<bool>,
    pub has_large: bool,
    /// For each column: whether an old NULL is one. The redo also has NULL for a column that was added
    /// after the row, where queries show its default.
    pub has_true_nulls: Vec<bool>,
    /// The columns that find a row: the key, or without one all that are logged.
    pub identity: Vec<usize>,
    pub indexes: HashMap<Vec<u8>, usize>,
}

impl Layout {
    pub fn new(table: Table, slot: u32, version: u32) -> Layout {
        let def = Arc::new(table.def.clone());
        let is_large: Vec<_> = def.columns.iter().map(|column| table.is_large(column)).collect();
        let identity = match def.key.is_empty() {
            true => (0..is_large.len()).filter(|&index| !is_large[index]).collect(),
            false => def.key.clone(),
        };
        let indexes = def.columns.iter().map(|column| column.name.clone().into_bytes()).zip(0..).collect();
        let has_large = is_large.contains(&true);
        // Without a key the old value must find the row, and a wrong one finds none.
        let is_true = |column: &Column| {
            column.nullable && (def.key.is_empty() || !table.defaulted.contains(&column.name))
        };
        let has_true_nulls = def.columns.iter().map(is_true).collect();
        Layout {
            table: Arc::new(table),
            def,
            slot,
            version,
            is_large,
            has_large,
            has_true_nulls,
            identity,
            indexes,
        }
    }
}

/// Keeps old versions too, since changes that were read under one may still wait to be emitted.
#[derive(Default)]
pub(crate) struct Catalog {
    versions: Vec<Layout>,
    /// The latest version of each slot.
    latest: Vec<usize>,
    /// By the table's name without its owner.
    named: HashMap<String, Vec<u32>>,
    numbered: HashMap<u32, u32>,
}

impl Catalog {
    pub fn define(&mut self, table: Table) {
        let TableName { schema, table: name } = &table.def.name;
        let slot = match self.by_name(schema, name) {
            Some(known) if *known.table == table => return,
            Some(known) => known.slot,
            None => {
                self.named.entry_ref(name).or_default().push(self.latest.len() as u32);
                self.latest.push(0);
                self.latest.len() as u32 - 1
            }
        };
        self.numbered.extend(table.objects().map(|object| (object, slot)));
        self.latest[slot as usize] = self.versions.len();
        self.versions.push(Layout::new(table, slot, self.versions.len() as u32));
    }

    pub fn version(&self, version: u32) -> &Layout {
        &self.versions[version as usize]
    }

    pub fn latest(&self, slot: u32) -> &Layout {
        &self.versions[self.latest[slot as usize]]
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.latest.iter().map(|&version| &self.versions[version].table)
    }

    /// The tables of this name, whoever owns them.
    pub fn namesakes(&self, name: &str) -> impl Iterator<Item = &Layout> + use<'_> {
        self.named.get(name).into_iter().flatten().map(|&slot| self.latest(slot))
    }

    pub fn by_name(&self, owner: &str, name: &str) -> Option<&Layout> {
        self.namesakes(name).find(|layout| layout.def.name.schema == owner)
    }

    /// A row of a table that has since been renamed or dropped has only its number to go by.
    #[inline]
    pub fn of(&self, row: &Row) -> Option<&Layout> {
        let by_number = || self.numbered.get(&row.object).filter(|_| row.object != 0);
        self.by_name(&row.owner, &row.table).or_else(|| by_number().map(|&slot| self.latest(slot)))
    }
}
