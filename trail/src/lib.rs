//! Values, table definitions and records, and the files that carry them.
//!
//! A trail holds only committed transactions, in commit order. `docs/trail-format.md` gives every
//! byte. This crate knows nothing of databases or parameters.

pub mod calendar;
mod cell;
mod disk;
mod error;
mod file;
mod location;
mod memos;
mod notice;
mod reader;
mod record;
mod script;
mod table;
pub mod text;
mod value;
mod writer;

#[cfg(test)]
mod tests;

pub use cell::{ABSENT, Cells, Malformed, NULL};
pub use disk::{Disk, DiskFile, LocalDisk, Window, is_disk_full};
pub use error::Error;
pub use file::{Header, LastCommit};
pub use location::{Location, Place};
pub use notice::{Alteration, Cause, Event, Notice};
pub use reader::Reader;
pub use record::{Position, Record};
pub use script::{Script, TableScript};
pub use table::{
    Affinity, BeforeImage, Column, DataType, Storage, TableDef, TableId, TableName, Unit, named_values,
};
pub use uuid::Uuid;
pub use value::{Date, Interval, Value};
pub use writer::{DEFAULT_FILE_BYTES, Writer};
