//! MySQL's binary JSON, spelled exactly as the server spells it.

use std::io::Write;

use base64::Engine;

use super::cells::{decimal, packed_date};
use crate::types::id;
use crate::wire::Reader;

/// The server allows 100.
const DEEPEST: usize = 128;

pub fn write(document: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match document.split_first() {
        Some((&tag, body)) => value(tag, Reader(body), 0, out),
        None => out.write_all(b"null").ok(),
    }
}

fn value(tag: u8, mut body: Reader<'_>, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    match tag {
        0..=3 if depth < DEEPEST => container(body.0, tag < 2, 2 << (tag & 1), depth + 1, out),
        4 => out.write_all(["null", "true", "false"].get(usize::from(body.byte()?))?.as_bytes()).ok(),
        5 | 7 | 9 => write!(out, "{}", body.signed(2 << ((tag - 5) / 2))?).ok(),
        6 | 8 | 10 => write!(out, "{}", body.little(2 << ((tag - 6) / 2))?).ok(),
        11 => double(f64::from_bits(body.little(8)?), out),
        12 => string(counted(&mut body)?, out),
        15 => opaque(body.byte()?, counted(&mut body)?, out),
        _ => None,
    }
}

fn counted<'a>(body: &mut Reader<'a>) -> Option<&'a [u8]> {
    let mut length = 0;
    for shift in (0..35).step_by(7) {
        let byte = body.byte()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return body.take(length);
        }
    }
    None
}

/// `width` is that of its counts and offsets.
fn container(bytes: &[u8], has_keys: bool, width: usize, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let mut entries = Reader(bytes);
    let (count, _size) = (entries.little(width)? as usize, entries.little(width)?);
    let mut keys = Reader(entries.take(if has_keys { count * (width + 2) } else { 0 })?);
    let at = |offset: u64| bytes.get(offset as usize..).map(Reader);
    out.push(if has_keys { b'{' } else { b'[' });
    for index in 0..count {
        out.extend_from_slice(if index > 0 { b", " } else { b"" });
        if has_keys {
            string(at(keys.little(width)?)?.take(keys.little(2)? as usize)?, out)?;
            out.extend_from_slice(b": ");
        }
        let (tag, mut slot) = (entries.byte()?, Reader(entries.take(width)?));
        let is_inline = matches!((tag, width), (4..=6, _) | (7 | 8, 4));
        value(tag, if is_inline { slot } else { at(slot.little(width)?)? }, depth, out)?;
    }
    out.write_all(if has_keys { b"}" } else { b"]" }).ok()
}

fn string(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.push(b'"');
    for &byte in text {
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&special| special == byte) {
            Some(index) => out.extend([b'\\', b"\"\\bfnrt"[index]]),
            None if byte < b' ' => write!(out, "\\u{byte:04x}").ok()?,
            None => out.push(byte),
        }
    }
    out.write_all(b"\"").ok()
}

fn double(number: f64, out: &mut Vec<u8>) -> Option<()> {
    let scientific = format!("{number:e}");
    let exponent: i32 = scientific.split_once('e')?.1.parse().ok()?;
    match (exponent, number.fract() == 0.0) {
        (..-15, _) | (15.., true) => write!(out, "{scientific}"),
        (_, true) => write!(out, "{number}.0"),
        (_, false) => write!(out, "{number}"),
    }
    .ok()
}

/// A value of one of SQL's own types.
fn opaque(sent: u8, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let (id::DECIMAL, [precision, scale, digits @ ..]) = (sent, bytes) {
        return decimal(digits, (*precision).into(), (*scale).into(), out);
    }
    if !matches!(sent, id::DATE | id::TIME | id::DATETIME | id::TIMESTAMP) {
        let lines = bytes.chunks(57).map(|line| base64::prelude::BASE64_STANDARD.encode(line));
        return write!(out, "\"base64:type{sent}:{}\"", db::sql::joined(lines, "\n")).ok();
    }
    let number = Reader(bytes).signed(8)?;
    let (packed, micros) = (number.unsigned_abs() >> 24, number.unsigned_abs() & 0xff_ffff);
    let clock = |hours| format!("{hours:02}:{:02}:{:02}.{micros:06}", packed >> 6 & 63, packed & 63);
    let trail::Date { year, month, day } = packed_date(packed);
    match sent {
        id::TIME => write!(out, "\"{}{}\"", if number < 0 { "-" } else { "" }, clock(packed >> 12 & 1023)),
        id::DATE => write!(out, "\"{year:04}-{month:02}-{day:02}\""),
        _ => write!(out, "\"{year:04}-{month:02}-{day:02} {}\"", clock(packed >> 12 & 31)),
    }
    .ok()
}
