//! Notices a source whose past is no longer the one that the trail holds.
//!
//! A server restored from a copy of its files has the same system identifier, its slot, and perhaps the same
//! timeline, and soon writes past our position. So each position carries a witness: the place and time of
//! the last commit that was sent. A slot that is behind the trail can decode that stretch again, and must
//! find the witness there and no change after it. One that is not behind has heard from us since.

use db::{Capture, CaptureSpec, Error, RecordSink, Result, Tracker};
use trail::{LastCommit, Position, Record};

use super::{PostgresSource, attachment};
use crate::types::{EPOCH_DAYS, MICROS_PER_DAY};
use crate::wire::{Connection, lsn, lsn_text};

/// Ends a restart state that has a witness.
const TAG: &[u8; 4] = b"seen";

/// As a Begin message has them: where the commit record starts, and its time. Zeros before the first commit.
type Witness = [u8; 16];

/// Each transaction's witness in hexadecimal, and whether it inserts, updates, deletes or truncates.
const REPLAY: &str = "
    WITH sent AS (
        SELECT max(encode(substr(data, 2, 16), 'hex')) FILTER (WHERE get_byte(data, 0) = ascii('B')) COLLATE \"C\" AS witness,
               bool_or(chr(get_byte(data, 0)) IN ('I', 'U', 'D', 'T')) AS has_rows
        FROM pg_logical_slot_peek_binary_changes($1, $2::pg_lsn, NULL,
                 VARIADIC ARRAY['proto_version', '1', 'publication_names', quote_ident($3)] || $4::text[])
        GROUP BY xid::text)
    SELECT bool_or(witness = $5), bool_or(has_rows AND witness > $5 AND witness < $6) FROM sent";

struct Witnessed<C> {
    capture: C,
    /// `None` until the first commit, after a restart state that had none.
    last: Option<Witness>,
    open: Option<Witness>,
    restart: Vec<u8>,
}

/// The commit as the capture itself knows it, and its witness.
fn unwrapped(commit: &LastCommit) -> (LastCommit, Option<Witness>) {
    match commit.restart.strip_suffix(TAG).and_then(<[u8]>::split_last_chunk) {
        Some((own, witness)) => (LastCommit { restart: own.to_vec(), ..commit.clone() }, Some(*witness)),
        None => (commit.clone(), None),
    }
}

fn append(witness: Option<&Witness>, restart: &mut Vec<u8>) {
    restart.extend(witness.into_iter().flat_map(|witness| witness.iter().chain(TAG)));
}

/// A commit's position is one past its record, and records are aligned. Any other is not the server's own.
fn witness_of(position: Position, time: i64) -> Option<Witness> {
    let time = time.wrapping_sub(EPOCH_DAYS * MICROS_PER_DAY) as u64;
    (position.major % 4 == 1 && position.minor == 0)
        .then(|| (u128::from(position.major - 1) << 64 | u128::from(time)).to_be_bytes())
}

/// Checks the source's past, and has `start` begin the capture.
pub fn capture<C: Capture + 'static>(
    mut source: PostgresSource,
    spec: &CaptureSpec,
    from: Option<&LastCommit>,
    start: impl FnOnce(PostgresSource, &CaptureSpec, Option<&LastCommit>) -> Result<C>,
) -> Result<Box<dyn Capture>> {
    let (from, last) =
        from.map(unwrapped).map_or((None, Some(Witness::default())), |(from, last)| (Some(from), last));
    if let Some((wanted, witness)) = from.as_ref().and_then(|from| from.restart.first_chunk()).zip(last) {
        check(&mut source.connection, spec, u64::from_be_bytes(*wanted), witness)?;
    }
    let capture = start(source, spec, from.as_ref())?;
    Ok(Box::new(Witnessed { capture, last, open: None, restart: Vec::new() }))
}

/// A slot that is gone, or ahead of the trail, is for the capture to refuse.
fn check(connection: &mut Connection, spec: &CaptureSpec, wanted: u64, witness: Witness) -> Result {
    let slot = attachment::slot_name(connection, &spec.name)?;
    let sql = "SELECT confirmed_flush_lsn, pg_current_wal_flush_lsn() FROM pg_replication_slots
               WHERE slot_name = $1 AND wal_status <> 'lost' AND confirmed_flush_lsn < $2::pg_lsn";
    let Some([confirmed, end]) = connection.query(sql, &[&slot, &lsn_text(wanted)])?.pop() else {
        return Ok(());
    };
    let restored = |evidence: String| {
        Err(Error::fatal(format!("the source was restored or failed over to an earlier state: {evidence}")).with_hint(
            "the copy may hold changes that the source has lost, and lack some that it has; save what you need \
             from it, then run `trailgate detach` and `replicate --replace`",
        ))
    };
    if lsn(&end)? < wanted {
        return restored(format!("the trail ends at {}, but the log at {end}", lsn_text(wanted)));
    }
    let publication = spec.publication.clone().unwrap_or_else(|| attachment::own_publication(&spec.name));
    let options = if connection.major_version() >= 14 { "{messages, true}" } else { "{}" };
    let parameters =
        [&slot, &lsn_text(wanted), &publication, options, &hex::encode(witness), &format!("{wanted:016x}")];
    let [has_witness, has_more] =
        attachment::when_slot_is_free(|| connection.query_one(REPLAY, &parameters))?;
    let is_due = (u128::from_be_bytes(witness) >> 64) as u64 >= lsn(&confirmed)?;
    if has_more == "t" || (is_due && has_witness != "t") {
        return restored(format!(
            "its log from {confirmed} to {} is not what the trail holds",
            lsn_text(wanted)
        ));
    }
    Ok(())
}

impl<C: Capture> Capture for Witnessed<C> {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        let Witnessed { capture, last, open, restart: buffer } = self;
        capture.poll(&mut |record| match *record {
            Record::Begin { position, time } => {
                *open = witness_of(position, time);
                sink(record)
            }
            Record::Commit { position, restart } => {
                *last = open.take().or(*last);
                restart.clone_into(buffer);
                append(last.as_ref(), buffer);
                sink(&Record::Commit { position, restart: buffer })
            }
            _ => sink(record),
        })
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        let (position, mut restart) = self.capture.passed()?;
        append(self.last.as_ref(), &mut restart);
        Some((position, restart))
    }

    fn present(&mut self) -> Result<Position> {
        self.capture.present()
    }

    fn tracker(&mut self) -> &mut dyn Tracker {
        self.capture.tracker()
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result {
        self.capture.acknowledge(&unwrapped(commit).0)
    }

    fn close(self: Box<Self>) -> Result {
        Box::new(self.capture).close()
    }
}
