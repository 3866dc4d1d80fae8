//! `extract` and `replicat`, run from hand-written parameter files.

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Home, Outcome, PAIRINGS};
use crate::server::{PASSWORD, output};

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);";

fn snapshot(copy: &Copy, statements: &str) -> Outcome {
    copy.home.run(
        "extract",
        &format!(
            "SOURCEISTABLE\nSOURCEDB '{}'\nEXTFILE dirdat/load.dat, PURGE\n{statements}",
            copy.source.url
        ),
    )
}

fn load(copy: &Copy, statements: &str) -> Outcome {
    copy.home.run(
        "replicat",
        &format!(
            "SPECIALRUN\nEND RUNTIME\nTARGETDB '{}'\nEXTFILE dirdat/load.dat\n{statements}",
            copy.target.url
        ),
    )
}

/// A PostgreSQL source under capture, and a SQLite target, each made by its statements.
fn captured(source: &str, target: &str) -> Copy {
    let copy = Copy::new(Postgres, Sqlite, source);
    copy.target.sql(target);
    copy.capture("TABLE public.*;").exits(0);
    copy
}

fn change(copy: &Copy, statements: &str) {
    copy.source.sql(statements);
    copy.capture("TABLE public.*;").exits(0);
}

#[test]
fn a_load_hands_over_to_the_stream_exactly_in_every_pairing() {
    for (from, to) in PAIRINGS {
        let tables = "CREATE TABLE emp (id INTEGER PRIMARY KEY, v TEXT); CREATE TABLE emp_tmp (id INTEGER); CREATE TABLE emp_old (id INTEGER PRIMARY KEY);";
        let copy = Copy::new(from, to, &format!("{tables} INSERT INTO emp VALUES (1, 'a'), (2, 'b');"));
        copy.target.sql("CREATE TABLE copy_emp (V TEXT, added INTEGER DEFAULT 7, ID INTEGER PRIMARY KEY);");
        let (from, to) = (copy.source.schema().to_uppercase(), copy.target.schema());
        let tables = format!("TABLEEXCLUDE {from}.*_tmp\nTABLE {from}.EMP*;");
        let maps = format!(
            "ASSUMETARGETDEFS\nDISCARDFILE dirrpt/x.dsc, PURGE\nMAP {from}.*, TARGET {to}.copy_*;\nMAPEXCLUDE {from}.emp_ol?"
        );

        let mut extract = copy.home.start(
            "extract",
            &format!("EXTRACT ea\nSOURCEDB '{}'\nEXTTRAIL ./dirdat/ea\n{tables}", copy.source.url),
        );
        extract.wait_for("capturing 2 tables");
        copy.source.sql("INSERT INTO emp VALUES (3, 'before the snapshot'); DELETE FROM emp WHERE id = 1; INSERT INTO emp_old VALUES (1);");
        snapshot(&copy, &tables).exits(0).says("emp: 2 rows, as of position");
        copy.source.sql("UPDATE emp SET v = 'after it' WHERE id = 2; INSERT INTO emp_old VALUES (2);");
        load(&copy, &maps).exits(0).says("inserts 2");
        load(&copy, &maps).exits(0).says("loaded by an earlier run");

        let replicat = copy.home.start(
            "replicat",
            &format!("REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL ./dirdat/ea\n{maps}", copy.target.url),
        );
        copy.source.sql("INSERT INTO emp VALUES (4, 'live');");
        copy.target.wait_for(
            "SELECT id, v, added FROM copy_emp ORDER BY id;",
            "2|after it|7\n3|before the snapshot|7\n4|live|7",
        );
        replicat.interrupt().exits(0).says("inserts 1, updates 1, deletes 0");
        extract.interrupt().exits(0);
        snapshot(&copy, &tables).exits(0);
        load(&copy, &maps).exits(2).says("holds the rows of an earlier load");
        load(&copy, &format!("HANDLECOLLISIONS\n{maps}")).exits(0).says("insert collisions 3");
    }
}

#[test]
fn handlecollisions_resolves_and_counts_every_case_and_invents_no_null() {
    let rows = "INSERT INTO t SELECT i, 'old' FROM generate_series(2, 6) i;
                INSERT INTO t SELECT 7, string_agg(md5(i::text), '') FROM generate_series(1, 3000) i;";
    let copy = captured(
        &format!("{TABLE} {rows} CREATE TABLE bag (n int); ALTER TABLE bag REPLICA IDENTITY FULL"),
        &format!(
            "{TABLE} INSERT INTO t VALUES (1, 'stale'), (5, 'old'), (50, 'stale'); CREATE TABLE bag (n INT); INSERT INTO bag VALUES (1);"
        ),
    );
    change(
        &copy,
        "INSERT INTO t VALUES (1, 'overwrites'); DELETE FROM t WHERE id = 2; UPDATE t SET v = 'whole row' WHERE id = 3;
         UPDATE t SET id = 40 WHERE id = 4; UPDATE t SET id = 50, v = 'moved' WHERE id = 5; UPDATE t SET id = 70 WHERE id = 7; INSERT INTO bag VALUES (1)",
    );
    copy.apply("MAP public.*, TARGET main.*;")
        .exits(2)
        .says("insert on main.t (id = 1)")
        .says("HANDLECOLLISIONS");
    assert!(copy.home.read("dirrpt/RA.dsc").contains("v = 'overwrites'"));
    copy.apply("DISCARDFILE full.dsc, MAXBYTES 9\nMAP t, TARGET t;")
        .exits(2)
        .says("(id = 1)")
        .says("not saved");
    let maps = "HANDLECOLLISIONS\nMAP public.*, TARGET main.*;";
    copy.apply(&format!("DISCARDFILE full.dsc, MAXBYTES 9\n{maps}")).exits(2).says("is full");
    copy.apply(maps)
        .exits(0)
        .says("discards 1, insert collisions 1, update collisions 4, delete collisions 1");
    assert_eq!(copy.target.rows("t"), ["1|overwrites", "3|whole row", "40|old", "50|moved"]);
    assert_eq!(copy.target.rows("bag"), ["1", "1"]);
    assert!(copy.home.read("dirrpt/RA.dsc").contains("(id = 7): skipped"));
}

#[test]
fn a_truncate_stops_the_replicat_until_a_parameter_decides() {
    for (keyword, expected) in [("GETTRUNCATES", &["2|b"][..]), ("IGNORETRUNCATES", &["1|a", "2|b"])] {
        let copy = captured(TABLE, TABLE);
        change(&copy, "INSERT INTO t VALUES (1, 'a'); TRUNCATE t; INSERT INTO t VALUES (2, 'b')");
        copy.apply("MAP t, TARGET t;").exits(2).says("GETTRUNCATES").says("IGNORETRUNCATES");
        assert_eq!(copy.target.rows("t"), ["1|a"]);
        copy.apply(&format!("{keyword}\nMAP t, TARGET t;")).exits(0);
        assert_eq!(copy.target.rows("t"), expected);
    }
}

#[test]
fn keycols_finds_a_row_whose_other_columns_have_drifted() {
    let copy = captured(
        "CREATE TABLE t (code text, v text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES ('a', 'old')",
        "CREATE TABLE t (code TEXT, v TEXT); INSERT INTO t VALUES ('a', 'drifted');",
    );
    change(&copy, "UPDATE t SET v = 'new'");
    copy.apply("MAP t, TARGET t;").exits(2).says("the target has no such row");
    copy.apply("MAP t, TARGET t, KEYCOLS (cod);").exits(2).says("has no column cod");
    copy.apply("MAP t, TARGET t, KEYCOLS (CODE);").exits(0);
    copy.assert_same("t");
}

#[test]
fn an_extract_can_name_the_key_and_drop_truncates_and_override_pairs_columns_by_position() {
    let copy = captured(
        "CREATE TABLE t (code text, v text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES ('a', 'old')",
        "CREATE TABLE t (first TEXT, second TEXT); INSERT INTO t VALUES ('a', 'drifted');",
    );
    copy.source.sql("UPDATE t SET v = 'new'; TRUNCATE t");
    copy.capture("IGNORETRUNCATES\nTABLE t, KEYCOLS (code);").exits(0);
    copy.apply("ASSUMETARGETDEFS OVERRIDE\nMAP t, TARGET t;").exits(0);
    assert_eq!(copy.target.rows("t"), ["a|new"]);
}

#[test]
fn grouptransops_is_a_minimum_that_never_splits_a_transaction() {
    let copy = captured(TABLE, TABLE);
    change(
        &copy,
        &(0..6)
            .map(|n| format!("INSERT INTO t SELECT {n} * 10 + i FROM generate_series(1, 4) i;"))
            .collect::<String>(),
    );
    copy.apply("GROUPTRANSOPS 10\nCHECKPOINTTABLE main.positions\nMAP t, TARGET t;")
        .exits(0)
        .says("inserts 24");
    assert_eq!(copy.target.sql("SELECT version FROM positions WHERE name = 'ra';"), "2");
}

#[test]
fn rows_are_read_with_the_columns_of_their_own_time_and_none_is_dropped() {
    let copy = captured(TABLE, TABLE);
    change(
        &copy,
        "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD w int; INSERT INTO t VALUES (2, 'b', 5); ALTER TABLE t DROP v; INSERT INTO t VALUES (3, 6)",
    );
    copy.apply("MAP t, TARGET nope;").exits(2).says("the target has no table nope");
    copy.apply("MAP t, TARGET t;").exits(2).says(r#"ALTER TABLE "t" ADD COLUMN "w" INTEGER;"#);
    copy.target.sql("ALTER TABLE t ADD w INT;");
    copy.apply("DDL INCLUDE MAPPED EXCLUDE INSTR 'DROP'\nMAP t, TARGET t;").exits(0);
    assert_eq!(copy.target.rows("t"), ["1|a|∅", "2|b|5", "3|∅|6"]);
}

#[test]
fn a_transaction_larger_than_a_batch_and_a_trail_file_is_applied_whole_or_not_at_all() {
    let copy = captured(TABLE, &format!("{TABLE} INSERT INTO t VALUES (200000, 'in the way');"));
    copy.source.sql("INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 200000) i");
    let extract = format!(
        "EXTRACT ea\nSOURCEDB '{}'\nEXTTRAIL dirdat/ea, MEGABYTES 1\nEND RUNTIME\nTABLE t;",
        copy.source.url
    );
    copy.home.run("extract", &extract).exits(0);
    assert!(copy.home.path("dirdat/ea000000007").exists());
    copy.apply("MAP t, TARGET t;").exits(2).says("(id = 200000)");
    assert_eq!(copy.target.sql("SELECT count(*) FROM t; DELETE FROM t;"), "1");
    copy.apply("MAP t, TARGET t;").exits(0).says("inserts 200,000");
}

#[test]
fn a_second_copy_of_a_group_is_shut_out() {
    let copy = captured(TABLE, "CREATE TABLE t (id INT, v TEXT);");
    change(&copy, "INSERT INTO t VALUES (1, 'a')");
    let parameters =
        format!("REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL dirdat/ea\nMAP t, TARGET t;", copy.target.url);
    let replicat = copy.home.start("replicat", &parameters);
    copy.target.wait_for("SELECT count(*) FROM t;", "1");
    copy.target.sql("UPDATE trailgate_checkpoint SET version = version + 1;");
    change(&copy, "INSERT INTO t VALUES (2, 'b')");
    replicat.finish().exits(2).says("another process has changed the checkpoint of ra");
    assert_eq!(copy.target.rows("t"), ["1|a"]);
    let elsewhere = Copy { home: Home::new(), ..copy };
    elsewhere.capture("TABLE t;").exits(2).says("already has a capture named ea");
}

#[test]
fn a_report_echoes_the_parameters_without_their_password() {
    let copy = Copy::new(Postgres, Sqlite, TABLE);
    let url = copy.source.url.replace("app@", "nobody@");
    let parameters = format!(
        "sourceistable\r\nSourceDB '{url}', &\r\n userid app password {PASSWORD}\r\nextfile x.dat\r\ntable T;"
    );
    std::fs::write(copy.home.path("e.prm"), format!("\u{feff}{parameters}")).unwrap();
    output(
        copy.home
            .command("extract", &["PARAMFILE", "e.prm", "reportfile", "out/e.rpt"])
            .env_remove("PGPASSWORD"),
        "",
    );
    let report = copy.home.read("out/e.rpt");
    assert!(
        report.contains("userid app password *")
            && report.contains("public.t: 0 rows")
            && !report.contains(PASSWORD),
        "{report}"
    );
    copy.home
        .run("extract", &parameters.replace("extfile", "extfil"))
        .exits(2)
        .says(".prm:4:1")
        .says("did you mean EXTFILE?");
}

#[test]
fn dboptions_say_where_the_server_is() {
    let copy = Copy::new(Postgres, Sqlite, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (name, port) = (&copy.source.name, copy.source.sql("SHOW port"));
    let load = format!(
        "SOURCEISTABLE\nDBOPTIONS HOST 127.0.0.1, CONNECTIONPORT {port}\nEXTFILE dirdat/load\nTABLE public.t;"
    );
    copy.home
        .run("extract", &format!("SOURCEDB 'postgresql://app@/{name}'\n{load}"))
        .exits(0)
        .says("public.t: 1 row");
    copy.home
        .run("extract", &format!("SOURCEDB '{}'\n{load}", copy.target.url))
        .exits(2)
        .says("not for a URL of sqlite");
}
