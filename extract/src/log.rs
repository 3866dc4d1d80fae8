//! A database's log as a feed, and the capture on the source that keeps it for us.

use std::collections::HashSet;
use std::sync::Arc;

use db::{
    Capture, CaptureSpec, Database, Error, Finding, Level, LogOptions, Lookups, RecordSink, Result, Source,
};
use home::{Home, LogBegin, Mark, Process, counted};
use serde::{Deserialize, Serialize};
use trail::{LastCommit, Position};

use crate::capture::{Capturer, Feed};
use crate::mapper::Mapper;
use crate::recorder::Recorder;
use crate::warden::{Entry, Memory, Standing, Warden};
use crate::{Extract, Job, Tables, open_output};

struct Log {
    capture: Box<dyn Capture>,
    warden: Warden,
    goal: Position,
    /// What it last said that the warden is doing.
    activity: Option<String>,
}

/// Where a capture began that no trail has yet. A stored format.
#[derive(Serialize, Deserialize)]
struct Registration {
    source: String,
    commit: LastCommit,
    /// The tables as they were then.
    memos: Vec<String>,
}

pub enum Registered {
    /// The source keeps every commit after this.
    At(Position),
    Already,
}

fn log_options(
    settings: &params::Extract,
    database: &dyn Database,
    begin: LogBegin,
    home: &Home,
) -> Result<LogOptions> {
    let params::LogOptions { excluded_users, record_file, .. } = settings.log.clone();
    let has_row_ids = settings.tables.iter().any(params::Table::needs_row_id);
    let asks = [
        (has_row_ids, "ROWID"),
        (begin != LogBegin::Now, "a BEGIN in the past"),
        (!excluded_users.is_empty(), "EXCLUDEUSER"),
        (record_file.is_some(), "RECORDFILE"),
    ];
    if let Some((_, what)) = asks.iter().find(|(is_asked, _)| *is_asked && database.keeps_captures()) {
        return Err(Error::fatal(format!("{what} is for Oracle, and the source is {}", database.engine()))
            .with_hint("do without it; a capture here can only BEGIN NOW, before the tables are loaded"));
    }
    let (record_file, spill_directory) =
        (record_file.map(|path| home.resolve(path)), Some(home.resolve("dirtmp")));
    Ok(LogOptions {
        begin,
        excluded_users,
        record_file,
        has_row_ids,
        spill_directory,
        ..LogOptions::default()
    })
}

/// Publishing a table that is not ready would make the application's own updates fail. So that is refused, unless
/// it is a new table that the warden can wait for.
fn ready_spec(
    settings: &params::Extract,
    tables: &Tables,
    source: &mut dyn Source,
    log: LogOptions,
    memory: &Memory,
) -> Result<CaptureSpec> {
    let (name, publication) = (settings.group.as_str().to_owned(), settings.log.publication.clone());
    let names: HashSet<_> = memory.entries().map(|entry| entry.name().clone()).collect();
    let known =
        memory.live().filter(|entry| tables.takes(entry.name())).map(|entry| entry.profile.def.id).collect();
    let mut spec = CaptureSpec {
        name,
        tables: tables.select_again(source, &names)?,
        publication,
        log,
        known,
        drifts: None,
    };
    let mut failures = |spec: &CaptureSpec| -> Result<Vec<Finding>> {
        Ok(source.check(spec)?.into_iter().filter(|finding| finding.level == Level::Fail).collect())
    };
    let mut found = failures(&spec)?;
    if !found.is_empty() && !names.is_empty() && !settings.ddl.rules.is_empty() {
        let live: HashSet<_> = memory.live().map(Entry::name).collect();
        spec.tables.retain(|name| live.contains(name));
        found = failures(&spec)?;
    }
    Finding::refuse("the source is not ready", &found)?;
    tables.check(&spec.tables, source).map(|()| spec)
}

/// Begins the capture ahead of the extract's first start. With `anew`, it gives up what one has kept.
pub fn register(
    settings: &params::Extract,
    database: &dyn Database,
    home: &Home,
    begin: LogBegin,
    anew: bool,
) -> Result<Registered> {
    let (mut source, log) = (database.source()?, log_options(settings, database, begin, home)?);
    let spec = ready_spec(
        settings,
        &Tables::of(settings),
        &mut *source,
        LogOptions { record_file: None, ..log },
        &Memory::default(),
    )?;
    let has_begun = match database.keeps_captures() {
        true => source.captures()?.contains(&spec.name),
        false => {
            let has_written =
                home.observe(&settings.group)?.status.is_some_and(|status| status.progress.written.is_some());
            has_written || home.registration_file(&settings.group).exists()
        }
    };
    if has_begun && !anew {
        return Ok(Registered::Already);
    }
    let (identity, mut capture) = (source.identity()?, source.capture(&spec, None)?);
    let (position, restart) = capture.passed().ok_or(trail::Malformed)?;
    let commit = LastCommit { position, restart, ..LastCommit::default() };
    let profiles = capture.tracker().admit(&spec.tables)?.into_iter();
    let memos = profiles.map(|profile| Entry { profile, standing: Standing::Followed }.memo()).collect();
    home::store(&home.registration_file(&settings.group), &Registration { source: identity, commit, memos })?;
    capture.close().map(|()| Registered::At(position))
}

pub fn start(settings: &params::Extract, database: Arc<dyn Database>, process: &Process) -> Result<Extract> {
    let log = log_options(settings, &*database, process.start.log_begin, &process.home)?;
    let (mut source, log) =
        (database.source()?, LogOptions { open_transactions: process.open_transactions.clone(), ..log });
    let (tables, identity, name) = (Tables::of(settings), source.identity()?, &settings.group);
    let (mut output, opened) = open_output(settings, identity.clone(), None, process)?;
    let written = opened.last_commit.as_ref().map(|commit| commit.position);
    let registered =
        home::fetch::<Registration>(&process.home.registration_file(name))?.filter(|registration| {
            registration.source == identity && Some(registration.commit.position) > written
        });
    let mut memory = Memory::recall(&opened.memos)?;
    // A capture that was begun anew goes with a new load, which takes the tables as they then were.
    if let Some(registration) = &registered {
        memory.start_afresh(&registration.memos)?;
    }
    let (registered, (sender, drifts)) =
        (registered.map(|registration| registration.commit), std::sync::mpsc::channel());
    let spec =
        CaptureSpec { drifts: Some(sender), ..ready_spec(settings, &tables, &mut *source, log, &memory)? };
    if opened.is_new {
        if registered.is_none() && source.captures()?.contains(&spec.name) {
            let (name, prefix) = (&spec.name, settings.output.files.path().display());
            return Err(Error::fatal(format!("the source already has a capture named {name}, and {prefix} is not its trail"))
                .with_hint(format!("run from the home that has its trail, take another name, or drop it with `trailgate detach SOURCE --name {name}`")));
        }
        // From here on the capture is this trail's, even if we die while creating it.
        output.roll_over().and_then(|()| output.sync())?;
    }
    let capture = source.capture(&spec, registered.as_ref().or(opened.last_commit.as_ref()));
    let mut capture = capture.map_err(|error| match registered {
        Some(_) if error.class() == db::Class::Fatal => error.with_hint(format!(
            "ALTER EXTRACT {name}, BEGIN NOW begins afresh; load the tables again after that"
        )),
        _ => error,
    })?;
    if let Some((written, registered)) = written.zip(registered.as_ref()) {
        process.report.warning(&format!(
            "the capture was begun anew: the trail lacks what was committed from position {written} to {}",
            registered.position
        ));
    }
    let (count, mapper) = (spec.tables.len(), Mapper::new(settings, Lookups::on(Arc::clone(&database))));
    let mut recorder = Recorder::new(output, opened.last_commit, settings, mapper);
    let mut warden = Warden::new(settings, database, (spec, drifts), memory, process);
    warden.start(&mut *capture, written.unwrap_or_default(), &mut |memo| recorder.record(memo))?;
    let (feed, records_start) = (
        Box::new(Log { capture, warden, goal: Position::NONE, activity: None }),
        written.is_none() || registered.is_some(),
    );
    let capturer = Capturer::start(feed, recorder, records_start, settings, process)?;
    process.report.info(&format!(
        "capturing {} after position {}",
        counted(count, "table"),
        capturer.position()
    ));
    Ok(Extract { job: Job::Capture(capturer), trail: opened.trail })
}

impl Feed for Log {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result {
        self.warden.poll(&mut *self.capture, &mut |record| {
            // Under a steady load a poll may never end between transactions, so the goal is met on the way.
            if matches!(record, trail::Record::Commit { position, .. } if *position >= self.goal) {
                self.goal = Position::NONE;
            }
            sink(record)
        })
    }

    fn report(&mut self, process: &Process) {
        self.warden.warnings.drain(..).for_each(|warning| process.report.warning(&warning));
        let activity = self.warden.activity();
        if std::mem::replace(&mut self.activity, activity.clone()) != activity {
            process.set_activity(activity.unwrap_or_default());
        }
    }

    fn passed(&self) -> Option<(Position, Vec<u8>)> {
        self.capture.passed()
    }

    fn set_goal(&mut self) -> Result {
        self.warden.be_hopeful();
        self.warden.review(&mut *self.capture)?;
        self.capture.present().map(|present| self.goal = present)
    }

    fn has_met_goal(&self) -> bool {
        self.goal <= self.passed().map_or(Position::NONE, |(position, _)| position)
            && self.warden.is_settled()
    }

    fn is_pressed(&self) -> bool {
        self.warden.has_orders()
    }

    fn acknowledge(&mut self, commit: &LastCommit) -> Result<Mark> {
        self.warden.acknowledge(commit.position)?;
        self.capture.acknowledge(commit).map(|()| Mark { position: commit.position, ..Mark::default() })
    }

    fn close(self: Box<Self>) -> Result {
        self.capture.close()
    }
}
