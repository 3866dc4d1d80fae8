//! What each loader's control file says of a table, and how it quotes.

use db::sql::{identifier, joined, list, qualified};
use db::{Error, Result};
use params::Format;
use trail::{Affinity, Column, DataType, TableDef};

/// SQL*Loader needs a length for every field, and rejects a longer value.
const LONGEST_FIELD: u64 = 4_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loader {
    Sqlldr,
    Bcp,
    Db2,
    MySql,
    Psql,
    Sqlite,
}

impl Loader {
    pub fn named(name: &str) -> Result<Loader> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "sqlldr" => Loader::Sqlldr,
            "bcp" => Loader::Bcp,
            "db2" => Loader::Db2,
            "mysql" => Loader::MySql,
            "psql" => Loader::Psql,
            "sqlite3" => Loader::Sqlite,
            _ => return Err(Error::fatal("expected sqlldr, bcp, db2, mysql, psql or sqlite3")),
        })
    }

    pub fn format(self) -> Format {
        if self == Loader::Bcp { Format::Bcp } else { Format::SqlLoader }
    }

    /// Whether its control file is an awk program, in which SQL stands inside strings.
    pub fn is_awk(self) -> bool {
        matches!(self, Loader::MySql | Loader::Sqlite)
    }

    /// The only engine that it can load, where Trailgate would know.
    pub fn engine(self) -> Option<&'static str> {
        match self {
            Loader::MySql => Some("MySQL"),
            Loader::Psql => Some("PostgreSQL"),
            Loader::Sqlite => Some("SQLite"),
            _ => None,
        }
    }

    /// The statement that keeps triggers quiet. The other loaders pass them by unasked.
    pub fn quiet_triggers(self) -> &'static str {
        match self {
            Loader::Psql => "SET session_replication_role = replica;",
            Loader::Sqlite => ".dbconfig enable_trigger off",
            _ => "",
        }
    }

    pub fn table(self, table: &TableDef) -> Result<String> {
        let bracketed = |name: &str| format!("[{}]", name.replace(']', "]]"));
        match self {
            Loader::Bcp => Ok(format!("{}.{}", bracketed(&table.name.schema), bracketed(&table.name.table))),
            Loader::Sqlldr => {
                Ok(format!("{}.{}", oracle_name(&table.name.schema)?, oracle_name(&table.name.table)?))
            }
            Loader::Db2 => {
                Ok(format!("{}.{}", upper_name(&table.name.schema), upper_name(&table.name.table)))
            }
            Loader::MySql | Loader::Psql | Loader::Sqlite => Ok(qualified(&table.name)),
        }
    }

    /// Text as it stands between the quotes that a control file puts round it.
    pub fn quoted(self, text: &str) -> Result<String> {
        match self {
            _ if self.is_awk() => Ok(text.replace('\\', "\\\\").replace('"', "\\\"")),
            _ if text.contains(['\'', '"', '\\']) && self != Loader::Psql => {
                Err(Error::fatal(format!("a control file cannot hold {text}")).with_hint("rename it"))
            }
            _ => Ok(text.to_owned()),
        }
    }

    /// A path likewise. psql hands it to a shell.
    pub fn path(self, path: &str) -> Result<String> {
        if self == Loader::Psql { Ok(home::shell_word(path).replace('\'', "''")) } else { self.quoted(path) }
    }

    pub fn columns(self, columns: &[&Column]) -> String {
        list(columns.iter().map(|column| {
            if self == Loader::Db2 { upper_name(&column.name) } else { identifier(&column.name) }
        }))
    }

    /// How the fields of a record reach `columns` of `table`.
    pub fn fields(self, table: &TableDef, columns: &[&Column]) -> Result<String> {
        match self {
            Loader::Sqlldr => Ok(joined(
                columns.iter().map(|column| sqlldr_field(column)).collect::<Result<Vec<_>>>()?,
                ",\n",
            )),
            Loader::Bcp => Ok(bcp_fields(table, columns)),
            Loader::Db2 => match columns.iter().find(|column| column.data_type == DataType::Bytes) {
                Some(column) => Err(Error::fatal(format!(
                    "Db2's LOAD cannot read the binary column {} from text",
                    column.name
                ))),
                None => Ok(list(1..=columns.len())),
            },
            Loader::MySql => {
                Ok(joined(columns.iter().map(|column| mysql_field(column)).collect::<Result<Vec<_>>>()?, " "))
            }
            Loader::Psql => Ok(self.columns(columns)),
            Loader::Sqlite => Ok(joined(columns.iter().map(|column| affinity(column)), " ")),
        }
    }
}

/// Oracle and Db2 fold names to upper case, where the engines that describe the target fold them to lower.
fn upper_name(name: &str) -> String {
    let is_folded =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_$#".contains(&byte));
    identifier(&if is_folded { name.to_ascii_uppercase() } else { name.to_owned() })
}

fn oracle_name(name: &str) -> Result<String> {
    if name.contains('"') {
        Err(Error::fatal(format!("SQL*Loader cannot name {name}")))
    } else {
        Ok(upper_name(name))
    }
}

fn sqlldr_field(column: &Column) -> Result<String> {
    let field = match column.data_type {
        DataType::Date => r#"DATE "YYYY-MM-DD HH24:MI:SS""#.into(),
        DataType::Timestamp { .. } => r#"TIMESTAMP "YYYY-MM-DD HH24:MI:SS.FF9""#.into(),
        DataType::TimestampTz { .. } => {
            r#"TIMESTAMP WITH TIME ZONE "YYYY-MM-DD HH24:MI:SS.FF9TZH:TZM""#.into()
        }
        DataType::Bytes => {
            format!("CHAR({LONGEST_FIELD}) TERMINATED BY ',' OPTIONALLY ENCLOSED BY X'225C78' AND X'22'")
        }
        DataType::Text { max_chars: Some(length), .. } => format!("CHAR({})", 4 * u64::from(length)),
        DataType::Text { .. } | DataType::Other { .. } | DataType::Dynamic { .. } => {
            format!("CHAR({LONGEST_FIELD})")
        }
        _ => "CHAR(255)".into(),
    };
    Ok(format!("  {} {field}", oracle_name(&column.name)?))
}

/// bcp finds a column by its number among all the table's. It never reads the name.
fn bcp_fields(table: &TableDef, columns: &[&Column]) -> String {
    let mut ids: Vec<u32> = table.columns.iter().chain(&table.computed).map(|column| column.id).collect();
    ids.sort_unstable();
    let line = |(field, column): (usize, &&Column)| {
        let terminator =
            format!("\"{}{}\"", output::BCP_TERMINATOR, if field == columns.len() { r"\r\n" } else { "" });
        let (number, name) = (ids.partition_point(|&id| id <= column.id), home::file_name_of(&column.name));
        format!("{field:<4} SQLCHAR 0 0 {terminator:10} {number:<4} {name} \"\"")
    };
    joined([columns.len().to_string()].into_iter().chain((1..).zip(columns).map(line)), "\n")
}

/// How a value is written, with `!` where the server would make one up for NULL.
fn mysql_field(column: &Column) -> Result<String> {
    let respelling = ["enum(", "set(", "year", "binary(", "float(", "double("];
    if respelling.iter().any(|start| column.native.starts_with(start)) {
        return Err(Error::fatal(format!(
            "{} is {}, which can change a value without a word",
            column.name, column.native
        ))
        .with_hint("load it with replicat"));
    }
    let kind = match column.data_type {
        DataType::Bytes => "bytes",
        DataType::Int { .. } => "integer",
        DataType::TimestampTz { .. } => "instant",
        _ => "text",
    };
    Ok(format!("{kind}{}", if column.nullable { "" } else { "!" }))
}

fn affinity(column: &Column) -> &'static str {
    match column.data_type {
        DataType::Dynamic { affinity: Affinity::Text } => "text",
        DataType::Dynamic { affinity: Affinity::Numeric | Affinity::Real } => "numeric",
        _ => "any",
    }
}
