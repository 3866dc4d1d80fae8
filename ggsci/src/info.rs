//! INFO, STATUS and LAG for groups and the manager.

use std::fmt::Display;
use std::time::Duration;

use db::Result;
use home::control::{PATIENCE, Reply, Request};
use home::{Group, Input, Sighting, State, Status, clock, local_time, since};
use manager::retention::{self, Inquiry};
use params::{Arguments, GroupName, Groups};
use shell::{Done, say};
use trail::Location;

use crate::{Ggsci, for_each};

/// A process that is stuck has a status all the same, which is at most a second old.
const REFRESH_PATIENCE: Duration = Duration::from_millis(500);
/// How long a source is given to say what log it retains, for one group and for the list of all.
const SOURCE_PATIENCE: Duration = Duration::from_secs(5);
const BRIEF_PATIENCE: Duration = Duration::from_secs(1);
/// The list of all leaves out less than this.
const NOTABLE_BYTES: u64 = 1 << 20;
const WITH_TASKS: [&str; 2] = ["TASKS", "ALLPROCESSES"];

fn field(label: &str, value: impl Display) {
    say(format_args!("{label:21}{}", value.to_string().replace('\n', &format!("\n{:21}", ""))));
}

/// Why it abended, or what holds it up.
fn remark(sighting: &Sighting) -> Option<&str> {
    let activity = sighting.status.as_ref().map(|status| status.progress.activity.as_str());
    sighting.reason().or(activity.filter(|activity| sighting.is_alive() && !activity.is_empty()))
}

fn say_remark(sighting: &Sighting) {
    remark(sighting).into_iter().flat_map(str::lines).for_each(|line| say(format_args!("{:12}{line}", "")));
}

pub fn all(ggsci: &mut Ggsci, arguments: &mut Arguments) -> Done {
    let option = arguments.option(&WITH_TASKS, &[])?;
    arguments.end()?;
    let manager = ggsci.home.observe(&GroupName::manager())?;
    let mut groups = Vec::new();
    for group in Group::all(&ggsci.home)? {
        let sighting = ggsci.home.observe(&group.name)?;
        let is_shown = match option {
            None => !group.input.is_task() || sighting.state != State::Stopped,
            Some(option) => option != "TASKS" || group.input.is_task(),
        };
        groups.extend(is_shown.then_some((group, sighting)));
    }
    let width = groups.iter().map(|(group, _)| group.name.as_str().len()).fold(11, usize::max);
    say(format_args!("Program     Status      {:width$} Lag at Chkpt  Time Since Chkpt\n", "Group"));
    say(format_args!("MANAGER     {}", manager.state));
    say_remark(&manager);
    let inquiries: Vec<_> =
        groups.iter().map(|(group, _)| Inquiry::start(&ggsci.home, group, ggsci.connect)).collect();
    for ((group, sighting), inquiry) in groups.iter().zip(inquiries) {
        let (lag, age) =
            (sighting.status.as_ref().map(|status| status.progress.lag()), since(updated(group, sighting)));
        say(format_args!(
            "{:12}{:12}{:width$} {:14}{}",
            group.kind,
            sighting.state,
            group.name,
            clock(lag.unwrap_or_default()),
            clock(age)
        ));
        say_remark(sighting);
        // INFO for the one group says why there is no answer.
        let retained = inquiry.and_then(|inquiry| inquiry.answer(BRIEF_PATIENCE).ok()).flatten();
        if let Some(retained) =
            retained.filter(|retained| retained.bytes >= NOTABLE_BYTES || retained.is_lost)
        {
            say(format_args!("{:12}log retained on the source: {}", "", retention::describe(&retained)));
        }
    }
    Ok(())
}

fn updated(group: &Group, sighting: &Sighting) -> i64 {
    sighting.status.as_ref().map_or(group.created, |status| status.updated.max(group.created))
}

/// The groups named, and which of `known` options follow.
fn chosen(
    ggsci: &Ggsci,
    known: &[&'static str],
    arguments: &mut Arguments,
) -> Done<(Vec<Group>, Vec<&'static str>)> {
    let (wanted, mut options) = (Groups::read(arguments)?, Vec::new());
    while let Some(option) = arguments.option(&[known, &WITH_TASKS].concat(), &[])? {
        options.push(option);
    }
    let mut groups = ggsci.select(&wanted, options.iter().any(|option| WITH_TASKS.contains(option)))?;
    groups.retain(|group| group.input.is_task() || !options.contains(&"TASKS"));
    Ok((groups, options))
}

pub fn groups(ggsci: &mut Ggsci, arguments: &mut Arguments) -> Done {
    let (groups, options) = chosen(ggsci, &["DETAIL", "SHOWCH"], arguments)?;
    for_each(&groups, |group| {
        ggsci.home.ask(&group.name, &Request::Refresh, Some(REFRESH_PATIENCE)).ok();
        show(ggsci, group, &options).map(|()| say(""))
    })
}

pub fn show(ggsci: &Ggsci, group: &Group, options: &[&str]) -> Result {
    let sighting = ggsci.home.observe(&group.name)?;
    let status = sighting.status.as_ref();
    let (event, time) =
        status.map_or(("Initialized", group.created), |status| ("Last Started", status.started));
    say(format_args!(
        "{:11}{:9} {event} {}   Status {}",
        group.kind,
        group.name,
        local_time(time),
        sighting.state
    ));
    remark(&sighting)
        .inspect(|remark| field(if sighting.is_alive() { "Activity" } else { "Reason" }, remark));
    group.description.as_ref().inspect(|description| field("Description", description));
    if group.input.is_task() {
        field(
            "Task",
            if sighting.ending() == Some(&home::Ending::Finished) { "finished" } else { "not finished" },
        );
    } else {
        let lag = status.map(|status| status.progress.lag()).unwrap_or_default();
        field(
            "Checkpoint Lag",
            format_args!("{} (updated {} ago)", clock(lag), clock(since(updated(group, &sighting)))),
        );
    }
    status.filter(|_| sighting.is_alive()).inspect(|status| field("Process ID", status.pid));
    field("Log Read Checkpoint", checkpoint(group, status));
    match Inquiry::start(&ggsci.home, group, ggsci.connect)
        .and_then(|inquiry| inquiry.answer(SOURCE_PATIENCE).transpose())
    {
        Some(Ok(retained)) => field("Source Log Retained", retention::describe(&retained)),
        Some(Err(error)) => field("Source Log Retained", format_args!("not known: {error}")),
        None => {}
    }
    let is_ahead = |after: &trail::Position| {
        status.and_then(|status| status.progress.read).is_none_or(|mark| mark.position < *after)
    };
    group.after.filter(is_ahead).inspect(|after| field("Passes over", format_args!("all up to CSN {after}")));
    if options.contains(&"DETAIL") {
        details(ggsci, group, status);
    }
    if options.contains(&"SHOWCH") {
        positions(group, status);
    }
    Ok(())
}

fn checkpoint(group: &Group, status: Option<&Status>) -> String {
    let (mark, place) = (status.and_then(|status| status.progress.read), group.needs(status));
    let mut text = match &group.input {
        Input::Trail(prefix) => format!(
            "File {}  RBA {}",
            Location::Trail(prefix.clone()).file(place.sequence).display(),
            place.offset
        ),
        input => input.to_string(),
    };
    match group.pending_begin(status) {
        Some(begin) => text.extend(begin.time.map(|time| format!("\nfrom {}", local_time(time)))),
        None => text.extend(mark.map(|mark| {
            format!(
                "\n{}CSN {}",
                mark.time.map_or(String::new(), |time| local_time(time) + "  "),
                mark.position
            )
        })),
    }
    text
}

fn details(ggsci: &Ggsci, group: &Group, status: Option<&Status>) {
    if !group.trails.is_empty() {
        say("");
        crate::trails::show(
            ggsci,
            group
                .trails
                .iter()
                .map(|trail| (group, trail, status.and_then(|status| status.progress.written))),
            &[],
        );
    }
    say("");
    let home = &ggsci.home;
    field("Home", std::path::absolute(home.root()).unwrap_or_default().display());
    field("Parameter file", home.shown(&group.parameter_file(home)));
    field("Report file", home.shown(&group.report_file(home)));
    group.checkpoint_table.as_ref().inspect(|table| field("Checkpoint table", table));
    field("Error log", home.shown(&home.event_log()));
}

fn positions(group: &Group, status: Option<&Status>) {
    let place = |place: trail::Place| {
        field("  Sequence #", place.sequence);
        field("  RBA", place.offset);
    };
    say(format_args!("\nRead Checkpoint, in {}", group.input));
    if let Input::Trail(_) = group.input {
        place(group.needs(status));
    }
    let mark =
        status.and_then(|status| status.progress.read).filter(|_| group.pending_begin(status).is_none());
    field("  CSN", mark.map_or("none yet".into(), |mark| mark.position.to_string()));
    mark.and_then(|mark| mark.time).inspect(|&time| field("  Timestamp", home::utc_time(time) + " UTC"));
    if let Some(written) = status.and_then(|status| status.progress.written) {
        say("\nWrite Checkpoint");
        place(written);
    }
}

pub fn status(ggsci: &mut Ggsci, arguments: &mut Arguments) -> Done {
    for_each(&chosen(ggsci, &[], arguments)?.0, |group| {
        let sighting = ggsci.home.observe(&group.name)?;
        say(format_args!("{group}: {}", sighting.state));
        say_remark(&sighting);
        Ok(())
    })
}

pub fn manager(ggsci: &mut Ggsci, arguments: &mut Arguments) -> Done {
    arguments.end()?;
    let (home, name) = (&ggsci.home, GroupName::manager());
    let sighting = home.observe(&name)?;
    let process = sighting
        .status
        .as_ref()
        .filter(|_| sighting.is_alive())
        .map_or(String::new(), |status| format!(" as process {}", status.pid));
    say(format_args!("MANAGER is {}{process}.", sighting.state));
    say_remark(&sighting);
    if let Ok(Reply::Lines(lines)) = home.ask(&name, &Request::Port, Some(REFRESH_PATIENCE)) {
        lines.iter().for_each(say);
    }
    Ok(())
}

pub fn lag(ggsci: &mut Ggsci, arguments: &mut Arguments) -> Done {
    for_each(&chosen(ggsci, &[], arguments)?.0, |group| show_lag(ggsci, group))
}

pub fn show_lag(ggsci: &Ggsci, group: &Group) -> Result {
    ggsci.home.ask(&group.name, &Request::Refresh, Some(PATIENCE))?;
    let progress = ggsci.home.observe(&group.name)?.status.unwrap_or_default().progress;
    say(format_args!("{group}: last record lag {:.3} seconds.", progress.lag().as_secs_f64()));
    match progress.activity.as_str() {
        "" if progress.has_started && progress.behind_since.is_none() && progress.lag_micros == 0 => {
            say("At EOF, no more records to process.")
        }
        "" => {}
        activity => say(format_args!("It is {activity}.")),
    }
    Ok(())
}
