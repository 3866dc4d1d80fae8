//! One notice's effect on the target: which tables it concerns, whether they may be changed, and changing them.

use db::sql::{column_definitions, joined, list, primary_key};
use db::{Error, Result, Script, TableScript, Target};
use home::lock;
use params::Truncates;
use trail::{Alteration, Cause, Cells, Notice, Place, Position, TableName, Value};

use super::columns::{Plan, Planner, Step, portable};
use super::{Absence, Stage, keeps_rows};
use crate::Shared;
use crate::router::{Router, Seat};
use crate::state::{Load, Stored};

/// It works in the target's open transaction.
pub struct Fitter<'a> {
    shared: &'a Shared<'a>,
    router: &'a mut Router,
    target: &'a mut dyn Target,
    notice: &'a Notice,
    /// What the DDL parameters say of it, if there are any.
    is_included: Option<bool>,
    /// Whether the open transaction has rows, which a statement must not commit.
    pub has_rows: bool,
    /// Whether a repair has given the target later rows, which it paired by the names that they had by then.
    is_overtaken: bool,
}

impl<'a> Fitter<'a> {
    pub fn new(
        shared: &'a Shared<'a>,
        router: &'a mut Router,
        target: &'a mut dyn Target,
        notice: &'a Notice,
    ) -> Self {
        let TableName { schema, table } = &notice.name;
        let is_included =
            shared.settings.ddl.also_includes(notice.is_included, schema, table, &notice.statement());
        router.forget(notice.table);
        Fitter { shared, router, target, notice, is_included, has_rows: false, is_overtaken: false }
    }

    /// Whether a DDL parameter asks for it to be followed.
    pub fn is_included(&self) -> bool {
        self.is_included == Some(true)
    }

    fn warn(&self, message: String) {
        self.shared.process.report.warning(&message);
    }

    pub fn drop_table(&mut self) -> Result {
        lock(&self.shared.absences).remove(self.notice.table, self.target)?;
        for seat in self.router.seats(&self.notice.name, self.target)?.into_iter().filter(|seat| seat.exists)
        {
            let parked = self.parked_for(&seat).map(|load| load.value.target);
            self.warn(format!("{}; the target keeps {}", self.notice, parked.unwrap_or(seat.target)));
        }
        Ok(())
    }

    /// Has the table be absent from the trail's `from` on, unless no MAP is to have its rows replaced.
    pub fn suspend(&mut self, cause: &Cause, stage: Stage, through: Position, from: Place) -> Result {
        let (Notice { table, name, .. }, earlier) =
            (self.notice, lock(&self.shared.absences).get(self.notice.table).cloned());
        let is_forced = !matches!(cause, Cause::Unlogged(_))
            || earlier.as_ref().is_some_and(|absence| absence.value.is_forced);
        let (mut is_wanted, is_declined) = (false, *cause == Cause::New && !self.is_included());
        for seat in self.router.seats(name, self.target)? {
            if self.notice.keeps_rows || is_declined || keeps_rows(&seat.map, is_forced) {
                self.warn(format!("{}, but {} is to keep its rows", self.notice, seat.target));
                continue;
            }
            if earlier.is_none() {
                self.permit(cause, &seat)?;
            }
            is_wanted = true;
        }
        if !is_wanted {
            return Ok(());
        }
        match cause {
            _ if earlier.is_some() => {}
            Cause::Unlogged(_) => self.warn(self.notice.to_string()),
            _ => self.shared.tell(self.notice),
        }
        let (group, trail) = (self.shared.settings.group.as_str().to_owned(), self.shared.trail);
        let absence =
            Absence { group, trail, table: *table, name: name.clone(), stage, through, from, is_forced };
        lock(&self.shared.absences).set(absence, self.target)
    }

    /// Whether other tables than this one have rows in the target.
    fn is_shared(&self, seat: &Seat) -> bool {
        let is_others = |load: &Stored<Load>| {
            load.value.target == seat.target
                && (load.value.database != self.router.loads.database
                    || (load.value.source != self.notice.name
                        && load.value.done.is_none_or(|done| done.table != self.notice.table)))
        };
        self.router.is_fed_by_several(seat) || self.router.loads.all().any(is_others)
    }

    /// Fails unless a snapshot may replace the rows of the seat's table.
    fn permit(&mut self, cause: &Cause, seat: &Seat) -> Result {
        let (mapping, target) = (&seat.map.mapping, &seat.target);
        let refusal = |reason: String, hint: &str| {
            Err(Error::fatal(format!("{}; {reason}", self.notice)).with_hint(hint))
        };
        let by_hand = "load it by hand, and write IGNORETRUNCATES above its MAP to go on";
        match cause {
            _ if mapping.has_counter() => {
                refusal(format!("that would renumber the rows of {target}"), by_hand)
            }
            Cause::New if self.router.is_fed_by_several(seat) => Ok(()),
            _ if mapping.has_range() || self.is_shared(seat) => {
                refusal(format!("{target} has rows from elsewhere too"), by_hand)
            }
            Cause::New
                if seat.exists
                    && self.router.loads.get(&self.notice.name, target).is_none()
                    && !self.target.is_empty(target)? =>
            {
                refusal(
                    format!("{target} holds rows already"),
                    "empty it, or have them replaced with `trailgate reload`",
                )
            }
            Cause::Unlogged(_) if !self.is_included() && seat.map.truncates != Truncates::Get => refusal(
                format!("that replaces the rows of {target}"),
                "let it, with DDL INCLUDE MAPPED or GETTRUNCATES above its MAP, or this once with `trailgate reload`; IGNORETRUNCATES keeps the rows",
            ),
            _ => Ok(()),
        }
    }

    /// Alters the targets that `is_due`, but for those that were loaded with the new definition.
    pub fn alter(
        &mut self,
        alteration: &Alteration,
        position: Position,
        is_due: impl Fn(&Seat) -> bool,
    ) -> Result {
        for (old, mut seat) in self.seats(alteration)?.into_iter().filter(|(_, seat)| is_due(seat)) {
            let loads = self.router.loads.of_table(self.notice.table);
            if loads.filter_map(|load| load.value.shaped).any(|shaped| shaped >= position) {
                continue;
            }
            self.is_overtaken = self.has_later_rows(alteration, position)?;
            let unfilled = Alteration { fills: Default::default(), is_emptied: false, ..alteration.clone() };
            let alteration = if self.is_overtaken { &unfilled } else { alteration };
            self.relocate(old, &mut seat, alteration)?;
            let may_empty = self.is_included() || seat.map.truncates == Truncates::Get;
            if seat.exists {
                self.reshape(
                    alteration,
                    &seat,
                    alteration.is_emptied && may_empty && !keeps_rows(&seat.map, false),
                    false,
                )?;
            }
        }
        Ok(())
    }

    /// Whether a repair saw the table as it was after this. A notice may come some time after its statement.
    fn has_later_rows(&mut self, alteration: &Alteration, position: Position) -> Result<bool> {
        let (names, mut is_ahead) = (alteration.before.as_ref().map(Load::names_of), false);
        for mut load in self.router.loads.of_table(self.notice.table).cloned().collect::<Vec<_>>() {
            let is_later = load.value.done.is_some_and(|done| done.position >= position);
            if load.value.repaired_as.take_if(|seen| !is_later && Some(*seen) == names).is_some() {
                load.save(self.target)?;
            }
            is_ahead |= is_later || load.value.repaired_as.is_some();
            self.router.loads.note(load);
        }
        let absences = lock(&self.shared.absences);
        Ok(is_ahead
            && absences.get(self.notice.table).is_none_or(|absence| absence.value.stage == Stage::Loaded))
    }

    /// Leaves each target that is to be replaced with the new definition and no rows, and returns its load.
    pub fn clear(&mut self, alteration: &Alteration, is_forced: bool) -> Result<Vec<Stored<Load>>> {
        let mut loads = Vec::new();
        for (old, mut seat) in
            self.seats(alteration)?.into_iter().filter(|(_, seat)| !keeps_rows(&seat.map, is_forced))
        {
            self.relocate(old, &mut seat, alteration)?;
            let (source, known) = (&alteration.after.name, &self.router.loads);
            let mut load =
                known.get(source, &seat.target).cloned().unwrap_or_else(|| known.blank(source, &seat.target));
            if !seat.exists {
                let script = self.create(alteration, &seat.target)?;
                (load.value.after_load, load.value.foreign_keys) = (script.after_load, script.foreign_keys);
            } else if !self.router.is_fed_by_several(&seat) {
                self.reshape(alteration, &seat, true, true)?;
            }
            loads.push(load);
        }
        self.router.refresh(self.target).map(|()| loads)
    }

    /// Where each MAP puts the table under its new name, with where it did under the old.
    fn seats(&mut self, alteration: &Alteration) -> Result<Vec<(Option<Seat>, Seat)>> {
        let mut old = self.router.seats(&self.notice.name, self.target)?;
        let new = self.router.seats(&alteration.after.name, self.target)?;
        let mut same = |index| old.extract_if(.., |old| old.index == index).next();
        let mut pairs: Vec<_> = new.into_iter().map(|seat| (same(seat.index), seat)).collect();
        for (before, _) in pairs.iter_mut().filter(|(before, _)| before.is_none()) {
            *before = old.pop();
        }
        for seat in old {
            self.warn(format!(
                "{} is now {}, which no MAP puts in {}",
                self.notice.name, alteration.after.name, seat.target
            ));
        }
        Ok(pairs)
    }

    /// The load of this table's copy, if that had to give up the seat's name to another.
    fn parked_for(&self, seat: &Seat) -> Option<Stored<Load>> {
        let is_parked = |load: &&Stored<Load>| load.value.parked_from.as_ref() == Some(&seat.target);
        self.router.loads.of_table(self.notice.table).find(is_parked).cloned()
    }

    /// Follows a rename. A table of ours that has the new name is parked under another, until its own turn.
    fn relocate(&mut self, old: Option<Seat>, seat: &mut Seat, alteration: &Alteration) -> Result {
        let (Notice { table, name, .. }, source) = (self.notice, &alteration.after.name);
        let Some(old) = old.filter(|_| name != source) else { return Ok(()) };
        let is_own = |load: &Stored<Load>| load.value.done.is_none_or(|done| done.table == *table);
        let (parked, seated) = (self.parked_for(&old), self.router.loads.get(name, &old.target).cloned());
        let is_there = parked.is_some() || (old.exists && seated.as_ref().is_none_or(is_own));
        let own = parked.or(seated.filter(is_own));
        let from = own.as_ref().map_or(old.target, |load| load.value.target.clone());
        let holder = self.router.loads.get(source, &seat.target).filter(|load| !is_own(load)).cloned();
        let (mut statements, phrasing, mut aside) = (Vec::new(), self.target.phrasing(), None);
        if is_there && from != seat.target {
            if let Some(done) = holder.as_ref().and_then(|load| load.value.done).filter(|_| seat.exists) {
                let short: String = seat.target.table.chars().take(16).collect();
                let spare = TableName::new(&seat.target.schema, format!("{short}_old_{}", done.table));
                statements.extend(phrasing.rename_table(&seat.target, aside.insert(spare))?);
            }
            if from.schema != seat.target.schema {
                let table = self.router.naming.respelled(alteration.after.clone(), &seat.target);
                statements.extend(self.target.script(&[table])?.prelude);
            }
            statements.extend(phrasing.rename_table(&from, &seat.target)?);
        }
        let steps = statements.into_iter().map(|sql| Step { sql, is_needed: true, obstacle: None }).collect();
        if !self.carry_out(Plan { steps, ..Plan::default() }, alteration)? {
            return Ok(());
        }
        match (holder, aside) {
            (Some(mut holder), Some(aside)) => {
                holder.value.parked_from = Some(seat.target.clone());
                self.router.loads.relocate(holder, source, &aside, self.target)?
            }
            (Some(holder), None) => self.router.loads.remove(&holder.name, self.target)?,
            (None, _) => {}
        }
        if let Some(mut own) = own {
            own.value.parked_from = None;
            self.router.loads.relocate(own, source, &seat.target, self.target)?;
        }
        seat.exists |= is_there;
        self.router.refresh(self.target)
    }

    /// With `is_emptied` the rows are about to be replaced, and with `must_empty` it is for us to remove them.
    fn reshape(
        &mut self,
        alteration: &Alteration,
        seat: &Seat,
        is_emptied: bool,
        must_empty: bool,
    ) -> Result {
        let table = self.target.describe(&seat.target)?.def;
        let plan = match self.shared.settings.columns_by_position {
            true => by_position(alteration, &table)?,
            false => {
                let (map, naming, is_same_engine) =
                    (&seat.map, &self.router.naming, self.is_same_engine(alteration));
                Planner { alteration, map, naming, target: self.target, is_same_engine, is_empty: is_emptied }
                    .plan(&table)?
            }
        };
        // Emptying it would lock out the second connection that is to alter it.
        let is_altered_aside = self.has_rows && self.target.phrasing().commits();
        if must_empty || (is_emptied && !plan.steps.is_empty() && !is_altered_aside) {
            let empty = self.target.phrasing().empty(&seat.target);
            self.target
                .execute(&empty)
                .map_err(|error| error.not_of_a_row().at(format!("emptying {}", seat.target)))?;
        }
        plan.left_out
            .iter()
            .for_each(|lack| self.warn(format!("not carried over to {}: {lack}", seat.target)));
        self.carry_out(plan, alteration).map(drop)
    }

    fn is_same_engine(&self, alteration: &Alteration) -> bool {
        alteration.engine == self.shared.database.engine()
    }

    /// Returns whether the target now has what it needs.
    fn carry_out(&mut self, plan: Plan, alteration: &Alteration) -> Result<bool> {
        let needed =
            joined(plan.steps.iter().filter(|step| step.is_needed).map(|step| format!("{};", step.sql)), " ");
        let (cause, commits) =
            (format!("the source ran {}", self.notice.statement()), self.target.phrasing().commits());
        match self.is_included {
            Some(true) | None if self.is_overtaken && !needed.is_empty() => {
                return Err(Error::fatal(format!(
                    "{cause} before the table was repaired, so its columns may be misplaced"
                ))
                .with_hint(format!("run `trailgate reload {}`", alteration.after.name)));
            }
            Some(true) => {}
            _ if needed.is_empty() => return Ok(true),
            Some(false) => {
                self.warn(format!("{cause}, which DDL leaves out"));
                return Ok(false);
            }
            None => {
                return Err(Error::fatal(cause).with_hint(format!(
                    "run this on the target and start again, or add DDL INCLUDE MAPPED: {needed}"
                )));
            }
        }
        self.provide_types(alteration, plan.needs_types)?;
        let mut aside = (commits && self.has_rows && !plan.steps.is_empty())
            .then(|| self.shared.connect())
            .transpose()?;
        let brief_wait = self.target.phrasing().brief_wait().filter(|_| aside.is_some());
        if let Some((aside, (sql, _))) = aside.as_mut().zip(brief_wait) {
            aside.execute(sql)?;
        }
        for step in plan.steps {
            let target = aside.as_deref_mut().unwrap_or(self.target);
            run(target, &step, self.shared).map_err(|error| {
                if brief_wait.is_some_and(|(_, timeout)| error.has_code(timeout)) {
                    return Error::fatal(format!("{cause} among other changes, and the target cannot alter a table that an open transaction has used"))
                        .with_hint(format!("have it copied again with `trailgate reload {}`", alteration.after.name));
                }
                let hint = format!("make the change on the target yourself, and start again: {needed}");
                error.not_of_a_row().at(format!("on the target, {}", step.sql)).with_hint(hint)
            })?;
        }
        Ok(true)
    }

    /// A value that is added to a type can be used only once that has committed.
    fn provide_types(&self, alteration: &Alteration, needs_types: bool) -> Result {
        let prelude = alteration.script.prelude.iter().filter(|_| needs_types);
        let statements: Vec<_> =
            prelude.chain(&alteration.upkeep).filter(|_| self.is_same_engine(alteration)).collect();
        if statements.is_empty() {
            return Ok(());
        }
        let mut aside = self.shared.connect()?;
        statements
            .into_iter()
            .try_for_each(|sql| aside.execute(sql).map_err(|error| error.at(format!("on the target, {sql}"))))
    }

    fn create(&mut self, alteration: &Alteration, name: &TableName) -> Result<TableScript> {
        let Alteration { after, script: native, lacks, .. } = alteration;
        let is_same_engine = self.is_same_engine(alteration);
        let mut table = after.clone();
        table.columns =
            after.data_columns().map(|index| portable(alteration, &after.columns[index])).collect();
        let table = self.router.naming.respelled(table, name);
        let mut script = match is_same_engine && *name == after.name && !native.tables.is_empty() {
            true => Script { prelude: Vec::new(), ..native.clone() },
            false => {
                let mut script = self.target.script(std::slice::from_ref(&table))?;
                if is_same_engine {
                    let parts = column_definitions(&table, |column| column.native.clone())
                        .into_iter()
                        .chain(primary_key(&table));
                    let create =
                        format!("CREATE TABLE {} ({})", self.target.phrasing().table(name), list(parts));
                    script.tables = vec![TableScript { create: vec![create], ..TableScript::default() }];
                }
                script.left_out.extend(lacks.iter().map(|lack| format!("{}: {lack}", after.name)));
                script
            }
        };
        let own_types =
            table.columns.iter().any(|column| matches!(column.data_type, trail::DataType::Other { .. }));
        self.provide_types(alteration, own_types || *name == after.name)?;
        let made = script.tables.pop().unwrap_or_default();
        for sql in script.prelude.iter().chain(&made.create) {
            self.target.execute(sql).map_err(|error| error.at(format!("on the target, {sql}")))?;
        }
        self.shared.tell(format_args!("created {name}"));
        script.left_out.iter().for_each(|lack| self.warn(format!("not carried over: {lack}")));
        Ok(made)
    }
}

fn run(target: &mut dyn Target, step: &Step, shared: &Shared) -> Result {
    let execute = |target: &mut dyn Target, sql: &str| {
        target.execute(sql).map(|()| shared.tell(format_args!("ran {sql}")))
    };
    while let Some(row) = step
        .obstacle
        .clone()
        .map(|query| target.query(&[query], &[]))
        .transpose()?
        .and_then(|mut answer| answer.rows.pop())
    {
        let Value::Text(sql) = Cells::new(&row).value()? else { break };
        execute(target, &String::from_utf8_lossy(sql))?;
    }
    execute(target, &step.sql)
}

/// Columns that pair by position have no names to go by, and one that is dropped would shift the rest.
fn by_position(alteration: &Alteration, table: &trail::TableDef) -> Result<Plan> {
    let has_dropped = alteration.columns().iter().any(|(_, new)| new.is_none());
    if has_dropped && table.columns.len() != alteration.after.data_columns().len() {
        return Err(Error::fatal(format!(
            "{} has lost a column, and {} pairs with it by position",
            alteration.after.name, table.name
        ))
        .with_hint("drop that column on the target too, and start again"));
    }
    Ok(Plan::default())
}
