use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

fn table() -> Arc<TableDef> {
    let column = |id, name: &str, data_type, native: &str| Column {
        id,
        name: name.into(),
        data_type,
        native: native.into(),
        nullable: id > 1,
        storage: Storage::Plain,
    };
    Arc::new(TableDef {
        id: 7,
        name: TableName::new("hr", "emp"),
        columns: vec![
            column(1, "id", DataType::BIGINT, "bigint"),
            column(2, "anything", DataType::Dynamic { affinity: Affinity::None }, ""),
        ],
        computed: vec![column(3, "pay", DataType::Decimal { limits: Some((9, 2)) }, "numeric(9,2)")],
        key: vec![0],
        before_image: BeforeImage::Key,
    })
}

fn every_kind_of_value() -> Vec<Value<'static>> {
    let date = Date { year: 2012, month: 11, day: 7 };
    vec![
        Value::Absent,
        Value::Null,
        Value::Bool(false),
        Value::Bool(true),
        Value::Int(-129),
        Value::Int(i64::MIN),
        Value::UInt(u64::MAX),
        Value::F32(0.1),
        Value::F64(f64::NEG_INFINITY),
        Value::Decimal { units: -1050, scale: 2 },
        Value::BigDecimal(b"1234567890123456789012345678901234567890.5"),
        Value::Text("żółć".as_bytes()),
        Value::Text(&[b'x'; 200]),
        Value::Bytes(b"\0\xff"),
        Value::Date(Date { year: 0, month: 0, day: 0 }),
        Value::Date(Date { year: -4712, month: 1, day: 1 }),
        Value::Time(-1_250_000_000),
        Value::Timestamp { date, nanos: calendar::NANOS_PER_DAY - 1 },
        Value::TimestampTz { date, nanos: 1, offset: -19_800 },
        Value::Infinity { negative: false },
        Value::Infinity { negative: true },
        Value::Interval(Interval { months: -14, days: 3, seconds: -1, nanos: -500 }),
        Value::Uuid([9; 16]),
    ]
}

fn row(id: i64, value: Value<'_>) -> Vec<u8> {
    let mut row = Vec::new();
    Value::Int(id).encode(&mut row);
    value.encode(&mut row);
    row
}

struct Fixture {
    _directory: tempfile::TempDir,
    prefix: PathBuf,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Fixture { prefix: directory.path().join("ea"), _directory: directory }
    }

    fn file(&self, sequence: u64) -> PathBuf {
        Location::Trail(self.prefix.clone()).file(sequence)
    }

    fn writer(&self, file_bytes: u64) -> Result<Writer, Error> {
        Writer::open_trail(Arc::new(LocalDisk), &self.prefix, "test", file_bytes)
    }

    fn reader(&self) -> Result<Reader, Error> {
        Ok(Reader::open(Arc::new(LocalDisk), Location::Trail(self.prefix.clone()), 0)?.unwrap())
    }

    /// Writes transactions 1 to `count` durably.
    fn fill(&self, file_bytes: u64, count: u64) {
        let mut writer = self.writer(file_bytes).unwrap();
        writer.write(&Record::Table(table())).unwrap();
        (1..=count).for_each(|position| transaction(&mut writer, position, 3));
        writer.sync().unwrap();
    }

    /// The position and row count of each whole transaction.
    fn committed(&self) -> Result<Vec<(u64, usize)>, Error> {
        let (mut reader, mut whole, mut rows) = (self.reader()?, Vec::new(), 0);
        while let Some((record, _)) = reader.read()? {
            match record {
                Record::Insert { .. } => rows += 1,
                Record::Rollback => rows = 0,
                Record::Commit { position, .. } => whole.push((position.major, std::mem::take(&mut rows))),
                _ => {}
            }
        }
        Ok(whole)
    }
}

fn transaction(writer: &mut Writer, position: u64, rows: i64) {
    let position = Position::new(position);
    writer.write(&Record::Begin { position, time: 0 }).unwrap();
    for id in 0..rows {
        writer.write(&Record::Insert { table: 7, after: &row(id, Value::Text(b"some text")) }).unwrap();
        writer.flush().unwrap();
    }
    writer.write(&Record::Commit { position, restart: b"restart" }).unwrap();
    writer.flush().unwrap();
}

#[test]
fn transactions_span_files_and_every_file_defines_its_tables() {
    let trail = Fixture::new();
    trail.fill(100, 20);
    assert_eq!(trail.committed().unwrap(), (1..=20).map(|position| (position, 3)).collect::<Vec<_>>());
    let mut reader =
        Reader::open(Arc::new(LocalDisk), Location::Trail(trail.prefix.clone()), 5).unwrap().unwrap();
    assert_eq!(reader.read().unwrap().unwrap().0, Record::Table(table()));
}

#[test]
fn a_crash_at_any_unsynced_byte_loses_nothing_and_repeats_nothing() {
    for lost in 1..200 {
        let trail = Fixture::new();
        trail.fill(DEFAULT_FILE_BYTES, 1);
        let mut writer = trail.writer(DEFAULT_FILE_BYTES).unwrap();
        (2..=4).for_each(|position| transaction(&mut writer, position, 3));
        drop(writer);
        let bytes = fs::read(trail.file(1)).unwrap();
        fs::write(trail.file(1), &bytes[..bytes.len() - lost]).unwrap();
        assert!(trail.committed().unwrap().len() < 4, "the reader waits at a torn tail");

        let mut writer = trail.writer(DEFAULT_FILE_BYTES).unwrap();
        let last = writer.last_commit().unwrap().clone();
        assert_eq!(last.restart, b"restart");
        (last.position.major + 1..=4).for_each(|position| transaction(&mut writer, position, 3));
        assert_eq!(trail.committed().unwrap(), [(1, 3), (2, 3), (3, 3), (4, 3)]);
    }
}

#[test]
fn a_flipped_bit_anywhere_stops_the_reader() {
    let trail = Fixture::new();
    trail.fill(150, 3);
    for sequence in Location::Trail(trail.prefix.clone()).sequences(&LocalDisk).unwrap() {
        let sound = fs::read(trail.file(sequence)).unwrap();
        for offset in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[offset] ^= 1 << (offset % 8);
            fs::write(trail.file(sequence), bytes).unwrap();
            let error = trail.committed().unwrap_err();
            assert!(matches!(error, Error::Damaged { .. } | Error::Foreign { .. }), "{error}");
        }
        fs::write(trail.file(sequence), sound).unwrap();
    }
}

#[test]
fn a_flipped_bit_in_the_mark_stops_the_reader_and_the_writer_until_it_is_removed() {
    let trail = Fixture::new();
    trail.fill(150, 3);
    let path = Location::Trail(trail.prefix.clone()).mark_path();
    let sound = fs::read(&path).unwrap();
    for offset in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[offset] ^= 1 << (offset % 8);
        fs::write(&path, bytes).unwrap();
        assert!(matches!(trail.committed(), Err(Error::DamagedMark { .. })));
    }
    assert!(matches!(trail.writer(800), Err(Error::DamagedMark { .. })));
    fs::remove_file(path).unwrap();
    transaction(&mut trail.writer(800).unwrap(), 4, 3);
    assert_eq!(trail.committed().unwrap().len(), 4);
}

#[test]
fn a_writer_refuses_to_go_on_from_damage() {
    let trail = Fixture::new();
    trail.fill(DEFAULT_FILE_BYTES, 3);
    let bytes = fs::read(trail.file(0)).unwrap();
    fs::write(trail.file(0), &bytes[..bytes.len() - 1]).unwrap();
    assert!(matches!(trail.writer(DEFAULT_FILE_BYTES), Err(Error::Damaged { .. })));
}

#[test]
fn a_missing_file_stops_the_reader() {
    let trail = Fixture::new();
    trail.fill(100, 10);
    fs::remove_file(trail.file(2)).unwrap();
    assert!(matches!(trail.committed(), Err(Error::Missing { path }) if path == trail.file(2)));
}

#[test]
fn purging_takes_only_old_files_below_the_one_that_is_needed() {
    let trail = Fixture::new();
    trail.fill(100, 10);
    let location = Location::Trail(trail.prefix.clone());
    for (age, first_left) in [(3600, 0), (0, 3)] {
        location.purge(&LocalDisk, 3, Duration::from_secs(age)).unwrap();
        assert_eq!(location.sequences(&LocalDisk).unwrap()[0], first_left);
    }
}

#[test]
fn a_trail_has_one_writer_and_one_source() {
    let trail = Fixture::new();
    trail.fill(100, 1);
    let first = trail.writer(700).unwrap();
    assert!(matches!(trail.writer(700), Err(Error::Locked { .. })));
    drop(first);
    let other = Writer::open_trail(Arc::new(LocalDisk), &trail.prefix, "other", 700);
    assert!(matches!(other, Err(Error::OtherSource { .. })));
}

#[test]
fn a_write_wakes_a_waiting_reader() {
    let trail = Fixture::new();
    let mut writer = trail.writer(DEFAULT_FILE_BYTES).unwrap();
    transaction(&mut writer, 1, 0);
    let mut reader = trail.reader().unwrap();
    let (limit, start) = (Duration::from_secs(600), Instant::now());
    reader.wait(limit).unwrap();
    transaction(&mut writer, 2, 0);
    reader.wait(limit).unwrap();
    assert!(start.elapsed() < limit);
}

#[test]
fn a_single_file_without_its_end_is_awaited_only_while_its_writer_lives() {
    let trail = Fixture::new();
    let writer = Writer::create_file(Arc::new(LocalDisk), &trail.prefix, "test").unwrap();
    let mut reader =
        Reader::open(Arc::new(LocalDisk), Location::File(trail.prefix.clone()), 0).unwrap().unwrap();
    assert!(reader.read().unwrap().is_none());
    drop(writer);
    assert!(matches!(reader.read(), Err(Error::Unfinished { .. })));
}

/// `samples/format-1` is what users have on disk. It never changes.
#[test]
fn the_sample_of_format_1_reads_whole() {
    let rows: Vec<_> = every_kind_of_value().into_iter().map(|value| row(1, value)).collect();
    let position = Position { major: 1 << 40, minor: 2 };
    let mut records = vec![Record::Table(table()), Record::Begin { position, time: 1_352_246_400_000_000 }];
    records.push(Record::Load { table: 7 });
    records.extend(rows.iter().map(|after| Record::Insert { table: 7, after }));
    records.extend([
        Record::Update { table: 7, before: &rows[0], after: &rows[1] },
        Record::Delete { table: 7, before: &rows[0] },
        Record::Truncate { table: 7 },
        Record::Reload { table: 7 },
        Record::Commit { position, restart: b"restart" },
        Record::End,
    ]);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/format-1");
    let mut reader = Reader::open(Arc::new(LocalDisk), Location::File(path), 0).unwrap().unwrap();
    assert_eq!(reader.header().source, "sample");
    for expected in records {
        assert_eq!(reader.read().unwrap().unwrap().0, expected);
    }
}

#[test]
fn every_kind_of_value_survives_its_cell() {
    for value in every_kind_of_value() {
        let row = row(0, value);
        let mut cells = Cells::new(&row);
        assert_eq!((cells.value(), cells.value(), cells.is_empty()), (Ok(Value::Int(0)), Ok(value), true));
    }
}

fn as_text(value: Value<'_>) -> Vec<u8> {
    let mut text = Vec::new();
    value.write_text(&mut text);
    text
}

#[test]
fn text_that_is_no_such_value_is_refused() {
    for bad in ["2023-02-29", "2012-13-01", "0000-01-01", "2012-1-1", "2012-11-07x", ""] {
        assert_eq!(text::date(bad.as_bytes()), None, "{bad}");
    }
    for bad in ["", "-", "1.", ".5", "1e3", "1.2.3", " 1", "-NaN"] {
        assert_eq!(text::decimal(bad.as_bytes()), None, "{bad}");
    }
    assert_eq!(text::timestamp(b"2012-11-07 10:00:00.1234567891"), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn numbers_survive_cells_and_text(number: i64, shift in 0..64, scale in 0..=18_u8) {
        let decimal = Value::Decimal { units: number >> shift, scale };
        let (row, digits) = (row(number >> shift, decimal), as_text(decimal));
        let mut cells = Cells::new(&row);
        prop_assert_eq!((cells.value(), cells.value()), (Ok(Value::Int(number >> shift)), Ok(decimal)));
        prop_assert_eq!(text::decimal(&digits), Some(decimal));
    }

    #[test]
    fn moments_survive_text(days in -2_500_000..9_000_000_i64, nanos in 0..calendar::NANOS_PER_DAY, offset in -57_600..57_600) {
        let date = Date::from_days(days);
        prop_assert_eq!(date.to_days(), Some(days));
        let moment = Value::TimestampTz { date, nanos, offset };
        prop_assert_eq!(text::timestamp(&as_text(moment)), Some(moment));
    }

    #[test]
    fn intervals_survive_text(months: i32, days: i32, total: i64) {
        let span = Interval { months, days, seconds: total / 1_000_000, nanos: (total % 1_000_000) as i32 * 1000 };
        prop_assert_eq!(text::interval(&as_text(Value::Interval(span))), Some(Value::Interval(span)));
    }

    #[test]
    fn arbitrary_bytes_decode_to_no_more_than_they_hold(bytes: Vec<u8>) {
        let mut cells = Cells::new(&bytes);
        let values = std::iter::from_fn(|| cells.value().ok()).map(as_text).count();
        let mut input = bytes.as_slice();
        let records = std::iter::from_fn(|| Record::decode(&mut input).ok()).count();
        prop_assert!(values.max(records) <= bytes.len());
    }
}
