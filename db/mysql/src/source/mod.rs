//! MySQL as a source: the row-based binary log, and snapshots whose place in it is known.

mod capture;
mod cascades;
mod emitter;
mod readiness;
mod script;
mod snapshot;
mod spool;
mod tracker;
mod transactions;

use db::{Capture, CaptureSpec, Finding, Result, Script, Snapshot, Source};
use trail::{LastCommit, TableDef, TableName};

use crate::catalog;
use crate::wire::{Connection, number};

/// The last position that a capture made up while the log stood still. A snapshot that is taken after it, at the
/// same place in the log, has that position too.
pub type Tick = std::sync::Arc<std::sync::Mutex<trail::Position>>;

pub struct MySqlSource(pub Connection, pub Tick);

impl Source for MySqlSource {
    fn identity(&mut self) -> Result<String> {
        catalog::identity(&mut self.0)
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        catalog::source_tables(&mut self.0)
    }

    fn describe(&mut self, table: &TableName) -> Result<TableDef> {
        Ok(catalog::describe(&mut self.0, table)?.layout.def(table))
    }

    fn estimate_rows(&mut self, table: &TableName) -> Result<u64> {
        let sql = format!(
            "SELECT COALESCE(MAX(TABLE_ROWS), 0) FROM information_schema.TABLES WHERE {}",
            catalog::naming(table)
        );
        self.0.query_one(&sql).and_then(|[rows]| number(&rows))
    }

    fn native_script(&mut self, tables: &[TableName]) -> Result<Script> {
        script::native(&mut self.0, tables)
    }

    fn portable(&mut self, table: &TableName) -> Result<(TableDef, Vec<String>)> {
        let described = catalog::describe(&mut self.0, table)?;
        Ok((described.layout.def(table), script::beyond_columns_and_key(&mut self.0, &described)?))
    }

    fn check(&mut self, capture: &CaptureSpec) -> Result<Vec<Finding>> {
        readiness::check(&mut self.0, capture)
    }

    /// What the log holds is set for the whole server, and is the DBA's to change.
    fn fix(&mut self, _: &CaptureSpec) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn log_whole_rows(&mut self, _: &TableName) -> Result {
        let mut findings = readiness::settings(&mut self.0)?;
        findings.retain(|finding| finding.level == db::Level::Fail);
        Finding::refuse("the server does not log whole rows", &findings)
    }

    fn restore_logging(&mut self, _: &TableName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn captures(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn detach(&mut self, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn snapshot(self: Box<Self>, positioned: bool) -> Result<Box<dyn Snapshot>> {
        Ok(Box::new(snapshot::MySqlSnapshot::take(*self, positioned)?))
    }

    fn capture(
        self: Box<Self>,
        capture: &CaptureSpec,
        from: Option<&LastCommit>,
    ) -> Result<Box<dyn Capture>> {
        Ok(Box::new(capture::MySqlCapture::start(*self, capture, from)?))
    }
}
