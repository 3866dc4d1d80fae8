//! The port of a manager that the test has started, as a stranger and as a paired sender.

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use fastrand::Rng;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value as Json, json};
use trail::{BeforeImage, Column, DataType, Position, Record, TableDef, TableName, Value};

use super::trails::mutate_record;
use super::{Case, MEMORY_LIMIT, fuzz, mutate};
use crate::harness::{Home, Running};
use crate::server::free_port;

const RECORDS: u8 = 0x80;
const WORDS: [&str; 9] =
    ["Sync", "Rollback", "RollOver", "Trail", "SqlLoader", "Bcp", "dirdat/", ".mark", "\0"];

/// It must outlive every case unharmed.
struct Manager(Running, #[expect(dead_code, reason = "its directory must last")] Home);

impl Drop for Manager {
    fn drop(&mut self) {
        let complaints: Vec<_> = self
            .0
            .text()
            .split("\nthread ")
            .skip(1)
            .take(3)
            .map(|rest| rest.lines().take(2).collect::<String>())
            .collect();
        if std::thread::panicking() {
            return eprintln!("the manager: {:?} {complaints:?}", self.0.child.try_wait());
        }
        assert_eq!(complaints, [""; 0]);
        self.0.assert_alive();
    }
}

fn set_up(directory: &Path) -> Manager {
    let (home, port) = (Home::new(), free_port());
    home.parameters("mgr", &format!("PORT {port}"));
    let token = home.ggsci("ADD PEER origin").text.lines().last().unwrap().to_owned();
    let secret: Vec<_> =
        (0..32).map(|index| u8::from_str_radix(&token[68 + 2 * index..][..2], 16).unwrap()).collect();
    let certificate =
        home::Vault::open(&home::Home::new(home.path(""))).unwrap().identity.unwrap().certificate;
    let data = directory.join("dirdat");
    fs::create_dir(&data).and_then(|()| std::os::unix::fs::symlink(&data, home.path("dirdat"))).unwrap();
    fs::write(directory.join("door"), json!([port, secret, certificate]).to_string()).unwrap();
    let mut command = Command::new("prlimit");
    command
        .arg(MEMORY_LIMIT)
        .arg(home.command("manager", &[]).get_program())
        .arg("--home")
        .arg(home.path(""));
    let mut manager = Running::start(&mut command);
    manager.wait_for("listening on");
    Manager(manager, home)
}

fn records() -> Vec<Vec<u8>> {
    let column = |(id, data_type)| Column {
        id,
        name: format!("c{id}"),
        data_type,
        native: String::new(),
        nullable: true,
        storage: trail::Storage::Plain,
    };
    let columns =
        (1..).zip([DataType::DECIMAL, DataType::TEXT, DataType::TimestampTz { digits: 6 }]).map(column);
    let table = TableDef::of_columns(TableName::new("s", "t"), columns.collect());
    let (mut after, position) = (Vec::new(), Position::new(1));
    let values = [
        trail::text::decimal(b"1.5"),
        Some(Value::Text(b"a")),
        trail::text::timestamp(b"2012-11-07 10:00:00+02"),
    ];
    values.iter().for_each(|value| value.unwrap().encode(&mut after));
    let records = [
        Record::Table(Arc::new(TableDef { key: vec![0], before_image: BeforeImage::Full, ..table })),
        Record::Begin { position, time: 0 },
        Record::Load { table: 0 },
        Record::Insert { table: 0, after: &after },
        Record::Commit { position, restart: &[] },
        Record::End,
    ];
    let encoded = |record: &Record<'_>| {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        bytes
    };
    records.iter().map(encoded).collect()
}

/// All that a sender says after its greeting, with one thing wrong.
fn transfer(rng: &mut Rng) -> Vec<u8> {
    let plain = json!({"Plain": {"delimiter": 44, "has_names": true, "has_header_fields": true, "has_column_headers": true,
        "has_transactions": true, "has_quotes": true, "has_placeholders": false, "null_is_empty": false, "time_chars": 19}});
    let (format, is_load) =
        ([json!("Trail"), plain, json!("SqlLoader"), json!("Bcp")][rng.usize(..4)].clone(), rng.bool());
    let (files, load) = match is_load || format.as_str().is_some_and(|name| name != "Trail") {
        true => (json!({"Single": {"path": "dirdat/f"}}), json!([{"schema": "s", "table": "t"}])),
        false => (json!({"Trail": {"prefix": "dirdat/t", "megabytes": 1}}), Json::Null),
    };
    let destination = json!({"files": files, "format": format, "source": "fuzz", "load": load});
    let (mut open, mut records, manner) =
        (json!({"Open": {"group": "e", "destination": destination, "task": null}}), records(), rng.u8(..6));
    match manner {
        0 | 1 => mutate::json(rng, &mut open, &WORDS),
        2 | 3 => mutate::one_of(rng, &mut records, mutate_record),
        _ => {}
    }
    let mut messages = vec![(b'J', open.to_string().into_bytes())];
    messages.extend(records.chunks(rng.usize(1..7)).map(|records| (RECORDS, records.concat())));
    messages.push((b'J', br#""Sync""#.into()));
    if manner == 4 {
        mutate::one_of(rng, &mut messages, |rng, (kind, payload)| match rng.u8(..4) {
            0 => *kind = RECORDS | rng.u8(..4),
            1 => (*kind, *payload) = (b'J', json!(WORDS[rng.usize(..3)]).to_string().into()),
            // As an LZ4 block of literals alone.
            2 if (15..270).contains(&payload.len()) => {
                (*kind, *payload) =
                    (RECORDS | 2, [&[0xf0, (payload.len() - 15) as u8], &payload[..]].concat());
                mutate::bytes(rng, payload, &[]);
            }
            _ => mutate::bytes(rng, payload, &WORDS),
        });
    }
    let spell = |(kind, payload): &(u8, Vec<u8>)| {
        [&[*kind][..], &(payload.len() as u32).to_le_bytes(), payload].concat()
    };
    let mut bytes = messages.iter().flat_map(spell).collect();
    if manner == 5 {
        mutate::bytes(rng, &mut bytes, &WORDS);
    }
    bytes
}

fn prepare(directory: PathBuf) -> Case {
    let (port, secret, certificate): (u16, Vec<u8>, Vec<u8>) =
        serde_json::from_slice(&fs::read(directory.join("door")).unwrap()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.into()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    Box::new(move |rng| {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let session = ClientConnection::new(Arc::clone(&config), "trailgate".try_into().unwrap()).unwrap();
        let (mut stream, mut answer) = (StreamOwned::new(session, socket), Vec::new());
        let mut greeting = [&b"TRAILGATE NET 1\n"[..], &secret].concat();
        // The manager may hang up at any point, and must once we have.
        match rng.u8(..10) {
            0 => {
                let mut hello = Vec::new();
                stream.conn.write_tls(&mut hello).unwrap();
                mutate::bytes(rng, &mut hello, &[]);
                drop(stream.sock.write_all(&hello));
            }
            manner => {
                if manner == 1 {
                    mutate::bytes(rng, &mut greeting, &[]);
                }
                drop(stream.write_all(&[greeting, transfer(rng)].concat()).and_then(|()| stream.flush()));
            }
        }
        drop((stream.sock.shutdown(Shutdown::Write), stream.read_to_end(&mut answer)));
        drop(std::io::copy(&mut stream.sock, &mut std::io::sink()));
        for path in fs::read_dir(directory.join("dirdat")).unwrap().map(|entry| entry.unwrap().path()) {
            drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
        }
        String::from_utf8_lossy(&answer).contains("Synced")
    })
}

#[test]
fn the_manager_serves_on_whatever_reaches_its_port() {
    fuzz("port::the_manager_serves_on_whatever_reaches_its_port", 600, set_up, prepare);
}
