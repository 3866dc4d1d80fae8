//! The server's errors, classed by their numbers and never by their wording.

use db::{Class, Error, Violation};

pub mod code {
    pub const DUPLICATE: &str = "1062";
    pub const NOT_NULL: &str = "1048";
    pub const NO_SUCH_TABLE: &str = "1146";
    pub const NO_SUCH_SESSION: &str = "1094";
    pub const LOCK_TIMEOUT: &str = "1205";
    pub const LOG_UNREADABLE: &str = "1236";
    pub const DEFINITION_CHANGED: &str = "1412";
    pub const DENIED: [&str; 5] = ["1044", "1045", "1142", "1143", "1227"];

    /// MariaDB has only InnoDB's own number for a foreign key whose name is taken, in the message.
    pub fn is_existing_key(error: &db::Error) -> bool {
        error.has_code("1826") || (error.has_code("1005") && error.to_string().contains("errno: 121"))
    }

    pub fn is_denial(error: &db::Error) -> bool {
        DENIED.iter().any(|code| error.has_code(code))
    }
}

pub fn garbled() -> Error {
    Error::fatal("the server's reply is not what MySQL sends").with_hint("check the host and port")
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(Class::Retry, format!("the connection to MySQL was lost: {cause}"))
        .with_hint("start again once the server is reachable; nothing is lost")
}

/// Reads what follows the first byte of an error packet.
pub fn from_server(body: &[u8]) -> Error {
    let Some((number, rest)) = body.split_first_chunk() else { return garbled() };
    let number = u16::from_le_bytes(*number);
    let (state, text) =
        rest.strip_prefix(b"#").and_then(|rest| rest.split_at_checked(5)).unwrap_or((b"", rest));
    let message = String::from_utf8_lossy(text).into_owned();
    let violation = match number {
        1022 | 1062 | 1586 | 1859 => Some(Violation::Duplicate),
        1216 | 1217 | 1451 | 1452 | 1761 | 1762 => Some(Violation::ForeignKey),
        1048 | 1263 | 1364 => Some(Violation::NotNull),
        1369 | 1526 | 1644 | 3819 => Some(Violation::Check),
        4025 if state == b"23000" => Some(Violation::Check),
        1265 | 1267 | 1270 | 1300 | 1366 | 3854 | 3988 => Some(Violation::BadValue),
        _ => state.starts_with(b"22").then_some(Violation::BadValue),
    };
    let class = match number {
        // A full disk, too many sessions, a shutdown, a lock, a killed session, a broken network.
        1021 | 1114 | 1040 | 1203 | 1053 | 1205 | 1213 | 1020 | 1317 | 1927 | 1412 | 1158..=1161 => {
            Class::Retry
        }
        1180 | 3572 | 4031 => Class::Retry,
        _ => Class::Fatal,
    };
    let hint = match number {
        1045 => Some("correct the user or the password, in the login, the URL or MYSQL_PWD"),
        1049 => Some("correct the name in the URL, or create the database"),
        1044 | 1142 | 1143 | 1227 => Some("`trailgate check` prints the grants that are needed"),
        1205 => Some("another session holds a lock on the table; try again when it is done"),
        1273 => Some("MySQL and MariaDB have different collations; create the table on the target yourself"),
        _ => None,
    };
    // Every language's message quotes the name of a key last, and that of any other constraint first.
    let name = match violation {
        Some(Violation::Duplicate) => message.rsplit('\'').nth(1).and_then(|name| name.rsplit('.').next()),
        Some(Violation::ForeignKey) => {
            message.split("CONSTRAINT ").nth(1).and_then(|rest| rest.split(['`', '"']).nth(1))
        }
        Some(Violation::NotNull | Violation::Check) => message.split(['\'', '`']).nth(1),
        _ => None,
    };
    let error = violation.map_or_else(|| Error::new(class, &message), |kind| Error::refused(kind, &message));
    let error = name.into_iter().fold(error.with_code(number.to_string()), Error::with_constraint);
    hint.into_iter().fold(error, Error::with_hint)
}
