//! Every parameter that Trailgate knows. One that affects data or security is either implemented or
//! refused, never accepted and ignored.

use std::fmt;

use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::lexer::Token;
use crate::mapping::Truncates;
use crate::statements::{ddl, errors, files, login, manager, process, tables};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Extract,
    Replicat,
    Manager,
    Defgen,
    Globals,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Role::Extract => "extract",
            Role::Replicat => "replicat",
            Role::Manager => "manager",
            Role::Defgen => "defgen",
            Role::Globals => "GLOBALS",
        })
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
    /// Refused by name, with this advice.
    Lacking(&'static str),
}

#[derive(Clone, Copy)]
pub struct Keyword {
    pub name: &'static str,
    pub roles: &'static [Role],
    pub effect: Effect,
}

const EXTRACT: &[Role] = &[Role::Extract];
const REPLICAT: &[Role] = &[Role::Replicat];
const MANAGER: &[Role] = &[Role::Manager];
const DEFGEN: &[Role] = &[Role::Defgen];
const GROUPS: &[Role] = &[Role::Extract, Role::Replicat];
const SOURCES: &[Role] = &[Role::Extract, Role::Defgen];
const LOGINS: &[Role] = &[Role::Extract, Role::Replicat, Role::Defgen];
const ALL: &[Role] = &[Role::Extract, Role::Replicat, Role::Manager, Role::Defgen, Role::Globals];

pub const ALL_IS_LOGGED: &str =
    "the trail holds all that the source logs; ADD TRANDATA with ALLCOLS makes that whole rows";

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
    keyword("EXTRACT", "name", EXTRACT, process::group,
        "Names the group. Its slot, publication or triggers on the source carry this name."),
    keyword("REPLICAT", "name", REPLICAT, process::group,
        "Names the group. Its checkpoint on the target carries this name."),
    keyword("SOURCEDB", "'url' | name [, USERID … | USERIDALIAS …]", SOURCES, login::database,
        "The database to read: its URL, or a name that ADD CONNECTION has bound."),
    keyword("TARGETDB", "'url' | name [, USERID … | USERIDALIAS …]", REPLICAT, login::database,
        "The database to write."),
    keyword("USERID", "user[@name] [, PASSWORD password]", LOGINS, login::user,
        "Logs in as this user, whatever the URL says. Unless a database is named above, `@name` is a connection."),
    keyword("USERIDALIAS", "alias [DOMAIN name]", LOGINS, login::alias,
        "Logs in with an entry of the credential store."),
    keyword("SOURCEISTABLE", "", EXTRACT, |draft, _| set(&mut draft.runs_once, true),
        "Writes a snapshot of the tables to the EXTFILE, RMTFILE or RMTTASK, then exits."),
    keyword("SPECIALRUN", "", REPLICAT, |draft, _| set(&mut draft.runs_once, true),
        "Applies what the EXTFILE or EXTTRAIL holds, then exits. Needs no REPLICAT line."),
    keyword("END", "RUNTIME", GROUPS, process::end,
        "Exits after everything that was committed (extract) or in the trail (replicat) at the start."),
    keyword("EXTTRAIL", "path [, MEGABYTES n]", GROUPS, |draft, arguments| files::trail(draft, arguments, false),
        "The trail of changes to write or read. A new file starts after 500 MB, or n. A replicat can take it from ADD REPLICAT."),
    keyword("EXTFILE", "path [, PURGE]", GROUPS, |draft, arguments| files::file(draft, arguments, false),
        "The initial load to write or read. Extract replaces an older one; replicat can read while it writes."),
    keyword("EXTTRAILSOURCE", "path", EXTRACT, files::source_trail,
        "Makes the extract a pump, which reads this trail and needs no login. ADD EXTRACT can say it instead."),
    keyword("PASSTHRU", "", EXTRACT, |_, _| Ok(()),
        "Marks a pump. It passes on the rows of the tables that TABLE takes, unchanged."),
    keyword("RMTHOST", "host [, MGRPORT n] [, COMPRESS]", EXTRACT, files::host,
        "The paired manager that writes the remote trail or file below, on port 7809 or n. COMPRESS uses LZ4."),
    keyword("RMTTRAIL", "path [, MEGABYTES n]", EXTRACT, |draft, arguments| files::trail(draft, arguments, true),
        "Like EXTTRAIL, inside the receiver's `dirdat`."),
    keyword("RMTFILE", "path [, PURGE]", EXTRACT, |draft, arguments| files::file(draft, arguments, true),
        "Like EXTFILE, inside the receiver's `dirdat`."),
    keyword("RMTTASK", "REPLICAT, GROUP name", EXTRACT, files::task,
        "Sends the load to a SPECIALRUN group of the receiver, whose manager runs it. The extract ends as that group does."),
    keyword("FORMATASCII", "[, SQLLOADER | BCP | option, …]", EXTRACT, files::format,
        "Writes the file below as [text](loader-files.md), for other programs."),
    keyword("GENLOADFILES", "[template]", REPLICAT, files::load_template,
        "Writes each MAP's [run and control files](loader-files.md), then exits. The default is `sqlldr.tpl`."),
    keyword("SOURCEDEFS", "path [OVERRIDE]", REPLICAT, files::source_definitions,
        "A file from defgen. It gives GENLOADFILES the source's columns. With OVERRIDE it also names a trail's columns, by position."),
    keyword("DEFSFILE", "path [, APPEND | PURGE]", DEFGEN, files::definitions_file,
        "The file to write. One that exists needs APPEND or PURGE."),
    keyword("TABLE", "pattern [, clause …];", SOURCES, tables::table,
        "Tables to read, with their [clauses](mapping.md#clauses)."),
    keyword("SOURCECATALOG", "name", LOGINS, tables::source_catalog,
        "The Oracle container of the source tables below, unless their names have three parts."),
    keyword("SCHEMAEXCLUDE", "pattern", LOGINS, tables::exclude_schema, "Schemas that no TABLE or MAP takes."),
    keyword("TABLEEXCLUDE", "pattern", SOURCES, tables::exclude,
        "Tables that no TABLE takes, above or below this line."),
    keyword("MAP", "pattern, TARGET name [, clause …];", REPLICAT, tables::map,
        "Applies source tables to target tables, by column name or by their [clauses](mapping.md#clauses). A `*` in TARGET stands for the source's name."),
    keyword("ALLOWDUPTARGETMAP", "", REPLICAT, |draft, _| set(&mut draft.allows_twin_maps, true),
        "Lets several MAPs apply one source table to one target table."),
    keyword("LOADMODE", "APPEND | UPSERT | REPLACE", REPLICAT, |draft, arguments| set(&mut draft.load_mode, Some(tables::load_mode(arguments)?)),
        "For the MAPs below: how an [initial load](mapping.md#loads) treats the rows that its table has."),
    keyword("REPERROR", "(code | class | DEFAULT | DEFAULT2, response) | RESET", REPLICAT, |draft, arguments| errors::rule(&mut draft.errors, arguments),
        "For the MAPs below: what to do about a [rejected row](bad-rows.md)."),
    keyword("ERRORTABLE", "name", REPLICAT, |draft, arguments| errors::table(&mut draft.errors, arguments),
        "For the MAPs below: a table, created if need be, that takes each rejected row."),
    keyword("REPLACEBADVALUES", "NULL | NEAREST | NEVER", REPLICAT, |draft, arguments| set(&mut draft.replacement, tables::replacement(arguments)?),
        "For the MAPs below: what a column gets for a [value that it cannot hold](types.md#replacing-values). The default is NEVER."),
    keyword("MAPEXCLUDE", "pattern", REPLICAT, tables::exclude,
        "Source tables that no MAP takes, above or below this line."),
    keyword("HANDLECOLLISIONS", "", REPLICAT, |draft, _| set(&mut draft.handle_collisions, true),
        "For the MAPs below: overwrites duplicates and gets past missing rows, and counts both."),
    keyword("NOHANDLECOLLISIONS", "", REPLICAT, |draft, _| set(&mut draft.handle_collisions, false),
        "For the MAPs below: a duplicate or missing row stops the replicat. The default."),
    keyword("GETTRUNCATES", "", GROUPS, |draft, _| set(&mut draft.truncates, Truncates::Get),
        "For the tables below: replicates TRUNCATE. The default in extract; replicat stops at one until told."),
    keyword("IGNORETRUNCATES", "", GROUPS, |draft, _| set(&mut draft.truncates, Truncates::Ignore),
        "For the tables below: leaves the target's rows when the source is truncated."),
    keyword("DDL", "[INCLUDE | EXCLUDE [MAPPED | ALL] [OPTYPE word] [OBJTYPE TABLE] [OBJNAME pattern] [INSTR 'text']] …", GROUPS, ddl::rules,
        "Follows [changes to the tables](schema-changes.md), and copies new ones that a wildcard takes."),
    keyword("DDLOPTIONS", "ADDTRANDATA", GROUPS, ddl::options,
        "Has the source log whole rows for a new table or partition that has no key."),
    keyword("DEFAULTSCHEMA", "name", REPLICAT, tables::default_schema,
        "Has `TARGET *.*` name tables as `replicate` does: this schema of the source becomes the target's default one."),
    keyword("ASSUMETARGETDEFS", "[OVERRIDE]", REPLICAT, process::assume_target_definitions,
        "Changes nothing, as trails describe their tables. With OVERRIDE, columns pair by position."),
    keyword("GROUPTRANSOPS", "n", REPLICAT, process::group_operations,
        "Commits at the first source commit after n changes. By default a commit takes all that waits, up to 8 MB."),
    keyword("DISCARDFILE", "[path] [, APPEND | PURGE] [, MAXBYTES n | MEGABYTES n]", REPLICAT, files::discard_file,
        "Takes each refused or skipped change. Defaults: `dirrpt/GROUP.dsc`, APPEND, 50 MB. A full file stops the replicat."),
    keyword("CHECKPOINTTABLE", "name", &[Role::Replicat, Role::Globals], process::checkpoint_table,
        "Where the target keeps positions, in place of `trailgate.checkpoint`. In GLOBALS, for each replicat added from then on."),
    keyword("DBOPTIONS", "[NO]SUPPRESSTRIGGERS | DRIVER THIN | DRIVER OCI | HOST name | CONNECTIONPORT n", LOGINS, process::database_options,
        "NOSUPPRESSTRIGGERS lets the target's triggers and cascades act on replicated rows. DRIVER picks [Oracle's driver](oracle.md). HOST and CONNECTIONPORT take the place of those in a PostgreSQL URL."),
    keyword("TRANLOGOPTIONS", "PUBLICATION name | EXCLUDEUSER user | RECORDFILE path | REPLAYFILE path", EXTRACT, process::log_options,
        "PUBLICATION reads PostgreSQL through one that the DBA made. The others are for [Oracle's redo](oracle-capture.md)."),
    keyword("SETENV", "(NAME = 'value')", LOGINS, process::environment, "Sets a variable for the whole process, wherever it stands."),
    keyword("REPORTCOUNT", "[EVERY] n RECORDS | SECONDS | MINUTES | HOURS [, RATE]", GROUPS, process::report_count,
        "Writes the number of changes so far to the report, at most ten times a second."),
    keyword("CHECKPARAMS", "", GROUPS, |draft, _| set(&mut draft.process.only_checks, true), "Checks the file, and exits."),
    keyword("NOUSEANSISQLQUOTES", "", &[Role::Globals], |draft, _| set(&mut draft.has_old_quotes, true),
        "In expressions, double quotes hold text and not a column's name."),
    keyword("PORT", "n", MANAGER, manager::port,
        "Takes trails and files from [paired homes](remote-trails.md) on this port."),
    keyword("ACCESSRULE", "[, PROG SERVER | REPLICAT | *] [, IPADDR address] [, PEER name] [, PRI n], ALLOW | DENY", MANAGER, manager::access_rule,
        "Narrows what paired senders may do. The first rule that fits decides, lowest PRI first; with none, they may."),
    keyword("AUTOSTART", "EXTRACT | REPLICAT | ER name", MANAGER, manager::auto_start,
        "Starts these groups when the manager starts. Tasks are left out."),
    keyword("AUTORESTART", "EXTRACT | REPLICAT | ER name [, RETRIES n] [, WAITMINUTES | WAITSECONDS n] [, RESETMINUTES | RESETSECONDS n]", MANAGER, manager::auto_restart,
        "Restarts an abended group after 2 minutes, and retries twice more within 120. Not after KILL, and not a task."),
    keyword("SCHEDULE", "group, EVERY n SECONDS | MINUTES | HOURS | DAYS [, THEN group …]", MANAGER, manager::schedule,
        "Starts a group [this often](manager.md#schedules), and each further one when the one before has finished."),
    keyword("PURGEOLDEXTRACTS", "path [, [NO]USECHECKPOINTS] [, MINKEEPFILES n] [, MINKEEPHOURS | MINKEEPDAYS n] [, FREQUENCYMINUTES | FREQUENCYHOURS n]", MANAGER, manager::purge,
        "Deletes trail files that no group of this home still needs. A trail that none reads is kept, unless NOUSECHECKPOINTS."),
    keyword("CHECKMINUTES", "n", MANAGER, manager::period, "How often to purge. The default is 10 minutes."),
    keyword("CHECKSECONDS", "n", MANAGER, manager::period, "The same, in seconds."),
    keyword("LAGREPORTHOURS", "n", MANAGER, manager::period,
        "How often to write each running group's lag to `ggserr.log`. The default is an hour."),
    keyword("LAGREPORTMINUTES", "n", MANAGER, manager::period, "The same, in minutes."),
    keyword("LAGREPORTSECONDS", "n", MANAGER, manager::period, "The same, in seconds."),
    keyword("LAGINFOHOURS", "n", MANAGER, manager::period, "Reports only a lag of at least this."),
    keyword("LAGINFOMINUTES", "n", MANAGER, manager::period, "The same, in minutes."),
    keyword("LAGINFOSECONDS", "n", MANAGER, manager::period, "The same, in seconds."),
    keyword("LAGCRITICALHOURS", "n", MANAGER, manager::period,
        "Logs a warning as soon as a lag reaches this, and at each report while it lasts."),
    keyword("LAGCRITICALMINUTES", "n", MANAGER, manager::period, "The same, in minutes."),
    keyword("LAGCRITICALSECONDS", "n", MANAGER, manager::period, "The same, in seconds."),
    keyword("RETAINEDLOGWARNING", "[MEGABYTES n] [, CHECKSECONDS n]", MANAGER, manager::retained_log,
        "Warns when a source retains this much log for an extract (1,024), and at each doubling. It asks this often (30)."),
];

/// Each holds for the TABLEs or MAPs below it, until its opposite. The default comes second.
#[rustfmt::skip]
const TOGGLES: &[([&str; 2], &[Role], &str)] = &[
    (["IGNOREINSERTS", "GETINSERTS"], GROUPS, "Leaves out inserts."),
    (["IGNOREUPDATES", "GETUPDATES"], GROUPS, "Leaves out updates."),
    (["IGNOREDELETES", "GETDELETES"], GROUPS, "Leaves out deletes."),
    (["INSERTALLRECORDS", "NOINSERTALLRECORDS"], REPLICAT, "Applies every change as an insert, which makes a history."),
    (["INSERTUPDATES", "NOINSERTUPDATES"], REPLICAT, "Applies each update as an insert."),
    (["INSERTDELETES", "NOINSERTDELETES"], REPLICAT, "Applies each delete as an insert of the old row."),
    (["GETUPDATEBEFORES", "IGNOREUPDATEBEFORES"], GROUPS, "Where an update is inserted, inserts its old row first."),
    (["INSERTMISSINGUPDATES", "NOINSERTMISSINGUPDATES"], REPLICAT, "Inserts the row of an update that finds none."),
    (["UPDATEINSERTS", "NOUPDATEINSERTS"], REPLICAT, "Applies each insert as an update."),
    (["UPDATEDELETES", "NOUPDATEDELETES"], REPLICAT, "Applies each delete as an update, as for a flag that COLMAP sets."),
];

/// Keywords, and why they change nothing here.
const NO_EFFECT: &[(&[&str], &str)] = &[
    (&["BATCHSQL", "BULKLOAD"], "changes are always applied in batches"),
    (&["MAXTRANSOPS"], "a source transaction is never split, whatever its size"),
    (&["THREADOPTIONS"], "a group has one way to work"),
    (&["GETENV"], "the report does not show the environment"),
    (
        &["USEANSISQLQUOTES", "GETAPPLOPS", "NOTRIMSPACES", "NOTRIMVARSPACES", "NAMEMATCHIGNORECASE"],
        "that is the default",
    ),
    (
        &["GGSCHEMA", "MGRSERVNAME", "ENABLEMONITORING", "ENABLEMONITORAGENT", "SYSLOG"],
        "it serves a part of GoldenGate that Trailgate does without",
    ),
    (&["ALLOWOUTPUTDIR"], "a sender writes only inside dirdat"),
    (&["APPLYNOOPUPDATES", "ALLOWNOOPUPDATES"], "an update that changes nothing is not an error"),
    (
        &[
            "LOGALLSUPCOLS",
            "UPDATERECORDFORMAT",
            "COMPRESSUPDATES",
            "NOCOMPRESSUPDATES",
            "COMPRESSDELETES",
            "NOCOMPRESSDELETES",
        ],
        ALL_IS_LOGGED,
    ),
    (&["NOPASSTHRU", "NOENCRYPTTRAIL"], "that is the default"),
    (&["DYNAMICRESOLUTION", "WILDCARDRESOLVE"], "a table is looked up when its first row arrives"),
    (&["DYNAMICPORTLIST"], "every transfer uses the manager's own port"),
    (&["STARTUPVALIDATIONDELAY", "STARTUPVALIDATIONDELAYCSECS"], "START waits until the process is at work"),
    (
        &["DOWNCRITICAL", "DOWNREPORTMINUTES", "DOWNREPORTHOURS"],
        "each stop and abend is logged as it happens",
    ),
    (&["CACHEMGR", "BR"], "memory is bounded whatever the size of a transaction"),
    (
        &["EOFDELAY", "EOFDELAYCSECS", "FLUSHSECS", "FLUSHCSECS", "CHECKPOINTSECS"],
        "changes move on as soon as they commit",
    ),
    (
        &["REPORT", "REPORTROLLOVER", "DISCARDROLLOVER", "STATOPTIONS"],
        "STATS gives the counts, and the report ends with them",
    ),
];

/// Keywords that change nothing in this role, and why.
const IDLE: &[(&[&str], Role, &str)] = &[
    (&["DISCARDFILE"], Role::Extract, "an extract stops rather than discard a change"),
    (&["USERID", "USERIDALIAS", "SOURCEDB", "TARGETDB"], Role::Manager, "the manager needs no database"),
];

/// Keywords, and what to do without them.
const LACKING: &[(&[&str], &str)] = &[
    (&["DDLERROR", "DDLSUBST"], "remove it; a change that the target has already is not made again"),
    (&["SEQUENCE"], "remove it, and advance the target's sequences at cut-over"),
    (
        &["ENCRYPTTRAIL", "DECRYPTTRAIL"],
        "keep the home on an encrypted file system; transfers are always encrypted",
    ),
    (
        &["GETREPLICATES", "IGNOREREPLICATES", "IGNOREAPPLOPS", "TRACETABLE"],
        "two-way replication is not supported",
    ),
    (
        &["CUSEREXIT", "JVMOPTIONS", "CUSTOMPROPS"],
        "no user exit or Java adapter runs; FORMATASCII and `logdump --json` feed other programs",
    ),
    (
        &["FORMATSQL", "FORMATXML", "OUTPUTFORMAT"],
        "write FORMATASCII, or read the trail with `logdump --json`",
    ),
    (&["BEGIN"], "give BEGIN to ADD or ALTER, in ggsci"),
    (&["CHARSET", "SOURCECHARSET"], "save the file as UTF-8; values are always converted to it"),
    (
        &["COLMATCH", "TRIMSPACES", "TRIMVARSPACES", "NAMEMATCHEXACT"],
        "say it in each MAP's COLMAP, with a MACRO if there are many",
    ),
    (&["FETCHOPTIONS"], "have the source log whole rows, by ADD TRANDATA with ALLCOLS"),
    (&["SQLEXEC"], "write it inside a TABLE or MAP, as a lookup"),
    (&["TARGETDEFS"], "remove it: an extract's COLMAP needs no definitions"),
];

fn all() -> impl Iterator<Item = Keyword> {
    let with = |effect: fn(&'static str) -> Effect| {
        move |&(names, words): &(&'static [&'static str], &'static str)| {
            names.iter().map(move |&name| Keyword { name, roles: ALL, effect: effect(words) })
        }
    };
    let toggles = TOGGLES
        .iter()
        .flat_map(|(names, roles, about)| names.map(|name| keyword(name, "", roles, tables::toggle, about)));
    let others =
        NO_EFFECT.iter().flat_map(with(Effect::None)).chain(LACKING.iter().flat_map(with(Effect::Lacking)));
    IMPLEMENTED.iter().copied().chain(toggles).chain(others)
}

pub fn find(token: &Token) -> Option<Keyword> {
    all().find(|keyword| token.is(keyword.name))
}

pub fn idle_reason(name: &str, role: Role) -> Option<&'static str> {
    IDLE.iter().find(|(names, idle_in, _)| *idle_in == role && names.contains(&name)).map(|entry| entry.2)
}

pub fn names(role: Role) -> impl Iterator<Item = &'static str> {
    all().filter(move |keyword| keyword.roles.contains(&role)).map(|keyword| keyword.name)
}

pub fn needs_semicolon(token: &Token) -> bool {
    ["TABLE", "MAP", "SEQUENCE"].iter().any(|name| token.is(name))
}

/// Whether this is a parameter that is not also a clause of TABLE or MAP.
pub fn only_starts_statements(token: &Token) -> bool {
    find(token).is_some_and(|keyword| !tables::is_clause(keyword.name))
}

/// The generated part of `docs/parameters.md`.
pub fn reference_page() -> String {
    let code = |names: &[&str]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let listed = |roles: &[Role]| roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", ");
    let mut page = String::from("## Parameters\n\n| Parameter | In | Meaning |\n|---|---|---|\n");
    for Keyword { name, roles, effect } in IMPLEMENTED {
        if let Effect::Read { syntax, about, .. } = effect {
            let roles = listed(roles);
            page += &format!(
                "| `{}` | {roles} | {about} |\n",
                format!("{name} {syntax}").trim_end().replace('|', "\\|")
            );
        }
    }
    page += "\n## Toggles\n\nEach holds for the TABLEs or MAPs below it.\n\n| Toggle | Until | In | Meaning |\n|---|---|---|---|\n";
    for ([on, off], roles, about) in TOGGLES {
        page += &format!("| `{on}` | `{off}` | {} | {about} |\n", listed(roles));
    }
    for (heading, column, rows) in [
        ("Accepted with a notice", "Why it has no effect", NO_EFFECT),
        ("Refused by name", "What to do", LACKING),
    ] {
        page += &format!("\n## {heading}\n\n| Parameter | {column} |\n|---|---|\n");
        page.extend(rows.iter().map(|(names, words)| format!("| {} | {words} |\n", code(names))));
        let idle = IDLE.iter().filter(|_| rows == NO_EFFECT);
        page.extend(idle.map(|(names, role, words)| format!("| In {role}: {} | {words} |\n", code(names))));
    }
    page + &format!("\nIn TABLE and MAP: {}.\n", code(tables::LACKING_CLAUSES))
}
