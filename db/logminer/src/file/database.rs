//! A record file in the place of a database: a source that has changes and no rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use db::{
    Capture, CaptureSpec, Database, Error, Finding, LetterCase, Result, Script, Snapshot, Source, Target,
    TargetOptions,
};
use trail::{LastCommit, TableDef, TableName};

use super::replay::FileMiner;
use crate::Miner;
use crate::capture::RedoCapture;
use crate::limits::Limits;
use crate::restart::Restart;

/// The file's changes from its start, unless the capture begins at an SCN or a time.
pub fn replay(path: &Path) -> Arc<dyn Database> {
    Arc::new(Replay { path: path.to_owned() })
}

#[derive(Clone)]
struct Replay {
    path: PathBuf,
}

struct ReplaySource {
    replay: Replay,
    miner: FileMiner,
}

impl Replay {
    fn refuse<T>(&self) -> Result<T> {
        Err(Error::fatal(format!("{} is a record file, which has only changes to give", self.path.display()))
            .with_hint("remove TRANLOGOPTIONS REPLAYFILE to work on the database"))
    }
}

impl Database for Replay {
    fn engine(&self) -> &'static str {
        "oracle"
    }

    fn url(&self) -> String {
        self.path.display().to_string()
    }

    fn address(&self) -> String {
        self.url()
    }

    fn password(&self) -> Option<String> {
        None
    }

    fn default_schema(&self) -> &str {
        ""
    }

    fn instance(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn letter_case(&self) -> LetterCase {
        LetterCase::Upper
    }

    fn keeps_captures(&self) -> bool {
        false
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn source(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(ReplaySource { replay: self.clone(), miner: FileMiner::open(&self.path)? }))
    }

    fn steward(&self) -> Result<Box<dyn db::Steward>> {
        self.refuse()
    }

    fn target(&self, _: &TargetOptions) -> Result<Box<dyn Target>> {
        self.refuse()
    }
}

impl Source for ReplaySource {
    /// Not that of the recorded database, so that a replay cannot write to its trail.
    fn identity(&mut self) -> Result<String> {
        Ok(format!("oracle:replay:{}", self.replay.path.file_name().unwrap_or_default().display()))
    }

    fn tables(&mut self) -> Result<Vec<TableName>> {
        Ok(self.miner.tables.keys().cloned().collect())
    }

    fn describe(&mut self, table: &TableName) -> Result<TableDef> {
        self.miner.table(table, 0).map(|table| table.def)
    }

    fn estimate_rows(&mut self, _: &TableName) -> Result<u64> {
        self.replay.refuse()
    }

    fn native_script(&mut self, _: &[TableName]) -> Result<Script> {
        self.replay.refuse()
    }

    fn portable(&mut self, table: &TableName) -> Result<(TableDef, Vec<String>)> {
        Ok((self.describe(table)?, Vec::new()))
    }

    /// Opening the file has read every line of it.
    fn check(&mut self, _: &CaptureSpec) -> Result<Vec<Finding>> {
        Ok(vec![Finding::pass("record file", format!("{} is well formed", self.replay.url()))])
    }

    fn fix(&mut self, _: &CaptureSpec) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn log_whole_rows(&mut self, _: &TableName) -> Result {
        self.replay.refuse()
    }

    fn restore_logging(&mut self, _: &TableName) -> Result<Vec<String>> {
        self.replay.refuse()
    }

    fn captures(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn detach(&mut self, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn snapshot(self: Box<Self>, _: bool) -> Result<Box<dyn Snapshot>> {
        self.replay.refuse()
    }

    fn capture(self: Box<Self>, spec: &CaptureSpec, from: Option<&LastCommit>) -> Result<Box<dyn Capture>> {
        let (path, options, miner) = (&self.replay.path, &spec.log, self.miner);
        if options.record_file.as_ref().is_some_and(|record| home::real_path(record) == home::real_path(path))
        {
            return Err(
                Error::fatal("RECORDFILE and REPLAYFILE name the same file").with_hint("remove RECORDFILE")
            );
        }
        let from = match (from, options.begin) {
            (Some(commit), _) => Some(Restart::decode(commit)?),
            (None, home::LogBegin::Now) => Some(miner.resume.unwrap_or_default()),
            (None, _) => None,
        };
        Ok(Box::new(RedoCapture::start(Box::new(miner), spec, from, Limits::default())?))
    }
}
