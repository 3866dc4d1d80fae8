//! What differs between the databases behind ODBC. Everything that runs statements is written once,
//! above this.

mod described;
mod generic;
mod postgres;
mod sqlite;
pub mod sqlserver;

use std::sync::Arc;

use db::{Error, Finding, LetterCase, Result};
use odbc_api::sys::InfoType;
use trail::{Column, DataType, TableName, Value};

use crate::api::{Connection, Manner, Parameters, ResultColumn};
use crate::field::{Field, Role};

#[derive(Clone, Debug)]
pub struct Syntax {
    pub engine: &'static str,
    pub default_schema: String,
    pub has_schemas: bool,
    pub letter_case: LetterCase,
    /// What opens and closes a name.
    pub quotes: (char, char),
    /// A longer name would be cut without an error.
    pub most_name_bytes: usize,
    pub manner: Manner,
    /// Settings of the driver that take the place of the user's.
    pub attributes: &'static [(&'static str, &'static str)],
    /// Settings of the driver that keep it from holding a whole table in memory.
    pub streaming: &'static [(&'static str, &'static str)],
    /// Statements that every connection starts with.
    pub session: &'static [&'static str],
    pub savepoint: &'static str,
    pub undo: &'static str,
    pub release: Option<&'static str>,
    pub most_parameters: usize,
    /// How many rows one insert takes, and one change by a unique key. Arrays carry many statements.
    pub inserts_together: usize,
    pub changes_together: usize,
    /// Whether the parameters of an insert take the types of their columns unasked.
    pub infers_inserts: bool,
    pub joins: Joins,
    /// What keeps a table's own conflict clause from dropping or replacing a row.
    pub or_abort: &'static str,
    /// What lets an insert set an identity column.
    pub overriding: &'static str,
    /// Whether that takes `SET IDENTITY_INSERT` instead.
    pub has_identity_switch: bool,
    /// Whether the rows that triggers change are counted with a statement's own.
    pub counts_triggers: bool,
    /// What follows the table, and what ends a query, so that it waits for a commit that is under way.
    pub waiting_read: (&'static str, &'static str),
    /// A query that gives no row, or zero, if table `?` is empty.
    pub any_row: &'static str,
    /// Comes before a table's name.
    pub analyze: Option<&'static str>,
    pub is_key_built_late: bool,
    pub alters_like: db::Dialect,
}

/// How a statement reaches many rows at once, and just one of several identical ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Joins {
    /// It does neither.
    None,
    /// By a join to `VALUES`, and by `TOP (1)`.
    Top,
    /// By a join to `VALUES`, and by the columns that address a row.
    Address(&'static str),
}

/// Something that links a table to others, or acts on its writes.
pub enum Tie {
    Parent(TableName),
    Child,
    Trigger(String),
    Rule(String),
    /// A foreign key of another table, and that table.
    Cascade(String, TableName),
    /// Other tables inherit from it, and a statement reaches their rows unless it says `ONLY`.
    Heirs,
}

/// One column of a unique index that has neither a filter nor an expression.
pub struct KeyColumn {
    pub index: String,
    pub is_primary: bool,
    pub column: String,
}

/// A type to create, and which values of the source it would not hold.
pub type NewType = (String, Option<&'static str>);

pub trait Dialect: Send + Sync {
    fn syntax(&self) -> &Syntax;

    /// As [`db::Source::identity`], if the database has a way to say.
    fn identity(&self, connection: &mut Connection) -> Result<Option<String>>;

    fn tables(&self, connection: &mut Connection) -> Result<Vec<TableName>>;

    /// None if there is no such table.
    fn fields(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Field>>;

    /// Index by index, the primary key first.
    fn key_columns(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<KeyColumn>>;

    /// Only those that are in force.
    fn ties(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Tie>>;

    /// The fields for a user's query, given what the driver says of its columns.
    fn result_fields(
        &self,
        _connection: &mut Connection,
        _sql: &str,
        _values: &Parameters,
        columns: Vec<ResultColumn>,
    ) -> Result<Vec<Field>> {
        columns.into_iter().map(described::field).collect()
    }

    /// How such a value is passed to a user's query.
    fn parameter(&self, value: Value<'_>) -> Field {
        described::parameter(value)
    }

    /// The statement that keeps a trigger or cascade from acting, and can be taken back.
    fn switch_off(&self, table: &TableName, tie: &Tie) -> Option<String>;

    fn new_type(&self, column: &Column, is_key: bool) -> Result<NewType>;

    /// A statement that is harmless if the schema exists.
    fn create_schema(&self, schema: &str) -> Option<String>;

    /// What keeps this user from creating tables in `schemas`, and what else the user should know.
    fn check(&self, connection: &mut Connection, schemas: &[&str]) -> Result<Vec<Finding>>;

    /// The name to which grants are made.
    fn user(&self, connection: &mut Connection) -> Result<String>;

    /// Has each query from now on see the rows of one moment, where the database can.
    fn isolate(&self, connection: &mut Connection) -> Result;
}

impl Syntax {
    /// Standard SQL, one row to a statement.
    fn standard(engine: &'static str, default_schema: &str) -> Syntax {
        Syntax {
            engine,
            default_schema: default_schema.into(),
            has_schemas: true,
            letter_case: LetterCase::Ignored,
            quotes: ('"', '"'),
            most_name_bytes: usize::MAX,
            manner: Manner::default(),
            attributes: &[],
            streaming: &[],
            session: &[],
            savepoint: "SAVEPOINT trailgate",
            undo: "ROLLBACK TO SAVEPOINT trailgate",
            release: Some("RELEASE SAVEPOINT trailgate"),
            most_parameters: 2000,
            inserts_together: 1,
            changes_together: 1,
            infers_inserts: false,
            joins: Joins::None,
            or_abort: "",
            overriding: "",
            has_identity_switch: false,
            counts_triggers: false,
            waiting_read: ("", ""),
            any_row: "SELECT COUNT(*) FROM ?",
            analyze: None,
            is_key_built_late: false,
            alters_like: db::Dialect::Standard,
        }
    }

    pub fn quote(&self, name: &str) -> String {
        let (open, close) = self.quotes;
        format!("{open}{}{close}", name.replace(close, &format!("{close}{close}")))
    }

    pub fn qualified(&self, name: &TableName) -> String {
        match self.has_schemas {
            true => format!("{}.{}", self.quote(&name.schema), self.quote(&name.table)),
            false => self.quote(&name.table),
        }
    }
}

/// The dialect of the database at the other end, unless the user has asked for the generic one.
pub fn choose(connection: &mut Connection, is_generic: bool) -> Result<Arc<dyn Dialect>> {
    Ok(match connection.info(InfoType::DbmsName)?.as_str() {
        "Oracle" => {
            return Err(Error::fatal(
                "Oracle stores an empty text as NULL, which the ODBC dialects do not allow for",
            )
            .with_hint("connect with oracle://user@host:port/service"));
        }
        product if is_generic => Arc::new(generic::Generic::new(connection, product)?),
        "Microsoft SQL Server" => {
            sqlserver::require_version(connection)?;
            Arc::new(sqlserver::SqlServer::new(&connection.info(InfoType::DriverName)?))
        }
        "PostgreSQL" => require_version(connection, [13, 0], "PostgreSQL 13")
            .map(|()| Arc::new(postgres::Postgres::new()))?,
        "SQLite" => {
            require_version(connection, [3, 37], "SQLite 3.37").map(|()| Arc::new(sqlite::Sqlite::new()))?
        }
        product => Arc::new(generic::Generic::new(connection, product)?),
    })
}

pub fn product(connection: &Connection) -> Result<String> {
    let [name, version, driver] =
        [InfoType::DbmsName, InfoType::DbmsVer, InfoType::DriverName].map(|kind| connection.info(kind));
    Ok(format!("{} {}, through {}", name?, version?, driver?))
}

/// `oldest` is a major and a minor version, and `name` what users call it.
fn require_version(connection: &Connection, oldest: [u32; 2], name: &str) -> Result {
    let version = connection.info(InfoType::DbmsVer)?;
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(oldest) {
        return Ok(());
    }
    Err(Error::fatal(format!("{} is too old", product(connection)?))
        .with_hint(format!("upgrade to {name} or later, or add Dialect=generic to the connection string")))
}

// The catalog queries of the known dialects share the forms below. Those about a table take its schema
// and its name.

fn query_tables(connection: &mut Connection, sql: &str) -> Result<Vec<TableName>> {
    Ok(connection.query(sql, &[])?.into_iter().map(|[schema, table]| TableName { schema, table }).collect())
}

fn about<const N: usize>(
    connection: &mut Connection,
    sql: &str,
    table: &TableName,
) -> Result<Vec<[String; N]>> {
    connection.query(sql, &[&table.schema, &table.table])
}

fn query_keys(connection: &mut Connection, sql: &str, table: &TableName) -> Result<Vec<KeyColumn>> {
    let key_column =
        |[index, is_primary, column]: [String; 3]| KeyColumn { index, is_primary: is_primary == "1", column };
    Ok(about(connection, sql, table)?.into_iter().map(key_column).collect())
}

fn query_ties(connection: &mut Connection, sql: &str, table: &TableName) -> Result<Vec<Tie>> {
    let tie = |[kind, name, schema, table]: [String; 4]| match kind.as_str() {
        "parent" => Tie::Parent(TableName { schema, table }),
        "cascade" => Tie::Cascade(name, TableName { schema, table }),
        "trigger" => Tie::Trigger(name),
        "rule" => Tie::Rule(name),
        "heirs" => Tie::Heirs,
        _ => Tie::Child,
    };
    Ok(about(connection, sql, table)?.into_iter().map(tie).collect())
}

/// Sets what the second and third columns of a query for fields say.
fn with_role(mut field: Field, is_nullable: &str, role: &str) -> Field {
    field.column.nullable = is_nullable == "1";
    field.role = match role {
        "identity" => Role::Identity,
        "computed" => Role::Computed,
        "masked" => Role::Masked,
        _ => Role::Stored,
    };
    field
}

fn lacks(user: &str, what: &str, grant: &str) -> Finding {
    Finding::fail("privileges", format!("{user} may not {what}")).fixed_by(format!("GRANT {grant} TO {user}"))
}

/// The narrowest type without unsigned integers that holds the same values.
fn signed(data_type: DataType) -> DataType {
    match data_type {
        DataType::Int { bits: 64.., unsigned: true } => DataType::Decimal { limits: Some((20, 0)) },
        DataType::Int { bits, unsigned: true } => DataType::Int { bits: bits + 1, unsigned: false },
        other => other,
    }
}

/// What a type with this many decimal places of a second would not hold.
fn finer_than(data_type: DataType, most: u8) -> Option<&'static str> {
    match data_type {
        DataType::Time { digits } | DataType::Timestamp { digits } | DataType::TimestampTz { digits }
            if digits > most =>
        {
            Some("finer fractions of a second")
        }
        _ => None,
    }
}

/// A precision of at most `most` digits and a scale within it, and which numbers they would not hold.
fn decimal_within(limits: Option<(u32, i32)>, most: u32) -> (u32, u32, Option<&'static str>) {
    const USUAL_SCALE: u32 = 10;
    let sides =
        limits.map(|(precision, scale)| (precision.saturating_add_signed(-scale), scale.max(0) as u32));
    match sides {
        Some((whole, scale)) if whole + scale <= most => (whole + scale, scale, None),
        _ => (
            most,
            sides.map_or(USUAL_SCALE, |(_, scale)| scale.min(USUAL_SCALE)),
            Some("numbers with more digits"),
        ),
    }
}

fn no_exact_form(column: &str, native: &str) -> Error {
    Error::fatal(format!("column {column} is {native}, whose values cannot pass through ODBC exactly"))
        .with_hint("give the column another type, or leave the table out")
}
