//! The log as the server sends it to a replica: whole events, their checksums verified, each with its place.

use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::time::Duration;

use db::{Class, Error, Result};

use super::{COPY_AFRESH, Log, Place, malformed};
use crate::wire::{Config, Connection, Reader, code, from_server, garbled, lost};

pub mod kind {
    pub const QUERY: u8 = 2;
    pub const ROTATE: u8 = 4;
    pub const FORMAT: u8 = 15;
    pub const COMMIT: u8 = 16;
    pub const LOAD: u8 = 18;
    pub const TABLE_MAP: u8 = 19;
    pub const INCIDENT: u8 = 26;
    pub const GTID: u8 = 33;
    pub const NO_GTID: u8 = 34;
    pub const XA_PREPARE: u8 = 38;
    pub const PAYLOAD: u8 = 40;
    pub const TAGGED_GTID: u8 = 42;
    pub const MARIADB_GTID: u8 = 162;
    pub const COMPRESSED_QUERY: u8 = 165;
    pub const HEARTBEATS: [u8; 2] = [27, 41];
    /// These change no row: a shutdown, the context of a statement that follows, notes, and lists of GTIDs.
    pub const INERT: [u8; 16] = [3, 5, 9, 11, 13, 14, 17, 28, 29, 35, 36, 37, 160, 161, 163, 164];
}

const DUMP: u8 = 0x12;
const HEADER_BYTES: usize = 19;
const ARTIFICIAL: u64 = 0x20;
/// A request to catch up or to stop is noticed only between waits.
const IDLE_WAIT: Duration = Duration::from_millis(20);
const GREETING: &str = "
    SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4,
        @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000";

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub kind: u8,
    /// Seconds since 1970.
    pub time: u32,
    pub server: u32,
    pub body: &'a [u8],
    pub start: Place,
    pub end: Place,
}

/// Follows the events' places and checksums.
struct Cursor {
    place: Place,
    has_checksums: bool,
}

pub struct Stream {
    connection: Connection,
    cursor: Cursor,
    silence: Duration,
}

impl Cursor {
    fn read<'a>(&mut self, mut bytes: &'a [u8]) -> Result<Event<'a>> {
        let mut header = Reader(bytes);
        let [time, kind, server, length, end, flags] =
            [4, 1, 4, 4, 4, 2].map(|width| header.little(width).unwrap_or(0));
        let kind = kind as u8;
        if length != bytes.len() as u64 || bytes.len() < HEADER_BYTES {
            return Err(malformed());
        }
        // A file's first event says whether they all have checksums, and has room for one either way.
        if kind == kind::FORMAT {
            self.has_checksums = bytes[bytes.len() - 5] == 1;
        }
        if self.has_checksums {
            let (content, sum) = bytes.split_last_chunk().ok_or_else(malformed)?;
            if crc32fast::hash(content) != u32::from_le_bytes(*sum) {
                let (file, offset) = (self.place.file(), self.place.offset());
                return Err(Error::fatal(format!(
                    "the event after offset {offset} of log file {file} fails its checksum"
                ))
                .with_hint(format!(
                    "start again; if it fails there again, the file is damaged, so {COPY_AFRESH}"
                )));
            }
            bytes = content;
        }
        let body = bytes.get(HEADER_BYTES..).ok_or_else(malformed)?;
        let mut start = self.place;
        if kind == kind::ROTATE {
            let (offset, name) = body.split_first_chunk().ok_or_else(malformed)?;
            self.place = Place::new(&String::from_utf8_lossy(name), u64::from_le_bytes(*offset))?;
            if !(start.file()..=start.file() + 1).contains(&self.place.file()) {
                let (from, to) = (start.file(), self.place.file());
                return Err(Error::fatal(format!(
                    "the log goes from file {from} to file {to}, so changes would be lost"
                ))
                .with_hint(COPY_AFRESH));
            }
        } else if end != 0 && flags & ARTIFICIAL == 0 && !kind::HEARTBEATS.contains(&kind) {
            self.place = self.place.advanced_to(end as u32);
            start = Place(self.place.0.saturating_sub(length));
        } else if !matches!(kind, kind::FORMAT | 27 | 41 | 163 | 164) && flags & ARTIFICIAL == 0 {
            // Inside a transaction, MariaDB 11.4 leaves the place out.
            self.place.0 += length;
        }
        Ok(Event { kind, time: time as u32, server: server as u32, body, start, end: self.place })
    }
}

impl Stream {
    pub fn open(config: &Config, log: &Log, from: Place) -> Result<Stream> {
        let offset = u32::try_from(from.offset()).map_err(|_| {
            Error::new(Class::Retry, "the log's file is over 4 GB, and is about to be closed")
        })?;
        let mut connection = Connection::open(config)?;
        connection.run(GREETING)?;
        // The server hangs up on a reader when another comes with its number.
        let replica = RandomState::new().hash_one(from.0) as u32 | 1 << 31;
        let file = log.file_name(from);
        connection.command(
            DUMP,
            &[&offset.to_le_bytes()[..], &[0, 0], &replica.to_le_bytes(), file.as_bytes()].concat(),
        )?;
        connection.packets.set_patience(IDLE_WAIT)?;
        Ok(Stream {
            connection,
            cursor: Cursor { place: from, has_checksums: true },
            silence: Duration::ZERO,
        })
    }

    pub fn has_event(&self) -> bool {
        self.connection.packets.has_message()
    }

    /// Waits a moment for more. An idle server sends a heartbeat every second.
    pub fn wait(&mut self) -> Result {
        self.silence =
            if self.connection.packets.wait()? { Duration::ZERO } else { self.silence + IDLE_WAIT };
        match self.silence > 2 * self.connection.config.timeout {
            true => Err(lost("the network has gone silent")),
            false => Ok(()),
        }
    }

    /// The event that [`Self::has_event`] has found.
    pub fn take(&mut self) -> Result<Event<'_>> {
        match self.connection.packets.take() {
            [0, event @ ..] => self.cursor.read(event),
            [0xfe, ..] => Err(lost("the server is shutting down")),
            [0xff, error @ ..] => Err(match from_server(error) {
                error if error.has_code(code::LOG_UNREADABLE) => error
                    .at("the server cannot send its log, so changes would be lost")
                    .with_hint(COPY_AFRESH),
                error if code::is_denial(&error) => {
                    error.with_hint("`trailgate check` prints the grants that are needed")
                }
                error => error,
            }),
            _ => Err(garbled()),
        }
    }
}

/// Passes on the events of one of MySQL's compressed transactions, inflating one at a time.
pub fn unpack(payload: Event<'_>, sink: &mut dyn FnMut(Event<'_>) -> Result) -> Result {
    let (mut fields, mut method, mut left) = (Reader(payload.body), 0, None);
    while let field @ 1.. = fields.packed().ok_or_else(malformed)? {
        let value = fields.counted().and_then(|value| Reader(value).packed()).ok_or_else(malformed)?;
        match field {
            2 => method = value,
            3 => left = Some(value),
            _ => {}
        }
    }
    let mut events: Box<dyn Read> = match method {
        0 => Box::new(ruzstd::decoding::StreamingDecoder::new(fields.0).map_err(|_| malformed())?),
        255 => Box::new(fields.0),
        _ => {
            return Err(Error::fatal(format!("a transaction is compressed by unknown method {method}"))
                .with_hint(COPY_AFRESH));
        }
    };
    let (mut left, mut header, mut body) =
        (left.unwrap_or(fields.0.len() as u64), [0; HEADER_BYTES], Vec::new());
    while left > 0 {
        events.read_exact(&mut header).map_err(|_| malformed())?;
        let length =
            Reader(&header[9..]).little(4).filter(|length| (HEADER_BYTES as u64..=left).contains(length));
        let length = length.ok_or_else(malformed)?;
        // A length is believed only as far as the bytes bear it out.
        body.clear();
        let (wanted, events) = (length - HEADER_BYTES as u64, events.by_ref());
        events
            .take(wanted)
            .read_to_end(&mut body)
            .ok()
            .filter(|&read| read as u64 == wanted)
            .ok_or_else(malformed)?;
        left -= length;
        sink(Event { kind: header[4], body: &body, ..payload })?;
    }
    Ok(())
}

/// Inflates the tail of one of MariaDB's compressed events.
pub fn inflate(mut packed: Reader<'_>) -> Option<Vec<u8>> {
    let head = packed.byte().filter(|head| head & 0xf8 == 0x80)?;
    let length = packed.big((head & 7).into())? as usize;
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed.0, length)
        .ok()
        .filter(|bytes| bytes.len() == length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(kind: u8, end: u32, body: &[u8]) -> Vec<u8> {
        let length = (HEADER_BYTES + body.len() + 4) as u32;
        let content =
            [&[1, 0, 0, 0, kind, 1, 0, 0, 0][..], &length.to_le_bytes(), &end.to_le_bytes(), &[0, 0], body]
                .concat();
        [&content[..], &crc32fast::hash(&content).to_le_bytes()].concat()
    }

    fn at(offset: u64) -> Cursor {
        Cursor { place: Place::new("log.000007", offset).unwrap(), has_checksums: true }
    }

    #[test]
    fn places_go_on_rising_where_a_files_offsets_wrap_at_4_gb() {
        let mut cursor = at((1 << 32) - 50);
        let ends =
            [u32::MAX - 16, 16, 49].map(|end| cursor.read(&event(kind::COMMIT, end, &[0; 10])).unwrap().end);
        assert_eq!(ends.map(Place::offset), [(1 << 32) - 17, (1 << 32) + 16, (1 << 32) + 49]);
        let next = cursor.read(&event(kind::ROTATE, 90, b"\x04\0\0\0\0\0\0\0log.000008")).unwrap().end;
        assert!(next > ends[2] && (next.file(), next.offset()) == (8, 4));
    }

    #[test]
    fn an_event_with_any_bit_changed_is_refused() {
        let sound = event(kind::QUERY, 140, b"some statement");
        for bit in 0..sound.len() * 8 {
            let mut bent = sound.clone();
            bent[bit / 8] ^= 1 << (bit % 8);
            assert!(at(100).read(&bent).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_file_that_is_missing_from_the_log_is_a_gap() {
        let rotation = event(kind::ROTATE, 90, b"\x04\0\0\0\0\0\0\0log.000009");
        assert!(at(50).read(&rotation).err().unwrap().to_string().contains("from file 7 to file 9"));
    }
}
