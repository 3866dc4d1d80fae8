//! A database under test, and a copy into it from PostgreSQL.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use db::{IfMissing, Target, TargetOptions};
use params::Login;

use crate::harness::{Copy, Database, Engine, Home, Outcome, SERVER};
use crate::oracle::Wire;
use crate::server::PASSWORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MySql,
    Sqlite,
    PostgresOdbc,
    SqliteOdbc,
    /// The generic dialect, on PostgreSQL's ODBC driver.
    GenericOdbc,
    /// The server that speaks Oracle's protocol over PostgreSQL.
    OracleWire,
    SqlServer,
    Oracle,
}

pub struct Subject {
    pub kind: Kind,
    pub url: String,
    pub database: Arc<dyn db::Database>,
    /// The same database as psql or sqlite3 reaches it, if it is one of the tests' own.
    pub local: Option<Database>,
    _wire: Option<Wire>,
    /// The cases take turns on a server that is not.
    _turn: Option<MutexGuard<'static, ()>>,
}

pub fn odbc_url(database: &Database) -> String {
    match database.engine {
        Engine::Sqlite => format!("odbc:Driver={{SQLite3}};Database={}", database.path()),
        Engine::MySql => unreachable!("the tests have no ODBC driver for it"),
        Engine::Postgres => {
            let (port, name) = (SERVER.port, &database.name);
            // The driver runs queries of its own before Trailgate can lift the role's short limit.
            database.as_superuser(&format!("ALTER ROLE app IN DATABASE {name} SET statement_timeout = 0"));
            format!(
                "odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database={name};UID=app;PWD={PASSWORD}"
            )
        }
    }
}

fn open(url: &str) -> Arc<dyn db::Database> {
    let login = Login { database: url.into(), ..Login::default() };
    match url.split_once(':').unwrap() {
        ("postgresql", _) => Arc::new(db_postgres::Postgres::new(url, None, Some(PASSWORD)).unwrap()),
        ("mysql", _) => Arc::new(db_mysql::MySql::new(url, None, Some(PASSWORD)).unwrap()),
        ("sqlite", path) => Arc::new(db_sqlite::Sqlite::new(path.as_ref()).unwrap()),
        ("oracle", _) => db_oracle::open(&login).unwrap(),
        _ => db_odbc::open(&login).unwrap(),
    }
}

impl Subject {
    /// `None` if it takes a server that has not been named.
    pub fn new(kind: Kind) -> Option<Subject> {
        let local = Database::new(match kind {
            Kind::SqlServer => return Subject::named_by(kind, "TRAILGATE_TEST_SQLSERVER_URL"),
            Kind::Oracle => return Subject::named_by(kind, "TRAILGATE_TEST_ORACLE_URL"),
            Kind::OracleWire => {
                let wire = Wire::start();
                return Some(Subject {
                    kind,
                    url: wire.url(),
                    database: wire.database(),
                    local: None,
                    _wire: Some(wire),
                    _turn: None,
                });
            }
            Kind::MySql => Engine::MySql,
            Kind::Sqlite | Kind::SqliteOdbc => Engine::Sqlite,
            Kind::Postgres | Kind::PostgresOdbc | Kind::GenericOdbc => Engine::Postgres,
        });
        let url = match kind {
            Kind::Postgres | Kind::MySql | Kind::Sqlite => local.url.clone(),
            // These are what a user of the generic dialect would set for this driver.
            Kind::GenericOdbc => odbc_url(&local) + ";Dialect=generic;ByteaAsLongVarBinary=1;Protocol=7.4-0",
            _ => odbc_url(&local),
        };
        Some(Subject { kind, database: open(&url), url, local: Some(local), _wire: None, _turn: None })
    }

    fn named_by(kind: Kind, variable: &str) -> Option<Subject> {
        static TURN: Mutex<()> = Mutex::new(());
        let Ok(url) = std::env::var(variable) else {
            // Not `eprintln!`, which the test runner would hide.
            writeln!(std::io::stderr(), "SKIPPED a conformance case, as {variable} is not set").ok();
            return None;
        };
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let subject =
            Subject { kind, database: open(&url), url, local: None, _wire: None, _turn: Some(turn) };
        for table in subject.target().tables().unwrap() {
            if table.schema == subject.database.default_schema()
                && table.table.to_lowercase().starts_with("conform")
            {
                subject.sql(&format!("DROP TABLE {}", db::sql::qualified(&table)));
            }
        }
        Some(subject)
    }

    pub fn target(&self) -> Box<dyn Target> {
        self.database
            .target(&TargetOptions { if_missing: IfMissing::Create, ..TargetOptions::default() })
            .unwrap()
    }

    /// Runs and commits statements that every database understands.
    pub fn sql(&self, statements: &str) {
        let mut target = self.target();
        target.begin().unwrap();
        if self.kind == Kind::Postgres {
            target.execute("SET search_path = public").unwrap();
        }
        statements.split("; ").for_each(|sql| target.execute(sql).unwrap());
        target.commit().unwrap();
    }

    /// `tables` creates the source's tables, and `rows` fills them.
    pub fn copy_of(self, tables: &str, rows: &str) -> Trial {
        let mut target = Database::new(Engine::Sqlite);
        target.url.clone_from(&self.url);
        let source = Database::with(Engine::Postgres, &format!("{tables};\n{rows}"));
        Trial {
            copy: Copy { source, target, home: Home::new() },
            subject: self,
            tables: tables.into(),
            group: unique_name(),
        }
    }
}

/// For what a real server keeps from one run to the next.
pub fn unique_name() -> String {
    format!("c{:07x}", fastrand::u32(..1 << 28))
}

pub struct Trial {
    /// Of its target, only the URL is the subject's.
    pub copy: Copy,
    pub subject: Subject,
    tables: String,
    group: String,
}

impl Trial {
    pub fn change(&self, statements: &str) {
        self.copy.source.sql(statements);
    }

    /// Replicates all there is, and checks that the copy is the same.
    #[track_caller]
    pub fn sync(&self) {
        self.copy.run("replicate", &["--once", "--fix"]).exits(0);
        self.assert_same(&[]);
    }

    /// The subject's own driver must find no difference, and nor must the native one of its database.
    #[track_caller]
    pub fn assert_same(&self, options: &[&str]) {
        self.copy.run("verify", options).exits(0);
        if let Some(local) = self.subject.local.as_ref().filter(|local| local.url != self.subject.url) {
            self.copy
                .home
                .trailgate(&[&["verify", &self.copy.source.url, &local.url], options].concat())
                .exits(0);
        }
    }

    /// Loads the subject's tables into tables like the source's, by an extract and a replicat.
    #[track_caller]
    pub fn read_back(&self, tables: &str) -> Database {
        let (returned, home) = (Database::with(Engine::Postgres, &self.tables), Home::new());
        let (url, tables) = (&self.subject.url, format!("{}.{tables}", self.schema()));
        home.run("extract", &format!("SOURCEISTABLE\nSOURCEDB '{url}'\nEXTFILE back\nTABLE {tables};"))
            .exits(0);
        let parameters =
            format!("SPECIALRUN\nTARGETDB '{}'\nEXTFILE back\nMAP {tables}, TARGET public.*;", returned.url);
        home.run("replicat", &parameters).exits(0);
        returned
    }

    /// By psql's account, the table has made the way there and back unchanged.
    #[track_caller]
    pub fn assert_returns(&self, table: &str) {
        let (before, after) = (self.copy.source.rows(table), self.read_back("conform*").rows(table));
        assert!(before == after, "{:.2000}\n\n{:.2000}", before.join("\n"), after.join("\n"));
    }

    /// Applies all of the trail that [`Copy::capture`] writes.
    pub fn apply(&self, options: &str) -> Outcome {
        let (Trial { group, .. }, url, schema) = (self, &self.subject.url, self.schema());
        self.copy.home.run(
            "replicat",
            &format!("REPLICAT {group}\nTARGETDB '{url}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\n{options}\nMAP public.*, TARGET {schema}.*;"),
        )
    }

    fn schema(&self) -> String {
        db::sql::identifier(self.subject.database.default_schema())
    }
}
