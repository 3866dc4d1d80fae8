//! Messages inside TLS: a kind, a length that is checked before it is trusted, and a payload.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use db::{Class, Error, Result};
use output::{Destination, Opened};
use params::GroupName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trail::Place;

/// A sender's first bytes. Its secret follows.
pub const GREETING: &[u8; 16] = b"TRAILGATE NET 1\n";
/// Longer runs of records travel in several messages.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
pub const MAX_ORDER_BYTES: usize = 16 << 20;
/// [`Opened`] has a memo for each table.
pub const MAX_ANSWER_BYTES: usize = 256 << 20;
/// How long either end waits for the other to take or to answer something.
pub const PATIENCE: Duration = Duration::from_secs(60);
const BROKEN: &str = "link";

pub mod kind {
    /// The payload is the JSON of a [`super::Order`] or an [`super::Answer`].
    pub const JSON: u8 = b'J';
    /// With these flags, or none, it is records.
    pub const RECORDS: u8 = 0x80;
    /// The last record goes on in the next message.
    pub const UNFINISHED: u8 = 1;
    /// An LZ4 block.
    pub const COMPRESSED: u8 = 2;
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes first, and once.
    Open {
        group: GroupName,
        destination: Destination,
        task: Option<GroupName>,
    },
    Rollback,
    RollOver,
    Sync,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Opened(Opened),
    Synced(Place),
    /// Everything has arrived, and the task's replicat is at work.
    Applying,
    /// The receiver's last word.
    Refused {
        message: String,
        hint: Option<String>,
        /// Whether the cause may pass, as a full disk does.
        #[serde(default)]
        may_pass: bool,
    },
}

/// Whether connecting again may help.
pub fn is_broken_link(error: &Error) -> bool {
    error.has_code(BROKEN)
}

pub fn passing(cause: String) -> Error {
    Error::new(Class::Retry, cause).with_code(BROKEN)
}

pub fn broken(cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::UnexpectedEof => "the other end closed the connection".into(),
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "the other end does not answer".into(),
        _ => cause.to_string(),
    };
    passing(cause)
}

pub fn garbled() -> Error {
    Error::fatal("the other end sent something that is not Trailgate's protocol")
}

/// An idle connection is probed, so that a peer that has vanished is noticed.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(PATIENCE))?;
    let probes = socket2::TcpKeepalive::new().with_time(PATIENCE).with_interval(Duration::from_secs(10));
    socket2::SockRef::from(socket).set_tcp_keepalive(&probes)
}

pub struct Wire<S> {
    pub stream: S,
    /// That of the last message received.
    pub payload: Vec<u8>,
    most_bytes: usize,
}

impl<S: Read + Write> Wire<S> {
    /// It receives no message of more than `most_bytes`.
    pub fn new(stream: S, most_bytes: usize) -> Self {
        Wire { stream, payload: Vec::new(), most_bytes }
    }

    pub fn send(&mut self, kind: u8, payload: &[u8]) -> Result {
        let [a, b, c, d] = (payload.len() as u32).to_le_bytes();
        let stream = &mut self.stream;
        stream
            .write_all(&[kind, a, b, c, d])
            .and_then(|()| stream.write_all(payload))
            .and_then(|()| stream.flush())
            .map_err(broken)
    }

    pub fn send_json(&mut self, message: &impl Serialize) -> Result {
        self.send(kind::JSON, &serde_json::to_vec(message).map_err(|error| Error::fatal(error.to_string()))?)
    }

    /// Returns the message's kind.
    pub fn receive(&mut self) -> Result<u8> {
        let mut head = [0; 5];
        self.stream.read_exact(&mut head).map_err(broken)?;
        let [kind, length @ ..] = head;
        let length = u32::from_le_bytes(length) as usize;
        if length > self.most_bytes {
            return Err(Error::fatal(format!(
                "a message of {length} bytes is past the limit of {} MB",
                self.most_bytes >> 20
            )));
        }
        // Memory is taken as the bytes arrive, and one long message does not keep it.
        self.payload.clear();
        self.payload.shrink_to(2 * MAX_RECORD_BYTES);
        let received =
            (&mut self.stream).take(length as u64).read_to_end(&mut self.payload).map_err(broken)?;
        if received == length { Ok(kind) } else { Err(broken(io::ErrorKind::UnexpectedEof.into())) }
    }

    /// What the message of this kind that was last received says.
    pub fn json<T: DeserializeOwned>(&self, kind: u8) -> Result<T> {
        serde_json::from_slice(&self.payload).ok().filter(|_| kind == kind::JSON).ok_or_else(garbled)
    }

    pub fn receive_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive().and_then(|kind| self.json(kind))
    }
}
