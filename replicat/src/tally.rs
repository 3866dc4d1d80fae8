//! Counts of what was applied, for the report.

use std::collections::BTreeMap;

use home::{Report, thousands};

use crate::changes::{Change, Changes, Op};
use crate::collisions::Resolved;

const NAMES: [&str; 8] = [
    "inserts",
    "updates",
    "deletes",
    "truncates",
    "insert collisions",
    "update collisions",
    "delete collisions",
    "skipped updates",
];
/// These are shown even when there are none.
const ALWAYS_SHOWN: usize = 3;
const COLLISIONS: usize = 4;
const SKIPPED: usize = 7;

#[derive(Default)]
pub struct Tally(BTreeMap<String, [u64; NAMES.len()]>);

fn column(change: &Change) -> usize {
    match change.op {
        Op::Insert => 0,
        Op::Update | Op::Move => 1,
        Op::Delete => 2,
        Op::Truncate => 3,
    }
}

impl Tally {
    /// A change that collides still counts as what it was.
    pub fn count(&mut self, changes: &Changes, list: &[Change]) {
        self.add(changes, list, column);
    }

    pub fn count_collisions(&mut self, changes: &Changes, resolved: &Resolved) {
        self.add(changes, &resolved.collided, |change| COLLISIONS + column(change));
        self.add(changes, &resolved.skipped, |_| SKIPPED);
    }

    fn add(&mut self, changes: &Changes, list: &[Change], column: impl Fn(&Change) -> usize) {
        let mut counts = vec![[0; NAMES.len()]; changes.lanes.len()];
        list.iter().for_each(|change| counts[change.lane as usize][column(change)] += 1);
        let used =
            changes.lanes.iter().zip(counts).filter(|(_, counts)| counts.iter().any(|&count| count > 0));
        used.for_each(|(lane, counts)| self.add_counts(lane.label(), counts));
    }

    fn add_counts(&mut self, label: String, counts: [u64; NAMES.len()]) {
        self.0.entry(label).or_default().iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }

    pub fn absorb(&mut self, other: Tally) {
        other.0.into_iter().for_each(|(label, counts)| self.add_counts(label, counts));
    }

    pub fn report(&self, report: &Report) {
        for (label, counts) in &self.0 {
            let shown = counts
                .iter()
                .zip(NAMES)
                .enumerate()
                .filter(|(index, (count, _))| *index < ALWAYS_SHOWN || **count > 0);
            report.info(&format!(
                "{label}: {}",
                db::sql::list(shown.map(|(_, (count, name))| format!("{name} {}", thousands(*count))))
            ));
        }
    }
}
