//! CHECK: the reader vouches for checksums and the chain of files, and this for what the records say.

use db::{Error, Result};
use home::{Flag, counted};
use shell::say;
use trail::{Cells, Position, Record};

use crate::cursor::{Cursor, Seen};

#[derive(Default)]
struct Audit {
    is_load: bool,
    is_in_transaction: bool,
    last: Option<Position>,
    transactions: u64,
    records: u64,
}

pub fn run(mut cursor: Cursor, as_json: bool, interrupt: &Flag) -> Result {
    let (first, mut flaw) = (cursor.place().sequence, None);
    let mut audit =
        Audit { is_load: cursor.is_load(), is_in_transaction: cursor.header().continues, ..Audit::default() };
    cursor.scan(interrupt, |seen| {
        flaw = audit.take(seen).err().map(|cause| (seen.span.start, cause));
        flaw.is_none()
    })?;
    if let Some((place, cause)) = flaw {
        let damage = trail::Error::Damaged { path: cursor.file(place.sequence), offset: place.offset };
        return Err(Error::fatal(format!("{damage}: {cause}")).with_hint(damage.hint()));
    }
    let (files, tail) = (cursor.header().sequence - first + 1, cursor.unread_bytes()?);
    let Audit { records, transactions, last, .. } = audit;
    if as_json {
        let last = last.map(|position| position.to_string());
        say(
            serde_json::json!({ "sound": true, "files": files, "records": records, "transactions": transactions, "last_position": last, "unfinished_bytes": tail }),
        );
        return Ok(());
    }
    let up_to = last.map_or(String::new(), |position| format!(", up to position {position}"));
    say(format_args!(
        "Sound: {}, {}, {}{up_to}.",
        counted(files, "file"),
        counted(records, "record"),
        counted(transactions, "transaction")
    ));
    if tail > 0 {
        say(format_args!(
            "The last {} are a write that is under way or was cut short, and count for nothing.",
            counted(tail, "byte")
        ));
    }
    Ok(())
}

impl Audit {
    fn take(&mut self, seen: &Seen<'_>) -> Result<(), &'static str> {
        self.records += 1;
        match seen.record {
            Record::Table(_) | Record::Memo { .. } | Record::End => {}
            Record::Rollback => self.is_in_transaction = false,
            Record::Begin { position, .. } if !self.is_load && self.last >= Some(position) => {
                return Err("a transaction is out of order");
            }
            Record::Begin { .. } => self.is_in_transaction = true,
            _ if !self.is_in_transaction => return Err("a record lies outside any transaction"),
            Record::Commit { position, .. } => {
                (self.is_in_transaction, self.last) = (false, Some(position));
                self.transactions += 1;
            }
            _ => {
                let columns = seen.table.map_or(0, |table| table.columns.len());
                for row in seen.record.images().into_iter().filter(|row| !row.is_empty()) {
                    let mut cells = Cells::new(row);
                    if !(0..columns).all(|_| cells.value().is_ok()) || cells.next().is_some() {
                        return Err("a row does not fit its table's definition");
                    }
                }
            }
        }
        Ok(())
    }
}
