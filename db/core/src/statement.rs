//! Planned work for a target: one kind of change to one table, for many rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use trail::Column;

use crate::TargetTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Verb {
    Delete,
    /// Changes nothing; its count is the rows that an update would have changed.
    Find,
    Update,
    Insert,
}

/// How a key finds its row. Under each kind, a row of a statement affects one target row or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// A unique index on the target enforces the key.
    Unique,
    /// Nothing enforces it. NULL matches NULL, and a key that several rows share affects none.
    Assumed,
    /// The key is the whole row, compared exactly. Each statement row takes its own match among
    /// identical target rows.
    WholeRow,
}

/// A statement without its rows. Drivers prepare each shape once.
#[derive(Debug)]
pub struct Shape {
    /// Differs from that of every other shape.
    pub id: u64,
    pub table: Arc<TargetTable>,
    pub verb: Verb,
    pub kind: KeyKind,
    /// The columns that find the row, as indexes into the table's. None for an insert.
    pub key: Vec<usize>,
    /// The columns that are set or inserted.
    pub values: Vec<usize>,
}

impl Shape {
    pub fn new(
        table: Arc<TargetTable>,
        verb: Verb,
        kind: KeyKind,
        key: Vec<usize>,
        values: Vec<usize>,
    ) -> Shape {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Shape { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), table, verb, kind, key, values }
    }

    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().map(|&index| &self.table.def.columns[index])
    }

    pub fn value_columns(&self) -> impl Iterator<Item = &Column> {
        self.values.iter().map(|&index| &self.table.def.columns[index])
    }

    /// The columns of a statement row's cells: the key, then the values.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.key_columns().chain(self.value_columns())
    }
}

/// Its rows may be applied in any order. Their values already fit their columns, and none is absent.
#[derive(Debug)]
pub struct Statement {
    pub shape: Arc<Shape>,
    pub rows: usize,
    /// The cells of every row, end to end.
    pub cells: Vec<u8>,
}
