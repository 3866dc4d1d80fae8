//! `trailgate cutover`: makes a copy ready to take the application's writes.
//!
//! Each step is harmless if it has been done, so a cut-over that is refused or cut short can be run again.

mod constraints;
mod drain;
mod sequences;

use std::collections::HashSet;
use std::time::Duration;

use db::{Error, IfMissing, Result};
use home::{Home, counted};
use replicat::state::{Load, Stored};
use shell::say;

pub use constraints::write_script;

use crate::job::{Job, TablePair};
use drain::Drain;

const HOLDER: &str = "trailgate cutover";

pub struct Options {
    /// How long the source is watched for commits.
    pub quiet_for: Duration,
    pub max_disk: Option<u64>,
    /// Whether the user has said which copy is meant.
    pub is_named: bool,
}

pub fn run(mut job: Job, home: &Home, options: &Options) -> Result {
    let is_own = choose_copy(&mut job, options.is_named)?;
    let job = &job;
    let pairs = tables(job, is_own)?;
    say(format_args!(
        "Cutting over {} from {} to {}",
        counted(pairs.len(), "table"),
        job.source.url(),
        job.target.url()
    ));
    refuse_writers(job, &pairs)?;
    let (streams, _) = crate::verify::streams_of(job, home, &pairs, HOLDER)?;
    let mut drain = Drain::new(job, home, streams, options.max_disk)?;
    let outcome =
        drain.start(is_own).and_then(|()| cut_over(job, home, &mut drain, is_own, options.quiet_for));
    drain.end().and(outcome)?;
    name_the_rest(job, &tables(job, is_own)?)?;
    say("The target is ready for the application.");
    if is_own && job.source.keeps_captures() {
        say(format_args!("Stop any replicate that is running. {}", crate::replicate::detach_reminder(job)));
    }
    Ok(())
}

/// The copy's name may have been given, or made from addresses that are spelled otherwise now. Returns
/// false if no `replicate` joins the two, so that it is for groups written by hand.
fn choose_copy(job: &mut Job, is_named: bool) -> Result<bool> {
    let mut owners: Vec<String> = own_source_loads(job)?.into_iter().filter_map(|load| load.owner).collect();
    owners.sort();
    owners.dedup();
    match owners.as_slice() {
        _ if owners.contains(&job.name) => {}
        [] if !is_named => return Ok(false),
        [only] if !is_named => job.name = only.clone(),
        [] => {
            return Err(
                Error::fatal("the target holds no copy of this source").with_hint("check the two URLs")
            );
        }
        _ => {
            return Err(Error::fatal(format!(
                "the target's copies of this source are named {}",
                db::sql::list(&owners)
            ))
            .with_hint("say which to cut over with --name"));
        }
    }
    Ok(true)
}

fn own_source_loads(job: &Job) -> Result<Vec<Load>> {
    let (database, loads) =
        (job.source.source()?.identity()?, Stored::<Load>::all(&mut *job.open_target(IfMissing::Fail)?)?);
    Ok(loads
        .into_iter()
        .map(|load| load.value)
        .filter(|load| load.database == database && load.parked_from.is_none())
        .collect())
}

/// A table that the source has dropped is only kept on the target, and has no part in this.
fn tables(job: &Job, is_own: bool) -> Result<Vec<TablePair>> {
    let mut source = job.source.source()?;
    let mut pairs = match is_own {
        false => job.pairs(&mut *source, job.open_target(IfMissing::Fail)?.tables()?)?,
        true => {
            let present: HashSet<_> = source.tables()?.into_iter().collect();
            let own =
                own_source_loads(job)?.into_iter().filter(|load| load.owner.as_ref() == Some(&job.name));
            own.map(|load| TablePair {
                exists: present.contains(&load.source),
                source: load.source,
                target: load.target,
            })
            .collect()
        }
    };
    pairs.retain(|pair| pair.exists);
    pairs.sort_by(|one, other| one.source.cmp(&other.source));
    if pairs.is_empty() {
        return Err(Error::fatal("the target has none of the source's tables")
            .with_hint("run trailgate replicate first"));
    }
    Ok(pairs)
}

/// They may have been excluded, or have come later and been refused.
fn name_the_rest(job: &Job, pairs: &[TablePair]) -> Result {
    let (copied, mut rest) =
        (pairs.iter().map(|pair| &pair.source).collect::<HashSet<_>>(), job.source.source()?.tables()?);
    rest.retain(|table| job.takes(table) && !copied.contains(table));
    if !rest.is_empty() {
        say(format_args!("Not in this copy: {}.", db::sql::list(rest)));
    }
    Ok(())
}

fn still_written(evidence: String) -> Error {
    Error::fatal(format!("the source is still being written to: {evidence}"))
        .with_hint("stop the application, and run this again; no sequence or constraint has been touched")
}

fn refuse_writers(job: &Job, pairs: &[TablePair]) -> Result {
    let writers =
        job.source.steward()?.writers(&pairs.iter().map(|pair| pair.source.clone()).collect::<Vec<_>>())?;
    if writers.is_empty() {
        Ok(())
    } else {
        Err(still_written(format!("in an open transaction, {}", db::sql::list(writers))))
    }
}

/// The stream itself tells of commits: none has come if a second drain finds nothing to apply.
fn cut_over(job: &Job, home: &Home, drain: &mut Drain, is_own: bool, quiet_for: Duration) -> Result {
    let before = drain.settle(&tables(job, is_own)?, false)?.arrived;
    std::thread::sleep(quiet_for);
    let pairs = tables(job, is_own)?;
    refuse_writers(job, &pairs)?;
    let moment = drain.settle(&pairs, true)?;
    let since =
        |(group, changes): (_, &u64)| changes.abs_diff(before.get(group).copied().unwrap_or_default());
    match moment.arrived.iter().map(since).sum::<u64>() {
        0 => say(format_args!(
            "The source has been quiet for {} s, and the target has all its changes.",
            quiet_for.as_secs()
        )),
        changes => {
            return Err(still_written(format!("{} came while it was watched", counted(changes, "change"))));
        }
    }
    let failures = [
        sequences::advance(job, &pairs, &moment.holder)?,
        constraints::add(job, home, &pairs, &moment.holder)?,
    ]
    .concat();
    moment.holder.lift()?;
    if failures.is_empty() {
        return Ok(());
    }
    Err(Error::fatal(format!(
        "the target refused {}:\n  {}",
        counted(failures.len(), "statement"),
        failures.join("\n  ")
    ))
    .with_hint("have the DBA run them, or grant what they need and run this again"))
}

/// A statement that the target refuses does not keep the others from running, so it is only noted.
fn noted(outcome: Result, statement: &str, failures: &mut Vec<String>) -> Result<bool> {
    match outcome {
        Err(error) if error.class() == db::Class::Retry => Err(error),
        outcome => Ok(outcome.map_err(|error| failures.push(format!("{statement}; -- {error}"))).is_ok()),
    }
}
