//! Whether a role may create and write the target's tables.

use std::collections::BTreeSet;

use db::sql::{identifier, qualified};
use db::{Finding, Result, Target};
use trail::TableName;

use super::PostgresTarget;
use crate::catalog;

pub fn check(
    target: &mut PostgresTarget,
    existing: &[TableName],
    missing: &[TableName],
) -> Result<Vec<Finding>> {
    let mut findings = vec![catalog::version_finding(&target.connection)];
    if target.connection.major_version() < catalog::OLDEST_VERSION {
        return Ok(findings);
    }
    let sql = "SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('transaction_read_only')";
    let [role, database, read_only] = target.connection.query_one(sql, &[])?;
    let lacks = |what: String, grant: String| {
        Finding::fail("privileges", format!("{role} may not {what}"))
            .fixed_by(format!("GRANT {grant} TO {role}"))
    };
    let mut problems =
        Vec::from_iter((read_only == "on").then(|| Finding::fail("privileges", "the database is read-only")));

    let (state_table, has_state) = (target.state_table.clone(), target.has_state_table()?);
    let (state_to_write, state_to_create) =
        (has_state.then_some(&state_table), (!has_state).then_some(&state_table));
    for schema in missing.iter().chain(state_to_create).map(|table| &table.schema).collect::<BTreeSet<_>>() {
        let sql = "SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1";
        match target.connection.query(sql, &[schema])?.pop() {
            Some([may]) if may == "t" => {}
            Some(_) => problems.push(lacks(
                format!("create tables in {schema}"),
                format!("USAGE, CREATE ON SCHEMA {}", identifier(schema)),
            )),
            None if target
                .connection
                .ask("SELECT has_database_privilege(current_database(), 'CREATE')", &[])? => {}
            None => problems
                .push(lacks(format!("create the schema {schema}"), format!("CREATE ON DATABASE {database}"))),
        }
    }
    for table in existing.iter().chain(state_to_write) {
        let sql = "SELECT has_schema_privilege(relnamespace, 'USAGE'), row_security_active(oid),
                          (SELECT bool_and(has_table_privilege(oid, right_name))
                           FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) right_name)
                   FROM pg_class WHERE oid = $1";
        let oid = catalog::find(&mut target.connection, table)?;
        let [may_use, is_filtered, may_write] = target.connection.query_one(sql, &[&oid])?;
        if may_use != "t" {
            problems.push(lacks(
                format!("use the schema of {table}"),
                format!("USAGE ON SCHEMA {}", identifier(&table.schema)),
            ));
        }
        if may_write != "t" {
            problems.push(lacks(
                format!("write {table}"),
                format!("SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON {}", qualified(table)),
            ));
        }
        if target.connection.ask("SELECT relpersistence = 'u' FROM pg_class WHERE oid = $1", &[&oid])? {
            let detail = format!("{table} is unlogged, so a crash would empty it and keep our checkpoint");
            problems.push(
                Finding::fail("durability", detail)
                    .fixed_by(format!("ALTER TABLE {} SET LOGGED", qualified(table))),
            );
        }
        if is_filtered == "t" {
            let detail = format!("{role} is held by row security to part of {table}");
            problems
                .push(Finding::fail("privileges", detail).fixed_by(format!("ALTER ROLE {role} BYPASSRLS")));
        }
    }
    findings.extend(Finding::or_pass(problems, "privileges", "may create and write the tables"));
    findings.extend(triggers(target, existing, &role)?);
    Ok(findings)
}

fn triggers(target: &mut PostgresTarget, existing: &[TableName], role: &str) -> Result<Vec<Finding>> {
    let grant = match target.connection.major_version() {
        15.. => format!("GRANT SET ON PARAMETER session_replication_role TO {role}"),
        _ => format!("ALTER ROLE {role} SET session_replication_role = replica"),
    };
    let mut problems = Vec::new();
    for table in existing {
        let described = target.describe(table)?;
        let what = db::sql::list(&described.reactions);
        problems.push(match (what.is_empty(), target.suppresses_triggers) {
            (false, false) => {
                Finding::fail("triggers", format!("{table}: {what} would act a second time")).fixed_by(&grant)
            }
            (true, false) if !described.references.is_empty() => Finding::warn(
                "triggers",
                format!("{table}: its foreign keys are checked row by row, which is slow"),
            )
            .fixed_by(&grant),
            (false, true) => {
                Finding::warn("triggers", format!("{table}: {what} is enabled for replicas, and will act"))
            }
            _ => continue,
        });
    }
    Ok(Finding::or_pass(problems, "triggers", "none acts on replicated rows"))
}
