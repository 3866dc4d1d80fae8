//! Tells a server that is at work from a connection that has gone silent, and ends what a lost
//! connection leaves behind.
//!
//! No fixed timeout suits a statement, which may build an index for hours, and TCP's probes stop at the
//! first proxy. So after a silence we ask the server, on a second connection, what our session is doing.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use db::{Class, Result};
use home::lock;

use super::config::Config;
use super::connection::Connection;
use super::errors::lost;

/// One look could fall between the server's reply and its arrival.
const DOUBTS_TO_GIVE_UP: u32 = 2;
/// What we have sent may still be crossing a slow link, at this many bytes a second.
const SLOWEST_LINK: usize = 32 << 10;
/// No more than this fits in the buffers on the way.
const MOST_IN_FLIGHT: usize = 16 << 20;
const MOST_ORPHANS: usize = 64;
const WAITS_FOR_US: [&str; 5] =
    ["ClientRead", "ClientWrite", "WalSenderWaitForWAL", "WalSenderWaitForWal", "WalSenderWriteData"];

pub const OWN_SESSION: &str =
    "SELECT pid, extract(epoch FROM backend_start) FROM pg_stat_get_activity(pg_backend_pid())";
const THAT_SESSION: &str = "pg_stat_get_activity($1::int) WHERE extract(epoch FROM backend_start)::text = $2";

/// A server process's id, and its start, since ids are used again.
pub type Session = [String; 2];

/// The sessions whose connections were lost, by URL. The server may not know, and keep their locks and slots.
static ORPHANS: Mutex<Vec<(String, Session)>> = Mutex::new(Vec::new());

pub struct Vigil {
    config: Config,
    session: Session,
    /// Spent waiting for the server since it was last heard from, or asked about.
    silence: Duration,
    doubts: u32,
    unanswered_bytes: usize,
}

impl Vigil {
    pub fn new(config: &Config, session: Session) -> Vigil {
        Vigil { config: config.clone(), session, silence: Duration::ZERO, doubts: 0, unanswered_bytes: 0 }
    }

    pub fn period(&self) -> Duration {
        self.config.timeout
    }

    #[inline]
    pub fn note_received(&mut self) {
        (self.silence, self.doubts, self.unanswered_bytes) = (Duration::ZERO, 0, 0);
    }

    pub fn note_sent(&mut self, bytes: usize) {
        (self.silence, self.doubts) = (Duration::ZERO, 0);
        self.unanswered_bytes = MOST_IN_FLIGHT.min(self.unanswered_bytes + bytes);
    }

    /// Returns whether that makes a whole period of silence.
    pub fn note_waited(&mut self, span: Duration) -> bool {
        self.silence += span;
        let in_transit = Duration::from_secs((self.unanswered_bytes / SLOWEST_LINK) as u64);
        let is_due = self.silence >= self.period() + in_transit;
        if is_due {
            (self.silence, self.unanswered_bytes) = (Duration::ZERO, 0);
        }
        is_due
    }

    /// Fails if the silence is not that of work.
    pub fn ask_after_session(&mut self) -> Result {
        let sql = format!("SELECT wait_event_type, wait_event FROM {THAT_SESSION}");
        let [pid, start] = &self.session;
        let seen =
            Connection::open_unwatched(&self.config).and_then(|mut second| second.query(&sql, &[pid, start]));
        let is_doubtful = match seen.map(|mut rows| rows.pop()) {
            Ok(Some([kind, _])) if kind == "Lock" => {
                db::held_up("a lock that another session holds", self.period() + Duration::from_secs(2));
                false
            }
            Ok(Some([_, event])) => WAITS_FOR_US.contains(&event.as_str()),
            // A login that takes another role may not see its own session's start.
            Ok(None) => !start.is_empty(),
            // A server that turns us away is there, at least.
            Err(error) => error.class() == Class::Retry && error.code().is_none(),
        };
        self.doubts = if is_doubtful { self.doubts + 1 } else { 0 };
        if self.doubts < DOUBTS_TO_GIVE_UP { Ok(()) } else { Err(lost("the network has gone silent")) }
    }

    /// Whether another connection to its database has just been lost, so that a goodbye may not arrive.
    pub fn has_lost_a_sibling(&self) -> bool {
        let url = self.config.url();
        lock(&ORPHANS).iter().any(|(of, _)| *of == url)
    }

    pub fn orphan(self) {
        let mut orphans = lock(&ORPHANS);
        orphans.insert(0, (self.config.url(), self.session));
        orphans.truncate(MOST_ORPHANS);
    }
}

/// Returns once they are gone, so that a commit that one had on the way has happened or never will.
pub fn end_orphans(connection: &mut Connection, config: &Config) -> Result {
    let (url, began) = (config.url(), Instant::now());
    let sql = format!("SELECT pg_terminate_backend(pid) FROM {THAT_SESSION}");
    let orphans: Vec<_> = lock(&ORPHANS).iter().filter(|(of, _)| *of == url).cloned().collect();
    for orphan in orphans {
        let [pid, start] = &orphan.1;
        loop {
            match connection.run(&sql, &[pid, start]) {
                Ok(found) if found.count > 0 && began.elapsed() < config.timeout => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(error) if error.class() == Class::Retry => return Err(error),
                // Where a DBA has revoked the function, the server's own TCP probes end the session.
                _ => break,
            }
        }
        lock(&ORPHANS).retain(|other| *other != orphan);
    }
    Ok(())
}
