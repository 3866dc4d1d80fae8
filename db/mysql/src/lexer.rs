//! The words of a statement, or of a type as the catalog spells it.

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, a number or a name.
    Word(String),
    Name(String),
    Text(String),
    Symbol(char),
}

/// The parts of `sql_mode` that change how a statement is cut into words.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub has_ansi_quotes: bool,
    pub keeps_backslashes: bool,
}

/// What a versioned comment holds counts as part of the statement.
pub fn tokens(mut sql: &str, mode: Mode) -> impl Iterator<Item = Token> {
    let is_wordy =
        |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter) || !letter.is_ascii();
    std::iter::from_fn(move || {
        loop {
            sql = sql.trim_ascii_start();
            let is_dashed = sql
                .strip_prefix("--")
                .is_some_and(|rest| rest.bytes().next().is_none_or(|byte| byte <= b' '));
            sql = match sql.strip_prefix("/*!").or(sql.strip_prefix("/*M!")).or(sql.strip_prefix("*/")) {
                Some(rest) => rest.trim_start_matches(|letter: char| letter.is_ascii_digit()),
                None if sql.starts_with("/*") => sql[2..].split_once("*/")?.1,
                None if is_dashed || sql.starts_with('#') => sql.split_once('\n')?.1,
                None => break,
            };
        }
        let first = sql.chars().next()?;
        if is_wordy(first) {
            let word;
            (word, sql) = sql.split_at(sql.find(|letter| !is_wordy(letter)).unwrap_or(sql.len()));
            return Some(Token::Word(word.into()));
        }
        sql = &sql[1..];
        Some(match first {
            '`' => Token::Name(quoted(&mut sql, first, false)),
            '"' if mode.has_ansi_quotes => Token::Name(quoted(&mut sql, first, false)),
            '"' | '\'' => Token::Text(quoted(&mut sql, first, !mode.keeps_backslashes)),
            _ => Token::Symbol(first),
        })
    })
}

fn quoted(sql: &mut &str, quote: char, has_escapes: bool) -> String {
    let (mut text, mut letters) = (String::new(), sql.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' if has_escapes => match letters.next().unwrap_or(letter) {
                wild @ ('%' | '_') => text.extend([letter, wild]),
                escaped => {
                    text.push("0bnrtZ".find(escaped).map_or(escaped, |at| b"\0\x08\n\r\t\x1a"[at].into()))
                }
            },
            _ if letter != quote => text.push(letter),
            _ if letters.as_str().starts_with(quote) => text.extend(letters.next()),
            _ => break,
        }
    }
    *sql = letters.as_str();
    text
}

/// A cursor over tokens. What does not match is not consumed.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a [Token]);

impl<'a> Words<'a> {
    /// Takes these keywords, which have a space between them.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut rest = self.0;
        let is_next = |keyword| matches!(rest.split_off_first(), Some(Token::Word(word)) if word.eq_ignore_ascii_case(keyword));
        let is_found = phrase.split(' ').all(is_next);
        self.0 = if is_found { rest } else { self.0 };
        is_found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Whether the keywords come anywhere in what is left.
    pub fn has(&self, phrase: &str) -> bool {
        (0..self.0.len()).any(|at| Words(&self.0[at..]).eat(phrase))
    }

    pub fn symbol(&mut self, symbol: char) -> bool {
        self.0.first() == Some(&Token::Symbol(symbol)) && self.0.split_off_first().is_some()
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let [Token::Word(name) | Token::Name(name), rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(name)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let [Token::Text(text), rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(text)
    }

    /// The rest, cut at each comma that is outside parentheses.
    pub fn clauses(self) -> impl Iterator<Item = Words<'a>> {
        let mut depth = 0;
        let is_cut = move |token: &Token| {
            depth += i32::from(*token == Token::Symbol('(')) - i32::from(*token == Token::Symbol(')'));
            depth == 0 && *token == Token::Symbol(',')
        };
        self.0.split(is_cut).map(Words)
    }
}
