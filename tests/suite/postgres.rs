//! What is particular to PostgreSQL: logging in, privileges, slots and publications.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Home, Outcome, Running, SERVER};
use crate::server::{PASSWORD, Server, output, psql, wait_until};

const FILLED: &str = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a');";

/// The statements that `check` printed for one side.
fn script(outcome: &Outcome, side: &str) -> String {
    outcome
        .text
        .split(&format!("-- On the {side}:\n"))
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap()
        .to_owned()
}

/// Logs in as a new role that has no rights at all.
fn become_stranger(database: &mut Database) {
    database.as_superuser(&format!("CREATE ROLE {}_user LOGIN PASSWORD '{PASSWORD}'", database.name));
    database.url = SERVER.url(&format!("{}_user", database.name), &database.name);
}

#[test]
fn logins_follow_the_variables_the_password_file_and_sslmode() {
    let (database, home) = (Database::new(Postgres), Home::new());
    let detach = |url: &str, variables: &[(&str, &str)]| {
        Running::start(
            home.command("trailgate", &["detach", url])
                .env_remove("PGPASSWORD")
                .envs(variables.iter().copied()),
        )
        .finish()
    };
    let (url, port, socket) = (&database.url, SERVER.port.to_string(), SERVER.directory.to_str().unwrap());
    detach(url, &[]).exits(2).says("the server asks for a password");
    detach(url, &[("PGPASSWORD", "wrong")])
        .exits(2)
        .says("password authentication failed")
        .says("hint: correct");
    std::fs::write(home.path(".pgpass"), format!("*:{port}:*:app:{PASSWORD}\n")).unwrap();
    std::fs::set_permissions(home.path(".pgpass"), std::fs::Permissions::from_mode(0o600)).unwrap();
    detach(
        "postgresql://",
        &[("PGHOST", socket), ("PGPORT", &port), ("PGUSER", "app"), ("PGDATABASE", &database.name)],
    )
    .exits(0);
    detach(&format!("{url}_absent"), &[]).exits(2).says("does not exist").says("hint: correct the name");

    let root = format!("sslrootcert={socket}/data/server.crt");
    detach(&format!("{url}?sslmode=disable"), &[]).exits(0);
    detach(&format!("{url}?sslmode=require&channel_binding=require"), &[]).exits(0);
    detach(&format!("{url}?sslmode=verify-ca&{root}"), &[]).exits(0);
    detach(&format!("{url}?sslmode=verify-full&{root}&host=localhost"), &[]).exits(0);
    detach(&format!("{url}?sslmode=verify-full&{root}"), &[]).exits(2).says("TLS failed");
    detach(&format!("{url}?sslmode=verify-full&host=localhost"), &[]).exits(2).says("TLS failed");
}

#[test]
fn a_server_without_logical_decoding_is_refused_with_the_fix_but_can_be_read_once() {
    let (server, home) = (Server::start("wal_level = replica"), Home::new());
    let url = server.url("postgres", "postgres");
    output(&mut psql(&url), FILLED);
    home.trailgate(&["check", &url, "sqlite:copy.db"]).exits(1).says("ALTER SYSTEM SET wal_level = logical;");
    home.trailgate(&["replicate", &url, "sqlite:copy.db", "--fix"]).exits(2).says("wal_level is replica");
    home.trailgate(&["check", &format!("{url}?sslmode=require"), "sqlite:copy.db"])
        .exits(1)
        .says("does not offer TLS");
    home.run("extract", &format!("SOURCEISTABLE\nSOURCEDB '{url}'\nEXTFILE x\nTABLE t;"))
        .exits(0)
        .says("1 row, with no position");
    drop(server);
    home.trailgate(&["replicate", &url, "sqlite:copy.db"]).exits(2).says("that the server is running");
}

#[test]
fn the_script_that_check_prints_makes_a_role_ready_with_the_dbas_publication() {
    let mut copy = Copy::new(
        Postgres,
        Postgres,
        &format!("CREATE SCHEMA hr; SET search_path = hr; {FILLED} CREATE TABLE bag (n int)"),
    );
    [&mut copy.source, &mut copy.target].into_iter().for_each(become_stranger);
    let options = ["--publication", "Theirs"];
    copy.run("replicate", &["--fix"]).exits(2).says("lacks the REPLICATION attribute").says("--publication");
    let outcome =
        copy.run("check", &options).exits(1).says("may not read hr.t").says("may not create the schema hr");
    copy.source.as_superuser(&script(&outcome, "source"));
    copy.target.as_superuser(&script(&outcome, "target"));
    copy.run("check", &options).exits(0);
    copy.run("replicate", &["--once", "--publication", "Theirs"]).exits(0);
    copy.source.as_superuser("INSERT INTO hr.bag VALUES (1); UPDATE hr.t SET v = 'b'");
    copy.run("replicate", &["--once", "--publication", "Theirs"]).exits(0).says("applied 2 changes");
    copy.run("verify", &[]).exits(0);
    copy.home.trailgate(&["detach", &copy.source.url]).exits(0);
    assert_eq!(copy.source.sql("SELECT pubname FROM pg_publication"), "Theirs");
}

#[test]
fn a_keyless_table_is_published_only_after_fix_and_detach_restores_it() {
    let copy = Copy::new(Postgres, Sqlite, "CREATE TABLE bag (n int); INSERT INTO bag VALUES (1)");
    let traces = "SELECT relreplident, (SELECT count(*) FROM pg_publication), (SELECT count(*) FROM pg_replication_slots WHERE database = current_database())
                  FROM pg_class WHERE relname = 'bag'";
    copy.run("replicate", &["--once"])
        .exits(2)
        .says("ALTER TABLE public.bag REPLICA IDENTITY FULL;")
        .says("add --fix");
    copy.capture("TABLE bag;").exits(2).says("REPLICA IDENTITY FULL");
    assert_eq!(copy.source.sql(&format!("UPDATE bag SET n = 2; {traces}")), "d|0|0");
    copy.run("check", &["--fix"]).exits(0).says("has no key");
    copy.run("replicate", &["--once"]).exits(0);
    Home::new().trailgate(&["detach", &copy.source.url]).exits(0).says("back to REPLICA IDENTITY DEFAULT");
    assert_eq!(copy.source.sql(traces), "d|0|0");
}

#[test]
fn row_security_and_unlogged_tables_never_shorten_a_copy_silently() {
    let secured = "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE UNLOGGED TABLE u (id int PRIMARY KEY)";
    let copy = Copy::new(Postgres, Sqlite, &format!("{FILLED} {secured}"));
    copy.run("check", &[]).exits(1).says("row security").says("ALTER TABLE public.u SET LOGGED");
    copy.home
        .run("extract", &format!("SOURCEISTABLE\nSOURCEDB '{}'\nEXTFILE x\nTABLE t;", copy.source.url))
        .exits(2)
        .says("row-level security");
}

#[test]
fn target_triggers_and_cascades_do_not_act_a_second_time() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE audit (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE);
                  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.id); RETURN NEW; END';
                  CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();";
    let mut copy = Copy::new(
        Postgres,
        Postgres,
        &format!("{schema} INSERT INTO t VALUES (1); CREATE TABLE made (id int PRIMARY KEY REFERENCES t)"),
    );
    copy.target.sql(schema);
    become_stranger(&mut copy.target);
    copy.target.as_superuser(&format!("GRANT app TO {}_user", copy.target.name));
    let outcome =
        copy.run("check", &[]).exits(1).says("trigger note").says("the cascade of foreign key audit_id_fkey");
    copy.target.as_superuser(&script(&outcome, "target"));
    copy.source.sql("CREATE TABLE made_child (id int PRIMARY KEY REFERENCES made ON DELETE CASCADE)");
    copy.sync();
    copy.source.sql("INSERT INTO t VALUES (2); DELETE FROM t WHERE id = 1; INSERT INTO made VALUES (2); INSERT INTO made_child VALUES (2); DELETE FROM made");
    copy.sync();
    assert_eq!(copy.target.rows("audit"), ["2"]);
    assert_eq!(
        copy.target.sql("SELECT count(*) FROM pg_constraint WHERE conname = 'made_child_id_fkey'"),
        "1"
    );
}

#[test]
fn triggers_that_are_allowed_to_fire_see_every_change_in_order() {
    let copy = Copy::new(Postgres, Postgres, "CREATE TABLE t (id int PRIMARY KEY, v text)");
    copy.target.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE seen (n serial, what text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen (what) VALUES (concat(TG_OP, NEW.v)); RETURN NULL; END';
         CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()",
    );
    copy.capture("TABLE t;").exits(0);
    copy.source
        .sql("INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = 'b'; UPDATE t SET v = 'c'; DELETE FROM t");
    copy.capture("TABLE t;").exits(0);
    copy.apply("MAP t, TARGET t;").exits(2).says("trigger note would act a second time");
    copy.apply("DBOPTIONS NOSUPPRESSTRIGGERS\nMAP t, TARGET t;").exits(0);
    assert_eq!(
        copy.target.sql("SELECT string_agg(what, ' ' ORDER BY n) FROM seen"),
        "INSERTa UPDATEb UPDATEc DELETE"
    );
}

#[test]
fn a_dropped_or_recreated_slot_is_refused_as_a_gap() {
    let copy = Copy::new(Postgres, Sqlite, FILLED);
    copy.capture("TABLE t;").exits(0);
    let slot =
        copy.source.sql("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
    copy.source.sql(&format!("SELECT pg_drop_replication_slot('{slot}'); DELETE FROM t"));
    copy.capture("TABLE t;").exits(2).says("is gone, so changes would be lost");
    copy.source.sql(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    copy.capture("TABLE t;").exits(2).says("the trail ends at");
}

#[test]
fn text_is_decoded_by_the_databases_own_encoding_and_refused_where_it_has_no_place() {
    let in_latin1 = |database: &Database| {
        let name = &database.name;
        let recreate = format!(
            "DROP DATABASE {name}; CREATE DATABASE {name} OWNER app TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'"
        );
        output(&mut psql(&SERVER.url("postgres", "postgres")), &recreate);
    };
    let (from_latin1, into_latin1) = (Copy::new(Postgres, Sqlite, ""), Copy::new(Sqlite, Postgres, FILLED));
    [&from_latin1.source, &into_latin1.target].into_iter().for_each(in_latin1);
    from_latin1.source.sql(FILLED);
    for copy in [&from_latin1, &into_latin1] {
        for row in ["2, 'loaded é'", "3, 'streamed ß'"] {
            copy.source.sql(&format!("INSERT INTO t VALUES ({row});"));
            copy.sync();
        }
        assert_eq!(copy.target.rows("t"), ["1|a", "2|loaded é", "3|streamed ß"]);
    }
    into_latin1.source.sql("INSERT INTO t VALUES (4, 'ż');");
    into_latin1.run("replicate", &["--once"]).exits(2).says("(id = 4)").says("LATIN1");
}

#[test]
fn an_idle_slot_keeps_advancing() {
    let copy = Copy::new(Postgres, Sqlite, FILLED);
    let mut run = copy.start("replicate", &[]);
    run.wait_for("Streaming");
    let place = Database::with(Postgres, FILLED).sql("SELECT pg_current_wal_lsn()");
    copy.source.wait_for(&format!("SELECT confirmed_flush_lsn >= '{place}' FROM pg_replication_slots WHERE database = current_database()"), "t");
    run.assert_alive();
}

#[test]
fn a_table_rewritten_after_the_snapshot_was_taken_is_not_read_as_empty() {
    let copy = Copy::new(
        Postgres,
        Sqlite,
        &format!("{FILLED} CREATE TABLE a_first AS SELECT generate_series(1, 1500000) AS n"),
    );
    let mut extract = copy.home.start(
        "extract",
        &format!("SOURCEISTABLE\nSOURCEDB '{}'\nEXTFILE x\nTABLE public.*;", copy.source.url),
    );
    wait_until("the snapshot is taken", Duration::from_millis(1), || copy.home.path("x").exists());
    let signal = |name: &str| {
        output(
            std::process::Command::new("sh").args(["-c", &format!("kill -{name} {}", extract.child.id())]),
            "",
        )
    };
    signal("STOP");
    copy.source.sql("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (2, 'b')");
    signal("CONT");
    extract.assert_alive();
    extract.finish().exits(0).says("public.t: 2 rows");
}
