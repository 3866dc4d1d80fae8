//! SQL Server and other ODBC databases, as targets and as sources of tables.
//!
//! Nothing of ODBC is needed until a connection is made.

mod address;
mod api;
mod dialect;
mod field;
mod query;
mod source;
mod steward;
mod table;
mod target;

use std::sync::{Arc, OnceLock};

use db::{Database, Error, LetterCase, Result, Source, Steward, Target, TargetOptions};
use params::Login;

use crate::address::Attributes;
use crate::api::{Connection, Manner};
use crate::dialect::{Dialect, Syntax};

/// The attribute that Trailgate reads itself.
const DIALECT: &str = "Dialect";

struct Odbc {
    attributes: Attributes,
    /// Known once a connection has been made.
    dialect: OnceLock<Arc<dyn Dialect>>,
}

/// A connection that is set up for its dialect.
struct Session {
    connection: Connection,
    dialect: Arc<dyn Dialect>,
    address: String,
}

/// The login's database is `odbc:` and a connection string.
pub fn open(login: &Login) -> Result<Arc<dyn Database>> {
    with_login(Attributes::parse(login.database.split_once(':').unwrap_or_default().1)?, login)
}

/// The login's database is the name of a DSN.
pub fn open_dsn(login: &Login) -> Result<Arc<dyn Database>> {
    let mut attributes = Attributes::default();
    attributes.set("DSN", &login.database);
    with_login(attributes, login)
}

fn with_login(mut attributes: Attributes, login: &Login) -> Result<Arc<dyn Database>> {
    if attributes.get(DIALECT).is_some_and(|name| !name.eq_ignore_ascii_case("generic")) {
        return Err(Error::fatal("the connection string asks for a dialect other than generic")
            .with_hint("leave Dialect out; Trailgate recognises the database"));
    }
    attributes.log_in(login);
    Ok(Arc::new(Odbc { attributes, dialect: OnceLock::new() }))
}

impl Odbc {
    fn connect(&self, settings: &[(&str, &str)], manner: Manner) -> Result<Connection> {
        let mut attributes = self.attributes.clone();
        attributes.take(DIALECT);
        settings.iter().for_each(|(key, value)| attributes.set(key, value));
        Connection::open(&attributes.in_full()?, manner)
            .map_err(|error| attributes.hide_secrets(error).at(format!("connecting to {}", self.url())))
    }

    /// The dialect decides how the driver is set up, so it takes a connection of its own to find.
    fn dialect(&self) -> Result<&Arc<dyn Dialect>> {
        if let Some(dialect) = self.dialect.get() {
            return Ok(dialect);
        }
        let mut connection = self.connect(&[], Manner::default())?;
        let dialect = dialect::choose(&mut connection, self.attributes.get(DIALECT).is_some())?;
        Ok(self.dialect.get_or_init(|| dialect))
    }

    /// `None` while the database cannot be reached, which whoever then connects is told.
    fn syntax(&self) -> Option<&Syntax> {
        self.dialect().ok().map(|dialect| dialect.syntax())
    }

    fn session(&self, reads_tables: bool) -> Result<Session> {
        let dialect = Arc::clone(self.dialect()?);
        let syntax = dialect.syntax();
        let streaming = if reads_tables { syntax.streaming } else { &[] };
        let mut connection = self.connect(&[syntax.attributes, streaming].concat(), syntax.manner)?;
        syntax.session.iter().try_for_each(|sql| connection.run(sql))?;
        Ok(Session { connection, dialect, address: self.address() })
    }
}

impl Session {
    fn identity(&mut self) -> Result<String> {
        Ok(self.dialect.identity(&mut self.connection)?.unwrap_or_else(|| self.address.clone()))
    }
}

impl Database for Odbc {
    fn engine(&self) -> &'static str {
        self.syntax().map_or("ODBC", |syntax| syntax.engine)
    }

    fn url(&self) -> String {
        format!("odbc:{}", self.attributes.without_secrets())
    }

    fn address(&self) -> String {
        format!("odbc:{}", self.attributes.place())
    }

    fn password(&self) -> Option<String> {
        self.attributes.password().map(str::to_owned)
    }

    fn default_schema(&self) -> &str {
        self.syntax().map_or("", |syntax| &syntax.default_schema)
    }

    fn has_schemas(&self) -> bool {
        self.syntax().is_none_or(|syntax| syntax.has_schemas)
    }

    fn letter_case(&self) -> LetterCase {
        self.syntax().map_or(LetterCase::Ignored, |syntax| syntax.letter_case)
    }

    fn keeps_captures(&self) -> bool {
        false
    }

    fn instance(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::OdbcSource::new(self.session(true)?)))
    }

    fn steward(&self) -> Result<Box<dyn Steward>> {
        Ok(Box::new(steward::OdbcSteward))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::OdbcTarget::new(self.session(false)?, options)))
    }
}
