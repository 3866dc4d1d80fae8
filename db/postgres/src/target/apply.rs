//! Sends planned statements, many to a round trip.
//!
//! A few rows go one by one through a prepared statement. More go by COPY if they are inserts, and
//! otherwise as one statement over an array for each column.

use bytes::{BufMut, BytesMut};
use db::{Class, Error, KeyKind, Result, Shape, Statement, Verb};
use trail::{Cells, Column};

use super::PostgresTarget;
use super::statements::Sql;
use crate::types::{binary, has_binary_form, text, wire_types};
use crate::wire::{Connection, Key, Outcome, garbled, length_prefixed, number};

/// Planning a statement over arrays costs about as much as running this many prepared ones.
const FEW_ROWS: usize = 8;
/// Replies are not read while we write, so they must not outgrow the socket's buffer.
const MOST_IN_FLIGHT: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;

/// A table that has just been loaded, or has just grown, has no statistics to tell the planner that
/// its key's index is the way in. Without a unique key, a scan may be the only way.
const PLANNER: &str =
    "SELECT set_config('enable_seqscan', $1, true), set_config('enable_hashjoin', $1, true),
                              set_config('enable_mergejoin', $1, true)";

/// The statements in flight: for each reply, the index of the statement that it counts towards.
#[derive(Default)]
struct Pipeline {
    owners: Vec<Option<usize>>,
    allows_scans: Option<bool>,
}

impl PostgresTarget {
    pub(super) fn apply_or_undo(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        self.connection.limit_prepared()?;
        self.connection.defer("SAVEPOINT batch")?;
        let outcome = self.counts(statements).map(|counts| counts == expected);
        if outcome.is_err() && !self.connection.is_settled() {
            // Whatever is still queued goes, and fails or is undone.
            self.connection.finish().ok();
        }
        match &outcome {
            Ok(true) => {}
            Err(error) if error.class() != Class::Row => return outcome,
            _ => self.connection.defer("ROLLBACK TO batch")?,
        }
        self.connection.defer("RELEASE batch")?;
        outcome
    }

    fn counts(&mut self, statements: &[Statement]) -> Result<Vec<u64>> {
        let (mut counts, mut pipeline) = (vec![0; statements.len()], Pipeline::default());
        for (index, statement) in statements.iter().enumerate() {
            let replies = self.send(statement, &mut pipeline)?;
            pipeline.owners.extend(std::iter::repeat_n(Some(index), replies));
            if pipeline.owners.len() < MOST_IN_FLIGHT && index + 1 < statements.len() {
                // The server can start on this while the next is encoded.
                if self.connection.output.len() >= CHUNK_BYTES {
                    self.connection.flush()?;
                }
                continue;
            }
            for (owner, Outcome { rows, count, .. }) in
                pipeline.owners.drain(..).zip(self.connection.finish()?)
            {
                if let Some(owner) = owner {
                    counts[owner] +=
                        rows.first().and_then(|row| row.first()).map_or(Ok(count), |found| number(found))?;
                }
            }
        }
        Ok(counts)
    }

    /// Queues a statement, and returns how many replies it will have.
    fn send(&mut self, statement: &Statement, pipeline: &mut Pipeline) -> Result<usize> {
        let (shape, connection) = (&*statement.shape, &mut self.connection);
        let sql = Sql { table: self.tables.get(&shape.table.def.name).ok_or_else(garbled)?, shape };
        let allows_scans = shape.kind != KeyKind::Unique;
        if shape.verb != Verb::Insert && pipeline.allows_scans.replace(allows_scans) != Some(allows_scans) {
            connection.queue(PLANNER, &[&allows_scans.to_string()])?;
            pipeline.owners.push(None);
        }
        match (shape.verb, statement.rows) {
            (Verb::Insert, rows) if rows > FEW_ROWS => copy(connection, &sql, statement).map(|()| 1),
            (verb, rows) if rows <= FEW_ROWS && (verb == Verb::Insert || !allows_scans) => {
                one_by_one(connection, &sql, statement).map(|()| rows)
            }
            _ => over_arrays(connection, statement, |has_null| sql.set(has_null, statement.rows <= FEW_ROWS))
                .map(|()| 1),
        }
    }

    pub(super) fn count_each(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        let (shape, connection) = (&*keys.shape, &mut self.connection);
        let sql = Sql { table: self.tables.get(&shape.table.def.name).ok_or_else(garbled)?, shape };
        connection.queue(PLANNER, &[&(shape.kind != KeyKind::Unique).to_string()])?;
        let queued = over_arrays(connection, keys, |has_null| sql.count_each(has_null));
        let (outcome, mut counts) = (connection.finish()?.pop().ok_or_else(garbled)?, vec![0; keys.rows]);
        queued?;
        for row in outcome.rows {
            let [row, count] = &row[..] else { return Err(garbled()) };
            *counts.get_mut(number::<usize>(row)?.wrapping_sub(1)).ok_or_else(garbled)? = number(count)?;
        }
        Ok(counts)
    }
}

#[inline]
fn put_value(cells: &mut Cells<'_>, column: &Column, out: &mut BytesMut) -> Result {
    let value = cells.value()?;
    binary::encode(value, column.data_type, out).ok_or_else(|| {
        Error::refused(
            db::Violation::BadValue,
            format!("column {} ({}) cannot hold {value}", column.name, column.native),
        )
    })
}

fn one_by_one(connection: &mut Connection, sql: &Sql, statement: &Statement) -> Result {
    let (shape, mut cells) = (sql.shape, Cells::new(&statement.cells));
    let define = || (sql.single(), shape.columns().map(|column| wire_types(column.data_type).0).collect());
    let name = connection.prepare(Key::Shape(shape.id), define)?;
    (0..statement.rows).try_for_each(|_| {
        connection.execute(&name, true, shape.key.len() + shape.values.len(), |out| {
            shape.columns().try_for_each(|column| put_value(&mut cells, column, out))
        })
    })
}

fn over_arrays(
    connection: &mut Connection,
    statement: &Statement,
    sql: impl FnOnce(&[bool]) -> String,
) -> Result {
    let columns: Vec<&Column> = statement.shape.columns().collect();
    let (mut arrays, mut has_null) = (vec![BytesMut::new(); columns.len()], vec![false; columns.len()]);
    let mut cells = Cells::new(&statement.cells);
    for _ in 0..statement.rows {
        for ((column, array), has_null) in columns.iter().zip(&mut arrays).zip(&mut has_null) {
            *has_null |= cells.is_at_null();
            put_value(&mut cells, column, array)?;
        }
    }
    connection.parse("", &sql(&has_null), columns.iter().map(|column| wire_types(column.data_type).1))?;
    connection.execute("", true, columns.len(), |out| {
        columns.iter().zip(arrays).zip(has_null).try_for_each(|((column, elements), has_null)| {
            length_prefixed(out, 0, |out| {
                // The dimensions, whether any is NULL, the element type, the length and the lower bound.
                let head = [1, has_null.into(), wire_types(column.data_type).0, statement.rows as u32, 1];
                head.into_iter().for_each(|word| out.put_u32(word));
                out.put_slice(&elements);
                Ok(())
            })
        })
    })
}

fn copy(connection: &mut Connection, sql: &Sql, statement: &Statement) -> Result {
    let shape: &Shape = &statement.shape;
    let columns: Vec<&Column> = shape.columns().collect();
    let is_binary = columns.iter().all(|column| has_binary_form(column.data_type));
    connection.queue(&sql.copy(is_binary), &[])?;
    let (mut cells, mut scratch, mut is_first) = (Cells::new(&statement.cells), Vec::new(), true);
    while !cells.is_empty() {
        let chunk = connection.send(b'd', |out| {
            if is_binary && std::mem::take(&mut is_first) {
                out.put_slice(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0");
            }
            while out.len() < CHUNK_BYTES * 2 && !cells.is_empty() {
                if is_binary {
                    out.put_u16(columns.len() as u16);
                    columns.iter().try_for_each(|column| put_value(&mut cells, column, out))?;
                    continue;
                }
                for remaining in (0..columns.len()).rev() {
                    text::encode_field(cells.value()?, &mut scratch, out);
                    out.put_u8(if remaining == 0 { b'\n' } else { b'\t' });
                }
            }
            Ok(())
        });
        if chunk.is_err() {
            connection.send(b'f', |out| {
                out.put_slice(b"a value does not fit\0");
                Ok(())
            })?;
        }
        chunk.and_then(|()| connection.flush())?;
    }
    connection.send(b'c', |_| Ok(()))
}
