//! Streams a replication slot.
//!
//! A commit's position is one past the start of its commit record, and a snapshot's or a keep-alive's
//! is the place in the log that it reaches. So a commit is at or below such a position exactly when it
//! lies before that place, even if it starts right there.

use std::time::{Duration, Instant};

use bytes::{Buf, BufMut};
use db::sql::{identifier, literal};
use db::{Capture, CaptureSpec, Error, RecordSink, Result, Tracker};
use trail::{LastCommit, Position};

use super::pgoutput::Decoder;
use super::tracker::PostgresTracker;
use super::{PostgresSource, attachment};
use crate::wire::{Connection, from_server, garbled, lsn, lsn_text};

const IDLE_WAIT: Duration = Duration::from_millis(100);
const STATUS_EVERY: Duration = Duration::from_secs(10);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

/// The server sends each message on its own, and a TCP packet for each costs it more than decoding does.
/// While there is a backlog we let them pile up until the window closes and its kernel joins them.
const BACKLOG_PAUSE: Duration = Duration::from_millis(20);
/// A read this large shows that enough has piled up already.
const AMPLE_BYTES: usize = 256 << 10;

/// A transaction that outgrows this memory is spilled by the server, with a write and two reads for each
/// row. We ask for up to 256 MB where its shared buffers show that it has that to spare.
const DECODING_MEMORY: &str = "
    SELECT set_config('logical_decoding_work_mem', (greatest(pg_size_bytes(current_setting('logical_decoding_work_mem')),
                      least(pg_size_bytes(current_setting('shared_buffers')) / 2, pg_size_bytes('256MB'))) / 1024)::text, false)";

pub struct PostgresCapture {
    stream: Connection,
    decoder: Decoder,
    acknowledged: u64,
    last_status: Instant,
    should_pause: bool,
}

fn restart_lsn(commit: &LastCommit) -> Result<u64> {
    Ok(u64::from_be_bytes(commit.restart.as_slice().try_into().map_err(|_| trail::Malformed)?))
}

/// Makes sure that the slot still holds everything after `wanted`.
fn check_for_gap(connection: &mut Connection, slot: &str, wanted: u64) -> Result {
    let gap = |cause: String| {
        Err(Error::fatal(format!("{cause}, so changes would be lost")).with_hint(
            "copy the tables afresh: run `trailgate detach`, then load them again (`replicate --replace`)",
        ))
    };
    let sql = "SELECT confirmed_flush_lsn, wal_status, pg_current_wal_lsn() FROM pg_replication_slots WHERE slot_name = $1";
    match connection.query(sql, &[slot])?.pop() {
        Some([_, status, _]) if status == "lost" => {
            gap(format!("the server has removed log that slot {slot} needs"))
        }
        None => gap(format!("replication slot {slot} is gone")),
        Some([confirmed, _, end]) if !(lsn(&confirmed)?..=lsn(&end)?).contains(&wanted) => {
            gap(format!("the trail ends at {}, but slot {slot} holds {confirmed} to {end}", lsn_text(wanted)))
        }
        Some(_) => Ok(()),
    }
}

impl PostgresCapture {
    pub fn start(source: PostgresSource, capture: &CaptureSpec, from: Option<&LastCommit>) -> Result<Self> {
        let PostgresSource { mut connection, config } = source;
        let slot = attachment::slot_name(&mut connection, &capture.name)?;
        let mut stream = Connection::open_for_replication(&config)?;
        let start = from.map(restart_lsn).transpose()?;
        match start {
            Some(wanted) => check_for_gap(&mut connection, &slot, wanted)?,
            // A first start that was killed may have left its slot.
            None => drop(attachment::drop_slot(&mut connection, &slot)?),
        }
        // The publication comes first: decoding reads it as of each change.
        let publication = attachment::publish(&mut connection, capture)?;
        let start = match start {
            Some(start) => start,
            None => {
                let create = format!("CREATE_REPLICATION_SLOT {slot} LOGICAL pgoutput NOEXPORT_SNAPSHOT");
                let [_, point, _, _] = stream.command(&create)?.pop().ok_or_else(garbled)?;
                lsn(&point)?
            }
        };
        let options = format!("proto_version '1', publication_names {}", literal(&identifier(&publication)));
        let command = format!("START_REPLICATION SLOT {slot} LOGICAL {} ({options})", lsn_text(start));
        stream.command::<1>(DECODING_MEMORY)?;
        attachment::when_slot_is_free(|| stream.command::<0>(&command))?;
        stream.set_read_timeout(Some(IDLE_WAIT))?;
        let decoder = Decoder::new(PostgresTracker::new(connection, capture, publication)?, start);
        Ok(PostgresCapture {
            stream,
            decoder,
            acknowledged: start,
            last_status: Instant::now(),
            should_pause: false,
        })
    }

    /// Tells the server what has been read, and what it may forget.
    fn send_status(&mut self) -> Result {
        self.stream.send(b'd', |out| {
            out.put_u8(b'r');
            [self.decoder.restart, self.acknowledged, self.acknowledged, 0]
                .into_iter()
                .for_each(|field| out.put_u64(field));
            out.put_u8(0);
            Ok(())
        })?;
        self.last_status = Instant::now();
        self.stream.flush()
    }
}

impl Capture for PostgresCapture {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        if self.should_pause {
            std::thread::sleep(BACKLOG_PAUSE);
        }
        if !self.stream.has_message() {
            self.stream.fill()?;
        }
        let is_ample = self.stream.fill_without_waiting(AMPLE_BYTES)?;
        let (mut must_reply, mut sent_at) = (self.last_status.elapsed() >= STATUS_EVERY, None);
        while self.stream.has_message() {
            match self.stream.take_message() {
                (b'd', [b'w', data @ ..]) if data.len() > 24 => {
                    sent_at = Some((&data[16..]).get_i64());
                    self.decoder.decode(&data[24..], sink)?;
                }
                (b'd', [b'k', data @ ..]) if data.len() == 17 => {
                    self.decoder.note_progress((&data[..]).get_u64());
                    must_reply |= data[16] != 0;
                }
                (b'E', body) => return Err(from_server(body)),
                (b'N' | b'S', _) => {}
                (b'c' | b'C', _) => {
                    return Err(Error::new(db::Class::Retry, "the source is shutting down")
                        .with_hint("start again once it is back; nothing is lost"));
                }
                _ => return Err(garbled()),
            }
        }
        self.should_pause =
            !is_ample && self.stream.is_over_tcp() && sent_at.is_some_and(|now| self.decoder.is_behind(now));
        self.decoder.tracker.settle(self.decoder.restart)?;
        if must_reply { self.send_status() } else { Ok(()) }
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        let restart = self.decoder.restart;
        self.decoder
            .is_between_transactions()
            .then(|| (Position::new(restart), restart.to_be_bytes().to_vec()))
    }

    fn present(&mut self) -> Result<Position> {
        self.decoder.tracker.present().map(Position::new)
    }

    fn tracker(&mut self) -> &mut dyn Tracker {
        &mut self.decoder.tracker
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result {
        self.acknowledged = restart_lsn(commit)?;
        self.send_status()
    }

    fn close(mut self: Box<Self>) -> Result {
        self.stream.say_goodbye()?;
        let start = Instant::now();
        while start.elapsed() < CLOSE_PATIENCE && self.stream.fill().is_ok() {
            while self.stream.has_message() {
                self.stream.take_message();
            }
        }
        Ok(())
    }
}
