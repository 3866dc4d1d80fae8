//! Finds the rows that differ, within the buckets that do.
//!
//! Each row of such a bucket goes to one of several temporary files, of which memory holds only hashes.

use db::Result;
use hashbrown::HashMap;
use trail::{Cells, Value};
use xxhash_rust::xxh3::xxh3_128;

use crate::side::{BUCKETS, Side};
use crate::spool::{Records, Spool};

const FILE_ROWS: u64 = 200_000;
const MOST_FILES: usize = 256;
/// A message shows no more of a value than this.
const SHOWN_BYTES: usize = 256;

/// `rows` rows that the target has as `held` and should have as `wanted`. One of those may be empty.
pub struct Mismatch<'a> {
    pub wanted: &'a [u8],
    pub held: &'a [u8],
    pub rows: u64,
}

/// How much of a long value a [`Mismatch`] has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    /// Its start, and enough to tell it from another.
    Abridged,
}

/// `buckets` come with their number of rows.
pub fn each_mismatch(
    sides: &mut [Side<'_>; 2],
    buckets: &[(usize, u64)],
    detail: Detail,
    visit: &mut dyn FnMut(Mismatch<'_>) -> Result,
) -> Result {
    let (mut file_of, mut rows_so_far) = (vec![None; BUCKETS], 0);
    for &(bucket, rows) in buckets {
        file_of[bucket] = Some((rows_so_far / FILE_ROWS) as usize);
        rows_so_far += rows;
    }
    let file_count = file_of.iter().flatten().max().map_or(0, |last| last + 1);
    for first in (0..file_count).step_by(MOST_FILES) {
        let files = (first..file_count.min(first + MOST_FILES)).map(|_| Spool::new());
        let (mut files, mut abridged) = (files.collect::<Result<Vec<_>>>()?, Vec::new());
        for (side, is_source) in sides.iter_mut().zip([1, 0]) {
            side.each_row(|bucket, row| {
                let file = file_of[bucket].and_then(|file| files.get_mut(file.checked_sub(first)?));
                let Some(file) = file else { return Ok(()) };
                let is_short = detail == Detail::Whole || row.len() <= SHOWN_BYTES;
                file.push(&[&[is_source], if is_short { row } else { abridge(row, &mut abridged)? }])
            })?;
        }
        files.into_iter().try_for_each(|file| match_up(&file.finish()?, sides[0].key, visit))?;
    }
    Ok(())
}

fn abridge<'a>(row: &[u8], out: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    let start = |bytes: &[u8]| [&bytes[..SHOWN_BYTES], &xxh3_128(bytes).to_le_bytes()].concat();
    out.clear();
    for cell in Cells::new(row) {
        match Cells::new(cell).value()? {
            Value::Text(text) if text.len() > SHOWN_BYTES => Value::Text(&start(text)).encode(out),
            Value::Bytes(bytes) if bytes.len() > SHOWN_BYTES => Value::Bytes(&start(bytes)).encode(out),
            _ => out.extend_from_slice(cell),
        }
    }
    Ok(out)
}

fn match_up(records: &Records, key: &[usize], visit: &mut dyn FnMut(Mismatch<'_>) -> Result) -> Result {
    // Identical rows cancel out first, however many there are.
    let (mut surplus, mut key_cells) = (HashMap::<_, (i64, u64)>::new(), Vec::new());
    records.each(records.all(), |offset, record| {
        let (&is_source, row) = record.split_first().ok_or(trail::Malformed)?;
        key_cells.clear();
        key_cells.extend(
            Cells::new(row).enumerate().filter(|(at, _)| key.contains(at)).flat_map(|(_, cell)| cell),
        );
        let (count, _) = surplus.entry((xxh3_128(&key_cells), xxh3_128(row))).or_insert((0, offset));
        *count += if is_source == 1 { 1 } else { -1 };
        Ok(())
    })?;
    let unmatched = surplus.into_iter().filter(|(_, (count, _))| *count != 0);
    let mut unmatched: Vec<_> = unmatched.map(|((key, _), (count, offset))| (key, count, offset)).collect();
    unmatched.sort_unstable();
    for same_key in unmatched.chunk_by(|one, other| one.0 == other.0) {
        if let [(_, -1, held), (_, 1, wanted)] = *same_key {
            visit(Mismatch { wanted: &records.at(wanted)?[1..], held: &records.at(held)?[1..], rows: 1 })?;
            continue;
        }
        for &(_, count, offset) in same_key {
            let (row, rows) = (&records.at(offset)?[1..], count.unsigned_abs());
            let (wanted, held) = if count > 0 { (row, &[][..]) } else { (&[][..], row) };
            visit(Mismatch { wanted, held, rows })?;
        }
    }
    Ok(())
}
