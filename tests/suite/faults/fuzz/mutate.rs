//! Small changes to sound input.

use fastrand::Rng;

const NUMBERS: [&str; 16] = [
    "0",
    "-1",
    "1",
    "19",
    "127",
    "255",
    "256",
    "65536",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "1e999999999",
    "99999999999999999999999999999999999999999",
];
const PATTERNS: [&[u8]; 8] = [
    b"\0\0\0\0\0\0\0\0",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x80\0\0\0\0\0\0\0",
    b"\0\0\0\0\0\0\0\x80",
    b"\x3f\xff\xff\xff",
    "é😀\u{202e}".as_bytes(),
];

/// Makes one to three changes. `words` mean something to the reader.
pub fn bytes(rng: &mut Rng, input: &mut Vec<u8>, words: &[&str]) {
    for _ in 0..[1, 1, 2, 3][rng.usize(..4)] {
        let start = rng.usize(..=input.len());
        let longest = [1, 4, 40][rng.usize(..3)];
        let span = start..input.len().min(start + rng.usize(1..=longest));
        let word = |rng: &mut Rng| rng.choice(words).map_or(Vec::new(), |word| word.as_bytes().to_vec());
        let (span, new) = match rng.u8(..16) {
            0..3 => (start..span.end.min(start + 1), vec![input.get(start).unwrap_or(&0) ^ 1 << rng.u8(..8)]),
            3 => (span.clone(), span.map(|_| rng.u8(..)).collect()),
            4..7 => {
                let pattern = PATTERNS[rng.usize(..PATTERNS.len())];
                let new = &pattern[..rng.usize(1..=pattern.len())];
                (start..input.len().min(start + new.len()), new.to_vec())
            }
            7 => (span, Vec::new()),
            8 => (start..input.len(), Vec::new()),
            9 => (start..start, input[span].repeat([1, 3, 300, 20_000][rng.usize(..4)])),
            10 => (span, input[rng.usize(..=input.len())..].iter().take(longest).copied().collect()),
            11..14 => (run_at(input, start, u8::is_ascii_digit), NUMBERS[rng.usize(..NUMBERS.len())].into()),
            14 => (run_at(input, start, u8::is_ascii_alphabetic), word(rng)),
            _ => (start..start, word(rng)),
        };
        input.splice(span, new);
    }
}

/// The first run of such bytes from `start` on.
fn run_at(input: &[u8], start: usize, is_such: fn(&u8) -> bool) -> std::ops::Range<usize> {
    let first = input[start..].iter().position(is_such).map_or(start, |skipped| start + skipped);
    first..first + input[first..].iter().take_while(|byte| is_such(byte)).count()
}

pub fn text(rng: &mut Rng, input: &str, words: &[&str]) -> String {
    let mut changed = input.as_bytes().to_vec();
    bytes(rng, &mut changed, words);
    String::from_utf8_lossy(&changed).into_owned()
}

/// Has `change` alter one of the items; or drops, repeats or moves one.
pub fn one_of<T: Clone>(rng: &mut Rng, items: &mut Vec<T>, change: impl FnOnce(&mut Rng, &mut T)) {
    let (one, other) = (rng.usize(..items.len()), rng.usize(..items.len()));
    match rng.u8(..12) {
        0 if items.len() > 1 => drop(items.remove(one)),
        1 => items.insert(other, items[one].clone()),
        2 => items.swap(one, other),
        _ => change(rng, &mut items[one]),
    }
}

/// Changes one value deep inside, so that the whole stays JSON.
pub fn json(rng: &mut Rng, value: &mut serde_json::Value, words: &[&str]) {
    use serde_json::Value::{Array, Bool, Object, String};
    match value {
        Object(fields) if !fields.is_empty() && rng.u8(..30) > 0 => {
            let index = rng.usize(..fields.len());
            json(rng, fields.values_mut().nth(index).unwrap(), words)
        }
        Array(items) if !items.is_empty() && rng.u8(..10) > 0 => {
            one_of(rng, items, |rng, item| json(rng, item, words))
        }
        Array(items) => items.clear(),
        String(old) if rng.bool() => *old = text(rng, old, words),
        String(old) => *old = rng.choice(words).unwrap_or(&"").to_string(),
        Bool(truth) => *truth = !*truth,
        _ if rng.bool() => *value = rng.u8(..40).into(),
        _ => *value = NUMBERS[rng.usize(..NUMBERS.len())].parse().unwrap_or_default(),
    }
}
