//! Exact conversions between integers, decimals and floats.
//!
//! A float stands for its shortest decimal form: 0.1 converts both ways, and a decimal that no float
//! prints as does not. Text counts as a number only without leading zeros, which a number would lose.

use trail::{Value, text};

use crate::fit::{Fitted, OTHER_KIND, OUT_OF_RANGE, ROUNDED};

/// The number as plain digits, NaN or an infinity.
fn digits(value: Value<'_>) -> Fitted<String> {
    let is_plain = |text: &[u8]| {
        let padded = matches!(text.strip_prefix(b"-").unwrap_or(text), [b'0', b'0'..=b'9', ..]);
        text::decimal(text).is_some() && !padded
    };
    match value {
        Value::F32(number) if number.is_finite() => Ok(number.to_string()),
        Value::F64(number) if number.is_finite() => Ok(number.to_string()),
        Value::Bool(truth) => Ok(u8::from(truth).to_string()),
        Value::Text(text) if is_plain(text) => Ok(String::from_utf8_lossy(text).into_owned()),
        Value::Int(_)
        | Value::UInt(_)
        | Value::F32(_)
        | Value::F64(_)
        | Value::Decimal { .. }
        | Value::BigDecimal(_) => Ok(format!("{value:#}")),
        _ => Err(OTHER_KIND),
    }
}

/// The sign and whole part, and the fraction without trailing zeros.
fn split(digits: &str) -> (&str, &str) {
    digits.split_once('.').map_or((digits, ""), |(whole, fraction)| (whole, fraction.trim_end_matches('0')))
}

pub fn integer(value: Value<'_>) -> Fitted<i128> {
    match value {
        Value::Int(number) | Value::Decimal { units: number, scale: 0 } => Ok(number.into()),
        _ => match split(&digits(value)?) {
            (whole, "") => whole.parse().map_err(|_| OUT_OF_RANGE),
            _ => Err(ROUNDED),
        },
    }
}

pub fn float64(value: Value<'_>) -> Fitted<f64> {
    match value {
        Value::F64(number) => Ok(number),
        Value::F32(number) => Ok(number.into()),
        // Every decimal of up to 15 digits survives a float, and this division rounds correctly.
        Value::Int(units) if units.unsigned_abs() < 10_u64.pow(15) => Ok(units as f64),
        Value::Decimal { units, scale } if units.unsigned_abs() < 10_u64.pow(15) => {
            Ok(units as f64 / 10_u64.pow(scale.into()) as f64)
        }
        _ => same_float(&digits(value)?, f64::is_finite),
    }
}

pub fn float32(value: Value<'_>) -> Fitted<f32> {
    match value {
        Value::F32(number) => Ok(number),
        Value::F64(number) if f64::from(number as f32) == number => Ok(number as f32),
        _ => same_float(&digits(value)?, f32::is_finite),
    }
}

fn same_float<F: std::str::FromStr + ToString + Copy>(digits: &str, is_finite: fn(F) -> bool) -> Fitted<F> {
    let float: F = digits.parse().map_err(|_| OTHER_KIND)?;
    match (is_finite(float), digits.ends_with(|last: char| last.is_ascii_digit())) {
        (false, true) => Err(OUT_OF_RANGE),
        (true, _) if split(&float.to_string()) != split(digits) => Err(ROUNDED),
        _ => Ok(float),
    }
}

/// Appends the number with the scale of `limits`, or else its own.
pub fn decimal(value: Value<'_>, limits: Option<(u32, i32)>, out: &mut Vec<u8>) -> Fitted {
    if let Some(small) = small_decimal(value, limits) {
        small.encode(out);
        return Ok(());
    }
    let mut digits = digits(value)?;
    if let Some((precision, scale)) = limits.filter(|_| digits != "NaN") {
        digits = rescale(&digits, precision, scale)?;
    }
    text::decimal(digits.as_bytes()).ok_or(OTHER_KIND)?.encode(out);
    Ok(())
}

/// The common case, in which an integer or short decimal only gains zeros.
fn small_decimal(value: Value<'_>, limits: Option<(u32, i32)>) -> Option<Value<'static>> {
    let (units, scale) = match value {
        Value::Int(units) => (units, 0),
        Value::Decimal { units, scale } => (units, scale),
        _ => return None,
    };
    let Some((precision, wanted)) = limits else { return Some(Value::Decimal { units, scale }) };
    let wanted = u8::try_from(wanted).ok().filter(|&wanted| wanted <= 18)?;
    let units = units.checked_mul(10_i64.pow(wanted.checked_sub(scale)?.into()))?;
    let fits = 10_u64.checked_pow(precision).is_none_or(|limit| units.unsigned_abs() < limit);
    fits.then_some(Value::Decimal { units, scale: wanted })
}

fn rescale(digits: &str, precision: u32, scale: i32) -> Fitted<String> {
    if digits.ends_with("Infinity") {
        return Err(OUT_OF_RANGE);
    }
    let (whole, fraction) = split(digits);
    let (places, zeros) = (scale.max(0) as usize, scale.min(0).unsigned_abs() as usize);
    let padded = format!("{whole}{fraction:0<places$}");
    let units = padded.trim_start_matches(['-', '0']);
    if fraction.len() > places || !units.bytes().rev().take(zeros).all(|digit| digit == b'0') {
        return Err(ROUNDED);
    }
    if units.len().saturating_sub(zeros) > precision as usize {
        return Err(OUT_OF_RANGE);
    }
    Ok(if places == 0 { whole.to_owned() } else { format!("{whole}.{fraction:0<places$}") })
}
