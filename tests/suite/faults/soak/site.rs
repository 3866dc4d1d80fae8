//! Where the soak's databases live. All that differs between engines is here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;

use crate::faults::client::Client;
use crate::faults::full_disk::Disk;
use crate::faults::relay::Relay;
use crate::harness::Engine;
use crate::mysql_server::MySqlServer;
use crate::server::{PASSWORD, Server, output, wait_until};

/// A database server, which our programs reach through a relay.
pub struct Host {
    server: Program,
    pub relay: Relay,
}

enum Program {
    Postgres(Server, Disk),
    /// Its disk does not fill: the server would then sleep a minute at a time.
    MySql(MySqlServer),
}

pub enum Site {
    Server(Host),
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
        if engine == Engine::MySql {
            let server = MySqlServer::start(
                "loose-max-recursive-iterations = 9999\nloose-cte-max-recursion-depth = 9999",
            );
            return Site::Server(Host { relay: Relay::to(server.port), server: Program::MySql(server) });
        }
        let server = Server::start("wal_level = logical\nfsync = off\nautovacuum_naptime = 5s");
        Client::of(&server.url("postgres", "postgres"))
            .run(&format!("CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'"));
        let host = Host { relay: Relay::to(server.port), server: Program::Postgres(server, Disk::new()) };
        host.stop(true);
        host.start();
        Site::Server(host)
    }

    pub fn host(&self) -> Option<&Host> {
        match self {
            Site::Server(host) => Some(host),
            Site::Sqlite(_) => None,
        }
    }

    pub fn create(&self, name: &str) -> Database {
        match self {
            Site::Server(Host { server: Program::MySql(server), relay }) => {
                let direct_url = crate::harness::Database::on_mysql(&server.url("admin", "mysql")).url;
                Database {
                    url: relay.reroute(&direct_url) + "?connect_timeout=2&sslmode=disable",
                    direct_url,
                    begin: "BEGIN",
                    lock: "LOCK TABLES account READ",
                    log_history: "DO 0",
                    errands: Arc::default(),
                }
            }
            Site::Server(Host { server: Program::Postgres(server, _), relay }) => {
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

    pub fn disk(&self) -> Option<&Disk> {
        match &self.server {
            Program::Postgres(_, disk) => Some(disk),
            Program::MySql(_) => None,
        }
    }

    /// A clean stop is only begun, since it waits for those who read the server's log.
    pub fn stop(&self, is_crash: bool) {
        let manner = if is_crash { ["-w", "-m", "immediate"] } else { ["-W", "-m", "fast"] };
        match &self.server {
            Program::Postgres(server, _) => drop(output(server.control("stop").args(manner), "")),
            Program::MySql(server) => {
                crate::harness::signal(if is_crash { "KILL" } else { "TERM" }, server.process_id().unwrap());
                wait_until("the server is down", Duration::from_millis(20), || !server.is_up());
            }
        }
    }

    /// Returns once it takes connections. It may be stopping, or have stopped by itself on a full disk.
    pub fn start(&self) {
        wait_until("the server is back", Duration::from_millis(100), || match &self.server {
            Program::Postgres(server, disk) => {
                let is = |action| disk.under(&mut server.control(action)).output().unwrap().status.success();
                let is_up = (is("status") || is("start"))
                    && Client::of(&server.url("postgres", "postgres")).ask("SELECT 1;").is_some();
                if !is_up {
                    // A clean stop waits five minutes for a reader that is silent.
                    self.relay.cut_silent();
                }
                is_up
            }
            Program::MySql(server) => server.revive(),
        });
    }
}
