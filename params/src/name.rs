//! Names and wildcard patterns as users write them.
//!
//! An unquoted name matches in any letter case, a double-quoted one exactly. `*` and `?` are
//! wildcards in both; inside quotes a backslash makes them, or itself, plain.

use std::fmt::{self, Write};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Atom {
    Letter(char),
    AnyOne,
    AnyRun,
}

/// One part of a dotted name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    atoms: Vec<Atom>,
    quoted: bool,
}

impl Name {
    /// Matches `text` and nothing else.
    pub fn exact(text: &str) -> Name {
        Name { atoms: text.chars().map(Atom::Letter).collect(), quoted: true }
    }

    /// Matches `text` in any letter case, with `*` and `?` as wildcards and nothing else special.
    pub fn loose(text: &str) -> Name {
        let atom = |letter| match letter {
            '*' => Atom::AnyRun,
            '?' => Atom::AnyOne,
            _ => Atom::Letter(letter),
        };
        Name { atoms: text.chars().map(atom).collect(), quoted: false }
    }

    /// The name of an object that is not looked up in any letter case: lower case, unless quoted.
    pub fn folded(&self) -> String {
        self.in_case(str::to_lowercase).fill("")
    }

    /// Its letters in that case, unless it is quoted.
    pub fn in_case(&self, fold: fn(&str) -> String) -> Name {
        if self.quoted { self.clone() } else { Name::loose(&fold(&self.fill("*"))) }
    }

    /// The same where a database folds to upper case.
    pub fn upper(&self) -> String {
        self.in_case(str::to_uppercase).fill("")
    }

    pub fn is_wild(&self) -> bool {
        self.atoms.iter().any(|atom| !matches!(atom, Atom::Letter(_)))
    }

    /// The name, with `star` in the place of each `*`.
    pub fn fill(&self, star: &str) -> String {
        let mut text = String::new();
        for atom in &self.atoms {
            match atom {
                Atom::Letter(letter) => text.push(*letter),
                Atom::AnyOne => text.push('?'),
                Atom::AnyRun => text.push_str(star),
            }
        }
        text
    }

    pub fn matches(&self, text: &str) -> bool {
        let same = |wanted: char, found: char| {
            wanted == found || (!self.quoted && wanted.to_lowercase().eq(found.to_lowercase()))
        };
        // Only the latest `*` ever needs to take more, so one fall-back point is enough.
        let (mut atoms, mut rest, mut fall_back) = (self.atoms.as_slice(), text.chars(), None);
        loop {
            if let [Atom::AnyRun, after @ ..] = atoms {
                (atoms, fall_back) = (after, Some((after, rest.clone())));
                continue;
            }
            match (atoms.split_off_first(), rest.next()) {
                (None, None) => return true,
                (Some(Atom::AnyOne), Some(_)) => {}
                (Some(&Atom::Letter(wanted)), Some(found)) if same(wanted, found) => {}
                _ => {
                    let Some((after, from)) = &mut fall_back else { return false };
                    if from.next().is_none() {
                        return false;
                    }
                    (atoms, rest) = (*after, from.clone());
                }
            }
        }
    }

    /// Reads one part off the front of `text`, stopping before a dot.
    fn take(text: &mut &str) -> Result<Name, &'static str> {
        let quoted = text.starts_with('"');
        let (mut atoms, mut letters) = (Vec::new(), text[usize::from(quoted)..].chars());
        while quoted || !(letters.as_str().is_empty() || letters.as_str().starts_with('.')) {
            atoms.push(match letters.next().ok_or("a double quote is not closed")? {
                '"' if !quoted => return Err("a double quote must enclose a whole name"),
                '"' if !letters.as_str().starts_with('"') => break,
                '"' => Atom::Letter(letters.next().unwrap_or('"')),
                '\\' if quoted => Atom::Letter(match letters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some(plain @ ('*' | '?' | '\\')) => plain,
                    _ => return Err(r"in quotes, a backslash is written \\"),
                }),
                '*' => Atom::AnyRun,
                '?' => Atom::AnyOne,
                letter => Atom::Letter(letter),
            });
        }
        *text = letters.as_str();
        if atoms.is_empty() { Err("a name is empty") } else { Ok(Name { atoms, quoted }) }
    }
}

fn parts(mut text: &str) -> Result<Vec<Name>, &'static str> {
    let mut parts = vec![Name::take(&mut text)?];
    while !text.is_empty() {
        text = text.strip_prefix('.').ok_or("a double quote must enclose a whole name")?;
        parts.push(Name::take(&mut text)?);
    }
    Ok(parts)
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Name, Self::Err> {
        match <[Name; 1]>::try_from(parts(text)?) {
            Ok([name]) if !name.is_wild() => Ok(name),
            _ => Err("expected a plain name, without dots or wildcards"),
        }
    }
}

/// Writes the name as a parameter file would.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.quoted { "\"" } else { "" };
        f.write_str(quote)?;
        for atom in &self.atoms {
            match *atom {
                Atom::AnyOne => f.write_char('?')?,
                Atom::AnyRun => f.write_char('*')?,
                Atom::Letter('"') => f.write_str("\"\"")?,
                Atom::Letter('\n') => f.write_str("\\n")?,
                Atom::Letter('\r') => f.write_str("\\r")?,
                Atom::Letter(special @ ('*' | '?' | '\\')) if self.quoted => write!(f, "\\{special}")?,
                Atom::Letter(letter) => f.write_char(letter)?,
            }
        }
        f.write_str(quote)
    }
}

/// `schema.table`, or `table` in any schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub schema: Option<Name>,
    pub table: Name,
}

impl Pattern {
    pub fn exact(schema: &str, table: &str) -> Pattern {
        Pattern { schema: Some(Name::exact(schema)), table: Name::exact(table) }
    }

    /// Whether a parameter file reads it back as it is written.
    pub fn is_writable(&self) -> bool {
        let is_plain = |name: &Name| {
            name.fill("*").chars().all(|letter| letter.is_alphanumeric() || "_$*?".contains(letter))
        };
        self.schema.iter().chain([&self.table]).all(|name| name.quoted || is_plain(name))
    }

    /// `*.*`.
    pub fn all() -> Pattern {
        Pattern { schema: Some(Name::loose("*")), table: Name::loose("*") }
    }

    pub fn is_wild(&self) -> bool {
        self.table.is_wild() || self.schema.as_ref().is_some_and(Name::is_wild)
    }

    pub fn matches(&self, schema: &str, table: &str) -> bool {
        self.table.matches(table) && self.schema.as_ref().is_none_or(|name| name.matches(schema))
    }
}

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Pattern, Self::Err> {
        let mut parts = parts(text)?;
        match (parts.pop(), parts.pop()) {
            (Some(table), schema) if parts.is_empty() => Ok(Pattern { schema, table }),
            _ => Err("expected schema.table; the database is named by the connection"),
        }
    }
}

/// A pattern, perhaps after the name of an Oracle container.
#[derive(Clone, Debug)]
pub struct Qualified {
    pub catalog: Option<Name>,
    pub pattern: Pattern,
}

impl FromStr for Qualified {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Qualified, Self::Err> {
        let mut parts = parts(text)?;
        match (parts.pop(), parts.pop(), parts.pop()) {
            (Some(table), schema, catalog) if parts.is_empty() => {
                Ok(Qualified { catalog, pattern: Pattern { schema, table } })
            }
            _ => Err("expected schema.table, or container.schema.table"),
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{schema}.")?;
        }
        write!(f, "{}", self.table)
    }
}
