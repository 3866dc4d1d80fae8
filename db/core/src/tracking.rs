//! Keeping up with the definitions of a source's tables, of which its log may say nothing.

use std::collections::BTreeMap;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use trail::{Column, DataType, TableDef, TableId, TableName};

use crate::Result;

/// All that a capture needs to tell what has become of a table. Trails store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub def: TableDef,
    /// By column id, the defaults and generating expressions that any database of this engine can take.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub defaults: BTreeMap<u32, String>,
    /// Statements that bring its columns' types up to date in another database of this engine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upkeep: Vec<String>,
    /// The driver's own. Without one, a column is known by its name and not by its id.
    pub stamp: Option<serde_json::Value>,
}

impl Profile {
    pub fn of(def: TableDef) -> Profile {
        Profile { def, defaults: BTreeMap::new(), upkeep: Vec::new(), stamp: None }
    }
}

/// What a capture has found out about a table that it tracks.
#[derive(Debug)]
pub enum Drift {
    /// Its rows keep their values, and have these cells in the columns that are new.
    Changed(Profile, BTreeMap<u32, Vec<u8>>),
    /// A [`trail::Record::Reload`] follows.
    Rebuilt(Profile),
    /// Its rows may have changed unseen, for this reason. It is no longer tracked.
    Unsure(TableId, String),
    Dropped(TableId),
}

/// A capture sends a drift before the [`trail::Record::Table`] that precedes the first row that it affects,
/// or else before [`crate::Capture::poll`] returns.
pub type Drifts = std::sync::mpsc::Sender<Drift>;

pub trait Tracker {
    /// Has these tables captured from now on, as far as it can, and says what those are like at this moment.
    fn admit(&mut self, tables: &[TableName]) -> Result<Vec<Profile>>;

    /// Sends a drift once the table is no longer like this.
    fn track(&mut self, profile: &Profile) -> Result;

    fn untrack(&mut self, table: TableId);

    /// Looks for drifts that no row has shown. They are sent by the time that the capture has passed its next
    /// [`crate::Capture::present`]. Returns every user table, unless none can have come or gone since last time.
    fn review(&mut self) -> Result<Option<Vec<TableName>>>;

    /// Whether the capture stands still for as long as a snapshot is open.
    fn waits_for_snapshots(&mut self) -> Result<bool>;
}

/// Why a column's stored values may read differently under its new type, if they may.
pub fn reinterpretation(old: &Column, new: &Column) -> Option<String> {
    let base = |column: &Column| column.native.split('(').next().map(str::to_owned);
    let is_alike = match (old.data_type, new.data_type) {
        (DataType::Text { padded, max_chars }, DataType::Text { padded: is_padded, max_chars: most }) => {
            padded == is_padded && (!padded || max_chars == most)
        }
        (DataType::Other { .. }, DataType::Other { .. }) => base(old) == base(new),
        (one, other) => discriminant(&one) == discriminant(&other),
    };
    (!is_alike).then(|| format!("column {} went from {} to {}", new.name, old.native, new.native))
}
