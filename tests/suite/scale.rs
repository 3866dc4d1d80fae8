//! Memory that does not grow with the work. `bench/run transaction tables` has the full sizes, and the times.

use crate::harness::Engine::{Postgres, Sqlite};
use crate::harness::{Copy, Running};

/// The resident size of a whole command, in megabytes.
fn peak(copy: &Copy, command: &str, options: &[&str]) -> u64 {
    let program = [
        "--format=%M",
        "--output=peak",
        env!("CARGO_BIN_EXE_trailgate"),
        command,
        &copy.source.url,
        &copy.target.url,
    ];
    Running::start(copy.home.command("/usr/bin/time", &program).args(options)).finish().exits(0);
    copy.home.read("peak").trim().parse::<u64>().unwrap() / 1024
}

/// Rows of a kilobyte.
fn insert(ids: std::ops::RangeInclusive<u32>) -> String {
    let (text, (first, last)) = ("x".repeat(1000), ids.into_inner());
    format!(
        "WITH RECURSIVE s(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM s WHERE i < {last}) INSERT INTO t SELECT i, '{text}' FROM s;"
    )
}

#[test]
fn a_transaction_five_times_as_large_takes_no_more_memory_and_is_still_atomic() {
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(engine, engine, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);");
        copy.sync();
        copy.source.sql(&insert(1..=50_000));
        let smaller = peak(&copy, "replicate", &["--once"]);
        copy.source.sql(&insert(50_001..=300_000));
        let larger = std::thread::scope(|scope| {
            let run = scope.spawn(|| peak(&copy, "replicate", &["--once"]));
            while !run.is_finished() {
                let last = copy.target.sql("SELECT max(id) FROM t;");
                assert!(["50000", "300000"].contains(&last.as_str()), "the target shows rows up to {last}");
                std::thread::sleep(std::time::Duration::from_millis(200));
            }
            run.join().unwrap()
        });
        assert!(
            larger < smaller + 50 && larger < 200,
            "{engine:?}: {smaller} MB for 50 MB of rows, and {larger} MB for 250"
        );
        assert_eq!(copy.target.sql("SELECT count(*) FROM t;"), "300000");
    }
}

#[test]
fn a_repair_of_more_rows_than_memory_holds_is_made_in_little() {
    let copy = Copy::new(
        Sqlite,
        Sqlite,
        &format!("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); {}", insert(1..=150_000)),
    );
    copy.target.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);");
    let megabytes = peak(&copy, "verify", &["--repair", "--yes"]);
    assert!(megabytes < 120, "{megabytes} MB for 150 MB of rows");
    copy.run("verify", &[]).exits(0).says("150,000 rows");
}

#[test]
fn hundreds_of_tables_are_loaded_streamed_and_verified_in_little_memory() {
    let each = |statement: fn(u32) -> String| {
        format!("BEGIN; {} COMMIT;", (0..300).map(statement).collect::<String>())
    };
    for engine in [Postgres, Sqlite] {
        let copy = Copy::new(
            engine,
            engine,
            &each(|n| {
                format!(
                    "CREATE TABLE t{n} (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t{n} VALUES (1, 'a');"
                )
            }),
        );
        let load = peak(&copy, "replicate", &["--once"]);
        copy.source.sql(&each(|n| format!("INSERT INTO t{n} VALUES (2, 'b');")));
        let peaks = [load, peak(&copy, "replicate", &["--once"]), peak(&copy, "verify", &[])];
        assert!(peaks.iter().all(|&megabytes| megabytes < 100), "{engine:?}: {peaks:?} MB");
    }
}
