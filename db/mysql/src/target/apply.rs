//! Sends planned statements, many to a round trip.
//!
//! Inserts go many to a statement. Updates and deletes by a unique key join a temporary table that has the
//! columns' own types, unless they are few. The rest go one by one. Nothing is ever an upsert, which would match
//! any unique key of the table.

use db::sql::{joined, list};
use db::{Class, KeyKind, Result, Shape, Statement, Verb};
use trail::Cells;

use super::MySqlTarget;
use super::constants::{put_checked, put_stored};
use crate::catalog::Table;
use crate::types::{Field, Kind};
use crate::wire::{Connection, Reply, garbled, identifier, number, qualified};

/// Filling, joining and emptying a temporary table costs about as much as this many statements.
const FEW_ROWS: usize = 12;
const CHUNK_BYTES: usize = 512 << 10;
/// MariaDB turns a longer list into a subquery.
const MOST_LISTED: usize = 900;
const MOST_STAGES: usize = 64;

/// What a reply counts towards.
#[derive(Clone, Copy)]
enum Tally {
    Nothing,
    Rows(usize),
    /// One row of the statement, whose key may find several.
    Assumed(usize),
}

/// Statements on their way, and the counts of those that have been run.
struct Batch<'a> {
    connection: &'a mut Connection,
    sql: Vec<u8>,
    tallies: Vec<Tally>,
    counts: Vec<u64>,
    is_ambiguous: bool,
    is_begun: bool,
}

impl Batch<'_> {
    fn new(connection: &mut Connection, counts: usize) -> Batch<'_> {
        let (sql, tallies, counts) = (Vec::new(), Vec::new(), vec![0; counts]);
        Batch { connection, sql, tallies, counts, is_ambiguous: false, is_begun: false }
    }

    fn put(&mut self, text: &str) {
        self.sql.extend_from_slice(text.as_bytes());
    }

    fn is_full(&self) -> bool {
        self.sql.len() >= CHUNK_BYTES.min(self.connection.most_bytes / 4)
    }

    /// Ends a statement with this text.
    fn end(&mut self, text: &str, tally: Tally) -> Result {
        self.put(text);
        self.put(";");
        self.tallies.push(tally);
        if self.is_full() { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result {
        if self.sql.pop().is_none() {
            return Ok(());
        }
        self.is_begun = true;
        let replies = self.connection.batch(&self.sql)?;
        if replies.len() != self.tallies.len() {
            return Err(garbled());
        }
        self.sql.clear();
        for (tally, Reply { count, rows }) in self.tallies.drain(..).zip(replies) {
            let count = rows.first().and_then(|row| row.first()).map_or(Ok(count), |found| number(found))?;
            self.is_ambiguous |= count > 1 && matches!(tally, Tally::Assumed(_));
            if let Tally::Rows(index) | Tally::Assumed(index) = tally {
                self.counts[index] += count;
            }
        }
        Ok(())
    }

    /// Lists the rows after `head`, in as many statements as it takes. Those from `keys` on are to be stored.
    fn list(&mut self, head: &str, fields: &[&Field], keys: usize, cells: &[u8], tally: Tally) -> Result {
        let mut cells = Cells::new(cells);
        while !cells.is_empty() {
            self.put(head);
            for row in 0.. {
                for (index, field) in fields.iter().enumerate() {
                    self.put(if index > 0 {
                        ","
                    } else if row > 0 {
                        "),("
                    } else {
                        "("
                    });
                    if index < keys {
                        put_checked(cells.value()?, field, &mut self.sql)
                    } else {
                        put_stored(cells.value()?, field, &mut self.sql)
                    }?;
                }
                if cells.is_empty() || self.is_full() {
                    break;
                }
            }
            self.end(")", tally)?;
        }
        Ok(())
    }
}

/// A shape with the target's own columns.
struct Form<'a> {
    shape: &'a Shape,
    name: String,
    /// The key, then the values.
    fields: Vec<&'a Field>,
    /// Assignments that keep the server from setting columns by itself.
    pins: String,
}

/// A collation's equality is looser than ours, but it is what finds the index.
fn matching(table: &str, field: &Field, other: &[u8], may_be_null: bool, out: &mut Vec<u8>) {
    let (name, equals) =
        (format!("{table}{}", identifier(&field.name)), if may_be_null { "<=>" } else { "=" });
    let is_text = field.kind.has_collation() || field.kind == Kind::Json;
    let is_indexed = !matches!(field.kind, Kind::Json | Kind::Opaque(_));
    if is_indexed {
        out.extend([format!("{name} {equals} ").as_bytes(), other].concat());
    }
    if is_text || !is_indexed {
        let (open, close) =
            if is_text { ("CAST(CONVERT(", " USING utf8mb4) AS BINARY)") } else { ("CAST(", " AS BINARY)") };
        let head = format!("{}{open}{name}{close} {equals} {open}", if is_indexed { " AND " } else { "" });
        out.extend([head.as_bytes(), other, close.as_bytes()].concat());
    }
}

impl<'a> Form<'a> {
    fn new(shape: &'a Shape, table: Option<&'a Table>) -> Result<Form<'a>> {
        let table = table.ok_or_else(garbled)?;
        let (stored, def): (Vec<_>, _) = (table.layout.stored().collect(), &shape.table.def);
        let field = |&index: &usize| {
            let name = &def.columns[index].name;
            stored
                .get(index)
                .filter(|field| field.name == *name)
                .or_else(|| stored.iter().find(|field| field.name == *name))
                .copied()
        };
        let fields = shape.key.iter().chain(&shape.values).map(field).collect::<Option<_>>();
        let pinned = table
            .self_setting
            .iter()
            .filter(|name| shape.value_columns().all(|column| column.name != **name));
        let pins = pinned.map(|name| format!(", t.{0} = t.{0}", identifier(name))).collect();
        let altered =
            || db::Error::new(Class::Retry, format!("{} was altered while it was written", def.name));
        Ok(Form { shape, name: qualified(&table.name), fields: fields.ok_or_else(altered)?, pins })
    }

    fn keys(&self) -> &[&'a Field] {
        &self.fields[..self.shape.key.len()]
    }

    fn values(&self) -> &[&'a Field] {
        &self.fields[self.shape.key.len()..]
    }

    fn insert(&self, batch: &mut Batch<'_>, cells: &[u8], tally: Tally) -> Result {
        let names = list(self.fields.iter().map(|field| identifier(&field.name)));
        batch.list(&format!("INSERT INTO {} ({names}) VALUES ", self.name), &self.fields, 0, cells, tally)
    }

    /// Takes a row's key, and gives the condition that finds it.
    fn condition(&self, cells: &mut Cells<'_>) -> Result<Vec<u8>> {
        let (mut condition, mut constant) = (Vec::new(), Vec::new());
        for field in self.keys() {
            condition.extend(if condition.is_empty() { " WHERE " } else { " AND " }.bytes());
            constant.clear();
            put_checked(cells.value()?, field, &mut constant)?;
            matching("", field, &constant, true, &mut condition);
        }
        Ok(condition)
    }

    fn one_by_one(&self, batch: &mut Batch<'_>, statement: &Statement, index: usize) -> Result {
        let (Form { name, pins, shape, .. }, mut cells) = (self, Cells::new(&statement.cells));
        let tally = if shape.kind == KeyKind::Assumed { Tally::Assumed(index) } else { Tally::Rows(index) };
        let limit = if shape.kind == KeyKind::WholeRow { " LIMIT 1" } else { "" };
        for _ in 0..statement.rows {
            let condition = self.condition(&mut cells)?;
            batch.put(&match shape.verb {
                Verb::Update => format!("UPDATE {name} t SET "),
                Verb::Delete => format!("DELETE FROM {name}"),
                _ => format!("SELECT COUNT(*) FROM (SELECT 1 FROM {name} t"),
            });
            for (place, field) in self.values().iter().enumerate() {
                batch.put(&format!("{}t.{} = ", if place > 0 { ", " } else { "" }, identifier(&field.name)));
                put_stored(cells.value()?, field, &mut batch.sql)?;
            }
            batch.put(if shape.verb == Verb::Update { pins } else { "" });
            batch.sql.extend(condition);
            batch.put(limit);
            batch.end(if shape.verb == Verb::Find { ") found" } else { "" }, tally)?;
        }
        Ok(())
    }

    fn delete_listed(&self, batch: &mut Batch<'_>, statement: &Statement, tally: Tally) -> Result {
        let (key, mut cells) = (self.fields[0], Cells::new(&statement.cells));
        while !cells.is_empty() {
            batch.put(&format!("DELETE FROM {} WHERE {} IN (", self.name, identifier(&key.name)));
            for row in 0..MOST_LISTED {
                if !cells.is_empty() {
                    batch.put(if row > 0 { "," } else { "" });
                    put_checked(cells.value()?, key, &mut batch.sql)?;
                }
            }
            batch.end(")", tally)?;
        }
        Ok(())
    }

    fn create_stage(&self) -> String {
        let columns =
            self.fields.iter().enumerate().map(|(index, field)| format!("c{index} {} NULL", field.native()));
        format!("CREATE TEMPORARY TABLE {} ({}) ENGINE = InnoDB", stage(self.shape.id), list(columns))
    }

    fn through_stage(&self, batch: &mut Batch<'_>, statement: &Statement, tally: Tally) -> Result {
        let (stage, keys) = (stage(self.shape.id), self.shape.key.len());
        batch.list(
            &format!("INSERT INTO {stage} VALUES "),
            &self.fields,
            keys,
            &statement.cells,
            Tally::Nothing,
        )?;
        let mut condition = Vec::new();
        for (index, field) in self.keys().iter().enumerate() {
            condition.extend(if index > 0 { " AND " } else { "" }.bytes());
            matching("t.", field, format!("s.c{index}").as_bytes(), field.nullable, &mut condition);
        }
        let join =
            format!("{stage} s STRAIGHT_JOIN {} t ON {}", self.name, String::from_utf8_lossy(&condition));
        let assign = |(index, field): (usize, &&Field)| format!("t.{} = s.c{index}", identifier(&field.name));
        let sql = match self.shape.verb {
            Verb::Update => {
                format!("UPDATE {join} SET {}{}", list((keys..).zip(self.values()).map(assign)), self.pins)
            }
            Verb::Delete => format!("DELETE t FROM {join}"),
            _ => format!("SELECT COUNT(*) FROM {join}"),
        };
        batch.end(&sql, tally)?;
        batch.end(&format!("DELETE FROM {stage}"), Tally::Nothing)
    }
}

fn stage(shape: u64) -> String {
    format!("trailgate_stage_{shape}")
}

impl MySqlTarget {
    pub(super) fn apply_or_undo(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        if self.stages.len() > MOST_STAGES {
            let names = joined(self.stages.drain(..).map(stage), ", ");
            self.connection.run(&format!("DROP TEMPORARY TABLE {names}"))?;
        }
        let mut batch = Batch::new(&mut self.connection, statements.len());
        batch.end("SAVEPOINT batch", Tally::Nothing)?;
        let mut queue = |(index, statement): (usize, &Statement)| {
            let shape = &*statement.shape;
            let (form, tally) =
                (Form::new(shape, self.tables.get(&shape.table.def.name))?, Tally::Rows(index));
            match (shape.verb, form.keys()) {
                (Verb::Insert, _) => form.insert(&mut batch, &statement.cells, tally),
                (Verb::Delete, [Field { kind: Kind::Int { .. }, nullable: false, .. }])
                    if shape.kind == KeyKind::Unique =>
                {
                    form.delete_listed(&mut batch, statement, tally)
                }
                _ if shape.kind != KeyKind::Unique || statement.rows <= FEW_ROWS => {
                    form.one_by_one(&mut batch, statement, index)
                }
                _ => {
                    if !self.stages.contains(&shape.id) {
                        batch.send()?;
                        batch.connection.run(&form.create_stage())?;
                        self.stages.push(shape.id);
                    }
                    form.through_stage(&mut batch, statement, tally)
                }
            }
        };
        let outcome = statements.iter().enumerate().try_for_each(&mut queue).and_then(|()| batch.send());
        let outcome = outcome.map(|()| batch.counts == expected && !batch.is_ambiguous);
        match &outcome {
            Ok(true) => {}
            Err(error) if error.class() != Class::Row || !batch.is_begun => {}
            _ => drop(self.connection.run("ROLLBACK TO batch")?),
        }
        outcome
    }

    pub(super) fn count_each(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        let form = Form::new(&keys.shape, self.tables.get(&keys.shape.table.def.name))?;
        let (mut batch, mut cells) = (Batch::new(&mut self.connection, keys.rows), Cells::new(&keys.cells));
        for row in 0..keys.rows {
            batch.put(&format!("SELECT COUNT(*) FROM {} t", form.name));
            batch.sql.extend(form.condition(&mut cells)?);
            batch.end("", Tally::Rows(row))?;
        }
        batch.send().map(|()| batch.counts)
    }
}
