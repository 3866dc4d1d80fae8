//! What `information_schema` says of tables.

use db::sql::list;
use db::{Error, Result};
use serde::{Deserialize, Serialize};
use trail::{BeforeImage, TableDef, TableId, TableName};

use crate::types::{Field, INSTANT_MARK, Kind};
use crate::wire::{Connection, code, literal};

pub const STATE_TABLE: &str = "trailgate_checkpoint";

/// A table's columns in their order, computed ones included. Trails store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub fields: Vec<Field>,
    pub key: Vec<String>,
    /// The name of the index that enforces the key.
    pub key_index: String,
    /// That of a new column which names none.
    pub collation: String,
}

pub struct Table {
    pub name: TableName,
    pub layout: Layout,
    /// The primary key comes first.
    pub indexes: Vec<Index>,
    /// The columns that the server sets at every update that does not.
    pub self_setting: Vec<String>,
    pub has_defaults: bool,
    pub counter: Option<String>,
    pub engine: String,
    pub is_transactional: bool,
    pub is_versioned: bool,
}

pub struct Index {
    pub name: String,
    pub is_unique: bool,
    /// An expression has an empty name.
    pub columns: Vec<String>,
}

pub struct ForeignKey {
    pub name: String,
    pub child: TableName,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    /// Whether the child's rows change when a parent row goes, and when its key changes.
    pub acts_on_delete: bool,
    pub acts_on_update: bool,
}

/// The server has no number for a table that lasts, so its name stands for it.
pub fn id_of(name: &TableName) -> TableId {
    (xxhash_rust::xxh3::xxh3_64(format!("{}\0{}", name.schema, name.table).as_bytes()) >> 33) as TableId
}

impl Layout {
    pub fn stored(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !field.is_computed)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let lower = name.to_lowercase();
        self.fields.iter().position(|field| field.name.to_lowercase() == lower)
    }

    /// The indexes of these columns among the stored ones, if all of them are.
    pub fn places(&self, names: &[String]) -> Option<Vec<usize>> {
        names.iter().map(|name| self.stored().position(|field| field.name == *name)).collect()
    }

    pub fn def(&self, name: &TableName) -> TableDef {
        let columns = |is_computed| {
            let fields = (1..).zip(&self.fields).filter(|(_, field)| field.is_computed == is_computed);
            fields.map(|(id, field)| field.column(id)).collect()
        };
        TableDef {
            id: id_of(name),
            name: name.clone(),
            columns: columns(false),
            computed: columns(true),
            key: self.places(&self.key).unwrap_or_default(),
            before_image: BeforeImage::Full,
        }
    }
}

/// MariaDB has nothing better than `server_id`; a capture also checks that the log is the one that it read.
pub fn identity(connection: &mut Connection) -> Result<String> {
    let variable = if connection.is_mariadb { "server_id" } else { "server_uuid" };
    let [server] = connection.query_one(&format!("SELECT @@{variable}"))?;
    Ok(format!("mysql:{server}/{}", connection.config.database))
}

/// A condition on a column of the catalog: that it names one of the source's databases.
pub fn in_databases(connection: &Connection, column: &str) -> String {
    format!("{column} IN ({})", list(connection.config.databases().into_iter().map(literal)))
}

/// A condition on a table of the catalog, in the form for which the server opens only that table.
pub fn naming(table: &TableName) -> String {
    format!("TABLE_SCHEMA = {} AND TABLE_NAME = {}", literal(&table.schema), literal(&table.table))
}

pub fn tables(connection: &mut Connection, condition: &str) -> Result<Vec<TableName>> {
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
         WHERE {condition} AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"
    );
    let mut names: Vec<_> =
        connection.query(&sql)?.into_iter().map(|[schema, table]| TableName { schema, table }).collect();
    names.retain(|name| name.table != STATE_TABLE && !name.table.starts_with("#sql"));
    names.sort();
    Ok(names)
}

pub fn source_tables(connection: &mut Connection) -> Result<Vec<TableName>> {
    let mut names = Vec::new();
    for database in connection.config.clone().databases() {
        names.extend(tables(connection, &format!("TABLE_SCHEMA = {}", literal(database)))?);
    }
    Ok(names)
}

pub fn describe(connection: &mut Connection, name: &TableName) -> Result<Table> {
    find(connection, name)?.ok_or_else(|| {
        Error::fatal(format!("there is no table {name}"))
            .with_code(code::NO_SUCH_TABLE)
            .with_hint("check its name, and that this user may see it")
    })
}

pub fn find(connection: &mut Connection, name: &TableName) -> Result<Option<Table>> {
    let it = naming(name);
    let sql = format!(
        "SELECT ENGINE, TABLE_COLLATION, TABLE_TYPE,
                (SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE)
         FROM information_schema.TABLES t WHERE {it} AND TABLE_TYPE <> 'VIEW'"
    );
    let Some([engine, collation, kind, transactions]) = connection.query(&sql)?.pop() else {
        return Ok(None);
    };
    let mut table = Table {
        name: name.clone(),
        layout: Layout { fields: Vec::new(), key: Vec::new(), key_index: String::new(), collation },
        indexes: indexes(connection, &it)?,
        self_setting: Vec::new(),
        has_defaults: false,
        counter: None,
        engine,
        is_transactional: transactions == "YES",
        is_versioned: kind == "SYSTEM VERSIONED",
    };
    let sql = format!(
        "SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, LOWER(EXTRA), COLUMN_COMMENT,
                COALESCE(COLUMN_DEFAULT, 'NULL') FROM information_schema.COLUMNS WHERE {it} ORDER BY ORDINAL_POSITION"
    );
    for [name, spelled, collation, nullable, extra, comment, default] in connection.query(&sql)? {
        let kind = match Kind::of(&spelled) {
            Kind::DateTime(digits) if comment == INSTANT_MARK => Kind::Instant(digits),
            kind => kind,
        };
        let is_computed = extra.contains("virtual generated") || extra.contains("stored generated");
        let collation = if kind.has_collation() { collation } else { String::new() };
        table.self_setting.extend(extra.contains("on update").then(|| name.clone()));
        table.counter = table.counter.or(extra.contains("auto_increment").then(|| name.clone()));
        table.has_defaults |= default != "NULL";
        table.layout.fields.push(Field { name, kind, collation, nullable: nullable == "YES", is_computed });
    }
    let layout = &table.layout;
    let is_sure = |name: &String| layout.stored().any(|field| field.name == *name && !field.nullable);
    let key = table.indexes.iter().find(|index| index.is_unique && index.columns.iter().all(is_sure));
    (table.layout.key, table.layout.key_index) =
        key.map(|index| (index.columns.clone(), index.name.clone())).unwrap_or_default();
    // A table that was dropped meanwhile has no columns.
    Ok(Some(table).filter(|table| !table.layout.fields.is_empty()))
}

fn indexes(connection: &mut Connection, table: &str) -> Result<Vec<Index>> {
    let sql = format!(
        "SELECT INDEX_NAME, NON_UNIQUE, COLUMN_NAME FROM information_schema.STATISTICS WHERE {table}
         ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX"
    );
    let rows = connection.query::<3>(&sql)?;
    let index = |rows: &[[String; 3]]| Index {
        name: rows[0][0].clone(),
        is_unique: rows[0][1] == "0",
        columns: rows.iter().map(|[.., column]| column.clone()).collect(),
    };
    Ok(rows.chunk_by(|one, other| one[0] == other[0]).map(index).collect())
}

/// Those of the tables in one database.
pub fn foreign_keys(connection: &mut Connection, schema: &str) -> Result<Vec<ForeignKey>> {
    let schema_text = literal(schema);
    let columns = connection.query::<5>(&format!(
        "SELECT TABLE_NAME, CONSTRAINT_NAME, REFERENCED_TABLE_SCHEMA, COLUMN_NAME, REFERENCED_COLUMN_NAME
         FROM information_schema.KEY_COLUMN_USAGE WHERE TABLE_SCHEMA = {schema_text} AND REFERENCED_TABLE_NAME IS NOT NULL
         ORDER BY TABLE_NAME, CONSTRAINT_NAME, ORDINAL_POSITION"
    ))?;
    let mut keys = Vec::new();
    for columns in columns.chunk_by(|one, other| one[..2] == other[..2]) {
        let [child, name, parent_schema, ..] = columns[0].clone();
        let child = TableName::new(schema, child);
        // The catalog shows a key's rules only to a user who may write the table. This needs only SELECT.
        let [_, create] =
            connection.query_one(&format!("SHOW CREATE TABLE {}", crate::wire::qualified(&child)))?;
        let Some((parent, acts_on_delete, acts_on_update)) = rules(&create, &name) else { continue };
        keys.push(ForeignKey {
            name,
            child,
            columns: columns.iter().map(|[.., column, _]| column.clone()).collect(),
            parent: TableName::new(parent_schema, parent),
            parent_columns: columns.iter().map(|[.., column]| column.clone()).collect(),
            acts_on_delete,
            acts_on_update,
        });
    }
    Ok(keys)
}

/// The parent of a foreign key in a CREATE TABLE, and whether it acts on deletes and on updates.
fn rules(create: &str, key: &str) -> Option<(String, bool, bool)> {
    use crate::lexer::{Mode, Words, tokens};
    create.lines().find_map(|line| {
        let tokens: Vec<_> = tokens(line, Mode { has_ansi_quotes: true, ..Mode::default() }).collect();
        let mut words = Words(&tokens);
        (words.eat("CONSTRAINT") && words.name()? == key && words.eat("FOREIGN KEY")).then_some(())?;
        while !words.eat("REFERENCES") {
            words.0.split_off_first()?;
        }
        let first = words.name()?;
        let parent = if words.symbol('.') { words.name()? } else { first };
        let acts = |event| ["CASCADE", "SET"].iter().any(|action| words.has(&format!("ON {event} {action}")));
        Some((parent.into(), acts("DELETE"), acts("UPDATE")))
    })
}

pub fn triggers(connection: &mut Connection, table: &TableName) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT CONCAT('trigger ', TRIGGER_NAME) FROM information_schema.TRIGGERS
         WHERE EVENT_OBJECT_SCHEMA = {} AND EVENT_OBJECT_TABLE = {} ORDER BY 1",
        literal(&table.schema),
        literal(&table.table)
    );
    Ok(connection.query(&sql)?.into_iter().map(|[name]| name).collect())
}
