//! The statements that give a target's table the columns that its source now has.
//!
//! Each is planned against the table as it is, so what a DBA or an earlier run has done is not done again.

use db::{Declared, Dialect, Error, Naming, Phrasing, Result, Target};
use mapping::{column_named, column_risk};
use params::{Defaults, Map};
use trail::{Alteration, Cells, Column, DataType, TableDef, TableName};

pub struct Step {
    pub sql: String,
    /// Without it, the target would differ from the source or refuse its rows.
    pub is_needed: bool,
    /// A query for a statement that must be run first. It is asked until it has none.
    pub obstacle: Option<String>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Whether a step names a type that the target may not have.
    pub needs_types: bool,
    /// What the target goes without, in words for the user.
    pub left_out: Vec<String>,
}

pub struct Planner<'a> {
    pub alteration: &'a Alteration,
    pub map: &'a Map,
    pub naming: &'a Naming,
    pub target: &'a mut dyn Target,
    pub is_same_engine: bool,
    /// Whether the table has been emptied for a snapshot.
    pub is_empty: bool,
}

/// The statement that gives a table a column of another's.
pub fn add_column(target: &dyn Target, table: &TableName, name: &str, column: &Column) -> Result<String> {
    Ok(target.phrasing().add(table, name, &target.type_name(column, false)?, None))
}

/// The column with a type that another engine can have.
pub fn portable(alteration: &Alteration, column: &Column) -> Column {
    Column {
        data_type: alteration.portable.get(&column.id).copied().unwrap_or(column.data_type),
        ..column.clone()
    }
}

struct Draft<'a> {
    planner: Planner<'a>,
    phrasing: Phrasing,
    name: TableName,
    /// The table's columns after the steps so far.
    columns: Vec<Column>,
    plan: Plan,
}

impl Planner<'_> {
    pub fn plan(self, table: &TableDef) -> Result<Plan> {
        let (alteration, phrasing) = (self.alteration, self.target.phrasing());
        let columns = table.columns.iter().chain(&table.computed).cloned().collect();
        let mut draft =
            Draft { planner: self, phrasing, name: table.name.clone(), columns, plan: Plan::default() };
        let mut pairs = alteration.columns();
        pairs.retain(|(old, new)| old.iter().chain(new).all(|column| draft.is_paired_by_name(column)));
        let pairs: Vec<_> = pairs.into_iter().flat_map(|pair| draft.split(pair)).collect();
        let names = |side: fn(&Pair<'_>) -> Option<String>| pairs.iter().filter_map(side).collect::<Vec<_>>();
        let (old, new) = (names(|pair| Some(pair.0?.name.clone())), names(|pair| Some(pair.1?.name.clone())));
        let gone: Vec<_> = old.iter().filter(|name| !new.contains(name)).collect();
        if gone.is_empty() || gone.iter().any(|name| draft.find(name).is_some()) {
            pairs
                .iter()
                .filter_map(|pair| pair.0.filter(|_| pair.1.is_none()))
                .for_each(|old| draft.drop(old));
            draft.rename(
                pairs
                    .iter()
                    .filter_map(|pair| pair.0.zip(pair.1))
                    .filter(|(old, new)| old.name != new.name)
                    .collect(),
            );
        }
        for (old, new) in pairs.into_iter().filter_map(|(old, new)| Some((old, new?))) {
            match (old, draft.find(&new.name)) {
                (None, None) => draft.add(new)?,
                (None, Some(index)) => draft.fill(new, index)?,
                (Some(old), Some(index)) => draft.modify(old, new, index)?,
                (Some(_), None) => {}
            }
        }
        Ok(draft.plan)
    }
}

type Pair<'a> = (Option<&'a Column>, Option<&'a Column>);

impl Draft<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        column_named(&self.columns, name).ok().flatten()
    }

    fn push(&mut self, sql: String, is_needed: bool) {
        self.plan.steps.push(Step { sql, is_needed, obstacle: None });
    }

    /// COLMAP's own columns are the user's business.
    fn is_paired_by_name(&self, column: &Column) -> bool {
        let mapping = &self.planner.map.mapping;
        matches!(mapping.defaults, Defaults::All | Defaults::Matching)
            && mapping.columns.iter().all(|(name, _)| !name.matches(&column.name))
    }

    fn is_computed(&self, column: &Column) -> bool {
        let Alteration { before, after, .. } = self.planner.alteration;
        before
            .iter()
            .chain([after])
            .flat_map(|table| &table.computed)
            .any(|computed| std::ptr::eq(computed, column))
    }

    /// A column that is computed in another way is another column.
    fn split<'c>(&self, pair: Pair<'c>) -> Vec<Pair<'c>> {
        let is_another = pair.0.zip(pair.1).is_some_and(|(old, new)| {
            self.is_computed(old) != self.is_computed(new)
                || (self.is_computed(new)
                    && self.planner.is_empty
                    && self.planner.alteration.defaults.contains_key(&new.id))
        });
        if is_another { vec![(pair.0, None), (None, pair.1)] } else { vec![pair] }
    }

    /// Whether the target is to have the source's defaults and NOT NULL, which matter only after a cut-over.
    fn is_twin(&self) -> bool {
        self.planner.is_same_engine
            && self.phrasing.dialect == Dialect::Postgres
            && self.planner.map.mapping == Default::default()
    }

    fn type_of(&self, column: &Column) -> Result<String> {
        let Planner { alteration, target, is_same_engine, .. } = &self.planner;
        let is_key =
            alteration.after.key.iter().any(|&index| alteration.after.columns[index].id == column.id);
        if *is_same_engine {
            Ok(column.native.clone())
        } else {
            target.type_name(&portable(alteration, column), is_key)
        }
    }

    fn set_nullable(&mut self, index: usize, nullable: bool) {
        let Column { name, native, .. } = &self.columns[index];
        let column = Declared { name, type_name: native, nullable };
        let statements = match self.phrasing.drops_not_null {
            true => vec![self.phrasing.set_nullable(&self.name, &column)],
            false => self.phrasing.retype(&self.name, &column, false),
        };
        if std::mem::replace(&mut self.columns[index].nullable, nullable) != nullable {
            statements.into_iter().for_each(|sql| self.push(sql, nullable));
        }
    }

    /// A history keeps what it has recorded.
    fn drop(&mut self, old: &Column) {
        let Some(index) = self.find(&old.name) else { return };
        if !self.planner.map.mapping.keeps_in_step() {
            return self.set_nullable(index, true);
        }
        let name = self.columns.remove(index).name;
        let (sql, obstacle) =
            (self.phrasing.drop(&self.name, &name), self.phrasing.obstacle(&self.name, &name));
        // A computed column goes before the columns that it reads.
        let place = if self.is_computed(old) { 0 } else { self.plan.steps.len() };
        self.plan.steps.insert(place, Step { sql, is_needed: true, obstacle });
    }

    /// A column whose new name is still taken waits under another.
    fn rename(&mut self, renamed: Vec<(&Column, &Column)>) {
        let naming = self.planner.naming;
        let moves: Vec<_> = renamed
            .into_iter()
            .filter_map(|(old, new)| Some((self.find(&old.name)?, naming.spelling(&new.name))))
            .collect();
        let is_taken =
            |(index, name): &(usize, String)| self.find(name).is_some_and(|holder| holder != *index);
        let (waiting, free): (Vec<_>, Vec<_>) = moves.into_iter().partition(is_taken);
        let detours: Vec<_> =
            waiting.iter().map(|(index, _)| (*index, format!("trailgate_{index}"))).collect();
        for (index, name) in detours.into_iter().chain(free).chain(waiting) {
            let old = std::mem::replace(&mut self.columns[index].name, name.clone());
            self.push(self.phrasing.rename(&self.name, &old, &name), true);
        }
    }

    /// What the table's rows are to have in a new column.
    fn constant(&self, new: &Column, type_name: &str) -> Result<Option<String>> {
        let Planner { alteration, map, is_empty, .. } = &self.planner;
        let Some(cell) = alteration.fills.get(&new.id).filter(|_| !is_empty && map.mapping.keeps_in_step())
        else {
            return Ok(None);
        };
        let value = Cells::new(cell).value()?;
        let unfit = || {
            Error::fatal(format!(
                "the rows of {} cannot be given {value} in a column {} of {type_name}",
                self.name, new.name
            ))
            .with_hint("add the column with a type that holds it, fill it, and start again")
        };
        self.phrasing.constant(value, type_name).map(Some).ok_or_else(unfit)
    }

    fn add(&mut self, new: &Column) -> Result {
        let (name, type_name) = (self.planner.naming.spelling(&new.name), self.type_of(new)?);
        let default =
            self.planner.alteration.defaults.get(&new.id).cloned().flatten().filter(|_| self.is_twin());
        self.plan.needs_types |= matches!(new.data_type, DataType::Other { .. });
        if self.is_computed(new) {
            match default {
                Some(expression) => {
                    self.push(self.phrasing.add_computed(&self.name, &name, &type_name, &expression), false)
                }
                None => self.plan.left_out.push(format!("generated column {}", new.name)),
            }
            return Ok(());
        }
        let (fill, is_needed) =
            (self.constant(new, &type_name)?, self.planner.map.mapping.defaults == Defaults::All);
        self.push(self.phrasing.add(&self.name, &name, &type_name, fill.as_deref()), is_needed);
        if self.is_twin() && fill != default {
            self.push(self.phrasing.set_default(&self.name, &name, default.as_deref()), false);
        }
        self.columns.push(Column { name, native: type_name, nullable: true, ..new.clone() });
        if self.is_twin() {
            self.set_nullable(self.columns.len() - 1, new.nullable);
        }
        Ok(())
    }

    /// For a column that someone has added already, perhaps without its default.
    fn fill(&mut self, new: &Column, index: usize) -> Result {
        let Column { name, native, .. } = &self.columns[index];
        let Some(fill) = self.constant(new, native).ok().flatten() else { return Ok(()) };
        let (lacking, update) = self.phrasing.fill(&self.name, name, &fill);
        if !self.planner.target.query(&[lacking], &[])?.rows.is_empty() {
            self.push(update, true);
        }
        Ok(())
    }

    fn modify(&mut self, old: &Column, new: &Column, index: usize) -> Result {
        let default = self
            .planner
            .alteration
            .defaults
            .get(&new.id)
            .filter(|_| self.is_twin() && !self.is_computed(new));
        let name = self.columns[index].name.clone();
        if let Some(is_needed) = self.retyping(old, new, &self.columns[index])? {
            if default.is_some() {
                self.push(self.phrasing.set_default(&self.name, &name, None), false);
            }
            let (type_name, nullable) = (self.type_of(new)?, self.columns[index].nullable);
            let statements = self.phrasing.retype(
                &self.name,
                &Declared { name: &name, type_name: &type_name, nullable },
                self.planner.is_empty,
            );
            let obstacle =
                self.phrasing.obstacle_to_retyping(&self.name, &name).filter(|_| self.planner.is_empty);
            self.plan.steps.extend(statements.into_iter().map(|sql| Step {
                sql,
                is_needed,
                obstacle: obstacle.clone(),
            }));
            self.columns[index].native = type_name;
            self.plan.needs_types |= matches!(new.data_type, DataType::Other { .. });
        }
        if old.nullable != new.nullable && (new.nullable || self.is_twin()) {
            self.set_nullable(index, new.nullable);
        }
        if let Some(default) = default {
            self.push(self.phrasing.set_default(&self.name, &name, default.as_deref()), false);
        }
        Ok(())
    }

    /// Whether the target's column is to take the new type, and if so whether it must. One that never followed
    /// the source's type is left as the user made it.
    fn retyping(&self, old: &Column, new: &Column, own: &Column) -> Result<Option<bool>> {
        if old.native == new.native || own.native.eq_ignore_ascii_case(&self.type_of(new)?) {
            return Ok(None);
        }
        let fits =
            |column: &Column| column_risk(&Column { nullable: false, ..column.clone() }, own).is_none();
        let is_dynamic = matches!(new.data_type, DataType::Dynamic { .. });
        if self.planner.is_same_engine && is_dynamic {
            return Ok((own.data_type != new.data_type).then_some(true));
        }
        let holds_new = fits(&portable(self.planner.alteration, new))
            && own.data_type != DataType::Other { limited: true };
        let has_followed = own.native.eq_ignore_ascii_case(&self.type_of(old)?);
        Ok(match holds_new {
            true => (has_followed && self.is_twin()).then_some(false),
            false => (has_followed || is_dynamic || fits(old)).then_some(true),
        })
    }
}
