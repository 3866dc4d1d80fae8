//! The triggers that write the undo log. They run in the application's own SQLite, however old.
//!
//! Only a row's first entry in a window counts, and BEFORE triggers write it. So it does not matter
//! whether the write then happens, or what the application's own triggers do after it.

use db::sql::{column_list, identifier, joined, list, literal};

use super::index_sql;
use super::ledger::{ABSENT, EXISTED, image_columns};
use crate::catalog::{Table, UniqueIndex};

/// Matches our triggers' names, for GLOB.
pub const TRIGGER_PATTERN: &str = "trailgate_[0-9]*";

/// Each trigger's name and statement.
pub fn create(table: &Table) -> Vec<(String, String)> {
    let (id, name, stored, address) = (table.def.id, table.quoted(), alias(table), table.address());
    let at = |row: &str| {
        joined(address.iter().map(|column| format!("{stored}.{column} = {row}.{column}")), " AND ")
    };
    let new_address: Vec<String> = match table.rowid {
        Some(rowid) => vec![format!("NEW.{rowid}")],
        None => {
            table.def.key.iter().map(|&column| new_value(table, &table.def.columns[column].name)).collect()
        }
    };
    let has_moved = joined(
        new_address.iter().zip(&address).map(|(new, old)| format!("{new} IS NOT OLD.{old} COLLATE BINARY")),
        " OR ",
    );
    // REPLACE deletes whatever is in its way without firing a trigger.
    let conflicts = table.unique_indexes.iter().map(|index| conflict(table, index));
    let in_the_way: Vec<String> = conflicts.chain(table.rowid.map(|_| at("NEW"))).collect();
    let displaced = in_the_way.iter().map(|conflict| format!("{conflict} AND NOT ({})", at("OLD")));
    let on_update = log_rows(table, &[at("OLD")].into_iter().chain(displaced).collect::<Vec<_>>())
        + &log_absence(table, &new_address, &has_moved);
    let on_insert = log_rows(table, &in_the_way)
        + &log_absence(
            table,
            &table.rowid.map_or(new_address.clone(), |rowid| vec![next_rowid(table, rowid)]),
            "1",
        );
    let mut triggers = vec![
        ("delete", "BEFORE DELETE", log_rows(table, &[at("OLD")])),
        ("update", "BEFORE UPDATE", on_update),
        ("insert", "BEFORE INSERT", on_insert),
    ];
    triggers.extend(table.rowid.map(|_| ("inserted", "AFTER INSERT", log_absence(table, &new_address, "1"))));
    triggers
        .into_iter()
        .map(|(suffix, event, body)| {
            let trigger = format!("trailgate_{id}_{suffix}");
            let sql = format!("CREATE TRIGGER {trigger} {event} ON {name} BEGIN\n{body}END");
            (trigger, sql)
        })
        .collect()
}

/// What a trigger's queries call the table. A partial index's condition may use its own name.
fn alias(table: &Table) -> String {
    let is_reserved = ["old", "new"].iter().any(|word| table.def.name.table.eq_ignore_ascii_case(word));
    if is_reserved { "stored".into() } else { table.quoted() }
}

/// What a column is about to hold. REPLACE puts a column's default in place of a forbidden NULL.
fn new_value(table: &Table, column: &str) -> String {
    match table.defaults.iter().find(|(name, _)| name == column) {
        Some((_, default)) => format!("coalesce(NEW.{}, ({default}))", identifier(column)),
        None => format!("NEW.{}", identifier(column)),
    }
}

/// Logs the rows that meet any of the conditions. The join never matches: it gives each column name something
/// else to mean, without which the application could not drop the column.
///
/// Every connection to the file keeps every trigger in memory, so the columns are listed once for all conditions.
/// The OFFSET keeps each lookup out of the join, where old statistics could turn it into a scan.
fn log_rows(table: &Table, conditions: &[String]) -> String {
    let (id, name, columns, stored) = (table.def.id, table.quoted(), &table.def.columns, alias(table));
    let rowid = table.rowid.map_or("NULL".into(), |rowid| format!("{stored}.{rowid}"));
    let lookup =
        |condition| format!("SELECT {rowid} AS trailgate_rid, * FROM {name} AS {stored} WHERE {condition}");
    let stand_ins = list(columns.iter().map(|column| format!("NULL AS {}", identifier(&column.name))));
    format!(
        "  INSERT INTO trailgate_log (tbl, kind, rid, {}) SELECT {id}, {EXISTED}, trailgate_rid, {} FROM ({} LIMIT -1 OFFSET 0) NATURAL LEFT JOIN (SELECT {stand_ins});\n",
        list(image_columns(0..columns.len())),
        column_list(columns),
        joined(conditions.iter().map(lookup), " UNION ALL "),
    )
}

/// An address with NULL in it is one that the write will be refused.
fn log_absence(table: &Table, address: &[String], condition: &str) -> String {
    let is_address = joined(
        address.iter().filter(|_| table.rowid.is_none()).map(|value| format!(" AND {value} IS NOT NULL")),
        "",
    );
    let columns = list(super::ledger::address_columns(table));
    format!(
        "  INSERT INTO trailgate_log (tbl, kind, {columns}) SELECT {}, {ABSENT}, {} WHERE ({condition}){is_address};\n",
        table.def.id,
        list(address)
    )
}

/// A rowid that SQLite is yet to choose reads as -1. Should this guess at it miss, the AFTER trigger
/// still logs the row.
fn next_rowid(table: &Table, rowid: &str) -> String {
    let highest = format!("coalesce((SELECT max({rowid}) FROM {}), 0)", table.quoted());
    let issued = format!(
        "coalesce((SELECT seq FROM sqlite_sequence WHERE name = {}), 0)",
        literal(&table.def.name.table)
    );
    format!("CASE NEW.{rowid} WHEN -1 THEN max({highest}, {issued}) + 1 ELSE NEW.{rowid} END")
}

/// The condition that a stored row collides with the new one in this index.
fn conflict(table: &Table, index: &UniqueIndex) -> String {
    let (expressions, partial) = index.sql.as_deref().map(index_sql::parts).unwrap_or_default();
    let terms = index.terms.iter().enumerate().map(|(number, (column, collation))| {
        let collation = identifier(collation);
        if let Some(column) = column {
            return format!(
                "{}.{} = {} COLLATE {collation}",
                alias(table),
                identifier(column),
                new_value(table, column)
            );
        }
        let expression = expressions.get(number).map_or("NULL", String::as_str);
        let words = expression.to_lowercase().replace("\"\"", "\"");
        let used = table
            .def
            .columns
            .iter()
            .chain(&table.def.computed)
            .filter(|column| words.contains(&column.name.to_lowercase()));
        let new_row = list(
            used.map(|column| format!("{} AS {}", new_value(table, &column.name), identifier(&column.name)))
                .chain(["0".into()]),
        );
        format!("({expression}) = (SELECT {expression} FROM (SELECT {new_row})) COLLATE {collation}")
    });
    joined(terms.chain(partial.map(|condition| format!("({condition})"))), " AND ")
}
