//! The groups that write to a target, as this home's parameter files and the target's state show them.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use db::{Database, Naming, Result};
use home::{Group, Home};
use mapping::{Selection, TableIndex};
use params::{Files, GroupName, Input, Kind, Mapping, Parsed, Truncates};
use replicat::state::{APPLY_SUFFIX, Checkpoint, Load, Stored};
use trail::TableName;
use verify::Streams;

use super::group_name;
use crate::drivers;
use crate::job::{CAPTURE_SUFFIX, Job, TablePair};

pub fn file_of(home: &Home, name: &GroupName) -> Result<(params::File, params::Added)> {
    let group = Group::find(home, name)?;
    let path = group.as_ref().map_or_else(|| home.parameter_file(name), |group| group.parameter_file(home));
    Ok((
        home.read_parameters(&path, &home.shown(&path))?,
        group.as_ref().map(Group::added).unwrap_or_default(),
    ))
}

/// The extracts of this home that lead to `input`, from the source on.
pub fn feeders(home: &Home, mut input: PathBuf) -> Result<Vec<Parsed<params::Extract>>> {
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

/// A replicat of this home that applies a trail.
pub struct Neighbour {
    pub settings: params::Replicat,
    naming: Naming,
    selection: Selection,
    /// The TABLEs on the way to it that do more than pass rows on.
    reshaped: Selection,
}

impl Neighbour {
    /// A group whose file or login is at fault cannot be writing, and is left out. `source` is an identity.
    pub fn all_on(target: &dyn Database, source: &str, home: &Home) -> Result<Vec<Neighbour>> {
        let settings_of = |group: Group| {
            let (file, added) = file_of(home, &group.name).ok().filter(|_| group.kind == Kind::Replicat)?;
            let settings = params::Replicat {
                group: group.name,
                ..params::parse_replicat(&file, &added).ok()?.settings
            };
            let is_here = drivers::connect(&settings.target, home).ok()?.address() == target.address();
            (is_here && matches!(settings.input, Files::Trail { .. })).then_some(settings)
        };
        let neighbour = |settings: params::Replicat| {
            let tables = feeders(home, settings.input.path().to_owned())?
                .into_iter()
                .flat_map(|feeder| feeder.settings.tables);
            let reshaped =
                tables.filter(|table| table.mapping != Mapping::default() || table.ignore_truncates);
            let excluded: Vec<_> = settings.excluded.iter().map(|(_, pattern)| pattern.clone()).collect();
            Ok(Neighbour {
                naming: replicat::naming(&settings, source, target),
                selection: Selection::new(settings.maps.iter().map(|map| map.source.clone()), &excluded),
                reshaped: Selection::new(reshaped.map(|table| table.pattern), &[]),
                settings,
            })
        };
        Group::all(home)?.into_iter().filter_map(settings_of).map(neighbour).collect()
    }

    /// Its MAPs that take `source` to `target`.
    fn maps(&self, source: &TableName, target: &TableName) -> Vec<&params::Map> {
        let index = TableIndex::new(vec![target.clone()]);
        let maps = self.selection.matching(source).into_iter().map(|at| &self.settings.maps[at]);
        maps.filter(|map| matches!(self.naming.place(&map.target, source, &index), Ok((_, true)))).collect()
    }

    /// Whether it puts the rows of any table but `source` into `target`.
    fn has_other_source(&self, source: &TableName, target: &TableName) -> bool {
        self.settings.maps.iter().any(|map| {
            !map.target.table.is_wild()
                && !map.source.matches(&source.schema, &source.table)
                && map.target.matches(&target.schema, &target.table)
        })
    }

    pub fn writes(&self, source: &TableName, target: &TableName) -> bool {
        !self.maps(source, target).is_empty() || self.has_other_source(source, target)
    }

    /// Why this group makes `target` something else than a copy of `source`.
    pub fn objection_to(&self, source: &TableName, target: &TableName) -> Option<String> {
        let reshapes = |map: &&params::Map| {
            map.mapping != Mapping::default()
                || map.truncates == Truncates::Ignore
                || !self.reshaped.matching(source).is_empty()
        };
        let group = &self.settings.group;
        (self.maps(source, target).iter().any(reshapes) || self.has_other_source(source, target))
            .then(|| format!("REPLICAT {group} does more than copy {source} into it; try --group {group}"))
    }
}

/// What feeds these tables of the job's target, and the groups of this home that write to it.
pub fn streams_of(
    job: &Job,
    home: &Home,
    pairs: &[TablePair],
    holder: &'static str,
) -> Result<(Streams, Vec<Neighbour>)> {
    let database = job.source.source().and_then(|mut source| source.identity());
    let neighbours = Neighbour::all_on(&*job.target, database.as_deref().unwrap_or_default(), home)?;
    let state_table = neighbours.first().and_then(|first| first.settings.checkpoint_table.as_ref());
    let mut streams = Streams {
        source: Arc::clone(&job.source),
        target: Arc::clone(&job.target),
        options: replicat::state_in(state_table),
        groups: neighbours.iter().map(|neighbour| neighbour.settings.group.clone()).collect(),
        is_open: true,
        captures: Vec::new(),
        unreadable: None,
        home: home.clone(),
        holder,
        tell: |line| shell::complain(line),
    };
    let owned = |job: &Job| -> Result<Option<BTreeSet<String>>> {
        let (database, mut unowned) =
            (database?, pairs.iter().map(|pair| &pair.target).collect::<HashSet<_>>());
        let loads = Stored::<Load>::all(&mut *job.target.target(&replicat::state_in(None))?)?.into_iter();
        let ours = loads.map(|load| load.value).filter(|load| load.database == database);
        let owners: BTreeSet<_> =
            ours.filter_map(|load| load.owner.filter(|_| unowned.remove(&load.target))).collect();
        Ok(Some(owners).filter(|owners| unowned.is_empty() && !owners.is_empty()))
    };
    let found = owned(job).and_then(|owners| match owners {
        Some(owners) => {
            (streams.is_open, streams.options) = (false, replicat::state_in(None));
            streams.captures = owners.iter().map(|owner| format!("{owner}{CAPTURE_SUFFIX}")).collect();
            owners.iter().map(|owner| group_name(&format!("{owner}{APPLY_SUFFIX}"))).collect()
        }
        None => {
            let checkpoints = Stored::<Checkpoint>::all(&mut *streams.connect()?)?;
            let named = checkpoints.iter().map(|checkpoint| group_name(&checkpoint.name));
            named.chain(streams.groups.iter().cloned().map(Ok)).collect::<Result<BTreeSet<_>>>()
        }
    });
    match found {
        Ok(groups) => streams.groups = groups.into_iter().collect(),
        Err(error) => streams.unreadable = Some(error),
    }
    Ok((streams, neighbours))
}
