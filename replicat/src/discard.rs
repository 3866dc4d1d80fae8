//! Changes that were refused or skipped: the message that names one, and the file that holds its values.

use std::io::Write;
use std::path::PathBuf;

use db::sql::list;
use db::{Error, Result};
use home::Home;
use trail::{Cells, Column, Record, Value};

use crate::batcher::Commit;
use crate::changes::{Change, Changes, Op};
use crate::lane::Lane;

pub struct Discard {
    path: PathBuf,
    max_bytes: u64,
}

/// A row's columns and values, without those that are absent.
type Named<'a> = Vec<(&'a Column, Value<'a>)>;

fn named<'a>(columns: impl Iterator<Item = &'a Column>, row: &'a [u8]) -> Named<'a> {
    let mut cells = Cells::new(row);
    columns
        .zip(std::iter::from_fn(|| cells.value().ok()))
        .filter(|(_, value)| *value != Value::Absent)
        .collect()
}

/// What a message and a discard entry say of a change.
struct Entry<'a> {
    lane: &'a Lane,
    verb: &'static str,
    key: Named<'a>,
    values: Named<'a>,
}

impl<'a> Entry<'a> {
    fn of_change(changes: &'a Changes, change: &Change) -> Self {
        let lane = &**changes.lane(change);
        let columns = || lane.map.target_columns.iter().map(|&index| &lane.table.def.columns[index]);
        let key_columns =
            columns().zip(&lane.is_key).filter_map(|(column, &is_key)| is_key.then_some(column));
        let verb = match change.op {
            Op::Insert => "insert",
            Op::Update | Op::Move => "update",
            Op::Delete => "delete",
            Op::Truncate => "truncate",
        };
        Entry {
            lane,
            verb,
            key: named(key_columns, changes.cells(change.old_key)),
            values: named(columns(), changes.cells(change.row)),
        }
    }

    fn of_record(lane: &'a Lane, record: &Record<'a>) -> Self {
        let (verb, row) = match *record {
            Record::Insert { after, .. } => ("insert", after),
            Record::Update { after, .. } => ("update", after),
            Record::Delete { before, .. } => ("delete", before),
            _ => ("truncate", &[][..]),
        };
        let values = named(lane.source.columns.iter(), row);
        let key_columns: Vec<&Column> = lane
            .map
            .source_columns
            .iter()
            .zip(&lane.is_key)
            .filter(|(_, is_key)| **is_key)
            .map(|(&index, _)| &lane.source.columns[index])
            .collect();
        Entry {
            lane,
            verb,
            key: values.iter().filter(|(column, _)| key_columns.contains(column)).copied().collect(),
            values,
        }
    }

    fn title(&self) -> String {
        let key = list(self.key.iter().map(|(column, value)| format!("{} = {value}", column.name)));
        format!(
            "{} on {}{}",
            self.verb,
            self.lane.table.def.name,
            if key.is_empty() { key } else { format!(" ({key})") }
        )
    }
}

impl Discard {
    pub fn new(settings: &params::Replicat, home: &Home) -> Result<Discard> {
        let file = settings.discard_file.clone().unwrap_or_default();
        let path = file.path.map_or_else(|| home.discard_file(&settings.group), |path| home.resolve(path));
        if file.purge {
            home::append_private(&path)?.set_len(0).map_err(home::Error::at(&path))?;
        }
        Ok(Discard { path, max_bytes: file.max_bytes })
    }

    fn write(&self, entry: &Entry<'_>, heading: &str) -> Result {
        let mut text = format!("{} {heading}\n", jiff::Timestamp::now().strftime("%FT%TZ"));
        text.extend(entry.values.iter().map(|(column, value)| format!("  {} = {value:#}\n", column.name)));
        let mut file = home::append_private(&self.path)?;
        if file.metadata().map_err(home::Error::at(&self.path))?.len() + text.len() as u64 > self.max_bytes {
            return Err(Error::fatal(format!("the discard file {} is full", self.path.display()))
                .with_hint("move it away, or raise its MEGABYTES"));
        }
        Ok(file.write_all(text.as_bytes()).map_err(home::Error::at(&self.path))?)
    }

    /// The error that stops the replicat. The change stays in the trail, so that error matters more
    /// than one from the discard file.
    fn refuse(&self, entry: &Entry<'_>, at: &Commit, error: Error) -> Error {
        let error = error.at(format!("{} at position {} ({})", entry.title(), at.position, at.place));
        match self.write(entry, &error.to_string()) {
            Ok(()) => error,
            Err(unwritten) => {
                let hint = format!(
                    "{} (its values were not saved: {unwritten})",
                    error.hint().unwrap_or("start again")
                );
                error.with_hint(hint)
            }
        }
    }

    pub fn refuse_change(&self, changes: &Changes, change: &Change, at: &Commit, error: Error) -> Error {
        self.refuse(&Entry::of_change(changes, change), at, error)
    }

    pub fn refuse_record(&self, lane: &Lane, record: &Record<'_>, at: &Commit, error: Error) -> Error {
        self.refuse(&Entry::of_record(lane, record), at, error)
    }

    pub fn note_skipped(&self, changes: &Changes, change: &Change) -> Result {
        let entry = Entry::of_change(changes, change);
        self.write(
            &entry,
            &format!(
                "{}: skipped, as the target has no such row and the trail lacks some of its values",
                entry.title()
            ),
        )
    }
}
