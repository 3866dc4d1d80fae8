//! The tables that a target is yet to be given whole.

use std::collections::HashSet;

use db::{Result, Target};
use replicat::state::{Absence, Load, Stored};
use trail::TableName;

use crate::{Streams, Table};

#[derive(Default)]
pub struct Loading {
    /// Those of an initial load, by the target's names.
    targets: HashSet<TableName>,
    /// Those that a stream is passing over, by the source's.
    sources: HashSet<TableName>,
}

impl Loading {
    pub fn read(target: &mut dyn Target, streams: &Streams) -> Result<Loading> {
        let (unfinished, finished): (Vec<_>, Vec<_>) = Stored::<Load>::all(target)?
            .into_iter()
            .map(|load| load.value)
            .partition(|load| load.done.is_none());
        // A copy that was given up may have left its claim on a table that another has loaded since.
        let taken: HashSet<_> =
            finished.into_iter().filter(|load| load.owner.is_some()).map(|load| load.target).collect();
        let absences = Stored::<Absence>::all(target)?.into_iter().map(|absence| absence.value);
        let absences =
            absences.filter(|absence| streams.groups.iter().any(|group| group.as_str() == absence.group));
        Ok(Loading {
            targets: unfinished
                .into_iter()
                .map(|load| load.target)
                .filter(|table| !taken.contains(table))
                .collect(),
            sources: absences.map(|absence| absence.name).collect(),
        })
    }

    pub(crate) fn includes(&self, table: &Table) -> bool {
        let origins = table.origins.iter().map(|origin| &origin.name);
        let mut sources = origins.chain(table.origins.is_empty().then_some(&table.source));
        self.targets.contains(&table.target) || sources.any(|source| self.sources.contains(source))
    }

    /// One of these tables of the target, or any that the streams are passing over.
    pub fn any_of<'a>(&self, mut targets: impl Iterator<Item = &'a TableName>) -> Option<TableName> {
        targets.find(|table| self.targets.contains(table)).or(self.sources.iter().min()).cloned()
    }
}
