//! Counts of what a process has done with each table, for STATS and the report.

use std::collections::BTreeMap;
use std::fmt;

use params::GroupName;
use serde::{Deserialize, Serialize};
use trail::calendar::now_micros;
use trail::{Record, TableName};

use crate::{Home, Report, Result, fetch, store, thousands};

/// A change that collides also counts as what it was.
#[derive(Clone, Copy)]
pub enum Count {
    Inserts,
    Updates,
    Deletes,
    Truncates,
    Discards,
    InsertCollisions,
    UpdateCollisions,
    DeleteCollisions,
    /// Rejected, and passed over by REPERROR's IGNORE.
    Ignores,
    /// Rejected, and put in a table of exceptions or the error table.
    Exceptions,
    /// Values, not changes.
    Replacements,
}

impl Count {
    /// What a record counts as, if it is a change.
    #[inline]
    pub fn of(record: &Record<'_>) -> Option<Count> {
        match record {
            Record::Insert { .. } => Some(Count::Inserts),
            Record::Update { .. } => Some(Count::Updates),
            Record::Delete { .. } => Some(Count::Deletes),
            Record::Truncate { .. } | Record::Reload { .. } => Some(Count::Truncates),
            _ => None,
        }
    }
}

pub const NAMES: [&str; 11] = [
    "inserts",
    "updates",
    "deletes",
    "truncates",
    "discards",
    "insert collisions",
    "update collisions",
    "delete collisions",
    "ignores",
    "exceptions",
    "replaced values",
];

/// By [`Count`].
pub type Counts = [u64; NAMES.len()];

/// Since the start, today, this hour, and since the last reset.
pub const PERIODS: [&str; 4] = ["TOTAL", "DAILY", "HOURLY", "LATEST"];
const DAILY: usize = 1;
const HOURLY: usize = 2;
const LATEST: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    pub source: TableName,
    /// `None` in an extract.
    pub target: Option<TableName>,
}

pub struct Stats {
    since: [i64; PERIODS.len()],
    next_hour: i64,
    tables: BTreeMap<Subject, [Counts; PERIODS.len()]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub since: [i64; PERIODS.len()],
    pub until: i64,
    #[serde(deserialize_with = "of_any_length")]
    pub tables: Vec<Entry>,
}

type Entry = (Subject, [Counts; PERIODS.len()]);

/// A program of another version may have kept fewer counts.
fn of_any_length<'a, D: serde::Deserializer<'a>>(stored: D) -> std::result::Result<Vec<Entry>, D::Error> {
    let counts = |kept: Vec<u64>| std::array::from_fn(|index| kept.get(index).copied().unwrap_or(0));
    let tables = Vec::<(Subject, [Vec<u64>; PERIODS.len()])>::deserialize(stored)?;
    Ok(tables.into_iter().map(|(subject, periods)| (subject, periods.map(counts))).collect())
}

pub fn add_up(total: &mut Counts, more: &Counts) {
    total.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}

impl Default for Stats {
    fn default() -> Self {
        Stats { since: [now_micros(); PERIODS.len()], next_hour: 0, tables: BTreeMap::new() }
    }
}

impl Stats {
    pub fn add(&mut self, subject: Subject, counts: &Counts) {
        self.follow_the_clock();
        self.tables.entry(subject).or_default().iter_mut().for_each(|total| add_up(total, counts));
    }

    fn restart(&mut self, period: usize, since: i64) {
        if since > self.since[period] {
            self.since[period] = since;
            self.tables.values_mut().for_each(|periods| periods[period] = Counts::default());
        }
    }

    fn follow_the_clock(&mut self) {
        if now_micros() < self.next_hour {
            return;
        }
        let now = jiff::ZonedDateTime::now();
        let into_hour = (i64::from(now.minute()) * 60 + i64::from(now.second())) * 1_000_000;
        let hour = now.timestamp().as_second() * 1_000_000 - into_hour;
        self.restart(HOURLY, hour);
        self.restart(DAILY, now.start_of_day().map_or(hour, |day| day.timestamp().as_microsecond()));
        self.next_hour = hour + 3_600_000_000;
    }

    pub fn snapshot(&mut self, resets_latest: bool) -> Snapshot {
        self.follow_the_clock();
        let snapshot = Snapshot {
            since: self.since,
            until: now_micros(),
            tables: self.tables.clone().into_iter().collect(),
        };
        if resets_latest {
            self.restart(LATEST, snapshot.until);
        }
        snapshot
    }

    /// Inserts, updates and deletes are shown even when there are none.
    pub fn report(&self, report: &Report) {
        for (subject, [total, ..]) in &self.tables {
            let shown =
                (0..NAMES.len()).filter(|&index| index <= Count::Deletes as usize || total[index] > 0);
            let counts: Vec<_> =
                shown.map(|index| format!("{} {}", NAMES[index], thousands(total[index]))).collect();
            report.info(&format!("{subject}: {}", counts.join(", ")));
        }
    }

    pub(crate) fn save(&mut self, home: &Home, name: &GroupName) -> Result {
        store(&home.group_file("dirchk", name, "sta"), &self.snapshot(false))
    }
}

impl Snapshot {
    /// The counts with which a group's last run ended, unless it was killed.
    pub fn of_last_run(home: &Home, name: &GroupName) -> Result<Option<Snapshot>> {
        let started = home.observe(name)?.status.map(|status| status.started);
        let snapshot = fetch::<Snapshot>(&home.group_file("dirchk", name, "sta"))?;
        Ok(snapshot.filter(|snapshot| Some(snapshot.until) >= started))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        self.target.iter().try_for_each(|target| write!(f, " → {target}"))
    }
}
