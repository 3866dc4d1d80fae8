//! The tables that a group's stream is passing over. The JSON of these types is a stored format.

use std::collections::HashMap;

use db::{Result, Target};
use serde::{Deserialize, Serialize};
use trail::{Place, Position, TableId, TableName, Uuid};

use crate::state::{Kind, Stored};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    pub group: String,
    pub trail: Uuid,
    pub table: TableId,
    /// The source's name for it.
    pub name: TableName,
    pub stage: Stage,
    /// What the trail has for it up to here is dealt with, whatever the checkpoint says.
    pub through: Position,
    /// Nothing that it still needs lies before this.
    pub from: Place,
    /// See [`super::keeps_rows`].
    pub is_forced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Its suspension is still ahead in the trail.
    Foreseen,
    /// Its snapshot follows `from`.
    Waiting,
    /// Its rows are in, and its changes since are being applied.
    Loaded,
}

impl Kind for Absence {
    const KIND: &'static str = "absence";
}

impl Absence {
    /// Its changes up to here are not to be applied.
    pub fn floor(&self) -> Position {
        if self.stage == Stage::Loaded { self.through } else { Position::NEVER }
    }
}

/// Those of one group. They change in the target's open transaction.
#[derive(Default)]
pub struct Absences(HashMap<TableId, Stored<Absence>>);

impl Absences {
    /// Deletes those that are left from another trail. Not for use inside a transaction.
    pub fn read(target: &mut dyn Target, group: &str, trail: Option<Uuid>) -> Result<Absences> {
        let mut own = Stored::<Absence>::all(target)?;
        own.retain(|absence| absence.value.group == group);
        for stale in own.extract_if(.., |absence| Some(absence.value.trail) != trail) {
            target.begin()?;
            Stored::<Absence>::delete(target, &stale.name)?;
            target.commit()?;
        }
        Ok(Absences(own.into_iter().map(|absence| (absence.value.table, absence)).collect()))
    }

    pub fn get(&self, table: TableId) -> Option<&Stored<Absence>> {
        self.0.get(&table)
    }

    pub fn all(&self) -> impl Iterator<Item = &Absence> {
        self.0.values().map(|absence| &absence.value)
    }

    /// The place from which the trail is needed, given the checkpoint's.
    pub fn earliest(&self, checkpoint: Place) -> Place {
        self.all().map(|absence| absence.from).fold(checkpoint, Place::min)
    }

    pub fn set(&mut self, value: Absence, target: &mut dyn Target) -> Result {
        let new = || Stored::new(format!("{} {}", value.group, value.table), value.clone());
        let stored = self.0.entry(value.table).or_insert_with(new);
        stored.value = value;
        stored.save(target)
    }

    pub fn remove(&mut self, table: TableId, target: &mut dyn Target) -> Result {
        self.0.remove(&table).map_or(Ok(()), |absence| Stored::<Absence>::delete(target, &absence.name))
    }

    /// Notes that the loaded tables have their changes up to `position`.
    pub fn advance(&mut self, position: Position, target: &mut dyn Target) -> Result {
        let mut behind = self.0.values_mut().filter(|absence| absence.value.floor() < position);
        behind.try_for_each(|absence| {
            absence.value.through = position;
            absence.save(target)
        })
    }

    /// Has the loaded tables rejoin the stream, and returns their names.
    pub fn rejoin(&mut self, target: &mut dyn Target) -> Result<Vec<TableName>> {
        let loaded = self.0.extract_if(|_, absence| absence.value.stage == Stage::Loaded);
        loaded
            .map(|(_, absence)| Stored::<Absence>::delete(target, &absence.name).map(|()| absence.value.name))
            .collect()
    }
}
