//! The disk as a copy's workers see it.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;

use home::lock;
use trail::{Disk, DiskFile, Location, Place, Window};

use super::Budget;

pub struct Metered {
    pub budget: Arc<Budget>,
    pub is_applier: bool,
}

/// A trail file that tells the budget how far it has been fetched.
struct Followed {
    file: Box<dyn DiskFile>,
    sequence: u64,
    budget: Arc<Budget>,
}

impl Metered {
    fn sequence_of(&self, path: &Path) -> Option<u64> {
        let (location, sequence) = Location::of_file(path);
        (location == self.budget.trail).then_some(sequence)
    }
}

impl Disk for Metered {
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.budget.home.disk.list(directory)
    }

    fn open(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>> {
        let budget = &self.budget;
        if path == budget.load.path {
            return Ok(budget.load.open());
        }
        Ok(budget.home.disk.open(path)?.map(|file| {
            match self.sequence_of(path).filter(|_| self.is_applier) {
                Some(sequence) => Box::new(Followed { file, sequence, budget: Arc::clone(budget) }),
                None => file,
            }
        }))
    }

    fn open_or_create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.budget.home.disk.open_or_create(path)
    }

    fn publish(&self, path: &Path, start: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        if path == self.budget.load.path {
            return self.budget.load.create(start);
        }
        if self.sequence_of(path).is_some() {
            self.budget.admit().map_err(io::Error::other)?;
        }
        self.budget.home.disk.publish(path, start)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        self.budget.home.disk.sync_directory(directory)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.budget.home.disk.remove(path)
    }
}

impl DiskFile for Followed {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn map(&self, offset: u64, length: usize) -> io::Result<Window> {
        *lock(&self.budget.read_to) = Place { sequence: self.sequence, offset: offset + length as u64 };
        self.file.map(offset, length)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_at(offset, bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.file.try_lock()
    }
}
