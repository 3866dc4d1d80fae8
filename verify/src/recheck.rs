//! Compares a copy, and tells real differences from changes that are on their way.

use std::collections::BTreeMap;

use db::{Result, Snapshot};
use params::GroupName;
use trail::{Position, TableName};

use crate::pairing::Pairing;
use crate::spool::Frozen;
use crate::{Comparison, Copy, Loading, Moment, Table};

/// A snapshot is renewed if a table is emptied or rewritten, and then shows another moment.
const MOST_ROUNDS: usize = 4;
pub const LOADING: &str = "it is being reloaded, or its load has not finished";
pub const RESTLESS: &str = "it is emptied or rewritten faster than it can be compared";

pub struct Report {
    /// One for each of [`Copy::tables`].
    pub tables: Vec<Comparison>,
    /// Why the differences may include changes that are on their way.
    pub caveat: Option<String>,
}

fn caveat_of(behind: &BTreeMap<GroupName, &str>) -> Option<String> {
    let groups = behind.iter().map(|(group, reason)| format!("REPLICAT {group} {reason}"));
    (!behind.is_empty()).then(|| db::sql::list(groups))
}

/// With the position of the source's rows. Without `most_named`, there is none for a table that differs.
fn compare(
    table: &Table,
    [source, target]: [&mut dyn Snapshot; 2],
    loading: &Loading,
    most_named: Option<usize>,
) -> Result<Option<(Comparison, Position)>> {
    let unread = |problem| Some((Comparison::new(table, Some(problem)), Position::NONE));
    if let Some(problem) = loading.includes(table).then(|| LOADING.into()).or_else(|| table.problem.clone()) {
        return Ok(unread(problem));
    }
    let pairing = match Pairing::open(table, source, target)? {
        Ok(pairing) => pairing,
        Err(problem) => return Ok(most_named.and(unread(problem))),
    };
    let mut summed = pairing.sum(source, target)?;
    let most_named = most_named.or(summed.agrees().then_some(0));
    most_named.map(|most_named| Ok((summed.count(table, most_named)?, summed.position()))).transpose()
}

/// Whether a snapshot of the target is still the one that was taken under the hold.
fn shows_hold(target: &mut dyn Snapshot, state_table: &TableName, hold: &str) -> Result<bool> {
    let (def, mut is_there) = (target.open(state_table)?.0, false);
    target.read(&def, None, &mut |row| {
        is_there |= row.windows(hold.len()).any(|bytes| bytes == hold.as_bytes());
        Ok(())
    })?;
    Ok(is_there)
}

impl Copy {
    /// At most `most_named` rows of each kind are named in each table.
    pub fn verify(&self, most_named: usize) -> Result<Report> {
        let mut found: Vec<Option<Comparison>> = self.tables.iter().map(|_| None).collect();
        let (loading, stopped, mut caveat) = match &self.streams.unreadable {
            Some(error) => {
                (Loading::default(), true, Some(format!("What feeds the target is not known ({error})")))
            }
            None => {
                let mut state = self.streams.connect()?;
                let stopped = self.streams.all_stopped(&mut *state)?;
                (
                    Loading::read(&mut *state, &self.streams)?,
                    stopped.is_some(),
                    stopped.as_ref().and_then(caveat_of),
                )
            }
        };
        self.compare_as_they_are(&mut found, &loading, stopped.then_some(most_named))?;
        for round in 0..MOST_ROUNDS {
            if found.iter().all(Option::is_some) {
                break;
            }
            let suspects = self.tables.iter().zip(&found).filter(|(_, found)| found.is_none());
            match self.settle(&suspects.map(|(table, _)| table).collect::<Vec<_>>(), false) {
                Ok((moment, source)) => {
                    caveat = caveat_of(&moment.behind).or(caveat);
                    self.compare_at(moment, source, &mut found, most_named, round == 0)?;
                }
                Err(error) => {
                    caveat = Some(format!("The stream could not be held ({error})"));
                    self.compare_as_they_are(&mut found, &loading, Some(most_named))?;
                }
            }
        }
        let or_restless = |(found, table): (Option<_>, _)| {
            found.unwrap_or_else(|| Comparison::new(table, Some(RESTLESS.into())))
        };
        let tables: Vec<Comparison> = found.into_iter().zip(&self.tables).map(or_restless).collect();
        Ok(Report { caveat: caveat.filter(|_| !tables.iter().all(Comparison::is_identical)), tables })
    }

    fn compare_as_they_are(
        &self,
        found: &mut [Option<Comparison>],
        loading: &Loading,
        most_named: Option<usize>,
    ) -> Result {
        let streams = &self.streams;
        let mut source = self.view(streams.source.source()?.snapshot(false)?);
        let mut target = streams.target.source()?.snapshot(false)?;
        for (table, found) in self.tables.iter().zip(found).filter(|(_, found)| found.is_none()) {
            *found = compare(table, [&mut *source, &mut *target], loading, most_named)?
                .map(|(comparison, _)| comparison);
        }
        Ok(())
    }

    /// Holds the target at the moment of a snapshot of these tables. Where that snapshot would keep the
    /// stream from getting there, the tables are read ahead.
    pub(crate) fn settle(&self, tables: &[&Table], mends: bool) -> Result<(Moment, Box<dyn Snapshot + '_>)> {
        let (sources, targets): (Vec<_>, Vec<_>) =
            tables.iter().map(|table| (table.source.clone(), table.target.clone())).unzip();
        let lasts = self.streams.source.steward()?.has_lasting_snapshots()?;
        self.streams.settle(&targets, mends, |snapshot| {
            let mut source = self.view(snapshot);
            let mut positions = sources.iter().map(|name| source.open(name).map(|(_, position)| position));
            let position = positions.find(|position| !matches!(position, Ok(Position::NONE))).transpose()?;
            if !lasts && position.is_some() {
                source = Box::new(Frozen::take(&mut *source, &sources)?);
            }
            Ok((source, position.unwrap_or_default()))
        })
    }

    /// With `lets_go`, the stream goes on as soon as the target's snapshot has been taken, if that lasts.
    fn compare_at(
        &self,
        Moment { holder, position, .. }: Moment,
        mut source: Box<dyn Snapshot + '_>,
        found: &mut [Option<Comparison>],
        most_named: usize,
        lets_go: bool,
    ) -> Result {
        let lets_go = lets_go && self.streams.target.steward()?.has_lasting_snapshots()?;
        let (loading, state_table) = holder
            .read(|target| Ok((Loading::read(target, &self.streams)?, target.state_table().clone())))?;
        // The snapshot may keep the hold from being lifted, so it is made last and ends first.
        let (hold, mut holder, mut differing) = (holder.id.to_string(), Some(holder), Vec::new());
        let mut target = self.streams.target.source()?.snapshot(false)?;
        holder.take_if(|_| lets_go).map(|holder| holder.lift()).transpose()?;
        for (table, found) in self.tables.iter().zip(found).filter(|(_, found)| found.is_none()) {
            match compare(table, [&mut *source, &mut *target], &loading, Some(most_named))? {
                Some((comparison, _)) if comparison.is_identical() => *found = Some(comparison),
                Some((comparison, at)) if [position, Position::NONE].contains(&at) => {
                    differing.push((found, comparison))
                }
                _ => {}
            }
        }
        if !lets_go || differing.is_empty() || shows_hold(&mut *target, &state_table, &hold)? {
            differing.into_iter().for_each(|(found, comparison)| *found = Some(comparison));
        }
        drop((source, target));
        holder.map_or(Ok(()), |holder| holder.lift())
    }
}
