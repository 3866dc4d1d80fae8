//! The keys of rows whose insert was rejected, so that a later change to one is expected to find no row.
//! It is only a guess at where to cut a stretch: each such change is still tried.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashSet};

use crate::changes::{Change, Changes, Op};

const MOST_KEYS: usize = 1 << 20;

#[derive(Default)]
pub struct Rejected {
    hashes: HashSet<u64>,
    hasher: DefaultHashBuilder,
}

impl Rejected {
    fn hash(&self, changes: &Changes, change: &Change) -> u64 {
        self.hasher.hash_one((&changes.lane(change).table.def.name, changes.cells(change.old_key)))
    }

    pub fn note(&mut self, changes: &Changes, change: &Change) {
        if self.hashes.len() == MOST_KEYS {
            self.hashes.clear();
        }
        if change.op == Op::Insert {
            self.hashes.insert(self.hash(changes, change));
        }
    }

    pub fn forget(&mut self, changes: &Changes, change: &Change) {
        self.hashes.remove(&self.hash(changes, change));
    }

    /// The first of the changes that needs such a row.
    pub fn first_sought(&self, changes: &Changes, list: &[Change]) -> Option<usize> {
        let seeks = |change: &Change| {
            matches!(change.op, Op::Update | Op::Move | Op::Delete)
                && self.hashes.contains(&self.hash(changes, change))
        };
        if self.hashes.is_empty() { None } else { list.iter().position(seeks) }
    }
}
