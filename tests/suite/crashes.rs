//! A copy made under load and under `kill -9` ends identical, with no collision handling.

use std::time::Duration;

use fastrand::Rng;

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Running};
use crate::server::{output, program, wait_until};

/// Kills runs until the load has been cut short several times and has then finished, and goes on to
/// kill the stream. `is_consistent` is asked of the target after each of those later kills.
fn kill_repeatedly(copy: &Copy, is_consistent: impl Fn() -> bool) {
    let (mut rng, load_file) = (Rng::with_seed(2), copy.home.path("dirdat/k/load"));
    let start = || copy.start("replicate", &["--fix", "--name", "k"]);
    let mut kill_within = |milliseconds: u64, mut run: Running| {
        std::thread::sleep(Duration::from_millis(rng.u64(..milliseconds)));
        run.assert_alive();
    };
    (0..4).for_each(|_| kill_within(120, start()));
    let mut loads_cut_short = 0;
    for patience in (1..).map(|attempt| 60 * attempt) {
        std::fs::remove_file(&load_file).ok();
        let mut run = start();
        wait_until("a load starts, or there is none left", Duration::from_millis(2), || {
            run.assert_alive();
            load_file.exists() || run.text().contains("Caught up")
        });
        kill_within(patience, run);
        if !load_file.exists() {
            break;
        }
        loads_cut_short += 1;
    }
    assert!(loads_cut_short >= 2, "the load should be killed while it runs");
    for round in 0..12 {
        let mut run = start();
        if round % 2 == 0 {
            run.wait_for("Streaming");
        }
        kill_within(1300, run);
        assert!(is_consistent(), "the target shows part of a transaction");
    }
}

#[test]
fn a_pgbench_database_survives_kills_during_load_and_stream() {
    let copy = Copy::new(Postgres, Postgres, "");
    let pgbench = || {
        let mut pgbench = program("pgbench");
        pgbench.env("PGOPTIONS", "-c statement_timeout=0");
        pgbench
    };
    output(pgbench().args(["--initialize", "--quiet", "--scale=4", &copy.source.url]), "");
    let mut load = Running::start(pgbench().args([
        "--no-vacuum",
        "--client=4",
        "--rate=400",
        "--time=900",
        &copy.source.url,
    ]));
    kill_repeatedly(&copy, || {
        let sums = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = ALL (ARRAY[(SELECT sum(tbalance) FROM pgbench_tellers),
                           (SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history)])";
        copy.target.sql(sums) == "t"
    });
    load.assert_alive();
    drop(load);
    copy.source.wait_for("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench' AND datname = current_database()", "0");

    copy.run("replicate", &["--once", "--name", "k"]).exits(0);
    copy.run("verify", &[]).exits(0);
    ["accounts", "branches", "tellers", "history"]
        .iter()
        .for_each(|table| copy.assert_same(&format!("pgbench_{table}")));
    assert!(copy.target.rows("pgbench_history").len() > 1000);
    assert!(!copy.home.read("dirprm/k_rep.prm").contains("HANDLECOLLISIONS"));
}

#[test]
fn a_busy_sqlite_database_survives_kills_during_load_and_stream() {
    let setup = "PRAGMA journal_mode = WAL; CREATE TABLE account (id INTEGER PRIMARY KEY, balance); CREATE TABLE history (delta);
                 INSERT INTO account SELECT value, 0 FROM generate_series(1, 600000); INSERT INTO history VALUES (0);";
    let copy = Copy::new(Sqlite, Sqlite, setup);
    std::thread::scope(|scope| {
        let killer = scope.spawn(|| {
            let sums = "SELECT (SELECT sum(balance) FROM account) = (SELECT sum(delta) FROM history)";
            kill_repeatedly(&copy, || copy.target.sql(sums) == "1");
        });
        let mut rng = Rng::with_seed(3);
        while !killer.is_finished() {
            let (id, delta) = (rng.u32(1..2000), rng.i32(-9..9));
            let transfer = format!(
                "UPDATE account SET balance = balance + {delta} WHERE id = {id}; INSERT INTO history VALUES ({delta});"
            );
            copy.source.sql(&format!("BEGIN IMMEDIATE; {transfer} COMMIT;").repeat(5));
        }
    });
    copy.run("replicate", &["--once", "--name", "k"]).exits(0);
    ["account", "history"].iter().for_each(|table| copy.assert_same(table));
}

#[test]
fn changes_that_a_power_loss_takes_from_the_trail_are_not_applied_twice() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, Sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);");
        copy.target.sql("CREATE TABLE t (id INTEGER, n INTEGER);");
        copy.capture("TABLE t;").exits(0);
        let (mark, file) = (copy.home.path("dirdat/ea.mark"), copy.home.path("dirdat/ea000000001"));
        let synced = std::fs::read(&mark).unwrap();
        // The source is kept as it would be had the next run died before its sync and acknowledgement.
        let unacknowledged = match engine {
            Postgres => {
                "SELECT pg_copy_logical_replication_slot(slot_name, current_database()) FROM pg_replication_slots WHERE database = current_database()"
            }
            _ => "INSERT INTO trailgate_captures VALUES ('other', 0);",
        };
        copy.source.sql(unacknowledged);
        copy.source.sql("INSERT INTO t VALUES (1, 1); INSERT INTO t VALUES (2, 1);");
        copy.capture("TABLE t;").exits(0);
        copy.apply("MAP t, TARGET t;").exits(0).says("inserts 2");

        let bytes = std::fs::read(&file).unwrap();
        let header_end = 28 + u32::from_le_bytes(bytes[20..24].try_into().unwrap()) as usize;
        std::fs::write(&file, &bytes[..header_end + 5]).unwrap();
        std::fs::write(&mark, synced).unwrap();
        if engine == Postgres {
            let slot = copy.source.sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() AND slot_name LIKE 'trailgate%'");
            copy.source.sql(&format!("SELECT pg_drop_replication_slot('{slot}'); SELECT pg_copy_logical_replication_slot(current_database(), '{slot}')"));
        }
        copy.source.sql("UPDATE t SET n = 2 WHERE id = 1;");
        copy.capture("TABLE t;").exits(0).says("captured 3 changes");
        copy.apply("MAP t, TARGET t;").exits(0).says("inserts 0, updates 1");
        copy.assert_same("t");
    }
}
