//! Every `@` function. One table drives the parser and the manual.

/// Those whose arguments are all expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    If,
    Case,
    Eval,
    OneOf,
    Round,
    Range,
    Cat,
    CatCapped,
    Extract,
    Find,
    Substitute,
    Equal,
    Compare,
    Length,
    Upper,
    Lower,
    Trim,
    TrimLeft,
    TrimRight,
    NumberToText,
    TextToNumber,
    DateDifference,
    Binary,
    ToHex,
    FromHex,
}

/// What @GETENV and @DATENOW know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    Now,
    JulianNow,
    Operation,
    Image,
    CommitTime,
    Table,
    Schema,
    BareTable,
    Position,
    FileNumber,
    FileOffset,
    RowId,
    Group,
    ErrorCode,
    ErrorMessage,
    ErrorType,
    ErrorClass,
    ErrorConstraint,
}

pub const FACTS: &[(&str, &str, Fact)] = &[
    ("GGHEADER", "OPTYPE", Fact::Operation),
    ("GGHEADER", "BEFOREAFTERINDICATOR", Fact::Image),
    ("GGHEADER", "COMMITTIMESTAMP", Fact::CommitTime),
    ("GGHEADER", "TABLENAME", Fact::Table),
    ("GGHEADER", "SCHEMANAME", Fact::Schema),
    ("GGHEADER", "OBJECTNAME", Fact::BareTable),
    ("TRANSACTION", "CSN", Fact::Position),
    ("TRANSACTION", "XID", Fact::Position),
    ("TRANSACTION", "TRANSACTIONID", Fact::Position),
    ("TRANSACTION", "TIMESTAMP", Fact::CommitTime),
    ("ORATRANSACTION", "SCN", Fact::Position),
    ("RECORD", "FILESEQNO", Fact::FileNumber),
    ("RECORD", "FILERBA", Fact::FileOffset),
    ("RECORD", "ROWID", Fact::RowId),
    ("GGENVIRONMENT", "GROUPNAME", Fact::Group),
    ("LASTERR", "OPTYPE", Fact::Operation),
    ("LASTERR", "DBERRNUM", Fact::ErrorCode),
    ("LASTERR", "DBERRMSG", Fact::ErrorMessage),
    ("LASTERR", "ERRTYPE", Fact::ErrorType),
    ("LASTERR", "CLASS", Fact::ErrorClass),
    ("LASTERR", "CONSTRAINT", Fact::ErrorConstraint),
    ("JULIANTIMESTAMP", "", Fact::JulianNow),
];

pub struct Entry {
    pub name: &'static str,
    pub syntax: &'static str,
    /// With the least and most arguments, and how many more it takes at a time. The parser knows the others by name.
    pub plain: Option<(Function, usize, usize, usize)>,
    about: &'static str,
}

const MANY: usize = usize::MAX;

const fn plain(
    name: &'static str,
    syntax: &'static str,
    function: Function,
    counts: [usize; 3],
    about: &'static str,
) -> Entry {
    Entry { name, syntax, plain: Some((function, counts[0], counts[1], counts[2])), about }
}

const fn special(name: &'static str, syntax: &'static str, about: &'static str) -> Entry {
    Entry { name, syntax, plain: None, about }
}

#[rustfmt::skip]
pub const FUNCTIONS: &[Entry] = &[
    plain("@IF", "condition, a, b", Function::If, [3, 3, 1], "`a` unless the condition is zero."),
    plain("@CASE", "value, test, result, … [, default]", Function::Case, [3, MANY, 1], "The result of the first test that equals the value. With none and no default, MISSING."),
    plain("@EVAL", "condition, result, … [, default]", Function::Eval, [2, MANY, 1], "The result of the first true condition, likewise."),
    plain("@VALONEOF", "value, a, …", Function::OneOf, [2, MANY, 1], "1 if the value equals any of the others."),
    special("@COLTEST", "value, PRESENT | NULL | MISSING | INVALID, …", "1 if the value is in any of these states. PRESENT is false for NULL."),
    special("@COLSTAT", "NULL | MISSING | INVALID", "A value in that state."),
    special("@COMPUTE", "expression", "The expression, which may also stand by itself."),
    plain("@ROUND", "number [, places]", Function::Round, [1, 2, 1], "Rounds, with halves away from zero. Nothing else ever rounds to fit a column."),
    special("@BEFORE", "column", "The old value, also written `BEFORE.column`. MISSING in an insert."),
    special("@AFTER", "column", "The new value. MISSING in a delete."),
    special("@BEFOREAFTER", "column", "The old value if the record has it, else the new."),
    plain("@STRCAT", "text, …", Function::Cat, [1, MANY, 1], "Joins."),
    plain("@STRNCAT", "text, length, …", Function::CatCapped, [2, MANY, 2], "Joins at most so many characters of each."),
    plain("@STREXT", "text, from, to", Function::Extract, [3, 3, 1], "The characters from one position to another, counted from 1, as far as there are any."),
    plain("@STRFIND", "text, wanted [, from]", Function::Find, [2, 3, 1], "Its position, or 0."),
    plain("@STRSUB", "text, old, new, …", Function::Substitute, [3, MANY, 2], "Replaces each `old`. What is put in is not searched again."),
    plain("@STREQ", "a, b", Function::Equal, [2, 2, 1], "1 if they are equal but for trailing spaces."),
    plain("@STRCMP", "a, b", Function::Compare, [2, 2, 1], "-1, 0 or 1, by code point."),
    plain("@STRNCMP", "a, b, length", Function::Compare, [3, 3, 1], "The same for their first characters."),
    plain("@STRLEN", "text", Function::Length, [1, 1, 1], "The number of characters, or of a binary value's bytes."),
    plain("@STRUP", "text", Function::Upper, [1, 1, 1], "In upper case."),
    plain("@STRLOW", "text", Function::Lower, [1, 1, 1], "In lower case."),
    plain("@STRTRIM", "text", Function::Trim, [1, 1, 1], "Without spaces at either end."),
    plain("@STRLTRIM", "text", Function::TrimLeft, [1, 1, 1], "Without leading spaces."),
    plain("@STRRTRIM", "text", Function::TrimRight, [1, 1, 1], "Without trailing spaces."),
    plain("@STRNUM", "number, LEFT | LEFTSPACE | RIGHT | RIGHTZERO [, width]", Function::NumberToText, [2, 3, 1], "As text, padded to the width. A number that is wider is INVALID."),
    plain("@NUMSTR", "text", Function::TextToNumber, [1, 1, 1], "As a number; spaces round it and leading zeros are allowed."),
    special("@DATE", "'output format', 'format', value, …", "Puts a date together from the parts that the values give. A date or timestamp gives all of its own."),
    special("@DATENOW", "", "The time in UTC, to the second."),
    plain("@DATEDIFF", "'DD' | 'SS', a, b", Function::DateDifference, [3, 3, 1], "`a` less `b`, in whole days or seconds."),
    plain("@BINARY", "value", Function::Binary, [1, 1, 1], "Its bytes."),
    plain("@BINTOHEX", "value", Function::ToHex, [1, 1, 1], "Its bytes in upper-case hexadecimal."),
    plain("@HEXTOBIN", "text", Function::FromHex, [1, 1, 1], "The reverse."),
    plain("@RANGE", "part, parts [, column, …]", Function::Range, [2, MANY, 1], "1 if these columns, or else the key, hash to this part, counted from 1."),
    special("@GETENV", "'group', 'name'", "A fact about the record; see below."),
    special("@TOKEN", "'name'", "What the extract's TOKENS stored with the record. MISSING if it stored none."),
    special("@GETVAL", "lookup.column", "A column of the row that a SQLEXEC found, which may also stand by itself."),
    special("@SEQUENCE", "'name'", "The next number of a counter that starts at 1 and commits with the rows. Only an insert takes one."),
];

pub const LACKING: &[&str] = &["@DDL", "@HIGHVAL", "@LOWVAL", "@NUMBIN", "@OGG_SHA1"];

/// The generated part of `docs/mapping.md`.
pub fn function_reference() -> String {
    let row = |Entry { name, syntax, about, .. }: &Entry| {
        format!("| `{name} ({})` | {about} |\n", syntax.replace('|', "\\|"))
    };
    let facts = FACTS.chunk_by(|one, other| one.0 == other.0).map(|group| {
        let names: Vec<&str> = group.iter().map(|(_, name, _)| *name).collect();
        format!("| {} | {} |\n", group[0].0, names.join(", "))
    });
    format!(
        "## Functions\n\n| Function | Gives |\n|---|---|\n{}\n| Group of `@GETENV` | Names |\n|---|---|\n{}\nRefused by name: {}.\n",
        FUNCTIONS.iter().map(row).collect::<String>(),
        facts.collect::<String>(),
        LACKING.join(", ")
    )
}
