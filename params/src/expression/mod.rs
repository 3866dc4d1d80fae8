//! The expressions of COLMAP, FILTER, WHERE, TOKENS and SQLEXEC.

mod dates;
mod functions;
mod parser;

pub use dates::DatePart;
pub use functions::{Fact, Function, function_reference};
pub(crate) use parser::{Parser, quotes_literals_doubly};

use crate::Name;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// Plain digits, perhaps with a point.
    Number(String),
    Text(String),
    /// From @COLSTAT.
    State(State),
    Column(Name),
    /// A column of the row that a lookup finds.
    Found {
        lookup: Name,
        column: Name,
    },
    Image(Image, Box<Expression>),
    /// Operators of one rank, applied from left to right.
    Chain(Box<Expression>, Vec<(Operator, Expression)>),
    /// Whether it is in any of these states.
    Is(Box<Expression>, Vec<State>),
    Call(Function, Vec<Expression>),
    Date {
        output: Vec<DatePart>,
        inputs: Vec<(Vec<DatePart>, Expression)>,
    },
    Fact(Fact),
    Token(String),
    Sequence(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Present,
    Null,
    Missing,
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Before,
    After,
    /// The old value where the source logs it, and otherwise the new.
    BeforeOrAfter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Expression {
    pub(crate) fn has_part(&self, is_wanted: fn(&Expression) -> bool) -> bool {
        let mut has = false;
        self.walk(&mut |part| has |= is_wanted(part));
        has
    }

    /// Visits it and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expression)) {
        visit(self);
        match self {
            Expression::Image(_, inner) | Expression::Is(inner, _) => inner.walk(visit),
            Expression::Chain(first, rest) => {
                first.walk(visit);
                rest.iter().for_each(|(_, operand)| operand.walk(visit));
            }
            Expression::Call(_, arguments) => arguments.iter().for_each(|argument| argument.walk(visit)),
            Expression::Date { inputs, .. } => inputs.iter().for_each(|(_, input)| input.walk(visit)),
            _ => {}
        }
    }
}
