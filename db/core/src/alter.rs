//! The statements that alter a target's table, in each dialect.

use trail::{Affinity, Cells, DataType, TableName, Value};

use crate::sql::literal;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
    Oracle,
    SqlServer,
    Standard,
}

#[derive(Clone, Copy, Debug)]
pub struct Phrasing {
    pub dialect: Dialect,
    /// What opens and closes a name.
    pub quotes: (char, char),
    /// Whether a table's name starts with its schema's.
    pub has_schemas: bool,
    /// Whether it can drop a NOT NULL without making the column anew, as older SQLite cannot.
    pub drops_not_null: bool,
}

/// A column as it is to be.
pub struct Declared<'a> {
    pub name: &'a str,
    pub type_name: &'a str,
    pub nullable: bool,
}

impl Phrasing {
    pub fn of(dialect: Dialect) -> Phrasing {
        let quote = if dialect == Dialect::MySql { '`' } else { '"' };
        Phrasing {
            dialect,
            quotes: (quote, quote),
            has_schemas: dialect != Dialect::Sqlite,
            drops_not_null: true,
        }
    }

    /// Whether such a statement may commit the open transaction.
    pub fn commits(&self) -> bool {
        matches!(self.dialect, Dialect::MySql | Dialect::Oracle | Dialect::Standard)
    }

    /// Where an ALTER waits for every transaction that has used its table: the statement that keeps that wait
    /// short, and the code of the error that ends it.
    pub fn brief_wait(&self) -> Option<(&'static str, &'static str)> {
        (self.dialect == Dialect::MySql).then_some(("SET lock_wait_timeout = 3", "1205"))
    }

    /// Whether one connection's writes shut out another's to any table.
    pub fn has_one_writer(&self) -> bool {
        matches!(self.dialect, Dialect::Sqlite | Dialect::Standard)
    }

    pub fn name(&self, name: &str) -> String {
        let (open, close) = self.quotes;
        format!("{open}{}{close}", name.replace(close, &format!("{close}{close}")))
    }

    pub fn table(&self, table: &TableName) -> String {
        let schema = self.has_schemas.then(|| self.name(&table.schema) + ".");
        schema.unwrap_or_default() + &self.name(&table.table)
    }

    fn alter(&self, table: &TableName, clause: String) -> String {
        format!("ALTER TABLE {} {clause}", self.table(table))
    }

    /// Unlike TRUNCATE, this lets readers see the old rows until the commit.
    pub fn empty(&self, table: &TableName) -> String {
        let (name, oid) = (self.table(table), format!("{}::regclass", literal(&self.table(table))));
        match self.dialect {
            // Its partitions are part of it, and its heirs are not.
            Dialect::Postgres => format!(
                "DELETE FROM {name} WHERE tableoid = {oid} OR (SELECT relkind = 'p' FROM pg_class WHERE oid = {oid})"
            ),
            _ => format!("DELETE FROM {name}"),
        }
    }

    pub fn drop_table(&self, table: &TableName) -> String {
        format!("DROP TABLE {}", self.table(table))
    }

    pub fn rename_table(&self, from: &TableName, to: &TableName) -> Result<Vec<String>> {
        if self.dialect == Dialect::MySql {
            return Ok(vec![format!("RENAME TABLE {} TO {}", self.table(from), self.table(to))]);
        }
        let (mut statements, mut table) = (Vec::new(), from.clone());
        let (schema, name) = (self.name(&to.schema), self.name(&to.table));
        if from.schema != to.schema {
            statements.push(match self.dialect {
                Dialect::Postgres => self.alter(from, format!("SET SCHEMA {schema}")),
                Dialect::SqlServer => format!("ALTER SCHEMA {schema} TRANSFER {}", self.table(from)),
                _ => {
                    return Err(Error::fatal(format!("this target cannot move {from} to another schema"))
                        .with_hint(format!("put its rows in {to} and drop it, then start again")));
                }
            });
            table.schema.clone_from(&to.schema);
        }
        statements.extend((from.table != to.table).then(|| match self.dialect {
            Dialect::SqlServer => {
                format!("EXEC sp_rename N{}, N{}", literal(&self.table(&table)), literal(&to.table))
            }
            _ => self.alter(&table, format!("RENAME TO {name}")),
        }));
        Ok(statements)
    }

    /// The rows that the table has get the constant `fill`, which also becomes the default.
    pub fn add(&self, table: &TableName, column: &str, type_name: &str, fill: Option<&str>) -> String {
        let (name, default) =
            (self.name(column), fill.map_or(String::new(), |fill| format!(" DEFAULT {fill}")));
        self.alter(
            table,
            match self.dialect {
                Dialect::Oracle => format!("ADD ({name} {type_name}{default})"),
                // A TEXT or BLOB takes a default only as an expression.
                Dialect::MySql if let Some(fill) = fill.filter(|_| is_long(type_name)) => {
                    format!("ADD COLUMN {name} {type_name} NULL DEFAULT ({fill})")
                }
                Dialect::MySql => format!("ADD COLUMN {name} {type_name} NULL{default}"),
                Dialect::SqlServer if fill.is_some() => {
                    format!("ADD {name} {type_name} NULL{default} WITH VALUES")
                }
                Dialect::SqlServer => format!("ADD {name} {type_name} NULL"),
                _ => format!("ADD COLUMN {name} {type_name}{default}"),
            },
        )
    }

    pub fn add_computed(&self, table: &TableName, column: &str, type_name: &str, expression: &str) -> String {
        self.add(table, column, &format!("{type_name} GENERATED ALWAYS AS ({expression}) STORED"), None)
    }

    /// A query for the rows that lack a value, and the statement that gives them one.
    pub fn fill(&self, table: &TableName, column: &str, fill: &str) -> (String, String) {
        let (table, name) = (self.table(table), self.name(column));
        (
            format!("SELECT 1 AS found FROM {table} WHERE {name} IS NULL"),
            format!("UPDATE {table} SET {name} = {fill} WHERE {name} IS NULL"),
        )
    }

    pub fn drop(&self, table: &TableName, column: &str) -> String {
        self.alter(table, format!("DROP COLUMN {}", self.name(column)))
    }

    /// A query for a statement that must come before a column's drop, where the database leaves that to us.
    pub fn obstacle(&self, table: &TableName, column: &str) -> Option<String> {
        let (name, column) = (literal(&self.table(table)), literal(column));
        match self.dialect {
            Dialect::Sqlite => Some(format!(
                "SELECT printf('DROP INDEX \"%w\"', i.name) FROM pragma_index_list({}) i, pragma_index_info(i.name) c \
                 WHERE i.origin = 'c' AND c.name = {column}",
                literal(&table.table)
            )),
            Dialect::SqlServer => Some(format!(
                "SELECT N'ALTER TABLE ' + N{name} + N' DROP CONSTRAINT ' + QUOTENAME(name) FROM sys.default_constraints \
                 WHERE parent_object_id = OBJECT_ID(N{name}) AND COL_NAME(parent_object_id, parent_column_id) = N{column}"
            )),
            _ => None,
        }
    }

    /// The same for a change of type in a table that has been emptied, which its foreign keys would be checked
    /// against. They stay, and hold for new rows.
    pub fn obstacle_to_retyping(&self, table: &TableName, column: &str) -> Option<String> {
        (self.dialect == Dialect::Postgres).then(|| format!(
            "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I, ADD CONSTRAINT %2$I %s NOT VALID', conrelid::regclass, conname, \
             pg_get_constraintdef(k.oid)) FROM set_config('search_path', 'pg_catalog', true), pg_constraint k \
             JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey) \
             WHERE contype = 'f' AND convalidated AND conparentid = 0 AND confrelid = {}::regclass AND attname = {}",
            literal(&self.table(table)),
            literal(column)
        ))
    }

    pub fn rename(&self, table: &TableName, from: &str, to: &str) -> String {
        match self.dialect {
            Dialect::SqlServer => {
                let from = format!("{}.{}", self.table(table), self.name(from));
                format!("EXEC sp_rename N{}, N{}, 'COLUMN'", literal(&from), literal(to))
            }
            _ => self.alter(table, format!("RENAME COLUMN {} TO {}", self.name(from), self.name(to))),
        }
    }

    pub fn retype(&self, table: &TableName, column: &Declared<'_>, is_empty: bool) -> Vec<String> {
        let (name, type_name) = (self.name(column.name), column.type_name);
        let clause = match self.dialect {
            Dialect::Postgres if is_empty => format!("ALTER COLUMN {name} TYPE {type_name} USING NULL"),
            Dialect::Postgres => format!("ALTER COLUMN {name} TYPE {type_name}"),
            Dialect::Oracle => format!("MODIFY ({name} {type_name})"),
            Dialect::MySql | Dialect::SqlServer => return vec![self.set_nullable(table, column)],
            Dialect::Standard => format!("ALTER COLUMN {name} SET DATA TYPE {type_name}"),
            Dialect::Sqlite => {
                let spare = "trailgate_retyped";
                return vec![
                    self.add(table, spare, type_name, None),
                    format!("UPDATE {} SET {spare} = {name}", self.table(table)),
                    self.drop(table, column.name),
                    self.rename(table, spare, column.name),
                ];
            }
        };
        vec![self.alter(table, clause)]
    }

    pub fn set_nullable(&self, table: &TableName, column: &Declared<'_>) -> String {
        let (name, [word, verb]) =
            (self.name(column.name), if column.nullable { ["NULL", "DROP"] } else { ["NOT NULL", "SET"] });
        self.alter(
            table,
            match self.dialect {
                Dialect::MySql => format!("MODIFY {name} {} {word}", column.type_name),
                Dialect::Oracle => format!("MODIFY ({name} {word})"),
                Dialect::SqlServer => format!("ALTER COLUMN {name} {} {word}", column.type_name),
                _ => format!("ALTER COLUMN {name} {verb} NOT NULL"),
            },
        )
    }

    pub fn set_default(&self, table: &TableName, column: &str, expression: Option<&str>) -> String {
        let action =
            expression.map_or("DROP DEFAULT".into(), |expression| format!("SET DEFAULT {expression}"));
        self.alter(table, format!("ALTER COLUMN {} {action}", self.name(column)))
    }

    /// A constant that a column of this type stores as exactly `value`. `None` if there is none.
    pub fn constant(&self, value: Value<'_>, type_name: &str) -> Option<String> {
        let (dialect, mut cell, mut text) = (self.dialect, Vec::new(), Vec::new());
        let value = match dialect {
            Dialect::Sqlite => {
                let affinity = Affinity::of(type_name, false);
                mapping::fit(value, DataType::Dynamic { affinity }, &mut cell).ok()?;
                Cells::new(&cell).value().ok()?
            }
            _ => value,
        };
        value.write_text(&mut text);
        let text = String::from_utf8(text).ok().filter(|text| !text.contains('\0'))?;
        let (is_finite, hex) =
            (text.ends_with(|last: char| last.is_ascii_digit()), text.get(2..).unwrap_or(""));
        Some(match (value, dialect) {
            (Value::Int(_) | Value::UInt(_) | Value::Decimal { .. }, _) if is_number(type_name) => text,
            (_, Dialect::Postgres) => literal(&text),
            (Value::Bool(truth), _) => u8::from(truth).to_string(),
            (Value::Int(_) | Value::UInt(_) | Value::Decimal { .. }, _) => text,
            (Value::F32(_) | Value::F64(_), Dialect::Oracle) => is_finite.then(|| text + "d")?,
            (Value::F32(_) | Value::F64(_) | Value::BigDecimal(_), _) => is_finite.then_some(text)?,
            (Value::Bytes(_), Dialect::Oracle) => format!("HEXTORAW('{hex}')"),
            (Value::Bytes(_), Dialect::SqlServer) => format!("0x{hex}"),
            (Value::Bytes(_), _) => format!("X'{hex}'"),
            (Value::Infinity { .. }, _) => return None,
            (_, Dialect::SqlServer) => format!("N{}", literal(&text)),
            (Value::TimestampTz { date, nanos, offset }, Dialect::MySql) => {
                let (date, nanos) = trail::calendar::to_utc(date, nanos, offset)?;
                literal(&Value::Timestamp { date, nanos }.to_string())
            }
            (_, Dialect::MySql) => literal(&text.replace('\\', "\\\\")),
            (Value::Date(_), _) => format!("DATE {}", literal(&text)),
            (Value::Timestamp { .. } | Value::TimestampTz { .. }, _) => {
                format!("TIMESTAMP {}", literal(&text))
            }
            _ => literal(&text),
        })
    }
}

fn is_long(type_name: &str) -> bool {
    let name = type_name.split([' ', '(']).next().unwrap_or_default();
    ["text", "blob", "json"].iter().any(|long| name.ends_with(long))
}

/// Whether the type takes a number that has no quotes.
fn is_number(type_name: &str) -> bool {
    ["smallint", "integer", "bigint", "numeric"].iter().any(|number| type_name.starts_with(number))
}
