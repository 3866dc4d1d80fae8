//! SQLite as a target.

mod apply;

use std::collections::HashMap;

use db::sql::{self, StateSql, identifier, list, qualified};
use db::{
    Answer, Class, Error, Finding, Result, Script, State, Statement, TableScript, Target, TargetOptions,
    TargetTable,
};
use rusqlite::config::DbConfig;
use trail::{Affinity, Cells, DataType, TableDef, TableName, Value};

use crate::SCHEMA;
use crate::catalog::{self, Table};
use crate::connection::{Classed, Connection, bind_cells, each, read_cells};
use crate::source::TRIGGER_PATTERN;

pub struct SqliteTarget {
    connection: Connection,
    identity: String,
    state_table: TableName,
    state_sql: StateSql,
    suppresses_triggers: bool,
    tables: HashMap<TableName, Table>,
    schema_version: Option<i64>,
}

/// Decimals are text, as SQLite's numbers would round them.
fn type_name(data_type: DataType) -> &'static str {
    match data_type {
        DataType::Bool => "BOOLEAN",
        DataType::Int { bits: ..64, .. }
        | DataType::BIGINT
        | DataType::Decimal { limits: Some((..=18, 0)) } => "INTEGER",
        DataType::Float32 | DataType::Float64 => "REAL",
        DataType::Bytes => "BLOB",
        DataType::Date => "DATE",
        DataType::Timestamp { .. } => "TIMESTAMP",
        DataType::TimestampTz { .. } => "TIMESTAMPTZ",
        _ => "TEXT",
    }
}

impl SqliteTarget {
    pub fn new(connection: Connection, identity: String, options: &TargetOptions) -> Result<Self> {
        let suppresses_triggers = options.suppress_triggers;
        connection
            .0
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, !suppresses_triggers)
            .classed()?;
        let name = options.state_table.as_ref().map_or("trailgate_checkpoint", |(_, table)| table);
        let state_table = TableName::new(SCHEMA, name);
        let (state_sql, tables) = (StateSql::new(&state_table), HashMap::new());
        Ok(SqliteTarget {
            connection,
            identity,
            state_table,
            state_sql,
            suppresses_triggers,
            tables,
            schema_version: None,
        })
    }

    /// If this database is also a source, its capture must see our writes. Temporary triggers fire
    /// even when the others are off.
    fn mirror_capture_triggers(&mut self) -> Result {
        let version = Some(self.connection.schema_version()?);
        if !self.suppresses_triggers || std::mem::replace(&mut self.schema_version, version) == version {
            return Ok(());
        }
        for name in self
            .connection
            .column::<String>("SELECT name FROM temp.sqlite_schema WHERE type = 'trigger'", [])?
        {
            self.connection.run(&format!("DROP TRIGGER temp.{}", identifier(&name)))?;
        }
        let sql = "SELECT sql FROM main.sqlite_schema WHERE type = 'trigger' AND name GLOB ?1";
        for create in self.connection.column::<String>(sql, [TRIGGER_PATTERN])? {
            self.connection.0.execute(&create.replacen("CREATE", "CREATE TEMP", 1), []).classed()?;
        }
        Ok(())
    }
}

impl Target for SqliteTarget {
    fn identity(&mut self) -> Result<String> {
        Ok(self.identity.clone())
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        catalog::tables(&self.connection)
    }

    fn describe(&mut self, name: &TableName) -> Result<TargetTable> {
        let table = catalog::describe(&self.connection, &name.table)?;
        let rowid_key = table.is_rowid_declared.then(|| table.def.key.clone());
        let unique_keys = rowid_key
            .into_iter()
            .chain(table.unique_indexes.iter().filter_map(|index| table.plain_columns(index)))
            .collect();
        let reactions = if self.suppresses_triggers {
            Vec::new()
        } else {
            catalog::triggers(&self.connection, &name.table)?
        };
        let def = table.def.clone();
        self.tables.insert(name.clone(), table);
        Ok(TargetTable {
            def,
            unique_keys,
            fixed: Vec::new(),
            references: Vec::new(),
            is_referenced: false,
            reactions,
        })
    }

    fn is_empty(&mut self, table: &TableName) -> Result<bool> {
        self.connection.value(&format!("SELECT NOT EXISTS (SELECT 1 FROM {})", qualified(table)), [])
    }

    fn suppresses_triggers(&self) -> bool {
        self.suppresses_triggers
    }

    fn check(&mut self, _existing: &[TableName], _missing: &[TableName]) -> Result<Vec<Finding>> {
        Ok(vec![catalog::version_finding(), catalog::write_finding(&self.connection)?])
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        let create = |table: &TableDef| {
            let columns = sql::column_definitions(table, |column| type_name(column.data_type).into());
            let create = format!(
                "CREATE TABLE {} ({})",
                qualified(&table.name),
                list(columns.into_iter().chain(sql::primary_key(table)))
            );
            TableScript { create: vec![create], ..TableScript::default() }
        };
        Ok(Script { tables: tables.iter().map(create).collect(), ..Script::default() })
    }

    fn type_name(&self, column: &trail::Column, _is_key: bool) -> Result<String> {
        Ok(type_name(column.data_type).into())
    }

    fn phrasing(&self) -> db::Phrasing {
        db::Phrasing::of(db::Dialect::Sqlite)
    }

    fn begin(&mut self) -> Result {
        self.connection.run("BEGIN IMMEDIATE")?;
        self.mirror_capture_triggers()
    }

    fn commit(&mut self) -> Result {
        self.connection.run("COMMIT")
    }

    fn rollback(&mut self) -> Result {
        self.schema_version = None;
        self.connection.roll_back()
    }

    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        self.connection.run("SAVEPOINT batch")?;
        let outcome = self.meets(statements, expected);
        match &outcome {
            Ok(true) => self.connection.run("RELEASE batch")?,
            Err(error) if error.class() != Class::Row => {}
            // A trigger's RAISE(ROLLBACK) takes the savepoint with it.
            Err(error) if self.connection.0.is_autocommit() => return Err(Error::fatal(error.to_string())),
            _ => self.connection.run("ROLLBACK TO batch; RELEASE batch")?,
        }
        outcome
    }

    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        self.count_each(keys)
    }

    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer> {
        let sql = sql::enclosed(&sql::with_placeholders(pieces, |number| format!("?{number}")));
        let mut statement =
            self.connection.prepare(&format!("SELECT * FROM {sql} LIMIT {}", Answer::MOST_ROWS))?;
        let (mut cells, mut rows) = (Vec::new(), Vec::new());
        for &value in values {
            let value = match value {
                Value::Absent => Value::Null,
                Value::Decimal { units, scale: 0 } => Value::Int(units),
                _ => value,
            };
            mapping::fit(value, DataType::Dynamic { affinity: Affinity::None }, &mut cells)
                .map_err(|reason| Error::fatal(format!("SQLite cannot be given {value}: {reason}")))?;
        }
        bind_cells(&mut statement, 1..values.len() + 1, &mut Cells::new(&cells))?;
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let read =
            each(statement.raw_query(), |row| read_cells(row, 0..columns.len(), rows.push_mut(Vec::new())));
        read.map(|()| Answer { columns, rows }).map_err(Error::not_of_a_row)
    }

    fn truncate(&mut self, tables: &[TableName]) -> Result {
        tables.iter().try_for_each(|table| self.execute(&format!("DELETE FROM {}", qualified(table))))
    }

    fn execute(&mut self, sql: &str) -> Result {
        self.connection.0.execute(sql, []).classed().map(drop)
    }

    /// SQLite then reads every table's statistics again, and those of a small table only mislead once it grows.
    fn analyze(&mut self, table: &TableName) -> Result {
        let table = qualified(table);
        match self
            .connection
            .value(&format!("SELECT EXISTS (SELECT 1 FROM {table} LIMIT 1 OFFSET 999)"), [])?
        {
            true => self.connection.run(&format!("PRAGMA analysis_limit = 1000; ANALYZE {table}")),
            false => Ok(()),
        }
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }

    fn has_state_table(&mut self) -> Result<bool> {
        self.connection.has_table(&self.state_table.table)
    }

    fn prepare_state(&mut self) -> Result {
        self.connection.run(&self.state_sql.create)
    }

    fn states(&mut self, kind: &'static str) -> Result<Vec<State>> {
        if !self.has_state_table()? {
            return Ok(Vec::new());
        }
        let rows = self.connection.rows(&self.state_sql.select, [kind])?;
        Ok(rows.into_iter().map(|(name, version, value)| State { kind, name, version, value }).collect())
    }

    fn swap_state(&mut self, state: &State) -> Result<bool> {
        Ok(self
            .connection
            .execute(self.state_sql.swap(state), (&state.value, state.kind, &state.name, state.version))?
            == 1)
    }

    fn delete_state(&mut self, kind: &str, name: &str) -> Result {
        self.connection.execute(&self.state_sql.delete, [kind, name]).map(drop)
    }
}
