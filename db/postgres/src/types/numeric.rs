//! The binary form of `numeric`: a count of base-10000 digits, the weight of the first, a sign, the
//! scale to show, and the digits. The server strips zeros from both ends of what it is sent.

use std::fmt::Write;

use bytes::{Buf, BufMut, BytesMut};
use trail::{Value, text};

const NEGATIVE: u16 = 0x4000;
const SPECIALS: [(u16, &[u8]); 3] = [(0xc000, b"NaN"), (0xd000, b"Infinity"), (0xf000, b"-Infinity")];

#[inline]
pub fn decode(mut bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut head = bytes.split_off(..8)?;
    let (count, weight, sign, scale) =
        (head.get_u16(), i32::from(head.get_i16()), head.get_u16(), head.get_u16());
    let digits = Some(bytes.as_chunks::<2>().0).filter(|digits| digits.len() == usize::from(count))?;
    if sign > NEGATIVE {
        Value::BigDecimal(SPECIALS.iter().find(|special| special.0 == sign)?.1).encode(out);
    } else if let Some(units) = small_units(digits, weight, scale) {
        Value::Decimal { units: if sign == NEGATIVE { -units } else { units }, scale: scale as u8 }
            .encode(out);
    } else {
        text::decimal(spelled(digits, weight, sign, scale.into())?.as_bytes())?.encode(out);
    }
    Some(())
}

#[inline]
fn small_units(digits: &[[u8; 2]], weight: i32, scale: u16) -> Option<i64> {
    let sum = digits.iter().try_fold(0_i64, |sum, digit| {
        sum.checked_mul(10_000)?.checked_add(u16::from_be_bytes(*digit).into())
    })?;
    let shift = 4 * (weight + 1 - digits.len() as i32) + i32::from(scale);
    let power = 10_i64.checked_pow(shift.unsigned_abs()).filter(|_| scale <= 18)?;
    if shift >= 0 { sum.checked_mul(power) } else { Some(sum / power) }
}

fn spelled(digits: &[[u8; 2]], weight: i32, sign: u16, scale: usize) -> Option<String> {
    let at_power = |power: i32| {
        usize::try_from(weight - power)
            .ok()
            .and_then(|index| digits.get(index))
            .map_or(0, |digit| u16::from_be_bytes(*digit))
    };
    let first = weight.max(0);
    let mut text = format!("{}{}", if sign == NEGATIVE { "-" } else { "" }, at_power(first));
    for power in (-(scale.div_ceil(4) as i32)..first).rev() {
        write!(text, "{}{:04}", if power == -1 { "." } else { "" }, at_power(power)).ok()?;
    }
    text.truncate(text.len() - (scale.next_multiple_of(4) - scale));
    Some(text)
}

/// Appends the number behind its length.
#[inline]
pub fn encode_small(units: i64, scale: u8, out: &mut BytesMut) {
    // Filled from the end: up to six digits, then the head and the length before them.
    let (mut words, mut start) = ([[0_u8; 2]; 12], 12);
    let mut prepend = |word: u16| {
        start -= 1;
        words[start] = word.to_be_bytes();
    };
    let (mut rest, mut count) = (units.unsigned_abs(), 0_u16);
    let mut base = [10_000, 10, 100, 1000][usize::from(scale % 4)];
    while rest > 0 {
        prepend((rest % base * (10_000 / base)) as u16);
        (rest, base, count) = (rest / base, 10_000, count + 1);
    }
    let weight = count.wrapping_sub(1 + u16::from(scale.div_ceil(4)));
    for word in [scale.into(), if units < 0 { NEGATIVE } else { 0 }, weight, count, 8 + 2 * count, 0] {
        prepend(word);
    }
    out.extend_from_slice(words[start..].as_flattened());
}

pub fn encode_text(text: &[u8], out: &mut BytesMut) -> Option<()> {
    let (sign, magnitude) = match SPECIALS.iter().find(|special| special.1 == text) {
        // Version 13 reads a NaN of negative weight as zero, so this has the weight of a digit.
        Some(&(sign, _)) => (sign, &b"0"[..]),
        None => text.strip_prefix(b"-").map_or((0, text), |magnitude| (NEGATIVE, magnitude)),
    };
    let mut parts = magnitude.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or(&[]));
    let count = u16::try_from(whole.len().div_ceil(4) + fraction.len().div_ceil(4)).ok()?;
    out.put_i32(8 + 2 * i32::from(count));
    out.put_u16(count);
    out.put_i16(i16::try_from(whole.len().div_ceil(4) as i64 - 1).ok()?);
    out.put_u16(sign);
    out.put_u16(u16::try_from(fraction.len()).ok()?);
    let digit = |group: &[u8]| group.iter().fold(0, |sum, byte| sum * 10 + u16::from(byte & 0x0f));
    whole.rchunks(4).rev().for_each(|group| out.put_u16(digit(group)));
    fraction.chunks(4).for_each(|group| out.put_u16(digit(group) * 10_u16.pow(4 - group.len() as u32)));
    Some(())
}

#[test]
fn nan_is_sent_with_weight_zero() {
    let mut out = BytesMut::new();
    encode_text(b"NaN", &mut out);
    assert_eq!(out[6..10], [0, 0, 0xc0, 0]);
}
