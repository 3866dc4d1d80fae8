//! Oracle as a target.
//!
//! DDL commits the open transaction, so tables are emptied with DELETE. Triggers and foreign keys cannot be
//! suppressed without a GoldenGate licence, so they are reported.

mod apply;
mod create;
mod locate;
mod query;
mod reactions;
mod readiness;
mod repertoire;
mod state;

use std::collections::HashMap;

use db::sql::{identifier, qualified};
use db::{Answer, Error, Finding, Result, Script, State, Statement, Target, TargetOptions, TargetTable};
use trail::{Column, TableDef, TableName, Value};

use crate::dictionary::keys::{self, Kind};
use crate::dictionary::privileges::Privileges;
use crate::dictionary::{self, named};
use crate::session::{Session, errors};
use repertoire::Repertoire;

/// The source's transactions keep deferrable constraints only by their end.
const SETTINGS: [&str; 2] =
    ["ALTER SESSION SET COMMIT_WAIT = 'WAIT'", "ALTER SESSION SET CONSTRAINTS = DEFERRED"];
const GATHER_STATISTICS: &str = "BEGIN DBMS_STATS.GATHER_TABLE_STATS(:1, :2); END;";

const CHILD_FOUND: u32 = 2292;
/// The table has this primary key, unique key or foreign key already, or an index on these columns.
const MADE_ALREADY: [u32; 4] = [2260, 2261, 2275, 1408];
/// The user may not gather statistics, or they are locked.
const NO_STATISTICS: [u32; 2] = [20000, 20005];

pub struct OracleTarget {
    session: Session,
    privileges: Privileges,
    state_table: TableName,
    is_in_transaction: bool,
    repertoire: Repertoire,
    /// For each table described, the columns with which an index starts.
    indexed: HashMap<TableName, Vec<usize>>,
    /// The columns of each query that has run.
    results: HashMap<String, Vec<Column>>,
}

/// A name that a parameter file has without quotes arrives in lower case.
fn unfolded(name: &str) -> String {
    if name == name.to_lowercase() { name.to_uppercase() } else { name.into() }
}

impl OracleTarget {
    pub fn new(mut session: Session, own_schema: &str, options: &TargetOptions) -> Result<Self> {
        for sql in SETTINGS {
            // A managed service may forbid a setting, and then keeps Oracle's safe default.
            errors::unless_denied(session.execute(sql, &[]))?;
        }
        let state_table = match &options.state_table {
            Some((schema, table)) => {
                TableName::new(schema.as_deref().map_or(own_schema.into(), unfolded), unfolded(table))
            }
            None => TableName::new(own_schema, "TRAILGATE_CHECKPOINT"),
        };
        let (repertoire, indexed, results) = Default::default();
        let privileges = Privileges::read(&mut session)?;
        Ok(OracleTarget {
            session,
            privileges,
            state_table,
            is_in_transaction: false,
            repertoire,
            indexed,
            results,
        })
    }
}

impl Target for OracleTarget {
    fn identity(&mut self) -> Result<String> {
        crate::instance(&mut self.session)
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        dictionary::tables(&mut self.session)
    }

    fn describe(&mut self, name: &TableName) -> Result<TargetTable> {
        let (table, mut references) = (dictionary::read(&mut self.session, name)?, Vec::new());
        for key in keys::constraints(&mut self.session, name)?.iter().filter(|key| key.kind == Kind::Foreign)
        {
            references.extend(key.parent(&mut self.session)?.map(|(parent, _)| parent));
        }
        let (reactions, is_referenced) = reactions::find(&mut self.session, &self.privileges, name)?;
        let reactions = reactions.into_iter().map(|reaction| reaction.words).collect();
        self.indexed.insert(name.clone(), table.indexed);
        let (def, unique_keys) = (table.def, table.unique_keys);
        Ok(TargetTable { def, unique_keys, fixed: Vec::new(), references, is_referenced, reactions })
    }

    fn is_empty(&mut self, table: &TableName) -> Result<bool> {
        Ok(!self.session.finds(&format!("SELECT 1 FROM {} WHERE ROWNUM = 1", qualified(table)), &[])?)
    }

    fn suppresses_triggers(&self) -> bool {
        false
    }

    fn check(&mut self, existing: &[TableName], missing: &[TableName]) -> Result<Vec<Finding>> {
        readiness::check(self, existing, missing)
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        create::script(tables, self.session.version)
    }

    fn type_name(&self, column: &trail::Column, is_key: bool) -> Result<String> {
        Ok(create::type_name(column, is_key))
    }

    fn phrasing(&self) -> db::Phrasing {
        db::Phrasing::of(db::Dialect::Oracle)
    }

    fn begin(&mut self) -> Result {
        self.is_in_transaction = true;
        Ok(())
    }

    fn commit(&mut self) -> Result {
        self.is_in_transaction = false;
        self.session.commit()
    }

    fn rollback(&mut self) -> Result {
        self.is_in_transaction = false;
        self.session.rollback()
    }

    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        self.apply_or_undo(statements, expected)
    }

    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        self.count_each(keys)
    }

    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer> {
        self.answer(pieces, values).map_err(Error::not_of_a_row)
    }

    /// A parent waits until its children among the tables are empty.
    fn truncate(&mut self, tables: &[TableName]) -> Result {
        let mut waiting: Vec<&TableName> = tables.iter().collect();
        while !waiting.is_empty() {
            let (count, mut refusal) = (waiting.len(), Ok(()));
            for table in std::mem::take(&mut waiting) {
                match self.session.execute(&format!("DELETE FROM {}", qualified(table)), &[]) {
                    Err(error) if errors::is_any(&error, &[CHILD_FOUND]) => {
                        waiting.push(table);
                        refusal = Err(error.at(format!("emptying {table}")));
                    }
                    outcome => drop(outcome?),
                }
            }
            if waiting.len() == count {
                return refusal;
            }
        }
        Ok(())
    }

    /// A key that is there already is no error, since a statement may have run just before a crash.
    fn execute(&mut self, sql: &str) -> Result {
        match self.session.execute(sql, &[]) {
            Err(error) if !errors::is_any(&error, &MADE_ALREADY) => Err(error),
            _ => self.end_unless_in_transaction(),
        }
    }

    fn analyze(&mut self, table: &TableName) -> Result {
        let [schema, table] = named(table).map(identifier);
        match self.session.execute(GATHER_STATISTICS, &[schema.as_str().into(), table.as_str().into()]) {
            Err(error) if !errors::is_any(&error, &NO_STATISTICS) => Err(error),
            _ => Ok(()),
        }
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }

    fn has_state_table(&mut self) -> Result<bool> {
        Ok(dictionary::object_id(&mut self.session, &self.state_table)?.is_some())
    }

    fn prepare_state(&mut self) -> Result {
        if self.has_state_table()? { Ok(()) } else { self.create_state_table() }
    }

    fn states(&mut self, kind: &'static str) -> Result<Vec<State>> {
        if self.has_state_table()? { self.read_states(kind) } else { Ok(Vec::new()) }
    }

    fn swap_state(&mut self, state: &State) -> Result<bool> {
        self.write_state(state)
    }

    fn delete_state(&mut self, kind: &str, name: &str) -> Result {
        self.remove_state(kind, name)
    }
}
