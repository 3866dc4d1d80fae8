//! A source, a target, and which table becomes which. `check`, `replicate` and `verify` all agree on it.

use std::collections::HashMap;
use std::sync::Arc;

use db::{
    CaptureSpec, Database, Error, IfMissing, LetterCase, Naming, Result, Source, Target, TargetOptions,
};
use mapping::{Selection, TableIndex};
use params::Pattern;
use trail::{TableDef, TableName};

use crate::cli::{Pair, Setup};
use crate::drivers;

/// Follows a copy's name in that of its capture.
pub const CAPTURE_SUFFIX: &str = "_ext";

pub struct Job {
    pub source: Arc<dyn Database>,
    pub target: Arc<dyn Database>,
    pub name: String,
    pub publication: Option<String>,
    pub fix: bool,
    pub bad_values: Option<String>,
    pub tables: Vec<Pattern>,
    pub excluded: Vec<Pattern>,
    selection: Selection,
    takes_all: bool,
}

#[derive(Clone)]
pub struct TablePair {
    pub source: TableName,
    pub target: TableName,
    /// Whether the target has its table already.
    pub exists: bool,
}

impl Job {
    pub fn new(pair: &Pair, setup: &Setup) -> Result<Job> {
        let (source, target) =
            (drivers::open_url(&pair.source, "the source")?, drivers::open_url(&pair.target, "the target")?);
        let addresses =
            xxhash_rust::xxh3::xxh3_64(format!("{} {}", source.address(), target.address()).as_bytes());
        let tables = if pair.tables.is_empty() { vec![Pattern::all()] } else { pair.tables.clone() };
        Ok(Job {
            name: setup.name.clone().unwrap_or_else(|| format!("tg{:06x}", addresses >> 40)),
            publication: setup.publication.clone(),
            fix: setup.fix,
            bad_values: setup.bad_values.clone(),
            takes_all: pair.tables.is_empty(),
            selection: Selection::new(tables.clone(), &pair.exclude),
            tables,
            excluded: pair.exclude.clone(),
            source,
            target,
        })
    }

    pub fn is_within_one_engine(&self) -> bool {
        self.source.engine() == self.target.engine()
    }

    pub fn open_target(&self, if_missing: IfMissing) -> Result<Box<dyn Target>> {
        self.target.target(&TargetOptions { if_missing, ..TargetOptions::default() })
    }

    pub fn capture_name(&self) -> String {
        format!("{}{CAPTURE_SUFFIX}", self.name)
    }

    pub fn capture(&self, pairs: &[TablePair]) -> CaptureSpec {
        let tables = pairs.iter().map(|pair| pair.source.clone()).collect();
        CaptureSpec {
            name: self.capture_name(),
            tables,
            publication: self.publication.clone(),
            ..CaptureSpec::default()
        }
    }

    pub fn naming(&self) -> Naming {
        Naming::new(self.source.letter_case(), Some(self.source.default_schema()), &*self.target)
    }

    /// The source's table under the names that it is created with.
    pub fn respelled(&self, table: TableDef, pair: &TablePair) -> TableDef {
        self.naming().respelled(table, &pair.target)
    }

    pub fn takes(&self, table: &TableName) -> bool {
        !self.selection.matching(table).is_empty()
    }

    /// The selected tables, each with its place among `target_tables`.
    pub fn pairs(&self, source: &mut dyn Source, target_tables: Vec<TableName>) -> Result<Vec<TablePair>> {
        let selected = self.selection.select(&source.tables()?).map_err(|error| match error {
            mapping::Error::NoMatch { .. } if self.takes_all => {
                Error::fatal("the source has no tables").with_hint("check its URL")
            }
            error => error.into(),
        })?;
        let (index, naming, mut taken) = (TableIndex::new(target_tables), self.naming(), HashMap::new());
        let pair = |source: TableName| {
            let (target, exists) = naming.counterpart(&source, &index);
            let place = match self.target.letter_case() {
                LetterCase::Ignored => {
                    TableName::new(target.schema.to_ascii_lowercase(), target.table.to_ascii_lowercase())
                }
                _ => target.clone(),
            };
            match taken.insert(place, source.clone()) {
                Some(other) => Err(Error::fatal(format!("{other} and {source} would both become {target}"))
                    .with_hint("leave one out with --exclude")),
                None => Ok(TablePair { source, target, exists }),
            }
        };
        selected.into_iter().map(pair).collect()
    }
}
