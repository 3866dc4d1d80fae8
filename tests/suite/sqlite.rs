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

/// The names `old` and `new` also mean something else inside a trigger.
#[test]
fn random_writes_of_every_kind_arrive_while_tables_are_being_loaded_and_streamed() {
    const TABLES: [(&str, &str); 6] = [
        ("aliased", "(a INTEGER PRIMARY KEY, b UNIQUE, c)"),
        ("old", "(a, b TEXT UNIQUE COLLATE NOCASE, c, PRIMARY KEY (c, a))"),
        ("new", "(a TEXT COLLATE NOCASE NOT NULL DEFAULT 'b', b, c UNIQUE, PRIMARY KEY (a)) WITHOUT ROWID"),
        ("keyless", "(a, b, c)"),
        ("paired", "(a, b, c, PRIMARY KEY (a, c)) WITHOUT ROWID"),
        ("partial", "(a, b, c); CREATE UNIQUE INDEX i ON partial (a || b) WHERE c > 1"),
    ];
    let copy = Copy::new(
        Sqlite,
        Sqlite,
        &TABLES.map(|(name, rest)| format!("CREATE TABLE {name} {rest};")).concat(),
    );
    copy.source.sql("PRAGMA journal_mode = WAL;");
    let mut rng = fastrand::Rng::with_seed(4);
    let mut write = || {
        let statement = |_| {
            let (table, resolution) =
                (TABLES[rng.usize(..TABLES.len())].0, ["REPLACE", "IGNORE"][rng.usize(..2)]);
            let resolution = if table == "paired" { "IGNORE" } else { resolution };
            let values = ["1", "2", "3", "4", "5", "NULL", "2.0", "'b'", "'B'"];
            let a = values[rng.usize(..if table == "aliased" { 5 } else { 9 })];
            let [b, c] = [(); 2].map(|()| values[rng.usize(..9)]);
            match rng.u8(..8) {
                0 => format!("DELETE FROM {table} WHERE c IS {c};"),
                1 => format!("UPDATE OR {resolution} {table} SET a = {a} WHERE b IS {b};"),
                2 => format!("UPDATE OR {resolution} {table} SET b = c, c = {c} WHERE a > {a};"),
                _ => format!("INSERT OR {resolution} INTO {table} VALUES ({a}, {b}, {c});"),
            }
        };
        copy.source.sql(&format!("PRAGMA synchronous = OFF; {}", (0..60).map(statement).collect::<String>()));
    };
    for round in 0..12 {
        // Every other run starts afresh, so that snapshots are taken among the writes too.
        let mut run = copy.start("replicate", &["--once", "--replace"][..1 + round % 2]);
        while run.child.try_wait().unwrap().is_none() {
            write();
        }
        run.finish().exits(0);
        write();
        copy.sync();
        TABLES.iter().for_each(|(name, _)| copy.assert_same(name));
    }
}

#[test]
fn statistics_from_when_a_table_was_tiny_do_not_have_it_scanned_for_each_row() {
    for (key, options) in [("id INTEGER PRIMARY KEY", ""), ("id TEXT PRIMARY KEY", "WITHOUT ROWID")] {
        let table = format!("CREATE TABLE tiny ({key}, u UNIQUE, v) {options}");
        let copy = Copy::new(Sqlite, Sqlite, &format!("{table}; INSERT INTO tiny VALUES (1, 1, 1); ANALYZE"));
        copy.sync();
        let writes = "INSERT INTO tiny VALUES (2, 2, 2);\nUPDATE tiny SET v = 0 WHERE id = '2';\nDELETE FROM tiny WHERE id = '2';";
        let plans = copy.source.sql(&format!(".eqp trigger\n{writes}"));
        assert!(plans.contains("TRIGGER trailgate_1_update") && !plans.contains("SCAN tiny"), "{plans}");
        copy.sync();
        copy.source.sql(
            "ANALYZE; WITH RECURSIVE s(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM s WHERE i < 100000) INSERT INTO tiny SELECT i, i, i FROM s",
        );
        copy.sync();
        assert_eq!(
            copy.source.sql("SELECT DISTINCT tbl FROM sqlite_stat1 WHERE tbl IN ('tiny', 'trailgate_log')"),
            "tiny"
        );
    }
}
