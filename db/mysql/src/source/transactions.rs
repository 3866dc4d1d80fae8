//! Cuts the log into transactions, and lets through only what has committed.
//!
//! A commit's position is one past the start of its GTID event, and a snapshot's is the place in the log that it
//! reaches. So a commit is at or below such a position exactly when it lies before that place.

use std::collections::HashMap;
use std::path::PathBuf;

use db::{Error, RecordSink, Result};
use trail::{Position, Record};

use super::emitter::Emitter;
use super::spool::Spool;
use crate::binlog::statement::{Act, Query, Statement};
use crate::binlog::{COPY_AFRESH, Event, Place, Rows, kind, malformed, unpack};
use crate::wire::Reader;

const STANDALONE: u8 = 1;
const PREPARED_XA: u8 = 64;

/// A place at which reading can resume, and how to tell that the log is still the one that was read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    pub place: Place,
    /// When its file was begun.
    pub birth: u32,
    /// A checksum of the GTID event that is there, or zero.
    pub mark: u32,
}

impl Anchor {
    /// A stored format.
    pub fn bytes(self) -> Vec<u8> {
        [&self.place.0.to_le_bytes()[..], &self.birth.to_le_bytes(), &self.mark.to_le_bytes()].concat()
    }

    pub fn of(bytes: &[u8]) -> Option<Anchor> {
        let mut rest = Reader(bytes);
        Some(Anchor {
            place: Place(rest.little(8)?),
            birth: rest.little(4)? as u32,
            mark: rest.little(4)? as u32,
        })
    }
}

pub fn mark_of(event: &Event<'_>) -> u32 {
    let mut sum = crc32fast::Hasher::new_with_initial(event.time ^ event.server);
    sum.update(event.body);
    sum.finalize() | 1
}

/// The events from one GTID to the next.
struct Group {
    start: Place,
    /// Whether it goes on to an event that ends it. Otherwise it is one statement.
    is_framed: bool,
    /// Whether the trail has it already.
    is_known: bool,
    /// Its events since they became liable to be undone, and its length at each savepoint.
    spool: Option<Spool>,
    savepoints: HashMap<String, u64>,
    /// Where it ended, once it has.
    end: Option<Place>,
}

pub struct Transactions {
    pub emitter: Emitter,
    spill_directory: PathBuf,
    group: Option<Group>,
    /// Every commit up to here has been emitted.
    pub passed: Position,
    anchor: Anchor,
    /// XA transactions that are in the log, and have been neither committed nor rolled back.
    prepared: HashMap<String, (Anchor, Spool)>,
}

impl Transactions {
    pub fn new(emitter: Emitter, spill_directory: PathBuf, passed: Position, anchor: Anchor) -> Transactions {
        Transactions { emitter, spill_directory, group: None, passed, anchor, prepared: HashMap::new() }
    }

    /// Where a new start reads from, to come to all that has not been emitted.
    pub fn restart(&self) -> Vec<u8> {
        self.prepared.values().map(|prepared| prepared.0).fold(self.anchor, Anchor::min).bytes()
    }

    /// The start of the transaction that is being read.
    pub fn current(&self) -> Option<Place> {
        self.group.as_ref().map(|group| group.start)
    }

    pub fn take(&mut self, event: Event<'_>, sink: RecordSink<'_>) -> Result {
        match event.kind {
            _ if event.kind == kind::TABLE_MAP || Rows::form(event.kind).is_some() => {
                let group = self.group.as_mut().ok_or_else(malformed)?;
                match &mut group.spool {
                    Some(spool) => spool.push(event.kind, event.body),
                    None if group.is_known => Ok(()),
                    None => self.emitter.event(event.kind, event.body, sink),
                }
            }
            kind::GTID | kind::NO_GTID | kind::TAGGED_GTID | kind::MARIADB_GTID => self.open(&event),
            kind::COMMIT => self.commit(event.end, sink),
            kind::QUERY | kind::COMPRESSED_QUERY | kind::LOAD => self.query(&event, sink),
            kind::PAYLOAD => unpack(event, &mut |inner| if inner.kind == kind::PAYLOAD { Err(malformed()) } else { self.take(inner, sink) }),
            kind::XA_PREPARE => self.prepare(&event, sink),
            kind::ROTATE | kind::FORMAT if self.group.is_some() => Err(cut_short()),
            kind::FORMAT => {
                self.anchor = Anchor { place: event.end, birth: event.time, mark: 0 };
                self.passed = self.passed.max(event.end.position());
                Ok(())
            }
            _ if event.kind == kind::ROTATE || kind::HEARTBEATS.contains(&event.kind) => Ok(()),
            _ if kind::INERT.contains(&event.kind) => {
                if self.group.is_none() {
                    self.passed = self.passed.max(event.end.position());
                }
                Ok(())
            }
            kind::INCIDENT => Err(Error::fatal("the server says that changes are missing from its log").with_hint(COPY_AFRESH)),
            other => Err(Error::fatal(format!("the log has an event of type {other}, which Trailgate does not know"))
                .with_hint("it may hold changes, so it cannot be passed over; use a Trailgate that knows this server's version")),
        }
    }

    fn open(&mut self, event: &Event<'_>) -> Result {
        if self.group.is_some() {
            return Err(cut_short());
        }
        let flags = if event.kind == kind::MARIADB_GTID {
            *event.body.get(12).ok_or_else(malformed)?
        } else {
            STANDALONE
        };
        let position = Position::new(event.start.0 + 1);
        // The server takes only 32 bits for an offset to start from.
        if u32::try_from(event.start.offset()).is_ok() {
            self.anchor = Anchor { place: event.start, mark: mark_of(event), ..self.anchor };
        }
        let exact = event.body.get(42..).filter(|_| matches!(event.kind, kind::GTID | kind::NO_GTID));
        let micros = exact.and_then(|rest| Reader(rest).little(7)).map(|micros| micros & !(1 << 55));
        self.emitter.open(position, micros.unwrap_or(u64::from(event.time) * 1_000_000) as i64);
        self.group = Some(Group {
            start: event.start,
            is_framed: flags & STANDALONE == 0,
            is_known: position <= self.passed,
            spool: (flags & PREPARED_XA != 0).then(|| Spool::new(&self.spill_directory)),
            savepoints: HashMap::new(),
            end: None,
        });
        Ok(())
    }

    fn query(&mut self, event: &Event<'_>, sink: RecordSink<'_>) -> Result {
        let Emitter { charsets, tracker, .. } = &mut self.emitter;
        let (query, group) = (
            Query::parse(event, charsets, &mut tracker.catalog)?,
            self.group.as_mut().ok_or_else(malformed)?,
        );
        let config = &tracker.catalog.config;
        let new_spool = || Spool::new(&self.spill_directory);
        match query.statement() {
            Statement::Begin => group.is_framed = true,
            Statement::XaStart => (group.is_framed, group.spool) = (true, Some(new_spool())),
            Statement::Commit => return self.commit(event.end, sink),
            Statement::Rollback => {
                (group.spool, group.is_framed) = (None, false);
                self.emitter.doubt_touched()?;
            }
            Statement::Savepoint(name) => {
                group.savepoints.extend([(name, group.spool.get_or_insert_with(new_spool).length())])
            }
            // A savepoint that was set before the first change is not logged.
            Statement::RollbackTo(name) => match group.savepoints.get(&name).zip(group.spool.as_mut()) {
                Some((&length, spool)) => spool.cut(length)?,
                None => {
                    group.spool.as_mut().map_or(Ok(()), |spool| spool.cut(0))?;
                    self.emitter.doubt_touched()?;
                }
            },
            Statement::XaEnd(name, commits) => {
                group.spool = self.prepared.remove(&name).map(|prepared| prepared.1).filter(|_| commits);
                if commits && group.spool.is_none() && !group.is_known {
                    let reason = "an XA transaction has committed that was prepared before the capture began";
                    tracker.all(None).iter().for_each(|table| tracker.doubt(table, reason));
                }
                group.is_framed = false;
            }
            _ if group.is_known => {}
            Statement::Tables(acts) => {
                acts.iter().try_for_each(|(table, act)| self.emitter.act(table, act, sink))?
            }
            Statement::DropDatabase(schema) => tracker
                .all(Some(&schema))
                .iter()
                .try_for_each(|table| self.emitter.act(table, &Act::Drop, sink))?,
            Statement::Write if !query.stays_apart(&config.databases(), &config.unrelated()) => {
                return Err(Error::fatal(format!(
                    "a session's {} in database `{}` was logged as a statement, without its rows",
                    query.verb(), query.schema
                ))
                .with_hint(format!("if no trigger, view or routine of the database that it wrote reaches the source's tables, add ?unrelated=DATABASE to the source's URL; \
                     otherwise have every session use binlog_format = ROW, then {COPY_AFRESH}")));
            }
            Statement::Write | Statement::Inert => {}
        }
        if group.is_framed { Ok(()) } else { self.commit(event.end, sink) }
    }

    fn prepare(&mut self, event: &Event<'_>, sink: RecordSink<'_>) -> Result {
        let parts = || {
            let mut rest = Reader(event.body);
            let (is_one_phase, format, first, second) =
                (rest.byte()? != 0, rest.little(4)?, rest.little(4)?, rest.little(4)?);
            let [first, second] = [rest.take(first as usize)?, rest.take(second as usize)?].map(hex::encode);
            Some((is_one_phase, format!("x'{first}',x'{second}',{format}")))
        };
        let (is_one_phase, name) = parts().ok_or_else(malformed)?;
        if !is_one_phase {
            let spool = self.group.as_mut().and_then(|group| group.spool.take()).ok_or_else(malformed)?;
            self.prepared.insert(name, (self.anchor, spool));
        }
        self.commit(event.end, sink)
    }

    fn commit(&mut self, end: Place, sink: RecordSink<'_>) -> Result {
        let group = self.group.as_mut().ok_or_else(malformed)?;
        if let Some(spool) = group.spool.take().filter(|_| !group.is_known) {
            spool.replay(|kind, body| self.emitter.event(kind, body, sink))?;
        }
        group.end = Some(end);
        if self.emitter.tracker.has_drifted { self.emitter.begin(sink) } else { self.finish(sink) }
    }

    /// Whether a transaction lacks only its commit, which waits for the next poll so that its drifts get into it.
    pub fn is_ending(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.end.is_some())
    }

    pub fn finish(&mut self, sink: RecordSink<'_>) -> Result {
        let Some(Group { start, end: Some(end), .. }) = self.group.take_if(|group| group.end.is_some())
        else {
            return Ok(());
        };
        (self.passed, self.emitter.tracker.has_drifted) = (self.passed.max(end.position()), false);
        match self.emitter.has_begun() {
            true => sink(&Record::Commit { position: Position::new(start.0 + 1), restart: &self.restart() }),
            false => Ok(()),
        }
    }
}

fn cut_short() -> Error {
    Error::fatal("a transaction in the log has no end").with_hint(COPY_AFRESH)
}
