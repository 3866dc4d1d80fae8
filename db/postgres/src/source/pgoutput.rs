//! Turns pgoutput's messages (protocol version 1, values as text) into records.
//!
//! A table's columns come from the stream, so each row is read with the columns of its own time. The
//! catalog adds only what the stream leaves out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Buf;
use db::{Error, RecordSink, Result};
use trail::{ABSENT, BeforeImage, Cells, NULL, Position, Record, TableDef, TableId, TableName};

use super::tracker::{Field, Heading, PostgresTracker};
use crate::types::{self, EPOCH_DAYS, MICROS_PER_DAY};
use crate::wire::garbled;

/// A commit that is older than this when it is sent, or has more rows, is part of a backlog.
const FRESH_MICROS: i64 = 50_000;
const FEW_ROWS: u64 = 2000;

struct Relation {
    def: Arc<TableDef>,
    /// For each column in a message: its index in `def`, unless it is generated.
    slots: Vec<Option<usize>>,
    /// For each column of `def`: whether an old row's value for it can be believed.
    is_logged: Vec<bool>,
    /// For each column of `def` that is an enum: the labels that it is known to have.
    labels: Vec<Option<HashSet<Vec<u8>>>>,
}

pub struct Decoder {
    pub tracker: PostgresTracker,
    /// Every commit that starts before this place in the log has been emitted.
    pub restart: u64,
    open: Option<Position>,
    commit_time: i64,
    rows: u64,
    /// The open transaction's id.
    writer: u32,
    headings: HashMap<TableId, Heading>,
    /// The table whose heading was the last message.
    last_heading: Option<TableId>,
    /// Each is made from its heading when a change needs it.
    relations: HashMap<TableId, Relation>,
    before: Vec<u8>,
    after: Vec<u8>,
}

/// Reads a message's fields, failing if it is too short.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk().ok_or_else(garbled)?;
        self.0 = rest;
        Ok(*field)
    }

    #[inline]
    fn byte(&mut self) -> Result<u8> {
        self.take().map(u8::from_be_bytes)
    }

    #[inline]
    fn word(&mut self) -> Result<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn long(&mut self) -> Result<u64> {
        self.take().map(u64::from_be_bytes)
    }

    #[inline]
    fn counted(&mut self) -> Result<&'a [u8]> {
        let length = self.word()? as usize;
        self.0.split_off(..length).ok_or_else(garbled)
    }

    fn name(&mut self) -> Result<String> {
        let name = std::ffi::CStr::from_bytes_until_nul(self.0).map_err(|_| garbled())?;
        self.0.advance(name.count_bytes() + 1);
        Ok(name.to_string_lossy().into_owned())
    }

    fn heading(&mut self) -> Result<Heading> {
        let (id, name) = (self.word()?, TableName { schema: self.name()?, table: self.name()? });
        let (is_full, mut fields) = (self.byte()? == b'f', Vec::new());
        for _ in 0..u16::from_be_bytes(self.take()?) {
            let (is_key, name) = (self.byte()? & 1 == 1, self.name()?);
            fields.push(Field { name, is_key, data_type: (self.word()?, self.word()? as i32) });
        }
        Ok(Heading { id, name, is_full, fields, follower: None })
    }
}

impl Decoder {
    pub fn new(tracker: PostgresTracker, restart: u64) -> Decoder {
        let relations = HashMap::new();
        Decoder {
            tracker,
            writer: 0,
            headings: HashMap::new(),
            last_heading: None,
            restart,
            open: None,
            commit_time: 0,
            rows: 0,
            relations,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.open.is_none()
    }

    /// `now` is by the server's clock.
    pub fn is_behind(&self, now: i64) -> bool {
        now.saturating_sub(self.commit_time) > FRESH_MICROS || (self.open.is_some() && self.rows > FEW_ROWS)
    }

    /// The server has read its log up to `place`.
    pub fn note_progress(&mut self, place: u64) {
        if self.open.is_none() {
            self.restart = self.restart.max(place);
        }
    }

    #[inline]
    pub fn decode(&mut self, message: &[u8], sink: RecordSink<'_>) -> Result {
        let mut fields = Fields(message);
        match fields.byte()? {
            kind @ (b'I' | b'U' | b'D') => self.change(kind, fields, sink),
            b'B' => {
                let position = Position::new(fields.long()?.saturating_add(1));
                (self.open, self.commit_time, self.rows) = (Some(position), fields.long()? as i64, 0);
                (self.writer, self.last_heading) = (fields.word()?, None);
                sink(&Record::Begin {
                    position,
                    time: self.commit_time.saturating_add(EPOCH_DAYS * MICROS_PER_DAY),
                })
            }
            b'C' => {
                let (_flags, _start, end) = (fields.byte()?, fields.long()?, fields.long()?);
                self.restart = end;
                sink(&Record::Commit {
                    position: self.open.take().ok_or_else(garbled)?,
                    restart: &end.to_be_bytes(),
                })
            }
            b'R' => {
                let heading = fields.heading()?;
                if let Some(previous) =
                    self.last_heading.replace(heading.id).and_then(|id| self.headings.get_mut(&id))
                {
                    previous.follower = Some(heading.id);
                }
                self.relations.remove(&heading.id);
                self.headings.insert(heading.id, heading);
                Ok(())
            }
            b'T' => {
                let (count, _options) = (fields.word()?, fields.byte()?);
                (0..count).try_for_each(|_| {
                    let table = fields.word()?;
                    self.headings.get_mut(&table).ok_or_else(garbled)?.follower = None;
                    self.define(table, sink).and_then(|()| sink(&Record::Truncate { table }))
                })
            }
            // The names of types and origins.
            b'Y' | b'O' => Ok(()),
            _ => Err(garbled()),
        }
    }

    #[inline]
    fn change(&mut self, kind: u8, mut fields: Fields<'_>, sink: RecordSink<'_>) -> Result {
        let table = fields.word()?;
        (self.rows, self.last_heading) = (self.rows + 1, None);
        let Decoder { relations, before, after, .. } = self;
        let read = |relation: &Relation| relation.images(kind, Fields(fields.0), before, after);
        let is_understood = relations.get(&table).map(read).transpose()? == Some(true);
        if !is_understood {
            self.define(table, sink)?;
            let relation = self.relations.get_mut(&table).ok_or_else(garbled)?;
            if !relation.images(kind, fields, &mut self.before, &mut self.after)? {
                // The label has been renamed since, which the tracker has seen.
                relation.labels.fill(None);
            }
        }
        let Decoder { before, after, .. } = self;
        sink(&match kind {
            b'I' => Record::Insert { table, after },
            b'U' => Record::Update { table, before, after },
            _ => Record::Delete { table, before },
        })
    }

    #[cold]
    fn define(&mut self, table: TableId, sink: RecordSink<'_>) -> Result {
        let heading = self.headings.get(&table).ok_or_else(garbled)?;
        let (def, slots) = self.tracker.define(heading, self.writer)?;
        let is_full = def.before_image == BeforeImage::Full;
        let is_logged = (0..def.columns.len()).map(|index| is_full || def.key.contains(&index)).collect();
        let today = self.tracker.today(table, self.writer)?;
        let labels = |(field, _): (&Field, _)| {
            let labels = today.as_ref()?.labels.get(&field.data_type.0)?;
            Some(labels.iter().map(|label| label.clone().into_bytes()).collect())
        };
        let labels =
            heading.fields.iter().zip(&slots).filter(|(_, slot)| slot.is_some()).map(labels).collect();
        let def = Arc::new(def);
        self.relations.insert(table, Relation { def: Arc::clone(&def), slots, is_logged, labels });
        sink(&Record::Table(def))
    }
}

impl Relation {
    /// Reads a change's rows. Returns false if one has a label that its enum was not known to have.
    #[inline]
    fn images(
        &self,
        kind: u8,
        mut fields: Fields<'_>,
        before: &mut Vec<u8>,
        after: &mut Vec<u8>,
    ) -> Result<bool> {
        before.clear();
        after.clear();
        if fields.byte()? != b'N' {
            self.row(&mut fields, None, before)?;
            if kind == b'D' {
                return Ok(true);
            }
            fields.byte()?;
        }
        self.row(&mut fields, Some(before), after)
    }

    /// Appends an old row, or with `before` a new one. A large value that an update left alone is not
    /// sent: it is taken from the old row if that has it, and is otherwise absent.
    #[inline]
    fn row(&self, fields: &mut Fields<'_>, before: Option<&[u8]>, out: &mut Vec<u8>) -> Result<bool> {
        let mut is_known = true;
        if usize::from(u16::from_be_bytes(fields.take()?)) != self.slots.len() {
            return Err(garbled());
        }
        for slot in &self.slots {
            let kind = fields.byte()?;
            let text = if kind == b't' { fields.counted()? } else { &[] };
            let Some(index) = *slot else { continue };
            match kind {
                _ if before.is_none() && !self.is_logged[index] => out.extend_from_slice(ABSENT),
                b't' => {
                    is_known &= self.labels[index].as_ref().is_none_or(|labels| labels.contains(text));
                    types::text::decode(text, self.def.columns[index].data_type, out).ok_or_else(|| {
                        let (column, value) = (&self.def.columns[index], trail::Value::Text(text));
                        Error::fatal(format!(
                            "{}.{}: cannot read {value} as {}",
                            self.def.name, column.name, column.native
                        ))
                    })?
                }
                b'n' => out.extend_from_slice(NULL),
                b'u' => out.extend_from_slice(
                    before.and_then(|before| Cells::new(before).nth(index)).unwrap_or(ABSENT),
                ),
                _ => return Err(garbled()),
            }
        }
        Ok(is_known)
    }
}
