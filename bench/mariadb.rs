//! Times three workloads through `trailgate replicate` between two MariaDB servers, each beside its peer: a dump
//! piped to the client, MariaDB's own replica, and the source's own two statements run on the target by hand.

#[path = "../tests/mysql_server.rs"]
mod mysql_server;
#[expect(dead_code, reason = "it starts no PostgreSQL")]
#[path = "../tests/server.rs"]
mod server;

use std::cell::Cell;
use std::process::{Command, ExitCode};
use std::time::Instant;

use mysql_server::{MySqlServer, client};
use server::{PASSWORD, output};
use tempfile::TempDir;

const RUNS: usize = 3;
const MEMORY_LIMIT_MB: u64 = 256;
const SETTINGS: &str = "innodb-buffer-pool-size = 512M\ninnodb-log-file-size = 1G\nsync-binlog = 1";
const EMPLOYEES: &str = "
    CREATE TABLE emp (empno decimal(10) PRIMARY KEY, ename varchar(25), job varchar(25), mgr decimal(10), hiredate date,
                      sal decimal(20,2), comm decimal(20,2), deptno decimal(10), city varchar(25));
    INSERT INTO emp SELECT seq, CONCAT(ELT(office, 'ADA', 'LUC', 'KEN', 'MAY'), seq), ELT(office, 'CLERK', 'ANALYST', 'ENGINEER', 'MANAGER'),
                           7369, '2012-11-07', 10000 + seq, seq, 10, ELT(office, 'LONDON', 'PARIS', 'TOKYO', 'BOSTON')
    FROM (SELECT seq, (seq - 1) DIV 250000 + 1 AS office FROM seq_1_to_1000000) s";
const RECIPE: &str = "BEGIN; DELETE FROM emp WHERE empno > 650000 AND city = 'TOKYO'; UPDATE emp SET city = 'SHANGHAI' WHERE city = 'TOKYO'; COMMIT";

/// The peer writes the target's `shop`, Trailgate its `copy`, and the statements run by hand its `hand`.
struct Bench {
    servers: [MySqlServer; 2],
    home: TempDir,
    peak_kilobytes: Cell<u64>,
}

/// No tool's time is to include the purging and the unsynced writes that the one before has left.
fn seconds<T>(servers: &[MySqlServer; 2], work: impl FnOnce() -> T) -> f64 {
    for server in servers {
        output(&mut client(&server.url("admin", "mysql")), "SET GLOBAL innodb_max_purge_lag_wait = 0");
    }
    output(&mut Command::new("sync"), "");
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

impl Bench {
    fn new() -> Bench {
        let servers = [(); 2].map(|()| MySqlServer::start(SETTINGS));
        servers.iter().for_each(|server| {
            drop(output(
                &mut client(&server.url("admin", "mysql")),
                "CREATE DATABASE shop; CREATE DATABASE copy",
            ))
        });
        let bench = Bench { servers, home: TempDir::new().unwrap(), peak_kilobytes: Cell::new(0) };
        bench.sql(0, EMPLOYEES);
        bench
    }

    fn sql(&self, server: usize, statements: &str) -> String {
        output(&mut client(&self.servers[server].url("admin", "shop")), statements)
    }

    fn trailgate(&self, arguments: &[&str]) {
        let (mut command, peak, [source, target]) =
            (Command::new("time"), self.home.path().join("peak"), &self.servers);
        command
            .args(["--format=%M", "--output"])
            .arg(&peak)
            .arg(env!("CARGO_BIN_EXE_trailgate"))
            .args(arguments);
        command.args([source.url("admin", "shop"), target.url("admin", "copy")]);
        output(command.env("MYSQL_PWD", PASSWORD).env("TRAILGATE_HOME", self.home.path()), "");
        let peak: u64 = std::fs::read_to_string(peak).unwrap().trim().parse().unwrap();
        self.peak_kilobytes.update(|most| most.max(peak));
    }

    fn replicate(&self) -> f64 {
        let taken = seconds(&self.servers, || self.trailgate(&["replicate", "--once"]));
        self.trailgate(&["verify"]);
        taken
    }

    fn dump(&self) {
        let [from, to] = self
            .servers
            .each_ref()
            .map(|server| format!("--no-defaults -h 127.0.0.1 -P {} -u admin", server.port));
        let pipe =
            format!("set -o pipefail; mariadb-dump {from} --single-transaction shop | mariadb {to} shop");
        output(Command::new("bash").args(["-c", &pipe]).env("MYSQL_PWD", PASSWORD), "");
    }

    fn by_hand(&self, statements: &str) -> f64 {
        self.sql(
            1,
            "CREATE DATABASE hand; CREATE TABLE hand.emp LIKE emp; INSERT INTO hand.emp SELECT * FROM emp",
        );
        seconds(&self.servers, || self.sql(1, &format!("USE hand; {statements}")))
    }

    /// Makes a backlog, and times the replica over it.
    fn replica(&self, statements: &str) -> f64 {
        let place = || {
            let status = self.sql(0, "SHOW MASTER STATUS");
            let [file, offset] = [0, 1].map(|index| status.split('\t').nth(index).unwrap().to_owned());
            (file, offset)
        };
        let (file, offset) = place();
        self.sql(
            0,
            &format!("SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 0; {statements}"),
        );
        self.sql(1, &format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'admin', MASTER_PASSWORD = '{PASSWORD}',
             MASTER_LOG_FILE = '{file}', MASTER_LOG_POS = {offset}",
            self.servers[0].port
        ));
        let (file, offset) = place();
        let taken = seconds(&self.servers, || {
            assert_ne!(
                self.sql(1, &format!("START SLAVE; SELECT MASTER_POS_WAIT('{file}', {offset})")),
                "NULL"
            )
        });
        self.sql(1, "STOP SLAVE");
        taken
    }
}

fn main() -> ExitCode {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if !names.is_empty() && !names.iter().any(|name| name == "mariadb") {
        return ExitCode::SUCCESS;
    }
    let update =
        |n: u64| format!("UPDATE emp SET comm = comm + 1 WHERE empno = {};", n * 7919 % 1_000_000 + 1);
    let (updates, mut peak) = ((0..50_000).map(update).collect::<String>(), 0);
    let runs: [[[f64; 2]; 4]; RUNS] = std::array::from_fn(|_| {
        let bench = Bench::new();
        let load = [seconds(&bench.servers, || bench.dump()), bench.replicate()];
        let small = [bench.replica(&updates), bench.replicate()];
        let (by_hand, recipe) = (bench.by_hand(RECIPE), [bench.replica(RECIPE), bench.replicate()]);
        peak = peak.max(bench.peak_kilobytes.get() / 1024);
        [load, small, recipe, [by_hand, recipe[1]]]
    });
    let rows = [
        ("load", "mariadb-dump", Some(2.0)),
        ("50,000 transactions", "replica", Some(3.0)),
        ("recipe", "replica", None),
        ("recipe", "SQL by hand", Some(0.8)),
    ];
    println!("\n| MariaDB | Peer | Its time | Trailgate | Ratio | Target |\n|---|---|--:|--:|--:|--:|");
    let mut meets_all = peak <= MEMORY_LIMIT_MB;
    for (row, (work, peer, target)) in rows.into_iter().enumerate() {
        let [theirs, ours] = [0, 1].map(|side| {
            let mut seconds = runs.map(|run| run[row][side]);
            seconds.sort_by(f64::total_cmp);
            seconds[RUNS / 2]
        });
        let (ratio, goal) = (theirs / ours, target.map_or("none".into(), |target| format!("{target}×")));
        println!("| {work} | {peer} | {theirs:.2} s | {ours:.2} s | {ratio:.2}× | {goal} |");
        meets_all &= target.is_none_or(|target| ratio >= target);
    }
    println!("peak memory {peak} MB (limit {MEMORY_LIMIT_MB})");
    if meets_all { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
