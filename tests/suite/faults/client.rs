//! A session of psql, mariadb or sqlite3 that stays open, as an application's does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::server::psql;

pub struct Client {
    command: Command,
    session: Option<(Child, BufReader<ChildStdout>)>,
}

impl Client {
    pub fn of(url: &str) -> Client {
        let mut command = match url.strip_prefix("sqlite:") {
            Some(path) => {
                let mut sqlite = Command::new("sqlite3");
                sqlite.args(["-bail", "-cmd", ".timeout 180000", path]);
                sqlite
            }
            None if url.starts_with("mysql:") => crate::mysql_server::client(url),
            None => psql(url),
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Client { command, session: None }
    }

    /// Runs statements that print one line. A failure ends the session, and the next call connects again.
    pub fn ask(&mut self, statements: &str) -> Option<String> {
        let (child, replies) = self.session.get_or_insert_with(|| {
            let mut child = self.command.spawn().unwrap();
            let replies = BufReader::new(child.stdout.take().unwrap());
            (child, replies)
        });
        let mut line = String::new();
        let sent = child.stdin.as_ref().unwrap().write_all(format!("{statements}\n").as_bytes());
        if sent.and_then(|()| replies.read_line(&mut line)).is_ok_and(|bytes| bytes > 0) {
            return Some(line.trim_end().replace('\t', "|"));
        }
        self.close();
        None
    }

    /// Runs statements that print nothing, and must succeed.
    #[track_caller]
    pub fn run(&mut self, statements: &str) {
        assert_eq!(
            self.ask(&format!("{statements};\nSELECT 'done';")).as_deref(),
            Some("done"),
            "{statements}"
        );
    }

    fn close(&mut self) {
        if let Some((mut child, _)) = self.session.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close();
    }
}
