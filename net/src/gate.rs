//! The receiving end, up to the point where a sender has proved who it is.
//!
//! Until then a connection costs a task, a few fixed buffers and ten seconds at most. After that it
//! gets a thread, since it writes files.

use std::collections::HashMap;
use std::net::{IpAddr, Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use db::{Error, Result};
use home::{Process, Vault, lock};
use params::{AccessRule, GroupName};
use rustls::{ServerConnection, StreamOwned};
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use crate::pairing::{self, Digest, sha256};
use crate::session;
use crate::wire::{GREETING, MAX_ORDER_BYTES, Wire, broken, tune};

const GREETING_PATIENCE: Duration = Duration::from_secs(10);
const MOST_STRANGERS: usize = 512;
/// Strangers cannot fill the log: this many complaints are written in a minute.
const MOST_COMPLAINTS: u32 = 20;

pub(crate) type Link = Wire<StreamOwned<ServerConnection, TcpStream>>;

pub struct Gate {
    pub(crate) manager: Arc<Process>,
    pub(crate) rules: Vec<AccessRule>,
    acceptor: TlsAcceptor,
    strangers: Semaphore,
    complaints: Mutex<(Instant, u32)>,
    /// By the hash of the sender's secret, and its group.
    transfers: Mutex<HashMap<(Digest, GroupName), Transfer>>,
}

struct Transfer {
    socket: Option<Arc<TcpStream>>,
    /// Held by the session that has the files open.
    turn: Arc<Mutex<()>>,
}

pub(crate) struct Caller {
    pub digest: Digest,
    pub address: IpAddr,
}

impl Gate {
    pub fn new(manager: Arc<Process>, rules: Vec<AccessRule>) -> Result<Gate> {
        // It takes no write, so that a manager can start on a full disk, and purge.
        let known = Vault::open(&manager.home)?.identity;
        let identity = known.map_or_else(|| Vault::update(&manager.home, pairing::identity), Ok)?;
        Ok(Gate {
            manager,
            rules,
            acceptor: Arc::new(crate::tls::server(identity)?).into(),
            strangers: Semaphore::new(MOST_STRANGERS),
            complaints: Mutex::new((Instant::now(), 0)),
            transfers: Mutex::default(),
        })
    }

    pub async fn admit(self: Arc<Self>, socket: tokio::net::TcpStream, address: IpAddr) {
        let greeted = match self.strangers.try_acquire() {
            Ok(_place) => tokio::time::timeout(GREETING_PATIENCE, self.greet(socket)).await,
            Err(_) => Ok(Err(Error::fatal("too many others are connecting"))),
        };
        match greeted.unwrap_or_else(|_| Err(Error::fatal("it did not greet in time"))) {
            Ok((link, digest)) => {
                drop(std::thread::spawn(move || session::run(&self, link, &Caller { digest, address })))
            }
            Err(error) => self.complain(address, &error),
        }
    }

    async fn greet(&self, socket: tokio::net::TcpStream) -> Result<(Link, Digest)> {
        let foreign =
            |error| Error::fatal(format!("it is no sender that is paired with this home ({error})"));
        let mut stream = self.acceptor.accept(socket).await.map_err(foreign)?;
        let (mut greeting, mut secret) = ([0; GREETING.len()], Digest::default());
        stream.read_exact(&mut greeting).await.map_err(foreign)?;
        if greeting != *GREETING {
            return Err(Error::fatal("it does not speak this release's protocol"));
        }
        stream.read_exact(&mut secret).await.map_err(foreign)?;
        let (socket, connection) = stream.into_inner();
        let socket = socket
            .into_std()
            .and_then(|socket| socket.set_nonblocking(false).and(tune(&socket)).map(|()| socket));
        Ok((
            Wire::new(StreamOwned::new(connection, socket.map_err(broken)?), MAX_ORDER_BYTES),
            sha256(&secret),
        ))
    }

    pub(crate) fn complain(&self, address: IpAddr, error: &Error) {
        let mut complaints = lock(&self.complaints);
        if complaints.0.elapsed() >= Duration::from_mins(1) {
            *complaints = (Instant::now(), 0);
        }
        complaints.1 += 1;
        if complaints.1 <= MOST_COMPLAINTS {
            let more = if complaints.1 == MOST_COMPLAINTS {
                "; no more refusals are logged this minute"
            } else {
                ""
            };
            self.manager.report.warning(&format!("refused {address}: {error}{more}"));
        }
    }

    /// Runs `work` as the group's only transfer. An earlier one is dead even if its socket does not know yet.
    pub(crate) fn in_turn<T>(
        &self,
        caller: &Caller,
        group: &GroupName,
        socket: TcpStream,
        work: impl FnOnce() -> T,
    ) -> T {
        let (key, socket) = ((caller.digest, group.clone()), Arc::new(socket));
        let turn = {
            let mut transfers = lock(&self.transfers);
            let transfer = transfers
                .entry(key.clone())
                .or_insert_with(|| Transfer { socket: None, turn: Arc::default() });
            transfer.socket.replace(Arc::clone(&socket)).inspect(|earlier| hang_up(earlier));
            Arc::clone(&transfer.turn)
        };
        let _turn = lock(&turn);
        let outcome = work();
        lock(&self.transfers)
            .retain(|_, transfer| !transfer.socket.as_ref().is_some_and(|last| Arc::ptr_eq(last, &socket)));
        outcome
    }

    /// Ends the transfers of senders that are no longer paired.
    pub fn expel_unpaired(&self, vault: &Vault) {
        let transfers = lock(&self.transfers);
        let unpaired = transfers
            .iter()
            .filter(|((digest, _), _)| !vault.senders.values().any(|sender| sender.digest == digest));
        unpaired.filter_map(|(_, transfer)| transfer.socket.as_deref()).for_each(hang_up);
    }
}

fn hang_up(socket: &TcpStream) {
    socket.shutdown(Shutdown::Both).ok();
}
