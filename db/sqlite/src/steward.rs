//! SQLite's change log, write lock and row ids.

use std::collections::HashMap;

use db::sql::literal;
use db::{Class, Feed, Result, Retained, Sequence, Steward};
use trail::TableName;

use crate::catalog;
use crate::connection::{Connection, read_cells};
use crate::schema::{Entry, Schema};

pub struct SqliteSteward(pub Connection);

/// The log's size is worked out from this many of its entries.
const SAMPLE: u32 = 1000;
/// Each waits a fifth of a second, and together they outlast a capture's own turns at the lock.
const LOCK_ATTEMPTS: usize = 10;

impl Steward for SqliteSteward {
    fn retained(&mut self, capture: &str) -> Result<Option<Retained>> {
        let sql = "SELECT max(acknowledged, (SELECT min(seq) FROM trailgate_log)), (SELECT max(seq) FROM trailgate_log)
                   FROM trailgate_captures WHERE name = ?1";
        let span = self.0.has_table("trailgate_captures")?.then(|| self.0.rows::<(i64, i64)>(sql, [capture]));
        let Some((first, last)) = span.transpose()?.and_then(|mut span| span.pop()) else { return Ok(None) };
        let sql = "WITH RECURSIVE step(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM step WHERE n < ?3)
                   SELECT l.* FROM step CROSS JOIN trailgate_log l ON seq = ?1 + (?2 - ?1) * n / ?3";
        let (mut cells, mut sampled) = (Vec::new(), 0);
        self.0.each_row(sql, (first, last, SAMPLE), |row| {
            read_cells(row, 0..row.as_ref().column_count(), &mut cells)
                .map(|()| sampled += cells.len() as u64)
        })?;
        Ok(Some(Retained {
            bytes: sampled * last.abs_diff(first) / u64::from(SAMPLE),
            ..Retained::default()
        }))
    }

    /// A file has one writer, and does not say which tables that writes.
    fn writers(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        self.0.be_patient(false)?;
        let is_busy = |outcome: &Result| outcome.as_ref().is_err_and(|error| error.class() == Class::Retry);
        let attempts = (0..LOCK_ATTEMPTS).map(|_| self.0.run("BEGIN IMMEDIATE; ROLLBACK"));
        let outcome = attempts.into_iter().find(|outcome| !is_busy(outcome));
        self.0.be_patient(true)?;
        Ok(match outcome.transpose()? {
            Some(()) => Vec::new(),
            None => vec!["a program holds the file's write lock".into()],
        })
    }

    fn has_lasting_snapshots(&mut self) -> Result<bool> {
        Ok(self.0.value::<String>("PRAGMA journal_mode", [])? == "wal")
    }

    fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>> {
        let (mut sequences, schema) = (Vec::new(), Schema::read(&self.0)?);
        let counters = self
            .0
            .has_table("sqlite_sequence")?
            .then(|| self.0.rows("SELECT name, seq FROM sqlite_sequence", []));
        let counters: Option<HashMap<String, i64>> = counters.transpose()?.map(HashMap::from_iter);
        for name in tables {
            let table = catalog::describe(&self.0, &name.table)?;
            let (true, &[key]) = (table.is_rowid_declared, table.def.key.as_slice()) else { continue };
            let column = table.def.columns[key].name.clone();
            let sql =
                format!("SELECT coalesce(max({}), 0) FROM {}", db::sql::identifier(&column), table.quoted());
            let highest: i64 = self.0.value(&sql, [])?;
            let has_keyword = |entry: &Entry| entry.sql.to_ascii_uppercase().contains("AUTOINCREMENT");
            let counts = counters.is_some() && schema.of(&name.table, "table").any(has_keyword);
            let issued = counters.as_ref().and_then(|counters| counters.get(&name.table)).copied();
            let last = issued.map_or(highest, |issued| issued.max(highest));
            sequences.push(Sequence {
                name: name.clone(),
                feeds: vec![Feed { table: name.clone(), column, is_plain: true }],
                next: Some(i128::from(last) + 1),
                increment: 1,
                bounds: i64::MIN.into()..=i64::MAX.into(),
                cycles: false,
                follows_rows: !counts,
            });
        }
        Ok(sequences)
    }

    /// The column is the row id, so this never scans.
    fn furthest(&mut self, feed: &Feed, sequence: &Sequence, _may_scan: bool) -> Result<Option<i128>> {
        Ok(self.0.value::<Option<i64>>(&sequence.furthest_sql(feed), [])?.map(i128::from))
    }

    fn advancing(&mut self, sequence: &Sequence, next: i128) -> Result<Option<String>> {
        let (table, last) = (literal(&sequence.name.table), next - 1);
        Ok(Some(format!(
            "REPLACE INTO sqlite_sequence (rowid, name, seq) VALUES ((SELECT rowid FROM sqlite_sequence WHERE name = {table}), {table}, {last})"
        )))
    }

    /// That would take a rebuild of the table.
    fn numbering(&mut self, _feed: &Feed, _next: i128, _increment: i128) -> Result<Option<String>> {
        Ok(None)
    }

    /// Foreign keys come with their tables here, so none is left for later.
    fn unchecked(&self, statement: &str) -> String {
        statement.into()
    }

    fn validations(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
