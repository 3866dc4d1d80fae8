//! Compares tables with their copies and mends them, in bounded memory and in any row order. This crate
//! knows no driver.
//!
//! Both sides are read at once, and each row's hash is added to a bucket chosen by its key. If all the
//! sums agree, that is the end. A table that differs while a stream feeds it is compared again, with the
//! target held at exactly the position of the source's snapshot. Then the buckets that differ are read
//! once more, for their rows.

mod differences;
mod holder;
mod loading;
mod mapped;
mod mend;
mod pairing;
mod recheck;
mod repair;
mod side;
mod spool;
mod streams;

use std::sync::Arc;

use db::Snapshot;
use serde::Serialize;
use trail::{TableDef, TableName};

pub use holder::Holder;
pub use loading::Loading;
pub use mapped::{Arrival, Pipeline};
pub use recheck::Report;
pub use repair::Mended;
pub use streams::{Moment, Streams};

/// Tables and their copies, and what keeps them current.
pub struct Copy {
    pub streams: Streams,
    /// What becomes of the source's rows on their way, if they are not just copied.
    pub pipeline: Option<Pipeline>,
    pub tables: Vec<Table>,
}

pub struct Table {
    /// Under a pipeline, the target's name: that is what it knows its tables by.
    pub source: TableName,
    pub target: TableName,
    /// Under a pipeline, the tables that feed the target, as the trail has them.
    pub origins: Vec<Arc<TableDef>>,
    /// Why it cannot be compared.
    pub problem: Option<String>,
    /// Why it is no one-to-one copy, as far as parameter files tell.
    pub objection: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub source: String,
    pub target: String,
    pub source_rows: u64,
    pub target_rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    /// Why the rows could not be compared.
    pub problem: Option<String>,
    /// Some of the rows that were counted.
    pub rows: Vec<Difference>,
    /// Whether the source has a row that the target cannot hold.
    #[serde(skip)]
    has_misfits: bool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub kind: Kind,
    /// Such as `id = 7`. Without a key, the whole row.
    pub key: String,
    /// The columns in which a different row differs.
    pub columns: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Missing,
    Extra,
    Different,
}

impl Table {
    pub fn new(source: TableName, target: TableName) -> Table {
        Table { source, target, origins: Vec::new(), problem: None, objection: None }
    }
}

impl Comparison {
    fn new(table: &Table, problem: Option<String>) -> Self {
        let source = match table.origins.as_slice() {
            [] => table.source.to_string(),
            origins => db::sql::joined(origins.iter().map(|origin| &origin.name), " + "),
        };
        Comparison { source, target: table.target.to_string(), problem, ..Comparison::default() }
    }

    pub fn is_identical(&self) -> bool {
        self.problem.is_none() && self.missing + self.extra + self.different == 0
    }
}

impl Copy {
    /// The source as the target should have it.
    fn view(&self, snapshot: Box<dyn Snapshot>) -> Box<dyn Snapshot + '_> {
        match &self.pipeline {
            Some(pipeline) => Box::new(pipeline.view(snapshot, &self.streams)),
            None => snapshot,
        }
    }
}
