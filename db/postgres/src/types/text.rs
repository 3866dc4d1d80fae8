//! Values as text, in the session's fixed settings: what pgoutput sends and what text COPY takes.

use bytes::{BufMut, BytesMut};
use trail::{DataType, Value, text};

/// Appends the cell of a value, or returns `None` if the text is no value of that type.
#[inline]
pub fn decode(bytes: &[u8], data_type: DataType, out: &mut Vec<u8>) -> Option<()> {
    let value = match data_type {
        DataType::Text { .. } | DataType::Other { .. } | DataType::Dynamic { .. } => Value::Text(bytes),
        DataType::Int { .. } => match text::decimal(bytes)? {
            Value::Decimal { units, scale: 0 } => Value::Int(units),
            _ => return None,
        },
        DataType::Decimal { .. } => text::decimal(bytes)?,
        DataType::Bool => Value::Bool(bytes == b"t"),
        DataType::Float32 => Value::F32(str::from_utf8(bytes).ok()?.parse().ok()?),
        DataType::Float64 => Value::F64(str::from_utf8(bytes).ok()?.parse().ok()?),
        DataType::Date => text::date(bytes)?,
        DataType::Time { .. } => text::time(bytes)?,
        DataType::Timestamp { .. } | DataType::TimestampTz { .. } => text::timestamp(bytes)?,
        DataType::Interval => text::interval(bytes)?,
        DataType::Uuid => text::uuid(bytes)?,
        DataType::Bytes => {
            Value::Bytes(&hex::decode(bytes.strip_prefix(b"\\x")?).ok()?).encode(out);
            return Some(());
        }
    };
    value.encode(out);
    Some(())
}

/// Appends a field of a text COPY.
pub fn encode_field(value: Value<'_>, scratch: &mut Vec<u8>, out: &mut BytesMut) {
    let mut rest = match value {
        Value::Null => return out.put_slice(b"\\N"),
        Value::Text(text) => text,
        _ => {
            scratch.clear();
            value.write_text(scratch);
            scratch
        }
    };
    // The server would end the field at a raw zero byte; an escaped one it refuses.
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\' || byte < b' ') {
        out.put_slice(&rest[..at]);
        out.put_slice(&[b'\\', b'0' + (rest[at] >> 6), b'0' + (rest[at] >> 3 & 7), b'0' + (rest[at] & 7)]);
        rest = &rest[at + 1..];
    }
    out.put_slice(rest);
}
