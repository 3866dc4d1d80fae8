//! Works out what was done to a table from how it was, how the stream shows it, and how it is today.
//!
//! The stream names columns but does not number them, and the catalog may be any number of changes ahead
//! of it. Where more than one history fits, the answer is a doubt, and the table is copied again.

use std::collections::BTreeMap;

use trail::{Column, TableDef};

use super::census::{Stamp, Today};
use crate::types;

/// Why the copy's rows can no longer be trusted.
pub type Doubt = String;

const UNCLEAR: &str = "columns were dropped and added, and the log does not say which rows came first";

/// Whether transaction `one` began no later than `other`.
pub fn is_no_later(one: u32, other: u32) -> bool {
    one.wrapping_sub(other) as i32 <= 0
}

/// Fails if rows have changed with no word in the log. New partitions are the caller's to look into.
pub fn check_rows(known: &Stamp, today: &Stamp) -> Result<(), Doubt> {
    let has_altered_column =
        today.versions.iter().any(|(id, version)| known.versions.get(id) != Some(version));
    let is_respelled =
        |(oid, spelling): (&u32, &String)| today.spellings.get(oid).is_some_and(|now| now != spelling);
    let causes = [
        (
            known.file != today.file && has_altered_column,
            "it was altered and rewritten, and the log has none of the rewritten rows",
        ),
        (
            known.parts.iter().any(|(oid, part)| today.parts.get(oid) != Some(part)),
            "a partition was detached, dropped, truncated or rewritten, and the log has none of its rows",
        ),
        (
            known.spellings.iter().any(is_respelled),
            "a type was altered, so the values that it has read differently",
        ),
        (known.published != today.published, "it was out of the publication for a time"),
    ];
    causes.into_iter().find(|cause| cause.0).map_or(Ok(()), |cause| Err(cause.1.into()))
}

/// The numbers of the stored columns that transaction `writer` saw under these names.
pub fn align(
    known: &TableDef,
    horizon: u32,
    today: &Today,
    names: &[&str],
    writer: u32,
) -> Result<Vec<u32>, Doubt> {
    let name_in = |table: &TableDef, id: u32| {
        table.columns.iter().find(|column| column.id == id).map(|column| column.name.clone())
    };
    let now = &today.profile.def;
    let is_stored = |id: &u32| now.computed.iter().all(|column| column.id != *id);
    let added = (horizon + 1..=today.stamp.horizon).filter(is_stored);
    let possible: Vec<u32> = known.columns.iter().map(|column| column.id).chain(added).collect();
    let is_doomed = |id: &u32| today.dropped.contains_key(id);
    let certain: Vec<u32> = possible.iter().copied().filter(|id| *id <= horizon && !is_doomed(id)).collect();
    // Columns keep their order and new ones come last, so counting often leaves one answer.
    let is_counted = !possible.iter().any(is_doomed) || names.len() == possible.len();
    let is_still_there =
        |id: &u32| is_counted || today.dropped.get(id).is_none_or(|&drop| !is_no_later(drop, writer));
    let ids: Vec<u32> = possible.iter().copied().filter(is_still_there).take(names.len()).collect();
    if names.len() == certain.len() {
        return Ok(certain);
    }
    // Otherwise the transactions' order gives a guess, which stands if the names bear it out.
    let is_borne_out = |(&id, &name): (&u32, &&str)| {
        let is_another = |column: &Column| column.name == name && column.id != id;
        match (name_in(known, id), is_doomed(&id)) {
            (old, true) => old.is_none_or(|old| old == name) && !now.columns.iter().any(is_another),
            (Some(old), false) => old == name || name_in(now, id).is_some_and(|new| new == name),
            (None, false) => {
                name_in(now, id).is_some_and(|new| new == name) && !known.columns.iter().any(is_another)
            }
        }
    };
    let fits = ids.len() == names.len() && certain.iter().all(|id| ids.contains(id));
    (fits && (is_counted || ids.iter().zip(names).all(is_borne_out)))
        .then_some(ids)
        .ok_or_else(|| UNCLEAR.into())
}

/// What the older rows have in the columns that `after` adds, if its other columns hold what they did.
pub fn fills(
    known: &TableDef,
    horizon: u32,
    after: &TableDef,
    today: &Today,
) -> Result<BTreeMap<u32, Vec<u8>>, Doubt> {
    let mut fills = BTreeMap::new();
    for column in &after.columns {
        if let Some(old) = known.columns.iter().find(|old| old.id == column.id) {
            db::reinterpretation(old, column).map_or(Ok(()), Err)?;
            continue;
        }
        let unknown = || format!("column {} has values that the log never had", column.name);
        match today.missing.get(&column.id).map(Vec::as_slice) {
            _ if column.id <= horizon => return Err(unknown()),
            None => {}
            Some([text]) => {
                types::text::decode(text.as_bytes(), column.data_type, fills.entry(column.id).or_default())
                    .ok_or_else(unknown)?
            }
            Some(_) => return Err(unknown()),
        }
    }
    Ok(fills)
}
