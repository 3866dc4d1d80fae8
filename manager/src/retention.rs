//! The log that sources keep for this home's extracts. It is asked of the source, so it shows whether or
//! not the extract runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use db::{Database, Error, Result, Retained};
use home::{Group, Home, Input, Level, Process, byte_size};
use params::{GroupName, Login, Parsed};

/// Finds the database that a login means in a home.
pub type Connect = fn(&Login, &Home) -> Result<Arc<dyn Database>>;

const PATIENCE: Duration = Duration::from_secs(20);

/// A question that is on its way to a source, which may take long or never answer.
pub struct Inquiry {
    answer: Receiver<Result<Option<Retained>>>,
    asked_at: Instant,
}

impl Inquiry {
    /// `None` for a group that has no capture.
    pub fn start(home: &Home, group: &Group, connect: Connect) -> Option<Inquiry> {
        (group.input == Input::Log && group.parameter_file(home).exists()).then(|| {
            let ((sender, answer), home, group) = (channel(), home.clone(), group.clone());
            std::thread::spawn(move || sender.send(ask(&home, &group, connect)).ok());
            Inquiry { answer, asked_at: Instant::now() }
        })
    }

    /// `patience` counts from the start. `None` if the source keeps nothing for the group.
    pub fn answer(self, patience: Duration) -> Result<Option<Retained>> {
        let answer = self.answer.recv_timeout(patience.saturating_sub(self.asked_at.elapsed()));
        answer.unwrap_or_else(|_| Err(Error::fatal("the source does not answer")))
    }
}

fn ask(home: &Home, group: &Group, connect: Connect) -> Result<Option<Retained>> {
    let path = group.parameter_file(home);
    let Parsed { settings, process, .. } =
        params::parse_extract(&home.read_parameters(&path, &home.shown(&path))?, &group.added())?;
    if let Some((name, _)) =
        process.environment.iter().find(|(name, value)| std::env::var(name).as_ref() != Ok(value))
    {
        return Err(Error::fatal(format!("its parameter file sets {name}, which is otherwise here")));
    }
    match settings.input.login().map(|login| connect(login, home)).transpose()? {
        Some(database) if database.keeps_captures() => database.steward()?.retained(group.name.as_str()),
        _ => Ok(None),
    }
}

/// Such as `1.2 GB, and the source gives up after 800 MB more`.
pub fn describe(retained: &Retained) -> String {
    match retained.headroom {
        _ if retained.is_lost => "none: the source has given up and removed it".into(),
        Some(more) => {
            format!("{}, and the source gives up after {} more", byte_size(retained.bytes), byte_size(more))
        }
        None => byte_size(retained.bytes),
    }
}

/// How bad it is: zero below `threshold` and half of the source's own limit, and one more at each doubling.
fn gravity(retained: &Retained, threshold: u64) -> u32 {
    let grown = (retained.bytes / threshold).checked_ilog2().map_or(0, |doublings| doublings + 1);
    let neared = retained.headroom.and_then(|more| (retained.bytes / more.max(1)).checked_ilog2());
    if retained.is_lost { u32::MAX } else { grown + neared.map_or(0, |halvings| halvings + 1) }
}

/// Returns when the process is asked to stop.
pub(crate) fn watch(settings: &params::Manager, connect: Connect, process: &Process) {
    let (home, mut warned) = (&process.home, HashMap::<GroupName, (u32, crate::Trouble)>::new());
    while !process.stop.is_raised() {
        // The supervisor reports a home whose groups cannot be read.
        let groups = Group::all(home).unwrap_or_default();
        let inquiries: Vec<_> =
            groups.iter().filter_map(|group| Some((group, Inquiry::start(home, group, connect)?))).collect();
        for (group, inquiry) in inquiries {
            let (worst, trouble) = warned.entry(group.name.clone()).or_default();
            let outcome = inquiry.answer(PATIENCE).map(|retained| {
                let retained = retained.unwrap_or_default();
                let line = format!("the log that the source retains for {group} is {}", describe(&retained));
                match gravity(&retained, settings.retention_warning) {
                    0 if std::mem::take(worst) > 0 => {
                        home.log(Level::Info, &GroupName::manager().to_string(), &line)
                    }
                    now if now > *worst => {
                        *worst = now;
                        process
                            .report
                            .warning(&format!("{line}; have it catch up, or end it with trailgate detach"));
                    }
                    _ => {}
                }
            });
            trouble.note(
                outcome.map_err(|error| error.at(format!("asking for the log retained for {group}"))),
                process,
            );
        }
        process.pause(settings.retention_every);
    }
}
