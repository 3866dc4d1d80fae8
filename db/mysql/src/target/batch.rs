//! Statements that go many to a round trip, and the rows that each has affected.

use db::{Result, Statement};
use trail::Cells;

use super::constants::{Spelling, put_checked, refuse_null};
use super::load;
use crate::types::Field;
use crate::wire::{Connection, Reply, garbled, number};

const CHUNK_BYTES: usize = 512 << 10;

/// What a reply counts towards.
#[derive(Clone, Copy)]
pub enum Tally {
    Nothing,
    Rows(usize),
    /// One row of the statement, whose key may find several.
    Assumed(usize),
}

/// Statements on their way, and the counts of those that have been run.
pub struct Batch<'a> {
    pub connection: &'a mut Connection,
    pub sql: Vec<u8>,
    tallies: Vec<Tally>,
    pub counts: Vec<u64>,
    pub is_ambiguous: bool,
    pub is_begun: bool,
}

impl Batch<'_> {
    pub fn new(connection: &mut Connection, counts: usize) -> Batch<'_> {
        let (sql, tallies, counts) = (Vec::new(), Vec::new(), vec![0; counts]);
        Batch { connection, sql, tallies, counts, is_ambiguous: false, is_begun: false }
    }

    pub fn put(&mut self, text: &str) {
        self.sql.extend_from_slice(text.as_bytes());
    }

    fn is_full(&self) -> bool {
        self.sql.len() >= CHUNK_BYTES.min(self.connection.most_bytes / 4)
    }

    /// Ends a statement with this text.
    pub fn end(&mut self, text: &str, tally: Tally) -> Result {
        self.put(text);
        self.put(";");
        self.tallies.push(tally);
        if self.is_full() { self.send() } else { Ok(()) }
    }

    pub fn send(&mut self) -> Result {
        if self.sql.pop().is_none() {
            return Ok(());
        }
        self.is_begun = true;
        let replies = self.connection.batch(&self.sql)?;
        if replies.len() != self.tallies.len() {
            return Err(garbled());
        }
        self.sql.clear();
        for (tally, Reply { count, rows }) in std::mem::take(&mut self.tallies).into_iter().zip(replies) {
            let count = rows.first().and_then(|row| row.first()).map_or(Ok(count), |found| number(found))?;
            self.count(tally, count);
        }
        Ok(())
    }

    fn count(&mut self, tally: Tally, count: u64) {
        self.is_ambiguous |= count > 1 && matches!(tally, Tally::Assumed(_));
        if let Tally::Rows(index) | Tally::Assumed(index) = tally {
            self.counts[index] += count;
        }
    }

    /// Inserts a statement's rows into `columns` of `table`. The fields from `keys` on are to be stored.
    pub fn insert(
        &mut self,
        [table, columns]: [&str; 2],
        fields: &[&Field],
        keys: usize,
        rows: &Statement,
        tally: Tally,
    ) -> Result {
        if load::suits(self.connection, fields, rows) {
            self.send()?;
            if load::load(self.connection, [table, columns], fields, keys, rows)? {
                self.count(tally, rows.rows as u64);
                return Ok(());
            }
        }
        let (head, mut cells) = (format!("INSERT INTO {table} {columns} VALUES "), Cells::new(&rows.cells));
        while !cells.is_empty() {
            self.put(&head);
            for row in 0.. {
                for (index, field) in fields.iter().enumerate() {
                    self.put(if index > 0 {
                        ","
                    } else if row > 0 {
                        "),("
                    } else {
                        "("
                    });
                    let value = cells.value()?;
                    refuse_null(value, field, index >= keys)?;
                    put_checked(value, field, Spelling::Constant, &mut self.sql)?;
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
