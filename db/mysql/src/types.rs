//! MySQL's column types, and the neutral ones that they are.

use db::sql::joined;
use serde::{Deserialize, Serialize};
use trail::{Column, DataType, Storage, Unit};

use crate::lexer::{Mode, Token, Words, tokens};
use crate::wire::literal;

/// The comment that marks a DATETIME as holding instants, for which a TIMESTAMP has too few years.
pub const INSTANT_MARK: &str = "UTC";
const SIZES: [&str; 4] = ["tiny", "", "medium", "long"];
const INTEGERS: [(u8, &str); 5] =
    [(8, "tinyint"), (16, "smallint"), (24, "mediumint"), (32, "int"), (64, "bigint")];
const SHAPES: &str = "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection";

/// Trails store it, as part of a table's stamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Int {
        bits: u8,
        unsigned: bool,
    },
    Bit(u8),
    Year,
    /// With the digits and decimal places to which the server rounds, if it does.
    Float {
        is_double: bool,
        places: Option<(u32, u32)>,
    },
    Decimal(u32, u32),
    Char(u32),
    VarChar(u32),
    /// With the number of bytes that its length takes, as for `Blob`.
    Text(u8),
    Binary(u32),
    VarBinary(u32),
    Blob(u8),
    Enum(Vec<String>),
    Set(Vec<String>),
    Date,
    Time(u8),
    DateTime(u8),
    Instant(u8),
    Timestamp(u8),
    Json,
    Uuid,
    /// With its version, 4 or 6.
    Inet(u8),
    /// A shape or a vector, as the bytes that the server keeps.
    Opaque(String),
    /// One that the server can spell as text, and whose form in the log is not known.
    Unlogged(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
    /// Empty unless it holds text.
    pub collation: String,
    pub nullable: bool,
    pub is_computed: bool,
}

impl Kind {
    /// Reads the catalog's spelling.
    pub fn of(spelled: &str) -> Kind {
        let tokens: Vec<_> = tokens(spelled, Mode::default()).collect();
        let mut words = Words(&tokens);
        // MariaDB notes the forms that it keeps from before its version 10.1 in a comment.
        let kind = Kind::parse(&mut words).filter(|_| words.0.is_empty() && !spelled.ends_with("*/"));
        kind.unwrap_or_else(|| Kind::Unlogged(spelled.into()))
    }

    pub fn parse(words: &mut Words<'_>) -> Option<Kind> {
        let (name, mut numbers, mut labels) =
            (words.name()?.to_ascii_lowercase(), Vec::<u32>::new(), Vec::new());
        if words.symbol('(') {
            while !words.symbol(')') {
                match words.0.split_off_first()? {
                    Token::Word(number) => numbers.push(number.parse().ok()?),
                    Token::Text(label) => labels.push(label.trim_end_matches(' ').to_owned()),
                    Token::Symbol(',') => {}
                    _ => return None,
                }
            }
        }
        let mut unsigned = false;
        while words.eat_any(&["UNSIGNED", "ZEROFILL"]) {
            unsigned = true;
        }
        let (first, second) = (numbers.first().copied(), numbers.get(1).copied());
        let digits = first.unwrap_or(0).min(6) as u8;
        let size =
            |kind| Some(SIZES.iter().position(|size| name.strip_suffix(kind) == Some(size))? as u8 + 1);
        Some(match name.as_str() {
            "integer" => Kind::Int { bits: 32, unsigned },
            "bool" | "boolean" => Kind::Int { bits: 8, unsigned },
            _ if let Some(&(bits, _)) = INTEGERS.iter().find(|own| own.1 == name) => {
                Kind::Int { bits, unsigned }
            }
            "bit" => Kind::Bit(first.unwrap_or(1).min(64) as u8),
            "year" if first != Some(2) => Kind::Year,
            "float" | "double" if numbers.len() != 1 => {
                Kind::Float { is_double: name == "double", places: first.zip(second) }
            }
            "decimal" | "numeric" => Kind::Decimal(first.unwrap_or(10), second.unwrap_or(0)),
            "char" => Kind::Char(first.unwrap_or(1)),
            "varchar" => Kind::VarChar(first?),
            "binary" => Kind::Binary(first.unwrap_or(1)),
            "varbinary" => Kind::VarBinary(first?),
            _ if let Some(size) = size("text").filter(|_| first.is_none()) => Kind::Text(size),
            _ if let Some(size) = size("blob").filter(|_| first.is_none()) => Kind::Blob(size),
            "enum" => Kind::Enum(labels),
            "set" => Kind::Set(labels),
            "date" => Kind::Date,
            "time" => Kind::Time(digits),
            "datetime" => Kind::DateTime(digits),
            "timestamp" => Kind::Timestamp(digits),
            "json" => Kind::Json,
            "uuid" => Kind::Uuid,
            "inet4" => Kind::Inet(4),
            "inet6" => Kind::Inet(6),
            "vector" => Kind::Opaque(format!("vector({})", first?)),
            _ if SHAPES.split(' ').any(|shape| shape == name) => Kind::Opaque(name),
            _ => return None,
        })
    }

    pub fn has_collation(&self) -> bool {
        matches!(self, Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_) | Kind::Enum(_) | Kind::Set(_))
    }

    fn spelled(&self) -> String {
        let labels = |labels: &[String]| joined(labels.iter().map(|label| literal(label)), ",");
        let size = |bytes: u8| SIZES[usize::from(bytes.clamp(1, 4)) - 1];
        match *self {
            Kind::Int { bits, unsigned } => {
                let name = INTEGERS.iter().find(|own| own.0 >= bits).map_or("bigint", |own| own.1);
                format!("{name}{}", if unsigned { " unsigned" } else { "" })
            }
            Kind::Bit(bits) => format!("bit({bits})"),
            Kind::Year => "year".into(),
            Kind::Float { is_double, places } => {
                let places = places.map_or(String::new(), |(digits, places)| format!("({digits},{places})"));
                format!("{}{places}", if is_double { "double" } else { "float" })
            }
            Kind::Decimal(precision, scale) => format!("decimal({precision},{scale})"),
            Kind::Char(length) => format!("char({length})"),
            Kind::VarChar(length) => format!("varchar({length})"),
            Kind::Text(bytes) => format!("{}text", size(bytes)),
            Kind::Binary(length) => format!("binary({length})"),
            Kind::VarBinary(length) => format!("varbinary({length})"),
            Kind::Blob(bytes) => format!("{}blob", size(bytes)),
            Kind::Enum(ref own) => format!("enum({})", labels(own)),
            Kind::Set(ref own) => format!("set({})", labels(own)),
            Kind::Date => "date".into(),
            Kind::Time(digits) => format!("time({digits})"),
            Kind::DateTime(digits) => format!("datetime({digits})"),
            Kind::Instant(digits) => format!("datetime({digits}) COMMENT '{INSTANT_MARK}'"),
            Kind::Timestamp(digits) => format!("timestamp({digits})"),
            Kind::Json => "json".into(),
            Kind::Uuid => "uuid".into(),
            Kind::Inet(version) => format!("inet{version}"),
            Kind::Opaque(ref name) | Kind::Unlogged(ref name) => name.clone(),
        }
    }
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Kind) -> Field {
        Field { name: name.into(), kind, collation: String::new(), nullable: true, is_computed: false }
    }

    pub fn character_set(&self) -> &str {
        match self.collation.split('_').next().unwrap_or_default() {
            "utf8" => "utf8mb3",
            name => name,
        }
    }

    /// Whether it can hold bytes that stand for no character. The server's latin1 has one for each.
    pub fn may_be_undefined(&self) -> bool {
        !self.collation.is_empty()
            && !["utf", "ucs2", "latin1"].iter().any(|set| self.collation.starts_with(set))
    }

    /// The type, as a column is declared with it.
    pub fn native(&self) -> String {
        match self.collation.as_str() {
            "" => self.kind.spelled(),
            collation => format!("{} COLLATE {collation}", self.kind.spelled()),
        }
    }

    pub fn column(&self, id: u32) -> Column {
        let text = |length| DataType::Text { max_chars: Some(length), padded: false };
        let sized = |most, unit| Storage::Sized { most, unit, empty_is_null: false };
        let most = |bytes: u8| u32::MAX >> (32 - 8 * bytes.clamp(1, 4));
        let (data_type, storage) = match self.kind {
            Kind::Int { bits, unsigned } => (DataType::Int { bits, unsigned }, Storage::Plain),
            Kind::Bit(bits) => (DataType::Int { bits, unsigned: true }, Storage::Plain),
            Kind::Year => (DataType::Int { bits: 16, unsigned: false }, Storage::Plain),
            Kind::Float { is_double: false, .. } => (DataType::Float32, Storage::Finite),
            Kind::Float { .. } => (DataType::Float64, Storage::Finite),
            Kind::Decimal(precision, scale) => {
                (DataType::Decimal { limits: Some((precision, scale as i32)) }, Storage::Finite)
            }
            Kind::Char(length) => (text(length), Storage::Trimmed),
            Kind::VarChar(length) => (text(length), Storage::Plain),
            Kind::Text(4..) | Kind::Enum(_) | Kind::Set(_) => (DataType::TEXT, Storage::Plain),
            Kind::Text(bytes) if self.collation.starts_with("utf8") => {
                (DataType::TEXT, sized(most(bytes), Unit::Bytes))
            }
            Kind::Text(bytes) => (DataType::TEXT, sized(most(bytes), Unit::Chars)),
            Kind::Binary(bytes) => (DataType::Bytes, Storage::Fixed { bytes }),
            Kind::VarBinary(length) => (DataType::Bytes, sized(length, Unit::Bytes)),
            Kind::Blob(4..) | Kind::Opaque(_) => (DataType::Bytes, Storage::Plain),
            Kind::Blob(bytes) => (DataType::Bytes, sized(most(bytes), Unit::Bytes)),
            Kind::Date => (DataType::Date, Storage::Lenient),
            Kind::Time(digits) => (DataType::Time { digits }, Storage::Lenient),
            Kind::DateTime(digits) => (DataType::Timestamp { digits }, Storage::Lenient),
            Kind::Instant(digits) => (DataType::TimestampTz { digits }, Storage::Lenient),
            Kind::Timestamp(digits) => (DataType::TimestampTz { digits }, Storage::Epoch),
            Kind::Uuid => (DataType::Uuid, Storage::Plain),
            Kind::Json | Kind::Inet(_) => (DataType::Other { limited: false }, Storage::Plain),
            Kind::Unlogged(_) => (DataType::Other { limited: true }, Storage::Plain),
        };
        Column {
            id,
            name: self.name.clone(),
            data_type,
            native: self.native(),
            nullable: self.nullable,
            storage,
        }
    }
}

/// The numbers by which results and the log name types.
pub mod id {
    pub const TINY: u8 = 1;
    pub const SHORT: u8 = 2;
    pub const LONG: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const DOUBLE: u8 = 5;
    pub const TIMESTAMP: u8 = 7;
    pub const LONGLONG: u8 = 8;
    pub const INT24: u8 = 9;
    pub const DATE: u8 = 10;
    pub const TIME: u8 = 11;
    pub const DATETIME: u8 = 12;
    pub const YEAR: u8 = 13;
    pub const VARCHAR: u8 = 15;
    pub const BIT: u8 = 16;
    pub const TIMESTAMP2: u8 = 17;
    pub const DATETIME2: u8 = 18;
    pub const TIME2: u8 = 19;
    pub const VECTOR: u8 = 242;
    pub const JSON: u8 = 245;
    pub const DECIMAL: u8 = 246;
    pub const ENUM: u8 = 247;
    pub const SET: u8 = 248;
    pub const BLOB: u8 = 252;
    pub const STRING: u8 = 254;
    pub const GEOMETRY: u8 = 255;

    /// The bits of an integer type.
    pub fn bits(id: u8) -> Option<u8> {
        [(TINY, 8), (SHORT, 16), (INT24, 24), (LONG, 32), (LONGLONG, 64)]
            .iter()
            .find(|own| own.0 == id)
            .map(|own| own.1)
    }
}

/// Each integer has one form.
#[inline]
pub fn unsigned(number: u64) -> trail::Value<'static> {
    i64::try_from(number).map_or(trail::Value::UInt(number), trail::Value::Int)
}

#[inline]
pub fn nanos(hours: u64, minutes: u64, seconds: u64, micros: u64) -> i64 {
    (((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + micros).wrapping_mul(1000) as i64
}

/// A date and time as a column of this kind holds it.
#[inline]
pub fn moment(kind: &Kind, date: trail::Date, nanos: i64) -> trail::Value<'static> {
    match kind {
        Kind::Date => trail::Value::Date(date),
        Kind::Instant(_) | Kind::Timestamp(_) => trail::Value::TimestampTz { date, nanos, offset: 0 },
        _ => trail::Value::Timestamp { date, nanos },
    }
}
