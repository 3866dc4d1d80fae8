//! Every parameter that Trailgate knows. One that affects data or security is either implemented or
//! refused, never accepted and ignored.

use std::fmt;

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::lexer::Token;
use crate::settings::Truncates;
use crate::statements as read;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Extract,
    Replicat,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Role::Extract { "extract" } else { "replicat" })
    }
}

type Read = fn(&mut Draft, &mut Arguments) -> Outcome;

#[derive(Clone, Copy)]
pub enum Effect {
    Read {
        read: Read,
        syntax: &'static str,
        about: &'static str,
    },
    /// Accepted with a notice that gives this reason.
    None(&'static str),
    Lacking,
}

#[derive(Clone, Copy)]
pub struct Keyword {
    pub name: &'static str,
    pub roles: &'static [Role],
    pub effect: Effect,
}

const EXTRACT: &[Role] = &[Role::Extract];
const REPLICAT: &[Role] = &[Role::Replicat];
const BOTH: &[Role] = &[Role::Extract, Role::Replicat];

const fn keyword(
    name: &'static str,
    syntax: &'static str,
    roles: &'static [Role],
    read: Read,
    about: &'static str,
) -> Keyword {
    Keyword { name, roles, effect: Effect::Read { read, syntax, about } }
}

fn set<T>(setting: &mut T, value: T) -> Outcome {
    *setting = value;
    Ok(())
}

#[rustfmt::skip]
const IMPLEMENTED: &[Keyword] = &[
    keyword("EXTRACT", "name", EXTRACT, read::group,
        "Names the group. Its slot, publication or triggers on the source carry this name."),
    keyword("REPLICAT", "name", REPLICAT, read::group,
        "Names the group. Its checkpoint on the target carries this name."),
    keyword("SOURCEDB", "'url' [, USERID user [, PASSWORD password]]", EXTRACT, read::database,
        "The database to read."),
    keyword("TARGETDB", "'url' [, USERID user [, PASSWORD password]]", REPLICAT, read::database,
        "The database to write."),
    keyword("USERID", "user [, PASSWORD password]", BOTH, read::user,
        "Logs in as this user, whatever the URL says."),
    keyword("SOURCEISTABLE", "", EXTRACT, |draft, _| set(&mut draft.runs_once, true),
        "Writes a snapshot of the tables to the EXTFILE, then exits."),
    keyword("SPECIALRUN", "", REPLICAT, |draft, _| set(&mut draft.runs_once, true),
        "Applies what the EXTFILE or EXTTRAIL holds, then exits. Needs no REPLICAT line."),
    keyword("END", "RUNTIME", BOTH, read::end,
        "Exits after everything that was committed (extract) or in the trail (replicat) at the start."),
    keyword("EXTTRAIL", "path [, MEGABYTES n]", BOTH, read::trail,
        "The trail of changes to write or read. A new file starts after 500 MB, or n."),
    keyword("EXTFILE", "path [, PURGE]", BOTH, read::file,
        "The initial load to write or read. Extract replaces an older one; replicat can read while it writes."),
    keyword("TABLE", "pattern [, KEYCOLS (column, …)];", EXTRACT, read::table,
        "Tables to read. KEYCOLS names the columns that identify a row."),
    keyword("TABLEEXCLUDE", "pattern", EXTRACT, read::exclude,
        "Tables that no TABLE takes, above or below this line."),
    keyword("MAP", "pattern, TARGET name [, KEYCOLS (column, …)] [, [NO]HANDLECOLLISIONS];", REPLICAT, read::map,
        "Applies source tables to target tables, column by column name. A `*` in TARGET stands for the source's name."),
    keyword("MAPEXCLUDE", "pattern", REPLICAT, read::exclude,
        "Source tables that no MAP takes, above or below this line."),
    keyword("HANDLECOLLISIONS", "", REPLICAT, |draft, _| set(&mut draft.handle_collisions, true),
        "For the MAPs below: overwrites duplicates and gets past missing rows, and counts both."),
    keyword("NOHANDLECOLLISIONS", "", REPLICAT, |draft, _| set(&mut draft.handle_collisions, false),
        "For the MAPs below: a duplicate or missing row stops the replicat. The default."),
    keyword("GETTRUNCATES", "", BOTH, |draft, _| set(&mut draft.truncates, Truncates::Get),
        "For the tables below: replicates TRUNCATE. The default in extract; replicat stops at one until told."),
    keyword("IGNORETRUNCATES", "", BOTH, |draft, _| set(&mut draft.truncates, Truncates::Ignore),
        "For the tables below: leaves the target's rows when the source is truncated."),
    keyword("ASSUMETARGETDEFS", "[OVERRIDE]", REPLICAT, read::assume_target_definitions,
        "Changes nothing, as trails describe their tables. With OVERRIDE, columns pair by position."),
    keyword("GROUPTRANSOPS", "n", REPLICAT, read::group_operations,
        "Commits at the first source commit after n changes. By default a commit takes all that waits, up to 8 MB."),
    keyword("DISCARDFILE", "[path] [, APPEND | PURGE] [, MAXBYTES n | MEGABYTES n]", REPLICAT, read::discard_file,
        "Takes each refused or skipped change. Defaults: `dirrpt/GROUP.dsc`, APPEND, 50 MB. A full file stops the replicat."),
    keyword("CHECKPOINTTABLE", "name", REPLICAT, read::checkpoint_table,
        "Where the target keeps positions, in place of `trailgate.checkpoint`. Give a load and its stream the same one."),
    keyword("DBOPTIONS", "[NO]SUPPRESSTRIGGERS", REPLICAT, read::database_options,
        "NOSUPPRESSTRIGGERS lets the target's triggers and cascades act on replicated rows."),
    keyword("TRANLOGOPTIONS", "PUBLICATION name", EXTRACT, read::log_options,
        "Reads PostgreSQL through a publication that the DBA made."),
];

/// Keywords, and why they change nothing here.
const NO_EFFECT: &[(&[&str], &str)] = &[
    (&["BATCHSQL"], "changes are always applied in batches"),
    (&["GETINSERTS", "GETUPDATES", "GETDELETES"], "every insert, update and delete is replicated"),
    (&["APPLYNOOPUPDATES", "ALLOWNOOPUPDATES"], "an update that changes nothing is not an error"),
    (&["LOGALLSUPCOLS", "UPDATERECORDFORMAT"], "the trail holds all that the source logs"),
    (&["NOPASSTHRU", "NOENCRYPTTRAIL"], "that is the default"),
    (&["DYNAMICRESOLUTION", "WILDCARDRESOLVE"], "a table is looked up when its first row arrives"),
    (&["CACHEMGR", "BR"], "memory is bounded whatever the size of a transaction"),
    (
        &["EOFDELAY", "EOFDELAYCSECS", "FLUSHSECS", "FLUSHCSECS", "CHECKPOINTSECS"],
        "changes move on as soon as they commit",
    ),
    (
        &["REPORT", "REPORTCOUNT", "REPORTROLLOVER", "DISCARDROLLOVER", "STATOPTIONS"],
        "counts are reported when the process stops",
    ),
];

#[rustfmt::skip]
const LACKING: &[&str] = &[
    "ALLOWDUPTARGETMAP", "BEGIN", "BULKLOAD", "CHARSET", "CHECKPARAMS", "COLMATCH", "COMPRESSDELETES",
    "COMPRESSUPDATES", "CUSEREXIT", "DDL", "DDLERROR", "DDLOPTIONS", "DECRYPTTRAIL", "ENCRYPTTRAIL",
    "FETCHOPTIONS", "FORMATASCII", "FORMATSQL", "FORMATXML", "GENLOADFILES", "GETUPDATEBEFORES",
    "IGNOREDELETES", "IGNOREINSERTS", "IGNOREUPDATES", "INCLUDE", "INSERTALLRECORDS", "INSERTDELETES",
    "INSERTMISSINGUPDATES", "INSERTUPDATES", "MACRO", "MAXTRANSOPS", "NOCOMPRESSDELETES",
    "NOCOMPRESSUPDATES", "OBEY", "OUTPUTFORMAT", "PASSTHRU", "REPERROR", "RMTFILE", "RMTHOST", "RMTTASK",
    "RMTTRAIL", "SEQUENCE", "SETENV", "SOURCECATALOG", "SOURCEDEFS", "SQLEXEC", "UPDATEDELETES",
    "UPDATEINSERTS", "USERIDALIAS",
];

fn all() -> impl Iterator<Item = Keyword> {
    let idle =
        NO_EFFECT.iter().flat_map(|(names, reason)| names.iter().map(|name| (name, Effect::None(reason))));
    let lacking = LACKING.iter().map(|name| (name, Effect::Lacking));
    IMPLEMENTED.iter().copied().chain(idle.chain(lacking).map(|(name, effect)| Keyword {
        name,
        roles: BOTH,
        effect,
    }))
}

pub fn find(token: &Token) -> Option<Keyword> {
    all().find(|keyword| token.is(keyword.name))
}

pub fn names(role: Role) -> impl Iterator<Item = &'static str> {
    all().filter(move |keyword| keyword.roles.contains(&role)).map(|keyword| keyword.name)
}

pub fn needs_semicolon(token: &Token) -> bool {
    ["TABLE", "MAP", "SEQUENCE"].iter().any(|name| token.is(name))
}

/// Whether this is a parameter that is not also a clause of TABLE or MAP.
pub fn only_starts_statements(token: &Token) -> bool {
    let is_clause = |name: &str| name.ends_with("HANDLECOLLISIONS") || read::LACKING_CLAUSES.contains(&name);
    find(token).is_some_and(|keyword| !is_clause(keyword.name))
}

/// The generated part of `docs/parameters.md`.
pub fn reference_page() -> String {
    let code = |names: &[&str]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let mut page = String::from("## Parameters\n\n| Parameter | In | Meaning |\n|---|---|---|\n");
    for Keyword { name, roles, effect } in IMPLEMENTED {
        if let Effect::Read { syntax, about, .. } = effect {
            let roles = if let [only] = roles { only.to_string() } else { "both".into() };
            page += &format!(
                "| `{}` | {roles} | {about} |\n",
                format!("{name} {syntax}").trim_end().replace('|', "\\|")
            );
        }
    }
    page += "\n## Accepted with a notice\n\n| Parameter | Why it has no effect |\n|---|---|\n";
    for (names, reason) in NO_EFFECT {
        page += &format!("| {} | {reason} |\n", code(names));
    }
    page + &format!(
        "\n## Refused by name\n\n{}.\n\nIn TABLE and MAP: {}.\n",
        code(LACKING),
        code(read::LACKING_CLAUSES)
    )
}
