//! The little that trails need of a disk, as traits so that tests can make it fail.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// A stretch of a file's bytes.
pub type Window = Box<dyn AsRef<[u8]> + Send>;

pub trait Disk: Send + Sync {
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;

    /// Opens a file for reading, or returns `None` if there is none.
    fn open(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>>;

    /// Opens a file for writing, creating it empty if need be.
    fn open_or_create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Puts a new, locked file at `path`. It appears with `start` in it or not at all, and is durable
    /// on return. A file that it replaces stays whole for those who have it open.
    fn publish(&self, path: &Path, start: &[u8]) -> io::Result<Box<dyn DiskFile>>;

    /// Makes the directory's names durable.
    fn sync_directory(&self, directory: &Path) -> io::Result<()>;

    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub trait DiskFile: Send {
    fn size(&self) -> io::Result<u64>;

    /// Shows bytes that lie within the file's size.
    fn map(&self, offset: u64, length: usize) -> io::Result<Window>;

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn sync(&self) -> io::Result<()>;

    /// Takes the lock until this handle closes. Returns false if another handle has it.
    fn try_lock(&self) -> io::Result<bool>;
}

pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// The real file system. Its files hold rows, so only their owner may read them.
pub struct LocalDisk;

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

impl Disk for LocalDisk {
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn open(&self, path: &Path) -> io::Result<Option<Box<dyn DiskFile>>> {
        match File::open(path) {
            Ok(file) => Ok(Some(Box::new(file))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn open_or_create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(private().create(true).open(path)?))
    }

    fn publish(&self, path: &Path, start: &[u8]) -> io::Result<Box<dyn DiskFile>> {
        let draft = path.with_added_extension("new");
        let file = private().create(true).truncate(true).open(&draft)?;
        file.lock()?;
        file.write_all_at(start, 0)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        self.sync_directory(crate::location::directory(path))?;
        Ok(Box::new(file))
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        File::open(directory)?.sync_all()
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl DiskFile for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    #[allow(unsafe_code)]
    fn map(&self, offset: u64, length: usize) -> io::Result<Window> {
        // SAFETY: trail files only grow, so mapped bytes neither change nor vanish. The mark is
        // overwritten in place, and is copied out and checksummed before it is used.
        Ok(Box::new(unsafe { memmap2::MmapOptions::new().offset(offset).len(length).map(self)? }))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<bool> {
        match File::try_lock(self) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
