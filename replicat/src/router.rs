//! Which lanes a source table's rows take. A table is bound when the first row that is to be applied arrives,
//! so that a definition with no such rows needs no target.

use std::sync::Arc;

use db::{Error, Naming, Result, Target, TargetTable};
use hashbrown::HashMap;
use home::lock;
use loader::Definitions;
use mapping::{RowMap, Selection, TableIndex, Transform};
use params::{Defaults, LoadMode, Map, Pattern, Response, Truncates};
use trail::{Header, Position, TableDef, TableId, TableName};

use crate::lane::Lane;
use crate::loads::Loads;
use crate::policy::Policy;
use crate::schema::{add_column, keeps_rows};
use crate::state::{Load, Stored};
use crate::{Shared, error_table};

pub struct Route {
    pub transform: Option<Transform>,
    pub lane: Arc<Lane>,
    pub truncates: Truncates,
    pub keeps_in_step: bool,
    pub load_mode: Option<LoadMode>,
    pub load: Stored<Load>,
}

/// Where a MAP puts a source table.
pub struct Seat {
    /// The MAP's place among the others.
    pub index: usize,
    pub map: Map,
    pub target: TableName,
    pub exists: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The transactions up to `applied` are only for the tables that are absent.
    Stream {
        applied: Position,
    },
    Load,
    /// The snapshots that a stream carries.
    Reload,
    ReloadOf {
        is_forced: bool,
    },
}

/// A table's routes for the transactions up to a position. After it, another MAP takes the table too.
type Binding = (Vec<Route>, Position);

pub struct Router {
    pub purpose: Purpose,
    pub loads: Loads,
    pub naming: Naming,
    maps: Vec<Map>,
    allows_twin_maps: bool,
    selection: Selection,
    targets: TableIndex,
    error_tables: Vec<(Pattern, Arc<Lane>)>,
    tables: HashMap<TableId, (Arc<TableDef>, Option<Binding>)>,
    /// The source table that each MAP without wildcards has taken.
    spelled_out: HashMap<usize, TableName>,
    /// SOURCEDEFS OVERRIDE.
    definitions: Option<Definitions>,
    /// How many of the orders about collisions the routes obey.
    orders: u64,
}

/// The naming of a replicat's MAPs, for the source with this identity.
pub fn naming(settings: &params::Replicat, source: &str, target: &dyn db::Database) -> Naming {
    Naming::new(db::letter_case_of(source), settings.default_schema.as_deref(), target)
}

impl Router {
    /// Not for use inside a transaction.
    pub fn new(shared: &Shared, header: &Header, purpose: Purpose) -> Result<Router> {
        let (Shared { settings, database, process, .. }, target) = (shared, &mut **lock(&shared.target));
        let ((maps, excluded), targets) =
            (settings.rules_for(db::container_of(&header.source)), TableIndex::new(target.tables()?));
        let mut error_tables = Vec::<(Pattern, _)>::new();
        for &map in &maps {
            // With DDL, its table may be yet to come.
            let own = Some(map).filter(|_| settings.ddl.rules.is_empty());
            for named in own.into_iter().chain(map.exceptions.as_deref()).filter(|map| !map.target.is_wild())
            {
                targets.resolve(&named.target, &TableName::new("", ""))?;
            }
            let takes_transactions =
                |(_, response): &_| matches!(response, Response::TransDiscard | Response::TransException);
            if purpose == Purpose::Load && map.errors.rules.iter().any(takes_transactions) {
                return Err(Error::fatal(
                    "a table's load is one transaction, so REPERROR would set all of it aside",
                )
                .with_hint("write DISCARD or EXCEPTION"));
            }
            if let Some(name) =
                map.errors.table.as_ref().filter(|name| error_tables.iter().all(|(known, _)| known != *name))
            {
                error_tables.push((name.clone(), error_table::open(name, *database, target)?));
            }
        }
        let named = settings.source_definitions.as_ref();
        let definitions =
            named.map(|named| Definitions::read(&process.home.resolve(&named.path))).transpose()?;
        Ok(Router {
            purpose,
            loads: Loads::new(&header.source, settings.group.as_str(), crate::loads(shared, target)?),
            naming: naming(settings, &header.source, *database),
            selection: Selection::new(maps.iter().map(|map| map.source.clone()), &excluded),
            maps: maps.into_iter().cloned().collect(),
            allows_twin_maps: settings.allows_twin_maps,
            targets,
            error_tables,
            definitions: definitions.filter(|_| named.is_some_and(|named| named.overrides)),
            orders: 0,
            tables: HashMap::new(),
            spelled_out: HashMap::new(),
        })
    }

    /// The earliest snapshot of this source that the target holds.
    pub fn earliest_load(&self) -> Option<Position> {
        let ours = self.loads.all().filter(|load| {
            load.value.database == self.loads.database
                && !self.selection.matching(&load.value.source).is_empty()
        });
        ours.filter_map(|load| load.value.done)
            .map(|done| done.position)
            .filter(|&position| position != Position::NONE)
            .min()
    }

    pub fn define(&mut self, def: Arc<TableDef>) {
        if self.tables.get(&def.id).is_none_or(|(known, _)| *known != def) {
            self.tables.insert(def.id, (def, None));
        }
    }

    /// Has a table bound again, and any other that shares a target with it.
    pub fn forget(&mut self, table: TableId) {
        let targets = |binding: &Option<Binding>| {
            binding
                .iter()
                .flat_map(|(routes, _)| routes)
                .map(|route| route.lane.table.def.name.clone())
                .collect::<Vec<_>>()
        };
        let own =
            self.tables.get_mut(&table).map(|(_, binding)| targets(&binding.take())).unwrap_or_default();
        for (_, binding) in self.tables.values_mut().filter(|_| !own.is_empty()) {
            binding
                .take_if(|(routes, _)| routes.iter().any(|route| own.contains(&route.lane.table.def.name)));
        }
    }

    /// Has every table bound again if SEND has changed how collisions are handled.
    #[inline]
    pub fn obey(&mut self, process: &home::Process) {
        if self.orders != process.collision_orders.get() {
            self.orders = process.collision_orders.get();
            self.tables.values_mut().for_each(|(_, routes)| *routes = None);
        }
    }

    pub fn definition(&self, table: TableId) -> Result<Arc<TableDef>> {
        Ok(Arc::clone(&self.tables.get(&table).ok_or(trail::Malformed)?.0))
    }

    /// Those that take a table's changes in the transaction at `position`.
    #[inline]
    pub fn routes(&mut self, table: TableId, position: Position, shared: &Shared) -> Result<&[Route]> {
        let (def, binding) = self.tables.get(&table).ok_or(trail::Malformed)?;
        if binding.as_ref().is_none_or(|(_, last)| position > *last) {
            let def = Arc::clone(def);
            let binding = self.bind(&def, position, shared)?;
            self.tables.insert(table, (def, Some(binding)));
        }
        Ok(self.tables[&table].1.as_ref().map_or(&[], |(routes, _)| routes))
    }

    /// Reads the names of the target's tables again.
    pub fn refresh(&mut self, target: &mut dyn Target) -> Result {
        self.targets = TableIndex::new(target.tables()?);
        Ok(())
    }

    fn place(
        &mut self,
        pattern: &Pattern,
        source: &TableName,
        target: &mut dyn Target,
    ) -> Result<(TableName, bool)> {
        match self.naming.place(pattern, source, &self.targets) {
            found @ Ok((_, true)) => found,
            _ => self.refresh(target).and_then(|()| self.naming.place(pattern, source, &self.targets)),
        }
    }

    pub fn seats(&mut self, source: &TableName, target: &mut dyn Target) -> Result<Vec<Seat>> {
        let (mut firing, mut seats) = (Vec::new(), Vec::new());
        for index in self.selection.matching(source) {
            let map = self.maps[index].clone();
            let (name, exists) = self.place(&map.target, source, target)?;
            mapping::add_firing(&mut firing, map.clone(), name.clone(), self.allows_twin_maps)?;
            if firing.len() > seats.len() {
                seats.push(Seat { index, map, target: name, exists });
            }
        }
        Ok(seats)
    }

    /// Whether the MAPs put the rows of several source tables in the seat's.
    pub fn is_fed_by_several(&self, seat: &Seat) -> bool {
        let Map { source, target, .. } = &seat.map;
        let keeps = |own: Option<&params::Name>, named: Option<&params::Name>| {
            !own.is_some_and(params::Name::is_wild) || named.is_some_and(params::Name::is_wild)
        };
        let shares = |other: &Map| {
            other.source != *source
                && !other.target.is_wild()
                && other.target.matches(&seat.target.schema, &seat.target.table)
        };
        !keeps(Some(&source.table), Some(&target.table))
            || !keeps(source.schema.as_ref(), target.schema.as_ref())
            || self.maps.iter().any(shares)
    }

    /// The changes of a table up to this position are not for this seat.
    fn floor(&self, def: &TableDef, seat: &Seat, shared: &Shared) -> Option<Position> {
        let applied = match self.purpose {
            Purpose::Stream { applied } => applied,
            Purpose::ReloadOf { is_forced } => {
                return keeps_rows(&seat.map, is_forced).then_some(Position::NEVER);
            }
            Purpose::Load | Purpose::Reload => return None,
        };
        let absence = lock(&shared.absences)
            .get(def.id)
            .map(|absence| (absence.value.floor(), absence.value.is_forced));
        let absent = absence.filter(|&(_, is_forced)| !keeps_rows(&seat.map, is_forced));
        // It may have been loaded under a later name.
        let load = self
            .loads
            .get(&def.name, &seat.target)
            .or_else(|| self.loads.of_table(def.id).find(|_| !seat.exists));
        let loaded = load.and_then(|load| load.value.done).map_or(Position::NONE, |done| done.position);
        Some(absent.map_or(applied, |(floor, _)| floor).max(loaded))
    }

    fn bind(&mut self, def: &Arc<TableDef>, position: Position, shared: &Shared) -> Result<Binding> {
        if let Purpose::Stream { applied } = self.purpose
            && position <= applied
            && lock(&shared.absences).get(def.id).is_none()
        {
            return Ok((Vec::new(), applied));
        }
        let (mut target, mut routes, mut last) = (lock(&shared.target), Vec::new(), Position::NEVER);
        let seats = self.seats(&def.name, &mut **target)?;
        if seats.is_empty() {
            shared.process.report.info(&format!("{}: no MAP takes it", def.name));
        }
        for seat in seats {
            if let Some(floor) = self.floor(def, &seat, shared).filter(|floor| position <= *floor) {
                last = last.min(floor);
                continue;
            }
            let other = (!seat.map.source.is_wild() && !seat.map.target.table.is_wild())
                .then(|| self.spelled_out.insert(seat.index, def.name.clone()))
                .flatten();
            if let Some(other) = other.filter(|other| *other != def.name) {
                let (name, first, second) =
                    (seat.map.source.to_string(), other.to_string(), def.name.to_string());
                return Err(mapping::Error::Ambiguous { name, first, second }.into());
            }
            routes.push(self.route(def, seat, &mut **target, shared)?);
        }
        Ok((routes, last))
    }

    fn policy(
        &mut self,
        source: &Arc<TableDef>,
        map: &Map,
        target: &mut dyn Target,
        shared: &Shared,
    ) -> Result<Policy> {
        let error_table = self.error_tables.iter().find(|(name, _)| Some(name) == map.errors.table.as_ref());
        let error_table = error_table.map(|(_, lane)| Arc::clone(lane));
        let mut policy = Policy { rules: map.errors.rules.clone(), error_table, ..Policy::default() };
        if let Some(inner) = &map.exceptions {
            let (name, exists) = self.place(&inner.target, &source.name, target)?;
            let table = describe(target, &name, exists)?;
            let (by_position, is_load) = (shared.settings.columns_by_position, self.is_load());
            let transform = Transform::of_map(source, &inner.mapping, &table.def, by_position, is_load)?
                .ok_or(trail::Malformed)?;
            let lane = Lane::for_rejects(Arc::clone(&transform.def), table)?;
            policy.exceptions = Some((transform, Arc::new(lane)));
        }
        Ok(policy)
    }

    fn is_load(&self) -> bool {
        !matches!(self.purpose, Purpose::Stream { .. })
    }

    fn route(
        &mut self,
        def: &Arc<TableDef>,
        seat: Seat,
        target: &mut dyn Target,
        shared: &Shared,
    ) -> Result<Route> {
        let (Seat { mut map, target: name, exists, .. }, is_load) = (seat, self.is_load());
        let load = match self.loads.get(&def.name, &name) {
            Some(load) if load.value.done.is_none() && !is_load => {
                return Err(Error::fatal(format!("the initial load of {name} has not finished"))
                    .with_hint("run `trailgate replicate` again to finish it"));
            }
            Some(load)
                if self.purpose == Purpose::Load
                    && load.value.made_for.is_some_and(|shape| shape != Load::shape_of(def)) =>
            {
                return Err(Error::fatal(format!("{} was altered after {name} was made for it", def.name))
                    .with_hint("run `trailgate replicate` again, which makes it anew"));
            }
            found => found.cloned().unwrap_or_else(|| Load::new(&self.loads.database, &def.name, &name)),
        };
        let renamed =
            self.definitions.as_ref().map(|definitions| definitions.rename_columns(def)).transpose()?;
        let (source, table) =
            (&renamed.map_or_else(|| Arc::clone(def), Arc::new), describe(target, &name, exists)?);
        table.refuse_reactions(shared.settings.suppress_triggers && !target.suppresses_triggers())?;
        let order = lock(&shared.process.collisions)
            .iter()
            .rfind(|(tables, _)| tables.matches(&name.schema, &name.table))
            .map(|order| order.1);
        map.handle_collisions =
            order.unwrap_or(map.handle_collisions) || (is_load && map.load_mode == Some(LoadMode::Upsert));
        let by_position = shared.settings.columns_by_position;
        if map.mapping.defaults == Defaults::All {
            self.refuse_missing_column(source, &table.def, by_position, target)?;
        }
        let policy = self.policy(source, &map, target, shared)?;
        let mut transform = Transform::of_map(source, &map.mapping, &table.def, by_position, is_load)?;
        let refuses_nul = target.phrasing().dialect == db::Dialect::Postgres;
        let replacer = map.replacement.map(|replacement| mapping::Replacer { replacement, refuses_nul });
        let lane = Lane::new(source, transform.as_mut(), table, &map, policy, by_position, is_load)?;
        let lane = Arc::new(lane.replacing(replacer));
        let TableName { schema, table } = &def.name;
        let truncates =
            match shared.settings.ddl.includes(schema, table, &format!("TRUNCATE TABLE {}", def.name)) {
                Some(true) if map.truncates != Truncates::Ignore && map.mapping.keeps_in_step() => {
                    Truncates::Get
                }
                _ => map.truncates,
            };
        Ok(Route {
            transform,
            lane,
            truncates,
            keeps_in_step: map.mapping.keeps_in_step(),
            load_mode: map.load_mode,
            load,
        })
    }

    fn refuse_missing_column(
        &self,
        source: &TableDef,
        table: &TableDef,
        by_position: bool,
        target: &dyn Target,
    ) -> Result {
        let Err(error) = RowMap::compile(source, table, by_position) else { return Ok(()) };
        let mapping::Error::Unmapped { column: name, .. } = &error else { return Err(error.into()) };
        let column = source.columns.iter().find(|column| column.name == *name).ok_or(trail::Malformed)?;
        let sql = add_column(target, &table.name, &self.naming.spelling(name), column)?;
        let hint = format!(
            "run {sql}, with any default that it has on the source, or leave it out with COLMAP (USEDEFAULTS); then start again"
        );
        Err(Error::from(error).with_hint(hint))
    }
}

fn describe(target: &mut dyn Target, name: &TableName, exists: bool) -> Result<Arc<TargetTable>> {
    match exists {
        true => target.describe(name).map(Arc::new),
        false => Err(mapping::Error::NoTarget { wanted: name.to_string() }.into()),
    }
}
