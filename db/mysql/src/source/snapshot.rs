//! Reads tables under an InnoDB snapshot whose place in the log is known exactly.
//!
//! MariaDB says where a snapshot lies. On MySQL, commits are held off for the moment that it takes to open one
//! and ask for the log's end.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use db::sql::{enclosed, filter, list};
use db::{Class, Error, Result, RowSink, Snapshot};
use trail::{Cells, NULL, Position, TableDef, TableName};

use super::{MySqlSource, Tick};
use crate::binlog::charsets::{is_undefined, undefined};
use crate::binlog::{Log, Place};
use crate::types::Field;
use crate::wire::{Connection, Listed, code, garbled, identifier, number, qualified, sessions};
use crate::{catalog, query};

const BEGIN: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
const MOST_ATTEMPTS: usize = 5;
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

pub struct MySqlSnapshot {
    connection: Connection,
    tick: Tick,
    is_positioned: bool,
    position: Position,
    /// The columns of each table just before the snapshot, which does not cover the catalog.
    shapes: HashMap<TableName, String>,
    /// How to name the table or query that is open, and its columns.
    scope: (String, Vec<Field>),
}

fn shapes(connection: &mut Connection, condition: &str) -> Result<HashMap<TableName, String>> {
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE FROM information_schema.COLUMNS
         WHERE {condition} ORDER BY ORDINAL_POSITION"
    );
    let mut shapes = HashMap::<_, String>::new();
    for [schema, table, column @ ..] in connection.query::<5>(&sql)? {
        shapes.entry(TableName { schema, table }).or_default().push_str(&column.join(" "));
    }
    Ok(shapes)
}

impl MySqlSnapshot {
    pub fn take(MySqlSource(mut connection, tick): MySqlSource, is_positioned: bool) -> Result<Self> {
        connection.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")?;
        let (position, shapes, scope) = Default::default();
        let mut snapshot = MySqlSnapshot { connection, tick, is_positioned, position, shapes, scope };
        snapshot.begin().map(|()| snapshot)
    }

    fn begin(&mut self) -> Result {
        let connection = &mut self.connection;
        connection.run("ROLLBACK")?;
        let own = catalog::in_databases(connection, "TABLE_SCHEMA");
        self.shapes = shapes(connection, &own)?;
        let locks = self.is_positioned
            && !connection.is_mariadb
            && connection.query_one("SELECT @@log_bin")? == ["1"];
        let place = match locks.then(|| begin_under_lock(connection)) {
            Some(Ok(place)) => place,
            // A one-off copy needs no special rights; it then has no position.
            Some(Err(error)) if !code::is_denial(&error) => return Err(error),
            _ => {
                connection.run(BEGIN)?;
                if self.is_positioned && connection.is_mariadb { Log::visible(connection)? } else { None }
            }
        };
        let tick = *home::lock(&self.tick);
        self.position =
            place.map_or(Position::NONE, |place| if tick.major == place.0 { tick } else { place.position() });
        connection.run("SAVEPOINT unlocked").map(drop)
    }

    /// Takes new snapshots until `attempt` gives a definition.
    fn open_with<T>(
        &mut self,
        name: &TableName,
        attempt: impl Fn(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        for _ in 0..MOST_ATTEMPTS {
            // This lets go of the previous table, so that the application's DDL waits for one at most.
            self.connection.run("ROLLBACK TO unlocked")?;
            match attempt(self) {
                Ok(Some(opened)) => return Ok(opened),
                Err(error) if !error.has_code(code::DEFINITION_CHANGED) => {
                    return Err(error.not_of_a_row().at(name));
                }
                _ => self.begin()?,
            }
        }
        Err(Error::new(Class::Retry, format!("{name} is altered faster than a snapshot can be taken")))
    }
}

/// The lock would wait for such a statement, and everything that writes would wait for the lock.
fn is_long(session: &Listed) -> bool {
    let is_running =
        ["Query", "Execute"].contains(&session.command.as_str()) && session.user != "system user";
    is_running
        && session.seconds > 1
        && !["User lock", "Waiting for table metadata lock"].contains(&session.state.as_str())
}

fn begin_under_lock(connection: &mut Connection) -> Result<Option<Place>> {
    let began = Instant::now();
    while began.elapsed() < LOCK_PATIENCE {
        if !sessions(connection)?.iter().any(is_long) {
            let locked = connection.run("SET lock_wait_timeout = 1; FLUSH TABLES WITH READ LOCK");
            let log = locked.and_then(|_| connection.run(BEGIN)).and_then(|_| Log::find(connection));
            connection.run("UNLOCK TABLES; SET lock_wait_timeout = 60")?;
            match log {
                Err(error) if error.has_code(code::LOCK_TIMEOUT) => {}
                log => return Ok(log?.map(|log| log.end)),
            }
        }
        db::held_up(
            "a long statement on the source to end, so that a snapshot can be taken",
            Duration::from_secs(3),
        );
        std::thread::sleep(Duration::from_secs(1));
    }
    Err(Error::new(Class::Retry, "long statements on the source leave no moment for a snapshot")
        .with_hint("load the tables at a quieter time, or from a replica"))
}

impl Snapshot for MySqlSnapshot {
    fn open(&mut self, name: &TableName) -> Result<(TableDef, Position)> {
        self.open_with(name, |MySqlSnapshot { connection, shapes: earlier, scope, position, .. }| {
            // This keeps DDL off the table, and fails if it has been rebuilt since the snapshot.
            connection.run(&format!("SELECT 1 FROM {} LIMIT 1", qualified(name)))?;
            let table = catalog::describe(connection, name)?;
            let is_offered = connection.config.databases().contains(&name.schema.as_str());
            if is_offered && shapes(connection, &catalog::naming(name))?.get(name) != earlier.get(name) {
                return Ok(None);
            }
            *scope = (qualified(name), table.layout.fields.clone());
            Ok(Some((
                table.layout.def(name),
                if table.is_transactional { *position } else { Position::NONE },
            )))
        })
    }

    fn open_query(&mut self, name: &TableName, sql: &str) -> Result<(TableDef, Position)> {
        self.open_with(name, |MySqlSnapshot { connection, scope, position, .. }| {
            let from = format!("{} {}", enclosed(sql), identifier(&name.table));
            let fields = query::fields(connection, &format!("SELECT * FROM {from}"))?;
            let columns = (1..).zip(&fields).map(|(id, field)| field.column(id)).collect();
            *scope = (from, fields);
            Ok(Some((TableDef::of_columns(name.clone(), columns), *position)))
        })
    }

    /// The server sends `?` for a byte that stands for no character. So each row starts with the number of any
    /// field that has one.
    fn read(&mut self, table: &TableDef, predicate: Option<&str>, sink: RowSink<'_>) -> Result {
        let ((scope, fields), columns) =
            (&self.scope, list(table.columns.iter().map(|column| identifier(&column.name))));
        let is_read = |field: &Field| table.columns.iter().any(|column| column.name == field.name);
        let doubtful =
            fields.iter().enumerate().filter(|(_, field)| field.may_be_undefined() && is_read(field));
        let culprit = doubtful.fold("NULL".to_owned(), |others, (number, field)| {
            format!("IF({}, {number}, {others})", is_undefined(&identifier(&field.name)))
        });
        let sql =
            format!("SELECT {culprit} AS trailgate_culprit, {columns} FROM {scope}{}", filter(predicate));
        let mut pass_on = |row: &[u8]| match row.strip_prefix(NULL) {
            Some(row) => sink(row),
            None => {
                let mut cells = Cells::new(row);
                let field = fields.get(number::<usize>(&cells.value()?.to_string())?).ok_or_else(garbled)?;
                let row: Vec<u8> = cells.flatten().copied().collect();
                Err(undefined(field)
                    .at(table.name_row(&row))
                    .with_hint("mend the value on the source, and start again"))
            }
        };
        query::read(&mut self.connection, sql.as_bytes(), fields, &mut pass_on).map(drop)
    }
}
