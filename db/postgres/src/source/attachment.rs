//! What Trailgate leaves on a source: a slot and a publication for each capture. `detach` removes
//! them, and with the last one puts back the replica identities.

use std::time::{Duration, Instant};

use db::sql::{identifier, list, literal};
use db::{CaptureSpec, Result};
use trail::TableId;

use crate::catalog;
use crate::wire::{Connection, code};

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
pub fn alter(connection: &mut Connection, statements: &[String]) -> Result {
    connection.command::<0>(&format!("{SHORT_LOCKS}; {}", statements.join("; "))).map(drop)
}

/// Makes the capture's own publication hold exactly its tables. Publishing only those keeps the
/// application's updates to other, keyless tables from failing.
pub fn publish(connection: &mut Connection, capture: &CaptureSpec) -> Result<String> {
    if let Some(theirs) = &capture.publication {
        return Ok(theirs.clone());
    }
    let name = own_publication(&capture.name);
    let tables = [catalog::find_all(connection, &capture.tables)?, capture.known.clone()].concat();
    if !connection.ask("SELECT true FROM pg_publication WHERE pubname = $1", &[&name])? {
        // From version 18, updates fail if a replica identity holds a generated column that is not published.
        let generated =
            if connection.major_version() >= 18 { ", publish_generated_columns = stored" } else { "" };
        let options = format!("publish_via_partition_root = true{generated}");
        let create = format!("CREATE PUBLICATION {} WITH ({options})", identifier(&name));
        alter(
            connection,
            &[create, format!("COMMENT ON PUBLICATION {} IS {}", identifier(&name), literal(OURS))],
        )?;
    }
    let sql = "SELECT prrelid::regclass FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
               WHERE pubname = $1 AND prrelid <> ALL ($2::oid[])";
    amend(connection, &name, "DROP", sql, &tables)?;
    add_tables(connection, &name, &tables).map(|()| name)
}

pub fn add_tables(connection: &mut Connection, publication: &str, tables: &[TableId]) -> Result {
    let sql = "SELECT oid::regclass FROM pg_class c WHERE oid = ANY ($2::oid[]) AND NOT EXISTS (
                   SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = c.oid)";
    amend(connection, publication, "ADD", sql, tables)
}

/// Adds or drops the tables that `sql` names, given the publication and `tables`.
fn amend(
    connection: &mut Connection,
    publication: &str,
    verb: &str,
    sql: &str,
    tables: &[TableId],
) -> Result {
    let names = connection.query::<1>(sql, &[publication, &catalog::oid_array(tables)])?;
    let names = list(names.iter().map(|[name]| format!("ONLY {name}")));
    match names.is_empty() {
        true => Ok(()),
        false => alter(
            connection,
            &[format!("ALTER PUBLICATION {} {verb} TABLE {names}", identifier(publication))],
        ),
    }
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
        done.extend(super::identities::restore(connection, None)?);
    }
    Ok(done)
}
