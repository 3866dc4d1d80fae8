//! `trailgate verify --group`: finds the extract and pumps that feed a replicat, and compares through them.

use std::collections::BTreeMap;
use std::sync::Arc;

use db::{Error, Result};
use extract::Tables;
use home::Home;
use mapping::{Selection, TableIndex};
use params::{Files, GroupName, Login, Operations, Parsed, Truncates};
use replicat::state::{Load, Stored};
use shell::complain;
use trail::TableName;
use verify::{Copy, Pipeline, Streams};

use super::neighbours::{Neighbour, feeders, file_of};
use crate::drivers;

/// `source` is a URL to use in the place of the extract's login.
pub fn copy_of(home: &Home, name: &GroupName, source: Option<&str>) -> Result<Copy> {
    let (file, added) = file_of(home, name)?;
    let Parsed { settings, process, .. } = params::parse_replicat(&file, &added)?;
    let feeders = feeders(home, settings.input.path().to_owned())?;
    let mut environment = BTreeMap::new();
    for (variable, value) in
        feeders.iter().flat_map(|feeder| &feeder.process.environment).chain(&process.environment)
    {
        if environment.insert(variable.clone(), value.clone()).is_some_and(|other| other != *value) {
            return Err(Error::fatal(format!("{name} and its extract give {variable} different values"))
                .with_hint("name their databases in full, without SETENV"));
        }
    }
    crate::terminal::adopt_environment(&environment)?;
    let login: Option<&Login> = feeders.first().and_then(|first| first.settings.input.login());
    let source = match (source, login) {
        (Some(url), _) => drivers::open_url(url, "the source")?,
        (None, Some(login)) => drivers::connect(login, home)?,
        (None, None) => {
            return Err(Error::fatal(format!("no extract of this home reads the source of {name}"))
                .with_hint(format!("name it: trailgate verify --group {name} SOURCE")));
        }
    };
    let is_stream = matches!(settings.input, Files::Trail { .. });
    let mut streams = Streams {
        source,
        target: drivers::connect(&settings.target, home)?,
        options: replicat::state_in(settings.checkpoint_table.as_ref()),
        groups: Vec::from_iter(is_stream.then(|| name.clone())),
        is_open: !is_stream,
        captures: feeders.first().map(|first| first.settings.group.as_str().to_owned()).into_iter().collect(),
        unreadable: None,
        home: home.clone(),
        holder: super::HOLDER,
        tell: |line| complain(line),
    };
    streams.unreadable = streams.connect().and_then(|mut target| Stored::<Load>::all(&mut *target)).err();
    through_maps(streams, &params::Replicat { group: name.clone(), ..settings }, &feeders)
}

fn through_maps(
    streams: Streams,
    settings: &params::Replicat,
    feeders: &[Parsed<params::Extract>],
) -> Result<Copy> {
    let (name, mut reader) = (&settings.group, streams.source.source()?);
    let (maps, excluded) = settings.rules_for(db::container_of(&reader.identity()?));
    let identity = reader.identity()?;
    let naming = replicat::naming(settings, &identity, &*streams.target);
    let selection = Selection::new(maps.iter().map(|map| map.source.clone()), &excluded);
    // Toggles are left aside: what they leave out shows as differences.
    let stage = |Parsed { settings, .. }: &Parsed<params::Extract>| {
        let mut statements = settings.tables.clone();
        statements.iter_mut().for_each(|table| table.mapping.operations = Default::default());
        (settings.group.to_string(), Tables::new(&statements, &settings.excluded, true))
    };
    let mut stages: Vec<_> = feeders.iter().map(stage).collect();
    let names = match feeders.first().and_then(|first| first.settings.input.login()) {
        Some(_) => stages[0].1.select(&mut *reader)?,
        None => {
            stages.insert(0, (String::new(), Tables::new(&[params::Table::of_all()], &[], true)));
            selection.select(&reader.tables()?)?
        }
    };
    let mut copy = streams.target.source()?;
    let (index, mut copy, mut snapshot) =
        (TableIndex::new(copy.tables()?), copy.snapshot(false)?, reader.snapshot(false)?);
    let mut pipeline = Pipeline::new(stages, name.to_string(), settings.columns_by_position);
    let arrivals = names.iter().filter_map(|name| pipeline.follow(name, &mut *snapshot).transpose());
    let arrivals = arrivals.map(|arrival| arrival.map(Arc::new)).collect::<Result<Vec<_>>>()?;
    let mut by_target = BTreeMap::<_, Vec<_>>::new();
    for arrival in &arrivals {
        let mut firing = Vec::new();
        for map in selection.matching(&arrival.def.name).into_iter().map(|index| maps[index]) {
            mapping::add_firing(
                &mut firing,
                map.clone(),
                naming.place(&map.target, &arrival.def.name, &index)?.0,
                settings.allows_twin_maps,
            )?;
        }
        firing
            .into_iter()
            .for_each(|(map, table)| by_target.entry(table).or_default().push((Arc::clone(arrival), map)));
    }
    let (mut tables, mut rivals) =
        (Vec::new(), Neighbour::all_on(&*streams.target, &identity, &streams.home)?);
    rivals.retain(|rival| rival.settings.group != *name);
    for (target, maps) in &by_target {
        let Some(mut table) = pipeline.add(maps, &copy.open(target)?.0)? else {
            complain(format_args!(
                "Not compared: {target}, whose rows depend on the history of the changes."
            ));
            continue;
        };
        for (arrival, map) in maps {
            let rival = rivals.iter().find(|rival| rival.writes(&arrival.def.name, target));
            let rival = rival.map(|rival| format!("REPLICAT {} writes to it too", rival.settings.group));
            let is_partial = leaves_changes_out(map, feeders, &arrival.name);
            table.objection =
                table.objection.or(rival).or(is_partial.then(|| "it is not given every change".into()));
        }
        tables.push(table);
    }
    match tables.is_empty() {
        true => Err(Error::fatal(format!(
            "{name} has no table that is a one-to-one copy, and so none to compare or repair"
        ))),
        false => Ok(Copy { streams, pipeline: Some(pipeline), tables }),
    }
}

/// Whether a toggle on the way means the target to differ from the source's table.
fn leaves_changes_out(map: &params::Map, feeders: &[Parsed<params::Extract>], source: &TableName) -> bool {
    let is_partial =
        |operations: &Operations| operations.ignores.contains(&true) || operations.update_inserts;
    let mut tables = feeders.iter().flat_map(|feeder| &feeder.settings.tables);
    is_partial(&map.mapping.operations)
        || map.truncates == Truncates::Ignore
        || tables.any(|table| {
            (table.ignore_truncates || is_partial(&table.mapping.operations))
                && table.pattern.matches(&source.schema, &source.table)
        })
}
