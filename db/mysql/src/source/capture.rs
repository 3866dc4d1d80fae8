//! Follows the log as a replica does. The server keeps nothing for it, so each start makes sure that the log
//! still has the transaction at which the trail ends, under the same GTID.

use db::{Capture, CaptureSpec, Error, RecordSink, Result, Tracker};
use home::LogBegin;
use trail::{LastCommit, Position};

use super::emitter::Emitter;
use super::tracker::MySqlTracker;
use super::transactions::{Anchor, Transactions, mark_of};
use super::{MySqlSource, Tick};
use crate::binlog::{COPY_AFRESH, Log, Place, Stream, kind};
use crate::wire::Connection;

pub struct MySqlCapture {
    stream: Stream,
    transactions: Transactions,
    log: Log,
    tick: Tick,
}

fn refuse_options(capture: &CaptureSpec, is_new: bool) -> Result {
    let asks = [
        (is_new && capture.log.begin != LogBegin::Now, "a BEGIN in the past"),
        (!capture.log.excluded_users.is_empty(), "EXCLUDEUSER"),
        (capture.log.record_file.is_some(), "RECORDFILE"),
        (capture.log.has_row_ids, "ROWID"),
        (capture.publication.is_some(), "a publication"),
    ];
    asks.iter().find(|ask| ask.0).map_or(Ok(()), |(_, what)| {
        Err(Error::fatal(format!("{what} is not for MySQL"))
            .with_hint("do without it; a capture here can only BEGIN NOW, before the tables are loaded"))
    })
}

fn gap(cause: String) -> Error {
    Error::fatal(format!("{cause}, so changes would be lost")).with_hint(COPY_AFRESH)
}

fn check_for_gap(catalog: &mut Connection, log: &Log, anchor: Anchor, passed: Place) -> Result {
    let oldest =
        catalog.query("SHOW BINARY LOGS")?.first().map_or(Ok(log.end), |[file]| Place::new(file, 0))?;
    match () {
        () if anchor.place < oldest => Err(gap(format!(
            "the trail needs the log from {}, and the server has purged all before {}",
            log.show(anchor.place),
            log.file_name(oldest)
        ))),
        () if passed > log.end => Err(gap(format!(
            "the trail ends at {}, but the server's log at {}",
            log.show(passed),
            log.show(log.end)
        ))),
        () => Ok(()),
    }
}

/// The next event that `accept` has an answer for.
fn first<T>(
    stream: &mut Stream,
    mut accept: impl FnMut(crate::binlog::Event<'_>) -> Result<Option<T>>,
) -> Result<T> {
    loop {
        while !stream.has_event() {
            stream.wait()?;
        }
        if let Some(answer) = accept(stream.take()?)? {
            return Ok(answer);
        }
    }
}

impl MySqlCapture {
    pub fn start(
        MySqlSource(mut catalog, tick): MySqlSource,
        spec: &CaptureSpec,
        from: Option<&LastCommit>,
    ) -> Result<Self> {
        refuse_options(spec, from.is_none())?;
        let log = Log::of(&mut catalog)?;
        let known = from.map(|commit| Anchor::of(&commit.restart).ok_or(trail::Malformed)).transpose()?;
        let place = match known.zip(from) {
            Some((anchor, commit)) => check_for_gap(&mut catalog, &log, anchor, Place(commit.position.major))
                .map(|()| anchor.place)?,
            // A snapshot that is taken next must not lie before this.
            None if catalog.is_mariadb => Log::visible(&mut catalog)?.unwrap_or(log.end),
            None => log.end,
        };
        let mut stream = Stream::open(&catalog.config, &log, place)?;
        let birth = first(&mut stream, |event| Ok((event.kind == kind::FORMAT).then_some(event.time)))?;
        let (anchor, emitter) = (
            known.unwrap_or(Anchor { place, birth, mark: 0 }),
            Emitter::new(MySqlTracker::new(catalog, spec)?)?,
        );
        let spill_directory = spec.log.spill_directory.clone().unwrap_or_else(std::env::temp_dir);
        let passed = from.map_or(place.position(), |commit| commit.position);
        let mut transactions = Transactions::new(emitter, spill_directory, passed, anchor);
        let is_same = anchor.birth == birth
            && (anchor.mark == 0
                || first(&mut stream, |event| {
                    match event.end > place || kind::HEARTBEATS.contains(&event.kind) {
                        true if mark_of(&event) == anchor.mark => {
                            transactions.take(event, &mut |_| Ok(())).map(|()| Some(true))
                        }
                        is_due => Ok(is_due.then_some(false)),
                    }
                })?);
        if !is_same {
            let cause = format!(
                "{} is not what it was when the trail was written: the server was reset, restored or replaced",
                log.show(place)
            );
            return Err(gap(cause));
        }
        Ok(MySqlCapture { stream, transactions, log, tick })
    }
}

impl Capture for MySqlCapture {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        let MySqlCapture { stream, transactions, log, .. } = self;
        if transactions.is_ending() {
            return transactions.finish(sink);
        }
        if !stream.has_event() {
            stream.wait()?;
        }
        while stream.has_event() && !transactions.is_ending() {
            let event = stream.take()?;
            let place = transactions.current().unwrap_or(event.start);
            transactions.take(event, sink).map_err(|error| match error.class() {
                db::Class::Fatal => error.at(log.show(place)),
                _ => error,
            })?;
        }
        Ok(())
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        self.transactions.current().is_none().then(|| (self.transactions.passed, self.transactions.restart()))
    }

    /// Nothing is written to an idle source for the sake of a new position: the minor part counts on instead.
    fn present(&mut self) -> Result<Position> {
        let end = Log::of(&mut self.transactions.emitter.tracker.catalog)?.end.position();
        let passed = &mut self.transactions.passed;
        if end <= *passed {
            passed.minor += 1;
            *home::lock(&self.tick) = *passed;
        }
        Ok(end.max(*passed))
    }

    fn tracker(&mut self) -> &mut dyn Tracker {
        &mut self.transactions.emitter.tracker
    }

    fn acknowledge(&mut self, _: &LastCommit) -> Result {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result {
        Ok(())
    }
}
