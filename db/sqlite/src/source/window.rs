//! Reads the undo log: a table as it was at a barrier, and its net changes between two.

use db::sql::{column_list, joined, list};
use db::{RecordSink, Result, RowSink};
use trail::{Cells, Record};

use super::ledger::{EXISTED, address_columns, image_columns};
use crate::catalog::Table;
use crate::connection::{Classed, Connection, each, read_cells};

/// The rows at `barrier`, or with none the rows now.
pub fn rows_at(connection: &Connection, table: &Table, barrier: Option<i64>, sink: RowSink<'_>) -> Result {
    read(connection, &query_at(connection, table, barrier)?, table.def.columns.len(), sink)
}

pub fn read(connection: &Connection, sql: &str, width: usize, sink: RowSink<'_>) -> Result {
    let mut cells = Vec::new();
    connection.each_row(sql, [], |row| read_cells(row, 0..width, &mut cells).and_then(|()| sink(&cells)))
}

/// The query for [`rows_at`].
pub fn query_at(connection: &Connection, table: &Table, barrier: Option<i64>) -> Result<String> {
    let width = table.def.columns.len();
    let mut sql = format!("SELECT {} FROM main.{}", column_list(&table.def.columns), table.quoted());
    if let Some(barrier) = barrier {
        let (later, address) = (
            format!("trailgate_log WHERE seq > {barrier} AND tbl = {}", table.def.id),
            list(address_columns(table)),
        );
        if connection.value(&format!("SELECT EXISTS (SELECT 1 FROM {later})"), [])? {
            sql += &format!(
                " WHERE ({}) NOT IN (SELECT {address} FROM {later})
                  UNION ALL SELECT {} FROM trailgate_log WHERE kind = {EXISTED} AND seq IN (SELECT min(seq) FROM {later} GROUP BY {address})",
                list(table.address().iter().map(|column| format!("+{column} COLLATE BINARY"))),
                list(image_columns(0..width)),
            );
        }
    }
    Ok(sql)
}

/// Visits each address with an entry up to `end`, with its row before the window and at `end`.
/// `temp.pending` lists the entries after the window's start.
fn each_change(
    connection: &Connection,
    table: &Table,
    end: i64,
    mut visit: impl FnMut(Option<&[u8]>, Option<&[u8]>) -> Result,
) -> Result {
    let (width, logged) = (table.def.columns.len(), address_columns(table));
    let images = |entry: &str| list((0..width).map(|index| format!("{entry}.c{index}")));
    let sql = format!(
        "SELECT f.kind, n.kind, f.rid, {}, {}
         FROM (SELECT min(seq) AS first, min(iif(seq > ?2, seq, NULL)) AS next FROM temp.pending p CROSS JOIN trailgate_log USING (seq)
               WHERE p.tbl = ?1 GROUP BY {} HAVING first <= ?2) g
         CROSS JOIN trailgate_log f ON f.seq = g.first LEFT JOIN trailgate_log n ON n.seq = g.next",
        images("f"),
        images("n"),
        list(logged),
    );
    // In a join, old statistics could make this a scan. The first comparison can use the key's index, and the
    // second is exact.
    let is_at = (1..)
        .zip(table.address())
        .map(|(n, column)| format!("{column} = ?{n} AND {column} = ?{n} COLLATE BINARY"));
    let (columns, name) = (column_list(&table.def.columns), table.quoted());
    let mut present =
        connection.prepare(&format!("SELECT {columns} FROM main.{name} WHERE {}", joined(is_at, " AND ")))?;
    let address: Vec<usize> =
        table.rowid.map_or_else(|| table.def.key.iter().map(|column| 3 + column).collect(), |_| vec![2]);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    connection.each_row(&sql, (table.def.id, end), |row| {
        let (existed, later): (bool, Option<bool>) = (row.get(0).classed()?, row.get(1).classed()?);
        read_cells(row, 3..3 + width * usize::from(existed), &mut before)?;
        read_cells(row, 3 + width..3 + width + width * usize::from(later == Some(true)), &mut after)?;
        if later.is_none() {
            for (number, &column) in (1..).zip(&address) {
                let value = row.get_ref(column).classed()?;
                present.raw_bind_parameter(number, value).classed()?;
            }
            each(present.raw_query(), |found| read_cells(found, 0..width, &mut after))?;
        }
        let exists = !after.is_empty();
        if before == after { Ok(()) } else { visit(existed.then_some(&before), exists.then_some(&after)) }
    })
}

/// Net changes have no order, so no row may take a unique value before another has let go of it.
/// Rows whose unique values change are deleted first, and inserted again with the rest.
pub fn changes(connection: &Connection, source: &Table, end: i64, sink: RecordSink<'_>) -> Result {
    let (table, mut is_unique) = (source.def.id, vec![false; source.def.columns.len()]);
    for index in &source.unique_indexes {
        source
            .plain_columns(index)
            .unwrap_or_else(|| (0..is_unique.len()).collect())
            .into_iter()
            .for_each(|column| is_unique[column] = true);
    }
    let deletes_first = !source.unique_indexes.is_empty();
    let stays = |before: &[u8], after: &[u8]| {
        !deletes_first
            || Cells::new(before)
                .zip(Cells::new(after))
                .zip(&is_unique)
                .all(|((old, new), unique)| !unique || old == new)
    };
    if deletes_first {
        each_change(connection, source, end, |before, after| match before {
            Some(before) if !after.is_some_and(|after| stays(before, after)) => {
                sink(&Record::Delete { table, before })
            }
            _ => Ok(()),
        })?;
    }
    each_change(connection, source, end, |before, after| match (before, after) {
        (Some(before), Some(after)) if stays(before, after) => sink(&Record::Update { table, before, after }),
        (_, Some(after)) => sink(&Record::Insert { table, after }),
        (Some(before), None) if !deletes_first => sink(&Record::Delete { table, before }),
        _ => Ok(()),
    })
}
