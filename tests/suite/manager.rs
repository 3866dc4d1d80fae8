//! The manager: starting and restarting groups, purging, and reporting lag.

use std::net::TcpListener;

use crate::ggsci::Stream;
use crate::harness::{Home, Running, signal};
use crate::server::free_port;

#[test]
fn groups_outlive_the_manager_and_their_status_is_always_true() {
    let Stream { home, source, target } = &Stream::added("");
    home.parameters("mgr", "AUTOSTART ER *");
    let mut foreground = Running::start(&mut home.command("manager", &[]));
    foreground.wait_for("started REPLICAT RA");
    home.wait_for("STATUS ea", "RUNNING");
    home.wait_for("INFO MANAGER", "RUNNING");
    home.ggsci("INFO ALL").shows("MANAGER RUNNING EXTRACT RUNNING EA").shows("REPLICAT RUNNING RA");
    home.ggsci_fails("START MANAGER").says("already running");
    signal("TERM", foreground.child.id().into());
    foreground.finish().exits(0);

    let replicat = home.process_id("ra");
    home.ggsci("INFO ALL\nSTART MANAGER").shows("MANAGER STOPPED EXTRACT RUNNING EA");
    home.crash("mgr");
    source.sql("INSERT INTO t VALUES (1, 'with no manager')");
    home.ggsci("WAIT ra\nSTART MANAGER\nSEND MANAGER CHILDSTATUS")
        .says(&format!("REPLICAT RA is process {replicat}"));
    assert_eq!(target.rows("t"), ["1|with no manager"]);

    home.crash("ea");
    home.ggsci("STOP ra\nSTOP MANAGER!\nINFO ALL")
        .shows("EXTRACT ABENDED EA")
        .says("was killed")
        .shows("REPLICAT STOPPED RA");
    // A power loss may leave a status half written.
    home.write("dirchk/EA.sts", &home.read("dirchk/EA.sts")[..20]);
    home.ggsci("STATUS ea").says("ABENDED");
    home.ggsci_fails("KILL ea").says("is not running");
    home.ggsci("START ea");
}

#[test]
fn autorestart_revives_a_crash_but_not_a_kill_and_gives_up_in_the_end() {
    let Stream { home, source, target } = &Stream::added("");
    home.parameters("mgr", "AUTORESTART ER *, RETRIES 1, WAITSECONDS 0");
    home.ggsci("START MANAGER\nSTART *");
    signal("KILL", home.process_id("ea"));
    source.sql("INSERT INTO t VALUES (1, 'a')");
    target.wait_for("SELECT count(*) FROM t;", "1");
    target.sql("INSERT INTO t VALUES (2, 'in the way');");
    source.sql("INSERT INTO t VALUES (2, 'b')");
    home.ggsci("WAIT ea\nKILL ea");
    home.wait_for("VIEW GGSEVT", "REPLICAT RA stays abended after 2 restarts");
    home.ggsci("INFO ALL").says("it was ended with KILL").says("(id = 2)");
}

#[test]
fn purging_never_takes_a_file_that_a_reader_needs() {
    let Stream { home, source, target } = &Stream::added("");
    let files =
        || (0..9).filter(|number| home.path(&format!("dirdat/ea{number:09}")).exists()).collect::<Vec<_>>();
    home.parameters("pa", "EXTRACT pa\nEXTTRAIL dirdat/pa\nTABLE t;");
    home.ggsci("ADD EXTRACT pa, EXTTRAILSOURCE dirdat/ea");
    for id in 0..4 {
        source.sql(&format!("INSERT INTO t VALUES ({id}, 'v')"));
        let readers = if id == 1 { "START ra\nWAIT ra\nSTOP ra" } else { "" };
        home.ggsci(&format!("START ea\nWAIT ea\n{readers}\nSTOP ea"));
    }
    let newest = *files().last().unwrap();
    home.parameters("mgr", "PURGEOLDEXTRACTS ./dirdat/*, USECHECKPOINTS\nCHECKSECONDS 1");
    home.ggsci("START MANAGER\nSEND MANAGER GETPURGEOLDEXTRACTS")
        .says("ea000000000 and later are kept, as EXTRACT PA needs it");
    home.ggsci("START pa\nWAIT pa\nSEND pa, ROLLOVER\nWAIT pa\nSTOP pa");
    home.wait_for("VIEW GGSEVT", &format!("ea{:09}", newest - 3));
    home.ggsci("SEND MANAGER GETPURGEOLDEXTRACTS").says("as REPLICAT RA needs it");
    assert_eq!(files(), [newest - 2, newest - 1, newest]);
    home.ggsci("START ra\nWAIT ra\nSTOP ra");
    assert_eq!(target.rows("t").len(), 4);
    home.wait_for("VIEW GGSEVT", &format!("ea{:09}", newest - 1));
    assert_eq!(files(), [newest]);
    home.ggsci("SEND MANAGER GETPURGEOLDEXTRACTS")
        .says("pa000000000 and later are kept, as no group reads this trail");
}

#[test]
fn a_stuck_replicats_lag_grows_and_is_reported_as_critical() {
    let Stream { home, source, target } = &Stream::added("");
    home.parameters("mgr", "LAGREPORTSECONDS 1\nLAGINFOSECONDS 0\nLAGCRITICALSECONDS 1");
    home.ggsci("START MANAGER\nSTART *\nWAIT ra");
    home.wait_for("VIEW GGSEVT", "the lag of EXTRACT EA is 00:00:00");
    let blocker = rusqlite::Connection::open(target.path()).unwrap();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    source.sql("INSERT INTO t VALUES (1, 'a')");
    home.ggsci_fails("WAIT ra, TIMEOUT 1").says("the TIMEOUT has passed");
    home.wait_for("VIEW GGSEVT", "which is critical");
    drop(blocker);
    home.ggsci("WAIT ra");
    home.wait_for("LAG ra", "At EOF");
}

#[test]
fn a_taken_port_and_a_bad_file_are_refused_with_their_cause() {
    let (home, port) = (Home::new(), free_port());
    home.parameters("mgr", "PROT 7809");
    home.ggsci_fails("START MANAGER").says("did you mean PORT?");
    home.parameters("mgr", &format!("PORT {port}"));
    let other = TcpListener::bind(("127.0.0.1", port)).unwrap();
    home.ggsci_fails("START MANAGER").says(&format!("cannot listen on port {port}")).says("set another PORT");
    home.ggsci("INFO MANAGER").says("ABENDED").says("cannot listen");
    drop(other);
    home.ggsci("START MANAGER\nINFO MGR").says(&format!("It has port {port} on 127.0.0.1."));
}

#[test]
fn a_schedule_repeats_a_chain_of_tasks_whose_runs_never_overlap() {
    let Stream { home, source, target } = &Stream::added("");
    home.parameters("eload", &format!("SOURCEDB '{}'\nEXTFILE dirdat/load\nTABLE t;", source.url));
    home.parameters(
        "rload",
        &format!("TARGETDB '{}'\nEXTFILE dirdat/load\nLOADMODE REPLACE\nMAP t, TARGET t;", target.url),
    );
    home.parameters("mgr", "SCHEDULE eload, EVERY 1 SECONDS, THEN rload");
    home.ggsci("ADD EXTRACT eload, SOURCEISTABLE\nSTART MANAGER");
    home.wait_for("VIEW GGSEVT", "SCHEDULE names RLOAD, which has not been added");
    let blocker = rusqlite::Connection::open(target.path()).unwrap();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.ggsci("ADD REPLICAT rload, SPECIALRUN");
    home.wait_for("VIEW GGSEVT", "RLOAD: started");
    source.sql("INSERT INTO t VALUES (1, 'a')");
    home.ggsci_fails("WAIT rload, TIMEOUT 2");
    assert_eq!(home.ggsci("VIEW GGSEVT").text.matches("ELOAD: started").count(), 1);
    drop(blocker);
    target.wait_for("SELECT v FROM t;", "a");
    source.sql("UPDATE t SET v = 'b'");
    target.wait_for("SELECT v FROM t;", "b");
}
