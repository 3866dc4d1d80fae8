//! Tells a server that is at work from a connection that has gone silent, and ends what a lost connection
//! leaves behind.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use db::{Class, Result};
use home::lock;

use super::{Config, Connection, code};

/// A session's id, and the client's address and port as the server sees them, since ids start again with it.
pub type Session = [String; 2];

/// A session as the server lists it.
pub struct Listed {
    pub id: String,
    pub user: String,
    pub host: String,
    pub database: String,
    pub command: String,
    pub seconds: u64,
    pub state: String,
}

/// MySQL's `information_schema.PROCESSLIST` fails while any session runs a statement that has an emoji.
pub fn sessions(connection: &mut Connection) -> Result<Vec<Listed>> {
    let listed = |[id, user, host, database, command, seconds, state]: [String; 7]| Listed {
        id,
        user,
        host,
        database,
        command,
        seconds: seconds.parse().unwrap_or(0),
        state,
    };
    Ok(connection.query("SHOW PROCESSLIST")?.into_iter().map(listed).collect())
}

pub fn own_session(connection: &mut Connection) -> Result<Option<Session>> {
    let [id] = connection.query_one("SELECT CONNECTION_ID()")?;
    Ok(sessions(connection)?.into_iter().find(|session| session.id == id).map(|own| [own.id, own.host]))
}

/// The sessions whose connections were lost, by URL. The server may not know, and keep their locks.
static ORPHANS: Mutex<Vec<(String, Session)>> = Mutex::new(Vec::new());

/// What the session is doing, and how far it has got.
fn activity(connection: &mut Connection, [id, host]: &Session) -> Result<Option<[String; 2]>> {
    let found = sessions(connection)?.into_iter().find(|session| session.id == *id && session.host == *host);
    Ok(found.map(|session| [session.command, session.state]))
}

/// Asks on a second connection whether the session has work of its own to explain its silence.
pub fn is_at_work(config: &Config, session: &Session) -> bool {
    match Connection::open_unwatched(config).and_then(|mut second| activity(&mut second, session)) {
        Ok(Some([_, state])) if state.contains("lock") => {
            db::held_up("a lock that another session holds", config.timeout + Duration::from_secs(2));
            true
        }
        Ok(Some([command, state])) => {
            command != "Sleep" && !["Writing to net", "Sending to client"].contains(&state.as_str())
        }
        Ok(None) => false,
        // A server that turns us away is there, at least.
        Err(error) => error.class() != Class::Retry || error.code().is_some(),
    }
}

pub fn orphan(config: &Config, session: Session) {
    lock(&ORPHANS).push((config.url(), session));
}

/// Returns once they are gone, so that a commit that one had on the way has happened or never will.
pub fn end_orphans(connection: &mut Connection) -> Result {
    let (url, began) = (connection.config.url(), Instant::now());
    let orphans: Vec<_> = lock(&ORPHANS).iter().filter(|(of, _)| *of == url).cloned().collect();
    for orphan in orphans {
        while activity(connection, &orphan.1)?.is_some() && began.elapsed() < connection.config.timeout {
            match connection.run(&format!("KILL {}", super::number::<u64>(&orphan.1[0])?)) {
                Err(error) if !error.has_code(code::NO_SUCH_SESSION) => return Err(error),
                _ => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        lock(&ORPHANS).retain(|other| *other != orphan);
    }
    Ok(())
}
