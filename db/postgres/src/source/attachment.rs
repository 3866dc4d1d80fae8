//! What Trailgate leaves on a source: a slot and a publication for each capture, and the replica
//! identities that `--fix` changed. `detach` removes all of it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use db::sql::{identifier, list, literal, qualified};
use db::{CaptureSpec, Result};

use super::readiness::{FULL_IDENTITY, unidentified};
use crate::wire::{Connection, code};

/// An empty publication whose comment lists, as `oid:kind`, the replica identities to put back. It
/// lives on the source, so `detach` works from any machine.
const UNDO_LIST: &str = "\"trailgate-identities\"";

/// The comment that tells our publications from a DBA's with a like name.
const OURS: &str = "Made by Trailgate. Remove it with trailgate detach.";

/// Altering a table queues every other user of it behind us, so we give up soon.
const SHORT_LOCKS: &str = "SET LOCAL lock_timeout = '3s'";

/// A server notices within moments that the last holder of a slot has been killed.
const SLOT_PATIENCE: Duration = Duration::from_secs(10);

pub fn own_publication(name: &str) -> String {
    format!("trailgate_{name}")
}

/// Slot names are shared by all the databases of a server.
pub fn slot_name(connection: &mut Connection, name: &str) -> Result<String> {
    let [database] =
        connection.query_one("SELECT oid FROM pg_database WHERE datname = current_database()", &[])?;
    Ok(format!("trailgate_{name}_{database}"))
}

pub fn when_slot_is_free<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.has_code(code::OBJECT_IN_USE) && start.elapsed() < SLOT_PATIENCE => {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(error) if error.has_code(code::OBJECT_IN_USE) => {
                return Err(error.with_hint("stop the extract or replicate that is using it"));
            }
            outcome => return outcome,
        }
    }
}

/// Returns whether there was such a slot.
pub fn drop_slot(connection: &mut Connection, slot: &str) -> Result<bool> {
    let sql = "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1";
    Ok(when_slot_is_free(|| connection.run(sql, &[slot]))?.count > 0)
}

/// Runs statements as one transaction.
fn alter(connection: &mut Connection, statements: &[String]) -> Result {
    connection.command::<0>(&format!("{SHORT_LOCKS}; {}", statements.join("; "))).map(drop)
}

/// Makes the capture's own publication hold exactly its tables. Publishing only those keeps the
/// application's updates to other, keyless tables from failing.
pub fn publish(connection: &mut Connection, capture: &CaptureSpec) -> Result<String> {
    if let Some(theirs) = &capture.publication {
        return Ok(theirs.clone());
    }
    let name = own_publication(&capture.name);
    let tables = list(capture.tables.iter().map(|table| format!("ONLY {}", qualified(table))));
    let published = connection
        .query("SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = $1", &[&name])?;
    let wanted: BTreeSet<_> =
        capture.tables.iter().map(|table| [table.schema.clone(), table.table.clone()]).collect();
    if !connection.ask("SELECT true FROM pg_publication WHERE pubname = $1", &[&name])? {
        // From version 18, updates fail if a replica identity holds a generated column that is not published.
        let generated =
            if connection.major_version() >= 18 { ", publish_generated_columns = stored" } else { "" };
        let options = format!("publish_via_partition_root = true{generated}");
        let create = format!("CREATE PUBLICATION {} FOR TABLE {tables} WITH ({options})", identifier(&name));
        alter(
            connection,
            &[create, format!("COMMENT ON PUBLICATION {} IS {}", identifier(&name), literal(OURS))],
        )?;
    } else if wanted != published.into_iter().collect() {
        alter(connection, &[format!("ALTER PUBLICATION {} SET TABLE {tables}", identifier(&name))])?;
    }
    Ok(name)
}

pub fn captures(connection: &mut Connection) -> Result<Vec<String>> {
    let sql = "SELECT substring(slot_name FROM '^trailgate_(.+)_[0-9]+$') FROM pg_replication_slots
               WHERE database = current_database() AND NOT temporary
               UNION SELECT substring(pubname FROM '^trailgate_(.+)$') FROM pg_publication
               WHERE obj_description(oid, 'pg_publication') = $1 ORDER BY 1";
    Ok(connection
        .query(sql, &[OURS])?
        .into_iter()
        .map(|[name]| name)
        .filter(|name| !name.is_empty())
        .collect())
}

fn undo_list(connection: &mut Connection) -> Result<Option<String>> {
    let sql = "SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1";
    Ok(connection.query(sql, &[UNDO_LIST.trim_matches('"')])?.pop().map(|[entries]| entries))
}

pub fn set_identities(connection: &mut Connection, capture: &CaptureSpec) -> Result<Vec<String>> {
    let mut done = Vec::new();
    for table in &capture.tables {
        for part in unidentified(connection, table)?.into_iter().filter(|part| part.may_alter) {
            let (entries, statement) =
                (undo_list(connection)?, format!("ALTER TABLE {} {FULL_IDENTITY}", part.name));
            let mut statements =
                Vec::from_iter(entries.is_none().then(|| format!("CREATE PUBLICATION {UNDO_LIST}")));
            let entries = format!("{} {}:{}", entries.unwrap_or_default(), part.oid, part.identity);
            statements.extend([
                format!("COMMENT ON PUBLICATION {UNDO_LIST} IS {}", literal(&entries)),
                statement.clone(),
            ]);
            match alter(connection, &statements) {
                Err(error) if error.has_code(code::INSUFFICIENT_PRIVILEGE) => {}
                outcome => outcome.map(|()| done.push(statement)).map_err(|error| error.at(&part.name))?,
            }
        }
    }
    Ok(done)
}

pub fn detach(connection: &mut Connection, name: &str) -> Result<Vec<String>> {
    let (slot, publication, mut done) = (slot_name(connection, name)?, own_publication(name), Vec::new());
    if drop_slot(connection, &slot)? {
        done.push(format!("dropped replication slot {slot}"));
    }
    if captures(connection)?.iter().any(|capture| capture == name) {
        alter(connection, &[format!("DROP PUBLICATION {}", identifier(&publication))])?;
        done.push(format!("dropped publication {publication}"));
    }
    if captures(connection)?.is_empty() {
        restore_identities(connection, &mut done)?;
    }
    Ok(done)
}

fn restore_identities(connection: &mut Connection, done: &mut Vec<String>) -> Result {
    let Some(entries) = undo_list(connection)? else { return Ok(()) };
    let sql = "SELECT oid::regclass, EXISTS (SELECT FROM pg_publication_tables WHERE format('%I.%I', schemaname, tablename)
                                             IN (SELECT c.oid::regclass::text UNION SELECT pg_partition_ancestors(c.oid)::text))
               FROM pg_class c WHERE oid = $1 AND relreplident = 'f'";
    for (oid, identity) in entries.split_whitespace().filter_map(|entry| entry.split_once(':')) {
        let identity = if identity == "n" { "NOTHING" } else { "DEFAULT" };
        match connection.query(sql, &[oid])?.pop() {
            Some([table, published]) if published == "t" => {
                done.push(format!("left {table} with {FULL_IDENTITY}, which another publication needs"))
            }
            Some([table, _]) => {
                alter(connection, &[format!("ALTER TABLE {table} REPLICA IDENTITY {identity}")])
                    .map_err(|error| error.at(&table))?;
                done.push(format!("put {table} back to REPLICA IDENTITY {identity}"));
            }
            None => {}
        }
    }
    alter(connection, &[format!("DROP PUBLICATION {UNDO_LIST}")])
}
