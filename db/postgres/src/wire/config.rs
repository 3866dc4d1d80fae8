//! Connection settings from a URL, the `PG*` variables and the password file, by libpq's rules.
//!
//! Messages never quote the URL: a mistyped one may hold its password anywhere.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use db::{Error, Result};
pub use db_link::SslMode;

/// Each setting, and the variable that stands in for it.
const SETTINGS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
];

const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const DEFAULT_TIMEOUT_SECONDS: u64 = 15;

#[derive(Clone)]
pub struct Config {
    /// A name, an address, or the directory of a Unix socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub ssl_mode: SslMode,
    pub requires_channel_binding: bool,
    pub timeout: Duration,
    home: PathBuf,
    others: BTreeMap<&'static str, String>,
}

fn bad_url(reason: impl std::fmt::Display) -> Error {
    Error::fatal(format!("the PostgreSQL URL is not valid: {reason}")).with_hint(
        "write postgresql://user@host:port/database, with %XX for any of / ? # % in a name or password",
    )
}

impl Config {
    pub fn new(
        url: &str,
        user: Option<&str>,
        password: Option<&str>,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Config> {
        let mut settings = db_link::settings(url, &Vec::from_iter(SETTINGS.iter().map(|setting| setting.0)))
            .map_err(bad_url)?;
        for &(name, variable) in SETTINGS {
            if let Some(value) = environment(variable).filter(|value| !value.is_empty()) {
                settings.entry(name).or_insert(value);
            }
        }
        settings.extend(user.map(|user| ("user", user.to_owned())));
        settings.extend(password.map(|password| ("password", password.to_owned())));

        let port = settings
            .remove("port")
            .map_or(Ok(5432), |port| port.parse())
            .map_err(|_| bad_url("its port is not a number"))?;
        let has_socket = |directory: &&str| Path::new(directory).join(format!(".s.PGSQL.{port}")).exists();
        let local = || SOCKET_DIRECTORIES.into_iter().find(has_socket).unwrap_or("localhost").to_owned();
        let user = settings
            .remove("user")
            .or_else(|| whoami::username().ok())
            .ok_or_else(|| bad_url("it names no user"))?;
        let seconds =
            settings.get("connect_timeout").map_or(Ok(DEFAULT_TIMEOUT_SECONDS), |seconds| seconds.parse());
        let mut config = Config {
            host: settings.remove("host").unwrap_or_else(local),
            port,
            database: settings.remove("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: settings.remove("password"),
            ssl_mode: SslMode::of(&settings).map_err(bad_url)?,
            requires_channel_binding: match settings.get("channel_binding").map(String::as_str) {
                None | Some("disable" | "prefer") => false,
                Some("require") => true,
                Some(_) => return Err(bad_url("channel_binding is disable, prefer or require")),
            },
            timeout: match seconds.map_err(|_| bad_url("connect_timeout is not a number"))? {
                0 => Duration::from_secs(86_400),
                seconds => Duration::from_secs(seconds),
            },
            home: environment("HOME").unwrap_or_default().into(),
            others: settings,
        };
        config.password = config.password.take().or_else(|| config.password_from_file());
        Ok(config)
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.others.get(name).map(String::as_str)
    }

    /// The file that a setting names, or else its usual one in the user's home, if that exists.
    pub fn file(&self, name: &str, usual: &str) -> Option<PathBuf> {
        self.setting(name)
            .map(PathBuf::from)
            .or_else(|| Some(self.home.join(usual)).filter(|path| path.exists()))
    }

    /// Like libpq, this passes over a file that others can read.
    fn password_from_file(&self) -> Option<String> {
        let path = self.file("passfile", ".pgpass")?;
        path.metadata().ok().filter(|file| file.permissions().mode() & 0o077 == 0)?;
        self.password_in(&std::fs::read_to_string(path).ok()?)
    }

    fn password_in(&self, file: &str) -> Option<String> {
        let host = if SOCKET_DIRECTORIES.contains(&self.host.as_str()) { "localhost" } else { &self.host };
        let wanted = [host, &self.port.to_string(), &self.database, &self.user];
        file.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let fields = password_fields(line);
            let fits = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
            fields.into_iter().nth(4).filter(|_| fits)
        })
    }

    /// Everything but the password.
    pub fn url(&self) -> String {
        db_link::url("postgresql", &self.user, (&self.host, self.port), &self.database, &self.others)
    }
}

fn password_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut letters) = (Vec::new(), String::new(), line.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => field.push(letters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(letter),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(url: &str) -> Result<Config> {
        Config::new(url, None, None, &|name| match name {
            "PGHOST" => Some("fallback".into()),
            "PGUSER" => Some("dba".into()),
            _ => None,
        })
    }

    #[test]
    fn the_url_wins_over_the_environment_and_is_shown_without_its_password() {
        let given = config("postgres://a%40b:p@ss:w/d@[::1]:6432/my%20db?sslmode=require").unwrap();
        assert_eq!(given.password.as_deref(), Some("p@ss:w/d"));
        assert_eq!(given.url(), "postgresql://a%40b@[::1]:6432/my%20db?sslmode=require");
        assert_eq!(config("postgresql://").unwrap().url(), "postgresql://dba@fallback:5432/dba");
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in
            ["postgresql://u:secret/db", "postgresql://u:a?secret@h/db", "postgresql://h/db?sslmode=secret"]
        {
            assert!(!config(url).err().unwrap().explained().contains("secret"));
        }
    }

    #[test]
    fn the_first_fitting_line_of_the_password_file_counts() {
        let file = "# note\r\nother:*:*:*:no\r\nh:5432:*:dba:a\\:b\\\\\r\n*:*:*:*:late\r\n";
        assert_eq!(config("postgresql://h/db").unwrap().password_in(file).as_deref(), Some("a:b\\"));
    }
}
