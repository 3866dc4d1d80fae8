//! SQLite as a source.
//!
//! Triggers keep an undo log: before a row can change, they note what it was, or that there was none.
//! A capture cuts the log into windows at barriers, and emits each window as one transaction holding
//! every row's net change. What a row was at a barrier is its first entry after it, or else the row
//! itself, so a window reads the same however late or often it is read.

mod capture;
mod index_sql;
mod ledger;
mod portable;
mod snapshot;
mod triggers;
mod window;

use db::sql::identifier;
use db::{Capture, CaptureSpec, Finding, Result, Script, Snapshot, Source, TableScript};
use trail::{LastCommit, TableDef, TableName};

use crate::catalog;
use crate::connection::Connection;
use crate::schema::Schema;
use ledger::Ledger;
pub use triggers::TRIGGER_PATTERN;

/// A window's query returns each row twice over, and SQLite allows 2,000 result columns.
const MAX_COLUMNS: usize = 998;

pub struct SqliteSource {
    pub connection: Connection,
    pub identity: String,
    pub schema: Option<(i64, Schema)>,
}

impl SqliteSource {
    /// As it is now. It is read again only if it has changed.
    fn schema(&mut self) -> Result<&Schema> {
        let version = self.connection.schema_version()?;
        let known = self.schema.take().filter(|(of, _)| *of == version);
        let known =
            known.map_or_else(|| Schema::read(&self.connection).map(|schema| (version, schema)), Ok)?;
        Ok(&self.schema.insert(known).1)
    }
}

impl Source for SqliteSource {
    fn identity(&mut self) -> Result<String> {
        Ok(self.identity.clone())
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        catalog::tables(&self.connection)
    }

    fn describe(&mut self, table: &TableName) -> Result<TableDef> {
        Ok(Ledger(&self.connection).describe(&table.table)?.def)
    }

    fn estimate_rows(&mut self, table: &TableName) -> Result<u64> {
        Ok(self.connection.value::<i64>(&format!("SELECT count(*) FROM {}", identifier(&table.table)), [])?
            as u64)
    }

    fn native_script(&mut self, tables: &[TableName]) -> Result<Script> {
        let (mut script, schema) = (Script::default(), self.schema()?);
        for table in tables {
            let statements = |kind| schema.of(&table.table, kind).map(|entry| entry.sql.clone()).collect();
            script.tables.push(TableScript {
                create: statements("table"),
                after_load: statements("index"),
                foreign_keys: Vec::new(),
            });
            script.left_out.extend(
                schema
                    .of(&table.table, "trigger")
                    .map(|trigger| format!("{table}: trigger {}", trigger.name)),
            );
        }
        Ok(script)
    }

    fn portable(&mut self, table: &TableName) -> Result<(TableDef, Vec<String>)> {
        let (def, mut lacks) = portable::survey(&self.connection, &table.table)?;
        let sql = "SELECT iif(hidden, 'generated column ', 'the default of ') || name FROM pragma_table_xinfo(?1) WHERE hidden OR dflt_value IS NOT NULL
                   UNION ALL SELECT iif(origin = 'c', 'index ' || name, 'a unique constraint') FROM pragma_index_list(?1) WHERE origin <> 'pk'
                   UNION ALL SELECT DISTINCT 'its foreign key to ' || \"table\" FROM pragma_foreign_key_list(?1)";
        lacks.extend(self.connection.column::<String>(sql, [&table.table])?);
        let schema = self.schema()?;
        let has_checks = |sql: &str| {
            sql.to_ascii_lowercase().split_once("check").is_some_and(|(_, rest)| rest.contains('('))
        };
        lacks.extend(
            schema
                .of(&table.table, "table")
                .filter(|entry| has_checks(&entry.sql))
                .map(|_| "any checks".into()),
        );
        lacks.extend(schema.of(&table.table, "trigger").map(|trigger| format!("trigger {}", trigger.name)));
        Ok((def, lacks))
    }

    fn check(&mut self, capture: &CaptureSpec) -> Result<Vec<Finding>> {
        let mut findings = vec![catalog::version_finding(), catalog::write_finding(&self.connection)?];
        findings.push(match self.connection.value::<String>("PRAGMA journal_mode", [])?.as_str() {
            "wal" => Finding::pass("log mode", "the journal mode is WAL"),
            _ => {
                Finding::warn("log mode", "without WAL, the application's writes wait while Trailgate reads")
                    .fixed_by("PRAGMA journal_mode = WAL")
            }
        });
        if capture.publication.is_some() {
            findings.push(Finding::fail(
                "publication",
                "publications are PostgreSQL's; SQLite is read through triggers",
            ));
        }
        for table in &capture.tables {
            if catalog::describe(&self.connection, &table.table)?.def.columns.len() > MAX_COLUMNS {
                findings.push(Finding::fail(
                    "types",
                    format!("{table} has more than {MAX_COLUMNS} columns; leave it out"),
                ));
            }
        }
        for name in self
            .connection
            .column::<String>("SELECT name FROM pragma_table_list WHERE type = 'virtual'", [])?
        {
            findings.push(Finding::warn("types", format!("{name} is a virtual table, which is not copied")));
        }
        Ok(findings)
    }

    /// The journal mode is the application's to choose, so nothing is changed.
    fn fix(&mut self, _capture: &CaptureSpec) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The triggers always do.
    fn log_whole_rows(&mut self, _table: &TableName) -> Result {
        Ok(())
    }

    fn restore_logging(&mut self, _table: &TableName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn captures(&mut self) -> Result<Vec<String>> {
        Ledger(&self.connection).captures()
    }

    fn detach(&mut self, name: &str) -> Result<Vec<String>> {
        self.connection.within("BEGIN IMMEDIATE", || Ledger(&self.connection).detach(name))
    }

    fn snapshot(self: Box<Self>, positioned: bool) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(snapshot::SqliteSnapshot::take(self.connection, positioned)?))
    }

    fn capture(
        self: Box<Self>,
        capture: &CaptureSpec,
        from: Option<&LastCommit>,
    ) -> Result<Box<dyn Capture>> {
        Ok(Box::new(capture::SqliteCapture::start(self.connection, capture, from)?))
    }
}
