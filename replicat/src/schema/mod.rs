//! Acts on what the trail says of its tables: alters their targets, and copies them again.
//!
//! A table that is being copied is *absent*: the stream passes it over and goes on. Once the trail has its
//! whole snapshot, a second connection replaces its rows in one transaction. The stream is then read again
//! from where the table left, for its changes alone, and it rejoins.

mod absence;
mod columns;
mod copier;
mod fitter;
mod foresight;

pub use absence::{Absence, Absences, Stage};
pub use columns::add_column;
pub use copier::{Job, copy};
pub use fitter::Fitter;
pub use foresight::Foresight;

use params::{Map, Truncates};

/// Whether a MAP's target holds more than the source's rows, so that no snapshot may replace them. A new table
/// and a user's order `is_forced` on one that only ignores truncates.
pub fn keeps_rows(map: &Map, is_forced: bool) -> bool {
    !map.mapping.keeps_in_step() || (map.truncates == Truncates::Ignore && !is_forced)
}
