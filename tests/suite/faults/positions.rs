//! Where a PostgreSQL capture resumes, and what it lets the source forget.

use std::time::Duration;

use super::client::Client;
use super::full_disk::Disk;
use super::{TABLE, copy_from};
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Running};
use crate::server::{Server, as_owner_of, output, program, wait_until};

/// With no key, a row that came twice would show.
const BAG: &str = "CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL;";
const SLOT: &str = "FROM pg_replication_slots WHERE database = current_database()";

fn extract(copy: &Copy, url_options: &str, clauses: &str) -> std::process::Command {
    let url = &copy.source.url;
    copy.home.parameters(
        "ea",
        &format!("EXTRACT ea\nSOURCEDB '{url}{url_options}'\nEXTTRAIL dirdat/ea\nTABLE t{clauses};"),
    );
    copy.home.command("extract", &["paramfile", "dirprm/ea.prm"])
}

fn attached(table: &str) -> Copy {
    let copy = Copy::new(Postgres, Sqlite, table);
    copy.target.sql("CREATE TABLE t (id INTEGER, v TEXT);");
    copy.capture("TABLE t;").exits(0);
    copy
}

fn assert_catches_up(copy: &Copy, rows: usize) {
    copy.capture("TABLE t;").exits(0);
    copy.apply("MAP t, TARGET t;").exits(0);
    copy.assert_same("t");
    assert_eq!(copy.target.rows("t").len(), rows);
}

/// A lookup that waits for a lock stalls the extract at row 900.
const STALL: &str = ", SQLEXEC (ID s, QUERY 'select case when :id = 900 then pg_advisory_xact_lock(1)::text end as w', PARAMS (id = id)), TOKENS (w = s.w)";
const STALLED: &str = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted AND datname = current_database()";

fn stalled_within_a_copy(copy: &Copy, url_options: &str) -> (Running, Client) {
    let mut gate = Client::of(&copy.source.url);
    gate.ask("SELECT pg_advisory_lock(1);").unwrap();
    let rows: String = (1..=1000).map(|id| format!("{id}\t{}\n", "v".repeat(500))).collect();
    copy.source.sql(&format!("COPY t FROM STDIN;\n{rows}\\.\n"));
    let running = Running::start(&mut extract(copy, url_options, STALL));
    copy.source.wait_for(STALLED, "1");
    (running, gate)
}

#[test]
fn rows_that_share_a_place_in_the_log_all_come_once_after_a_kill_among_them() {
    let copy = attached(BAG);
    drop(stalled_within_a_copy(&copy, ""));
    assert!(copy.home.path("dirdat/ea000000001").metadata().unwrap().len() > 200_000);
    assert_catches_up(&copy, 1000);
}

#[test]
fn a_stalled_extract_keeps_its_connection_and_moves_no_position() {
    let copy = attached(BAG);
    copy.source.as_superuser(&format!("ALTER DATABASE {} SET wal_sender_timeout = '1s'", copy.source.name));
    let (running, gate) = stalled_within_a_copy(&copy, "?connect_timeout=2");
    let sender = "FROM pg_stat_replication JOIN pg_replication_slots ON active_pid = pid WHERE database = current_database()";
    let state = || copy.source.as_superuser(&format!("SELECT pid, confirmed_flush_lsn {sender}"));
    let (before, now) = (state(), copy.source.sql("SELECT now()"));
    let is_heard = format!("SELECT reply_time > '{now}'::timestamptz + '1 s' {sender}");
    wait_until("the server hears from it", Duration::from_millis(100), || {
        copy.source.as_superuser(&is_heard) == "t"
    });
    assert_eq!(state(), before);
    drop(gate);
    copy.home.ggsci("WAIT ea");
    running.interrupt().exits(0).omits("trying again").says("captured 1,000 changes");
}

#[test]
fn a_transaction_that_began_before_the_last_commit_and_a_restart_arrives() {
    let copy = attached(BAG);
    let mut early = Client::of(&copy.source.url);
    early.run("BEGIN; INSERT INTO t VALUES (1, 'written first')");
    copy.source.sql("INSERT INTO t VALUES (2, 'committed first')");
    assert_catches_up(&copy, 1);
    early.run("COMMIT");
    assert_catches_up(&copy, 2);
}

#[test]
fn the_source_forgets_nothing_that_the_trail_could_not_store() {
    let (copy, disk) = (attached(BAG), Disk::new());
    let mut running = Running::start(disk.under(&mut extract(&copy, "", "")));
    running.wait_for("capturing");
    disk.fill();
    let place = copy.source.sql(
        "BEGIN; INSERT INTO t VALUES (1, repeat('v', 9000)); SELECT pg_current_wal_insert_lsn(); COMMIT",
    );
    running.wait_for("No space left");
    std::thread::sleep(Duration::from_secs(1));
    drop(running);
    assert_eq!(copy.source.sql(&format!("SELECT confirmed_flush_lsn <= '{place}' {SLOT}")), "t");
    assert_catches_up(&copy, 1);
}

#[test]
fn a_slot_advances_past_writes_to_tables_that_are_not_captured() {
    let copy = attached(BAG);
    let place = copy
        .source
        .sql("CREATE TABLE other AS SELECT generate_series(1, 1000); SELECT pg_current_wal_insert_lsn()");
    copy.capture("TABLE t;").exits(0).says("captured 0 changes");
    assert_eq!(copy.source.sql(&format!("SELECT confirmed_flush_lsn >= '{place}' {SLOT}")), "t");
}

#[test]
fn very_wide_rows_wait_on_disk_for_a_slow_target() {
    let copy = Copy::new(Postgres, Postgres, TABLE);
    let mut run = copy.start("replicate", &["--name", "k"]);
    run.wait_for("Streaming");
    let mut gate = Client::of(&copy.target.url);
    gate.run("BEGIN; LOCK t");
    copy.source.sql(
        &(0..300).map(|id| format!("INSERT INTO t VALUES ({id}, repeat('v', 1 << 20));")).collect::<String>(),
    );
    copy.home.ggsci("WAIT k_ext");
    drop(gate);
    copy.target.wait_for("SELECT count(*) FROM t", "300");
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.child.id())).unwrap();
    let peak: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 150 << 10, "{peak} KB for a backlog of 300 MB");
}

#[test]
fn a_commit_that_is_logged_but_not_yet_visible_is_in_the_load_or_the_stream() {
    let server = Server::start(
        "wal_level = logical\nfsync = off\nsynchronous_commit = local\nsynchronous_standby_names = 'absent'",
    );
    let copy = copy_from(&server, BAG);
    let waiting = |event: &str| format!("FROM pg_stat_activity WHERE wait_event = '{event}'");
    std::thread::scope(|scope| {
        scope.spawn(|| copy.source.sql("SET synchronous_commit = on; INSERT INTO t VALUES (1, 'held')"));
        copy.source.wait_for(&format!("SELECT count(*) {}", waiting("SyncRep")), "1");
        let mut run = copy.start("replicate", &["--once"]);
        wait_until("the copy waits for the commit, or ends", Duration::from_millis(30), || {
            run.child.try_wait().unwrap().is_some()
                || copy.source.sql(&format!("SELECT count(*) {}", waiting("transactionid"))) == "1"
        });
        copy.source.sql(&format!("SELECT pg_cancel_backend(pid) {}", waiting("SyncRep")));
        run.finish().exits(0);
    });
    copy.sync();
    assert_eq!(copy.target.rows("t"), ["1|held"]);
}

#[test]
fn a_prepared_transaction_arrives_only_if_and_when_it_commits() {
    let server = Server::start("wal_level = logical\nfsync = off\nmax_prepared_transactions = 2");
    let copy = copy_from(&server, BAG);
    copy.sync();
    for name in ["kept", "undone"] {
        copy.source.sql(&format!("BEGIN; INSERT INTO t VALUES (1, '{name}'); PREPARE TRANSACTION '{name}'"));
    }
    copy.sync().says("applied 0 changes");
    copy.source.sql("ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept'");
    copy.sync();
    assert_eq!(copy.target.rows("t"), ["1|kept"]);
}

#[test]
fn positions_pass_4_gib_and_log_that_the_server_has_removed_is_refused_as_a_gap() {
    let server = Server::start("wal_level = logical\nfsync = off\nmax_slot_wal_keep_size = 16MB");
    output(&mut server.control("stop"), "");
    output(
        as_owner_of(&server.directory, program("pg_resetwal")).args([
            "-l",
            "0000000100000000000000FF",
            "data",
        ]),
        "",
    );
    output(&mut server.control("start"), "");
    let copy = copy_from(&server, BAG);
    copy.sync();
    let across = "BEGIN; INSERT INTO t VALUES (1, 'below'); SELECT pg_switch_wal(); INSERT INTO t VALUES (2, 'above'); COMMIT;";
    assert!(copy.source.sql(&format!("{across} SELECT pg_current_wal_lsn()")).contains("\n1/"));
    copy.sync().says("applied 2 changes");
    copy.source.wait_for(&format!("SELECT active {SLOT}"), "f");
    copy.source.sql(&format!("{} CHECKPOINT", across.repeat(3)));
    copy.run("replicate", &["--once"]).exits(2).says("the server has removed log");
}
