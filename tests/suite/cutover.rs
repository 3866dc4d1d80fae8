//! `trailgate cutover`.

use crate::conformance::subject::odbc_url;
use crate::faults::client::Client;
use crate::ggsci::Stream;
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Engine, Home, Outcome, PAIRINGS};
use crate::oracle::Wire;
use crate::repair::while_writing;

const AT_ONCE: [&str; 2] = ["--quiet-for", "0"];

fn numbered(engine: Engine) -> &'static str {
    match engine {
        Engine::MySql => unreachable!("its cut-over has tests of its own"),
        Postgres => "CREATE TABLE t (id serial PRIMARY KEY, v text);",
        Sqlite => "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, v TEXT);",
    }
}

fn insert(rows: u32) -> String {
    format!(
        "WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {rows}) INSERT INTO t (v) SELECT 'v' FROM s;"
    )
}

fn cut_over_from(home: &Home, copy: &Copy, options: &[&str]) -> Outcome {
    home.trailgate(&[&["cutover", &copy.source.url, &copy.target.url], options].concat())
}

#[test]
fn after_a_cut_over_a_row_inserted_by_default_gets_the_id_that_the_source_would_have_given() {
    for (from, to) in PAIRINGS {
        let copy = Copy::new(from, to, &format!("{} {}", numbered(from), insert(50)));
        if (from, to) == (Postgres, Sqlite) {
            copy.target.sql(numbered(to));
        }
        copy.sync();
        copy.source.sql(&format!("{} DELETE FROM t WHERE id > 100;", insert(55)));
        copy.run("cutover", &AT_ONCE)
            .exits(0)
            .says("goes on at 106")
            .says("trailgate detach")
            .omits("by hand");
        copy.assert_same("t");
        assert_eq!(copy.target.sql("INSERT INTO t (v) VALUES ('new') RETURNING id;"), "106");
        copy.target.sql("DELETE FROM t WHERE id = 106;");
        copy.run("cutover", &AT_ONCE).exits(0).says("Advanced 0 sequences");
        assert_eq!(copy.target.sql("INSERT INTO t (v) VALUES ('new') RETURNING id;"), "107");
        copy.home.trailgate(&["detach", &copy.source.url]).exits(0).says("Detached");
    }
}

#[test]
fn every_kind_of_postgresql_sequence_is_advanced_or_named() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        r#"CREATE SEQUENCE "Sha'red" INCREMENT 10; CREATE SEQUENCE invoice; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE typed;
           CREATE SEQUENCE wheel MAXVALUE 3 CYCLE; CREATE SEQUENCE loose; CREATE SEQUENCE twin; CREATE DOMAIN ticket AS int DEFAULT nextval('typed');
           CREATE TABLE a (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, shared bigint DEFAULT nextval('"Sha''red"'),
                           invoice text DEFAULT 'A-' || nextval('invoice'), down int DEFAULT nextval('down'), wheel int DEFAULT nextval('wheel'), k ticket);
           CREATE TABLE b (shared bigint PRIMARY KEY DEFAULT nextval('"Sha''red"'), unused serial);
           CREATE TABLE left_out (id serial PRIMARY KEY);
           INSERT INTO a SELECT FROM generate_series(1, 4); INSERT INTO b VALUES (95, 0); SELECT setval('loose', 70), setval('twin', 80)"#,
    );
    copy.target.sql("CREATE SEQUENCE twin");
    copy.run("replicate", &["--once", "--exclude", "left_out", "--name", "own"]).exits(0);
    copy.run("cutover", &["--name", "other"]).exits(2).says("are named own");
    copy.run("cutover", &AT_ONCE)
        .exits(0)
        .says("if the application draws on public.loose, create it to start at 71")
        .says("Not in this copy: public.left_out.")
        .omits("left_out_id_seq");
    assert_eq!(copy.target.sql("INSERT INTO a DEFAULT VALUES RETURNING *"), "5|101|A-5|-5|2|5");
    assert_eq!(copy.target.sql("INSERT INTO b DEFAULT VALUES RETURNING *, nextval('twin')"), "111|1|81");
}

#[test]
fn a_source_with_commits_or_an_open_write_is_refused_whether_or_not_the_copy_is_running() {
    for engine in [Postgres, Sqlite] {
        let copy =
            Copy::new(engine, engine, &format!("{} CREATE TABLE other (id INTEGER);", numbered(engine)));
        let options = ["--exclude", "other"];
        copy.run("replicate", &[&options[..], &["--once"]].concat()).exits(0);
        let mut application = Client::of(&copy.source.url);
        application.run("BEGIN; INSERT INTO t (v) VALUES ('open')");
        copy.run("cutover", &AT_ONCE).exits(2).says("still being written to: in an open transaction");
        application.run("COMMIT");
        let refuse = |home: &Home| {
            while_writing(
                &copy.source,
                |_| "INSERT INTO t (v) VALUES ('busy')".into(),
                || {
                    cut_over_from(home, &copy, &["--quiet-for", "1"])
                        .exits(2)
                        .says("still being written to")
                        .omits("Advanced");
                },
            )
        };
        refuse(&copy.home);
        let mut run = copy.start("replicate", &options);
        run.wait_for("Streaming");
        refuse(&copy.home);
        while_writing(
            &copy.source,
            |_| "INSERT INTO other VALUES (1)".into(),
            || copy.run("cutover", &AT_ONCE).exits(0),
        );
        copy.assert_same("t");
        run.assert_alive();
    }
}

#[test]
fn a_stream_in_another_home_is_drained_if_it_runs_and_named_if_it_does_not() {
    let (copy, elsewhere) = (Copy::new(Postgres, Postgres, numbered(Postgres)), Home::new());
    cut_over_from(&elsewhere, &copy, &AT_ONCE).exits(2).says("run trailgate replicate first");
    copy.sync();
    cut_over_from(&elsewhere, &copy, &AT_ONCE).exits(2).says("the stream cannot be drained").says("--home");
    let mut run = copy.start("replicate", &[]);
    run.wait_for("Streaming");
    copy.source.sql(&insert(1000));
    cut_over_from(&elsewhere, &copy, &AT_ONCE).exits(0).says("goes on at 1001");
    copy.assert_same("t");
}

#[test]
fn groups_written_by_hand_are_cut_over_too() {
    let Stream { home, source, target } = &Stream::added("");
    source.sql("INSERT INTO t VALUES (1, 'a')");
    let cut_over = || home.trailgate(&["cutover", &source.url, &target.url, "--quiet-for", "0"]);
    cut_over().exits(2).says("REPLICAT RA is not running");
    home.ggsci("START *");
    cut_over().exits(0);
    assert_eq!(target.rows("t"), ["1|a"]);
}

#[test]
fn the_foreign_keys_are_added_unchecked_once_and_a_script_validates_them() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
         CREATE TABLE child (id int PRIMARY KEY, one int REFERENCES parent ON DELETE CASCADE DEFERRABLE, two int REFERENCES parent);
         INSERT INTO child VALUES (1, 1, 1)",
    );
    copy.run("replicate", &["--once", "--name", "k"])
        .exits(0)
        .says("2 foreign keys")
        .says("trailgate cutover");
    let by_hand = copy.home.read("dirsql/k_cutover.sql");
    copy.target.sql(by_hand.lines().last().unwrap());
    let keys = "SELECT conname, convalidated FROM pg_constraint WHERE contype = 'f' ORDER BY 1";
    for _ in 0..2 {
        copy.run("cutover", &AT_ONCE).exits(0).says("checked by 1 foreign key").says("dirsql/k_validate.sql");
        assert_eq!(copy.target.sql(keys), "child_one_fkey|f\nchild_two_fkey|t");
    }
    assert!(!copy.home.path("dirsql/k_cutover.sql").exists());
    copy.target.sql(&copy.home.read("dirsql/k_validate.sql"));
    assert_eq!(copy.target.sql(keys), "child_one_fkey|t\nchild_two_fkey|t");
}

#[test]
fn a_statement_that_the_target_refuses_is_shown_and_the_others_still_run() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        &format!("{} CREATE TABLE u (id serial PRIMARY KEY); {}", numbered(Postgres), insert(3)),
    );
    copy.source.sql("INSERT INTO u DEFAULT VALUES");
    copy.sync();
    copy.target.sql("REVOKE UPDATE ON SEQUENCE t_id_seq FROM app");
    copy.run("cutover", &AT_ONCE)
        .exits(2)
        .says(r#"SELECT setval('"public"."t_id_seq"', 3, true); -- "#)
        .says("public.u_id_seq goes on at 2");
}

#[test]
fn what_oracle_and_odbc_cannot_be_told_is_named_with_its_next_number() {
    let (source, wire, home) = (
        Database::with(Postgres, &format!("{} {}", numbered(Postgres), insert(3))),
        Wire::start(),
        Home::new(),
    );
    let file = Database::with(Sqlite, "CREATE TABLE other (id);");
    for (target, column) in [(wire.url(), "APP.T.ID"), (odbc_url(&file), "t.id")] {
        home.trailgate(&["replicate", &source.url, &target, "--once"]).exits(0);
        let outcome = home.trailgate(&["cutover", &source.url, &target, "--quiet-for", "0"]).exits(0);
        outcome
            .says("Left to do by hand")
            .says(&format!("{column} go on at 4, as the source's public.t_id_seq would"));
    }
}

#[test]
fn an_oracle_source_is_drained_and_its_sequences_are_carried_on() {
    let (wire, target, home) = (Wire::presenting("12.1"), Database::new(Postgres), Home::new());
    wire.run(
        "CREATE TABLE emp (id NUMBER(6) PRIMARY KEY);
         CREATE SEQUENCE emp_seq START WITH 500;
         CREATE SEQUENCE loose START WITH 70;",
    );
    target.sql("CREATE TABLE emp (id int PRIMARY KEY); CREATE SEQUENCE emp_seq");
    let run = |command: &str, options: &[&str]| {
        home.trailgate(&[&[command, &wire.url(), &target.url], options].concat())
    };
    run("replicate", &["--once", "--fix"]).exits(0);
    wire.behind(
        r#"INSERT INTO emp VALUES (1); SELECT redo('EMP', $$insert into "APP"."EMP"("ID") values ('1')$$)"#,
    );
    wire.behind("INSERT INTO v_transaction VALUES (1, 2, 3, 4)");
    run("cutover", &AT_ONCE).exits(2).says("still being written to").says("v_$locked_object");
    wire.behind("DELETE FROM v_transaction");
    run("cutover", &AT_ONCE).exits(0).says("if the application draws on APP.LOOSE, create it to start at 70");
    assert_eq!(target.sql("SELECT id, nextval('emp_seq') FROM emp"), "1|500");
}
