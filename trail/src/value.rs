//! One column's value, exact and borrowed from the buffer that it was read from.

/// A value as the source held it. Nothing here rounds, and nothing allocates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// The source did not log this column. That is not NULL: the target keeps what it has.
    Absent,
    Null,
    Bool(bool),
    Int(i64),
    /// Only for numbers above `i64::MAX`, so that each integer has one form.
    UInt(u64),
    F32(f32),
    F64(f64),
    /// `units / 10^scale`, for every decimal whose units fit and whose scale is at most 18.
    Decimal {
        units: i64,
        scale: u8,
    },
    /// Any other decimal as plain digits, or `NaN`, `Infinity` or `-Infinity`.
    BigDecimal(&'a [u8]),
    /// Text, or the source's own text for a type with no neutral form. SQLite's may not be UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Date(Date),
    /// Nanoseconds since midnight. MySQL's may be negative or longer than a day.
    Time(i64),
    Timestamp {
        date: Date,
        nanos: i64,
    },
    /// A local time, and its offset in seconds east of UTC.
    TimestampTz {
        date: Date,
        nanos: i64,
        offset: i32,
    },
    /// An infinite date, timestamp or interval.
    Infinity {
        negative: bool,
    },
    Interval(Interval),
    Uuid([u8; 16]),
}

/// A Gregorian date in which year 0 is 1 BC. Month and day may be zero, as in MySQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

/// Months, days and time are kept apart because none converts to another. `nanos` has the sign of
/// `seconds`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub seconds: i64,
    pub nanos: i32,
}
