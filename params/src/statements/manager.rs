//! The manager's parameters.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::settings::*;
use crate::{Groups, Name};

pub fn port(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.manager.port = Some(arguments.number(1..=u16::MAX.into())? as u16);
    Ok(())
}

pub fn auto_start(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.manager.auto_start.push(Groups::read(arguments)?);
    Ok(())
}

pub fn auto_restart(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let groups = Groups::read(arguments)?;
    let mut restart =
        Restart { groups, retries: 2, wait: Duration::from_mins(2), reset: Duration::from_hours(2) };
    let options = ["RETRIES", "WAITMINUTES", "WAITSECONDS", "RESETMINUTES", "RESETSECONDS"];
    while let Some(option) = arguments.option(&options, &[])? {
        match option {
            "RETRIES" => restart.retries = arguments.number(0..=1_000_000)?,
            "WAITMINUTES" | "WAITSECONDS" => restart.wait = arguments.duration(option)?,
            _ => restart.reset = arguments.duration(option)?,
        }
    }
    draft.manager.auto_restart.push(restart);
    Ok(())
}

pub fn schedule(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let mut groups = vec![arguments.name("a group name")?];
    arguments.required_option(&["EVERY"], &[])?;
    let mut number = arguments.glance(1);
    arguments.number(1..=1_000_000)?;
    let every = number.duration(arguments.required_option(&["SECONDS", "MINUTES", "HOURS", "DAYS"], &[])?)?;
    while arguments.option(&["THEN"], &[])?.is_some() {
        groups.push(arguments.name("a group name")?);
    }
    let mut named: Vec<_> =
        draft.manager.schedules.iter().flat_map(|other| &other.groups).chain(&groups).collect();
    named.sort();
    if let Some(twice) = named.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(arguments.mistake(format!("{} is scheduled twice", twice[0])));
    }
    draft.manager.schedules.push(Schedule { groups, every });
    Ok(())
}

pub fn purge(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    #[rustfmt::skip]
    const OPTIONS: &[&str] = &[
        "USECHECKPOINTS", "NOUSECHECKPOINTS", "MINKEEPFILES", "MINKEEPHOURS", "MINKEEPDAYS", "FREQUENCYMINUTES",
        "FREQUENCYHOURS",
    ];
    let mut purge =
        Purge { path: arguments.path()?, keep_files: 1, keep_for: Duration::ZERO, takes_unread: false };
    if purge.path.parent().is_some_and(|directory| directory.to_string_lossy().contains(['*', '?'])) {
        return Err(arguments.mistake("only the last part of the path may have wildcards"));
    }
    while let Some(option) = arguments.option(OPTIONS, &[])? {
        match option {
            "USECHECKPOINTS" | "NOUSECHECKPOINTS" => purge.takes_unread = option == "NOUSECHECKPOINTS",
            "MINKEEPFILES" => purge.keep_files = arguments.number(0..=1_000_000)?.max(1),
            "MINKEEPHOURS" | "MINKEEPDAYS" => purge.keep_for = arguments.duration(option)?,
            _ => draft.manager.purge_every = arguments.duration(option)?,
        }
    }
    draft.manager.purges.push(purge);
    Ok(())
}

/// The parameters that are a span of time in the unit that ends their name.
pub fn period(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let (keyword, manager) = (draft.keyword, &mut draft.manager);
    let span = arguments.duration(keyword)?;
    match () {
        () if keyword.starts_with("LAGREPORT") => {
            manager.lag_every = span;
            manager.lag_info.get_or_insert(Duration::ZERO);
        }
        () if keyword.starts_with("LAGINFO") => manager.lag_info = Some(span),
        () if keyword.starts_with("LAGCRITICAL") => manager.lag_critical = Some(span),
        () => manager.purge_every = span,
    }
    Ok(())
}

pub fn retained_log(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    while let Some(option) = arguments.option(&["MEGABYTES", "CHECKSECONDS"], &[])? {
        let number = arguments.number(1..=1_000_000_000)?;
        match option {
            "MEGABYTES" => draft.manager.retention_warning = number << 20,
            _ => draft.manager.retention_every = Duration::from_secs(number),
        }
    }
    Ok(())
}

pub fn access_rule(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let mut rule = AccessRule { network: None, peer: None, service: None, priority: 1, allows: false };
    loop {
        match arguments
            .required_option(&["PROG", "IPADDR", "PEER", "PRI", "ALLOW", "DENY"], &["USER", "LOGIN_ID"])?
        {
            "PROG" => rule.service = service(arguments)?,
            "IPADDR" => rule.network = network(arguments)?,
            "PEER" => rule.peer = Some(Name::loose(&arguments.text("a peer's name")?)),
            "PRI" => rule.priority = arguments.number(1..=99)?,
            verdict => {
                draft.manager.access_rules.push(AccessRule { allows: verdict == "ALLOW", ..rule });
                return Ok(());
            }
        }
    }
}

fn service(arguments: &mut Arguments) -> Outcome<Option<Service>> {
    let programs = ["*", "SERVER", "COLLECTOR", "EXTRACT", "REPLICAT", "GGSCI", "GUI", "MGR", "MANAGER"];
    Ok(match arguments.required_option(&programs, &[])? {
        "*" | "EXTRACT" => None,
        "SERVER" | "COLLECTOR" => Some(Service::Collect),
        "REPLICAT" => Some(Service::Task),
        _ => Some(Service::Other),
    })
}

/// `*`, an address, `10.1.*` or `10.1.0.0/16`.
fn network(arguments: &mut Arguments) -> Outcome<Option<IpNet>> {
    let text = arguments.text("an address")?;
    let octets: Vec<&str> = text.split('.').take_while(|octet| *octet != "*").collect();
    let network = match octets.len() {
        0 => return Ok(None),
        count @ 1..4 if text.split('.').skip(count).all(|octet| octet == "*") && text.ends_with('*') => {
            format!("{}{}/{}", octets.join("."), ".0".repeat(4 - count), 8 * count).parse().ok()
        }
        _ => text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)),
    };
    network
        .map(Some)
        .ok_or_else(|| arguments.mistake("expected an address such as 10.1.2.3, 10.1.* or 10.1.0.0/16"))
}
