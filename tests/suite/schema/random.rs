//! Random histories of DDL and rows, of which the copy must end up alike however far behind it reads them.

use super::assert_alike;
use crate::harness::Engine::{MySql, Postgres, Sqlite};
use crate::harness::{Copy, Engine};

/// Few names, so that they are often used again.
const TABLES: [&str; 3] = ["p", "q", "r"];
const COLUMNS: [&str; 4] = ["a", "b", "c", "d"];

struct History {
    random: fastrand::Rng,
    engine: Engine,
    /// For each of [`TABLES`] that exists, its columns besides the key.
    tables: [Option<Vec<&'static str>>; 3],
    count: u32,
    /// Whether rows and DDL may share a transaction, which a MySQL target cannot follow.
    may_mix: bool,
}

impl History {
    fn statement(&mut self) -> Option<String> {
        self.count += 1;
        let (random, n, is_postgres) = (&mut self.random, self.count, self.engine == Postgres);
        let (index, other) = (random.usize(..TABLES.len()), random.usize(..TABLES.len()));
        let (table, is_other_free, is_last) =
            (TABLES[index], self.tables[other].is_none(), self.tables.iter().flatten().count() == 1);
        let Some(columns) = &mut self.tables[index] else {
            self.tables[index] = Some(vec!["a"]);
            let key = if is_postgres { format!("CONSTRAINT k{n}") } else { String::new() };
            return Some(format!(
                "CREATE TABLE {table} (id int {key} PRIMARY KEY, a int); INSERT INTO {table} VALUES ({n}, {n})"
            ));
        };
        let own = random.choice(0..columns.len());
        let free =
            random.choice(COLUMNS.into_iter().filter(|name| !columns.contains(name)).collect::<Vec<_>>());
        Some(match random.u32(..24) {
            0..=2 => format!("ALTER TABLE {table} ADD COLUMN {} int DEFAULT {n}", columns.push_mut(free?)),
            3 => format!("ALTER TABLE {table} ADD COLUMN {} int", columns.push_mut(free?)),
            4..=6 => format!("ALTER TABLE {table} DROP COLUMN {}", columns.remove(own?)),
            7..=9 => format!(
                "ALTER TABLE {table} RENAME COLUMN {} TO {}",
                std::mem::replace(&mut columns[own?], free?),
                free?
            ),
            10 if is_postgres => {
                format!("ALTER TABLE {table} ALTER {0} TYPE bigint USING {0} + {n}", columns[own?])
            }
            10 if self.engine == MySql => match n % 2 {
                0 => format!("ALTER TABLE {table} MODIFY {} bigint", columns[own?]),
                _ => {
                    columns.insert(0, free?);
                    format!("ALTER TABLE {table} ADD {} int NOT NULL DEFAULT {n} AFTER id", free?)
                }
            },
            11 if self.engine == MySql => format!("ALTER TABLE {table} FORCE"),
            11 => {
                if is_postgres {
                    format!("VACUUM FULL {table}")
                } else {
                    "VACUUM".into()
                }
            }
            12 | 13 if is_other_free => {
                self.tables.swap(index, other);
                format!("ALTER TABLE {table} RENAME TO {}", TABLES[other])
            }
            14 if !is_last => {
                self.tables[index] = None;
                format!("DROP TABLE {table}")
            }
            15 => format!("DELETE FROM {table} WHERE id % 3 = 0"),
            16..=19 => format!("UPDATE {table} SET {} = {n} WHERE id % 2 = {}", columns[own?], n % 2),
            _ => format!(
                "INSERT INTO {table} VALUES ({n}{})",
                (0..columns.len()).map(|at| format!(", {n}{at}")).collect::<String>()
            ),
        })
    }

    fn script(&mut self) -> String {
        let statements: Vec<_> = (0..self.random.u32(2..14)).filter_map(|_| self.statement()).collect();
        let is_one = self.random.u32(..4) == 0
            && self.may_mix
            && statements.iter().all(|sql| !sql.starts_with("VACUUM"));
        if is_one { format!("BEGIN; {}; COMMIT", statements.join("; ")) } else { statements.join("; ") }
    }
}

fn converges(seed: u64, from: Engine, to: Engine) {
    let mut history = History {
        random: fastrand::Rng::with_seed(seed),
        engine: from,
        tables: Default::default(),
        count: 0,
        may_mix: to != MySql,
    };
    let copy = Copy::new(from, to, &history.script());
    copy.sync();
    for _ in 0..6 {
        let mut running = history.random.bool().then(|| copy.start("replicate", &[]));
        running.iter_mut().for_each(|running| running.wait_for("Streaming"));
        for script in [history.script(), history.script()] {
            println!(
                "seed {seed}, {from:?} to {to:?}, {}: {script}",
                if running.is_some() { "live" } else { "stopped" }
            );
            copy.source.sql(&script);
        }
        // It is killed wherever it has got to.
        running.iter_mut().for_each(crate::harness::Running::assert_alive);
        drop(running);
        println!("{}", copy.run("replicate", &["--once"]).exits(0).text);
        TABLES
            .iter()
            .zip(&history.tables)
            .filter(|(_, columns)| columns.is_some())
            .for_each(|(table, _)| assert_alike(&copy, table));
    }
}

/// `TRAILGATE_DDL_SEEDS=FROM..TO` runs other seeds.
fn all_converge(seeds: &str, pairings: &[(Engine, Engine)]) {
    let seeds = std::env::var("TRAILGATE_DDL_SEEDS").unwrap_or(seeds.into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let (from, to) = pairings[seed as usize % pairings.len()];
        converges(seed, from, to);
    }
}

#[test]
fn any_history_of_ddl_and_rows_ends_in_an_exact_copy() {
    let pairings = [
        (Postgres, Postgres),
        (Postgres, Sqlite),
        (Sqlite, Postgres),
        (Postgres, Postgres),
        (Sqlite, Sqlite),
    ];
    all_converge("0..8", &pairings);
}

#[test]
fn any_history_on_mysql_ends_in_an_exact_copy() {
    all_converge("0..3", &[(MySql, Postgres), (MySql, MySql), (MySql, Sqlite)]);
}

#[test]
fn any_history_ends_in_an_exact_copy_on_mysql() {
    all_converge("0..2", &[(Postgres, MySql), (Sqlite, MySql)]);
}
