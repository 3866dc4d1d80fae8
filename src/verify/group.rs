//! `trailgate verify --group`: finds the extract and pumps that feed a replicat, and compares through them.

use std::collections::{BTreeMap, BTreeSet};

use db::{Error, Lookups, Result};
use extract::Tables;
use home::{Group, Home};
use mapping::{Selection, TableIndex};
use params::{GroupName, Input, Login, Parsed};
use shell::complain;
use verify::{Comparison, Pipeline};

use crate::drivers;

fn file_of(home: &Home, name: &GroupName) -> Result<(params::File, params::Added)> {
    let group = Group::find(home, name)?;
    let path = group.as_ref().map_or_else(|| home.parameter_file(name), |group| group.parameter_file(home));
    Ok((
        home.read_parameters(&path, &home.shown(&path))?,
        group.as_ref().map(Group::added).unwrap_or_default(),
    ))
}

/// The extracts of this home that lead to `input`, from the source on.
fn feeders(home: &Home, mut input: std::path::PathBuf) -> Result<Vec<Parsed<params::Extract>>> {
    let files = home.resolve("dirprm").read_dir().into_iter().flatten().flatten();
    let mut names: BTreeSet<GroupName> =
        files.filter_map(|file| file.path().file_stem()?.to_str()?.parse().ok()).collect();
    names.extend(Group::all(home)?.into_iter().map(|group| group.name));
    let parse =
        |name| file_of(home, name).ok().and_then(|(file, added)| params::parse_extract(&file, &added).ok());
    let (mut extracts, mut chain): (Vec<_>, _) = (names.iter().filter_map(parse).collect(), Vec::new());
    let writes = |extract: &Parsed<params::Extract>, input: &_| {
        extract.settings.output.host.is_none() && home.is_same(extract.settings.output.files.path(), input)
    };
    while let Some(writer) = extracts.iter().position(|extract| writes(extract, &input)) {
        chain.insert(0, extracts.remove(writer));
        let Input::Trail(earlier) = &chain[0].settings.input else { break };
        input = earlier.clone();
    }
    Ok(chain)
}

/// `source` is a URL to use in the place of the extract's login.
pub fn compare(
    home: &Home,
    name: &GroupName,
    source: Option<&str>,
    most_named: usize,
) -> Result<Vec<Comparison>> {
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
    let (target, mut reader) = (drivers::connect(&settings.target, home)?, source.source()?);
    let (maps, excluded) = settings.rules_for(db::container_of(&reader.identity()?));
    let naming = replicat::naming(&settings, &reader.identity()?, &*target);
    let selection = Selection::new(maps.iter().map(|map| map.source.clone()), &excluded);
    // Toggles are left aside: what they leave out shows as differences.
    let stage = |Parsed { settings, .. }: &Parsed<params::Extract>| {
        let mut statements = settings.tables.clone();
        statements.iter_mut().for_each(|table| table.mapping.operations = Default::default());
        (settings.group.to_string(), Tables::new(&statements, &settings.excluded, true))
    };
    let mut stages: Vec<_> = feeders.iter().map(stage).collect();
    let names = match login {
        Some(_) => stages[0].1.select(&mut *reader)?,
        None => {
            stages.insert(0, (String::new(), Tables::new(&[params::Table::of_all()], &[], true)));
            selection.select(&reader.tables()?)?
        }
    };
    let mut copy = target.source()?;
    let (index, mut copy, mut snapshot) =
        (TableIndex::new(copy.tables()?), copy.snapshot(false)?, reader.snapshot(false)?);
    let (by_position, lookups) = (settings.columns_by_position, [source, target].map(Lookups::on));
    let mut pipeline =
        Pipeline { snapshot: &mut *snapshot, stages: &stages, group: name.to_string(), by_position, lookups };
    let arrivals =
        names.iter().filter_map(|name| pipeline.follow(name).transpose()).collect::<Result<Vec<_>>>()?;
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
        firing.into_iter().for_each(|(map, table)| by_target.entry(table).or_default().push((arrival, map)));
    }
    let mut comparisons = Vec::new();
    for (table, maps) in &by_target {
        match pipeline.compare(maps, (&mut *copy, table), most_named)? {
            Some(comparison) => comparisons.push(comparison),
            None => complain(format_args!(
                "Not compared: {table}, whose rows depend on the history of the changes."
            )),
        }
    }
    if comparisons.is_empty() {
        Err(Error::fatal(format!("{name} has no table that can be compared")))
    } else {
        Ok(comparisons)
    }
}
