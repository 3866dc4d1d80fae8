//! What each program needs of its file as a whole.

use crate::diagnostic::{Mistake, Refusal};
use crate::draft::Draft;
use crate::keywords::Role;
use crate::lexer::{self, Kind, Token};
use crate::settings::*;
use crate::{File, GroupName, Pattern, Response};

const ROW_ID: (&str, &str) =
    ("only Oracle's redo has a ROWID", "store it with TOKENS in the extract that reads the redo");
const LOGINS: [&str; 3] = ["SOURCEDB", "USERID", "USERIDALIAS"];

pub fn parse_extract(file: &File, added: &Added) -> Result<Parsed<Extract>, Refusal> {
    let mut draft = Draft::read(Role::Extract, file);
    let is_load = draft.runs_once || added.runs_once;
    let source_trail = draft.source_trail.take().or_else(|| Some(added.input.as_ref()?.path().to_owned()));
    if !added.runs_once {
        draft.require(&["EXTRACT", "SOURCEISTABLE"], "name the group: EXTRACT name");
    }
    match source_trail {
        None if draft.has_seen("PASSTHRU") => draft.require(
            &["EXTTRAILSOURCE"],
            "PASSTHRU is for a pump: ADD EXTRACT name, EXTTRAILSOURCE dirdat/ea",
        ),
        None if draft.login.route.replay_file.is_some() => {}
        None => draft.require(&LOGINS, "name the source: SOURCEDB 'postgresql://user@host/db'"),
        Some(_) if is_load => draft.mistakes.push(Mistake::in_file("a pump cannot have SOURCEISTABLE")),
        Some(_) => {}
    }
    draft.require(
        &["EXTTRAIL", "EXTFILE", "RMTTRAIL", "RMTFILE", "RMTTASK"],
        "say where rows go: EXTTRAIL dirdat/ea",
    );
    draft.require(&["TABLE"], "say what to read: TABLE schema.*;");
    if let Some((output, span)) = &draft.files
        && let Some((message, help)) = misfit(output, is_load)
    {
        draft.mistakes.push(Mistake::at(span.clone(), message).help(help));
    }
    let has = |clause: fn(&crate::Table) -> bool| draft.tables.iter().any(clause);
    let misplaced = match &source_trail {
        _ if !is_load && has(|table| table.query.is_some() || table.predicate.is_some()) => {
            Some(("QUERY and SQLPREDICATE are for an initial load", "add SOURCEISTABLE, or write FILTER"))
        }
        trail if (is_load || trail.is_some()) && has(crate::Table::needs_row_id) => Some(ROW_ID),
        Some(_) if has(|table| !table.mapping.lookups.is_empty()) => {
            Some(("a pump has no database for SQLEXEC", "move it to the extract or the replicat"))
        }
        None if draft.catalog.as_ref().is_some_and(crate::Name::is_wild) => {
            Some(("Trailgate does not have wildcards for containers", "use an extract for each"))
        }
        _ => None,
    };
    draft.mistakes.extend(misplaced.map(|(message, help)| Mistake::in_file(message).help(help)));
    let excluded = draft.excluded_here();
    let output = draft.files.take().map(|(output, _)| output);
    draft.finish(file, |draft| {
        let input = match source_trail {
            Some(prefix) => Input::Trail(prefix),
            None if is_load => Input::Tables(draft.login),
            None => Input::Log(draft.login),
        };
        Some(Extract {
            group: draft.group.unwrap_or_else(|| GroupName::of_file(&file.path)),
            input,
            output: output?,
            tables: draft.tables,
            excluded,
            catalog: draft.catalog,
            log: draft.log,
            ddl: draft.ddl,
            end_at_runtime: draft.end_at_runtime,
        })
    })
}

/// Why an extract cannot write this, and what to do.
fn misfit(output: &Output, is_load: bool) -> Option<(&'static str, &'static str)> {
    Some(match (&output.files, output.format, is_load) {
        (_, format, _) if output.task.is_some() && format != Format::Trail => {
            ("a replicat cannot read FORMATASCII", "remove FORMATASCII, or write RMTFILE")
        }
        (Files::Trail { .. }, _, true) => {
            ("SOURCEISTABLE writes one file, not a trail", "write EXTFILE or RMTFILE instead")
        }
        (_, Format::SqlLoader | Format::Bcp, false) => {
            ("a loader's file holds an initial load", "add SOURCEISTABLE")
        }
        (Files::Single { .. }, Format::Trail, false) => (
            "this holds an initial load",
            "add SOURCEISTABLE, or write EXTTRAIL or RMTTRAIL to capture changes",
        ),
        (_, Format::Plain(Plain { has_placeholders: true, null_is_empty: true, .. }), false) => {
            ("NULL and a column that was not logged would look alike", "remove PLACEHOLDERS or NULLISSPACE")
        }
        _ => return None,
    })
}

pub fn parse_replicat(file: &File, added: &Added) -> Result<Parsed<Replicat>, Refusal> {
    let mut draft = Draft::read(Role::Replicat, file);
    if !added.runs_once {
        draft.require(&["REPLICAT", "SPECIALRUN", "GENLOADFILES"], "name the group: REPLICAT name");
    }
    draft.require(
        &["TARGETDB", "USERID", "USERIDALIAS"],
        "name the target: TARGETDB 'postgresql://user@host/db'",
    );
    if draft.has_seen("GENLOADFILES") {
        draft.require(&["EXTFILE"], "name the file that the loader is to read: EXTFILE dirdat/load.dat");
    } else if added.input.is_none() {
        draft.require(&["EXTTRAIL", "EXTFILE"], "say what to read: EXTTRAIL dirdat/ea");
    }
    draft.require(&["MAP"], "say where rows go: MAP schema.*, TARGET schema.*;");
    if draft.has_seen("SOURCEDEFS") && draft.has_seen("ASSUMETARGETDEFS") {
        draft.mistakes.push(
            Mistake::in_file("SOURCEDEFS and ASSUMETARGETDEFS contradict each other").help("remove one"),
        );
    }
    if draft.maps.iter().any(|map| map.mapping.needs_row_id()) {
        draft.mistakes.push(Mistake::in_file(ROW_ID.0).help(ROW_ID.1));
    }
    let sends_on =
        |(_, response): &(_, Response)| matches!(response, Response::Exception | Response::TransException);
    // A rule at the root may be meant for only some of the MAPs below it. The others then stop.
    let has_nowhere = draft.maps.iter().all(|map| map.exceptions.is_none() && map.errors.table.is_none());
    if has_nowhere
        && draft.mistakes.is_empty()
        && draft.maps.iter().any(|map| map.errors.rules.iter().any(sends_on))
    {
        let help = "add ERRORTABLE, MAPEXCEPTION or an EXCEPTIONSONLY MAP";
        draft.mistakes.push(Mistake::in_file("REPERROR's exceptions have nowhere to go").help(help));
    }
    draft.finish(file, |draft| {
        Some(Replicat {
            allows_twin_maps: draft.allows_twin_maps,
            ddl: draft.ddl,
            default_schema: draft.default_schema,
            group: draft.group.unwrap_or_else(|| GroupName::of_file(&file.path)),
            target: draft.login,
            input: draft.files.map(|(output, _)| output.files).or_else(|| added.input.clone())?,
            maps: draft.maps,
            excluded: draft.excluded,
            checkpoint_table: draft.checkpoint_table.or_else(|| added.checkpoint_table.clone()),
            discard_file: draft.discard_file,
            group_operations: draft.group_operations,
            columns_by_position: draft.columns_by_position,
            source_definitions: draft.source_definitions,
            load_template: draft.load_template,
            suppress_triggers: !draft.let_triggers_fire,
            end_at_runtime: draft.end_at_runtime || draft.runs_once || added.runs_once,
        })
    })
}

pub fn parse_manager(file: &File) -> Result<Parsed<Manager>, Refusal> {
    Draft::read(Role::Manager, file).finish(file, |draft| Some(draft.manager))
}

pub fn parse_defgen(file: &File) -> Result<Parsed<Defgen>, Refusal> {
    let mut draft = Draft::read(Role::Defgen, file);
    draft.require(&["DEFSFILE"], "name the file to write: DEFSFILE dirdef/source.def");
    draft.require(&LOGINS, "name the source: SOURCEDB 'postgresql://user@host/db'");
    draft.require(&["TABLE"], "say what to describe: TABLE schema.*;");
    let (name, excluded) = (GroupName::of_file(&file.path), draft.excluded_here());
    draft.finish(file, |Draft { login: source, definitions_file: file, tables, .. }| {
        Some(Defgen { name, source, file, tables, excluded })
    })
}

pub fn parse_globals(file: &File) -> Result<Parsed<Globals>, Refusal> {
    Draft::read(Role::Globals, file).finish(file, |Draft { checkpoint_table, has_old_quotes, .. }| {
        Some(Globals { checkpoint_table, has_old_quotes })
    })
}

/// The first two tokens of each line.
fn line_starts(text: &str) -> Vec<(Token<'_>, Option<Token<'_>>)> {
    let tokens = lexer::tokens(text);
    let lines = tokens.split(|token| matches!(token.kind, Kind::LineEnd | Kind::Semicolon));
    lines.filter_map(|line| Some((*line.first()?, line.get(1).copied()))).collect()
}

fn written_name(text: &str) -> Option<Token<'_>> {
    line_starts(text).into_iter().rfind(|(first, _)| first.is("EXTRACT") || first.is("REPLICAT"))?.1
}

/// The group that a file is for.
pub fn group_name(file: &File) -> GroupName {
    written_name(&file.text)
        .and_then(|name| name.text.parse().ok())
        .unwrap_or_else(|| GroupName::of_file(&file.path))
}

/// A file that was copied from another group's would take over that group's checkpoint or capture.
pub fn check_name(group: &GroupName, file: &File) -> Result<(), Refusal> {
    match written_name(&file.text).filter(|name| !name.is(group.as_str())) {
        Some(name) => Err(Refusal::new(
            file,
            &[Mistake::at(name.span(), format!("this is the file of {group}"))
                .help(format!("write {group}"))],
        )),
        None => Ok(()),
    }
}

/// What a file is for, and how it fares.
pub struct Checked {
    /// Such as `a pump's parameters`.
    pub role: &'static str,
    pub outcome: Result<Vec<String>, Refusal>,
}

/// Works out whose file this is, and checks it. Without `added`, an ADD is still to come, and may say
/// what the file does not. `None` if no line starts with a parameter that tells.
pub fn check(file: &File, added: Option<&Added>) -> Option<Checked> {
    fn checked<T>(role: &'static str, parsed: Result<Parsed<T>, Refusal>) -> Option<Checked> {
        Some(Checked { role, outcome: parsed.map(|parsed| parsed.notices) })
    }
    let lines = line_starts(&file.text);
    let has =
        |keywords: &[&str]| lines.iter().any(|(first, _)| keywords.iter().any(|keyword| first.is(keyword)));
    let has_own = |role| {
        lines
            .iter()
            .any(|(first, _)| crate::keywords::find(first).is_some_and(|keyword| keyword.roles == [role]))
    };
    let some_trail =
        Added { input: Some(Files::Trail { prefix: "".into(), megabytes: None }), ..Added::default() };
    let name = GroupName::of_file(&file.path);
    if name.as_str() == "globals" {
        checked("the home's globals", parse_globals(file))
    } else if has(&["DEFSFILE"]) {
        checked("defgen's parameters", parse_defgen(file))
    } else if has(&["REPLICAT", "MAP"]) && !has(&["EXTRACT"]) {
        checked("a replicat's parameters", parse_replicat(file, added.unwrap_or(&some_trail)))
    } else if has_own(Role::Extract) || has(&["TABLE"]) {
        let runs_once = !has(&["EXTTRAIL", "RMTTRAIL"]);
        let is_pump = has(&["PASSTHRU", "EXTTRAILSOURCE"])
            || !(has(&LOGINS) || has(&["SOURCEISTABLE", "TRANLOGOPTIONS"]));
        let (role, likely) = match is_pump {
            true => ("a pump's parameters", some_trail),
            false => ("an extract's parameters", Added { runs_once, ..Added::default() }),
        };
        checked(role, parse_extract(file, added.unwrap_or(&likely)))
    } else if has_own(Role::Manager) || name.as_str() == "mgr_" {
        checked("the manager's parameters", parse_manager(file))
    } else {
        None
    }
}

/// For a file that others include, or that is nobody's: its lines, in whichever role they fare best.
pub fn check_fragment(file: &File) -> Checked {
    let drafts = [Role::Replicat, Role::Extract].map(|role| Draft::read(role, file));
    let best = drafts.into_iter().min_by_key(|draft| draft.mistakes.len()).unwrap_or_default();
    Checked {
        role: "a part of a parameter file",
        outcome: best.finish(file, |_| Some(())).map(|parsed| parsed.notices),
    }
}

impl Draft {
    fn require(&mut self, any_of: &[&str], help: &str) {
        if !any_of.iter().any(|keyword| self.has_seen(keyword)) {
            self.mistakes.push(Mistake::in_file(format!("{} is missing", any_of[0])).help(help));
        }
    }

    /// The excludes that hold in the container that is read.
    fn excluded_here(&self) -> Vec<Pattern> {
        let here = self.catalog.as_ref().filter(|here| !here.is_wild()).map(|here| here.fill(""));
        let holds = |catalog: &Option<crate::Name>| {
            catalog.as_ref().zip(here.as_ref()).is_none_or(|(wanted, here)| wanted.matches(here))
        };
        self.excluded
            .iter()
            .filter(|(catalog, _)| holds(catalog))
            .map(|(_, pattern)| pattern.clone())
            .collect()
    }

    /// The settings, or every mistake. `build` finds a part missing only where there is one.
    fn finish<T>(
        mut self,
        file: &File,
        build: impl FnOnce(Draft) -> Option<T>,
    ) -> Result<Parsed<T>, Refusal> {
        let (mistakes, notices) = (std::mem::take(&mut self.mistakes), std::mem::take(&mut self.notices));
        let placed = |(offset, notice)| {
            let (path, line) = file.origin(offset);
            format!("{path}:{line}: {notice}")
        };
        let (process, notices) =
            (std::mem::take(&mut self.process), notices.into_iter().map(placed).collect());
        self.login.route.catalog = self.catalog.as_ref().map(ToString::to_string);
        match build(self) {
            Some(settings) if mistakes.is_empty() => Ok(Parsed { settings, process, notices }),
            _ => Err(Refusal::new(file, &mistakes)),
        }
    }
}
