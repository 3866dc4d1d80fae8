//! The statements that create another engine's tables in Oracle.

use db::sql::{column_list, identifier, list, literal, qualified};
use db::{Error, Result, Script, TableScript};
use trail::{Affinity, Column, DataType, Storage, TableDef};

use crate::types::{Family, INLINE_BYTES};

const RAW_BYTES: u32 = 2000;
const CHAR_BYTES: u32 = 2000;
/// What the columns of unknown length may take of an index's key, which a block of 8 KB limits to 6398.
const KEY_BYTES: u32 = 4000;
/// The errors of a primary key over rows that have NULL in it.
const NULL_IN_KEY: &str = "(-1449, -2437)";

pub fn script(tables: &[TableDef], version: (u32, u32)) -> Result<Script> {
    let (mut script, longest_name) = (Script::default(), if version >= (12, 2) { 128 } else { 30 });
    for table in tables {
        let mut names = table.columns.iter().map(|column| &column.name).chain([&table.name.table]);
        if let Some(name) = names.find(|name| name.len() > longest_name || name.contains('"')) {
            let cause = format!("this Oracle takes names of up to {longest_name} bytes with no double quote");
            return Err(Error::fatal(format!("{cause}, and so not {name}"))
                .with_hint("rename it on the source, or leave the table out"));
        }
        script.tables.push(table_script(table, &mut script.left_out));
    }
    Ok(script)
}

fn table_script(table: &TableDef, left_out: &mut Vec<String>) -> TableScript {
    let is_unbounded = |&&column: &&usize| Family::of(&type_of(&table.columns[column], None).0).is_lob();
    let key_bytes = KEY_BYTES / table.key.iter().filter(is_unbounded).count().max(1) as u32;
    let (mut definitions, mut may_have_null_key) = (Vec::new(), false);
    for (index, column) in table.columns.iter().enumerate() {
        let is_key = table.key.contains(&index);
        let (name, limit) = type_of(column, is_key.then_some(key_bytes));
        left_out.extend(
            limit.map(|limit| format!("{}.{} is {name}, and would stop at {limit}", table.name, column.name)),
        );
        let may_be_empty = matches!(Family::of(&name), Family::Text | Family::Raw)
            && !matches!(column.data_type, DataType::Uuid | DataType::Time { .. } | DataType::Interval);
        may_have_null_key |= is_key && may_be_empty;
        let constraint = if column.nullable || may_be_empty { "" } else { " NOT NULL" };
        definitions.push(format!("{} {name}{constraint}", identifier(&column.name)));
    }
    let (name, key) =
        (qualified(&table.name), column_list(table.key.iter().map(|&index| &table.columns[index])));
    let add = |kind| format!("ALTER TABLE {name} ADD {kind} ({key})");
    let after_load = match (table.key.is_empty(), may_have_null_key) {
        (true, _) => vec![],
        (false, false) => vec![add("PRIMARY KEY")],
        // An empty string has become NULL, which a unique constraint allows.
        (false, true) => vec![format!(
            "BEGIN EXECUTE IMMEDIATE {}; EXCEPTION WHEN OTHERS THEN IF SQLCODE NOT IN {NULL_IN_KEY} THEN RAISE; END IF; \
             EXECUTE IMMEDIATE {}; END;",
            literal(&add("PRIMARY KEY")),
            literal(&add("UNIQUE"))
        )],
    };
    TableScript {
        create: vec![format!("CREATE TABLE {name} ({})", list(definitions))],
        after_load,
        foreign_keys: vec![],
    }
}

pub fn type_name(column: &Column, is_key: bool) -> String {
    type_of(column, is_key.then_some(KEY_BYTES)).0
}

/// The type to create, and the values that it cannot hold. A key's column has `key_bytes`, and is no LOB.
fn type_of(column: &Column, key_bytes: Option<u32>) -> (String, Option<&'static str>) {
    let name = match (column.data_type, column.storage) {
        (DataType::Bool, _) => "NUMBER(1)".into(),
        (DataType::Int { bits, unsigned }, _) => {
            format!("NUMBER({})", (1_u128 << (bits.min(64) - u8::from(!unsigned))).ilog10() + 1)
        }
        (DataType::Float32, _) => "BINARY_FLOAT".into(),
        (DataType::Float64 | DataType::Dynamic { affinity: Affinity::Real }, _) => "BINARY_DOUBLE".into(),
        (DataType::Decimal { limits: Some((precision @ 1..=38, scale @ -84..=127)) }, _) => {
            format!("NUMBER({precision},{scale})")
        }
        (DataType::Decimal { .. }, _) => return ("NUMBER".into(), Some("numbers of more than 38 digits")),
        (DataType::Text { max_chars: Some(length @ 1..=INLINE_BYTES), padded }, _) => {
            let (name, bytes) = if padded && length <= CHAR_BYTES / 4 {
                ("CHAR", CHAR_BYTES)
            } else {
                ("VARCHAR2", INLINE_BYTES)
            };
            return (
                format!("{name}({length} CHAR)"),
                (length * 4 > bytes).then_some("text of more than 4000 bytes"),
            );
        }
        (
            DataType::Bytes,
            Storage::Sized { most: bytes @ 1..=RAW_BYTES, .. }
            | Storage::Fixed { bytes: bytes @ 1..=RAW_BYTES },
        ) => {
            format!("RAW({bytes})")
        }
        (DataType::Bytes, _) => match key_bytes {
            Some(bytes) => return (format!("RAW({})", bytes.min(RAW_BYTES)), Some("longer keys")),
            None => "BLOB".into(),
        },
        (DataType::Date, _) => "DATE".into(),
        (DataType::Timestamp { digits }, _) => format!("TIMESTAMP({digits})"),
        // No key can have an offset.
        (DataType::TimestampTz { digits }, _) => {
            format!("TIMESTAMP({digits}) WITH {}TIME ZONE", key_bytes.map_or("", |_| "LOCAL "))
        }
        // Oracle has no time of day, no UUID, and no interval of both months and days.
        (DataType::Time { .. }, _) => "VARCHAR2(20 CHAR)".into(),
        (DataType::Uuid, _) => "VARCHAR2(36 CHAR)".into(),
        (DataType::Interval, _) => "VARCHAR2(80 CHAR)".into(),
        (DataType::Text { .. } | DataType::Other { .. } | DataType::Dynamic { .. }, _) => match key_bytes {
            Some(bytes) => return (format!("VARCHAR2({bytes} BYTE)"), Some("longer keys")),
            None => "CLOB".into(),
        },
    };
    (name, None)
}
