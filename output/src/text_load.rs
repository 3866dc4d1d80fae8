//! An initial load as text. Older files go at the start, and the new ones get their names only when the
//! whole load is durable, so no loader can read a stale or half-written one.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use db::{Error, Result};
use params::{Format, Plain};
use trail::{Place, Position, Record, TableDef, TableName, Uuid};

use crate::plain::Layout;
use crate::profile::{self, Profile};
use crate::{Opened, Output, delimited, table_file, unwritable};

const BUFFER_BYTES: usize = 256 << 10;

struct TextLoad {
    path: PathBuf,
    format: Format,
    has_several: bool,
    plain: Option<Layout>,
    /// Shuts out a second extract.
    _lock: File,
    draft: Option<Draft>,
    buffer: Vec<u8>,
    bytes: u64,
    /// Drafts that are whole and durable, with their profiles.
    done: Vec<(PathBuf, Option<String>)>,
    has_ended: bool,
}

struct Draft {
    path: PathBuf,
    file: File,
    table: Arc<TableDef>,
    profile: Profile,
    position: Position,
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("new")
}

pub(crate) fn lock(path: &Path) -> Result<File> {
    let file = home::append_private(&path.with_added_extension("mark"))?;
    file.try_lock().map_err(|_| trail::Error::Locked { path: path.to_owned() })?;
    Ok(file)
}

pub fn open(path: &Path, format: Format, tables: &[TableName]) -> Result<(Box<dyn Output>, Opened)> {
    let (lock, has_several, mut owners) = (lock(path)?, tables.len() > 1, HashMap::new());
    let plain = match format {
        Format::Plain(options) => Some(Layout::new(Plain { has_transactions: false, ..options })),
        _ => None,
    };
    for table in tables {
        if let Some(other) =
            owners.insert(table_file(path, format, table, has_several), table).filter(|_| plain.is_none())
        {
            return Err(Error::fatal(format!("{other} and {table} would share a file"))
                .with_hint("give one an extract of its own"));
        }
    }
    for old in owners.keys().map(PathBuf::as_path).chain([path]) {
        [profile::file_of(old), old.to_owned(), draft_of(old)]
            .iter()
            .try_for_each(|file| home::remove(file))?;
    }
    let load = TextLoad {
        path: path.to_owned(),
        format,
        has_several,
        plain,
        _lock: lock,
        draft: None,
        buffer: Vec::new(),
        bytes: 0,
        done: Vec::new(),
        has_ended: false,
    };
    Ok((Box::new(load), Opened { trail: Uuid::new_v4(), is_new: true, last_commit: None, memos: Vec::new() }))
}

impl TextLoad {
    fn begin_table(&mut self, table: &Arc<TableDef>) -> Result {
        let path = table_file(&self.path, self.format, &table.name, self.has_several);
        let file = home::append_private(&draft_of(&path))?;
        self.draft = Some(Draft {
            path,
            file,
            table: Arc::clone(table),
            profile: Profile::new(table),
            position: Position::NONE,
        });
        Ok(())
    }

    fn end_table(&mut self) -> Result {
        self.flush()?;
        let Draft { path, file, table, profile, position } = self.draft.take().ok_or(trail::Malformed)?;
        let bytes = file.sync_data().and_then(|()| file.metadata()).map_err(home::Error::at(&path))?.len();
        // Plain text has all its tables in one file.
        self.done.pop_if(|(last, _)| *last == path);
        self.done
            .push((path, self.plain.is_none().then(|| profile.text(&table, self.format, position, bytes))));
        Ok(())
    }
}

impl Output for TextLoad {
    #[inline]
    fn write(&mut self, record: &Record<'_>) -> Result {
        if let Some(layout) = &mut self.plain {
            layout.write(record, &mut self.buffer)?;
        }
        match (record, &mut self.draft) {
            (Record::Insert { after, .. }, Some(draft)) if self.plain.is_none() => {
                delimited::write_row(self.format, after, &mut draft.profile, &mut self.buffer)
                    .map_err(|cause| unwritable(&draft.table, after, cause))?
            }
            (Record::Table(table), _) => self.begin_table(table)?,
            (Record::Begin { position, .. }, Some(draft)) => draft.position = *position,
            (Record::Commit { .. }, _) => self.end_table()?,
            (Record::End, _) => self.has_ended = true,
            _ => {}
        }
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result {
        if let Some(Draft { path, file, .. }) = &mut self.draft {
            file.write_all(&self.buffer).map_err(home::Error::at(path))?;
            self.bytes += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<Place> {
        if self.has_ended {
            for (path, profile) in std::mem::take(&mut self.done) {
                fs::rename(draft_of(&path), &path).map_err(home::Error::at(&path))?;
                profile.map_or(Ok(()), |text| home::write_private(&profile::file_of(&path), text))?;
            }
            let directory = trail::Location::File(self.path.clone()).directory().to_owned();
            File::open(&directory)
                .and_then(|directory| directory.sync_all())
                .map_err(home::Error::at(&directory))?;
        }
        Ok(Place { sequence: 0, offset: self.bytes })
    }

    fn roll_over(&mut self) -> Result {
        Ok(())
    }
}

/// Drafts that will never get their names hold rows, and may be large.
impl Drop for TextLoad {
    fn drop(&mut self) {
        let paths = self.done.iter().map(|(path, _)| path).chain(self.draft.iter().map(|draft| &draft.path));
        paths.for_each(|path| drop(home::remove(&draft_of(path))));
    }
}
