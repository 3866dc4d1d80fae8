//! DDL on a MySQL source.

use crate::harness::Engine::{MySql, Postgres, Sqlite};
use crate::harness::{Copy, Database};

const TABLE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, a varchar(5), z int); INSERT INTO t VALUES (1, 'one', 1)";

fn rows(database: &Database, columns: &str) -> Vec<String> {
    database.rows(&format!("(SELECT {columns} FROM t) t"))
}

#[test]
fn each_row_is_read_with_the_columns_of_its_own_time_and_old_rows_get_a_new_default() {
    for to in [Postgres, MySql, Sqlite] {
        let copy = Copy::new(MySql, to, TABLE);
        copy.sync();
        copy.source.sql(r"
            INSERT INTO t VALUES (2, 'two', 2);
            ALTER TABLE t ADD m int NOT NULL DEFAULT 7 AFTER id, ADD INDEX (z), ADD s varchar(9) DEFAULT 'it''s \\é' FIRST;
            INSERT INTO t VALUES ('s', 3, 30, 'three', 3);
            ALTER TABLE t ALTER m SET DEFAULT 8; ALTER TABLE t MODIFY a varchar(20), CHANGE z y int;
            INSERT INTO t (id, a, y) VALUES (4, 'more than five', 4);
            ALTER TABLE t DROP s, ADD s int NOT NULL; UPDATE t SET s = id WHERE id > 2;
            ALTER TABLE t ADD w varchar(9) DEFAULT 'it''s \\é'");
        copy.sync().omits("copied again");
        let expected = [
            "1|7|one|1|0|it's \\é",
            "2|7|two|2|0|it's \\é",
            "3|30|three|3|3|it's \\é",
            "4|8|more than five|4|4|it's \\é",
        ];
        assert_eq!(rows(&copy.target, "id, m, a, y, s, w"), expected);
        copy.source.sql("TRUNCATE t; INSERT INTO t (id, s) VALUES (5, 5)");
        copy.sync().omits("copied again");
    }
}

#[test]
fn ddl_that_changes_rows_unseen_has_the_table_copied_again() {
    let copy = Copy::new(MySql, Postgres, "
        CREATE TABLE t (id int PRIMARY KEY, a decimal(5,2)) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN MAXVALUE);
        INSERT INTO t VALUES (1, 1.25), (11, 2.75)");
    copy.sync();
    for statement in [
        "ALTER TABLE t MODIFY a decimal(5,1)",
        "ALTER TABLE t ADD seen datetime DEFAULT CURRENT_TIMESTAMP",
        "ALTER TABLE t TRUNCATE PARTITION low",
        "CREATE TABLE fresh LIKE t; INSERT INTO fresh (id) VALUES (5); RENAME TABLE t TO old, fresh TO t; DROP TABLE old",
    ] {
        copy.source.sql(&format!("{statement}; UPDATE t SET id = id + 1"));
        copy.sync().says("copied");
        assert_eq!(rows(&copy.target, "id, a"), rows(&copy.source, "id, a"), "{statement}");
    }
}

#[test]
fn computed_and_invisible_columns_and_long_unique_keys_do_not_shift_the_others() {
    for to in [Postgres, MySql] {
        let copy = Copy::new(MySql, to, "
            CREATE TABLE t (id int PRIMARY KEY, twice int AS (id * 2) VIRTUAL, kept int AS (id * 3) STORED, hid int INVISIBLE DEFAULT 9, note text)");
        copy.source.sql(if copy.source.is_mariadb() {
            "ALTER TABLE t ADD UNIQUE (note)"
        } else {
            "ALTER TABLE t ADD INDEX ((id + 1))"
        });
        copy.sync();
        copy.source.sql(
            "INSERT INTO t (id, note) VALUES (1, 'a'), (2, 'b'); UPDATE t SET hid = 1, id = 3 WHERE id = 2",
        );
        copy.sync().omits("copied again");
        assert_eq!(rows(&copy.target, "id, hid, note"), ["1|9|a", "3|1|b"]);
    }
}
