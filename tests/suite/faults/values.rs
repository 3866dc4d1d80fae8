//! Values and keys that other tools are known to have spoiled.

use crate::harness::Copy;
use crate::harness::Engine::{Postgres, Sqlite};

#[test]
fn a_collision_on_a_second_unique_key_is_reported_and_changes_no_row() {
    let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE);";
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(Sqlite, engine, table);
        copy.target.sql(&format!("{table} INSERT INTO t VALUES (1, 'a');"));
        copy.capture("TABLE t;").exits(0);
        copy.source.sql("INSERT INTO t VALUES (2, 'a');");
        copy.capture("TABLE t;").exits(0);
        copy.apply("HANDLECOLLISIONS\nMAP t, TARGET t;").exits(2).says("(id = 2)");
        assert_eq!(copy.target.rows("t"), ["1|a"]);
    }
}

#[test]
fn a_handover_of_unique_values_is_not_replayed_after_a_restart() {
    let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE);";
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(Postgres, engine, table);
        copy.target.sql(table);
        copy.capture("TABLE t;").exits(0);
        copy.source.sql(
            "INSERT INTO t VALUES (1, 'a'), (2, 'b'); UPDATE t SET v = 'spare' WHERE id = 1;
             UPDATE t SET v = 'a' WHERE id = 2; UPDATE t SET v = 'b' WHERE id = 1",
        );
        copy.capture("TABLE t;").exits(0);
        copy.apply("MAP t, TARGET t;").exits(0);
        // The home forgets how far it had got.
        std::fs::remove_dir_all(copy.home.path("dirchk")).unwrap();
        copy.apply("MAP t, TARGET t;").exits(0).omits("inserts 2");
        assert_eq!(copy.target.rows("t"), ["1|b", "2|a"]);
    }
}

#[test]
fn a_zero_date_or_a_zero_byte_that_postgres_cannot_hold_stops_with_its_column() {
    for (column, value) in
        [("born", "'0000-00-00'"), ("born", "'1989-00-00'"), ("note", "'a' || char(0) || 'b'")]
    {
        for is_streamed in [false, true] {
            let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, born DATE, note TEXT);";
            let copy = Copy::new(Sqlite, Postgres, table);
            copy.target.sql(table);
            if is_streamed {
                copy.sync();
            }
            copy.source.sql(&format!("INSERT INTO t (id, {column}) VALUES (1, {value});"));
            copy.run("replicate", &["--once"]).exits(2).says(column).says("id = 1");
            assert!(copy.target.rows("t").is_empty());
        }
    }
}

#[test]
fn instants_and_labels_are_the_same_loaded_or_streamed() {
    let copy = Copy::new(
        Postgres,
        Sqlite,
        "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE t (id int PRIMARY KEY, at timestamptz, m mood)",
    );
    copy.source.sql(&format!("ALTER DATABASE {} SET timezone = 'Europe/Amsterdam'", copy.source.name));
    for first in [1, 3] {
        copy.source.sql(&format!(
            "INSERT INTO t VALUES ({first}, '2024-01-15 12:00 Europe/Amsterdam', 'sad'), ({first} + 1, '2024-07-15 12:00 Europe/Amsterdam', 'glad')"
        ));
        copy.sync();
    }
    let expected = "2024-01-15 11:00:00+00:00|sad|2\n2024-07-15 10:00:00+00:00|glad|2";
    assert_eq!(copy.target.sql("SELECT at, m, count(*) FROM t GROUP BY 1, 2;"), expected);
}
