//! A source or a target that is not the one it was.

use std::process::Command;

use super::{TABLE, copy_from};
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Outcome, SERVER, signal};
use crate::server::{Server, as_owner_of, output, psql};

const RESTORED: &str = "the source was restored or failed over to an earlier state";

/// Runs shell commands on the server's files while it is down.
fn offline(server: &Server, commands: &str) {
    output(server.control("stop").args(["-m", "immediate"]), "");
    output(as_owner_of(&server.directory, Command::new("sh")).args(["-ec", commands]), "");
    output(&mut server.control("start"), "");
}

/// A copy that is in step, and a backup of its source's files, slot and all.
fn backed_up() -> (Server, Copy) {
    let server = Server::start("wal_level = logical\nfsync = off");
    let copy =
        copy_from(&server, &format!("{TABLE} CREATE TABLE other (n int); INSERT INTO t VALUES (1, 'a')"));
    replicate(&copy).exits(0);
    offline(&server, "cp -a data backup");
    (server, copy)
}

fn replicate(copy: &Copy) -> Outcome {
    copy.run("replicate", &["--once", "--tables", "public.t"])
}

const RESTORE: &str = "rm -r data; cp -a backup data";
const AS_STANDBY: &str = "touch data/standby.signal";
const WRITE_PAST: &str = "INSERT INTO other SELECT generate_series(1, 20000)";

fn promote(server: &Server, copy: &Copy) {
    output(&mut server.control("promote"), "");
    assert_eq!(copy.source.sql("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)"), "00000002");
}

#[test]
fn a_source_restored_from_its_files_is_refused_even_once_it_has_written_past_the_trail() {
    let (server, copy) = backed_up();
    copy.source.sql(&format!("INSERT INTO t VALUES (2, 'lost'); {WRITE_PAST}"));
    replicate(&copy).exits(0);
    offline(&server, RESTORE);
    replicate(&copy).exits(2).says(RESTORED).says("but the log at");
    copy.source.sql(&[WRITE_PAST; 2].join(";"));
    replicate(&copy).exits(2).says(RESTORED).says("is not what the trail holds");

    offline(&server, &format!("{RESTORE}; {AS_STANDBY}"));
    promote(&server, &copy);
    copy.source.sql(&format!("INSERT INTO t VALUES (2, 'kept'); {WRITE_PAST}; {WRITE_PAST}"));
    replicate(&copy).exits(2).says(RESTORED);

    // A base backup has no slots, and neither has a standby.
    offline(&server, "rm -r data/pg_replslot/*");
    replicate(&copy).exits(2).says("is gone, so changes would be lost");
    assert_eq!(copy.target.rows("t"), ["1|a", "2|lost"]);
    copy.home.trailgate(&["detach", &copy.source.url]).exits(0);
    copy.run("replicate", &["--once", "--tables", "public.t", "--replace"]).exits(0);
    assert_eq!(copy.target.rows("t"), ["1|a", "2|kept"]);
}

#[test]
fn a_restored_source_is_followed_only_if_no_change_of_ours_was_lost_or_would_be_missed() {
    let (server, copy) = backed_up();
    copy.source.sql(WRITE_PAST);
    replicate(&copy).exits(0);
    offline(&server, RESTORE);
    copy.source.sql(&format!("INSERT INTO t VALUES (2, 'below the position'); {WRITE_PAST}; {WRITE_PAST}"));
    replicate(&copy).exits(2).says(RESTORED);

    offline(&server, RESTORE);
    copy.source.sql(&format!("{WRITE_PAST}; {WRITE_PAST}; INSERT INTO t VALUES (3, 'past it')"));
    replicate(&copy).exits(0);
    // A failover that loses nothing, to a slot that is behind.
    offline(&server, &format!("rm -r data/pg_replslot; cp -a backup/pg_replslot data; {AS_STANDBY}"));
    promote(&server, &copy);
    copy.source.sql("INSERT INTO t VALUES (4, 'on a new timeline')");
    replicate(&copy).exits(0);
    copy.assert_same("t");
}

#[test]
fn another_database_under_the_sources_name_is_refused() {
    let copy = Copy::new(Postgres, Sqlite, &format!("{TABLE} INSERT INTO t VALUES (1, 'a')"));
    let mut run = copy.start("replicate", &[]);
    run.wait_for("Streaming");
    let (name, id) = (&copy.source.name, run.child.id().into());
    signal("STOP", id);
    let swap = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}';
         ALTER DATABASE {name} RENAME TO {name}_old; CREATE DATABASE {name} OWNER app TEMPLATE {name}_old"
    );
    output(&mut psql(&SERVER.url("postgres", "postgres")), &swap);
    signal("CONT", id);
    run.finish().exits(2).says("but the source is now");
    copy.run("replicate", &["--once"]).exits(2);
    assert_eq!(copy.target.rows("t"), ["1|a"]);
}

#[test]
fn a_slot_that_is_dropped_or_made_again_under_a_running_copy_stops_it() {
    let copy = Copy::new(Postgres, Sqlite, TABLE);
    let mut run = copy.start("replicate", &[]);
    run.wait_for("Streaming");
    let (slots, id) =
        ("FROM pg_replication_slots WHERE database = current_database()", run.child.id().into());
    signal("STOP", id);
    let slot = copy.source.sql(&format!("SELECT slot_name {slots}"));
    copy.source.sql(&format!("SELECT pg_terminate_backend(active_pid) {slots}"));
    copy.source.wait_for(&format!("SELECT active {slots}"), "f");
    copy.source
        .sql(&format!("SELECT pg_drop_replication_slot('{slot}'); INSERT INTO t VALUES (1, 'in the gap')"));
    let start =
        copy.source.sql(&format!("SELECT lsn FROM pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    signal("CONT", id);
    run.finish().exits(2).says("the trail ends at ").says(&format!("holds {start} to"));
}

/// By moving a backup over the file, or by SQLite's own `.restore`.
fn restore(database: &Database, is_in_place: bool) {
    let path = database.path();
    if is_in_place {
        database.sql(&format!(".restore {path}.backup"));
    } else {
        ["-wal", "-shm"].iter().for_each(|suffix| drop(std::fs::remove_file(format!("{path}{suffix}"))));
        std::fs::rename(format!("{path}.backup"), path).unwrap();
    }
}

#[test]
fn a_sqlite_file_that_is_restored_under_a_running_copy_is_noticed() {
    for (is_source, is_in_place) in [(true, true), (true, false), (false, true), (false, false)] {
        let copy = Copy::new(Sqlite, Sqlite, TABLE);
        let (mut run, database) =
            (copy.start("replicate", &[]), if is_source { &copy.source } else { &copy.target });
        run.wait_for("Streaming");
        for id in 1..=2 {
            database.sql(&format!(".backup {}.backup", database.path()));
            copy.source.sql(&format!("INSERT INTO t VALUES ({id}, 'before');"));
            copy.target.wait_for("SELECT count(*) FROM t;", &id.to_string());
        }
        restore(database, is_in_place);
        copy.source.sql("INSERT INTO t VALUES (3, 'after');");
        match (is_source, is_in_place) {
            (true, _) => drop(run.finish().exits(2).says("restored")),
            (false, true) => {
                run.finish().exits(2).says("has changed the checkpoint");
                copy.sync().says("the target has gone back");
            }
            (false, false) => {
                copy.target.wait_for("SELECT count(*) FROM t;", "3");
                run.interrupt().exits(0).says("the target has gone back");
            }
        }
    }
}

#[test]
fn a_target_table_that_a_crash_would_empty_is_refused() {
    let copy = Copy::new(Sqlite, Postgres, TABLE);
    copy.target.sql(&TABLE.replace("TABLE", "UNLOGGED TABLE"));
    copy.run("replicate", &["--once"]).exits(2).says("is unlogged").says("SET LOGGED");
}

#[test]
fn a_restored_target_catches_up_from_the_trail_or_is_refused_if_that_is_purged() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(Sqlite, engine, TABLE);
        // With no key, a change that came twice would show.
        copy.target.sql("CREATE TABLE t (id INTEGER, v TEXT);");
        let pass = |id: u32| {
            copy.source.sql(&format!("INSERT INTO t VALUES ({id}, 'v');"));
            copy.capture("TABLE t;").exits(0);
            copy.apply("MAP t, TARGET t;").exits(0);
        };
        let duplicate = |from: &str, to: &str| {
            let name = &copy.target.name;
            match engine {
                crate::harness::Engine::MySql => unreachable!("its restores have tests of their own"),
                Sqlite => drop(
                    std::fs::copy(
                        format!("{}{from}", copy.target.path()),
                        format!("{}{to}", copy.target.path()),
                    )
                    .unwrap(),
                ),
                Postgres => drop(output(
                    &mut psql(&SERVER.url("postgres", "postgres")),
                    &format!(
                        "DROP DATABASE IF EXISTS {name}{to}; CREATE DATABASE {name}{to} OWNER app TEMPLATE {name}{from}"
                    ),
                )),
            }
        };
        copy.capture("TABLE t;").exits(0);
        pass(1);
        duplicate("", "_backup");
        (2..=3).for_each(pass);
        duplicate("_backup", "");
        copy.apply("MAP t, TARGET t;")
            .exits(0)
            .says("the target has gone back from position")
            .says("inserts 2");
        copy.assert_same("t");

        duplicate("_backup", "");
        (0..2).for_each(|file| {
            std::fs::remove_file(copy.home.path(&format!("dirdat/ea00000000{file}"))).unwrap()
        });
        for _ in 0..2 {
            copy.apply("MAP t, TARGET t;").exits(2).says("has been purged").says("restore a later backup");
        }
    }
}
