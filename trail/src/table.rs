//! Table definitions in one neutral type system.
//!
//! A trail stores them as JSON, so the names of these fields and variants are part of the format.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Cells, Value};

/// The source's own number for a table, which outlives a rename.
pub type TableId = u32;

/// A table's name exactly as its database spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    pub schema: String,
    pub table: String,
}

impl TableName {
    pub fn new(schema: impl Into<String>, table: impl Into<String>) -> Self {
        TableName { schema: schema.into(), table: table.into() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableDef {
    pub id: TableId,
    pub name: TableName,
    /// The stored columns, in the order of a row's cells.
    pub columns: Vec<Column>,
    /// Columns that the database computes from the others. Rows do not hold them.
    pub computed: Vec<Column>,
    /// Indexes into `columns` that identify a row after every single change. Empty when none do.
    pub key: Vec<usize>,
    pub before_image: BeforeImage,
}

impl TableDef {
    /// The row's key for a message, such as `id = 7`. Without a key, all of it.
    pub fn name_row(&self, row: &[u8]) -> String {
        let is_named = |column: &Column| {
            self.key.is_empty() || self.key.iter().any(|&index| self.columns[index].id == column.id)
        };
        let key = self.values(row).filter(|(column, _)| is_named(column));
        key.map(|(column, value)| format!("{} = {value}", column.name)).collect::<Vec<_>>().join(", ")
    }

    /// A row as an object. Most readers of JSON turn a number into a double, so only the integers that survive
    /// that are numbers.
    pub fn json_of(&self, row: &[u8]) -> serde_json::Value {
        let json = |value| match value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(truth) => truth.into(),
            Value::Int(number) if number.unsigned_abs() <= 1 << 53 => number.into(),
            _ => {
                let mut text = Vec::new();
                value.write_text(&mut text);
                String::from_utf8(text).map_or_else(
                    |text| serde_json::json!({ "hex": hex::encode(text.as_bytes()) }),
                    Into::into,
                )
            }
        };
        self.values(row)
            .map(|(column, value)| (column.name.clone(), json(value)))
            .collect::<serde_json::Map<_, _>>()
            .into()
    }

    /// The indexes of the columns that are not tokens, which come last.
    pub fn data_columns(&self) -> std::ops::Range<usize> {
        0..self.columns.partition_point(|column| !column.is_token())
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.key.iter().all(|&column| column < self.columns.len())
    }

    /// A table with no id and no key, such as a query's result.
    pub fn of_columns(name: TableName, columns: Vec<Column>) -> TableDef {
        TableDef { id: 0, name, columns, computed: vec![], key: vec![], before_image: BeforeImage::Key }
    }

    /// A row's columns and values, without those that are absent.
    pub fn values<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = (&'a Column, Value<'a>)> {
        named_values(self.columns.iter(), row)
    }
}

/// Pairs a row's values with `columns`, and leaves out those that are absent.
pub fn named_values<'a>(
    columns: impl Iterator<Item = &'a Column>,
    row: &'a [u8],
) -> impl Iterator<Item = (&'a Column, Value<'a>)> {
    let mut cells = Cells::new(row);
    columns.zip(std::iter::from_fn(move || cells.value().ok())).filter(|(_, value)| *value != Value::Absent)
}

/// What updates and deletes say of the old row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeforeImage {
    Key,
    /// The key, and the columns that an update changes. Its new row has no others either.
    Changed,
    Full,
}

impl Column {
    /// The id of a column that holds what TOKENS stored with a record, and is not part of the table.
    pub const TOKEN: u32 = u32::MAX;

    /// The name of the token in which a source that is asked to gives each row's address.
    pub const ROW_ID: &str = "$ROWID";

    pub fn is_token(&self) -> bool {
        self.id == Column::TOKEN
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    /// The source's own number for the column.
    pub id: u32,
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// The type as the database spells it.
    pub native: String,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "Storage::is_plain")]
    pub storage: Storage,
}

/// How a column keeps its values, where its [`DataType`] does not say it all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Storage {
    #[default]
    Plain,
    /// Text or bytes of at most this many units. A padded text is padded to them.
    Sized { most: u32, unit: Unit, empty_is_null: bool },
    /// Bytes of exactly this length.
    Fixed { bytes: u32 },
    /// A decimal of at most this many significant digits, without trailing zeros in its fraction.
    Significant { digits: u8 },
    /// A timestamp that counts in this many steps a minute, each shown to the nearest millisecond.
    Steps { per_minute: u32 },
    /// A timestamp with a time zone that keeps its offset, in whole minutes. Any other is in UTC.
    Offset,
    /// An interval of years and months.
    Months,
    /// An interval of days and less than a day's time, both with one sign.
    DayTime { digits: u8 },
}

impl Storage {
    pub fn is_plain(&self) -> bool {
        *self == Storage::Plain
    }
}

/// What a length counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Chars,
    /// Of a text, its bytes in UTF-8.
    Bytes,
    Utf16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DataType {
    Bool,
    Int {
        bits: u8,
        unsigned: bool,
    },
    Float32,
    Float64,
    /// `limits` is the precision and the scale.
    Decimal {
        limits: Option<(u32, i32)>,
    },
    Text {
        max_chars: Option<u32>,
        padded: bool,
    },
    Bytes,
    Date,
    /// `digits` counts the decimal places of a second.
    Time {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    TimestampTz {
        digits: u8,
    },
    Interval,
    Uuid,
    /// No neutral form: values travel as the source's text. `limited` marks a type whose modifier
    /// makes the database round or cut what it is given.
    Other {
        limited: bool,
    },
    /// A SQLite column, which may hold an integer, float, text or blob in any row.
    Dynamic {
        affinity: Affinity,
    },
}

impl DataType {
    pub const BIGINT: DataType = DataType::Int { bits: 64, unsigned: false };
    pub const DECIMAL: DataType = DataType::Decimal { limits: None };
    pub const TEXT: DataType = DataType::Text { max_chars: None, padded: false };
}

/// What SQLite turns a value into when it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Affinity {
    None,
    Text,
    /// INTEGER and NUMERIC affinity, which store alike.
    Numeric,
    Real,
}

impl Affinity {
    /// That of a declared type: SQLite's rules, in its order.
    pub fn of(declared: &str, is_strict: bool) -> Affinity {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match () {
            () if has(&["INT"]) => Affinity::Numeric,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
            () if has(&["BLOB"]) || declared.is_empty() || (is_strict && declared == "ANY") => Affinity::None,
            () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
            () => Affinity::Numeric,
        }
    }
}
