//! A running extract or replicat, as seen by whoever started it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{Home, Report};

/// Raised once, from any thread or a signal handler.
#[derive(Clone, Debug, Default)]
pub struct Flag(pub Arc<AtomicBool>);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct Process {
    pub home: Home,
    pub report: Report,
    /// Asks the process to stop at once, keeping only whole transactions.
    pub stop: Flag,
    /// Asks it to get through everything that is waiting at this moment.
    pub catch_up: Flag,
    /// Its answer to `catch_up`.
    pub caught_up: Flag,
    /// Rows written to the trail or sent to the target.
    pub rows: Counter,
    /// How long after the source the target committed its latest transaction.
    pub lag_micros: Counter,
    /// The trail file that a replicat would start again from.
    pub needed_sequence: Counter,
    activity: Mutex<String>,
}

impl Process {
    pub fn new(home: Home, report: Report) -> Process {
        Process {
            home,
            report,
            stop: Flag::default(),
            catch_up: Flag::default(),
            caught_up: Flag::default(),
            rows: Counter::default(),
            lag_micros: Counter::default(),
            needed_sequence: Counter::default(),
            activity: Mutex::default(),
        }
    }

    /// A few words on what the process is doing.
    pub fn activity(&self) -> String {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_activity(&self, activity: String) {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner) = activity;
    }
}
