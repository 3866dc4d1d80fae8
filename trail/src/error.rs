//! What goes wrong with trail files, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is not a Trailgate trail file", path.display())]
    Foreign { path: PathBuf },
    #[error("{} has format {version} with features {features:#x}, which this release cannot read", path.display())]
    TooNew { path: PathBuf, version: u32, features: u32 },
    #[error("{} is damaged at offset {offset}", path.display())]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{} is damaged", path.display())]
    DamagedMark { path: PathBuf },
    #[error("trail file {} is missing", path.display())]
    Missing { path: PathBuf },
    #[error("{} belongs to another trail, or has been renamed", path.display())]
    Misplaced { path: PathBuf },
    #[error("{} was written from the database {written}, but the source is now {found}", path.display())]
    OtherSource { path: PathBuf, written: String, found: String },
    #[error("another extract is writing {}", path.display())]
    Locked { path: PathBuf },
    #[error("{} is unfinished, and no extract is writing it", path.display())]
    Unfinished { path: PathBuf },
    #[error("a row of {bytes} bytes is past the trail's limit of 4 GiB")]
    TooLarge { bytes: usize },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Io { path: path.to_owned(), source }
    }

    /// Whether the same write may succeed once there is room.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Error::Io { source, .. } if crate::is_disk_full(source))
    }

    /// The way out.
    pub fn hint(&self) -> &'static str {
        match self {
            Error::Io { .. } => "check the path, its permissions and the free space, then start again",
            Error::Foreign { .. } => {
                "name a file that Trailgate's extract wrote; Oracle's own trails cannot be read"
            }
            Error::TooNew { .. } => "upgrade Trailgate",
            Error::Missing { .. } => {
                "restore it from a backup; if it was purged and is not needed, ALTER the group to a later EXTSEQNO"
            }
            Error::Damaged { .. } | Error::Misplaced { .. } => {
                "restore the file from a backup, or detach the source and copy the tables afresh; \
                 nothing past this point was applied"
            }
            Error::DamagedMark { .. } => {
                "stop the trail's extract, remove this file, which holds no changes, and start again; \
                 then have the disk checked"
            }
            Error::OtherSource { .. } => "point the extract at its own source, or give it a new trail",
            Error::Locked { .. } => "stop that extract, or give this one its own trail",
            Error::Unfinished { .. } => "run the extract again; the tables that were loaded whole are kept",
            Error::TooLarge { .. } => "leave the table out",
        }
    }
}
