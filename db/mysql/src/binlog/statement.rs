//! The statements in the log: those that frame transactions, DDL, and writes that were not logged as rows.

use db::Result;
use trail::TableName;

use super::charsets::{Charset, Charsets};
use super::stream::inflate;
use super::{Event, kind, malformed};
use crate::lexer::{Mode, Token, Words, tokens};
use crate::wire::{Connection, Reader};

const ANSI_QUOTES: u64 = 4;
const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
/// What can come before the name of the table that a statement writes.
const WRITE_WORDS: [&str; 9] =
    ["INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "LOW_PRIORITY", "IGNORE", "INTO", "FROM"];

pub struct Query {
    /// The session's database.
    pub schema: String,
    pub sql: String,
    pub mode: Mode,
}

#[derive(Debug, PartialEq)]
pub enum Statement {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    XaStart,
    /// With the transaction's name, and whether it commits.
    XaEnd(String, bool),
    Tables(Vec<(TableName, Act)>),
    DropDatabase(String),
    /// It changes no table's rows or columns.
    Inert,
    Write,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    Truncate,
    /// The name no longer means this table.
    Drop,
    /// The name means another table, or one with other rows.
    Replace,
    Alter(Vec<Token>),
}

/// The `sql_mode` and the client's collation, which come among the first of a statement's notes.
fn context(mut notes: Reader<'_>) -> Option<(u64, u64)> {
    let mut mode = 0;
    loop {
        match notes.byte()? {
            0 | 3 => drop(notes.take(4)?),
            1 => mode = notes.little(8)?,
            4 => return Some((mode, notes.little(2)?)),
            6 => drop(notes.prefixed(1)?),
            _ => return None,
        }
    }
}

impl Query {
    pub fn parse(event: &Event<'_>, charsets: &mut Charsets, catalog: &mut Connection) -> Result<Query> {
        let parts = || {
            let mut rest = Reader(event.body.get(8..)?);
            let (schema_length, _error, notes_length) = (rest.byte()?, rest.little(2)?, rest.little(2)?);
            rest.take(if event.kind == kind::LOAD { 13 } else { 0 })?;
            let (notes, schema, _) =
                (rest.take(notes_length as usize)?, rest.take(schema_length.into())?, rest.byte()?);
            let sql = if event.kind == kind::COMPRESSED_QUERY { inflate(rest)? } else { rest.0.into() };
            Some((context(Reader(notes)), String::from_utf8_lossy(schema).into(), sql))
        };
        let (context, schema, sql) = parts().ok_or_else(malformed)?;
        let charset = match context.filter(|_| !sql.is_ascii()) {
            Some((_, collation)) => charsets.get(collation, catalog)?,
            None => Charset::Utf8,
        };
        let sql =
            String::from_utf8_lossy(charset.decode(&sql, &mut Vec::new(), catalog)?.unwrap_or(&sql)).into();
        let has = |flag| context.is_some_and(|(mode, _)| mode & flag != 0);
        Ok(Query {
            schema,
            sql,
            mode: Mode { has_ansi_quotes: has(ANSI_QUOTES), keeps_backslashes: has(NO_BACKSLASH_ESCAPES) },
        })
    }

    /// Whether this write is known to leave the `own` databases alone. One to any other table could reach them
    /// through a trigger, view or routine, unless it is in one of the `unrelated`.
    pub fn stays_apart(&self, own: &[&str], unrelated: &[&str]) -> bool {
        let is_in = |name: &str, schemas: &[&str]| {
            schemas.iter().any(|one| one.to_lowercase() == name.to_lowercase())
        };
        let names_own = |token| matches!(token, Token::Word(name) | Token::Name(name) if is_in(&name, own));
        let head: Vec<_> = tokens(&self.sql, self.mode).take(12).collect();
        let mut words = Words(&head);
        while words.eat_any(&WRITE_WORDS) {}
        let written = self.table(&mut words).map_or(self.schema.clone(), |table| table.schema);
        is_in(&written, unrelated)
            && !is_in(&self.schema, own)
            && !tokens(&self.sql, self.mode).any(names_own)
    }

    /// Its first word, which unlike the rest holds nobody's data.
    pub fn verb(&self) -> String {
        let first: Vec<_> = tokens(&self.sql, self.mode).take(1).collect();
        Words(&first).name().unwrap_or_default().to_uppercase()
    }

    /// What cannot be understood is taken for a write.
    pub fn statement(&self) -> Statement {
        if ["INSERT", "REPLACE"].contains(&self.verb().as_str()) {
            return Statement::Write;
        }
        let tokens: Vec<_> = tokens(&self.sql, self.mode).collect();
        let mut words = Words(&tokens);
        if words.eat("SET STATEMENT") {
            while !words.eat("FOR") && words.0.split_off_first().is_some() {}
        }
        self.classify(&mut words).unwrap_or(Statement::Write)
    }

    fn classify(&self, words: &mut Words<'_>) -> Option<Statement> {
        let xid = || self.sql.splitn(3, ' ').nth(2).map(str::to_lowercase);
        let inert = [
            "CREATE",
            "ALTER",
            "DROP",
            "RENAME USER",
            "GRANT",
            "REVOKE",
            "SET",
            "FLUSH",
            "ANALYZE",
            "OPTIMIZE",
            "REPAIR",
        ];
        Some(match () {
            () if words.eat("BEGIN") => Statement::Begin,
            () if words.eat("COMMIT") => Statement::Commit,
            () if words.eat("SAVEPOINT") => Statement::Savepoint(words.name()?.to_lowercase()),
            () if words.eat("ROLLBACK TO") => Statement::RollbackTo(words.name()?.to_lowercase()),
            () if words.eat("ROLLBACK") => Statement::Rollback,
            () if words.eat("XA START") => Statement::XaStart,
            () if words.eat("XA COMMIT") => Statement::XaEnd(xid()?, true),
            () if words.eat("XA ROLLBACK") => Statement::XaEnd(xid()?, false),
            () if words.eat_any(&[
                "DROP DATABASE",
                "DROP SCHEMA",
                "CREATE OR REPLACE DATABASE",
                "CREATE OR REPLACE SCHEMA",
            ]) =>
            {
                words.eat("IF EXISTS");
                Statement::DropDatabase(words.name()?.into())
            }
            () if let Some(acts) = self.acts(words)? => Statement::Tables(acts),
            () if words.0.is_empty()
                || words.eat_any(&inert)
                || words.eat_any(&["XA END", "INSTALL", "UNINSTALL"]) =>
            {
                Statement::Inert
            }
            () => Statement::Write,
        })
    }

    fn table(&self, words: &mut Words<'_>) -> Option<TableName> {
        words.eat("IF EXISTS");
        let first = words.name()?;
        let name = if words.symbol('.') {
            TableName::new(first, words.name()?)
        } else {
            TableName::new(&self.schema, first)
        };
        if words.eat("WAIT") {
            words.name()?;
        }
        words.eat("NOWAIT");
        Some(name)
    }

    /// `Some(None)` if it is no DDL on tables.
    fn acts(&self, words: &mut Words<'_>) -> Option<Option<Vec<(TableName, Act)>>> {
        let mut acts = Vec::new();
        if words.eat_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
            acts.push((self.table(words)?, Act::Truncate));
        } else if words.eat_any(&["DROP TABLE", "DROP TABLES"]) {
            for mut clause in words.clauses() {
                acts.push((self.table(&mut clause)?, Act::Drop));
            }
        } else if words.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
            for mut clause in words.clauses() {
                acts.push((self.table(&mut clause)?, Act::Drop));
                acts.push((clause.eat("TO").then(|| self.table(&mut clause))??, Act::Replace));
            }
        } else if words.eat("CREATE TABLE IF NOT EXISTS") {
            // It is logged even when it does nothing, and a table that it does create is found as a new one.
        } else if words.eat_any(&["CREATE TABLE", "CREATE OR REPLACE TABLE"]) {
            acts.push((self.table(words)?, Act::Replace));
        } else if words.eat("DROP INDEX") {
            words.eat("IF EXISTS");
            let index = Token::Name(words.name()?.into());
            let clause = vec![Token::Word("DROP".into()), Token::Word("INDEX".into()), index];
            acts.push((words.eat("ON").then(|| self.table(words))??, Act::Alter(clause)));
        } else if words.eat_any(&[
            "ALTER IGNORE TABLE",
            "ALTER ONLINE IGNORE TABLE",
            "ALTER IGNORE ONLINE TABLE",
        ]) {
            acts.push((self.table(words)?, Act::Replace));
        } else if words.eat_any(&["ALTER TABLE", "ALTER ONLINE TABLE"]) {
            let table = self.table(words)?;
            acts.push((table.clone(), Act::Alter(words.0.into())));
            for mut clause in words.clauses() {
                if clause.eat("RENAME") && !clause.eat_any(&["COLUMN", "INDEX", "KEY"]) {
                    clause.eat_any(&["TO", "AS"]);
                    acts = vec![(table.clone(), Act::Drop), (self.table(&mut clause)?, Act::Replace)];
                }
                // A partition trades places with a table.
                while clause.0.split_off_first().is_some() {
                    if clause.eat("TABLE") {
                        acts.push((self.table(&mut clause)?, Act::Replace));
                    }
                }
            }
        } else {
            return Some(None);
        }
        Some(Some(acts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(sql: &str) -> Statement {
        Query { schema: "own".into(), sql: sql.into(), mode: Mode::default() }.statement()
    }

    #[test]
    fn ddl_names_its_tables_through_comments_and_quotes() {
        let (own, other) = (|table| TableName::new("own", table), TableName::new("a.b", "c`d"));
        let dropped = vec![(own("t"), Act::Drop), (other.clone(), Act::Drop)];
        assert_eq!(
            read("/* app */ DROP TABLE IF EXISTS t, `a.b`.`c``d` /* by server */"),
            Statement::Tables(dropped)
        );
        let moved = vec![(own("t"), Act::Drop), (other, Act::Replace)];
        assert_eq!(
            read("-- why\nalter table t add x int, rename to `a.b` . `c``d`"),
            Statement::Tables(moved)
        );
        let emptied = vec![(own("t"), Act::Truncate)];
        assert_eq!(
            read("SET STATEMENT lock_wait_timeout = 1 FOR /*!40000 TRUNCATE t */"),
            Statement::Tables(emptied)
        );
        let Statement::Tables(acts) = read("ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u") else {
            panic!()
        };
        assert_eq!(acts[1], (own("u"), Act::Replace));
    }

    #[test]
    fn whatever_is_not_known_to_be_harmless_is_a_write() {
        for sql in [
            "update t set a = 1",
            "SELECT f()",
            "WITH x AS (SELECT 1) DELETE FROM t",
            "(SELECT f())",
            "TRUNCATE",
        ] {
            assert_eq!(read(sql), Statement::Write, "{sql}");
        }
        for sql in [
            "# Dummy event",
            "CREATE INDEX i ON t (a)",
            "DROP /*!40005 TEMPORARY */ TABLE t",
            "GRANT ALL ON t TO u",
        ] {
            assert_eq!(read(sql), Statement::Inert, "{sql}");
        }
    }
}
