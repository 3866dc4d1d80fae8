//! Applies a stretch of changes, and sets aside those that their MAP's policy lets it.
//!
//! A failure wastes the work of its statement. So while rows are being rejected, changes go in strides of
//! about half the distance between two rejects. Missing rows can be foreseen, and each is tried by itself:
//! those whose insert was rejected, and once there has been another, those that the target says it lacks.

use std::collections::VecDeque;
use std::ops::Range;

use db::{Error, Result, Target, Violation};
use home::lock;
use home::stats::Count;
use mapping::{Facts, Workspace};
use params::Response;

use crate::changes::{Changes, Op};
use crate::plan::Plan;
use crate::policy::Verdict;
use crate::rejected::Rejected;
use crate::search::{Failure, Search};
use crate::tally::Tally;
use crate::{Shared, collisions, error_table};

const LEAST_STRIDE: usize = 8;

pub struct Sieve<'a> {
    shared: &'a Shared<'a>,
    /// The usual distance between rejects, once there has been one, and the distance from the last.
    gap: Option<usize>,
    run: usize,
    /// Whether the last stretch had a missing row for which the target has to be asked.
    expects_missing: bool,
    rejected: Rejected,
    workspace: Workspace,
}

impl<'a> Sieve<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        let (rejected, workspace) = Default::default();
        Sieve { shared, gap: None, run: 0, expects_missing: false, rejected, workspace }
    }

    pub fn apply(
        &mut self,
        target: &mut dyn Target,
        changes: &Changes,
        range: Range<usize>,
        planned: Option<Plan>,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let mut rejects = self.sift(&mut Search { target, changes, tally }, range.clone(), planned)?;
        let mut start = range.start;
        for &(index, _) in &rejects {
            tally.count(changes, &changes.list[start..index]);
            start = index + 1;
        }
        tally.count(changes, &changes.list[start..range.end]);
        if changes.has_origins() {
            rejects.extend(
                range
                    .filter(|&index| changes.list[index].op == Op::Refused)
                    .filter_map(|index| Some((index, changes.origin(&changes.list[index])?.2?.clone()))),
            );
            rejects.sort_by_key(|(index, _)| *index);
        }
        if rejects.is_empty() { Ok(()) } else { self.set_aside(target, changes, &rejects, tally) }
    }

    fn sift(
        &mut self,
        search: &mut Search,
        range: Range<usize>,
        mut planned: Option<Plan>,
    ) -> Result<Vec<(usize, Verdict)>, Failure> {
        let (changes, mut start, mut rejects) = (search.changes, range.start, Vec::new());
        let (mut suspects, mut has_asked) = (VecDeque::new(), false);
        let mut must_ask = std::mem::take(&mut self.expects_missing);
        while start < range.end {
            if must_ask && !std::mem::replace(&mut has_asked, true) {
                let missing = collisions::missing(changes, &changes.list[start..range.end], search.target)?;
                suspects.extend(missing.into_iter().map(|index| start + index));
            }
            let is_suspect = suspects.pop_front_if(|next| *next == start).is_some();
            let limit = if is_suspect { start + 1 } else { suspects.front().copied().unwrap_or(range.end) };
            let stride = self.gap.map_or(usize::MAX, |gap| (gap.max(self.run) / 2).max(LEAST_STRIDE));
            let end = limit.min(start.saturating_add(stride));
            let known = self.rejected.first_sought(changes, &changes.list[start..end]);
            let end = known.map_or(end, |offset| start + offset.max(1));
            let whole = planned.take().filter(|_| end == range.end);
            let (index, error) = match search.apply(start..end, whole, changes.has_origins()) {
                Ok(()) => {
                    if known == Some(0) {
                        self.rejected.forget(changes, &changes.list[start]);
                    }
                    (self.run, start) = (self.run + end - start, end);
                    continue;
                }
                Err(Failure::Change(index, error)) => (index, error),
                Err(other) => return Err(other),
            };
            let verdict = changes.lane(&changes.list[index]).policy.judge(&error, false);
            if !verdict.is_for_one_row() {
                return Err(Failure::Change(index, error));
            }
            let is_missing = error.violation() == Some(Violation::NotFound);
            must_ask = is_missing && known != Some(0);
            self.expects_missing |= must_ask;
            self.rejected.note(changes, &changes.list[index]);
            if must_ask && has_asked && !is_suspect || !is_missing {
                let gap = std::mem::take(&mut self.run) + index - start;
                self.gap = Some(self.gap.map_or(gap, |usual| (3 * usual + gap) / 4));
            }
            rejects.push((index, verdict));
            start = index + 1;
        }
        Ok(rejects)
    }

    /// Rows for the tables of exceptions go in the same transaction.
    fn set_aside(
        &mut self,
        target: &mut dyn Target,
        changes: &Changes,
        rejects: &[(usize, Verdict)],
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let (mut exceptions, mut owners) = (Changes::default(), Vec::new());
        for (index, verdict) in rejects {
            self.reject(changes, *index, verdict, &mut exceptions, tally)
                .map_err(|error| Failure::Change(*index, error))?;
            owners.resize(exceptions.list.len(), (*index, verdict));
        }
        for mut stretch in exceptions.stretches() {
            while let Err(failure) =
                (Search { target, changes: &exceptions, tally }).apply(stretch.clone(), None, false)
            {
                let Failure::Change(at, error) = failure else { return Err(failure) };
                let (index, verdict) = owners[at];
                let error = error.at(&exceptions.lane(&exceptions.list[at]).table.def.name);
                self.fall_back(changes, index, verdict, error, tally)
                    .map_err(|error| Failure::Change(index, error))?;
                stretch.start = at + 1;
            }
        }
        Ok(())
    }

    fn reject(
        &mut self,
        changes: &Changes,
        index: usize,
        verdict: &Verdict,
        exceptions: &mut Changes,
        tally: &mut Tally,
    ) -> Result {
        let (lane, rejection) = (changes.lane(&changes.list[index]), &verdict.rejection);
        let (change, at, _) = changes.origin(&changes.list[index]).ok_or(trail::Malformed)?;
        let outcome = match (verdict.response, &lane.policy.exceptions, &lane.policy.error_table) {
            (Response::Ignore, ..) => {
                tally.count_one(lane, Count::Ignores);
                return Ok(());
            }
            (Response::Exception, Some((transform, table)), _) => {
                let facts = Facts {
                    group: &self.shared.group,
                    position: at.position,
                    time: at.time,
                    place: Some(at.place),
                    rejection: Some(rejection),
                };
                let mapped = transform
                    .apply(change, &facts, &mut db::Lookups::default(), &mut self.workspace)
                    .map_err(Error::from);
                mapped
                    .and_then(|mapped| {
                        mapped.into_iter().flatten().try_for_each(|row| exceptions.insert(table, row.after))
                    })
                    .map_err(|error| error.at(&table.table.def.name))
            }
            (Response::Exception, _, Some(table)) => {
                exceptions.insert(table, &error_table::row(&self.shared.group, lane, change, &at, rejection))
            }
            _ => {
                tally.count_one(lane, Count::Discards);
                tally.discards +=
                    &crate::discard::entry_of_reject(lane, &change.record(0), &at, &rejection.message);
                return lock(self.shared.discard).make_room(&mut tally.discards);
            }
        };
        tally.count_one(lane, Count::Exceptions);
        outcome.or_else(|error| self.fall_back(changes, index, verdict, error, tally))
    }

    /// DEFAULT2: the table of exceptions has refused the row too.
    fn fall_back(
        &mut self,
        changes: &Changes,
        index: usize,
        first: &Verdict,
        error: Error,
        tally: &mut Tally,
    ) -> Result {
        let lane = changes.lane(&changes.list[index]);
        let rule = lane.policy.rules.iter().find(|(selector, _)| *selector == params::Selector::Default2);
        let message = format!("{}; and then {error}", first.rejection.message);
        match rule.filter(|_| error.class() == db::Class::Row) {
            Some(&(_, response @ (Response::Discard | Response::Ignore))) => {
                tally.take_back(lane, Count::Exceptions);
                let rejection = mapping::Rejection { message, ..first.rejection.clone() };
                self.reject(changes, index, &Verdict { rejection, response }, &mut Changes::default(), tally)
            }
            _ => Err(Error::fatal(message)
                .with_hint("mend the table of exceptions, or add REPERROR (DEFAULT2, DISCARD)")),
        }
    }
}
