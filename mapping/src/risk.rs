//! Whether a column of one type can hold every value of another.

use trail::{Affinity, Column, DataType, Storage, Unit};

const MANY_DIGITS: &str = "numbers with more digits than the target has";
const FINE_FRACTIONS: &str = "finer fractions of a second";

/// As [`risk`], and minding how the two columns store their values.
pub fn column_risk(from: &Column, to: &Column) -> Option<&'static str> {
    let loses_empty = |column: &Column| matches!(column.storage, Storage::Sized { empty_is_null: true, .. });
    let may_be_empty =
        matches!(from.data_type, DataType::Text { .. } | DataType::Bytes) && !loses_empty(from);
    risk(from.data_type, to.data_type)
        .or_else(|| storage_risk(from, to))
        .or((from.nullable && !to.nullable).then_some("NULL"))
        .or((may_be_empty && loses_empty(to) && !to.nullable)
            .then_some("an empty string, which is NULL there"))
}

fn storage_risk(from: &Column, to: &Column) -> Option<&'static str> {
    let unless = |is_safe: bool, risk| (!is_safe).then_some(risk);
    match (from.storage, to.storage) {
        (one, other) if one == other => None,
        (Storage::Epoch, Storage::Lenient) => None,
        (_, Storage::Epoch) => Some("instants before 1970 or after 2038"),
        (Storage::Lenient | Storage::Epoch, _) => match (from.data_type, to.data_type) {
            (_, DataType::Text { .. } | DataType::Dynamic { .. } | DataType::Interval) => None,
            (DataType::Time { .. }, _) => Some("times that are negative or longer than a day"),
            _ => Some("zero dates"),
        },
        (_, Storage::Lenient) => {
            unless(matches!(to.data_type, DataType::Time { .. }), "dates that are infinite, BC or after 9999")
        }
        (_, Storage::Finite) => unless(
            matches!(from.data_type, DataType::Int { .. } | DataType::Bool)
                || matches!(from.storage, Storage::Significant { .. }),
            "NaN and infinities",
        ),
        (_, Storage::Sized { most, unit, .. }) => {
            let is_sized =
                matches!(from.data_type, DataType::Text { .. } | DataType::Bytes | DataType::Other { .. });
            unless(
                !is_sized || longest(from, unit).is_some_and(|length| length <= most.into()),
                "long values",
            )
        }
        (_, Storage::Fixed { .. }) => Some("values of another length"),
        (Storage::Significant { digits }, Storage::Significant { digits: more }) => {
            unless(digits <= more, MANY_DIGITS)
        }
        (_, Storage::Significant { digits }) => match from.data_type {
            DataType::Decimal { limits } => {
                unless(limits.is_some_and(|(precision, _)| precision <= digits.into()), MANY_DIGITS)
            }
            _ => unless(digits >= 20, MANY_DIGITS),
        },
        (_, Storage::Steps { per_minute }) => {
            let is_whole =
                matches!(from.data_type, DataType::Timestamp { digits: 0 }) && per_minute % 60 == 0;
            unless(is_whole || from.data_type == DataType::Date, FINE_FRACTIONS)
        }
        (Storage::DayTime { digits }, Storage::DayTime { digits: finer }) => {
            unless(digits <= finer, FINE_FRACTIONS)
        }
        (Storage::DayTime { digits }, Storage::Plain) => {
            unless(digits <= 6 || to.data_type != DataType::Interval, FINE_FRACTIONS)
        }
        (_, Storage::Months) => Some("intervals with days or a time"),
        (_, Storage::DayTime { .. }) => Some("intervals with months"),
        (_, Storage::Plain | Storage::Offset | Storage::Trimmed) => None,
    }
}

/// The most units that a text or bytes of the column can have.
fn longest(column: &Column, unit: Unit) -> Option<u64> {
    let (length, own) = match (column.storage, column.data_type) {
        (Storage::Sized { most, unit, .. }, _) => (most, unit),
        (Storage::Fixed { bytes }, _) => (bytes, Unit::Bytes),
        (_, DataType::Text { max_chars, .. }) => (max_chars?, Unit::Chars),
        _ => return None,
    };
    let growth = match (own, unit) {
        (Unit::Chars, Unit::Bytes) => 4,
        (Unit::Utf16, Unit::Bytes) => 3,
        (Unit::Chars, Unit::Utf16) => 2,
        _ => 1,
    };
    Some(u64::from(length) * growth)
}

/// Which values of `from` would stop a replicat that writes them to `to`, if any would.
pub fn risk(from: DataType, to: DataType) -> Option<&'static str> {
    use DataType::*;
    let unless = |is_safe: bool, risk| (!is_safe).then_some(risk);
    match (from, to) {
        _ if from == to => None,
        (_, Dynamic { affinity: Affinity::None | Affinity::Text }) => None,
        (Text { .. } | Other { .. } | Dynamic { .. }, Dynamic { .. }) => {
            Some("text that SQLite would turn into a number")
        }
        (Dynamic { .. }, _) => Some("values of another kind, which SQLite allows in any column"),
        (Int { bits, .. }, Float64 | Dynamic { affinity: Affinity::Real }) => {
            unless(bits <= 32, "integers of more than 15 digits")
        }
        (Decimal { limits: Some((..=18, 0)) }, Dynamic { affinity: Affinity::Numeric }) => None,
        (Decimal { limits }, Float64 | Dynamic { .. }) => {
            unless(matches!(limits, Some((..=15, _))), "numbers of more than 15 digits")
        }
        (_, Dynamic { .. })
        | (Float32, Float64)
        | (Bool, Int { .. } | Decimal { limits: None | Some((_, 0)) })
        | (Uuid, Text { max_chars: Some(36..), .. })
        | (Time { .. }, Text { max_chars: Some(20..), .. })
        | (Interval, Text { max_chars: Some(80..), .. })
        | (Text { .. }, Bytes)
        | (Time { digits: ..=6 }, Interval)
        | (Date, Timestamp { .. }) => None,
        (Int { .. } | Decimal { .. } | Float32 | Float64, Decimal { limits: None }) => None,
        (Int { bits, unsigned }, Int { bits: wider, unsigned: false }) => {
            unless(bits + u8::from(unsigned) <= wider, "large integers")
        }
        (Int { bits, unsigned: true }, Int { bits: wider, unsigned: true }) => {
            unless(bits <= wider, "large integers")
        }
        (Int { bits, unsigned }, Decimal { limits: Some((precision, scale)) }) => {
            unless(scale >= 0 && precision as i32 - scale > digits_within(bits, unsigned), "large integers")
        }
        (Decimal { limits: Some((precision, scale @ ..=0)) }, Int { bits, unsigned: false }) => {
            unless(precision as i32 - scale <= digits_within(bits, false), "large integers")
        }
        (Decimal { limits: Some((precision, scale)) }, Decimal { limits: Some((wider, finer)) }) => {
            unless(scale <= finer && precision as i32 - scale <= wider as i32 - finer, MANY_DIGITS)
        }
        (Bytes, _) => Some("all values"),
        (_, Text { max_chars: None, .. }) => None,
        (Text { max_chars: Some(length), .. }, Text { max_chars: Some(longer), .. }) => {
            unless(length <= longer, "long text")
        }
        (_, Text { .. }) => Some("long text"),
        (Time { digits }, Time { digits: finer })
        | (Timestamp { digits }, Timestamp { digits: finer })
        | (TimestampTz { digits }, TimestampTz { digits: finer }) => unless(digits <= finer, FINE_FRACTIONS),
        _ => Some("values that do not convert exactly"),
    }
}

/// An integer of these bits holds every number of this many digits, and some of one more.
fn digits_within(bits: u8, unsigned: bool) -> i32 {
    (i32::from(bits) - i32::from(!unsigned)) * 3 / 10
}
