//! Databases and homes for tests. They are read and written through psql and sqlite3, never through
//! Trailgate's own drivers.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use crate::server::{self, PASSWORD, Server, output, psql};

/// The server spells values in every way that Trailgate must not depend on. `app` is an ordinary role.
pub static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::start(
        "wal_level = logical\nmax_replication_slots = 200\nmax_wal_senders = 40\nfsync = off\nssl = on\n\
         datestyle = 'German'\nintervalstyle = 'sql_standard'\ntimezone = 'Asia/Kathmandu'\nextra_float_digits = -5\nbytea_output = 'escape'",
    );
    let roles = format!(
        "CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'; ALTER ROLE app SET statement_timeout = '20ms'"
    );
    output(&mut psql(&server.url("postgres", "postgres")), &roles);
    server
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Sqlite,
}

pub struct Database {
    pub engine: Engine,
    pub name: String,
    pub url: String,
    _directory: TempDir,
}

impl Database {
    pub fn new(engine: Engine) -> Database {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (name, directory) =
            (format!("db{}", COUNT.fetch_add(1, Ordering::Relaxed)), tempfile::tempdir().unwrap());
        let url = match engine {
            Engine::Sqlite => format!("sqlite:{}/{name}.db", directory.path().display()),
            Engine::Postgres => {
                output(
                    &mut psql(&SERVER.url("postgres", "postgres")),
                    &format!("CREATE DATABASE {name} OWNER app"),
                );
                SERVER.url("app", &name)
            }
        };
        Database { engine, name, url, _directory: directory }
    }

    pub fn with(engine: Engine, statements: &str) -> Database {
        let database = Database::new(engine);
        database.sql(statements);
        database
    }

    pub fn schema(&self) -> &'static str {
        if self.engine == Engine::Sqlite { "main" } else { "public" }
    }

    pub fn path(&self) -> &str {
        self.url.strip_prefix("sqlite:").unwrap()
    }

    /// Rows come back a line each, with `|` between values and NULL as `∅`.
    pub fn sql(&self, statements: &str) -> String {
        match self.engine {
            Engine::Postgres => output(psql(&self.url).args(["-P", "null=∅"]), statements),
            Engine::Sqlite => output(
                Command::new("sqlite3").args([
                    "-bail",
                    "-nullvalue",
                    "∅",
                    "-cmd",
                    ".timeout 60000",
                    self.path(),
                ]),
                statements,
            ),
        }
    }

    pub fn as_superuser(&self, statements: &str) -> String {
        output(&mut psql(&SERVER.url("postgres", &self.name)), statements)
    }

    /// Every row of a table, sorted.
    pub fn rows(&self, table: &str) -> Vec<String> {
        let mut rows: Vec<String> =
            self.sql(&format!("SELECT * FROM {table}")).lines().map(str::to_owned).collect();
        rows.sort();
        rows
    }

    pub fn wait_for(&self, query: &str, answer: &str) {
        server::wait_until(query, Duration::from_millis(30), || self.sql(query) == answer);
    }
}

pub struct Home(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    /// Both output streams.
    pub text: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.text.contains(words), "expected {words:?} in:\n{}", self.text);
        self
    }
}

/// A program that is killed if the test ends first.
pub struct Running {
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(log.path()).unwrap();
        Running { child: command.stdout(file()).stderr(file()).spawn().unwrap(), log }
    }

    pub fn text(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn assert_alive(&mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "{}", self.text());
    }

    pub fn wait_for(&mut self, words: &str) {
        server::wait_until(words, Duration::from_millis(10), || {
            self.assert_alive();
            self.text().contains(words)
        });
    }

    pub fn finish(mut self) -> Outcome {
        server::wait_until("the program exits", Duration::from_millis(5), || {
            self.child.try_wait().unwrap().is_some()
        });
        let outcome = Outcome { code: self.child.wait().unwrap().code(), text: self.text() };
        assert!(!outcome.text.contains(PASSWORD) && !outcome.text.contains("panicked"), "{}", outcome.text);
        outcome
    }

    /// Ctrl-C.
    pub fn interrupt(self) -> Outcome {
        output(Command::new("sh").args(["-c", &format!("kill -INT {}", self.child.id())]), "");
        self.finish()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Home {
    pub fn new() -> Home {
        Home(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// `program` is one of ours.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command =
            Command::new(PathBuf::from(env!("CARGO_BIN_EXE_trailgate")).with_file_name(program));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PGPASSWORD", PASSWORD);
        command
    }

    pub fn trailgate(&self, arguments: &[&str]) -> Outcome {
        Running::start(&mut self.command("trailgate", arguments)).finish()
    }

    /// Writes a parameter file, and starts `extract` or `replicat` on it.
    pub fn start(&self, program: &str, parameters: &str) -> Running {
        let file =
            tempfile::Builder::new().suffix(".prm").tempfile_in(self.0.path()).unwrap().keep().unwrap().1;
        fs::write(&file, parameters).unwrap();
        Running::start(&mut self.command(program, &["paramfile", file.to_str().unwrap()]))
    }

    pub fn run(&self, program: &str, parameters: &str) -> Outcome {
        self.start(program, parameters).finish()
    }
}

/// A source, a target and a home.
pub struct Copy {
    pub source: Database,
    pub target: Database,
    pub home: Home,
}

impl Copy {
    pub fn new(from: Engine, to: Engine, source_statements: &str) -> Copy {
        Copy { source: Database::with(from, source_statements), target: Database::new(to), home: Home::new() }
    }

    pub fn start(&self, command: &str, options: &[&str]) -> Running {
        Running::start(
            self.home.command("trailgate", &[command, &self.source.url, &self.target.url]).args(options),
        )
    }

    pub fn run(&self, command: &str, options: &[&str]) -> Outcome {
        self.start(command, options).finish()
    }

    /// Replicates all there is, and verifies.
    #[track_caller]
    pub fn sync(&self) -> Outcome {
        let outcome = self.run("replicate", &["--once", "--fix"]).exits(0);
        self.run("verify", &[]).exits(0);
        outcome
    }

    #[track_caller]
    pub fn assert_same(&self, table: &str) {
        assert_eq!(self.source.rows(table), self.target.rows(table), "{table}");
    }

    /// Captures all that has been committed into `dirdat/ea`.
    pub fn capture(&self, statements: &str) -> Outcome {
        self.home.run(
            "extract",
            &format!(
                "EXTRACT ea\nSOURCEDB '{}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\n{statements}",
                self.source.url
            ),
        )
    }

    /// Applies all of `dirdat/ea`.
    pub fn apply(&self, statements: &str) -> Outcome {
        self.home.run(
            "replicat",
            &format!(
                "REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\n{statements}",
                self.target.url
            ),
        )
    }
}

pub const PAIRINGS: [(Engine, Engine); 4] = [
    (Engine::Postgres, Engine::Postgres),
    (Engine::Postgres, Engine::Sqlite),
    (Engine::Sqlite, Engine::Postgres),
    (Engine::Sqlite, Engine::Sqlite),
];
