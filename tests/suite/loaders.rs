//! FORMATASCII and GENLOADFILES: awkward values through psql, sqlite3 and the strict readers.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Outcome, SERVER};
use crate::server::PASSWORD;
use crate::strict_readers::{self, Row};

const TEXTS: [Option<&str>; 14] = [
    None,
    Some(""),
    Some("  padded  "),
    Some("a,b,\"c\",'d'"),
    Some("\""),
    Some("line\nbreaks\r\n\r"),
    Some("\n\\.\n"),
    Some("tab\t\\N\\"),
    Some("NULL"),
    Some("żółć 東京 😀"),
    Some("ends like a terminator <|~"),
    Some("\\x00"),
    Some("007"),
    Some("$(touch x) %s &"),
];

/// Rows of `texts`, and the statements that make a table `t` of them.
fn table_of(texts: &[Option<&str>]) -> (Vec<Row>, String) {
    let (mut rows, mut statements) = (Vec::new(), TABLE.to_owned());
    for (id, text) in texts.iter().enumerate() {
        let hex = text.map(|text| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>());
        let value = hex.map_or("NULL".into(), |hex| format!("convert_from('\\x{hex}', 'UTF8')"));
        statements +=
            &format!("INSERT INTO t VALUES ({id}, {value}, -12.50, '2024-02-29', '2024-02-29 23:59:01.25');");
        let row = [
            Some(&*id.to_string()),
            *text,
            Some("-12.50"),
            Some("2024-02-29"),
            Some("2024-02-29 23:59:01.25"),
        ];
        rows.push(row.map(|value| value.map(str::to_owned)).to_vec());
    }
    (rows, statements)
}

const TABLE: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v varchar(300), n numeric(6,2), d date, ts timestamp);";

fn extract(copy: &Copy, format: &str, tables: &str) -> Outcome {
    let url = &copy.source.url;
    copy.home.run(
        "extract",
        &format!(
            "SOURCEISTABLE\nSOURCEDB '{url}'\nFORMATASCII {format}\nEXTFILE dirdat/t.dat\nTABLE {tables};"
        ),
    )
}

fn generate(copy: &Copy, template: &str, maps: &str) -> Outcome {
    let login = match copy.target.engine {
        Postgres => format!("USERID app@there, PASSWORD {PASSWORD}"),
        _ => format!("TARGETDB '{}'", copy.target.url),
    };
    copy.home.piped(
        "ggsci",
        &format!("ADD CONNECTION there, URL 'postgresql://127.0.0.1:{}/{}'", SERVER.port, copy.target.name),
    );
    copy.home.run("replicat", &format!("GENLOADFILES {template}\n{login}\nEXTFILE dirdat/t.dat\n{maps}"))
}

/// A source with these texts, and the files of a template for them.
fn prepared(texts: &[Option<&str>], format: &str, template: &str) -> (Copy, Vec<Row>) {
    let (rows, statements) = table_of(texts);
    let copy = Copy::new(Postgres, Postgres, &statements);
    copy.target.sql(TABLE);
    generate(&copy, template, "MAP public.t, TARGET public.t;").exits(0);
    extract(&copy, format, "t").exits(0);
    (copy, rows)
}

/// Puts a script in the place of a program that cannot be had.
fn stand_in(copy: &Copy, program: &str, script: &str) {
    let path = format!("bin/{program}");
    copy.home.write(&path, &format!("#!/bin/sh\necho \"$*\" >>arguments\n{script}"));
    fs::set_permissions(copy.home.path(&path), Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn psql_loads_awkward_text_exactly_and_all_or_nothing() {
    let (copy, _) = prepared(&TEXTS, "SQLLOADER", "pgcopy.tpl");
    copy.target.sql("ALTER TABLE t ADD CONSTRAINT few CHECK (id < 13)");
    copy.home.script("T.run").exits(3).says("violates check constraint");
    assert_eq!(copy.target.sql("ALTER TABLE t DROP CONSTRAINT few; SELECT count(*) FROM t"), "0");
    copy.home.script("T.run").exits(0).says("Loaded 14 rows");
    copy.run("verify", &[]).exits(0);
    copy.home.script("T.run").exits(3).says("already holds rows");
    copy.home.write("dirdat/t.dat", &copy.home.read("dirdat/t.dat")[..100]);
    copy.home.script("T.run").exits(1).says("has changed since the extract wrote it");
}

#[test]
fn mysqls_client_loads_awkward_text_exactly_and_all_or_nothing() {
    let extras = "ALTER TABLE t ADD bytes bytea DEFAULT '\\x00275c', ADD seen timestamptz DEFAULT '1969-12-31 23:00+05'";
    let mut copy =
        Copy::new(Postgres, crate::harness::Engine::MySql, &format!("{}; {extras}", table_of(&TEXTS).1));
    copy.sync();
    copy.target.sql("DELETE FROM t; ALTER TABLE t ADD CONSTRAINT few CHECK (id < 13)");
    extract(&copy, "SQLLOADER", "t").exits(0);
    copy.target.url = copy.target.url.replace('@', &format!(":{PASSWORD}@"));
    generate(&copy, "mysql.tpl", &format!("MAP public.t, TARGET {}.t;", copy.target.name)).exits(0);
    copy.home.script("T.run").exits(1).says("few");
    assert_eq!(copy.target.sql("ALTER TABLE t DROP CONSTRAINT few; SELECT count(*) FROM t"), "0");
    copy.home.script("T.run").exits(0).says("Loaded 14 rows");
    copy.run("verify", &[]).exits(0);
    copy.home.script("T.run").exits(1).says("already holds rows");
}

#[test]
fn psql_loads_every_postgresql_type_and_several_tables_get_a_file_each() {
    let script = include_str!("../scenarios/postgres_types.sql").split("-- replicate").next().unwrap();
    let (copy, tables) = (Copy::new(Postgres, Postgres, script), "neutral, other, mixed, keyless, odd_key");
    copy.target.sql(&format!("{script} TRUNCATE {tables}"));
    extract(&copy, "SQLLOADER", "public.*").exits(0).says("dirdat/t.public.odd_key.dat");
    generate(&copy, "pgcopy.tpl", "MAP public.*, TARGET public.*;").exits(0);
    tables
        .split(", ")
        .for_each(|table| drop(copy.home.script(&format!("{}.run", table.to_uppercase())).exits(0)));
    copy.run("verify", &[]).exits(0);
}

#[test]
fn sqlite3_loads_awkward_values_exactly_under_each_awk() {
    let mut random = fastrand::Rng::with_seed(1);
    let floats =
        std::iter::repeat_with(|| f64::from_bits(random.u64(..))).filter(|float| float.is_finite()).take(500);
    let floats = floats
        .chain([5e-324, f64::MAX, 0.1, 3.0, 1e15])
        .zip(100..)
        .map(|(float, id)| format!("({id}, '{float:e}')"));
    let statements = format!(
        "{} ALTER TABLE t ADD f float8, ADD y bytea, ADD big int8; INSERT INTO t (id, f) VALUES {}, (99, '-Infinity');
         UPDATE t SET y = '', big = -9223372036854775808 WHERE id = 1; UPDATE t SET y = '\\x00ff22', big = 9007199254740993 WHERE id = 2",
        table_of(&TEXTS).1,
        floats.collect::<Vec<_>>().join(", ")
    );
    for awk in ["mawk", "gawk"] {
        let copy = Copy::new(Postgres, Sqlite, &statements);
        copy.target.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, n TEXT, d TEXT, ts TEXT, f REAL, y BLOB, big INTEGER);");
        fs::create_dir(copy.home.path("bin"))
            .and_then(|()| symlink(format!("/usr/bin/{awk}"), copy.home.path("bin/awk")))
            .unwrap();
        generate(&copy, "sqlite.tpl", "MAP public.t, TARGET main.t;").exits(0);
        extract(&copy, "SQLLOADER", "t").exits(0);
        copy.home.script("T.run").exits(0);
        copy.run("verify", &[]).exits(0).says("520 rows");
        copy.home.script("T.run").exits(1).says("already holds rows");
    }
}

#[test]
fn sqlldr_files_hold_awkward_text_and_the_run_file_fails_on_a_rejected_row() {
    let long = "é".repeat(300);
    let texts: Vec<_> = TEXTS.into_iter().filter(|text| *text != Some("")).chain([Some(&*long)]).collect();
    let (copy, rows) = prepared(&texts, "SQLLOADER", "sqlldr.tpl");
    let loaded = strict_readers::sqlldr(&copy.home.read("T.ctl"));
    assert_eq!((&*loaded.table, &*loaded.columns.join(" "), loaded.rows), ("PUBLIC.T", "ID V N D TS", rows));

    stand_in(&copy, "sqlldr", "cat >typed; echo '  14 Rows successfully loaded.' >T.log");
    copy.home.script("T.run").exits(0);
    assert_eq!(copy.home.read("arguments"), "userid=app@there control=T.ctl log=T.log\n");
    assert_eq!(copy.home.read("typed"), format!("{PASSWORD}\n"));
    stand_in(&copy, "sqlldr", "echo '  13 Rows successfully loaded.' >T.log");
    copy.home.script("T.run").exits(1).says("not every row was loaded");
    stand_in(&copy, "sqlldr", "echo '  14 Rows successfully loaded.' >T.log; exit 2");
    copy.home.script("T.run").exits(2);

    // Oracle would store NULL.
    copy.source.sql("UPDATE t SET v = '' WHERE id = 0");
    extract(&copy, "SQLLOADER", "t").exits(0);
    copy.home.script("T.run").exits(1).says("could change the empty values in v");
}

#[test]
fn sqlldr_files_hold_binary_values_and_zones() {
    let table = "CREATE TABLE t (y bytea, tz timestamptz);";
    let copy = Copy::new(
        Postgres,
        Postgres,
        &format!("{table} INSERT INTO t VALUES ('\\x00222c', '2024-01-02 03:04:05+02'), (NULL, NULL)"),
    );
    copy.target.sql(table);
    generate(&copy, "", "MAP t, TARGET t;").exits(0);
    extract(&copy, "SQLLOADER", "t").exits(0);
    let rows = strict_readers::sqlldr(&copy.home.read("T.ctl")).rows;
    assert_eq!(rows, [[Some("00222c".into()), Some("2024-01-02 01:04:05+00:00".into())], [None, None]]);
}

#[test]
fn bcp_files_hold_awkward_text_and_the_run_file_fails_on_a_rejected_row() {
    let (copy, rows) = prepared(&TEXTS, "BCP", "bcpfmt.tpl");
    assert_eq!(strict_readers::bcp(&copy.home.read("T.fmt"), &copy.home.read("dirdat/t.dat")), rows);
    assert!(copy.home.read("T.bat").contains("bcp \"[public].[t]\" in \"%data%\" -f T.fmt"));
    stand_in(&copy, "bcp", "echo '14 rows copied.'");
    copy.home.script("T.sh").exits(0);
    stand_in(&copy, "bcp", "echo '13 rows copied.'");
    copy.home.script("T.sh").exits(1).says("not every row was loaded");
    assert!(!copy.home.read("arguments").contains(PASSWORD));
    extract(&copy, "SQLLOADER", "t").exits(0);
    copy.home.script("T.sh").exits(1).says("The layout is BCP with 5 columns");
}

#[test]
fn db2_files_hold_awkward_text_and_the_run_file_fails_on_a_rejected_row() {
    let (copy, rows) = prepared(&TEXTS, "SQLLOADER", "db2cntl.tpl");
    let loaded = strict_readers::db2(&copy.home.read("T.ctl"));
    assert_eq!((&*loaded.table, &*loaded.columns.join(" "), loaded.rows), ("PUBLIC.T", "ID V N D TS", rows));
    stand_in(&copy, "db2", "echo 'Number of rows committed    = 14'");
    copy.home.script("T.run").exits(0);
    stand_in(&copy, "db2", "echo 'Number of rows committed    = 1'");
    copy.home.script("T.run").exits(1).says("not every row was loaded");
}

#[test]
fn a_value_that_a_layout_cannot_hold_stops_the_extract_and_names_its_row() {
    for (format, value, reason) in [
        ("SQLLOADER", "char(30)", "0x1E"),
        ("BCP", "'a<|~>b'", "<|~>"),
        ("BCP", "x''", "bcp takes for NULL"),
        ("SQLLOADER", "CAST(x'610062' AS TEXT)", "NUL character"),
        ("", "CAST(x'ff' AS TEXT)", "not UTF-8"),
        ("NOQUOTE", "'a' || char(10)", "line break"),
    ] {
        let rows = format!(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'fine'), (7, {value});"
        );
        let copy = Copy::new(Sqlite, Sqlite, &rows);
        extract(&copy, format, "t").exits(2).says("column v of the row (id = 7) of main.t").says(reason);
        assert!(!copy.home.path("dirdat/t.dat").exists());
    }
}

#[test]
fn a_run_file_refuses_data_that_its_loader_would_round_or_misplace() {
    let (copy, _) = prepared(&[Some("abc  ")], "SQLLOADER", "pgcopy.tpl");
    for (columns, refusal) in [
        ("v text, n numeric(6,0), d date, ts timestamp", "more than 0 decimal places in n"),
        ("v text, n numeric, d date, ts timestamp(1)", "more than 1 decimal places in ts"),
        ("v text, n numeric, d date, ts date", "times of day in ts"),
        ("v text, n numeric, d date, ts timestamptz", "without a zone in ts"),
        ("v varchar(4), n numeric, d date, ts timestamp", "ends in a space in v"),
        ("v text, n numeric, ts timestamp, d date", "generate this file again with SOURCEDEFS"),
    ] {
        copy.target.sql(&format!("DROP TABLE t; CREATE TABLE t (id int, {columns})"));
        generate(&copy, "pgcopy.tpl", "MAP t, TARGET t;").exits(0);
        copy.home.script("T.run").exits(1).says(refusal);
    }
    copy.home
        .run("defgen", &format!("DEFSFILE dirdef/t.def\nSOURCEDB '{}'\nTABLE t;", copy.source.url))
        .exits(0);
    generate(&copy, "pgcopy.tpl", "SOURCEDEFS dirdef/t.def\nMAP t, TARGET t;").exits(0);
    copy.home.script("T.run").exits(0);
    copy.run("verify", &[]).exits(0);
}

#[test]
fn names_stay_text_in_every_generated_file() {
    let name = r#""it's $(touch hit) `x` :rows \ ""q""""#;
    let table = format!("CREATE TABLE {name} ({name} int, \"?table\" text);");
    for (engine, template) in [(Postgres, "pgcopy.tpl"), (Sqlite, "sqlite.tpl")] {
        let copy = Copy::new(engine, engine, &format!("{table} INSERT INTO {name} VALUES (1, 'a');"));
        copy.target.sql(&table);
        extract(&copy, "SQLLOADER", "*.*").exits(0);
        let generated =
            generate(&copy, template, &format!("MAP {0}.*, TARGET {0}.*;", copy.target.schema())).exits(0);
        copy.home
            .script(
                generated
                    .text
                    .split_whitespace()
                    .find(|word| word.ends_with(".run,"))
                    .unwrap()
                    .trim_end_matches(','),
            )
            .exits(0);
        copy.assert_same(name);
        assert!(!copy.home.path("hit").exists());
    }
}

#[test]
fn a_template_in_the_home_takes_the_place_of_ours() {
    let (copy, _) = prepared(&[None], "SQLLOADER", "sqlldr.tpl");
    copy.home.ggsci("CREATE SUBDIRS");
    let template = copy.home.read("sqlldr.tpl");
    copy.home.write(
        "sqlldr.tpl",
        &format!("\u{feff}{}", template.replace("INSERT\n", "APPEND\n").replace('\n', "\r\n")),
    );
    generate(&copy, "sqlldr.tpl", "MAP t, TARGET t;").exits(0);
    assert!(copy.home.read("T.ctl").contains("\nAPPEND\n") && !copy.home.read("T.run").contains('\r'));
    copy.home.write("sqlldr.tpl", &template.replace("?user@", "?user/?pw@"));
    generate(&copy, "sqlldr.tpl", "MAP t, TARGET t;")
        .exits(2)
        .says("sqlldr.tpl:30: no generated file may hold a password");
}

#[test]
fn plain_text_holds_a_load_and_each_change_once() {
    let copy = Copy::new(
        Postgres,
        Sqlite,
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'it''s'), (2, NULL)",
    );
    extract(&copy, "", "t").exits(0);
    assert_eq!(
        copy.home.read("dirdat/t.dat"),
        "I\tA\tpublic.t\tid\t1\tv\t'it''s'\nI\tA\tpublic.t\tid\t2\tv\tNULL\n"
    );
    extract(&copy, "NOHDRFIELDS, NONAMES, COLHDRS, DELIMITER ';'", "t").exits(0);
    assert_eq!(copy.home.read("dirdat/t.dat"), "id;v\n1;'it''s'\n2;NULL\n");

    let url = &copy.source.url;
    let stream = format!(
        "EXTRACT ea\nSOURCEDB '{url}'\nEND RUNTIME\nFORMATASCII, DELIMITER ',', NOTRANSTMTS\nEXTFILE changes.txt\nTABLE t;"
    );
    for change in ["", "UPDATE t SET v = 'b' WHERE id = 2", "DELETE FROM t WHERE id = 1"] {
        copy.source.sql(change);
        copy.home.run("extract", &stream).exits(0);
        copy.home.write("changes.txt", &(copy.home.read("changes.txt") + "I,A,cut short by a cra"));
    }
    copy.home.run("extract", &stream).exits(0);
    assert_eq!(copy.home.read("changes.txt"), "U,A,public.t,id,2,v,'b'\nD,B,public.t,id,1\n");
}
