//! Starting a job again after a lost connection, a deadlock, a busy file or a full disk, and showing
//! meanwhile what it is waiting for.

use std::cell::RefCell;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use home::{Flag, Process};

use crate::{Class, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a job that is meant to end goes on trying without getting anywhere.
const PATIENCE: Duration = Duration::from_mins(2);
/// A hold-up shorter than this is part of ordinary work.
const NOTEWORTHY: Duration = Duration::from_secs(1);

/// A run of failures with no progress between them.
#[derive(Default)]
pub struct Outage {
    since: Option<Instant>,
    causes: Vec<String>,
}

impl Outage {
    /// So that a cause whose wording never repeats cannot fill the log.
    const MOST_CAUSES: usize = 10;

    /// Notes a failure, and tells `warn` of each new cause. Returns how long to pause before the next
    /// attempt, or `None` if a job that `is_meant_to_end` has tried for long enough.
    pub fn note(&mut self, error: &Error, is_meant_to_end: bool, warn: impl Fn(&str)) -> Option<Duration> {
        let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
        if is_meant_to_end && lasted > PATIENCE {
            return None;
        }
        let cause = error.to_string();
        if self.causes.len() < Self::MOST_CAUSES && !self.causes.contains(&cause) {
            warn(&format!("trying again: {cause}"));
            self.causes.push(cause);
        }
        Some(lasted.clamp(FIRST_PAUSE, LONGEST_PAUSE))
    }
}

/// Runs `work`, which resumes from its own checkpoint, until it ends with anything but an error of class
/// `Retry` that `is_passing`.
pub fn persist(
    process: &Process,
    is_meant_to_end: bool,
    is_passing: impl Fn(&Error) -> bool,
    mut work: impl FnMut() -> Result,
) -> Result {
    let (mut outage, position) = (Outage::default(), || process.progress().read.map(|mark| mark.position));
    let mut furthest = position();
    loop {
        let began = Instant::now();
        let error = match showing_hold_ups(process, &mut work) {
            Err(error) if error.class() == Class::Retry && is_passing(&error) => error,
            outcome => return outcome,
        };
        if process.stop.is_raised() {
            return Err(Error::stopped());
        }
        let was_at_work =
            !is_meant_to_end && process.progress().activity.is_empty() && began.elapsed() > LONGEST_PAUSE;
        if was_at_work || position() > furthest {
            (outage, furthest) = (Outage::default(), position());
        }
        let Some(pause) = outage.note(&error, is_meant_to_end, |line| process.report.warning(line)) else {
            return Err(error);
        };
        process.note(|progress| {
            progress.behind_since = progress.behind_since.or(Some(trail::calendar::now_micros()))
        });
        process.set_activity(format!("trying again: {error}"));
        process.pause(pause);
        if process.stop.is_raised() {
            return Err(Error::stopped());
        }
    }
}

/// What is waited for, and for how long that holds unless it is said again.
type HoldUp = (&'static str, Duration);

thread_local! {
    /// Drivers know no process, and SQLite's busy handler can be given no context.
    static AUDIENCE: RefCell<Option<(Sender<HoldUp>, Flag)>> = const { RefCell::new(None) };
}

/// A driver calls this while it is `waiting_for` another program, and again within `span` if it still is.
/// Returns false if its process has been asked to stop.
pub fn held_up(waiting_for: &'static str, span: Duration) -> bool {
    AUDIENCE.with_borrow(|audience| {
        audience
            .as_ref()
            .is_none_or(|(sender, stop)| sender.send((waiting_for, span)).is_ok() && !stop.is_raised())
    })
}

fn showing_hold_ups(process: &Process, work: impl FnOnce() -> Result) -> Result {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            AUDIENCE.set(None);
        }
    }
    let (sender, hold_ups) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || show(&hold_ups, process));
        AUDIENCE.set(Some((sender, process.stop.clone())));
        let _leave = Leave;
        work()
    })
}

fn show(hold_ups: &Receiver<HoldUp>, process: &Process) {
    while let Ok((waiting_for, mut span)) = hold_ups.recv() {
        let (since, activity) = (Instant::now(), format!("waiting for {waiting_for}"));
        let mut displaced = None;
        loop {
            if displaced.is_none() && (since.elapsed() >= NOTEWORTHY || span > NOTEWORTHY) {
                process.report.warning(&activity);
                process.note(|now| displaced = Some(std::mem::replace(&mut now.activity, activity.clone())));
            }
            match hold_ups.recv_timeout(span) {
                Ok((_, longer)) => span = longer,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => break,
            }
        }
        process.note(|now| {
            if let Some(earlier) = displaced.filter(|_| now.activity == activity) {
                now.activity = earlier;
            }
        });
    }
}
