//! A small blocking client for PostgreSQL's protocol.
//!
//! The stock drivers lack the replication sub-protocol, and cannot pipeline a COPY between other
//! statements. Both matter here, as does control over when the socket is read.

mod config;
mod connection;
mod errors;
mod login;
mod pulse;
mod tls;
mod vigil;

pub use config::Config;
pub use connection::{Connection, Key, Outcome, length_prefixed};
pub use errors::{code, from_server, garbled};

/// Parses a number that the server sent as text.
pub fn number<T: std::str::FromStr>(text: &str) -> db::Result<T> {
    text.parse().map_err(|_| garbled())
}

/// Parses a log position such as `16/B374D848`.
pub fn lsn(text: &str) -> db::Result<u64> {
    let half = |digits| u32::from_str_radix(digits, 16).map(u64::from).map_err(|_| garbled());
    let (high, low) = text.split_once('/').ok_or_else(garbled)?;
    Ok(half(high)? << 32 | half(low)?)
}

pub fn lsn_text(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}
