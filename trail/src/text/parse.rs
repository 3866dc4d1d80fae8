//! Text to values. Each parser takes the whole text or returns `None`; none rounds or guesses.

use crate::calendar::{NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::{Date, Interval, Value};

/// The largest year that a cell holds.
const MAX_YEAR: i64 = (1 << 23) - 1;

struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.0.first() == Some(&byte);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }

    /// A run of digits, of a length between `least` and `most`.
    #[inline]
    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let length = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..length).filter(|_| length >= least)?;
        Some(digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
    }

    fn sixtieths(&mut self) -> Option<i64> {
        self.number(2, 2).filter(|&number| number < 60)
    }

    /// The nanoseconds after a decimal point, if there is one.
    fn fraction(&mut self) -> Option<i64> {
        if !self.eat(b'.') {
            return Some(0);
        }
        let length = self.0.len();
        let digits = self.number(1, 9)?;
        Some(digits * 10_i64.pow(9 - (length - self.0.len()) as u32))
    }

    fn date(&mut self, before_christ: bool) -> Option<Date> {
        let year = self.number(4, 7).filter(|year| (1..=MAX_YEAR).contains(year))? as i32;
        self.expect(b'-')?;
        let month = self.number(2, 2)? as u8;
        self.expect(b'-')?;
        let day = self.number(2, 2)? as u8;
        let date = Date { year: if before_christ { 1 - year } else { year }, month, day };
        date.to_days().map(|_| date)
    }

    fn clock(&mut self) -> Option<i64> {
        let hours = self.number(2, 3)?;
        self.expect(b':')?;
        let minutes = self.sixtieths()?;
        let (seconds, nanos) = if self.eat(b':') { (self.sixtieths()?, self.fraction()?) } else { (0, 0) };
        Some((hours * 3600 + minutes * 60 + seconds) * NANOS_PER_SECOND + nanos)
    }

    fn offset(&mut self) -> Option<i32> {
        if self.eat(b'Z') {
            return Some(0);
        }
        let sign = if self.eat(b'-') { -1 } else { self.expect(b'+').map(|()| 1)? };
        let mut seconds = self.number(2, 2)? * 3600;
        for unit in [60, 1] {
            if self.eat(b':') {
                seconds += self.sixtieths()? * unit;
            }
        }
        Some(sign * seconds as i32)
    }

    fn finish<T>(self, value: T) -> Option<T> {
        self.0.is_empty().then_some(value)
    }
}

fn infinity(text: &[u8]) -> Option<Value<'static>> {
    matches!(text, b"infinity" | b"-infinity").then(|| Value::Infinity { negative: text[0] == b'-' })
}

fn without_era(text: &[u8]) -> (Scanner<'_>, bool) {
    text.strip_suffix(b" BC").map_or((Scanner(text), false), |text| (Scanner(text), true))
}

/// Plain digits with an optional minus and point, keeping their scale; or NaN or an infinity.
pub fn decimal(text: &[u8]) -> Option<Value<'_>> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits == b"Infinity" || text == b"NaN" {
        return Some(Value::BigDecimal(text));
    }
    // Negative numbers reach one further than positive ones, so the sum is kept below zero.
    let (mut negated, mut point) = (Some(0_i64), None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => {
                negated = negated.and_then(|sum| sum.checked_mul(10)?.checked_sub((byte - b'0').into()))
            }
            b'.' if point.is_none() && index > 0 && index + 1 < digits.len() => point = Some(index),
            _ => return None,
        }
    }
    let scale = point.map_or(0, |point| digits.len() - point - 1);
    match if digits.len() < text.len() { negated } else { negated.and_then(i64::checked_neg) } {
        _ if digits.is_empty() => None,
        Some(units) if scale <= 18 => Some(Value::Decimal { units, scale: scale as u8 }),
        _ => Some(Value::BigDecimal(text)),
    }
}

/// `2012-11-07`, perhaps followed by ` BC`; or an infinity.
pub fn date(text: &[u8]) -> Option<Value<'static>> {
    let (mut scanner, before_christ) = without_era(text);
    match scanner.date(before_christ) {
        Some(date) => scanner.finish(Value::Date(date)),
        None => infinity(text),
    }
}

/// `13:05`, `13:05:09.25` or `-838:59:59`.
pub fn time(text: &[u8]) -> Option<Value<'static>> {
    let mut scanner = Scanner(text);
    let sign = if scanner.eat(b'-') { -1 } else { 1 };
    let nanos = scanner.clock()?;
    scanner.finish(Value::Time(sign * nanos))
}

/// A date, a space or `T`, and a time. With an offset or `Z` it is a [`Value::TimestampTz`].
pub fn timestamp(text: &[u8]) -> Option<Value<'static>> {
    let (mut scanner, before_christ) = without_era(text);
    let Some(date) = scanner.date(before_christ) else { return infinity(text) };
    if !scanner.eat(b' ') {
        scanner.expect(b'T')?;
    }
    let nanos = scanner.clock().filter(|&nanos| nanos < NANOS_PER_DAY)?;
    if scanner.0.is_empty() {
        return Some(Value::Timestamp { date, nanos });
    }
    let offset = scanner.offset()?;
    scanner.finish(Value::TimestampTz { date, nanos, offset })
}

/// A date or timestamp in UTC as MySQL allows it, such as `0000-00-00` or `1989-02-31 10:00:00`.
pub fn lenient(text: &[u8]) -> Option<Value<'static>> {
    let mut scanner = Scanner(text.strip_suffix(b"+00:00").unwrap_or(text));
    let year = scanner.number(4, 4)? as i32;
    let mut part = |most| scanner.expect(b'-').and(scanner.number(2, 2)).filter(|&part| part <= most);
    let date = Date { year, month: part(12)? as u8, day: part(31)? as u8 };
    if !scanner.eat(b' ') {
        return scanner.finish(Value::Date(date));
    }
    let nanos = scanner.clock().filter(|&nanos| nanos < NANOS_PER_DAY)?;
    scanner.finish(Value::Timestamp { date, nanos })
}

/// An ISO 8601 duration in which each field has its own sign: `P1Y-2M3DT4H5M6.5S`.
pub fn interval(text: &[u8]) -> Option<Value<'static>> {
    let Some(fields) = text.strip_prefix(b"P") else { return infinity(text) };
    let mut scanner = Scanner(fields);
    let (mut months, mut days, mut nanos, mut in_time) = (0_i128, 0_i128, 0_i128, false);
    let second = i128::from(NANOS_PER_SECOND);
    loop {
        in_time |= scanner.eat(b'T');
        let sign = if scanner.eat(b'-') { -1 } else { 1 };
        let whole = sign * i128::from(scanner.number(1, 18)?);
        let fraction = sign * i128::from(scanner.fraction()?);
        match (in_time, scanner.0.split_off_first()?, fraction) {
            (false, b'Y', 0) => months += whole * 12,
            (false, b'M', 0) => months += whole,
            (false, b'D', 0) => days += whole,
            (true, b'H', 0) => nanos = nanos.checked_add(whole * 3600 * second)?,
            (true, b'M', 0) => nanos = nanos.checked_add(whole * 60 * second)?,
            (true, b'S', _) => nanos = nanos.checked_add(whole * second + fraction)?,
            _ => return None,
        }
        if scanner.0.is_empty() {
            return Some(Value::Interval(Interval {
                months: months.try_into().ok()?,
                days: days.try_into().ok()?,
                seconds: (nanos / second).try_into().ok()?,
                nanos: (nanos % second) as i32,
            }));
        }
    }
}

/// Thirty-two hexadecimal digits, with or without hyphens.
pub fn uuid(text: &[u8]) -> Option<Value<'static>> {
    uuid::Uuid::try_parse_ascii(text).ok().map(|uuid| Value::Uuid(uuid.into_bytes()))
}
