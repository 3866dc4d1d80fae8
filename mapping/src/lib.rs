//! TABLE and MAP compiled against table definitions: which tables, which columns, and how each value
//! becomes one that its target column holds exactly. This crate does no I/O.

mod expression;
mod fit;
mod lookup;
mod number;
mod replace;
mod risk;
mod row_map;
mod select;
mod store;
mod transform;

#[cfg(test)]
mod tests;

pub use fit::fit;
pub use lookup::{Cache, Facts, Failure, Found, Query, Rejection, Services};
pub use replace::Replacer;
pub use risk::{column_risk, risk};
pub use row_map::{Misfit, RowMap, column_named, find_column};
pub use select::{Selection, TableIndex, add_firing};
pub use store::{is_stored_alike, store};
pub use transform::{Change, Traits, Transform, Workspace, name_in_trail};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no table matches {pattern}")]
    NoMatch { pattern: String },
    #[error("every table that matches is also excluded")]
    AllExcluded,
    #[error("the target has no table {wanted}")]
    NoTarget { wanted: String },
    #[error("{name} could mean {first} or {second}")]
    Ambiguous { name: String, first: String, second: String },
    #[error("{table} has no column {column}")]
    NoColumn { table: String, column: String },
    #[error("the source's {from} has a column {column} ({native}) that the target's {to} lacks")]
    Unmapped { from: String, to: String, column: String, native: String },
    #[error("{table}.{column} is {target}, which may round or cut the source's {native} without saying so")]
    Unverifiable { table: String, column: String, native: String, target: String },
    #[error("two MAPs apply {from} to {to}")]
    TwinMaps { from: String, to: String },
    #[error("there is no lookup {name}")]
    NoLookup { name: String },
    #[error("no column of {table} is mapped")]
    NothingMapped { table: String },
    #[error("the columns that are left of {table} do not hold its key")]
    KeyLeftOut { table: String },
    #[error("{user} needs {column}, which the source does not log with every change to {table}")]
    Unlogged { table: String, column: String, user: &'static str },
}

/// The remedy for a column that is not logged.
pub const LOG_WHOLE_ROWS: &str = "have the source log whole rows, with ADD TRANDATA table, ALLCOLS in ggsci; \
                                  what the trail holds already needs a MAP that does without the column";

impl Error {
    /// The way out.
    pub fn hint(&self) -> &'static str {
        match self {
            Error::NoMatch { .. } => {
                "check the spelling; a pattern is schema.table, and SQLite's schema is main"
            }
            Error::AllExcluded => "exclude less",
            Error::NoTarget { .. } => "create the table, correct the name, or leave the source table out",
            Error::Ambiguous { .. } => {
                "give the schema, and put the name in double quotes with its exact letter case"
            }
            Error::NoColumn { .. } => {
                "check the spelling; text goes in single quotes, and a name in double ones or none"
            }
            Error::TwinMaps { .. } => "remove one, or add ALLOWDUPTARGETMAP if both are meant",
            Error::NoLookup { .. } => "name it with SQLEXEC (ID name, …), above any lookup that uses it",
            Error::NothingMapped { .. } => "name its columns in COLMAP",
            Error::KeyLeftOut { .. } => "keep the key's columns, or name another key with KEYCOLS",
            Error::Unlogged { .. } => LOG_WHOLE_ROWS,
            Error::Unmapped { .. } => {
                "add the column to the target table, with any default that it has on the source, or leave it out with COLMAP (USEDEFAULTS); then start again"
            }
            Error::Unverifiable { .. } => {
                "give the target column the source's type, or one without a modifier"
            }
        }
    }
}
