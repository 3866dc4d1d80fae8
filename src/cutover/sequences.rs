//! Moves the target's sequences past every number that the source has given or a row holds. None moves back.

use std::collections::{HashMap, HashSet};

use db::{Feed, Result, Sequence, Steward};
use home::counted;
use mapping::TableIndex;
use shell::say;
use trail::TableName;
use verify::Holder;

use crate::job::{Job, TablePair};

/// A table of the target, and a column's name in lower case.
type Place = (TableName, String);

/// What is to be done, each with a line for the user.
#[derive(Default)]
struct Plan {
    statements: Vec<(String, String)>,
    by_hand: Vec<String>,
    in_place: usize,
}

/// The first number from `from` on, in steps of `increment`, that lies beyond `used`.
fn beyond(used: i128, from: i128, increment: i128) -> i128 {
    match (used - from) * increment.signum() {
        ..0 => from,
        distance => from + (distance / increment.abs() + 1) * increment,
    }
}

/// Where `sequence` is to go on, given the source's that it takes over from, and the furthest numbers in use.
fn next_of(sequence: &Sequence, forerunners: &[&Sequence], used: &[i128]) -> Option<i128> {
    let (increment, (&least, &most)) = (sequence.increment, (sequence.bounds.start(), sequence.bounds.end()));
    let mut next = sequence.next.unwrap_or(if increment > 0 { least } else { most });
    for forerunner in forerunners.iter().filter(|other| other.increment.signum() == increment.signum()) {
        match forerunner.next {
            Some(theirs) if sequence.cycles && forerunner.bounds == sequence.bounds => return Some(theirs),
            Some(theirs)
                if forerunner.increment == increment && (theirs - next) * increment.signum() >= 0 =>
            {
                next = theirs
            }
            Some(theirs) => next = beyond(theirs - forerunner.increment, next, increment),
            None => {}
        }
    }
    let next = used.iter().fold(next, |next, &used| beyond(used, next, increment));
    (sequence.next.is_some() || !used.is_empty() || !forerunners.is_empty()).then_some(next)
}

impl Plan {
    fn advance(
        &mut self,
        target: &mut dyn Steward,
        sequence: &Sequence,
        forerunners: &[&Sequence],
    ) -> Result {
        let (name, is_known) = (&sequence.name, forerunners.iter().any(|other| other.next.is_some()));
        let mut used = Vec::new();
        for feed in sequence.feeds.iter().filter(|feed| feed.is_plain) {
            used.extend(target.furthest(feed, sequence, !is_known)?);
        }
        if let Some(unread) = forerunners.iter().find(|other| other.next.is_none()) {
            self.by_hand.push(format!(
                "see that {name} is past the source's {}, which this user may not read",
                unread.name
            ));
        }
        match next_of(sequence, forerunners, &used) {
            next if next == sequence.next || sequence.follows_rows => self.in_place += 1,
            // It could be further on already, and must not go back.
            Some(next) if sequence.next.is_none() => self
                .by_hand
                .push(format!("see that {name}, which this user may not read, goes on at {next} or later")),
            next => {
                let next = next.unwrap_or_default();
                match target.advancing(sequence, next)? {
                    Some(statement) => self.statements.push((statement, format!("{name} goes on at {next}"))),
                    None => self.by_hand.push(format!("have {name} go on at {next}")),
                }
            }
        }
        Ok(())
    }

    /// For a column that the source numbers and the target does not. Between engines, that is because no
    /// default is carried over.
    fn number(&mut self, job: &Job, target: &mut dyn Steward, feed: &Feed, forerunner: &Sequence) -> Result {
        let column = format!("{}.{}", feed.table, feed.column);
        let Some(next) = forerunner.next else {
            self.by_hand.push(format!(
                "have {column} go on from the source's {}, which this user may not read",
                forerunner.name
            ));
            return Ok(());
        };
        let may_add = feed.is_plain && forerunner.feeds.len() == 1 && !job.is_within_one_engine();
        let used = may_add.then(|| target.furthest(feed, forerunner, false)).transpose()?.flatten();
        let next = used.map_or(next, |used| beyond(used, next, forerunner.increment));
        match may_add.then(|| target.numbering(feed, next, forerunner.increment)).transpose()?.flatten() {
            Some(statement) => self
                .statements
                .push((statement, format!("{column} is an identity now, and goes on at {next}"))),
            None => self
                .by_hand
                .push(format!("have {column} go on at {next}, as the source's {} would", forerunner.name)),
        }
        Ok(())
    }

    fn make(job: &Job, pairs: &[TablePair]) -> Result<Plan> {
        let (sources, targets): (Vec<_>, Vec<_>) =
            pairs.iter().map(|pair| (pair.source.clone(), pair.target.clone())).unzip();
        let (mut target, mut plan) = (job.target.steward()?, Plan::default());
        let (theirs, ours) = (job.source.steward()?.sequences(&sources)?, target.sequences(&targets)?);
        let copy_of: HashMap<_, _> = sources.iter().zip(&targets).collect();
        let (naming, no_tables) = (job.naming(), TableIndex::new(Vec::new()));
        let place = |table: &TableName, column: &str| (table.clone(), column.to_lowercase());
        let folded = |name: &TableName| (name.schema.to_lowercase(), name.table.to_lowercase());
        let (mut by_place, mut by_name) = (HashMap::<Place, Vec<&Sequence>>::new(), HashMap::new());
        for sequence in &theirs {
            by_name.insert(folded(&naming.counterpart(&sequence.name, &no_tables).0), sequence);
            for feed in &sequence.feeds {
                by_place.entry(place(copy_of[&feed.table], &feed.column)).or_default().push(sequence);
            }
        }
        let (mut fed, mut followed) = (HashSet::new(), HashSet::new());
        for sequence in &ours {
            let places: Vec<Place> =
                sequence.feeds.iter().map(|feed| place(&feed.table, &feed.column)).collect();
            let mut forerunners: Vec<&Sequence> =
                places.iter().filter_map(|place| by_place.get(place)).flatten().copied().collect();
            if forerunners.is_empty() {
                forerunners.extend(by_name.get(&folded(&sequence.name)));
            }
            if !forerunners.is_empty() || !places.is_empty() {
                followed.extend(forerunners.iter().map(|other| &other.name));
                fed.extend(places);
                plan.advance(&mut *target, sequence, &forerunners)?;
            }
        }
        for sequence in &theirs {
            for feed in &sequence.feeds {
                let feed = Feed {
                    table: copy_of[&feed.table].clone(),
                    column: naming.spelling(&feed.column),
                    ..*feed
                };
                if !fed.contains(&place(&feed.table, &feed.column)) {
                    plan.number(job, &mut *target, &feed, sequence)?;
                }
            }
            if sequence.feeds.is_empty() && !followed.contains(&sequence.name) {
                let start =
                    sequence.next.map_or("where the source's has got to".into(), |next| format!("at {next}"));
                plan.by_hand.push(format!(
                    "if the application draws on {}, create it to start {start}",
                    sequence.name
                ));
            }
        }
        Ok(plan)
    }
}

/// Returns the statements that the target refused.
pub fn advance(job: &Job, pairs: &[TablePair], holder: &Holder) -> Result<Vec<String>> {
    let (Plan { statements, by_hand, in_place }, mut failures, mut done) =
        (Plan::make(job, pairs)?, Vec::new(), Vec::new());
    for (statement, line) in &statements {
        let outcome = holder.write(|target| target.execute(statement));
        done.extend(super::noted(outcome, statement, &mut failures)?.then_some(line));
    }
    let others =
        if in_place > 0 { format!(", and left {in_place} that needed nothing") } else { String::new() };
    say(format_args!("Advanced {}{others}.", counted(done.len(), "sequence")));
    done.iter().for_each(|line| say(format_args!("  {line}")));
    if !by_hand.is_empty() {
        say(format_args!("Left to do by hand on the target:\n  {}", by_hand.join("\n  ")));
    }
    Ok(failures)
}
