//! The home directory: its groups, credentials and reports, and how a process that runs in it is
//! started, watched, asked and stopped. This crate knows nothing of databases.
//!
//! Nothing here needs the manager. A process holds its group's lock for as long as it lives, so the
//! lock and the status that it last wrote tell anyone the truth.

mod bytes;
pub mod control;
mod error;
mod events;
mod files;
mod group;
mod journal;
mod launch;
mod parameters;
mod process;
mod redo;
mod report;
mod seat;
pub mod stats;
mod status;
mod vault;
mod wording;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use params::GroupName;

pub use bytes::byte_size;
pub use error::{Error, Result};
pub use events::Level;
pub use files::*;
pub use group::{Begin, Group, Input, OutputTrail};
pub use launch::{StartOptions, Started, launch, launch_manager, leave_terminal};
pub use process::{Counter, Flag, Process, Start};
pub use redo::{LogBegin, OpenTransaction, OpenTransactions};
pub use report::Report;
pub use seat::{Lock, Seat};
pub use status::{Ending, Mark, Progress, Sighting, State, Status};
pub use vault::{Identity, Sender, Vault};
pub use wording::*;

/// What CREATE SUBDIRS makes, and what each holds. Every one is also made when it is first needed.
pub const DIRECTORIES: [(&str, &str); 9] = [
    ("dirprm", "Parameter files"),
    ("dirrpt", "Reports and discard files"),
    ("dirdat", "Trails and load files"),
    ("dirchk", "Groups and their status"),
    ("dirpcs", "Locks and sockets"),
    ("dirdef", "Table definitions"),
    ("dirtmp", "Large open transactions"),
    ("dircrd", "The credential store"),
    ("dirwlt", "Its key"),
];

#[derive(Clone)]
pub struct Home {
    root: PathBuf,
    /// What trails and load files are written to and read from.
    pub disk: Arc<dyn trail::Disk>,
    events: Arc<Mutex<journal::Journal>>,
}

impl Home {
    pub fn new(root: impl Into<PathBuf>) -> Home {
        Home { root: root.into(), disk: Arc::new(trail::LocalDisk), events: Arc::default() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A path from a parameter file: a relative one starts here.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path).components().collect()
    }

    /// Whether two such paths name one file, which need not exist.
    pub fn is_same(&self, one: &Path, other: &Path) -> bool {
        let [one, other] = [one, other].map(|path| real_path(&self.resolve(path)));
        one.is_some() && one == other
    }

    /// In lower case, unless only an upper-case one exists.
    pub fn parameter_file(&self, group: &GroupName) -> PathBuf {
        let [lower, upper] =
            [group.as_str(), &group.to_string()].map(|name| self.resolve(format!("dirprm/{name}.prm")));
        if !lower.exists() && upper.exists() { upper } else { lower }
    }

    pub fn report_file(&self, group: &GroupName) -> PathBuf {
        self.group_file("dirrpt", group, "rpt")
    }

    pub fn discard_file(&self, group: &GroupName) -> PathBuf {
        self.group_file("dirrpt", group, "dsc")
    }

    /// Where an extract's capture began, if that was before its first start.
    pub fn registration_file(&self, group: &GroupName) -> PathBuf {
        self.group_file("dirchk", group, "reg")
    }

    fn group_file(&self, directory: &str, group: &GroupName, extension: &str) -> PathBuf {
        self.resolve(format!("{directory}/{group}.{extension}"))
    }
}

/// What these mutexes guard is whole between statements, so a panic elsewhere does not spoil it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
