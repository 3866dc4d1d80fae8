//! Connection settings from a URL.

use std::time::Duration;

use db::{Error, Result};
use db_link::{Settings, SslMode, Tls};

pub const DEFAULT_PORT: u16 = 3306;
const DEFAULT_TIMEOUT_SECONDS: u64 = 15;
const SETTINGS: &[&str] = &[
    "socket",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "connect_timeout",
    "databases",
    "unrelated",
    "cascades",
];

#[derive(Clone)]
pub struct Config {
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub ssl_mode: SslMode,
    pub timeout: Duration,
    /// Whether the user says that the target's own foreign keys repeat the source's cascades.
    pub target_cascades: bool,
    others: Settings,
}

fn bad_url(reason: impl std::fmt::Display) -> Error {
    Error::fatal(format!("the MySQL URL is not valid: {reason}"))
        .with_hint("write mysql://user@host:port/database, with %XX for any of / ? # % in a name or password")
}

impl Config {
    pub fn new(url: &str, user: Option<&str>, password: Option<&str>) -> Result<Config> {
        let mut settings = db_link::settings(url, SETTINGS).map_err(bad_url)?;
        settings.extend(user.map(|user| ("user", user.to_owned())));
        settings.extend(password.map(|password| ("password", password.to_owned())));
        let port = settings.remove("port").map_or(Ok(DEFAULT_PORT), |port| port.parse());
        let seconds = settings.get("connect_timeout").map_or(Some(DEFAULT_TIMEOUT_SECONDS), |seconds| {
            seconds.parse().ok().filter(|seconds| (1..=86_400).contains(seconds))
        });
        let user = settings.remove("user").or_else(|| whoami::username().ok());
        Ok(Config {
            host: settings.remove("host").unwrap_or("localhost".into()),
            port: port.map_err(|_| bad_url("its port is not a number"))?,
            database: settings.remove("dbname").ok_or_else(|| bad_url("it names no database"))?,
            user: user.ok_or_else(|| bad_url("it names no user"))?,
            password: settings.remove("password").or_else(|| std::env::var("MYSQL_PWD").ok()),
            ssl_mode: SslMode::of(&settings).map_err(bad_url)?,
            timeout: Duration::from_secs(seconds.ok_or_else(|| bad_url("connect_timeout is 1 to 86400"))?),
            target_cascades: match settings.get("cascades").map(String::as_str) {
                None | Some("reload") => false,
                Some("target") => true,
                Some(_) => return Err(bad_url("cascades is reload or target")),
            },
            others: settings,
        })
    }

    pub fn socket(&self) -> Option<&String> {
        self.others.get("socket")
    }

    /// The databases whose tables a source offers.
    pub fn databases(&self) -> Vec<&str> {
        [self.database.as_str()].into_iter().chain(self.names("databases")).collect()
    }

    /// The databases in which no write can reach those. Managed servers log their own upkeep of `mysql` as
    /// statements, and it can have no triggers.
    pub fn unrelated(&self) -> Vec<&str> {
        self.names("unrelated").chain(["mysql"]).collect()
    }

    fn names(&self, setting: &str) -> impl Iterator<Item = &str> {
        self.others.get(setting).into_iter().flat_map(|names| names.split(','))
    }

    pub fn tls(&self) -> Tls<'_> {
        let file = |name| self.others.get(name).map(Into::into);
        Tls {
            host: &self.host,
            mode: self.ssl_mode,
            roots: file("sslrootcert"),
            identity: file("sslcert").zip(file("sslkey")),
            binds_channel: false,
        }
    }

    /// Everything but the password.
    pub fn url(&self) -> String {
        db_link::url("mysql", &self.user, (&self.host, self.port), &self.database, &self.others)
    }
}
