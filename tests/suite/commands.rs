//! `replicate`, `verify`, `detach` and `demo`, on any engine.

use std::os::unix::fs::PermissionsExt;

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Home, PAIRINGS};
use crate::server::PASSWORD;

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);";
const FILLED: &str =
    "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');";

#[test]
fn the_demo_ends_with_the_counts_of_the_story_and_a_verify() {
    let text = Home::new().trailgate(&["demo"]).exits(0).says("Identical: 900,000 rows").text;
    let words: Vec<&str> = text.split("4. The same command").nth(1).unwrap().split_whitespace().collect();
    assert!(
        words.join(" ").contains(
            "LONDON 250,000 250,000 PARIS 250,000 250,000 SHANGHAI 150,000 150,000 BOSTON 250,000 250,000"
        ),
        "{text}"
    );
}

#[test]
fn replicate_streams_stops_cleanly_at_ctrl_c_and_resumes() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, FILLED);
        let mut run = copy.start("replicate", &[]);
        run.wait_for("Streaming");
        copy.run("replicate", &[]).exits(2).says("already running");
        copy.source.sql("UPDATE t SET v = 'live' WHERE id = 1;");
        copy.target.wait_for("SELECT v FROM t WHERE id = 1;", "live");
        run.interrupt().exits(0).says("Run the same command again to resume");
        copy.source.sql("DELETE FROM t WHERE id = 2;");
        copy.sync().says("Resuming").says("applied 1 change ").says("trailgate detach");
    }
}

#[test]
fn a_target_with_rows_is_refused_and_replace_empties_it_even_for_an_empty_source() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, TABLE);
        copy.target.sql(FILLED);
        copy.run("replicate", &["--once"]).exits(2).says("already holds rows").says("--replace");
        assert_eq!(copy.target.rows("t").len(), 3);
        copy.home.trailgate(&["detach", &copy.source.url]).exits(0).says("Nothing of Trailgate's");
        copy.run("replicate", &["--once", "--replace"]).exits(0);
        assert!(copy.target.rows("t").is_empty());
    }
}

#[test]
fn adding_replace_starts_afresh_and_repeating_it_resumes() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, engine, FILLED);
        copy.sync();
        copy.target.sql("DELETE FROM t WHERE id = 1;");
        copy.source.sql("INSERT INTO t VALUES (4, 'd');");
        copy.run("replicate", &["--once", "--replace"]).exits(0).says("Loaded 4 rows");
        copy.source.sql("INSERT INTO t VALUES (5, 'e');");
        copy.run("replicate", &["--once", "--replace"]).exits(0).says("Resuming").says("applied 1 change ");
        copy.assert_same("t");
    }
}

#[test]
fn a_copy_that_missed_changes_is_never_resumed() {
    for engine in [Postgres, Sqlite] {
        let copy =
            Copy::new(engine, Sqlite, &format!("{FILLED} CREATE TABLE other (id INTEGER PRIMARY KEY);"));
        copy.sync();
        copy.run("replicate", &["--once", "--exclude", "*.T"]).exits(0);
        copy.source.sql("DELETE FROM t WHERE id = 1;");
        copy.run("replicate", &["--once"]).exits(2).says("already holds rows in main.t");
        Home::new()
            .trailgate(&["replicate", &copy.source.url, &copy.target.url])
            .exits(2)
            .says("its trail is not in");
        copy.home.trailgate(&["detach", &copy.source.url]).exits(0);
        copy.run("replicate", &["--once"]).exits(2).says("no longer keeps its changes");
        copy.run("replicate", &["--once", "--replace"]).exits(0);
        copy.assert_same("t");
    }
}

#[test]
fn one_source_feeds_two_copies_and_a_copy_feeds_a_third() {
    for engine in [Postgres, Sqlite] {
        let (copy, second, third) =
            (Copy::new(engine, engine, FILLED), Database::new(Sqlite), Database::new(Sqlite));
        let sync_all = || {
            copy.sync();
            copy.home
                .trailgate(&["replicate", &copy.source.url, &second.url, "--once", "--name", "Second"])
                .exits(0);
            copy.home.trailgate(&["replicate", &copy.target.url, &third.url, "--once"]).exits(0);
        };
        sync_all();
        copy.source.sql("UPDATE t SET v = 'new';");
        sync_all();
        assert_eq!([second.rows("t"), third.rows("t")], [copy.source.rows("t"), copy.source.rows("t")]);
        copy.run("replicate", &["--once", "--name", "second", "--replace"])
            .exits(2)
            .says("give this copy another --name");
        copy.home.trailgate(&["detach", &copy.source.url]).exits(2).says("several copies");
        copy.home.trailgate(&["detach", &copy.source.url, "--name", "second"]).exits(0);
        copy.source.sql("DELETE FROM t WHERE id = 1;");
        copy.sync();
    }
}

#[test]
fn verify_names_the_missing_extra_and_different_rows() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(
            from,
            to,
            &format!("{FILLED} CREATE TABLE bag (n INTEGER); INSERT INTO bag VALUES (7), (7);"),
        );
        copy.sync();
        copy.target.sql("DELETE FROM t WHERE id = 1; UPDATE t SET v = NULL WHERE id = 2; INSERT INTO t VALUES (9, 'z'); INSERT INTO bag VALUES (7), (7);");
        copy.run("verify", &[])
            .exits(1)
            .says("missing    id = 1")
            .says("extra      id = 9")
            .says("different  id = 2: v")
            .says("extra      n = 7");
        let json: serde_json::Value =
            serde_json::from_str(&copy.run("verify", &["--json"]).exits(1).text).unwrap();
        assert_eq!(
            (&json["identical"], &json["tables"][0]["extra"], &json["tables"][1]["rows"][2]["columns"][0]),
            (&false.into(), &2.into(), &"v".into())
        );
        copy.target.sql("DROP TABLE bag;");
        copy.run("verify", &["--tables", "bag"]).exits(1).says("the target has no table");
    }
}

#[test]
fn verify_counts_more_differences_than_it_holds_in_memory_at_once() {
    let rows = |offset: u32| {
        format!("{TABLE} INSERT INTO t SELECT value + {offset}, {offset} FROM generate_series(1, 300000);")
    };
    let copy = Copy::new(Sqlite, Sqlite, &rows(0));
    copy.target.sql(&rows(1000));
    let text = copy.run("verify", &["--limit", "2"]).exits(1).says("… and 300,994 more").text;
    assert!(
        text.split_whitespace().collect::<Vec<_>>().join(" ").contains("300,000 300,000 1,000 1,000 299,000"),
        "{text}"
    );
}

#[test]
fn a_value_that_does_not_fit_stops_with_its_transaction_unapplied_until_the_column_is_widened() {
    for from in [Postgres, Sqlite] {
        let copy = Copy::new(from, Postgres, FILLED);
        copy.target.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(3))");
        copy.run("check", &[]).exits(0).says("is lossy");
        copy.sync();
        copy.source.sql("BEGIN; INSERT INTO t VALUES (4, 'ok'); INSERT INTO t VALUES (5, 'abc  '); COMMIT;");
        let outcome = copy.run("replicate", &["--once"]).exits(2);
        outcome
            .says("insert on public.t (id = 5)")
            .says("column v (character varying(3)) cannot hold 'abc  '")
            .says("hint:");
        assert_eq!(copy.target.rows("t").len(), 3);
        copy.target.sql("ALTER TABLE t ALTER v TYPE text");
        copy.sync();
    }
}

#[test]
fn a_load_that_fails_leaves_its_table_empty_and_is_repeated() {
    let copy = Copy::new(
        Sqlite,
        Postgres,
        &format!(
            "{TABLE} INSERT INTO t SELECT value, 'a' || iif(value = 299000, char(0), '') FROM generate_series(1, 300000);"
        ),
    );
    copy.target.sql(TABLE);
    copy.run("replicate", &["--once"]).exits(2).says("(id = 299000)").says("column v (text) cannot hold");
    assert_eq!(copy.target.sql("SELECT count(*) FROM t"), "0");
    copy.source.sql("UPDATE t SET v = 'a' WHERE id = 299000;");
    copy.sync();
}

#[test]
fn a_damaged_trail_is_named_and_nothing_past_the_damage_is_applied() {
    let copy = Copy::new(Sqlite, Sqlite, TABLE);
    copy.target.sql(TABLE);
    copy.capture("TABLE t;").exits(0);
    copy.source.sql("INSERT INTO t VALUES (1, 'a');");
    copy.capture("TABLE t;").exits(0);
    let path = copy.home.path("dirdat/ea000000001");
    let mut bytes = std::fs::read(&path).unwrap();
    let at = bytes.len() - 30;
    bytes[at] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    copy.apply("MAP t, TARGET t;").exits(2).says("ea000000001 is damaged at offset").says("hint: restore");
    assert!(copy.target.rows("t").is_empty());
    std::fs::write(copy.home.path("dirdat/ea000000000"), "a trail of some other product").unwrap();
    copy.apply("MAP t, TARGET t;").exits(2).says("not a Trailgate trail");
}

#[test]
fn wrong_urls_and_names_are_refused_with_a_remedy() {
    let copy = Copy::new(Sqlite, Sqlite, FILLED);
    let (source, target) = (&copy.source.url, &copy.target.url);
    copy.home
        .trailgate(&["replicate", "postgress://app:hunter2@localhost/db", target])
        .exits(2)
        .says("the source: ")
        .says("hint: write postgresql://");
    copy.home.trailgate(&["replicate", "sqlite:absent.db", target]).exits(2).says("absent.db does not exist");
    copy.home.trailgate(&["replicate", source, source]).exits(2).says("the same database");
    copy.home
        .trailgate(&["verify", source, target, &format!("postgresql://app:{PASSWORD}@localhost/db")])
        .exits(2);
    copy.run("replicate", &["--tables", "main.nope"]).exits(2).says("no table matches main.nope");
    copy.run("check", &[]).exits(0).says("Ready");
    assert!(!std::path::Path::new(copy.target.path()).exists());
}

#[test]
fn the_home_is_private_and_holds_no_password_and_its_parameter_files_run_by_themselves() {
    let copy = Copy::new(Postgres, Postgres, FILLED);
    let [source, target] = [&copy.source, &copy.target]
        .map(|database| database.url.replace("app@", &format!("app:{PASSWORD}@")));
    let mut command = copy
        .home
        .command("trailgate", &["replicate", &source, &target, "--once", "--name", "hr", "--home", "home"]);
    crate::harness::Running::start(command.env_remove("PGPASSWORD")).finish().exits(0);
    for directory in ["dirprm", "dirrpt", "dirchk", "dirdat/hr"] {
        for path in std::fs::read_dir(copy.home.path("home").join(directory))
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
            assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(PASSWORD), "{path:?}");
        }
    }
    let start = |program, file| {
        crate::harness::Running::start(
            copy.home.command(program, &["--paramfile", file]).env("TRAILGATE_HOME", "home"),
        )
    };
    let processes = [start("extract", "dirprm/hr_ext.prm"), start("replicat", "dirprm/hr_rep.prm")];
    copy.source.sql("DELETE FROM t");
    copy.target.wait_for("SELECT count(*) FROM t", "0");
    processes.into_iter().for_each(|process| drop(process.interrupt().exits(0)));
}
