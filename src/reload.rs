//! `trailgate reload`: has an extract copy tables into its trail again, and sees them through to this home's targets.

use db::{Error, Result};
use extract::{Order, Tables};
use home::control::{Reply, Request};
use home::{Group, Home, Input, StartOptions};
use params::{Kind, Pattern};
use shell::say;

use crate::job::CAPTURE_SUFFIX;
use crate::terminal::Verdict;

/// `name` is a copy's or an extract group's.
pub fn run(home: &Home, tables: &Pattern, name: Option<&str>) -> Result<Verdict> {
    let groups = Group::all(home)?;
    let extract = choose(home, &groups, tables, name)?;
    let order = Order::place(home, &extract.name, tables)?;
    let pending = |error: Error| {
        let hint = error.hint().map_or(String::new(), |hint| format!("{hint}; "));
        error.with_hint(hint + "the reload stays ordered, and goes on when the groups next run")
    };
    say(format_args!("Copying {tables} again. The other tables keep flowing."));
    catch_up(home, extract).map_err(pending)?;
    let taken = order.collect()?.unwrap_or_default();
    if taken.is_empty() {
        return Err(Error::fatal(format!("{extract} captures no table that matches {tables}"))
            .with_hint("give the source's name for it, as schema.table"));
    }
    let (mut writers, mut appliers, mut is_sent_on) = (vec![extract], 0, false);
    while let Some(writer) = writers.pop() {
        is_sent_on |= writer.trails.iter().any(|trail| trail.is_remote);
        let reads = |group: &&Group| {
            writer.trails.iter().any(|trail| !trail.is_remote && group.reads(home, &trail.prefix))
        };
        for reader in groups.iter().filter(reads) {
            catch_up(home, reader).map_err(pending)?;
            appliers += usize::from(reader.kind == Kind::Replicat);
            writers.push(reader);
        }
    }
    let taken = db::sql::list(taken);
    match appliers > 0 && !is_sent_on {
        true => say(format_args!("Reloaded {taken}.")),
        false => say(format_args!(
            "The trail has {taken} again. Each replicat that reads it reloads when it gets there."
        )),
    }
    Ok(Verdict::Fine)
}

fn choose<'a>(home: &Home, groups: &'a [Group], tables: &Pattern, name: Option<&str>) -> Result<&'a Group> {
    let short = |group: &Group| {
        group.name.as_str().strip_suffix(CAPTURE_SUFFIX).unwrap_or(group.name.as_str()).to_owned()
    };
    let is_named = |group: &Group, name: &str| {
        name.eq_ignore_ascii_case(group.name.as_str()) || name.eq_ignore_ascii_case(&short(group))
    };
    let mut extracts: Vec<_> = groups
        .iter()
        .filter(|group| group.input == Input::Log && name.is_none_or(|name| is_named(group, name)))
        .collect();
    if extracts.len() > 1 {
        extracts.retain(|group| may_capture(home, group, tables));
    }
    match extracts[..] {
        [only] => Ok(only),
        [] => Err(Error::fatal(format!("no copy or extract in {} captures {tables}", home.root().display()))
            .with_hint("give the --home that it runs in, and check any --name")),
        _ => Err(Error::fatal(format!(
            "several copies may have {tables}: {}",
            db::sql::list(extracts.into_iter().map(short))
        ))
        .with_hint("say which with --name")),
    }
}

/// False only if its parameters rule the table out.
fn may_capture(home: &Home, group: &Group, tables: &Pattern) -> bool {
    let path = group.parameter_file(home);
    let file = home.read_parameters(&path, &home.shown(&path)).ok();
    let settings = file.and_then(|file| params::parse_extract(&file, &group.added()).ok());
    settings.zip(tables.schema.as_ref().filter(|_| !tables.is_wild())).is_none_or(|(parsed, schema)| {
        let spellings = [params::Name::folded, params::Name::upper];
        spellings.iter().any(|spell| {
            Tables::of(&parsed.settings).takes(&trail::TableName::new(spell(schema), spell(&tables.table)))
        })
    })
}

/// A group that is stopped runs for just as long.
fn catch_up(home: &Home, group: &Group) -> Result {
    let was_running = home.observe(&group.name)?.is_alive();
    if !was_running {
        home::launch(home, group, StartOptions::default())?;
    }
    match home.ask(&group.name, &Request::CatchUp, None) {
        Ok(Reply::Done) if was_running => return Ok(()),
        Ok(Reply::Done) => drop(home.ask(&group.name, &Request::Stop, None)),
        Ok(_) | Err(home::Error::NotRunning(_)) => {}
        Err(error) => return Err(error.into()),
    }
    loop {
        let sighting = home.observe(&group.name)?;
        match sighting.reason() {
            _ if sighting.is_alive() => std::thread::sleep(std::time::Duration::from_millis(10)),
            Some(reason) => return Err(Error::fatal(format!("{group} abended: {reason}"))),
            None if was_running && sighting.ending() != Some(&home::Ending::Finished) => {
                return Err(Error::fatal(format!("{group} was stopped")));
            }
            None => return Ok(()),
        }
    }
}
