//! Turns a value into what a column of another type will hold, or says why it cannot.
//!
//! Databases round, cut and reinterpret what they are given without a word. So values are converted
//! here, where that is an error, and reach the target already in the form that it stores.

use trail::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND, to_utc};
use trail::{Affinity, DataType, Interval, Value, text};

use crate::number;

pub type Fitted<T = ()> = Result<T, &'static str>;

pub const ROUNDED: &str = "it would be rounded";
pub const OUT_OF_RANGE: &str = "it is out of range";
pub const OTHER_KIND: &str = "it is another kind of value";
pub const TOO_LONG: &str = "it is too long";
pub const NOT_TEXT: &str = "it is not UTF-8 text";
const ZONE: &str = "its time zone would be lost";
const NO_ZONE: &str = "it has no time zone";
const RESPELLED: &str = "SQLite would store it as a number, spelled differently";

/// Appends the cell that `value` becomes in a column of type `to`.
pub fn fit(value: Value<'_>, to: DataType, out: &mut Vec<u8>) -> Fitted {
    let fitted = match (to, value) {
        (_, Value::Null | Value::Absent) => value,
        (DataType::Bool, Value::Text(b"true" | b"false")) => Value::Bool(value == Value::Text(b"true")),
        (DataType::Bool, _) => match number::integer(value)? {
            number @ (0 | 1) => Value::Bool(number == 1),
            _ => return Err(OUT_OF_RANGE),
        },
        (DataType::Int { bits, unsigned }, _) => integer(value, bits, unsigned)?,
        (DataType::Float32, _) => Value::F32(number::float32(value)?),
        (DataType::Float64, _) => Value::F64(number::float64(value)?),
        (DataType::Decimal { limits }, _) => return number::decimal(value, limits, out),
        (DataType::Text { max_chars, padded }, _) => return characters(value, max_chars, padded, out),
        (DataType::Other { .. }, _) => return characters(value, None, false, out),
        (DataType::Bytes, Value::Bytes(bytes) | Value::Text(bytes)) => Value::Bytes(bytes),
        (DataType::Uuid, Value::Uuid(_)) => value,
        (DataType::Uuid, Value::Text(text)) => text::uuid(text).ok_or(OTHER_KIND)?,
        (DataType::Uuid, Value::Bytes(bytes)) => Value::Uuid(bytes.try_into().map_err(|_| OTHER_KIND)?),
        (DataType::Bytes | DataType::Uuid, _) => return Err(OTHER_KIND),
        (DataType::Dynamic { affinity }, _) => return dynamic(value, affinity, out),
        _ => temporal(value, to)?,
    };
    fitted.encode(out);
    Ok(())
}

fn integer(value: Value<'_>, bits: u8, unsigned: bool) -> Fitted<Value<'static>> {
    let span = 1_i128 << bits.min(64);
    let range = if unsigned { 0..span } else { -span / 2..span / 2 };
    let number = Some(number::integer(value)?).filter(|number| range.contains(number)).ok_or(OUT_OF_RANGE)?;
    Ok(i64::try_from(number).map_or(Value::UInt(number as u64), Value::Int))
}

/// Appends any value as a text cell.
fn spelled(value: Value<'_>, out: &mut Vec<u8>) {
    // The text is built at the end of `out` and its cell put in its place, to spare an allocation.
    let start = out.len();
    value.write_text(out);
    let mut short = [0; 64];
    match short.get_mut(..out.len() - start) {
        Some(short) => {
            short.copy_from_slice(&out[start..]);
            out.truncate(start);
            Value::Text(short).encode(out);
        }
        None => Value::Text(&out.split_off(start)).encode(out),
    }
}

fn characters(value: Value<'_>, max_chars: Option<u32>, padded: bool, out: &mut Vec<u8>) -> Fitted {
    let mut formatted = Vec::new();
    let bytes = match value {
        Value::Text(text) => text,
        Value::Bytes(_) => return Err(OTHER_KIND),
        _ => {
            value.write_text(&mut formatted);
            &formatted
        }
    };
    let text = str::from_utf8(bytes).map_err(|_| NOT_TEXT)?;
    match max_chars.map(|most| (most as usize).checked_sub(text.chars().count())) {
        Some(None) => return Err(TOO_LONG),
        Some(Some(room @ 1..)) if padded => {
            Value::Text((text.to_owned() + &" ".repeat(room)).as_bytes()).encode(out)
        }
        _ => Value::Text(bytes).encode(out),
    }
    Ok(())
}

/// The nanoseconds, if this many decimal places of a second hold them.
pub fn whole(nanos: i64, digits: u8) -> Fitted<i64> {
    if nanos % 10_i64.pow(9 - u32::from(digits.min(9))) == 0 { Ok(nanos) } else { Err(ROUNDED) }
}

pub fn temporal(value: Value<'_>, to: DataType) -> Fitted<Value<'static>> {
    let parsed = match (value, to) {
        (Value::Text(text), DataType::Time { .. }) => text::time(text),
        (Value::Text(text), DataType::Interval) => text::interval(text),
        (Value::Text(text), _) => text::timestamp(text).or_else(|| text::date(text)),
        _ => Some(value),
    };
    let (date, nanos, offset) = match (parsed.ok_or(OTHER_KIND)?, to) {
        (Value::Time(nanos @ 0..=NANOS_PER_DAY), DataType::Time { digits }) => {
            return whole(nanos, digits).map(Value::Time);
        }
        (Value::Time(_), DataType::Time { .. }) => return Err(OUT_OF_RANGE),
        (_, DataType::Time { .. }) => return Err(OTHER_KIND),
        (Value::Infinity { negative }, _) => return Ok(Value::Infinity { negative }),
        (Value::Interval(span), DataType::Interval) => {
            return whole(span.nanos.into(), 6).map(|_| Value::Interval(span));
        }
        (Value::Time(nanos), DataType::Interval) => {
            let (seconds, nanos) = (nanos / NANOS_PER_SECOND, whole(nanos % NANOS_PER_SECOND, 6)? as i32);
            return Ok(Value::Interval(Interval { seconds, nanos, ..Interval::default() }));
        }
        (Value::Date(date), _) => (date, 0, None),
        (Value::Timestamp { date, nanos }, _) => (date, nanos, None),
        (Value::TimestampTz { date, nanos, offset }, _) => (date, nanos, Some(offset)),
        _ => return Err(OTHER_KIND),
    };
    match (to, offset) {
        _ if date.to_days().is_none() => Err("no calendar has that date"),
        (DataType::Date | DataType::Timestamp { .. }, Some(_)) => Err(ZONE),
        (DataType::Date, None) => (nanos == 0).then_some(Value::Date(date)).ok_or(ROUNDED),
        (DataType::Timestamp { digits }, None) => Ok(Value::Timestamp { date, nanos: whole(nanos, digits)? }),
        // SQLite's own date functions write UTC without saying so. A typed source has no such rule.
        (DataType::TimestampTz { .. }, None) if !matches!(value, Value::Text(_)) => Err(NO_ZONE),
        (DataType::TimestampTz { digits }, offset) => {
            let (date, nanos) =
                to_utc(date, whole(nanos, digits)?, offset.unwrap_or(0)).ok_or(OUT_OF_RANGE)?;
            Ok(Value::TimestampTz { date, nanos, offset: 0 })
        }
        _ => Err(OTHER_KIND),
    }
}

/// Whether SQLite's numeric affinities would turn this text into a number.
fn looks_numeric(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.iter().all(|byte| b"0123456789+-.eE".contains(byte))
        && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}

fn dynamic(value: Value<'_>, affinity: Affinity, out: &mut Vec<u8>) -> Fitted {
    let is_numeric = matches!(affinity, Affinity::Numeric | Affinity::Real);
    let stored = match value {
        Value::Bool(truth) => return dynamic(Value::Int(truth.into()), affinity, out),
        Value::Text(text) if is_numeric && looks_numeric(text) => {
            Some(as_number(value, affinity).map_err(|_| RESPELLED)?)
        }
        Value::Text(_) | Value::Bytes(_) => Some(value),
        _ if affinity == Affinity::Text => None,
        // SQLite stores NaN as NULL, so it travels as text.
        Value::F32(_) | Value::F64(_) | Value::BigDecimal(b"NaN") if number::float64(value)?.is_nan() => None,
        Value::F32(_) | Value::F64(_) | Value::Int(_) => Some(as_number(value, affinity)?),
        Value::UInt(_) | Value::Decimal { .. } | Value::BigDecimal(_) if is_numeric => {
            Some(as_number(value, affinity)?)
        }
        _ => None,
    };
    match stored {
        Some(stored) => stored.encode(out),
        None => spelled(value, out),
    }
    Ok(())
}

/// The integer or float that a column of this affinity keeps.
fn as_number(value: Value<'_>, affinity: Affinity) -> Fitted<Value<'static>> {
    match (value, affinity) {
        (Value::Int(number), Affinity::None | Affinity::Numeric) => return Ok(Value::Int(number)),
        (Value::F32(_) | Value::F64(_), _) | (_, Affinity::Real) => {}
        _ => {
            if let Ok(whole) = integer(value, 64, false) {
                return Ok(whole);
            }
        }
    }
    let float = number::float64(value)?;
    let is_whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    Ok(match affinity {
        Affinity::Numeric if is_whole => Value::Int(float as i64),
        // A REAL column stores whole numbers as integers, which have one zero.
        Affinity::Real if float == 0.0 => Value::F64(0.0),
        _ => Value::F64(float),
    })
}
