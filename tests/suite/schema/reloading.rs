//! `trailgate reload`.

use std::process::Stdio;
use std::sync::Arc;

use trail::{LocalDisk, Location, Reader, Record, Writer};

use super::assert_alike;
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, PAIRINGS, Running};
use crate::server::psql;

const ROWS: &str =
    "CREATE TABLE big (id int PRIMARY KEY, v int, pad text); CREATE TABLE other (id int PRIMARY KEY);
    INSERT INTO big WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
    SELECT i, 0, replace('xxxxxxxxxxxxxxxx', 'x', 'yyyyyyyyyyyyyyyy') FROM n";

#[test]
fn a_table_is_reloaded_exactly_while_it_is_written_in_every_pairing() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, ROWS);
        if (from, to) == (Sqlite, Sqlite) {
            copy.source.sql("PRAGMA journal_mode = WAL");
        }
        let mut running = copy.start("replicate", &[]);
        running.wait_for("Streaming");
        copy.target.sql(
            "UPDATE big SET pad = 'bent' WHERE id % 1000 = 999; INSERT INTO big VALUES (-1, 0, 'stray')",
        );
        let mut reload = Running::start(&mut copy.home.command("trailgate", &["reload", "big"]));
        for round in (1..).take_while(|_| reload.child.try_wait().unwrap().is_none()) {
            let key = 100_000 + round;
            copy.source.sql(&format!("UPDATE big SET v = v + 1 WHERE id = 7; INSERT INTO big VALUES ({key}, 0, ''); DELETE FROM big WHERE id = {key} - 3"));
        }
        reload.finish().exits(0).says(&format!("Reloaded {}.big", copy.source.schema()));
        running.interrupt().exits(0);
        copy.sync().omits("copied");
    }
}

#[test]
fn the_other_tables_flow_and_readers_see_the_old_rows_until_a_reload_commits_even_across_kills() {
    let copy = Copy::new(Postgres, Postgres, ROWS);
    let mut running = copy.start("replicate", &[]);
    running.wait_for("Streaming");
    // A lock on the target holds the reload up for as long as the test likes.
    let mut blocker = psql(&copy.target.url).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let lock = b"BEGIN; LOCK big IN SHARE MODE; SELECT pg_advisory_xact_lock(1);\n";
    std::io::Write::write_all(blocker.stdin.as_mut().unwrap(), lock).unwrap();
    copy.target.wait_for("SELECT pg_try_advisory_xact_lock(1)", "f");
    let reload = Running::start(&mut copy.home.command("trailgate", &["reload", "public.big"]));
    let waiting = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    for round in 1..=2 {
        copy.target.wait_for(waiting, "t");
        copy.source.sql(&format!("UPDATE big SET v = {round} WHERE id = 1; INSERT INTO other VALUES ({round}); ALTER TABLE big ADD c{round} int DEFAULT {round}"));
        copy.target.wait_for("SELECT max(id) FROM other", &round.to_string());
        assert_eq!(copy.target.sql("SELECT count(*), sum(v) FROM big"), "60000|0");
        drop(running);
        running = copy.start("replicate", &[]);
    }
    drop(reload);
    drop(blocker.stdin.take());
    blocker.wait().unwrap();
    running.wait_for("Streaming");
    assert_eq!(copy.target.sql("SELECT count(*), sum(v), sum(c2) FROM big"), "60000|2|120000");
    running.interrupt().exits(0);
    copy.sync();
}

#[test]
fn a_reload_gets_a_stopped_copy_past_the_change_that_stopped_it() {
    for (from, to) in [(Postgres, Sqlite), (Sqlite, Postgres)] {
        let copy = Copy::new(
            from,
            to,
            "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)",
        );
        copy.sync();
        copy.target.sql("DELETE FROM t WHERE id = 1");
        copy.source.sql("UPDATE t SET v = v + 1");
        copy.run("replicate", &["--once"]).exits(2);
        copy.home.trailgate(&["reload", "absent"]).exits(2).says("captures no table that matches absent");
        copy.home.trailgate(&["reload", "t"]).exits(0);
        assert_alike(&copy, "t");
        copy.target.sql("DROP TABLE t");
        copy.source.sql("UPDATE t SET v = v + 1");
        copy.sync();
        assert_alike(&copy, "t");
    }
}

#[test]
fn a_table_that_must_be_copied_and_cannot_be_stops_the_copy() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)",
    );
    let mut running = copy.start("replicate", &[]);
    running.wait_for("Streaming");
    copy.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER v TYPE bigint USING 2");
    running
        .finish()
        .exits(2)
        .says("public.t must be copied, and the source is not ready")
        .says("REPLICA IDENTITY FULL");
    copy.sync();
}

/// As a pump leaves a trail when it is killed inside each transaction once.
#[test]
fn notices_and_snapshot_rows_count_once_though_their_transactions_are_abandoned_and_sent_again() {
    let (copy, extract) =
        (Copy::new(Postgres, Postgres, "CREATE TABLE first (id int PRIMARY KEY)"), "DDL\nTABLE public.*;");
    copy.capture(extract).exits(0);
    for statements in [
        "CREATE TABLE t (a int, b int, c int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 2, 3), (1, 2, 3)",
        "BEGIN; ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b; INSERT INTO t VALUES (4, 5, 6); COMMIT",
        "ALTER TABLE t ALTER c TYPE bigint USING c + 1; INSERT INTO t VALUES (7, 8, 9)",
        "INSERT INTO t VALUES (0, 0, 0)",
    ] {
        copy.source.sql(statements);
        copy.capture(extract).exits(0);
    }
    let (trail, disk) = (copy.home.path("dirdat/ea"), Arc::new(LocalDisk));
    let mut reader = Reader::open(disk.clone(), Location::Trail(trail), 0).unwrap().unwrap();
    let mut writer =
        Writer::open_trail(disk, &copy.home.path("dirdat/pa"), &reader.header().source, u64::MAX).unwrap();
    let mut open = Vec::new();
    while let Some((record, _)) = reader.read().unwrap() {
        match record {
            Record::Rollback => continue,
            Record::Commit { .. } => {
                writer.write(&Record::Rollback).unwrap();
                let mut again = open.as_slice();
                while !again.is_empty() {
                    writer.write(&Record::decode(&mut again).unwrap()).unwrap();
                }
                open.clear();
            }
            _ => record.encode(&mut open),
        }
        writer.write(&record).unwrap();
    }
    writer.sync().unwrap();
    let replicat = format!(
        "REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL dirdat/pa\nEND RUNTIME\nMAP public.t, TARGET public.t;\nDDL",
        copy.target.url
    );
    copy.home.run("replicat", &replicat).exits(0);
    assert_alike(&copy, "t");
}

#[test]
fn a_repair_that_gets_ahead_of_a_schema_change_is_not_undone_by_it() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3)",
    );
    copy.sync();
    copy.source.sql("ALTER TABLE t ADD c int DEFAULT 7; INSERT INTO t VALUES (2, 3, 4, NULL)");
    copy.target.sql("ALTER TABLE t ADD c int");
    copy.run("verify", &["--repair", "--yes"]).exits(0);
    copy.sync();
    copy.source.sql("ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b");
    copy.run("verify", &["--repair", "--yes"]).exits(0);
    copy.run("replicate", &["--once"])
        .exits(2)
        .says("before the table was repaired")
        .says("trailgate reload public.t");
    assert_alike(&copy, "t");
    copy.home.trailgate(&["reload", "public.t"]).exits(0);
    assert_alike(&copy, "t");
    copy.target.sql("DELETE FROM t");
    copy.run("verify", &["--repair", "--yes"]).exits(0);
    copy.source.sql("ALTER TABLE t DROP a");
    copy.sync().omits("copied");
}
