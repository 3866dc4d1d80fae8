//! A process's report file.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::{Error, append_private};

/// Earlier reports are kept as `NAME0.rpt`, the newest, to `NAME9.rpt`.
const KEPT: usize = 10;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Report {
    file: File,
    on_info: Listener,
    on_warning: Listener,
}

impl Report {
    /// Starts a report at `path`. The listeners also hear each line.
    pub fn start(path: &Path, on_info: Listener, on_warning: Listener) -> Result<Report, Error> {
        let aged = |age: usize| {
            let name = format!("{}{age}", path.file_stem().unwrap_or_default().display());
            path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
        };
        // Only a file of ours is aged; `/dev/stdout` stays where it is.
        if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
            for age in (0..KEPT).rev() {
                let newer = age.checked_sub(1).map_or_else(|| path.to_owned(), aged);
                if newer.exists() {
                    fs::rename(&newer, aged(age)).map_err(Error::at(&newer))?;
                }
            }
        }
        Ok(Report { file: append_private(path)?, on_info, on_warning })
    }

    /// Adds text as it is. A report that cannot be written is no reason to stop replicating.
    pub fn quote(&self, text: &str) {
        (&self.file).write_all(format!("{text}\n").as_bytes()).ok();
    }

    fn stamped(&self, level: &str, message: &str) {
        self.quote(&format!("{} {level:7} {message}", jiff::ZonedDateTime::now().strftime("%F %T")));
    }

    pub fn info(&self, message: &str) {
        self.stamped("INFO", message);
        (self.on_info)(message);
    }

    pub fn warning(&self, message: &str) {
        self.stamped("WARNING", message);
        (self.on_warning)(message);
    }

    /// Records why the process stopped. Showing that is its caller's job.
    pub fn error(&self, message: &str) {
        self.stamped("ERROR", message);
    }
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `1 table`, `2,000 tables`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}
