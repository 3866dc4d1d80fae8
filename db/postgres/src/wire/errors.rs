//! The server's errors, classed by their SQLSTATE and never by their wording.

use db::{Class, Error, Violation};

pub mod code {
    pub const INSUFFICIENT_PRIVILEGE: &str = "42501";
    pub const LOGIN_REFUSED: [&str; 2] = ["28000", "28P01"];
    pub const OBJECT_IN_USE: &str = "55006";
    pub const TOO_MANY_CONNECTIONS: &str = "53300";
}

pub fn garbled() -> Error {
    Error::fatal("the server's reply is not what PostgreSQL sends").with_hint("check the host and port")
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(Class::Retry, format!("the connection to PostgreSQL was lost: {cause}"))
        .with_hint("start again once the server is reachable; nothing is lost")
}

/// Reads the body of an ErrorResponse.
pub fn from_server(body: &[u8]) -> Error {
    let field = |tag: u8| {
        body.split(|&byte| byte == 0)
            .find_map(|field| field.strip_prefix(&[tag]))
            .map(String::from_utf8_lossy)
    };
    let code = field(b'C').unwrap_or_default();
    let class = match (code.get(..2).unwrap_or(""), &*code) {
        ("21" | "22" | "23" | "44" | "P0", _) | (_, "428C9" | "54000") => Class::Row,
        // A message that the server could not read would be the same again. Poolers end sessions with this code.
        (_, "08P01") if field(b'V').as_deref() == Some("ERROR") => Class::Fatal,
        ("08" | "40" | "57", _) | (_, "53100" | "53200" | "53300" | "55006" | "55P03") => Class::Retry,
        _ => Class::Fatal,
    };
    let mut message = field(b'M').unwrap_or_default().into_owned();
    // Only a data error's context is worth its length: it names the column.
    for more in field(b'D').into_iter().chain(field(b'W').filter(|_| code.starts_with("22"))) {
        message += &format!(" ({})", more.lines().next().unwrap_or("").trim_end_matches('.'));
    }
    let hint = match &*code {
        "28P01" => {
            Some("correct the user or the password, in the login, the URL, PGPASSWORD or ~/.pgpass".into())
        }
        "28000" => Some("check the user's name, and that pg_hba.conf lets it in from this host".into()),
        "3D000" => Some("correct the name in the URL, or create the database".into()),
        code::INSUFFICIENT_PRIVILEGE => Some("`trailgate check` prints the grants that are needed".into()),
        "55P03" => Some("another session holds a lock on the table; try again when it is done".into()),
        _ => field(b'H'),
    };
    let (violation, named_by) = match &*code {
        "23505" | "23P01" => (Violation::Duplicate, b'n'),
        "23503" | "23001" => (Violation::ForeignKey, b'n'),
        "23502" => (Violation::NotNull, b'c'),
        _ if ["23", "44", "P0"].iter().any(|class| code.starts_with(class)) => (Violation::Check, b'n'),
        _ => (Violation::BadValue, b'n'),
    };
    let error =
        if class == Class::Row { Error::refused(violation, message) } else { Error::new(class, message) };
    let error = field(named_by).into_iter().fold(error.with_code(code), Error::with_constraint);
    match hint {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
