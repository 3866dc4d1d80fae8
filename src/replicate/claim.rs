//! Decides whether a run resumes or starts afresh, and claims the target's tables for it.
//!
//! A table is ours once its claim is committed, which happens no later than it is created or
//! emptied. Rows in any other table are someone else's, and are never touched without `--replace`.

use std::collections::{BTreeSet, HashMap, HashSet};

use db::{Error, Result, Script, Source, Target};
use home::counted;
use replicat::state::{Checkpoint, Kind, Load, Stored};
use serde::{Deserialize, Serialize};
use trail::{TableName, Uuid};

use super::files::Files;
use crate::job::{Job, TablePair};

/// A copy, as its target records it. It is named after the copy.
#[derive(Serialize, Deserialize)]
struct Pipeline {
    trail: Uuid,
    /// Whether the latest run had `--replace`. Repeating that command resumes; adding it starts afresh.
    replace: bool,
}

impl Kind for Pipeline {
    const KIND: &'static str = "replicate";
}

pub struct Survey {
    /// Parents come before their children.
    pub to_load: Vec<TablePair>,
    database: String,
    resumes: bool,
    replace: bool,
    pipeline: Option<Stored<Pipeline>>,
    /// The records of earlier loads into `to_load`, by target table.
    earlier: HashMap<TableName, Stored<Load>>,
    /// Loaded tables that are no longer selected, and so fall behind.
    lapsed: Vec<String>,
    to_empty: Vec<TableName>,
    /// Empty tables that an earlier run made for a definition that has changed since.
    to_drop: Vec<TableName>,
    /// Source tables whose copies have been dropped.
    to_reload: Vec<TableName>,
}

impl Survey {
    /// Changes nothing.
    pub fn take(
        job: &Job,
        files: &Files,
        source: &mut dyn Source,
        target: &mut dyn Target,
        pairs: &[TablePair],
        replace: bool,
    ) -> Result<Survey> {
        let (name, pipeline, trail) =
            (&job.name, Stored::<Pipeline>::find(target, &job.name)?, files.trail_id()?);
        let is_attached = match job.source.keeps_captures() {
            true => source.captures()?.contains(&job.capture_name()),
            false => trail.is_some(),
        };
        if is_attached && trail.is_none() && !replace {
            return Err(Error::fatal(format!(
                "the source feeds a copy named {name}, but its trail is not in {}",
                files.home.root().display()
            ))
            .with_hint(
                "give the --home that it was started with, or add --replace to copy everything afresh",
            ));
        }
        if pipeline.is_none() && is_attached {
            files.refuse_other_target()?;
        }
        let resumes = is_attached
            && pipeline.as_ref().is_some_and(|pipeline| {
                Some(pipeline.value.trail) == trail && (pipeline.value.replace || !replace)
            });
        let database = source.identity()?;
        let mut claims: HashMap<_, _> =
            Stored::<Load>::all(target)?.into_iter().map(|load| (load.name.clone(), load)).collect();
        let is_ours = |load: &Stored<Load>| resumes && load.value.owner.as_ref() == Some(name);
        let (mut to_load, mut earlier, mut to_empty) = (Vec::new(), HashMap::new(), Vec::new());
        let (mut to_drop, mut to_reload) = (Vec::new(), Vec::new());
        for pair in pairs {
            let (mut pair, load) =
                (pair.clone(), claims.remove(&Load::new(&database, &pair.source, &pair.target).name));
            let own = load.as_ref().filter(|load| is_ours(load)).map(|load| &load.value);
            if own.is_some_and(|load| load.done.is_some()) {
                to_reload.extend((!pair.exists).then_some(pair.source));
                continue;
            }
            let is_filled = pair.exists && !target.is_empty(&pair.target)?;
            to_empty.extend(is_filled.then(|| pair.target.clone()));
            if let Some(shape) = own.and_then(|load| load.made_for).filter(|_| pair.exists && !is_filled)
                && shape != Load::shape_of(&source.describe(&pair.source)?)
            {
                pair.exists = false;
                to_drop.push(pair.target.clone());
            }
            // The stream copies a table that is new, and follows one that was renamed.
            if !resumes || load.is_some() {
                earlier.extend(load.map(|load| (pair.target.clone(), load)));
                to_load.push(pair);
            }
        }
        if !to_empty.is_empty() && !replace {
            let cause = if pipeline.is_some() && !resumes {
                "the source no longer keeps its changes for this copy, and "
            } else {
                ""
            };
            return Err(Error::fatal(format!(
                "{cause}the target already holds rows in {}",
                db::sql::list(&to_empty)
            ))
            .with_hint("add --replace to empty the table first, or leave it out with --exclude"));
        }
        let lapsed = claims
            .into_values()
            .filter(|load| load.value.done.is_some() && load.value.owner.as_ref() == Some(name))
            .filter(|load| !resumes || !job.takes(&load.value.source))
            .map(|load| load.name)
            .collect();
        Ok(Survey {
            to_load: parents_first(to_load, target)?,
            database,
            resumes,
            replace,
            pipeline,
            earlier,
            lapsed,
            to_empty,
            to_drop,
            to_reload,
        })
    }

    /// What must happen before the capture starts.
    pub fn clear_the_way(&self, files: &Files, target: &mut dyn Target) -> Result {
        target.prepare_state()?;
        target.begin()?;
        self.lapsed.iter().try_for_each(|name| Stored::<Load>::delete(target, name))?;
        self.to_drop.iter().try_for_each(|table| target.execute(&target.phrasing().drop_table(table)))?;
        target.commit()?;
        for TableName { schema, table } in &self.to_reload {
            extract::Order::place(
                files.home,
                &files.capture_group()?,
                &params::Pattern::exact(schema, table),
            )?;
        }
        if self.resumes { Ok(()) } else { files.start_trail(&self.database) }
    }

    /// Creates, empties and claims the tables to load, in one transaction. Returns what the user should know.
    pub fn claim(
        mut self,
        job: &Job,
        files: &Files,
        target: &mut dyn Target,
        trail: Uuid,
    ) -> Result<Vec<String>> {
        let missing: Vec<&TablePair> = self.to_load.iter().filter(|pair| !pair.exists).collect();
        let (script, shapes) = script(job, target, &missing)?;
        target.begin()?;
        if !self.to_empty.is_empty() {
            // Tables that foreign keys join can only be truncated together.
            let existing = self.to_load.iter().filter(|pair| pair.exists).map(|pair| &pair.target);
            let tables: BTreeSet<_> = existing.chain(&self.to_empty).cloned().collect();
            target.truncate(&Vec::from_iter(tables))?;
        }
        let mut scripts = script.tables.iter().zip(shapes);
        for pair in &self.to_load {
            let mut load = self
                .earlier
                .remove(&pair.target)
                .unwrap_or_else(|| Load::new(&self.database, &pair.source, &pair.target));
            (load.value.owner, load.value.done) = (Some(job.name.clone()), None);
            if let Some((script, shape)) = (!pair.exists).then(|| scripts.next()).flatten() {
                (load.value.after_load, load.value.foreign_keys) =
                    (script.after_load.clone(), script.foreign_keys.clone());
                load.value.made_for = Some(shape);
            }
            load.save(target)?;
        }
        if !self.resumes {
            Stored::<Checkpoint>::delete(target, files.apply_group()?.as_str())?;
        }
        let value = || Pipeline { trail, replace: self.replace };
        let mut pipeline = self.pipeline.take().unwrap_or_else(|| Stored::new(job.name.clone(), value()));
        pipeline.value = value();
        pipeline.save(target)?;
        // These come last, for a target on which each commits: no table is then left without its claim.
        let mut statements =
            script.prelude.iter().chain(script.tables.iter().flat_map(|table| &table.create));
        statements.try_for_each(|sql| {
            target.execute(sql).map_err(|error| error.at(format!("on the target, {sql}")))
        })?;
        target.commit()?;

        let mut news = Vec::new();
        news.extend(self.resumes.then(|| {
            format!(
                "Resuming{}.",
                if self.replace { "; tables that are loaded are not replaced again" } else { "" }
            )
        }));
        news.extend(
            (!self.to_empty.is_empty())
                .then(|| format!("Emptied {}.", counted(self.to_empty.len(), "table"))),
        );
        if !missing.is_empty() {
            news.push(format!(
                "Created {}. Not carried over: views, functions, grants and comments.",
                counted(missing.len(), "table")
            ));
            news.extend(script.left_out.iter().map(|lack| format!("Not carried over: {lack}")));
        }
        Ok(news)
    }
}

/// With the [`Load::shape_of`] each table.
fn script(job: &Job, target: &dyn Target, missing: &[&TablePair]) -> Result<(Script, Vec<u32>)> {
    if missing.is_empty() {
        return Ok(Default::default());
    }
    let mut source = job.source.source()?;
    let shapes = missing.iter().map(|pair| source.describe(&pair.source).map(|def| Load::shape_of(&def)));
    let shapes = shapes.collect::<Result<_>>()?;
    if job.is_within_one_engine() {
        let names: Vec<_> = missing.iter().map(|pair| pair.source.clone()).collect();
        return Ok((source.native_script(&names)?, shapes));
    }
    let (mut tables, mut left_out) = (Vec::new(), Vec::new());
    for pair in missing {
        let (table, lacks) = source.portable(&pair.source)?;
        tables.push(job.respelled(table, pair));
        left_out.extend((!lacks.is_empty()).then(|| format!("{}: {}", pair.source, lacks.join(", "))));
    }
    // The checks have shown what the target's columns cannot hold.
    Ok((Script { left_out, ..target.script(&tables)? }, shapes))
}

/// Orders the tables so that a foreign key that the target enforces finds its parent loaded.
fn parents_first(pairs: Vec<TablePair>, target: &mut dyn Target) -> Result<Vec<TablePair>> {
    let mut waiting = Vec::new();
    for pair in pairs {
        let parents = if pair.exists { target.describe(&pair.target)?.references } else { Vec::new() };
        waiting.push((pair, parents));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let unloaded: HashSet<TableName> = waiting.iter().map(|(pair, _)| pair.target.clone()).collect();
        let is_ready = |(pair, parents): &(TablePair, Vec<TableName>)| {
            parents.iter().all(|parent| *parent == pair.target || !unloaded.contains(parent))
        };
        // Tables in a cycle go as they are.
        let is_stuck = !waiting.iter().any(is_ready);
        ordered.extend(waiting.extract_if(.., |table| is_stuck || is_ready(table)).map(|(pair, _)| pair));
    }
    Ok(ordered)
}
