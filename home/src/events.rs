//! `ggserr.log`: what happened in a home, one line for each event, from all its processes.

use std::path::PathBuf;

use crate::{Home, append_private, local_time, lock};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Level {
    pub(crate) fn stamp(self, message: &str) -> String {
        let level = match self {
            Level::Info => "INFO",
            Level::Warning => "WARNING",
            Level::Error => "ERROR",
        };
        format!("{} {level:7} {message}", local_time(trail::calendar::now_micros()))
    }
}

impl Home {
    pub fn event_log(&self) -> PathBuf {
        self.resolve("ggserr.log")
    }

    pub fn log(&self, level: Level, who: &str, message: &str) {
        let words: Vec<&str> =
            message.split(char::is_control).map(str::trim).filter(|part| !part.is_empty()).collect();
        let line = level.stamp(&format!("{who}: {}\n", words.join(" ")));
        self.add_to_log(&line);
    }

    /// Writes the events that a full disk has kept waiting.
    pub(crate) fn catch_up_log(&self) {
        if lock(&self.events).is_behind() {
            self.add_to_log("");
        }
    }

    fn add_to_log(&self, text: &str) {
        lock(&self.events).add(append_private(&self.event_log()).map_err(std::io::Error::other), text);
    }
}
