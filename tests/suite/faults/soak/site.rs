//! Where the soak's databases live. All that differs between engines is here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;

use crate::faults::client::Client;
use crate::faults::full_disk::Disk;
use crate::faults::relay::Relay;
use crate::harness::Engine;
use crate::server::{PASSWORD, Server, output, wait_until};

/// A database server with a disk of its own, which our programs reach through a relay.
pub struct Host {
    server: Server,
    pub relay: Relay,
    pub disk: Disk,
}

pub enum Site {
    Postgres(Host),
    Sqlite(TempDir),
}

#[derive(Clone)]
pub struct Database {
    /// For our programs.
    pub url: String,
    /// For the application and the auditors.
    pub direct_url: String,
    pub begin: &'static str,
    /// Shuts out all other writers of `account` until the session ends.
    pub lock: &'static str,
    /// Has the log hold what finds a row of the keyless `history`.
    pub log_history: &'static str,
    /// Statements for its teller to run between two transfers.
    pub errands: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn new(engine: Engine) -> Site {
        if engine == Engine::Sqlite {
            return Site::Sqlite(tempfile::tempdir().unwrap());
        }
        let server = Server::start("wal_level = logical\nfsync = off\nautovacuum_naptime = 5s");
        Client::of(&server.url("postgres", "postgres"))
            .run(&format!("CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'"));
        let host = Host { relay: Relay::to(server.port), server, disk: Disk::new() };
        host.stop(true);
        host.start();
        Site::Postgres(host)
    }

    pub fn host(&self) -> Option<&Host> {
        match self {
            Site::Postgres(host) => Some(host),
            Site::Sqlite(_) => None,
        }
    }

    pub fn create(&self, name: &str) -> Database {
        match self {
            Site::Postgres(Host { server, relay, .. }) => {
                Client::of(&server.url("postgres", "postgres"))
                    .run(&format!("CREATE DATABASE {name} OWNER app"));
                Database {
                    url: relay.reroute(&server.url("app", name)) + "?connect_timeout=2",
                    direct_url: server.url("app", name),
                    begin: "BEGIN",
                    lock: "BEGIN; LOCK account IN EXCLUSIVE MODE",
                    log_history: "ALTER TABLE history REPLICA IDENTITY FULL",
                    errands: Arc::default(),
                }
            }
            Site::Sqlite(directory) => {
                let url = format!("sqlite:{}/{name}.db", directory.path().display());
                assert_eq!(Client::of(&url).ask("PRAGMA journal_mode = WAL;").as_deref(), Some("wal"));
                let begin = "BEGIN IMMEDIATE";
                Database {
                    direct_url: url.clone(),
                    url,
                    begin,
                    lock: begin,
                    log_history: "",
                    errands: Arc::default(),
                }
            }
        }
    }
}

impl Host {
    /// What a request to commit holds.
    pub const COMMIT: &[u8] = b"COMMIT";

    fn is(&self, action: &mut std::process::Command) -> bool {
        self.disk.under(action).output().unwrap().status.success()
    }

    /// A clean stop is only begun, since it waits for those who read the server's log.
    pub fn stop(&self, is_crash: bool) {
        let manner = if is_crash { ["-w", "-m", "immediate"] } else { ["-W", "-m", "fast"] };
        output(self.server.control("stop").args(manner), "");
    }

    /// Returns once it takes connections. It may be stopping, or have stopped by itself on a full disk.
    pub fn start(&self) {
        let mut client = Client::of(&self.server.url("postgres", "postgres"));
        wait_until("the server is back", Duration::from_millis(100), || {
            if !self.is(&mut self.server.control("status")) {
                self.is(&mut self.server.control("start"));
            }
            let is_up = client.ask("SELECT 1;").is_some();
            if !is_up {
                // A clean stop waits five minutes for a reader that is silent.
                self.relay.cut_silent();
            }
            is_up
        });
    }
}
