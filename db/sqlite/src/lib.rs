//! SQLite as source and target. Changes are captured by triggers, so any program's writes are seen.

mod catalog;
mod connection;
mod heap;
mod schema;
mod source;
mod steward;
mod target;

use std::path::{Path, PathBuf};

use db::{Database, Error, IfMissing, LetterCase, Result, Source, Steward, Target, TargetOptions};

use crate::connection::Connection;

pub const SCHEMA: &str = "main";

pub struct Sqlite(PathBuf);

impl Sqlite {
    pub fn new(path: &Path) -> Result<Sqlite> {
        let nowhere = |error| {
            Error::fatal(format!("{}: {error}", path.display()))
                .with_hint("write sqlite:PATH, with a path in a directory that exists")
        };
        let absolute = std::path::absolute(path).map_err(nowhere)?;
        // One file has one name, whether or not it exists yet.
        let real = absolute.canonicalize().or_else(|error| match (absolute.parent(), absolute.file_name()) {
            (Some(directory), Some(name)) => Ok(directory.canonicalize()?.join(name)),
            _ => Err(error),
        });
        real.map(Sqlite).map_err(nowhere)
    }
}

impl Database for Sqlite {
    fn engine(&self) -> &'static str {
        "SQLite"
    }

    fn url(&self) -> String {
        format!("sqlite:{}", self.0.display())
    }

    fn address(&self) -> String {
        self.url()
    }

    fn instance(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn password(&self) -> Option<String> {
        None
    }

    fn default_schema(&self) -> &'static str {
        SCHEMA
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Ignored
    }

    fn keeps_captures(&self) -> bool {
        true
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::SqliteSource {
            connection: Connection::open(&self.0, IfMissing::Fail)?,
            identity: self.url(),
            schema: None,
        }))
    }

    fn steward(&self) -> Result<Box<dyn Steward>> {
        Ok(Box::new(steward::SqliteSteward(Connection::open(&self.0, IfMissing::Fail)?)))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::SqliteTarget::new(
            Connection::open(&self.0, options.if_missing)?,
            self.url(),
            options,
        )?))
    }
}
