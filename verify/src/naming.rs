//! Names the rows of the buckets that differ.
//!
//! A digest of each such row goes to one of several temporary files, each small enough to compare in
//! memory.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use db::{Error, Result};
use hashbrown::HashMap;
use trail::{Cells, Value};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::side::{BUCKETS, Side};
use crate::{Comparison, Difference, Kind};

const FILE_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 256;
/// A message shows no more of a value than this.
const SHOWN_BYTES: usize = 256;

pub struct Namer<'a> {
    pub comparison: &'a mut Comparison,
    pub names: &'a [String],
    pub key: &'a [usize],
    pub most_named: usize,
}

fn spilling(error: std::io::Error) -> Error {
    Error::fatal(format!("a temporary file: {error}"))
        .with_hint("point TMPDIR at a directory with free space")
}

impl Namer<'_> {
    /// `buckets` come with their number of rows.
    pub fn name_rows(
        &mut self,
        sides: &mut [Side<'_>; 2],
        buckets: impl Iterator<Item = (usize, u64)>,
    ) -> Result {
        let rows_per_file = FILE_BYTES / (64 + 8 * self.names.len() as u64);
        let (mut file_of, mut rows_so_far) = (vec![None; BUCKETS], 0);
        for (bucket, rows) in buckets {
            file_of[bucket] = Some((rows_so_far / rows_per_file) as usize);
            rows_so_far += rows;
        }
        let file_count = file_of.iter().flatten().max().map_or(0, |last| last + 1);
        for first in (0..file_count).step_by(MOST_FILES) {
            let files =
                (first..file_count.min(first + MOST_FILES)).map(|_| tempfile::tempfile().map(BufWriter::new));
            let (mut files, mut digest) =
                (files.collect::<Result<Vec<_>, _>>().map_err(spilling)?, Vec::new());
            for (side, is_source) in sides.iter_mut().zip([true, false]) {
                side.each_row(|bucket, row| {
                    match file_of[bucket].and_then(|file| files.get_mut(file.checked_sub(first)?)) {
                        Some(file) => self
                            .digest(row, is_source, &mut digest)
                            .and_then(|()| file.write_all(&digest).map_err(spilling)),
                        None => Ok(()),
                    }
                })?;
            }
            files
                .into_iter()
                .try_for_each(|file| self.compare_digests(&read_back(file).map_err(spilling)?))?;
        }
        Ok(())
    }

    /// Four cells: the side, the key's hash, a hash for each column, and the start of each key value.
    fn digest(&self, row: &[u8], is_source: bool, out: &mut Vec<u8>) -> Result {
        let cells: Vec<&[u8]> = Cells::new(row).collect();
        let (key, mut shown) = (self.key.iter().map(|&column| cells[column]).collect::<Vec<_>>(), Vec::new());
        for cell in &key {
            match Cells::new(cell).value()? {
                Value::Text(text) => Value::Text(&text[..text.len().min(SHOWN_BYTES)]).encode(&mut shown),
                Value::Bytes(bytes) => {
                    Value::Bytes(&bytes[..bytes.len().min(SHOWN_BYTES)]).encode(&mut shown)
                }
                value => value.encode(&mut shown),
            }
        }
        let hashes: Vec<u8> = cells.iter().flat_map(|cell| xxh3_64(cell).to_le_bytes()).collect();
        out.clear();
        [
            Value::Bool(is_source),
            Value::Uuid(xxh3_128(&key.concat()).to_le_bytes()),
            Value::Bytes(&hashes),
            Value::Bytes(&shown),
        ]
        .iter()
        .for_each(|value| value.encode(out));
        Ok(())
    }

    fn compare_digests(&mut self, digests: &[u8]) -> Result {
        // Identical rows cancel out first, however many there are.
        let (mut cells, mut surplus) = (Cells::new(digests), HashMap::<_, i64>::new());
        while !cells.is_empty() {
            let (Value::Bool(is_source), Value::Uuid(key), Value::Bytes(hashes), Value::Bytes(shown)) =
                (cells.value()?, cells.value()?, cells.value()?, cells.value()?)
            else {
                return Err(trail::Malformed.into());
            };
            *surplus.entry((key, hashes, shown)).or_default() += if is_source { 1 } else { -1 };
        }
        let mut unmatched: Vec<_> = surplus.into_iter().filter(|(_, count)| *count != 0).collect();
        unmatched.sort_unstable_by_key(|((key, ..), count)| (*key, *count));
        for same_key in unmatched.chunk_by(|(one, _), (other, _)| one.0 == other.0) {
            match *same_key {
                [((_, theirs, _), -1), ((_, ours, shown), 1)] => {
                    let pairs = ours.chunks(8).zip(theirs.chunks(8)).zip(self.names);
                    self.note(
                        Kind::Different,
                        1,
                        shown,
                        pairs.filter(|((ours, theirs), _)| ours != theirs).map(|(_, name)| name),
                    );
                }
                _ => same_key.iter().for_each(|&((_, _, shown), count)| {
                    self.note(
                        if count > 0 { Kind::Missing } else { Kind::Extra },
                        count.unsigned_abs(),
                        shown,
                        [].iter(),
                    );
                }),
            }
        }
        Ok(())
    }

    fn note<'n>(&mut self, kind: Kind, rows: u64, key: &[u8], columns: impl Iterator<Item = &'n String>) {
        let counter = match kind {
            Kind::Missing => &mut self.comparison.missing,
            Kind::Extra => &mut self.comparison.extra,
            Kind::Different => &mut self.comparison.different,
        };
        if std::mem::replace(counter, *counter + rows) < self.most_named as u64 {
            let mut cells = Cells::new(key);
            let key = db::sql::list(self.key.iter().map(|&column| {
                format!("{} = {}", self.names[column], cells.value().unwrap_or(Value::Absent))
            }));
            self.comparison.rows.push(Difference { kind, key, columns: columns.cloned().collect() });
        }
    }
}

fn read_back(file: BufWriter<File>) -> std::io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (file.into_inner()?, Vec::new());
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
