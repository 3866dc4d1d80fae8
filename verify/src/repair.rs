//! Makes a copy's tables what the source's were at one position, and tells the stream so.
//!
//! The mended rows commit together with that position, as those of a load do, and the stream passes over
//! a table's transactions up to it. So a stream that is behind neither meets its own work nor undoes ours.

use std::collections::HashMap;

use db::{Class, Error, Result, Snapshot, Target, TargetTable};
use replicat::state::{Checkpoint, Load, Loaded, Stored};
use trail::{Position, TableDef, TableName, Uuid};

use crate::differences::Detail;
use crate::mend::{Fixes, Patient};
use crate::pairing::Pairing;
use crate::recheck::{LOADING, RESTLESS};
use crate::{Comparison, Copy, Loading, Moment, Report, Table};

const MOST_ATTEMPTS: usize = 3;
const MISFITS: &str = "the source has a row that the target cannot hold, so put its column right first";

/// How many rows a repair has changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mended {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Mended {
    pub(crate) fn rows(self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}

fn loads_by_target(target: &mut dyn Target) -> Result<HashMap<TableName, Vec<Stored<Load>>>> {
    let mut loads = HashMap::<_, Vec<_>>::new();
    Stored::<Load>::all(target)?
        .into_iter()
        .for_each(|load| loads.entry(load.value.target.clone()).or_default().push(load));
    Ok(loads)
}

/// Why a table that nothing vouches for looks like a history of its source, or something else again.
fn unlikeness(pairing: &Pairing, held: &TargetTable) -> Option<String> {
    let is_of_key =
        |column: &usize| pairing.key.iter().any(|&cell| pairing.map.target_columns[cell] == *column);
    let own = (0..held.def.columns.len()).find(|column| !pairing.map.target_columns.contains(column));
    let looks = match own {
        _ if held.unique_keys.iter().any(|key| key.iter().all(is_of_key)) => return None,
        _ if !pairing.from.key.is_empty() => "it does not enforce the source's key".into(),
        own => format!("it has no key, and a column {} of its own", held.def.columns[own?].name),
    };
    Some(format!("{looks}, so it may be a history; if a replicat's MAP says otherwise, use --group"))
}

impl Copy {
    /// For each table, why it is not to be repaired.
    pub fn objections(&self, report: &Report) -> Result<Vec<Option<String>>> {
        self.streams.refuse_unreadable()?;
        let (mut source, mut target) = (self.streams.source.source()?, self.streams.connect()?);
        let (database, mut loads) = (source.identity()?, loads_by_target(&mut *target)?);
        let object = |(table, found): (&Table, &Comparison)| {
            let stated = found
                .problem
                .clone()
                .or(table.objection.clone())
                .or(found.has_misfits.then(|| MISFITS.into()));
            if stated.is_some() {
                return Ok(stated);
            }
            let is_ours = |load: &Load| {
                load.database == database
                    && (load.source == table.source
                        || table.origins.iter().any(|origin| origin.name == load.source))
            };
            let loads = loads.remove(&table.target).unwrap_or_default().into_iter().map(|load| load.value);
            let (ours, others): (Vec<_>, Vec<_>) = loads.partition(is_ours);
            // `replicate` takes only an empty table, so the claim of another copy is an old one.
            let is_claimed = ours.iter().any(|load| load.owner.is_some());
            if let Some(other) = others.iter().find(|other| !is_claimed || other.owner.is_none()) {
                return Ok(Some(format!("it also holds the rows of {} of {}", other.source, other.database)));
            }
            let held = target.describe(&table.target)?;
            if let Err(error) = held.refuse_reactions(!target.suppresses_triggers()) {
                return Ok(Some(error.to_string()));
            }
            if is_claimed || self.pipeline.is_some() {
                return Ok(None);
            }
            Ok(unlikeness(&Pairing::new(source.describe(&table.source)?, held.def.clone())?, &held))
        };
        self.tables.iter().zip(&report.tables).map(object).collect()
    }

    /// Mends the rows that differ in the tables without an objection, in one transaction.
    pub fn repair(&self, report: &Report, objections: &[Option<String>]) -> Result<Mended> {
        // A backlog may hold changes to a table that is identical, and they may not fit the mended ones.
        let is_wanted = |at: &usize| {
            objections[*at].is_none() && (report.caveat.is_some() || !report.tables[*at].is_identical())
        };
        let tables: Vec<&Table> =
            (0..self.tables.len()).filter(is_wanted).map(|at| &self.tables[at]).collect();
        self.streams.connect()?.prepare_state()?;
        let mut attempts = (1..=MOST_ATTEMPTS).map(|attempt| (attempt, self.attempt(&tables)));
        let is_final = |(attempt, outcome): &(usize, Result<Mended>)| {
            *attempt == MOST_ATTEMPTS || !outcome.as_ref().is_err_and(|error| error.class() == Class::Retry)
        };
        attempts.find(is_final).map_or(Ok(Mended::default()), |(_, outcome)| outcome)
    }

    fn attempt(&self, tables: &[&Table]) -> Result<Mended> {
        let database = self.streams.source.source()?.identity()?;
        let (moment, source) = self.settle(tables, true)?;
        let Moment { holder, position, arrived, behind } = &moment;
        if let Some((group, reason)) = behind.first_key_value().filter(|_| *position == Position::NONE) {
            return Err(Error::fatal(format!(
                "REPLICAT {group} {reason}, and could not be told what has been mended"
            ))
            .with_hint("connect to the source as the user that captures its changes"));
        }
        let mut checkpoints = holder.read(Stored::<Checkpoint>::all)?;
        checkpoints
            .retain(|stored| arrived.keys().chain(behind.keys()).any(|group| group.as_str() == stored.name));
        let is_overtaken = |stored: &Stored<Checkpoint>| {
            stored.value.position > position.last()
                && arrived.keys().any(|group| group.as_str() == stored.name)
        };
        let loading = holder.read(|target| Loading::read(target, &self.streams))?;
        if checkpoints.iter().any(is_overtaken) {
            return Err(Error::new(Class::Retry, "the stream has got ahead of the source's snapshot"));
        } else if let Some(table) = tables.iter().find(|table| loading.includes(table)) {
            return Err(
                Error::fatal(format!("{}: {LOADING}", table.target)).with_hint("run this again afterwards")
            );
        }
        let (pairings, fixes) = self.diagnose(tables, source, *position)?;
        let mended = holder.write(|target| {
            // A replicat that has not heard of this can commit nothing more.
            checkpoints.iter_mut().try_for_each(|checkpoint| checkpoint.save(target))?;
            let patient = |(pairing, _): &'_ (Pairing, Position)| target.describe(&pairing.to.name);
            let held = pairings.iter().map(patient).collect::<Result<Vec<_>>>()?;
            let patients = pairings.iter().zip(held).map(|((pairing, _), held)| Patient::new(pairing, held));
            let mended = fixes.apply(target, &patients.collect::<Result<Vec<_>>>()?)?;
            let mut loads =
                Stored::<Load>::all(target)?.into_iter().map(|load| (load.name.clone(), load)).collect();
            for (table, (pairing, at)) in
                tables.iter().zip(&pairings).filter(|(_, (_, at))| *at != Position::NONE)
            {
                let origins = table.origins.iter().map(|origin| &**origin);
                for origin in origins.chain(table.origins.is_empty().then_some(&pairing.from)) {
                    placed(&mut loads, &database, origin, &table.target, *at).save(target)?;
                }
            }
            Ok(mended)
        })?;
        moment.holder.lift().map(|()| mended)
    }

    /// Each table's pairing and position, and all that is to be done to them.
    fn diagnose(
        &self,
        tables: &[&Table],
        mut source: Box<dyn Snapshot + '_>,
        position: Position,
    ) -> Result<(Vec<(Pairing, Position)>, Fixes)> {
        let mut target = self.streams.target.source()?.snapshot(false)?;
        let (mut pairings, mut fixes) = (Vec::new(), Fixes::new()?);
        for (number, table) in (0..).zip(tables) {
            let refusal = |class, reason: &str| Error::new(class, format!("{}: {reason}", table.target));
            let pairing = Pairing::open(table, &mut *source, &mut *target)?
                .map_err(|problem| refusal(Class::Fatal, &problem))?;
            let mut summed = pairing.sum(&mut *source, &mut *target)?;
            summed.each_mismatch(Detail::Whole, &mut |mismatch| fixes.add(number, &mismatch))?;
            let at = summed.position();
            if summed.has_misfits() {
                return Err(refusal(Class::Fatal, MISFITS));
            } else if ![position, Position::NONE].contains(&at) {
                return Err(refusal(Class::Retry, RESTLESS));
            }
            pairings.push((pairing, at));
        }
        Ok((pairings, fixes))
    }
}

/// The table's load record, as that of a load at `position`.
fn placed(
    loads: &mut HashMap<String, Stored<Load>>,
    database: &str,
    origin: &TableDef,
    target: &TableName,
    position: Position,
) -> Stored<Load> {
    let unrecorded = Load::new(database, &origin.name, target);
    let mut load = loads.remove(&unrecorded.name).unwrap_or(unrecorded);
    load.value.done.get_or_insert(Loaded { file: Uuid::new_v4(), table: origin.id, position }).position =
        position;
    load.value.repaired_as = Some(Load::names_of(origin));
    load
}
