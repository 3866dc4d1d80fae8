//! Tables for another engine's rows.

use db::sql::list;
use db::{Error, Result, Script, TableScript};
use trail::{Column, DataType, Storage, TableDef};

use crate::types::{Field, Kind};
use crate::wire::{Connection, identifier, qualified};

const MAX_NAME_CHARS: usize = 64;
/// An index takes 3072 bytes, and a character four.
const KEY_CHARS: u32 = 768;
/// A row takes 65,535 bytes, not counting its TEXT and BLOB columns.
const ROW_CHARS: u32 = 14_000;
const LONGEST_VARCHAR: u32 = 2000;

/// `room` is the most characters that it may take, and a key's column has to stay within that.
fn field(connection: &Connection, column: &Column, is_key: bool, room: u32) -> Field {
    let text = |length: Option<u32>| match length {
        Some(length) if length <= room => Kind::VarChar(length),
        _ if is_key => Kind::VarChar(room),
        _ => Kind::Text(4),
    };
    let kind = match column.data_type {
        DataType::Bool => Kind::Int { bits: 8, unsigned: false },
        DataType::Int { bits, unsigned } => Kind::Int { bits, unsigned },
        DataType::Float32 => Kind::Float { is_double: false, places: None },
        DataType::Float64 => Kind::Float { is_double: true, places: None },
        DataType::Decimal { limits: Some((precision, scale @ ..=30)) } => {
            let (whole, scale) = ((precision as i32 - scale).max(0) as u32, scale.max(0) as u32);
            Kind::Decimal((whole + scale).clamp(1, 65), scale)
        }
        DataType::Decimal { .. } => Kind::Decimal(65, 30),
        DataType::Text { max_chars, .. } => text(max_chars),
        DataType::Bytes => match column.storage {
            Storage::Fixed { bytes: bytes @ ..=255 } => Kind::Binary(bytes),
            _ if is_key => Kind::VarBinary(4 * room),
            _ => Kind::Blob(4),
        },
        DataType::Date => Kind::Date,
        DataType::Time { digits } => Kind::Time(digits.min(6)),
        DataType::Timestamp { digits } => Kind::DateTime(digits.min(6)),
        DataType::TimestampTz { digits } => Kind::Instant(digits.min(6)),
        DataType::Interval => text(Some(80)),
        DataType::Uuid => text(Some(36)),
        DataType::Other { .. } | DataType::Dynamic { .. } => text(None),
    };
    // Under these, texts that differ in case or in trailing spaces are different keys.
    let exact = if connection.is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
    let collation = if kind.has_collation() { exact.into() } else { String::new() };
    Field { collation, nullable: column.nullable && !is_key, ..Field::new(&column.name, kind) }
}

pub fn type_name(connection: &Connection, column: &Column, is_key: bool) -> String {
    field(connection, column, is_key, if is_key { KEY_CHARS / 3 } else { LONGEST_VARCHAR }).native()
}

/// The statement that provides a database, unless it is the session's own.
pub fn database(connection: &Connection, schema: &str) -> Option<String> {
    (schema != connection.config.database)
        .then(|| format!("CREATE DATABASE IF NOT EXISTS {}", identifier(schema)))
}

fn fields(connection: &Connection, table: &TableDef) -> Vec<Field> {
    let width = |field: &Field| match field.kind {
        Kind::VarChar(length) => length,
        Kind::VarBinary(length) | Kind::Binary(length) => length.div_ceil(4),
        _ => 8,
    };
    // The narrow columns of a key leave the rest of its room to the wide.
    let even = KEY_CHARS / table.key.len().max(1) as u32;
    let widths = table.key.iter().map(|&index| width(&field(connection, &table.columns[index], true, even)));
    let (wide, narrow): (Vec<_>, Vec<_>) = widths.partition(|&width| width == even);
    let share = KEY_CHARS.saturating_sub(narrow.iter().sum()) / wide.len().max(1) as u32;
    let mut left = ROW_CHARS;
    let place = |(index, column)| {
        let is_key = table.key.contains(&index);
        let field = field(connection, column, is_key, if is_key { share } else { left.min(LONGEST_VARCHAR) });
        left = left.saturating_sub(width(&field));
        field
    };
    table.columns.iter().enumerate().map(place).collect()
}

/// The key comes with the table: InnoDB keeps the rows in it, and would copy them all to add it.
pub fn script(connection: &Connection, tables: &[TableDef]) -> Result<Script> {
    let mut script = Script::default();
    for table in tables {
        let mut names = table.columns.iter().map(|column| &column.name).chain([&table.name.table]);
        if let Some(long) = names.find(|name| name.chars().count() > MAX_NAME_CHARS) {
            return Err(Error::fatal(format!(
                "the name {long} is longer than MySQL's {MAX_NAME_CHARS} characters"
            ))
            .with_hint("shorten it on the source, or leave the table out"));
        }
        let fields = fields(connection, table);
        for (field, column) in fields.iter().zip(&table.columns) {
            let is_typed = !matches!(column.data_type, DataType::Other { .. } | DataType::Dynamic { .. });
            let risk = mapping::column_risk(column, &field.column(column.id)).filter(|_| is_typed);
            let limit = |risk| {
                format!(
                    "{}.{} would stop at {risk}, which {} can hold",
                    table.name, column.name, column.native
                )
            };
            script.left_out.extend(risk.map(limit));
        }
        let declare = |field: &Field| {
            format!(
                "{} {}{}",
                identifier(&field.name),
                field.native(),
                if field.nullable { "" } else { " NOT NULL" }
            )
        };
        let key = list(table.key.iter().map(|&index| identifier(&fields[index].name)));
        let parts =
            fields.iter().map(declare).chain((!key.is_empty()).then(|| format!("PRIMARY KEY ({key})")));
        let create = format!(
            "CREATE TABLE {} ({}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
            qualified(&table.name),
            list(parts)
        );
        script.prelude.extend(database(connection, &table.name.schema));
        script.tables.push(TableScript { create: vec![create], ..TableScript::default() });
    }
    script.prelude.dedup();
    Ok(script)
}
