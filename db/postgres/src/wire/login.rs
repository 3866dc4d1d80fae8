//! Reaching a server, proving who we are, and fixing the session's settings.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use db::{Class, Error, Result};
use home::lock;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::frontend;
use socket2::{SockRef, TcpKeepalive};

use super::config::{Config, SslMode};
use super::connection::{Connection, Stream, unsendable};
use super::errors::{from_server, garbled, lost};
use super::tls;
use super::vigil::{self, OWN_SESSION, Vigil};

/// How values are spelled, and when statements are cut short, must not depend on how the server, the
/// database or the role is set up. Settings in the start-up packet override all three.
const SESSION: &[(&str, &str)] = &[
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "iso_8601"),
    ("TimeZone", "UTC"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("xmloption", "content"),
    ("array_nulls", "on"),
    ("standard_conforming_strings", "on"),
    ("quote_all_identifiers", "off"),
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("wal_sender_timeout", "5min"),
    // If we vanish, the server lets go of our locks within two minutes, and not two hours.
    ("tcp_keepalives_idle", "30"),
    ("tcp_keepalives_interval", "10"),
    ("default_transaction_isolation", "read committed"),
    ("client_min_messages", "error"),
    // Makes row security an error, where it would silently shorten a read.
    ("row_security", "off"),
    ("jit", "off"),
];

/// A commit that the server could still lose must not count as applied: its trail file or load would go.
const DURABLE_COMMITS: &str = "SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Settings that older servers would refuse, with the major version that brought each.
const NEWER: &[(u32, &str)] = &[(14, "idle_session_timeout = 0"), (17, "transaction_timeout = 0")];

impl Connection {
    pub fn open(config: &Config) -> Result<Connection> {
        let mut connection = Connection::start(config, None)?.watched(config)?;
        vigil::end_orphans(&mut connection, config).map(|()| connection)
    }

    /// A connection on which any reply that takes longer than the login may is a failure.
    pub(super) fn open_unwatched(config: &Config) -> Result<Connection> {
        Connection::start(config, None)
    }

    fn watched(mut self, config: &Config) -> Result<Connection> {
        let session =
            self.command(&format!("{DURABLE_COMMITS}; {OWN_SESSION}"))?.pop().ok_or_else(garbled)?;
        self.vigil = Some(Vigil::new(config, session));
        Ok(self)
    }

    /// A connection that takes replication commands, and SQL only through [`Connection::command`].
    pub fn open_for_replication(config: &Config) -> Result<Connection> {
        Connection::start(config, Some(("replication", "database")))?.watched(config)
    }

    fn start(config: &Config, extra: Option<(&str, &str)>) -> Result<Connection> {
        let place = format!(
            "cannot connect to {}:{}/{} as {}",
            config.host, config.port, config.database, config.user
        );
        let attempt = || {
            let mut connection = Connection::new(reach(config)?);
            connection.set_read_timeout(Some(config.timeout))?;
            lock(&connection.stream).socket().set_write_timeout(Some(config.timeout)).map_err(lost)?;
            let mut settings = vec![("user", config.user.as_str()), ("database", &config.database)];
            settings.push(("application_name", config.setting("application_name").unwrap_or("trailgate")));
            settings.extend(
                config.setting("options").map(|options| ("options", options)).into_iter().chain(extra),
            );
            frontend::startup_message(settings.iter().chain(SESSION).copied(), &mut connection.output)
                .map_err(unsendable)?;
            connection.authenticate(config)?;
            let newer = NEWER.iter().filter(|(since, _)| connection.major_version() >= *since);
            let newer: String = newer.map(|(_, setting)| format!("; SET {setting}")).collect();
            connection.command::<0>(&format!("SET search_path = ''{newer}"))?;
            Ok(connection)
        };
        attempt().map_err(|error: Error| error.at(place))
    }

    fn authenticate(&mut self, config: &Config) -> Result {
        let missing = || {
            Error::fatal("the server asks for a password")
                .with_hint("set PGPASSWORD, or add it to ~/.pgpass, which only its owner may be able to read")
        };
        let password = || config.password.as_deref().map(str::as_bytes).ok_or_else(missing);
        let unbound = || Error::fatal("channel_binding=require needs TLS and a SCRAM login");
        let (mut scram, mut is_proven) = (None::<sasl::ScramSha256>, false);
        loop {
            self.flush()?;
            let mut reply = BytesMut::new();
            let hash = match &*lock(&self.stream) {
                Stream::Tls(stream) if config.requires_channel_binding => tls::end_point_hash(stream),
                _ => None,
            };
            let (tag, mut body) = self.receive()?;
            let request = match tag {
                b'R' => body.try_get_i32().map_err(|_| garbled())?,
                b'E' => return Err(from_server(body)),
                b'K' => continue,
                b'Z' if is_proven || !config.requires_channel_binding => return Ok(()),
                _ => return Err(garbled()),
            };
            match (request, &mut scram) {
                (0, Some(_)) if !is_proven => return Err(garbled()),
                (0 | 3 | 5 | 10, None)
                    if config.requires_channel_binding && (request != 10 || hash.is_none()) =>
                {
                    return Err(unbound());
                }
                (0, _) => Ok(()),
                (3, None) => frontend::password_message(password()?, &mut reply),
                (5, None) => {
                    let hashed = md5_hash(
                        config.user.as_bytes(),
                        password()?,
                        body.try_into().map_err(|_| garbled())?,
                    );
                    frontend::password_message(hashed.as_bytes(), &mut reply)
                }
                (10, None) => {
                    let (mechanism, binding) = match hash {
                        Some(hash) => {
                            (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
                        }
                        None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
                    };
                    let exchange = scram.insert(sasl::ScramSha256::new(password()?, binding));
                    frontend::sasl_initial_response(mechanism, exchange.message(), &mut reply)
                }
                (11, Some(exchange)) => exchange
                    .update(body)
                    .and_then(|()| frontend::sasl_response(exchange.message(), &mut reply)),
                (12, Some(exchange)) => exchange.finish(body).map(|()| is_proven = true),
                _ => {
                    return Err(Error::fatal(
                        "the server asks for a login method other than a password or a certificate",
                    ));
                }
            }
            .map_err(|error| Error::fatal(format!("the login failed: {error}")))?;
            self.output.extend_from_slice(&reply);
        }
    }
}

fn reach(config: &Config) -> Result<Stream> {
    let unreachable = |error: io::Error| {
        Error::new(Class::Retry, error.to_string())
            .with_hint("check the host and port, and that the server is running")
    };
    if config.host.starts_with('/') {
        return UnixStream::connect(format!("{}/.s.PGSQL.{}", config.host, config.port))
            .map(Stream::Unix)
            .map_err(unreachable);
    }
    let mut socket = dial(config).map_err(unreachable)?;
    if config.ssl_mode == SslMode::Disable {
        return Ok(Stream::Tcp(socket));
    }
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    let asked = socket.write_all(&request).and_then(|()| socket.read_exact(&mut answer));
    asked.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => lost("the server closed it"),
        _ => lost(error),
    })?;
    match &answer {
        b"S" => Ok(Stream::Tls(Box::new(tls::handshake(config, socket)?))),
        b"N" if config.ssl_mode == SslMode::Prefer => Ok(Stream::Tcp(socket)),
        b"N" => Err(Error::fatal("the server does not offer TLS")
            .with_hint("turn on its `ssl` setting, or relax sslmode")),
        _ => Err(garbled()),
    }
}

fn dial(config: &Config) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in (config.host.as_str(), config.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, config.timeout));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(config.timeout))?;
    let probes =
        TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10));
    SockRef::from(&socket).set_tcp_keepalive(&probes)?;
    Ok(socket)
}
