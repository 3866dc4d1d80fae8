//! PostgreSQL as a target.

mod apply;
mod readiness;
mod statements;

use std::collections::HashMap;

use db::sql::{self, StateSql, identifier, list, literal, qualified};
use db::{
    Answer, Error, Finding, Result, Script, State, Statement, TableScript, Target, TargetOptions, TargetTable,
};
use trail::{TableDef, TableName, Value};

use crate::catalog::{self, Table};
use crate::types::{is_finer_than_microseconds, type_name};
use crate::wire::{Connection, code, number};

/// PostgreSQL cuts longer names without an error.
const MAX_NAME_BYTES: usize = 63;

pub struct PostgresTarget {
    connection: Connection,
    state_table: TableName,
    state_sql: StateSql,
    suppresses_triggers: bool,
    search_path: String,
    tables: HashMap<TableName, Table>,
}

/// `IF NOT EXISTS` would need the right to create a schema even where it exists.
pub fn create_schema(schema: &str) -> String {
    let quoted = identifier(schema);
    format!(
        "DO {}",
        literal(&format!(
            "BEGIN IF to_regnamespace({}) IS NULL THEN CREATE SCHEMA {quoted}; END IF; END",
            literal(&quoted)
        ))
    )
}

impl PostgresTarget {
    pub fn new(mut connection: Connection, options: &TargetOptions) -> Result<Self> {
        let suppresses_triggers = match options.suppress_triggers {
            // Triggers that fire expect the search path that the application has.
            false => connection
                .command::<0>("RESET search_path; SET session_replication_role = origin")
                .map(|_| false),
            true => connection.command::<0>("SET session_replication_role = replica").map(|_| true),
        };
        let suppresses_triggers = match suppresses_triggers {
            // A DBA can also set it for the role.
            Err(error) if error.has_code(code::INSUFFICIENT_PRIVILEGE) => {
                if !options.suppress_triggers {
                    connection.command::<0>("RESET search_path")?;
                }
                connection.ask("SELECT current_setting('session_replication_role') = 'replica'", &[])?
            }
            outcome => outcome?,
        };
        let state_table = match options.state_table.clone() {
            Some((schema, table)) => TableName::new(schema.unwrap_or("public".into()), table),
            None => TableName::new("trailgate", "checkpoint"),
        };
        let (state_sql, tables) = (StateSql::new(&state_table), HashMap::new());
        let [search_path] = connection.query_one("SHOW search_path", &[])?;
        Ok(PostgresTarget { connection, state_table, state_sql, suppresses_triggers, search_path, tables })
    }
}

/// The triggers of a table and its partitions that fire in this session. Foreign keys work by triggers.
const FIRING: &str = "
    pg_trigger t LEFT JOIN pg_constraint k ON k.oid = tgconstraint AND contype = 'f'
    WHERE tgrelid = ANY (ARRAY(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))
      AND tgenabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::\"char\")";

impl Target for PostgresTarget {
    fn identity(&mut self) -> Result<String> {
        catalog::identity(&mut self.connection)
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        catalog::tables(&mut self.connection, true)
    }

    fn describe(&mut self, name: &TableName) -> Result<TargetTable> {
        let table = catalog::describe(&mut self.connection, name)?;
        let oid = table.def.id.to_string();
        let sql = format!(
            "SELECT DISTINCT CASE WHEN NOT tgisinternal THEN 'trigger ' || tgname
                                  WHEN confrelid = tgrelid AND (confupdtype NOT IN ('a', 'r') OR confdeltype NOT IN ('a', 'r'))
                                  THEN 'the cascade of foreign key ' || conname END, confrelid = tgrelid,
                    (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = confrelid AND conrelid = tgrelid),
                    (SELECT relname FROM pg_class WHERE oid = confrelid AND conrelid = tgrelid)
             FROM {FIRING}
             UNION SELECT 'rule ' || rulename, false, NULL, NULL FROM pg_rewrite WHERE ev_class = $1::oid
             AND ev_enabled IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END::\"char\")"
        );
        let fixed = table
            .details
            .iter()
            .enumerate()
            .filter(|(_, detail)| detail.is_always_identity)
            .map(|(index, _)| index)
            .collect();
        let (def, unique_keys) = (table.def.clone(), table.unique_keys.clone());
        let mut described = TargetTable {
            def,
            unique_keys,
            fixed,
            references: vec![],
            is_referenced: false,
            reactions: vec![],
        };
        for [reaction, is_referenced, schema, parent] in self.connection.query(&sql, &[&oid])? {
            described.is_referenced |= is_referenced == "t";
            described.reactions.extend((!reaction.is_empty()).then_some(reaction));
            described.references.extend((!parent.is_empty()).then(|| TableName::new(schema, parent)));
        }
        self.tables.insert(name.clone(), table);
        Ok(described)
    }

    fn is_empty(&mut self, table: &TableName) -> Result<bool> {
        let scope = catalog::describe(&mut self.connection, table)?.scope();
        self.connection.ask(&format!("SELECT NOT EXISTS (SELECT FROM {scope})"), &[])
    }

    fn suppresses_triggers(&self) -> bool {
        self.suppresses_triggers
    }

    fn check(&mut self, existing: &[TableName], missing: &[TableName]) -> Result<Vec<Finding>> {
        readiness::check(self, existing, missing)
    }

    fn script(&self, tables: &[TableDef]) -> Result<Script> {
        let mut script = Script::default();
        for table in tables {
            let mut names = table.columns.iter().map(|column| &column.name).chain([&table.name.table]);
            if let Some(long) = names.find(|name| name.len() > MAX_NAME_BYTES) {
                return Err(Error::fatal(format!(
                    "the name {long} is longer than PostgreSQL's {MAX_NAME_BYTES} bytes"
                ))
                .with_hint("shorten it on the source, or leave the table out"));
            }
            let (name, columns) = (
                qualified(&table.name),
                sql::column_definitions(table, |column| type_name(column.data_type)),
            );
            let too_fine = table.columns.iter().filter(|column| is_finer_than_microseconds(column));
            script.left_out.extend(too_fine.map(|column| {
                format!(
                    "{}.{} would stop at fractions of a microsecond, which {} can hold",
                    table.name, column.name, column.native
                )
            }));
            script.prelude.push(create_schema(&table.name.schema));
            script.tables.push(TableScript {
                create: vec![format!("CREATE TABLE {name} ({})", list(columns))],
                after_load: sql::primary_key(table)
                    .map(|key| format!("ALTER TABLE {name} ADD {key}"))
                    .into_iter()
                    .collect(),
                foreign_keys: Vec::new(),
            });
        }
        script.prelude.dedup();
        Ok(script)
    }

    fn type_name(&self, column: &trail::Column, _is_key: bool) -> Result<String> {
        Ok(type_name(column.data_type))
    }

    fn phrasing(&self) -> db::Phrasing {
        db::Phrasing::of(db::Dialect::Postgres)
    }

    fn begin(&mut self) -> Result {
        self.connection.defer("BEGIN")
    }

    fn commit(&mut self) -> Result {
        self.execute("COMMIT")
    }

    fn rollback(&mut self) -> Result {
        self.execute("ROLLBACK")
    }

    fn apply(&mut self, statements: &[Statement], expected: &[u64]) -> Result<bool> {
        self.apply_or_undo(statements, expected)
    }

    fn count_matches(&mut self, keys: &Statement) -> Result<Vec<u64>> {
        self.count_each(keys)
    }

    fn query(&mut self, pieces: &[String], values: &[Value<'_>]) -> Result<Answer> {
        let sql = sql::with_placeholders(pieces, |number| format!("${number}"));
        let sample =
            crate::query::sample(&mut self.connection, &sql, values, Answer::MOST_ROWS, &self.search_path);
        sample.map(Answer::from).map_err(Error::not_of_a_row)
    }

    fn truncate(&mut self, tables: &[TableName]) -> Result {
        let scopes = tables
            .iter()
            .map(|table| Ok(catalog::describe(&mut self.connection, table)?.scope()))
            .collect::<Result<Vec<_>>>()?;
        self.execute(&format!("TRUNCATE {}", list(scopes)))
    }

    fn execute(&mut self, sql: &str) -> Result {
        self.connection.run(sql, &[]).map(drop)
    }

    fn analyze(&mut self, table: &TableName) -> Result {
        self.execute(&format!("ANALYZE {}", qualified(table)))
    }

    fn state_table(&self) -> &TableName {
        &self.state_table
    }

    fn has_state_table(&mut self) -> Result<bool> {
        let sql = "SELECT true FROM pg_tables WHERE schemaname = $1 AND tablename = $2";
        self.connection.ask(sql, &[&self.state_table.schema, &self.state_table.table])
    }

    fn prepare_state(&mut self) -> Result {
        if !self.has_state_table()? {
            // The lock keeps two first starts from tripping over each other's CREATE.
            self.connection.defer("SELECT pg_advisory_xact_lock(hashtext('trailgate'))")?;
            self.connection.defer(&create_schema(&self.state_table.schema))?;
            self.connection
                .run(&self.state_sql.create, &[])
                .map_err(|error| error.at(format!("creating {}", self.state_table)))?;
        }
        Ok(())
    }

    fn states(&mut self, kind: &'static str) -> Result<Vec<State>> {
        if !self.has_state_table()? {
            return Ok(Vec::new());
        }
        // The lock waits out a predecessor that was killed with its commit already on the way.
        let rows = self.connection.query(&format!("{} FOR SHARE", self.state_sql.select), &[kind])?;
        rows.into_iter()
            .map(|[name, version, value]| Ok(State { kind, name, version: number(&version)?, value }))
            .collect()
    }

    fn swap_state(&mut self, state: &State) -> Result<bool> {
        let parameters = [&state.value, state.kind, &state.name, &state.version.to_string()];
        Ok(self.connection.run(self.state_sql.swap(state), &parameters)?.count == 1)
    }

    fn delete_state(&mut self, kind: &str, name: &str) -> Result {
        self.connection.run(&self.state_sql.delete, &[kind, name]).map(drop)
    }
}
