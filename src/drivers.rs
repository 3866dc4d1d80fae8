//! The one place that maps a URL to a driver.

use std::path::Path;
use std::sync::Arc;

use db::{Database, Error, Result};
use params::Login;

/// A relative path in the URL starts at `base`.
pub fn open(login: &Login, base: &Path) -> Result<Arc<dyn Database>> {
    let (scheme, rest) = login.database.split_once(':').unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "postgresql" | "postgres" => Ok(Arc::new(db_postgres::Postgres::new(
            &login.database,
            login.user.as_deref(),
            login.password.as_deref(),
        )?)),
        "sqlite" if !rest.is_empty() => {
            Ok(Arc::new(db_sqlite::Sqlite::new(&base.join(rest.strip_prefix("//").unwrap_or(rest)))?))
        }
        _ => Err(Error::fatal("this is not the URL of a database that Trailgate knows")
            .with_hint("write postgresql://user@host:port/database or sqlite:PATH")),
    }
}

/// A URL from the command line. `side` says which, for messages.
pub fn open_url(url: &str, side: &str) -> Result<Arc<dyn Database>> {
    open(&Login { database: url.to_owned(), ..Login::default() }, Path::new(""))
        .map_err(|error| error.at(side))
}
