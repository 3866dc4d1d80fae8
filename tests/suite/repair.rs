//! `verify` on a live pipeline, and `verify --repair`.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::faults::client::Client;
use crate::ggsci::Stream;
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Home, Outcome, PAIRINGS, Running, signal};
use crate::mapping::{change, load};

const TABLES: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, v TEXT); CREATE TABLE bag (n INTEGER, v TEXT);
    WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 300) INSERT INTO t SELECT i, 0, 'v' || i FROM s;
    INSERT INTO bag VALUES (7, NULL), (7, NULL), (8, 'b');";
const REPAIR: [&str; 2] = ["--repair", "--yes"];

/// Runs `work` while the database commits one transaction after another, each made from its number.
pub fn while_writing<T>(
    database: &Database,
    statements: impl Fn(u32) -> String + Sync,
    work: impl FnOnce() -> T,
) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (is_over, mut client) = (AtomicBool::new(false), Client::of(&database.url));
    let begin = if database.engine == Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" };
    let mut write = |number| client.run(&format!("{begin}; {}; COMMIT", statements(number)));
    write(1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (2..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                write(number);
                std::thread::sleep(Duration::from_millis(3));
            }
        });
        let _stop = Stop(&is_over);
        work()
    })
}

/// Row 1 never rests, row 2 flips between two values, and others come and go.
fn churn(number: u32) -> String {
    let id = 1000 + number;
    format!(
        "UPDATE t SET n = n + 1 WHERE id = 1; UPDATE t SET n = 1 - n WHERE id = 2; INSERT INTO t VALUES ({id}, 0, 'new');
         DELETE FROM t WHERE id = {id} - 5 AND v = 'new'; INSERT INTO bag VALUES (9, 'twin')"
    )
}

fn streaming(copy: &Copy) -> Running {
    let mut run = copy.start("replicate", &["--fix", "--name", "k"]);
    run.wait_for("Streaming");
    run
}

fn verify_from(home: &Home, copy: &Copy, options: &[&str]) -> Outcome {
    home.trailgate(&[&["verify", &copy.source.url, &copy.target.url], options].concat())
}

#[test]
fn under_a_constant_load_verify_finds_just_the_real_differences_and_repair_mends_them() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, TABLES);
        // Without WAL, a reader of SQLite holds up its writers. The other pairings have such a source or target.
        match (from, to) {
            (Sqlite, Postgres) => drop(copy.source.sql("PRAGMA journal_mode = WAL;")),
            (Sqlite, Sqlite) => drop(copy.target.sql(&format!("{TABLES} DELETE FROM t; DELETE FROM bag;"))),
            _ => {}
        }
        let mut run = streaming(&copy);
        while_writing(&copy.source, churn, || {
            verify_from(&Home::new(), &copy, &[]).exits(0).says("Identical");
            copy.target.sql("UPDATE t SET v = 'wrong' WHERE id = 100; DELETE FROM t WHERE id = 101; INSERT INTO bag VALUES (7, NULL);");
            // A line on what it is waiting for may come first.
            let text = copy.run("verify", &["--json"]).exits(1).text;
            let found: serde_json::Value = serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap();
            let keys = |table: usize| {
                found["tables"][table]["rows"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row["key"].as_str().unwrap())
                    .collect::<Vec<_>>()
            };
            assert_eq!(
                (keys(0), keys(1), &found["caveat"]),
                (vec!["n = 7, v = NULL"], vec!["id = 101", "id = 100"], &().into())
            );
            verify_from(&Home::new(), &copy, &REPAIR)
                .exits(0)
                .says("inserted 1 row, updated 1 and deleted 1.");
        });
        copy.run("verify", &[]).exits(0);
        ["t", "bag"].iter().for_each(|table| copy.assert_same(table));
        run.assert_alive();
    }
}

#[test]
fn a_wrong_value_in_a_row_that_never_stops_changing_is_found() {
    let copy = Copy::new(Postgres, Postgres, &format!("{TABLES} ALTER TABLE t REPLICA IDENTITY FULL"));
    let _run = streaming(&copy);
    while_writing(&copy.source, churn, || {
        copy.target.sql("UPDATE t SET v = 'wrong' WHERE id = 1");
        copy.run("verify", &["--tables", "t"])
            .exits(1)
            .shows("0 0 1 public.t different id = 1: v Differences")
            .omits("on their way");
    });
}

#[test]
fn several_verifies_take_turns_and_a_long_transaction_on_the_source_holds_up_no_stream() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    let (_run, mut slow) = (streaming(&copy), Client::of(&copy.source.url));
    copy.target.sql("DELETE FROM t WHERE id = 100");
    while_writing(&copy.source, churn, || {
        slow.run("BEGIN; UPDATE t SET v = 'slow' WHERE id = 200");
        let mut verifies = [(); 2].map(|()| copy.start("verify", &["--tables", "t"]));
        verifies.iter_mut().for_each(|verify| verify.wait_for("Waiting for the transactions that are open"));
        copy.source.sql("UPDATE t SET v = 'meanwhile' WHERE id = 201");
        copy.target.wait_for("SELECT v FROM t WHERE id = 201", "meanwhile");
        slow.run("COMMIT");
        for verify in verifies {
            verify
                .finish()
                .exits(1)
                .shows("1 0 0 public.t missing id = 100 Differences")
                .omits("on their way");
        }
    });
}

#[test]
fn repair_shows_its_plan_changes_nothing_unasked_and_mends_every_row_that_differs_and_no_other() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, TABLES);
        copy.sync();
        copy.target.sql(
            "ALTER TABLE t ADD own TEXT; UPDATE t SET own = 'kept'; DELETE FROM t WHERE id <= 50; UPDATE t SET v = NULL WHERE id > 240;
             INSERT INTO t SELECT id + 1000, n, v, own FROM t WHERE id > 230; INSERT INTO bag VALUES (7, NULL), (7, NULL), (7, NULL);
             UPDATE bag SET v = 'c' WHERE n = 8;",
        );
        let (before, versions) =
            (copy.target.rows("t"), "SELECT DISTINCT xmin::text FROM t WHERE id BETWEEN 51 AND 240");
        let untouched = (to == Postgres).then(|| copy.target.sql(versions));
        let mut unasked =
            copy.home.command("trailgate", &["verify", &copy.source.url, &copy.target.url, "--repair"]);
        let mut unasked = Running::start(unasked.stdin(Stdio::piped()));
        unasked.child.stdin.take().unwrap().write_all(b"yes\n").unwrap();
        unasked
            .finish()
            .exits(1)
            .shows("INSERT UPDATE DELETE")
            .shows(".bag 1 0 4")
            .shows(".t 50 60 70")
            .says("--yes");
        assert_eq!(copy.target.rows("t"), before);

        copy.run("verify", &REPAIR).exits(0).says("inserted 51 rows, updated 60 and deleted 74.");
        assert_eq!(copy.target.sql("SELECT count(own) FROM t;"), "250");
        assert_eq!(untouched, (to == Postgres).then(|| copy.target.sql(versions)));
        copy.target.sql("ALTER TABLE t DROP own;");
        ["t", "bag"].iter().for_each(|table| copy.assert_same(table));
    }
}

#[test]
fn at_a_terminal_repair_asks_and_takes_no_for_an_answer() {
    let copy = Copy::new(Sqlite, Sqlite, TABLES);
    copy.sync();
    copy.target.sql("DELETE FROM t WHERE id = 5;");
    let line = format!(
        "{} verify {} {} --repair",
        env!("CARGO_BIN_EXE_trailgate"),
        copy.source.url,
        copy.target.url
    );
    for (answer, code, rows) in [("\n", 1, 299), ("y\n", 0, 300)] {
        let mut run = Running::start(
            copy.home.command("/usr/bin/script", &["-qec", &line, "/dev/null"]).stdin(Stdio::piped()),
        );
        run.wait_for("Repair? [y/N]");
        run.child.stdin.as_ref().unwrap().write_all(answer.as_bytes()).unwrap();
        run.finish().exits(code);
        assert_eq!(copy.target.rows("t").len(), rows);
    }
}

#[test]
fn a_stream_that_stopped_at_a_missing_row_goes_on_after_a_repair_and_does_not_undo_it() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, TABLES);
        copy.sync();
        copy.target.sql("DELETE FROM t WHERE id = 5;");
        copy.source.sql("UPDATE t SET n = 1 WHERE id = 5;");
        copy.run("replicate", &["--once"]).exits(2).says("no such row");
        copy.source.sql(
            "INSERT INTO t VALUES (400, 0, 'new'); DELETE FROM t WHERE id = 6; UPDATE t SET n = 1 WHERE id = 7;
             UPDATE t SET n = 2 WHERE id = 7; INSERT INTO bag VALUES (7, NULL);",
        );
        copy.run("verify", &REPAIR)
            .exits(0)
            .says("is not running, so changes that are still on their way count too");
        copy.source.sql("UPDATE t SET v = 'later' WHERE id = 400;");
        copy.sync().says("applied 1 change ");
        ["t", "bag"].iter().for_each(|table| copy.assert_same(table));
    }
}

#[test]
fn a_frozen_replicat_can_undo_no_repair_when_it_wakes() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    let run = streaming(&copy);
    copy.source.sql("DELETE FROM t");
    copy.target.wait_for("SELECT count(*) FROM t", "0");
    signal("STOP", run.child.id().into());
    copy.source.sql("INSERT INTO bag VALUES (1, 'once')");
    verify_from(&Home::new(), &copy, &REPAIR)
        .exits(0)
        .says("REPLICAT K_REP does not answer")
        .says("inserted 1 row");
    signal("CONT", run.child.id().into());
    run.finish().exits(2).says("another process has changed the checkpoint");
    copy.run("replicate", &["--once", "--name", "k"]).exits(0);
    copy.assert_same("bag");
}

#[test]
fn a_stream_goes_on_by_itself_when_the_verify_that_held_it_is_killed() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    let _run = streaming(&copy);
    copy.target.sql("DELETE FROM t WHERE id = 5");
    // The repair gets no further than this lock, which it meets while it holds the stream.
    let mut blocker = Client::of(&copy.target.url);
    blocker.run("BEGIN; LOCK t IN SHARE MODE");
    let repair = copy.start("verify", &REPAIR);
    copy.target.wait_for("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted", "1");
    copy.home.wait_for("INFO k_rep", "held by trailgate verify");
    drop((repair, blocker));
    copy.source.sql("UPDATE t SET v = 'after' WHERE id = 1");
    copy.target.wait_for("SELECT v FROM t WHERE id = 1", "after");
    assert_eq!(copy.target.rows("t").len(), 299);
}

#[test]
fn a_repair_finds_an_order_that_foreign_keys_and_unique_values_allow_or_changes_nothing() {
    let tables = "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, seat int UNIQUE);";
    let copy = Copy::new(Postgres, Postgres, tables);
    copy.source.sql("INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 2, 10), (2, 1, 20), (3, 2, 30), (5, 1, 50)");
    copy.target.sql(&format!(
        "{tables} INSERT INTO parent VALUES (1), (3); INSERT INTO child VALUES (1, 3, 20), (2, 1, 10), (4, 3, 30);
         ALTER TABLE child ADD CONSTRAINT low CHECK (seat < 50)"
    ));
    copy.run("verify", &REPAIR).exits(2).says("mending public.child (id = 5)").says("\"low\"");
    assert_eq!(copy.target.rows("parent"), ["1", "3"]);
    copy.target.sql("ALTER TABLE child DROP CONSTRAINT low");
    copy.run("verify", &REPAIR).exits(0);
    ["parent", "child"].iter().for_each(|table| copy.assert_same(table));
}

#[test]
fn what_is_no_one_to_one_copy_is_refused_and_left_as_it_is() {
    let copy = Copy::new(
        Sqlite,
        Sqlite,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); CREATE TABLE bag (n INTEGER);",
    );
    copy.target.sql("CREATE TABLE t (id INTEGER, v TEXT, op TEXT); CREATE TABLE bag (n INTEGER);");
    change(&copy, "");
    change(&copy, "INSERT INTO t VALUES (1, 'a'); INSERT INTO bag VALUES (1);");
    change(&copy, "UPDATE t SET v = 'b'; UPDATE bag SET n = 2;");
    let maps = "INSERTALLRECORDS\nMAP t, TARGET t, COLMAP (USEDEFAULTS, op = @GETENV ('GGHEADER', 'OPTYPE'));\nMAP bag, TARGET bag;";
    copy.apply(maps).exits(0);
    let before = ["t", "bag"].map(|table| copy.target.rows(table));
    copy.run("verify", &REPAIR)
        .exits(2)
        .says("only a one-to-one copy")
        .says("main.bag: REPLICAT RA does more than copy");
    verify_from(&Home::new(), &copy, &["--repair", "--yes", "--tables", "t"])
        .exits(2)
        .says("main.t: it does not enforce the source's key");
    copy.home
        .trailgate(&["verify", "--group", "ra", "--repair", "--yes"])
        .exits(2)
        .says("no table that is a one-to-one copy");
    copy.apply("IGNOREDELETES\nMAP bag, TARGET bag;").exits(0);
    copy.home
        .trailgate(&["verify", "--group", "ra", "--repair", "--yes"])
        .exits(2)
        .says("it is not given every change");
    assert_eq!(["t", "bag"].map(|table| copy.target.rows(table)), before);

    let merged = Copy::new(
        Sqlite,
        Sqlite,
        "CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE u (id INTEGER PRIMARY KEY); INSERT INTO u VALUES (1);",
    );
    merged.target.sql("CREATE TABLE t (id INTEGER PRIMARY KEY);");
    load(&merged, "TABLE *.*;", "MAP t, TARGET t;\nMAP u, TARGET t;").exits(0);
    merged
        .run("verify", &["--repair", "--yes", "--tables", "t"])
        .exits(2)
        .says("it also holds the rows of main.u");
    assert_eq!(merged.target.rows("t"), ["1"]);
}

#[test]
fn a_group_is_verified_and_repaired_through_its_map_while_it_runs() {
    let Stream { home, source, target } = &Stream::added("");
    let map = "MAP t, TARGET t, COLMAP (id = id, v = @STRUP (v)), FILTER (id <> 3);";
    home.parameters("ra", &format!("REPLICAT ra\nTARGETDB '{}'\nCHECKPOINTTABLE own\n{map}", target.url));
    source.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')");
    home.ggsci("START *\nWAIT ra");
    while_writing(
        source,
        |number| format!("UPDATE t SET v = 'a{number}' WHERE id = 1"),
        || {
            home.trailgate(&["verify", "--group", "ra"]).exits(0);
            target.sql("UPDATE t SET id = 3 WHERE id = 2;");
            home.trailgate(&["verify", "--group", "ra", "--repair", "--yes"])
                .exits(0)
                .says("inserted 1 row, updated 0 and deleted 1.");
        },
    );
    home.ggsci("WAIT ra");
    assert_eq!(target.rows("t"), [source.sql("SELECT id, upper(v) FROM t WHERE id = 1"), "2|B".into()]);
}

#[test]
fn a_table_that_cannot_be_compared_says_why_and_is_not_repaired() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    copy.sync();
    copy.source.sql("ALTER TABLE bag ADD later int");
    copy.target.sql(
        "DELETE FROM t; UPDATE trailgate.checkpoint SET value = jsonb_set(value::jsonb, '{done}', 'null') WHERE kind = 'load' AND name LIKE '%\"t\"%'",
    );
    let outcome =
        copy.run("verify", &[]).exits(1).says("public.t: it is being reloaded").omits("missing    id");
    outcome.says("has a column later (integer) that the target's public.bag lacks");
    copy.run("verify", &REPAIR).exits(2);
    assert!(copy.target.rows("t").is_empty());
}

#[test]
fn a_table_that_is_being_reloaded_is_named_by_verify_and_waited_for_by_cutover() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    let (_run, mut blocker) = (streaming(&copy), Client::of(&copy.target.url));
    copy.target.sql("DELETE FROM t WHERE id = 5");
    blocker.run("BEGIN; LOCK t IN SHARE MODE");
    let _reload = Running::start(&mut copy.home.command("trailgate", &["reload", "t"]));
    copy.target.wait_for("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted", "1");
    copy.run("verify", &[]).exits(1).says("public.t: it is being reloaded").omits("id = 5");
    let elsewhere = Home::new();
    let mut cutover = Running::start(
        &mut elsewhere
            .command("trailgate", &["cutover", &copy.source.url, &copy.target.url, "--quiet-for", "0"]),
    );
    cutover.wait_for("Waiting for the load of public.t");
    drop(blocker);
    cutover.finish().exits(0);
    copy.assert_same("t");
}

#[test]
fn a_user_who_may_only_read_the_tables_can_still_verify() {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    copy.sync();
    copy.target.sql("DELETE FROM t WHERE id = 5");
    copy.target.as_superuser("REVOKE ALL ON trailgate.checkpoint FROM app");
    copy.run("verify", &[]).exits(1).says("missing    id = 5").says("What feeds the target is not known");
    copy.run("verify", &REPAIR).exits(2).says("cannot tell what feeds the target");
}
