//! Events of rows. Each says by a bitmap which columns its images have.

use std::borrow::Cow;

use db::{Error, Result};
use trail::{ABSENT, NULL};

use super::stream::inflate;
use super::table_map::Logged;
use super::{COPY_AFRESH, TableMap, cells, malformed};
use crate::catalog::Layout;
use crate::types::Kind;
use crate::wire::{Connection, Reader};

const PARTIAL_UPDATE: u8 = 39;
const NO_FOREIGN_KEY_CHECKS: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Insert,
    Update,
    Delete,
}

pub struct Rows<'a> {
    pub change: Change,
    /// Whether the session that wrote them let foreign keys act.
    pub may_cascade: bool,
    /// The columns of the image before and of the one after.
    bitmaps: [&'a [u8]; 2],
    images: Cow<'a, [u8]>,
}

impl<'a> Rows<'a> {
    /// For the kinds of event that hold rows: the change, whether the header has a second part, and whether the
    /// rows are compressed.
    pub fn form(kind: u8) -> Option<(Change, bool, bool)> {
        let first = [23, 30, 166, 169].into_iter().find(|first| (*first..first + 3).contains(&kind));
        let change = |first| [Change::Insert, Change::Update, Change::Delete][usize::from(kind - first)];
        let whole = first.map(|first| (change(first), first == 30 || first == 169, first >= 166));
        whole.or((kind == PARTIAL_UPDATE).then_some((Change::Update, true, false)))
    }

    pub fn parse(kind: u8, body: &'a [u8]) -> Result<Rows<'a>> {
        if kind == PARTIAL_UPDATE {
            return Err(Error::fatal("an update was logged as a difference between JSON values").with_hint(
                format!("have the DBA run SET GLOBAL binlog_row_value_options = '', then {COPY_AFRESH}"),
            ));
        }
        let parse = || {
            let ((change, has_more, is_compressed), mut rest) = (Rows::form(kind)?, Reader(body.get(6..)?));
            let may_cascade = rest.little(2)? & NO_FOREIGN_KEY_CHECKS == 0;
            if has_more {
                let length = rest.little(2)?.checked_sub(2)?;
                rest.take(length as usize)?;
            }
            let bytes = (rest.packed()? as usize).div_ceil(8);
            let first = rest.take(bytes)?;
            let second = if change == Change::Update { rest.take(bytes)? } else { first };
            let images = if is_compressed { inflate(rest)?.into() } else { rest.0.into() };
            Some(Rows { change, may_cascade, bitmaps: [first, second], images })
        };
        parse().ok_or_else(malformed)
    }
}

/// Turns one table's images into rows of cells.
pub struct Decoder {
    /// Each with whether it is one of a row's cells.
    columns: Vec<(Logged, bool)>,
}

fn has(bitmap: &[u8], bit: usize) -> bool {
    bitmap.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
}

impl Decoder {
    /// The map fits the layout.
    pub fn new(map: TableMap, layout: &Layout) -> Decoder {
        let column = |mut logged: Logged| {
            let known = layout.stored().find(|known| known.name == logged.field.name);
            if let Some(kind @ (Kind::Instant(_) | Kind::Uuid | Kind::Inet(_))) =
                known.map(|known| &known.kind)
            {
                logged.field.kind = kind.clone();
            }
            (logged, known.is_some())
        };
        Decoder { columns: map.columns.into_iter().map(column).collect() }
    }

    /// Whether every image has every cell.
    pub fn is_whole(&self, rows: &Rows<'_>) -> bool {
        let mut cells = self.columns.iter().enumerate().filter(|(_, column)| column.1);
        cells.all(|(bit, _)| rows.bitmaps.iter().all(|bitmap| has(bitmap, bit)))
    }

    /// Passes on each row's images before and after. One that the change lacks is empty.
    pub fn each(
        &self,
        rows: &Rows<'_>,
        catalog: &mut Connection,
        sink: &mut dyn FnMut(&[u8], &[u8]) -> Result,
    ) -> Result {
        let (mut rest, mut images, mut scratch) =
            (Reader(&rows.images), [Vec::new(), Vec::new()], Vec::new());
        let counts =
            rows.bitmaps.map(|bitmap| (0..self.columns.len()).filter(|&bit| has(bitmap, bit)).count());
        let sides =
            usize::from(rows.change == Change::Insert)..2 - usize::from(rows.change == Change::Delete);
        while !rest.0.is_empty() {
            let left = rest.0.len();
            for side in sides.clone() {
                let (nulls, out) =
                    (rest.take(counts[side].div_ceil(8)).ok_or_else(malformed)?, &mut images[side]);
                let mut present = 0..;
                out.clear();
                for (bit, (column, is_cell)) in self.columns.iter().enumerate() {
                    let bytes = match has(rows.bitmaps[side], bit) {
                        false => Err(ABSENT),
                        true if present.next().is_some_and(|bit| has(nulls, bit)) => Err(NULL),
                        true => Ok(cells::take(&mut rest, column).ok_or_else(malformed)?),
                    };
                    match bytes {
                        _ if !is_cell => {}
                        Ok(bytes) => cells::put(bytes, column, &mut scratch, catalog, out)?,
                        Err(cell) => out.extend_from_slice(cell),
                    }
                }
            }
            if rest.0.len() == left {
                return Err(malformed());
            }
            sink(&images[0], &images[1])?;
        }
        Ok(())
    }
}
