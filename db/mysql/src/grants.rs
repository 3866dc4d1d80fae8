//! What the current user may do.

use db::Result;
use trail::TableName;

use crate::lexer::{Mode, Token, Words, tokens};
use crate::wire::{Connection, code, literal};

/// The current user, as a GRANT names it.
pub fn account(connection: &mut Connection) -> Result<String> {
    let [account] = connection.query_one("SELECT CURRENT_USER()")?;
    let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
    Ok(format!("{}@{}", literal(user), literal(host)))
}

/// Whether this user may run a statement, which is not run.
pub fn may(connection: &mut Connection, sql: &str) -> Result<bool> {
    match connection.prepare(sql.as_bytes()) {
        Ok(prepared) => connection.close(prepared).map(|()| true),
        Err(error) if error.class() == db::Class::Retry => Err(error),
        Err(error) => Ok(!code::is_denial(&error)),
    }
}

/// The catalog hides a table's triggers from a user without TRIGGER, and no harmless statement tests for that.
pub fn sees_triggers(connection: &mut Connection, table: &TableName) -> Result<bool> {
    let mut is_granted = false;
    for [line] in connection.query("SHOW GRANTS")? {
        let tokens: Vec<_> = tokens(&line, Mode { has_ansi_quotes: true, ..Mode::default() }).collect();
        let Some(on) = tokens.iter().position(|token| *token == Token::Word("ON".into())) else { continue };
        let rights = Words(&tokens[..on]);
        if !rights.has("TRIGGER") && !rights.has("ALL PRIVILEGES") {
            continue;
        }
        let covers = match &tokens[on + 1..] {
            [Token::Symbol('*'), ..] => true,
            [Token::Name(schema), _, Token::Name(name), ..] => {
                (schema, name) == (&table.schema, &table.table)
            }
            [Token::Name(pattern), _, Token::Symbol('*'), ..] => {
                let sql = format!("SELECT {} LIKE BINARY {}", literal(&table.schema), literal(pattern));
                connection.query_one(&sql)? == ["1"]
            }
            _ => false,
        };
        // A partial revoke comes after the grant that it limits.
        is_granted = if covers { rights.has("GRANT") && !rights.has("REVOKE") } else { is_granted };
    }
    Ok(is_granted)
}
