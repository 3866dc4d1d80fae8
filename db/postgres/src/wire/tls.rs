//! TLS with libpq's files, and channel binding.

use std::net::TcpStream;

use aws_lc_rs::digest;
use db::Result;
pub use db_link::TlsStream;

use super::config::Config;
use super::errors::lost;

pub fn handshake(config: &Config, socket: TcpStream) -> Result<TlsStream> {
    let tls = db_link::Tls {
        host: &config.host,
        mode: config.ssl_mode,
        roots: config.file("sslrootcert", ".postgresql/root.crt"),
        identity: config
            .file("sslcert", ".postgresql/postgresql.crt")
            .zip(config.file("sslkey", ".postgresql/postgresql.key")),
        binds_channel: config.requires_channel_binding,
    };
    db_link::handshake(tls, socket, lost)
}

/// The hash of the server's certificate that ties a SCRAM login to this connection (RFC 5929).
pub fn end_point_hash(stream: &TlsStream) -> Option<Vec<u8>> {
    const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01";
    const ECDSA: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03";
    let certificate = stream.conn.peer_certificates()?.first()?;
    // It is the hash that signed the certificate. A wrong guess fails the login, which is safe.
    let names =
        |family: &[u8], hash: u8| memchr::memmem::find(certificate, &[family, &[hash]].concat()).is_some();
    let algorithm = match (names(RSA, 12) || names(ECDSA, 3), names(RSA, 13) || names(ECDSA, 4)) {
        (true, _) => &digest::SHA384,
        (_, true) => &digest::SHA512,
        _ => &digest::SHA256,
    };
    Some(digest::digest(algorithm, certificate).as_ref().to_vec())
}
