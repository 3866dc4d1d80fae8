//! MySQL 8 and MariaDB 10.5 and later, as source and target. A database of theirs is a schema of ours.

mod binlog;
mod catalog;
mod lexer;
mod query;
mod source;
mod target;
mod types;
mod wire;

use db::{Database, LetterCase, Result, Source, Target, TargetOptions};

use crate::wire::{Config, Connection};

pub struct MySql(Config);

impl MySql {
    /// A password that is not given comes from `MYSQL_PWD`.
    pub fn new(url: &str, user: Option<&str>, password: Option<&str>) -> Result<MySql> {
        Config::new(url, user, password).map(MySql)
    }

    /// The URL of a database on a host, as a parameter file names them.
    pub fn url_of(host: &str, port: Option<u16>, database: &str) -> String {
        db_link::url("mysql", "", (host, port.unwrap_or(wire::DEFAULT_PORT)), database, &Default::default())
    }
}

impl Database for MySql {
    fn engine(&self) -> &'static str {
        "MySQL"
    }

    fn url(&self) -> String {
        self.0.url()
    }

    fn address(&self) -> String {
        format!("{}:{}/{}", self.0.host, self.0.port, self.0.database)
    }

    fn instance(&self) -> Result<Option<String>> {
        let sql = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id, DATABASE())";
        Connection::open(&self.0)?.query_one(sql).map(|[instance]| Some(instance))
    }

    fn password(&self) -> Option<String> {
        self.0.password.clone()
    }

    fn default_schema(&self) -> &str {
        &self.0.database
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Ignored
    }

    fn keeps_captures(&self) -> bool {
        false
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::MySqlSource(Connection::open(&self.0)?)))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::MySqlTarget::new(Connection::open(&self.0)?, options)?))
    }
}
