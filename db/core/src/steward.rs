//! What operating a copy needs of a database, beyond its rows: who writes, what log it keeps for us,
//! and the sequences and constraints that a cut-over sees to.

use std::ops::RangeInclusive;

use trail::TableName;

use crate::Result;
use crate::sql::{identifier, qualified};

/// The log that a source keeps for one capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retained {
    pub bytes: u64,
    /// How much more it may grow before the source gives up on the capture, if there is a limit.
    pub headroom: Option<u64>,
    /// Whether the source has given up.
    pub is_lost: bool,
    /// Whether an extract is known to be reading it.
    pub is_read: bool,
}

/// Whatever numbers new rows: a sequence, an identity, or SQLite's row ids.
#[derive(Clone, Debug)]
pub struct Sequence {
    /// One that has no name of its own has that of its table.
    pub name: TableName,
    /// The columns whose defaults draw on it.
    pub feeds: Vec<Feed>,
    /// The number that it gives next. `None` if this user may not read that.
    pub next: Option<i128>,
    pub increment: i128,
    pub bounds: RangeInclusive<i128>,
    pub cycles: bool,
    /// Whether it always goes on from the table's highest number, and so cannot be set.
    pub follows_rows: bool,
}

#[derive(Clone, Debug)]
pub struct Feed {
    pub table: TableName,
    pub column: String,
    /// Whether the column holds the number itself, and not something made from it.
    pub is_plain: bool,
}

pub trait Steward: Send {
    /// `None` if it keeps nothing for a capture of this name.
    fn retained(&mut self, capture: &str) -> Result<Option<Retained>>;

    /// The open transactions that have written to these tables, as far as it can tell, in words for the user.
    fn writers(&mut self, tables: &[TableName]) -> Result<Vec<String>>;

    /// Whether a snapshot goes on showing one moment while others write, and holds up none of them.
    fn has_lasting_snapshots(&mut self) -> Result<bool>;

    /// Those that feed these tables, and those that feed none at all.
    fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>>;

    /// The last of the column's numbers, in the sequence's direction and within its bounds. Unless it
    /// `may_scan`, it answers only from an index.
    fn furthest(&mut self, feed: &Feed, sequence: &Sequence, may_scan: bool) -> Result<Option<i128>>;

    /// The statement after which the sequence gives `next`, if there is one.
    fn advancing(&mut self, sequence: &Sequence, next: i128) -> Result<Option<String>>;

    /// The statement that has a column without a default count on from `next`, if it can.
    fn numbering(&mut self, feed: &Feed, next: i128, increment: i128) -> Result<Option<String>>;

    /// Turns a statement of [`crate::TableScript::foreign_keys`] into one that leaves the present rows
    /// unchecked, and is harmless if the key exists.
    fn unchecked(&self, statement: &str) -> String;

    /// The statements that check the rows that such keys have left unchecked.
    fn validations(&mut self, tables: &[TableName]) -> Result<Vec<String>>;
}

impl Sequence {
    /// The query for [`Steward::furthest`].
    pub fn furthest_sql(&self, feed: &Feed) -> String {
        let (column, table) = (identifier(&feed.column), qualified(&feed.table));
        format!(
            "SELECT {}({column}) AS furthest FROM {table} WHERE {column} BETWEEN {} AND {}",
            if self.increment < 0 { "MIN" } else { "MAX" },
            self.bounds.start(),
            self.bounds.end()
        )
    }
}

/// `ALTER TABLE table {before} constraint{after}` for each schema, table and constraint that is of `tables`.
pub fn validations(found: Vec<[String; 3]>, tables: &[TableName], before: &str, after: &str) -> Vec<String> {
    let wanted: std::collections::HashSet<_> = tables.iter().collect();
    let statement = |[schema, table, name]: [String; 3]| {
        let (table, name) = (TableName { schema, table }, identifier(&name));
        wanted.contains(&table).then(|| format!("ALTER TABLE {} {before} {name}{after}", qualified(&table)))
    };
    found.into_iter().filter_map(statement).collect()
}
