//! The greeting, TLS, and the two ways of proving a password that servers use by default.

use aws_lc_rs::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use aws_lc_rs::rsa::{OAEP_SHA1_MGF1SHA1, OaepPublicEncryptingKey, PublicEncryptingKey};
use db::{Error, Result};
use db_link::SslMode;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use super::packets::Packets;
use super::{Config, Reader, from_server, garbled};

/// Long passwords, counts of rows found, long flags, a database, LOAD DATA LOCAL, protocol 4.1, transactions, a counted proof,
/// several statements, several results, and plugins.
const CAPABILITIES: u32 =
    0x1 | 0x2 | 0x4 | 0x8 | 0x80 | 0x200 | 0x2000 | 0x8000 | 0x1_0000 | 0x2_0000 | 0x8_0000;
const TLS: u32 = 0x800;
const UTF8MB4: u8 = 45;
const NATIVE: &[u8] = b"mysql_native_password";
const CACHING: &[u8] = b"caching_sha2_password";

struct Greeting {
    capabilities: u32,
    salt: Vec<u8>,
    plugin: Vec<u8>,
}

fn greeting(mut packet: Reader<'_>) -> Option<Greeting> {
    packet.byte().filter(|&protocol| protocol == 10)?;
    let (_version, _session) = (packet.terminated()?, packet.take(4)?);
    let (salt, _, low) = (packet.take(8)?, packet.byte()?, packet.little(2)?);
    let (_status, high, _reserved) = (packet.take(3)?, packet.little(2)?, packet.take(11)?);
    let salt = [salt, packet.terminated()?].concat();
    Some(Greeting { capabilities: (high << 16 | low) as u32, salt, plugin: packet.terminated()?.into() })
}

pub fn log_in(config: &Config) -> Result<Packets> {
    let mut packets = Packets::connect(config)?;
    let Greeting { capabilities, mut salt, plugin } = match packets.receive()? {
        [0xff, error @ ..] => return Err(from_server(error)),
        packet => greeting(Reader(packet)).ok_or_else(garbled)?,
    };
    let wants_tls = config.ssl_mode != SslMode::Disable && !packets.is_private();
    let uses_tls = wants_tls && capabilities & TLS != 0;
    if wants_tls && !uses_tls && config.ssl_mode != SslMode::Prefer {
        return Err(
            Error::fatal("the server does not offer TLS").with_hint("turn it on there, or lower sslmode")
        );
    }
    let flags = if uses_tls { CAPABILITIES | TLS } else { CAPABILITIES };
    let head = [&flags.to_le_bytes()[..], &(1_u32 << 30).to_le_bytes(), &[UTF8MB4], &[0; 23]].concat();
    if uses_tls {
        packets.send(&head)?;
        packets = packets.encrypted(config)?;
    }
    let password = config.password.as_deref().unwrap_or_default().as_bytes();
    let plugin = if plugin == CACHING { CACHING } else { NATIVE };
    let first = proof(plugin, password, &salt)?;
    let (user, database) = (config.user.as_bytes(), config.database.as_bytes());
    packets.send(&[&head, user, &[0, first.len() as u8], &first, database, &[0], plugin, &[0]].concat())?;
    loop {
        let (is_private, terminated) = (packets.is_private(), [password, &[0]].concat());
        let reply = match packets.receive()? {
            [0, ..] => return Ok(packets),
            [0xff, error @ ..] => return Err(from_server(error)),
            [0xfe, switch @ ..] => {
                let mut switch = Reader(switch);
                let plugin = switch.terminated().ok_or_else(garbled)?;
                salt = switch.0.iter().copied().take(20).collect();
                proof(plugin, password, &salt)?
            }
            // The server's cache knows the password; or it does not, and wants the password itself.
            [1, 3] => continue,
            [1, 4] if is_private => terminated,
            [1, 4] => vec![2],
            [1, key @ ..] => sealed(&masked(&terminated, &salt), key).ok_or_else(garbled)?,
            _ => return Err(garbled()),
        };
        packets.send(&reply)?;
    }
}

fn masked(bytes: &[u8], mask: &[u8]) -> Vec<u8> {
    bytes.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}

fn proof(plugin: &[u8], password: &[u8], salt: &[u8]) -> Result<Vec<u8>> {
    let algorithm = match plugin {
        NATIVE => &SHA1_FOR_LEGACY_USE_ONLY,
        CACHING => &SHA256,
        _ => {
            let plugin = String::from_utf8_lossy(plugin);
            return Err(Error::fatal(format!(
                "the server asks for a login by {plugin}, which Trailgate lacks"
            ))
            .with_hint("check the user's name, and give it mysql_native_password or caching_sha2_password"));
        }
    };
    let hash = |bytes: &[u8]| digest::digest(algorithm, bytes).as_ref().to_vec();
    let (once, twice) = (hash(password), hash(&hash(password)));
    let salted = if plugin == NATIVE { [salt, &twice] } else { [&twice, salt] };
    Ok(if password.is_empty() { Vec::new() } else { masked(&once, &hash(&salted.concat())) })
}

/// Encrypts with the server's RSA key.
fn sealed(secret: &[u8], pem: &[u8]) -> Option<Vec<u8>> {
    let key = PublicEncryptingKey::from_der(&SubjectPublicKeyInfoDer::from_pem_slice(pem).ok()?).ok()?;
    let key = OaepPublicEncryptingKey::new(key).ok()?;
    let mut sealed = vec![0; key.ciphertext_size()];
    key.encrypt(&OAEP_SHA1_MGF1SHA1, secret, &mut sealed, None).ok().map(|sealed| sealed.to_vec())
}
