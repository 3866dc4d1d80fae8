//! TLS, with as much checking of the server as `sslmode` asks for.

use std::fmt::Display;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::digest;
use db::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme, StreamOwned,
};

use super::config::{Config, SslMode};
use super::errors::lost;

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

fn failed(cause: impl Display) -> Error {
    Error::fatal(format!("TLS failed: {cause}"))
        .with_hint("check sslmode, that sslrootcert names the server's authority, and that the host is as in its certificate")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| failed(error).at(path.display()))
}

pub fn handshake(config: &Config, mut socket: TcpStream) -> Result<TlsStream> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let system = || Some(rustls_native_certs::load_native_certs().certs);
    let trusted = match config.file("sslrootcert", ".postgresql/root.crt") {
        Some(path) if path == Path::new("system") => system(),
        Some(path) => Some(certificates(&path)?),
        None if config.ssl_mode == SslMode::VerifyFull => system(),
        None if config.ssl_mode == SslMode::VerifyCa => return Err(failed("verify-ca needs sslrootcert")),
        None => None,
    };
    let verifier = Verifier {
        checks_signatures: trusted.is_some() || config.requires_channel_binding,
        checks_name: config.ssl_mode == SslMode::VerifyFull,
        trusted,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let identity = config
        .file("sslcert", ".postgresql/postgresql.crt")
        .zip(config.file("sslkey", ".postgresql/postgresql.key"));
    let client = match identity {
        Some((chain, key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| failed(error).at(key.display()))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(failed)?
        }
        None => builder.with_no_client_auth(),
    };
    let name = ServerName::try_from(config.host.clone()).map_err(failed)?;
    let mut session = ClientConnection::new(Arc::new(client), name).map_err(failed)?;
    session.complete_io(&mut socket).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => failed(error),
        _ => lost(error),
    })?;
    Ok(StreamOwned::new(session, socket))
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

#[derive(Debug)]
struct Verifier {
    /// Without these, any certificate will do, as `prefer` and `require` specify.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    /// A signature proves nothing of an unchecked certificate, and checking it would turn away the
    /// X.509 version 1 certificates that many servers have.
    checks_signatures: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let certificate = ParsedCertificate::try_from(presented)?;
        // A self-signed certificate is its own root.
        if !trusted.iter().any(|root| root == presented) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &certificate,
                &roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            rustls::client::verify_server_name(&certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        match self.checks_signatures {
            true => verify_tls12_signature(message, signer, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        match self.checks_signatures {
            true => verify_tls13_signature(message, signer, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
