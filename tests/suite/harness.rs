//! Databases and homes for tests. They are read and written through psql, mariadb and sqlite3, never through
//! Trailgate's own drivers.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use crate::mysql_server::{MySqlServer, client};
use crate::server::{self, PASSWORD, Server, output, psql};

/// The server spells values in every way that Trailgate must not depend on. `app` is an ordinary role.
pub static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::start(
        "wal_level = logical\nmax_replication_slots = 1000\nmax_wal_senders = 40\nfsync = off\nssl = on\n\
         datestyle = 'German'\nintervalstyle = 'sql_standard'\ntimezone = 'Asia/Kathmandu'\nextra_float_digits = -5\nbytea_output = 'escape'",
    );
    let roles = format!(
        "CREATE ROLE app LOGIN REPLICATION PASSWORD '{PASSWORD}'; ALTER ROLE app SET statement_timeout = '20ms'"
    );
    output(&mut psql(&server.url("postgres", "postgres")), &roles);
    server
});

/// Its time zone and modes are ones that Trailgate must not depend on.
pub const MYSQL_SETTINGS: &str = "default-time-zone = '+05:45'\nsql-mode = 'NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'\n\
    transaction-isolation = READ-COMMITTED\ninnodb-flush-log-at-trx-commit = 2\nsync-binlog = 0\nmax-allowed-packet = 1G\n\
    max-connections = 500\nloose-innodb-native-foreign-keys = ON\nlog-bin-trust-function-creators\nlocal-infile";

/// An administrator's URL for the server that tests share: `TRAILGATE_TEST_MYSQL_URL`, or else one of their own.
pub static MYSQL: LazyLock<(String, Option<MySqlServer>)> =
    LazyLock::new(|| match std::env::var("TRAILGATE_TEST_MYSQL_URL") {
        Ok(url) => (url, None),
        Err(_) => {
            let server = MySqlServer::start(MYSQL_SETTINGS);
            (server.url("admin", "mysql"), Some(server))
        }
    });

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    MySql,
    Sqlite,
}

pub struct Database {
    pub engine: Engine,
    pub name: String,
    pub url: String,
    _directory: TempDir,
}

impl Database {
    /// A database on the MySQL server that `admin` reaches, with a user of its own who has the documented rights.
    pub fn on_mysql(admin: &str) -> Database {
        let name = format!("trailgate_{:08x}", fastrand::u32(..));
        let sql = format!(
            "CREATE DATABASE {name}; CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO {name};
             GRANT REPLICATION SLAVE, REPLICATION CLIENT, RELOAD, PROCESS ON *.* TO {name}"
        );
        output(&mut client(admin), &sql);
        let address = admin.rsplit_once('@').unwrap().1.split('/').next().unwrap();
        let url = format!("mysql://{name}@{address}/{name}");
        Database { engine: Engine::MySql, name, url, _directory: tempfile::tempdir().unwrap() }
    }

    pub fn is_mariadb(&self) -> bool {
        self.engine == Engine::MySql && self.sql("SELECT VERSION()").contains("MariaDB")
    }

    pub fn new(engine: Engine) -> Database {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (name, directory) =
            (format!("db{}", COUNT.fetch_add(1, Ordering::Relaxed)), tempfile::tempdir().unwrap());
        let url = match engine {
            Engine::MySql => return Database::on_mysql(&MYSQL.0),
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

    pub fn schema(&self) -> &str {
        match self.engine {
            Engine::Postgres => "public",
            Engine::MySql => &self.name,
            Engine::Sqlite => "main",
        }
    }

    pub fn path(&self) -> &str {
        self.url.strip_prefix("sqlite:").unwrap()
    }

    /// Rows come back a line each, with `|` between values and NULL as `∅`.
    pub fn sql(&self, statements: &str) -> String {
        match self.engine {
            Engine::MySql => {
                let shown = |line: &str| {
                    db::sql::joined(
                        line.split('\t').map(|value| if value == "NULL" { "∅" } else { value }),
                        "|",
                    )
                };
                db::sql::joined(output(&mut client(&self.url), statements).split('\n').map(shown), "\n")
            }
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

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(!self.text.contains(words), "did not expect {words:?} in:\n{}", self.text);
        self
    }

    /// As [`Self::says`], with any run of spaces and line breaks as one space.
    #[track_caller]
    pub fn shows(self, words: &str) -> Self {
        let text = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains(words), "expected {words:?} in:\n{}", self.text);
        self
    }

    /// The word that follows the first `words`.
    #[track_caller]
    pub fn word_after(&self, words: &str) -> &str {
        let rest = self.text.split_once(words).unwrap_or_else(|| panic!("no {words:?} in:\n{}", self.text)).1;
        rest.split_whitespace().next().unwrap()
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
        signal("INT", self.child.id().into());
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

    pub fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// Writes a group's parameter file.
    pub fn parameters(&self, group: &str, text: &str) {
        self.write(&format!("dirprm/{group}.prm"), text);
    }

    /// Feeds commands to `ggsci` or `logdump` through a pipe.
    pub fn piped(&self, program: &str, commands: &str) -> Outcome {
        let mut running = Running::start(self.command(program, &[]).stdin(Stdio::piped()));
        // A shell that fails stops reading.
        running.child.stdin.take().unwrap().write_all(commands.as_bytes()).ok();
        running.finish()
    }

    /// Runs commands that must all succeed.
    #[track_caller]
    pub fn ggsci(&self, commands: &str) -> Outcome {
        self.piped("ggsci", commands).exits(0)
    }

    /// Runs commands of which one must fail.
    #[track_caller]
    pub fn ggsci_fails(&self, commands: &str) -> Outcome {
        self.piped("ggsci", commands).exits(2)
    }

    /// Repeats a command until its answer has `words`.
    pub fn wait_for(&self, command: &str, words: &str) {
        let is_so = || self.piped("ggsci", command).text.contains(words);
        server::wait_until(&format!("{command} says {words}"), Duration::from_millis(30), is_so);
    }

    /// The process of a running group, or of `mgr`.
    pub fn process_id(&self, group: &str) -> u64 {
        let words = if group == "mgr" { "as process" } else { "Process ID" };
        self.ggsci(&format!("INFO {group}")).word_after(words).trim_end_matches('.').parse().unwrap()
    }

    /// `kill -9`.
    pub fn crash(&self, group: &str) {
        signal("KILL", self.process_id(group));
        self.wait_for(&format!("STATUS {group}"), "ABENDED");
    }

    /// Runs a script in the home, with no password in its environment.
    pub fn script(&self, name: &str) -> Outcome {
        let mut command = self.command(self.path(name).to_str().unwrap(), &[]);
        Running::start(command.env_remove("PGPASSWORD").env_remove("MYSQL_PWD")).finish()
    }

    /// `program` is one of ours, or an absolute path.
    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command =
            Command::new(PathBuf::from(env!("CARGO_BIN_EXE_trailgate")).with_file_name(program));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap()))
            .env("PGPASSWORD", PASSWORD)
            .env("MYSQL_PWD", PASSWORD);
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

/// What ggsci has started would outlive the test.
impl Drop for Home {
    fn drop(&mut self) {
        let files = fs::read_dir(self.path("dirpcs")).into_iter().flatten().map(|file| file.unwrap().path());
        let launched = files.filter(|file| file.extension().is_some_and(|extension| extension == "out"));
        let mut commands: Vec<_> =
            launched.map(|file| format!("KILL {}", file.file_stem().unwrap().display())).collect();
        commands.splice(..0, (!commands.is_empty()).then(|| "STOP MANAGER".to_owned()));
        commands.iter().for_each(|command| drop(self.piped("ggsci", command)));
    }
}

pub fn signal(name: &str, process: u64) {
    output(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]), "");
}

/// A folder of other people's files beside the project. A test that lacks it says so.
pub fn shared(folder: &str) -> Option<PathBuf> {
    let path = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../shared")).join(folder);
    if !path.exists() {
        // Not `eprintln!`, which the test runner would hide.
        std::io::stderr()
            .write_all(format!("SKIPPED the cases that need ../shared/{folder}\n").as_bytes())
            .ok();
    }
    path.exists().then_some(path)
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
