//! What goes wrong in a home, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use params::GroupName;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is past the limit of {} MB for such a file", path.display(), params::MAX_FILE_BYTES >> 20)]
    TooLarge { path: PathBuf },
    #[error("{} is damaged", path.display())]
    Damaged { path: PathBuf },
    #[error("the key {} does not open the credential store", key.display())]
    WrongKey { key: PathBuf },
    #[error("the credential store has no alias {0}")]
    NoAlias(String),
    #[error("{0} is already running")]
    Running(GroupName),
    #[error("{0} is not running")]
    NotRunning(GroupName),
    #[error("{0} does not answer")]
    Silent(GroupName),
    /// Another process's own words.
    #[error("{0}")]
    Told(String),
}

impl Error {
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error::Io { path: path.to_owned(), source }
    }

    /// Whether the same write may succeed once there is room.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Error::Io { source, .. } if trail::is_disk_full(source))
    }

    /// The way out.
    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Error::Io { source, .. } if source.kind() == io::ErrorKind::InvalidData => "save it as UTF-8",
            Error::Io { .. } => "check the path, its permissions and the free space",
            Error::TooLarge { .. } => "check the path",
            Error::Damaged { .. } => "restore it from a backup, or remove it and add again what it held",
            Error::WrongKey { .. } => {
                "restore both from one backup, or set TRAILGATE_KEY_FILE to the store's own key"
            }
            Error::NoAlias(_) => "in ggsci, run ALTER CREDENTIALSTORE ADD USER user@name ALIAS alias",
            Error::Running(_) => "STOP it first, or leave it be",
            Error::NotRunning(_) => "START it first",
            Error::Silent(_) => "try again; if it is stuck, KILL and START it, which loses nothing",
            Error::Told(_) => return None,
        })
    }
}

impl From<params::Refusal> for Error {
    fn from(refusal: params::Refusal) -> Error {
        // Whoever shows an error puts this word before it.
        Error::Told(refusal.to_string().trim_start_matches("error: ").into())
    }
}
