//! Reads a file statement by statement into a draft, then checks that the draft is complete.

use std::iter::Peekable;
use std::ops::Range;

use crate::Pattern;
use crate::arguments::{Arguments, Outcome};
use crate::diagnostic::{Mistake, Refusal};
use crate::keywords::{self, Effect, Role};
use crate::lexer::{self, Kind, Token};
use crate::settings::*;

#[derive(Default)]
pub struct Draft {
    pub group: Option<String>,
    pub login: Login,
    pub files: Option<(Files, Range<usize>)>,
    /// SOURCEISTABLE or SPECIALRUN.
    pub runs_once: bool,
    pub end_at_runtime: bool,
    pub tables: Vec<Table>,
    pub maps: Vec<Map>,
    pub excluded: Vec<Pattern>,
    pub publication: Option<String>,
    pub checkpoint_table: Option<Pattern>,
    pub discard_file: Option<DiscardFile>,
    pub group_operations: Option<u64>,
    pub columns_by_position: bool,
    pub let_triggers_fire: bool,
    pub handle_collisions: bool,
    pub truncates: Truncates,
    /// The keywords met so far, well formed or not, so that one mistake is not reported twice.
    seen: Vec<&'static str>,
    notices: Vec<String>,
    mistakes: Vec<Mistake>,
}

/// `path` is for messages.
pub fn parse_extract(path: &str, text: &str) -> Result<Parsed<Extract>, Refusal> {
    let mut draft = Draft::read(Role::Extract, text);
    draft.require(&["EXTRACT", "SOURCEISTABLE"], "name the group: EXTRACT name");
    draft.require(
        &["SOURCEDB", "USERID", "USERIDALIAS"],
        "name the source: SOURCEDB 'postgresql://user@host/db'",
    );
    draft.require(
        &["EXTTRAIL", "EXTFILE", "RMTTRAIL", "RMTFILE", "RMTTASK"],
        "say where rows go: EXTTRAIL dirdat/ea",
    );
    draft.require(&["TABLE"], "say what to read: TABLE schema.*;");
    match (&draft.files, draft.runs_once) {
        (Some((Files::Trail { .. }, span)), true) => draft.mistakes.push(
            Mistake::at(span.clone(), "SOURCEISTABLE writes one file, not a trail")
                .help("write EXTFILE instead"),
        ),
        (Some((Files::Load { .. }, span)), false) => draft.mistakes.push(
            Mistake::at(span.clone(), "EXTFILE holds an initial load")
                .help("add SOURCEISTABLE, or write EXTTRAIL to capture changes"),
        ),
        _ => {}
    }
    let (group, output) = draft.finish(path, text)?;
    let Draft { login: source, tables, excluded, publication, end_at_runtime, notices, .. } = draft;
    Ok(Parsed {
        settings: Extract { group, source, output, tables, excluded, publication, end_at_runtime },
        notices,
    })
}

pub fn parse_replicat(path: &str, text: &str) -> Result<Parsed<Replicat>, Refusal> {
    let mut draft = Draft::read(Role::Replicat, text);
    draft.require(&["REPLICAT", "SPECIALRUN"], "name the group: REPLICAT name");
    draft.require(
        &["TARGETDB", "USERID", "USERIDALIAS"],
        "name the target: TARGETDB 'postgresql://user@host/db'",
    );
    draft.require(&["EXTTRAIL", "EXTFILE"], "say what to read: EXTTRAIL dirdat/ea");
    draft.require(&["MAP"], "say where rows go: MAP schema.*, TARGET schema.*;");
    let (group, input) = draft.finish(path, text)?;
    let settings = Replicat {
        group,
        target: draft.login,
        input,
        maps: draft.maps,
        excluded: draft.excluded,
        checkpoint_table: draft.checkpoint_table,
        discard_file: draft.discard_file,
        group_operations: draft.group_operations,
        columns_by_position: draft.columns_by_position,
        suppress_triggers: !draft.let_triggers_fire,
        end_at_runtime: draft.end_at_runtime || draft.runs_once,
    };
    Ok(Parsed { settings, notices: draft.notices })
}

impl Draft {
    fn read(role: Role, text: &str) -> Draft {
        let mut draft = Draft::default();
        let mut tokens = lexer::tokens(text).into_iter().peekable();
        while let Some(first) = tokens.next() {
            if !matches!(first.kind, Kind::LineEnd | Kind::Semicolon)
                && let Err(mistake) = draft.statement(role, first, &mut tokens)
            {
                draft.mistakes.push(mistake);
            }
        }
        draft
    }

    fn statement<'a>(
        &mut self,
        role: Role,
        first: Token<'a>,
        tokens: &mut Peekable<impl Iterator<Item = Token<'a>>>,
    ) -> Outcome {
        let Some(keyword) = keywords::find(&first) else {
            take_statement(tokens, false).ok();
            let mistake =
                Mistake::at(first.span(), "unknown parameter").suggest(first.text, keywords::names(role));
            self.seen.extend(
                keywords::names(role)
                    .filter(|name| mistake.help.as_ref().is_some_and(|help| help.contains(name))),
            );
            return Err(mistake);
        };
        let name = keyword.name;
        if !self.seen.contains(&name) {
            self.seen.push(name);
        }
        let needs_semicolon = keywords::needs_semicolon(&first);
        let (rest, has_semicolon) = take_statement(tokens, needs_semicolon)?;
        let end = rest.last().unwrap_or(&first).span();
        let mut arguments = Arguments::new(&first, rest);
        match keyword.effect {
            _ if !keyword.roles.contains(&role) => {
                Err(arguments.mistake(format!("{name} is not a parameter of {role}")))
            }
            Effect::Lacking => Err(arguments.mistake(format!("Trailgate does not have {name}"))),
            Effect::None(reason) => {
                self.notices.push(format!("{name} has no effect here: {reason}."));
                Ok(())
            }
            Effect::Read { read, .. } => {
                read(self, &mut arguments)?;
                arguments.option(&[], &[])?;
                if needs_semicolon && !has_semicolon {
                    return Err(Mistake::at(end, format!("{name} needs a semicolon at its end")));
                }
                Ok(())
            }
        }
    }

    fn require(&mut self, any_of: &[&str], help: &str) {
        if !any_of.iter().any(|keyword| self.seen.contains(keyword)) {
            self.mistakes.push(Mistake::in_file(format!("{} is missing", any_of[0])).help(help));
        }
    }

    /// The group's name and its files, or every mistake. A one-off run is named after its file.
    fn finish(&mut self, path: &str, text: &str) -> Result<(String, Files), Refusal> {
        if self.mistakes.is_empty() && self.login.database.is_empty() {
            self.mistakes.push(
                Mistake::in_file("USERID names no database").help("add SOURCEDB or TARGETDB with a URL"),
            );
        }
        let stem =
            || std::path::Path::new(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        match self.files.take() {
            Some((files, _)) if self.mistakes.is_empty() => {
                Ok((self.group.take().unwrap_or_else(stem), files))
            }
            _ => Err(Refusal::new(path, text, &self.mistakes)),
        }
    }
}

/// The rest of a statement, and whether a semicolon ends it. One that `spans_lines` also ends where
/// a line starts a parameter that cannot be its option, so a lost semicolon is a single mistake.
fn take_statement<'a>(
    tokens: &mut Peekable<impl Iterator<Item = Token<'a>>>,
    spans_lines: bool,
) -> Outcome<(Vec<Token<'a>>, bool)> {
    let (mut taken, mut depth) = (Vec::new(), 0_usize);
    while let Some(token) = tokens.next() {
        match token.kind {
            Kind::Semicolon => return Ok((taken, true)),
            Kind::Unclosed => return Err(Mistake::at(token.span(), "this quote is not closed on its line")),
            Kind::LineEnd
                if spans_lines
                    && (depth > 0 || !tokens.peek().is_some_and(keywords::only_starts_statements)) => {}
            Kind::LineEnd => break,
            kind => {
                depth = (depth + usize::from(kind == Kind::Open))
                    .saturating_sub(usize::from(kind == Kind::Close));
                taken.push(token);
            }
        }
    }
    Ok((taken, false))
}
