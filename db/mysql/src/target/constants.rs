//! Values as the server reads them, and the last checks on what even a strict server would change.

use std::io::Write;

use db::{Error, Result, Violation};
use trail::Value;
use trail::calendar::to_utc;

use crate::types::{Field, Kind};
use crate::wire::code;

type Refusal = &'static str;

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// In a statement.
    Constant,
    /// As a field for LOAD DATA.
    Loaded,
}

/// In a value that is to be stored, NULL would have the server make up a number or a time.
#[inline]
pub fn refuse_null(value: Value<'_>, field: &Field, is_stored: bool) -> Result {
    if is_stored && !field.nullable && value == Value::Null {
        return Err(Error::refused(Violation::NotNull, format!("column {} cannot be null", field.name))
            .with_code(code::NOT_NULL)
            .with_constraint(&field.name));
    }
    Ok(())
}

#[inline]
pub fn put_checked(value: Value<'_>, field: &Field, spelling: Spelling, out: &mut Vec<u8>) -> Result {
    is_kept(value, &field.kind).and_then(|()| put(value, spelling, out)).map_err(|reason| {
        let (column, native, value) = (field.name.clone(), field.native(), value.to_string());
        mapping::Misfit::Value { column, native, value, reason }.into()
    })
}

#[inline]
fn is_kept(value: Value<'_>, kind: &Kind) -> Result<(), Refusal> {
    let place = |labels: &[String], text: &[u8]| labels.iter().position(|label| label.as_bytes() == text);
    let is_rounded = |number: f64, places: u32| format!("{number:.*}", places as usize);
    let (is_kept, reason) = match (kind, value) {
        (Kind::Year, Value::Int(year)) => (matches!(year, 0 | 1901..=2155), "it is out of range"),
        (Kind::Enum(labels), Value::Text(text)) => {
            (place(labels, text).is_some(), "it is not one of the labels")
        }
        (Kind::Set(labels), Value::Text(text @ [_, ..])) => {
            let places = text.split(|&byte| byte == b',').map(|member| place(labels, member));
            let is_sound = [None].into_iter().chain(places).is_sorted_by(|one, next| one < next);
            (is_sound, "it is not a list of the labels, in their order")
        }
        (Kind::Float { places: Some((_, places)), .. }, Value::F32(number)) => {
            (is_rounded(number.into(), *places).parse() == Ok(number), "it would be rounded")
        }
        (Kind::Float { places: Some((_, places)), .. }, Value::F64(number)) => {
            // The server's own rounding can leave the last bit off.
            let rounded = is_rounded(number, *places).parse().unwrap_or(f64::NAN);
            ((rounded - number).abs() <= number.abs() * f64::EPSILON, "it would be rounded")
        }
        _ => return Ok(()),
    };
    if is_kept { Ok(()) } else { Err(reason) }
}

#[inline]
pub fn put(value: Value<'_>, spelling: Spelling, out: &mut Vec<u8>) -> Result<(), Refusal> {
    let quote = (spelling == Spelling::Constant).then_some(b'\'');
    match value {
        Value::Null | Value::Absent if quote.is_none() => out.extend_from_slice(b"\\N"),
        Value::Text(text) | Value::Bytes(text) if quote.is_none() => put_escaped(text, b"\t\n\\", out),
        Value::Null | Value::Absent => out.extend_from_slice(b"NULL"),
        Value::Text(text) => put_quoted(text, out),
        Value::Bytes(bytes) => {
            out.extend_from_slice(b"_binary");
            put_quoted(bytes, out);
        }
        Value::Bool(_) | Value::Int(_) | Value::UInt(_) | Value::Decimal { .. } => value.write_text(out),
        Value::BigDecimal([.., b'0'..=b'9']) => value.write_text(out),
        Value::F32(number) => return put(Value::F64(number.into()), spelling, out),
        Value::F64(number) if number.is_finite() => {
            write!(out, "{number:e}").expect("a Vec takes every write")
        }
        Value::F64(_) | Value::BigDecimal(_) | Value::Infinity { .. } => return Err("it is not finite"),
        Value::TimestampTz { date, nanos, offset } => {
            let (date, nanos) = to_utc(date, nanos, offset).unwrap_or((date, nanos));
            return put(Value::Timestamp { date, nanos }, spelling, out);
        }
        Value::Date(date) | Value::Timestamp { date, .. } => {
            if !(0..=9999).contains(&date.year) {
                return Err("it is out of range");
            }
            let [year, month, day] = [date.year as u16, date.month.into(), date.day.into()];
            let digit = |number: u16, unit: u16| b'0' + (number / unit % 10) as u8;
            out.extend(quote);
            out.extend([digit(year, 1000), digit(year, 100), digit(year, 10), digit(year, 1)]);
            out.extend([b'-', digit(month, 10), digit(month, 1), b'-', digit(day, 10), digit(day, 1)]);
            if let Value::Timestamp { nanos, .. } = value {
                out.push(b' ');
                Value::Time(nanos).write_text(out);
            }
            out.extend(quote);
        }
        Value::Time(_) | Value::Interval(_) | Value::Uuid(_) => {
            out.extend(quote);
            value.write_text(out);
            out.extend(quote);
        }
    }
    Ok(())
}

#[inline]
fn put_quoted(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    put_escaped(bytes, b"'\\", out);
    out.push(b'\'');
}

/// The server steps over a whole character at a time, and no character of UTF-8 has an ASCII byte inside it.
#[inline]
fn put_escaped<const N: usize>(mut bytes: &[u8], special: &[u8; N], out: &mut Vec<u8>) {
    while let Some(at) = bytes.iter().position(|byte| special.contains(byte)) {
        out.extend_from_slice(&bytes[..at]);
        out.extend([b'\\', bytes[at]]);
        bytes = &bytes[at + 1..];
    }
    out.extend_from_slice(bytes);
}
