//! MySQL as a target.

mod apply;
mod batch;
mod constants;
mod create;
mod load;
mod readiness;

use std::collections::HashMap;

use db::sql::{enclosed, list};
use db::{Answer, Error, Finding, Result, Script, State, Statement, Target, TargetOptions, TargetTable};
use trail::{Column, TableDef, TableName, Value};

use crate::catalog::{self, STATE_TABLE, Table};
use crate::grants;
use crate::wire::{Connection, code, literal, number, qualified};

pub struct MySqlTarget {
    connection: Connection,
    state_table: TableName,
    checks_foreign_keys: bool,
    /// Whether the caller has a transaction open, which DDL ends on the server.
    is_open: bool,
    tables: HashMap<TableName, Table>,
    /// By shape, the temporary tables that hold a statement's rows.
    stages: Vec<u64>,
}

impl MySqlTarget {
    pub fn new(mut connection: Connection, options: &TargetOptions) -> Result<Self> {
        let checks_foreign_keys = !options.suppress_triggers;
        connection
            .run(&format!("SET foreign_key_checks = {}, unique_checks = 1", u8::from(checks_foreign_keys)))?;
        // This level takes no locks between rows, but a log of statements cannot record it.
        if connection.query_one("SELECT @@log_bin AND @@binlog_format = 'STATEMENT'")? == ["0"] {
            connection.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        }
        let (schema, table) = options.state_table.clone().unwrap_or((None, STATE_TABLE.into()));
        let state_table = TableName::new(schema.unwrap_or(connection.config.database.clone()), table);
        let (tables, stages) = Default::default();
        Ok(MySqlTarget { connection, state_table, checks_foreign_keys, is_open: false, tables, stages })
    }

    fn add_foreign_keys(&mut self, table: &mut TargetTable) -> Result {
        let name = &table.def.name;
        for key in catalog::foreign_keys(&mut self.connection, &name.schema)? {
            table.references.extend((key.child == *name).then(|| key.parent.clone()));
            table.is_referenced |= key.parent == *name;
            let acts = key.parent == *name && (key.acts_on_delete || key.acts_on_update);
            table.reactions.extend(acts.then(|| format!("the cascade of foreign key {}", key.name)));
        }
        Ok(())
    }
}

impl Target for MySqlTarget {
    fn identity(&mut self) -> Result<String> {
        catalog::identity(&mut self.connection)
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        let users = "TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";
        catalog::tables(&mut self.connection, users)
    }

    fn describe(&mut self, name: &TableName) -> Result<TargetTable> {
        let table = catalog::describe(&mut self.connection, name)?;
        if !table.is_transactional {
            return Err(Error::fatal(format!(
                "{name} is stored by {}, which cannot undo a change",
                table.engine
            ))
            .with_hint(format!("run ALTER TABLE {} ENGINE = InnoDB", qualified(name))));
        }
        let unique = table.indexes.iter().filter(|index| index.is_unique);
        let mut described = TargetTable {
            def: table.layout.def(name),
            unique_keys: unique.filter_map(|index| table.layout.places(&index.columns)).collect(),
            fixed: Vec::new(),
            references: Vec::new(),
            is_referenced: false,
            reactions: catalog::triggers(&mut self.connection, name)?,
        };
        if !grants::sees_triggers(&mut self.connection, name)? {
            described
                .reactions
                .push("any trigger, which is hidden from a user without the TRIGGER privilege,".into());
        }
        if self.checks_foreign_keys {
            self.add_foreign_keys(&mut described)?;
        }
        self.tables.insert(name.clone(), table);
        Ok(described)
    }

    fn is_empty(&mut self, table: &TableName) -> Result<bool> {
        Ok(self.connection.run(&format!("SELECT 1 FROM {} LIMIT 1", qualified(table)))?.rows.is_empty())
    }

    /// Foreign keys can be passed by, but no session can keep a trigger from firing.
    fn suppresses_triggers(&self) -> bool {
        false
    }

    fn check(&mut self, existing: &[TableName], missing: &[TableName]) -> Result<Vec<Finding>> {
        readiness::check(self, existing, missing)
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        create::script(&self.connection, tables)
    }

    fn type_name(&self, column: &Column, is_key: bool) -> Result<String> {
        Ok(create::type_name(&self.connection, column, is_key))
    }

    fn phrasing(&self) -> db::Phrasing {
        db::Phrasing::of(db::Dialect::MySql)
    }

    fn begin(&mut self) -> Result {
        self.connection.run("START TRANSACTION").map(|_| self.is_open = true)
    }

    fn commit(&mut self) -> Result {
        self.is_open = false;
        self.connection.run("COMMIT").map(drop)
    }

    fn rollback(&mut self) -> Result {
        self.is_open = false;
        self.connection.run("ROLLBACK").map(drop)
    }

    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        self.apply_or_undo(statements, expected)
    }

    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        self.count_each(keys)
    }

    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer> {
        let mut sql = b"(".to_vec();
        for (piece, value) in pieces.iter().zip(values) {
            sql.extend(piece.bytes().chain(*b" "));
            constants::put(*value, constants::Spelling::Constant, &mut sql)
                .map_err(|reason| Error::fatal(format!("MySQL cannot take {value}: {reason}")))?;
            sql.push(b' ');
        }
        sql.extend(enclosed(pieces.last().map_or("", String::as_str)).bytes().skip(1));
        let mut rows = Vec::new();
        let columns = crate::query::read(&mut self.connection, &sql, &[], &mut |row| {
            rows.extend((rows.len() < Answer::MOST_ROWS).then(|| row.to_vec()));
            Ok(())
        });
        Ok(Answer { columns: columns.map_err(Error::not_of_a_row)?, rows })
    }

    /// TRUNCATE would commit.
    fn truncate(&mut self, tables: &[TableName]) -> Result {
        tables.iter().try_for_each(|table| self.execute(&self.phrasing().empty(table)))
    }

    fn execute(&mut self, sql: &str) -> Result {
        // MySQL has no IF NOT EXISTS for a foreign key, whose statement commits before its record does.
        let has_run = |error: &Error| sql.contains(" ADD CONSTRAINT ") && code::is_existing_key(error);
        self.connection
            .run(sql)
            .map(drop)
            .or_else(|error| if has_run(&error) { Ok(()) } else { Err(error) })?;
        if self.is_open && !self.connection.is_in_transaction() { self.begin() } else { Ok(()) }
    }

    /// InnoDB gathers statistics by itself, once a tenth of a table has changed.
    fn analyze(&mut self, _: &TableName) -> Result {
        Ok(())
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }

    fn has_state_table(&mut self) -> Result<bool> {
        let sql =
            format!("SELECT 1 FROM information_schema.TABLES WHERE {}", catalog::naming(&self.state_table));
        Ok(!self.connection.run(&sql)?.rows.is_empty())
    }

    fn prepare_state(&mut self) -> Result {
        if self.has_state_table()? {
            return Ok(());
        }
        let columns = ["kind varbinary(64)", "name varbinary(3000)", "version bigint", "value longblob"];
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {} ({}, PRIMARY KEY (kind, name)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
            qualified(&self.state_table),
            list(columns.map(|column| format!("{column} NOT NULL")))
        );
        create::database(&self.connection, &self.state_table.schema)
            .into_iter()
            .chain([sql])
            .try_for_each(|sql| self.execute(&sql))
            .map_err(|error| error.at(format!("creating {}", self.state_table)))
    }

    fn states(&mut self, kind: &'static str) -> Result<Vec<State>> {
        if !self.has_state_table()? {
            return Ok(Vec::new());
        }
        // The lock waits out a predecessor that was killed with its commit already on the way.
        let (table, kind_text) = (qualified(&self.state_table), literal(kind));
        let sql =
            format!("SELECT name, version, value FROM {table} WHERE kind = {kind_text} LOCK IN SHARE MODE");
        let state =
            |[name, version, value]: [String; 3]| Ok(State { kind, name, version: number(&version)?, value });
        self.connection.query(&sql)?.into_iter().map(state).collect()
    }

    fn swap_state(&mut self, state: &State) -> Result<bool> {
        let (table, version) = (qualified(&self.state_table), state.version);
        let [kind, name, value] = [state.kind, &state.name, &state.value].map(literal);
        let outcome = self.connection.run(&match version {
            0 => format!(
                "INSERT INTO {table} (kind, name, version, value) VALUES ({kind}, {name}, 1, {value})"
            ),
            _ => format!(
                "UPDATE {table} SET value = {value}, version = version + 1
                 WHERE kind = {kind} AND name = {name} AND version = {version}"
            ),
        });
        match outcome {
            Err(error) if error.has_code(code::DUPLICATE) => Ok(false),
            outcome => Ok(outcome?.count == 1),
        }
    }

    fn delete_state(&mut self, kind: &str, name: &str) -> Result {
        let (table, kind, name) = (qualified(&self.state_table), literal(kind), literal(name));
        self.execute(&format!("DELETE FROM {table} WHERE kind = {kind} AND name = {name}"))
    }
}
