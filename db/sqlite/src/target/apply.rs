//! Runs planned statements. They run in this process, so they go row by row.

use db::sql::{column_list, identifier, joined, list, qualified};
use db::{Error, KeyKind, Result, Shape, Statement, Verb};
use trail::Cells;

use super::SqliteTarget;
use crate::catalog::Table;
use crate::connection::{Classed, bind_cells, each, read_cells};

/// With no unique key, more rows than this are found by one pass over the table.
const FEW_ROWS: usize = 4;

/// `"a" IS ?1 AND "b" IS ?2`.
fn matching(columns: impl IntoIterator<Item = String>) -> String {
    joined(columns.into_iter().zip(1..).map(|(column, number)| format!("{column} IS ?{number}")), " AND ")
}

fn key_names(shape: &Shape) -> Vec<String> {
    shape.key_columns().map(|column| identifier(&column.name)).collect()
}

/// The parameters are the columns of `key`, then the values. `OR ABORT` overrides a table's own
/// `ON CONFLICT`, which would drop or replace a row without a word.
fn statement_sql(shape: &Shape, key: Vec<String>) -> String {
    let (table, first) = (qualified(&shape.table.def.name), key.len() + 1);
    let values = shape.value_columns().zip(first..);
    match shape.verb {
        Verb::Insert => {
            let parameters = list(values.map(|(_, number)| format!("?{number}")));
            format!(
                "INSERT OR ABORT INTO {table} ({}) VALUES ({parameters})",
                column_list(shape.value_columns())
            )
        }
        Verb::Update => {
            let assignments =
                list(values.map(|(column, number)| format!("{} = ?{number}", identifier(&column.name))));
            format!("UPDATE OR ABORT {table} SET {assignments} WHERE {}", matching(key))
        }
        Verb::Delete => format!("DELETE FROM {table} WHERE {}", matching(key)),
        Verb::Find => format!("SELECT count(*) FROM {table} WHERE {}", matching(key)),
    }
}

/// Runs a prepared statement whose parameters are bound.
#[inline]
fn affected(prepared: &mut rusqlite::Statement<'_>, verb: Verb) -> Result<u64> {
    if verb != Verb::Find {
        return Ok(prepared.raw_execute().classed()? as u64);
    }
    Ok(prepared.raw_query().next().classed()?.map_or(Ok(0), |row| row.get::<_, i64>(0)).classed()? as u64)
}

/// Each row's key cells and value cells.
fn split_rows(statement: &Statement) -> Result<Vec<(&[u8], &[u8])>> {
    let mut cells = Cells::new(&statement.cells);
    let mut row = || {
        Ok((cells.take_cells(statement.shape.key.len())?, cells.take_cells(statement.shape.values.len())?))
    };
    (0..statement.rows).map(|_| row()).collect()
}

/// The target rows that have one key.
#[derive(Default)]
struct Matches {
    count: u64,
    /// How many statement rows have the key, and so how many addresses are worth keeping.
    wanted: usize,
    addresses: Vec<Vec<u8>>,
}

impl SqliteTarget {
    /// Passes on each row's count.
    fn by_key(&self, statement: &Statement, mut counted: impl FnMut(u64)) -> Result {
        let shape = &*statement.shape;
        let mut prepared = self.connection.prepare(&statement_sql(shape, key_names(shape)))?;
        let mut cells = Cells::new(&statement.cells);
        for _ in 0..statement.rows {
            bind_cells(&mut prepared, 1..1 + shape.key.len() + shape.values.len(), &mut cells)?;
            counted(affected(&mut prepared, shape.verb)?);
        }
        Ok(())
    }

    fn address(&self, shape: &Shape) -> Result<Vec<String>> {
        let name = &shape.table.def.name;
        self.tables
            .get(name)
            .map(Table::address)
            .ok_or_else(|| Error::fatal(format!("{name} has not been described")))
    }

    /// Compares cells, so that neither a collation nor 1 = 1.0 makes two rows alike.
    fn locate<'a>(
        &self,
        shape: &Shape,
        rows: &[(&'a [u8], &[u8])],
    ) -> Result<hashbrown::HashMap<&'a [u8], Matches>> {
        let mut found = hashbrown::HashMap::<_, Matches>::new();
        rows.iter().for_each(|(key, _)| found.entry(*key).or_default().wanted += 1);
        let (key, address, keys) =
            (key_names(shape), self.address(shape)?, found.keys().copied().collect::<Vec<_>>());
        let select =
            format!("SELECT {}, {} FROM {}", list(&key), list(&address), qualified(&shape.table.def.name));
        let mut cells = Vec::new();
        let mut visit = |row: &rusqlite::Row<'_>, only: Option<&[u8]>| {
            read_cells(row, 0..key.len(), &mut cells)?;
            if let Some(matches) =
                found.get_mut(cells.as_slice()).filter(|_| only.is_none_or(|only| only == cells))
            {
                matches.count += 1;
                if matches.addresses.len() < matches.wanted {
                    read_cells(row, key.len()..key.len() + address.len(), &mut cells)?;
                    matches.addresses.push(cells.clone());
                }
            }
            Ok(())
        };
        if keys.len() > FEW_ROWS {
            self.connection.each_row(&select, [], |row| visit(row, None))?;
        } else {
            let mut prepared =
                self.connection.prepare(&format!("{select} WHERE {}", matching(key.clone())))?;
            for only in keys {
                bind_cells(&mut prepared, 1..1 + key.len(), &mut Cells::new(only))?;
                each(prepared.raw_query(), |row| visit(row, Some(only)))?;
            }
        }
        Ok(found)
    }

    fn by_address(&self, statement: &Statement) -> Result<u64> {
        let (shape, rows) = (&*statement.shape, split_rows(statement)?);
        let (mut found, address, mut count) = (self.locate(shape, &rows)?, self.address(shape)?, 0);
        let first_value = 1 + address.len();
        let mut prepared = self.connection.prepare(&statement_sql(shape, address))?;
        for (key, values) in rows {
            let matches =
                found.get_mut(key).filter(|matches| matches.count == 1 || shape.kind == KeyKind::WholeRow);
            if let Some(address) = matches.and_then(|matches| matches.addresses.pop()) {
                bind_cells(&mut prepared, 1..first_value, &mut Cells::new(&address))?;
                bind_cells(
                    &mut prepared,
                    first_value..first_value + shape.values.len(),
                    &mut Cells::new(values),
                )?;
                count += affected(&mut prepared, shape.verb)?;
            }
        }
        Ok(count)
    }

    pub(super) fn meets(&self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        for (statement, &expected) in statements.iter().zip(expected) {
            let mut count = 0;
            match (statement.shape.verb, statement.shape.kind) {
                (Verb::Insert, _) | (_, KeyKind::Unique) => self.by_key(statement, |rows| count += rows)?,
                _ => count = self.by_address(statement)?,
            }
            if count != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn count_each(&self, keys: &Statement) -> Result<Vec<u64>> {
        let mut counts = Vec::with_capacity(keys.rows);
        if keys.shape.kind == KeyKind::Unique {
            self.by_key(keys, |count| counts.push(count))?;
        } else {
            let rows = split_rows(keys)?;
            let found = self.locate(&keys.shape, &rows)?;
            counts.extend(rows.iter().map(|(key, _)| found[key].count));
        }
        Ok(counts)
    }
}
