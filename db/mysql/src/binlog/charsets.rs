//! Turns a column's bytes into UTF-8 by the server's own tables, so that the log reads as a SELECT does.

use std::collections::HashMap;
use std::sync::Arc;

use db::sql::list;
use db::{Error, Result};

use super::malformed;
use crate::types::Field;
use crate::wire::{Connection, identifier, number};

pub struct Collation {
    pub name: String,
    pub character_set: String,
    /// The most bytes that a character takes.
    pub width: u32,
}

#[derive(Clone)]
pub enum Charset {
    Utf8,
    /// What each byte stands for.
    Narrow(Arc<Vec<String>>),
    /// The server converts each value.
    Wide(String),
}

pub struct Charsets {
    collations: HashMap<u64, Collation>,
    narrow: HashMap<String, Arc<Vec<String>>>,
}

fn in_set(bytes: &[u8], character_set: &str) -> String {
    format!("CONVERT(X'{}' USING {})", hex::encode(bytes), identifier(character_set))
}

/// The condition that a text has a byte which stands for nothing, and which the server would send as `?`.
pub fn is_undefined(text: &str) -> String {
    format!("LOCATE('?', CONVERT(REPLACE({text}, '?', '') USING utf8mb4) COLLATE utf8mb4_bin) > 0")
}

pub fn undefined(field: &Field) -> Error {
    let (name, set) = (&field.name, field.character_set());
    Error::fatal(format!("column {name} has a byte that stands for no character in {set}"))
}

impl Charsets {
    pub fn load(connection: &mut Connection) -> Result<Charsets> {
        let (name, table) = match connection.is_mariadb && connection.is_at_least([10, 10, 0]) {
            true => ("FULL_COLLATION_NAME", "COLLATION_CHARACTER_SET_APPLICABILITY"),
            false => ("COLLATION_NAME", "COLLATIONS"),
        };
        let sql = format!(
            "SELECT ID, {name}, CHARACTER_SET_NAME, MAXLEN FROM information_schema.{table}
             JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME) WHERE ID IS NOT NULL"
        );
        let entry = |[id, name, character_set, width]: [String; 4]| {
            Ok((number(&id)?, Collation { name, character_set, width: number::<u32>(&width)?.max(1) }))
        };
        let collations = connection.query(&sql)?.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Charsets { collations, narrow: HashMap::new() })
    }

    pub fn collation(&self, id: u64) -> Option<&Collation> {
        self.collations.get(&id)
    }

    /// The character set of a collation.
    pub fn get(&mut self, id: u64, connection: &mut Connection) -> Result<Charset> {
        let Collation { character_set: name, width, .. } = self.collations.get(&id).ok_or_else(malformed)?;
        if name.starts_with("utf8") || name == "binary" {
            return Ok(Charset::Utf8);
        }
        if *width > 1 {
            return Ok(Charset::Wide(name.clone()));
        }
        if !self.narrow.contains_key(name) {
            let letter = |byte| format!("CONVERT({} USING utf8mb4)", in_set(&[byte], name));
            let sql = format!("SELECT {}", list((0..=u8::MAX).map(letter)));
            self.narrow.insert(name.clone(), Arc::new(connection.query_one::<256>(&sql)?.into()));
        }
        Ok(Charset::Narrow(Arc::clone(&self.narrow[name])))
    }
}

impl Charset {
    /// `None` if a byte stands for nothing in the character set.
    #[inline]
    pub fn decode<'a>(
        &self,
        bytes: &'a [u8],
        scratch: &'a mut Vec<u8>,
        connection: &mut Connection,
    ) -> Result<Option<&'a [u8]>> {
        scratch.clear();
        match self {
            Charset::Utf8 => return Ok(Some(bytes)),
            Charset::Narrow(letters) => {
                for &byte in bytes {
                    match letters[usize::from(byte)].as_bytes() {
                        b"?" if byte != b'?' => return Ok(None),
                        letter => scratch.extend_from_slice(letter),
                    }
                }
            }
            Charset::Wide(name) => {
                let own = in_set(bytes, name);
                let sql = format!(
                    "SELECT CONVERT(v USING utf8mb4), {} FROM (SELECT {own} AS v) t",
                    is_undefined("v")
                );
                match connection.query_one(&sql)? {
                    [text, is_undefined] if is_undefined == "0" => *scratch = text.into_bytes(),
                    _ => return Ok(None),
                }
            }
        }
        Ok(Some(scratch))
    }
}
