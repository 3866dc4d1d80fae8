//! A source as a group's TABLEs and MAPs make it, so that it can be compared with their target.

use std::collections::HashMap;
use std::sync::Arc;

use db::{Class, Error, Lookups, Result, RowSink, Snapshot};
use extract::Tables;
use mapping::{Change, Facts, RowMap, Transform, Workspace};
use params::{Map, Mapping, Operation};
use trail::{ABSENT, Cells, Column, NULL, Position, TableDef, TableName};

use crate::{Streams, Table};

/// The way from a source to a replicat.
pub struct Pipeline {
    /// The extract's, then each pump's, each with its group's name.
    stages: Vec<(String, Tables)>,
    group: String,
    by_position: bool,
    /// By target table.
    routes: HashMap<TableName, Route>,
}

/// One source table or query, as it reaches the replicat.
pub struct Arrival {
    pub name: TableName,
    /// As the source has them.
    columns: Vec<Column>,
    predicate: Option<String>,
    /// With the index of each one's stage.
    transforms: Vec<(usize, Transform)>,
    pub def: Arc<TableDef>,
    /// The columns that cannot be worked out again, such as a time of day.
    is_fleeting: Vec<bool>,
}

/// An arrival's way into one target table.
struct Feed {
    arrival: Arc<Arrival>,
    transform: Option<Transform>,
    map: RowMap,
    /// The target's columns that can be compared.
    repeatable: Vec<usize>,
}

/// All that goes into one target table.
struct Route {
    feeds: Vec<Feed>,
    def: TableDef,
    /// For each column of `def`, its index in the target.
    columns: Vec<usize>,
}

/// It knows its tables by the target's names. A row that no replicat could apply comes as an empty one.
pub(crate) struct Mapped<'a> {
    pipeline: &'a Pipeline,
    snapshot: Box<dyn Snapshot>,
    /// On the source, and on the target.
    lookups: [Lookups; 2],
    /// That of the table that is open.
    position: Position,
}

impl Pipeline {
    pub fn new(stages: Vec<(String, Tables)>, group: String, by_position: bool) -> Pipeline {
        Pipeline { stages, group, by_position, routes: HashMap::new() }
    }

    /// `None` if a pump leaves the table out.
    pub fn follow(&self, name: &TableName, snapshot: &mut dyn Snapshot) -> Result<Option<Arrival>> {
        let def = self.stages[0].1.open(name, snapshot)?.0;
        let is_fleeting = vec![false; def.columns.len()];
        let mut arrival = Arrival {
            name: name.clone(),
            columns: def.columns.clone(),
            predicate: None,
            transforms: Vec::new(),
            def: Arc::new(def),
            is_fleeting,
        };
        for (stage, (_, tables)) in self.stages.iter().enumerate() {
            let Some(taken) = tables.take((*arrival.def).clone())? else { return Ok(None) };
            (arrival.def, arrival.predicate) = (taken.def, arrival.predicate.or(taken.predicate));
            if let Some(transform) = taken.transform {
                arrival.is_fleeting = transform.fleeting_columns(&arrival.is_fleeting);
                arrival.transforms.push((stage, transform));
            }
        }
        Ok(Some(arrival))
    }

    /// Takes in a target table with all that `maps` put into it. `None` if it is not meant to mirror them.
    pub fn add(&mut self, maps: &[(Arc<Arrival>, Map)], to: &TableDef) -> Result<Option<Table>> {
        let origins = maps.iter().map(|(arrival, _)| Arc::clone(&arrival.def)).collect();
        let (mut table, mut feeds) =
            (Table { origins, ..Table::new(to.name.clone(), to.name.clone()) }, Vec::new());
        for (arrival, map) in maps {
            let operations =
                params::Operations { ignores: [false; 3], update_inserts: false, ..map.mapping.operations };
            let transform = Transform::of_map(
                &arrival.def,
                &Mapping { operations, ..map.mapping.clone() },
                to,
                self.by_position,
                true,
            )?;
            if !arrival
                .transforms
                .iter()
                .map(|(_, transform)| transform)
                .chain(&transform)
                .all(Transform::mirrors_rows)
            {
                return Ok(None);
            }
            let from = transform.as_ref().map_or(&arrival.def, |transform| &transform.def);
            let map = match RowMap::compile(from, to, self.by_position && transform.is_none()) {
                Ok(map) => map,
                Err(error) => return Ok(Some(Table { problem: Some(error.to_string()), ..table })),
            };
            let is_fleeting = transform.as_ref().map_or(arrival.is_fleeting.clone(), |transform| {
                transform.fleeting_columns(&arrival.is_fleeting)
            });
            let pairs = map.source_columns.iter().zip(&map.target_columns);
            let repeatable = pairs.filter(|(from, _)| !is_fleeting[**from]).map(|(_, to)| *to).collect();
            feeds.push(Feed { arrival: Arc::clone(arrival), transform, map, repeatable });
        }
        let columns: Vec<usize> = (0..to.columns.len())
            .filter(|column| feeds.iter().all(|feed| feed.repeatable.contains(column)))
            .collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let uncompared =
            feeds.iter().flat_map(|feed| &feed.map.target_columns).find(|column| !columns.contains(column));
        table.objection = uncompared.map(|&column| {
            format!("its column {} cannot be worked out from the source's rows", to.columns[column].name)
        });
        let def = TableDef::of_columns(
            to.name.clone(),
            columns.iter().map(|&column| to.columns[column].clone()).collect(),
        );
        self.routes.insert(to.name.clone(), Route { feeds, def, columns });
        Ok(Some(table))
    }

    pub(crate) fn view(&self, snapshot: Box<dyn Snapshot>, streams: &Streams) -> Mapped<'_> {
        let lookups = [&streams.source, &streams.target].map(|database| Lookups::on(Arc::clone(database)));
        Mapped { pipeline: self, snapshot, lookups, position: Position::NONE }
    }

    fn route(&self, name: &TableName) -> Result<&Route> {
        self.routes.get(name).ok_or_else(|| Error::fatal(format!("no MAP leads to {name}")))
    }
}

impl Snapshot for Mapped<'_> {
    /// A snapshot that is renewed only moves on, so the last position tells if any has.
    fn open(&mut self, name: &TableName) -> Result<(TableDef, Position)> {
        let route = self.pipeline.route(name)?;
        for Feed { arrival, .. } in &route.feeds {
            self.position = self.pipeline.stages[0].1.open(&arrival.name, &mut *self.snapshot)?.1;
        }
        Ok((route.def.clone(), self.position))
    }

    fn open_query(&mut self, name: &TableName, _: &str) -> Result<(TableDef, Position)> {
        Err(Error::fatal(format!("{name} is mapped, and takes no query")))
    }

    fn read(&mut self, table: &TableDef, _: Option<&str>, sink: RowSink<'_>) -> Result {
        let (Pipeline { stages, group, .. }, route) = (self.pipeline, self.pipeline.route(&table.name)?);
        let Mapped { snapshot, lookups, position, .. } = self;
        let (mut workspace, mut row, mut stored, mut picked) =
            (Workspace::default(), Vec::new(), Vec::new(), Vec::new());
        for Feed { arrival, transform, map, .. } in &route.feeds {
            let places: Vec<usize> = route
                .columns
                .iter()
                .filter_map(|column| map.target_columns.iter().position(|own| own == column))
                .collect();
            let early =
                arrival.transforms.iter().map(|(stage, transform)| (stages[*stage].0.as_str(), 0, transform));
            let transforms: Vec<_> =
                early.chain(transform.iter().map(|transform| (group.as_str(), 1, transform))).collect();
            let mut map_row = |source_row: &[u8], sink: RowSink<'_>| -> Result {
                source_row.clone_into(&mut row);
                for &(group, side, transform) in &transforms {
                    let change = Change { operation: Operation::Insert, before: &[], after: &row };
                    match transform.apply(
                        change,
                        &Facts { group, ..Facts::default() },
                        &mut lookups[side],
                        &mut workspace,
                    )? {
                        [_, Some(mapped)] => mapped.after.clone_into(&mut row),
                        _ => return Ok(()),
                    }
                }
                stored.clear();
                map.map(&row, &mut stored)?;
                let cells: Vec<&[u8]> =
                    Cells::new(&stored).map(|cell| if cell == ABSENT { NULL } else { cell }).collect();
                picked.clear();
                places.iter().for_each(|&place| picked.extend_from_slice(cells[place]));
                sink(&picked)
            };
            let (def, at) = stages[0].1.open(&arrival.name, &mut **snapshot)?;
            if def.columns != arrival.columns || at != *position {
                return Err(
                    Error::fatal(format!("{} has just been altered", def.name)).with_hint("run this again")
                );
            }
            snapshot.read(&def, arrival.predicate.as_deref(), &mut |source_row| match map_row(
                source_row, sink,
            ) {
                Err(error) if error.class() == Class::Row => sink(&[]),
                outcome => outcome,
            })?;
        }
        Ok(())
    }
}
