//! The home directory, and what the processes that run in it share: reports, and the handle by which
//! one is watched and stopped. This crate knows nothing of databases.

mod process;
mod report;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use process::{Counter, Flag, Process};
pub use report::{Report, counted, thousands};

#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct Error {
    path: PathBuf,
    source: io::Error,
}

impl Error {
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |source| Error { path: path.to_owned(), source }
    }
}

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(root: impl Into<PathBuf>) -> Home {
        Home(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// A path from a parameter file: a relative one starts here.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.join(path).components().collect()
    }

    pub fn parameter_file(&self, group: &str) -> PathBuf {
        self.resolve(format!("dirprm/{}.prm", group.to_lowercase()))
    }

    pub fn report_file(&self, group: &str) -> PathBuf {
        self.resolve(format!("dirrpt/{}.rpt", group.to_uppercase()))
    }

    pub fn discard_file(&self, group: &str) -> PathBuf {
        self.report_file(group).with_extension("dsc")
    }
}

/// Makes the directories above `path`, for their owner alone.
pub fn create_parent(path: &Path) -> Result<(), Error> {
    let parent = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(parent).map_err(Error::at(parent))
}

/// Opens a file that only its owner may read, to add to its end.
pub fn append_private(path: &Path) -> Result<File, Error> {
    create_parent(path)?;
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(Error::at(path))
}

/// Replaces a file's contents, all at once or not at all.
pub fn write_private(path: &Path, contents: &str) -> Result<(), Error> {
    let draft = path.with_added_extension("new");
    let mut file = append_private(&draft)?;
    file.set_len(0)
        .and_then(|()| file.write_all(contents.as_bytes()))
        .and_then(|()| file.sync_all())
        .and_then(|()| std::fs::rename(&draft, path))
        .map_err(Error::at(path))
}
