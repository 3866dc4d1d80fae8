//! The SQL for planned statements.
//!
//! Updates and deletes by a unique key list their keys if many rows are treated alike. Otherwise they join a
//! temporary table that has the columns' own types, unless they are few. The rest go one by one. Nothing is ever
//! an upsert, which would match any unique key of the table.

use db::sql::{joined, list};
use db::{Class, KeyKind, Result, Shape, Statement, Verb};
use trail::Cells;

use super::MySqlTarget;
use super::batch::{Batch, Tally};
use super::constants::{Spelling, put_checked, refuse_null};
use crate::catalog::Table;
use crate::types::{Field, Kind};
use crate::wire::{garbled, identifier, qualified};

/// Filling, joining and emptying a temporary table costs about as much as this many statements.
const FEW_ROWS: usize = 12;
/// MariaDB turns a longer list into a subquery.
const MOST_LISTED: usize = 900;
const MOST_STAGES: usize = 64;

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

    fn insert(&self, batch: &mut Batch<'_>, statement: &Statement, tally: Tally) -> Result {
        let names = list(self.fields.iter().map(|field| identifier(&field.name)));
        batch.insert([&self.name, &format!("({names})")], &self.fields, 0, statement, tally)
    }

    /// Takes a row's key, and gives the condition that finds it.
    fn condition(&self, cells: &mut Cells<'_>) -> Result<Vec<u8>> {
        let (mut condition, mut constant) = (Vec::new(), Vec::new());
        for field in self.keys() {
            condition.extend(if condition.is_empty() { " WHERE " } else { " AND " }.bytes());
            constant.clear();
            put_checked(cells.value()?, field, Spelling::Constant, &mut constant)?;
            matching("", field, &constant, true, &mut condition);
        }
        Ok(condition)
    }

    /// Takes a row's values, and begins the statement that acts on it, up to its condition.
    fn begin(&self, batch: &mut Batch<'_>, values: &mut Cells<'_>) -> Result {
        let Form { name, pins, shape, .. } = self;
        batch.put(&match shape.verb {
            Verb::Update => format!("UPDATE {name} t SET "),
            Verb::Delete => format!("DELETE FROM {name}"),
            _ => format!("SELECT COUNT(*) FROM (SELECT 1 FROM {name} t"),
        });
        for (place, field) in self.values().iter().enumerate() {
            let value = values.value()?;
            batch.put(&format!("{}t.{} = ", if place > 0 { ", " } else { "" }, identifier(&field.name)));
            refuse_null(value, field, true)?;
            put_checked(value, field, Spelling::Constant, &mut batch.sql)?;
        }
        batch.put(if shape.verb == Verb::Update { pins } else { "" });
        Ok(())
    }

    fn end(&self, batch: &mut Batch<'_>, tally: Tally) -> Result {
        batch.end(if self.shape.verb == Verb::Find { ") found" } else { "" }, tally)
    }

    fn one_by_one(&self, batch: &mut Batch<'_>, statement: &Statement, index: usize) -> Result {
        let (kind, mut cells) = (self.shape.kind, Cells::new(&statement.cells));
        let tally = if kind == KeyKind::Assumed { Tally::Assumed(index) } else { Tally::Rows(index) };
        for _ in 0..statement.rows {
            let condition = self.condition(&mut cells)?;
            self.begin(batch, &mut cells)?;
            batch.sql.extend(condition);
            batch.put(if kind == KeyKind::WholeRow { " LIMIT 1" } else { "" });
            self.end(batch, tally)?;
        }
        Ok(())
    }

    /// Each row's key and values, if the key is a number and the rows come in long runs of equal values.
    fn listable<'s>(&self, statement: &'s Statement) -> Result<Option<Vec<Row<'s>>>> {
        let [Field { kind: Kind::Int { .. } | Kind::Decimal(..), nullable: false, .. }] = self.keys() else {
            return Ok(None);
        };
        let (mut cells, width) = (Cells::new(&statement.cells), self.shape.values.len());
        let rows = (0..statement.rows)
            .map(|_| Ok((cells.cell()?, cells.take_cells(width)?)))
            .collect::<Result<Vec<_>>>()?;
        Ok((rows.chunk_by(is_alike).count() * FEW_ROWS <= rows.len()).then_some(rows))
    }

    fn listed(&self, batch: &mut Batch<'_>, rows: &[Row<'_>], tally: Tally) -> Result {
        for run in rows.chunk_by(is_alike).flat_map(|run| run.chunks(MOST_LISTED)) {
            self.begin(batch, &mut Cells::new(run[0].1))?;
            batch.put(&format!(" WHERE {} IN (", identifier(&self.fields[0].name)));
            for (place, (key, _)) in run.iter().enumerate() {
                batch.put(if place > 0 { "," } else { "" });
                put_checked(Cells::new(key).value()?, self.fields[0], Spelling::Constant, &mut batch.sql)?;
            }
            batch.put(")");
            self.end(batch, tally)?;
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
        batch.insert([&stage, ""], &self.fields, keys, statement, Tally::Nothing)?;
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

/// A key's cell, and those of the values.
type Row<'a> = (&'a [u8], &'a [u8]);

fn is_alike(one: &Row<'_>, other: &Row<'_>) -> bool {
    one.1 == other.1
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
            match shape.verb {
                Verb::Insert => form.insert(&mut batch, statement, tally),
                _ if shape.kind != KeyKind::Unique || statement.rows <= FEW_ROWS => {
                    form.one_by_one(&mut batch, statement, index)
                }
                _ if let Some(rows) = form.listable(statement)? => form.listed(&mut batch, &rows, tally),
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
