//! `trailgate lint`.

use crate::harness::{Home, shared};

#[test]
fn lint_works_out_each_role_and_reports_refusals_and_notices_by_line() {
    let home = Home::new();
    home.write(
        "other/dirprm/e.prm",
        "\u{feff}extract e\r\n\tuseridalias a\r\nOBEY common.inc\r\nexttrail ./dirdat/ea\r\ntable pdb.hr.*;",
    );
    home.write("other/common.inc", "-- shared\nTranLogOptions IntegratedParams (max_sga_size 256)");
    home.write("p.prm", "EXTRACT p\nRMTHOST h, MGRPORT 7809\nRMTTRAIL dirdat/rt\nTABLE hr.*;");
    home.write("mgr.prm", "PORT 7809");
    home.write("r.prm", "REPLICAT r\nUSERID u PASSWORD hunter2\nDBOPTIONS SETTAG 01\nSEQUENCE hr.*;\nMAP hr.*, TARGET hr.*, RESOLVECONFLICT (x);");
    home.trailgate(&["lint", "other/dirprm/e.prm", "p.prm", "mgr.prm"])
        .exits(0)
        .says("e.prm: an extract's parameters, clean\n  note: common.inc:2: INTEGRATEDPARAMS has no effect")
        .says("a pump's parameters, clean")
        .says("the manager's parameters, clean");
    let refused = home
        .trailgate(&["lint", "r.prm", "absent.prm"])
        .exits(1)
        .omits("hunter2")
        .says("0 files clean, 2 refused");
    refused
        .says("r.prm:3:11")
        .says("does not have SETTAG")
        .says("does not have SEQUENCE")
        .says("does not have RESOLVECONFLICT");
}

#[test]
fn linting_a_script_runs_none_of_it() {
    let home = Home::new();
    let touched = home.path("touched").display().to_string();
    let script = format!(
        "CREATE SUBDIRS\nSTART MANAGER\nSHELL touch {touched}\nSET EDITOR touch\nEDIT PARAMS {touched}\nADD PEER x\nOBEY absent
         ADD REPLICAT r, &\n EXTTRAIL dirdat/ea, NODBCHECKPOINT\nDBLOGIN SOURCEDB 'sqlite:{touched}'\nADD TRANDATA hr.emp\nINFO ALL\nEXIT"
    );
    home.write("setup.oby", &script);
    home.trailgate(&["lint", "setup.oby"])
        .exits(0)
        .says("a command script, clean\n  note: setup.oby:9: NODBCHECKPOINT has no effect");
    assert_eq!(home.path("").read_dir().unwrap().count(), 1);
    home.write(
        "setup.oby",
        "ADD EXTRACT e, TRANLOGG\nSTART e\nADD DISTPATH x\nALTER REPLICAT r, EXTSEQNO many",
    );
    let refused = home.trailgate(&["lint", "setup.oby"]).exits(1);
    refused.says("did you mean TRANLOG?").says("does not have ADD DISTPATH").says("setup.oby:4:28");
}

/// Published files whose only fault is their author's, by the end of their paths.
const MISTAKEN: [&str; 4] =
    ["/REPPG.prm", "/REPPG.at-bf66e24.prm", "adapter/emb_ext01.prm", "adapter/emb_ipas.prm"];

#[test]
fn a_published_file_is_clean_or_refused_for_a_feature_by_name() {
    let Some(folder) = shared("goldengate/files") else { return };
    let (home, mut clean) = (Home::new(), 0);
    let projects = folder.read_dir().unwrap().filter_map(|entry| entry.unwrap().path().read_dir().ok());
    for path in projects.flatten().map(|entry| entry.unwrap().path().display().to_string()) {
        if path.ends_with(".def") {
            continue;
        }
        let outcome = home.trailgate(&["lint", &path]);
        if MISTAKEN.iter().any(|end| path.ends_with(end)) {
            outcome.exits(1);
        } else if outcome.code == Some(0) {
            clean += 1;
        } else {
            outcome.exits(1).says("Trailgate does not have");
        }
    }
    assert!(clean >= 86, "only {clean} are clean");
}
