//! Whether the server logs what a capture needs, and this user may read it.

use std::collections::HashMap;

use db::sql::list;
use db::{CaptureSpec, Finding, Result};
use trail::TableName;

use super::cascades::{self, Graph};
use super::script;
use crate::binlog::{Log, Stream};
use crate::types::Kind;
use crate::wire::{Connection, code, identifier, number, qualified};
use crate::{catalog, grants};

const A_DAY: u64 = 86_400;

pub fn check(connection: &mut Connection, capture: &CaptureSpec) -> Result<Vec<Finding>> {
    let mut findings = vec![Finding::pass("version", &connection.version)];
    findings.extend(settings(connection)?);
    findings.extend(privileges(connection, &capture.tables)?);
    findings.extend(tables(connection, &capture.tables)?);
    findings.extend(cascading(connection, &capture.tables)?);
    for schema in connection.config.clone().databases() {
        let objects = script::beyond_tables(connection, schema)?;
        let detail = format!("not carried over from {schema}: {}", list(&objects));
        findings.extend((!objects.is_empty()).then(|| Finding::warn("objects", detail)));
    }
    Ok(findings)
}

pub fn settings(connection: &mut Connection) -> Result<Vec<Finding>> {
    let mut problems = Vec::new();
    if connection.setting("log_bin")?.as_deref() != Some("ON") {
        problems.push(Finding::fail(
            "binary log",
            "it is off; set log_bin in the server's configuration, and restart it",
        ));
    }
    let (set, afterwards) = match connection.is_mariadb {
        true => ("GLOBAL", "; change it in the configuration too, and have applications connect again"),
        false => ("PERSIST", "; once it is changed, have applications connect again"),
    };
    let wanted = [
        ("binlog_format", "ROW"),
        ("binlog_row_image", "FULL"),
        ("binlog_row_metadata", "FULL"),
        ("binlog_row_value_options", ""),
    ];
    for (name, wanted) in wanted {
        if let Some(value) = connection.setting(name)?.filter(|value| value != wanted) {
            let detail = format!("{name} is {value}{afterwards}");
            problems
                .push(Finding::fail("binary log", detail).fixed_by(format!("SET {set} {name} = '{wanted}'")));
        }
    }
    if connection.setting("binlog_checksum")?.as_deref() == Some("NONE") {
        let finding = Finding::warn("binary log", "its events have no checksums");
        problems.push(finding.fixed_by(format!("SET {set} binlog_checksum = CRC32")));
    }
    if connection.setting("sync_binlog")?.is_some_and(|value| value != "1") {
        let finding = Finding::warn(
            "binary log",
            "a crash of the machine can lose its end, and the copy would then differ",
        );
        problems.push(finding.fixed_by(format!("SET {set} sync_binlog = 1")));
    }
    if let Some(seconds @ 1..A_DAY) =
        connection.setting("binlog_expire_logs_seconds")?.map(|seconds| number(&seconds)).transpose()?
    {
        let detail =
            format!("it is kept for {seconds} seconds; a capture that stops for longer must start afresh");
        problems.push(Finding::warn("binary log", detail));
    }
    problems.extend(relaying(connection)?);
    Ok(Finding::or_pass(problems, "binary log", "whole rows, with their columns' names and types"))
}

/// A replica logs what it applies only if it is told to.
fn relaying(connection: &mut Connection) -> Result<Option<Finding>> {
    let name = if connection.setting("log_replica_updates")?.is_some() {
        "log_replica_updates"
    } else {
        "log_slave_updates"
    };
    if connection.setting(name)?.as_deref() != Some("OFF") {
        return Ok(None);
    }
    let is_replica = match connection.is_mariadb {
        true => connection
            .query("SHOW GLOBAL STATUS LIKE 'Slaves_running'")?
            .iter()
            .any(|[_, count]| count != "0"),
        false => match connection.run(if name.contains("replica") {
            "SHOW REPLICA STATUS"
        } else {
            "SHOW SLAVE STATUS"
        }) {
            Err(error) if code::is_denial(&error) => false,
            reply => !reply?.rows.is_empty(),
        },
    };
    let detail =
        format!("this replica does not log what it applies; set {name} in its configuration, and restart it");
    Ok(is_replica.then(|| Finding::fail("binary log", detail)))
}

/// Tries each thing that a capture does, since rights may come from roles and patterns.
fn privileges(connection: &mut Connection, tables: &[TableName]) -> Result<Vec<Finding>> {
    let account = grants::account(connection)?;
    let lacks = |what: &str, grant: &str| {
        Finding::fail("privileges", format!("{account} may not {what}"))
            .fixed_by(format!("GRANT {grant} TO {account}"))
    };
    let mut problems = Vec::new();
    match read_log(connection, tables) {
        Err(error) if code::is_denial(&error) => {
            problems.push(lacks("read the binary log", "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"))
        }
        outcome => problems.extend(outcome?),
    }
    // This flushes a table that does not exist, which takes the right that a snapshot's lock does.
    if !connection.is_mariadb {
        match connection.run("FLUSH LOCAL TABLES trailgate_no_such_table") {
            Err(error) if code::is_denial(&error) => {
                problems.push(lacks("place a snapshot in the log", "RELOAD, PROCESS ON *.*"))
            }
            outcome => drop(outcome?),
        }
    }
    for table in tables {
        if !grants::may(connection, &format!("SELECT * FROM {}", qualified(table)))? {
            problems
                .push(lacks(&format!("read {table}"), &format!("SELECT ON {}.*", identifier(&table.schema))));
        }
    }
    Ok(Finding::or_pass(problems, "privileges", "may read the tables and the binary log"))
}

/// Also finds a database that the server has been told to leave out of its log.
fn read_log(connection: &mut Connection, tables: &[TableName]) -> Result<Option<Finding>> {
    let Some(log) = Log::find(connection)? else { return Ok(None) };
    let mut stream = Stream::open(&connection.config, &log, log.end)?;
    while !stream.has_event() {
        stream.wait()?;
    }
    stream.take()?;
    let detail = |table: &TableName| format!("binlog_do_db or binlog_ignore_db leaves out {}", table.schema);
    Ok(tables
        .iter()
        .find(|table| !log.covers(&table.schema))
        .map(|table| Finding::fail("binary log", detail(table))))
}

fn tables(connection: &mut Connection, names: &[TableName]) -> Result<Vec<Finding>> {
    let (mut problems, mut ids) = (Vec::new(), HashMap::new());
    for name in names {
        let table = catalog::describe(connection, name)?;
        let (fail, alter) =
            (|detail: String| Finding::fail("tables", detail), format!("ALTER TABLE {}", qualified(name)));
        if !table.is_transactional {
            let detail = format!("{name} is stored by {}, which has no snapshots", table.engine);
            problems.push(fail(detail).fixed_by(format!("{alter} ENGINE = InnoDB")));
        }
        if table.is_versioned {
            problems.push(fail(format!(
                "{name} is system-versioned, which a capture cannot follow; leave it out"
            )));
        }
        for field in &table.layout.fields {
            if let Kind::Unlogged(spelled) = &field.kind {
                let remedy = "give it another type, or if it is from an old version rebuild the table";
                problems.push(fail(format!(
                    "{name}.{} is {spelled}, which cannot be read from the log; {remedy}",
                    field.name
                )));
            }
        }
        if let Some(other) = ids.insert(catalog::id_of(name), name) {
            problems.push(fail(format!(
                "the names {other} and {name} have one checksum; capture them in separate groups"
            )));
        }
    }
    Ok(Finding::or_pass(problems, "tables", "each can be read from a snapshot and from the log"))
}

fn cascading(connection: &mut Connection, tables: &[TableName]) -> Result<Vec<Finding>> {
    let (mut graph, mut problems) = (Graph::default(), Vec::new());
    if connection.config.target_cascades || cascades::are_logged(connection)? {
        return Ok(problems);
    }
    for table in tables {
        if let Some(cascade) = graph.reaching(connection, table)?.first() {
            problems.push(Finding::warn("cascades", format!(
                "the log lacks what foreign key {} does to {table}, so that table is copied again whenever it may have acted; \
                 if the target cascades too, add ?cascades=target to the source's URL",
                cascade.key
            )));
        }
    }
    Ok(problems)
}
