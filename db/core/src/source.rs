//! What a source does: describe its tables, read a snapshot, and read its changes.

use std::path::PathBuf;

use trail::{LastCommit, Position, Record, TableDef, TableId, TableName};

use crate::{Drifts, Finding, Result, Script, Tracker};

pub type RowSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result;
pub type RecordSink<'a> = &'a mut dyn FnMut(&Record<'_>) -> Result;

/// One consumer of a source's changes.
#[derive(Clone, Debug, Default)]
pub struct CaptureSpec {
    /// The extract group, in lower case.
    pub name: String,
    pub tables: Vec<TableName>,
    /// A PostgreSQL publication that the DBA made.
    pub publication: Option<String>,
    pub log: LogOptions,
    /// Tables that an earlier run captured. They stay captured, whatever they are called by now.
    pub known: Vec<TableId>,
    pub drifts: Option<Drifts>,
}

/// For a source that keeps nothing for a capture, and whose log shows transactions before they commit.
#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    pub begin: home::LogBegin,
    /// The transactions of these users, in any letter case, are left out.
    pub excluded_users: Vec<String>,
    pub record_file: Option<PathBuf>,
    /// Whether each row ends with the token [`trail::Column::ROW_ID`].
    pub has_row_ids: bool,
    /// Where transactions go that outgrow memory. Without it, the system's temporary directory.
    pub spill_directory: Option<PathBuf>,
    /// Keep a clone to watch the capture from another thread.
    pub open_transactions: home::OpenTransactions,
}

/// The container in a [`Source::identity`], if its database has containers.
pub fn container_of(identity: &str) -> Option<&str> {
    Some(identity.strip_prefix("oracle:")?.split_once('/')?.1)
}

pub trait Source: Send {
    /// Names the database that positions belong to. It survives restarts and differs for any other.
    fn identity(&mut self) -> Result<String>;

    /// Every user table. A partitioned table counts as one.
    fn tables(&mut self) -> Result<Vec<TableName>>;

    fn describe(&mut self, table: &TableName) -> Result<TableDef>;

    /// A quick guess, for a progress bar.
    fn estimate_rows(&mut self, table: &TableName) -> Result<u64>;

    /// The statements that make these tables again in another database of this engine.
    fn native_script(&mut self, tables: &[TableName]) -> Result<Script>;

    /// The table with types fit for another engine, and what such a copy lacks, in words for the user.
    fn portable(&mut self, table: &TableName) -> Result<(TableDef, Vec<String>)>;

    /// Is everything ready for this capture? Changes nothing.
    fn check(&mut self, capture: &CaptureSpec) -> Result<Vec<Finding>>;

    /// Puts right what [`Self::check`] finds and this user may change. Returns the statements run.
    fn fix(&mut self, capture: &CaptureSpec) -> Result<Vec<String>>;

    /// Has the log hold the old values of all the table's columns, as [`Self::fix`] does for one with no key.
    fn log_whole_rows(&mut self, table: &TableName) -> Result;

    /// Undoes that and [`Self::fix`] for one table. Returns what was done, in words for the user.
    fn restore_logging(&mut self, table: &TableName) -> Result<Vec<String>>;

    /// The names of the captures for which the source keeps changes.
    fn captures(&mut self) -> Result<Vec<String>>;

    /// Removes a capture; the last one to go also undoes [`Self::fix`]. Returns what was done, in
    /// words for the user.
    fn detach(&mut self, name: &str) -> Result<Vec<String>>;

    /// A consistent view. If `positioned`, it says which commits it holds, where the source can.
    fn snapshot(self: Box<Self>, positioned: bool) -> Result<Box<dyn Snapshot>>;

    /// Reads the changes after `from`, and fails if any of them are gone. Without `from`, creates the
    /// capture; every commit after this call returns is then kept until it is acknowledged.
    fn capture(self: Box<Self>, capture: &CaptureSpec, from: Option<&LastCommit>)
    -> Result<Box<dyn Capture>>;
}

pub trait Snapshot: Send {
    /// Gets ready to read a table. Its rows hold exactly the commits up to the position returned,
    /// unless that is [`Position::NONE`].
    fn open(&mut self, table: &TableName) -> Result<(TableDef, Position)>;

    /// As [`Self::open`], for the result of a user's SELECT as a table of this name with no key.
    fn open_query(&mut self, name: &TableName, sql: &str) -> Result<(TableDef, Position)>;

    /// Reads what was last opened. `predicate` is a user's condition in SQL, without the word WHERE.
    fn read(&mut self, table: &TableDef, predicate: Option<&str>, sink: RowSink<'_>) -> Result;
}

pub trait Capture: Send {
    /// Emits some of what has been committed, in commit order, each table's definition before its
    /// rows. It may return inside a transaction. It waits a fraction of a second at most, and only
    /// if it has emitted nothing.
    fn poll(&mut self, sink: RecordSink<'_>) -> Result;

    /// A position up to which every commit has been emitted, and the state that resumes after it.
    /// `None` inside a transaction.
    fn passed(&self) -> Option<(Position, Vec<u8>)>;

    /// A position at or after every commit so far, which [`Self::passed`] is sure to reach.
    fn present(&mut self) -> Result<Position>;

    fn tracker(&mut self) -> &mut dyn Tracker;

    /// Lets the source forget everything up to `commit`, which must be durable in the trail.
    fn acknowledge(&mut self, commit: &LastCommit) -> Result;

    /// Returns once the source has taken the last acknowledgement and let go of the capture.
    fn close(self: Box<Self>) -> Result;
}
