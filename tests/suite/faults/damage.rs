//! Files with a flipped bit, or cut short. More on trails is in the `trail` crate's own tests.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use trail::{Event, LocalDisk, Location, Reader, Record, Writer};

use super::TABLE;
use crate::harness::Copy;
use crate::harness::Engine::{Postgres, Sqlite};

fn with_flip<T>(path: &Path, bit: usize, look: impl FnOnce() -> T) -> T {
    let sound = fs::read(path).unwrap();
    let mut bytes = sound.clone();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(path, bytes).unwrap();
    let seen = look();
    fs::write(path, sound).unwrap();
    seen
}

#[test]
fn a_flipped_bit_in_any_checkpoint_file_is_detected_and_named() {
    let copy = Copy::new(Sqlite, Sqlite, TABLE);
    let (home, source) = (&copy.home, &copy.source.url);
    home.parameters(
        "ea",
        &format!("EXTRACT ea\nSOURCEDB '{source}'\nEXTTRAIL dirdat/ea\nEND RUNTIME\nTABLE t;"),
    );
    home.ggsci("ADD EXTRACT ea, TRANLOG, BEGIN NOW");
    let capture = || home.run("extract", &home.read("dirprm/ea.prm"));
    let text =
        format!("EXTRACT et\nSOURCEDB '{source}'\nFORMATASCII\nEXTTRAIL dirdat/et\nEND RUNTIME\nTABLE t;");
    capture().exits(0);
    home.run("extract", &text).exits(0);
    let start: &dyn Fn() -> _ = &|| capture().exits(2);
    let files: [(_, &dyn Fn() -> _); 5] = [
        ("dirchk/EA.grp", start),
        ("dirchk/EA.reg", start),
        ("dirchk/EA.sts", &|| home.ggsci("INFO ea")),
        ("dirchk/EA.sta", &|| home.piped("ggsci", "STATS ea")),
        ("dirdat/et.checkpoint", &|| home.run("extract", &text).exits(2)),
    ];
    for (name, meet) in files.into_iter().rev() {
        let (path, scratch) = (home.path(name), tempfile::NamedTempFile::new_in("/dev/shm").unwrap());
        let bits = 8 * fs::copy(&path, &scratch).unwrap() as usize;
        for bit in 0..bits {
            let outcome = with_flip(scratch.path(), bit, || home::fetch::<serde_json::Value>(scratch.path()));
            assert!(matches!(outcome, Err(home::Error::Damaged { .. })), "{name}, bit {bit}");
        }
        with_flip(&path, bits / 2, meet).says(&format!("{name} is damaged"));
    }
    with_flip(&home.path("dirdat/ea.mark"), 3, start).says("ea.mark is damaged").says("remove this file");
    with_flip(&home.path("dirchk/EA.sts"), 3, capture).exits(0);
    home.ggsci("VIEW GGSEVT").says("EA.sts is damaged, and is written afresh");
}

#[test]
fn a_run_that_must_end_does_so_wherever_a_trail_with_a_new_table_breaks_off() {
    let copy = Copy::new(Postgres, Postgres, TABLE);
    copy.target.sql(TABLE);
    for statements in
        ["", "CREATE TABLE n (id int PRIMARY KEY); INSERT INTO n VALUES (1)", "INSERT INTO t VALUES (1, 'a')"]
    {
        copy.source.sql(statements);
        copy.capture("DDL INCLUDE MAPPED\nTABLE *;").exits(0);
    }
    let (disk, whole) = (Arc::new(LocalDisk), Location::Trail(copy.home.path("dirdat/ea")));
    let mut reader = Reader::open(disk.clone(), whole, 0).unwrap().unwrap();
    let mut writer =
        Writer::open_trail(disk, &copy.home.path("part"), &reader.header().source, u64::MAX).unwrap();
    let text = format!(
        "REPLICAT r\nTARGETDB '{}'\nEXTTRAIL part\nEND RUNTIME\nDDL INCLUDE MAPPED\nMAP *, TARGET *;",
        copy.target.url
    );
    let mut snapshots = 0;
    while let Some((record, _)) = reader.read().unwrap() {
        writer.write(&record).and_then(|()| writer.sync()).unwrap();
        let ends_snapshot =
            matches!(&record, Record::Notice(notice) if matches!(notice.event, Event::Reloaded { .. }));
        snapshots += u32::from(ends_snapshot);
        // Within the snapshot's own transaction, and then within the one after it.
        if ends_snapshot || (snapshots > 0 && matches!(record, Record::Insert { .. })) {
            copy.home.run("replicat", &text).exits(0);
        }
    }
    assert_eq!((snapshots, copy.target.rows("n"), copy.target.rows("t")), (1, vec!["1".to_owned()], vec![]));
    copy.home.run("replicat", &text).exits(0);
    copy.assert_same("t");
}
