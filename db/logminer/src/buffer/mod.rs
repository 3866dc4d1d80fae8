//! A transaction's changes, kept as a stack, since Oracle undoes them newest first.
//!
//! An entry has its length at both ends, so that it can be found from either.

mod store;

use db::Result;
use trail::Value;
use xxhash_rust::xxh3::xxh3_64;

use store::Stack;
pub use store::Store;

use crate::redo::{Parser, Verb};
use crate::table::Layout;

/// An array operation, of up to 255 rows, is undone in its own order. Nothing else lies deeper than the top.
const DEEPEST_UNDO: usize = 1024;

/// The length, the verb, the slot, the version, the row and the length of the old image.
const HEAD: usize = 4 + 1 + 4 + 4 + ROW_ID_BYTES + 4;
const TAIL: usize = 4;
const VERB_AT: usize = 4;
const VERBS: [Verb; 4] = [Verb::Insert, Verb::Delete, Verb::Update, Verb::UpdateLarge];
const UNDONE: u8 = u8::MAX;

const ROW_ID_BYTES: usize = 18;

/// A ROWID as it is written, or the hash of one of another form. It is zero where LogMiner has none: for an
/// index-organized table, or a row that waits for its LOBs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowId([u8; ROW_ID_BYTES]);

impl RowId {
    #[inline]
    pub fn new(text: &str) -> RowId {
        let mut row = RowId::default();
        match text.as_bytes().try_into() {
            _ if text.is_empty() || text.ends_with("AAAAAAAAAAAA") => {}
            Ok(whole) => row.0 = whole,
            Err(_) => row.0[1..9].copy_from_slice(&xxh3_64(text.as_bytes()).to_le_bytes()),
        }
        row
    }

    pub fn may_be(self, other: RowId) -> bool {
        self == other || [self, other].contains(&RowId::default())
    }

    pub fn value(&self) -> Value<'_> {
        if self.0[0] == 0 { Value::Null } else { Value::Text(&self.0) }
    }
}

pub struct Change<'a> {
    pub verb: Verb,
    slot: u32,
    pub version: u32,
    pub row: RowId,
    pub before: &'a [u8],
    pub after: &'a [u8],
}

#[inline]
fn number<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

#[inline]
fn length(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(number(bytes, at)) as usize
}

impl Change<'_> {
    /// `None` if it has been undone.
    #[inline]
    fn of(entry: &[u8]) -> Option<Change<'_>> {
        let (before, after) = entry[HEAD..entry.len() - TAIL].split_at(length(entry, HEAD - 4));
        Some(Change {
            verb: *VERBS.get(usize::from(entry[VERB_AT]))?,
            slot: u32::from_le_bytes(number(entry, 5)),
            version: u32::from_le_bytes(number(entry, 9)),
            row: RowId(number(entry, 13)),
            before,
            after,
        })
    }
}

#[derive(Default)]
pub struct Changes {
    stack: Stack,
    count: u64,
}

impl Changes {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn bytes(&self) -> u64 {
        self.stack.bytes()
    }

    pub fn memory(&self) -> usize {
        self.stack.memory()
    }

    /// Adds the statement that `parser` has just read.
    #[inline]
    pub fn push(&mut self, store: &mut Store, verb: Verb, layout: &Layout, row: RowId, parser: &Parser) {
        self.count += 1;
        store.edit(&mut self.stack, |out| {
            let start = out.len();
            out.reserve(HEAD + parser.size() + TAIL);
            out.extend_from_slice(&[0; HEAD]);
            if verb != Verb::Insert {
                parser.before(out);
            }
            let before = (out.len() - start - HEAD) as u32;
            if verb != Verb::Delete {
                parser.after(out);
            }
            let whole = ((out.len() - start + TAIL) as u32).to_le_bytes();
            out.extend_from_slice(&whole);
            let head = &mut out[start..start + HEAD];
            head[..4].copy_from_slice(&whole);
            head[VERB_AT] = verb as u8;
            head[5..9].copy_from_slice(&layout.slot.to_le_bytes());
            head[9..13].copy_from_slice(&layout.version.to_le_bytes());
            head[13..HEAD - 4].copy_from_slice(&row.0);
            head[HEAD - 4..].copy_from_slice(&before.to_le_bytes());
        });
    }

    /// Cancels the newest `verb` on a row, or returns false if there is none.
    ///
    /// The updates of large columns above it go too. They have no undo rows of their own if they were
    /// part of it, and otherwise they are newer, and so already undone.
    pub fn undo(&mut self, store: &mut Store, verb: Verb, slot: u32, row: RowId) -> Result<bool> {
        // The bytes and the entries that stay above the entry in hand.
        let (mut above, mut passed) = (0, 0);
        while passed < DEEPEST_UNDO {
            let Some(entry) = self.entry_below(store, above)? else { break };
            let change = Change::of(&self.stack.top()[entry.clone()]);
            let is_same_row = |change: &Change| change.row == row || (passed == 0 && change.row.may_be(row));
            let is_target = match change {
                Some(Change { verb: Verb::UpdateLarge, .. }) => false,
                Some(change) if change.slot == slot && is_same_row(&change) => match change.verb == verb {
                    true => true,
                    false => break,
                },
                None if above == 0 => {
                    store.edit(&mut self.stack, |top| top.truncate(entry.start));
                    continue;
                }
                _ => {
                    (above, passed) = (above + entry.len(), passed + 1);
                    continue;
                }
            };
            self.count -= 1;
            store.edit(&mut self.stack, |top| top[entry.start + VERB_AT] = UNDONE);
            if is_target {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where in memory the entry lies that has `above` bytes after it.
    fn entry_below(&mut self, store: &mut Store, above: usize) -> Result<Option<std::ops::Range<usize>>> {
        loop {
            let end = self.stack.top().len() - above;
            let start =
                end.checked_sub(TAIL).and_then(|tail| end.checked_sub(length(self.stack.top(), tail)));
            if start.is_some() || !store.reclaim(&mut self.stack)? {
                return Ok(start.map(|start| start..end));
            }
        }
    }

    pub fn spill(&mut self, store: &mut Store) -> Result {
        store.spill(&mut self.stack)
    }

    /// Gives `take` the changes that stand, the oldest first.
    #[inline]
    pub fn drain(self, store: &mut Store, mut take: impl FnMut(Change<'_>) -> Result) -> Result {
        store.drain(self.stack, |bytes| {
            let mut rest = bytes;
            while let Some(entry) =
                (rest.len() >= HEAD).then(|| length(rest, 0)).and_then(|n| rest.split_off(..n))
            {
                Change::of(entry).map_or(Ok(()), &mut take)?;
            }
            Ok(bytes.len() - rest.len())
        })
    }

    pub fn discard(self, store: &mut Store) {
        store.discard(self.stack);
    }
}
