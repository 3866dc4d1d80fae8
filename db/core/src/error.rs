//! One error type for everything between a source and a target: a class, a cause and a remedy.

use std::fmt::Display;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The same work may succeed later: a lost connection, a deadlock, a busy file, a full disk.
    Retry,
    /// The target refused a row: a duplicate, a broken constraint, a value that does not fit.
    Row,
    /// The process was asked to stop.
    Stopped,
    Fatal,
}

/// Why a row was refused, in the order of [`params::ERROR_CLASSES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Duplicate,
    NotFound,
    ForeignKey,
    NotNull,
    Check,
    BadValue,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    class: Class,
    message: String,
    hint: Option<String>,
    code: Option<String>,
    violation: Option<Violation>,
    constraint: Option<String>,
}

impl Error {
    pub fn new(class: Class, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            class,
            message: message.into(),
            hint: None,
            code: None,
            violation: None,
            constraint: None,
        }))
    }

    /// An error of class `Row`.
    pub fn refused(violation: Violation, message: impl Into<String>) -> Error {
        Error::new(Class::Row, message).with_violation(violation)
    }

    pub fn fatal(message: impl Into<String>) -> Error {
        Error::new(Class::Fatal, message)
    }

    pub fn stopped() -> Error {
        Error::new(Class::Stopped, "stopped")
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Error {
        self.0.hint = Some(hint.into());
        self
    }

    /// Adds the database's own code for the error.
    pub fn with_code(mut self, code: impl Into<String>) -> Error {
        self.0.code = Some(code.into());
        self
    }

    pub fn with_violation(mut self, violation: Violation) -> Error {
        self.0.violation = Some(violation);
        self
    }

    /// Adds the name of the constraint or index that was broken; for NOT NULL, that of the column.
    pub fn with_constraint(mut self, name: impl Into<String>) -> Error {
        self.0.constraint = Some(name.into());
        self
    }

    /// For a statement that writes no row, and so cannot be got past by leaving one out.
    pub fn not_of_a_row(mut self) -> Error {
        if self.0.class == Class::Row {
            (self.0.class, self.0.violation) = (Class::Fatal, None);
        }
        self
    }

    /// Says where it happened.
    pub fn at(mut self, place: impl Display) -> Error {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    pub fn class(&self) -> Class {
        self.0.class
    }

    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    pub fn violation(&self) -> Option<Violation> {
        self.0.violation
    }

    pub fn constraint(&self) -> Option<&str> {
        self.0.constraint.as_deref()
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.code() == Some(code)
    }

    /// The cause, and the remedy on a line of its own.
    pub fn explained(&self) -> String {
        self.hint().map_or_else(|| self.to_string(), |hint| format!("{self}\n  hint: {hint}"))
    }
}

impl From<trail::Error> for Error {
    fn from(error: trail::Error) -> Error {
        let class = if error.is_disk_full() { Class::Retry } else { Class::Fatal };
        Error::new(class, error.to_string()).with_hint(error.hint())
    }
}

impl From<trail::Malformed> for Error {
    fn from(error: trail::Malformed) -> Error {
        Error::fatal(error.to_string())
    }
}

impl From<mapping::Error> for Error {
    fn from(error: mapping::Error) -> Error {
        Error::fatal(error.to_string()).with_hint(error.hint())
    }
}

impl From<mapping::Misfit> for Error {
    fn from(misfit: mapping::Misfit) -> Error {
        use mapping::Misfit;
        let message = misfit.to_string();
        match misfit {
            Misfit::Value { column, .. } => Error::refused(Violation::BadValue, message)
                .with_constraint(column)
                .with_hint("give the target column a type that holds the value, convert it in COLMAP, or choose a replacement with REPLACEBADVALUES (`replicate --bad-values`); then start again"),
            Misfit::Invalid { .. } => Error::refused(Violation::BadValue, message)
                .with_hint("test for it with @COLTEST (…, INVALID), or set such rows aside with ERRORTABLE"),
            Misfit::Raised { code } => Error::refused(Violation::Check, message).with_code(code.to_string()).with_hint("say what becomes of such rows with REPERROR"),
            Misfit::Unlogged { .. } => Error::fatal(message).with_hint(mapping::LOG_WHOLE_ROWS),
            Misfit::Lookup(cause) => cause.downcast().map_or_else(|_| Error::fatal(message), |error| *error),
            Misfit::Unselected { .. } | Misfit::Malformed(_) => Error::fatal(message),
        }
    }
}

impl From<home::Error> for Error {
    fn from(error: home::Error) -> Error {
        let class = if error.is_disk_full() { Class::Retry } else { Class::Fatal };
        let mut converted = Error::new(class, error.to_string());
        converted.0.hint = error.hint().map(str::to_owned);
        converted
    }
}

impl From<params::Refusal> for Error {
    fn from(refusal: params::Refusal) -> Error {
        home::Error::from(refusal).into()
    }
}
