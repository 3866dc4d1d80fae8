//! What REPLACEBADVALUES stores for a value that its column cannot hold.

use params::Replacement;
use trail::calendar::NANOS_PER_DAY;
use trail::{Column, DataType, Date, Value};

use crate::fit::Fitted;
use crate::store;

const FIRST_DAY: Date = Date { year: 1, month: 1, day: 1 };
const LAST_DAY: Date = Date { year: 9999, month: 12, day: 31 };

#[derive(Clone, Copy, Debug)]
pub struct Replacer {
    pub replacement: Replacement,
    /// Whether the target's text cannot have a zero byte.
    pub refuses_nul: bool,
}

impl Replacer {
    /// As [`store`]. Returns whether the value was replaced.
    pub fn store(self, value: Value<'_>, column: &Column, out: &mut Vec<u8>) -> Fitted<bool> {
        let is_text = matches!(column.data_type, DataType::Text { .. } | DataType::Other { .. });
        let (start, refuses_nul) = (out.len(), self.refuses_nul && is_text);
        let reason = match value {
            Value::Text(text) if refuses_nul && text.contains(&0) => "it has a zero byte",
            _ => match store(value, column, out) {
                Ok(()) => return Ok(false),
                Err(reason) => reason,
            },
        };
        out.truncate(start);
        let mended;
        let replacement = match (self.replacement, value) {
            (Replacement::Null, _) => Some(Value::Null).filter(|_| column.nullable),
            (Replacement::Nearest, Value::Text(text)) if is_text => {
                mended =
                    String::from_utf8_lossy(text).replace('\0', if refuses_nul { "\u{fffd}" } else { "\0" });
                Some(Value::Text(mended.as_bytes()))
            }
            (Replacement::Nearest, _) => nearest_moment(value, column.data_type),
        };
        store(replacement.ok_or(reason)?, column, out).map(|()| true).map_err(|_| reason)
    }
}

/// The nearest day of the calendar from year 1 to 9999, at the same time of day.
fn nearest_moment(value: Value<'_>, to: DataType) -> Option<Value<'static>> {
    let (date, nanos, offset) = match value {
        Value::Date(date) => (date, 0, 0),
        Value::Timestamp { date, nanos } => (date, nanos, 0),
        Value::TimestampTz { date, nanos, offset } => (date, nanos, offset),
        Value::Infinity { negative: true } => (FIRST_DAY, 0, 0),
        Value::Infinity { .. } if to == DataType::Date => (LAST_DAY, 0, 0),
        Value::Infinity { .. } => (LAST_DAY, NANOS_PER_DAY - 1_000_000_000, 0),
        _ => return None,
    };
    let days = (1..=date.day.max(1)).rev().map(|day| Date { month: date.month.max(1), day, ..date });
    let date = match date.year {
        ..1 => FIRST_DAY,
        10_000.. => LAST_DAY,
        _ => days.into_iter().find(|date| date.to_days().is_some())?,
    };
    Some(match value {
        Value::TimestampTz { .. } => Value::TimestampTz { date, nanos, offset },
        Value::Infinity { .. } if matches!(to, DataType::TimestampTz { .. }) => {
            Value::TimestampTz { date, nanos, offset }
        }
        _ => Value::Timestamp { date, nanos },
    })
}
