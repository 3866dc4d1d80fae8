//! A group's name, and the options of its process.

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::keywords::Role;
use crate::{Name, Pace, ReportCount};

pub fn group(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.group = Some(arguments.name("a group name")?);
    Ok(())
}

pub fn checkpoint_table(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.checkpoint_table = Some(arguments.one_table()?);
    Ok(())
}

pub fn group_operations(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.group_operations = Some(arguments.number(1..=1_000_000_000)?);
    Ok(())
}

pub fn end(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    if arguments.accept(&["RUNTIME"]).is_none() {
        arguments.text("RUNTIME")?;
        return Err(arguments.mistake("Trailgate does not have END with a time").help("write END RUNTIME"));
    }
    draft.end_at_runtime = true;
    Ok(())
}

pub fn assume_target_definitions(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.columns_by_position = arguments.option(&["OVERRIDE"], &[])?.is_some();
    Ok(())
}

/// `(NAME = value)`, where a value without quotes may have spaces.
pub fn environment(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let mut inside = arguments.enclosed()?;
    let text = inside.rest_as_text();
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let setting = text
        .split_once('=')
        .and_then(|(name, value)| Some((Some(name.trim()).filter(is_name)?, value.trim())));
    let (name, value) =
        setting.filter(|_| !text.contains('\0')).ok_or_else(|| inside.mistake("expected NAME = 'value'"))?;
    draft.process.environment.insert(name.to_owned(), crate::lexer::unquoted(value));
    Ok(())
}

pub fn report_count(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    arguments.accept(&["EVERY"]);
    let mut number = arguments.glance(1);
    let count = arguments.number(1..=u64::MAX)?;
    let units = ["RECORDS", "SECONDS", "MINUTES", "HOURS", "RECORD", "SECOND", "MINUTE", "HOUR"];
    let every = match arguments.accept(&units) {
        None | Some("RECORDS" | "RECORD") => Pace::Records(count),
        Some(unit) => Pace::Time(number.duration(&format!("{}S", unit.trim_end_matches('S')))?),
    };
    draft.process.report_count =
        Some(ReportCount { every, has_rate: arguments.option(&["RATE"], &[])?.is_some() });
    Ok(())
}

/// Passes over an option's value, be it a word or a list in parentheses.
fn pass_over(draft: &mut Draft, arguments: &mut Arguments, option: &str, reason: &str) -> Outcome {
    if arguments.is_at_parenthesis() {
        arguments.enclosed()?;
    } else if arguments.peek().is_some_and(|next| next.text.parse::<u64>().is_ok()) {
        arguments.text("a number")?;
    }
    draft.notice(option, reason);
    Ok(())
}

pub fn database_options(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let known = [
        "DRIVER",
        "HOST",
        "CONNECTIONPORT",
        "SUPPRESSTRIGGERS",
        "NOSUPPRESSTRIGGERS",
        "INTEGRATEDPARAMS",
        "FETCHBATCHSIZE",
        "LIMITROWS",
        "ALLOWUNUSEDCOLUMN",
    ];
    let lacking = ["DEFERREFCONST", "SETTAG", "ENABLE_INSTANTIATION_FILTERING"];
    let mut option = Some(arguments.required_option(&known, &lacking)?);
    while let Some(name) = option {
        match name {
            "DRIVER" => {
                draft.login.route.uses_oci = arguments.required_option(&["THIN", "OCI"], &[])? == "OCI"
            }
            "HOST" => draft.login.route.host = Some(arguments.text("a host's name or address")?),
            "CONNECTIONPORT" => draft.login.route.port = Some(arguments.number(1..=65_535)? as u16),
            "SUPPRESSTRIGGERS" | "NOSUPPRESSTRIGGERS" if draft.role == Role::Replicat => {
                draft.let_triggers_fire = name != "SUPPRESSTRIGGERS"
            }
            _ => pass_over(draft, arguments, name, "the driver needs no tuning")?,
        }
        option = arguments.option(&known, &lacking)?;
    }
    Ok(())
}

pub fn log_options(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    #[rustfmt::skip]
    const KNOWN: &[&str] = &[
        "PUBLICATION", "EXCLUDEUSER", "RECORDFILE", "REPLAYFILE", "ALTLOGDEST", "INTEGRATEDPARAMS", "DBLOGREADER",
        "DBLOGREADERBUFSIZE", "BUFSIZE", "_READAHEADCOUNT", "_DBFILTERDDL",
    ];
    let lacking = [
        "EXCLUDETAG",
        "FILTERTABLE",
        "EXCLUDEUSERID",
        "ARCHIVEDLOGONLY",
        "ALTARCHIVELOGDEST",
        "ASMUSER",
        "MININGUSER",
    ];
    let mut option = Some(arguments.required_option(KNOWN, &lacking)?);
    while let Some(name) = option {
        let log = &mut draft.log;
        match name {
            "PUBLICATION" => log.publication = Some(arguments.name::<Name>("a publication name")?.folded()),
            "EXCLUDEUSER" => log.excluded_users.push(arguments.text("a user name")?),
            "RECORDFILE" => log.record_file = Some(arguments.path()?),
            "REPLAYFILE" => draft.login.route.replay_file = Some(arguments.path()?),
            _ => {
                (name == "ALTLOGDEST").then(|| arguments.path()).transpose()?;
                pass_over(draft, arguments, name, "the database finds and reads its own log")?;
            }
        }
        option = arguments.option(KNOWN, &lacking)?;
    }
    Ok(())
}
