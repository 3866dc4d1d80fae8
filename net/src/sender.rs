//! The sending end: an [`Output`] whose files are in another home.

use std::io::{self, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use db::{Error, Result};
use home::{Home, Vault};
use output::{Destination, Opened, Output};
use params::{GroupName, Host};
use rustls::{ClientConnection, StreamOwned};
use trail::{Place, Record};

use crate::Token;
use crate::wire::{
    Answer, GREETING, MAX_ANSWER_BYTES, MAX_RECORD_BYTES, Order, PATIENCE, Wire, broken, garbled,
    is_broken_link, kind, passing, tune,
};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const BATCH_BYTES: usize = 256 << 10;

struct Remote {
    wire: Wire<StreamOwned<ClientConnection, TcpStream>>,
    /// `host:port`.
    name: String,
    compresses: bool,
    task: Option<GroupName>,
    batch: Vec<u8>,
}

/// Has the manager of `host` open the destination for `group`.
pub fn connect(
    home: &Home,
    host: &Host,
    group: &GroupName,
    destination: &Destination,
    task: Option<&GroupName>,
) -> Result<(Box<dyn Output>, Opened)> {
    let name = format!("{}:{}", host.name, host.port);
    let token = Vault::open(home)?.token(&host.name, host.port).and_then(|token| token.parse::<Token>().ok());
    let token = token.ok_or_else(|| {
        Error::fatal(format!("this home is not paired with {}", host.name)).with_hint(how_to_pair(host))
    })?;
    let wire = Wire::new(greet(host, &token).map_err(|error| error.at(&name))?, MAX_ANSWER_BYTES);
    let mut remote =
        Remote { wire, name, compresses: host.compresses, task: task.cloned(), batch: Vec::new() };
    remote.order(&Order::Open {
        group: group.clone(),
        destination: destination.clone(),
        task: task.cloned(),
    })?;
    match remote.answer()? {
        Answer::Opened(opened) => Ok((Box::new(remote), opened)),
        _ => Err(garbled()),
    }
}

fn how_to_pair(host: &Host) -> String {
    format!(
        "in the receiver's ggsci run ADD PEER name, and in this one ADD PEER {}, TOKEN '…' with what it prints",
        host.name
    )
}

fn dial(host: &Host) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in (host.name.as_str(), host.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_PATIENCE));
    }
    outcome.and_then(|socket| {
        tune(&socket).and(socket.set_read_timeout(Some(CONNECT_PATIENCE))).map(|()| socket)
    })
}

/// The secret goes only to the holder of the token's certificate.
fn greet(host: &Host, token: &Token) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let hint =
        "check that its manager runs with this PORT, and that ADD PEER there named an address to LISTEN on";
    let socket = dial(host).map_err(|error| broken(error).with_hint(hint))?;
    let mut stream = StreamOwned::new(crate::tls::client(token.certificate)?, socket);
    let greeted = stream
        .write_all(&[&GREETING[..], &token.secret].concat())
        .and_then(|()| stream.sock.set_read_timeout(Some(PATIENCE)));
    greeted.map(|()| stream).map_err(|error| match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            Error::fatal("this is not the home that issued our token")
                .with_hint(format!("check the host and port, or pair again: {}", how_to_pair(host)))
        }
        Some(_) => Error::fatal("this is not a Trailgate manager").with_hint("check the host and MGRPORT"),
        None => broken(error),
    })
}

impl Remote {
    fn answer(&mut self) -> Result<Answer> {
        match self.wire.receive_json().map_err(|error| error.at(&self.name))? {
            Answer::Refused { message, hint, may_pass } => {
                let message = format!("{} refused: {message}", self.name);
                let error = if may_pass { passing(message) } else { Error::fatal(message) };
                Err(hint.into_iter().fold(error, Error::with_hint))
            }
            answer => Ok(answer),
        }
    }

    fn order(&mut self, order: &Order) -> Result {
        self.send_batch()?;
        self.wire.send_json(order).map_err(|error| error.at(&self.name))
    }

    /// A receiver speaks unasked only to refuse, so anything to read is bad news, as is a closed socket.
    fn heed_receiver(&mut self) -> Result {
        let socket = &self.wire.stream.sock;
        let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut [0]));
        socket.set_nonblocking(false).map_err(broken)?;
        match peeked {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            _ => self.answer().and(Err(garbled())),
        }
    }

    fn send_batch(&mut self) -> Result {
        let mut pieces = self.batch.chunks(MAX_RECORD_BYTES).peekable();
        while let Some(piece) = pieces.next() {
            let kind = kind::RECORDS | (u8::from(pieces.peek().is_some()) * kind::UNFINISHED);
            let sent = match self.compresses {
                true => self.wire.send(kind | kind::COMPRESSED, &lz4_flex::block::compress(piece)),
                false => self.wire.send(kind, piece),
            };
            sent.map_err(|error| error.at(&self.name))?;
        }
        self.batch.clear();
        self.batch.shrink_to(2 * BATCH_BYTES);
        Ok(())
    }
}

impl Output for Remote {
    #[inline]
    fn write(&mut self, record: &Record<'_>) -> Result {
        if let Record::Rollback = record {
            return self.order(&Order::Rollback);
        }
        record.encode(&mut self.batch);
        if self.batch.len() >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result {
        self.heed_receiver()?;
        self.send_batch()
    }

    fn sync(&mut self) -> Result<Place> {
        self.order(&Order::Sync)?;
        let mut applier = None;
        loop {
            match (self.answer(), &applier) {
                (Ok(Answer::Synced(place)), _) => return Ok(place),
                (Ok(Answer::Applying), _) => applier.clone_from(&self.task),
                (Ok(_), _) => return Err(garbled()),
                // Sending the load again would load it twice.
                (Err(error), Some(task)) if is_broken_link(&error) => {
                    return Err(Error::fatal(format!("{error}, after the whole load had arrived"))
                        .with_hint(format!("WAIT {task} on the receiver tells how it went")));
                }
                (Err(error), _) => return Err(error),
            }
        }
    }

    fn roll_over(&mut self) -> Result {
        self.order(&Order::RollOver)
    }
}
