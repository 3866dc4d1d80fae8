//! PostgreSQL as a source: logical decoding through pgoutput, and snapshots at a slot's own position.

mod attachment;
mod capture;
mod census;
mod ddl;
mod history;
mod identities;
mod lineage;
mod pgoutput;
mod readiness;
mod snapshot;
mod tracker;

use db::{Capture, CaptureSpec, Finding, Result, Script, Snapshot, Source};
use trail::{LastCommit, TableDef, TableName};

pub use attachment::slot_name;

use crate::catalog;
use crate::wire::{Config, Connection, number};

pub struct PostgresSource {
    pub connection: Connection,
    pub config: Config,
}

impl Source for PostgresSource {
    fn identity(&mut self) -> Result<String> {
        catalog::identity(&mut self.connection)
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        catalog::tables(&mut self.connection, false)
    }

    fn describe(&mut self, table: &TableName) -> Result<TableDef> {
        Ok(catalog::describe(&mut self.connection, table)?.def)
    }

    fn estimate_rows(&mut self, table: &TableName) -> Result<u64> {
        let oid = catalog::find(&mut self.connection, table)?;
        let sql = "SELECT coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))), 0)::bigint FROM pg_class
                   WHERE relkind = 'r' AND oid = ANY (ARRAY(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))";
        let [rows] = self.connection.query_one(sql, &[&oid])?;
        number(&rows)
    }

    fn native_script(&mut self, tables: &[TableName]) -> Result<Script> {
        ddl::native_script(&mut self.connection, tables)
    }

    fn portable(&mut self, table: &TableName) -> Result<(TableDef, Vec<String>)> {
        let def = self.describe(table)?;
        let left_out = ddl::beyond_columns_and_key(&mut self.connection, &def)?;
        Ok((def, left_out))
    }

    fn check(&mut self, capture: &CaptureSpec) -> Result<Vec<Finding>> {
        readiness::check(&mut self.connection, &self.config, capture)
    }

    fn fix(&mut self, capture: &CaptureSpec) -> Result<Vec<String>> {
        identities::fix(&mut self.connection, capture)
    }

    fn log_whole_rows(&mut self, table: &TableName) -> Result {
        identities::make_full(&mut self.connection, table)
    }

    fn restore_logging(&mut self, table: &TableName) -> Result<Vec<String>> {
        identities::restore(&mut self.connection, Some(table))
    }

    fn captures(&mut self) -> Result<Vec<String>> {
        attachment::captures(&mut self.connection)
    }

    fn detach(&mut self, name: &str) -> Result<Vec<String>> {
        attachment::detach(&mut self.connection, name)
    }

    fn snapshot(self: Box<Self>, positioned: bool) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(snapshot::PostgresSnapshot::take(*self, positioned)?))
    }

    fn capture(
        self: Box<Self>,
        capture: &CaptureSpec,
        from: Option<&LastCommit>,
    ) -> Result<Box<dyn Capture>> {
        lineage::capture(*self, capture, from, capture::PostgresCapture::start)
    }
}
