//! Applies a repair's changes: deletes, then updates, then inserts, in batches.
//!
//! The target's constraints may want another order. What it refuses is put off to the next pass, and
//! when a pass gets nowhere, the next one tries harder.

use std::sync::Arc;

use db::{Class, Error, KeyKind, Result, Shape, Statement, Target, TargetTable, Verb};
use trail::{Cells, NULL, Value};

use crate::Mended;
use crate::differences::Mismatch;
use crate::pairing::Pairing;
use crate::spool::Spool;

const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 20_000;

/// The changes that are yet to be made, by verb.
pub struct Fixes {
    spools: [Spool; 3],
    counts: Mended,
}

/// One change. `held` is empty for an insert, and `wanted` for a delete.
struct Fix {
    table: usize,
    held: Vec<u8>,
    wanted: Vec<u8>,
}

/// A table that is being mended. Column numbers here count the compared cells.
pub struct Patient<'a> {
    pairing: &'a Pairing,
    has_unique_key: bool,
    /// Whether deleting a row and inserting it again loses nothing, and breaks no foreign key.
    is_replaceable: bool,
    fixed: Vec<usize>,
    /// Each with the cells of the held row that find it, and those of the wanted row that are written.
    shapes: Vec<(Arc<Shape>, Vec<usize>, Vec<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Batches,
    /// A batch that is refused is halved.
    Rows,
    /// Unique values that change hands in a ring get past only if their rows go and come back.
    Replacing,
}

impl<'a> Patient<'a> {
    pub fn new(pairing: &'a Pairing, table: TargetTable) -> Result<Self> {
        if table.def.columns != pairing.to.columns {
            return Err(Error::new(
                Class::Retry,
                format!("the columns of {} have just changed", table.def.name),
            ));
        }
        let (table, columns) = (Arc::new(table), &pairing.map.target_columns);
        let of_table = |cells: &[usize]| cells.iter().map(|&cell| columns[cell]).collect::<Vec<_>>();
        let (all, key) = ((0..columns.len()).collect::<Vec<_>>(), of_table(&pairing.key));
        let (fixed, settable): (Vec<_>, Vec<_>) = all
            .iter()
            .filter(|cell| !pairing.key.contains(cell))
            .partition(|&&cell| table.fixed.contains(&columns[cell]));
        let shape = |verb, kind, key: &[usize], values: &[usize]| {
            let shape = Shape::new(Arc::clone(&table), verb, kind, of_table(key), of_table(values));
            (Arc::new(shape), key.to_vec(), values.to_vec())
        };
        let shapes = vec![
            shape(Verb::Insert, KeyKind::Unique, &[], &all),
            shape(Verb::Delete, KeyKind::Unique, &pairing.key, &[]),
            shape(Verb::Delete, KeyKind::WholeRow, &all, &[]),
            shape(Verb::Update, KeyKind::Unique, &pairing.key, &settable),
            shape(Verb::Update, KeyKind::WholeRow, &all, &settable),
        ];
        let is_key = |unique: &Vec<usize>| {
            unique.len() == key.len() && unique.iter().all(|column| key.contains(column))
        };
        let has_unique_key = table.unique_keys.iter().any(is_key);
        let is_replaceable = all.len() == table.def.columns.len() && !table.is_referenced;
        Ok(Patient { pairing, has_unique_key, is_replaceable, fixed, shapes })
    }

    /// An index into `shapes`. Any number of rows may have NULL in a unique key.
    fn shape_of(&self, fix: &Fix) -> usize {
        let has_null = || self.pairing.key.iter().any(|&cell| Cells::new(&fix.held).nth(cell) == Some(NULL));
        let by_whole_row = usize::from(!self.has_unique_key || has_null());
        match (fix.held.is_empty(), fix.wanted.is_empty()) {
            (true, _) => 0,
            (_, true) => 1 + by_whole_row,
            _ => 3 + by_whole_row,
        }
    }

    fn must_replace(&self, fix: &Fix, effort: Effort) -> bool {
        let differs = |&cell: &usize| Cells::new(&fix.held).nth(cell) != Cells::new(&fix.wanted).nth(cell);
        let is_update = !fix.held.is_empty() && !fix.wanted.is_empty();
        is_update && self.is_replaceable && (effort == Effort::Replacing || self.fixed.iter().any(differs))
    }

    /// The fixes all have one shape.
    fn statement(&self, fixes: &[Fix]) -> Result<Statement> {
        let ((shape, key, values), mut cells) = (&self.shapes[self.shape_of(&fixes[0])], Vec::new());
        for fix in fixes {
            let [held, wanted] = [&fix.held, &fix.wanted].map(|row| Cells::new(row).collect::<Vec<_>>());
            if shape.verb == Verb::Update && self.fixed.iter().any(|&cell| held[cell] != wanted[cell]) {
                let row = format!("{} ({})", self.pairing.to.name, self.pairing.name_row(&fix.held));
                return Err(Error::fatal(format!("{row} differs in a column that cannot be updated"))
                    .with_hint("delete that row on the target, and run this again"));
            }
            cells.extend(
                key.iter().map(|&cell| held[cell]).chain(values.iter().map(|&cell| wanted[cell])).flatten(),
            );
        }
        Ok(Statement { shape: Arc::clone(shape), rows: fixes.len(), cells })
    }
}

impl Fixes {
    pub fn new() -> Result<Fixes> {
        Ok(Fixes { spools: [Spool::new()?, Spool::new()?, Spool::new()?], counts: Mended::default() })
    }

    /// `table` is an index into the patients that [`Self::apply`] is given.
    pub fn add(&mut self, table: usize, &Mismatch { wanted, held, rows }: &Mismatch<'_>) -> Result {
        let ([deletes, updates, inserts], mut record) = (&mut self.spools, Vec::new());
        let (spool, count) = match (wanted, held) {
            ([], _) => (deletes, &mut self.counts.deleted),
            (_, []) => (inserts, &mut self.counts.inserted),
            _ => (updates, &mut self.counts.updated),
        };
        [Value::Int(table as i64), Value::Bytes(held), Value::Bytes(wanted)]
            .iter()
            .for_each(|value| value.encode(&mut record));
        *count += rows;
        (0..rows).try_for_each(|_| spool.push(&[&record]))
    }

    /// Within the target's open transaction.
    pub fn apply(mut self, target: &mut dyn Target, patients: &[Patient<'_>]) -> Result<Mended> {
        let (mended, mut effort) = (self.counts, Effort::Batches);
        loop {
            let mut pass =
                Pass { target, patients, effort, later: Fixes::new()?, has_gained: false, refusal: None };
            self.spools.into_iter().try_for_each(|spool| pass.apply_all(spool))?;
            let (before, left) = (self.counts.rows(), pass.later.counts.rows());
            effort = match (effort, pass.refusal) {
                _ if left == 0 => return Ok(mended),
                (Effort::Replacing, _) if pass.has_gained => Effort::Rows,
                (Effort::Rows, _) if left > before / 2 => Effort::Replacing,
                _ if pass.has_gained => effort,
                (Effort::Batches, _) => Effort::Rows,
                (Effort::Replacing, Some(refusal)) => {
                    return Err(
                        refusal.with_hint("put the target's constraint right; nothing has been changed")
                    );
                }
                _ => Effort::Replacing,
            };
            self = pass.later;
        }
    }
}

struct Pass<'a> {
    target: &'a mut dyn Target,
    patients: &'a [Patient<'a>],
    effort: Effort,
    later: Fixes,
    has_gained: bool,
    refusal: Option<Error>,
}

impl Pass<'_> {
    fn apply_all(&mut self, spool: Spool) -> Result {
        let (records, mut batch, mut bytes) = (spool.finish()?, Vec::<Fix>::new(), 0);
        records.each(records.all(), |_, record| {
            let mut cells = Cells::new(record);
            let (Value::Int(table), Value::Bytes(held), Value::Bytes(wanted)) =
                (cells.value()?, cells.value()?, cells.value()?)
            else {
                return Err(trail::Malformed.into());
            };
            let fix = Fix { table: table as usize, held: held.into(), wanted: wanted.into() };
            let patient = &self.patients[fix.table];
            if patient.must_replace(&fix, self.effort) {
                self.has_gained = true;
                self.later.add(fix.table, &Mismatch { held, wanted: &[], rows: 1 })?;
                return self.later.add(fix.table, &Mismatch { held: &[], wanted, rows: 1 });
            }
            let is_alike =
                |first: &Fix| first.table == fix.table && patient.shape_of(first) == patient.shape_of(&fix);
            if bytes >= BATCH_BYTES || batch.len() >= BATCH_ROWS || !batch.first().is_none_or(is_alike) {
                self.apply(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
            bytes += record.len();
            batch.push(fix);
            Ok(())
        })?;
        self.apply(&batch)
    }

    fn apply(&mut self, fixes: &[Fix]) -> Result {
        let Some(first) = fixes.first() else { return Ok(()) };
        let patient = &self.patients[first.table];
        let name = &patient.pairing.to.name;
        match self.target.apply(&[patient.statement(fixes)?], &[fixes.len() as u64]) {
            Ok(true) => self.has_gained = true,
            Ok(false) => {
                return Err(Error::new(
                    Class::Retry,
                    format!("something else is writing to the target's {name}"),
                ));
            }
            Err(error) if error.class() != Class::Row => return Err(error.at(name)),
            Err(_) if fixes.len() > 1 && self.effort != Effort::Batches => {
                return fixes.chunks(fixes.len().div_ceil(2)).try_for_each(|half| self.apply(half));
            }
            Err(error) => {
                let row =
                    patient.pairing.name_row(if first.held.is_empty() { &first.wanted } else { &first.held });
                self.refusal.get_or_insert(error.at(format!("mending {name} ({row})")));
                for Fix { table, held, wanted } in fixes {
                    self.later.add(*table, &Mismatch { held, wanted, rows: 1 })?;
                }
            }
        }
        Ok(())
    }
}
