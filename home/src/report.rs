//! A process's report file.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Mutex;

use crate::journal::Journal;
use crate::{Error, Level, Result, append_private, lock};

/// Earlier reports are kept as `NAME0.rpt`, the newest, to `NAME9.rpt`.
const KEPT: usize = 10;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub struct Report {
    file: File,
    journal: Mutex<Journal>,
    on_info: Listener,
    on_warning: Listener,
}

impl Report {
    /// Starts a report at `path`. The listeners also hear each line.
    pub fn start(path: &Path, on_info: Listener, on_warning: Listener) -> Result<Report> {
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
        Ok(Report { file: append_private(path)?, journal: Mutex::default(), on_info, on_warning })
    }

    /// Opens the report with the release and the parameters.
    pub fn echo(&self, parameters: &str) {
        let masked = params::mask_passwords(parameters);
        self.quote(&format!(
            "Trailgate {}, process {}\n\n{}\n",
            env!("CARGO_PKG_VERSION"),
            std::process::id(),
            masked.trim_end()
        ));
    }

    /// Adds text as it is.
    pub fn quote(&self, text: &str) {
        lock(&self.journal).add(Ok(&self.file), &format!("{text}\n"));
    }

    /// Writes what a full disk has kept waiting.
    pub(crate) fn catch_up(&self) {
        lock(&self.journal).add(Ok(&self.file), "");
    }

    pub fn info(&self, message: &str) {
        self.quote(&Level::Info.stamp(message));
        (self.on_info)(message);
    }

    pub fn warning(&self, message: &str) {
        self.quote(&Level::Warning.stamp(message));
        (self.on_warning)(message);
    }

    /// Records why the process stopped. Showing that is its caller's job.
    pub fn error(&self, message: &str) {
        self.quote(&Level::Error.stamp(message));
    }
}
