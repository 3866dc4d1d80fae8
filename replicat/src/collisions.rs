//! HANDLECOLLISIONS, at batch speed.
//!
//! One query for each table asks which of the batch's keys the target has. The changes are then played
//! against those answers in source order, and each collision is rewritten to a change that succeeds.
//! What comes out is planned like any other batch.

use db::{KeyKind, Result, Statement, Target, Verb};
use hashbrown::HashMap;
use trail::{ABSENT, Cells};

use crate::changes::{Change, Changes, Op};

#[derive(Default)]
pub struct Resolved {
    pub list: Vec<Change>,
    /// The changes that collided, as they came.
    pub collided: Vec<Change>,
    /// The updates among them that found no row and lack the values to make one.
    pub skipped: Vec<Change>,
}

/// For one lane: how many target rows have each key.
type Census<'a> = HashMap<&'a [u8], u64>;

pub fn resolve(changes: &Changes, list: &[Change], target: &mut dyn Target) -> Result<Resolved> {
    let mut censuses = vec![Census::new(); changes.lanes.len()];
    for change in list.iter().filter(|change| changes.lane(change).handles_collisions) {
        censuses[change.lane as usize]
            .extend([change.old_key, change.new_key].map(|key| (changes.cells(key), 0)));
    }
    for (lane, census) in changes.lanes.iter().zip(&mut censuses).filter(|(_, census)| !census.is_empty()) {
        let cells = census.keys().copied().collect::<Vec<_>>().concat();
        let keys = Statement { shape: lane.shape(Verb::Find, &lane.key_roles()), rows: census.len(), cells };
        census.values_mut().zip(target.count_matches(&keys)?).for_each(|(rows, count)| *rows = count);
    }
    let mut resolved = Resolved::default();
    for &change in list {
        match changes.lane(&change).handles_collisions {
            true => resolved.play(changes, change, &mut censuses[change.lane as usize]),
            false => resolved.list.push(change),
        }
    }
    Ok(resolved)
}

impl Resolved {
    fn play<'a>(&mut self, changes: &'a Changes, change: Change, census: &mut Census<'a>) {
        let has_row = change.op != Op::Insert && census[changes.cells(change.old_key)] > 0;
        // Without a key, an identical row is no duplicate.
        let is_taken = matches!(change.op, Op::Insert | Op::Move)
            && changes.lane(&change).kind != KeyKind::WholeRow
            && census[changes.cells(change.new_key)] > 0;
        if is_taken || (change.op != Op::Insert && !has_row) {
            self.collided.push(change);
        }
        let at_new_key = |op| Some(Change { op, old_key: change.new_key, ..change });
        let steps = match (change.op, has_row, is_taken) {
            // The moved row has any large values that the update did not log, so it is the one to keep.
            (_, true, true) => [at_new_key(Op::Delete), Some(change)],
            (_, false, true) => [at_new_key(Op::Update), None],
            (_, true, false) | (Op::Insert, ..) => [Some(change), None],
            (Op::Delete, ..) => [None, None],
            _ if Cells::new(changes.cells(change.row)).all(|cell| cell != ABSENT) => {
                [at_new_key(Op::Insert), None]
            }
            _ => {
                self.skipped.push(change);
                [None, None]
            }
        };
        for step in steps.into_iter().flatten() {
            *census.entry(changes.cells(step.old_key)).or_default() -= u64::from(step.op != Op::Insert);
            *census.entry(changes.cells(step.new_key)).or_default() += u64::from(step.op != Op::Delete);
            self.list.push(step);
        }
    }
}
