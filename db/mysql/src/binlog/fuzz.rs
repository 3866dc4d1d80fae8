//! Damaged values, events and statements are read or refused, and never cause a panic.

use fastrand::Rng;

use super::charsets::Charset;
use super::statement::{Act, Query, Statement};
use super::table_map::Logged;
use super::{Event, Place, Rows, cells, ddl, json, unpack};
use crate::catalog::Layout;
use crate::types::{Field, Kind};
use crate::wire::Reader;

const CASES: usize = 20_000;

fn damaged(sound: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    for _ in 0..random.usize(..4) {
        let (at, byte) = (random.usize(..bytes.len()), random.u8(..));
        match random.u8(..4) {
            0 => bytes[at] = byte,
            1 => bytes[at] = [0, 0x7f, 0x80, 0xff][usize::from(byte % 4)],
            2 => bytes.insert(at, sound[usize::from(byte) % sound.len()]),
            _ => bytes.truncate(at + 1),
        }
    }
    bytes
}

/// Some cases must be read and some refused, or the reader has not been reached.
#[track_caller]
fn fuzz(sound: &[u8], mut read: impl FnMut(&[u8], &mut Rng) -> bool) {
    let mut random = Rng::with_seed(1);
    let passed = (0..CASES).filter(|_| read(&damaged(sound, &mut random), &mut random)).count();
    assert!((1..CASES).contains(&passed), "{passed} were read");
}

#[test]
fn damaged_values_are_read_or_refused() {
    fuzz(&[3; 40], |bytes, random| {
        let (digits, labels) = (random.u8(..=6), vec!["a".into(), "b".into()]);
        let kinds = [
            Kind::Int { bits: 24, unsigned: false },
            Kind::Bit(random.u8(..)),
            Kind::Decimal(random.u32(..256), random.u32(..40)),
            Kind::Date,
            Kind::Time(digits),
            Kind::DateTime(digits),
            Kind::Timestamp(digits),
            Kind::Enum(labels.clone()),
            Kind::Set(labels),
            Kind::Uuid,
        ];
        let field = Field::new("c", random.choice(kinds).unwrap());
        let column = Logged { field, width: random.usize(..10), charset: Charset::Utf8 };
        let bytes: Vec<u8> =
            bytes.iter().map(|&byte| if random.bool() { byte } else { random.u8(..) }).collect();
        cells::take(&mut Reader(&bytes), &column)
            .is_some_and(|cell| cells::value(cell, &column.field.kind, &mut Vec::new()).is_some())
    });
    // {"a": [1, "b", 1.5]}, whose last is a decimal.
    let document = b"\0\x01\0\x21\0\x0b\0\x01\0\x02\x0c\0a\x03\0\x15\0\x05\x01\0\x0c\x0d\0\x0f\x0f\0\x01b\xf6\x04\x02\x01\x81\x05";
    fuzz(document, |bytes, _| json::write(bytes, &mut Vec::new()).is_some());
}

#[test]
fn damaged_events_are_read_or_refused() {
    fuzz(b"\x01\0\0\0\0\0\x01\0\x02\0\x02\x03\x03\0\x01\0\0\0", |body, random| {
        Rows::parse(random.choice([23, 31, 39, 166, 170]).unwrap(), body).is_ok()
    });
    let payload = b"\x02\x03\xfc\xff\0\x03\x01\x14\0\0\0\0\0\x10\x01\0\0\0\x14\0\0\0\0\0\0\0\0\0x";
    fuzz(payload, |body, _| {
        let event = Event { kind: 40, time: 0, server: 1, body, start: Place(0), end: Place(0) };
        unpack(event, &mut |_| Ok(())).is_ok()
    });
}

#[test]
fn damaged_ddl_is_followed_or_doubted() {
    let fields = vec![Field::new("a", Kind::Decimal(5, 2)), Field::new("b", Kind::Date)];
    let layout = Layout {
        fields,
        key: vec!["a".into()],
        key_index: "PRIMARY".into(),
        collation: "utf8mb4_bin".into(),
    };
    let sql = "/*!40000 ALTER TABLE `t` */ ADD c varchar(9) DEFAULT 'é''\\n' AFTER a, MODIFY a decimal(9,2), DROP b, RENAME COLUMN c TO d";
    fuzz(sql.as_bytes(), |sql, random| {
        let query = Query {
            schema: "own".into(),
            sql: String::from_utf8_lossy(sql).into(),
            mode: Default::default(),
        };
        let Statement::Tables(acts) = query.statement() else {
            return query.stays_apart(&["own"], &["mysql"]);
        };
        matches!(&acts[..], [(_, Act::Alter(clauses))] if ddl::follow(&layout, clauses, random.bool()).is_some())
    });
}
