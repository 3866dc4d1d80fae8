//! The memos that a writer carries from each file of a trail to the next.

use std::collections::BTreeMap;

use crate::{Position, Record, TableId};

#[derive(Default)]
pub(crate) struct Memos {
    settled: BTreeMap<TableId, String>,
    /// Those of the open transaction.
    pending: Vec<(TableId, Position, String)>,
}

impl Memos {
    pub fn note(&mut self, table: TableId, position: Position, text: &str) {
        match position {
            Position::NONE => drop(self.settled.insert(table, text.to_owned())),
            _ => self.pending.push((table, position, text.to_owned())),
        }
    }

    #[inline]
    pub fn commit(&mut self, position: Position) {
        if !self.pending.is_empty() {
            let due = self.pending.extract_if(.., |(_, due, _)| *due <= position);
            self.settled.extend(due.map(|(table, _, text)| (table, text)));
        }
    }

    pub fn abandon(&mut self) {
        self.pending.clear();
    }

    pub fn settled(&self) -> Vec<String> {
        self.settled.values().filter(|text| !text.is_empty()).cloned().collect()
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let settled = self
            .settled
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(&table, text)| (table, Position::NONE, text));
        let pending = self.pending.iter().map(|(table, position, text)| (*table, *position, text));
        settled.chain(pending).map(|(table, position, text)| Record::Memo { table, position, text })
    }
}
