//! Notices a target that has gone back in time. Its checkpoint went back with its rows, so the trail can
//! bring it up to date again, if that still reaches so far.

use db::{Error, Result};
use home::Process;
use trail::Location;

use crate::state::Checkpoint;

/// Compares the target's checkpoint with the last one that this home knows of.
pub fn notice(process: &Process, trail: &Location, stored: Option<&Checkpoint>) -> Result {
    let begin = process.start.begin;
    let is_behind = |known: &home::Mark| {
        known.begin == begin.map(|begin| begin.id)
            && stored.is_none_or(|stored| stored.position < known.position)
    };
    let Some(known) = process.progress().read.filter(is_behind) else { return Ok(()) };
    let Location::Trail(_) = trail else { return Ok(()) };
    let news = match stored {
        Some(stored) => {
            format!("the target has gone back from position {} to {}", known.position, stored.position)
        }
        None => format!("the target has lost its checkpoint, which was at position {}", known.position),
    };
    let resumed = stored.filter(|stored| stored.begin == known.begin).map(|stored| stored.place);
    let needed = resumed.or(begin.map(|begin| begin.place)).unwrap_or_default().sequence;
    if trail.sequences(&*process.home.disk)?.first().is_some_and(|&oldest| oldest > needed) {
        return Err(Error::fatal(format!("{news}, and {} has been purged", trail.file(needed).display()))
            .with_hint(
                "restore a later backup of the target, or the trail's files; or load the tables afresh",
            ));
    }
    process.report.warning(&format!("{news}, as after a restore; the changes since are applied again"));
    Ok(())
}
