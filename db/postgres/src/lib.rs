//! PostgreSQL 13 and later, as source and target, for an ordinary role and with no server extension.

mod catalog;
mod query;
mod source;
mod steward;
mod target;
mod types;
mod wire;

use db::{Database, LetterCase, Result, Source, Steward, Target, TargetOptions};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::wire::{Config, Connection, code};

pub struct Postgres(Config);

impl Postgres {
    /// The URL with this host and port in the place of its own.
    pub fn url_at(url: &str, host: Option<&str>, port: Option<u16>) -> String {
        let host = host.map(|host| format!("host={}", utf8_percent_encode(host, NON_ALPHANUMERIC)));
        host.into_iter()
            .chain(port.map(|port| format!("port={port}")))
            .fold(url.to_owned(), |url, setting| {
                format!("{url}{}{setting}", if url.contains('?') { '&' } else { '?' })
            })
    }

    /// What the URL leaves out comes from the `PG*` variables and the password file, as in psql.
    pub fn new(url: &str, user: Option<&str>, password: Option<&str>) -> Result<Postgres> {
        let config = |user: Option<&str>| Config::new(url, user, password, &|name| std::env::var(name).ok());
        let written = config(user)?;
        // `CREATE ROLE GGADMIN` makes `ggadmin`, so a USERID that is refused as written may mean that.
        let is_refused = || {
            Connection::open(&written)
                .is_err_and(|error| code::LOGIN_REFUSED.iter().any(|code| error.has_code(code)))
        };
        match user.map(str::to_lowercase).filter(|folded| *folded != written.user) {
            Some(folded) if is_refused() => config(Some(&folded)).map(Postgres),
            _ => Ok(Postgres(written)),
        }
    }
}

impl Database for Postgres {
    fn engine(&self) -> &'static str {
        "PostgreSQL"
    }

    fn url(&self) -> String {
        self.0.url()
    }

    fn address(&self) -> String {
        format!("{}:{}/{}", self.0.host, self.0.port, self.0.database)
    }

    fn instance(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn password(&self) -> Option<String> {
        self.0.password.clone()
    }

    fn default_schema(&self) -> &'static str {
        "public"
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Lower
    }

    fn keeps_captures(&self) -> bool {
        true
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::PostgresSource {
            connection: Connection::open(&self.0)?,
            config: self.0.clone(),
        }))
    }

    fn steward(&self) -> Result<Box<dyn Steward>> {
        Ok(Box::new(steward::PostgresSteward(Connection::open(&self.0)?)))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::PostgresTarget::new(Connection::open(&self.0)?, options)?))
    }
}
