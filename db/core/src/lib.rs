//! The contracts that every driver meets, their errors, and the SQL that dialects share.
//!
//! All calls block. Names are quoted and values bound in every statement.

mod alter;
mod check;
mod error;
mod lookup;
mod naming;
mod retry;
mod source;
pub mod sql;
mod statement;
mod steward;
mod target;
mod tracking;

pub use alter::{Declared, Dialect, Phrasing};
pub use check::{Finding, Level};
pub use error::{Class, Error, Result, Violation};
pub use lookup::{Lookups, look_up};
pub use naming::{Naming, letter_case_of};
pub use retry::{Outage, held_up, persist};
pub use source::{Capture, CaptureSpec, LogOptions, RecordSink, RowSink, Snapshot, Source, container_of};
pub use statement::{KeyKind, Shape, Statement, Verb};
pub use steward::{Feed, Retained, Sequence, Steward, validations};
pub use target::{Answer, IfMissing, State, Target, TargetOptions, TargetTable};
pub use tracking::{Drift, Drifts, Profile, Tracker, reinterpretation};
pub use trail::{Script, TableScript};

/// Finds the database that a login means.
pub type Connect<'a> = &'a dyn Fn(&params::Login) -> Result<std::sync::Arc<dyn Database>>;

/// What a database makes of a name that is not in quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LetterCase {
    Lower,
    Upper,
    /// It keeps a name as it is written, and finds it in any case.
    Ignored,
}

/// A database that a URL names. Each call makes a new connection.
pub trait Database: Send + Sync {
    /// Tables keep their native definitions between databases of one engine.
    fn engine(&self) -> &'static str;

    /// A URL for this database that holds no password.
    fn url(&self) -> String;

    /// Where the database is, the same whoever logs in and with whatever options.
    fn address(&self) -> String;

    /// Where it runs, by its own account, if its clones share its [`Source::identity`].
    fn instance(&self) -> Result<Option<String>>;

    /// For the engine's own loader, wherever it came from.
    fn password(&self) -> Option<String>;

    /// The schema that a table is in when nobody says.
    fn default_schema(&self) -> &str;

    fn has_schemas(&self) -> bool;

    fn letter_case(&self) -> LetterCase;

    /// Whether it holds on to its log for each capture, and so knows their names.
    fn keeps_captures(&self) -> bool;

    fn source(&self) -> Result<Box<dyn Source>>;

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>>;

    fn steward(&self) -> Result<Box<dyn Steward>>;
}
