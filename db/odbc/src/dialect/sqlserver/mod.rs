//! SQL Server 2016 and later, and Azure SQL, through Microsoft's driver or FreeTDS.

#[cfg(test)]
mod tests;
mod types;

use db::sql::literal;
use db::{Finding, Result};
use trail::{Column, DataType, TableName};

use self::types::Declared;
use super::{Dialect, Joins, KeyColumn, NewType, Syntax, Tie};
use crate::api::{Connection, Manner};
use crate::field::Field;

pub struct SqlServer(Syntax);

/// A server or a driver can start a session with any of these otherwise. They make a value that is too
/// large an error, keep the transaction after one, have rows counted, and have long values sent whole.
const SESSION: &str =
    "SET ANSI_NULLS, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON;
SET NOCOUNT OFF; SET XACT_ABORT OFF; SET NUMERIC_ROUNDABORT OFF; SET TEXTSIZE 2147483647";

/// A savepoint needs a transaction, which the driver may leave to the first statement that touches a
/// table. BEGIN then opens two.
const SAVEPOINT: &str =
    "IF @@TRANCOUNT = 0 BEGIN BEGIN TRANSACTION; IF @@TRANCOUNT > 1 COMMIT TRANSACTION; END;
SAVE TRANSACTION trailgate";

const IDENTITY: &str =
    "SELECT CONCAT(N'sqlserver:', CAST(SERVERPROPERTY('ServerName') AS nvarchar(128)), N'/', DB_NAME())";

/// A temporal table's history is the server's to write.
const TABLES: &str = "SELECT SCHEMA_NAME(schema_id), name FROM sys.tables
WHERE is_ms_shipped = 0 AND temporal_type <> 1 ORDER BY 1, 2";

/// The table that the two parameters name.
const TABLE: &str = "WITH wanted AS (SELECT OBJECT_ID(QUOTENAME(?) + N'.' + QUOTENAME(?), 'U') AS id)\n";

/// Type 189 is rowversion. Types above 255 are aliases, but for those written in .NET, whose base is 240.
const FIELDS: &str = "SELECT c.name, c.is_nullable,
    CASE WHEN c.is_computed = 1 OR c.is_column_set = 1 OR c.generated_always_type <> 0
              OR c.system_type_id = 189 THEN 'computed'
         WHEN c.is_masked = 1 AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK') = 0 THEN 'masked'
         WHEN c.is_identity = 1 THEN 'identity' END,
    CASE WHEN c.encryption_type IS NOT NULL THEN N'encrypted'
         WHEN c.user_type_id > 255 AND c.system_type_id <> 240 THEN TYPE_NAME(c.system_type_id)
         ELSE TYPE_NAME(c.user_type_id) END,
    c.max_length, c.[precision], c.scale, c.collation_name, c.is_ansi_padded
FROM wanted JOIN sys.columns AS c ON c.object_id = wanted.id ORDER BY c.column_id";

const KEYS: &str = "SELECT i.index_id, i.is_primary_key, COL_NAME(k.object_id, k.column_id)
FROM wanted JOIN sys.indexes AS i ON i.object_id = wanted.id
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND k.key_ordinal > 0
ORDER BY i.is_primary_key DESC, i.index_id, k.key_ordinal";

/// NOT FOR REPLICATION spares only SQL Server's own agents, so such triggers and keys count too.
const TIES: &str = "SELECT 'parent', f.name, OBJECT_SCHEMA_NAME(f.referenced_object_id), OBJECT_NAME(f.referenced_object_id)
FROM wanted JOIN sys.foreign_keys AS f ON f.parent_object_id = wanted.id WHERE f.is_disabled = 0
UNION ALL
SELECT CASE WHEN f.delete_referential_action = 0 AND f.update_referential_action = 0 THEN 'child' ELSE 'cascade' END,
    f.name, OBJECT_SCHEMA_NAME(f.parent_object_id), OBJECT_NAME(f.parent_object_id)
FROM wanted JOIN sys.foreign_keys AS f ON f.referenced_object_id = wanted.id WHERE f.is_disabled = 0
UNION ALL
SELECT 'trigger', g.name, NULL, NULL FROM wanted JOIN sys.triggers AS g ON g.parent_id = wanted.id
WHERE g.parent_class = 1 AND g.is_disabled = 0";

/// Whether this user may create tables, create schemas and use the schema named; and its number, if it exists.
const MAY_CREATE: &str = "SELECT HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE'),
    HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE SCHEMA'),
    MIN(HAS_PERMS_BY_NAME(QUOTENAME(wanted.name), 'SCHEMA', rights.name)), MIN(SCHEMA_ID(wanted.name))
FROM (SELECT CAST(? AS nvarchar(128)) AS name) AS wanted
CROSS JOIN (VALUES ('ALTER'), ('SELECT'), ('INSERT'), ('UPDATE'), ('DELETE')) AS rights (name)";

/// Azure SQL calls itself version 12, and has all that 13 has.
const EDITION: &str = "SELECT CAST(SERVERPROPERTY('EngineEdition') AS int)";
const AZURE_EDITIONS: [&str; 2] = ["5", "8"];

const USER: &str = "SELECT QUOTENAME(USER_NAME())";

const ISOLATE: &str =
    "IF EXISTS (SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND snapshot_isolation_state = 1)
SET TRANSACTION ISOLATION LEVEL SNAPSHOT";

pub fn require_version(connection: &mut Connection) -> Result {
    let [edition] = connection.query_one(EDITION, &[])?;
    let oldest = if AZURE_EDITIONS.contains(&edition.as_str()) { 12 } else { 13 };
    super::require_version(connection, [oldest, 0], "SQL Server 2016")
}

impl SqlServer {
    pub fn new(driver: &str) -> SqlServer {
        SqlServer(Syntax {
            quotes: ('[', ']'),
            // Microsoft's driver takes a long type for ntext, and FreeTDS a size of zero for one byte.
            manner: Manner { is_wide: true, has_long_types: driver.contains("tdsodbc"), ..Manner::default() },
            session: &[SESSION],
            savepoint: SAVEPOINT,
            undo: "ROLLBACK TRANSACTION trailgate",
            release: None,
            // The server takes 2,100, of which the driver uses a few.
            most_parameters: 2000,
            joins: Joins::Top,
            has_identity_switch: true,
            counts_triggers: true,
            waiting_read: (" WITH (READCOMMITTEDLOCK)", ""),
            any_row: "SELECT TOP (1) 1 FROM ?",
            alters_like: db::Dialect::SqlServer,
            ..Syntax::standard("SQL Server", "dbo")
        })
    }
}

fn field(row: &[String; 9]) -> Result<Field> {
    let [name, is_nullable, role, type_name, bytes, precision, scale, collation, is_padded] = row;
    let declared = Declared {
        type_name,
        bytes: bytes.parse().ok(),
        precision: precision.parse().unwrap_or(0),
        scale: scale.parse().unwrap_or(0),
        collation,
        is_unpadded: is_padded == "0",
    };
    // A computed column's values are never read.
    let unread = || {
        (role == "computed")
            .then(|| Field::new(name.clone(), type_name.clone(), DataType::Other { limited: false }))
    };
    let field =
        types::field(name, declared).or_else(unread).ok_or_else(|| super::no_exact_form(name, type_name))?;
    Ok(super::with_role(field, is_nullable, role))
}

impl Dialect for SqlServer {
    fn syntax(&self) -> &Syntax {
        &self.0
    }

    fn identity(&self, connection: &mut Connection) -> Result<Option<String>> {
        connection.query_one(IDENTITY, &[]).map(|[identity]| Some(identity))
    }

    fn tables(&self, connection: &mut Connection) -> Result<Vec<TableName>> {
        super::query_tables(connection, TABLES)
    }

    fn fields(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Field>> {
        super::about(connection, &format!("{TABLE}{FIELDS}"), table)?.iter().map(field).collect()
    }

    fn key_columns(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<KeyColumn>> {
        super::query_keys(connection, &format!("{TABLE}{KEYS}"), table)
    }

    fn ties(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Tie>> {
        super::query_ties(connection, &format!("{TABLE}{TIES}"), table)
    }

    fn switch_off(&self, table: &TableName, tie: &Tie) -> Option<String> {
        let (table, action, name) = match tie {
            Tie::Trigger(name) => (table, "DISABLE TRIGGER", name),
            Tie::Cascade(name, child) => (child, "NOCHECK CONSTRAINT", name),
            _ => return None,
        };
        Some(format!("ALTER TABLE {} {action} {}", self.0.qualified(table), self.0.quote(name)))
    }

    fn new_type(&self, column: &Column, is_key: bool) -> Result<NewType> {
        Ok(types::new_type(column, is_key))
    }

    /// CREATE SCHEMA must be alone in its batch.
    fn create_schema(&self, schema: &str) -> Option<String> {
        let create = format!("CREATE SCHEMA {}", self.0.quote(schema));
        Some(format!("IF SCHEMA_ID(N{}) IS NULL EXEC (N{})", literal(schema), literal(&create)))
    }

    fn check(&self, connection: &mut Connection, schemas: &[&str]) -> Result<Vec<Finding>> {
        let (user, mut findings) = (self.user(connection)?, Vec::new());
        for schema in schemas {
            let [may_create_table, may_create_schema, may_use, id] =
                connection.query_one(MAY_CREATE, &[schema])?;
            let on_schema =
                format!("ALTER, SELECT, INSERT, UPDATE, DELETE ON SCHEMA::{}", self.0.quote(schema));
            let (may, grant) =
                if id.is_empty() { (may_create_schema, "CREATE SCHEMA") } else { (may_use, &*on_schema) };
            for (may, grant) in [(may_create_table, "CREATE TABLE"), (may, grant)] {
                findings.extend(
                    (may != "1").then(|| super::lacks(&user, &format!("create tables in {schema}"), grant)),
                );
            }
        }
        Ok(findings)
    }

    fn user(&self, connection: &mut Connection) -> Result<String> {
        connection.query_one(USER, &[]).map(|[user]| user)
    }

    fn isolate(&self, connection: &mut Connection) -> Result {
        connection.run(ISOLATE)
    }
}
