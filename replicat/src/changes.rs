//! Mapped changes in source order, with their cells in one buffer.

use std::ops::Range;
use std::sync::Arc;

use db::{Error, KeyKind, Result};
use hashbrown::HashMap;
use trail::{ABSENT, Cells};

use crate::batch::Commit;
use crate::lane::Lane;
use crate::policy::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Insert,
    Update,
    /// An update that changes the key.
    Move,
    Delete,
    Truncate,
    /// It could not be mapped. Its origin says what is to become of it.
    Refused,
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
    /// How many of the new row's values REPLACEBADVALUES has replaced.
    pub replaced: u16,
    /// The key's cells before the change and after it. They are the same unless it is a move.
    pub old_key: Span,
    pub new_key: Span,
    /// The row after the change. A cell is absent if it is to be left alone, but never a key's.
    pub row: Span,
    /// An index into `Changes::origins`, or past their end.
    origin: u32,
}

/// The record that a change came from. It is kept where the change may be set aside.
#[derive(Clone)]
struct Origin {
    operation: params::Operation,
    images: [Span; 2],
    at: Commit,
    verdict: Option<Box<Verdict>>,
}

impl Change {
    #[inline]
    fn new(lane: u32, op: Op, [old_key, new_key, row]: [Span; 3]) -> Change {
        Change { lane, op, replaced: 0, old_key, new_key, row, origin: u32::MAX }
    }

    /// Another operation on the row's new key.
    pub fn at_new_key(self, op: Op) -> Change {
        Change { op, old_key: self.new_key, ..self }
    }
}

#[derive(Default)]
pub struct Changes {
    pub lanes: Vec<Arc<Lane>>,
    pub list: Vec<Change>,
    cells: Vec<u8>,
    origins: Vec<Origin>,
    lane_indexes: HashMap<usize, u32>,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Changes {
    pub fn bytes(&self) -> usize {
        self.cells.len() + self.list.len() * size_of::<Change>() + self.origins.len() * size_of::<Origin>()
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
                        .with_hint("give the source table a key, or have it log whole rows with ADD TRANDATA table, ALLCOLS")
                };
                self.cells.extend_from_slice(cell.ok_or_else(unlogged)?);
            }
        }
        self.since(start)
    }

    /// Returns how many values of `after` were replaced.
    fn map_images(&mut self, lane: &Lane, before: &[u8], after: &[u8]) -> Result<u16> {
        let mut replaced = 0;
        for (image, mapped) in [(before, &mut self.before), (after, &mut self.after)] {
            mapped.clear();
            replaced = if image.is_empty() { 0 } else { lane.map.map_counting(image, mapped)? };
        }
        Ok(replaced)
    }

    #[inline]
    pub fn insert(&mut self, lane: &Arc<Lane>, after: &[u8]) -> Result {
        let start = self.cells.len();
        let replaced = lane.map.map_counting(after, &mut self.cells)?;
        let row = self.since(start)?;
        let key = self.key_of(lane, row)?;
        if lane.may_lack_values && lane.resolves() && Cells::new(self.cells(key)).any(|cell| cell == ABSENT) {
            return Err(Error::refused(
                db::Violation::BadValue,
                "the row's key is MISSING, so it cannot be looked for",
            ));
        }
        let lane = self.index_of(lane);
        self.list.push(Change { replaced, ..Change::new(lane, Op::Insert, [key, key, row]) });
        Ok(())
    }

    pub fn delete(&mut self, lane: &Arc<Lane>, before: &[u8]) -> Result {
        self.map_images(lane, before, &[])?;
        let (key, lane) = (self.old_key(lane)?, self.index_of(lane));
        self.list.push(Change::new(lane, Op::Delete, [key, key, Span::default()]));
        Ok(())
    }

    pub fn update(&mut self, lane: &Arc<Lane>, before: &[u8], after: &[u8]) -> Result {
        let replaced = self.map_images(lane, before, after)?;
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
            let cell = match is_key || lane.resolves() {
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
        self.list.push(Change { replaced, ..Change::new(lane, op, [old_key, new_key, row]) });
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
        let lane = self.index_of(lane);
        self.list.push(Change::new(lane, Op::Truncate, Default::default()));
    }

    fn append(&mut self, cells: &[u8]) -> Span {
        let start = self.cells.len() as u32;
        self.cells.extend_from_slice(cells);
        Span { start, end: self.cells.len() as u32 }
    }

    /// Keeps `record` as the origin of the changes from `first` on.
    pub fn keep_origin(
        &mut self,
        first: usize,
        record: mapping::Change<'_>,
        at: &Commit,
        verdict: Option<Verdict>,
    ) -> Result {
        if first < self.list.len() {
            let images = [record.before, record.after].map(|image| self.append(image));
            self.list[first..].iter_mut().for_each(|change| change.origin = self.origins.len() as u32);
            self.origins.push(Origin {
                operation: record.operation,
                images,
                at: *at,
                verdict: verdict.map(Box::new),
            });
        }
        self.since(0).map(drop)
    }

    pub fn refuse(
        &mut self,
        lane: &Arc<Lane>,
        record: mapping::Change<'_>,
        at: &Commit,
        verdict: Verdict,
    ) -> Result {
        let lane = self.index_of(lane);
        self.list.push(Change::new(lane, Op::Refused, Default::default()));
        self.keep_origin(self.list.len() - 1, record, at, Some(verdict))
    }

    pub fn has_origins(&self) -> bool {
        !self.origins.is_empty()
    }

    pub fn origin(&self, change: &Change) -> Option<(mapping::Change<'_>, Commit, Option<&Verdict>)> {
        let Origin { operation, images, at, verdict } = self.origins.get(change.origin as usize)?;
        let [before, after] = images.map(|span| self.cells(span));
        Some((mapping::Change { operation: *operation, before, after }, *at, verdict.as_deref()))
    }

    /// Moves the changes from `at` on into a buffer of their own.
    pub fn split_off(&mut self, at: usize) -> Changes {
        let mut tail = Changes::default();
        for change in self.list.split_off(at) {
            let spans =
                [change.old_key, change.new_key, change.row].map(|span| tail.append(self.cells(span)));
            let mut moved = Change::new(tail.index_of(self.lane(&change)), change.op, spans);
            moved.replaced = change.replaced;
            if let Some(origin) = self.origins.get(change.origin as usize) {
                let images = origin.images.map(|span| tail.append(self.cells(span)));
                moved.origin = tail.origins.len() as u32;
                tail.origins.push(Origin { images, ..origin.clone() });
            }
            tail.list.push(moved);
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
