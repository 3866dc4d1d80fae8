//! Fits a value to a column: to its type, and then to the way in which it stores that type.

use trail::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND};
use trail::{Cells, Column, DataType, Date, Interval, Storage, Unit, Value, text};

use crate::fit::{Fitted, NOT_TEXT, OTHER_KIND, OUT_OF_RANGE, ROUNDED, TOO_LONG, fit, temporal, whole};

const NANOS_PER_MILLI: i64 = 1_000_000;
const MILLIS_PER_MINUTE: i64 = 60_000;
const LONGEST_TIME: u64 = 839 * 3600 * NANOS_PER_SECOND as u64 - 1;
const NOT_FINITE: &str = "it is not a finite number";

/// Whether `to` stores every cell of `from` as it is.
pub fn is_stored_alike(from: &Column, to: &Column) -> bool {
    let is_narrower = match from.storage {
        Storage::Sized { .. } => !matches!(from.data_type, DataType::Text { padded: true, .. }),
        Storage::Fixed { .. } | Storage::Significant { .. } | Storage::Steps { .. } | Storage::Months => true,
        Storage::Trimmed | Storage::Finite => true,
        Storage::Plain | Storage::Offset | Storage::DayTime { .. } | Storage::Lenient | Storage::Epoch => {
            false
        }
    };
    from.data_type == to.data_type && (from.storage == to.storage || (is_narrower && to.storage.is_plain()))
}

/// Appends the cell that `value` becomes in the column. After an error, `out` is as it was.
pub fn store(value: Value<'_>, to: &Column, out: &mut Vec<u8>) -> Fitted {
    let start = out.len();
    match (to.storage, value) {
        (Storage::Plain, _) | (_, Value::Null | Value::Absent) => fit(value, to.data_type, out),
        _ => store_narrowly(value, to, out).inspect_err(|_| out.truncate(start)),
    }
}

fn store_narrowly(value: Value<'_>, to: &Column, out: &mut Vec<u8>) -> Fitted {
    let start = out.len();
    let stored = match to.storage {
        Storage::Sized { empty_is_null: true, .. } if matches!(value, Value::Text([]) | Value::Bytes([])) => {
            Value::Null
        }
        Storage::Sized { most, unit, .. } => return sized(value, to.data_type, most as usize, unit, out),
        Storage::Significant { digits } => return significant(value, digits.into(), out),
        Storage::Months | Storage::DayTime { .. } => interval(value, to.storage)?,
        Storage::Lenient | Storage::Epoch => lenient(value, to)?,
        Storage::Trimmed if let Value::Text(text) = value => {
            let length = text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
            return fit(Value::Text(&text[..length]), to.data_type, out);
        }
        Storage::Offset if let Some(zoned) = with_offset(value) => {
            fit(zoned, to.data_type, out)?;
            out.truncate(start);
            zoned
        }
        _ => {
            fit(value, to.data_type, out)?;
            return match (to.storage, cell_at(out, start)?) {
                (Storage::Fixed { bytes }, Value::Bytes(found)) if found.len() != bytes as usize => {
                    Err("it has another length")
                }
                (Storage::Steps { per_minute }, Value::Timestamp { nanos, .. }) => {
                    on_step(nanos, per_minute.into())
                }
                (Storage::Finite, Value::F32(number)) if !number.is_finite() => Err(NOT_FINITE),
                (Storage::Finite, Value::F64(number)) if !number.is_finite() => Err(NOT_FINITE),
                (Storage::Finite, Value::BigDecimal([.., b'N' | b'y'])) => Err(NOT_FINITE),
                _ => Ok(()),
            };
        }
    };
    stored.encode(out);
    Ok(())
}

fn lenient(value: Value<'_>, to: &Column) -> Fitted<Value<'static>> {
    let parsed = match value {
        Value::Text(text) => {
            text::time(text).or_else(|| text::interval(text)).or_else(|| text::lenient(text))
        }
        _ => None,
    };
    let parsed = parsed.unwrap_or(value);
    let (date, nanos) = match (parsed, to.data_type) {
        (Value::Time(nanos), DataType::Time { digits }) if nanos.unsigned_abs() <= LONGEST_TIME => {
            return whole(nanos, digits).map(Value::Time);
        }
        (Value::Interval(Interval { months: 0, days: 0, seconds, nanos }), DataType::Time { .. }) => {
            let nanos = seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos.into());
            return lenient(Value::Time(nanos), to);
        }
        (Value::Date(date), _) if date.to_days().is_none() => (date, 0),
        (Value::Timestamp { date, nanos } | Value::TimestampTz { date, nanos, offset: 0 }, _)
            if date.to_days().is_none() =>
        {
            (date, nanos)
        }
        _ => match temporal(value, to.data_type)? {
            Value::Date(date) => (date, 0),
            Value::Timestamp { date, nanos } | Value::TimestampTz { date, nanos, .. } => (date, nanos),
            _ => return Err(OUT_OF_RANGE),
        },
    };
    let seconds = date.to_days().map(|days| days * 86_400 + nanos / NANOS_PER_SECOND);
    let is_held = match to.storage {
        Storage::Epoch => {
            (date, nanos) == (Date { year: 0, month: 0, day: 0 }, 0)
                || seconds.is_some_and(|seconds| (1..=u32::MAX.into()).contains(&seconds))
        }
        _ => (0..=9999).contains(&date.year),
    };
    match to.data_type {
        _ if !is_held => Err(OUT_OF_RANGE),
        DataType::Date => (nanos == 0).then_some(Value::Date(date)).ok_or(ROUNDED),
        DataType::Timestamp { digits } => Ok(Value::Timestamp { date, nanos: whole(nanos, digits)? }),
        DataType::TimestampTz { digits } => {
            Ok(Value::TimestampTz { date, nanos: whole(nanos, digits)?, offset: 0 })
        }
        _ => Err(OTHER_KIND),
    }
}

fn cell_at(out: &[u8], start: usize) -> Fitted<Value<'_>> {
    Cells::new(&out[start..]).value().map_err(|_| OTHER_KIND)
}

fn sized(value: Value<'_>, to: DataType, most: usize, unit: Unit, out: &mut Vec<u8>) -> Fitted {
    let (start, is_text) = (out.len(), matches!(to, DataType::Text { .. }));
    fit(value, if is_text { DataType::TEXT } else { to }, out)?;
    let (Value::Text(bytes) | Value::Bytes(bytes)) = cell_at(out, start)? else { return Err(OTHER_KIND) };
    let text = || str::from_utf8(bytes).map_err(|_| NOT_TEXT);
    let length = match unit {
        Unit::Chars if is_text && !bytes.is_ascii() => text()?.chars().count(),
        Unit::Utf16 if is_text && !bytes.is_ascii() => text()?.encode_utf16().count(),
        _ => bytes.len(),
    };
    let room = most.checked_sub(length).ok_or(TOO_LONG)?;
    if room > 0 && matches!(to, DataType::Text { padded: true, .. }) {
        let padded = [bytes, &b" ".repeat(room)].concat();
        out.truncate(start);
        Value::Text(&padded).encode(out);
    }
    Ok(())
}

fn significant(value: Value<'_>, most: usize, out: &mut Vec<u8>) -> Fitted {
    let start = out.len();
    fit(value, DataType::DECIMAL, out)?;
    match cell_at(out, start)? {
        Value::Decimal { mut units, mut scale } => {
            while scale > 0 && units % 10 == 0 {
                (units, scale) = (units / 10, scale - 1);
            }
            let digits = units.unsigned_abs().checked_ilog10().map_or(0, |log| log as usize + 1);
            if digits > most && units % 10_i64.pow((digits - most) as u32) != 0 {
                return Err(ROUNDED);
            }
            out.truncate(start);
            Value::Decimal { units, scale }.encode(out);
        }
        Value::BigDecimal([.., b'0'..=b'9']) => {
            let spelled = format!("{:#}", cell_at(out, start)?);
            let plain = if spelled.contains('.') {
                spelled.trim_end_matches('0').trim_end_matches('.')
            } else {
                &spelled
            };
            if plain.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() > most {
                return Err(ROUNDED);
            }
            out.truncate(start);
            text::decimal(plain.as_bytes()).ok_or(OTHER_KIND)?.encode(out);
        }
        _ => return Err(OUT_OF_RANGE),
    }
    Ok(())
}

fn on_step(nanos: i64, per_minute: i64) -> Fitted {
    let nearest = |dividend: i64, divisor: i64| (2 * dividend + divisor) / (2 * divisor.max(1));
    let step = nearest(nanos / NANOS_PER_MILLI * per_minute, MILLIS_PER_MINUTE);
    if nearest(step * MILLIS_PER_MINUTE, per_minute) * NANOS_PER_MILLI == nanos {
        Ok(())
    } else {
        Err(ROUNDED)
    }
}

/// The value, if it has an offset in whole minutes.
fn with_offset(value: Value<'_>) -> Option<Value<'_>> {
    let parsed = if let Value::Text(text) = value { text::timestamp(text)? } else { value };
    matches!(parsed, Value::TimestampTz { offset, .. } if offset % 60 == 0).then_some(parsed)
}

fn interval(value: Value<'_>, storage: Storage) -> Fitted<Value<'static>> {
    let parsed = if let Value::Text(text) = value { text::interval(text) } else { Some(value) };
    let Some(Value::Interval(span)) = parsed else { return Err(OTHER_KIND) };
    let (day, second) = (i128::from(NANOS_PER_DAY), i128::from(NANOS_PER_SECOND));
    let nanos = i128::from(span.days) * day + i128::from(span.seconds) * second + i128::from(span.nanos);
    match storage {
        Storage::DayTime { .. } if span.months != 0 => Err("months are no number of days"),
        Storage::DayTime { digits } if nanos % 10_i128.pow(9 - u32::from(digits.min(9))) != 0 => Err(ROUNDED),
        Storage::DayTime { .. } => Ok(Value::Interval(Interval {
            months: 0,
            days: (nanos / day).try_into().map_err(|_| OUT_OF_RANGE)?,
            seconds: (nanos % day / second) as i64,
            nanos: (nanos % second) as i32,
        })),
        _ if nanos != 0 => Err("days are no number of months"),
        _ => Ok(Value::Interval(Interval { months: span.months, ..Interval::default() })),
    }
}
