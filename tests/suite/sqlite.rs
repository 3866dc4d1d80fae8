//! What is particular to SQLite as a source.

use crate::harness::Copy;
use crate::harness::Engine::Sqlite;

const FILLED: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a');";

#[test]
fn the_change_log_is_emptied_and_detach_leaves_the_schema_as_it_was() {
    let copy = Copy::new(Sqlite, Sqlite, FILLED);
    let schema = "SELECT sql FROM sqlite_schema WHERE name <> 'sqlite_sequence';";
    let before = copy.source.sql(schema);
    copy.sync().says("PRAGMA journal_mode = WAL;");
    let inserted = copy.source.sql("INSERT INTO t (v) SELECT value FROM generate_series(1, 150000); SELECT changes(), last_insert_rowid();");
    assert_eq!(inserted, "150000|150001");
    copy.sync();
    assert_eq!(copy.source.sql("SELECT count(*) FROM trailgate_log WHERE tbl <> 0;"), "0");
    copy.home.trailgate(&["detach", &copy.source.url]).exits(0).says("dropped the triggers on t");
    assert_eq!(copy.source.sql(schema), before);
}

#[test]
fn a_source_restored_from_a_backup_is_refused() {
    let copy = Copy::new(Sqlite, Sqlite, FILLED);
    copy.sync();
    let backup = std::fs::read(copy.source.path()).unwrap();
    copy.source.sql("INSERT INTO t VALUES (2, 'undone by the restore');");
    copy.sync();
    std::fs::write(copy.source.path(), backup).unwrap();
    copy.source.sql("INSERT INTO t SELECT value, '' FROM generate_series(10, 20);");
    copy.run("replicate", &["--once"]).exits(2).says("replaced or restored");
}

#[test]
fn a_table_rebuilt_while_streaming_is_sent_again() {
    let copy = Copy::new(Sqlite, Sqlite, FILLED);
    let mut run = copy.start("replicate", &[]);
    run.wait_for("Streaming");
    copy.source.sql("BEGIN IMMEDIATE; ALTER TABLE t RENAME TO old; CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (2, 'b'); DROP TABLE old; COMMIT;");
    copy.target.wait_for("SELECT * FROM t;", "2|b");
    copy.source.sql("UPDATE t SET v = 'c';");
    copy.target.wait_for("SELECT * FROM t;", "2|c");
    run.interrupt().exits(0);
}
