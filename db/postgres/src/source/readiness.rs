//! Whether a server, a role and its tables are ready for logical decoding.

use std::collections::HashMap;

use db::sql::{identifier, qualified};
use db::{CaptureSpec, Finding, Result};
use trail::TableName;

use super::attachment::{own_publication, slot_name};
use crate::catalog::{self, FAMILY};
use crate::wire::{Config, Connection, code, number};

pub const FULL_IDENTITY: &str = "REPLICA IDENTITY FULL";

pub fn check(connection: &mut Connection, config: &Config, capture: &CaptureSpec) -> Result<Vec<Finding>> {
    let mut findings = vec![catalog::version_finding(connection)];
    if connection.major_version() < catalog::OLDEST_VERSION {
        return Ok(findings);
    }
    findings.extend(log_mode(connection, capture)?);
    let (mut privileges, mut identities) = (role_privileges(connection, config, capture)?, Vec::new());
    for table in &capture.tables {
        let oid = catalog::find(connection, table)?;
        privileges.extend(table_privileges(connection, &oid, table, capture)?);
        identities.extend(table_logging(connection, &oid, table)?);
    }
    findings.extend(Finding::or_pass(privileges, "privileges", "may read and publish the tables"));
    findings.extend(Finding::or_pass(
        identities,
        Finding::ROW_IDENTITY,
        "every update and delete names its row",
    ));
    if let Some(name) = &capture.publication {
        findings.extend(Finding::or_pass(
            their_publication(connection, name, &capture.tables)?,
            "publication",
            name,
        ));
    }
    Ok(findings)
}

fn log_mode(connection: &mut Connection, capture: &CaptureSpec) -> Result<Vec<Finding>> {
    let slot = slot_name(connection, &capture.name)?;
    let sql = "SELECT current_setting('wal_level'), pg_is_in_recovery(), current_setting('max_replication_slots'),
                      current_setting('max_wal_senders'), count(*), bool_or(slot_name = $1) FROM pg_replication_slots";
    let [level, is_standby, slots, senders, used, has_ours] = connection.query_one(sql, &[&slot])?;
    let (used, mut problems) = (number::<u32>(&used)?, Vec::new());
    let mut needs = |detail: String, setting: String| {
        problems.push(
            Finding::fail("log mode", format!("{detail}; change it and restart the server"))
                .fixed_by(format!("ALTER SYSTEM SET {setting}")),
        );
    };
    if level != "logical" {
        needs(format!("wal_level is {level}, and must be logical"), "wal_level = logical".into());
    }
    // A load borrows a second slot and sender for a moment, to take its snapshot.
    if has_ours != "t" && number::<u32>(&slots)? < used + 2 {
        needs(
            format!("max_replication_slots is {slots}, and two must be free"),
            format!("max_replication_slots = {}", used + 10),
        );
    }
    if number::<u32>(&senders)? < 2 {
        needs(format!("max_wal_senders is {senders}, and two are needed"), "max_wal_senders = 10".into());
    }
    if is_standby == "t" {
        problems.push(Finding::fail("log mode", "the server is a standby; name its primary"));
    }
    Ok(Finding::or_pass(problems, "log mode", "wal_level is logical"))
}

fn role_privileges(
    connection: &mut Connection,
    config: &Config,
    capture: &CaptureSpec,
) -> Result<Vec<Finding>> {
    let sql = "SELECT quote_ident(current_user), quote_ident(current_database()), to_regrole('rds_replication') IS NOT NULL,
                      has_database_privilege(current_database(), 'CREATE') OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1)";
    let [role, database, is_on_rds, may_publish] =
        connection.query_one(sql, &[&own_publication(&capture.name)])?;
    let mut problems = Vec::new();
    // Managed services grant this right in ways of their own, so the sure test is to use it.
    match Connection::open_for_replication(config) {
        Ok(_) => {}
        Err(error) if error.has_code(code::INSUFFICIENT_PRIVILEGE) => {
            let fix = if is_on_rds == "t" {
                format!("GRANT rds_replication TO {role}")
            } else {
                format!("ALTER ROLE {role} REPLICATION")
            };
            problems.push(
                Finding::fail("privileges", format!("{role} lacks the REPLICATION attribute")).fixed_by(fix),
            );
        }
        Err(error) if error.class() == db::Class::Retry && !error.has_code(code::TOO_MANY_CONNECTIONS) => {
            return Err(error);
        }
        Err(error) => {
            problems.push(Finding::fail("privileges", format!("no replication connection: {error}")))
        }
    }
    if capture.publication.is_none() && may_publish != "t" {
        let detail =
            format!("{role} may not create a publication; grant it, or name the DBA's with --publication");
        problems.push(
            Finding::fail("privileges", detail)
                .fixed_by(format!("GRANT CREATE ON DATABASE {database} TO {role}")),
        );
    }
    Ok(problems)
}

fn table_privileges(
    connection: &mut Connection,
    oid: &str,
    table: &TableName,
    capture: &CaptureSpec,
) -> Result<Vec<Finding>> {
    let sql = "SELECT quote_ident(current_user), relowner::regrole, has_schema_privilege(relnamespace, 'USAGE'),
                      has_table_privilege(oid, 'SELECT'), pg_has_role(relowner, 'USAGE'), row_security_active(oid)
               FROM pg_class WHERE oid = $1";
    let [role, owner, may_use, may_read, owns, is_filtered] = connection.query_one(sql, &[oid])?;
    let needs = [
        (
            may_use != "t",
            "may not use the schema of",
            format!("GRANT USAGE ON SCHEMA {} TO {role}", identifier(&table.schema)),
        ),
        (may_read != "t", "may not read", format!("GRANT SELECT ON {} TO {role}", qualified(table))),
        (is_filtered == "t", "is held by row security to part of", format!("ALTER ROLE {role} BYPASSRLS")),
        (
            owns != "t" && capture.publication.is_none(),
            "needs --publication, or the owner's role, to publish",
            format!("GRANT {owner} TO {role}"),
        ),
    ];
    let unmet = needs.into_iter().filter(|need| need.0);
    Ok(unmet
        .map(|(_, lack, fix)| Finding::fail("privileges", format!("{role} {lack} {table}")).fixed_by(fix))
        .collect())
}

fn table_logging(connection: &mut Connection, oid: &str, table: &TableName) -> Result<Vec<Finding>> {
    let sql = &format!(
        "SELECT oid::regclass, relkind = 'f' FROM pg_class
         WHERE (relpersistence = 'u' AND relkind = 'r' OR relkind = 'f') AND oid = {FAMILY}"
    );
    let mut problems = Vec::new();
    for [part, is_foreign] in connection.query(sql, &[oid])? {
        let finding = Finding::fail(
            Finding::ROW_IDENTITY,
            format!("changes to {part} are not in the log; --exclude {table} leaves it out"),
        );
        problems.push(if is_foreign == "t" {
            finding
        } else {
            finding.fixed_by(format!("ALTER TABLE {part} SET LOGGED"))
        });
    }
    let parts = unidentified(connection, table)?;
    let sql = "SELECT true FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
               WHERE attrelid = $1 AND attgenerated = 'v' AND (relreplident = 'f' OR $2)";
    if connection.ask(sql, &[oid, &(!parts.is_empty()).to_string()])? {
        let detail = format!("{table} has a virtual column, so it can be published only by its primary key");
        problems.push(Finding::fail(Finding::ROW_IDENTITY, detail));
    } else if !parts.is_empty() {
        let detail =
            format!("{table} has no key that the log can use, so publishing it would fail its updates");
        let fix = parts.iter().map(|part| format!("ALTER TABLE {} {FULL_IDENTITY}", part.name)).collect();
        problems.push(Finding { fix, ..Finding::fail(Finding::ROW_IDENTITY, detail) });
    }
    Ok(problems)
}

/// A table or partition whose updates the log would not describe well enough.
pub struct Part {
    pub oid: String,
    /// Quoted for SQL.
    pub name: String,
    pub identity: String,
    pub may_alter: bool,
    /// Whether the log can name its rows by the table's key.
    has_key: bool,
}

/// The parts of `table` that need `REPLICA IDENTITY FULL`. Each partition logs by its own identity
/// but is published under its root's, so each must log at least the root's key.
pub fn unidentified(connection: &mut Connection, table: &TableName) -> Result<Vec<Part>> {
    Ok(parts(connection, table)?.into_iter().filter(|part| part.identity != "f" && !part.has_key).collect())
}

/// The table and its partitions.
pub fn parts(connection: &mut Connection, table: &TableName) -> Result<Vec<Part>> {
    let root = catalog::find(connection, table)?;
    let sql = &format!(
        "
        SELECT c.oid, c.oid::regclass, relreplident, pg_has_role(relowner, 'USAGE'),
               (SELECT string_agg(attname, ',' ORDER BY attname) FROM pg_index i JOIN pg_attribute a
                    ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
                WHERE indrelid = c.oid AND indimmediate AND indisvalid
                  AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
                HAVING bool_and(attgenerated = ''))
        FROM pg_class c WHERE c.oid = {FAMILY} AND (c.oid = $1 OR relkind = 'r')
        ORDER BY c.oid = $1 DESC, c.oid"
    );
    let parts = connection.query::<5>(sql, &[&root])?;
    let root_key = parts.first().map(|[.., key]| key.clone()).unwrap_or_default();
    let part = |[oid, name, identity, owns, key]: [String; 5]| Part {
        oid,
        name,
        identity,
        may_alter: owns == "t",
        has_key: !key.is_empty() && key == root_key,
    };
    Ok(parts.into_iter().map(part).collect())
}

fn their_publication(connection: &mut Connection, name: &str, tables: &[TableName]) -> Result<Vec<Finding>> {
    let fail = |detail: String, fix: String| Finding::fail("publication", detail).fixed_by(fix);
    let (quoted, mut problems) = (identifier(name), Vec::new());
    let sql = "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot FROM pg_publication WHERE pubname = $1";
    let Some([is_whole, is_via_root]) = connection.query(sql, &[name])?.pop() else {
        let tables = db::sql::list(tables.iter().map(|table| format!("ONLY {}", qualified(table))));
        let fix = format!(
            "CREATE PUBLICATION {quoted} FOR TABLE {tables} WITH (publish_via_partition_root = true)"
        );
        return Ok(vec![fail(format!("there is no publication {name}"), fix)]);
    };
    if is_whole != "t" {
        let fix = format!("ALTER PUBLICATION {quoted} SET (publish = 'insert, update, delete, truncate')");
        problems.push(fail(format!("{name} leaves out some kinds of change"), fix));
    }
    // Row filters and column lists came with version 15, and older catalogs lack their columns.
    let sql = "SELECT schemaname, tablename, EXISTS (
                   SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
                   WHERE p.pubname = $1 AND prrelid::regclass::text = format('%I.%I', schemaname, tablename)
                     AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL)
               FROM pg_publication_tables WHERE pubname = $1";
    let published: HashMap<_, _> = connection
        .query(sql, &[name])?
        .into_iter()
        .map(|[schema, table, is_cut]| (TableName { schema, table }, is_cut == "t"))
        .collect();
    for table in tables {
        match published.get(table) {
            Some(false) => {}
            Some(true) => problems
                .push(Finding::fail("publication", format!("{name} filters the rows or columns of {table}"))),
            None if is_via_root != "t" && catalog::describe(connection, table)?.is_partitioned => {
                let fix = format!("ALTER PUBLICATION {quoted} SET (publish_via_partition_root = true)");
                problems.push(fail(format!("{name} does not publish {table} under its own name"), fix));
            }
            None => {
                let fix = format!("ALTER PUBLICATION {quoted} ADD TABLE ONLY {}", qualified(table));
                problems.push(fail(format!("{name} lacks {table}; add it, or narrow --tables"), fix));
            }
        }
    }
    Ok(problems)
}
