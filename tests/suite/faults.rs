//! What happens on the worst day. `docs/testing.md` says how to run the long versions.

pub mod client;
mod damage;
mod full_disk;
mod fuzz;
mod memory;
mod positions;
mod relay;
mod restores;
mod retries;
mod simulator;
mod soak;
mod values;

use std::path::Path;

use crate::harness::{Copy, Database, Engine, Home};
use crate::server::Server;

const TABLE: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);";

/// A number from the environment, with which one command makes a test long or repeats its failure.
fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// The seeds to run: `SEED` alone, or as many as `SEEDS` says, or else `usual`.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    setting("SEED").map_or(0..setting("SEEDS").unwrap_or(usual), |seed| seed..seed + 1)
}

/// A copy to SQLite from a server that is the test's own.
fn copy_from(server: &Server, statements: &str) -> Copy {
    let mut source = Database::new(Engine::Sqlite);
    (source.engine, source.url) = (Engine::Postgres, server.url("postgres", "postgres"));
    source.sql(statements);
    Copy { source, target: Database::new(Engine::Sqlite), home: Home::new() }
}

/// For an extract or replicat that runs within the test, and reports to nobody.
fn process_in(home: home::Home) -> home::Process {
    let report = home::Report::start(Path::new("/dev/null"), Box::new(|_| {}), Box::new(|_| {}));
    home::Process::new(home, report.unwrap())
}

fn extract_settings(text: &str) -> params::Extract {
    params::parse_extract(&params::File::plain("test", text), &Default::default()).unwrap().settings
}

fn replicat_settings(text: &str) -> params::Replicat {
    params::parse_replicat(&params::File::plain("test", text), &Default::default()).unwrap().settings
}
