//! The client protocol, as much of it as replication needs.

mod config;
mod connection;
mod errors;
mod login;
mod packets;
mod reader;
mod vigil;

pub use config::{Config, DEFAULT_PORT};
pub use connection::{Connection, Reply};
pub use errors::{code, from_server, garbled, lost};
pub use reader::Reader;
pub use vigil::{Listed, sessions};

pub fn number<T: std::str::FromStr>(text: &str) -> db::Result<T> {
    text.parse().map_err(|_| garbled())
}

pub fn identifier(name: &str) -> String {
    db::Phrasing::of(db::Dialect::MySql).name(name)
}

pub fn qualified(table: &trail::TableName) -> String {
    db::Phrasing::of(db::Dialect::MySql).table(table)
}

/// A string constant. Our sessions read a backslash as an escape.
pub fn literal(text: &str) -> String {
    db::sql::literal(&text.replace('\\', "\\\\"))
}
