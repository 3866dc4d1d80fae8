//! SQLite as a target. Statements run in this process, so they go row by row.

use std::collections::HashMap;

use db::sql::{self, StateSql, column_list, identifier, joined, list, qualified};
use db::{
    Class, Error, Finding, KeyKind, Result, Script, Shape, State, Statement, TableScript, Target,
    TargetOptions, TargetTable, Verb,
};
use rusqlite::config::DbConfig;
use trail::{Cells, DataType, TableDef, TableName};

use crate::SCHEMA;
use crate::catalog::{self, Table};
use crate::connection::{Classed, Connection, bind_cells, each, read_cells};
use crate::source::TRIGGER_PATTERN;

/// With no unique key, more rows than this are found by one pass over the table.
const FEW_ROWS: usize = 4;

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

/// `"a" IS ?1 AND "b" IS ?2`.
fn matching(columns: impl IntoIterator<Item = String>) -> String {
    joined(columns.into_iter().zip(1..).map(|(column, number)| format!("{column} IS ?{number}")), " AND ")
}

fn key_names(shape: &Shape) -> Vec<String> {
    shape.key_columns().map(|column| identifier(&column.name)).collect()
}

/// The parameters are the columns of `key`, then the values. `OR ABORT` overrides a table's own
/// `ON CONFLICT`, which would drop or replace a row without a word.
fn statement_sql(shape: &Shape, key: Vec<String>) -> String {
    let (table, first) = (qualified(&shape.table.def.name), key.len() + 1);
    let values = shape.value_columns().zip(first..);
    match shape.verb {
        Verb::Insert => {
            let parameters = list(values.map(|(_, number)| format!("?{number}")));
            format!(
                "INSERT OR ABORT INTO {table} ({}) VALUES ({parameters})",
                column_list(shape.value_columns())
            )
        }
        Verb::Update => {
            let assignments =
                list(values.map(|(column, number)| format!("{} = ?{number}", identifier(&column.name))));
            format!("UPDATE OR ABORT {table} SET {assignments} WHERE {}", matching(key))
        }
        Verb::Delete => format!("DELETE FROM {table} WHERE {}", matching(key)),
        Verb::Find => format!("SELECT count(*) FROM {table} WHERE {}", matching(key)),
    }
}

/// Runs a prepared statement whose parameters are bound.
#[inline]
fn affected(prepared: &mut rusqlite::Statement<'_>, verb: Verb) -> Result<u64> {
    if verb != Verb::Find {
        return Ok(prepared.raw_execute().classed()? as u64);
    }
    Ok(prepared.raw_query().next().classed()?.map_or(Ok(0), |row| row.get::<_, i64>(0)).classed()? as u64)
}

/// Each row's key cells and value cells.
fn split_rows(statement: &Statement) -> Result<Vec<(&[u8], &[u8])>> {
    let mut cells = Cells::new(&statement.cells);
    let mut row = || {
        Ok((cells.take_cells(statement.shape.key.len())?, cells.take_cells(statement.shape.values.len())?))
    };
    (0..statement.rows).map(|_| row()).collect()
}

/// The target rows that have one key.
#[derive(Default)]
struct Matches {
    count: u64,
    /// How many statement rows have the key, and so how many addresses are worth keeping.
    wanted: usize,
    addresses: Vec<Vec<u8>>,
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

    /// Passes on each row's count.
    fn by_key(&self, statement: &Statement, mut counted: impl FnMut(u64)) -> Result {
        let shape = &*statement.shape;
        let mut prepared = self.connection.prepare(&statement_sql(shape, key_names(shape)))?;
        let mut cells = Cells::new(&statement.cells);
        for _ in 0..statement.rows {
            bind_cells(&mut prepared, 1..1 + shape.key.len() + shape.values.len(), &mut cells)?;
            counted(affected(&mut prepared, shape.verb)?);
        }
        Ok(())
    }

    fn address(&self, shape: &Shape) -> Result<Vec<String>> {
        let name = &shape.table.def.name;
        self.tables
            .get(name)
            .map(Table::address)
            .ok_or_else(|| Error::fatal(format!("{name} has not been described")))
    }

    /// Compares cells, so that neither a collation nor 1 = 1.0 makes two rows alike.
    fn locate<'a>(
        &self,
        shape: &Shape,
        rows: &[(&'a [u8], &[u8])],
    ) -> Result<hashbrown::HashMap<&'a [u8], Matches>> {
        let mut found = hashbrown::HashMap::<_, Matches>::new();
        rows.iter().for_each(|(key, _)| found.entry(*key).or_default().wanted += 1);
        let (key, address, keys) =
            (key_names(shape), self.address(shape)?, found.keys().copied().collect::<Vec<_>>());
        let select =
            format!("SELECT {}, {} FROM {}", list(&key), list(&address), qualified(&shape.table.def.name));
        let mut cells = Vec::new();
        let mut visit = |row: &rusqlite::Row<'_>, only: Option<&[u8]>| {
            read_cells(row, 0..key.len(), &mut cells)?;
            if let Some(matches) =
                found.get_mut(cells.as_slice()).filter(|_| only.is_none_or(|only| only == cells))
            {
                matches.count += 1;
                if matches.addresses.len() < matches.wanted {
                    read_cells(row, key.len()..key.len() + address.len(), &mut cells)?;
                    matches.addresses.push(cells.clone());
                }
            }
            Ok(())
        };
        if keys.len() > FEW_ROWS {
            self.connection.each_row(&select, [], |row| visit(row, None))?;
        } else {
            let mut prepared =
                self.connection.prepare(&format!("{select} WHERE {}", matching(key.clone())))?;
            for only in keys {
                bind_cells(&mut prepared, 1..1 + key.len(), &mut Cells::new(only))?;
                each(prepared.raw_query(), |row| visit(row, Some(only)))?;
            }
        }
        Ok(found)
    }

    fn by_address(&self, statement: &Statement) -> Result<u64> {
        let (shape, rows) = (&*statement.shape, split_rows(statement)?);
        let (mut found, address, mut count) = (self.locate(shape, &rows)?, self.address(shape)?, 0);
        let first_value = 1 + address.len();
        let mut prepared = self.connection.prepare(&statement_sql(shape, address))?;
        for (key, values) in rows {
            let matches =
                found.get_mut(key).filter(|matches| matches.count == 1 || shape.kind == KeyKind::WholeRow);
            if let Some(address) = matches.and_then(|matches| matches.addresses.pop()) {
                bind_cells(&mut prepared, 1..first_value, &mut Cells::new(&address))?;
                bind_cells(
                    &mut prepared,
                    first_value..first_value + shape.values.len(),
                    &mut Cells::new(values),
                )?;
                count += affected(&mut prepared, shape.verb)?;
            }
        }
        Ok(count)
    }

    fn meets(&self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        for (statement, &expected) in statements.iter().zip(expected) {
            let mut count = 0;
            match (statement.shape.verb, statement.shape.kind) {
                (Verb::Insert, _) | (_, KeyKind::Unique) => self.by_key(statement, |rows| count += rows)?,
                _ => count = self.by_address(statement)?,
            }
            if count != expected {
                return Ok(false);
            }
        }
        Ok(true)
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
        let mut counts = Vec::with_capacity(keys.rows);
        if keys.shape.kind == KeyKind::Unique {
            self.by_key(keys, |count| counts.push(count))?;
        } else {
            let rows = split_rows(keys)?;
            let found = self.locate(&keys.shape, &rows)?;
            counts.extend(rows.iter().map(|(key, _)| found[key].count));
        }
        Ok(counts)
    }

    fn truncate(&mut self, tables: &[TableName]) -> Result {
        tables.iter().try_for_each(|table| self.execute(&format!("DELETE FROM {}", qualified(table))))
    }

    fn execute(&mut self, sql: &str) -> Result {
        self.connection.0.execute(sql, []).classed().map(drop)
    }

    fn analyze(&mut self, table: &TableName) -> Result {
        self.connection.run(&format!("PRAGMA analysis_limit = 1000; ANALYZE {}", qualified(table)))
    }

    fn prepare_state(&mut self) -> Result {
        self.connection.run(&self.state_sql.create)
    }

    fn states(&mut self, kind: &'static str) -> Result<Vec<State>> {
        if !self.connection.has_table(&self.state_table.table)? {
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
