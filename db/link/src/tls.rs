//! TLS, with as much checking of the server as `sslmode` asks for.

use std::fmt::Display;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use db::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme, StreamOwned,
};

use crate::SslMode;

pub type TlsStream = StreamOwned<ClientConnection, TcpStream>;

pub struct Tls<'a> {
    pub host: &'a str,
    pub mode: SslMode,
    /// A file of the authorities to trust, or `system`.
    pub roots: Option<PathBuf>,
    /// The client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether the login relies on the server's holding the key of whatever certificate it shows.
    pub binds_channel: bool,
}

fn failed(cause: impl Display) -> Error {
    Error::fatal(format!("TLS failed: {cause}"))
        .with_hint("check sslmode, that sslrootcert names the server's authority, and that the host is as in its certificate")
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| failed(error).at(path.display()))
}

pub fn handshake(
    config: Tls<'_>,
    mut socket: TcpStream,
    lost: fn(std::io::Error) -> Error,
) -> Result<TlsStream> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let system = || Some(rustls_native_certs::load_native_certs().certs);
    let trusted = match config.roots {
        Some(path) if path == Path::new("system") => system(),
        Some(path) => Some(certificates(&path)?),
        None if config.mode == SslMode::VerifyFull => system(),
        None if config.mode == SslMode::VerifyCa => return Err(failed("verify-ca needs sslrootcert")),
        None => None,
    };
    let verifier = Verifier {
        checks_signatures: trusted.is_some() || config.binds_channel,
        checks_name: config.mode == SslMode::VerifyFull,
        trusted,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let client = match config.identity {
        Some((chain, key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| failed(error).at(key.display()))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(failed)?
        }
        None => builder.with_no_client_auth(),
    };
    let name = ServerName::try_from(config.host.to_owned()).map_err(failed)?;
    let mut session = ClientConnection::new(Arc::new(client), name).map_err(failed)?;
    session.complete_io(&mut socket).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => failed(error),
        _ => lost(error),
    })?;
    Ok(StreamOwned::new(session, socket))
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
