//! How each parameter that takes arguments is read.

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::settings::*;
use crate::{Name, Pattern};

const MAX_GROUP_CHARS: usize = 32;

/// GoldenGate's clauses of TABLE and MAP that Trailgate does not have.
pub const LACKING_CLAUSES: &[&str] = &[
    "COLMAP",
    "COLS",
    "COLSEXCEPT",
    "COMPARECOLS",
    "DEF",
    "EVENTACTIONS",
    "EXCEPTIONSONLY",
    "EXITPARAM",
    "FETCHCOLS",
    "FETCHMODCOLS",
    "FILTER",
    "GETBEFORECOLS",
    "INSERTALLRECORDS",
    "INSERTAPPEND",
    "MAPEXCEPTION",
    "REPERROR",
    "RESOLVECONFLICT",
    "SQLEXEC",
    "SQLPREDICATE",
    "TARGET",
    "THREAD",
    "THREADRANGE",
    "TOKENS",
    "TRIMSPACES",
    "WHERE",
];

pub fn group(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let name = arguments.text("a group name")?;
    if name.len() > MAX_GROUP_CHARS || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return Err(arguments
            .mistake(format!("a group name has up to {MAX_GROUP_CHARS} letters, digits and underscores")));
    }
    draft.group = Some(name.to_ascii_lowercase());
    Ok(())
}

pub fn database(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.login.database = arguments.text("a database URL")?;
    match arguments.option(&["USERID"], &["USERIDALIAS", "SESSIONCHARSET"])? {
        Some(_) => user(draft, arguments),
        None => Ok(()),
    }
}

pub fn user(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let user = arguments.text("a user name")?;
    draft.login.user = Some(match user.split_once('@') {
        Some((user, database)) if draft.login.database.is_empty() => {
            draft.login.database = database.to_owned();
            user.to_owned()
        }
        _ => user,
    });
    while arguments
        .option(&["PASSWORD"], &["ENCRYPTKEY", "AES128", "AES192", "AES256", "BLOWFISH", "SYSDBA"])?
        .is_some()
    {
        draft.login.password = Some(arguments.text("a password")?);
    }
    Ok(())
}

fn set_files(draft: &mut Draft, files: Files, span: std::ops::Range<usize>) -> Outcome {
    match draft.files.replace((files, span.clone())) {
        None => Ok(()),
        Some(_) => Err(crate::diagnostic::Mistake::at(span, "a group has one trail or file")
            .help("use a group for each")),
    }
}

pub fn trail(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let (keyword, prefix) = (arguments.last.clone(), arguments.text("a path such as dirdat/ea")?);
    if prefix.ends_with(['/', '.']) {
        return Err(
            arguments.mistake("a trail is a directory and the start of a file name, such as dirdat/ea")
        );
    }
    let mut megabytes = None;
    while arguments.option(&["MEGABYTES"], &["FORMAT", "OBJECTDEFS", "NO_OBJECTDEFS"])?.is_some() {
        megabytes = Some(arguments.number(1..=2000)?);
    }
    set_files(draft, Files::Trail { prefix: prefix.into(), megabytes }, keyword)
}

pub fn file(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let (keyword, path) = (arguments.last.clone(), arguments.text("a path")?);
    arguments.option(&["PURGE"], &["APPEND", "MEGABYTES", "MAXFILES", "FORMAT"])?;
    set_files(draft, Files::Load { path: path.into() }, keyword)
}

pub fn table(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let pattern = arguments.name("a table name")?;
    let mut key_columns = Vec::new();
    while arguments.option(&["KEYCOLS"], LACKING_CLAUSES)?.is_some() {
        key_columns = arguments.columns()?;
    }
    draft.tables.push(Table { pattern, key_columns, ignore_truncates: draft.truncates == Truncates::Ignore });
    Ok(())
}

pub fn map(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let source = arguments.name("a source table name")?;
    arguments.required_option(&["TARGET"], &[])?;
    let target = arguments.name("a target table name")?;
    let Draft { handle_collisions, truncates, .. } = *draft;
    let mut map = Map { source, target, key_columns: Vec::new(), handle_collisions, truncates };
    while let Some(option) =
        arguments.option(&["KEYCOLS", "HANDLECOLLISIONS", "NOHANDLECOLLISIONS"], LACKING_CLAUSES)?
    {
        match option {
            "KEYCOLS" => map.key_columns = arguments.columns()?,
            toggle => map.handle_collisions = toggle == "HANDLECOLLISIONS",
        }
    }
    draft.maps.push(map);
    Ok(())
}

pub fn exclude(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.excluded.push(arguments.name("a table name")?);
    Ok(())
}

pub fn checkpoint_table(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let table: Pattern = arguments.name("a table name")?;
    if table.is_wild() {
        return Err(arguments.mistake("expected one table, without wildcards"));
    }
    draft.checkpoint_table = Some(table);
    Ok(())
}

pub fn discard_file(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    const OPTIONS: &[&str] = &["APPEND", "PURGE", "MAXBYTES", "MEGABYTES"];
    let mut file = DiscardFile::default();
    if arguments.peek().is_some_and(|token| !OPTIONS.iter().any(|option| token.is(option))) {
        file.path = Some(arguments.text("a path")?.into());
    }
    while let Some(option) = arguments.option(OPTIONS, &[])? {
        match option {
            "MAXBYTES" => file.max_bytes = arguments.number(1..=1 << 40)?,
            "MEGABYTES" => file.max_bytes = arguments.number(1..=1 << 20)? << 20,
            mode => file.purge = mode == "PURGE",
        }
    }
    draft.discard_file = Some(file);
    Ok(())
}

pub fn group_operations(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.group_operations = Some(arguments.number(1..=1_000_000_000)?);
    Ok(())
}

pub fn end(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    arguments.required_option(&["RUNTIME"], &[])?;
    draft.end_at_runtime = true;
    Ok(())
}

pub fn assume_target_definitions(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.columns_by_position = arguments.option(&["OVERRIDE"], &[])?.is_some();
    Ok(())
}

pub fn database_options(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let lacking = ["INTEGRATEDPARAMS", "DEFERREFCONST", "SETTAG", "ENABLE_INSTANTIATION_FILTERING"];
    draft.let_triggers_fire = arguments
        .required_option(&["SUPPRESSTRIGGERS", "NOSUPPRESSTRIGGERS"], &lacking)?
        != "SUPPRESSTRIGGERS";
    Ok(())
}

pub fn log_options(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let lacking = ["EXCLUDETAG", "EXCLUDEUSER", "FILTERTABLE", "INTEGRATEDPARAMS", "DBLOGREADER"];
    arguments.required_option(&["PUBLICATION"], &lacking)?;
    let name: Name = arguments.name("a publication name")?;
    draft.publication = Some(name.folded());
    Ok(())
}
