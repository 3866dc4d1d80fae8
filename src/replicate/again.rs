//! A run that loses a connection or finds a disk full between its workers' own retries is repeated, as its
//! user would: every step resumes.

use std::time::{Duration, Instant};

use db::{Class, Error, Outage, Result};
use home::{Home, Level};

use super::files::Files;
use super::{Options, attempt};
use crate::job::Job;

/// An attempt that lasted this long was at work, so its failure begins a new outage.
const AT_WORK_AFTER: Duration = Duration::from_mins(1);

/// A copy that has never started fails at once, since a mistyped URL is then the likely cause.
pub fn run(job: &Job, home: &Home, options: &Options) -> Result {
    let mut outage = Outage::default();
    loop {
        let began = Instant::now();
        let error = match attempt(job, home, options) {
            Err(error) if error.class() == Class::Retry && Files::new(job, home).trail_id()?.is_some() => {
                error
            }
            outcome => return outcome,
        };
        if !options.once && began.elapsed() > AT_WORK_AFTER {
            outage = Outage::default();
        }
        let warn = |line: &str| {
            shell::warn(line);
            home.log(Level::Warning, &job.name, line);
        };
        let Some(pause) = outage.note(&error, options.once, warn) else { return Err(error) };
        let paused = Instant::now();
        while paused.elapsed() < pause {
            if options.interrupt.is_raised() {
                return Err(Error::stopped());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}
