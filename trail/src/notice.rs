//! What a trail says of a table itself: that it was altered, dropped, or is being copied again.
//!
//! A trail stores these as JSON, so the names of these fields and variants are part of the format.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Column, DataType, Position, Script, TableDef, TableId, TableName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub table: TableId,
    /// Its name in the trail until now.
    pub name: TableName,
    /// What the DDL parameters of the extract and pumps say of it, if they have any.
    pub is_included: Option<bool>,
    /// Whether the trail leaves out some kinds of change, so that no snapshot may replace a target's rows.
    pub keeps_rows: bool,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The rows keep their values, unless a [`crate::Record::Reload`] follows.
    Altered(Box<Alteration>),
    /// The table's changes no longer fit a copy's rows. A snapshot is taken after this, and its rows come
    /// among the other transactions, each run of them after a [`crate::Record::Load`].
    Suspended { cause: Cause },
    /// The runs since the last suspension are the whole table as of `position`.
    Reloaded { position: Position, alteration: Box<Alteration> },
    /// No more is captured of it.
    Dropped { new_name: Option<TableName> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    New,
    /// A user asked.
    Ordered,
    /// Its rows may have changed unseen, for this reason.
    Unlogged(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alteration {
    /// `None` for a new table. A column that stays has one id in both.
    pub before: Option<TableDef>,
    pub after: TableDef,
    /// Whether all the rows are about to come again.
    pub is_emptied: bool,
    /// By column id, the cell that the old rows have in an added column, unless that is NULL.
    pub fills: BTreeMap<u32, Vec<u8>>,
    /// By column id, a type fit for another engine, where the column's own is not.
    pub portable: BTreeMap<u32, DataType>,
    /// What a copy on another engine lacks, in words for the user.
    pub lacks: Vec<String>,
    /// The source's engine. The rest is in its SQL.
    pub engine: String,
    /// By column id, the defaults and generating expressions that have changed.
    pub defaults: BTreeMap<u32, Option<String>>,
    /// Statements that bring the columns' types up to date.
    pub upkeep: Vec<String>,
    /// Its prelude provides the columns' types. It may lack the table.
    pub script: Script,
}

impl Alteration {
    /// Each column before and after: the dropped, then the rest in their new order. Tokens are left out.
    pub fn columns(&self) -> Vec<(Option<&Column>, Option<&Column>)> {
        fn all(table: &TableDef) -> impl Iterator<Item = &Column> {
            table.columns[table.data_columns()].iter().chain(&table.computed)
        }
        let before = self.before.as_ref().unwrap_or(&self.after);
        let dropped = all(before).filter(|old| all(&self.after).all(|new| new.id != old.id));
        let kept = all(&self.after).map(|new| (all(before).find(|old| old.id == new.id), Some(new)));
        dropped.map(|old| (Some(old), None)).chain(kept).collect()
    }

    /// What was done, as the clauses of an ALTER TABLE.
    pub fn clauses(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        for pair in self.columns() {
            match pair {
                (Some(old), None) => clauses.push(format!("DROP COLUMN {}", old.name)),
                (None, Some(new)) => clauses.push(format!("ADD COLUMN {} {}", new.name, new.native)),
                (Some(old), Some(new)) => {
                    let (name, nullity) = (&new.name, if new.nullable { "DROP" } else { "SET" });
                    let changes = [
                        (old.name != *name, format!("RENAME COLUMN {} TO {name}", old.name)),
                        (old.native != new.native, format!("ALTER COLUMN {name} TYPE {}", new.native)),
                        (old.nullable != new.nullable, format!("ALTER COLUMN {name} {nullity} NOT NULL")),
                        (self.defaults.contains_key(&new.id), format!("ALTER COLUMN {name} DEFAULT")),
                    ];
                    clauses.extend(changes.into_iter().filter(|change| change.0).map(|change| change.1));
                }
                (None, None) => {}
            }
        }
        let is_renamed = self.before.as_ref().is_some_and(|before| before.name != self.after.name);
        clauses.extend(is_renamed.then(|| format!("RENAME TO {}", self.after.name)));
        clauses
    }
}

impl Notice {
    pub fn alteration(&self) -> Option<&Alteration> {
        match &self.event {
            Event::Altered(alteration) | Event::Reloaded { alteration, .. } => Some(alteration),
            Event::Suspended { .. } | Event::Dropped { .. } => None,
        }
    }

    /// The statement that it amounts to. A source's log does not hold the one that was run.
    pub fn statement(&self) -> String {
        match (&self.event, self.alteration()) {
            (Event::Suspended { cause: Cause::New }, _) | (_, Some(Alteration { before: None, .. })) => {
                format!("CREATE TABLE {}", self.name)
            }
            (Event::Dropped { .. }, _) => format!("DROP TABLE {}", self.name),
            (_, alteration) => {
                let clauses = alteration.map(Alteration::clauses).unwrap_or_default();
                format!("ALTER TABLE {} {}", self.name, clauses.join(", ")).trim_end().to_owned()
            }
        }
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.alteration().is_none_or(|Alteration { before, after, .. }| {
            before.iter().chain([after]).all(TableDef::is_sound)
        })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match &self.event {
            Event::Altered(alteration) if alteration.is_emptied && alteration.clauses().is_empty() => {
                write!(f, "{name} may have changed unseen, and is sent again in full")
            }
            Event::Altered(_) => f.write_str(&self.statement()),
            Event::Suspended { cause: Cause::New } => write!(f, "{name} is new, and will be copied"),
            Event::Suspended { cause: Cause::Ordered } => write!(f, "{name} will be copied again, as asked"),
            Event::Suspended { cause: Cause::Unlogged(reason) } => {
                write!(f, "{name} must be copied again: {reason}")
            }
            Event::Reloaded { position, .. } => write!(f, "{name} has been read, as of position {position}"),
            Event::Dropped { new_name: None } => write!(f, "{name} was dropped on the source"),
            Event::Dropped { new_name: Some(new) } => {
                write!(f, "{name} was renamed to {new}, which is not replicated")
            }
        }
    }
}
