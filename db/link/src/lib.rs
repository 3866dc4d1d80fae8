//! What the drivers that speak a server's own protocol share: the form of their URLs, and TLS.
//!
//! Messages never quote a URL: a mistyped one may hold its password anywhere.

mod tls;

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use tls::{Tls, TlsStream, handshake};

pub type Settings = BTreeMap<&'static str, String>;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub fn of(settings: &Settings) -> Result<SslMode, &'static str> {
        let trusts_system = settings.get("sslrootcert").is_some_and(|root| root == "system");
        Ok(match settings.get("sslmode").map(String::as_str) {
            None if trusts_system => SslMode::VerifyFull,
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") => SslMode::Prefer,
            Some("require") => SslMode::Require,
            Some("verify-ca") => SslMode::VerifyCa,
            Some("verify-full") => SslMode::VerifyFull,
            Some(_) => {
                return Err("sslmode is disable, allow, prefer, require, verify-ca or verify-full");
            }
        })
    }
}

/// The `user`, `password`, `host`, `port` and `dbname` that a URL gives, and those of `names` that follow its `?`.
pub fn settings(url: &str, names: &[&'static str]) -> Result<Settings, String> {
    let rest = url.split_once("://").ok_or("it lacks ://")?.1;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (address, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let mut pairs =
        vec![("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let known = pair
            .split_once('=')
            .and_then(|(name, value)| Some((*names.iter().find(|known| **known == name)?, value)));
        pairs.push(known.ok_or_else(|| format!("after the ? it can set only {}", names.join(", ")))?);
    }
    let decoded = |value| percent_decode_str(value).decode_utf8().map_err(|_| "a %XX is not UTF-8");
    pairs
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| Ok((name, decoded(value)?.into())))
        .collect()
}

/// The URL that [`settings`] reads these from.
pub fn url(scheme: &str, user: &str, (host, port): (&str, u16), database: &str, others: &Settings) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED);
    let host = if host.contains(':') { format!("[{host}]") } else { escaped(host).to_string() };
    let query = db::sql::joined(others.iter().map(|(name, value)| format!("{name}={}", escaped(value))), "&");
    let url = format!("{scheme}://{}@{host}:{port}/{}?{query}", escaped(user), escaped(database));
    url.trim_end_matches('?').to_owned()
}
