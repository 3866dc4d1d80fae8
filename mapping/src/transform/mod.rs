//! A TABLE's or MAP's clauses, compiled against a table's definition.
//!
//! A transform turns the changes of one table into those of another, [`Transform::def`], as a view would:
//! a row that an update moves into a filter is inserted, and one that it moves out is deleted. Whatever
//! comes after it need not know that there was one.

mod apply;
mod build;

use std::sync::Arc;

use params::{ByOperation, Operations};
use trail::TableDef;

pub use apply::{Change, Workspace};
pub use build::name_in_trail;

use crate::Query;
use crate::expression::{Compiled, Node};

#[derive(Debug)]
pub struct Transform {
    pub source: Arc<TableDef>,
    pub def: Arc<TableDef>,
    /// For each column of `def`.
    pub traits: Vec<Traits>,
    outputs: Vec<Output>,
    filters: Vec<Filter>,
    lookups: Vec<(Query, Vec<Node>)>,
    operations: Operations,
    /// Whether its rows go to a target, which has defaults, or to a trail, which has none.
    has_defaults: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// Its value is the same for every record that leaves the same row, so `verify` can work it out.
    is_repeatable: bool,
    /// Its old value can be had from an update or a delete, so it can find a row.
    pub is_logged: bool,
    /// It takes a number from a counter, and keeps it.
    pub is_counted: bool,
    /// Whether its old value is worked out, and not just copied. Only a key's need be.
    pub needs_old_value: bool,
    /// Whether a history has NULL for it where it was not logged, and not its default.
    takes_null: bool,
}

#[derive(Debug)]
enum Output {
    Copy(usize),
    Computed(Compiled),
}

#[derive(Debug)]
struct Filter {
    condition: Compiled,
    on: ByOperation,
    raises: Option<u64>,
    /// Whether it depends on the row alone, and so says which rows the target holds. Any other is asked
    /// once of each record.
    selects_rows: bool,
}
