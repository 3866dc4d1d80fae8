//! Which files make up a trail, and how much of them is known to be durable.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use crate::{Disk, DiskFile, Error};

const SEQUENCE_DIGITS: usize = 9;
const MARK_BYTES: usize = 20;
/// A look can fall within a write, whose writer may then lose its processor for a while.
const MARK_LOOKS: u32 = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Numbered files that share this prefix: `dirdat/ea` stands for `dirdat/ea000000000` onwards.
    Trail(PathBuf),
    /// One file, which holds an initial load.
    File(PathBuf),
}

/// A file of a trail, and a byte in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub sequence: u64,
    pub offset: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trail file {}, offset {}", self.sequence, self.offset)
    }
}

fn sequence_of(digits: &str) -> Option<u64> {
    let is_number = digits.len() == SEQUENCE_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| is_number)
}

pub(crate) fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Location {
    /// What a file is part of, going by its name, and its number there.
    pub fn of_file(path: &Path) -> (Location, u64) {
        let numbered =
            path.to_str().and_then(|name| name.split_at_checked(name.len().checked_sub(SEQUENCE_DIGITS)?));
        match numbered.and_then(|(prefix, digits)| Some((prefix, sequence_of(digits)?))) {
            Some((prefix, sequence)) => (Location::Trail(prefix.into()), sequence),
            None => (Location::File(path.to_owned()), 0),
        }
    }

    pub fn path(&self) -> &Path {
        let (Location::Trail(path) | Location::File(path)) = self;
        path
    }

    pub fn directory(&self) -> &Path {
        directory(self.path())
    }

    pub fn file(&self, sequence: u64) -> PathBuf {
        let mut path = self.path().as_os_str().to_owned();
        if let Location::Trail(_) = self {
            path.push(format!("{sequence:0SEQUENCE_DIGITS$}"));
        }
        path.into()
    }

    /// The numbers of the trail's files, in order.
    pub fn sequences(&self, disk: &dyn Disk) -> Result<Vec<u64>, Error> {
        let prefix = self.path().file_name().unwrap_or_default().to_string_lossy();
        let names = match disk.list(self.directory()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            names => names.map_err(Error::io(self.directory()))?,
        };
        let mut sequences: Vec<u64> = names
            .iter()
            .filter_map(|name| name.to_str()?.strip_prefix(&*prefix))
            .filter_map(sequence_of)
            .collect();
        sequences.sort_unstable();
        Ok(sequences)
    }

    /// Deletes the files below `sequence` that were last written more than `age` ago, and returns them.
    pub fn purge(&self, disk: &dyn Disk, sequence: u64, age: Duration) -> Result<Vec<PathBuf>, Error> {
        let mut purged = Vec::new();
        for path in
            self.sequences(disk)?.into_iter().take_while(|&old| old < sequence).map(|old| self.file(old))
        {
            let written = path.metadata().and_then(|file| file.modified()).map_err(Error::io(&path))?;
            if !written.elapsed().is_ok_and(|elapsed| elapsed >= age) {
                break;
            }
            disk.remove(&path).map_err(Error::io(&path))?;
            purged.push(path);
        }
        Ok(purged)
    }

    /// The file that holds the durable mark. The writer also keeps it locked.
    pub fn mark_path(&self) -> PathBuf {
        self.path().with_added_extension("mark")
    }

    /// How far the trail had been synced when the mark was last written. It may be further by now.
    ///
    /// The mark lies within one sector, so a power loss leaves an old one or a new one. Of the first one it
    /// may leave nothing, or zeros.
    pub fn durable_mark(&self, disk: &dyn Disk) -> Result<Option<Place>, Error> {
        let path = self.mark_path();
        let Some(file) = disk.open(&path).map_err(Error::io(&path))? else { return Ok(None) };
        if file.size().map_err(Error::io(&path))? < MARK_BYTES as u64 {
            return Ok(None);
        }
        for _ in 0..MARK_LOOKS {
            let copy = (*file.map(0, MARK_BYTES).map_err(Error::io(&path))?).as_ref().to_vec();
            let mut fields = copy.as_slice();
            let place = Place { sequence: fields.get_u64_le(), offset: fields.get_u64_le() };
            if fields.get_u32_le() == crc32fast::hash(&copy[..16]) {
                return Ok(Some(place));
            }
            if copy == [0; MARK_BYTES] {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Error::DamagedMark { path })
    }
}

/// The mark needs no sync of its own: an older one only claims less.
pub(crate) fn write_mark(file: &dyn DiskFile, place: Place) -> std::io::Result<()> {
    let mut bytes = Vec::with_capacity(MARK_BYTES);
    bytes.put_u64_le(place.sequence);
    bytes.put_u64_le(place.offset);
    bytes.put_u32_le(crc32fast::hash(&bytes));
    file.write_at(0, &bytes)
}
