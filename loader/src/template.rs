//! A template: the loader that it is for, and the text of each file, with `?tokens`.

use std::path::Path;

use db::{Error, Result};
use home::Home;

use crate::loaders::Loader;

/// Each is used unless the home has a file of its name.
pub const TEMPLATES: [(&str, &str); 6] = [
    ("sqlldr.tpl", include_str!("../templates/sqlldr.tpl")),
    ("bcpfmt.tpl", include_str!("../templates/bcpfmt.tpl")),
    ("db2cntl.tpl", include_str!("../templates/db2cntl.tpl")),
    ("mysql.tpl", include_str!("../templates/mysql.tpl")),
    ("pgcopy.tpl", include_str!("../templates/pgcopy.tpl")),
    ("sqlite.tpl", include_str!("../templates/sqlite.tpl")),
];

pub struct Template {
    pub loader: Loader,
    pub files: Vec<Section>,
}

/// Lines come with the place where they stand, for messages.
pub struct Section {
    pub name: Line,
    pub lines: Vec<Line>,
}

pub struct Line {
    place: String,
    text: String,
}

impl Template {
    pub fn find(home: &Home, name: &Path) -> Result<Template> {
        let (path, shown) = (home.resolve(name), name.display());
        let text = match TEMPLATES.iter().find(|(shipped, _)| name.as_os_str().eq_ignore_ascii_case(shipped))
        {
            _ if path.exists() => home::read_text(&path)?,
            Some((_, text)) => (*text).to_owned(),
            None => {
                let shipped = db::sql::list(TEMPLATES.map(|(name, _)| name));
                return Err(Error::fatal(format!("there is no template {shown}"))
                    .with_hint(format!("Trailgate has {shipped}")));
            }
        };
        let (mut loader, mut files) = (None, Vec::<Section>::new());
        for (number, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let line = |text: &str| Line { place: format!("{shown}:{number}"), text: text.to_owned() };
            let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or_default();
            match (word.to_ascii_lowercase().as_str(), files.last_mut()) {
                ("?file", _) => files.push(Section { name: line(rest.trim()), lines: Vec::new() }),
                (_, Some(file)) => file.lines.push(line(text)),
                ("?loader", None) => {
                    loader = Some(Loader::named(rest.trim()).map_err(|error| error.at(line("").place))?)
                }
                _ if text.trim().is_empty() || text.trim().starts_with('#') => {}
                _ => return Err(not_a_template(&line("").place)),
            }
        }
        files.iter_mut().for_each(Section::trim);
        let loader =
            loader.filter(|_| !files.is_empty()).ok_or_else(|| not_a_template(&shown.to_string()))?;
        Ok(Template { loader, files })
    }
}

fn not_a_template(place: &str) -> Error {
    Error::fatal(format!("{place}: expected a ?loader line, then ?file lines"))
        .with_hint("start from a template that CREATE SUBDIRS writes; Oracle's own cannot be read")
}

impl Section {
    /// A script's first line must be its first.
    fn trim(&mut self) {
        let is_blank = |line: &Line| line.text.trim().is_empty();
        while self.lines.pop_if(|line| is_blank(line)).is_some() {}
        self.lines.drain(..self.lines.iter().take_while(|line| is_blank(line)).count());
    }
}

impl Line {
    /// Replaces each `?token` by its value, which is not searched again. `??` is a question mark.
    pub fn fill(&self, value: impl Fn(&str) -> Result<String>) -> Result<String> {
        let (mut filled, mut rest) = (String::new(), self.text.as_str());
        while let Some((before, after)) = rest.split_once('?') {
            let (token, after) = after.split_at(after.bytes().take_while(u8::is_ascii_alphabetic).count());
            filled += before;
            if token.is_empty() {
                filled.push('?');
                rest = after.strip_prefix('?').unwrap_or(after);
            } else {
                filled += &value(&token.to_ascii_lowercase()).map_err(|error| error.at(&self.place))?;
                rest = after;
            }
        }
        Ok(filled + rest)
    }
}
