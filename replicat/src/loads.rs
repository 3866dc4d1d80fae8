//! The target's records of its loads, which say where each source table's rows are and since when.

use std::sync::Arc;

use db::{Result, Target};
use hashbrown::{HashMap, HashSet};
use trail::{TableId, TableName, Uuid};

use crate::state::{APPLY_SUFFIX, Load, Stored};

pub struct Loads {
    /// The identity of the source.
    pub database: String,
    /// The `trailgate replicate` whose group this is.
    owner: Option<String>,
    records: HashMap<String, Stored<Load>>,
    /// The target tables that each load file has reached.
    filled: HashMap<Uuid, Arc<HashSet<TableName>>>,
}

impl Loads {
    pub fn new(database: &str, group: &str, records: Vec<Stored<Load>>) -> Loads {
        let (database, owner) = (database.to_owned(), group.strip_suffix(APPLY_SUFFIX).map(str::to_owned));
        let mut loads = Loads { database, owner, records: HashMap::new(), filled: HashMap::new() };
        records.into_iter().for_each(|load| loads.note(load));
        loads
    }

    pub fn all(&self) -> impl Iterator<Item = &Stored<Load>> {
        self.records.values()
    }

    pub fn get(&self, source: &TableName, target: &TableName) -> Option<&Stored<Load>> {
        self.records.get(&Load::new(&self.database, source, target).name)
    }

    /// One that the target does not hold yet.
    pub fn blank(&self, source: &TableName, target: &TableName) -> Stored<Load> {
        let mut load = Load::new(&self.database, source, target);
        load.value.owner.clone_from(&self.owner);
        load
    }

    /// The finished loads of a table, under whatever name.
    pub fn of_table(&self, table: TableId) -> impl Iterator<Item = &Stored<Load>> {
        self.all().filter(move |load| {
            load.value.done.is_some_and(|done| done.table == table) && load.value.database == self.database
        })
    }

    /// Takes a record as the target has it.
    pub fn note(&mut self, load: Stored<Load>) {
        self.note_filled(&load);
        self.records.insert(load.name.clone(), load);
    }

    pub fn note_filled(&mut self, load: &Stored<Load>) {
        if let Some(done) = load.value.done {
            Arc::make_mut(self.filled.entry(done.file).or_default()).insert(load.value.target.clone());
        }
    }

    pub fn filled_from(&self, file: Uuid) -> Arc<HashSet<TableName>> {
        self.filled.get(&file).cloned().unwrap_or_default()
    }

    pub fn remove(&mut self, name: &str, target: &mut dyn Target) -> Result {
        self.records.remove(name);
        Stored::<Load>::delete(target, name)
    }

    /// Has a record be that of these two tables.
    pub fn relocate(
        &mut self,
        load: Stored<Load>,
        source: &TableName,
        table: &TableName,
        target: &mut dyn Target,
    ) -> Result {
        let mut moved = Load::new(&self.database, source, table);
        [&load.name, &moved.name].into_iter().try_for_each(|name| self.remove(name, target))?;
        let (old, new) = (db::sql::qualified(&load.value.target), db::sql::qualified(table));
        let foreign_keys = load.value.foreign_keys.iter().map(|sql| sql.replacen(&old, &new, 1)).collect();
        moved.value = Load { source: source.clone(), target: table.clone(), foreign_keys, ..load.value };
        moved.save(target)?;
        self.note(moved);
        Ok(())
    }
}
