//! The event that describes a table before its rows. With full metadata, it is all that reading them takes.

use db::{Error, Result};
use trail::TableName;

use super::charsets::{Charset, Charsets};
use super::{COPY_AFRESH, malformed};
use crate::catalog::Layout;
use crate::types::{Field, Kind, id};
use crate::wire::{Connection, Reader};

const BINARY: u64 = 63;

mod note {
    pub const SIGNS: u8 = 1;
    /// Each pair is a usual collation with its exceptions, and a list of all.
    pub const COLLATIONS: [u8; 2] = [2, 3];
    pub const LABEL_COLLATIONS: [u8; 2] = [10, 11];
    pub const NAMES: u8 = 4;
    pub const SET_LABELS: u8 = 5;
    pub const ENUM_LABELS: u8 = 6;
    pub const KEY: u8 = 8;
}

#[derive(Clone)]
pub struct Logged {
    pub field: Field,
    /// The bytes of a value's length, or of an ENUM or SET.
    pub width: usize,
    pub charset: Charset,
}

pub struct TableMap {
    pub columns: Vec<Logged>,
    key: Vec<String>,
}

/// The optional parts, each as a cursor that moves on with the columns that it speaks of.
struct Notes<'a> {
    parts: [Reader<'a>; 12],
    signs_read: usize,
    collations_read: [u64; 2],
}

impl<'a> Notes<'a> {
    fn new(mut rest: Reader<'a>) -> Option<Notes<'a>> {
        let mut parts = [Reader(&[]); 12];
        while let Some(note) = rest.byte() {
            let part = Reader(rest.counted()?);
            parts.get_mut(usize::from(note)).into_iter().for_each(|own| *own = part);
        }
        Some(Notes { parts, signs_read: 0, collations_read: [0; 2] })
    }

    fn part(&mut self, note: u8) -> &mut Reader<'a> {
        &mut self.parts[usize::from(note)]
    }

    fn is_unsigned(&mut self) -> Option<bool> {
        let bit = self.signs_read;
        self.signs_read += 1;
        Some(self.part(note::SIGNS).0.get(bit / 8)? << (bit % 8) & 0x80 != 0)
    }

    fn collation(&mut self, has_labels: bool) -> Option<u64> {
        let [usual, each] = if has_labels { note::LABEL_COLLATIONS } else { note::COLLATIONS };
        let (mut exceptions, index) = (*self.part(usual), self.collations_read[usize::from(has_labels)]);
        self.collations_read[usize::from(has_labels)] += 1;
        let Some(usual) = exceptions.packed() else { return self.part(each).packed() };
        let mut pairs = std::iter::from_fn(|| exceptions.packed().zip(exceptions.packed()));
        Some(pairs.find(|pair| pair.0 == index).map_or(usual, |pair| pair.1))
    }
}

/// A column's kind with lengths in bytes and no labels, its width, and its collation.
fn form(
    sent: u8,
    meta: &mut Reader<'_>,
    notes: &mut Notes<'_>,
    is_mariadb: bool,
) -> Option<(Kind, usize, u64)> {
    let plain = |kind| Some((kind, 0, BINARY));
    let prefix = |length: u32| if length > 255 { 2 } else { 1 };
    match sent {
        _ if let Some(bits) = id::bits(sent) => plain(Kind::Int { bits, unsigned: notes.is_unsigned()? }),
        id::YEAR => notes.is_unsigned().and(plain(Kind::Year)),
        id::FLOAT | id::DOUBLE => {
            notes.is_unsigned().and(plain(Kind::Float { is_double: meta.byte()? == 8, places: None }))
        }
        id::DECIMAL => {
            notes.is_unsigned().and(plain(Kind::Decimal(meta.byte()?.into(), meta.byte()?.into())))
        }
        id::BIT => plain(Kind::Bit(meta.byte()?.checked_add(meta.byte()?.checked_mul(8)?)?)),
        id::DATE => plain(Kind::Date),
        id::TIME2 => plain(Kind::Time(meta.byte()?.min(6))),
        id::DATETIME2 => plain(Kind::DateTime(meta.byte()?.min(6))),
        id::TIMESTAMP2 => plain(Kind::Timestamp(meta.byte()?.min(6))),
        id::JSON => Some((Kind::Json, meta.byte()?.into(), BINARY)),
        id::GEOMETRY | id::VECTOR => {
            if is_mariadb || sent == id::VECTOR {
                notes.collation(false)?;
            }
            Some((Kind::Opaque("geometry".into()), meta.byte()?.into(), BINARY))
        }
        id::BLOB => {
            meta.byte().and_then(|width| Some((Kind::Text(width), width.into(), notes.collation(false)?)))
        }
        id::VARCHAR => {
            let length = meta.little(2)? as u32;
            Some((Kind::VarChar(length), prefix(length), notes.collation(false)?))
        }
        id::STRING => match (meta.byte()?, meta.byte()?) {
            (id::ENUM, width) => Some((Kind::Enum(Vec::new()), width.into(), notes.collation(true)?)),
            (id::SET, width) => Some((Kind::Set(Vec::new()), width.into(), notes.collation(true)?)),
            // Two more bits of the length are folded into the type.
            (folded, low) => {
                let length = u32::from(!folded & 0x30) << 4 | u32::from(low);
                Some((Kind::Char(length), prefix(length), notes.collation(false)?))
            }
        },
        _ => plain(Kind::Unlogged(format!("type {sent}"))),
    }
}

impl TableMap {
    /// The number by which the rows that follow name the table.
    pub fn number(body: &[u8]) -> Result<u64> {
        Reader(body).little(6).ok_or_else(malformed)
    }

    fn named(body: &[u8]) -> Option<(TableName, Reader<'_>)> {
        let mut rest = Reader(body.get(8..)?);
        let mut name = || rest.prefixed(1).zip(rest.byte()).map(|(name, _)| String::from_utf8_lossy(name));
        Some((TableName::new(name()?, name()?), rest))
    }

    pub fn name(body: &[u8]) -> Result<TableName> {
        TableMap::named(body).map(|named| named.0).ok_or_else(malformed)
    }

    pub fn parse(body: &[u8], charsets: &mut Charsets, connection: &mut Connection) -> Result<TableMap> {
        let (_, mut rest) = TableMap::named(body).ok_or_else(malformed)?;
        let (types, meta) = rest.counted().zip(rest.counted()).ok_or_else(malformed)?;
        let nulls = rest.take(types.len().div_ceil(8)).ok_or_else(malformed)?;
        let (mut meta, mut notes, mut columns) =
            (Reader(meta), Notes::new(rest).ok_or_else(malformed)?, Vec::new());
        for (index, &sent) in types.iter().enumerate() {
            let name = notes.part(note::NAMES).counted().map(String::from_utf8_lossy).ok_or_else(|| {
                Error::fatal("its rows were logged without the names and types of their columns").with_hint(
                    format!("have the DBA run SET GLOBAL binlog_row_metadata = FULL, then {COPY_AFRESH}"),
                )
            })?;
            let (kind, width, id) =
                form(sent, &mut meta, &mut notes, connection.is_mariadb).ok_or_else(malformed)?;
            let (charset, collation) =
                (charsets.get(id, connection)?, charsets.collation(id).ok_or_else(malformed)?);
            let mut labels = |note| {
                let (part, mut scratch) = (notes.part(note), Vec::new());
                let count = part.packed().ok_or_else(malformed)?;
                let label = |_| {
                    let label =
                        charset.decode(part.counted().ok_or_else(malformed)?, &mut scratch, connection)?;
                    Ok(String::from_utf8_lossy(label.ok_or_else(malformed)?).into_owned())
                };
                (0..count).map(label).collect::<Result<Vec<_>>>()
            };
            let kind = match kind {
                Kind::Char(length) if id == BINARY => Kind::Binary(length),
                Kind::VarChar(length) if id == BINARY => Kind::VarBinary(length),
                Kind::Text(width) if id == BINARY => Kind::Blob(width),
                Kind::Char(length) => Kind::Char(length / collation.width),
                Kind::VarChar(length) => Kind::VarChar(length / collation.width),
                Kind::Enum(_) => Kind::Enum(labels(note::ENUM_LABELS)?),
                Kind::Set(_) => Kind::Set(labels(note::SET_LABELS)?),
                Kind::Unlogged(what) => {
                    return Err(Error::fatal(format!(
                        "column {name} is logged as {what}, which Trailgate cannot read"
                    ))
                    .with_hint("`trailgate check` says how to change it; or leave the table out"));
                }
                kind => kind,
            };
            let collation = if kind.has_collation() { collation.name.clone() } else { String::new() };
            let nullable = nulls[index / 8] >> (index % 8) & 1 == 1;
            columns.push(Logged {
                field: Field { collation, nullable, ..Field::new(name, kind) },
                width,
                charset,
            });
        }
        let key = std::iter::from_fn(|| notes.part(note::KEY).packed());
        let key =
            key.map(|index| Some(columns.get(index as usize)?.field.name.clone())).collect::<Option<_>>();
        Ok(TableMap { key: key.ok_or_else(malformed)?, columns })
    }

    /// Without the columns that the server keeps for an index.
    fn shown(&self) -> impl Iterator<Item = &Field> {
        let is_hidden = |name: &str| name.starts_with("DB_ROW_HASH_") || name.starts_with("!hidden!");
        self.columns.iter().map(|column| &column.field).filter(move |field| !is_hidden(&field.name))
    }

    pub fn fits(&self, layout: &Layout) -> bool {
        self.shown().count() == layout.fields.len()
            && self.shown().zip(&layout.fields).all(|(logged, known)| is_logged_as(known, logged))
    }

    /// The table as the log shows it. What the log does not say comes from `hint`, for columns that are alike there.
    pub fn layout(&self, hint: Option<&Layout>) -> Layout {
        let field = |logged: &Field| {
            let known = hint.and_then(|hint| hint.fields.iter().find(|known| is_logged_as(known, logged)));
            known.unwrap_or(logged).clone()
        };
        let (key_index, collation) = Default::default();
        Layout { fields: self.shown().map(field).collect(), key: self.key.clone(), key_index, collation }
    }
}

fn is_logged_as(known: &Field, logged: &Field) -> bool {
    let is_alike = match (&known.kind, &logged.kind) {
        (Kind::Float { is_double, .. }, Kind::Float { is_double: other, .. }) => is_double == other,
        // The catalog cannot spell every label.
        (Kind::Enum(one), Kind::Enum(other)) | (Kind::Set(one), Kind::Set(other)) => one.len() == other.len(),
        (Kind::Instant(one), Kind::DateTime(other)) => one == other,
        (Kind::Uuid | Kind::Inet(6), Kind::Binary(16)) | (Kind::Inet(4), Kind::Binary(4)) => true,
        (Kind::Opaque(_), Kind::Opaque(_) | Kind::VarBinary(_)) => true,
        (one, other) => one == other,
    };
    is_alike
        && (&known.name, known.nullable, known.character_set())
            == (&logged.name, logged.nullable, logged.character_set())
}
