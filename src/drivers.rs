//! The one place that maps a URL to a driver.

use std::path::Path;
use std::sync::Arc;

use db::{Database, Error, Result};
use home::{Home, Vault};
use params::{Login, is_url};

pub fn unalias(login: &Login, home: &Home) -> Result<Login> {
    Ok(if login.alias.is_some() { Vault::open(home)?.unalias(login)? } else { login.clone() })
}

/// The database of a parameter file's login, with its alias and connection looked up in the home. A name
/// that is not bound is a MySQL database with DBOPTIONS HOST, else an ODBC data source after SOURCEDB or TARGETDB, and otherwise Oracle's.
pub fn connect(login: &Login, home: &Home) -> Result<Arc<dyn Database>> {
    let mut login = unalias(login, home)?;
    if let Some(path) = &login.route.replay_file {
        return Ok(db_logminer::replay(&home.resolve(path)));
    }
    if login.database.is_empty() {
        login.database =
            ["TWO_TASK", "ORACLE_SID"].iter().find_map(|name| std::env::var(name).ok()).ok_or_else(|| {
                Error::fatal("the login names no database")
                    .with_hint("write the user as user@name, or name the database with SOURCEDB or TARGETDB")
            })?;
    }
    if !is_url(&login.database) {
        match Vault::open(home)?.connections.remove(&login.database.to_lowercase()) {
            Some(url) => login.database = url,
            None if login.route.host.is_some() || login.route.port.is_some() => {
                return only_for_oracle(&login)
                    .and_then(|()| Ok(Arc::new(db_mysql::MySql::of(&login)?) as _));
            }
            None if login.route.is_data_source => {
                return only_for_oracle(&login).and_then(|()| db_odbc::open_dsn(&login));
            }
            None => return db_oracle::open_identifier(&login),
        }
    }
    open(&login, home.root())
}

fn only_for_oracle(login: &Login) -> Result {
    match login.route.catalog.is_some() || login.route.uses_oci {
        true => Err(Error::fatal("SOURCECATALOG, names of three parts and DRIVER OCI are for Oracle")
            .with_hint("write schema.table")),
        false => Ok(()),
    }
}

/// A relative path in the URL starts at `base`.
fn open(login: &Login, base: &Path) -> Result<Arc<dyn Database>> {
    let (scheme, rest) = login.database.split_once(':').unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "oracle" {
        only_for_oracle(login)?;
    }
    match scheme.as_str() {
        "postgresql" | "postgres" => Ok(Arc::new(db_postgres::Postgres::new(&db_postgres::Postgres::url_at(&login.database, login.route.host.as_deref(), login.route.port), login.user.as_deref(), login.password.as_deref())?)),
        "mysql" | "mariadb" => Ok(Arc::new(db_mysql::MySql::of(login)?)),
        _ if login.route.host.is_some() || login.route.port.is_some() => {
            Err(Error::fatal(format!("DBOPTIONS HOST and CONNECTIONPORT are not for a URL of {scheme}"))
                .with_hint("say where the database is in its URL"))
        }
        "sqlite" if !rest.is_empty() => {
            Ok(Arc::new(db_sqlite::Sqlite::new(&base.join(rest.strip_prefix("//").unwrap_or(rest)))?))
        }
        "oracle" => db_oracle::open(login),
        "odbc" => db_odbc::open(login),
        _ => Err(Error::fatal("this is not the URL of a database that Trailgate knows")
            .with_hint("write postgresql://user@host:port/database, mysql://user@host:port/database, oracle://user@host:port/service, odbc:CONNECTION-STRING or sqlite:PATH")),
    }
}

/// A URL from the command line. `side` says which, for messages.
pub fn open_url(url: &str, side: &str) -> Result<Arc<dyn Database>> {
    open(&Login { database: url.to_owned(), ..Login::default() }, Path::new(""))
        .map_err(|error| error.at(side))
}
