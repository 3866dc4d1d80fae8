//! What TABLE and MAP say.

use std::time::Duration;

use crate::{Expression, Name, Pattern};

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub pattern: Pattern,
    /// The table's name in the trail, if not its own.
    pub target: Option<Pattern>,
    pub key_columns: Vec<Name>,
    pub ignore_truncates: bool,
    pub mapping: Mapping,
    pub tokens: Vec<(String, Expression)>,
    /// SQLPREDICATE, without the word WHERE.
    pub predicate: Option<String>,
    /// A SELECT that stands in for the table.
    pub query: Option<String>,
}

impl Table {
    /// With no clause.
    pub fn of(pattern: Pattern) -> Table {
        let mapping = Mapping::default();
        Table {
            pattern,
            target: None,
            key_columns: Vec::new(),
            ignore_truncates: false,
            mapping,
            tokens: Vec::new(),
            predicate: None,
            query: None,
        }
    }

    /// Whether it asks for Oracle's ROWID.
    pub fn needs_row_id(&self) -> bool {
        let is_row_id = |part: &Expression| *part == Expression::Fact(crate::Fact::RowId);
        self.mapping.needs_row_id() || self.tokens.iter().any(|(_, value)| value.has_part(is_row_id))
    }

    pub fn of_all() -> Table {
        Table::of(Pattern { schema: None, table: Name::loose("*") })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// The source's container. The MAP takes nothing from a trail of another.
    pub catalog: Option<Name>,
    pub source: Pattern,
    pub target: Pattern,
    pub key_columns: Vec<Name>,
    pub handle_collisions: bool,
    pub truncates: Truncates,
    pub mapping: Mapping,
    pub load_mode: Option<LoadMode>,
    pub replacement: Option<Replacement>,
    pub errors: Errors,
    /// Takes the rows whose errors have the response EXCEPTION.
    pub exceptions: Option<Box<Map>>,
}

/// REPLACEBADVALUES: what a column gets for a value that it cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Null,
    Nearest,
}

/// What becomes of a source's rows. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub defaults: Defaults,
    /// COLMAP's target columns, with their values.
    pub columns: Vec<(Name, Expression)>,
    pub filters: Vec<Filter>,
    pub lookups: Vec<Lookup>,
    pub operations: Operations,
}

pub(crate) fn is_counter(part: &Expression) -> bool {
    matches!(part, Expression::Sequence(_))
}

impl Mapping {
    fn has_part(&self, is_wanted: fn(&Expression) -> bool) -> bool {
        let conditions = self.filters.iter().map(|filter| &filter.condition);
        let bound = self.lookups.iter().flat_map(|lookup| &lookup.values);
        self.columns
            .iter()
            .map(|(_, value)| value)
            .chain(conditions)
            .chain(bound)
            .any(|value| value.has_part(is_wanted))
    }

    pub(crate) fn needs_row_id(&self) -> bool {
        self.has_part(|part| *part == Expression::Fact(crate::Fact::RowId))
    }

    /// @SEQUENCE.
    pub fn has_counter(&self) -> bool {
        self.has_part(is_counter)
    }

    /// @RANGE, with which several groups share a table.
    pub fn has_range(&self) -> bool {
        self.has_part(|part| matches!(part, Expression::Call(crate::Function::Range, ..)))
    }

    /// Whether each kind of change is applied, and as what it is.
    pub fn keeps_in_step(&self) -> bool {
        [Operation::Insert, Operation::Update, Operation::Delete].into_iter().all(|operation| {
            !self.operations.ignores[operation as usize] && self.operations.applied_as(operation) == operation
        })
    }
}

/// Which source columns go to the target columns of their own names.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Defaults {
    /// All, and each needs one.
    #[default]
    All,
    /// USEDEFAULTS: those that have one.
    Matching,
    /// COLS. A COLMAP without USEDEFAULTS names none.
    Only(Vec<Name>),
    /// COLSEXCEPT.
    Except(Vec<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

/// A flag for each [`Operation`].
pub type ByOperation = [bool; 3];

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    pub condition: Expression,
    pub on: ByOperation,
    /// RAISEERROR: a row that fails is an error with this code.
    pub raises: Option<u64>,
}

/// SQLEXEC.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub name: Name,
    /// The query, cut at each place where a value is bound.
    pub pieces: Vec<String>,
    pub values: Vec<Expression>,
    pub on: ByOperation,
}

/// The toggles, each named after its keyword.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operations {
    pub ignores: ByOperation,
    pub get_update_befores: bool,
    pub insert_all_records: bool,
    pub insert_updates: bool,
    pub insert_deletes: bool,
    pub insert_missing_updates: bool,
    pub update_inserts: bool,
    pub update_deletes: bool,
}

impl Operations {
    /// What the target is to do for a source's operation.
    pub fn applied_as(self, operation: Operation) -> Operation {
        match operation {
            _ if self.insert_all_records => Operation::Insert,
            Operation::Update if self.insert_updates => Operation::Insert,
            Operation::Delete if self.insert_deletes => Operation::Insert,
            Operation::Insert if self.update_inserts => Operation::Update,
            Operation::Delete if self.update_deletes => Operation::Update,
            _ => operation,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Truncates {
    /// Neither keyword was given, so a TRUNCATE stops the replicat.
    #[default]
    Undecided,
    Get,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadMode {
    Append,
    Upsert,
    Replace,
}

/// What to do about a row that cannot be applied.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    pub rules: Vec<(Selector, Response)>,
    pub table: Option<Pattern>,
}

/// The portable classes of error.
pub const ERROR_CLASSES: [&str; 6] = ["DUPLICATE", "NOTFOUND", "FOREIGNKEY", "NOTNULL", "CHECK", "BADVALUE"];

#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// A vendor's code, as [`Selector::code`] writes it.
    Code(String),
    /// One of [`ERROR_CLASSES`].
    Class(&'static str),
    Default,
    /// For a row that the exceptions table refuses too.
    Default2,
}

impl Selector {
    /// `-1`, `1` and `ORA-00001` are one code.
    pub fn code(text: &str) -> Selector {
        Selector::Code(
            text.to_ascii_uppercase().trim_start_matches("ORA").trim_start_matches(['-', '0']).into(),
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Abend,
    Discard,
    Ignore,
    Exception,
    /// RETRYOP or TRANSABORT.
    Retry {
        times: u64,
        delay: Duration,
    },
    TransDiscard,
    TransException,
}
