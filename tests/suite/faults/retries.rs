//! What passes by itself is waited out, visibly, and with no operator.

use std::time::Duration;

use super::client::Client;
use super::full_disk::Disk;
use super::relay::Relay;
use super::{TABLE, setting};
use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Home, Running, SERVER};
use crate::server::{Server, free_port, output, wait_until};

const ROW: &str = "INSERT INTO t VALUES (1, 'a');";

fn streaming(copy: &Copy) -> Running {
    let mut run = copy.start("replicate", &["--name", "k"]);
    run.wait_for("Streaming");
    run
}

#[test]
fn a_deadlock_on_the_target_is_retried() {
    let copy = Copy::new(Sqlite, Postgres, &[TABLE, ROW].concat());
    let mut run = streaming(&copy);
    let (mut gate, mut rival) =
        (Client::of(&copy.target.url), Client::of(&SERVER.url("postgres", &copy.target.name)));
    let waiting = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()";
    copy.source.sql("UPDATE t SET v = 'b';");
    copy.target.wait_for("SELECT v FROM t", "b");
    // The gate holds the replicat back until the rival waits, so that it is the replicat that closes the circle.
    gate.run("BEGIN; UPDATE t SET v = v");
    rival.run("SET deadlock_timeout = '1h'; BEGIN; LOCK trailgate.checkpoint IN SHARE MODE");
    copy.source.sql("UPDATE t SET v = 'c';");
    copy.target.wait_for(waiting, "1");
    std::thread::scope(|scope| {
        scope.spawn(|| rival.run("LOCK t IN SHARE MODE; COMMIT"));
        copy.target.wait_for(waiting, "2");
        gate.run("ROLLBACK");
    });
    run.wait_for("deadlock detected");
    copy.target.wait_for("SELECT v FROM t", "c");
    run.interrupt().exits(0).says("trying again");
}

#[test]
fn a_busy_sqlite_file_is_waited_for_in_plain_sight_and_holds_up_no_stop() {
    let copy = Copy::new(Sqlite, Sqlite, TABLE);
    let mut run = streaming(&copy);
    let mut holders = [&copy.source, &copy.target].map(|database| Client::of(&database.url));
    holders[0].run("BEGIN EXCLUSIVE");
    copy.home.wait_for("INFO k_ext", "waiting for a lock that another program holds");
    holders[1].run("BEGIN IMMEDIATE");
    holders[0].run(&format!("{ROW} COMMIT"));
    copy.home.wait_for("INFO k_rep", "waiting for a lock that another program holds");
    holders[1].run("COMMIT");
    copy.target.wait_for("SELECT count(*) FROM t;", "1");
    wait_until("nothing waits", Duration::from_millis(50), || {
        !copy.home.ggsci("INFO ALL").text.contains("waiting")
    });

    holders[1].run("BEGIN IMMEDIATE");
    copy.source.sql("DELETE FROM t;");
    copy.home.wait_for("INFO k_rep", "waiting for a lock");
    run.assert_alive();
    run.interrupt().exits(0).says("warning: waiting for a lock");
}

#[test]
fn a_full_disk_is_waited_out_and_its_messages_are_written_afterwards() {
    let (copy, disk) = (Copy::new(Postgres, Sqlite, TABLE), Disk::new());
    let mut command =
        copy.home.command("trailgate", &["replicate", &copy.source.url, &copy.target.url, "--name", "k"]);
    let mut run = Running::start(disk.under(&mut command));
    run.wait_for("Streaming");
    copy.source.sql("INSERT INTO t VALUES (0, '')");
    copy.target.wait_for("SELECT count(*) FROM t;", "1");
    // Their last blocks are full too.
    for log in ["ggserr.log", "dirrpt/K_EXT.rpt"] {
        let file = std::fs::File::options().write(true).open(copy.home.path(log)).unwrap();
        file.set_len(1 << 16).unwrap();
    }
    disk.fill();
    copy.source.sql("INSERT INTO t VALUES (1, repeat('x', 100000))");
    copy.home.wait_for("INFO k_ext", "No space left on device");
    assert!(!copy.home.read("ggserr.log").contains("No space left"));
    disk.make_room();
    copy.target.wait_for("SELECT sum(length(v)) FROM t;", "100000");
    copy.home.wait_for("VIEW GGSEVT", "No space left");
    copy.home.wait_for("VIEW REPORT k_ext", "No space left");
    run.interrupt().exits(0);
}

#[test]
fn a_target_whose_disk_is_full_is_waited_for() {
    let (server, disk) = (Server::start("fsync = off"), Disk::new());
    output(disk.under(&mut server.control("restart")), "");
    let mut copy = Copy::new(Sqlite, Sqlite, TABLE);
    copy.capture("TABLE t;").exits(0);
    for (engine, cause) in [(Sqlite, "database or disk is full"), (Postgres, "could not extend file")] {
        if engine == Postgres {
            (copy.target.engine, copy.target.url) = (engine, server.url("postgres", "postgres"));
        }
        copy.target.sql(TABLE);
        copy.apply("MAP t, TARGET t;").exits(0);
        let text =
            format!("REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL dirdat/ea\nMAP t, TARGET t;", copy.target.url);
        copy.home.parameters("ra", &text);
        let mut run =
            Running::start(disk.under(&mut copy.home.command("replicat", &["paramfile", "dirprm/ra.prm"])));
        copy.home.wait_for("STATUS ra", "RUNNING");
        disk.fill();
        copy.source.sql("INSERT INTO t (v) VALUES (hex(randomblob(200000)));");
        copy.capture("TABLE t;").exits(0);
        run.wait_for(cause);
        disk.make_room();
        copy.home.ggsci("WAIT ra");
        run.interrupt().exits(0).says("trying again");
        copy.assert_same("t");
    }
}

#[test]
fn a_manager_starts_on_a_full_disk() {
    let (home, disk) = (Home::new(), Disk::new());
    home.parameters("mgr", &format!("PORT {}", free_port()));
    home.ggsci("START MANAGER\nSTOP MANAGER");
    disk.fill();
    let mut manager = Running::start(disk.under(&mut home.command("manager", &[])));
    manager.wait_for("listening on");
    home.wait_for("INFO MANAGER", "as process");
}

/// The relay keeps the old sessions alive, with the slot and the locks that they hold.
#[test]
fn a_silent_network_is_noticed_and_a_slow_statement_is_not_taken_for_one() {
    let (mut copy, relay) = (Copy::new(Postgres, Postgres, &[TABLE, ROW].concat()), Relay::to(SERVER.port));
    let direct = [&mut copy.source, &mut copy.target].map(|database| {
        let rerouted = relay.reroute(&database.url) + "?connect_timeout=2";
        std::mem::replace(&mut database.url, rerouted)
    });
    let mut run = streaming(&copy);
    [copy.source.url, copy.target.url] = direct;
    let mut gate = Client::of(&copy.target.url);
    gate.run("BEGIN; UPDATE t SET v = v");
    copy.source.sql("UPDATE t SET v = 'b'");
    run.wait_for("waiting for a lock that another session holds");
    std::thread::sleep(Duration::from_secs(3));
    assert!(!copy.home.read("dirrpt/K_REP.rpt").contains("gone silent"));
    relay.silence();
    gate.run("ROLLBACK");
    copy.source.sql("INSERT INTO t VALUES (2, 'c')");
    copy.target.wait_for("SELECT string_agg(v, '' ORDER BY id) FROM t", "bc");
    run.interrupt().exits(0).says("trying again");
}

/// `STRIDE=1` tries every request.
#[test]
fn replicate_outlasts_a_lost_reply_at_any_of_its_steps() {
    let (relay, stride) = (Relay::to(SERVER.port), setting("STRIDE").unwrap_or(37));
    let tables =
        format!("{TABLE} {ROW} CREATE TABLE c (id int PRIMARY KEY REFERENCES t); INSERT INTO c VALUES (1)");
    let mut outlasted = 0;
    for spared in (0..).step_by(stride as usize) {
        let copy = Copy::new(Postgres, Postgres, &tables);
        relay.lose_reply_to(b"", spared);
        let [source, target] = [&copy.source, &copy.target].map(|database| relay.reroute(&database.url));
        let outcome = copy.home.trailgate(&["replicate", &source, &target, "--once", "--name", "k"]);
        if copy.home.path("dirdat/k").exists() {
            outlasted += u32::from(outcome.exits(0).text.contains("trying again"));
            ["t", "c"].iter().for_each(|table| copy.assert_same(table));
            copy.home.trailgate(&["detach", &copy.source.url, "--name", "k"]).exits(0);
        } else {
            outcome.exits(2).says("the connection to PostgreSQL was lost");
        }
        if relay.is_trap_set() {
            break;
        }
    }
    assert!(outlasted >= 3, "{outlasted}");
}
