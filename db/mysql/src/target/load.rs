//! LOAD DATA from the connection, which the server takes twice as fast as INSERT.
//!
//! Under it, a row that strict mode would refuse is bent or skipped with a warning. So a load that has any warning
//! is undone, and its rows are left to INSERT, which gives the error.

use db::{Result, Statement};
use trail::Cells;

use super::constants::{Spelling, put_checked, refuse_null};
use crate::types::{Field, Kind};
use crate::wire::Connection;

/// Fewer are not worth its round trips.
const LEAST_ROWS: usize = 500;
/// With longer rows the time goes on their bytes, however they are sent.
const MOST_ROW_BYTES: usize = 4096;
const PIECE_BYTES: usize = 64 << 10;

/// Every field of a load is text, so it does not suit bytes, or types that read text otherwise than numbers.
pub fn suits(connection: &Connection, fields: &[&Field], rows: &Statement) -> bool {
    use Kind::*;
    let reads_text = |field: &&Field| {
        !matches!(field.kind, Bit(_) | Year | Binary(_) | VarBinary(_) | Blob(_) | Opaque(_) | Unlogged(_))
    };
    connection.takes_loads
        && rows.rows >= LEAST_ROWS
        && rows.cells.len() <= rows.rows * MOST_ROW_BYTES
        && fields.iter().all(reads_text)
}

/// Returns false, having changed nothing, unless every row went in as it is.
pub fn load(
    connection: &mut Connection,
    [table, columns]: [&str; 2],
    fields: &[&Field],
    keys: usize,
    rows: &Statement,
) -> Result<bool> {
    let mut cells = Cells::new(&rows.cells);
    let mut fill = |piece: &mut Vec<u8>| {
        while piece.len() < PIECE_BYTES && !cells.is_empty() {
            for (index, field) in fields.iter().enumerate() {
                let value = cells.value()?;
                refuse_null(value, field, index >= keys)?;
                put_checked(value, field, Spelling::Loaded, piece)?;
                piece.push(if index + 1 < fields.len() { b'\t' } else { b'\n' });
            }
        }
        Ok(())
    };
    connection.run("SAVEPOINT loading")?;
    let sql =
        format!("LOAD DATA LOCAL INFILE 'trailgate' INTO TABLE {table} CHARACTER SET utf8mb4 {columns}");
    let is_exact = connection.load(&sql, &mut fill)? == Some(rows.rows as u64);
    if is_exact { Ok(true) } else { connection.run("ROLLBACK TO loading").map(|_| false) }
}
