//! The HR job's changes as LogMiner gives them, through an extract's REPLAYFILE.

use std::io::Write;

use serde_json::{Value, json};

use super::hr::{COMMITS, Job};
use crate::conformance::subject::Kind;
use crate::harness::{Database, Engine, Home};

/// Above any position that the load has recorded.
const SCN: u64 = 9_000_000_000_000;

fn table(id: u32, name: &str, columns: &[(&str, &str)]) -> Value {
    let column = |(id, (name, native)): (u32, &(&str, &str))| {
        let sizes: Vec<u32> = native.split(['(', ',', ')']).filter_map(|size| size.parse().ok()).collect();
        let kind = match sizes[..] {
            [] => json!({"kind": "timestamp", "digits": 0}),
            [most] => json!({"kind": "text", "max_chars": most, "padded": false}),
            _ => json!({"kind": "decimal", "limits": sizes}),
        };
        json!({"id": id, "name": name, "type": kind, "native": native, "nullable": id > 1})
    };
    let columns: Vec<Value> = (1..).zip(columns).map(column).collect();
    json!({"table": {"id": id, "name": {"schema": "HR", "table": name}, "columns": columns, "computed": [], "key": [0], "before_image": "changed"}})
}

fn tables() -> [Value; 2] {
    let employees = [
        ("EMPLOYEE_ID", "NUMBER(6,0)"),
        ("FIRST_NAME", "VARCHAR2(20)"),
        ("LAST_NAME", "VARCHAR2(25)"),
        ("EMAIL", "VARCHAR2(25)"),
        ("PHONE_NUMBER", "VARCHAR2(20)"),
        ("HIRE_DATE", "DATE"),
        ("JOB_ID", "VARCHAR2(10)"),
        ("SALARY", "NUMBER(8,2)"),
        ("COMMISSION_PCT", "NUMBER(2,2)"),
        ("MANAGER_ID", "NUMBER(6,0)"),
        ("DEPARTMENT_ID", "NUMBER(4,0)"),
    ];
    let jobs = [
        ("JOB_ID", "VARCHAR2(10)"),
        ("JOB_TITLE", "VARCHAR2(35)"),
        ("MIN_SALARY", "NUMBER(6,0)"),
        ("MAX_SALARY", "NUMBER(6,0)"),
    ];
    [table(1, "EMPLOYEES", &employees), table(2, "JOBS", &jobs)]
}

/// For each of the three commits: the table, the operation, and a query that spells its SQL_REDO.
const REDO: [(&str, u8, &str); 3] = [
    (
        "EMPLOYEES",
        3,
        r#"SELECT format('update "HR"."EMPLOYEES" set "SALARY" = %L where "EMPLOYEE_ID" = %L and "SALARY" = %L',
                         trim_scale(salary + 100), employee_id, trim_scale(salary)) FROM hr.employees"#,
    ),
    (
        "JOBS",
        3,
        r#"SELECT format('update "HR"."JOBS" set "MIN_SALARY" = %L, "MAX_SALARY" = %L where "JOB_ID" = %L and "MIN_SALARY" = %L and "MAX_SALARY" = %L',
                         min_salary + 100, max_salary + 100, job_id, min_salary, max_salary) FROM hr.jobs"#,
    ),
    (
        "JOBS",
        1,
        r#"SELECT $$insert into "HR"."JOBS"("JOB_ID","JOB_TITLE","MIN_SALARY","MAX_SALARY") values ('IT_SQL','Database Specialist','10000','15000')$$"#,
    ),
];

#[test]
fn the_127_changes_also_come_from_replayed_logminer_rows() {
    for (kind, targets) in [(Kind::PostgresOdbc, "hr.*"), (Kind::SqliteOdbc, "hr_*")] {
        let job = Job::loaded(kind);
        let (home, copy) = (job.home(), &job.trial.copy);
        let mut file = std::fs::File::create(home.path("redo.jsonl")).unwrap();
        let mut mine = |line: Value| file.write_all(format!("{line}\n").as_bytes()).unwrap();
        let row = |scn: u64, xid: &str, op: u8, table: &str, sql: &str| json!({"row": {"scn": SCN + scn, "xid": xid, "op": op, "owner": "HR", "table": table, "sql": sql, "time": 1_700_000_000}});
        tables().into_iter().for_each(&mut mine);

        // One transaction commits at the SCN that the extract is to begin after, and one never does.
        let removal = r#"delete from "HR"."EMPLOYEES" where "EMPLOYEE_ID" = '206'"#;
        [row(1, "8.8.8", 2, "EMPLOYEES", removal), row(2, "8.8.8", 7, "", "")]
            .into_iter()
            .for_each(&mut mine);
        [row(3, "9.9.9", 6, "", ""), row(3, "9.9.9", 2, "EMPLOYEES", removal)]
            .into_iter()
            .for_each(&mut mine);

        home.parameters(
            "eredo",
            "EXTRACT eredo\nTRANLOGOPTIONS REPLAYFILE redo.jsonl\nEXTTRAIL dirdat/or\nTABLE hr.*;",
        );
        let login = home
            .read("dirprm/hr_rep.prm")
            .lines()
            .find(|line| line.starts_with("TARGETDB"))
            .unwrap()
            .to_owned();
        home.parameters("rredo", &format!("REPLICAT rredo\n{login}\nMAP hr.*, TARGET {targets};"));
        home.ggsci(&format!(
            "ADD EXTRACT eredo, TRANLOG, SCN {}\nADD EXTTRAIL dirdat/or, EXTRACT eredo\nADD REPLICAT rredo, EXTTRAIL dirdat/or\nSTART eredo\nSTART rredo",
            SCN + 2
        ));
        for (number, ((table, op, redo), statement)) in (1..).zip(REDO.into_iter().zip(COMMITS)) {
            let (scn, xid) = (10 * number, format!("1.1.{number}"));
            mine(row(scn, &xid, 6, "", ""));
            copy.source.sql(redo).lines().for_each(|sql| mine(row(scn, &xid, op, table, sql)));
            mine(row(scn + 1, &xid, 7, "", ""));
            copy.source.sql(statement);
        }
        job.assert_changes_arrive("eredo", "rredo");
        home.ggsci("SEND eredo, SHOWTRANS").says("9.9.9").omits("1.1.1");
    }
}

#[test]
fn a_replayed_change_carries_its_rowid_and_an_added_column_is_followed() {
    let (home, target) = (
        Home::new(),
        Database::with(
            Engine::Sqlite,
            "CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE TABLE audit (id, address)",
        ),
    );
    let row = |scn: u64, op: u8, sql: &str, row_id: &str| json!({"row": {"scn": scn, "xid": format!("1.1.{}", scn / 10), "op": op, "owner": "HR", "table": "T", "sql": sql, "row_id": row_id, "time": 1}});
    let mut altered = table(1, "T", &[("ID", "NUMBER(6,0)"), ("NOTE", "VARCHAR2(9)")]);
    altered["table"]["scn"] = 22.into();
    let statements = [
        (1, r#"insert into "HR"."T"("ID") values ('1')"#, "AAAR5kAAFAAAADNAAA"),
        (5, "alter table hr.t add (note varchar2(9))", ""),
        (1, r#"insert into "HR"."T"("ID","NOTE") values ('2','x')"#, "AAAR5kAAFAAAADNAAB"),
        (2, r#"delete from "HR"."T" where "ID" = '1'"#, "AAAR5kAAFAAAADNAAA"),
    ];
    let transaction = |(scn, (op, sql, row_id))| {
        [row(scn, 6, "", ""), row(scn + 1, op, sql, row_id), row(scn + 2, 7, "", "")]
    };
    let lines = [table(1, "T", &[("ID", "NUMBER(6,0)")]), altered]
        .into_iter()
        .chain((10..).step_by(10).zip(statements).flat_map(transaction));
    home.write("redo.jsonl", &lines.map(|line| format!("{line}\n")).collect::<String>());
    let tokens = "TABLE hr.t, TOKENS (TKN-ROWID = @GETENV ('RECORD', 'ROWID'));";
    home.parameters("e", &format!("EXTRACT e\nTRANLOGOPTIONS REPLAYFILE redo.jsonl\nEXTTRAIL dirdat/or\nEND RUNTIME\nDDL INCLUDE MAPPED\n{tokens}"));
    home.ggsci("ADD EXTRACT e, TRANLOG, SCN 1\nSTART e\nWAIT e");
    let maps = "MAP hr.t, TARGET t;\nMAP hr.t, TARGET audit, INSERTALLRECORDS, COLMAP (id = id, address = @TOKEN ('TKN-ROWID'));";
    home.run(
        "replicat",
        &format!("REPLICAT r\nTARGETDB '{}'\nEXTTRAIL dirdat/or\nEND RUNTIME\n{maps}", target.url),
    )
    .exits(0);
    assert_eq!(target.rows("t"), ["2|x"]);
    assert_eq!(
        target.rows("audit"),
        ["1|AAAR5kAAFAAAADNAAA", "1|AAAR5kAAFAAAADNAAA", "2|AAAR5kAAFAAAADNAAB"]
    );
    let other = format!(
        "EXTRACT s\nSOURCEDB '{}'\nEXTTRAIL dirdat/sq\n{}",
        target.url,
        tokens.replace("hr.", "main.")
    );
    home.run("extract", &other).exits(2).says("ROWID is for Oracle");
}
