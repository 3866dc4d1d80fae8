//! A source table's columns paired with a target table's.

use params::Name;
use trail::{Cells, Column, DataType, Malformed, TableDef};

use crate::{Error, Replacer, is_stored_alike, store};

#[derive(Clone, Debug)]
enum Step {
    Copy,
    Fit(Column),
    Replace(Column, Replacer),
    /// A token, or a column that the target computes itself.
    Skip,
}

/// Turns a source row into the cells of [`RowMap::target_columns`], which keep the source's order.
#[derive(Clone, Debug)]
pub struct RowMap {
    steps: Vec<Step>,
    copies_all: bool,
    pub source_columns: Vec<usize>,
    pub target_columns: Vec<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    #[error("column {column} ({native}) cannot hold {value}: {reason}")]
    Value { column: String, native: String, value: String, reason: &'static str },
    #[error("{subject} has no value: {reason}")]
    Invalid { subject: String, reason: &'static str },
    #[error("a FILTER raises error {code}")]
    Raised { code: u64 },
    /// The rest are not the row's fault.
    #[error("{subject} needs {column}, which the source did not log")]
    Unlogged { subject: String, column: String },
    #[error("the lookup {lookup} has no column {column}, only {columns}")]
    Unselected { lookup: String, column: String, columns: String },
    #[error("{0}")]
    Lookup(crate::Failure),
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Misfit {
    #[cold]
    pub(crate) fn of(value: trail::Value<'_>, column: &Column, reason: &'static str) -> Misfit {
        Misfit::Value {
            column: column.name.clone(),
            native: column.native.clone(),
            value: value.to_string(),
            reason,
        }
    }
}

/// The column that a name in a parameter file means.
pub fn find_column(table: &TableDef, name: &Name) -> Result<usize, Error> {
    let spelled = name.fill("");
    position(&table.columns[..table.data_columns().end], &spelled, |found| name.matches(found))?
        .ok_or_else(|| Error::NoColumn { table: table.name.to_string(), column: spelled })
}

/// The column of this name, in any letter case unless one has it exactly.
pub fn column_named(columns: &[Column], name: &str) -> Result<Option<usize>, Error> {
    let lower = name.to_lowercase();
    position(columns, name, |found| found.to_lowercase() == lower)
}

fn position(columns: &[Column], name: &str, is_alike: impl Fn(&str) -> bool) -> Result<Option<usize>, Error> {
    if let Some(exact) = columns.iter().position(|column| column.name == name) {
        return Ok(Some(exact));
    }
    let mut alike = columns.iter().enumerate().filter(|(_, column)| is_alike(&column.name));
    match (alike.next(), alike.next()) {
        (Some((_, first)), Some((_, second))) => Err(Error::Ambiguous {
            name: name.into(),
            first: first.name.clone(),
            second: second.name.clone(),
        }),
        (only, _) => Ok(only.map(|(index, _)| index)),
    }
}

impl RowMap {
    /// Pairs columns by name in any letter case, or `by_position`. Every source column needs a place.
    pub fn compile(source: &TableDef, target: &TableDef, by_position: bool) -> Result<RowMap, Error> {
        let mut map = RowMap {
            steps: Vec::new(),
            copies_all: false,
            source_columns: Vec::new(),
            target_columns: Vec::new(),
        };
        for (from, column) in source.columns.iter().enumerate() {
            let find = |columns| column_named(columns, &column.name);
            let to = if by_position {
                Some(from).filter(|&to| to < target.columns.len())
            } else {
                find(&target.columns)?
            };
            match to.filter(|to| !map.target_columns.contains(to)) {
                _ if column.is_token() => map.steps.push(Step::Skip),
                Some(to) => {
                    map.steps.push(step(column, target, &target.columns[to])?);
                    map.source_columns.push(from);
                    map.target_columns.push(to);
                }
                None if find(&target.computed)?.is_some() => map.steps.push(Step::Skip),
                None => {
                    let (column, native) = (column.name.clone(), column.native.clone());
                    return Err(Error::Unmapped {
                        from: source.name.to_string(),
                        to: target.name.to_string(),
                        column,
                        native,
                    });
                }
            }
        }
        map.copies_all = map.steps.iter().all(|step| matches!(step, Step::Copy));
        Ok(map)
    }

    /// Has the cell of this number replaced where its column cannot hold it.
    pub fn replace(&mut self, cell: usize, target: &TableDef, replacer: Replacer) {
        let (step, column) =
            (&mut self.steps[self.source_columns[cell]], &target.columns[self.target_columns[cell]]);
        if matches!(step, Step::Fit(_))
            || (replacer.refuses_nul && matches!(column.data_type, DataType::Text { .. }))
        {
            (*step, self.copies_all) = (Step::Replace(column.clone(), replacer), false);
        }
    }

    /// Appends the mapped row to `out`.
    #[inline]
    pub fn map(&self, row: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
        self.map_counting(row, out).map(drop)
    }

    /// The same, and returns how many values were replaced.
    #[inline]
    pub fn map_counting(&self, row: &[u8], out: &mut Vec<u8>) -> Result<u16, Misfit> {
        if self.copies_all {
            out.extend_from_slice(row);
            return Ok(0);
        }
        let (mut cells, mut replaced) = (Cells::new(row), 0_u16);
        for step in &self.steps {
            match step {
                Step::Copy => out.extend_from_slice(cells.cell()?),
                Step::Skip => drop(cells.cell()?),
                Step::Fit(column) => {
                    let value = cells.value()?;
                    store(value, column, out).map_err(|reason| Misfit::of(value, column, reason))?;
                }
                Step::Replace(column, replacer) => {
                    let value = cells.value()?;
                    let outcome = replacer.store(value, column, out);
                    replaced += u16::from(outcome.map_err(|reason| Misfit::of(value, column, reason))?);
                }
            }
        }
        Ok(replaced)
    }
}

fn step(source: &Column, table: &TableDef, target: &Column) -> Result<Step, Error> {
    match target.data_type {
        DataType::Other { limited: true } if source.native != target.native => Err(Error::Unverifiable {
            table: table.name.to_string(),
            column: target.name.clone(),
            native: source.native.clone(),
            target: target.native.clone(),
        }),
        _ if is_stored_alike(source, target) => Ok(Step::Copy),
        _ => Ok(Step::Fit(target.clone())),
    }
}
