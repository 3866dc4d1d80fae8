//! A record as text, or as a line of JSON.

use std::io::{self, Write};

use serde_json::json;
use trail::{Record, Value};

use crate::cursor::Seen;

pub struct Style {
    pub as_json: bool,
    pub has_columns: bool,
    /// Of a value in text.
    pub most_chars: Option<usize>,
}

pub fn text_of(value: Value<'_>) -> Vec<u8> {
    let mut text = Vec::new();
    value.write_text(&mut text);
    text
}

impl Style {
    pub fn write(&self, seen: &Seen<'_>, out: &mut impl Write) -> io::Result<()> {
        if self.as_json { writeln!(out, "{}", self.json(seen)) } else { self.text(seen, out) }
    }

    fn text(&self, seen: &Seen<'_>, out: &mut impl Write) -> io::Result<()> {
        let (start, operation) = (seen.span.start, seen.record.operation().to_uppercase());
        let subject =
            seen.table.map_or(String::new(), |table| format!(" {}", table.name.to_string().escape_debug()));
        write!(
            out,
            "{operation}{subject}  Seqno {}  RBA {}  Len {}",
            start.sequence,
            start.offset,
            seen.span.end.offset - start.offset
        )?;
        seen.transaction.iter().try_for_each(|(position, time)| {
            write!(out, "  CSN {position}  {} UTC", home::utc_time(*time))
        })?;
        writeln!(out)?;
        if let Record::Notice(notice) = &seen.record {
            writeln!(out, "  {}", notice.to_string().escape_debug())?;
        }
        let Some(table) = seen.table.filter(|_| self.has_columns) else { return Ok(()) };
        if let Record::Table(_) = seen.record {
            for (index, column) in table.columns.iter().enumerate() {
                let key = if table.key.contains(&index) {
                    ", key"
                } else if column.is_token() {
                    ", token"
                } else {
                    ""
                };
                writeln!(out, "  {} {}{key}", column.name.escape_debug(), column.native.escape_debug())?;
            }
        }
        for (row, link) in seen.record.images().into_iter().zip(["was", "="]) {
            for (column, value) in table.values(row) {
                let mut text = format!("{value:#}");
                if let Some((end, _)) = self.most_chars.and_then(|most| text.char_indices().nth(most)) {
                    text.replace_range(end.., "…");
                }
                writeln!(out, "  {} {link} {text}", column.name.escape_debug())?;
            }
        }
        Ok(())
    }

    fn json(&self, seen: &Seen<'_>) -> serde_json::Value {
        let mut object = json!({ "operation": seen.record.operation(), "sequence": seen.span.start.sequence, "offset": seen.span.start.offset });
        if let Some((position, time)) = seen.transaction {
            object["position"] = position.to_string().into();
            object["time"] = (home::utc_time(time).replace(' ', "T") + "Z").into();
        }
        if let Record::Notice(notice) = &seen.record {
            object["notice"] = notice.to_string().into();
        }
        let Some(table) = seen.table else { return object };
        object["table"] = table.name.to_string().into();
        if self.has_columns {
            if let Record::Table(_) = seen.record {
                object["definition"] = json!(table);
            }
            for (row, name) in
                seen.record.images().into_iter().zip(["before", "after"]).filter(|(row, _)| !row.is_empty())
            {
                object[name] = table.json_of(row);
            }
        }
        object
    }
}
