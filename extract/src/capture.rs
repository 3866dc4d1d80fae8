//! Continuous capture.
//!
//! The trail is the only checkpoint: a start resumes after its last whole transaction. The source is
//! acknowledged only after the trail is synced. A transaction with no rows records progress, which
//! lets a source with nothing for us forget its log.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Capture, CaptureSpec, Class, Error, Level, Result, Source};
use hashbrown::HashMap;
use home::{Process, counted};
use trail::calendar::now_micros;
use trail::{LocalDisk, Position, Record, TableDef, TableId, Uuid, Writer};

use crate::tables::{Tables, Taken};

const SYNC_EVERY: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

pub struct Capturer {
    capture: Box<dyn Capture>,
    recorder: Recorder,
    acknowledged: Position,
    ends_when_caught_up: bool,
}

/// Writes the records of the tables that are wanted.
struct Recorder {
    writer: Writer,
    tables: Tables,
    taken: HashMap<TableId, Taken>,
    /// The start of the open transaction, held back until it has something for the trail.
    unwritten_begin: Option<Record<'static>>,
    rows: u64,
}

/// Publishing a table that is not ready would make the application's own updates fail.
fn require_readiness(source: &mut dyn Source, spec: &CaptureSpec) -> Result {
    let failures: Vec<_> =
        source.check(spec)?.into_iter().filter(|finding| finding.level == Level::Fail).collect();
    if failures.is_empty() {
        return Ok(());
    }
    let error = Error::fatal(format!(
        "the source is not ready: {}",
        db::sql::joined(failures.iter().map(|finding| &finding.detail), "; ")
    ));
    let fixes = db::sql::joined(failures.iter().flat_map(|finding| &finding.fix), "; ");
    Err(if fixes.is_empty() { error } else { error.with_hint(format!("have the DBA run {fixes}")) })
}

impl Capturer {
    pub fn start(
        mut source: Box<dyn Source>,
        tables: Tables,
        spec: &CaptureSpec,
        prefix: &Path,
        file_bytes: u64,
        process: &Process,
    ) -> Result<Capturer> {
        let mut writer = Writer::open_trail(Arc::new(LocalDisk), prefix, &source.identity()?, file_bytes)?;
        require_readiness(&mut *source, spec)?;
        if writer.header().sequence == 0 {
            if source.captures()?.contains(&spec.name) {
                let (name, prefix) = (&spec.name, prefix.display());
                return Err(Error::fatal(format!("the source already has a capture named {name}, and {prefix} is not its trail"))
                    .with_hint(format!("run from the home that has its trail, take another name, or drop it with `trailgate detach SOURCE --name {name}`")));
            }
            // From here on the capture is this trail's, even if we die while creating it.
            writer.start()?;
        }
        let capture = source.capture(spec, writer.last_commit())?;
        let recorder = Recorder { writer, tables, taken: HashMap::new(), unwritten_begin: None, rows: 0 };
        let mut capturer =
            Capturer { capture, recorder, acknowledged: Position::NONE, ends_when_caught_up: false };
        if capturer.recorder.writer.last_commit().is_none() {
            capturer.record_progress()?;
        }
        capturer.make_durable()?;
        process.report.info(&format!(
            "capturing {} after position {}",
            counted(spec.tables.len(), "table"),
            capturer.acknowledged
        ));
        Ok(capturer)
    }

    pub fn ending_when_caught_up(self, ends_when_caught_up: bool) -> Capturer {
        Capturer { ends_when_caught_up, ..self }
    }

    pub fn trail(&self) -> Uuid {
        self.recorder.writer.header().trail
    }

    pub fn run(mut self, process: &Process) -> Result {
        match self.follow(process) {
            Err(error) if error.class() != Class::Stopped => return Err(error),
            _ => self.make_durable()?,
        }
        process.report.info(&format!(
            "captured {}, up to position {}",
            counted(self.recorder.rows, "change"),
            self.acknowledged
        ));
        self.capture.close()
    }

    fn follow(&mut self, process: &Process) -> Result {
        let (mut goal, mut last_sync, mut last_progress) = (None, Instant::now(), Instant::now());
        while !process.stop.is_raised() {
            if goal.is_none() && (self.ends_when_caught_up || process.catch_up.is_raised()) {
                goal = Some(self.capture.present()?);
            }
            let recorder = &mut self.recorder;
            self.capture.poll(&mut |record| {
                if process.stop.is_raised() { Err(Error::stopped()) } else { recorder.record(record) }
            })?;
            let passed =
                self.capture.passed().map_or_else(|| self.recorder.position(), |(position, _)| position);
            let has_caught_up = !process.caught_up.is_raised() && goal.is_some_and(|goal| passed >= goal);
            if has_caught_up || last_progress.elapsed() >= PROGRESS_EVERY {
                self.record_progress()?;
                last_progress = Instant::now();
            }
            self.recorder.writer.flush()?;
            process.rows.set(self.recorder.rows);
            if has_caught_up {
                process.caught_up.raise();
                if self.ends_when_caught_up {
                    break;
                }
            }
            if last_sync.elapsed() >= SYNC_EVERY {
                self.make_durable()?;
                last_sync = Instant::now();
            }
        }
        Ok(())
    }

    fn record_progress(&mut self) -> Result {
        if let Some((position, restart)) =
            self.capture.passed().filter(|(position, _)| *position > self.recorder.position())
        {
            self.recorder.writer.write(&Record::Begin { position, time: now_micros() })?;
            self.recorder.writer.write(&Record::Commit { position, restart: &restart })?;
        }
        Ok(())
    }

    fn make_durable(&mut self) -> Result {
        if let Some(commit) =
            self.recorder.writer.last_commit().filter(|commit| commit.position > self.acknowledged).cloned()
        {
            self.recorder.writer.sync()?;
            self.capture.acknowledge(&commit)?;
            self.acknowledged = commit.position;
        }
        Ok(())
    }
}

impl Recorder {
    fn position(&self) -> Position {
        self.writer.last_commit().map_or(Position::NONE, |commit| commit.position)
    }

    #[inline]
    fn record(&mut self, record: &Record<'_>) -> Result {
        match (record, record.table()) {
            (_, Some(table)) => {
                let is_truncate = matches!(record, Record::Truncate { .. });
                if self.taken.get(&table).is_none_or(|taken| is_truncate && taken.ignores_truncates) {
                    return Ok(());
                }
                if let Some(begin) = self.unwritten_begin.take() {
                    self.writer.write(&begin)?;
                }
                self.rows += 1;
                self.writer.write(record)?;
            }
            (&Record::Begin { position, time }, _) => {
                self.unwritten_begin = Some(Record::Begin { position, time })
            }
            (Record::Commit { .. }, _) if self.unwritten_begin.take().is_none() => {
                self.writer.write(record)?
            }
            (Record::Table(def), _) => self.define(def)?,
            _ => {}
        }
        Ok(())
    }

    fn define(&mut self, def: &TableDef) -> Result {
        match (self.tables.take(def.clone())?, self.taken.get(&def.id)) {
            (Some(taken), _) => {
                self.writer.write(&Record::Table(Arc::clone(&taken.def)))?;
                self.taken.insert(def.id, taken);
                Ok(())
            }
            (None, Some(old)) => Err(Error::fatal(format!(
                "{} was renamed to {}, which no TABLE takes",
                old.def.name, def.name
            ))
            .with_hint("add the new name to TABLE and MAP, then start again")),
            (None, None) => Ok(()),
        }
    }
}
