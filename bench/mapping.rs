//! What COLMAP, a filter and rejected rows cost a replicat, beside a plain MAP of the same trail.

use std::time::Instant;

use tempfile::TempDir;

use crate::programs::{extract, ggsci, program};
use crate::server::output;
use crate::{sql, workloads};

const CLAUSES: &str = "FILTER (deptno = 10 AND sal > 0),
    COLMAP (empno = empno + 1000000, ename = @STRLOW (ename), job = @STREXT (job, 1, 5), mgr = @IF (mgr > 0, mgr, 1),
            hiredate = @DATE ('YYYY-MM-DD', 'YYYY-MM-DD', hiredate), sal = sal * 12, comm = @ROUND (comm / 4, 1),
            deptno = @CASE (city, 'LONDON', 1, 'PARIS', 2, 3), city = @STRCAT (city, '-', deptno), size = @STRLEN (ename))";

struct Case {
    name: &'static str,
    clauses: &'static str,
    /// How often the target refuses a row.
    refuses_one_in: Option<u32>,
    /// What a row's salary is on the target once it has been raised.
    raised: &'static str,
    /// The least share of the plain MAP's throughput.
    target: f64,
}

const CASES: [Case; 3] = [
    Case { name: "Plain MAP", clauses: "", refuses_one_in: None, raised: "empno + 10001", target: 1.0 },
    Case {
        name: "Ten COLMAP expressions and a filter",
        clauses: CLAUSES,
        refuses_one_in: None,
        raised: "(empno - 1000000 + 10001) * 12",
        target: 0.85,
    },
    Case {
        name: "One row in 1,000 rejected",
        clauses: "ERRORTABLE rejects",
        refuses_one_in: Some(1000),
        raised: "empno + 10001",
        target: 0.5,
    },
];
const ROWS: u32 = 500_000;
/// The differences are small beside a machine's noise.
const RUNS: usize = 9;

fn apply(home: &TempDir, url: &str, case: &Case) -> f64 {
    let period = case.refuses_one_in.unwrap_or(u32::MAX);
    sql(
        url,
        &format!(
            "SET client_min_messages = warning; DROP SCHEMA IF EXISTS trailgate CASCADE; DROP TABLE IF EXISTS staff, rejects;
             CREATE TABLE staff (LIKE emp INCLUDING INDEXES, size int, CHECK (empno % {period} > 0)); CHECKPOINT"
        ),
    );
    let map = format!("MAP emp, TARGET staff {};", case.clauses);
    let parameters = format!("REPLICAT ra\nTARGETDB '{url}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\n{map}");
    std::fs::write(home.path().join("r.prm"), parameters).unwrap();
    let start = Instant::now();
    output(program("replicat", home.path()).args(["paramfile", "r.prm"]), "");
    let seconds = start.elapsed().as_secs_f64();
    let counts =
        sql(url, &format!("SELECT count(*), count(*) FILTER (WHERE sal = {}) FROM staff", case.raised));
    let rows = ROWS - ROWS / period;
    assert_eq!(counts, format!("{rows}|{}", rows / 2));
    seconds
}

pub fn run(url: &str) -> bool {
    let home = TempDir::new().unwrap();
    let capture = format!("EXTRACT ea\nSOURCEDB '{url}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\nTABLE emp;");
    workloads::employees(url);
    sql(url, "TRUNCATE emp; ALTER TABLE emp REPLICA IDENTITY FULL");
    extract(&home, &capture);
    (0..ROWS).step_by(10_000).for_each(|first| workloads::hire(url, first + 1, first + 10_000));
    sql(url, &format!("UPDATE emp SET sal = sal + 1 WHERE empno <= {}", ROWS / 2));
    extract(&home, &capture);
    ggsci(&home, &format!("DBLOGIN SOURCEDB '{url}'\nUNREGISTER EXTRACT ea"));
    sql(url, "TRUNCATE emp");

    let runs = [(); RUNS].map(|()| CASES.each_ref().map(|case| apply(&home, url, case)));
    let medians = [0, 1, 2].map(|case| {
        let mut seconds = runs.map(|run| run[case]);
        seconds.sort_by(f64::total_cmp);
        seconds[RUNS / 2]
    });
    let misses = CASES.iter().zip(medians).filter(|(case, seconds)| {
        let share = medians[0] / seconds;
        println!("| {} | {seconds:.2} s, {:.0}% | {:.0}% |", case.name, share * 100.0, case.target * 100.0);
        share < case.target
    });
    misses.count() == 0
}
