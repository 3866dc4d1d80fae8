//! MySQL 8 and MariaDB 10.5 and later, as source and target. A database of theirs is a schema of ours.

mod binlog;
mod catalog;
mod grants;
mod lexer;
mod query;
mod source;
mod steward;
mod target;
mod types;
mod wire;

use db::{Database, LetterCase, Result, Source, Steward, Target, TargetOptions};

use crate::wire::{Config, Connection};

pub struct MySql(Config, source::Tick);

impl MySql {
    /// A password that is not given comes from `MYSQL_PWD`.
    pub fn new(url: &str, user: Option<&str>, password: Option<&str>) -> Result<MySql> {
        Config::new(url, user, password).map(|config| MySql(config, Default::default()))
    }

    /// As [`Self::new`], for a parameter file's login, whose database may be a bare name.
    pub fn of(login: &params::Login) -> Result<MySql> {
        let is_url = params::is_url(&login.database);
        let url = match is_url {
            true => login.database.clone(),
            false => {
                db_link::url("mysql", "", ("", wire::DEFAULT_PORT), &login.database, &Default::default())
            }
        };
        let mut config = Config::new(&url, login.user.as_deref(), login.password.as_deref())?;
        config.host = login.route.host.clone().unwrap_or(config.host);
        config.port = login.route.port.unwrap_or(config.port);
        Ok(MySql(config, Default::default()))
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
        let sql =
            "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id, CONCAT('#', HEX(DATABASE())))";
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
        Ok(Box::new(source::MySqlSource(Connection::open(&self.0)?, self.1.clone())))
    }

    fn target(&self, options: &TargetOptions) -> Result<Box<dyn Target>> {
        Ok(Box::new(target::MySqlTarget::new(Connection::open(&self.0)?, options)?))
    }

    fn steward(&self) -> Result<Box<dyn Steward>> {
        Ok(Box::new(steward::MySqlSteward(Connection::open(&self.0)?)))
    }
}
