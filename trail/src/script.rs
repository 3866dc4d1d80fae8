//! The statements that create tables on a target, in the order in which a copy needs them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// Schemas, types and the like. Each is harmless if its object exists.
    pub prelude: Vec<String>,
    /// One for each table asked for, in that order.
    pub tables: Vec<TableScript>,
    /// What the source has and these statements leave out, in words for the user.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableScript {
    pub create: Vec<String>,
    /// Keys and indexes, which are quicker to build once the rows are in. Where DDL commits by itself, each
    /// is harmless if it has run before.
    pub after_load: Vec<String>,
    /// These hold only once every table has reached the same position.
    pub foreign_keys: Vec<String>,
}
