//! The records that frames hold, and their bytes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cell::{put_counted, put_varint, take_counted, take_varint};
use crate::{Malformed, Notice, TableDef, TableId};

/// Where a transaction committed in its source. A later commit has a greater position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub major: u64,
    /// Orders commits that share `major`.
    pub minor: u64,
}

impl Position {
    /// Before every commit. A snapshot has it when its source could not give a position.
    pub const NONE: Position = Position::new(0);

    /// After every commit.
    pub const NEVER: Position = Position { major: u64::MAX, minor: u64::MAX };

    pub const fn new(major: u64) -> Self {
        Position { major, minor: 0 }
    }

    /// The greatest position below this one.
    pub fn previous(self) -> Position {
        match (self.major, self.minor) {
            (0, 0) => self,
            (major, 0) => Position { major: major - 1, minor: u64::MAX },
            (major, minor) => Position { major, minor: minor - 1 },
        }
    }

    /// The last position that this one stands for: without a minor part, every commit of its major one.
    pub fn last(self) -> Position {
        if self.minor == 0 { Position { minor: u64::MAX, ..self } } else { self }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            0 | u64::MAX => write!(f, "{}", self.major),
            minor => write!(f, "{}.{minor}", self.major),
        }
    }
}

/// Reads what [`fmt::Display`] writes, or a PostgreSQL LSN such as `16/B374D848`.
impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Position, Self::Err> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
        let major = match major.split_once('/') {
            Some((high, low)) => half(high).zip(half(low)).map(|(high, low)| high << 32 | low),
            None => major.parse().ok(),
        };
        let position = major.zip(minor.parse().ok()).map(|(major, minor)| Position { major, minor });
        position.ok_or("expected a position, such as 24591872 or 0/1773E00")
    }
}

/// Rows are cells, one for each column of the table's latest definition.
#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    Table(Arc<TableDef>),
    /// `time` is when the source committed, in microseconds since 1970.
    Begin {
        position: Position,
        time: i64,
    },
    /// `restart` is whatever the source needs to resume after this commit.
    Commit {
        position: Position,
        restart: &'a [u8],
    },
    Insert {
        table: TableId,
        after: &'a [u8],
    },
    /// `before` is empty when the key is unchanged and the source logs nothing more.
    Update {
        table: TableId,
        before: &'a [u8],
        after: &'a [u8],
    },
    Delete {
        table: TableId,
        before: &'a [u8],
    },
    Truncate {
        table: TableId,
    },
    /// The inserts from here to the commit are rows of a snapshot. In an extract file they are all of it,
    /// as of the transaction's position.
    Load {
        table: TableId,
    },
    /// The source lost track of the table: the inserts that follow replace all its rows.
    Reload {
        table: TableId,
    },
    Notice(Arc<Notice>),
    /// What an extract knows of a table, for its own next start. It counts once a transaction at `position` or
    /// later has committed. An empty one takes back the last.
    Memo {
        table: TableId,
        position: Position,
        text: &'a str,
    },
    /// The last record of a finished extract file.
    End,
    /// The open transaction was cut short by a crash and will come again. Readers derive this record
    /// from the next file's header.
    Rollback,
}

mod tag {
    pub const TABLE: u8 = b'T';
    pub const BEGIN: u8 = b'B';
    pub const COMMIT: u8 = b'C';
    pub const INSERT: u8 = b'I';
    pub const UPDATE: u8 = b'U';
    pub const DELETE: u8 = b'D';
    pub const TRUNCATE: u8 = b'X';
    pub const LOAD: u8 = b'L';
    pub const RELOAD: u8 = b'R';
    pub const NOTICE: u8 = b'N';
    pub const MEMO: u8 = b'M';
    pub const END: u8 = b'E';
}

impl<'a> Record<'a> {
    /// The kind of record, in one lower-case word.
    pub fn operation(&self) -> &'static str {
        match self {
            Record::Table(_) => "table",
            Record::Begin { .. } => "begin",
            Record::Commit { .. } => "commit",
            Record::Insert { .. } => "insert",
            Record::Update { .. } => "update",
            Record::Delete { .. } => "delete",
            Record::Truncate { .. } => "truncate",
            Record::Load { .. } => "load",
            Record::Reload { .. } => "reload",
            Record::Notice(_) => "notice",
            Record::Memo { .. } => "memo",
            Record::End => "end",
            Record::Rollback => "rollback",
        }
    }

    /// The row before the change and after it. An image that the record lacks is empty.
    pub fn images(&self) -> [&'a [u8]; 2] {
        match *self {
            Record::Insert { after, .. } => [&[], after],
            Record::Update { before, after, .. } => [before, after],
            Record::Delete { before, .. } => [before, &[]],
            _ => [&[], &[]],
        }
    }

    /// The table whose rows this record changes.
    pub fn table(&self) -> Option<TableId> {
        match *self {
            Record::Insert { table, .. }
            | Record::Update { table, .. }
            | Record::Delete { table, .. }
            | Record::Truncate { table }
            | Record::Load { table }
            | Record::Reload { table } => Some(table),
            _ => None,
        }
    }

    /// Appends the bytes of any record but [`Record::Rollback`], which has none.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |tag: u8, numbers: &[u64], blocks: &[&[u8]]| {
            out.push(tag);
            numbers.iter().for_each(|&number| put_varint(out, number));
            blocks.iter().for_each(|block| put_counted(out, block));
        };
        match *self {
            Record::Table(ref table) => {
                put(tag::TABLE, &[], &[&serde_json::to_vec(&**table).expect("a definition is plain data")]);
            }
            Record::Begin { position, time } => {
                put(tag::BEGIN, &[position.major, position.minor, time as u64], &[])
            }
            Record::Commit { position, restart } => {
                put(tag::COMMIT, &[position.major, position.minor], &[restart])
            }
            Record::Insert { table, after } => put(tag::INSERT, &[table.into()], &[after]),
            Record::Update { table, before, after } => put(tag::UPDATE, &[table.into()], &[before, after]),
            Record::Delete { table, before } => put(tag::DELETE, &[table.into()], &[before]),
            Record::Truncate { table } => put(tag::TRUNCATE, &[table.into()], &[]),
            Record::Load { table } => put(tag::LOAD, &[table.into()], &[]),
            Record::Reload { table } => put(tag::RELOAD, &[table.into()], &[]),
            Record::Notice(ref notice) => {
                put(tag::NOTICE, &[], &[&serde_json::to_vec(&**notice).expect("a notice is plain data")]);
            }
            Record::Memo { table, position, text } => {
                put(tag::MEMO, &[table.into(), position.major, position.minor], &[text.as_bytes()])
            }
            Record::End => put(tag::END, &[], &[]),
            Record::Rollback => unreachable!("a rollback is the start of a new file"),
        }
    }

    /// Takes a record off the front of `input`.
    #[inline]
    pub fn decode(input: &mut &'a [u8]) -> Result<Self, Malformed> {
        Ok(match *input.split_off_first().ok_or(Malformed)? {
            tag::INSERT => Record::Insert { table: table(input)?, after: take_counted(input)? },
            tag::UPDATE => Record::Update {
                table: table(input)?,
                before: take_counted(input)?,
                after: take_counted(input)?,
            },
            tag::DELETE => Record::Delete { table: table(input)?, before: take_counted(input)? },
            tag::BEGIN => Record::Begin { position: position(input)?, time: take_varint(input)? as i64 },
            tag::COMMIT => Record::Commit { position: position(input)?, restart: take_counted(input)? },
            tag::TRUNCATE => Record::Truncate { table: table(input)? },
            tag::LOAD => Record::Load { table: table(input)? },
            tag::RELOAD => Record::Reload { table: table(input)? },
            tag::TABLE => Record::Table(json(input, TableDef::is_sound)?),
            tag::NOTICE => Record::Notice(json(input, Notice::is_sound)?),
            tag::MEMO => Record::Memo {
                table: table(input)?,
                position: position(input)?,
                text: str::from_utf8(take_counted(input)?).map_err(|_| Malformed)?,
            },
            tag::END => Record::End,
            _ => return Err(Malformed),
        })
    }
}

#[inline]
fn table(input: &mut &[u8]) -> Result<TableId, Malformed> {
    take_varint(input)?.try_into().map_err(|_| Malformed)
}

fn position(input: &mut &[u8]) -> Result<Position, Malformed> {
    Ok(Position { major: take_varint(input)?, minor: take_varint(input)? })
}

fn json<T: DeserializeOwned>(input: &mut &[u8], is_sound: fn(&T) -> bool) -> Result<Arc<T>, Malformed> {
    serde_json::from_slice(take_counted(input)?).ok().filter(is_sound).map(Arc::new).ok_or(Malformed)
}
