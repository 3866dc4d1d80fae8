//! Tables as another MySQL creates them, and what a copy goes without.

use db::{Result, Script, TableScript};
use trail::TableName;

use crate::catalog::{self, Table};
use crate::lexer::{Mode, Words, tokens};
use crate::wire::{Connection, garbled, identifier, literal, qualified};

/// The lines of a CREATE TABLE: its columns and constraints, and then its options.
fn definition(connection: &mut Connection, table: &TableName) -> Result<(Vec<String>, String)> {
    // Under this mode it is spelled as any session reads it.
    let sql = format!("SET @mode = @@sql_mode, sql_mode = ''; SHOW CREATE TABLE {}", qualified(table));
    let shown = connection.query_one(&sql);
    let [_, create] = connection.run("SET sql_mode = @mode").and(shown)?;
    let body = create.split_once(" (\n").and_then(|(_, rest)| rest.split_once("\n)"));
    let (parts, options) = body.ok_or_else(garbled)?;
    Ok((parts.split(",\n  ").map(|part| part.trim_start().to_owned()).collect(), options.into()))
}

/// The name of the constraint that a line declares, if it is of this kind.
fn constraint(line: &str, kind: &str) -> Option<String> {
    let tokens: Vec<_> = tokens(line, Mode::default()).take(4).collect();
    let mut words = Words(&tokens);
    words.eat("CONSTRAINT").then(|| words.name())?.filter(|_| words.eat(kind)).map(str::to_owned)
}

/// Tables of the URL's database go by their bare names, and so land in the target's.
pub fn native(connection: &mut Connection, tables: &[TableName]) -> Result<Script> {
    let mut script = Script::default();
    for table in tables {
        let is_home = table.schema == connection.config.database;
        let name = if is_home { identifier(&table.table) } else { qualified(table) };
        let (lines, options) = definition(connection, table)?;
        let (keys, parts): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|line| constraint(line, "FOREIGN KEY").is_some());
        script.prelude.extend(
            (!is_home).then(|| format!("CREATE DATABASE IF NOT EXISTS {}", identifier(&table.schema))),
        );
        script.tables.push(TableScript {
            create: vec![format!("CREATE TABLE {name} ({}){options}", parts.join(", "))],
            after_load: Vec::new(),
            foreign_keys: keys.iter().map(|key| format!("ALTER TABLE {name} ADD {key}")).collect(),
        });
        let triggers = catalog::triggers(connection, table)?;
        script.left_out.extend(triggers.into_iter().map(|trigger| format!("{table}: {trigger}")));
    }
    script.prelude.dedup();
    Ok(script)
}

pub fn beyond_columns_and_key(connection: &mut Connection, table: &Table) -> Result<Vec<String>> {
    let Table { name, layout, indexes, .. } = table;
    let mut lacks = Vec::from_iter(table.has_defaults.then(|| "defaults".to_owned()));
    lacks.extend(table.counter.iter().map(|column| format!("AUTO_INCREMENT of {column}")));
    lacks.extend(table.self_setting.iter().map(|column| format!("ON UPDATE of {column}")));
    let computed = layout.fields.iter().filter(|field| field.is_computed);
    lacks.extend(computed.map(|field| format!("generated column {}", field.name)));
    let others = indexes.iter().filter(|index| index.name != layout.key_index);
    lacks.extend(others.map(|index| format!("index {}", index.name)));
    for line in definition(connection, name)?.0 {
        lacks.extend(constraint(&line, "FOREIGN KEY").map(|key| format!("foreign key {key}")));
        lacks.extend(constraint(&line, "CHECK").map(|check| format!("check {check}")));
    }
    lacks.extend(catalog::triggers(connection, name)?);
    Ok(lacks)
}

/// The views, routines and events of a database that this user can see.
pub fn beyond_tables(connection: &mut Connection, schema: &str) -> Result<Vec<String>> {
    let (mut found, own) = (Vec::new(), literal(schema));
    for sql in [
        format!("SELECT 'view', TABLE_NAME FROM information_schema.VIEWS WHERE TABLE_SCHEMA = {own}"),
        format!(
            "SELECT LOWER(ROUTINE_TYPE), ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = {own}"
        ),
        format!("SELECT 'event', EVENT_NAME FROM information_schema.EVENTS WHERE EVENT_SCHEMA = {own}"),
        format!(
            "SELECT 'sequence', TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = {own} AND TABLE_TYPE = 'SEQUENCE'"
        ),
    ] {
        let objects = connection.query(&format!("{sql} ORDER BY 1, 2"))?;
        found.extend(objects.into_iter().map(|[kind, name]| format!("{kind} {name}")));
    }
    Ok(found)
}
