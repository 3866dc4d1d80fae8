//! What SQLite's schema says of tables.

use db::sql::identifier;
use db::{Error, Finding, Result};
use trail::{Affinity, BeforeImage, Column, DataType, TableDef, TableName};

use crate::SCHEMA;
use crate::connection::{Classed, Connection};

pub struct Table {
    pub def: TableDef,
    /// The name that reaches the rowid, unless the table has none.
    pub rowid: Option<&'static str>,
    /// Whether the rowid is a declared column. If not, VACUUM may renumber it.
    pub is_rowid_declared: bool,
    /// The columns that replace a NULL with their default, and that default.
    pub defaults: Vec<(String, String)>,
    pub unique_indexes: Vec<UniqueIndex>,
}

pub struct UniqueIndex {
    /// Each term's column, unless it is an expression, and its collation.
    pub terms: Vec<(Option<String>, String)>,
    pub is_partial: bool,
    /// Only for one that is partial or has an expression, since finding it reads the whole schema.
    pub sql: Option<String>,
}

pub fn version_finding() -> Finding {
    Finding::pass("version", format!("SQLite {}, built in", rusqlite::version()))
}

pub fn write_finding(connection: &Connection) -> Result<Finding> {
    Ok(match connection.0.is_readonly(SCHEMA).classed()? {
        true => {
            Finding::fail("privileges", "the file is read-only; let this user write it and its directory")
        }
        false => Finding::pass("privileges", "may write the file"),
    })
}

/// The application's triggers on a table, in words for the user.
pub fn triggers(connection: &Connection, table: &str) -> Result<Vec<String>> {
    let sql = "SELECT 'trigger ' || name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE AND name NOT GLOB ?2";
    connection.column(sql, [table, crate::source::TRIGGER_PATTERN])
}

pub fn tables(connection: &Connection) -> Result<Vec<TableName>> {
    let sql = r"SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY 1";
    Ok(connection.column::<String>(sql, [])?.into_iter().map(|table| TableName::new(SCHEMA, table)).collect())
}

pub fn describe(connection: &Connection, name: &str) -> Result<Table> {
    let sql = "SELECT wr, strict FROM pragma_table_list(?1) WHERE schema = 'main' AND type = 'table'";
    let found = connection.rows::<(bool, bool)>(sql, [name])?.pop();
    let (lacks_rowid, is_strict) =
        found.ok_or_else(|| Error::fatal(format!("table {SCHEMA}.{name} does not exist")))?;
    let has_key_index = connection.value::<bool>(
        "SELECT EXISTS (SELECT 1 FROM pragma_index_list(?1, 'main') WHERE origin = 'pk')",
        [name],
    )?;

    let (mut columns, mut computed, mut key, mut defaults) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let sql = "SELECT cid, name, type, \"notnull\", dflt_value, pk, hidden FROM pragma_table_xinfo(?1, 'main') ORDER BY cid";
    for (id, name, native, not_null, default, key_rank, hidden) in
        connection.rows::<(u32, String, String, bool, Option<String>, u32, u32)>(sql, [name])?
    {
        defaults.extend(default.filter(|_| not_null).map(|default| (name.clone(), default)));
        key.extend((key_rank > 0).then_some((key_rank, columns.len())));
        // An ordinary table's primary key takes NULL, unless it is the rowid.
        let nullable = !not_null && (key_rank == 0 || (has_key_index && !lacks_rowid));
        let column = Column {
            id,
            name,
            data_type: DataType::Dynamic { affinity: Affinity::of(&native, is_strict) },
            native,
            nullable,
            storage: trail::Storage::Plain,
        };
        if hidden == 0 { columns.push(column) } else { computed.push(column) }
    }
    key.sort_unstable();

    let is_free =
        |alias: &&str| !columns.iter().chain(&computed).any(|column| column.name.eq_ignore_ascii_case(alias));
    let rowid = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).filter(|_| !lacks_rowid);
    if rowid.is_none() && !lacks_rowid {
        return Err(Error::fatal(format!("the columns of {name} hide its rowid under all three names"))
            .with_hint("rename one, or leave the table out"));
    }
    let is_rowid_declared = !key.is_empty() && !has_key_index;
    let key = key.into_iter().map(|(_, index)| index).collect();
    let def = TableDef {
        id: 0,
        name: TableName::new(SCHEMA, name),
        columns,
        computed,
        key,
        before_image: BeforeImage::Full,
    };
    Ok(Table { def, rowid, is_rowid_declared, defaults, unique_indexes: unique_indexes(connection, name)? })
}

fn unique_indexes(connection: &Connection, table: &str) -> Result<Vec<UniqueIndex>> {
    let sql = "SELECT name, partial FROM pragma_index_list(?1, 'main') WHERE \"unique\" ORDER BY origin <> 'pk', name";
    let index = |(name, is_partial): (String, bool)| {
        let terms: Vec<(Option<String>, String)> = connection.rows(
            "SELECT name, coll FROM pragma_index_xinfo(?1, 'main') WHERE key ORDER BY seqno",
            [&name],
        )?;
        let sql = (is_partial || terms.iter().any(|(column, _)| column.is_none()))
            .then(|| {
                connection.value("SELECT sql FROM sqlite_schema WHERE name = ?1 AND type = 'index'", [&name])
            })
            .transpose()?;
        Ok(UniqueIndex { terms, is_partial, sql })
    };
    connection.rows(sql, [table])?.into_iter().map(index).collect()
}

impl Table {
    pub fn quoted(&self) -> String {
        identifier(&self.def.name.table)
    }

    /// The quoted names of what addresses a row: the rowid, or else the primary key.
    pub fn address(&self) -> Vec<String> {
        match self.rowid {
            Some(rowid) => vec![rowid.to_owned()],
            None => self.def.key.iter().map(|&index| identifier(&self.def.columns[index].name)).collect(),
        }
    }

    /// The index's columns, if it covers every row and is over stored columns alone.
    pub fn plain_columns(&self, index: &UniqueIndex) -> Option<Vec<usize>> {
        let position = |(name, _): &(Option<String>, String)| {
            self.def.columns.iter().position(|column| Some(&column.name) == name.as_ref())
        };
        index.terms.iter().map(position).collect::<Option<_>>().filter(|_| !index.is_partial)
    }
}
