//! A connection that speaks in our errors and our cells.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use db::{Class, Error, IfMissing, Result, Violation};
use rusqlite::types::{FromSql, ValueRef};
use rusqlite::{CachedStatement, ErrorCode, OpenFlags, Params, Row, Statement, ffi};
use trail::{Cells, Value};

use crate::heap::Trim;

/// With its file's path, and the device and inode that were there when it was opened.
pub struct Connection(pub rusqlite::Connection, Option<(PathBuf, (u64, u64))>, Trim);

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Gives SQLite's errors their class and remedy.
pub trait Classed<T> {
    fn classed(self) -> Result<T>;
}

impl<T> Classed<T> for rusqlite::Result<T> {
    #[inline]
    fn classed(self) -> Result<T> {
        self.map_err(|error| {
            let new = |class| Error::new(class, error.to_string());
            let code = error.sqlite_error().map(|error| error.extended_code.get());
            let classed = match error.sqlite_error_code() {
                Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
                    refusal(code.unwrap_or_default(), &error.to_string())
                }
                Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => new(Class::Retry)
                    .with_hint("another program holds the file's lock; start again when it is done"),
                _ if error.sqlite_error_code() == Some(ErrorCode::DiskFull)
                    || code == Some(ffi::SQLITE_IOERR_SHMSIZE) =>
                {
                    new(Class::Retry).with_hint("make room for the file, its journal and temporary files")
                }
                Some(ErrorCode::NotADatabase) => new(Class::Fatal).with_hint("name a SQLite database"),
                Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => {
                    new(Class::Fatal).with_hint("check the permissions of the file and its directory")
                }
                _ => new(Class::Fatal),
            };
            code.map(|code| code.to_string()).into_iter().fold(classed, Error::with_code)
        })
    }
}

/// Whether another program holds the lock that was needed.
pub fn is_busy(error: &Error) -> bool {
    let code = error.code().and_then(|code| code.parse::<i32>().ok());
    code.is_some_and(|code| matches!(code & 0xff, ffi::SQLITE_BUSY | ffi::SQLITE_LOCKED))
}

/// SQLite names what was broken only in its message: a check, an index, or columns with their table.
fn refusal(code: i32, message: &str) -> Error {
    let violation = match code {
        ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_ROWID => {
            Violation::Duplicate
        }
        ffi::SQLITE_CONSTRAINT_FOREIGNKEY => Violation::ForeignKey,
        ffi::SQLITE_CONSTRAINT_NOTNULL => Violation::NotNull,
        ffi::SQLITE_CONSTRAINT_CHECK | ffi::SQLITE_CONSTRAINT_TRIGGER => Violation::Check,
        _ => Violation::BadValue,
    };
    let name = message.split_once("constraint failed: ").map(|(_, name)| match violation {
        Violation::NotNull => name.split_once('.').map_or(name, |(_, column)| column),
        _ => name.strip_prefix("index ").map_or(name, |index| index.trim_matches('\'')),
    });
    name.into_iter().fold(Error::refused(violation, message), Error::with_constraint)
}

impl Connection {
    pub fn open(path: &Path, if_missing: IfMissing) -> Result<Connection> {
        let is_new = !path.exists();
        match if_missing {
            IfMissing::Fail if is_new => {
                return Err(
                    Error::fatal(format!("{} does not exist", path.display())).with_hint("correct the path")
                );
            }
            IfMissing::Pretend if is_new => {
                return rusqlite::Connection::open_in_memory()
                    .classed()
                    .map(|memory| Connection(memory, None, Trim));
            }
            IfMissing::Create if is_new => drop(home::append_private(path)?),
            _ => {}
        }
        let attempt = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let file = inode(path).map(|inode| (path.to_owned(), inode));
            let mut connection =
                Connection(rusqlite::Connection::open_with_flags(path, flags).classed()?, file, Trim);
            connection.be_patient(true)?;
            connection.0.set_prepared_statement_cache_capacity(512);
            connection.run("PRAGMA synchronous = FULL; PRAGMA foreign_keys = OFF; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864")?;
            if is_new {
                // So that the copy can be read while it is being written.
                connection.run("PRAGMA journal_mode = WAL")?;
            }
            Ok(connection)
        };
        attempt().map_err(|error: Error| error.at(path.display()))
    }

    /// Whether to wait five minutes for a lock, or a fifth of a second.
    pub fn be_patient(&mut self, is_patient: bool) -> Result {
        // SQLite's own handler backs off until a busy writer starves it. This one keeps trying.
        let retry = move |tries| {
            std::thread::sleep(Duration::from_millis(1));
            let goes_on = tries % 100 != 99
                || db::held_up(
                    "a lock that another program holds on the SQLite file",
                    Duration::from_secs(1),
                );
            goes_on && tries < if is_patient { 300_000 } else { 200 }
        };
        self.0.busy_handler(Some(retry)).classed()
    }

    pub fn run(&self, statements: &str) -> Result {
        if statements.starts_with("BEGIN") || statements == "COMMIT" {
            self.check_file()?;
        }
        self.0.execute_batch(statements).classed()
    }

    /// SQLite would go on reading and writing a file that has been removed, or replaced by a backup.
    fn check_file(&self) -> Result {
        match &self.1 {
            Some((path, opened)) if inode(path) != Some(*opened) => {
                Err(Error::new(Class::Retry, format!("{} has been replaced or removed", path.display())))
            }
            _ => Ok(()),
        }
    }

    pub fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.0.prepare_cached(sql).classed()
    }

    pub fn execute(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.prepare(sql)?.execute(parameters).classed()
    }

    /// Each row as a tuple.
    pub fn rows<T>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.prepare(sql)?.query_map(parameters, |row| T::try_from(row)).and_then(Iterator::collect).classed()
    }

    pub fn column<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
        self.prepare(sql)?.query_map(parameters, |row| row.get(0)).and_then(Iterator::collect).classed()
    }

    pub fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<T> {
        self.prepare(sql)?.query_row(parameters, |row| row.get(0)).classed()
    }

    pub fn each_row(
        &self,
        sql: &str,
        parameters: impl Params,
        visit: impl FnMut(&Row<'_>) -> Result,
    ) -> Result {
        each(self.prepare(sql)?.query(parameters).classed()?, visit)
    }

    /// Runs `work` in a transaction that `begin` opens.
    pub fn within<T>(&self, begin: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(begin)?;
        let outcome = work().and_then(|value| self.run("COMMIT").map(|()| value));
        self.roll_back()?;
        outcome
    }

    pub fn roll_back(&self) -> Result {
        if self.0.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    pub fn schema_version(&self) -> Result<i64> {
        self.value("PRAGMA main.schema_version", [])
    }

    pub fn has_table(&self, name: &str) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM pragma_table_info(?1, 'main'))", [name])
    }
}

pub fn each(mut rows: rusqlite::Rows<'_>, mut visit: impl FnMut(&Row<'_>) -> Result) -> Result {
    while let Some(row) = rows.next().classed()? {
        visit(row)?;
    }
    Ok(())
}

/// Makes `cells` hold these columns of a row.
#[inline]
pub fn read_cells(row: &Row<'_>, columns: std::ops::Range<usize>, cells: &mut Vec<u8>) -> Result {
    cells.clear();
    for column in columns {
        let value = match row.get_ref(column).classed()? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Int(number),
            ValueRef::Real(number) => Value::F64(number),
            ValueRef::Text(text) => Value::Text(text),
            ValueRef::Blob(bytes) => Value::Bytes(bytes),
        };
        value.encode(cells);
    }
    Ok(())
}

/// Binds the next cells to these parameters, which count from one.
#[inline]
pub fn bind_cells(
    statement: &mut Statement<'_>,
    parameters: std::ops::Range<usize>,
    cells: &mut Cells<'_>,
) -> Result {
    for parameter in parameters {
        let value = match cells.value()? {
            Value::Null => ValueRef::Null,
            Value::Int(number) => ValueRef::Integer(number),
            Value::F64(number) => ValueRef::Real(number),
            Value::Text(text) => ValueRef::Text(text),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
            other => return Err(Error::refused(Violation::BadValue, format!("SQLite cannot hold {other}"))),
        };
        statement.raw_bind_parameter(parameter, value).classed()?;
    }
    Ok(())
}
