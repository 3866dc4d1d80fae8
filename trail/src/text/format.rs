//! Values to text.

use std::fmt;
use std::io::Write;

use crate::calendar::NANOS_PER_SECOND;
use crate::{Date, Interval, Value};

/// How much of a long value a message shows.
const SHOWN_CHARS: usize = 60;

impl Value<'_> {
    /// Appends the value in full, with no quotes. NULL and an absent value append nothing.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Value::Absent | Value::Null => {}
            Value::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Value::Int(number) => signed(out, number),
            Value::UInt(number) => padded(out, number, 1),
            Value::F32(number) => float(out, number, number.into()),
            Value::F64(number) => float(out, number, number),
            Value::Decimal { units, scale } => decimal(out, units, scale),
            Value::BigDecimal(text) | Value::Text(text) => out.extend_from_slice(text),
            Value::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                out.extend_from_slice(hex::encode(bytes).as_bytes());
            }
            Value::Date(date) => moment(out, date, None, None),
            Value::Time(nanos) => clock(out, nanos),
            Value::Timestamp { date, nanos } => moment(out, date, Some(nanos), None),
            Value::TimestampTz { date, nanos, offset } => moment(out, date, Some(nanos), Some(offset)),
            Value::Infinity { negative } => out.extend_from_slice(&b"-infinity"[usize::from(!negative)..]),
            Value::Interval(span) => interval(out, span),
            Value::Uuid(bytes) => {
                out.extend_from_slice(
                    uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut [0; 36]).as_bytes(),
                );
            }
        }
    }
}

/// The value for a message: text is quoted, on one line, and cut short when long.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        match self {
            Value::Absent => return f.write_str("(not logged)"),
            Value::Null => return f.write_str("NULL"),
            _ => self.write_text(&mut bytes),
        }
        let quote = if matches!(self, Value::Text(_)) { "'" } else { "" };
        let text = String::from_utf8_lossy(&bytes);
        let mut chars = text.chars();
        f.write_str(quote)?;
        for letter in chars.by_ref().take(if f.alternate() { usize::MAX } else { SHOWN_CHARS }) {
            if letter.is_control() {
                write!(f, "{}", letter.escape_default())?
            } else {
                write!(f, "{letter}")?
            }
        }
        write!(f, "{}{quote}", if chars.next().is_some() { "…" } else { "" })
    }
}

fn signed(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn padded(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

/// The shortest digits that read back as the same float.
fn float(out: &mut Vec<u8>, number: impl fmt::Debug, widened: f64) {
    if widened.is_infinite() {
        out.extend_from_slice(&b"-Infinity"[usize::from(widened > 0.0)..]);
    } else {
        write!(out, "{number:?}").expect("a Vec takes every write");
    }
}

fn decimal(out: &mut Vec<u8>, units: i64, scale: u8) {
    if units < 0 {
        out.push(b'-');
    }
    padded(out, units.unsigned_abs(), usize::from(scale) + 1);
    if scale > 0 {
        out.insert(out.len() - usize::from(scale), b'.');
    }
}

fn fraction(out: &mut Vec<u8>, nanos: u64) {
    if nanos > 0 {
        out.push(b'.');
        padded(out, nanos, 9);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

fn clock(out: &mut Vec<u8>, nanos: i64) {
    if nanos < 0 {
        out.push(b'-');
    }
    let seconds = (nanos / NANOS_PER_SECOND).unsigned_abs();
    padded(out, seconds / 3600, 2);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        padded(out, part, 2);
    }
    fraction(out, (nanos % NANOS_PER_SECOND).unsigned_abs());
}

fn moment(out: &mut Vec<u8>, date: Date, nanos: Option<i64>, offset: Option<i32>) {
    let before_christ = date.year <= 0 && date.month != 0;
    padded(out, u64::from(date.year.unsigned_abs()) + u64::from(before_christ), 4);
    for part in [date.month, date.day] {
        out.push(b'-');
        padded(out, part.into(), 2);
    }
    if let Some(nanos) = nanos {
        out.push(b' ');
        clock(out, nanos);
    }
    if let Some(offset) = offset {
        out.push(if offset < 0 { b'-' } else { b'+' });
        clock(out, i64::from(offset.abs()) * NANOS_PER_SECOND);
        if offset % 60 == 0 {
            out.truncate(out.len() - ":00".len());
        }
    }
    if before_christ {
        out.extend_from_slice(b" BC");
    }
}

fn interval(out: &mut Vec<u8>, span: Interval) {
    let field = |out: &mut Vec<u8>, number: i64, unit: u8| {
        if number != 0 {
            signed(out, number);
            out.push(unit);
        }
    };
    out.push(b'P');
    field(out, (span.months / 12).into(), b'Y');
    field(out, (span.months % 12).into(), b'M');
    field(out, span.days.into(), b'D');
    let is_zero = span == Interval::default();
    if span.seconds != 0 || span.nanos != 0 || is_zero {
        out.push(b'T');
    }
    field(out, span.seconds / 3600, b'H');
    field(out, span.seconds / 60 % 60, b'M');
    if span.seconds % 60 != 0 || span.nanos != 0 || is_zero {
        if span.seconds < 0 || span.nanos < 0 {
            out.push(b'-');
        }
        padded(out, (span.seconds % 60).unsigned_abs(), 1);
        fraction(out, span.nanos.unsigned_abs().into());
        out.push(b'S');
    }
}
