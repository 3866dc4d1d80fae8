//! A session: statements, their replies, and the settings under which all our SQL is written.

use db::{Error, Result, RowSink};

use super::packets::Packets;
use super::vigil::{self, Session};
use super::{Config, Reader, from_server, garbled, login, lost, number};

/// The server refuses what it would otherwise cut or guess, keeps the zeros and odd dates that another MySQL
/// may hold, and reads double quotes as the standard does. Instants are in UTC.
const SETTINGS: &str = "
    SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, completion_type = 0, lock_wait_timeout = 60,
        sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
        sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615,
        sql_quote_show_create = 1, sql_notes = 1, wait_timeout = 2147483, net_write_timeout = 2147483, net_read_timeout = 3600";

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;
const IN_TRANSACTION: u64 = 1;
const MORE_RESULTS: u64 = 8;
/// Well under any server's `max_allowed_packet`.
const LOAD_PACKET: usize = 128 << 10;
/// One look could fall between the server's reply and its arrival.
const DOUBTS_TO_GIVE_UP: u32 = 2;

pub struct Connection {
    pub packets: Packets,
    pub config: Config,
    pub is_mariadb: bool,
    pub version: String,
    /// The longest statement that the server takes.
    pub most_bytes: usize,
    /// Whether it allows LOAD DATA LOCAL.
    pub takes_loads: bool,
    session: Option<Session>,
    status: u64,
    /// Whether a reply has been left unread, so that nothing more can be asked.
    is_busy: bool,
}

/// What one statement did. NULL is an empty string.
#[derive(Default)]
pub struct Reply {
    pub count: u64,
    pub rows: Vec<Vec<String>>,
}

/// A statement that the server has parsed, and the descriptions of its result's columns.
pub struct Prepared {
    id: [u8; 4],
    pub columns: Vec<Vec<u8>>,
}

impl Connection {
    pub fn open(config: &Config) -> Result<Connection> {
        let mut connection = Connection::open_unwatched(config)?;
        let [version, most_bytes, takes_loads] =
            connection.query_one("SELECT VERSION(), @@max_allowed_packet, @@local_infile + 0")?;
        (connection.is_mariadb, connection.most_bytes) = (version.contains("MariaDB"), number(&most_bytes)?);
        (connection.version, connection.takes_loads) = (version, takes_loads == "1");
        let (oldest, own) = match connection.is_mariadb {
            true => ([10, 5, 2], "max_statement_time = 0"),
            false => ([8, 0, 17], "max_execution_time = 0, information_schema_stats_expiry = 0"),
        };
        if !connection.is_at_least(oldest) {
            return Err(Error::fatal(format!("the server's version is {}", connection.version))
                .with_hint("Trailgate needs MySQL 8.0.17, MariaDB 10.5.2, or later"));
        }
        connection.run(&format!("SET {own}"))?;
        connection.session = vigil::own_session(&mut connection)?;
        vigil::end_orphans(&mut connection).map(|()| connection)
    }

    pub(super) fn open_unwatched(config: &Config) -> Result<Connection> {
        let mut connection = Connection {
            packets: login::log_in(config)?,
            config: config.clone(),
            is_mariadb: false,
            version: String::new(),
            most_bytes: usize::MAX,
            takes_loads: false,
            session: None,
            status: 0,
            is_busy: false,
        };
        connection.run(SETTINGS).map(|_| connection)
    }

    pub fn is_at_least(&self, version: [u32; 3]) -> bool {
        self.version.split(['.', '-']).take(3).map(|part| part.parse().unwrap_or(0)).ge(version)
    }

    pub fn is_in_transaction(&self) -> bool {
        self.status & IN_TRANSACTION != 0
    }

    /// Sends a command that has a reply.
    pub fn command(&mut self, command: u8, body: &[u8]) -> Result {
        if body.len() + 1 >= self.most_bytes {
            let (length, most) = (body.len(), self.most_bytes);
            return Err(Error::fatal(format!(
                "a statement of {length} bytes is over the server's limit of {most}"
            ))
            .with_hint("have the DBA run SET GLOBAL max_allowed_packet = 1073741824, and start again"));
        }
        if std::mem::replace(&mut self.is_busy, true) {
            return Err(lost("a reply was cut short"));
        }
        self.packets.command(command, body)
    }

    /// The next message of a reply, however long the server works on it.
    #[inline]
    fn receive(&mut self) -> Result<&[u8]> {
        let mut doubts = 0;
        while !self.packets.has_message() {
            let is_alive = self.packets.wait()?
                || self.session.as_ref().is_some_and(|session| vigil::is_at_work(&self.config, session));
            doubts = if is_alive { 0 } else { doubts + 1 };
            if doubts == DOUBTS_TO_GIVE_UP {
                return Err(lost("the network has gone silent"));
            }
        }
        match self.packets.take() {
            [0xff, error @ ..] => {
                self.is_busy = false;
                Err(from_server(error))
            }
            message => Ok(message),
        }
    }

    /// Passes on messages up to the one that ends a list of them.
    #[inline]
    fn each(&mut self, sink: RowSink<'_>) -> Result {
        loop {
            match *self.receive()? {
                [0xfe, _, _, low, high] => {
                    self.status = u16::from_le_bytes([low, high]).into();
                    return Ok(());
                }
                ref message => sink(message)?,
            }
        }
    }

    /// Reads one statement's reply, and returns how many rows it changed or found to change.
    fn reply(&mut self, sink: RowSink<'_>) -> Result<u64> {
        let [0, outcome @ ..] = self.receive()? else {
            return self.each(&mut |_column| Ok(())).and_then(|()| self.each(sink)).map(|()| 0);
        };
        let mut outcome = Reader(outcome);
        let (count, _last_id, status) = (outcome.packed(), outcome.packed(), outcome.little(2));
        self.status = status.ok_or_else(garbled)?;
        count.ok_or_else(garbled)
    }

    /// Runs statements in one round trip, up to the first that fails.
    pub fn batch(&mut self, sql: &[u8]) -> Result<Vec<Reply>> {
        self.command(QUERY, sql)?;
        let mut replies = Vec::new();
        while self.is_busy {
            let mut rows = Vec::new();
            let count =
                self.reply(&mut |row| texts(Reader(row)).map(|row| rows.push(row)).ok_or_else(garbled))?;
            replies.push(Reply { count, rows });
            self.is_busy = self.status & MORE_RESULTS != 0;
        }
        Ok(replies)
    }

    /// Runs a LOAD DATA LOCAL on the pieces that `fill` makes, up to an empty one. No file is read, whichever the
    /// server names. Returns how many rows were stored, unless there was a warning.
    pub fn load(&mut self, sql: &str, fill: &mut dyn FnMut(&mut Vec<u8>) -> Result) -> Result<Option<u64>> {
        self.command(QUERY, sql.as_bytes())?;
        let [0xfb, ..] = self.receive()? else { return Err(garbled()) };
        let mut piece = Vec::new();
        let filled = loop {
            piece.clear();
            match fill(&mut piece) {
                Ok(()) if !piece.is_empty() => {
                    piece.chunks(LOAD_PACKET).try_for_each(|part| self.packets.send(part))?
                }
                outcome => break outcome,
            }
        };
        self.packets.send(&[])?;
        let [0, outcome @ ..] = self.receive()? else { return Err(garbled()) };
        let mut outcome = Reader(outcome);
        let (count, _last_id, _status, warnings) =
            (outcome.packed(), outcome.packed(), outcome.little(2), outcome.little(2));
        self.is_busy = false;
        filled.map(|()| count.filter(|_| warnings == Some(0)))
    }

    /// Returns the reply to the last of the statements.
    pub fn run(&mut self, sql: &str) -> Result<Reply> {
        self.batch(sql.as_bytes())?.pop().ok_or_else(garbled)
    }

    /// The first columns of each row.
    pub fn query<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>> {
        let first = |mut row: Vec<String>| {
            row.truncate(N);
            row.try_into().map_err(|_| garbled())
        };
        self.run(sql)?.rows.into_iter().map(first).collect()
    }

    pub fn query_one<const N: usize>(&mut self, sql: &str) -> Result<[String; N]> {
        self.query(sql)?.pop().ok_or_else(garbled)
    }

    /// A global setting, if this server has it.
    pub fn setting(&mut self, name: &str) -> Result<Option<String>> {
        let sql = format!("SHOW GLOBAL VARIABLES LIKE {}", super::literal(name));
        Ok(self.query(&sql)?.pop().map(|[_, value]| value))
    }

    /// The server takes one statement here, and checks the user's right to run it.
    pub fn prepare(&mut self, sql: &[u8]) -> Result<Prepared> {
        self.command(PREPARE, sql)?;
        let mut head = Reader(self.receive()?);
        let (_, id, width, parameters) = (head.byte(), head.little(4), head.little(2), head.little(2));
        let mut prepared =
            Prepared { id: (id.ok_or_else(garbled)? as u32).to_le_bytes(), columns: Vec::new() };
        if parameters != Some(0) {
            self.each(&mut |_| Ok(()))?;
        }
        if width != Some(0) {
            self.each(&mut |column| {
                prepared.columns.push(column.into());
                Ok(())
            })?;
        }
        self.is_busy = false;
        Ok(prepared)
    }

    /// Runs a statement, and passes on the descriptions of its columns as they are now.
    pub fn execute(&mut self, prepared: &Prepared, columns: RowSink<'_>) -> Result {
        self.command(EXECUTE, &[&prepared.id[..], &[0, 1, 0, 0, 0]].concat())?;
        if let [0, ..] = self.receive()? {
            self.is_busy = false;
            return Err(Error::fatal("the query returns no rows").with_hint("write a SELECT"));
        }
        self.each(columns)
    }

    /// Passes on the rows of what [`Self::execute`] began, in the binary form, which alone has every digit of a FLOAT.
    pub fn fetch(&mut self, sink: RowSink<'_>) -> Result {
        self.each(sink).map(|()| self.is_busy = false)
    }

    pub fn close(&mut self, prepared: Prepared) -> Result {
        if self.is_busy { Ok(()) } else { self.packets.command(CLOSE, &prepared.id) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_ended = !self.is_busy && self.packets.command(QUIT, &[]).is_ok();
        if let Some(session) = self.session.take().filter(|_| !is_ended) {
            vigil::orphan(&self.config, session);
        }
    }
}

fn texts(mut row: Reader<'_>) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    while let Some(&first) = row.0.first() {
        let text = if first == 0xfb { row.take(1).map(|_| &[][..]) } else { row.counted() };
        texts.push(String::from_utf8_lossy(text?).into());
    }
    Some(texts)
}
