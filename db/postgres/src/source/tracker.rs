//! Keeps each captured table's definition in step with the stream.
//!
//! The server describes a table again before its first change after any DDL, and that is when the catalog is
//! asked. DDL that no change follows is found by a review, and takes effect once the stream has passed it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{CaptureSpec, Class, Drift, Error, Profile, Result, Tracker};
use trail::{BeforeImage, Column, TableDef, TableId, TableName};

use super::attachment;
use super::census::{self, Stamp, Today};
use super::history::{self, Doubt};
use crate::catalog::{self, BASE_TYPE};
use crate::types;
use crate::wire::{Connection, lsn, number};

/// A commit reaches the stream a moment before other sessions see it, or longer if it waits for a standby.
const VISIBILITY_PATIENCE: Duration = Duration::from_secs(10);

/// A table as the stream describes it.
pub struct Heading {
    pub id: TableId,
    pub name: TableName,
    pub is_full: bool,
    pub fields: Vec<Field>,
    /// The table that was described next, which for a partitioned one is the partition that changed.
    pub follower: Option<TableId>,
}

pub struct Field {
    pub name: String,
    pub is_key: bool,
    /// Its oid and modifier.
    pub data_type: (u32, i32),
}

struct Known {
    /// Without its stamp.
    profile: Profile,
    stamp: Stamp,
}

pub struct PostgresTracker {
    pub catalog: Connection,
    spec: CaptureSpec,
    publication: String,
    known: HashMap<TableId, Known>,
    todays: HashMap<TableId, Arc<Today>>,
    /// The tables that have been looked up while this transaction could be seen.
    fresh: (u32, HashSet<TableId>),
    /// Each table that a review found changed: its fingerprint then, and a place in the log after that.
    suspects: BTreeMap<TableId, (Option<String>, u64)>,
    /// Which transactions had committed at the last review.
    reviewed: String,
}

impl PostgresTracker {
    pub fn new(mut catalog: Connection, spec: &CaptureSpec, publication: String) -> Result<Self> {
        catalog.command::<0>("SET synchronous_commit = local; SET jit = off")?;
        let (known, todays, fresh, suspects, reviewed) = Default::default();
        let mut tracker = PostgresTracker {
            catalog,
            spec: spec.clone(),
            publication,
            known,
            todays,
            fresh,
            suspects,
            reviewed,
        };
        tracker.refresh(&spec.known).map(|()| tracker)
    }

    /// Committing a message flushes the log, so the stream also covers commits that were asynchronous.
    pub fn present(&mut self) -> Result<u64> {
        let [place] =
            self.catalog.query_one("SELECT pg_logical_emit_message(true, 'trailgate', ''::text)", &[])?;
        lsn(&place)
    }

    /// Brings what is known of today up to date for these tables.
    fn refresh(&mut self, tables: &[TableId]) -> Result {
        let mut stale = tables.to_vec();
        if tables.iter().any(|table| self.todays.contains_key(table)) {
            let now = census::fingerprints(&mut self.catalog, tables, &self.publication)?;
            stale.retain(|table| {
                self.todays.get(table).map(|today| &today.stamp.fingerprint) != now.get(table)
            });
        }
        stale.iter().for_each(|table| drop(self.todays.remove(table)));
        if !stale.is_empty() {
            let todays = census::take(&mut self.catalog, &stale, &self.publication)?;
            self.todays.extend(todays.into_iter().map(|(table, today)| (table, Arc::new(today))));
        }
        Ok(())
    }

    /// The table as it is now that `writer` has committed.
    pub fn today(&mut self, table: TableId, writer: u32) -> Result<Option<Arc<Today>>> {
        let (start, sql) = (
            Instant::now(),
            "SELECT age($1::xid) > age(pg_snapshot_xmax(s)::xid) AND NOT EXISTS (SELECT FROM pg_snapshot_xip(s) x WHERE x::xid = $1::xid)
             FROM pg_current_snapshot() s",
        );
        while self.fresh.0 != writer && !self.catalog.ask(sql, &[&writer.to_string()])? {
            if start.elapsed() > VISIBILITY_PATIENCE {
                return Err(Error::new(
                    Class::Retry,
                    "a commit on the source is waiting for a synchronous standby",
                ));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        if std::mem::replace(&mut self.fresh.0, writer) != writer {
            self.fresh.1.clear();
        }
        if self.fresh.1.insert(table) {
            self.refresh(&[table])?;
        }
        Ok(self.todays.get(&table).cloned())
    }

    fn send(&self, drift: Drift) {
        // Without a receiver, nobody follows the tables.
        self.spec.drifts.as_ref().map(|drifts| drifts.send(drift).ok());
    }

    /// Records and sends what has become of a table.
    fn conclude(&mut self, table: TableId, outcome: Result<(Known, BTreeMap<u32, Vec<u8>>), Doubt>) {
        match (outcome, self.known.remove(&table)) {
            (Err(doubt), _) => self.send(Drift::Unsure(table, doubt)),
            (Ok((new, fills)), old) => {
                if old.is_none_or(|old| (&old.profile, &old.stamp) != (&new.profile, &new.stamp)) {
                    self.send(Drift::Changed(census::stamped(new.profile.clone(), &new.stamp), fills));
                }
                self.known.insert(table, new);
            }
        }
    }

    /// A partition that was born as one, or has never had a row, has brought none with it.
    fn check_rows(&mut self, table: TableId, today: &Today) -> Result<Result<(), Doubt>> {
        let known = &self.known[&table].stamp;
        let new: Vec<u32> =
            today.stamp.parts.keys().copied().filter(|part| !known.parts.contains_key(part)).collect();
        let sql = "
            SELECT true FROM pg_class c WHERE oid = ANY ($1::oid[]) AND NOT (relfilenode IN (0, oid) AND (
                EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute born USING (attrelid) WHERE attrelid = c.oid
                        AND born.attname = 'tableoid' AND a.attnum > 0 AND a.xmin = born.xmin AND a.cmin = born.cmin)
                OR (SELECT coalesce(sum(pg_relation_size(relid)), 0) = 0 FROM pg_partition_tree(c.oid)))) LIMIT 1";
        let has_brought_rows = !new.is_empty() && self.catalog.ask(sql, &[&catalog::oid_array(&new)])?;
        Ok(history::check_rows(known, &today.stamp).and(match has_brought_rows {
            true => Err("a partition was attached, and the log has none of its rows".into()),
            false => Ok(()),
        }))
    }

    /// The definition that the rows after this heading have, and for each field its index in that.
    pub fn define(&mut self, heading: &Heading, writer: u32) -> Result<(TableDef, Vec<Option<usize>>)> {
        let (id, today) = (heading.id, self.today(heading.id, writer)?);
        let tables =
            today.iter().map(|today| &today.profile).chain(self.known.get(&id).map(|known| &known.profile));
        let computed: Vec<_> =
            tables.flat_map(|profile| &profile.def.computed).map(|column| &column.name).collect();
        let is_stored =
            |field: &&Field| self.catalog.major_version() < 18 || !computed.contains(&&field.name);
        let stored: Vec<&Field> = heading.fields.iter().filter(is_stored).collect();
        let slots =
            heading.fields.iter().map(|field| stored.iter().position(|own| own.name == field.name)).collect();
        let names: Vec<&str> = stored.iter().map(|field| field.name.as_str()).collect();
        let ids = self.known.get(&id).map(|Known { profile, stamp }| match &today {
            Some(today) => history::align(&profile.def, stamp.horizon, today, &names, writer),
            None if profile.def.columns.iter().map(|column| &column.name).eq(&names) => {
                Ok(profile.def.columns.iter().map(|column| column.id).collect())
            }
            None => Err("it was altered, and then dropped".into()),
        });
        let def = self.definition(heading, &stored, ids.clone().and_then(Result::ok), today.as_deref())?;
        match (ids, today) {
            (Some(Err(doubt)), _) => self.conclude(id, Err(doubt)),
            (Some(Ok(_)), Some(today)) => {
                let outcome = self.check_rows(id, &today)?.and_then(|()| self.advance(heading, &def, &today));
                self.conclude(id, outcome);
            }
            _ => {}
        }
        Ok((def, slots))
    }

    /// What is known of a table once it has the stream's definition.
    fn advance(
        &self,
        heading: &Heading,
        def: &TableDef,
        today: &Today,
    ) -> Result<(Known, BTreeMap<u32, Vec<u8>>), Doubt> {
        let Known { profile, stamp } = &self.known[&heading.id];
        if today.is_partitioned && heading.follower.is_some_and(|part| !today.stamp.parts.contains_key(&part))
        {
            return Err("a partition came and went, and the log does not say that its rows are gone".into());
        }
        let fills = history::fills(&profile.def, stamp.horizon, def, today)?;
        let horizon = def.columns.iter().map(|column| column.id).fold(stamp.horizon, u32::max);
        // A later review brings the rest, such as NOT NULL, which the rows until then may not meet.
        let stamp = Stamp { horizon, fingerprint: stamp.fingerprint.clone(), ..today.stamp.clone() };
        let profile = Profile { def: def.clone(), upkeep: today.profile.upkeep.clone(), ..profile.clone() };
        Ok((Known { profile, stamp }, fills))
    }

    /// Without `ids`, each column is taken for the one that has its name today.
    fn definition(
        &mut self,
        heading: &Heading,
        stored: &[&Field],
        ids: Option<Vec<u32>>,
        today: Option<&Today>,
    ) -> Result<TableDef> {
        let known = self.known.get(&heading.id).map(|known| &known.profile.def).filter(|_| ids.is_some());
        let now = today.map(|today| &today.profile.def).or(known);
        let mut columns = Vec::new();
        for (index, field) in stored.iter().enumerate() {
            let is_it = |column: &&Column| {
                ids.as_ref().map_or(column.name == field.name, |ids| column.id == ids[index])
            };
            let [was, is] = [known, now].map(|table| table?.columns.iter().find(is_it));
            let id = ids.as_ref().map(|ids| ids[index]).or(is.map(|column| column.id)).unwrap_or(0);
            let column =
                match is.filter(|_| today.and_then(|today| today.types.get(&id)) == Some(&field.data_type)) {
                    Some(column) => column.clone(),
                    None => column_of(&mut self.catalog, field.data_type)?,
                };
            let nullable = (known.is_some() && was.is_none_or(|column| column.nullable))
                || is.or(was).is_none_or(|column| column.nullable);
            columns.push(Column { id, name: field.name.clone(), nullable, ..column });
        }
        let key: Vec<usize> = match now.filter(|_| heading.is_full) {
            Some(now) => {
                let position =
                    |&index: &usize| columns.iter().position(|column| column.id == now.columns[index].id);
                now.key.iter().map(position).collect::<Option<_>>().unwrap_or_default()
            }
            None => (0..stored.len()).filter(|&index| stored[index].is_key && !heading.is_full).collect(),
        };
        // A partition logs by its own identity, and may send NULL for all that is not its key.
        let is_full = heading.is_full && (key.is_empty() || !today.is_some_and(|today| today.is_partitioned));
        let before_image = if is_full { BeforeImage::Full } else { BeforeImage::Key };
        let computed = known.or(now).map(|table| table.computed.clone()).unwrap_or_default();
        Ok(TableDef { id: heading.id, name: heading.name.clone(), columns, computed, key, before_image })
    }

    /// Acts on what reviews found before this place in the log, which the stream has passed. A table that has
    /// changed again since is left for the next.
    pub fn settle(&mut self, passed: u64) -> Result {
        let due: Vec<_> = self.suspects.extract_if(.., |_, (_, place)| *place <= passed).collect();
        self.refresh(&due.iter().map(|suspect| suspect.0).collect::<Vec<_>>())?;
        for (table, (fingerprint, _)) in due {
            let today = self.todays.get(&table).cloned();
            match today {
                _ if !self.known.contains_key(&table) => {}
                _ if today.as_ref().map(|today| &today.stamp.fingerprint) != fingerprint.as_ref() => {}
                Some(today) => {
                    let outcome = self.check_rows(table, &today)?.and_then(|()| {
                        let (known, horizon) =
                            (&self.known[&table].profile.def, self.known[&table].stamp.horizon);
                        history::fills(known, horizon, &today.profile.def, &today)
                    });
                    let known = Known { profile: today.profile.clone(), stamp: today.stamp.clone() };
                    self.conclude(table, outcome.map(|fills| (known, fills)));
                }
                None => {
                    self.known.remove(&table);
                    self.send(Drift::Dropped(table));
                }
            }
        }
        Ok(())
    }
}

/// A nameless column of a type and modifier.
fn column_of(catalog: &mut Connection, (oid, modifier): (u32, i32)) -> Result<Column> {
    let sql = format!(
        "SELECT format_type(atttypid, atttypmod), base.oid, base.modifier
         FROM (SELECT $1::oid AS atttypid, $2::int AS atttypmod) a, {BASE_TYPE}"
    );
    let [native, base, modifier] = catalog.query_one(&sql, &[&oid.to_string(), &modifier.to_string()])?;
    let (data_type, storage) = (types::neutral(number(&base)?, number(&modifier)?), trail::Storage::Plain);
    Ok(Column { id: 0, name: String::new(), data_type, native, nullable: true, storage })
}

impl Tracker for PostgresTracker {
    fn admit(&mut self, tables: &[TableName]) -> Result<Vec<Profile>> {
        let ids = catalog::find_all(&mut self.catalog, tables)?;
        if self.spec.publication.is_none() {
            attachment::add_tables(&mut self.catalog, &self.publication, &ids)?;
        }
        self.refresh(&ids)?;
        Ok(ids.iter().filter_map(|table| Some(self.todays.get(table)?.stamped())).collect())
    }

    fn track(&mut self, profile: &Profile) -> Result {
        let stamp = serde_json::from_value(profile.stamp.clone().unwrap_or_default())
            .map_err(|_| trail::Malformed)?;
        self.known
            .insert(profile.def.id, Known { profile: Profile { stamp: None, ..profile.clone() }, stamp });
        self.reviewed.clear();
        Ok(())
    }

    fn untrack(&mut self, table: TableId) {
        self.known.remove(&table);
    }

    fn review(&mut self) -> Result<Option<Vec<TableName>>> {
        let [commits] = self.catalog.query_one("SELECT pg_current_snapshot()", &[])?;
        if std::mem::replace(&mut self.reviewed, commits) == self.reviewed {
            return Ok(None);
        }
        let tables: Vec<TableId> = self.known.keys().copied().collect();
        let mut now = census::fingerprints(&mut self.catalog, &tables, &self.publication)?;
        let mut suspects: Vec<_> = tables.into_iter().map(|table| (table, now.remove(&table))).collect();
        suspects.retain(|(table, now)| {
            now.as_ref() != Some(&self.known[table].stamp.fingerprint)
                && self.suspects.get(table).is_none_or(|(suspected, _)| suspected != now)
        });
        if !suspects.is_empty() {
            let place = self.present()?;
            self.suspects.extend(suspects.into_iter().map(|(table, now)| (table, (now, place))));
        }
        catalog::tables(&mut self.catalog, false).map(Some)
    }

    fn waits_for_snapshots(&mut self) -> Result<bool> {
        Ok(false)
    }
}
