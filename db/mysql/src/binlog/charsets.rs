//! Turns a column's bytes into UTF-8 by the server's own tables, so that the log reads as a SELECT does.

use std::collections::HashMap;
use std::sync::Arc;

use db::Result;
use db::sql::list;

use super::malformed;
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

fn converted(bytes: &[u8], character_set: &str) -> String {
    format!("CONVERT(CONVERT(X'{}' USING {}) USING utf8mb4)", hex::encode(bytes), identifier(character_set))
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
            let sql = format!("SELECT {}", list((0..=u8::MAX).map(|byte| converted(&[byte], name))));
            self.narrow.insert(name.clone(), Arc::new(connection.query_one::<256>(&sql)?.into()));
        }
        Ok(Charset::Narrow(Arc::clone(&self.narrow[name])))
    }
}

impl Charset {
    #[inline]
    pub fn decode<'a>(
        &self,
        bytes: &'a [u8],
        scratch: &'a mut Vec<u8>,
        connection: &mut Connection,
    ) -> Result<&'a [u8]> {
        scratch.clear();
        match self {
            Charset::Utf8 => return Ok(bytes),
            Charset::Narrow(letters) => {
                scratch.extend(bytes.iter().flat_map(|&byte| letters[usize::from(byte)].bytes()))
            }
            Charset::Wide(name) => {
                let [text] = connection.query_one(&format!("SELECT {}", converted(bytes, name)))?;
                *scratch = text.into_bytes();
            }
        }
        Ok(scratch)
    }
}
