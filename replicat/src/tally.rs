//! Counts of what a target transaction has done, until it commits.

use std::collections::BTreeMap;

use home::stats::{Count, Counts, Stats, Subject, add_up};

use crate::changes::{Change, Changes, Op};
use crate::collisions::Resolved;
use crate::lane::Lane;

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<Subject, Counts>,
    /// Entries for the discard file, which count only if the transaction commits.
    pub discards: String,
}

impl Tally {
    pub fn count(&mut self, changes: &Changes, list: &[Change]) {
        self.add(changes, list, |op| match op {
            Op::Insert => Some(Count::Inserts),
            Op::Update | Op::Move => Some(Count::Updates),
            Op::Delete => Some(Count::Deletes),
            Op::Truncate => Some(Count::Truncates),
            Op::Refused => None,
        });
        for change in list.iter().filter(|change| change.replaced > 0) {
            let counts = self.counts.entry(changes.lane(change).subject()).or_default();
            counts[Count::Replacements as usize] += u64::from(change.replaced);
        }
    }

    pub fn count_collisions(&mut self, changes: &Changes, resolved: &Resolved) {
        self.add(changes, &resolved.collided, |op| match op {
            Op::Insert => Some(Count::InsertCollisions),
            Op::Update | Op::Move => Some(Count::UpdateCollisions),
            _ => Some(Count::DeleteCollisions),
        });
        self.add(changes, &resolved.skipped, |_| Some(Count::Discards));
        self.discards
            .extend(resolved.skipped.iter().map(|change| crate::discard::entry_of_skip(changes, change)));
    }

    pub fn count_one(&mut self, lane: &Lane, count: Count) {
        self.counts.entry(lane.subject()).or_default()[count as usize] += 1;
    }

    pub fn take_back(&mut self, lane: &Lane, count: Count) {
        self.counts.entry(lane.subject()).and_modify(|counts| counts[count as usize] -= 1);
    }

    fn add(&mut self, changes: &Changes, list: &[Change], count: impl Fn(Op) -> Option<Count>) {
        let mut counts = vec![Counts::default(); if list.is_empty() { 0 } else { changes.lanes.len() }];
        for (change, count) in list.iter().filter_map(|change| Some((change, count(change.op)?))) {
            counts[change.lane as usize][count as usize] += 1;
        }
        for (lane, counts) in
            changes.lanes.iter().zip(counts).filter(|(_, counts)| *counts != Counts::default())
        {
            add_up(self.counts.entry(lane.subject()).or_default(), &counts);
        }
    }

    pub fn hand_in(&mut self, stats: &mut Stats) {
        std::mem::take(&mut self.counts)
            .into_iter()
            .for_each(|(subject, counts)| stats.add(subject, &counts));
    }
}
