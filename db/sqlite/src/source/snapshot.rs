//! Reads tables in one transaction, as they were at a barrier.

use db::{Error, Result, RowSink, Snapshot};
use trail::{Position, TableDef, TableName};

use super::ledger::{Ledger, RELOAD};
use super::window;
use crate::catalog::Table;
use crate::connection::Connection;

pub struct SqliteSnapshot {
    connection: Connection,
    barrier: Option<i64>,
    table: Option<Table>,
}

impl SqliteSnapshot {
    pub fn take(connection: Connection, is_positioned: bool) -> Result<Self> {
        let ledger = Ledger(&connection);
        while is_positioned && ledger.exists()? {
            let barrier = connection.within("BEGIN IMMEDIATE", || ledger.place_barrier(None))?;
            connection.run("BEGIN")?;
            // The way back to the barrier is lost if the log was purged or the schema changed meanwhile.
            let sql = "SELECT EXISTS (SELECT 1 FROM trailgate_log WHERE seq > ?1 AND kind = ?2)";
            if ledger.holds(barrier)?
                && ledger.is_current()?
                && !connection.value::<bool>(sql, [barrier.seq, RELOAD])?
            {
                return Ok(SqliteSnapshot { connection, barrier: Some(barrier.seq), table: None });
            }
            connection.roll_back()?;
        }
        connection.run("BEGIN")?;
        connection.schema_version()?;
        Ok(SqliteSnapshot { connection, barrier: None, table: None })
    }

    /// A table that nothing captures has no place in the log.
    fn barrier_for(&self, table: &Table) -> Option<i64> {
        self.barrier.filter(|_| table.def.id != 0)
    }
}

impl Snapshot for SqliteSnapshot {
    fn open(&mut self, name: &TableName) -> Result<(TableDef, Position)> {
        let table = Ledger(&self.connection).describe(&name.table)?;
        let position = self.barrier_for(&table).map_or(Position::NONE, |seq| Position::new(seq as u64));
        Ok((self.table.insert(table).def.clone(), position))
    }

    fn read(&mut self, def: &TableDef, sink: RowSink<'_>) -> Result {
        let table =
            self.table.take().ok_or_else(|| Error::fatal(format!("{} has not been opened", def.name)))?;
        window::rows_at(&self.connection, &table, self.barrier_for(&table), sink)
    }
}
