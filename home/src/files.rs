//! Reading and writing the home's small files. They are private to their owner.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub fn create_directory(path: &Path) -> Result {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::at(path))
}

pub fn create_parent(path: &Path) -> Result {
    create_directory(path.parent().unwrap_or(path))
}

/// Opens a file to add to its end.
pub fn append_private(path: &Path) -> Result<File> {
    create_parent(path)?;
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(Error::at(path))
}

/// Replaces a file's contents, all at once or not at all.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result {
    create_parent(path)?;
    trail::Disk::publish(&trail::LocalDisk, path, contents.as_ref()).map(drop).map_err(Error::at(path))
}

/// `None` where the file does not exist.
pub fn unless_absent<T>(path: &Path, outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(Error::at(path)),
    }
}

pub fn remove(path: &Path) -> Result {
    unless_absent(path, fs::remove_file(path)).map(drop)
}

/// Reads a file that users write: parameters, commands, a template. Its lines end with `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut text, limit) = (String::new(), params::MAX_FILE_BYTES as u64);
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_string(&mut text))
        .map_err(Error::at(path))?;
    if text.len() as u64 > limit {
        return Err(Error::TooLarge { path: path.to_owned() });
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The absolute path with every link followed, as far as it exists. `None` if the rest has a `..`.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize().ok().or_else(|| Some(real_path(path.parent()?)?.join(path.file_name()?)))
}

fn seal_of(json: &str) -> String {
    format!("format 1, crc32 {:08x}", crc32fast::hash(json.as_bytes()))
}

fn sealed(path: &Path, value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value).map_err(|error| Error::at(path)(error.into()))?;
    Ok(format!("{json}\n{}\n", seal_of(&json)))
}

/// Writes a line of JSON, and a line with its checksum.
pub fn store(path: &Path, value: &impl Serialize) -> Result {
    write_private(path, sealed(path, value)?)
}

/// As [`store`], for a file whose damage does no harm: on a full disk it is written over in place.
pub(crate) fn store_somehow(path: &Path, value: &impl Serialize) -> Result {
    match store(path, value) {
        Err(error) if error.is_disk_full() && path.exists() => overwrite(path, &sealed(path, value)?),
        outcome => outcome,
    }
}

/// Replaces a file's contents within the room that it has, which a full disk allows.
pub(crate) fn overwrite(path: &Path, contents: &str) -> Result {
    let file = OpenOptions::new().write(true).open(path).map_err(Error::at(path))?;
    file.write_all_at(contents.as_bytes(), 0)
        .and_then(|()| file.set_len(contents.len() as u64))
        .map_err(Error::at(path))
}

/// Reads what [`store`] wrote.
pub fn fetch<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = unless_absent(path, fs::read(path))? else { return Ok(None) };
    let lines = str::from_utf8(&bytes).ok().and_then(|text| text.strip_suffix('\n')?.split_once('\n'));
    let value = lines
        .filter(|(json, seal)| *seal == seal_of(json))
        .and_then(|(json, _)| serde_json::from_str(json).ok());
    value.map(Some).ok_or_else(|| Error::Damaged { path: path.to_owned() })
}

/// A name from a database as part of a file's name: anything but letters, digits and `_` becomes `+XX`.
pub fn file_name_of(name: &str) -> String {
    let spelled = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || byte == b'_' => char::from(byte).to_string(),
        _ => format!("+{byte:02x}"),
    };
    name.bytes().map(spelled).collect()
}
