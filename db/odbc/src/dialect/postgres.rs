//! PostgreSQL through psqlODBC. The driver's own conversions turn infinite dates into ordinary ones and
//! drop time zones, so every value but bytes passes as the server's text.

use db::sql::{identifier, list, literal};
use db::{Finding, LetterCase, Result};
use trail::{Column, DataType, TableName, Value};

use super::{Dialect, Joins, KeyColumn, NewType, Syntax, Tie};
use crate::api::{Connection, Parameters, ResultColumn};
use crate::field::Field;
use crate::query;

pub struct Postgres(Syntax);

const SESSION: &str = "SET client_encoding = 'UTF8'; SET client_min_messages = error; SET DateStyle = ISO;
    SET IntervalStyle = iso_8601; SET TimeZone = UTC; SET extra_float_digits = 3; SET bytea_output = hex;
    SET standard_conforming_strings = on; SET statement_timeout = 0; SET row_security = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan";

/// The table `c` that the two parameters name.
const TABLE: &str =
    "WITH c AS (SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                                WHERE nspname = ? AND relname = ?)";

const TABLES: &str = "
    SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
      AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2";

const FIELDS: &str = "
    SELECT attname, (NOT attnotnull)::int, CASE WHEN attgenerated <> '' THEN 'computed' WHEN attidentity = 'a' THEN 'identity' END,
           format_type(base, modifier), format_type(base, -1)
    FROM c JOIN pg_attribute a ON attrelid = c.oid,
         LATERAL (WITH RECURSIVE layers (base, modifier) AS (
                      SELECT atttypid, atttypmod
                      UNION SELECT typbasetype, typtypmod FROM layers JOIN pg_type ON oid = base AND typtype = 'd')
                  SELECT base, modifier FROM layers JOIN pg_type ON oid = base AND typtype <> 'd') under_domains
    WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum";

const KEYS: &str = "
    SELECT indexrelid::text, indisprimary::int, attname
    FROM c JOIN pg_index ON indrelid = c.oid
    JOIN pg_attribute ON attrelid = c.oid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    WHERE indisunique AND indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ORDER BY 2 DESC, 1, array_position(indkey::int2[], attnum)";

const TIES: &str = "
    SELECT CASE WHEN side = 'child' AND (confupdtype NOT IN ('a', 'r') OR confdeltype NOT IN ('a', 'r')) THEN 'cascade' ELSE side END,
           conname::text, nspname::text, relname::text
    FROM c, pg_constraint, LATERAL (VALUES ('parent', conrelid, confrelid), ('child', confrelid, conrelid)) ends (side, near, far)
    JOIN pg_class other ON other.oid = far JOIN pg_namespace n ON n.oid = relnamespace
    WHERE contype = 'f' AND near = c.oid
    UNION SELECT 'trigger', tgname, '', '' FROM c, pg_trigger
    WHERE (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))) AND NOT tgisinternal AND tgenabled IN ('O', 'A')
    UNION SELECT 'rule', rulename, '', '' FROM c JOIN pg_rewrite ON ev_class = c.oid WHERE ev_enabled IN ('O', 'A')
    UNION SELECT 'heirs', '', '', '' FROM c JOIN pg_inherits ON inhparent = c.oid WHERE relkind = 'r'";

impl Postgres {
    pub fn new() -> Postgres {
        Postgres(Syntax {
            letter_case: LetterCase::Lower,
            most_name_bytes: 63,
            // The driver is to leave line ends alone, and to undo nothing by itself after an error.
            attributes: &[
                ("LFConversion", "0"),
                ("Protocol", "7.4-0"),
                ("UseServerSidePrepare", "1"),
                ("UseDeclareFetch", "0"),
                // Otherwise it writes an array's values into the text, which the server must parse each time.
                ("BatchSize", "1"),
            ],
            streaming: &[("UseDeclareFetch", "1"), ("Fetch", "1000")],
            session: &[SESSION],
            // Some versions of libpq cannot read the description of more than 7,498.
            most_parameters: 7000,
            inserts_together: 256,
            changes_together: 128,
            infers_inserts: true,
            joins: Joins::Address("tableoid, ctid"),
            overriding: " OVERRIDING SYSTEM VALUE",
            waiting_read: ("", " FOR SHARE"),
            any_row: "SELECT 1 FROM ? LIMIT 1",
            analyze: Some("ANALYZE"),
            is_key_built_late: true,
            alters_like: db::Dialect::Postgres,
            ..Syntax::standard("PostgreSQL through ODBC", "public")
        })
    }
}

/// `bare` is `native` without its modifier, which would make a cast cut values to fit.
fn field(name: String, native: String, bare: &str) -> Field {
    let modifier = native.split(['(', ')']).nth(1).unwrap_or_default();
    let numbers: Vec<i32> = modifier.split(',').map_while(|number| number.parse().ok()).collect();
    let (length, digits) =
        (numbers.first().map(|&length| length as u32), numbers.first().map_or(6, |&digits| digits as u8));
    let int = |bits| DataType::Int { bits, unsigned: false };
    let data_type = match bare {
        "boolean" => DataType::Bool,
        "smallint" => int(16),
        "integer" => int(32),
        "bigint" => int(64),
        "real" => DataType::Float32,
        "double precision" => DataType::Float64,
        "numeric" => DataType::Decimal { limits: length.zip(numbers.get(1).copied()) },
        "text" | "character varying" | "bpchar" => {
            DataType::Text { max_chars: length, padded: bare == "bpchar" }
        }
        "bytea" => DataType::Bytes,
        "date" => DataType::Date,
        "time without time zone" => DataType::Time { digits },
        "timestamp without time zone" => DataType::Timestamp { digits },
        "timestamp with time zone" => DataType::TimestampTz { digits },
        "interval" if native == bare => DataType::Interval,
        "uuid" => DataType::Uuid,
        _ => DataType::Other { limited: !modifier.is_empty() || bare == "interval" },
    };
    let (read, is_exact) = match data_type {
        DataType::Bytes => ("?", true),
        DataType::Text { .. } => ("?", false),
        // A cast to text spells some types otherwise than the server shows them.
        DataType::Other { .. } => ("CASE num_nulls(?) WHEN 0 THEN concat(?) END", false),
        DataType::Float32 | DataType::Float64 | DataType::Decimal { limits: None } | DataType::Interval => {
            ("CAST(? AS text)", false)
        }
        _ => ("CAST(? AS text)", true),
    };
    Field {
        write: format!("CAST(? AS {bare})").into(),
        read: read.into(),
        exact: (!is_exact).then(|| "CAST(? AS text) COLLATE \"C\"".into()),
        has_equality: !matches!(data_type, DataType::Other { .. }),
        ..Field::new(name, native, data_type)
    }
}

impl Dialect for Postgres {
    fn syntax(&self) -> &Syntax {
        &self.0
    }

    fn identity(&self, connection: &mut Connection) -> Result<Option<String>> {
        let sql =
            "SELECT format('postgresql:%s/%s', system_identifier, oid) FROM pg_control_system(), pg_database
                   WHERE datname = current_database()";
        connection.query_one(sql, &[]).map(|[identity]| Some(identity))
    }

    fn tables(&self, connection: &mut Connection) -> Result<Vec<TableName>> {
        super::query_tables(connection, TABLES)
    }

    fn fields(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Field>> {
        let described = |[name, is_nullable, role, native, bare]: [String; 5]| {
            super::with_role(field(name, native, &bare), &is_nullable, &role)
        };
        Ok(super::about(connection, &format!("{TABLE}{FIELDS}"), table)?.into_iter().map(described).collect())
    }

    fn key_columns(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<KeyColumn>> {
        super::query_keys(connection, &format!("{TABLE}{KEYS}"), table)
    }

    fn ties(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Tie>> {
        super::query_ties(connection, &format!("{TABLE}{TIES}"), table)
    }

    fn result_fields(
        &self,
        connection: &mut Connection,
        sql: &str,
        values: &Parameters,
        columns: Vec<ResultColumn>,
    ) -> Result<Vec<Field>> {
        let types = list((1..=columns.len()).map(|number| format!("format_type(pg_typeof(c{number}), -1)")));
        let sql = format!(
            "{} SELECT unnest(ARRAY[{types}]) FROM (SELECT) one LEFT JOIN {} ON false",
            query::named(sql, columns.len()),
            query::NAME
        );
        let mut types = Vec::new();
        connection.each_row(&sql, values, |row| row.strings().map(|[name]| types.push(name)))?;
        Ok(columns
            .into_iter()
            .zip(types)
            .map(|(column, bare)| field(column.name, bare.clone(), &bare))
            .collect())
    }

    fn parameter(&self, _value: Value<'_>) -> Field {
        Field::parameter(DataType::TEXT)
    }

    fn switch_off(&self, table: &TableName, tie: &Tie) -> Option<String> {
        let Tie::Trigger(name) = tie else { return None };
        Some(format!("ALTER TABLE {} DISABLE TRIGGER {}", self.0.qualified(table), identifier(name)))
    }

    fn new_type(&self, column: &Column, _is_key: bool) -> Result<NewType> {
        let name = match super::signed(column.data_type) {
            DataType::Bool => "boolean",
            DataType::Int { bits: ..=16, .. } => "smallint",
            DataType::Int { bits: ..=32, .. } => "integer",
            DataType::Int { .. } => "bigint",
            DataType::Float32 => "real",
            DataType::Float64 => "double precision",
            DataType::Decimal { limits: Some((precision @ 1..=1000, scale @ 0..)) } => {
                &format!("numeric({precision},{scale})")
            }
            DataType::Decimal { .. } => "numeric",
            DataType::Text { max_chars: Some(length @ 1..=10_485_760), padded: true } => {
                &format!("char({length})")
            }
            DataType::Text { max_chars: Some(length @ 1..=10_485_760), .. } => &format!("varchar({length})"),
            DataType::Bytes => "bytea",
            DataType::Date => "date",
            DataType::Time { .. } => "time",
            DataType::Timestamp { .. } => "timestamp",
            DataType::TimestampTz { .. } => "timestamptz",
            DataType::Interval => "interval",
            DataType::Uuid => "uuid",
            DataType::Text { .. } | DataType::Other { .. } | DataType::Dynamic { .. } => "text",
        };
        Ok((name.into(), super::finer_than(column.data_type, 6)))
    }

    /// `IF NOT EXISTS` would need the right to create a schema even where it exists.
    fn create_schema(&self, schema: &str) -> Option<String> {
        let (name, text) = (identifier(schema), literal(schema));
        let block = format!(
            "BEGIN PERFORM FROM pg_namespace WHERE nspname = {text}; IF NOT FOUND THEN CREATE SCHEMA {name}; END IF; END"
        );
        Some(format!("DO {}", literal(&block)))
    }

    fn check(&self, connection: &mut Connection, schemas: &[&str]) -> Result<Vec<Finding>> {
        let sql = "SELECT coalesce(has_schema_privilege(n.oid, 'CREATE'), has_database_privilege(current_database(), 'CREATE'))::int,
                          coalesce('SCHEMA ' || quote_ident(nspname), 'DATABASE ' || quote_ident(current_database()))
                   FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = ?";
        let (user, mut findings) = (self.user(connection)?, Vec::new());
        for schema in schemas {
            let [may, place] = connection.query_one(sql, &[schema])?;
            let what = format!("create tables in {schema}");
            findings.extend((may != "1").then(|| super::lacks(&user, &what, &format!("CREATE ON {place}"))));
        }
        Ok(findings)
    }

    fn user(&self, connection: &mut Connection) -> Result<String> {
        connection.query_one("SELECT quote_ident(current_user)", &[]).map(|[user]| user)
    }

    fn isolate(&self, _connection: &mut Connection) -> Result {
        Ok(())
    }
}
