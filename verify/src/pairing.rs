//! One table and its copy, column by column.

use db::{Result, Snapshot};
use mapping::RowMap;
use trail::{Cells, Position, TableDef, Value};

use crate::differences::{Detail, Mismatch, each_mismatch};
use crate::side::{BUCKETS, Side};
use crate::{Comparison, Difference, Kind, Table};

pub struct Pairing {
    pub from: TableDef,
    pub to: TableDef,
    pub map: RowMap,
    /// Where the key lies among the compared columns. Without one, it is all of them.
    pub key: Vec<usize>,
}

/// Both sides, once they have been summed.
pub struct Summed<'a> {
    pairing: &'a Pairing,
    sides: [Side<'a>; 2],
    /// Those that differ, with their number of rows.
    buckets: Vec<(usize, u64)>,
    rows: [u64; 2],
}

/// Where the table's key lies among the compared columns.
fn key_within(table: &TableDef, compared: &[usize]) -> Option<Vec<usize>> {
    let key: Option<Vec<usize>> =
        table.key.iter().map(|column| compared.iter().position(|found| found == column)).collect();
    key.filter(|key| !key.is_empty())
}

impl Pairing {
    pub fn new(from: TableDef, to: TableDef) -> Result<Pairing, mapping::Error> {
        let map = RowMap::compile(&from, &to, false)?;
        let key = key_within(&from, &map.source_columns).or_else(|| key_within(&to, &map.target_columns));
        Ok(Pairing { key: key.unwrap_or_else(|| (0..map.source_columns.len()).collect()), from, to, map })
    }

    /// The inner error says why the two cannot be compared.
    pub fn open(
        table: &Table,
        source: &mut dyn Snapshot,
        target: &mut dyn Snapshot,
    ) -> Result<Result<Pairing, String>> {
        let pairing = Pairing::new(source.open(&table.source)?.0, target.open(&table.target)?.0);
        Ok(pairing.map_err(|error| error.to_string()))
    }

    /// Source values are converted as a replicat would convert them.
    pub fn sum<'a>(
        &'a self,
        source: &'a mut dyn Snapshot,
        target: &'a mut dyn Snapshot,
    ) -> Result<Summed<'a>> {
        let Pairing { from, to, map, key } = self;
        let types = map.target_columns.iter().map(|&column| &to.columns[column]);
        let mut sides = [
            Side::new(source, from, map.source_columns.iter().copied().zip(types.clone()), key),
            Side::new(target, to, map.target_columns.iter().copied().zip(types), key),
        ];
        let [ours, theirs] = &mut sides;
        let (ours, theirs) = std::thread::scope(|scope| {
            let theirs = scope.spawn(|| theirs.sums());
            (ours.sums(), theirs.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let (ours, theirs) = (ours?, theirs?);
        let buckets = (0..BUCKETS)
            .filter(|&bucket| ours[bucket] != theirs[bucket])
            .map(|bucket| (bucket, ours[bucket].rows + theirs[bucket].rows))
            .collect();
        let rows = [ours, theirs].map(|sums| sums.iter().map(|sum| sum.rows).sum());
        Ok(Summed { pairing: self, sides, buckets, rows })
    }

    fn name_of(&self, cell: usize) -> &String {
        &self.to.columns[self.map.target_columns[cell]].name
    }

    /// Such as `id = 7`.
    pub fn name_row(&self, row: &[u8]) -> String {
        let value = |cell| Cells::new(row).nth(cell).and_then(|cell| Cells::new(cell).value().ok());
        db::sql::list(
            self.key
                .iter()
                .map(|&cell| format!("{} = {}", self.name_of(cell), value(cell).unwrap_or(Value::Absent))),
        )
    }
}

impl Summed<'_> {
    pub fn agrees(&self) -> bool {
        self.buckets.is_empty() && self.sides[0].unmappable == 0
    }

    pub fn has_misfits(&self) -> bool {
        self.sides[0].has_misfits || self.sides[0].unmappable > 0
    }

    /// That of the source, as it was last read.
    pub fn position(&self) -> Position {
        self.sides[0].position
    }

    pub fn each_mismatch(&mut self, detail: Detail, visit: &mut dyn FnMut(Mismatch<'_>) -> Result) -> Result {
        each_mismatch(&mut self.sides, &self.buckets, detail, visit)
    }

    /// At most `most_named` rows of each kind are named.
    pub fn count(&mut self, table: &Table, most_named: usize) -> Result<Comparison> {
        let (pairing, unmappable) = (self.pairing, self.sides[0].unmappable);
        let mut found = Comparison { has_misfits: self.has_misfits(), ..Comparison::new(table, None) };
        (found.source_rows, found.target_rows) = (self.rows[0] + unmappable, self.rows[1]);
        self.each_mismatch(Detail::Abridged, &mut |Mismatch { wanted, held, rows }| {
            let (kind, counter, row) = match (wanted, held) {
                (_, []) => (Kind::Missing, &mut found.missing, wanted),
                ([], _) => (Kind::Extra, &mut found.extra, held),
                _ => (Kind::Different, &mut found.different, wanted),
            };
            if std::mem::replace(counter, *counter + rows) < most_named as u64 {
                let cells = Cells::new(wanted).zip(Cells::new(held)).enumerate();
                let columns =
                    cells.filter(|(_, (one, other))| one != other).map(|(cell, _)| pairing.name_of(cell));
                found.rows.push(Difference {
                    kind,
                    key: pairing.name_row(row),
                    columns: columns.cloned().collect(),
                });
            }
            Ok(())
        })?;
        found.missing += unmappable;
        found.rows.sort_by(|one, other| {
            (one.kind, one.key.len(), &one.key).cmp(&(other.kind, other.key.len(), &other.key))
        });
        Ok(found)
    }
}
