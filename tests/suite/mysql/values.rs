//! Each type's extremes between every pair of engines, through the load and the stream, as each database's own
//! client reads them.

use crate::harness::Engine::{MySql, Postgres, Sqlite};
use crate::harness::{Copy, Database, Engine};
use Class::*;

const ENGINES: [Engine; 3] = [Postgres, MySql, Sqlite];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Number,
    Single,
    Double,
    Text,
    /// Written in hexadecimal.
    Bytes,
    /// Written without zeros at the end of its fraction. An instant is in UTC.
    Moment,
    Plain,
}

/// A class, its type on each of [`ENGINES`] that has one, the targets that cannot hold the values, and the values.
type Case = (Class, [&'static str; 3], &'static [Engine], &'static [&'static str]);

const NINES: &str = "-99999999999999999999999999999999999.999999999999999999999999999999";
const CASES: &[Case] = &[
    (Number, ["", "tinyint", ""], &[], &["-128", "127"]),
    (Number, ["", "tinyint unsigned", ""], &[], &["0", "255"]),
    (Number, ["smallint", "smallint", ""], &[], &["-32768", "32767"]),
    (Number, ["", "smallint unsigned", ""], &[], &["65535"]),
    (Number, ["", "mediumint", ""], &[], &["-8388608", "-1", "8388607"]),
    (Number, ["", "mediumint unsigned", ""], &[], &["16777215"]),
    (Number, ["int", "int", ""], &[], &["-2147483648", "2147483647"]),
    (Number, ["", "int unsigned zerofill", ""], &[], &["7", "4294967295"]),
    (
        Number,
        ["bigint", "bigint", "INTEGER"],
        &[],
        &["-9223372036854775808", "9007199254740993", "9223372036854775807"],
    ),
    (
        Number,
        ["numeric(20)", "bigint unsigned", ""],
        &[],
        &["0", "9223372036854775808", "18446744073709551615"],
    ),
    (
        Number,
        ["numeric(65,30)", "decimal(65,30)", ""],
        &[],
        &[NINES, "0.000000000000000000000000000001", "1000000000.000000000100000000000000000000"],
    ),
    (Number, ["numeric(4,4)", "decimal(4,4)", ""], &[], &["-0.0001", "0.9999", "0.0000"]),
    (Number, ["", "year", ""], &[], &["0", "1901", "2155"]),
    (Number, ["", "bit(1)", ""], &[], &["0", "1"]),
    (Number, ["", "bit(13)", ""], &[], &["4097", "8191"]),
    (Number, ["", "bit(64)", ""], &[], &["18446744073709551615"]),
    (Single, ["real", "float", ""], &[], &["0.1", "1.2345678", "-3.4028234e38", "1.1754944e-38"]),
    (
        Double,
        ["float8", "double", "REAL"],
        &[],
        &["0.30000000000000004", "-1.7976931348623157e308", "1e-300"],
    ),
    (Double, ["float8", "", ""], &[MySql], &["NaN"]),
    (Double, ["float8", "", ""], &[MySql], &["Infinity", "-Infinity"]),
    (Plain, ["numeric", "", ""], &[MySql], &["NaN"]),
    (Text, ["varchar(300)", "varchar(300)", "TEXT"], &[], &["", " a  ", "é中😀", "\\'\"\r\n\t\x1a", "NULL"]),
    (Text, ["", "char(100)", ""], &[], &["", " a", "😀"]),
    (Text, ["", "varchar(9) CHARACTER SET latin1", ""], &[], &["é€ÿ\u{81}"]),
    (Text, ["", "text CHARACTER SET cp1251", ""], &[], &["Жук"]),
    (Text, ["", "char(9) CHARACTER SET utf16", ""], &[], &["a😀"]),
    (Text, ["", "tinytext CHARACTER SET sjis", ""], &[], &["表a"]),
    (Text, ["", "mediumtext", ""], &[Postgres], &["a\0b"]),
    (Text, ["", "enum('2', '1', 'it''s', 'é') CHARACTER SET latin1", ""], &[], &["1", "2", "it's", "é"]),
    (Text, ["", "set('a', 'b', 'c', 'd', 'i', 'f', 'g', 'h', 'é')", ""], &[], &["", "a,é", "h"]),
    (
        Text,
        ["json", "json", ""],
        &[],
        &[
            r#"{"a": [1, -70000, 1.5, 1e300, null, true, "é\n\"😀"], "bb": {}, "ccc": 18446744073709551615}"#,
            "[]",
            "7",
        ],
    ),
    (
        Plain,
        ["uuid", "uuid", ""],
        &[],
        &[
            "123e4567-e89b-12d3-a456-426655440000",
            "f81d4fae-7dec-41d0-a765-00a0c91e6bf6",
            "00000000-0000-0000-0000-000000000000",
        ],
    ),
    (Plain, ["", "inet6", ""], &[], &["2001:db8::", "::ffff:1.2.3.4"]),
    (Bytes, ["bytea", "blob", "BLOB"], &[], &["", "00FF5C27E25C00", "F027"]),
    (Bytes, ["", "binary(4)", ""], &[], &["00000000", "01200000", "FFFFFF20"]),
    (Plain, ["date", "date", ""], &[], &["0001-01-01", "1582-10-10", "9999-12-31"]),
    (Plain, ["", "date", ""], &[Postgres], &["0000-00-00", "1989-00-00"]),
    (Plain, ["date", "", ""], &[MySql], &["infinity"]),
    (
        Moment,
        ["timestamp", "datetime(6)", ""],
        &[],
        &["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "2024-03-31 02:30:00.000001"],
    ),
    (Moment, ["timestamp(1)", "datetime(1)", ""], &[], &["2024-02-29 01:02:03.5"]),
    (Moment, ["", "datetime", ""], &[Postgres], &["0000-00-00 00:00:00"]),
    // The hours at which Amsterdam's clocks go forward and back.
    (
        Moment,
        ["timestamptz(3)", "timestamp(3) NULL", ""],
        &[],
        &[
            "1970-01-01 00:00:01",
            "2024-03-31 01:00:00",
            "2024-10-27 00:30:00.125",
            "2024-10-27 01:30:00",
            "2038-01-19 03:14:07.999",
        ],
    ),
    (Moment, ["", "timestamp NULL", ""], &[Postgres], &["0000-00-00 00:00:00"]),
    (Moment, ["time", "", ""], &[], &["00:00:00", "23:59:59.999999", "24:00:00"]),
    (Moment, ["", "time", ""], &[], &["-838:59:59", "838:59:59", "-00:00:01"]),
    (Moment, ["", "time(1)", ""], &[], &["-00:00:01.2", "-00:00:00.1", "838:59:59"]),
    (Moment, ["", "time(2)", ""], &[], &["-00:00:01.25", "100:00:00.99"]),
    (Moment, ["", "time(3)", ""], &[], &["-00:00:01.25", "-01:00:00.001"]),
    (Moment, ["", "time(4)", ""], &[], &["-00:00:01.25", "-838:59:58.9999"]),
    (Moment, ["", "time(5)", ""], &[], &["-00:00:01.25", "00:00:00.00001"]),
    (Moment, ["", "time(6)", ""], &[], &["-00:00:01.25", "-00:00:00.000001", "838:59:59"]),
];

fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02X}")).collect()
}

fn constant(class: Class, value: &str, engine: Engine) -> String {
    match (class, engine) {
        (Number, _) | (Single | Double, MySql | Sqlite) => value.into(),
        (Text, MySql) => format!("_utf8mb4 X'{}'", hex(value)),
        (Text, Sqlite) => format!("CAST(X'{}' AS TEXT)", hex(value)),
        (Bytes, Postgres) => format!("'\\x{value}'"),
        (Bytes, _) => format!("X'{value}'"),
        _ => db::sql::literal(value),
    }
}

/// The values of a table, spelled as the cases are, but for text, which is in hexadecimal.
fn read(database: &Database, table: &str, class: Class) -> Vec<String> {
    let expression = match (class, database.engine) {
        (Number, MySql) => "v + 0",
        (Single, MySql) => "v + 0e0",
        (Single | Double, Sqlite) => "quote(v)",
        (Text, Postgres) => "upper(encode(convert_to(v::text, 'UTF8'), 'hex'))",
        (Text, MySql) => "HEX(CONVERT(v USING utf8mb4))",
        (Bytes, Postgres) => "upper(encode(v, 'hex'))",
        (Text | Bytes, _) => "hex(v)",
        _ => "v",
    };
    let rows = database.sql(&format!("SELECT {expression}, id FROM {table} WHERE v IS NOT NULL ORDER BY id"));
    rows.lines().map(|row| spelled(class, row.rsplit_once('|').unwrap().0)).collect()
}

fn spelled(class: Class, value: &str) -> String {
    let (float, local) = (value.trim_matches('\''), value.split('+').next().unwrap());
    match class {
        Single => (float.parse::<f64>().unwrap() as f32).to_string(),
        Double => float.parse::<f64>().unwrap().to_string(),
        Moment if local.contains('.') => local.trim_end_matches('0').trim_end_matches('.').into(),
        Moment => local.into(),
        _ => value.into(),
    }
}

fn insert(table: &str, (class, _, _, values): &Case, first: usize, engine: Engine) -> String {
    let rows =
        (first..).zip(*values).map(|(id, value)| format!("({id}, {})", constant(*class, value, engine)));
    format!("INSERT INTO {table} VALUES {}, ({}, NULL);", db::sql::list(rows), first + 50)
}

fn extremes_arrive_or_stop_the_copy(from: Engine, to: Engine) {
    let copy = Copy::new(from, to, "");
    let (side, is_mariadb) =
        (ENGINES.iter().position(|&engine| engine == from).unwrap(), copy.source.is_mariadb());
    let exists =
        |kind: &str| !kind.is_empty() && (from != MySql || is_mariadb || !["uuid", "inet6"].contains(&kind));
    let named = |(number, case): (usize, &'static Case)| {
        (format!("{}{number}", if case.2.contains(&to) { "unfit" } else { "fit" }), case)
    };
    let cases: Vec<_> =
        CASES.iter().enumerate().filter(|(_, case)| exists(case.1[side])).map(named).collect();
    let each = |sql: &dyn Fn(&str, &Case) -> String| {
        copy.source.sql(&cases.iter().map(|(table, case)| sql(table, case)).collect::<String>())
    };
    // With this many rows a MySQL target takes the load in bulk, and the stream's few as constants.
    let filler =
        db::sql::list((1000..if to == MySql { 1500 } else { 1001 }).map(|id| format!("({id}, NULL)")));
    each(&|table, case| {
        format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, v {}); {} INSERT INTO {table} VALUES {filler};",
            case.1[side],
            insert(table, case, 0, from)
        )
    });
    let fit = ["--tables", "fit*", "--once"];
    copy.run("replicate", &fit).exits(0);
    each(&|table, case| {
        insert(table, case, 100, from)
            + &insert(table, case, 200, from)
            + &format!("UPDATE {table} SET id = id + 100 WHERE id BETWEEN 200 AND 299;")
    });
    copy.run("replicate", &fit).exits(0).omits("copied again");
    copy.run("verify", &fit[..2]).exits(0);
    for (table, &(class, types, unfit, values)) in cases {
        if unfit.contains(&to) {
            let stopped = copy.run("replicate", &["--tables", &table, "--once", "--name", &table]).exits(2);
            stopped.says(&table).says("id = 0").says("column v").says("cannot hold");
            continue;
        }
        let expected =
            values.iter().map(|value| if class == Text { hex(value) } else { spelled(class, value) });
        let expected: Vec<_> = expected.cycle().take(3 * values.len()).collect();
        assert_eq!(read(&copy.target, &table, class), expected, "{} from {from:?} to {to:?}", types[side]);
    }
}

#[test]
fn postgresqls_extremes_arrive_exactly_or_stop_the_copy() {
    ENGINES.into_iter().for_each(|to| extremes_arrive_or_stop_the_copy(Postgres, to));
}

#[test]
fn mysqls_extremes_arrive_exactly_or_stop_the_copy() {
    ENGINES.into_iter().for_each(|to| extremes_arrive_or_stop_the_copy(MySql, to));
}

#[test]
fn sqlites_extremes_arrive_exactly() {
    ENGINES.into_iter().for_each(|to| extremes_arrive_or_stop_the_copy(Sqlite, to));
}

#[test]
fn a_sqlite_column_of_mixed_values_becomes_text_and_a_later_stranger_stops_the_copy() {
    let copy = Copy::new(
        Sqlite,
        MySql,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, mixed INT, pure INT); INSERT INTO t VALUES (1, 1, 1), (2, 'two', 2), (3, 2.5, 3)",
    );
    copy.sync();
    copy.assert_same("t");
    copy.source.sql("INSERT INTO t VALUES (4, 4, 'four')");
    copy.run("replicate", &["--once"]).exits(2).says("id = 4").says("column pure").says("'four'");
}

#[test]
fn keys_that_differ_only_in_case_or_padding_find_their_own_rows() {
    for to in ENGINES {
        let copy = Copy::new(MySql, to, "
            CREATE TABLE b (id binary(16) PRIMARY KEY, n int); INSERT INTO b VALUES (X'01', 1), (X'0120', 2);
            CREATE TABLE c (id varchar(5) COLLATE utf8mb4_bin PRIMARY KEY, n int); INSERT INTO c VALUES ('a', 1), ('A', 2);
            CREATE TABLE i (id varchar(5) PRIMARY KEY, n int); INSERT INTO i VALUES ('a', 1), ('b', 2)");
        copy.sync();
        copy.source.sql("UPDATE b SET n = 10 WHERE n = 1; DELETE FROM c WHERE id = 'A';
                         UPDATE i SET id = 'A' WHERE id = 'a'; DELETE FROM i WHERE id = 'b'; INSERT INTO i VALUES ('B', 3)");
        copy.sync();
        assert_eq!(copy.target.sql("SELECT n FROM b ORDER BY n"), "2\n10");
        ["c", "i"].into_iter().for_each(|table| copy.assert_same(table));
    }
}

#[test]
fn a_byte_that_stands_for_no_character_stops_the_stream_and_the_load() {
    for (set, undefined) in [("cp1250", "81"), ("sjis", "8540")] {
        let table = format!("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) CHARACTER SET {set})");
        let copy = Copy::new(MySql, Postgres, &format!("{table}; INSERT INTO t VALUES (1, 'why?')"));
        copy.sync();
        copy.source.sql("INSERT INTO t VALUES (2, '?')");
        copy.sync();
        copy.source.sql(&format!("INSERT INTO t VALUES (3, X'3F{undefined}')"));
        let cause = format!("column v has a byte that stands for no character in {set}");
        copy.run("replicate", &["--once"]).exits(2).says(&cause);
        copy.run("replicate", &["--once", "--replace"]).exits(2).says(&cause).says("id = 3");
    }
}

#[test]
fn the_log_spells_json_and_shapes_as_a_select_does() {
    let copy = Copy::new(
        MySql,
        MySql,
        "CREATE TABLE t (id int PRIMARY KEY, shape geometry, note varchar(5) CHARACTER SET latin1, v json, n int unsigned)",
    );
    copy.sync();
    copy.source.sql(
        "INSERT INTO t VALUES (1, POINT(1, 2), 'é', JSON_ARRAY(1e15, 1e14, 1e-15, 1e-16, 0.1e0, -0e0, 1234567890123456.5e0, 2147483648, 65535, CHAR(1 USING utf8mb4)), 4294967295),
         (2, NULL, NULL, JSON_OBJECT('long', REPEAT('x', 70000), 'n', 70000), 1)");
    copy.sync();
    let copy = Copy::new(MySql, Postgres, "CREATE TABLE t (id int PRIMARY KEY, v json)");
    copy.sync();
    copy.source.sql("INSERT INTO t VALUES (1, JSON_ARRAY(1.50, -0.001, DATE '2024-02-29', TIME '-10:00:01.5', TIMESTAMP '2024-02-29 01:02:03'))");
    copy.sync();
    copy.assert_same("t");
}

#[test]
fn a_value_of_100_mb_is_loaded_and_streamed_into_mysql_and_out_of_it() {
    let rows = |id| {
        format!(
            "INSERT INTO t VALUES ({id}, REPEAT(CONCAT(UNHEX(LEFT(SHA2({id}, 256), 32)), X'5C270000'), 5000000))"
        )
    };
    let out =
        Copy::new(MySql, Postgres, &format!("CREATE TABLE t (id int PRIMARY KEY, v longblob); {}", rows(1)));
    let back = Database::new(MySql);
    for statement in [String::new(), rows(2)] {
        out.source.sql(&statement);
        out.run("replicate", &["--once"]).exits(0);
        out.home.trailgate(&["replicate", &out.target.url, &back.url, "--once", "--tables", "t"]).exits(0);
    }
    let sums = |database: &Database| {
        let sum = if database.engine == MySql { "SHA2(v, 256)" } else { "encode(sha256(v), 'hex')" };
        database.sql(&format!("SELECT id, length(v), {sum} FROM t ORDER BY id"))
    };
    assert!(sums(&out.source).contains("2|100000000|"));
    [&out.target, &back].into_iter().for_each(|copy| assert_eq!(sums(copy), sums(&out.source)));
    [&out.source, &out.target, &back].into_iter().for_each(|database| drop(database.sql("DROP TABLE t")));
}

#[test]
fn a_chosen_replacement_stands_in_for_what_the_target_cannot_hold_and_is_counted() {
    let rows = |id| {
        format!(
            "INSERT INTO t VALUES ({id}, '1989-00-00', '0000-00-00 00:00:00', CONCAT('a', CHAR(0), 'b'), 'fine')"
        )
    };
    for (choice, stored) in
        [("null", "∅|∅|∅|fine"), ("nearest", "1989-01-01|0001-01-01 00:00:00|a\u{fffd}b|fine")]
    {
        let table = "CREATE TABLE t (id int PRIMARY KEY, day date, seen datetime, note longtext, other text)";
        let copy = Copy::new(MySql, Postgres, &format!("{table}; {}", rows(1)));
        let replacing = ["--once", "--bad-values", choice];
        copy.run("replicate", &["--once"]).exits(2).says("--bad-values");
        copy.run("replicate", &replacing).exits(0).says("Replaced 3 values");
        copy.source.sql(&format!("{}; {}", rows(2), rows(3)));
        copy.run("replicate", &replacing).exits(0).says("Replaced 6 values");
        assert_eq!(copy.target.rows("t"), [1, 2, 3].map(|id| format!("{id}|{stored}")));
    }
    let copy = Copy::new(
        MySql,
        Postgres,
        "CREATE TABLE t (day date PRIMARY KEY); INSERT INTO t VALUES ('0000-00-00')",
    );
    copy.run("replicate", &["--once", "--bad-values", "nearest"]).exits(2).says("column day");
}
