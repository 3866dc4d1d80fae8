//! Supervises a home's groups, purges its trails, and receives those of other homes.
//!
//! It keeps no state of its own. Groups run as processes that do not depend on it, and their locks and
//! status files tell it how they are, so it can be restarted at any time.

mod lag;
mod listeners;
mod purge;
pub mod retention;
mod schedule;
mod supervisor;

use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Error, Result};
use home::control::{Reply, Request};
use home::{Group, Home, Process, Sighting, Vault};

pub use crate::purge::readers;

use crate::lag::LagWatch;
use crate::listeners::Listeners;
use crate::purge::purge;
use crate::supervisor::Supervisor;

const ROUND: Duration = Duration::from_millis(250);

/// Returns when the process is asked to stop, or at once if the port cannot be had.
pub fn run(settings: &params::Manager, connect: retention::Connect, process: &Arc<Process>) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::fatal(format!("cannot start: {error}")))?;
    let _context = runtime.enter();
    let mut listeners =
        settings.port.map(|port| Listeners::open(port, &settings.access_rules, process)).transpose()?;
    if listeners.is_none() {
        process.report.info("there is no PORT, so no other home can send to this one");
    }
    let mut supervisor = Supervisor::new(settings, process);
    supervisor.auto_start();
    process.set_activity("");
    // It may be waiting for a source, which must not hold up a stop.
    let (watched, watcher) = (settings.clone(), Arc::clone(process));
    std::thread::spawn(move || retention::watch(&watched, connect, &watcher));
    std::thread::scope(|scope| {
        scope.spawn(|| look_after_groups(settings, supervisor, process));
        runtime.block_on(async {
            let mut trouble = Trouble::default();
            while !process.stop.is_raised() {
                tokio::time::sleep(ROUND / 5).await;
                trouble.note(listeners.as_mut().map_or(Ok(()), Listeners::follow_peers), process);
            }
        })
    });
    Ok(())
}

fn look_after_groups(settings: &params::Manager, mut supervisor: Supervisor, process: &Process) {
    let (mut lags, mut purged_at) = (LagWatch::new(settings), None::<Instant>);
    let (mut watching, mut purging) = (Trouble::default(), Trouble::default());
    while !process.stop.is_raised() {
        let outcome = sightings(&process.home).and_then(|groups| {
            supervisor.look_after(&groups);
            lags.check(&groups, process);
            supervisor.keep_schedules(&groups)
        });
        if purged_at.is_none_or(|last| last.elapsed() >= settings.purge_every) {
            purged_at = Some(Instant::now());
            purging.note(purge(&process.home, &settings.purges), process);
        }
        watching.note(outcome, process);
        process.pause(ROUND);
    }
}

fn sightings(home: &Home) -> Result<Vec<(Group, Sighting)>> {
    Group::all(home)?
        .into_iter()
        .map(|group| Ok(home.observe(&group.name).map(|sighting| (group, sighting))?))
        .collect()
}

/// A chore that fails is tried again, and reported once.
#[derive(Default)]
struct Trouble(Option<String>);

impl Trouble {
    fn note(&mut self, outcome: Result, process: &Process) {
        let message = outcome.err().map(|error| error.explained());
        message.iter().filter(|_| message != self.0).for_each(|message| process.report.warning(message));
        self.0 = message;
    }
}

/// The reply to a request that only a manager has one for.
pub fn answer(settings: &params::Manager, home: &Home, request: &Request) -> Option<Reply> {
    let reply = match request {
        Request::Launch(name, options) => Group::find(home, name).map_err(Error::from).and_then(|group| {
            let group = group.ok_or_else(|| Error::fatal(format!("there is no group {name}")))?;
            Ok(Reply::Started(home::launch(home, &group, *options)?))
        }),
        Request::Purges => purge::describe(&settings.purges, home).map(Reply::Lines),
        Request::Port => Vault::open(home)
            .map_err(Error::from)
            .map(|vault| Reply::Lines(listeners::describe(settings.port, &vault))),
        _ => return None,
    };
    Some(reply.unwrap_or_else(|error| Reply::Refused(error.explained())))
}
