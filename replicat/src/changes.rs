//! Mapped changes in source order, with their cells in one buffer.

use std::ops::Range;
use std::sync::Arc;

use db::{Error, KeyKind, Result};
use hashbrown::HashMap;
use trail::{ABSENT, Cells};

use crate::lane::Lane;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Insert,
    Update,
    /// An update that changes the key.
    Move,
    Delete,
    Truncate,
}

/// A stretch of the buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// An index into [`Changes::lanes`].
    pub lane: u32,
    pub op: Op,
    /// The key's cells before the change and after it. They are the same unless it is a move.
    pub old_key: Span,
    pub new_key: Span,
    /// The row after the change. A cell is absent if it is to be left alone, but never a key's.
    pub row: Span,
}

#[derive(Default)]
pub struct Changes {
    pub lanes: Vec<Arc<Lane>>,
    pub list: Vec<Change>,
    cells: Vec<u8>,
    lane_indexes: HashMap<usize, u32>,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Changes {
    pub fn bytes(&self) -> usize {
        self.cells.len() + self.list.len() * size_of::<Change>()
    }

    #[inline]
    pub fn cells(&self, span: Span) -> &[u8] {
        &self.cells[span.start as usize..span.end as usize]
    }

    pub fn lane(&self, change: &Change) -> &Arc<Lane> {
        &self.lanes[change.lane as usize]
    }

    #[inline]
    fn index_of(&mut self, lane: &Arc<Lane>) -> u32 {
        *self.lane_indexes.entry(Arc::as_ptr(lane).addr()).or_insert_with(|| {
            self.lanes.push(Arc::clone(lane));
            self.lanes.len() as u32 - 1
        })
    }

    #[inline]
    fn since(&self, start: usize) -> Result<Span> {
        let end = u32::try_from(self.cells.len())
            .map_err(|_| Error::fatal("a row and its keys are past the limit of 4 GiB"))?;
        Ok(Span { start: start as u32, end })
    }

    /// The key of a row that is in the buffer.
    #[inline]
    fn key_of(&mut self, lane: &Lane, row: Span) -> Result<Span> {
        if lane.kind == KeyKind::WholeRow {
            return Ok(row);
        }
        let (start, mut at) = (self.cells.len(), row.start as usize);
        for &is_key in &lane.is_key[..lane.key_extent] {
            let cell = at..at + Cells::new(&self.cells[at..row.end as usize]).cell()?.len();
            at = cell.end;
            if is_key {
                self.cells.extend_from_within(cell);
            }
        }
        self.since(start)
    }

    /// Appends the key from `self.before`, and from `self.after` what that lacks.
    fn old_key(&mut self, lane: &Lane) -> Result<Span> {
        let (start, mut before, mut after) =
            (self.cells.len(), Cells::new(&self.before), Cells::new(&self.after));
        for &is_key in &lane.is_key[..lane.key_extent] {
            let cell = [before.next(), after.next()].into_iter().flatten().find(|&cell| cell != ABSENT);
            if is_key {
                let unlogged = || {
                    Error::fatal("the source did not log the row's key")
                        .with_hint("give the source table a key, or REPLICA IDENTITY FULL")
                };
                self.cells.extend_from_slice(cell.ok_or_else(unlogged)?);
            }
        }
        self.since(start)
    }

    fn map_images(&mut self, lane: &Lane, before: &[u8], after: &[u8]) -> Result {
        for (image, mapped) in [(before, &mut self.before), (after, &mut self.after)] {
            mapped.clear();
            if !image.is_empty() {
                lane.map.map(image, mapped)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn insert(&mut self, lane: &Arc<Lane>, after: &[u8]) -> Result {
        let start = self.cells.len();
        lane.map.map(after, &mut self.cells)?;
        let row = self.since(start)?;
        let (key, lane) = (self.key_of(lane, row)?, self.index_of(lane));
        self.list.push(Change { lane, op: Op::Insert, old_key: key, new_key: key, row });
        Ok(())
    }

    pub fn delete(&mut self, lane: &Arc<Lane>, before: &[u8]) -> Result {
        self.map_images(lane, before, &[])?;
        let (key, lane) = (self.old_key(lane)?, self.index_of(lane));
        self.list.push(Change { lane, op: Op::Delete, old_key: key, new_key: key, row: Span::default() });
        Ok(())
    }

    pub fn update(&mut self, lane: &Arc<Lane>, before: &[u8], after: &[u8]) -> Result {
        self.map_images(lane, before, after)?;
        if self.changes_a_fixed_column(lane) {
            return self.delete(lane, before).and_then(|()| self.insert(lane, after));
        }
        let old_key = self.old_key(lane)?;
        let (start, mut old, mut new, mut has_moved) =
            (self.cells.len(), Cells::new(&self.before), Cells::new(&self.after), false);
        for &is_key in &lane.is_key {
            let (old, new) = (old.next().unwrap_or(ABSENT), new.cell()?);
            has_moved |= is_key && old != ABSENT && new != ABSENT && old != new;
            // A collision may turn the update into an insert, which needs every value.
            let cell = match is_key || lane.handles_collisions {
                true if new == ABSENT => old,
                false if new == old => ABSENT,
                _ => new,
            };
            self.cells.extend_from_slice(cell);
        }
        let row = self.since(start)?;
        let (op, new_key) =
            if has_moved { (Op::Move, self.key_of(lane, row)?) } else { (Op::Update, old_key) };
        let lane = self.index_of(lane);
        self.list.push(Change { lane, op, old_key, new_key, row });
        Ok(())
    }

    /// Such a column takes a new value only in a new row, for which every value is needed.
    fn changes_a_fixed_column(&self, lane: &Lane) -> bool {
        let mut cells = Cells::new(&self.before).zip(Cells::new(&self.after)).zip(&lane.is_fixed);
        !lane.table.fixed.is_empty()
            && cells.any(|((old, new), &is_fixed)| is_fixed && old != ABSENT && old != new)
            && Cells::new(&self.after).all(|cell| cell != ABSENT)
    }

    pub fn truncate_table(&mut self, lane: &Arc<Lane>) {
        let (lane, none) = (self.index_of(lane), Span::default());
        self.list.push(Change { lane, op: Op::Truncate, old_key: none, new_key: none, row: none });
    }

    /// Moves the changes from `at` on into a buffer of their own.
    pub fn split_off(&mut self, at: usize) -> Changes {
        let mut tail = Changes::default();
        for change in self.list.split_off(at) {
            let [old_key, new_key, row] = [change.old_key, change.new_key, change.row].map(|span| {
                let start = tail.cells.len() as u32;
                tail.cells.extend_from_slice(self.cells(span));
                Span { start, end: tail.cells.len() as u32 }
            });
            let lane = tail.index_of(self.lane(&change));
            tail.list.push(Change { lane, op: change.op, old_key, new_key, row });
        }
        tail
    }

    /// Cuts the list into stretches that can each be planned as one: all truncates or none, and with
    /// one lane at most for a target table.
    pub fn stretches(&self) -> Vec<Range<usize>> {
        let mut tables = HashMap::new();
        let table_of: Vec<usize> = (0..)
            .zip(&self.lanes)
            .map(|(index, lane)| *tables.entry(&lane.table.def.name).or_insert(index))
            .collect();
        let (mut stretches, mut start, mut last_use) =
            (Vec::new(), 0, vec![None::<(usize, u32)>; self.lanes.len()]);
        for (index, change) in self.list.iter().enumerate() {
            let previous = last_use[table_of[change.lane as usize]].replace((index, change.lane));
            let switches_lane =
                previous.is_some_and(|(used_at, lane)| used_at >= start && lane != change.lane);
            if switches_lane || (change.op == Op::Truncate) != (self.list[start].op == Op::Truncate) {
                stretches.push(start..index);
                start = index;
            }
        }
        stretches.extend(Some(start..self.list.len()).filter(|last| !last.is_empty()));
        stretches
    }
}
