//! Whether a column of one type can hold every value of another.

use trail::{Affinity, DataType};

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
        | (Bool, Int { .. })
        | (Text { .. }, Bytes)
        | (Date, Timestamp { .. }) => None,
        (Int { .. } | Decimal { .. } | Float32 | Float64, Decimal { limits: None }) => None,
        (Int { bits, unsigned }, Int { bits: wider, unsigned: false }) => {
            unless(bits + u8::from(unsigned) <= wider, "large integers")
        }
        (Int { bits, .. }, Decimal { limits: Some((precision, scale)) }) => {
            unless(scale >= 0 && precision as i32 - scale > i32::from(bits) * 3 / 10, "large integers")
        }
        (Decimal { limits: Some((precision, scale)) }, Decimal { limits: Some((wider, finer)) }) => unless(
            scale <= finer && precision as i32 - scale <= wider as i32 - finer,
            "numbers with more digits than the target has",
        ),
        (Bytes, _) => Some("all values"),
        (_, Text { max_chars: None, .. }) => None,
        (Text { max_chars: Some(length), .. }, Text { max_chars: Some(longer), .. }) => {
            unless(length <= longer, "long text")
        }
        (_, Text { .. }) => Some("long text"),
        (Time { digits }, Time { digits: finer })
        | (Timestamp { digits }, Timestamp { digits: finer })
        | (TimestampTz { digits }, TimestampTz { digits: finer }) => {
            unless(digits <= finer, "finer fractions of a second")
        }
        _ => Some("values that do not convert exactly"),
    }
}
