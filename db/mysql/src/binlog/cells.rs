//! One value of a logged row, which is in the form that the server stores.

use std::io::Write;

use db::Result;
use trail::{Date, Value, text};

use super::charsets::undefined;
use super::table_map::Logged;
use super::{COPY_AFRESH, json, malformed};
use crate::types::{Kind, moment, nanos, unsigned};
use crate::wire::{Connection, Reader};

/// The bytes that hold this many decimal digits.
const DIGIT_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

fn decimal_groups(digits: u32) -> impl DoubleEndedIterator<Item = usize> {
    std::iter::repeat_n(9, digits as usize / 9).chain(Some(digits as usize % 9).filter(|&rest| rest > 0))
}

/// Takes a value's bytes off a row, without their length.
#[inline]
pub fn take<'a>(row: &mut Reader<'a>, column: &Logged) -> Option<&'a [u8]> {
    let fraction = |digits: u8| usize::from(digits).div_ceil(2);
    let decimal = |digits: u32| digits as usize / 9 * 4 + DIGIT_BYTES[digits as usize % 9];
    row.take(match column.field.kind {
        Kind::Int { bits, .. } | Kind::Bit(bits) => usize::from(bits).div_ceil(8),
        Kind::Year => 1,
        Kind::Float { is_double, .. } => 4 << u8::from(is_double),
        Kind::Decimal(precision, scale) => decimal(precision.checked_sub(scale)?) + decimal(scale),
        Kind::Date => 3,
        Kind::Time(digits) => 3 + fraction(digits),
        Kind::DateTime(digits) | Kind::Instant(digits) => 5 + fraction(digits),
        Kind::Timestamp(digits) => 4 + fraction(digits),
        Kind::Enum(_) | Kind::Set(_) => column.width,
        _ => return row.prefixed(column.width),
    })
}

/// Appends the cell of what [`take`] gave.
#[inline]
pub fn put(
    bytes: &[u8],
    column: &Logged,
    scratch: &mut Vec<u8>,
    catalog: &mut Connection,
    out: &mut Vec<u8>,
) -> Result {
    scratch.clear();
    let undefined =
        || undefined(&column.field).with_hint(format!("mend the value on the source, then {COPY_AFRESH}"));
    let value = match column.field.kind {
        Kind::Char(_) => {
            let text = column.charset.decode(bytes, scratch, catalog)?.ok_or_else(undefined)?;
            Value::Text(&text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)])
        }
        Kind::VarChar(_) | Kind::Text(_) => {
            Value::Text(column.charset.decode(bytes, scratch, catalog)?.ok_or_else(undefined)?)
        }
        Kind::Inet(version) => {
            let padded = padded(bytes, if version == 4 { 4 } else { 16 }, scratch);
            let [text] =
                catalog.query_one(&format!("SELECT CAST(X'{}' AS INET{version})", hex::encode(padded)))?;
            *scratch = text.into_bytes();
            Value::Text(scratch)
        }
        ref kind => value(bytes, kind, scratch).ok_or_else(malformed)?,
    };
    value.encode(out);
    Ok(())
}

/// The log leaves out the zeros at the end of a BINARY.
fn padded<'a>(bytes: &[u8], length: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.extend_from_slice(bytes);
    scratch.resize(length, 0);
    scratch
}

#[inline]
pub fn value<'a>(bytes: &'a [u8], kind: &'a Kind, scratch: &'a mut Vec<u8>) -> Option<Value<'a>> {
    let (mut parts, length) = (Reader(bytes), bytes.len());
    let micros = |mut rest: Reader<'_>| Some(100_u64.pow(3 - rest.0.len() as u32) * rest.big(rest.0.len())?);
    Some(match kind {
        Kind::Int { unsigned: false, .. } => Value::Int(parts.signed(length)?),
        Kind::Int { .. } => unsigned(parts.little(length)?),
        Kind::Bit(_) => unsigned(parts.big(length)?),
        Kind::Year => {
            Value::Int(parts.byte().map(|year| if year == 0 { 0 } else { 1900 + i64::from(year) })?)
        }
        Kind::Float { is_double: true, .. } => Value::F64(f64::from_bits(parts.little(8)?)),
        Kind::Float { .. } => Value::F32(f32::from_bits(parts.little(4)? as u32)),
        Kind::Decimal(precision, scale) => {
            decimal(bytes, *precision, *scale, scratch)?;
            text::decimal(scratch)?
        }
        Kind::Date => {
            let packed = parts.little(3)?;
            Value::Date(Date {
                year: (packed >> 9) as i32,
                month: (packed >> 5 & 15) as u8,
                day: (packed & 31) as u8,
            })
        }
        Kind::Time(_) => {
            // The clock and its fraction are one signed number.
            let (bits, number) = (8 * (length - 3), parts.big(length)? as i64 - (1 << (8 * length - 1)));
            let fraction = (number.unsigned_abs() & ((1 << bits) - 1)) * 100_u64.pow(6 - length as u32);
            Value::Time(number.signum() * clock(number.unsigned_abs() >> bits & 0x3f_ffff, fraction))
        }
        Kind::DateTime(_) | Kind::Instant(_) => {
            let packed = parts.big(5)? & 0x7f_ffff_ffff;
            moment(kind, packed_date(packed), clock(packed & 0x1_ffff, micros(parts)?))
        }
        Kind::Timestamp(_) => match (parts.big(4)?, micros(parts)?) {
            (0, 0) => moment(kind, Date { year: 0, month: 0, day: 0 }, 0),
            (seconds, micros) => moment(
                kind,
                Date::from_days((seconds / 86_400) as i64),
                nanos(0, 0, seconds % 86_400, micros),
            ),
        },
        Kind::Enum(labels) => match parts.little(length)?.checked_sub(1) {
            Some(index) => Value::Text(labels.get(index as usize)?.as_bytes()),
            None => Value::Text(b""),
        },
        Kind::Set(labels) => {
            let bits = parts.little(length)?;
            for (_, label) in labels.iter().take(64).enumerate().filter(|(bit, _)| bits >> bit & 1 == 1) {
                scratch.extend((!scratch.is_empty()).then_some(b',').into_iter().chain(label.bytes()));
            }
            Value::Text(scratch)
        }
        Kind::Binary(length) => Value::Bytes(padded(bytes, *length as usize, scratch)),
        Kind::Uuid => Value::Uuid(padded(bytes, 16, scratch).try_into().ok()?),
        Kind::Json => {
            json::write(bytes, scratch)?;
            Value::Text(scratch)
        }
        _ => Value::Bytes(bytes),
    })
}

/// The date in the 39 bits of a DATETIME.
pub fn packed_date(packed: u64) -> Date {
    let months = packed >> 22;
    Date { year: (months / 13) as i32, month: (months % 13) as u8, day: (packed >> 17 & 31) as u8 }
}

fn clock(packed: u64, micros: u64) -> i64 {
    nanos(packed >> 12, packed >> 6 & 63, packed & 63, micros)
}

/// Appends the digits of a decimal, which is stored nine to a word, inverted if it is negative.
pub fn decimal(bytes: &[u8], precision: u32, scale: u32, out: &mut Vec<u8>) -> Option<()> {
    let (mut groups, is_negative, mut is_first) = (Reader(bytes), bytes.first()? & 0x80 == 0, true);
    let mut next = |digits: usize| {
        let bits = 8 * DIGIT_BYTES[digits];
        let sign = u64::from(std::mem::take(&mut is_first)) << (bits - 1);
        Some(groups.big(bits / 8)? ^ sign ^ if is_negative { (1 << bits) - 1 } else { 0 })
    };
    out.extend(is_negative.then_some(b'-'));
    let start = out.len();
    for digits in decimal_groups(precision.checked_sub(scale)?).rev() {
        match next(digits)? {
            0 if out.len() == start => {}
            group if out.len() == start => Value::UInt(group).write_text(out),
            group => write!(out, "{group:09}").ok()?,
        }
    }
    out.extend((out.len() == start).then_some(b'0').into_iter().chain((scale > 0).then_some(b'.')));
    decimal_groups(scale).try_for_each(|digits| write!(out, "{:0digits$}", next(digits)?).ok())
}
