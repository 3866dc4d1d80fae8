//! Keeps each captured table's definition in step with the stream, by the DDL that the log holds.

use std::collections::{BTreeMap, HashMap};

use db::{CaptureSpec, Drift, Drifts, Profile, Result, Tracker};
use serde::{Deserialize, Serialize};
use trail::{TableId, TableName};

use super::cascades::{self, Cascade, Graph};
use crate::binlog::{Log, Place, TableMap, ddl};
use crate::catalog::{self, Layout, id_of};
use crate::lexer::Token;
use crate::wire::Connection;

/// Trails store it.
#[derive(Clone, Serialize, Deserialize)]
struct Stamp {
    /// See [`Profile::has_lasting_ids`].
    by_name: bool,
    layout: Layout,
    cascades: Vec<Cascade>,
    /// How often the table had changed unseen when this was taken. A copy during which that rises is void.
    upsets: u64,
}

#[derive(Default)]
struct Watched {
    stamp: Option<Stamp>,
    is_tracked: bool,
    upsets: u64,
}

pub struct MySqlTracker {
    pub catalog: Connection,
    drifts: Option<Drifts>,
    /// The tables whose rows are emitted.
    tables: HashMap<TableName, Watched>,
    folds_names: bool,
    minds_cascades: bool,
    /// The foreign keys as they were when the log last had DDL.
    graph: Graph,
    reviewed: Place,
    /// Whether what was worked out from its answers must be worked out again.
    pub has_changed: bool,
    /// Whether a drift has been sent that the trail must have before the next commit.
    pub has_drifted: bool,
}

fn profile(name: &TableName, stamp: &Stamp) -> Profile {
    let value = serde_json::to_value(stamp).expect("a stamp is plain data");
    Profile { stamp: Some(value), ..Profile::of(stamp.layout.def(name)) }
}

impl MySqlTracker {
    pub fn new(mut catalog: Connection, spec: &CaptureSpec) -> Result<Self> {
        Ok(MySqlTracker {
            drifts: spec.drifts.clone(),
            tables: spec.tables.iter().map(|name| (name.clone(), Watched::default())).collect(),
            folds_names: catalog.query_one("SELECT @@lower_case_table_names")? != ["0"],
            minds_cascades: !catalog.config.target_cascades && !cascades::are_logged(&mut catalog)?,
            graph: Graph::default(),
            reviewed: Place::default(),
            has_changed: false,
            has_drifted: false,
            catalog,
        })
    }

    fn send(&mut self, drift: Drift) {
        (self.has_changed, self.has_drifted) = (true, true);
        // Without a receiver, nobody follows the tables.
        if let Some(drifts) = &self.drifts {
            drifts.send(drift).ok();
        }
    }

    fn is_same(&self, one: &str, other: &str) -> bool {
        one == other || (self.folds_names && one.to_lowercase() == other.to_lowercase())
    }

    fn is_same_table(&self, one: &TableName, other: &TableName) -> bool {
        self.is_same(&one.schema, &other.schema) && self.is_same(&one.table, &other.table)
    }

    /// The captured table that the log means by this name.
    pub fn captured(&self, name: &TableName) -> Option<TableName> {
        let alike = || self.tables.keys().find(|own| self.is_same_table(own, name));
        self.tables.get_key_value(name).map(|own| own.0).or_else(|| self.folds_names.then(alike)?).cloned()
    }

    /// The captured tables of one database, or of all.
    pub fn all(&self, schema: Option<&str>) -> Vec<TableName> {
        self.tables
            .keys()
            .filter(|name| schema.is_none_or(|schema| self.is_same(schema, &name.schema)))
            .cloned()
            .collect()
    }

    /// The captured tables that changes to this one may reach, and how.
    pub fn cascades_from(&self, name: &TableName) -> Vec<(TableName, Cascade)> {
        let stamps = self.tables.iter().filter_map(|(child, watched)| Some((child, watched.stamp.as_ref()?)));
        let all =
            stamps.flat_map(|(child, stamp)| stamp.cascades.iter().map(move |cascade| (child, cascade)));
        let own = all.filter(|(_, cascade)| self.minds_cascades && self.is_same_table(&cascade.from, name));
        own.map(|(child, cascade)| (child.clone(), cascade.clone())).collect()
    }

    /// The table's rows may have changed unseen.
    pub fn doubt(&mut self, name: &TableName, reason: &str) {
        let Some(watched) = self.tables.get_mut(name) else { return };
        watched.upsets += 1;
        if std::mem::take(&mut watched.is_tracked) {
            self.send(Drift::Unsure(id_of(name), reason.into()));
        }
    }

    pub fn note_ddl(&mut self) {
        (self.graph, self.reviewed, self.has_changed) = (Graph::default(), Place::default(), true);
    }

    pub fn drop_table(&mut self, name: &TableName) {
        let Some(watched) = self.tables.get_mut(name) else { return };
        watched.upsets += 1;
        if std::mem::take(&mut watched.is_tracked) {
            self.send(Drift::Dropped(id_of(name)));
        }
    }

    pub fn alter(&mut self, name: &TableName, clauses: &[Token]) {
        let known = self
            .tables
            .get(name)
            .filter(|watched| watched.is_tracked)
            .and_then(|watched| watched.stamp.clone());
        let steps =
            known.as_ref().and_then(|stamp| ddl::follow(&stamp.layout, clauses, self.catalog.is_mariadb));
        let Some((mut stamp, steps)) = known.zip(steps) else {
            return self.doubt(name, "it was altered in a way that may have changed its rows");
        };
        for ddl::Step { layout, fill } in steps {
            if std::mem::replace(&mut stamp.layout, layout) != stamp.layout {
                let fills = BTreeMap::from_iter(fill.map(|(index, cell)| (index as u32 + 1, cell)));
                self.send(Drift::Changed(profile(name, &stamp), fills));
            }
        }
        self.tables.entry(name.clone()).or_default().stamp = Some(stamp);
    }

    /// The table as it is at this point of the log, as far as that is known.
    pub fn known(&mut self, name: &TableName) -> Result<Option<Layout>> {
        let watched = self.tables.get(name);
        let last = watched.and_then(|watched| watched.stamp.as_ref()).map(|stamp| stamp.layout.clone());
        match watched.is_some_and(|watched| watched.is_tracked) {
            true => Ok(last),
            false => Ok(catalog::find(&mut self.catalog, name)?.map(|table| table.layout).or(last)),
        }
    }

    /// The layout of the rows that this map describes.
    pub fn layout_of(&mut self, name: &TableName, map: &TableMap) -> Result<Layout> {
        match self.known(name)? {
            Some(layout) if map.fits(&layout) => Ok(layout),
            other => {
                self.doubt(name, "its rows have other columns than the DDL in the log gave it");
                Ok(map.layout(other.as_ref()))
            }
        }
    }
}

impl Tracker for MySqlTracker {
    fn admit(&mut self, tables: &[TableName]) -> Result<Vec<Profile>> {
        let mut profiles = Vec::new();
        for name in tables {
            let Some(table) = catalog::find(&mut self.catalog, name)? else { continue };
            let cascades =
                if self.minds_cascades { self.graph.reaching(&mut self.catalog, name)? } else { Vec::new() };
            let watched = self.tables.entry(name.clone()).or_default();
            let stamp = Stamp { by_name: true, layout: table.layout, cascades, upsets: watched.upsets };
            profiles.push(profile(name, &stamp));
            if !watched.is_tracked {
                watched.stamp = Some(stamp);
            }
        }
        self.has_changed = true;
        Ok(profiles)
    }

    fn track(&mut self, profile: &Profile) -> Result {
        let stamp = serde_json::from_value(profile.stamp.clone().unwrap_or_default())
            .map_err(|_| trail::Malformed)?;
        let watched = self.tables.entry(profile.def.name.clone()).or_default();
        (watched.stamp, watched.is_tracked, self.has_changed) = (Some(stamp), true, true);
        Ok(())
    }

    fn untrack(&mut self, table: TableId) {
        self.tables
            .iter_mut()
            .filter(|(name, _)| id_of(name) == table)
            .for_each(|(_, watched)| watched.is_tracked = false);
    }

    fn review(&mut self) -> Result<Option<Vec<TableName>>> {
        let end = Log::of(&mut self.catalog)?.end;
        let has_grown = std::mem::replace(&mut self.reviewed, end) != end;
        has_grown.then(|| catalog::source_tables(&mut self.catalog)).transpose()
    }

    fn waits_for_snapshots(&mut self) -> Result<bool> {
        Ok(false)
    }
}
