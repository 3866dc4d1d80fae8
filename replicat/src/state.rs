//! What a replicat keeps on its target. The JSON of these types is a stored format.

use db::{Error, Result, State, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trail::{Place, Position, TableDef, TableId, TableName, Uuid};

pub use crate::schema::Absence;

/// Follows the name of a `trailgate replicate` in that of its replicat.
pub const APPLY_SUFFIX: &str = "_rep";

pub trait Kind: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

/// How far a group has got. It is named after the group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub trail: Uuid,
    pub position: Position,
    /// Where that commit ends in the trail.
    pub place: Place,
    /// The id of the [`home::Begin`] that it follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub begin: Option<u32>,
}

impl Checkpoint {
    pub(crate) fn mark(&self, time: Option<i64>) -> home::Mark {
        home::Mark { position: self.position, time, place: self.place, begin: self.begin }
    }
}

impl Kind for Checkpoint {
    const KIND: &'static str = "checkpoint";
}

/// The last number that a counter of @SEQUENCE has given. It is named after the counter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    pub last: i64,
}

impl Kind for Counter {
    const KIND: &'static str = "counter";
}

/// The initial load of one table into another. Its rows commit together with `done`, so a load that
/// was cut short has left none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    /// The identity of the source database.
    pub database: String,
    pub source: TableName,
    pub target: TableName,
    /// The `trailgate replicate` that claimed the table.
    pub owner: Option<String>,
    /// Statements to run once the rows are in.
    pub after_load: Vec<String>,
    /// Statements to run once every table has caught up.
    pub foreign_keys: Vec<String>,
    pub done: Option<Loaded>,
    /// Until it is done: the [`Load::shape_of`] the source table for which we created the target's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_for: Option<u32>,
    /// The target's table fits the source's as it was here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shaped: Option<Position>,
    /// The [`Load::names_of`] the source table by which a repair paired its rows, until the stream is past that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repaired_as: Option<u32>,
    /// The name that the target's table had, before another needed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked_from: Option<TableName>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Loaded {
    /// The identity of the extract file.
    pub file: Uuid,
    pub table: TableId,
    /// The stream's transactions up to here are in the rows already.
    pub position: Position,
}

impl Kind for Load {
    const KIND: &'static str = "load";
}

impl Load {
    pub fn new(database: &str, source: &TableName, target: &TableName) -> Stored<Load> {
        let name =
            format!("{} from {} of {database}", db::sql::qualified(target), db::sql::qualified(source));
        let (database, source, target) = (database.to_owned(), source.clone(), target.clone());
        Stored::new(
            name,
            Load {
                database,
                source,
                target,
                owner: None,
                after_load: Vec::new(),
                foreign_keys: Vec::new(),
                done: None,
                made_for: None,
                shaped: None,
                repaired_as: None,
                parked_from: None,
            },
        )
    }

    /// A checksum of a table's name, and of its columns' in their order.
    pub fn names_of(table: &TableDef) -> u32 {
        let columns: Vec<_> = table.columns[table.data_columns()].iter().map(|column| &column.name).collect();
        crc32fast::hash(&serde_json::to_vec(&(table.id, &table.name, columns)).expect("names are plain data"))
    }

    /// A checksum of a table's columns.
    pub fn shape_of(table: &TableDef) -> u32 {
        let columns = table.columns.iter().map(|column| (&column.name, &column.native, column.nullable));
        crc32fast::hash(&serde_json::to_vec(&columns.collect::<Vec<_>>()).expect("columns are plain data"))
    }
}

impl Stored<Load> {
    /// Builds the keys of a table whose load has been saved as done. On a target where each such statement
    /// commits, those that are still to run stay on record.
    pub fn finish(&mut self, target: &mut dyn Target) -> Result {
        while let Some(sql) = self.value.after_load.first() {
            target.execute(sql).map_err(|error| error.at(sql))?;
            self.value.after_load.remove(0);
            self.save(target)?;
        }
        target.analyze(&self.value.target)
    }
}

/// A value, and the version of it that the target holds.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub name: String,
    version: i64,
    pub value: T,
}

impl<T: Kind> Stored<T> {
    /// A value that the target does not hold yet.
    pub fn new(name: String, value: T) -> Self {
        Stored { name, version: 0, value }
    }

    pub fn all(target: &mut dyn Target) -> Result<Vec<Self>> {
        let read = |State { name, version, value, kind }| match serde_json::from_str(&value) {
            Ok(value) => Ok(Stored { name, version, value }),
            Err(error) => {
                Err(Error::fatal(format!("the target's {kind} record for {name} is damaged: {error}"))
                    .with_hint("restore the checkpoint table"))
            }
        };
        target.states(T::KIND)?.into_iter().map(read).collect()
    }

    pub fn find(target: &mut dyn Target, name: &str) -> Result<Option<Self>> {
        Ok(Self::all(target)?.into_iter().find(|stored| stored.name == name))
    }

    /// Writes the value in the open transaction, unless someone else has since it was read.
    pub fn save(&mut self, target: &mut dyn Target) -> Result {
        let value = serde_json::to_string(&self.value).expect("state is plain data");
        if !target.swap_state(&State {
            kind: T::KIND,
            name: self.name.clone(),
            version: self.version,
            value,
        })? {
            return Err(Error::fatal(format!(
                "another process has changed the {} of {}",
                T::KIND,
                self.name
            ))
            .with_hint("run one copy of a group at a time; nothing was applied twice"));
        }
        self.version += 1;
        Ok(())
    }

    pub fn delete(target: &mut dyn Target, name: &str) -> Result {
        target.delete_state(T::KIND, name)
    }
}
