//! What a PostgreSQL server sends: real sessions are recorded, and played back changed.

use std::fs;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use db::{CaptureSpec, Database as _, Result};
use db_postgres::Postgres;
use trail::{Cells, Record, TableName};

use super::trails::{CHANGES, INSERTS, TABLES};
use super::{Case, fuzz, mutate};
use crate::faults::relay::Relay;
use crate::harness::{Database, Engine, SERVER};
use crate::server::PASSWORD;

type Message = (u8, Vec<u8>);
/// Does its work on a database, and calls back once that may be changed.
type Session = fn(&Postgres, &dyn Fn()) -> Result;

fn tables() -> Vec<TableName> {
    vec![TableName::new("public", "a"), TableName::new("public", "b")]
}

/// Whatever is passed on must be whole values.
fn width(row: &[u8]) -> usize {
    let mut cells = Cells::new(row);
    std::iter::from_fn(|| (!cells.is_empty()).then(|| cells.value().unwrap().to_string())).count()
}

/// Ends at the truncation, which is the last change.
fn stream(database: &Postgres, write: &dyn Fn()) -> Result {
    let spec = CaptureSpec { name: "fuzz".into(), tables: tables(), ..CaptureSpec::default() };
    let (mut capture, mut is_done, mut widths) =
        (database.source()?.capture(&spec, None)?, false, Vec::new());
    write();
    while !is_done {
        capture.poll(&mut |record| {
            is_done |= matches!(record, Record::Truncate { .. });
            if let Record::Table(table) = record {
                widths.push((table.id, table.columns.len()));
            }
            for row in record.images().into_iter().filter(|row| !row.is_empty()) {
                assert!(widths.contains(&(record.table().unwrap(), width(row))));
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn copy(database: &Postgres, _: &dyn Fn()) -> Result {
    let mut snapshot = database.source()?.snapshot(false)?;
    tables().iter().try_for_each(|name| {
        let (table, _) = snapshot.open(name)?;
        snapshot.read(&table, None, &mut |row| {
            assert_eq!(width(row), table.columns.len());
            Ok(())
        })
    })
}

fn record(directory: &Path, before: &str, session: Session) {
    let (source, relay) =
        (Database::with(Engine::Postgres, &[TABLES, before].concat()), Relay::to(SERVER.port));
    let database =
        Postgres::new(&(relay.reroute(&source.url) + "?sslmode=disable"), None, Some(PASSWORD)).unwrap();
    let tape =
        relay.record(|| session(&database, &|| drop(source.sql(&[INSERTS, CHANGES].concat()))).unwrap());
    fs::write(directory.join("input"), serde_json::to_vec(&tape).unwrap()).unwrap();
}

/// Less the exchange of the password, which cannot be played again.
fn messages(mut bytes: &[u8]) -> Vec<Message> {
    let next = || {
        let [tag, length @ ..] = *bytes.split_off(..5)?.first_chunk::<5>()?;
        Some((tag, bytes.split_off(..u32::from_be_bytes(length) as usize - 4)?.to_vec()))
    };
    std::iter::from_fn(next).filter(|(tag, body)| *tag != b'R' || body == &[0; 4]).collect()
}

fn spelled(messages: &[Message]) -> Vec<u8> {
    let spell = |(tag, body): &Message| [&[*tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat();
    messages.iter().flat_map(spell).collect()
}

/// The server says all that it has to at once, whatever it is asked, and then hangs up.
fn play(directory: PathBuf, session: Session) -> Case {
    let tape: Vec<Vec<u8>> = serde_json::from_slice(&fs::read(directory.join("input")).unwrap()).unwrap();
    let tape: Vec<_> = tape.iter().map(|bytes| messages(bytes)).collect();
    let (listener, replies) =
        (UnixListener::bind(directory.join(".s.PGSQL.1")).unwrap(), Arc::<Mutex<Vec<Vec<u8>>>>::default());
    let waiting = Arc::clone(&replies);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let reply = waiting.lock().unwrap().pop().unwrap_or_default();
            std::thread::spawn(move || {
                client.write_all(&reply).and_then(|()| client.shutdown(Shutdown::Write))?;
                std::io::copy(&mut client, &mut std::io::sink())
            });
        }
    });
    Box::new(move |rng| {
        let (mut tape, words) =
            (tape.clone(), ["NaN", "infinity", "-", ".", " BC", "\\x", "P", "T", "t", "u", "n"]);
        let has_data = |messages: &Vec<Message>| messages.iter().any(|(tag, _)| *tag == b'd');
        let (victim, manner) = (rng.usize(..tape.len()), rng.u8(..8));
        let victim = if manner > 1 { tape.iter().position(has_data).unwrap() } else { victim };
        let messages = &mut tape[victim];
        let mut rest =
            messages.split_off(messages.iter().position(|(tag, _)| *tag == b'd' && manner > 1).unwrap_or(0));
        mutate::one_of(rng, &mut rest, |rng, (_, body)| mutate::bytes(rng, body, &words));
        messages.extend(rest);
        let mut bytes: Vec<_> = tape.iter().map(|messages| spelled(messages)).collect();
        if manner == 0 {
            mutate::bytes(rng, &mut bytes[victim], &words);
        }
        *replies.lock().unwrap() = bytes.into_iter().rev().collect();
        // A new name, or it would first ask after the last case's lost sessions.
        let url = format!("postgresql://app@/d{}?host={}&port=1", rng.u64(..), directory.display());
        session(&Postgres::new(&url, None, None).unwrap(), &|| {}).is_ok()
    })
}

#[test]
fn any_pgoutput_stream_is_decoded_or_refused() {
    let set_up = |directory: &Path| record(directory, "", stream);
    fuzz("postgres::any_pgoutput_stream_is_decoded_or_refused", 1500, set_up, |directory| {
        play(directory, stream)
    });
}

#[test]
fn any_copy_is_decoded_or_refused() {
    let set_up = |directory: &Path| record(directory, INSERTS, copy);
    fuzz("postgres::any_copy_is_decoded_or_refused", 1500, set_up, |directory| play(directory, copy));
}
