//! `trailgate reload`.

use std::process::Stdio;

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
