//! `replicate --max-disk`, and the log that a source retains.

use std::time::Duration;

use crate::faults::client::Client;
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Outcome, Running};
use crate::server::wait_until;

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);";
const BUDGET: u64 = 6 << 20;
const WITHIN: [&str; 4] = ["--name", "k", "--max-disk", "6MB"];

/// One transaction of about a megabyte for each of these numbers.
fn megabytes(numbers: std::ops::Range<u32>) -> String {
    let (text, first, last) = ("x".repeat(1000), numbers.start * 1000, numbers.end * 1000 - 1);
    format!(
        "WITH RECURSIVE s(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM s WHERE i < {last}) INSERT INTO t SELECT i, '{text}' FROM s;"
    )
}

fn used(copy: &Copy) -> u64 {
    let files = copy.home.path("dirdat/k").read_dir().into_iter().flatten().flatten();
    // They are listed first, or a sum could count both a file that has gone and the one that took its room.
    files.collect::<Vec<_>>().iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

#[track_caller]
fn stays_within_budget(copy: &Copy, mut is_done: impl FnMut() -> bool) {
    wait_until("the copy gets there", Duration::from_millis(3), || {
        assert!(used(copy) <= BUDGET, "{} bytes", used(copy));
        is_done()
    });
}

fn once(copy: &Copy) -> Running {
    copy.start("replicate", &[&WITHIN[..], &["--once"]].concat())
}

#[track_caller]
fn finish_within_budget(copy: &Copy, mut run: Running) -> Outcome {
    stays_within_budget(copy, || run.child.try_wait().unwrap().is_some());
    run.finish().exits(0)
}

#[test]
fn a_table_and_a_backlog_much_larger_than_the_budget_pass_through_it() {
    for (from, to) in [(Postgres, Sqlite), (Sqlite, Postgres)] {
        let copy = Copy::new(from, to, &format!("{TABLE} {}", megabytes(0..40)));
        finish_within_budget(&copy, once(&copy)).says("Loaded 40,000 rows");
        assert!(used(&copy) < 100_000);
        if from == Postgres {
            copy.source.sql(&(40..70).map(|number| megabytes(number..number + 1)).collect::<String>());
            finish_within_budget(&copy, once(&copy)).says("applied 30,000 changes");
        }
        copy.run("verify", &[]).exits(0);
    }
}

#[test]
fn a_transaction_larger_than_the_budget_is_applied_whole_and_its_room_given_back() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, engine, TABLE);
        once(&copy).finish().exits(0);
        copy.source.sql(&megabytes(0..25));
        once(&copy)
            .finish()
            .exits(0)
            .says("applied 25,000 changes")
            .says("a transaction is larger than --max-disk 6 MB");
        assert!(used(&copy) <= BUDGET);
        copy.run("verify", &[]).exits(0);
    }
}

#[test]
fn a_reload_larger_than_the_budget_finishes() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, engine, &format!("{TABLE} {}", megabytes(0..20)));
        let mut run = copy.start("replicate", &WITHIN);
        run.wait_for("Streaming");
        copy.target.sql("DELETE FROM t WHERE id < 1000;");
        copy.home.trailgate(&["reload", "t"]).exits(0);
        copy.target.wait_for("SELECT count(*) FROM t;", "20000");
        copy.source.sql("DELETE FROM t WHERE id = 0;");
        wait_until("the room is given back", Duration::from_millis(50), || used(&copy) <= BUDGET);
        run.interrupt().exits(0);
    }
}

#[test]
fn while_the_target_is_stuck_the_extract_waits_in_sight_and_the_source_keeps_the_log() {
    // Without WAL, an extract that waited inside its read would keep SQLite's application from writing.
    for from in [Postgres, Sqlite] {
        let copy = Copy::new(from, Postgres, TABLE);
        let (mut run, mut blocker) = (copy.start("replicate", &WITHIN), Client::of(&copy.target.url));
        run.wait_for("Streaming");
        blocker.run("BEGIN; LOCK t");
        copy.source.sql("INSERT INTO t VALUES (-1, 'in the way');");
        copy.target
            .wait_for("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass", "1");
        copy.source.sql(&(0..14).map(|number| megabytes(number..number + 1)).collect::<String>());
        stays_within_budget(&copy, || run.text().contains("the source keeps its log meanwhile"));
        copy.source.sql("UPDATE t SET v = 'meanwhile' WHERE id < 3000;");
        copy.home.wait_for("INFO k_ext", "waiting for REPLICAT K_REP, as the trail fills --max-disk 6 MB");
        copy.home.ggsci("INFO ALL").says("log retained on the source");
        assert!(used(&copy) <= BUDGET);
        drop(blocker);
        copy.target.wait_for("SELECT count(*) FROM t WHERE v = 'meanwhile'", "3001");
        copy.run("verify", &[]).exits(0);
        run.interrupt().exits(0);
    }
}

#[test]
fn a_restored_target_catches_up_from_applied_files_which_go_after_a_day() {
    let copy = Copy::new(Postgres, Sqlite, TABLE);
    once(&copy).finish().exits(0);
    copy.target.sql(&format!(".backup {}", copy.home.path("backup").display()));
    for number in 0..2 {
        copy.source.sql(&megabytes(number..number + 1));
        once(&copy).finish().exits(0);
    }
    copy.target.sql(&format!(".restore {}", copy.home.path("backup").display()));
    once(&copy).finish().exits(0).says("applied 2,000 changes");
    copy.run("verify", &[]).exits(0);

    for file in copy.home.path("dirdat/k").read_dir().unwrap() {
        let two_days_ago = std::time::SystemTime::now() - Duration::from_hours(48);
        std::fs::File::open(file.unwrap().path()).unwrap().set_modified(two_days_ago).unwrap();
    }
    once(&copy).finish().exits(0);
    assert!(used(&copy) < 100_000);
}

#[test]
fn a_load_whose_connection_is_lost_after_its_start_has_gone_is_begun_again() {
    let copy = Copy::new(Sqlite, Postgres, &format!("{TABLE} {}", megabytes(0..40)));
    copy.target.sql(TABLE);
    let mut blocker = Client::of(&copy.target.url);
    blocker.run("BEGIN; INSERT INTO t VALUES (30000, 'in the way')");
    let run = once(&copy);
    let stuck = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
    copy.target.wait_for(&format!("SELECT count(pg_terminate_backend(pid)) {stuck}"), "1");
    drop(blocker);
    finish_within_budget(&copy, run).says("the load was cut short").says("Loaded 40,000 rows");
    copy.run("verify", &[]).exits(0);
}

#[test]
fn a_size_that_is_too_small_or_no_size_is_refused() {
    let copy = Copy::new(Sqlite, Sqlite, TABLE);
    for (size, words) in [
        ("1M", "the least is 4 MB"),
        ("lots", "such as 500MB"),
        ("5XB", "such as 500MB"),
        ("NaN", "such as 500MB"),
    ] {
        copy.run("replicate", &["--once", "--max-disk", size]).exits(2).says(words);
    }
    copy.run("replicate", &["--once", "--max-disk", "1.5 GiB"]).exits(0);
}

#[test]
fn the_manager_warns_as_the_retained_log_grows_while_the_extract_is_down() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, Sqlite, &format!("{TABLE} {}", megabytes(0..3)));
        once(&copy).finish().exits(0);
        copy.home.parameters("mgr", "RETAINEDLOGWARNING MEGABYTES 1, CHECKSECONDS 1");
        let mut manager = Running::start(&mut copy.home.command("manager", &[]));
        copy.source.sql("UPDATE t SET v = v || 'y';");
        manager.wait_for("warning: the log that the source retains for EXTRACT K_EXT is ");
        let shown = copy.home.ggsci("INFO k_ext").says("STOPPED").says(" MB");
        assert!(shown.word_after("Source Log Retained").parse::<f64>().unwrap() > 2.5, "{}", shown.text);
        // The tests share PostgreSQL's log, so only SQLite's has a size that is known.
        if engine == Sqlite {
            let warnings = manager.text().matches("warning").count();
            copy.source.sql("UPDATE t SET v = v || 'y';");
            wait_until("it warns again", Duration::from_millis(30), || {
                manager.text().matches("warning").count() > warnings
            });
            once(&copy).finish().exits(0);
            copy.home.wait_for("VIEW GGSEVT", "retains for EXTRACT K_EXT is 0 bytes");
        }
    }
}
