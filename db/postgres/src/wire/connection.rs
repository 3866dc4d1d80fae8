//! Messages in and out, and statements run through them.
//!
//! Statements queue in `output` and go together; [`Connection::finish`] ends the pipeline and reads
//! every reply, so that the connection is ready again even after an error.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use db::{Error, Result, RowSink};
use home::lock;
use postgres_protocol::message::frontend;
use socket2::SockRef;

use super::errors::{from_server, garbled, lost};
use super::pulse::Pulse;
use super::tls::TlsStream;
use super::vigil::Vigil;

const BUFFER_BYTES: usize = 512 << 10;
/// The server allocates no more than this for a message.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

const MOST_PREPARED: usize = 2000;

/// What a prepared statement is remembered by.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Sql(String),
    Shape(u64),
}

pub enum Stream {
    Tcp(TcpStream),
    Unix(UnixStream),
    Tls(Box<TlsStream>),
}

pub trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

impl Stream {
    pub fn socket(&self) -> SockRef<'_> {
        match self {
            Stream::Tcp(stream) => stream.into(),
            Stream::Unix(stream) => stream.into(),
            Stream::Tls(stream) => (&stream.sock).into(),
        }
    }

    pub fn io(&mut self) -> &mut dyn Duplex {
        match self {
            Stream::Tcp(stream) => stream,
            Stream::Unix(stream) => stream,
            Stream::Tls(stream) => stream,
        }
    }
}

/// What one statement gave back. NULL reads as the empty string.
#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Vec<String>>,
    pub count: u64,
    /// Whether each value of each row is NULL.
    pub nulls: Vec<bool>,
    /// The body of its RowDescription, if there was one.
    pub description: Vec<u8>,
}

impl Outcome {
    fn into_rows<const N: usize>(self) -> Result<Vec<[String; N]>> {
        self.rows.into_iter().map(|row| row.try_into().map_err(|_| garbled())).collect()
    }
}

pub struct Connection {
    pub(super) stream: Arc<Mutex<Stream>>,
    /// From the login until the connection is lost.
    pub(super) vigil: Option<Vigil>,
    /// Once it streams a slot.
    pulse: Option<Pulse>,
    read_timeout: Duration,
    pub output: BytesMut,
    input: Vec<u8>,
    unread: std::ops::Range<usize>,
    pub version: String,
    /// How many statements at the head of the pipeline have outcomes that nobody wants.
    deferred: usize,
    /// Whether something has been sent since the server was last ready.
    is_awaiting: bool,
    prepared: HashMap<Key, Arc<str>>,
    names_issued: usize,
}

pub(super) fn unsendable(error: io::Error) -> Error {
    Error::fatal(format!("PostgreSQL cannot be sent this: {error}"))
}

/// Appends what `body` writes, behind its length plus `extra`.
#[inline]
pub fn length_prefixed(
    out: &mut BytesMut,
    extra: usize,
    body: impl FnOnce(&mut BytesMut) -> Result,
) -> Result {
    let start = out.len();
    out.put_i32(0);
    body(out)?;
    let length = i32::try_from(out.len() - start - 4 + extra)
        .map_err(|_| Error::fatal("a value is too large for PostgreSQL"))?;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

impl Connection {
    pub(super) fn new(stream: Stream) -> Connection {
        Connection {
            stream: Arc::new(Mutex::new(stream)),
            vigil: None,
            pulse: None,
            read_timeout: Duration::ZERO,
            output: BytesMut::new(),
            input: vec![0; BUFFER_BYTES],
            unread: 0..0,
            version: String::new(),
            deferred: 0,
            is_awaiting: false,
            prepared: HashMap::new(),
            names_issued: 0,
        }
    }

    pub fn major_version(&self) -> u32 {
        self.version
            .split(|letter: char| !letter.is_ascii_digit())
            .next()
            .and_then(|major| major.parse().ok())
            .unwrap_or(0)
    }

    pub fn set_read_timeout(&mut self, timeout: Option<Duration>) -> Result {
        self.read_timeout = timeout.unwrap_or_default();
        lock(&self.stream).socket().set_read_timeout(timeout).map_err(lost)
    }

    pub fn is_over_tcp(&self) -> bool {
        !matches!(*lock(&self.stream), Stream::Unix(_))
    }

    pub fn flush(&mut self) -> Result {
        self.is_awaiting = true;
        let sent = self.write_output();
        self.output.clear();
        sent.inspect_err(|_| self.abandon())
    }

    fn write_output(&mut self) -> Result {
        self.pulse.iter().for_each(|pulse| pulse.note_sent(&self.output));
        let (mut stream, mut unsent) = (lock(&self.stream), &self.output[..]);
        loop {
            let outcome =
                if unsent.is_empty() { stream.io().flush().map(|()| 0) } else { stream.io().write(unsent) };
            match (outcome, &mut self.vigil) {
                (Ok(_), _) if unsent.is_empty() => return Ok(()),
                (Ok(0), _) => return Err(lost("the server closed it")),
                (Ok(bytes), vigil) => {
                    unsent = &unsent[bytes..];
                    // A stream's statuses go out on their own, and so say nothing of the server.
                    vigil
                        .iter_mut()
                        .filter(|_| self.pulse.is_none())
                        .for_each(|vigil| vigil.note_sent(bytes));
                }
                (Err(error), _) if error.kind() == io::ErrorKind::Interrupted => {}
                (Err(error), Some(vigil)) if is_timeout(&error) => {
                    if vigil.note_waited(vigil.period()) {
                        vigil.ask_after_session()?;
                    }
                }
                (Err(error), _) => return Err(lost(error)),
            }
        }
    }

    /// Makes all further use fail at once, and has the next connection end the session.
    fn abandon(&mut self) {
        // A socket that the other end has reset cannot be shut down, and need not be.
        lock(&self.stream).socket().shutdown(Shutdown::Both).ok();
        self.vigil.take().into_iter().for_each(Vigil::orphan);
    }

    /// Fails if the server has had long enough to answer.
    fn bear_silence(&mut self) -> Result {
        let vigil = self.vigil.as_mut().ok_or_else(|| lost("the server does not answer"))?;
        match &mut self.pulse {
            _ if !vigil.note_waited(self.read_timeout) => Ok(()),
            Some(pulse) if !pulse.has_asked => pulse.ask_for_reply(&mut lock(&self.stream)).map_err(lost),
            _ => vigil.ask_after_session(),
        }
    }

    /// Appends a message, or nothing if `body` fails.
    pub fn send(&mut self, tag: u8, body: impl FnOnce(&mut BytesMut) -> Result) -> Result {
        let start = self.output.len();
        self.output.put_u8(tag);
        length_prefixed(&mut self.output, 4, body).inspect_err(|_| self.output.truncate(start))
    }

    /// The size of the next message, as far as it is known.
    #[inline]
    fn next_size(&self) -> usize {
        match self.input[self.unread.clone()].first_chunk() {
            Some(&[_tag, a, b, c, d]) => 1 + (u32::from_be_bytes([a, b, c, d]) as usize).max(4),
            None => 5,
        }
    }

    #[inline]
    pub fn has_message(&self) -> bool {
        self.next_size() <= self.unread.len()
    }

    /// Reads the socket once. Returns the bytes read: none if the read timeout came first.
    pub fn fill(&mut self) -> Result<usize> {
        let read =
            self.read().and_then(|bytes| if bytes > 0 { Ok(bytes) } else { self.bear_silence().map(|()| 0) });
        read.inspect_err(|_| self.abandon())
    }

    fn read(&mut self) -> Result<usize> {
        self.pulse.iter().for_each(Pulse::note_read);
        let size =
            Some(self.next_size()).filter(|&size| size <= MAX_MESSAGE_BYTES + 5).ok_or_else(garbled)?;
        if self.unread.start > 0 {
            self.input.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        // A length is believed only as far as the bytes that have come bear it out.
        let room = size.min(2 * self.unread.end).max(BUFFER_BYTES).max(self.unread.end + 1);
        self.input.resize(room, 0);
        let read = lock(&self.stream).io().read(&mut self.input[self.unread.end..]);
        match read {
            Ok(0) => Err(lost("the server closed it")),
            Ok(bytes) => {
                self.unread.end += bytes;
                self.vigil.iter_mut().for_each(Vigil::note_received);
                self.pulse.iter_mut().for_each(|pulse| pulse.has_asked = false);
                Ok(bytes)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.read(),
            Err(error) if is_timeout(&error) => Ok(0),
            Err(error) => Err(lost(error)),
        }
    }

    /// Reads what has already arrived. Returns whether that came to `enough` bytes, where it stops.
    pub fn fill_without_waiting(&mut self, enough: usize) -> Result<bool> {
        lock(&self.stream).socket().set_nonblocking(true).map_err(lost)?;
        // A failure will come again, after the messages before it have been taken.
        while self.unread.len() < enough && self.read().is_ok_and(|bytes| bytes > 0) {}
        lock(&self.stream).socket().set_nonblocking(false).map_err(lost)?;
        Ok(self.unread.len() >= enough)
    }

    /// Takes a message that [`Self::has_message`] has seen.
    #[inline]
    pub fn take_message(&mut self) -> (u8, &[u8]) {
        let (start, size) = (self.unread.start, self.next_size());
        self.unread.start += size;
        (self.input[start], &self.input[start + 5..start + size])
    }

    /// Waits for a message other than a notice or a report of a setting.
    #[inline]
    pub fn receive(&mut self) -> Result<(u8, &[u8])> {
        loop {
            while !self.has_message() {
                self.fill()?;
            }
            if !matches!(self.input[self.unread.start], b'N' | b'S' | b'A') {
                return Ok(self.take_message());
            }
            if let (b'S', setting) = self.take_message()
                && let Some(version) = setting.strip_prefix(b"server_version\0")
            {
                self.version =
                    String::from_utf8_lossy(version).split([' ', '\0']).next().unwrap_or("").to_owned();
            }
        }
    }

    pub fn parse(&mut self, name: &str, sql: &str, types: impl IntoIterator<Item = u32>) -> Result {
        frontend::parse(name, sql, types, &mut self.output).map_err(unsendable)
    }

    /// The name of a statement, which `define` gives the SQL and parameter types of if it is new.
    pub fn prepare(&mut self, key: Key, define: impl FnOnce() -> (String, Vec<u32>)) -> Result<Arc<str>> {
        if let Some(name) = self.prepared.get(&key) {
            return Ok(Arc::clone(name));
        }
        self.names_issued += 1;
        let (name, (sql, types)) = (Arc::<str>::from(format!("s{}", self.names_issued)), define());
        self.parse(&name, &sql, types)?;
        self.prepared.insert(key, Arc::clone(&name));
        Ok(name)
    }

    /// Keeps the server's memory for prepared statements bounded. Call it at the head of a pipeline.
    pub fn limit_prepared(&mut self) -> Result {
        if self.names_issued > MOST_PREPARED {
            (self.prepared, self.names_issued) = Default::default();
            self.defer("DEALLOCATE ALL")?;
        }
        Ok(())
    }

    /// Queues a run of a parsed statement. `write` appends its `count` parameters, each behind its length.
    pub fn execute(
        &mut self,
        name: &str,
        binary: bool,
        count: usize,
        write: impl FnOnce(&mut BytesMut) -> Result,
    ) -> Result {
        self.send(b'B', |out| {
            out.put_u8(0);
            out.put_slice(name.as_bytes());
            out.put_slice(&[0, 0, 1, 0, u8::from(binary)]);
            out.put_u16(count as u16);
            write(out)?;
            out.put_u16(0);
            Ok(())
        })?;
        frontend::execute("", 0, &mut self.output).map_err(unsendable)
    }

    pub fn queue(&mut self, sql: &str, parameters: &[&str]) -> Result {
        // A statement with parameters is one that comes again, such as a catalog query for each table.
        let name = match parameters {
            [] => self.parse("", sql, []).map(|()| "".into())?,
            _ => self.prepare(Key::Sql(sql.into()), || (sql.into(), Vec::new()))?,
        };
        self.execute(&name, false, parameters.len(), |out| {
            for parameter in parameters {
                out.put_i32(parameter.len() as i32);
                out.put_slice(parameter.as_bytes());
            }
            Ok(())
        })
    }

    /// Runs `sql` with the next statement, to save a round trip. Its error becomes that statement's.
    pub fn defer(&mut self, sql: &str) -> Result {
        self.deferred += 1;
        self.queue(sql, &[])
    }

    /// Whether nothing is queued or unanswered.
    pub fn is_settled(&self) -> bool {
        self.output.is_empty() && !self.is_awaiting
    }

    /// Sends what is queued, and returns each statement's outcome.
    pub fn finish(&mut self) -> Result<Vec<Outcome>> {
        frontend::sync(&mut self.output);
        self.flush()?;
        let deferred = std::mem::take(&mut self.deferred);
        // The server skips all that follows an error, so it may not have parsed what we sent.
        let outcomes = self.outcomes(&mut |_| Ok(())).inspect_err(|_| self.prepared.clear())?;
        Ok(outcomes.into_iter().skip(deferred).collect())
    }

    fn outcomes(&mut self, copy_data: RowSink<'_>) -> Result<Vec<Outcome>> {
        let (mut outcomes, mut outcome, mut failure) = (Vec::new(), Outcome::default(), None);
        loop {
            match self.receive() {
                Ok((b'd', data)) => copy_data(data)?,
                Ok((b'D', row)) => outcome.rows.push(data_row(row, &mut outcome.nulls).ok_or_else(garbled)?),
                Ok((b'T', description)) => outcome.description = description.to_vec(),
                Ok((b'C', tag)) => {
                    let last_word = tag.rsplit(|&byte| byte == b' ').next().unwrap_or(&[]);
                    let count =
                        String::from_utf8_lossy(last_word).trim_end_matches('\0').parse().unwrap_or(0);
                    outcomes.push(Outcome { count, ..std::mem::take(&mut outcome) });
                }
                Ok((b'E', body)) => failure = failure.or(Some(from_server(body))),
                Ok((b'Z', _)) => {
                    self.is_awaiting = false;
                    return failure.map_or(Ok(outcomes), Err);
                }
                // After `W` the server streams, and sends no `Z`.
                Ok((b'W', _)) => {
                    let start = |vigil: &Vigil| Pulse::start(Arc::clone(&self.stream), vigil.period());
                    self.pulse = self.vigil.as_ref().map(start);
                    return failure.map_or(Ok(outcomes), Err);
                }
                Ok(_) => {}
                // A server that hangs up has often said why.
                Err(error) => return Err(failure.unwrap_or(error)),
            }
        }
    }

    pub fn run(&mut self, sql: &str, parameters: &[&str]) -> Result<Outcome> {
        self.queue(sql, parameters)?;
        self.finish()?.pop().ok_or_else(garbled)
    }

    pub fn query<const N: usize>(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<[String; N]>> {
        self.run(sql, parameters)?.into_rows()
    }

    pub fn query_one<const N: usize>(&mut self, sql: &str, parameters: &[&str]) -> Result<[String; N]> {
        self.query(sql, parameters)?.pop().ok_or_else(garbled)
    }

    /// The answer to a yes-or-no query. No row is no.
    pub fn ask(&mut self, sql: &str, parameters: &[&str]) -> Result<bool> {
        Ok(self.query::<1>(sql, parameters)?.pop().is_some_and(|[answer]| answer == "t"))
    }

    /// Runs statements or a replication command by the simple protocol, and returns the last one's rows.
    pub fn command<const N: usize>(&mut self, text: &str) -> Result<Vec<[String; N]>> {
        self.simple(text, &mut |_| Ok(()))?.pop().unwrap_or_default().into_rows()
    }

    /// Like [`Self::command`], passing on each message of a `COPY … TO STDOUT`. If `sink` fails, the
    /// connection is of no further use.
    pub fn simple(&mut self, text: &str, sink: RowSink<'_>) -> Result<Vec<Outcome>> {
        frontend::query(text, &mut self.output).map_err(unsendable)?;
        self.flush()?;
        self.outcomes(sink)
    }

    pub fn say_goodbye(&mut self) -> Result {
        frontend::terminate(&mut self.output);
        self.flush()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let may_linger = |vigil: &Vigil| self.pulse.is_some() || vigil.has_lost_a_sibling();
        self.vigil.take().filter(may_linger).into_iter().for_each(Vigil::orphan);
        // This only spares the server's log a complaint.
        self.output.clear();
        self.say_goodbye().ok();
    }
}

/// Our own timeout on a socket. `TimedOut` is TCP giving up.
fn is_timeout(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

fn data_row(mut body: &[u8], nulls: &mut Vec<bool>) -> Option<Vec<String>> {
    (0..body.try_get_u16().ok()?)
        .map(|_| {
            let length = usize::try_from(body.try_get_i32().ok()?);
            nulls.push(length.is_err());
            body.split_off(..length.unwrap_or(0)).map(|text| String::from_utf8_lossy(text).into_owned())
        })
        .collect()
}
