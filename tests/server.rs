//! A throwaway PostgreSQL server on loopback, for the tests and the benchmark. It goes when this
//! value does, or when the process dies.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub const PASSWORD: &str = "pa55-w0rd";
/// PostgreSQL does not run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    pub port: u16,
    pub directory: PathBuf,
    keeper: Child,
}

/// A PostgreSQL program: from `PG_BIN` if that is set, else from Debian's newest version, else from PATH.
pub fn program(name: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let directory = std::env::var_os("PG_BIN")
        .map(PathBuf::from)
        .or_else(|| versions.filter(|bin| bin.join("postgres").exists()).max());
    let mut command = Command::new(directory.unwrap_or_default().join(name));
    command.env("PGPASSWORD", PASSWORD).env("PGCLIENTENCODING", "UTF8");
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command, input: &str) -> String {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned
        .unwrap_or_else(|error| panic!("{command:?}: {error}; ./test.sh installs what the tests need"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    assert!(
        output.status.success(),
        "{:?}: {}",
        command.get_program(),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
}

/// Below the range that the system gives to outgoing connections, so that it stays free while its
/// listener is down, and never the same twice.
pub fn free_port() -> u16 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let next =
        || (10_000 + (std::process::id() * 211 + COUNT.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub fn wait_until(what: &str, pause: Duration, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(pause);
    }
}

pub fn as_owner_of(directory: &Path, mut command: Command) -> Command {
    let owner = directory.metadata().unwrap();
    if owner.uid() == NOBODY {
        command.uid(owner.uid()).gid(owner.gid());
    }
    command.current_dir(directory);
    command
}

impl Server {
    /// `settings` are lines of postgresql.conf. There is a certificate for `localhost`, should they turn `ssl` on.
    pub fn start(settings: &str) -> Server {
        let directory = tempfile::Builder::new().prefix("trailgate-pg").tempdir().unwrap().keep();
        let as_owner = |command| as_owner_of(&directory, command);
        if directory.metadata().unwrap().uid() == 0 {
            chown(&directory, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        fs::write(directory.join("password"), PASSWORD).unwrap();
        let initdb =
            "-D data -U postgres -E UTF8 --locale=C.UTF-8 --no-sync --auth=scram-sha-256 --pwfile=password";
        output(as_owner(program("initdb")).args(initdb.split(' ')), "");
        let openssl = "req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout data/server.key -out data/server.crt";
        output(as_owner(Command::new("openssl")).args(openssl.split(' ')), "");

        let port = free_port();
        let mut configuration =
            fs::OpenOptions::new().append(true).open(directory.join("data/postgresql.conf")).unwrap();
        let sockets = directory.display();
        writeln!(
            configuration,
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{sockets}'\n{settings}"
        )
        .unwrap();
        // `read` returns when our end of the pipe closes.
        let keep = r#"trap '' INT TERM; read -r _; "$0" stop -D data -m immediate; rm -rf "$1""#;
        let mut keeper = as_owner(Command::new("sh"));
        keeper.args(["-c", keep]).arg(program("pg_ctl").get_program()).arg(&directory);
        let keeper =
            keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let server = Server { port, directory, keeper };
        output(&mut server.control("start"), "");
        server
    }

    /// `pg_ctl`, which returns when the action is complete.
    pub fn control(&self, action: &str) -> Command {
        let mut command = as_owner_of(&self.directory, program("pg_ctl"));
        command.args([action, "-D", "data", "-l", "log", "-t", "180"]);
        command
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgresql://{user}@127.0.0.1:{}/{database}", self.port)
    }
}

pub fn psql(url: &str) -> Command {
    let mut psql = program("psql");
    let settings = "-c DateStyle=ISO -c IntervalStyle=postgres -c TimeZone=UTC -c extra_float_digits=3 -c bytea_output=hex -c statement_timeout=0";
    psql.env("PGOPTIONS", settings).args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]);
    psql
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        self.keeper.wait().unwrap();
        assert!(!self.directory.exists() || std::thread::panicking(), "the server's files are left behind");
    }
}
