//! Changes to the tables themselves, and reloads.

mod following;
mod parameters;
mod random;
mod reloading;

use crate::harness::{Copy, Database, Engine};

/// A table's column names, and its rows with their values in that order.
fn contents(database: &Database, table: &str) -> (Vec<String>, Vec<String>) {
    let sql = match database.engine {
        Engine::Postgres => {
            format!(
                "SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped"
            )
        }
        Engine::MySql => format!(
            "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = '{table}'"
        ),
        Engine::Sqlite => format!("SELECT name FROM pragma_table_info('{table}')"),
    };
    let mut columns: Vec<String> = database.sql(&sql).lines().map(str::to_owned).collect();
    columns.sort();
    let rows = database.rows(&format!("(SELECT {} FROM {table}) t", columns.join(", ")));
    (columns, rows)
}

#[track_caller]
fn assert_alike(copy: &Copy, table: &str) {
    assert_eq!(contents(&copy.source, table), contents(&copy.target, table), "{table}");
}
