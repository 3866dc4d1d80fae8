//! Foreign keys that change a table's rows without a word in the log.

use std::collections::HashMap;

use db::Result;
use serde::{Deserialize, Serialize};
use trail::TableName;

use crate::catalog::{self, ForeignKey};
use crate::wire::Connection;

/// A table whose changes may reach another's rows, directly or through tables between them. Trails store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cascade {
    pub key: String,
    pub from: TableName,
    pub on_delete: bool,
    /// The columns whose change has an effect.
    pub on_update: Vec<String>,
}

/// The foreign keys of the databases that have been asked about.
#[derive(Default)]
pub struct Graph(HashMap<String, Vec<ForeignKey>>);

/// From its version 9.6, MySQL runs cascades above the storage engine, and logs their rows.
pub fn are_logged(connection: &mut Connection) -> Result<bool> {
    Ok(connection.setting("innodb_native_foreign_keys")?.is_some_and(|value| value == "OFF"))
}

impl Graph {
    pub fn reaching(&mut self, connection: &mut Connection, table: &TableName) -> Result<Vec<Cascade>> {
        // Each table on the way, with whether its deletes matter and the columns whose changes do.
        let (mut cascades, mut waiting) = (Vec::new(), vec![(table.clone(), true, None::<Vec<String>>)]);
        while let Some((child, minds_deletes, columns)) = waiting.pop() {
            if !self.0.contains_key(&child.schema) {
                self.0.insert(child.schema.clone(), catalog::foreign_keys(connection, &child.schema)?);
            }
            for key in self.0[&child.schema].iter().filter(|key| key.child == child) {
                let minds_updates = columns
                    .as_ref()
                    .is_none_or(|columns| key.columns.iter().any(|own| columns.contains(own)));
                let cascade = Cascade {
                    key: key.name.clone(),
                    from: key.parent.clone(),
                    on_delete: key.acts_on_delete && (minds_deletes || minds_updates),
                    on_update: if key.acts_on_update && minds_updates {
                        key.parent_columns.clone()
                    } else {
                        Vec::new()
                    },
                };
                if (cascade.on_delete || !cascade.on_update.is_empty()) && !cascades.contains(&cascade) {
                    waiting.push((key.parent.clone(), cascade.on_delete, Some(cascade.on_update.clone())));
                    cascades.push(cascade);
                }
            }
        }
        Ok(cascades)
    }
}
