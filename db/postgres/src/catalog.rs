//! What the system catalogs say of tables. These queries take no lock on them.

use std::collections::HashMap;

use db::sql::{joined, qualified};
use db::{Error, Finding, Result};
use trail::{BeforeImage, Column, TableDef, TableId, TableName};

use crate::types;
use crate::wire::{Connection, garbled, number};

/// Looks through any domains on `a.atttypid`, giving `base.oid` and `base.modifier`.
pub const BASE_TYPE: &str = "
    LATERAL (WITH RECURSIVE chain(oid, modifier, depth) AS (
                 SELECT a.atttypid, a.atttypmod, 0
                 UNION ALL SELECT t.typbasetype, t.typtypmod, depth + 1
                 FROM chain JOIN pg_type t ON t.oid = chain.oid AND t.typtype = 'd')
             SELECT oid, modifier FROM chain ORDER BY depth DESC LIMIT 1) base";

/// The oids of table `$1` and of all its partitions. With `IN`, the planner would expect a thousand, and
/// scan the catalog.
pub const FAMILY: &str = "ANY (ARRAY(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid)))";

/// The key columns of index `i`, as numbers between spaces.
const INDEX_KEY: &str = "array_to_string((i.indkey::int2[])[0:i.indnkeyatts - 1], ' ')";

pub struct Table {
    pub def: TableDef,
    pub is_partitioned: bool,
    /// One for each of `def.columns`.
    pub details: Vec<Detail>,
    /// The primary key first.
    pub unique_keys: Vec<Vec<usize>>,
}

pub struct Detail {
    /// The base type with no modifier. A cast to one with a modifier would cut values to fit.
    pub cast: String,
    /// The type's own equality, which an extension keeps in its own schema.
    pub equals: String,
    pub is_always_identity: bool,
}

impl Table {
    /// How to name the table so as to reach its partitions but not its heirs, which are tables of their own.
    pub fn scope(&self) -> String {
        format!("{}{}", if self.is_partitioned { "" } else { "ONLY " }, qualified(&self.def.name))
    }
}

pub const OLDEST_VERSION: u32 = 13;

pub fn version_finding(connection: &Connection) -> Finding {
    let version = format!("PostgreSQL {}", connection.version);
    match connection.major_version() {
        OLDEST_VERSION.. => Finding::pass("version", version),
        _ => Finding::fail("version", format!("{version} is too old; upgrade to {OLDEST_VERSION} or later")),
    }
}

pub fn identity(connection: &mut Connection) -> Result<String> {
    let sql = "SELECT system_identifier, d.oid FROM pg_control_system(), pg_database d WHERE datname = current_database()";
    let [system, database] = connection.query_one(sql, &[])?;
    Ok(format!("postgresql:{system}/{database}"))
}

/// Partitions are listed only for a target, where a MAP may name one.
pub fn tables(connection: &mut Connection, with_partitions: bool) -> Result<Vec<TableName>> {
    let sql = "
        SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND (NOT relispartition OR $1) AND relpersistence <> 't'
          AND nspname NOT IN ('pg_catalog', 'information_schema')
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
        ORDER BY 1, 2";
    let rows = connection.query(sql, &[&with_partitions.to_string()])?;
    Ok(rows.into_iter().map(|[schema, table]| TableName { schema, table }).collect())
}

pub fn find(connection: &mut Connection, name: &TableName) -> Result<String> {
    let sql = "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2";
    let found = connection.query(sql, &[&name.schema, &name.table])?.pop();
    found.map(|[oid]| oid).ok_or_else(|| absent(name))
}

fn absent(name: &TableName) -> Error {
    Error::fatal(format!("table {name} does not exist"))
}

pub fn oid_array(oids: &[u32]) -> String {
    format!("{{{}}}", joined(oids, ","))
}

/// The oids of those of the tables that exist.
pub fn find_all(connection: &mut Connection, names: &[TableName]) -> Result<Vec<TableId>> {
    let sql = "SELECT c.oid FROM json_to_recordset($1::json) AS t(schema name, \"table\" name)
               JOIN pg_namespace n ON nspname = t.schema JOIN pg_class c ON relnamespace = n.oid AND relname = t.table";
    let names = serde_json::to_string(names).expect("names are plain data");
    connection.query(sql, &[&names])?.into_iter().map(|[oid]| number(&oid)).collect()
}

pub fn describe(connection: &mut Connection, name: &TableName) -> Result<Table> {
    let oid = number(&find(connection, name)?)?;
    describe_all(connection, &[oid])?.remove(&oid).ok_or_else(|| absent(name))
}

/// Those of the tables that exist.
pub fn describe_all(connection: &mut Connection, oids: &[TableId]) -> Result<HashMap<TableId, Table>> {
    // The server plans for an array at every call, and for a single value once.
    let among = if oids.len() == 1 { "($1::oid[])[1]" } else { "ANY ($1::oid[])" };
    let sql = &format!(
        "SELECT c.oid, nspname, relname, relkind, relreplident FROM pg_class c
         JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = {among}"
    );
    let (oids, mut tables) = (oid_array(oids), HashMap::new());
    for [oid, schema, table, kind, identity] in connection.query(sql, &[&oids])? {
        let before_image = if identity == "f" { BeforeImage::Full } else { BeforeImage::Key };
        let def = TableDef {
            id: number(&oid)?,
            before_image,
            ..TableDef::of_columns(TableName { schema, table }, vec![])
        };
        tables.insert(
            def.id,
            Table { def, is_partitioned: kind == "p", details: Vec::new(), unique_keys: Vec::new() },
        );
    }
    add_columns(connection, among, &oids, &mut tables)?;
    add_keys(connection, among, &oids, &mut tables)?;
    Ok(tables)
}

fn add_columns(
    connection: &mut Connection,
    among: &str,
    oids: &str,
    tables: &mut HashMap<TableId, Table>,
) -> Result {
    let sql = format!(
        "SELECT attrelid, attnum, attname, format_type(atttypid, atttypmod), attnotnull, attgenerated, attidentity,
                base.oid, base.modifier, format_type(base.oid, -1),
                (SELECT min(format('OPERATOR(%s.=)', oprnamespace::regnamespace)) FROM pg_operator
                 WHERE oprname = '=' AND oprleft = base.oid AND oprright = base.oid)
         FROM pg_attribute a, {BASE_TYPE} WHERE attrelid = {among} AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2"
    );
    for [oid, id, name, native, not_null, generated, identity, base, modifier, cast, equals] in
        connection.query(&sql, &[oids])?
    {
        let table = tables.get_mut(&number(&oid)?).ok_or_else(garbled)?;
        let data_type = types::neutral(number(&base)?, number(&modifier)?);
        let column = Column {
            id: number(&id)?,
            name,
            data_type,
            native,
            nullable: not_null != "t",
            storage: trail::Storage::Plain,
        };
        if generated.is_empty() {
            table.def.columns.push(column);
            let equals = if equals.is_empty() { "=".into() } else { equals };
            table.details.push(Detail { cast, equals, is_always_identity: identity == "a" });
        } else {
            table.def.computed.push(column);
        }
    }
    Ok(())
}

/// A deferrable index is no key: rows may share its values until their transaction ends. Nor is one
/// over a generated column, which rows do not carry.
fn add_keys(
    connection: &mut Connection,
    among: &str,
    oids: &str,
    tables: &mut HashMap<TableId, Table>,
) -> Result {
    let sql = format!(
        "SELECT indrelid, {INDEX_KEY}, CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
         FROM pg_index i JOIN pg_class c ON c.oid = indrelid
         WHERE indrelid = {among} AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
         ORDER BY indisprimary DESC, indnkeyatts, indexrelid"
    );
    for [oid, numbers, identifies] in connection.query(&sql, &[oids])? {
        let table = tables.get_mut(&number(&oid)?).ok_or_else(garbled)?;
        let position = |id: &str| table.def.columns.iter().position(|column| Ok(column.id) == id.parse());
        if let Some(key) = numbers.split(' ').map(position).collect::<Option<Vec<usize>>>() {
            if identifies == "t" {
                table.def.key.clone_from(&key);
            }
            table.unique_keys.push(key);
        }
    }
    Ok(())
}
