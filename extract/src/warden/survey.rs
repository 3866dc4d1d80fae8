//! Which tables are to be copied, and whether the source is ready to log them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use db::sql::joined;
use db::{CaptureSpec, Class, Finding, Level, Result, Source, Tracker};
use trail::{Cause, Event, TableId, TableName};

use super::Warden;
use super::copying::Copying;
use super::memory::{Entry, Origin, Standing};

/// A table that has no key yet often gets one soon.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(5);

impl Warden {
    /// Those of the source's tables that a TABLE takes, and that are neither followed nor refused for now.
    pub(super) fn loose(&self, mut names: Vec<TableName>) -> Vec<TableName> {
        let followed = self.memory.entries().filter(|entry| entry.standing == Standing::Followed);
        let followed: HashSet<&TableName> = followed.map(Entry::name).collect();
        let is_due = |name: &TableName| {
            self.refused.get(name).is_none_or(|retry| retry.is_some_and(|retry| retry <= Instant::now()))
        };
        names.retain(|name| !followed.contains(name) && self.tables.takes(name) && is_due(name));
        names
    }

    /// Has the next survey try every table that was refused for a fault of its own.
    pub fn be_hopeful(&mut self) {
        self.refused.values_mut().flatten().for_each(|retry| *retry = Instant::now());
    }

    /// What keeps the source from logging these tables, once what may be put right has been.
    fn failures(&mut self, source: &mut dyn Source, tables: &[TableName]) -> Result<Vec<Finding>> {
        let spec = CaptureSpec { tables: tables.to_vec(), ..self.spec.clone() };
        let mut examine = || {
            if self.ddl.adds_logging {
                self.warnings
                    .extend(source.fix(&spec)?.into_iter().map(|sql| format!("ran on the source: {sql}")));
            }
            source.check(&spec)
        };
        match examine() {
            Ok(findings) => Ok(findings.into_iter().filter(|finding| finding.level == Level::Fail).collect()),
            // It has been dropped or renamed meanwhile.
            Err(error) if error.class() == Class::Fatal => {
                Ok(vec![Finding::fail("table", error.to_string())])
            }
            Err(error) => Err(error),
        }
    }

    /// A new partition or a dropped key can make the application's own updates fail.
    pub(super) fn examine(&mut self) -> Result {
        let tables =
            std::mem::take(&mut self.to_examine).into_iter().filter_map(|table| self.memory.get(table));
        let names: Vec<_> =
            tables.filter(|entry| entry.profile.stamp.is_some()).map(|entry| entry.name().clone()).collect();
        if !names.is_empty() {
            let failures = self.failures(&mut *self.database.source()?, &names)?;
            self.warnings
                .extend(failures.iter().filter(|finding| finding.is_about_row_identity()).map(explained));
        }
        Ok(())
    }

    fn refuse(&mut self, name: TableName, reason: &str, retry: Option<Instant>) {
        let warning = format!("{name} is not replicated: {reason}");
        self.warnings.extend(self.refused.insert(name, retry).is_none().then_some(warning));
    }

    /// Those of the tables that the source is ready to log.
    fn ready(&mut self, source: &mut dyn Source, names: Vec<TableName>) -> Result<Vec<TableName>> {
        if names.is_empty() {
            return Ok(names);
        }
        match (&self.failures(source, &names)?[..], &names[..]) {
            ([], _) => Ok(names),
            (failures, [only]) => {
                self.refuse(
                    only.clone(),
                    &joined(failures.iter().map(explained), "; "),
                    Some(Instant::now() + TRY_AGAIN_AFTER),
                );
                Ok(Vec::new())
            }
            _ => {
                let (first, second) = names.split_at(names.len() / 2);
                Ok([self.ready(source, first.to_vec())?, self.ready(source, second.to_vec())?].concat())
            }
        }
    }

    /// Decides which tables to copy, and suspends each anew: its snapshot is to be taken after that.
    pub(super) fn survey(&mut self, tracker: &mut dyn Tracker) -> Result {
        let mut source = self.database.source()?;
        self.has_vacancy = false;
        let existing: HashSet<TableName> = source.tables()?.into_iter().collect();
        self.refused.retain(|name, _| existing.contains(name));
        let mut namesakes: HashMap<TableName, Entry> =
            self.memory.entries().map(|entry| (entry.name().clone(), entry.clone())).collect();
        let (mut names, mut to_copy) = (self.loose(existing.into_iter().collect()), Vec::new());
        names.sort();
        for name in names.clone().into_iter().filter(|name| !namesakes.contains_key(name)) {
            if !self.is_created(&name) && !self.is_known(&mut *source, &name)? {
                names.retain(|other| *other != name);
                self.refuse(name, "it is new, and its changes are captured from the next start; DDL INCLUDE MAPPED would copy it now", None);
            }
        }
        let names = self.ready(&mut *source, names)?;
        let mut profiles = tracker.admit(&names)?;
        let admitted: HashSet<&TableName> = profiles.iter().map(|profile| &profile.def.name).collect();
        for name in names {
            match admitted.contains(&name) {
                true => drop(self.refused.remove(&name)),
                false => self.refuse(name, "it can join only when the extract starts", None),
            }
        }
        for table in self.memory.awaited() - &profiles.iter().map(|profile| profile.def.id).collect() {
            self.give_up(&mut *source, table)?;
        }
        // A table that was renamed while it waited takes its copy along, before another is copied under that name.
        namesakes.retain(|_, entry| {
            entry.standing == Standing::Gone
                || profiles.iter().all(|profile| profile.def.id != entry.profile.def.id)
        });
        profiles.sort_by_key(|profile| !self.memory.awaited().contains(&profile.def.id));
        for profile in profiles {
            let table = profile.def.id;
            let entry = match (self.memory.get(table), namesakes.get(&profile.def.name)) {
                // The capture has yet to say that it was renamed.
                (Some(Entry { standing: Standing::Followed, .. }), _) => continue,
                (Some(entry @ Entry { standing: Standing::Awaited { .. }, .. }), _) => entry.clone(),
                (_, namesake) => {
                    let origin = if namesake.is_some() { Origin::Namesake } else { Origin::None };
                    let mut known = namesake.map_or(&profile, |entry| &entry.profile).clone();
                    known.def.id = table;
                    let cause = match origin {
                        Origin::None => Cause::New,
                        _ => Cause::Unlogged("it was dropped or left out, and is back".into()),
                    };
                    Entry { profile: known, standing: Standing::Awaited { cause, origin } }
                }
            };
            let Standing::Awaited { cause, .. } = entry.standing.clone() else { continue };
            self.strangers.remove(&table);
            self.memory.set(entry);
            self.memory.tell(table, Event::Suspended { cause });
            to_copy.push(profile);
        }
        let spool = tracker.waits_for_snapshots()?.then(|| self.home.resolve("dirtmp"));
        self.copying = (!to_copy.is_empty()).then(|| Copying::new(self.database.clone(), to_copy, spool));
        Ok(())
    }

    /// For an awaited table that cannot be copied. If it is still there, its copy would fall behind for good.
    fn give_up(&mut self, source: &mut dyn Source, table: TableId) -> Result {
        let name = self
            .memory
            .get(table)
            .map(|entry| entry.name().clone())
            .filter(|name| self.refused.contains_key(name));
        match name {
            Some(name) if source.describe(&name).is_ok_and(|def| def.id == table) => {
                let failures = self.failures(source, std::slice::from_ref(&name))?;
                Finding::refuse(&format!("{name} must be copied, and the source is not ready"), &failures)?;
                self.refused.remove(&name);
            }
            _ => self.part_with(table, None),
        }
        Ok(())
    }

    /// Whether the table is in the memory under another name.
    fn is_known(&self, source: &mut dyn Source, name: &TableName) -> Result<bool> {
        match source.describe(name) {
            Err(error) if error.class() == Class::Fatal => Ok(false),
            def => Ok(self.memory.get(def?.id).is_some_and(|entry| entry.standing != Standing::Gone)),
        }
    }
}

fn explained(finding: &Finding) -> String {
    let fix = (!finding.fix.is_empty()).then(|| format!(" (have the DBA run {})", finding.fix.join("; ")));
    finding.detail.clone() + &fix.unwrap_or_default()
}
