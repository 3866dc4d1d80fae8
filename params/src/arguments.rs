//! A cursor over what follows a keyword.
//!
//! Messages never quote an argument, since it may be a password; the caret shows it instead.

use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use crate::Name;
use crate::diagnostic::Mistake;
use crate::lexer::{Kind, Token};

pub type Outcome<T = ()> = Result<T, Mistake>;

pub struct Arguments<'a> {
    rest: std::vec::IntoIter<Token<'a>>,
    /// The token last taken, at first the keyword.
    pub last: Range<usize>,
}

impl<'a> Arguments<'a> {
    pub fn new(keyword: &Token<'a>, tokens: Vec<Token<'a>>) -> Self {
        Arguments { rest: tokens.into_iter(), last: keyword.span() }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::at(self.last.clone(), message)
    }

    pub fn peek(&self) -> Option<&Token<'a>> {
        self.rest.as_slice().first()
    }

    fn take(&mut self, kinds: &[Kind], wanted: &str) -> Outcome<Token<'a>> {
        let token = self.rest.next().ok_or_else(|| self.mistake(format!("expected {wanted} after this")))?;
        self.last = token.span();
        if kinds.contains(&token.kind) { Ok(token) } else { Err(self.mistake(format!("expected {wanted}"))) }
    }

    /// A word or quoted text.
    pub fn text(&mut self, wanted: &str) -> Outcome<String> {
        let text = self.take(&[Kind::Word, Kind::Literal], wanted)?.unquoted();
        if text.is_empty() { Err(self.mistake(format!("expected {wanted}"))) } else { Ok(text) }
    }

    /// A [`Name`] or a [`crate::Pattern`].
    pub fn name<T: FromStr<Err = &'static str>>(&mut self, wanted: &str) -> Outcome<T> {
        self.take(&[Kind::Word], wanted)?.text.parse().map_err(|reason| self.mistake(reason))
    }

    pub fn number(&mut self, range: RangeInclusive<u64>) -> Outcome<u64> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        let number = self.take(&[Kind::Word], &wanted)?.text.parse().ok();
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.mistake(format!("expected {wanted}")))
    }

    /// `(name, name)`.
    pub fn columns(&mut self) -> Outcome<Vec<Name>> {
        self.take(&[Kind::Open], "a list of columns in parentheses")?;
        let mut names = vec![self.name("a column name")?];
        while self.peek().is_some_and(|token| token.kind == Kind::Word) {
            names.push(self.name("a column name")?);
        }
        self.take(&[Kind::Close], "a closing parenthesis").map(|_| names)
    }

    /// The next option, one of `known`, or `None` at the end. `lacking` are GoldenGate's options that
    /// Trailgate does not have.
    pub fn option(&mut self, known: &[&'static str], lacking: &[&str]) -> Outcome<Option<&'static str>> {
        let Some(token) = self.rest.next() else { return Ok(None) };
        self.last = token.span();
        if let Some(option) = known.iter().find(|option| token.is(option)) {
            return Ok(Some(option));
        }
        if let Some(option) = lacking.iter().find(|option| token.is(option)) {
            return Err(self.mistake(format!("Trailgate does not have {option}")));
        }
        Err(match known {
            [] => self.mistake("expected the end of the parameter"),
            [only] => self.mistake(format!("expected {only}")),
            [most @ .., last] => self
                .mistake(format!("expected {} or {last}", most.join(", ")))
                .suggest(token.text, known.iter().copied()),
        })
    }

    /// Like [`Self::option`], where there must be one.
    pub fn required_option(&mut self, known: &[&'static str], lacking: &[&str]) -> Outcome<&'static str> {
        self.option(known, lacking)?
            .ok_or_else(|| self.mistake(format!("expected {} after this", known.join(" or "))))
    }
}
