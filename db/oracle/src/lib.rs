//! Oracle 11.2 and later, as source and target, through either of two drivers.

mod bind;
mod config;
mod dictionary;
mod mining;
mod rows;
mod session;
mod source;
mod steward;
mod target;
mod types;

use std::sync::Arc;

use db::{Database, LetterCase, Result, Source, Steward, Target, TargetOptions};
use params::Login;

use crate::config::{Config, folded};
use crate::session::Session;

const INSTANCE: &str =
    "SELECT SYS_CONTEXT('USERENV', 'DB_UNIQUE_NAME'), SYS_CONTEXT('USERENV', 'SERVER_HOST') FROM dual";

struct Oracle {
    config: Config,
    schema: String,
}

/// The database of an `oracle://` URL. Nothing connects yet.
pub fn open(login: &Login) -> Result<Arc<dyn Database>> {
    Config::from_url(login).map(Oracle::shared)
}

/// The database of what follows `user@` in a login: an Easy Connect string, a name in tnsnames.ora or a
/// connect descriptor, perhaps followed by the options of a URL.
pub fn open_identifier(login: &Login) -> Result<Arc<dyn Database>> {
    Config::from_identifier(login).map(Oracle::shared)
}

impl Oracle {
    fn shared(config: Config) -> Arc<dyn Database> {
        Arc::new(Oracle { schema: config.schema(), config })
    }
}

/// Which database a session is in, by names that any user may read.
fn instance(session: &mut Session) -> Result<String> {
    let [name, host] = session.row(INSTANCE, &[])?;
    Ok(format!("{name}/{} on {host}", session.container()?.unwrap_or_default()))
}

impl Database for Oracle {
    fn engine(&self) -> &'static str {
        "Oracle"
    }

    fn url(&self) -> String {
        self.config.url()
    }

    fn address(&self) -> String {
        let catalog =
            self.config.catalog.as_deref().map_or(String::new(), |name| format!("?catalog={}", folded(name)));
        format!("{}{catalog}", self.config.identifier)
    }

    fn instance(&self) -> Result<Option<String>> {
        instance(&mut Session::open(&self.config)?).map(Some)
    }

    fn password(&self) -> Option<String> {
        self.config.password.clone()
    }

    fn default_schema(&self) -> &str {
        &self.schema
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Upper
    }

    fn keeps_captures(&self) -> bool {
        false
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::OracleSource {
            session: Session::open(&self.config)?,
            config: self.config.clone(),
        }))
    }

    fn steward(&self) -> Result<Box<dyn Steward>> {
        Ok(Box::new(steward::OracleSteward(Session::open(&self.config)?)))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::OracleTarget::new(Session::open(&self.config)?, &self.schema, options)?))
    }
}
