//! Values in PostgreSQL's binary form, for COPY and for parameters.

use bytes::{Buf, BufMut, BytesMut};
use trail::{DataType, Date, Interval, Value};

use super::{EPOCH_DAYS, MICROS_PER_DAY, numeric};

/// Appends the cell of a value, or returns `None` if the bytes are no value of that type.
#[inline]
pub fn decode(mut bytes: &[u8], data_type: DataType, out: &mut Vec<u8>) -> Option<()> {
    let value = match data_type {
        DataType::Text { .. } | DataType::Other { .. } | DataType::Dynamic { .. } => Value::Text(bytes),
        DataType::Int { bits: 16, .. } => Value::Int(bytes.try_get_i16().ok()?.into()),
        DataType::Int { bits: 32, .. } => Value::Int(bytes.try_get_i32().ok()?.into()),
        DataType::Int { .. } => Value::Int(bytes.try_get_i64().ok()?),
        DataType::Decimal { .. } => return numeric::decode(bytes, out),
        DataType::Bool => Value::Bool(bytes == [1]),
        // NaN has many bit patterns and one spelling; the log gives the spelling.
        DataType::Float32 => {
            Value::F32(Some(bytes.try_get_f32().ok()?).filter(|float| !float.is_nan()).unwrap_or(f32::NAN))
        }
        DataType::Float64 => {
            Value::F64(Some(bytes.try_get_f64().ok()?).filter(|float| !float.is_nan()).unwrap_or(f64::NAN))
        }
        DataType::Bytes => Value::Bytes(bytes),
        DataType::Uuid => Value::Uuid(bytes.try_into().ok()?),
        DataType::Time { .. } => Value::Time(bytes.try_get_i64().ok()?.checked_mul(1000)?),
        DataType::Date => match bytes.try_get_i32().ok()? {
            days @ (i32::MIN | i32::MAX) => Value::Infinity { negative: days < 0 },
            days => Value::Date(Date::from_days(i64::from(days) + EPOCH_DAYS)),
        },
        DataType::Timestamp { .. } | DataType::TimestampTz { .. } => {
            let micros = bytes.try_get_i64().ok()?;
            let date = Date::from_days(micros.div_euclid(MICROS_PER_DAY) + EPOCH_DAYS);
            let nanos = micros.rem_euclid(MICROS_PER_DAY) * 1000;
            match (micros, data_type) {
                (i64::MIN | i64::MAX, _) => Value::Infinity { negative: micros < 0 },
                (_, DataType::Timestamp { .. }) => Value::Timestamp { date, nanos },
                _ => Value::TimestampTz { date, nanos, offset: 0 },
            }
        }
        DataType::Interval => {
            match (bytes.try_get_i64().ok()?, bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?) {
                (i64::MAX, i32::MAX, i32::MAX) => Value::Infinity { negative: false },
                (i64::MIN, i32::MIN, i32::MIN) => Value::Infinity { negative: true },
                (micros, days, months) => Value::Interval(Interval {
                    months,
                    days,
                    seconds: micros / 1_000_000,
                    nanos: (micros % 1_000_000) as i32 * 1000,
                }),
            }
        }
    };
    value.encode(out);
    Some(())
}

#[inline]
fn field<const N: usize>(out: &mut BytesMut, bytes: [u8; N]) {
    let mut whole = [0; 20];
    whole[3] = N as u8;
    whole[4..4 + N].copy_from_slice(&bytes);
    out.extend_from_slice(&whole[..4 + N]);
}

fn interval(out: &mut BytesMut, micros: i64, days: i32, months: i32) {
    out.put_i32(16);
    out.put_i64(micros);
    out.put_i32(days);
    out.put_i32(months);
}

/// Appends a value behind its length, or returns `None` if PostgreSQL's type has no such value.
#[inline]
pub fn encode(value: Value<'_>, data_type: DataType, out: &mut BytesMut) -> Option<()> {
    let micros = |date: Date, nanos: i64| {
        (date.to_days()? - EPOCH_DAYS).checked_mul(MICROS_PER_DAY)?.checked_add(nanos / 1000)
    };
    match (value, data_type) {
        (Value::Null, _) => out.extend_from_slice(&(-1_i32).to_be_bytes()),
        // The server would refuse it too, but without naming the column.
        (Value::Text(text), DataType::Text { .. } | DataType::Other { .. })
            if memchr::memchr(0, text).is_some() =>
        {
            return None;
        }
        (Value::Text(bytes) | Value::Bytes(bytes), _) => {
            out.extend_from_slice(&i32::try_from(bytes.len()).ok()?.to_be_bytes());
            out.extend_from_slice(bytes);
        }
        (Value::Int(number), DataType::Int { bits: 16, .. }) => {
            field(out, i16::try_from(number).ok()?.to_be_bytes())
        }
        (Value::Int(number), DataType::Int { bits: 32, .. }) => {
            field(out, i32::try_from(number).ok()?.to_be_bytes())
        }
        (Value::Int(number), _) => field(out, number.to_be_bytes()),
        (Value::Decimal { units, scale }, _) => numeric::encode_small(units, scale, out),
        (Value::BigDecimal(digits), _) => numeric::encode_text(digits, out)?,
        (Value::Bool(truth), _) => field(out, [u8::from(truth)]),
        (Value::F32(number), _) => field(out, number.to_be_bytes()),
        (Value::F64(number), _) => field(out, number.to_be_bytes()),
        (Value::Uuid(bytes), _) => field(out, bytes),
        (Value::Date(date), _) => field(out, i32::try_from(date.to_days()? - EPOCH_DAYS).ok()?.to_be_bytes()),
        (Value::Time(nanos), _) => field(out, (nanos / 1000).to_be_bytes()),
        (Value::Timestamp { date, nanos }, _) => field(out, micros(date, nanos)?.to_be_bytes()),
        (Value::TimestampTz { date, nanos, offset }, _) => {
            field(out, micros(date, nanos)?.checked_sub(i64::from(offset) * 1_000_000)?.to_be_bytes());
        }
        (Value::Interval(span), _) => {
            let micros = span.seconds.checked_mul(1_000_000)?.checked_add((span.nanos / 1000).into())?;
            interval(out, micros, span.days, span.months);
        }
        (Value::Infinity { negative }, _) => {
            let (wide, narrow) = if negative { (i64::MIN, i32::MIN) } else { (i64::MAX, i32::MAX) };
            match data_type {
                DataType::Date => field(out, narrow.to_be_bytes()),
                DataType::Interval => interval(out, wide, narrow, narrow),
                _ => field(out, wide.to_be_bytes()),
            }
        }
        (Value::Absent | Value::UInt(_), _) => return None,
    }
    Some(())
}
