//! Where an extract's records go: a trail or load file, or text for other programs.
//!
//! An extract opens its destination here, and so does a manager on behalf of a remote extract, so local
//! and remote files are the same in every byte and every guarantee.

mod delimited;
mod plain;
pub mod profile;
mod text_load;
mod text_stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use db::{Error, Result};
use home::Home;
use params::{Files, Format};
use serde::{Deserialize, Serialize};
use trail::{LastCommit, Place, Record, TableDef, TableName, Uuid, Writer};

pub use delimited::{BCP_TERMINATOR, SQLLOADER_RECORD_END};

/// After an error, drop it and open the destination again.
pub trait Output: Send {
    fn write(&mut self, record: &Record<'_>) -> Result;

    /// Shows readers what has been written.
    fn flush(&mut self) -> Result;

    /// Makes what has been written durable, and returns where it ends. After [`Record::End`], this
    /// completes a load.
    fn sync(&mut self) -> Result<Place>;

    /// Begins a trail's next file.
    fn roll_over(&mut self) -> Result;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub files: Files,
    pub format: Format,
    /// The identity of the source database.
    pub source: String,
    /// The tables of an initial load. `None` for changes.
    pub load: Option<Vec<TableName>>,
}

/// What a destination held when it was opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opened {
    pub trail: Uuid,
    /// Whether no extract has ever begun a file here.
    pub is_new: bool,
    /// Durable, and what an extract resumes after.
    pub last_commit: Option<LastCommit>,
    /// The extract's memos as of that commit. Text keeps none.
    pub memos: Vec<String>,
}

pub fn open(home: &Home, destination: &Destination) -> Result<(Box<dyn Output>, Opened)> {
    let (path, source) = (home.resolve(destination.files.path()), &destination.source);
    home::create_parent(&path)?;
    let file_bytes = match destination.files {
        Files::Trail { megabytes, .. } => {
            Some(megabytes.map_or(trail::DEFAULT_FILE_BYTES, |megabytes| megabytes << 20))
        }
        Files::Single { .. } => None,
    };
    let writer = match (destination.format, file_bytes, &destination.load) {
        (Format::Trail, Some(bytes), None) => {
            Writer::open_trail(Arc::clone(&home.disk), &path, source, bytes)?
        }
        (Format::Trail, None, Some(_)) => Writer::create_file(Arc::clone(&home.disk), &path, source)?,
        (Format::Plain(options), _, None) => return text_stream::open(&path, file_bytes, options, source),
        (format, None, Some(tables)) => return text_load::open(&path, format, tables),
        _ => return Err(Error::fatal("that format does not suit that kind of file")),
    };
    let header = writer.header();
    let opened = Opened {
        trail: header.trail,
        is_new: header.sequence == 0,
        last_commit: header.last_commit.clone(),
        memos: writer.memos(),
    };
    Ok((Box::new(writer), opened))
}

impl Output for Writer {
    #[inline]
    fn write(&mut self, record: &Record<'_>) -> Result {
        Ok(Writer::write(self, record)?)
    }

    fn flush(&mut self) -> Result {
        Ok(Writer::flush(self)?)
    }

    fn sync(&mut self) -> Result<Place> {
        Writer::sync(self)?;
        Ok(self.place())
    }

    fn roll_over(&mut self) -> Result {
        Ok(Writer::roll_over(self)?)
    }
}

/// The file that holds a table's text. A loader's file names no table, so each of `several` has its own:
/// `load.dat` becomes `load.hr.emp.dat`.
pub fn table_file(path: &Path, format: Format, table: &TableName, several: bool) -> PathBuf {
    if !several || !matches!(format, Format::SqlLoader | Format::Bcp) {
        return path.to_owned();
    }
    let [schema, table] = [&table.schema, &table.table].map(|name| home::file_name_of(&name.to_lowercase()));
    path.with_extension(format!("{schema}.{table}"))
        .with_added_extension(path.extension().unwrap_or_default())
}

/// A value that a text layout cannot hold: its column, and why not.
type Unwritable = (usize, &'static str);

/// Names the row, by its key if it has one.
fn unwritable(table: &TableDef, row: &[u8], (column, reason): Unwritable) -> Error {
    let key = table.name_row(row);
    let column = table.columns.get(column).map_or("?", |column| &column.name);
    Error::fatal(format!("column {column} of the row ({key}) of {} {reason}", table.name)).with_hint(
        "mend the row, or leave FORMATASCII out and apply the file with replicat, which carries any value",
    )
}

/// Text for other programs is UTF-8 without NUL, which they take for its end.
fn check_text(text: &[u8]) -> Result<(), &'static str> {
    match () {
        () if text.contains(&0) => Err("holds a NUL character"),
        () if str::from_utf8(text).is_err() => Err("holds text that is not UTF-8"),
        () => Ok(()),
    }
}

/// Appends `text` between quotes, with each one inside it doubled.
fn put_quoted(mut text: &[u8], quote: u8, out: &mut Vec<u8>) {
    out.push(quote);
    while let Some(line) = memchr::memchr(quote, text).and_then(|at| text.split_off(..=at)) {
        out.extend_from_slice(line);
        out.push(quote);
    }
    out.extend_from_slice(text);
    out.push(quote);
}

const CUT_SHORT: &str = "is cut short in the trail";
