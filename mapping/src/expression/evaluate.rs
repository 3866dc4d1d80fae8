//! One record, as expressions see it.

use std::cmp::Ordering;
use std::sync::Arc;

use bumpalo::Bump;
use params::{Fact, Image, Operation, Operator, State};
use trail::calendar::{now_micros, timestamp_of, to_utc};
use trail::{Cells, Value, text};

use super::{Lack, Node, Outcome, arithmetic, dates};
use crate::{Facts, Found, Misfit, Query, Services};

/// A row's cells. One that the record lacks is absent.
pub type Row<'a> = &'a [&'a [u8]];

pub struct Scene<'a, 's> {
    pub arena: &'a Bump,
    pub operation: Operation,
    /// The row before the change and after it, each filled in from the other as far as that is sure.
    pub rows: [Row<'a>; 2],
    /// Which of them is at hand.
    pub side: usize,
    pub changes_key: bool,
    /// Whether what is being made is a new row, and so takes numbers from counters.
    pub is_inserting: bool,
    pub facts: &'a Facts<'a>,
    pub lookups: &'a [(Query, Vec<Node>)],
    pub services: &'s mut dyn Services,
    /// What each lookup has found for either row.
    pub found: &'s mut Vec<(usize, usize, Option<Arc<Found>>)>,
    pub scratch: &'s mut Vec<u8>,
    pub failure: Option<Misfit>,
}

#[inline]
pub fn decode(cell: &[u8]) -> Outcome<'_> {
    match Cells::new(cell).value() {
        Ok(Value::Absent) => Err(Lack::Unlogged),
        Ok(value) => Ok(value),
        Err(_) => Err(Lack::Invalid("its cell is malformed")),
    }
}

pub fn flag(is_so: bool) -> Value<'static> {
    Value::Int(is_so.into())
}

/// As in GoldenGate and SQL, trailing spaces do not count in a comparison.
pub fn unpadded(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// `None` for NULL.
#[inline]
pub fn truth(value: Value<'_>) -> Outcome<'_, Option<bool>> {
    match value {
        Value::Null => Ok(None),
        Value::Int(number) => Ok(Some(number != 0)),
        _ => Ok(Some(arithmetic::compare(value, Value::Int(0))?.is_ne())),
    }
}

/// Neither is NULL. Text is read as what it is compared with.
#[inline]
pub fn compare<'a>(one: Value<'_>, other: Value<'_>) -> Outcome<'a, Ordering> {
    let instant = |value| match value {
        Value::Date(date) => Some((date.to_days()?, 0)),
        Value::Timestamp { date, nanos } => Some((date.to_days()?, nanos)),
        Value::TimestampTz { date, nanos, offset } => {
            to_utc(date, nanos, offset).and_then(|(date, nanos)| Some((date.to_days()?, nanos)))
        }
        Value::Infinity { negative } => Some((if negative { i64::MIN } else { i64::MAX }, 0)),
        _ => None,
    };
    let unlike = Lack::Invalid("it compares values of different kinds");
    match (one, other) {
        (Value::Int(one), Value::Int(other)) | (Value::Time(one), Value::Time(other)) => Ok(one.cmp(&other)),
        (Value::Text(one), Value::Text(other)) => Ok(unpadded(one).cmp(unpadded(other))),
        (Value::Bytes(one), Value::Bytes(other) | Value::Text(other)) => Ok(one.cmp(other)),
        (Value::Uuid(one), Value::Uuid(other)) => Ok(one.cmp(&other)),
        (Value::Uuid(_), Value::Text(other)) => compare(one, text::uuid(other).ok_or(unlike)?),
        (Value::Time(_), Value::Text(other)) => compare(one, text::time(other).ok_or(unlike)?),
        (Value::Text(_), _) => compare(other, one).map(Ordering::reverse),
        _ if let Some(one) = instant(one) => {
            let other = if let Value::Text(other) = other { dates::parse(other) } else { Some(other) };
            Ok(one.cmp(&other.and_then(instant).ok_or(unlike)?))
        }
        _ => arithmetic::compare(one, other),
    }
}

impl<'a> Scene<'a, '_> {
    #[inline]
    pub fn evaluate(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Column(index, None) => decode(self.rows[self.side][*index]),
            Node::Fixed(value) => Ok(*value),
            Node::Cell(cell) => decode(cell),
            _ => self.compound(node),
        }
    }

    fn compound(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Call(function, arguments) => self.call(*function, arguments),
            Node::Chain(first, rest) => self.chain(first, rest),
            Node::Column(index, Some(image)) => {
                let [before, after] = self.rows.map(|row| decode(row[*index]));
                match (image, self.operation) {
                    (Image::Before, Operation::Insert) | (Image::After, Operation::Delete) => {
                        Err(Lack::Missing)
                    }
                    (Image::Before, _) => before,
                    (Image::After, _) => after,
                    (Image::BeforeOrAfter, _) => before.or(after),
                }
            }
            Node::Is(inner, states) => Ok(flag(states.contains(&match self.evaluate(inner) {
                Ok(Value::Null) => State::Null,
                Ok(_) => State::Present,
                Err(Lack::Failed) => return Err(Lack::Failed),
                Err(Lack::Invalid(_)) => State::Invalid,
                // The update left it as it was, and to say what that is would be a guess.
                Err(Lack::Unlogged)
                    if self.operation == Operation::Update
                        && !states.contains(&State::Missing)
                        && states.len() == 1 =>
                {
                    return Err(Lack::Unlogged);
                }
                Err(_) => State::Missing,
            }))),
            Node::Lacking(lack) => Err(*lack),
            Node::Found { lookup, column } => self.found(*lookup, column),
            Node::Date { output, inputs } => self.date(output, inputs),
            Node::Fact(fact) => self.fact(*fact),
            Node::Counter(_) if !self.is_inserting => Err(Lack::Missing),
            Node::Counter(name) => Ok(Value::Int(self.services.next_number(name))),
            Node::Column(_, None) | Node::Fixed(_) | Node::Cell(_) => self.evaluate(node),
        }
    }

    fn chain(&mut self, first: &'a Node, rest: &'a [(Operator, Node)]) -> Outcome<'a> {
        let mut value = self.evaluate(first)?;
        for &(operator, ref operand) in rest {
            value = if let Operator::And | Operator::Or = operator {
                let (deciding, left) = (operator == Operator::Or, truth(value)?);
                if left == Some(deciding) {
                    return Ok(flag(deciding));
                }
                match truth(self.evaluate(operand)?)? {
                    Some(right) if right == deciding || left.is_some() => flag(right),
                    _ => Value::Null,
                }
            } else {
                match (value, self.evaluate(operand)?, operator) {
                    (Value::Null, ..) | (_, Value::Null, _) => Value::Null,
                    (_, other, Operator::Equal) => flag(compare(value, other)?.is_eq()),
                    (_, other, Operator::Unequal) => flag(compare(value, other)?.is_ne()),
                    (_, other, Operator::Less) => flag(compare(value, other)?.is_lt()),
                    (_, other, Operator::AtMost) => flag(compare(value, other)?.is_le()),
                    (_, other, Operator::Greater) => flag(compare(value, other)?.is_gt()),
                    (_, other, Operator::AtLeast) => flag(compare(value, other)?.is_ge()),
                    (_, other, _) => arithmetic::apply(operator, value, other, self.arena)?,
                }
            };
        }
        Ok(value)
    }

    /// Text that `write` appends to a buffer.
    #[inline]
    pub fn make_text(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &'a [u8] {
        self.scratch.clear();
        write(self.scratch);
        self.arena.alloc_slice_copy(self.scratch)
    }

    fn fail(&mut self, failure: Misfit) -> Lack {
        self.failure = Some(failure);
        Lack::Failed
    }

    fn look_up(&mut self, lookup: usize) -> Outcome<'a, Option<Arc<Found>>> {
        if let Some((.., found)) = self.found.iter().find(|known| (known.0, known.1) == (lookup, self.side)) {
            return Ok(found.clone());
        }
        let (query, values) = &self.lookups[lookup];
        if !query.on[self.operation as usize] {
            return Err(Lack::Missing);
        }
        let bound =
            self.arena.alloc_slice_try_fill_with(values.len(), |index| self.evaluate(&values[index]))?;
        let found = self.services.look_up(query, bound).map_err(|error| self.fail(Misfit::Lookup(error)))?;
        self.found.push((lookup, self.side, found.clone()));
        Ok(found)
    }

    fn found(&mut self, lookup: usize, column: &params::Name) -> Outcome<'a> {
        let found = self.look_up(lookup)?.ok_or(Lack::NoRow)?;
        if found.has_more {
            return Err(Lack::Invalid("its lookup finds more than one row"));
        }
        match found.columns.iter().zip(Cells::new(&found.row)).find(|(name, _)| column.matches(name)) {
            Some((_, cell)) => decode(self.arena.alloc_slice_copy(cell)),
            None => {
                let (lookup, columns) = (self.lookups[lookup].0.name.clone(), found.columns.join(", "));
                Err(self.fail(Misfit::Unselected { lookup, column: column.to_string(), columns }))
            }
        }
    }

    fn fact(&mut self, fact: Fact) -> Outcome<'a> {
        let Facts { group, position, time, place, rejection } = *self.facts;
        let (word, rejection) =
            (|word: &'a str| Value::Text(word.as_bytes()), rejection.ok_or(Lack::Missing));
        Ok(match fact {
            Fact::Operation => word(match self.operation {
                Operation::Insert => "INSERT",
                Operation::Update if self.changes_key => "PK UPDATE",
                Operation::Update => "SQL COMPUPDATE",
                Operation::Delete => "DELETE",
            }),
            Fact::Image => word(["BEFORE", "AFTER"][self.side]),
            Fact::CommitTime => Value::Text(self.make_text(|out| timestamp_of(time).write_text(out))),
            Fact::Now => Value::Text(
                self.make_text(|out| timestamp_of(now_micros() / 1_000_000 * 1_000_000).write_text(out)),
            ),
            Fact::JulianNow => Value::Int(now_micros() + dates::JULIAN_EPOCH),
            // Commits that share an SCN have the same one here, as in GoldenGate.
            Fact::Position => i64::try_from(position.major).map_or(Value::UInt(position.major), Value::Int),
            Fact::FileNumber => Value::Int(place.ok_or(Lack::Missing)?.sequence as i64),
            Fact::FileOffset => Value::Int(place.ok_or(Lack::Missing)?.offset as i64),
            Fact::Group => word(group),
            Fact::ErrorCode => rejection?.code.as_deref().map_or(Value::Null, word),
            Fact::ErrorMessage => word(&rejection?.message),
            Fact::ErrorType => word(if rejection?.is_from_mapping { "MAP" } else { "DB" }),
            Fact::ErrorClass => rejection?.class.map_or(Value::Null, word),
            Fact::ErrorConstraint => rejection?.constraint.as_deref().map_or(Value::Null, word),
            Fact::Table | Fact::Schema | Fact::BareTable | Fact::RowId => {
                unreachable!("it is compiled to a value")
            }
        })
    }
}
