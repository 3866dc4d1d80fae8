//! Packets over a socket. A message of 16 MB or more is several of them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use db::{Class, Error, Result};
use db_link::TlsStream;

use super::{Config, garbled, lost};

const FULL_PACKET: usize = 0xff_ffff;
const BUFFER_BYTES: usize = 256 << 10;

enum Socket {
    Tcp(TcpStream),
    Tls(Box<TlsStream>),
    Unix(UnixStream),
}

trait Io: Read + Write {}
impl<T: Read + Write> Io for T {}

pub struct Packets {
    socket: Socket,
    input: Vec<u8>,
    /// The part of `input` that is yet to be taken.
    start: usize,
    end: usize,
    sequence: u8,
}

fn connect(config: &Config) -> io::Result<Socket> {
    if let Some(path) = config.socket() {
        return UnixStream::connect(path).map(Socket::Unix);
    }
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in (config.host.as_str(), config.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, config.timeout));
    }
    let socket = outcome?;
    socket.set_nodelay(true).map(|()| Socket::Tcp(socket))
}

impl Packets {
    pub fn connect(config: &Config) -> Result<Packets> {
        let socket = connect(config).map_err(|error| {
            let place = config.socket().cloned().unwrap_or(format!("{}:{}", config.host, config.port));
            Error::new(Class::Retry, format!("cannot connect to MySQL at {place}: {error}"))
                .with_hint("check the host and port, and that the server is running")
        })?;
        let packets = Packets { socket, input: vec![0; BUFFER_BYTES], start: 0, end: 0, sequence: 0 };
        // Only a dead link holds up a write for this long, or a lock that a load waits for.
        packets.socket().set_write_timeout(Some(4 * config.timeout)).map_err(lost)?;
        packets.set_patience(config.timeout).map(|()| packets)
    }

    fn socket(&self) -> socket2::SockRef<'_> {
        match &self.socket {
            Socket::Tcp(socket) => socket.into(),
            Socket::Tls(stream) => (&stream.sock).into(),
            Socket::Unix(socket) => socket.into(),
        }
    }

    /// How long [`Self::wait`] waits.
    pub fn set_patience(&self, span: Duration) -> Result {
        self.socket().set_read_timeout(Some(span)).map_err(lost)
    }

    /// Whether no one else on the network can read what is sent.
    pub fn is_private(&self) -> bool {
        !matches!(self.socket, Socket::Tcp(_))
    }

    pub fn encrypted(mut self, config: &Config) -> Result<Packets> {
        // Anything that came before the handshake could be anybody's.
        let (Socket::Tcp(socket), true) = (self.socket, self.start == self.end) else {
            return Err(garbled());
        };
        self.socket = Socket::Tls(Box::new(db_link::handshake(config.tls(), socket, lost)?));
        Ok(self)
    }

    /// Starts a new exchange.
    pub fn command(&mut self, command: u8, body: &[u8]) -> Result {
        self.sequence = 0;
        self.send(&[&[command], body].concat())
    }

    pub fn send(&mut self, message: &[u8]) -> Result {
        let closing = message.len().is_multiple_of(FULL_PACKET).then_some(&[][..]);
        for packet in message.chunks(FULL_PACKET).chain(closing) {
            let head = (packet.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes();
            self.sequence = self.sequence.wrapping_add(1);
            io_of(&mut self.socket).write_all(&[&head, packet].concat()).map_err(lost)?;
        }
        io_of(&mut self.socket).flush().map_err(lost)
    }

    /// Where the next message ends in the buffer, if all of it is there.
    #[inline]
    fn end_of_message(&self) -> Option<usize> {
        let mut at = self.start;
        loop {
            let length = length_of(self.input[..self.end].get(at..at + 4)?);
            at += 4 + length;
            if length < FULL_PACKET {
                return (at <= self.end).then_some(at);
            }
        }
    }

    #[inline]
    pub fn has_message(&self) -> bool {
        self.end_of_message().is_some()
    }

    /// Reads what has arrived. Returns false if nothing did in time.
    pub fn wait(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.input.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.input.len() {
            self.input.resize(self.end + self.end.min(FULL_PACKET), 0);
        } else if self.end < BUFFER_BYTES && self.input.len() > FULL_PACKET {
            self.input.truncate(BUFFER_BYTES);
            self.input.shrink_to_fit();
        }
        match io_of(&mut self.socket).read(&mut self.input[self.end..]) {
            Ok(0) => return Err(lost("the server closed it")),
            Ok(length) => self.end += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                return Ok(false);
            }
            Err(error) => return Err(lost(error)),
        }
        Ok(true)
    }

    /// The next message, which [`Self::has_message`] has found.
    #[inline]
    pub fn take(&mut self) -> &[u8] {
        let (first, mut end) = (self.start + 4, self.start + 4);
        loop {
            let (at, length) = (self.start + 4, length_of(&self.input[self.start..]));
            (self.sequence, self.start) = (self.input[at - 1].wrapping_add(1), at + length);
            if at != end {
                self.input.copy_within(at..at + length, end);
            }
            end += length;
            if length < FULL_PACKET {
                return &self.input[first..end];
            }
        }
    }

    /// The next message, from a server that has no cause to be slow.
    pub fn receive(&mut self) -> Result<&[u8]> {
        while !self.has_message() {
            if !self.wait()? {
                return Err(lost("the server does not answer"));
            }
        }
        Ok(self.take())
    }
}

fn io_of(socket: &mut Socket) -> &mut dyn Io {
    match socket {
        Socket::Tcp(socket) => socket,
        Socket::Tls(stream) => stream,
        Socket::Unix(socket) => socket,
    }
}

#[inline]
fn length_of(head: &[u8]) -> usize {
    usize::from(head[0]) | usize::from(head[1]) << 8 | usize::from(head[2]) << 16
}
