//! Reads a file statement by statement into a draft.

use std::iter::Peekable;
use std::ops::Range;
use std::path::PathBuf;

use crate::arguments::{Arguments, Outcome};
use crate::diagnostic::Mistake;
use crate::keywords::{self, Effect, Role};
use crate::lexer::{self, Kind, Token};
use crate::settings::*;
use crate::{Ddl, Errors, File, GroupName, LoadMode, Map, Name, Operations, Pattern, Table, Truncates};

#[derive(Default)]
pub struct Draft {
    pub role: Role,
    pub process: ProcessSettings,
    pub has_old_quotes: bool,
    pub group: Option<GroupName>,
    pub login: Login,
    /// What an extract writes or a replicat reads, and the keyword that says so.
    pub files: Option<(Output, Range<usize>)>,
    pub format: Format,
    pub host: Option<Host>,
    pub source_trail: Option<PathBuf>,
    pub load_template: Option<PathBuf>,
    pub source_definitions: Option<SourceDefinitions>,
    pub definitions_file: DefinitionsFile,
    pub manager: Manager,
    /// SOURCEISTABLE or SPECIALRUN.
    pub runs_once: bool,
    pub end_at_runtime: bool,
    pub tables: Vec<Table>,
    pub maps: Vec<Map>,
    pub excluded: Vec<(Option<Name>, Pattern)>,
    /// The container that the login is to reach.
    pub catalog: Option<Name>,
    pub source_catalog: Option<Name>,
    pub log: LogOptions,
    pub ddl: Ddl,
    pub default_schema: Option<String>,
    pub allows_twin_maps: bool,
    pub operations: Operations,
    pub load_mode: Option<LoadMode>,
    pub replacement: Option<crate::Replacement>,
    pub errors: Errors,
    pub checkpoint_table: Option<Pattern>,
    pub discard_file: Option<DiscardFile>,
    pub group_operations: Option<u64>,
    pub columns_by_position: bool,
    pub let_triggers_fire: bool,
    pub handle_collisions: bool,
    pub truncates: Truncates,
    /// The keywords met so far, well formed or not, so that one mistake is not reported twice.
    seen: Vec<&'static str>,
    /// The keyword being read.
    pub keyword: &'static str,
    /// Where it stands.
    offset: usize,
    pub notices: Vec<(usize, String)>,
    pub mistakes: Vec<Mistake>,
}

impl Draft {
    pub fn read(role: Role, file: &File) -> Draft {
        let tokens = lexer::tokens(&file.text);
        let has_old_quotes =
            file.globals.has_old_quotes || crate::expression::quotes_literals_doubly(&tokens);
        let (mut draft, mut tokens) =
            (Draft { role, has_old_quotes, ..Draft::default() }, tokens.into_iter().peekable());
        let mut limits = crate::limits::Limits::default();
        while let Some(first) = tokens.next().filter(|_| !limits.are_passed(&mut draft)) {
            if !matches!(first.kind, Kind::LineEnd | Kind::Semicolon)
                && let Err(mistake) = draft.statement(first, &mut tokens)
            {
                draft.mistakes.push(mistake);
            }
        }
        draft
    }

    fn statement<'a>(
        &mut self,
        first: Token<'a>,
        tokens: &mut Peekable<impl Iterator<Item = Token<'a>>>,
    ) -> Outcome {
        let role = self.role;
        self.offset = first.start;
        let Some(keyword) = keywords::find(&first) else {
            take_statement(tokens, false).ok();
            if first.text.starts_with('#') {
                return Err(Mistake::at(first.span(), "no macro is defined above this")
                    .help("a comment starts with --"));
            }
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
        if let Some(reason) = keywords::idle_reason(name, role) {
            self.notice(name, reason);
            return Ok(());
        }
        match keyword.effect {
            _ if !keyword.roles.contains(&role) => {
                Err(arguments.mistake(format!("{name} is not a parameter of {role}")))
            }
            Effect::Lacking(help) => {
                Err(arguments.mistake(format!("Trailgate does not have {name}")).help(help))
            }
            Effect::None(reason) => {
                self.notice(name, reason);
                Ok(())
            }
            Effect::Read { read, .. } => {
                self.keyword = name;
                read(self, &mut arguments)?;
                arguments.end()?;
                if needs_semicolon && !has_semicolon {
                    return Err(Mistake::at(end, format!("{name} needs a semicolon at its end")));
                }
                Ok(())
            }
        }
    }

    pub fn has_seen(&self, keyword: &str) -> bool {
        self.seen.contains(&keyword)
    }

    pub fn notice(&mut self, parameter: &str, reason: &str) {
        self.notices.push((self.offset, format!("{parameter} has no effect here: {reason}.")));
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
