//! Writes snapshots into the trail, a run of rows at the end of each transaction.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use db::{Class, Database, Error, Profile, RecordSink, Result, Tracker};
use trail::{Event, Position, Record, TableId, TableName};

use super::Warden;
use super::memory::{Entry, Standing};
use super::reading::{MOST_PIECES, Piece, Reading, furnish};

/// A table may be altered or dropped just as it is opened. One that fails more often has a fault.
const MOST_FAILURES: u32 = 3;

pub struct Copying {
    database: Arc<dyn Database>,
    spool: Option<PathBuf>,
    /// Each as it was before its snapshot. The first is being read.
    tables: VecDeque<Profile>,
    /// It starts once the suspensions are written.
    reading: Option<Reading>,
    next: Option<Piece>,
    /// That of the first table's snapshot.
    position: Position,
}

impl Copying {
    pub fn new(database: Arc<dyn Database>, tables: Vec<Profile>, spool: Option<PathBuf>) -> Copying {
        Copying {
            database,
            spool,
            tables: tables.into(),
            reading: None,
            next: None,
            position: Position::NONE,
        }
    }

    pub fn table(&self) -> Option<&TableName> {
        self.tables.front().map(|profile| &profile.def.name)
    }

    pub fn has(&self, table: TableId) -> bool {
        self.tables.iter().any(|profile| profile.def.id == table)
    }

    /// Whether there is anything to write or to finish.
    pub fn has_news(&mut self) -> bool {
        if self.next.is_none() {
            self.next = self.reading.as_ref().and_then(|reading| reading.pieces.try_recv().ok());
        }
        self.next.is_some()
    }

    /// Ends the transaction at `position` with the rows that are waiting. They wait until the stream has
    /// reached their snapshot, so that the table has one definition from the first to the last.
    pub fn write(&mut self, position: Position, sink: RecordSink<'_>) -> Result {
        let Some(table) = self.tables.front().map(|profile| profile.def.id) else { return Ok(()) };
        self.reading.get_or_insert_with(|| {
            let names = self.tables.iter().map(|profile| profile.def.name.clone()).collect();
            Reading::start(Arc::clone(&self.database), names, self.spool.clone())
        });
        let mut pieces = 0;
        while pieces < MOST_PIECES && self.has_news() {
            match self.next.take() {
                Some(Piece::Opened(def, _)) if def.id != table => {
                    self.next = Some(Piece::Failed(Error::fatal(format!(
                        "{} was replaced as it was opened",
                        def.name
                    ))));
                }
                Some(Piece::Opened(def, snapshot)) if snapshot <= position => {
                    self.position = snapshot;
                    sink(&Record::Table(Arc::new(def)))?;
                }
                Some(Piece::Rows(rows)) => {
                    if pieces == 0 {
                        sink(&Record::Load { table })?;
                    }
                    let mut rest = rows.as_slice();
                    while !rest.is_empty() {
                        sink(&Record::decode(&mut rest)?)?;
                    }
                    pieces += 1;
                }
                other => {
                    self.next = other;
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Warden {
    /// Completes a table whose rows are all written, if it has not been altered since before its snapshot.
    /// Otherwise it is still awaited, and the next review begins again.
    pub(super) fn finish_copy(&mut self, tracker: &mut dyn Tracker) -> Result {
        let Some(copying) = &mut self.copying else { return Ok(()) };
        let Some(last) = copying.next.take_if(|piece| matches!(piece, Piece::Ended | Piece::Failed(_)))
        else {
            return Ok(());
        };
        let (profile, position) = (copying.tables.pop_front().ok_or(trail::Malformed)?, copying.position);
        let (table, name) = (profile.def.id, &profile.def.name);
        let entry = self.memory.get(table).filter(|entry| entry.standing != Standing::Gone);
        match (last, entry) {
            (Piece::Failed(error), _) => {
                let failures = self.failures.entry(table).or_default();
                *failures += 1;
                if *failures == MOST_FAILURES || error.class() == Class::Retry {
                    return Err(error);
                }
                self.copying = None;
                return Ok(());
            }
            (_, Some(entry)) => {
                let mut alteration = Box::new(entry.alteration(&profile, self.database.engine()));
                furnish(&mut alteration, &mut *self.database.source()?, true)?;
                if tracker.admit(std::slice::from_ref(name))?.first() == Some(&profile) {
                    tracker.track(&profile)?;
                    self.failures.remove(&table);
                    self.memory.tell(table, Event::Reloaded { position, alteration });
                    self.memory.set(Entry { profile, standing: Standing::Followed });
                }
            }
            (_, None) => {}
        }
        copying.reading.iter().for_each(Reading::go_on);
        self.copying.take_if(|copying| copying.tables.is_empty());
        Ok(())
    }
}
