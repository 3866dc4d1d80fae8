//! Keeps a replication stream alive while its reader is busy elsewhere.
//!
//! The server hangs up on a reader that says nothing for `wal_sender_timeout`, and would then send the same
//! transaction into the same stall. So a thread repeats the reader's last status, which moves no position.

use std::io;
use std::net::Shutdown;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use home::lock;

use super::connection::Stream;
use crate::types::{EPOCH_DAYS, MICROS_PER_DAY};

/// Well within the `wal_sender_timeout` that we set.
const LONGEST_PERIOD: Duration = Duration::from_secs(15);
/// A CopyData message of 38 bytes that holds a status.
const STATUS_HEAD: &[u8] = b"d\0\0\0\x26r";
/// What has been received, flushed and applied. Zeros say nothing.
type Places = [u8; 24];

pub struct Pulse {
    /// With the time when the reader last attended to the stream.
    last: Arc<Mutex<(Places, Instant)>>,
    /// Whether a reply has been asked for since the server was last heard from.
    pub has_asked: bool,
    _ends_thread: Sender<()>,
}

impl Pulse {
    pub fn start(stream: Arc<Mutex<Stream>>, period: Duration) -> Pulse {
        let (period, (sender, ended)) = (period.min(LONGEST_PERIOD), channel());
        let last = Arc::new(Mutex::new((Places::default(), Instant::now())));
        let pulse = Pulse { last: Arc::clone(&last), has_asked: false, _ends_thread: sender };
        std::thread::spawn(move || {
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                let (places, attended) = *lock(&last);
                if attended.elapsed() >= period {
                    let mut stream = lock(&stream);
                    if send(&mut stream, &places, false).is_err() {
                        // Half a message may have gone. The reader finds the connection lost.
                        stream.socket().shutdown(Shutdown::Both).ok();
                    }
                }
            }
        });
        pulse
    }

    pub fn note_read(&self) {
        lock(&self.last).1 = Instant::now();
    }

    pub fn note_sent(&self, message: &[u8]) {
        if let Some(places) = message.strip_prefix(STATUS_HEAD).and_then(<[u8]>::first_chunk) {
            lock(&self.last).0 = *places;
        }
    }

    pub fn ask_for_reply(&mut self, stream: &mut Stream) -> io::Result<()> {
        self.has_asked = true;
        let places = lock(&self.last).0;
        send(stream, &places, true)
    }
}

fn send(stream: &mut Stream, places: &Places, wants_reply: bool) -> io::Result<()> {
    let now = trail::calendar::now_micros() - EPOCH_DAYS * MICROS_PER_DAY;
    let message = [STATUS_HEAD, places, &now.to_be_bytes(), &[wants_reply.into()]].concat();
    stream.io().write_all(&message).and_then(|()| stream.io().flush())
}
