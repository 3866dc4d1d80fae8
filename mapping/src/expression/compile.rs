//! Binds an expression's names, and notes what it depends on.

use params::{Expression, Fact, Function, Image, State};
use trail::{DataType, TableDef, Value};

use super::{Lack, Node};
use crate::Error;
use crate::row_map::find_column;

/// What kind of value an expression gives, as far as can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    Bytes,
    Other,
}

#[derive(Debug, Default)]
pub struct Needs {
    /// The columns that it reads in the row at hand.
    pub columns: Vec<usize>,
    /// Those whose old values it must have.
    pub old_columns: Vec<usize>,
    /// Whether two records that leave the same row may give it different values.
    pub is_volatile: bool,
    /// Whether it asks if a column was logged.
    pub tests_presence: bool,
    pub may_be_missing: bool,
    pub has_counter: bool,
}

#[derive(Debug)]
pub struct Compiled {
    pub node: Node,
    pub needs: Needs,
}

pub struct Compiler<'a> {
    pub table: &'a TableDef,
    /// Those that it may use.
    pub lookups: &'a [params::Lookup],
}

impl Compiler<'_> {
    pub fn compile(&self, expression: &Expression) -> Result<Compiled, Error> {
        let mut needs = Needs::default();
        let node = self.node(expression, None, &mut needs)?;
        Ok(Compiled { node, needs })
    }

    fn column(&self, index: usize, image: Option<Image>, needs: &mut Needs) -> Node {
        let list = if image == Some(Image::Before) { &mut needs.old_columns } else { &mut needs.columns };
        if !list.contains(&index) {
            list.push(index);
        }
        needs.is_volatile |= image.is_some();
        Node::Column(index, image)
    }

    fn node(&self, expression: &Expression, image: Option<Image>, needs: &mut Needs) -> Result<Node, Error> {
        let cell = |value: Value| {
            let mut cell = Vec::new();
            value.encode(&mut cell);
            Node::Cell(cell)
        };
        Ok(match expression {
            Expression::Number(digits) => match trail::text::decimal(digits.as_bytes()) {
                Some(Value::Decimal { units, scale: 0 }) => Node::Fixed(Value::Int(units)),
                Some(Value::Decimal { units, scale }) => Node::Fixed(Value::Decimal { units, scale }),
                _ => cell(Value::BigDecimal(digits.as_bytes())),
            },
            Expression::Text(text) => cell(Value::Text(text.as_bytes())),
            Expression::State(State::Missing) => {
                needs.may_be_missing = true;
                Node::Lacking(Lack::Missing)
            }
            Expression::State(State::Invalid) => {
                Node::Lacking(Lack::Invalid("@COLSTAT says that it is INVALID"))
            }
            Expression::State(_) => Node::Fixed(Value::Null),
            Expression::Column(name) => self.column(find_column(self.table, name)?, image, needs),
            Expression::Found { lookup: name, column } => {
                let lookup = self.lookups.iter().position(|lookup| name.matches(&lookup.name.fill("")));
                let lookup = lookup.ok_or_else(|| Error::NoLookup { name: name.to_string() })?;
                let earlier = Compiler { table: self.table, lookups: &self.lookups[..lookup] };
                for value in &self.lookups[lookup].values {
                    earlier.node(value, None, needs)?;
                }
                needs.is_volatile |= self.lookups[lookup].on != [true; 3];
                Node::Found { lookup, column: column.clone() }
            }
            Expression::Image(image, inner) => self.node(inner, Some(*image), needs)?,
            Expression::Chain(first, rest) => {
                let first = Box::new(self.node(first, image, needs)?);
                let rest =
                    rest.iter().map(|(operator, operand)| Ok((*operator, self.node(operand, image, needs)?)));
                Node::Chain(first, rest.collect::<Result<_, Error>>()?)
            }
            Expression::Is(inner, states) => {
                let asks = states.contains(&State::Missing)
                    || [State::Present, State::Null].iter().all(|state| states.contains(state));
                needs.tests_presence |= asks && !matches!(**inner, Expression::Found { .. });
                Node::Is(Box::new(self.node(inner, image, needs)?), states.clone())
            }
            Expression::Call(function, arguments) => self.call(*function, arguments, image, needs)?,
            Expression::Date { output, inputs } => {
                let inputs = inputs
                    .iter()
                    .map(|(format, input)| Ok((format.clone(), self.node(input, image, needs)?)));
                Node::Date { output: output.clone(), inputs: inputs.collect::<Result<_, Error>>()? }
            }
            Expression::Fact(Fact::Table) => cell(Value::Text(self.table.name.to_string().as_bytes())),
            Expression::Fact(Fact::Schema) => cell(Value::Text(self.table.name.schema.as_bytes())),
            Expression::Fact(Fact::BareTable) => cell(Value::Text(self.table.name.table.as_bytes())),
            Expression::Fact(Fact::RowId) => self.token(trail::Column::ROW_ID, needs),
            Expression::Fact(fact) => {
                needs.is_volatile |= *fact != Fact::Group;
                Node::Fact(*fact)
            }
            Expression::Token(name) => self.token(name, needs),
            Expression::Sequence(name) => {
                (needs.is_volatile, needs.has_counter) = (true, true);
                Node::Counter(name.clone())
            }
        })
    }

    fn token(&self, name: &str, needs: &mut Needs) -> Node {
        (needs.is_volatile, needs.may_be_missing) = (true, true);
        let token = self.table.columns.iter().position(|column| column.is_token() && column.name == name);
        token.map_or(Node::Lacking(Lack::Missing), |index| Node::Column(index, None))
    }

    fn call(
        &self,
        function: Function,
        arguments: &[Expression],
        image: Option<Image>,
        needs: &mut Needs,
    ) -> Result<Node, Error> {
        let mut nodes = arguments
            .iter()
            .map(|argument| self.node(argument, image, needs))
            .collect::<Result<Vec<_>, _>>()?;
        match function {
            Function::Case => needs.may_be_missing |= nodes.len() % 2 == 1,
            Function::Eval => needs.may_be_missing |= nodes.len() % 2 == 0,
            Function::Range if nodes.len() == 2 => {
                let key = if self.table.key.is_empty() {
                    self.table.data_columns().collect()
                } else {
                    self.table.key.clone()
                };
                nodes.extend(key.into_iter().map(|index| self.column(index, image, needs)));
            }
            _ => {}
        }
        Ok(Node::Call(function, nodes))
    }

    /// `None` for what is never a value, and so suits any kind.
    pub fn kind(&self, node: &Node) -> Option<Kind> {
        use Function::*;
        Some(match node {
            Node::Lacking(_) | Node::Fixed(Value::Null) => return None,
            Node::Fixed(_) | Node::Chain(..) | Node::Is(..) | Node::Counter(_) => Kind::Number,
            Node::Column(index, _) => match self.table.columns[*index].data_type {
                DataType::Int { .. } | DataType::Decimal { .. } => Kind::Number,
                DataType::Bytes => Kind::Bytes,
                _ => Kind::Other,
            },
            Node::Call(function @ (If | Case | Eval), nodes) => {
                let first_test = usize::from(*function == Case);
                let is_result = |index: usize| {
                    *function == If || (index - first_test) % 2 == 1 || index + 1 == nodes.len()
                };
                let mut kinds = (1..nodes.len())
                    .filter(|&index| is_result(index))
                    .filter_map(|index| self.kind(&nodes[index]));
                let first = kinds.next()?;
                if kinds.all(|kind| kind == first) { first } else { Kind::Other }
            }
            Node::Call(
                OneOf | Round | Range | Find | Equal | Compare | Length | TextToNumber | DateDifference,
                _,
            ) => Kind::Number,
            Node::Call(Binary | FromHex, _) => Kind::Bytes,
            _ => Kind::Other,
        })
    }
}
