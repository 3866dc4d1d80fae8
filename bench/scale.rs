//! One huge transaction, and a schema of many tables, each at two sizes and on both engines.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tempfile::TempDir;

use crate::server::{Server, output};
use crate::{MEMORY_LIMIT_MB, peak_kilobytes, sql};

const ROWS: [u32; 2] = [1_000_000, 10_000_000];
const TABLES: [u32; 2] = [500, 2000];
/// The larger size may take this much longer for each row or table. Caches stop helping, and indexes deepen.
const MOST_SLOWDOWN: f64 = 2.0;

/// A source, a target of the same engine, and their home.
struct Site {
    source: String,
    target: String,
    home: TempDir,
}

/// What was timed, its seconds, and its peak memory in megabytes.
type Step = (&'static str, f64, u64);
type Workload = fn(&Site, u32) -> Vec<Step>;

impl Site {
    fn new(engine: &str, servers: &[Server; 2]) -> Site {
        let home = TempDir::new().unwrap();
        let [source, target] = [0, 1].map(|side| match engine {
            "SQLite" => format!("sqlite:{}/{side}.db", home.path().display()),
            _ => {
                let afresh = "DROP DATABASE IF EXISTS scale WITH (FORCE); CREATE DATABASE scale";
                sql(&servers[side].url("postgres", "postgres"), afresh);
                servers[side].url("postgres", "scale")
            }
        });
        Site { source, target, home }
    }

    fn write(&self, statements: &str) {
        match self.source.strip_prefix("sqlite:").map(Path::new) {
            Some(path) => {
                let statements = format!("PRAGMA journal_mode = WAL; BEGIN; {statements} COMMIT;");
                output(Command::new("sqlite3").arg("-bail").arg(path), &statements)
            }
            None => sql(&self.source, &format!("{statements} CHECKPOINT")),
        };
    }

    fn time(&self, step: &'static str, command: &str, options: &[&str]) -> Step {
        let start = Instant::now();
        let peak =
            peak_kilobytes(self.home.path(), &[&[command, &self.source, &self.target], options].concat());
        (step, start.elapsed().as_secs_f64(), peak.div_ceil(1024))
    }

    fn replicate(&self, step: &'static str) -> Step {
        self.time(step, "replicate", &["--once"])
    }
}

fn transaction(site: &Site, rows: u32) -> Vec<Step> {
    site.write("CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, v TEXT);");
    site.replicate("");
    site.write(&format!(
        "WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {rows}) INSERT INTO t SELECT i, 0, 'row ' || i FROM s;"
    ));
    let inserts = site.replicate("inserts");
    site.write("UPDATE t SET n = n + 1;");
    vec![inserts, site.replicate("updates"), site.time("verify", "verify", &[])]
}

fn tables(site: &Site, count: u32) -> Vec<Step> {
    let each = |statement: fn(u32) -> String| (0..count).map(statement).collect::<String>();
    site.write(&each(|n| {
        format!(
            "CREATE TABLE t{n} (id INTEGER PRIMARY KEY, code TEXT UNIQUE, n INTEGER, title TEXT, owner INTEGER, price REAL,
                                status TEXT, created_at TEXT, updated_at TEXT, remarks TEXT);
             CREATE INDEX i{n} ON t{n} (n); INSERT INTO t{n} (id, code, n) VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0);"
        )
    }));
    let (load, resume) = (site.replicate("set up and load"), site.replicate("resume"));
    site.write(&each(|n| {
        format!("UPDATE t{n} SET n = 1 WHERE id = 1; INSERT INTO t{n} (id, code, n) VALUES (4, 'd', 0);")
    }));
    let (changes, verify) = (site.replicate("change each"), site.time("verify", "verify", &[]));
    vec![load, resume, changes, verify, site.time("cutover", "cutover", &["--quiet-for", "0"])]
}

/// Runs those that are wanted, and returns whether each keeps to the memory limit and to proportion.
pub fn run(servers: &[Server; 2], is_wanted: impl Fn(&str) -> bool) -> bool {
    let workloads: [(&str, Workload, [u32; 2]); 2] =
        [("transaction", transaction, ROWS), ("tables", tables, TABLES)];
    let mut is_met = true;
    for (name, workload, sizes @ [small, large]) in workloads.into_iter().filter(|(name, ..)| is_wanted(name))
    {
        println!("\n| {name} | {small} | {large} | Time for each, larger to smaller |\n|---|--:|--:|--:|");
        for engine in ["PostgreSQL", "SQLite"] {
            let [smaller, larger] = sizes.map(|size| {
                let site = Site::new(engine, servers);
                let steps = workload(&site, size);
                peak_kilobytes(site.home.path(), &["detach", &site.source]);
                steps
            });
            for ((step, short, little), (_, long, much)) in smaller.into_iter().zip(larger) {
                let slowdown = (long / f64::from(large)) / (short / f64::from(small));
                println!(
                    "| {engine}, {step} | {short:.1} s, {little} MB | {long:.1} s, {much} MB | {slowdown:.2}× |"
                );
                is_met &= slowdown < MOST_SLOWDOWN && much < MEMORY_LIMIT_MB;
            }
        }
    }
    is_met
}
