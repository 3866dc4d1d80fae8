//! What the binary log can hold, and what can become of it.

use std::os::unix::fs::FileExt;

use super::Own;
use crate::faults::client::Client;
use crate::harness::Engine::{MySql, Postgres, Sqlite};
use crate::harness::{Copy, Database, Home, Outcome};

const TABLE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, n int, body blob); INSERT INTO t VALUES (1, 1, 'kept')";

#[track_caller]
fn stops(copy: &Copy) -> Outcome {
    copy.run("replicate", &["--once"]).exits(2)
}

#[test]
fn a_session_that_logs_less_than_whole_rows_is_obeyed_or_stops_the_extract() {
    let server = Own::start("");
    let copy = server.copy(TABLE);
    server.write(&copy, "INSERT INTO t VALUES (2, 2, 'gone'); SET binlog_row_image = NOBLOB; UPDATE t SET n = 5;
                         SET binlog_row_image = MINIMAL; UPDATE t SET n = 6; UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2");
    copy.sync();
    assert_eq!(copy.target.rows("t"), ["3|6|kept"]);
    server.write(&copy, "SET binlog_row_image = MINIMAL; INSERT INTO t (id) VALUES (9)");
    stops(&copy).says("without some of its columns").says("binlog_row_image");

    let (copy, mut other) = (server.copy(TABLE), server.copy(TABLE));
    server.write(&copy, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET binlog_format = MIXED; UPDATE t SET n = 777");
    stops(&copy).says("was logged as a statement").says("binlog.0");
    stops(&other).says("?unrelated=DATABASE");
    other.source.url += &format!("?unrelated={}", copy.source.name);
    other.sync();

    // The statement names no table of the source's.
    let copy = server.copy(TABLE);
    server.admin(&format!(
        "CREATE DATABASE far; CREATE TABLE far.f (n int); CREATE TABLE mysql.beat (n int);
                           CREATE TRIGGER far.reach AFTER INSERT ON far.f FOR EACH ROW UPDATE {}.t SET n = 8",
        copy.source.name
    ));
    let as_statement =
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET binlog_format = STATEMENT; INSERT INTO";
    server.admin(&format!("{as_statement} mysql.beat VALUES (1)"));
    copy.sync();
    server.admin(&format!("{as_statement} far.f VALUES (1)"));
    stops(&copy).says("INSERT in database `mysql` was logged as a statement");

    let other = server.copy(TABLE);
    server.admin("SET GLOBAL binlog_row_metadata = MINIMAL");
    other.run("check", &[]).exits(1).says("binlog_row_metadata = 'FULL'");
    other.source.sql("UPDATE t SET n = 2");
    server.admin("SET GLOBAL binlog_row_metadata = FULL");
    stops(&other).says("without the names and types");
}

#[test]
fn a_log_that_was_purged_damaged_or_reset_stops_the_extract() {
    let server = Own::start("");
    let newest = || {
        let logs = server.admin("SHOW BINARY LOGS");
        let mut last = logs.lines().last().unwrap().split('\t');
        (last.next().unwrap().to_owned(), last.next().unwrap().parse::<u64>().unwrap())
    };
    let copy = server.copy(TABLE);
    server.write(&copy, "UPDATE t SET n = 2; FLUSH BINARY LOGS; FLUSH BINARY LOGS; UPDATE t SET n = 3");
    copy.sync();
    server.write(&copy, "UPDATE t SET n = 4; FLUSH BINARY LOGS");
    crate::server::wait_until("the log is purged", std::time::Duration::from_millis(50), || {
        server.admin(&format!("PURGE BINARY LOGS TO '{}'; SHOW BINARY LOGS", newest().0)).lines().count() == 1
    });
    stops(&copy).says("has purged all before").says("changes would be lost");
    copy.run("replicate", &["--once", "--replace"]).exits(0);
    copy.assert_same("t");

    server.write(&copy, "UPDATE t SET body = REPEAT('x', 1000)");
    let (name, length) = newest();
    let file = std::fs::File::options().write(true).open(server.0.directory.join("data").join(name)).unwrap();
    file.write_all_at(b"y", length - 500).unwrap();
    stops(&copy).says("fails its checksum");

    // The same file comes to have other transactions at the same places.
    let reset = if copy.source.is_mariadb() { "RESET MASTER" } else { "RESET BINARY LOGS AND GTIDS" };
    server.admin(reset);
    let copy = server.copy(TABLE);
    copy.source.sql("UPDATE t SET n = 2");
    copy.sync();
    server.admin(reset);
    stops(&copy).says("but the server's log at");
    server.copy(TABLE).source.sql("UPDATE t SET n = 3; UPDATE t SET body = REPEAT('x', 1000)");
    stops(&copy).says("reset, restored or replaced");
}

#[test]
fn an_event_of_an_unknown_type_stops_the_extract() {
    let server = Own::start("binlog-checksum = NONE");
    let copy = server.copy(TABLE);
    copy.source.sql("UPDATE t SET n = 2");
    copy.sync();
    copy.source.sql("UPDATE t SET n = 3");
    let events = server.admin("SHOW BINLOG EVENTS");
    let update: Vec<_> =
        events.lines().rfind(|event| event.contains("Update_rows")).unwrap().split('\t').collect();
    let file =
        std::fs::File::options().write(true).open(server.0.directory.join("data").join(update[0])).unwrap();
    // MySQL passes on no type beyond those that it knows, so this is one that it has given up.
    file.write_all_at(&[21], update[1].parse::<u64>().unwrap() + 4).unwrap();
    stops(&copy).says("an event of type 21");
}

#[test]
fn compressed_events_savepoints_and_xa_yield_just_what_committed() {
    let server = Own::start("");
    let copy = server.copy(&format!("{TABLE}; CREATE TABLE marker (n int)"));
    let mut running = copy.start("replicate", &[]);
    running.wait_for("Streaming");
    server.admin(match copy.source.is_mariadb() {
        true => "SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10",
        false => "SET GLOBAL binlog_transaction_compression = ON",
    });
    copy.source.sql("INSERT INTO t VALUES (2, 2, REPEAT('x', 60000)), (3, 3, REPEAT('y', 900)); UPDATE t SET n = n + 1; DELETE FROM t WHERE id = 3;
                     ALTER TABLE t ADD more int DEFAULT 7; ALTER TABLE t DROP more; INSERT INTO marker VALUES (1)");
    copy.target.wait_for("SELECT count(*) FROM marker", "1");
    running.interrupt().exits(0).omits("copied again");
    let events = server.admin("SHOW BINLOG EVENTS").to_lowercase();
    assert!(events.contains("rows_compressed") || events.contains("transaction_payload"));
    copy.sync();

    // A table that cannot roll back makes the server log what a savepoint undoes.
    server.admin("CREATE DATABASE aside; CREATE TABLE aside.m (n int) ENGINE = MyISAM");
    if copy.source.is_mariadb() {
        server.write(&copy, "BEGIN; UPDATE t SET n = 10; SAVEPOINT a; INSERT INTO t VALUES (4, 4, REPEAT('z', 60000)); INSERT INTO aside.m VALUES (1);
                             ROLLBACK TO a; INSERT INTO t VALUES (5, 5, ''); COMMIT");
        assert!(server.admin("SHOW BINLOG EVENTS").contains("ROLLBACK TO"));
        copy.sync().omits("copied again");
    }

    let prepare = |name: &str, id: u32| {
        copy.source.sql(&format!(
            "XA START {name}; INSERT INTO t VALUES ({id}, 0, ''); XA END {name}; XA PREPARE {name}"
        ))
    };
    prepare("'undone'", 20);
    prepare("'done', 'b', 7", 21);
    copy.source.sql(
        "XA START 'quick'; INSERT INTO t VALUES (22, 0, ''); XA END 'quick'; XA COMMIT 'quick' ONE PHASE",
    );
    server.admin("FLUSH BINARY LOGS");
    copy.sync();
    assert_eq!(copy.target.sql("SELECT id FROM t WHERE id >= 20"), "22");
    let late = Copy { source: Database::new(Sqlite), target: Database::new(Sqlite), home: Home::new() };
    let replicate_late =
        || late.home.trailgate(&["replicate", &copy.source.url, &late.target.url, "--once"]).exits(0);
    replicate_late();
    server.admin("XA ROLLBACK 'undone'; XA COMMIT 'done', 'b', 7");
    copy.sync().omits("copied again");
    replicate_late().says("prepared before the capture began");
    [&copy, &late]
        .into_iter()
        .for_each(|copy| assert_eq!(copy.target.sql("SELECT id FROM t WHERE id >= 20"), "21\n22"));
}

#[test]
fn a_commit_that_is_logged_but_not_yet_visible_is_in_the_snapshot_or_the_stream() {
    let server = Own::start("");
    let source = Database::on_mysql(&server.0.url("admin", "mysql"));
    source.sql("CREATE TABLE t (n int)");
    let role = if source.is_mariadb() { "master" } else { "source" };
    if role == "source" {
        server.admin("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'");
    }
    server.admin(&format!("SET GLOBAL rpl_semi_sync_{role}_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_{role}_timeout = 4000, GLOBAL rpl_semi_sync_{role}_enabled = ON"));
    let copy = Copy { source, target: Database::new(Sqlite), home: Home::new() };
    std::thread::scope(|scope| {
        scope.spawn(|| copy.source.sql("INSERT INTO t VALUES (1)"));
        copy.source.wait_for(
            "SELECT count(*) FROM information_schema.PROCESSLIST WHERE STATE LIKE '%semi-sync ACK%'",
            "1",
        );
        copy.run("replicate", &["--once"]).exits(0);
    });
    copy.sync();
    assert_eq!(copy.target.rows("t"), ["1"]);
}

#[test]
fn a_cascade_that_the_log_lacks_is_warned_of_and_has_its_table_copied_again() {
    let tables = "CREATE TABLE parent (id int PRIMARY KEY, n int);
        CREATE TABLE child (id int PRIMARY KEY, parent int, CONSTRAINT owned FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
        CREATE TABLE toy (id int PRIMARY KEY, child int, FOREIGN KEY (child) REFERENCES child (id) ON DELETE SET NULL);";
    let rows = "INSERT INTO parent VALUES (1, 0), (2, 0); INSERT INTO child VALUES (1, 1), (2, 2); INSERT INTO toy VALUES (1, 1), (2, 2)";
    let copy = Copy::new(MySql, Postgres, &format!("{tables} {rows}"));
    let are_logged = copy.source.sql("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'").ends_with("OFF");
    assert_eq!(copy.run("check", &[]).exits(0).text.contains("cascades=target"), !are_logged);
    copy.sync();
    copy.source.sql("UPDATE parent SET n = 1; INSERT INTO parent VALUES (3, 0)");
    copy.sync().omits("copied again");
    copy.source.sql("DELETE FROM parent WHERE id = 1");
    copy.sync();
    copy.source.sql("UPDATE parent SET id = 20 WHERE id = 2");
    copy.sync();
    assert_eq!([copy.target.rows("child"), copy.target.rows("toy")], [vec!["2|20"], vec!["1|∅", "2|2"]]);
    if are_logged {
        return;
    }

    let mut copy = Copy::new(MySql, Postgres, &format!("{tables} {rows}"));
    copy.target.sql(&format!("{tables} {rows}"));
    copy.source.url += "?cascades=target";
    copy.run("check", &[]).omits("the log lacks");
    copy.capture("TABLE *;").exits(0);
    copy.source.sql("DELETE FROM parent WHERE id = 1");
    copy.capture("TABLE *;").exits(0).omits("copied again");
    copy.apply("DBOPTIONS NOSUPPRESSTRIGGERS\nMAP *, TARGET public.*;").exits(0);
    copy.run("verify", &[]).exits(0);
}

#[test]
fn a_snapshot_holds_up_no_writer_and_an_open_transaction_no_snapshot() {
    let copy = Copy::new(MySql, Sqlite, TABLE);
    let mut writer = Client::of(&copy.source.url);
    writer.run("BEGIN; UPDATE t SET n = 2");
    copy.run("replicate", &["--once"]).exits(0);
    let database = db_mysql::MySql::new(&copy.source.url, None, Some(crate::server::PASSWORD)).unwrap();
    let mut snapshot = db::Database::source(&database).unwrap().snapshot(true).unwrap();
    let def = snapshot.open(&trail::TableName::new(&copy.source.name, "t")).unwrap().0;
    writer.run("COMMIT; INSERT INTO t VALUES (2, 2, '')");
    let mut seen = Vec::new();
    let mut add = |row: &[u8]| {
        seen.push(def.json_of(row)["n"].clone());
        Ok(())
    };
    snapshot.read(&def, None, &mut add).unwrap();
    assert_eq!(seen, [1]);
    copy.sync();
}
