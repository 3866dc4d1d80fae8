//! The bytes of one value, called a cell. A row is its cells, end to end.
//!
//! The first byte gives the kind and, for all but long values, the length, so a row can be cut into
//! cells without decoding them. Each value has one encoding: equal cells hold equal values.

use bytes::BufMut;

use crate::{Date, Interval, Value};

/// The cell of [`Value::Absent`].
pub const ABSENT: &[u8] = &[tag::ABSENT];
/// The cell of [`Value::Null`].
pub const NULL: &[u8] = &[tag::NULL];

mod tag {
    pub const ABSENT: u8 = 0x00;
    pub const NULL: u8 = 0x01;
    pub const FALSE: u8 = 0x02;
    pub const TRUE: u8 = 0x03;
    pub const UINT: u8 = 0x04;
    pub const F32: u8 = 0x05;
    pub const F64: u8 = 0x06;
    pub const BIG_DECIMAL: u8 = 0x07;
    pub const LONG_TEXT: u8 = 0x08;
    pub const BYTES: u8 = 0x09;
    pub const DATE: u8 = 0x0a;
    pub const TIME: u8 = 0x0b;
    pub const TIMESTAMP: u8 = 0x0c;
    pub const TIMESTAMP_TZ: u8 = 0x0d;
    pub const INFINITY: u8 = 0x0e;
    pub const MINUS_INFINITY: u8 = 0x0f;
    pub const INTERVAL: u8 = 0x10;
    pub const UUID: u8 = 0x11;
    /// Plus the width in bytes, from 1 to 8.
    pub const INT: u8 = 0x20;
    /// Plus the width of the units.
    pub const DECIMAL: u8 = 0x30;
    /// Plus the length, up to 127.
    pub const SHORT_TEXT: u8 = 0x80;
}

const COUNTED: u8 = 0xfe;
const UNKNOWN: u8 = 0xff;

/// For each tag, how many bytes follow it.
const BODY_BYTES: [u8; 256] = {
    let mut lengths = [UNKNOWN; 256];
    let mut index = 0;
    while index < 256 {
        lengths[index] = match index as u8 {
            tag::ABSENT..=tag::TRUE | tag::INFINITY | tag::MINUS_INFINITY => 0,
            tag::F32 => 4,
            tag::DATE => 5,
            tag::UINT | tag::F64 | tag::TIME => 8,
            tag::TIMESTAMP => 11,
            tag::TIMESTAMP_TZ => 14,
            tag::UUID => 16,
            tag::INTERVAL => 20,
            tag::BIG_DECIMAL | tag::LONG_TEXT | tag::BYTES => COUNTED,
            int @ 0x21..=0x28 => int - tag::INT,
            decimal @ 0x31..=0x38 => decimal - tag::DECIMAL + 1,
            text @ tag::SHORT_TEXT.. => text - tag::SHORT_TEXT,
            _ => UNKNOWN,
        };
        index += 1;
    }
    lengths
};

/// Bytes that are not a row or record of this format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a record in the trail is malformed")]
pub struct Malformed;

impl Value<'_> {
    /// Appends this value's cell.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Value::Absent => out.push(tag::ABSENT),
            Value::Null => out.push(tag::NULL),
            Value::Bool(truth) => out.push(tag::FALSE + u8::from(truth)),
            Value::Int(number) => put_narrow(out, tag::INT, number),
            Value::UInt(number) => put_fixed(out, tag::UINT, &number.to_le_bytes()),
            Value::F32(number) => put_fixed(out, tag::F32, &number.to_le_bytes()),
            Value::F64(number) => put_fixed(out, tag::F64, &number.to_le_bytes()),
            Value::Decimal { units, scale } => {
                put_narrow(out, tag::DECIMAL, units);
                out.push(scale);
            }
            Value::Text(text) if text.len() < 128 => put_fixed(out, tag::SHORT_TEXT + text.len() as u8, text),
            Value::Text(text) => put_long(out, tag::LONG_TEXT, text),
            Value::BigDecimal(digits) => put_long(out, tag::BIG_DECIMAL, digits),
            Value::Bytes(bytes) => put_long(out, tag::BYTES, bytes),
            Value::Date(date) => put_date(out, tag::DATE, date),
            Value::Time(nanos) => put_fixed(out, tag::TIME, &nanos.to_le_bytes()),
            Value::Timestamp { date, nanos } => {
                put_date(out, tag::TIMESTAMP, date);
                out.put_int_le(nanos, 6);
            }
            Value::TimestampTz { date, nanos, offset } => {
                put_date(out, tag::TIMESTAMP_TZ, date);
                out.put_int_le(nanos, 6);
                out.put_int_le(offset.into(), 3);
            }
            Value::Infinity { negative } => out.push(tag::INFINITY + u8::from(negative)),
            Value::Interval(interval) => {
                put_fixed(out, tag::INTERVAL, &interval.months.to_le_bytes());
                out.put_i32_le(interval.days);
                out.put_i64_le(interval.seconds);
                out.put_i32_le(interval.nanos);
            }
            Value::Uuid(bytes) => put_fixed(out, tag::UUID, &bytes),
        }
    }
}

#[inline]
fn put_fixed(out: &mut Vec<u8>, tag: u8, body: &[u8]) {
    out.push(tag);
    out.extend_from_slice(body);
}

#[inline]
fn put_narrow(out: &mut Vec<u8>, tag: u8, number: i64) {
    let width = (72 - (number ^ (number >> 63)).leading_zeros() as usize) / 8;
    // Copying all eight bytes is one store; copying `width` of them is a call.
    put_fixed(out, tag + width as u8, &number.to_le_bytes());
    out.truncate(out.len() - (8 - width));
}

fn put_long(out: &mut Vec<u8>, tag: u8, body: &[u8]) {
    out.push(tag);
    put_counted(out, body);
}

#[inline]
fn put_date(out: &mut Vec<u8>, tag: u8, date: Date) {
    let [low, middle, high, _] = date.year.to_le_bytes();
    out.extend_from_slice(&[tag, low, middle, high, date.month, date.day]);
}

#[inline]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub(crate) fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn take_varint(input: &mut &[u8]) -> Result<u64, Malformed> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first().ok_or(Malformed)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(Malformed)
}

#[inline]
pub(crate) fn take_counted<'a>(input: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = usize::try_from(take_varint(input)?).map_err(|_| Malformed)?;
    input.split_off(..length).ok_or(Malformed)
}

/// A signed little-endian number of one to eight bytes.
#[inline]
fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len();
    (bytes.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte)) << unused) >> unused
}

#[inline]
fn date(body: &[u8]) -> Date {
    Date { year: signed(&body[..3]) as i32, month: body[3], day: body[4] }
}

/// A cursor over a row's cells.
#[derive(Clone, Copy, Debug)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Cells<'a> {
    pub fn new(row: &'a [u8]) -> Self {
        Cells(row)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_at_null(&self) -> bool {
        self.0.starts_with(NULL)
    }

    #[inline]
    fn tag_and_body(&mut self) -> Result<(u8, &'a [u8]), Malformed> {
        let tag = *self.0.split_off_first().ok_or(Malformed)?;
        let body = match BODY_BYTES[usize::from(tag)] {
            UNKNOWN => return Err(Malformed),
            COUNTED => take_counted(&mut self.0)?,
            length => self.0.split_off(..usize::from(length)).ok_or(Malformed)?,
        };
        Ok((tag, body))
    }

    /// The next cell, undecoded.
    #[inline]
    pub fn cell(&mut self) -> Result<&'a [u8], Malformed> {
        let start = self.0;
        self.tag_and_body()?;
        Ok(&start[..start.len() - self.0.len()])
    }

    /// The next `count` cells, undecoded.
    pub fn take_cells(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        let start = self.0;
        (0..count).try_for_each(|_| self.tag_and_body().map(drop))?;
        Ok(&start[..start.len() - self.0.len()])
    }

    /// The next cell's value.
    #[inline]
    pub fn value(&mut self) -> Result<Value<'a>, Malformed> {
        let (tag, body) = self.tag_and_body()?;
        Ok(match tag {
            tag::SHORT_TEXT.. | tag::LONG_TEXT => Value::Text(body),
            tag::DECIMAL.. => {
                let (&scale, units) =
                    body.split_last().filter(|(scale, _)| **scale <= 18).ok_or(Malformed)?;
                Value::Decimal { units: signed(units), scale }
            }
            tag::INT.. => Value::Int(signed(body)),
            tag::ABSENT => Value::Absent,
            tag::NULL => Value::Null,
            tag::FALSE | tag::TRUE => Value::Bool(tag == tag::TRUE),
            tag::UINT => Value::UInt(signed(body) as u64),
            tag::F32 => Value::F32(f32::from_bits(signed(body) as u32)),
            tag::F64 => Value::F64(f64::from_bits(signed(body) as u64)),
            tag::BIG_DECIMAL => Value::BigDecimal(body),
            tag::BYTES => Value::Bytes(body),
            tag::DATE => Value::Date(date(body)),
            tag::TIME => Value::Time(signed(body)),
            tag::TIMESTAMP => Value::Timestamp { date: date(body), nanos: signed(&body[5..]) },
            tag::TIMESTAMP_TZ => Value::TimestampTz {
                date: date(body),
                nanos: signed(&body[5..11]),
                offset: signed(&body[11..]) as i32,
            },
            tag::INFINITY | tag::MINUS_INFINITY => Value::Infinity { negative: tag == tag::MINUS_INFINITY },
            tag::INTERVAL => Value::Interval(Interval {
                months: signed(&body[..4]) as i32,
                days: signed(&body[4..8]) as i32,
                seconds: signed(&body[8..16]),
                nanos: signed(&body[16..]) as i32,
            }),
            _ => Value::Uuid(body.try_into().map_err(|_| Malformed)?),
        })
    }
}

/// Yields the cells of a row that is known to be well formed, such as one that this process built.
impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.cell().ok()
    }
}
