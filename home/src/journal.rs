//! Adding to a report or the event log on a disk that may be full.
//!
//! Neither is a reason to stop replicating, but what they say during such an outage is what its operator
//! wants to read. So text waits in memory for the next write that succeeds, and any that is lost is counted.

use std::io::{self, Write};

use crate::{Level, counted};

const MOST_WAITING_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Journal {
    waiting: Vec<u8>,
    lost: u64,
    cause: String,
}

impl Journal {
    /// Writes what is waiting, and then `text`.
    pub fn add(&mut self, file: io::Result<impl Write>, text: &str) {
        let outcome = file.and_then(|mut file| self.drain(&mut file).map(|()| file));
        if outcome.is_ok() && self.lost > 0 {
            let lost = counted(std::mem::take(&mut self.lost), "message");
            let notice = Level::Warning.stamp(&format!("{lost} could not be written here: {}\n", self.cause));
            self.waiting.extend(notice.bytes());
        }
        if outcome.is_ok() || (self.lost == 0 && self.waiting.len() + text.len() <= MOST_WAITING_BYTES) {
            self.waiting.extend(text.bytes());
        } else {
            self.lost += 1;
        }
        if let Err(error) = outcome.and_then(|mut file| self.drain(&mut file)) {
            self.cause = error.to_string();
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.waiting.is_empty() || self.lost > 0
    }

    fn drain(&mut self, file: &mut impl Write) -> io::Result<()> {
        while !self.waiting.is_empty() {
            match file.write(&self.waiting) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(bytes) => drop(self.waiting.drain(..bytes)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_waits_for_room_and_what_is_lost_is_counted() {
        let (mut journal, mut room, mut file) = (Journal::default(), [0; 4], Vec::new());
        journal.add(Ok(&mut room[..]), "first\n");
        let long = "x".repeat(MOST_WAITING_BYTES);
        for text in ["second\n", &long, "after the gap\n"] {
            journal.add(Ok(&mut [][..]), text);
        }
        journal.add(Ok(&mut file), "last\n");
        let text = String::from_utf8([&room, &file[..]].concat()).unwrap();
        let lines: Vec<_> = text.lines().collect();
        assert_eq!([lines[0], lines[1], lines[3]], ["first", "second", "last"]);
        assert!(lines[2].contains("2 messages could not be written") && !journal.is_behind(), "{text}");
    }
}
