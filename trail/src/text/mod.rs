//! Values as ISO 8601 and SQL text. What is formatted here parses back to the same value.

mod format;
mod parse;

pub use parse::{date, decimal, interval, lenient, time, timestamp, uuid};
