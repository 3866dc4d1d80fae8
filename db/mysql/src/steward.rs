//! Open transactions and AUTO_INCREMENT, for a cut-over.

use std::time::Duration;

use db::{Error, Feed, Result, Retained, Sequence, Steward};
use trail::TableName;

use crate::catalog;
use crate::types::Kind;
use crate::wire::{Connection, code, identifier, number, qualified, sessions};

pub struct MySqlSteward(pub Connection);

/// InnoDB renews its list of transactions only when nobody has read it for a tenth of a second.
const LIST_REST: Duration = Duration::from_millis(120);
const MOST_LOOKS: u32 = 40;

impl MySqlSteward {
    /// The list is known to be new once it has a transaction that has just been begun here.
    fn writing_sessions(&mut self) -> Result<Vec<String>> {
        let sql = "START TRANSACTION WITH CONSISTENT SNAPSHOT;
                   SELECT trx_mysql_thread_id, trx_mysql_thread_id = CONNECTION_ID() FROM information_schema.INNODB_TRX
                   WHERE trx_rows_modified > 0 OR trx_mysql_thread_id = CONNECTION_ID()";
        for look in 0..MOST_LOOKS {
            let listed = self.0.query(sql);
            let listed = self.0.run("ROLLBACK").and(listed)?;
            if listed.iter().any(|[_, is_own]| is_own == "1") {
                return Ok(listed
                    .into_iter()
                    .filter(|[_, is_own]| is_own == "0")
                    .map(|[id, _]| id)
                    .collect());
            }
            std::thread::sleep(LIST_REST + look * LIST_REST / 10);
        }
        Err(Error::fatal("another program reads INNODB_TRX so often that it is never renewed")
            .with_hint("pause that program, and run this again"))
    }
}

impl Steward for MySqlSteward {
    /// The server keeps its log for a set time, whoever reads it.
    fn retained(&mut self, _capture: &str) -> Result<Option<Retained>> {
        Ok(None)
    }

    /// InnoDB does not say which tables a transaction has written, so sessions count by their database.
    fn writers(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        let writers = self.writing_sessions().map_err(|error| match code::is_denial(&error) {
            true => {
                error.with_hint("GRANT PROCESS ON *.* to this user, so that it can see open transactions")
            }
            false => error,
        })?;
        let mut all = sessions(&mut self.0)?;
        all.retain(|session| writers.contains(&session.id));
        all.retain(|session| {
            session.database.is_empty() || self.0.config.databases().contains(&session.database.as_str())
        });
        Ok(all
            .iter()
            .map(|session| format!("session {} of {} has changed rows", session.id, session.user))
            .collect())
    }

    fn has_lasting_snapshots(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>> {
        let mut sequences = Vec::new();
        for name in tables {
            let table = catalog::describe(&mut self.0, name)?;
            let Some(column) = table.counter else { continue };
            let highest = match table.layout.find(&column).map(|index| &table.layout.fields[index].kind) {
                Some(&Kind::Int { bits, unsigned }) => (1 << (bits - u8::from(!unsigned))) - 1,
                _ => i64::MAX.into(),
            };
            let sql = format!(
                "SELECT COALESCE(AUTO_INCREMENT, 1) FROM information_schema.TABLES WHERE {}",
                catalog::naming(name)
            );
            let [next] = self.0.query_one(&sql)?;
            sequences.push(Sequence {
                name: name.clone(),
                feeds: vec![Feed { table: name.clone(), column, is_plain: true }],
                next: Some(number(&next)?),
                increment: 1,
                bounds: 1..=highest,
                cycles: false,
                follows_rows: false,
            });
        }
        Ok(sequences)
    }

    fn furthest(&mut self, feed: &Feed, sequence: &Sequence, may_scan: bool) -> Result<Option<i128>> {
        let indexes = catalog::describe(&mut self.0, &feed.table)?.indexes;
        if !may_scan && indexes.iter().all(|index| index.columns.first() != Some(&feed.column)) {
            return Ok(None);
        }
        self.0.query_one(&sequence.furthest_sql(feed)).map(|[furthest]| furthest.parse().ok())
    }

    fn advancing(&mut self, sequence: &Sequence, next: i128) -> Result<Option<String>> {
        Ok(Some(format!("ALTER TABLE {} AUTO_INCREMENT = {next}", qualified(&sequence.name))))
    }

    /// Only an integer that leads an index can count, and only one of a table's.
    fn numbering(&mut self, feed: &Feed, next: i128, increment: i128) -> Result<Option<String>> {
        let table = catalog::describe(&mut self.0, &feed.table)?;
        let is_indexed = table.indexes.iter().any(|index| index.columns.first() == Some(&feed.column));
        let may_count = is_indexed && table.counter.is_none() && increment == 1 && next > 0;
        let field = table.layout.stored().find(|field| field.name == feed.column && !field.nullable);
        Ok(field.filter(|field| may_count && matches!(field.kind, Kind::Int { .. })).map(|field| {
            let (table, name, native) = (qualified(&feed.table), identifier(&field.name), field.native());
            format!(
                "ALTER TABLE {table} MODIFY {name} {native} NOT NULL AUTO_INCREMENT, AUTO_INCREMENT = {next}"
            )
        }))
    }

    /// A target's session checks no foreign key, and takes one that exists for added.
    fn unchecked(&self, statement: &str) -> String {
        statement.into()
    }

    /// The server keeps no record of a key that was added unchecked.
    fn validations(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
