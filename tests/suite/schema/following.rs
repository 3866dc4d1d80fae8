//! What `replicate` makes of each kind of DDL.

use super::assert_alike;
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Engine, PAIRINGS};

const ITEMS: &str =
    "CREATE TABLE items (id int PRIMARY KEY, name varchar(5) NOT NULL, price numeric(6,2), note text);
                     INSERT INTO items VALUES (1, 'one', 1.25, 'a'), (2, 'two', 2.75, 'b');";

fn synced(from: Engine, to: Engine, statements: &str) -> Copy {
    let copy = Copy::new(from, to, statements);
    copy.sync();
    copy
}

#[test]
fn each_row_is_read_with_the_columns_of_its_own_time_and_nothing_is_reloaded() {
    for to in [Postgres, Sqlite] {
        let copy = synced(Postgres, to, ITEMS);
        copy.source.sql(
            "INSERT INTO items VALUES (3, 'three', 3.25, 'c');
             ALTER TABLE items ADD stock int NOT NULL DEFAULT 7, ADD label text DEFAULT 'it''s', ADD spare int;
             INSERT INTO items VALUES (4, 'four', 4.25, 'd', 1, NULL, 2);
             ALTER TABLE items RENAME note TO remark; UPDATE items SET remark = 'z' WHERE id = 1;
             ALTER TABLE items DROP price; ALTER TABLE items ADD weight int DEFAULT 3;
             INSERT INTO items VALUES (5, 'five', 'e', 1, 'x', 2, 9);
             ALTER TABLE items ALTER name TYPE varchar(50), ALTER name DROP NOT NULL;
             INSERT INTO items (id, name) VALUES (6, 'a much longer name'), (7, NULL);
             ALTER TABLE items RENAME TO goods; DELETE FROM goods WHERE id = 2;
             ALTER TABLE goods ALTER stock SET DEFAULT 8; ALTER TABLE goods ADD last int DEFAULT -1; ALTER TABLE goods DROP spare",
        );
        copy.sync().says("RENAME TO \"goods\"").omits("copied");
        assert_alike(&copy, "goods");
        assert_eq!(
            copy.target.sql("SELECT stock, label, weight, last FROM goods WHERE id = 1"),
            "7|it's|3|-1"
        );
        if to == Postgres {
            let shape = "SELECT column_name, data_type, character_maximum_length, is_nullable, column_default
                         FROM information_schema.columns WHERE table_name = 'goods' ORDER BY 1";
            assert_eq!(copy.source.sql(shape), copy.target.sql(shape));
        }
    }
}

#[test]
fn columns_and_tables_are_followed_while_streaming_in_every_pairing() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, ITEMS);
        let mut running = copy.start("replicate", &["--fix"]);
        running.wait_for("Streaming");
        copy.source.sql(
            "ALTER TABLE items ADD COLUMN stock int DEFAULT 7; ALTER TABLE items RENAME COLUMN note TO remark;
             ALTER TABLE items DROP COLUMN price; ALTER TABLE items RENAME TO goods;
             CREATE TABLE fresh (id int PRIMARY KEY, v text); INSERT INTO fresh VALUES (1, 'a');
             CREATE TABLE loose (v text); INSERT INTO loose VALUES ('a'), ('a')",
        );
        running.wait_for("fresh has caught up");
        running.wait_for("loose has caught up");
        copy.source.sql("INSERT INTO fresh VALUES (2, 'b'); UPDATE loose SET v = 'b'; INSERT INTO goods VALUES (3, 'x', 'y', 1)");
        running.wait_for("RENAME TO \"goods\"");
        copy.target.wait_for("SELECT count(*) FROM goods", "3");
        ["goods", "fresh", "loose"].iter().for_each(|table| assert_alike(&copy, table));
        copy.source.sql("DROP TABLE fresh");
        running.wait_for("fresh was dropped on the source; the target keeps");
        running.interrupt().exits(0);
        assert_eq!(copy.target.rows("fresh"), ["1|a", "2|b"]);
        copy.sync();
    }
}

#[test]
fn a_new_column_gives_old_rows_its_default_of_any_type() {
    let columns = [
        ("boolean", "true"),
        ("bigint", "-9223372036854775807"),
        ("numeric(30,10)", "12345678901234567890.0123456789"),
        ("float8", "0.1"),
        ("real", "0.1"),
        ("text", "E'a\\\\b''c\\n€'"),
        ("text", "''"),
        ("char(4)", "'a'"),
        ("bytea", "'\\x00ff'"),
        ("date", "'2020-02-29'"),
        ("timestamptz", "now()"),
        ("timestamp", "'infinity'"),
        ("interval", "'1 mon -2 days'"),
        ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"),
        ("jsonb", "'{\"a\": [1]}'"),
        ("int[]", "'{1,NULL}'"),
        ("mood", "'sad'"),
    ];
    for to in [Postgres, Sqlite] {
        let copy = synced(Postgres, to, ITEMS);
        let add = |(index, (kind, value))| format!("ALTER TABLE items ADD c{index} {kind} DEFAULT {value};");
        let added: String = columns.into_iter().enumerate().map(add).collect();
        copy.source.sql(&format!("CREATE TYPE mood AS ENUM ('sad'); {added}"));
        copy.sync().omits("copied");
        assert_eq!(copy.target.sql("SELECT count(c16), min(c1) FROM items"), "2|-9223372036854775807");
        if to == Postgres {
            assert_alike(&copy, "items");
        }
    }
}

#[test]
fn ddl_that_changes_rows_unseen_reloads_that_table_and_says_why() {
    let cases = [
        ("ALTER TABLE items ALTER price TYPE numeric(6,2) USING price * 2", "altered and rewritten"),
        (
            "ALTER TABLE items ALTER id TYPE bigint USING id + 5000000000; UPDATE items SET note = 'c'",
            "altered and rewritten",
        ),
        ("ALTER TABLE items ADD luck int DEFAULT (random() * 1e6)::int", "altered and rewritten"),
        (
            "ALTER TABLE items DROP luck; ALTER TABLE items ADD luck int; UPDATE items SET luck = 1 WHERE id = 5000000001",
            "dropped and added",
        ),
        ("ALTER TABLE items ALTER price TYPE text", "altered and rewritten"),
        (
            "DROP TABLE items; CREATE TABLE items (id bigint PRIMARY KEY, other int); INSERT INTO items VALUES (9, 9)",
            "is back",
        ),
    ];
    for to in [Postgres, Sqlite] {
        let copy = synced(Postgres, to, &format!("{ITEMS} CREATE TABLE other (id int PRIMARY KEY)"));
        for (index, (statements, reason)) in cases.into_iter().enumerate() {
            copy.source.sql(&format!("{statements}; INSERT INTO other VALUES ({index})"));
            copy.sync().says("items must be copied again").says(reason).omits("other must");
            assert_eq!(super::contents(&copy.source, "items").0, super::contents(&copy.target, "items").0);
        }
    }
}

#[test]
fn maintenance_that_keeps_the_values_reloads_nothing() {
    let copy = synced(Postgres, Postgres, ITEMS);
    for statements in [
        "VACUUM FULL items",
        "CLUSTER items USING items_pkey; UPDATE items SET note = 'c'",
        "TRUNCATE items; INSERT INTO items VALUES (3, 'x')",
        "CREATE INDEX ON items (name); GRANT SELECT (name) ON items TO PUBLIC; ANALYZE items; REINDEX TABLE items",
    ] {
        copy.source.sql(statements);
        copy.sync().omits("copied").omits("Tables:");
    }
}

#[test]
fn new_partitions_just_flow_and_those_that_bring_or_take_rows_reload() {
    let copy = synced(
        Postgres,
        Postgres,
        "CREATE TABLE log (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
         CREATE TABLE p0 PARTITION OF log FOR VALUES FROM (0) TO (10); INSERT INTO log VALUES (1, 'a'), (2, 'b')",
    );
    copy.source.sql(
        "CREATE TABLE p1 PARTITION OF log FOR VALUES FROM (10) TO (20); INSERT INTO log VALUES (11, 'c');
         UPDATE log SET id = 12 WHERE id = 1; ALTER TABLE log ADD w int DEFAULT 7;
         CREATE TABLE p3 (LIKE log); ALTER TABLE log ATTACH PARTITION p3 FOR VALUES FROM (30) TO (40)",
    );
    copy.sync().omits("copied");
    assert_eq!(copy.target.rows("log"), ["11|c|7", "12|a|7", "2|b|7"]);
    for (statements, reason) in [
        (
            "BEGIN; CREATE TABLE p2 (LIKE log); INSERT INTO p2 VALUES (21, 'd'), (22, 'e');
             ALTER TABLE log ATTACH PARTITION p2 FOR VALUES FROM (20) TO (30); COMMIT; DELETE FROM log WHERE id = 21",
            "a partition was attached",
        ),
        ("TRUNCATE p0", "truncated"),
        ("ALTER TABLE log DETACH PARTITION p1", "detached"),
        ("CREATE TABLE p4 PARTITION OF log FOR VALUES FROM (40) TO (50); INSERT INTO log VALUES (41); DROP TABLE p4", "came and went"),
    ] {
        copy.source.sql(statements);
        copy.sync().says("log must be copied again").says(reason);
        assert_alike(&copy, "log");
    }
    assert_alike(&copy, "p1");
}

#[test]
fn an_enum_gains_its_new_values_and_a_renamed_value_reloads() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TABLE t (id int PRIMARY KEY, m mood); INSERT INTO t VALUES (1, 'ok')",
    );
    let mut running = copy.start("replicate", &[]);
    running.wait_for("Streaming");
    copy.source.sql("INSERT INTO t VALUES (2, 'sad')");
    copy.target.wait_for("SELECT count(*) FROM t", "2");
    copy.source.sql("ALTER TYPE mood ADD VALUE 'it''s' BEFORE 'sad'; INSERT INTO t VALUES (3, 'it''s')");
    copy.target.wait_for("SELECT string_agg(id::text, '' ORDER BY m) FROM t", "321");
    copy.source.sql("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'");
    running.wait_for("a type was altered");
    running.wait_for("t has caught up");
    assert_alike(&copy, "t");
}

#[test]
fn tables_and_columns_may_trade_names() {
    for (from, to) in PAIRINGS {
        let copy = synced(
            from,
            to,
            &format!(
                "{ITEMS} CREATE TABLE next (id int PRIMARY KEY, a text, b text); INSERT INTO next VALUES (7, 'a', 'b')"
            ),
        );
        copy.source.sql(
            "BEGIN; ALTER TABLE items RENAME TO previous; ALTER TABLE next RENAME TO items;
             ALTER TABLE items RENAME a TO t; ALTER TABLE items RENAME b TO a; ALTER TABLE items RENAME t TO b; COMMIT;
             INSERT INTO items VALUES (8, 'c', 'd'); UPDATE previous SET note = 'old'",
        );
        copy.sync();
        ["items", "previous"].iter().for_each(|table| assert_alike(&copy, table));
        copy.source
            .sql("DROP TABLE items; ALTER TABLE previous RENAME TO items; DELETE FROM items WHERE id = 1");
        copy.sync();
        assert_alike(&copy, "items");
    }
}

#[test]
fn a_new_table_with_no_key_is_named_and_never_published_until_it_has_one() {
    let copy = Copy::new(Postgres, Postgres, ITEMS);
    let mut running = copy.start("replicate", &["--exclude", "*.scratch*"]);
    running.wait_for("Streaming");
    copy.source.sql("CREATE TABLE scratch1 (id int); CREATE SCHEMA more; CREATE TABLE more.late (id int); INSERT INTO more.late VALUES (1)");
    running.wait_for("more.late is not replicated: more.late has no key");
    copy.source.sql("UPDATE more.late SET id = 2; ALTER TABLE more.late ADD PRIMARY KEY (id)");
    running.wait_for("late has caught up");
    assert_alike(&copy, "more.late");
    running.interrupt().exits(0).omits("scratch1");
}

#[test]
fn a_new_table_never_overwrites_rows_that_we_did_not_put_there() {
    let copy = Copy::new(Postgres, Postgres, ITEMS);
    let mut running = copy.start("replicate", &[]);
    running.wait_for("Streaming");
    copy.target.sql("CREATE TABLE theirs (id int PRIMARY KEY); INSERT INTO theirs VALUES (1)");
    copy.source.sql("CREATE TABLE theirs (id int PRIMARY KEY); INSERT INTO theirs VALUES (2)");
    running.finish().exits(2).says("theirs holds rows already");
    assert_eq!(copy.target.rows("theirs"), ["1"]);
    copy.home.trailgate(&["reload", "theirs"]).exits(0);
    assert_eq!(copy.target.rows("theirs"), ["2"]);
}

#[test]
fn a_rebuilt_sqlite_table_keeps_its_copy_with_the_new_columns() {
    for to in [Postgres, Sqlite] {
        let copy = synced(Sqlite, to, &format!("{ITEMS} CREATE INDEX by_note ON items (note)"));
        copy.source.sql(
            "BEGIN; CREATE TABLE new (id int PRIMARY KEY, name varchar(5), price text, born date);
             INSERT INTO new SELECT id, NULL, '0' || price, '2020-01-02' FROM items; DROP TABLE items; ALTER TABLE new RENAME TO items; COMMIT",
        );
        copy.sync();
        assert_eq!(copy.target.sql("SELECT id, name, price FROM items ORDER BY 1"), "1|∅|01.25\n2|∅|02.75");
        assert_eq!(super::contents(&copy.target, "items").0, ["born", "id", "name", "price"]);
    }
}

#[test]
fn a_key_that_foreign_keys_join_is_widened_while_both_tables_are_written() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TABLE parent (id serial PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent);
         INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2)",
    );
    copy.target.as_superuser(&format!(
        "ALTER ROLE app IN DATABASE {} SET session_replication_role = replica",
        copy.target.name
    ));
    copy.sync();
    copy.source.sql(
        "ALTER TABLE parent ALTER id TYPE bigint; INSERT INTO parent VALUES (3); UPDATE child SET parent = 3 WHERE id = 1;
         DELETE FROM parent WHERE id = 1",
    );
    copy.sync().says("NOT VALID");
    copy.source.sql("ALTER TABLE child ALTER parent TYPE bigint; INSERT INTO parent VALUES (5000000000); INSERT INTO child VALUES (3, 5000000000)");
    copy.sync();
    assert_eq!(copy.target.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f'"), "1");
}

#[test]
fn a_table_that_is_rewritten_and_renamed_takes_its_copy_along_though_a_new_one_has_its_name() {
    let copy = synced(
        Postgres,
        Postgres,
        "CREATE TABLE a (id int CONSTRAINT first PRIMARY KEY, v int); INSERT INTO a VALUES (1, 1)",
    );
    copy.source.sql(
        "ALTER TABLE a ALTER v TYPE bigint USING 2; ALTER TABLE a RENAME TO b;
         CREATE TABLE a (id int CONSTRAINT second PRIMARY KEY); INSERT INTO a VALUES (3)",
    );
    copy.sync().says(r#"RENAME TO "b""#);
    ["a", "b"].iter().for_each(|table| assert_alike(&copy, table));
}
