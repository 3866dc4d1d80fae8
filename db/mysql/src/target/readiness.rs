//! Whether a user may create and write the target's tables.

use db::{Finding, Result, Target};
use trail::TableName;

use super::MySqlTarget;
use crate::catalog;
use crate::grants::{self, may};
use crate::wire::{identifier, qualified};

const RIGHTS: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, REFERENCES, TRIGGER, CREATE TEMPORARY TABLES";

pub fn check(
    target: &mut MySqlTarget,
    existing: &[TableName],
    missing: &[TableName],
) -> Result<Vec<Finding>> {
    let (state, has_state) = (target.state_table.clone(), target.has_state_table()?);
    let connection = &mut target.connection;
    let (account, mut findings) =
        (grants::account(connection)?, vec![Finding::pass("version", &connection.version)]);
    let lacks = |what: String, schema: &str| {
        Finding::fail("privileges", format!("{account} may not {what}"))
            .fixed_by(format!("GRANT {RIGHTS} ON {}.* TO {account}", identifier(schema)))
    };
    let is_read_only = connection.setting("read_only")?.is_some_and(|value| value != "OFF");
    let mut problems =
        Vec::from_iter(is_read_only.then(|| Finding::warn("privileges", "the server is read-only")));
    for table in missing.iter().chain((!has_state).then_some(&state)) {
        if !may(connection, &format!("CREATE TABLE {} (id int)", qualified(table)))? {
            problems.push(lacks(format!("create {table}"), &table.schema));
        }
    }
    for table in existing.iter().chain(has_state.then_some(&state)) {
        let (name, layout) = (qualified(table), catalog::describe(connection, table)?.layout);
        let column = identifier(layout.stored().next().map_or("", |field| &field.name));
        let insert = format!("INSERT INTO {name} ({column}) SELECT {column} FROM {name}");
        for sql in [insert, format!("UPDATE {name} SET {column} = {column}"), format!("DELETE FROM {name}")] {
            if !may(connection, &sql)? {
                problems.push(lacks(format!("write {table}"), &table.schema));
                break;
            }
        }
        if !grants::sees_triggers(connection, table)? {
            problems.push(lacks(format!("see whether {table} has triggers"), &table.schema));
        }
    }
    let own = connection.config.database.clone();
    if !may(connection, "CREATE TEMPORARY TABLE trailgate_stage (id int)")? {
        problems.push(lacks(format!("create temporary tables in {own}"), &own));
    }
    findings.extend(Finding::or_pass(problems, "privileges", "may create and write the tables"));
    if connection.setting("innodb_flush_log_at_trx_commit")?.is_some_and(|value| value == "0" || value == "2")
    {
        let detail = "a crash can undo commits, whose trail may be purged by then";
        findings.push(
            Finding::warn("durability", detail).fixed_by("SET GLOBAL innodb_flush_log_at_trx_commit = 1"),
        );
    }
    let mut problems = Vec::new();
    for table in existing {
        for trigger in catalog::triggers(connection, table)? {
            let remedy = "MySQL cannot suppress a trigger, so drop it until the cut-over";
            problems.push(Finding::fail(
                "triggers",
                format!("{table}: {trigger} would act a second time; {remedy}"),
            ));
        }
    }
    findings.extend(Finding::or_pass(problems, "triggers", "none acts on replicated rows"));
    Ok(findings)
}
