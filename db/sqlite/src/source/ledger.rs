//! What Trailgate keeps inside a source: the undo log, the tables that feed it, and who reads it.
//! Whatever changes any of it runs in its caller's write transaction.

use std::collections::{HashMap, HashSet};

use db::sql::list;
use db::{Error, Result};
use trail::calendar::now_micros;
use trail::{TableId, TableName};

use super::triggers;
use crate::catalog::{self, Table};
use crate::connection::{Classed, Connection};

// The kinds of log entry.
/// There was no row at this address.
pub const ABSENT: i64 = 0;
/// There was, with these values.
pub const EXISTED: i64 = 1;
/// The table may have changed unseen.
pub const RELOAD: i64 = 2;
/// A window's end. `rid` names the capture whose it is, or is NULL for all; `c0` is a random token.
pub const BARRIER: i64 = 3;

const CREATE: &str = "
    CREATE TABLE trailgate_log (seq INTEGER PRIMARY KEY AUTOINCREMENT, tbl INTEGER NOT NULL, kind INTEGER NOT NULL, rid, c0);
    CREATE TABLE trailgate_tables (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, definition TEXT, indexes TEXT);
    CREATE TABLE trailgate_captures (name TEXT PRIMARY KEY, acknowledged INTEGER NOT NULL);
    CREATE TABLE trailgate_readers (capture TEXT NOT NULL, tbl INTEGER NOT NULL, PRIMARY KEY (tbl, capture));
    CREATE TABLE trailgate_schema (version INTEGER NOT NULL);
    INSERT INTO trailgate_schema VALUES (-1)";

const DROP: &str = "DROP TABLE trailgate_log; DROP TABLE trailgate_tables; DROP TABLE trailgate_captures;
                    DROP TABLE trailgate_readers; DROP TABLE trailgate_schema";

/// Deleting holds the write lock, so the application gets a turn after this many entries.
const PURGE_ENTRIES: i64 = 100_000;

pub fn image_columns(indexes: impl IntoIterator<Item = usize>) -> Vec<String> {
    indexes.into_iter().map(|index| format!("c{index}")).collect()
}

/// The log's columns that hold [`Table::address`].
pub fn address_columns(table: &Table) -> Vec<String> {
    if table.rowid.is_some() { vec!["rid".into()] } else { image_columns(table.def.key.iter().copied()) }
}

/// The token tells this barrier from one of the same number in a restored copy of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub seq: i64,
    pub token: i64,
}

/// A table with our triggers, and its unique indexes, as text that changes when they do. A table that was
/// rebuilt has a new root page.
type Fingerprint = (Option<String>, Option<String>);

#[derive(Clone, Copy)]
pub struct Ledger<'a>(pub &'a Connection);

impl Ledger<'_> {
    pub fn exists(self) -> Result<bool> {
        self.0.has_table("trailgate_captures")
    }

    pub fn captures(self) -> Result<Vec<String>> {
        if self.exists()? {
            self.0.column("SELECT name FROM trailgate_captures ORDER BY 1", [])
        } else {
            Ok(Vec::new())
        }
    }

    /// The table with its id, which is zero if nothing captures it.
    pub fn describe(self, name: &str) -> Result<Table> {
        let mut table = catalog::describe(self.0, name)?;
        if self.exists()? {
            table.def.id =
                self.0.column("SELECT id FROM trailgate_tables WHERE name = ?1", [name])?.pop().unwrap_or(0);
        }
        Ok(table)
    }

    /// Whether the triggers are known to fit the schema.
    pub fn is_current(self) -> Result<bool> {
        Ok(self.0.value::<i64>("SELECT version FROM trailgate_schema", [])? == self.0.schema_version()?)
    }

    pub fn holds(self, barrier: Barrier) -> Result<bool> {
        self.0.value(
            "SELECT EXISTS (SELECT 1 FROM trailgate_log WHERE seq = ?1 AND c0 = ?2)",
            [barrier.seq, barrier.token],
        )
    }

    /// Ends a window for one capture, or for all. Everything before it is in the log, or marked as not.
    pub fn place_barrier(self, capture: Option<&str>) -> Result<Barrier> {
        self.reconcile()?;
        let sql =
            "INSERT INTO trailgate_log (tbl, kind, rid, c0) VALUES (0, ?1, ?2, random()) RETURNING seq, c0";
        let (seq, token) = self
            .0
            .rows(sql, (BARRIER, capture))?
            .pop()
            .ok_or_else(|| Error::fatal("the change log took no entry"))?;
        Ok(Barrier { seq, token })
    }

    /// Makes the capture follow exactly these tables, and those of the `known` ids.
    pub fn attach(self, capture: &str, tables: &[TableName], known: &[TableId]) -> Result {
        if !self.exists()? {
            self.0.run(CREATE)?;
            // Counting on from the clock keeps positions rising even across a detach.
            self.0.execute(
                "INSERT INTO trailgate_log (seq, tbl, kind) VALUES (?1, 0, ?2)",
                [now_micros(), ABSENT],
            )?;
        }
        self.reconcile()?;
        self.0.execute("INSERT OR IGNORE INTO trailgate_captures VALUES (?1, 0)", [capture])?;
        let sql =
            format!("DELETE FROM trailgate_readers WHERE capture = ?1 AND tbl NOT IN ({})", list(known));
        self.0.execute(&sql, [capture])?;
        self.add_tables(capture, tables)?;
        self.drop_unread()?;
        self.note_schema()
    }

    /// Has the capture follow these tables too.
    pub fn admit(self, capture: &str, tables: &[TableName]) -> Result {
        self.reconcile()?;
        self.add_tables(capture, tables)?;
        self.note_schema()
    }

    fn add_tables(self, capture: &str, tables: &[TableName]) -> Result {
        let mut added = Vec::new();
        for TableName { table, .. } in tables {
            if self.0.execute("INSERT OR IGNORE INTO trailgate_tables (name) VALUES (?1)", [table])? > 0 {
                added.push(table.clone());
            }
            self.0.execute(
                "INSERT OR IGNORE INTO trailgate_readers SELECT ?1, id FROM trailgate_tables WHERE name = ?2",
                [capture, table],
            )?;
        }
        self.install(&added)
    }

    pub fn detach(self, capture: &str) -> Result<Vec<String>> {
        if !self.exists()?
            || self.0.execute("DELETE FROM trailgate_captures WHERE name = ?1", [capture])? == 0
        {
            return Ok(Vec::new());
        }
        self.0.execute("DELETE FROM trailgate_readers WHERE capture = ?1", [capture])?;
        self.reconcile()?;
        let mut done = vec![format!("removed capture {capture}")];
        done.extend(self.drop_unread()?.into_iter().map(|table| format!("dropped the triggers on {table}")));
        if self.captures()?.is_empty() {
            self.0.run(DROP)?;
            done.push("dropped the change log".into());
        } else {
            self.note_schema()?;
        }
        Ok(done)
    }

    /// Returns whether more can be deleted.
    pub fn acknowledge(self, capture: &str, seq: i64) -> Result<bool> {
        self.0.execute("UPDATE trailgate_captures SET acknowledged = ?2 WHERE name = ?1", (capture, seq))?;
        let sql =
            "SELECT (SELECT min(seq) FROM trailgate_log), (SELECT min(acknowledged) FROM trailgate_captures)";
        let (oldest, needed) = self.0.rows::<(i64, i64)>(sql, [])?.pop().unwrap_or_default();
        self.0.execute("DELETE FROM trailgate_log WHERE seq < ?1", [needed.min(oldest + PURGE_ENTRIES)])?;
        Ok(needed > oldest + PURGE_ENTRIES)
    }

    /// ANALYZE usually finds the log all but empty, and a planner that believes it would scan it for each entry.
    fn forget_statistics(self) -> Result {
        let sql = "DELETE FROM sqlite_stat1 WHERE tbl = 'trailgate_log'";
        if self.0.has_table("sqlite_stat1")? && self.0.execute(sql, [])? > 0 {
            self.0.run("PRAGMA writable_schema = RESET")?;
        }
        Ok(())
    }

    fn note_schema(self) -> Result {
        self.0.execute("UPDATE trailgate_schema SET version = ?1", [self.0.schema_version()?]).map(drop)
    }

    fn drop_unread(self) -> Result<Vec<String>> {
        let sql = "DELETE FROM trailgate_tables WHERE id NOT IN (SELECT tbl FROM trailgate_readers) RETURNING id, name";
        let (ids, names) = self.0.rows::<(TableId, String)>(sql, [])?.into_iter().unzip();
        self.drop_triggers(&ids).map(|()| names)
    }

    fn drop_triggers(self, ids: &HashSet<TableId>) -> Result {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "DELETE FROM sqlite_schema WHERE type = 'trigger' AND name GLOB ?1
             AND CAST(substr(name, length('trailgate_') + 1) AS INTEGER) IN ({})",
            list(ids)
        );
        self.edit_schema(|| self.0.execute(&sql, [triggers::TRIGGER_PATTERN]).map(drop))
    }

    /// CREATE TRIGGER and DROP TRIGGER each scan the whole schema, which for thousands of tables would hold the
    /// write lock for many seconds. So their rows are written directly, as SQLite's page on ALTER TABLE sets out.
    /// The result is read back before it can commit, and anything that SQLite cannot parse fails there.
    fn edit_schema(self, edit: impl FnOnce() -> Result) -> Result {
        let version = (self.0.schema_version()? as i32).wrapping_add(1);
        self.0.run("PRAGMA writable_schema = ON")?;
        edit().and(self.0.run("PRAGMA writable_schema = OFF"))?;
        self.0.run(&format!("PRAGMA schema_version = {version}"))?;
        self.0.value::<i64>("SELECT count(*) FROM trailgate_schema", []).map(drop)
    }

    /// Visits each table with its [`Fingerprint`]. `sqlite_schema` has no index, so all are taken in one pass.
    fn each_fingerprint(self, mut visit: impl FnMut(String, Fingerprint) -> Result) -> Result {
        let sql = "SELECT tbl_name, group_concat(iif(type = 'table' OR name GLOB ?1, rootpage || sql, NULL), ';' ORDER BY name),
                          group_concat(iif(type = 'index' AND sql LIKE 'CREATE UNIQUE%', sql, NULL), ';' ORDER BY name)
                   FROM sqlite_schema GROUP BY tbl_name";
        self.0.each_row(sql, [triggers::TRIGGER_PATTERN], |row| {
            let (name, definition, indexes) = row.try_into().classed()?;
            visit(name, (definition, indexes))
        })
    }

    fn install(self, names: &[String]) -> Result {
        if names.is_empty() {
            return Ok(());
        }
        // Altering the log has SQLite read every trigger again, so it comes before them.
        let tables = names.iter().map(|name| self.describe(name)).collect::<Result<Vec<_>>>()?;
        let width = self.0.value::<i64>(
            "SELECT count(*) FROM pragma_table_info('trailgate_log') WHERE name GLOB 'c*'",
            [],
        )? as usize;
        for column in
            image_columns(width..tables.iter().map(|table| table.def.columns.len()).fold(0, usize::max))
        {
            self.0.run(&format!("ALTER TABLE trailgate_log ADD COLUMN {column}"))?;
        }
        let add = |table: &Table| {
            triggers::create(table).into_iter().try_for_each(|(name, sql)| {
                // Compiling it makes the checks that running it would.
                self.0.0.prepare(&sql).classed().map_err(|error| error.at(&table.def.name))?;
                let row = [&name, &table.def.name.table, &sql];
                self.0.execute("INSERT INTO sqlite_schema VALUES ('trigger', ?1, ?2, 0, ?3)", row).map(drop)
            })
        };
        self.edit_schema(|| tables.iter().try_for_each(add))?;
        let (sql, names) = (
            "UPDATE trailgate_tables SET definition = ?2, indexes = ?3 WHERE name = ?1",
            names.iter().collect::<HashSet<_>>(),
        );
        self.each_fingerprint(|name, (definition, indexes)| match names.contains(&name) {
            true => self.0.execute(sql, (&name, definition, indexes)).map(drop),
            false => Ok(()),
        })
    }

    /// For each table that exists, whether its definition and its unique indexes are not those on record.
    fn changes(self) -> Result<HashMap<String, (bool, bool)>> {
        let (sql, mut changes) =
            ("SELECT definition, indexes FROM trailgate_tables WHERE name = ?1", HashMap::new());
        self.each_fingerprint(|name, now| {
            if let Some(then) = self.0.rows::<Fingerprint>(sql, [&name])?.pop().filter(|_| now.0.is_some()) {
                changes.insert(name, (now.0 != then.0, now.1 != then.1));
            }
            Ok(())
        })?;
        Ok(changes)
    }

    /// After a schema change, renews the triggers that no longer fit, and marks for reloading each table
    /// that may have changed unseen. A new unique index hides what REPLACE displaces, and VACUUM
    /// renumbers rowids, but either matters only if the table has been written to.
    fn reconcile(self) -> Result {
        self.forget_statistics()?;
        if self.is_current()? {
            return Ok(());
        }
        // Our triggers go with a table that is renamed. If another has taken its name, that one was rebuilt.
        self.0.run(
            "UPDATE OR IGNORE trailgate_tables AS t SET name = s.tbl_name FROM sqlite_schema s
             WHERE t.id = CAST(substr(s.name, length('trailgate_') + 1) AS INTEGER) AND s.name = 'trailgate_' || t.id || '_delete'
               AND t.name NOT IN (SELECT name FROM sqlite_schema WHERE type = 'table')",
        )?;
        let written: Vec<TableId> = self.0.column("SELECT DISTINCT tbl FROM trailgate_log ORDER BY 1", [])?;
        let (changes, mut unfit, mut to_install) = (self.changes()?, HashSet::new(), Vec::new());
        let sql = "SELECT id, name, definition IS NOT NULL FROM trailgate_tables";
        for (id, name, existed) in self.0.rows::<(TableId, String, bool)>(sql, [])? {
            let change = changes.get(&name).copied();
            let (is_redefined, has_new_indexes) = change.unwrap_or((existed, false));
            let may_renumber = || {
                let table = change.map(|_| catalog::describe(self.0, &name)).transpose()?;
                Ok::<_, Error>(table.is_some_and(|table| table.rowid.is_some() && !table.is_rowid_declared))
            };
            if is_redefined || (written.binary_search(&id).is_ok() && (has_new_indexes || may_renumber()?)) {
                self.0.execute("INSERT INTO trailgate_log (tbl, kind) VALUES (?1, ?2)", (id, RELOAD))?;
            }
            if is_redefined || has_new_indexes {
                unfit.insert(id);
                self.0.execute(
                    "UPDATE trailgate_tables SET definition = NULL, indexes = NULL WHERE id = ?1",
                    [id],
                )?;
                to_install.extend(change.map(|_| name));
            }
        }
        self.drop_triggers(&unfit)?;
        self.install(&to_install)?;
        self.note_schema()
    }
}
