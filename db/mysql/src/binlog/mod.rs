//! The binary log: its events, and the rows and statements in them.

mod cells;
pub mod charsets;
pub mod ddl;
#[cfg(test)]
mod fuzz;
mod json;
mod place;
mod rows;
pub mod statement;
mod stream;
mod table_map;

pub use charsets::Charsets;
pub use place::{Log, Place};
pub use rows::{Change, Decoder, Rows};
pub use stream::{Event, Stream, kind, unpack};
pub use table_map::TableMap;

pub fn malformed() -> db::Error {
    db::Error::fatal("an event in the binary log is malformed").with_hint(COPY_AFRESH)
}

/// The way on from a place in the log that cannot be read or got past.
pub const COPY_AFRESH: &str = "copy the tables afresh: run `replicate --replace` under a new --name, or ALTER EXTRACT name, BEGIN NOW and load them again";
