//! What a target does: describe and create tables, apply statements, and commit them together with
//! the state that says how far it has got.

use trail::{Column, TableDef, TableName, Value};

use crate::{Error, Finding, Phrasing, Result, Script, Statement};

#[derive(Clone, Debug)]
pub struct TargetOptions {
    /// Where state is kept, as a schema (if not the default) and a table.
    pub state_table: Option<(Option<String>, String)>,
    /// The source's log already holds what triggers and cascades did, so they should not act again.
    pub suppress_triggers: bool,
    pub if_missing: IfMissing,
}

/// What to do about a database that is a file, and does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfMissing {
    Fail,
    /// Behave as an empty one would, and leave no file.
    Pretend,
    Create,
}

impl Default for TargetOptions {
    fn default() -> Self {
        TargetOptions { state_table: None, suppress_triggers: true, if_missing: IfMissing::Fail }
    }
}

/// A table as this connection's writes meet it: what is suppressed is not listed.
#[derive(Debug)]
pub struct TargetTable {
    pub def: TableDef,
    /// Column sets that a unique index enforces after every single change, the primary key first.
    pub unique_keys: Vec<Vec<usize>>,
    /// Columns that can be inserted but not updated.
    pub fixed: Vec<usize>,
    /// The tables that its foreign keys point at.
    pub references: Vec<TableName>,
    /// Whether a foreign key points at it.
    pub is_referenced: bool,
    /// Triggers, rules and cascades that act on our writes, in words for the user.
    pub reactions: Vec<String>,
}

impl TargetTable {
    /// The source's rows already hold what its own triggers and cascades did.
    pub fn refuse_reactions(&self, are_unwanted: bool) -> Result {
        if !are_unwanted || self.reactions.is_empty() {
            return Ok(());
        }
        Err(Error::fatal(format!("{}: {} would act a second time", self.def.name, crate::sql::list(&self.reactions)))
            .with_hint("have the DBA run the SQL that `trailgate check` prints, or add DBOPTIONS NOSUPPRESSTRIGGERS to let it"))
    }
}

/// A piece of bookkeeping that commits with the rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub kind: &'static str,
    pub name: String,
    /// How many times it has been written.
    pub version: i64,
    pub value: String,
}

/// The start of a query's result.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub columns: Vec<String>,
    /// At most [`Answer::MOST_ROWS`], each as cells.
    pub rows: Vec<Vec<u8>>,
}

impl Answer {
    /// Enough to tell one row from several.
    pub const MOST_ROWS: usize = 2;
}

/// After any error but one of class `Row`, the only safe call is [`Target::rollback`].
pub trait Target: Send {
    /// As [`crate::Source::identity`], to tell when a target is its own source.
    fn identity(&mut self) -> Result<String>;

    fn tables(&mut self) -> Result<Vec<TableName>>;

    fn describe(&mut self, table: &TableName) -> Result<TargetTable>;

    fn is_empty(&mut self, table: &TableName) -> Result<bool>;

    /// Whether our writes pass by the target's triggers and foreign keys.
    fn suppresses_triggers(&self) -> bool;

    /// Can this user write the `existing` tables and create the `missing` ones? Changes nothing.
    fn check(&mut self, existing: &[TableName], missing: &[TableName]) -> Result<Vec<Finding>>;

    /// The statements that create tables of another engine here. What is left out are the values that a
    /// column could not hold.
    fn script(&self, tables: &[TableDef]) -> Result<Script>;

    /// The type that [`Self::script`] gives such a column.
    fn type_name(&self, column: &Column, is_key: bool) -> Result<String>;

    fn phrasing(&self) -> Phrasing;

    fn begin(&mut self) -> Result;

    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result;

    fn rollback(&mut self) -> Result;

    /// Runs statements in order. If each affects as many rows as `expected` says, returns true. If
    /// one does not, or the target refuses a row, they are all undone and the transaction goes on.
    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool>;

    /// For each row of a [`crate::Verb::Find`] statement, how many target rows have its key.
    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>>;

    /// Runs a user's SELECT, in the open transaction if there is one. Each value is bound between two pieces
    /// of its text. No error is of class `Row`.
    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer>;

    /// Empties the tables within the open transaction.
    fn truncate(&mut self, tables: &[TableName]) -> Result;

    /// Runs a statement of a [`Script`]. On some engines that commits the open transaction, and starts another.
    fn execute(&mut self, sql: &str) -> Result;

    /// Gathers planner statistics for a table that has just been loaded. It too may commit.
    fn analyze(&mut self, table: &TableName) -> Result;

    fn state_table(&self) -> &TableName;

    fn has_state_table(&mut self) -> Result<bool>;

    /// Creates the state table, unless it exists. Not for use inside a transaction.
    fn prepare_state(&mut self) -> Result;

    /// All state of one kind; none if there is no state table.
    fn states(&mut self, kind: &'static str) -> Result<Vec<State>>;

    /// Stores `state` with its version raised by one, provided that the stored version is still
    /// `state.version`; zero means not stored. Returns whether it was.
    fn swap_state(&mut self, state: &State) -> Result<bool>;

    fn delete_state(&mut self, kind: &str, name: &str) -> Result;
}
