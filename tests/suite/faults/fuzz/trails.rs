//! Trail files, with bad checksums or with sound ones over bad content, through all that reads them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use home::Home;
use trail::{Cells, LocalDisk, Location, Reader, Record, Writer};

use super::{fuzz, mutate};
use crate::faults::memory::Memory;
use crate::faults::{extract_settings, process_in, replicat_settings};
use crate::harness::Engine::Postgres;
use crate::harness::{Copy, Database};

pub const TABLES: &str = "
    CREATE TABLE a (id int PRIMARY KEY, b bool, f float4, n numeric, p numeric(7,2), t varchar(9), y bytea, u uuid);
    CREATE TABLE b (d date, tm time, ts timestamp(3), tz timestamptz, iv interval, j json, g float8, c char(3));
    ALTER TABLE b REPLICA IDENTITY FULL;";
pub const INSERTS: &str = "
    INSERT INTO a VALUES (1, true, 0.5, 12345678901234567890123.5, 1.25, 'żółć', '\\x00ff', gen_random_uuid()), (2, false, 'NaN', -7, NULL, '', '', NULL);
    INSERT INTO b VALUES ('2012-11-07', '10:00:00.5', '2012-11-07 10:00', 'infinity', '1 year -2 days 3 s', '{}', 1e300, 'a'),
                         ('0044-03-15 BC', '24:00', NULL, '2024-03-31 02:30+02', '0', NULL, -0.0, NULL);";
pub const CHANGES: &str = "
    BEGIN; UPDATE a SET id = id + 10, n = n / 3; UPDATE b SET g = 2; DELETE FROM a WHERE id = 12; COMMIT;
    DELETE FROM b WHERE c = 'a'; TRUNCATE a, b;";
const DDL: &str = "
    ALTER TABLE a ADD z numeric(5, 1) DEFAULT 7; INSERT INTO a (id) VALUES (5);
    CREATE TABLE c (id int PRIMARY KEY, v text); INSERT INTO c VALUES (1, 'new');";
const KINDS: &str = "bool int float32 float64 decimal text bytes date time timestamp timestamp_tz interval uuid other full changed key id";
const PREAMBLE_BYTES: usize = 20;

/// Leaves a real trail's file as `input`, and the URL of a target for it as `url`.
fn set_up(directory: &Path) -> Database {
    let copy = Copy::new(Postgres, Postgres, TABLES);
    copy.capture("DDL INCLUDE MAPPED\nTABLE *;").exits(0);
    copy.source.sql(&[INSERTS, CHANGES, DDL].concat());
    copy.capture("DDL INCLUDE MAPPED\nTABLE *;").exits(0);
    fs::copy(copy.home.path("dirdat/ea000000001"), directory.join("input")).unwrap();
    fs::write(directory.join("url"), &copy.target.url).unwrap();
    copy.target
}

fn frame(payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_le_bytes();
    [&length, &crc32fast::hash(&[&length, payload].concat()).to_le_bytes(), payload].concat()
}

/// Leaves it well formed, and perhaps of its kind, but with any value.
fn replace_cell(rng: &mut Rng, cell: &mut Vec<u8>) {
    let tag = if rng.bool() { cell[0] } else { rng.u8(..0x39) };
    let byte = |_| [0, 0, 1, 0x7f, 0x80, 0xff, 0xff, b'-', b'.', b'9', rng.u8(..)][rng.usize(..11)];
    let bytes: Vec<u8> = [tag].into_iter().chain((0..128).map(byte)).collect();
    if let Ok(new) = Cells::new(&bytes).cell() {
        *cell = new.to_vec();
    }
}

pub fn mutate_record(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let (original, words): (_, Vec<_>) = (bytes.clone(), KINDS.split(' ').collect());
    let mut changed = |row: &[u8]| {
        let mut cells: Vec<_> = Cells::new(row).map(<[u8]>::to_vec).collect();
        match rng.u8(..4) {
            _ if cells.is_empty() => {}
            0 => {}
            1 => mutate::one_of(rng, &mut cells, |rng, cell| mutate::bytes(rng, cell, &[])),
            _ => mutate::one_of(rng, &mut cells, replace_cell),
        }
        cells.concat()
    };
    let Ok(record) = Record::decode(&mut &original[..]) else { return };
    let [before, after] = &record.images().map(&mut changed);
    let record = match record {
        _ if rng.u8(..8) == 0 => return mutate::bytes(rng, bytes, &words),
        Record::Insert { table, .. } => Record::Insert { table, after },
        Record::Update { table, .. } => Record::Update { table, before, after },
        Record::Delete { table, .. } => Record::Delete { table, before },
        Record::Table(table) => {
            let mut json = serde_json::to_value(&*table).unwrap();
            mutate::json(rng, &mut json, &words);
            Record::Table(serde_json::from_value(json).map_or(table, Arc::new))
        }
        Record::Notice(notice) => {
            let mut json = serde_json::to_value(&*notice).unwrap();
            mutate::json(rng, &mut json, &words);
            Record::Notice(serde_json::from_value(json).map_or(notice, Arc::new))
        }
        Record::Begin { position, .. } if rng.bool() => {
            Record::Begin { position, time: rng.i64(..) >> rng.u8(..12) }
        }
        _ => return mutate::bytes(rng, bytes, &words),
    };
    bytes.clear();
    record.encode(bytes);
}

struct Trial {
    directory: PathBuf,
    preamble: Vec<u8>,
    header: serde_json::Value,
    records: Vec<Vec<u8>>,
    url: String,
}

impl Trial {
    fn new(directory: PathBuf) -> Trial {
        let (path, mut records) = (directory.join("input"), Vec::new());
        let mut reader = Reader::open(Arc::new(LocalDisk), Location::File(path.clone()), 0).unwrap().unwrap();
        let header = serde_json::to_value(trail::Header { sequence: 0, ..reader.header().clone() }).unwrap();
        let sound = fs::read(path).unwrap();
        while let Ok(Some((_, span))) = reader.read_span() {
            records.push(sound[span.start.offset as usize..span.end.offset as usize].to_vec());
        }
        let url = fs::read_to_string(directory.join("url")).unwrap();
        Trial { directory, preamble: sound[..PREAMBLE_BYTES].into(), header, records, url }
    }

    fn file(&self, rng: &mut Rng) -> Vec<u8> {
        let (mut header, mut records, manner) = (self.header.clone(), self.records.clone(), rng.u8(..10));
        match manner {
            0 => {}
            1 => mutate::json(rng, &mut header, &[]),
            _ => (0..rng.usize(1..3)).for_each(|_| mutate::one_of(rng, &mut records, mutate_record)),
        }
        if rng.u8(..8) == 0 {
            // As a killed extract leaves it.
            records.truncate(rng.usize(..=records.len()));
        }
        let frames = records.chunks(rng.usize(1..30)).flat_map(|records| frame(&records.concat()));
        let mut file =
            [self.preamble.clone(), frame(header.to_string().as_bytes()), frames.collect()].concat();
        if manner == 0 {
            mutate::bytes(rng, &mut file, &[]);
        }
        file
    }

    fn apply(&self, rng: &mut Rng, home: &Home) -> db::Result {
        let rules =
            ["", "HANDLECOLLISIONS", "REPERROR (DEFAULT, DISCARD)", "INSERTMISSINGUPDATES"][rng.usize(..4)];
        let mapping = ["", ", FILTER (1 = 1), COLMAP (USEDEFAULTS)"][rng.usize(..2)];
        let apply = |schema: &str, target: &dyn db::Database| {
            let text = format!(
                "REPLICAT r\nTARGETDB t\nEXTTRAIL ea\nEND RUNTIME\nGETTRUNCATES\nDDL INCLUDE MAPPED\n{rules}\nMAP public.*, TARGET {schema}.*{mapping};"
            );
            replicat::run(&replicat_settings(&text), target, &process_in(home.clone()))
        };
        if rng.u8(..8) > 0 {
            let tables =
                ["a (id INTEGER PRIMARY KEY, b, f, n, p, t, y, u)", "b (d, tm, ts, tz, iv, j, g, c)"];
            return apply("main", &Memory::new(tables.map(|table| format!("CREATE TABLE {table}"))));
        }
        let postgres = db_postgres::Postgres::new(&self.url, None, None).unwrap();
        let mut target = db::Database::target(&postgres, &Default::default()).unwrap();
        let afresh = "DROP SCHEMA IF EXISTS public, trailgate CASCADE; CREATE SCHEMA public; SET search_path = public;";
        target.execute(&format!("DO $$ BEGIN {afresh} {TABLES} END $$")).unwrap();
        apply("public", &postgres)
    }

    /// Each reader may refuse the file.
    fn run(&self, rng: &mut Rng) -> bool {
        let root = tempfile::tempdir_in(&self.directory).unwrap();
        let (home, prefix) = (Home::new(root.path()), root.path().join("ea"));
        fs::write(root.path().join("ea000000000"), self.file(rng)).unwrap();
        let mut dump = logdump::Logdump::new(home.clone(), Default::default(), rng.bool());
        if dump.open(&prefix).is_ok() {
            drop((dump.count(), dump.check(), dump.next(u64::MAX)));
        }
        let (format, columns) =
            [("FORMATASCII", ""), ("", ", COLSEXCEPT (b), TOKENS (k = 1)"), ("", "")][rng.usize(..3)];
        let pump = format!(
            "EXTRACT p\nEXTTRAILSOURCE ea\n{format}\nEXTTRAIL out\nEND RUNTIME\nTABLE public.a{columns};\nTABLE public.b;"
        );
        drop(extract::run(&extract_settings(&pump), &|_| unreachable!(), &process_in(home.clone())));
        let applied = self.apply(rng, &home);
        let source = self.header["source"].as_str().unwrap();
        drop(
            Writer::open_trail(Arc::new(LocalDisk), &prefix, source, 1).and_then(|mut writer| writer.start()),
        );
        applied.is_ok()
    }
}

#[test]
fn any_trail_is_read_or_refused_by_logdump_pump_and_replicat() {
    fuzz("trails::any_trail_is_read_or_refused_by_logdump_pump_and_replicat", 400, set_up, |directory| {
        let trial = Trial::new(directory);
        Box::new(move |rng| trial.run(rng))
    });
}
