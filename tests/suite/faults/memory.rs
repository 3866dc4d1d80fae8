//! The real SQLite driver on a database in memory, which outlasts the replicats that connect to it.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use db::{
    Answer, Database, Finding, IfMissing, LetterCase, Phrasing, Result, Script, Source, State, Statement,
    Target, TargetOptions, TargetTable,
};
use home::lock;
use trail::{Column, TableDef, TableName, Value};

/// Stands between a replicat and its commit.
pub type Committer = Arc<dyn Fn(&mut dyn Target) -> Result + Send + Sync>;

#[derive(Clone)]
pub struct Memory {
    target: Arc<Mutex<Box<dyn Target>>>,
    state_table: TableName,
    pub commit: Committer,
    /// What it gives as a source.
    pub source: Arc<dyn Fn() -> Box<dyn Source> + Send + Sync>,
}

impl Memory {
    pub fn new(tables: impl IntoIterator<Item = String>) -> Memory {
        let options = TargetOptions { if_missing: IfMissing::Pretend, ..TargetOptions::default() };
        let mut target = db_sqlite::Sqlite::new(Path::new("no such file")).unwrap().target(&options).unwrap();
        tables.into_iter().for_each(|create| target.execute(&create).unwrap());
        Memory {
            state_table: target.state_table().clone(),
            target: Arc::new(Mutex::new(target)),
            commit: Arc::new(|target| target.commit()),
            source: Arc::new(|| unreachable!()),
        }
    }

    pub fn inner(&self) -> MutexGuard<'_, Box<dyn Target>> {
        lock(&self.target)
    }
}

impl Database for Memory {
    fn engine(&self) -> &'static str {
        "SQLite"
    }

    fn url(&self) -> String {
        "memory".into()
    }

    fn address(&self) -> String {
        self.url()
    }

    fn instance(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn password(&self) -> Option<String> {
        None
    }

    fn default_schema(&self) -> &str {
        db_sqlite::SCHEMA
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Ignored
    }

    fn keeps_captures(&self) -> bool {
        true
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok((self.source)())
    }

    fn steward(&self) -> Result<Box<dyn db::Steward>> {
        unreachable!("nothing here cuts over")
    }

    /// A new connection finds the last one's open transaction gone.
    fn target(&self, _: &TargetOptions) -> Result<Box<dyn Target>> {
        self.inner().rollback().map(|()| Box::new(self.clone()) as _)
    }
}

macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $value:ty;)*) => {
        $(fn $name(&mut self, $($argument: $type),*) -> Result<$value> {
            self.inner().$name($($argument),*)
        })*
    };
}

impl Target for Memory {
    pass_on! {
        identity() -> String;
        tables() -> Vec<TableName>;
        describe(table: &TableName) -> TargetTable;
        is_empty(table: &TableName) -> bool;
        check(existing: &[TableName], missing: &[TableName]) -> Vec<Finding>;
        begin() -> ();
        rollback() -> ();
        apply(statements: &[Statement], expected: &[u64]) -> bool;
        count_matches(keys: &Statement) -> Vec<u64>;
        query(pieces: &[String], values: &[Value<'_>]) -> Answer;
        truncate(tables: &[TableName]) -> ();
        execute(sql: &str) -> ();
        analyze(table: &TableName) -> ();
        has_state_table() -> bool;
        prepare_state() -> ();
        states(kind: &'static str) -> Vec<State>;
        swap_state(state: &State) -> bool;
        delete_state(kind: &str, name: &str) -> ();
    }

    fn commit(&mut self) -> Result {
        (self.commit)(&mut **self.inner())
    }

    fn suppresses_triggers(&self) -> bool {
        self.inner().suppresses_triggers()
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        self.inner().script(tables)
    }

    fn type_name(&self, column: &Column, is_key: bool) -> Result<String> {
        self.inner().type_name(column, is_key)
    }

    fn phrasing(&self) -> Phrasing {
        self.inner().phrasing()
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }
}
