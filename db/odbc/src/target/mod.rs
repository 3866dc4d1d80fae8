//! An ODBC database as a target. Its triggers and cascades cannot be suppressed.

mod apply;
pub mod readiness;
pub mod script;
pub mod state;
pub mod statements;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use db::{
    Answer, Class, Error, Finding, Result, Script, State, Statement, Target, TargetOptions, TargetTable, Verb,
};
use trail::{TableDef, TableName, Value};

use self::apply::Applier;
use crate::Session;
use crate::dialect::{Dialect, Syntax};
use crate::field::Widths;
use crate::query::{self, Query};
use crate::table::Table;

pub struct OdbcTarget {
    session: Session,
    state_table: TableName,
    tables: HashMap<TableName, Arc<Table>>,
    queries: HashMap<String, Query>,
    widths: Widths,
    /// The one table for which IDENTITY_INSERT is on. A rollback does not change it.
    takes_identities: Option<TableName>,
}

pub fn identity_switch(syntax: &Syntax, table: &TableName, is_on: bool) -> String {
    format!("SET IDENTITY_INSERT {} {}", syntax.qualified(table), if is_on { "ON" } else { "OFF" })
}

/// Has a statement end by saying how many rows it changed itself.
pub fn with_own_count(sql: &str) -> String {
    format!("{sql}; SELECT @@ROWCOUNT")
}

impl OdbcTarget {
    pub fn new(session: Session, options: &TargetOptions) -> OdbcTarget {
        let syntax = session.dialect.syntax();
        let (schema, table) = options.state_table.clone().unwrap_or((None, "trailgate_checkpoint".into()));
        let schema = schema.filter(|_| syntax.has_schemas).unwrap_or_else(|| syntax.default_schema.clone());
        OdbcTarget {
            session,
            state_table: TableName { schema, table },
            tables: HashMap::new(),
            queries: HashMap::new(),
            widths: Widths::new(),
            takes_identities: None,
        }
    }

    fn dialect(&self) -> Arc<dyn Dialect> {
        Arc::clone(&self.session.dialect)
    }

    /// As it was when last described.
    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        if !self.tables.contains_key(name) {
            self.tables.insert(name.clone(), Arc::new(Table::describe(&mut self.session, name)?));
        }
        Ok(Arc::clone(&self.tables[name]))
    }

    fn with_applier<T>(
        &mut self,
        statement: &Statement,
        work: impl FnOnce(Applier<'_>) -> Result<T>,
    ) -> Result<T> {
        let table = self.table(&statement.shape.table.def.name)?;
        if table.def.columns != statement.shape.table.def.columns {
            return Err(Error::new(Class::Retry, format!("the columns of {} have changed", table.def.name))
                .with_hint("start again"));
        }
        let Session { connection, dialect, .. } = &mut self.session;
        work(Applier::new(connection, &mut self.widths, dialect.syntax(), &table, statement)?)
    }

    fn affected(&mut self, statement: &Statement) -> Result<u64> {
        let shape = &statement.shape;
        if shape.verb == Verb::Insert && self.session.dialect.syntax().has_identity_switch {
            let sets_identity = shape.table.fixed.iter().any(|column| shape.values.contains(column));
            self.take_identities(&shape.table.def.name, sets_identity)?;
        }
        self.with_applier(statement, |applier| applier.run())
    }

    fn take_identities(&mut self, table: &TableName, is_on: bool) -> Result {
        if is_on == (self.takes_identities.as_ref() == Some(table)) {
            return Ok(());
        }
        let Session { connection, dialect, .. } = &mut self.session;
        if let Some(earlier) = self.takes_identities.take() {
            connection.run(&identity_switch(dialect.syntax(), &earlier, false))?;
        }
        if is_on {
            connection.run(&identity_switch(dialect.syntax(), table, true))?;
            self.takes_identities = Some(table.clone());
        }
        Ok(())
    }

    fn answer(&mut self, sql: String, values: &[Value<'_>]) -> Result<Answer> {
        let values = query::bind(&self.session, values)?;
        let query = match self.queries.entry(sql) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let query = Query::new(&mut self.session, slot.key(), &values)?;
                slot.insert(query)
            }
        };
        query.answer(&mut self.session.connection, self.session.dialect.syntax().joins, &values)
    }

    fn meets(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        for (statement, &expected) in statements.iter().zip(expected) {
            if self.affected(statement)? != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Target for OdbcTarget {
    fn identity(&mut self) -> Result<String> {
        self.session.identity()
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        self.session.dialect.tables(&mut self.session.connection)
    }

    fn describe(&mut self, name: &TableName) -> Result<TargetTable> {
        self.tables.remove(name);
        Ok(self.table(name)?.as_target())
    }

    fn is_empty(&mut self, table: &TableName) -> Result<bool> {
        let sql = self.session.dialect.syntax().any_row;
        let sql = sql.replace('?', &self.table(table)?.scope);
        Ok(self.session.connection.query(&sql, &[])?.pop().is_none_or(|[count]| count == "0"))
    }

    fn suppresses_triggers(&self) -> bool {
        false
    }

    fn check(&mut self, existing: &[TableName], missing: &[TableName]) -> Result<Vec<Finding>> {
        readiness::check(self, existing, missing)
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        script::script(&*self.session.dialect, tables)
    }

    fn type_name(&self, column: &trail::Column, is_key: bool) -> Result<String> {
        Ok(self.session.dialect.new_type(column, is_key)?.0)
    }

    fn phrasing(&self) -> db::Phrasing {
        let syntax = self.session.dialect.syntax();
        db::Phrasing {
            dialect: syntax.alters_like,
            quotes: syntax.quotes,
            has_schemas: syntax.has_schemas,
            drops_not_null: syntax.alters_like != db::Dialect::Sqlite,
        }
    }

    fn begin(&mut self) -> Result {
        self.session.connection.begin()
    }

    fn commit(&mut self) -> Result {
        self.session.connection.end(true)
    }

    fn rollback(&mut self) -> Result {
        self.session.connection.end(false)
    }

    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        let &Syntax { savepoint, undo, release, .. } = self.session.dialect.syntax();
        self.execute(savepoint)?;
        let outcome = self.meets(statements, expected);
        match &outcome {
            Ok(true) => {}
            Err(error) if error.class() != Class::Row => return outcome,
            Ok(false) => self.execute(undo)?,
            // Some errors, and any in a trigger of SQL Server's, take the whole transaction with them.
            Err(error) => self.execute(undo).map_err(|failure| match failure.class() {
                Class::Retry => failure,
                _ => Error::fatal(error.to_string())
                    .with_hint("the target undid the whole transaction; mend the cause, then start again"),
            })?,
        }
        release.map_or(Ok(()), |release| self.execute(release)).and(outcome)
    }

    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        self.with_applier(keys, |applier| applier.count_each())
    }

    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer> {
        self.answer(pieces.join("?"), values).map_err(Error::not_of_a_row)
    }

    /// By DELETE, children first. TRUNCATE needs more rights, and commits by itself in some databases.
    fn truncate(&mut self, names: &[TableName]) -> Result {
        let mut waiting = names.iter().map(|name| self.table(name)).collect::<Result<Vec<_>>>()?;
        while !waiting.is_empty() {
            let is_parent = |table: &Arc<Table>| {
                waiting.iter().any(|child| {
                    !Arc::ptr_eq(child, table) && child.parents().any(|parent| *parent == table.def.name)
                })
            };
            let table = waiting.remove(waiting.iter().position(|table| !is_parent(table)).unwrap_or(0));
            self.execute(&format!("DELETE FROM {}", table.scope))?;
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result {
        self.session.connection.run(sql)
    }

    fn analyze(&mut self, table: &TableName) -> Result {
        let syntax = self.session.dialect.syntax();
        let sql = syntax.analyze.map(|analyze| format!("{analyze} {}", syntax.qualified(table)));
        sql.map_or(Ok(()), |sql| self.execute(&sql))
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }

    fn has_state_table(&mut self) -> Result<bool> {
        Ok(!self.session.dialect.fields(&mut self.session.connection, &self.state_table)?.is_empty())
    }

    fn prepare_state(&mut self) -> Result {
        if self.has_state_table()? {
            return Ok(());
        }
        let Script { prelude, tables, .. } = self.script(&[state::definition(&self.state_table)])?;
        let mut statements = prelude
            .iter()
            .chain(tables.iter().flat_map(|table| table.create.iter().chain(&table.after_load)));
        self.begin()?;
        let created = statements.try_for_each(|sql| self.execute(sql));
        match self.session.connection.end(created.is_ok()).and(created) {
            // Another first start may have got there before this one.
            Err(error) if !self.has_state_table()? => Err(error.at(format!("creating {}", self.state_table))),
            _ => Ok(()),
        }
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
