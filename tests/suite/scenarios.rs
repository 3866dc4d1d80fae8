//! Runs the scripts of `tests/scenarios`.
//!
//! A script is SQL for the source, cut by directives:
//! - `-- replicate` runs `trailgate replicate --once --fix` and `trailgate verify`. Between equal
//!   engines it also compares the two databases' own dumps.
//! - `-- target` sends the SQL that follows to the target instead.
//! - `-- expect` is followed by a query for the target, then by its rows, each behind `-- > `.
//! - `-- says WORDS` checks the output of the last `replicate`.

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Database, Engine, Home, PAIRINGS};

fn run(name: &str, from: Engine, to: Engine) {
    let script =
        std::fs::read_to_string(format!("{}/tests/scenarios/{name}.sql", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let copy = Copy { source: Database::new(from), target: Database::new(to), home: Home::new() };
    let (mut pending, mut is_for_target, mut last, mut lines) =
        (String::new(), false, None, script.lines().peekable());
    while let Some(line) = lines.next() {
        if !matches!(line, "-- replicate" | "-- target" | "-- expect") {
            match line.strip_prefix("-- says ") {
                Some(words) => last = last.map(|outcome: crate::harness::Outcome| outcome.says(words)),
                None => pending += &format!("{line}\n"),
            }
            continue;
        }
        let database = if std::mem::replace(&mut is_for_target, line == "-- target") {
            &copy.target
        } else {
            &copy.source
        };
        database.sql(&std::mem::take(&mut pending));
        if line == "-- replicate" {
            last = Some(copy.sync());
            assert!(
                from != to || dump(&copy.source) == dump(&copy.target),
                "{}\n\n{}",
                dump(&copy.source),
                dump(&copy.target)
            );
        } else if line == "-- expect" {
            let query = lines.next().unwrap();
            let rows: Vec<&str> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("-- > ")))
                .map(|line| &line[5..])
                .collect();
            assert_eq!(copy.target.sql(query), rows.join("\n"), "{from:?} to {to:?}: {query}");
        }
    }
    assert!(last.is_some() && pending.trim().is_empty(), "{name} must end with a directive");
}

/// Every user table's rows, as the database itself spells them.
fn dump(database: &Database) -> String {
    database.sql(&database.sql(match database.engine {
        Engine::MySql => unreachable!("no scenario runs on it"),
        Postgres => {
            "SELECT format('SELECT %L, t::text FROM %s %1$s t ORDER BY 2;', oid::regclass, CASE relkind WHEN 'r' THEN 'ONLY' END) FROM pg_class
             WHERE relkind IN ('r', 'p') AND NOT relispartition AND oid > 16383 AND relname <> 'checkpoint' ORDER BY 1"
        }
        Sqlite => {
            r#"SELECT printf('SELECT %Q, %s AS r FROM "%w" ORDER BY r COLLATE BINARY;', t.name,
                             (SELECT group_concat(printf('quote("%w")', name), '||'' ''||') FROM pragma_table_info(t.name)), t.name)
               FROM sqlite_schema t WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'trailgate_*' ORDER BY 1"#
        }
    }))
}

#[test]
fn ordinary_changes_arrive_in_every_pairing() {
    PAIRINGS.into_iter().for_each(|(from, to)| run("ordinary", from, to));
}

#[test]
fn keyless_rows_change_one_for_one_in_every_pairing() {
    PAIRINGS.into_iter().for_each(|(from, to)| run("keyless", from, to));
}

#[test]
fn every_postgres_type_is_loaded_and_streamed_exactly() {
    run("postgres_types", Postgres, Postgres);
    run("postgres_types", Postgres, Sqlite);
}

#[test]
fn postgres_values_keep_every_digit_in_sqlite() {
    run("postgres_to_sqlite", Postgres, Sqlite);
}

#[test]
fn toasted_partitioned_inherited_and_deferrable_tables_replicate() {
    run("postgres_tables", Postgres, Postgres);
}

#[test]
fn a_postgres_copy_gets_the_defaults_indexes_constraints_and_types() {
    run("postgres_schema", Postgres, Postgres);
}

#[test]
fn foreign_keys_that_the_target_enforces_are_never_broken() {
    run("enforced_foreign_keys", Postgres, Postgres);
}

#[test]
fn sqlite_capture_sees_replace_triggers_vacuum_and_rebuilds() {
    run("sqlite_capture", Sqlite, Sqlite);
}

#[test]
fn sqlite_columns_get_types_that_hold_their_values() {
    run("sqlite_to_postgres", Sqlite, Postgres);
}
