//! Runs a SELECT, and turns its rows into cells.

use db::{Result, RowSink};
use trail::{Date, Value, text};

use crate::types::{Field, Kind, id, moment, nanos, unsigned};
use crate::wire::{Connection, Reader, garbled};

const BINARY: u64 = 63;
const UNSIGNED: u64 = 32;

/// A column of a result, and the type in which it is sent.
fn described(description: &[u8]) -> Option<(Field, u8)> {
    let mut packet = Reader(description);
    let name = (0..5).map(|_| packet.counted()).last()??;
    let (_own_name, _, collation, length) =
        (packet.counted()?, packet.byte()?, packet.little(2)?, packet.little(4)?);
    let (sent, unsigned, places) = (packet.byte()?, packet.little(2)? & UNSIGNED != 0, packet.byte()?);
    let kind = match sent {
        _ if let Some(bits) = id::bits(sent) => Kind::Int { bits, unsigned },
        id::YEAR => Kind::Year,
        id::FLOAT | id::DOUBLE => Kind::Float { is_double: sent == id::DOUBLE, places: None },
        id::DECIMAL => {
            let digits = (length as u32).saturating_sub(u32::from(places > 0) + u32::from(!unsigned));
            Kind::Decimal(digits.max(places.into()).max(1), places.into())
        }
        id::DATE => Kind::Date,
        id::TIME => Kind::Time(places.min(6)),
        id::DATETIME => Kind::DateTime(places.min(6)),
        id::TIMESTAMP => Kind::Timestamp(places.min(6)),
        id::BIT => Kind::Bit(length.min(64) as u8),
        id::JSON => Kind::Json,
        _ if collation == BINARY => Kind::Blob(4),
        _ => Kind::Text(4),
    };
    Some((Field::new(String::from_utf8_lossy(name), kind), sent))
}

/// The columns of a query's result. The query is not run.
pub fn fields(connection: &mut Connection, sql: &str) -> Result<Vec<Field>> {
    let prepared = connection.prepare(sql.as_bytes())?;
    let fields: Option<_> = prepared.columns.iter().map(|column| Some(described(column)?.0)).collect();
    connection.close(prepared).and(fields.ok_or_else(garbled))
}

/// Passes on each row as cells, and returns the columns' names. `known` says more of them than a result does.
pub fn read(
    connection: &mut Connection,
    sql: &[u8],
    known: &[Field],
    sink: RowSink<'_>,
) -> Result<Vec<String>> {
    let (prepared, mut columns, mut cells) = (connection.prepare(sql)?, Vec::new(), Vec::new());
    let outcome = connection
        .execute(&prepared, &mut |column| {
            described(column).map(|column| columns.push(column)).ok_or_else(garbled)
        })
        .and_then(|()| {
            for (field, _) in &mut columns {
                known.iter().find(|known| known.name == field.name).inspect(|known| field.clone_from(known));
            }
            connection.fetch(&mut |row| {
                cells.clear();
                decode(Reader(row), &columns, &mut cells).ok_or_else(garbled)?;
                sink(&cells)
            })
        });
    outcome
        .and(connection.close(prepared))
        .map(|()| columns.into_iter().map(|(field, _)| field.name).collect())
}

#[inline]
fn decode(mut row: Reader<'_>, columns: &[(Field, u8)], cells: &mut Vec<u8>) -> Option<()> {
    let nulls = row.byte().and(row.take((columns.len() + 9) / 8))?;
    for (bit, (field, sent)) in (2..).zip(columns) {
        let is_null = nulls[bit / 8] >> (bit % 8) & 1 == 1;
        if is_null { Value::Null } else { value(&mut row, &field.kind, *sent)? }.encode(cells);
    }
    Some(())
}

#[inline]
fn value<'a>(row: &mut Reader<'a>, kind: &Kind, sent: u8) -> Option<Value<'a>> {
    let mut integer = |width| match kind {
        Kind::Int { unsigned: false, .. } => row.signed(width).map(Value::Int),
        _ => row.little(width).map(unsigned),
    };
    // A date or time leaves out the parts at its end that are zero.
    let part = |parts: &mut Reader<'_>, width| parts.little(width).unwrap_or(0);
    let clock = |days: u64, parts: &mut Reader<'_>| {
        nanos(days * 24 + part(parts, 1), part(parts, 1), part(parts, 1), part(parts, 4))
    };
    Some(match (sent, kind) {
        (id::TINY, _) => integer(1)?,
        (id::SHORT | id::YEAR, _) => integer(2)?,
        (id::LONG | id::INT24, _) => integer(4)?,
        (id::LONGLONG, _) => integer(8)?,
        (id::FLOAT, _) => Value::F32(f32::from_bits(row.little(4)? as u32)),
        (id::DOUBLE, _) => Value::F64(f64::from_bits(row.little(8)?)),
        (id::DATE | id::DATETIME | id::TIMESTAMP, _) => {
            let parts = &mut Reader(row.prefixed(1)?);
            let date =
                Date { year: part(parts, 2) as i32, month: part(parts, 1) as u8, day: part(parts, 1) as u8 };
            moment(kind, date, clock(0, parts))
        }
        (id::TIME, _) => {
            let parts = &mut Reader(row.prefixed(1)?);
            let (sign, days) = (if part(parts, 1) == 0 { 1 } else { -1 }, part(parts, 4));
            Value::Time(sign * clock(days, parts))
        }
        (id::DECIMAL, _) => {
            let mut digits = row.counted()?;
            // ZEROFILL pads them.
            while let [b'0', b'0'..=b'9', ..] = digits {
                digits = &digits[1..];
            }
            text::decimal(digits)?
        }
        (id::BIT, _) => row.counted().and_then(|bits| Reader(bits).big(bits.len())).map(unsigned)?,
        (_, Kind::Uuid) => text::uuid(row.counted()?)?,
        (_, Kind::Binary(_) | Kind::VarBinary(_) | Kind::Blob(_) | Kind::Opaque(_)) => {
            Value::Bytes(row.counted()?)
        }
        _ => Value::Text(row.counted()?),
    })
}
