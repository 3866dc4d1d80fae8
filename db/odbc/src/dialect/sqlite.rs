//! SQLite through its ODBC driver, which reads every value as text: a float loses digits, a text ends
//! at a zero byte, and neither says what it was. So each is read spelled out, behind its type.

use db::{Finding, Result};
use trail::{Affinity, Column, DataType, TableName, Value};

use super::{Dialect, Joins, KeyColumn, NewType, Syntax, Tie};
use crate::api::{Connection, Manner, Parameters, ResultColumn};
use crate::field::Field;

pub struct Sqlite(Syntax);

const TAGGED: &str = "CASE typeof(?) WHEN 'integer' THEN 'i' || ? WHEN 'real' THEN 'r' || printf('%!.20e', ?) \
                      WHEN 'text' THEN 't' || hex(?) WHEN 'blob' THEN 'b' || hex(?) END";

const TABLES: &str = r"
    SELECT schema, name FROM pragma_table_list
    WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";

/// Only a rowid is never NULL without saying so.
const FIELDS: &str = r#"
    SELECT c.name, NOT "notnull" AND (pk = 0 OR EXISTS (SELECT 1 FROM pragma_index_list(t, s) WHERE origin = 'pk')),
           iif(hidden, 'computed', ''), c.type, (SELECT strict FROM pragma_table_list(t) WHERE schema = s)
    FROM (SELECT ? AS s, ? AS t), pragma_table_xinfo(t, s) c ORDER BY cid"#;

const KEYS: &str = r#"
    WITH n AS (SELECT ? AS s, ? AS t)
    SELECT '', 1, name, pk FROM n, pragma_table_info(t, s) WHERE pk
    UNION ALL SELECT i.name, 0, coalesce(c.name, ''), seqno FROM n, pragma_index_list(t, s) i, pragma_index_info(i.name, s) c
    WHERE "unique" AND NOT partial AND origin <> 'pk' ORDER BY 2 DESC, 1, 4"#;

const TIES: &str = "
    SELECT 'trigger', name, '', '' FROM (SELECT ? AS s, ? AS t), sqlite_schema WHERE type = 'trigger' AND tbl_name = t COLLATE NOCASE
    AND name NOT GLOB 'trailgate_*'";

impl Sqlite {
    pub fn new() -> Sqlite {
        Sqlite(Syntax {
            has_schemas: false,
            manner: Manner { garbles_binary_arrays: true, ..Manner::default() },
            attributes: &[("NoTXN", "0"), ("StepAPI", "0"), ("SyncPragma", "FULL")],
            streaming: &[("StepAPI", "1")],
            session: &["PRAGMA foreign_keys = OFF"],
            most_parameters: 30_000,
            // The driver compiles a statement again for each set of an array.
            inserts_together: 64,
            joins: Joins::Address("_rowid_"),
            or_abort: " OR ABORT",
            alters_like: db::Dialect::Sqlite,
            ..Syntax::standard("SQLite through ODBC", "main")
        })
    }
}

fn field([name, is_nullable, role, native, is_strict]: [String; 5]) -> Field {
    let declared = native.to_ascii_uppercase();
    let rules = [
        ("INT", Affinity::Numeric),
        ("CHAR", Affinity::Text),
        ("CLOB", Affinity::Text),
        ("TEXT", Affinity::Text),
        ("BLOB", Affinity::None),
        ("REAL", Affinity::Real),
        ("FLOA", Affinity::Real),
        ("DOUB", Affinity::Real),
    ];
    let is_untyped = declared.is_empty() || (declared == "ANY" && is_strict == "1");
    let otherwise = if is_untyped { Affinity::None } else { Affinity::Numeric };
    let affinity =
        rules.iter().find(|(part, _)| declared.contains(part)).map_or(otherwise, |&(_, affinity)| affinity);
    let field = Field {
        read: TAGGED.into(),
        exact: Some("typeof(?) || hex(?)".into()),
        takes_nul: true,
        ..Field::new(name, native, DataType::Dynamic { affinity })
    };
    super::with_role(field, &is_nullable, &role)
}

impl Dialect for Sqlite {
    fn syntax(&self) -> &Syntax {
        &self.0
    }

    fn identity(&self, connection: &mut Connection) -> Result<Option<String>> {
        let sql = "SELECT 'sqlite:' || file FROM pragma_database_list WHERE name = 'main'";
        connection.query_one(sql, &[]).map(|[identity]| Some(identity))
    }

    fn tables(&self, connection: &mut Connection) -> Result<Vec<TableName>> {
        super::query_tables(connection, TABLES)
    }

    fn fields(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Field>> {
        // Text is read as its stored bytes.
        if connection.query_one("PRAGMA encoding", &[])? != ["UTF-8"] {
            return Err(
                db::Error::fatal("the file keeps its text as UTF-16").with_hint("connect with sqlite:PATH")
            );
        }
        Ok(super::about(connection, FIELDS, table)?.into_iter().map(field).collect())
    }

    fn key_columns(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<KeyColumn>> {
        super::query_keys(connection, KEYS, table)
    }

    fn ties(&self, connection: &mut Connection, table: &TableName) -> Result<Vec<Tie>> {
        super::query_ties(connection, TIES, table)
    }

    fn result_fields(
        &self,
        _connection: &mut Connection,
        _sql: &str,
        _values: &Parameters,
        columns: Vec<ResultColumn>,
    ) -> Result<Vec<Field>> {
        Ok(columns
            .into_iter()
            .map(|column| field([&column.name, "1", "", "ANY", "1"].map(String::from)))
            .collect())
    }

    fn parameter(&self, _value: Value<'_>) -> Field {
        Field { takes_nul: true, ..Field::parameter(DataType::Dynamic { affinity: Affinity::None }) }
    }

    fn switch_off(&self, _table: &TableName, _tie: &Tie) -> Option<String> {
        None
    }

    fn new_type(&self, column: &Column, _is_key: bool) -> Result<NewType> {
        let name = match super::signed(column.data_type) {
            DataType::Int { .. } | DataType::Decimal { limits: Some((..=18, 0)) } => "INTEGER",
            DataType::Dynamic { .. } => "",
            DataType::Float32 | DataType::Float64 => "REAL",
            DataType::Bool => "BOOLEAN",
            DataType::Bytes => "BLOB",
            // SQLite's own numbers would round a decimal.
            _ => "TEXT",
        };
        Ok((name.into(), None))
    }

    fn create_schema(&self, _schema: &str) -> Option<String> {
        None
    }

    fn check(&self, _connection: &mut Connection, _schemas: &[&str]) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    fn user(&self, _connection: &mut Connection) -> Result<String> {
        Ok(String::new())
    }

    fn isolate(&self, _connection: &mut Connection) -> Result {
        Ok(())
    }
}
