//! Places in the log. As a position, offset 1234 of file 7 is 7000000001234.

use db::{Error, Result};
use trail::Position;

use crate::wire::{Connection, garbled, number};

const FILE: u64 = 1_000_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub u64);

impl Place {
    pub fn new(file: &str, offset: u64) -> Result<Place> {
        let sequence: u64 = number(file.rsplit_once('.').ok_or_else(garbled)?.1)?;
        let place =
            sequence.checked_mul(FILE).filter(|_| offset < FILE).and_then(|start| start.checked_add(offset));
        place.map(Place).ok_or_else(|| Error::fatal(format!("the number of the log file {file} is too high")))
    }

    pub fn file(self) -> u64 {
        self.0 / FILE
    }

    pub fn offset(self) -> u64 {
        self.0 % FILE
    }

    /// The next place whose offset ends in these 32 bits, which is all that an event says of it.
    pub fn advanced_to(self, low: u32) -> Place {
        Place(self.0 + u64::from(low.wrapping_sub(self.offset() as u32)))
    }

    pub fn position(self) -> Position {
        Position::new(self.0)
    }
}

/// A server's log as it is at one moment.
pub struct Log {
    /// What its files' names start with.
    stem: String,
    pub end: Place,
    /// The only databases that it records, and those that it leaves out, with commas between them.
    filters: [String; 2],
}

impl Log {
    /// `None` if the server keeps none.
    pub fn find(connection: &mut Connection) -> Result<Option<Log>> {
        let is_renamed = !connection.is_mariadb && connection.is_at_least([8, 2, 0]);
        let sql = if is_renamed { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" };
        let Some([file, offset, filters @ ..]) = connection.query::<4>(sql)?.pop() else { return Ok(None) };
        let stem = file.rsplit_once('.').ok_or_else(garbled)?.0.into();
        Ok(Some(Log { stem, end: Place::new(&file, number(&offset)?)?, filters }))
    }

    pub fn of(connection: &mut Connection) -> Result<Log> {
        Log::find(connection)?.ok_or_else(|| {
            Error::fatal("the server keeps no binary log")
                .with_hint("set log_bin in its configuration, and restart it")
        })
    }

    /// MariaDB's place for what this session can see. Its log may have commits that are not visible yet.
    pub fn visible(connection: &mut Connection) -> Result<Option<Place>> {
        let status = connection.query::<2>("SHOW STATUS LIKE 'binlog\\_snapshot\\_%'")?;
        let value = |part| status.iter().find(|[name, _]| name.ends_with(part)).map(|[_, value]| value);
        let found = value("file").filter(|file| !file.is_empty()).zip(value("position"));
        found.map(|(file, offset)| Place::new(file, number(offset)?)).transpose()
    }

    pub fn covers(&self, schema: &str) -> bool {
        let [is_kept, is_ignored] =
            self.filters.each_ref().map(|names| names.split(',').any(|name| name == schema));
        if self.filters[0].is_empty() { !is_ignored } else { is_kept }
    }

    pub fn file_name(&self, place: Place) -> String {
        format!("{}.{:06}", self.stem, place.file())
    }

    pub fn show(&self, place: Place) -> String {
        format!("{}:{}", self.file_name(place), place.offset())
    }
}
