//! Times five workloads through `trailgate replicate` and through PostgreSQL's built-in logical
//! replication, between the same two servers, and then the other programs. `docs/speed.md` gives the method.

mod mapping;
mod programs;
mod scale;
#[path = "../tests/server.rs"]
mod server;
mod workloads;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use server::{PASSWORD, Server, output, psql, wait_until};
use workloads::{WORKLOADS, Workload};

const RUNS: usize = 3;
const MEMORY_LIMIT_MB: u64 = 256;
/// The peer's launcher would otherwise wait up to five seconds before it starts a worker.
const SETTINGS: &str =
    "wal_level = logical\nshared_buffers = 512MB\nmax_wal_size = 8GB\nwal_retrieve_retry_interval = 10ms";

#[derive(Clone, Copy)]
enum Tool {
    BuiltIn,
    Trailgate,
}

struct Bench {
    servers: [Server; 2],
    source: String,
    target: String,
    peak_kilobytes: u64,
}

fn sql(url: &str, statements: &str) -> String {
    output(&mut psql(url), statements)
}

/// Runs the real program, and returns its peak memory.
fn peak_kilobytes(home: &Path, arguments: &[&str]) -> u64 {
    let (mut command, peak) = (Command::new("time"), home.join("peak"));
    command.args(["--format=%M", "--output"]).arg(&peak).arg(env!("CARGO_BIN_EXE_trailgate")).args(arguments);
    output(command.env("PGPASSWORD", PASSWORD).env("TRAILGATE_HOME", home), "");
    std::fs::read_to_string(peak).unwrap().trim().parse().unwrap()
}

/// Asks from outside, on one connection: a waiting loop on the server would hold a snapshot.
fn poll(url: &str, question: &str) {
    let mut session = psql(url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut questions, mut answers) =
        (session.stdin.take().unwrap(), BufReader::new(session.stdout.take().unwrap()).lines());
    wait_until(question, Duration::from_millis(20), || {
        writeln!(questions, "{question};").unwrap();
        answers.next().unwrap().unwrap() == "t"
    });
    drop(questions);
    session.wait().unwrap();
}

impl Bench {
    fn on_both(&self, statements: &str) {
        self.servers.iter().for_each(|server| drop(sql(&server.url("postgres", "postgres"), statements)));
    }

    fn trailgate(&mut self, home: &Path, arguments: &[&str]) {
        self.peak_kilobytes = self.peak_kilobytes.max(peak_kilobytes(home, arguments));
    }

    fn load(&mut self, tool: Tool, home: &Path) -> Duration {
        let (source, target) = (self.source.clone(), self.target.clone());
        if let Tool::BuiltIn = tool {
            sql(&target, &output(server::program("pg_dump").args(["--schema-only", &source]), ""));
            sql(&source, "CREATE PUBLICATION peer FOR ALL TABLES");
        }
        self.on_both("CHECKPOINT");
        let start = Instant::now();
        match tool {
            Tool::Trailgate => self.trailgate(home, &["replicate", &source, &target, "--once", "--fix"]),
            Tool::BuiltIn => {
                sql(
                    &target,
                    &format!(
                        "CREATE SUBSCRIPTION peer CONNECTION '{source}?password={PASSWORD}' PUBLICATION peer"
                    ),
                );
                poll(&target, "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel");
            }
        }
        start.elapsed()
    }

    fn backlog(&mut self, tool: Tool, home: &Path, make: fn(&str)) -> Duration {
        let (source, target) = (self.source.clone(), self.target.clone());
        if let Tool::BuiltIn = tool {
            poll(&target, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel");
            sql(&target, "ALTER SUBSCRIPTION peer DISABLE");
            poll(&source, "SELECT NOT bool_or(active) FROM pg_replication_slots");
        }
        sql(&target, "VACUUM ANALYZE");
        make(&source);
        sql(&source, "INSERT INTO marker VALUES (1); VACUUM ANALYZE");
        self.on_both("CHECKPOINT");
        let start = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(|| match tool {
                Tool::Trailgate => self.trailgate(home, &["replicate", &source, &target, "--once"]),
                Tool::BuiltIn => drop(sql(&target, "ALTER SUBSCRIPTION peer ENABLE")),
            });
            poll(&target, "SELECT count(*) = 1 FROM marker");
            start.elapsed()
        })
    }

    fn time(&mut self, workload: &Workload, tool: Tool) -> f64 {
        let (home, source, target) = (tempfile::tempdir().unwrap(), self.source.clone(), self.target.clone());
        self.on_both("DROP DATABASE IF EXISTS bench WITH (FORCE); CREATE DATABASE bench");
        (workload.prepare)(&source);
        sql(&source, "CREATE TABLE marker (id int PRIMARY KEY); VACUUM ANALYZE");
        let load = self.load(tool, home.path());
        let elapsed = workload.backlog.map_or(load, |make| self.backlog(tool, home.path(), make));
        self.trailgate(home.path(), &["verify", &source, &target]);
        match tool {
            Tool::Trailgate => self.trailgate(home.path(), &["detach", &source]),
            Tool::BuiltIn => drop(sql(&target, "DROP SUBSCRIPTION peer")),
        }
        elapsed.as_secs_f64()
    }
}

fn main() -> ExitCode {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let servers = [Server::start(SETTINGS), Server::start(SETTINGS)];
    let [source, target] = servers.each_ref().map(|server| server.url("postgres", "bench"));
    let (mut bench, mut is_ahead) = (Bench { servers, source, target, peak_kilobytes: 0 }, true);
    let version = sql(&bench.servers[0].url("postgres", "postgres"), "SHOW server_version");
    println!("PostgreSQL {version}; medians of {RUNS} runs, with their range\n");
    println!("| Workload | Built-in | Trailgate | Ratio | Peak memory |\n|---|--:|--:|--:|--:|");
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|word| word == name);
    for workload in WORKLOADS.iter().filter(|workload| is_wanted(workload.name)) {
        bench.peak_kilobytes = 0;
        let runs =
            [(); RUNS].map(|()| [Tool::BuiltIn, Tool::Trailgate].map(|tool| bench.time(workload, tool)));
        let [(theirs, their_cell), (ours, our_cell)] = [0, 1].map(|tool| {
            let mut seconds = runs.map(|run| run[tool]);
            seconds.sort_by(f64::total_cmp);
            (
                seconds[RUNS / 2],
                format!("{:.2} s ({:.2}–{:.2})", seconds[RUNS / 2], seconds[0], seconds[RUNS - 1]),
            )
        });
        let megabytes = bench.peak_kilobytes.div_ceil(1024);
        println!(
            "| {} | {their_cell} | {our_cell} | {:.2}× | {megabytes} MB |",
            workload.name,
            theirs / ours
        );
        is_ahead &= ours < theirs && megabytes < MEMORY_LIMIT_MB;
    }
    is_ahead &= programs::run(&bench.servers[0], is_wanted);
    is_ahead &= scale::run(&bench.servers, is_wanted);
    if is_ahead { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
