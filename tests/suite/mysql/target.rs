//! MySQL as a target.

use crate::harness::Copy;
use crate::harness::Engine::{MySql, Postgres, Sqlite};

#[test]
fn a_duplicate_on_a_secondary_unique_key_is_a_conflict_even_when_collisions_are_handled() {
    let copy = Copy::new(Postgres, MySql, "CREATE TABLE t (id int PRIMARY KEY, code varchar(5))");
    copy.target.sql("CREATE TABLE t (id int PRIMARY KEY, code varchar(5), UNIQUE KEY coded (code)); INSERT INTO t VALUES (1, 'a')");
    copy.capture("TABLE t;").exits(0);
    copy.source.sql("INSERT INTO t VALUES (2, 'a')");
    copy.capture("TABLE t;").exits(0);
    for option in ["", "HANDLECOLLISIONS"] {
        let stopped = copy.apply(&format!("{option}\nMAP public.t, TARGET {}.t;", copy.target.name));
        assert_ne!(stopped.says("coded").code, Some(0));
        assert_eq!(copy.target.rows("t"), ["1|a"]);
    }
}

#[test]
fn a_value_that_the_server_would_trim_round_or_respell_stops_the_copy() {
    let cases = [
        ("varchar(2)", "'ab '"),
        ("decimal(5,1)", "'1.25'"),
        ("datetime", "'2024-01-01 00:00:00.5'"),
        ("timestamp NULL", "'1969-12-31 23:59:59+00:00'"),
        ("float(5,1)", "1.25"),
        ("year", "69"),
        ("binary(4)", "X'01'"),
        ("enum('a', 'b')", "'A'"),
        ("enum('a', 'b')", "'2'"),
        ("set('a', 'b')", "'b,a'"),
        ("varchar(5) CHARACTER SET latin1", "'中'"),
        ("int NOT NULL AUTO_INCREMENT UNIQUE", "NULL"),
    ];
    for (kind, value) in cases {
        let copy = Copy::new(
            Sqlite,
            MySql,
            &format!("CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (7, {value})"),
        );
        copy.target.sql(&format!("CREATE TABLE t (id int PRIMARY KEY, v {kind})"));
        copy.run("replicate", &["--once"]).exits(2).says("id = 7");
        assert_eq!(copy.target.sql("SELECT count(*) FROM t"), "0", "{kind}");
    }
}

#[test]
fn a_bulk_load_keeps_each_value_and_stops_at_a_row_that_the_server_would_bend_or_skip() {
    let rows = |first: u32| {
        format!(
            r"INSERT INTO t SELECT i, (ARRAY[E'a\tb\n\\N\\', 'NULL', '', NULL, 'é''\r'])[i % 5 + 1], i / 7.0::float8, '2024-02-29 01:02:03.5'
              FROM generate_series({first}, {first} + 1999) i;"
        )
    };
    let columns = "id int PRIMARY KEY, v varchar(9), x double precision";
    for (id, spoiler) in [(8000, "'中', 1"), (8000, "'a', -1"), (9000, "'a', 1")] {
        let copy = Copy::new(
            Postgres,
            MySql,
            &format!("CREATE TABLE t ({columns}, seen timestamp(1)); {}", rows(1)),
        );
        copy.target.sql(&format!(
            "CREATE TABLE t ({columns}, seen datetime(1), CHECK (x > 0)) CHARACTER SET latin1"
        ));
        copy.sync();
        copy.source.sql("UPDATE t SET x = x + 1; UPDATE t SET v = 'same' WHERE id > 1000");
        copy.sync();
        copy.target.sql("INSERT INTO t (id) VALUES (9000)");
        copy.source.sql(&format!(
            "BEGIN; {} INSERT INTO t VALUES ({id}, {spoiler}); {} COMMIT",
            rows(3001),
            rows(5001)
        ));
        copy.run("replicate", &["--once"]).exits(2).says(&format!("id = {id}"));
        assert_eq!(copy.target.sql("SELECT count(*) FROM t"), "2001", "{spoiler}");
    }
}

#[test]
fn the_target_makes_up_no_number_or_time_of_its_own() {
    let copy = Copy::new(MySql, MySql, "
        CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int, seen timestamp NULL DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO t (n, seen) WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 50) SELECT i, '2001-01-01' FROM s;
        UPDATE t SET id = 0, seen = seen WHERE id = 1");
    copy.sync();
    for condition in ["id = 2", "true"] {
        copy.source.sql(&format!("UPDATE t SET n = n + 1, seen = seen WHERE {condition}"));
        copy.sync();
    }
    assert_eq!(copy.target.sql("SELECT min(id), max(seen) FROM t"), "0|2001-01-01 00:00:00");
}

#[test]
fn a_table_with_a_trigger_or_without_transactions_is_refused() {
    let copy = Copy::new(Sqlite, MySql, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)");
    copy.target.sql("CREATE TABLE t (id bigint PRIMARY KEY); CREATE TRIGGER bump BEFORE INSERT ON t FOR EACH ROW SET NEW.id = 2");
    copy.run("replicate", &["--once"]).exits(2).shows("trigger bump would act a second time");
    copy.target.sql("DROP TRIGGER bump; ALTER TABLE t ENGINE = MyISAM");
    copy.run("replicate", &["--once"]).exits(2).says("ENGINE = InnoDB");
}

#[test]
fn a_transaction_that_writes_a_table_and_then_alters_it_stops_the_copy_until_a_reload() {
    let copy = Copy::new(Postgres, MySql, "CREATE TABLE t (id int PRIMARY KEY)");
    copy.sync();
    copy.source.sql("BEGIN; INSERT INTO t VALUES (1); ALTER TABLE t ADD n int DEFAULT 7; INSERT INTO t VALUES (2, 2); COMMIT");
    copy.run("replicate", &["--once"]).exits(2).says("trailgate reload public.t");
    copy.home.trailgate(&["reload", "public.t"]).exits(0);
    copy.sync();
    assert_eq!(copy.target.rows("t"), ["1|7", "2|2"]);
}
