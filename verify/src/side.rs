//! One side of a comparison, read as rows that are equal in bytes when they are equal in value.

use db::{Error, Result, Snapshot};
use trail::{Cells, Column, Position, TableDef};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

pub const BUCKETS: usize = 1 << 13;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Sum {
    pub rows: u64,
    hashes: u128,
}

pub struct Side<'a> {
    snapshot: &'a mut dyn Snapshot,
    table: &'a TableDef,
    /// Each compared column, and the target's if that stores its values otherwise.
    picks: Vec<(usize, Option<&'a Column>)>,
    pub key: &'a [usize],
    is_key: Vec<bool>,
    /// These three are of the last read. The rows that no replicat could have applied come as empty ones.
    pub unmappable: u64,
    /// Whether a value was met that the target cannot hold.
    pub has_misfits: bool,
    pub position: Position,
}

impl<'a> Side<'a> {
    pub fn new(
        snapshot: &'a mut dyn Snapshot,
        table: &'a TableDef,
        picks: impl Iterator<Item = (usize, &'a Column)>,
        key: &'a [usize],
    ) -> Self {
        let picks: Vec<_> = picks
            .map(|(column, wanted)| {
                (
                    column,
                    Some(wanted).filter(|wanted| !mapping::is_stored_alike(&table.columns[column], wanted)),
                )
            })
            .collect();
        let is_key =
            (0..=key.iter().copied().max().unwrap_or(0)).map(|column| key.contains(&column)).collect();
        Side {
            snapshot,
            table,
            picks,
            key,
            is_key,
            unmappable: 0,
            has_misfits: false,
            position: Position::NONE,
        }
    }

    /// Visits each row's compared cells, with the bucket of its key.
    pub fn each_row(&mut self, mut visit: impl FnMut(usize, &[u8]) -> Result) -> Result {
        let Side { snapshot, table, picks, is_key, unmappable, has_misfits, .. } = self;
        let is_as_stored = picks.iter().copied().eq((0..table.columns.len()).map(|column| (column, None)));
        let (mut starts, mut picked) = (Vec::new(), Vec::new());
        let (def, position) = snapshot.open(&table.name)?;
        if def.columns != table.columns {
            return Err(Error::fatal(format!("the columns of {} have just changed", table.name))
                .with_hint("run this again"));
        }
        (self.position, *unmappable) = (position, 0);
        let read = snapshot.read(table, None, &mut |stored| {
            if stored.is_empty() && !table.columns.is_empty() {
                *unmappable += 1;
                return Ok(());
            }
            let row = if is_as_stored {
                stored
            } else {
                pick(stored, picks, &mut starts, &mut picked, has_misfits)?
            };
            let key = Cells::new(row).zip(&*is_key).filter(|(_, is_key)| **is_key);
            visit(key.fold(0, |hash, (cell, _)| xxh3_64_with_seed(cell, hash)) as usize % BUCKETS, row)
        });
        read.map_err(|error| error.at(&table.name))
    }

    pub fn sums(&mut self) -> Result<Vec<Sum>> {
        let mut sums = vec![Sum::default(); BUCKETS];
        self.each_row(|bucket, row| {
            sums[bucket] =
                Sum { rows: sums[bucket].rows + 1, hashes: sums[bucket].hashes.wrapping_add(xxh3_128(row)) };
            Ok(())
        })?;
        Ok(sums)
    }
}

fn pick<'b>(
    stored: &[u8],
    picks: &[(usize, Option<&Column>)],
    starts: &mut Vec<usize>,
    picked: &'b mut Vec<u8>,
    has_misfits: &mut bool,
) -> Result<&'b [u8]> {
    starts.clear();
    starts.extend(Cells::new(stored).scan(0, |next, cell| Some(std::mem::replace(next, *next + cell.len()))));
    picked.clear();
    for &(column, convert_to) in picks {
        let mut cells = Cells::new(&stored[*starts.get(column).ok_or(trail::Malformed)?..]);
        let value = { cells }.value()?;
        // A value that the target cannot hold stays as it is, and so equals nothing there.
        if convert_to.is_none_or(|column| mapping::store(value, column, picked).is_err()) {
            *has_misfits |= convert_to.is_some();
            picked.extend_from_slice(cells.cell()?);
        }
    }
    Ok(picked)
}
