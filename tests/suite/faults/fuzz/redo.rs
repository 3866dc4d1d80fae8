//! LogMiner's rows, as a record file through the whole capture.

use std::path::Path;

use db::{CaptureSpec, Result};
use db_logminer::op;
use serde_json::{Value as Json, json};
use trail::Cells;

use super::{fuzz, mutate};

const WORDS: &str = "' '' \" ( ) , || NULL IS and where set values EMPTY_CLOB() HEXTORAW( UNISTR('\\d83d TO_DATE( \
                     TO_TIMESTAMP_TZ( TO_YMINTERVAL( Unsupported ROWID E+ - . \\ /* truncate alter add drop rename";

fn lines() -> Vec<Json> {
    let timestamp = json!({"kind": "timestamp", "digits": 9});
    let types = [
        ("ID", "NUMBER", json!({"kind": "decimal", "limits": null})),
        ("V", "NVARCHAR2", json!({"kind": "text", "max_chars": 9, "padded": false})),
        ("D", "DATE", timestamp),
        ("Z", "TIMESTAMP(9) WITH TIME ZONE", json!({"kind": "timestamp_tz", "digits": 9})),
        ("I", "INTERVAL DAY TO SECOND", json!({"kind": "interval"})),
        ("R", "RAW", json!({"kind": "bytes"})),
        ("F", "BINARY_DOUBLE", json!({"kind": "float64"})),
        ("L", "CLOB", json!({"kind": "text", "max_chars": null, "padded": false})),
    ];
    let column = |(id, (name, native, kind))| json!({"id": id, "name": name, "type": kind, "native": native, "nullable": true});
    let columns: Vec<_> = (1..).zip(types).map(column).collect();
    let name = json!({"schema": "APP", "table": "T"});
    let table =
        json!({"id": 1, "name": name, "columns": columns, "computed": [], "key": [0], "before_image": "key"});
    let row = |scn: u64, xid: u32, code: u16, sql: &str| {
        let (xid, sql) = (format!("1.1.{xid}"), sql.replace('@', r#""APP"."T""#));
        json!({"row": {"scn": scn, "xid": xid, "op": code, "owner": "APP", "table": "T", "row_id": "r", "sql": sql,
                       "time": scn, "rollback": sql.contains("ROWID"), "csf": sql.ends_with("'ha"), "status": 0}})
    };
    let insert =
        r#"insert into @("ID","V","D","Z","I","R","F","L") values ('-1.5E+10',UNISTR('\017c\d83d\de00'),"#
            .to_owned()
            + "TO_DATE('2012-11-07 10:00:00', 'YYYY-MM-DD HH24:MI:SS'),TO_TIMESTAMP_TZ('2012-11-07 10:00:00.5 +05:45'),"
            + "TO_DSINTERVAL('+01 02:03:04.5'),HEXTORAW('00ff'),'1.0E+000',NULL)";
    vec![
        json!({"table": table}),
        row(1, 1, op::START, ""),
        row(1, 1, op::INSERT, &insert),
        row(1, 1, op::INSERT, &insert.replace("-1.5E+10", ".25")),
        row(2, 2, op::UPDATE, r#"update @ set "V" = 'ha"#),
        row(2, 2, op::UPDATE, r#"lf''s' where "ID" = '7' and "V" IS NULL"#),
        row(3, 1, op::DELETE, "delete from @ where ROWID = 'r'"),
        row(
            3,
            2,
            op::LOB_LOCATOR,
            r#"DECLARE loc_c CLOB; BEGIN select "L" into loc_c from @ where "ID" = '7' for update;"#,
        ),
        row(3, 2, op::LOB_WRITE, "buf_c := 'part'; dbms_lob.write(loc_c, 4, 1, buf_c);"),
        row(4, 2, op::COMMIT, ""),
        json!({"fetch": {"schema": "APP", "table": "T", "scn": 4, "key": ["7"], "columns": ["L"], "values": ["part"]}}),
        row(5, 1, op::DELETE, r#"delete from @ where "ID" = '7' and "R" = HEXTORAW('')"#),
        row(6, 1, op::COMMIT, ""),
        row(7, 3, op::DDL, "truncate /* all */ table t drop storage;"),
        row(8, 3, op::COMMIT, ""),
    ]
}

fn replay(path: &Path) -> Result {
    let mut source = db_logminer::replay(path).source()?;
    let spec = CaptureSpec { name: "fuzz".into(), tables: source.tables()?, ..CaptureSpec::default() };
    let mut capture = source.capture(&spec, None)?;
    let goal = capture.present()?;
    while capture.passed().is_none_or(|(position, _)| position < goal) {
        capture.poll(&mut |record| {
            for mut cells in record.images().map(Cells::new) {
                while !cells.is_empty() {
                    cells.value().unwrap().to_string();
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn any_redo_is_decoded_or_refused() {
    fuzz(
        "redo::any_redo_is_decoded_or_refused",
        1500,
        |_| (),
        |directory| {
            let (path, words): (_, Vec<_>) = (directory.join("redo"), WORDS.split(' ').collect());
            let write = |path: &Path, lines: &[Json]| {
                std::fs::write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>())
                    .unwrap()
            };
            write(&path, &lines());
            replay(&path).unwrap();
            Box::new(move |rng| {
                let mut lines = lines();
                mutate::one_of(rng, &mut lines, |rng, line| match line.pointer_mut("/row/sql") {
                    Some(Json::String(sql)) if !sql.is_empty() && rng.u8(..4) > 0 => {
                        *sql = mutate::text(rng, sql, &words)
                    }
                    _ => mutate::json(rng, line, &words),
                });
                write(&path, &lines);
                replay(&path).is_ok()
            })
        },
    );
}
