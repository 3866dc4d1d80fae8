//! `sqlite_schema` by table. It has no index, so work on many tables reads it once.

use std::collections::HashMap;

use db::Result;

use crate::connection::Connection;

pub struct Schema(HashMap<String, Vec<Entry>>);

/// A table, or an index or trigger on it.
pub struct Entry {
    pub kind: String,
    pub name: String,
    pub sql: String,
}

impl Schema {
    /// Without our own triggers, and the indexes of constraints, which have no statement.
    pub fn read(connection: &Connection) -> Result<Schema> {
        let sql = "SELECT lower(tbl_name), type, name, sql FROM sqlite_schema
                   WHERE sql IS NOT NULL AND (type <> 'trigger' OR name NOT GLOB ?1)";
        let mut entries = HashMap::<_, Vec<_>>::new();
        for (table, kind, name, sql) in connection.rows(sql, [crate::source::TRIGGER_PATTERN])? {
            entries.entry(table).or_default().push(Entry { kind, name, sql });
        }
        Ok(Schema(entries))
    }

    /// In the order in which they were made.
    pub fn of(&self, table: &str, kind: &str) -> impl Iterator<Item = &Entry> {
        self.0.get(&table.to_ascii_lowercase()).into_iter().flatten().filter(move |entry| entry.kind == kind)
    }
}
