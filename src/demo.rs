//! `trailgate demo`: a million rows loaded, changed and verified, between two SQLite files.

use std::time::Instant;

use db::{Error, Result};
use home::{Flag, Home, thousands};
use rusqlite::Connection;
use shell::{say, say_table};

use crate::cli::{Pair, Setup};
use crate::job::Job;
use crate::replicate::{self, Options};
use crate::terminal::{self, Verdict};

const CITIES: [&str; 5] = ["LONDON", "PARIS", "TOKYO", "SHANGHAI", "BOSTON"];

const EMPLOYEES: &str = "
    PRAGMA journal_mode = OFF;
    CREATE TABLE emp (empno INTEGER PRIMARY KEY, ename VARCHAR(25), job VARCHAR(25), mgr INTEGER, hiredate DATE,
                      sal NUMERIC(20,2), comm NUMERIC(20,2), deptno INTEGER, city VARCHAR(25));
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250000),
         office(first, name, job, city) AS (VALUES (0, 'ADA', 'CLERK', 'LONDON'), (250000, 'LUC', 'ANALYST', 'PARIS'),
                                                   (500000, 'KEN', 'ENGINEER', 'TOKYO'), (750000, 'MAY', 'MANAGER', 'BOSTON'))
    INSERT INTO emp SELECT first + i, name || i, job, 7369, '2012-11-07', 10000 + first + i, i, 10, city FROM office CROSS JOIN n;
    PRAGMA journal_mode = WAL;";

const CHANGES: &str = "
    BEGIN;
    DELETE FROM emp WHERE empno > 650000 AND city = 'TOKYO';
    UPDATE emp SET city = 'SHANGHAI' WHERE city = 'TOKYO';
    COMMIT;";

fn failed(error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("the demo's files: {error}"))
        .with_hint("point TMPDIR at a directory with 500 MB free")
}

pub fn run() -> Result<Verdict> {
    let directory = tempfile::Builder::new().prefix("trailgate-demo").tempdir().map_err(failed)?;
    let (home, start) = (Home::new(directory.path()), Instant::now());
    let [source_path, target_path] = ["source.db", "target.db"].map(|name| home.resolve(name));
    let [source, target] = [&source_path, &target_path].map(|path| format!("sqlite:{}", path.display()));
    let job = Job::new(&Pair { source, target, ..Pair::default() }, &Setup::default())?;
    let options =
        Options { once: true, replace: false, max_disk: None, is_quiet: true, interrupt: Flag::default() };
    terminal::raise_on_interrupt(&options.interrupt)?;

    say("1. A source with a million employees");
    let source = Connection::open(source_path).map_err(failed)?;
    source.execute_batch(EMPLOYEES).map_err(failed)?;
    let before = census(&source)?;
    show(before, [0; CITIES.len()]);

    say("2. trailgate replicate sqlite:source.db sqlite:target.db --once");
    replicate::run(&job, &home, &options)?;
    let target = Connection::open(target_path).map_err(failed)?;
    let loaded = census(&target)?;
    show(before, loaded);

    say("3. One transaction on the source: 100,000 leave Tokyo, and the other 150,000 move to Shanghai");
    source.execute_batch(CHANGES).map_err(failed)?;
    let after = census(&source)?;
    show(after, loaded);

    say("4. The same command again, which resumes");
    replicate::run(&job, &home, &options)?;
    show(after, census(&target)?);

    say("5. trailgate verify sqlite:source.db sqlite:target.db");
    let verdict = crate::verify::judge(&crate::verify::copy_of(&job, &home)?.verify(10)?, false);
    say(format_args!("The demo took {:.1} s.", start.elapsed().as_secs_f64()));
    Ok(verdict)
}

/// The employees in each of [`CITIES`].
fn census(database: &Connection) -> Result<[u64; CITIES.len()]> {
    let sql = format!(
        "SELECT {} FROM emp",
        db::sql::list(CITIES.map(|city| format!("count(*) FILTER (WHERE city = '{city}')")))
    );
    let counts = database.query_row(&sql, [], |row| {
        (0..CITIES.len()).map(|city| row.get::<_, u32>(city).map(u64::from)).collect::<Result<Vec<_>, _>>()
    });
    counts.map_err(failed)?.try_into().map_err(|_| failed("a count is missing"))
}

fn show(source: [u64; CITIES.len()], target: [u64; CITIES.len()]) {
    let total = ("total", (source.iter().sum(), target.iter().sum()));
    let rows = CITIES
        .into_iter()
        .zip(source.into_iter().zip(target))
        .filter(|(_, counts)| *counts != (0, 0))
        .chain([total]);
    say_table(
        &["CITY", "SOURCE", "TARGET"],
        rows.map(|(city, (source, target))| vec![city.into(), thousands(source), thousands(target)]),
        1..3,
    );
    say("");
}
