//! What a parameter file says, once it is known to make sense.

use std::path::PathBuf;

use crate::{Name, Pattern};

/// The most that a parameter file may hold.
pub const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq)]
pub struct Parsed<T> {
    pub settings: T,
    /// One line for each parameter that has no effect here.
    pub notices: Vec<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Login {
    /// A URL, or the name of a connection.
    pub database: String,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} as {:?}", crate::mask_passwords(&self.database), self.user)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Files {
    /// EXTTRAIL: changes.
    Trail { prefix: PathBuf, megabytes: Option<u64> },
    /// EXTFILE: an initial load.
    Load { path: PathBuf },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Extract {
    /// In lower case, as are all group names.
    pub group: String,
    pub source: Login,
    pub output: Files,
    pub tables: Vec<Table>,
    pub excluded: Vec<Pattern>,
    pub publication: Option<String>,
    pub end_at_runtime: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub pattern: Pattern,
    pub key_columns: Vec<Name>,
    pub ignore_truncates: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replicat {
    pub group: String,
    pub target: Login,
    pub input: Files,
    pub maps: Vec<Map>,
    pub excluded: Vec<Pattern>,
    pub checkpoint_table: Option<Pattern>,
    pub discard_file: Option<DiscardFile>,
    /// GROUPTRANSOPS. Without it, a target transaction takes all that is waiting, up to a size.
    pub group_operations: Option<u64>,
    /// ASSUMETARGETDEFS OVERRIDE.
    pub columns_by_position: bool,
    pub suppress_triggers: bool,
    pub end_at_runtime: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub source: Pattern,
    pub target: Pattern,
    pub key_columns: Vec<Name>,
    pub handle_collisions: bool,
    pub truncates: Truncates,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Truncates {
    /// Neither keyword was given, so a TRUNCATE stops the replicat.
    #[default]
    Undecided,
    Get,
    Ignore,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiscardFile {
    pub path: Option<PathBuf>,
    pub purge: bool,
    pub max_bytes: u64,
}

impl Default for DiscardFile {
    fn default() -> Self {
        DiscardFile { path: None, purge: false, max_bytes: 50 << 20 }
    }
}
