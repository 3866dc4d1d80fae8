//! One sender's transfer, on the receiving end.

use std::io::Read;
use std::time::{Duration, Instant};

use db::{Class, Error, Result};
use home::{Ending, Group, Home, Input, StartOptions, Vault};
use output::{Destination, Output};
use params::{Files, Format, GroupName, Service};
use trail::Record;

use crate::access;
use crate::gate::{Caller, Gate, Link};
use crate::wire::{Answer, MAX_RECORD_BYTES, Order, PATIENCE, broken, garbled, is_broken_link, kind};

/// The trail's own limit on a row.
const MAX_RUN_BYTES: usize = u32::MAX as usize;
const REASSURE_EVERY: Duration = Duration::from_secs(5);
const PARTING_PATIENCE: Duration = Duration::from_secs(2);
const PARTING_BYTES: u64 = 64 << 20;

pub fn run(gate: &Gate, mut link: Link, caller: &Caller) {
    let Err(error) = serve(gate, &mut link, caller) else { return };
    if is_broken_link(&error) {
        return;
    }
    gate.complain(caller.address, &error);
    let (message, hint) = (error.to_string(), error.hint().map(str::to_owned));
    link.send_json(&Answer::Refused { message, hint, may_pass: error.class() == Class::Retry }).ok();
    // Closing with bytes unread would reset the connection, and might lose the refusal.
    let socket = &link.stream.sock;
    socket
        .set_read_timeout(Some(PARTING_PATIENCE))
        .and_then(|()| std::io::copy(&mut socket.take(PARTING_BYTES), &mut std::io::sink()))
        .ok();
}

fn serve(gate: &Gate, link: &mut Link, caller: &Caller) -> Result {
    let (home, report) = (&gate.manager.home, &gate.manager.report);
    let peer = Vault::open(home)?.senders.into_iter().find(|(_, sender)| sender.digest == caller.digest);
    let (peer, _) = peer.ok_or_else(|| {
        Error::fatal("the token is not, or no longer, that of a peer")
            .with_hint("pair the homes again with ADD PEER")
    })?;
    link.stream.sock.set_read_timeout(Some(PATIENCE)).map_err(broken)?;
    let Order::Open { group, mut destination, task } = link.receive_json()? else { return Err(garbled()) };
    access::check_rules(
        &gate.rules,
        &peer,
        caller.address,
        if task.is_some() { Service::Task } else { Service::Collect },
    )?;
    let task = task.map(|name| find_task(home, &name)).transpose()?;
    match &task {
        Some(task) => (destination.files, destination.format) = (Files::of_task(&task.name), Format::Trail),
        None => access::check_path(home, &destination.files)?,
    }
    let socket = link
        .stream
        .sock
        .set_read_timeout(None)
        .and_then(|()| link.stream.sock.try_clone())
        .map_err(broken)?;
    gate.in_turn(caller, &group, socket, || {
        let (mut output, opened) = output::open(home, &destination)?;
        link.send_json(&Answer::Opened(opened))?;
        let transfer =
            format!("{} from {group} of {peer} at {}", destination.files.path().display(), caller.address);
        report.info(&format!("receiving {transfer}"));
        let outcome = receive(link, &mut *output, &destination, |link| {
            task.iter().try_for_each(|task| apply(home, task, link))
        });
        outcome.inspect_err(|_| report.info(&format!("no longer receiving {transfer}")))
    })
}

fn find_task(home: &Home, name: &GroupName) -> Result<Group> {
    match Group::find(home, name)? {
        Some(_) if home.observe(name)?.is_alive() => Err(home::Error::Running(name.clone()).into()),
        Some(group) if group.input == Input::Task => Ok(group),
        _ => Err(Error::fatal(format!("there is no task {name}"))
            .with_hint(format!("on the receiver, run ADD REPLICAT {name}, SPECIALRUN"))),
    }
}

/// Returns at the end of a load, which `complete` sees through before the sender hears of it. A trail's
/// transfer ends only with its connection.
fn receive(
    link: &mut Link,
    output: &mut dyn Output,
    destination: &Destination,
    complete: impl Fn(&mut Link) -> Result,
) -> Result {
    let (mut run, mut inflated, mut has_ended) = (Vec::new(), vec![0; MAX_RECORD_BYTES], false);
    loop {
        let kind = link.receive()?;
        if kind & kind::RECORDS == 0 {
            match link.json(kind)? {
                Order::Rollback if destination.load.is_none() => output.write(&Record::Rollback)?,
                Order::RollOver if destination.load.is_none() => output.roll_over()?,
                Order::Sync => {
                    let place = output.sync()?;
                    if has_ended {
                        return complete(link).and_then(|()| link.send_json(&Answer::Synced(place)));
                    }
                    link.send_json(&Answer::Synced(place))?;
                }
                _ => return Err(garbled()),
            }
            continue;
        }
        let mut records = link.payload.as_slice();
        if kind & kind::COMPRESSED != 0 {
            let length = lz4_flex::block::decompress_into(records, &mut inflated).map_err(|_| garbled())?;
            records = &inflated[..length];
        }
        if kind & kind::UNFINISHED != 0 || !run.is_empty() {
            if run.len() + records.len() > MAX_RUN_BYTES {
                return Err(trail::Error::TooLarge { bytes: run.len() + records.len() }.into());
            }
            run.extend_from_slice(records);
            records = &run;
        }
        if kind & kind::UNFINISHED == 0 {
            has_ended |= write_all(records, output)?;
            run = Vec::new();
        }
    }
}

/// Returns whether a load's last record was among them.
fn write_all(mut records: &[u8], output: &mut dyn Output) -> Result<bool> {
    let mut has_ended = false;
    while !records.is_empty() {
        let record = Record::decode(&mut records)?;
        has_ended |= matches!(record, Record::End);
        output.write(&record)?;
    }
    output.flush().map(|()| has_ended)
}

/// Runs a task's replicat on its file. That starts only now, so a transfer that breaks can simply be repeated.
fn apply(home: &Home, task: &Group, link: &mut Link) -> Result {
    link.send_json(&Answer::Applying)?;
    home::launch(home, task, StartOptions::default())?;
    let mut reassured = Instant::now();
    loop {
        let sighting = home.observe(&task.name)?;
        match sighting.ending() {
            Some(Ending::Finished) => return Ok(()),
            Some(_) => {
                return Err(Error::fatal(format!(
                    "{task} did not finish: {}",
                    sighting.reason().unwrap_or("it was stopped")
                )));
            }
            None if reassured.elapsed() < REASSURE_EVERY => std::thread::sleep(Duration::from_millis(10)),
            None => {
                link.send_json(&Answer::Applying)?;
                reassured = Instant::now();
            }
        }
    }
}
