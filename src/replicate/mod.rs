//! `trailgate replicate`: check, capture, load, hand over, stream.
//!
//! It writes ordinary parameter files and runs the ordinary extract and replicat on them, in threads.
//! Each step records itself on the target, so a run that is killed anywhere can be repeated.

mod again;
mod budget;
mod claim;
mod files;
mod worker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use db::{Class, Error, IfMissing, Level, Result, Target};
use home::{Flag, Home, Process, counted, thousands};
use indicatif::{ProgressBar, ProgressStyle};
use replicat::state::{Load, Stored};
use shell::{say, warn};

use crate::check::Findings;
use crate::job::{Job, TablePair};
pub use again::run;
pub use budget::{Budget, parse_size};
use claim::Survey;
pub use files::{Files, Parameters};
pub use worker::Crew;

const SLOW_START: Duration = Duration::from_secs(5);
const TIDY_EVERY: Duration = Duration::from_secs(5);
/// Where there is no terminal to redraw, the live line is printed this often.
const LOG_EVERY: Duration = Duration::from_secs(10);

pub struct Options {
    pub once: bool,
    pub replace: bool,
    pub max_disk: Option<u64>,
    /// Says only what was loaded and applied.
    pub is_quiet: bool,
    pub interrupt: Flag,
}

struct Run<'a> {
    job: &'a Job,
    options: &'a Options,
    files: Files<'a>,
    budget: Arc<Budget>,
    crew: Crew<'a>,
}

fn attempt(job: &Job, home: &Home, options: &Options) -> Result {
    let files = Files::new(job, home);
    let budget = Budget::new(&files, options.max_disk)?;
    let crew = Crew::new(job, Arc::clone(&budget), options.interrupt.clone());
    let mut run = Run { job, options, files, budget, crew };
    let outcome = run.replicate();
    match run.crew.dismiss().and(outcome) {
        Err(error) if error.class() == Class::Stopped && !options.once => {
            say("Stopped. Run the same command again to resume.")
        }
        Err(_) if run.budget.load.was_read_again() => {
            return Err(Error::new(
                Class::Retry,
                "the load was cut short, and goes on from its unfinished table",
            ));
        }
        outcome => outcome?,
    }
    if !options.is_quiet && job.source.keeps_captures() {
        say(detach_reminder(job));
    }
    Ok(())
}

pub fn detach_reminder(job: &Job) -> String {
    let (source, name) = (home::shell_word(&job.source.url()), &job.name);
    format!("The source keeps its log for this copy until you run: trailgate detach {source} --name {name}")
}

/// A new slot or snapshot waits for the source's open transactions, which can look like a hang.
fn waiting_for_source<T>(work: impl FnOnce() -> T) -> T {
    let (working, finished) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        if finished.recv_timeout(SLOW_START) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            say("Waiting for the transactions that are open on the source to end. Ctrl-C twice gives up.");
        }
    });
    let outcome = work();
    drop(working);
    outcome
}

impl Run<'_> {
    fn tell(&self, line: String) {
        if !self.options.is_quiet {
            say(line);
        }
    }

    fn replicate(&mut self) -> Result {
        let job = self.job;
        let (mut source, mut target) = (job.source.source()?, job.open_target(IfMissing::Pretend)?);
        let pairs = job.pairs(&mut *source, target.tables()?)?;
        self.tell(format!(
            "Replicating {} from {} to {}",
            counted(pairs.len(), "table"),
            job.source.url(),
            job.target.url()
        ));
        let _lock = self.files.lock()?;
        let mut findings = Findings::default();
        findings.examine(job, &mut *source, &mut *target, &pairs)?;
        if findings.failures() > 0 {
            findings.show(Level::Warn);
            let error = Error::fatal(format!(
                "{} failed, so nothing was copied",
                counted(findings.failures(), "check")
            ));
            return Err(
                error.with_hint(findings.advice(job).unwrap_or("put right what the table above lists"))
            );
        }
        let survey =
            Survey::take(job, &self.files, &mut *source, &mut *target, &pairs, self.options.replace)?;
        let to_load = survey.to_load.clone();
        if !to_load.is_empty() {
            findings.show(Level::Warn);
        }

        let estimate = to_load.iter().map(|pair| source.estimate_rows(&pair.source)).sum::<Result<u64>>()?;
        drop((source, target));
        let mut target = job.open_target(IfMissing::Create)?;
        survey.clear_the_way(&self.files, &mut *target)?;
        self.budget.load.sweep()?;
        let parameters = self.files.capture(&pairs)?;
        let (capture, trail) = waiting_for_source(|| self.crew.extract(&parameters))?;
        survey.claim(job, &self.files, &mut *target, trail)?.iter().for_each(|line| self.tell(line.clone()));
        let apply = self.files.apply(&pairs)?;
        if !to_load.is_empty() {
            self.load(&to_load, estimate)?;
        }

        self.finish_loads(&mut *target)?;

        let start = Instant::now();
        let applied = self.stream(&apply, Some(capture))?;
        say(format_args!(
            "Caught up: applied {} in {:.1} s.",
            counted(applied, "change"),
            start.elapsed().as_secs_f64()
        ));
        self.add_foreign_keys(&mut *target)?;
        drop(target);
        if !self.options.once {
            say("Streaming. Ctrl-C stops, and the same command resumes.");
            self.stream(&apply, None)?;
        }
        Ok(())
    }

    /// The replicat reads the file while the extract writes it.
    fn load(&mut self, pairs: &[TablePair], estimate: u64) -> Result {
        let (start, (read, write)) = (Instant::now(), self.files.load(pairs)?);
        self.budget.begin_load()?;
        waiting_for_source(|| self.crew.extract(&read))?;
        let loader = self.crew.replicat(&write)?;
        let style = ProgressStyle::with_template(
            "Loading {wide_bar} {human_pos} of about {human_len} rows, {eta} left {msg}",
        );
        let bar =
            ProgressBar::new(estimate).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let outcome = self.crew.watch(|| {
            bar.set_length(estimate.max(loader.rows.get()));
            bar.set_position(loader.rows.get());
            bar.set_message(loader.progress().activity);
            Ok(())
        });
        bar.finish_and_clear();
        outcome?;
        self.budget.load.end()?;
        let (rows, tables) = (counted(loader.rows.get(), "row"), counted(pairs.len(), "table"));
        say(format_args!("Loaded {rows} into {tables} in {:.1} s.", start.elapsed().as_secs_f64()));
        tell_replacements(&loader);
        Ok(())
    }

    /// Applies the trail for ever, or until it has all that `until` can capture now. Returns how many changes that was.
    fn stream(&mut self, parameters: &Parameters, until: Option<Arc<Process>>) -> Result<u64> {
        let applier = self.crew.replicat(parameters)?;
        if let Some((capture, finish)) = until.map(|capture| (capture, applier.finish.clone())) {
            std::thread::spawn(move || capture.catch_up().then(|| finish.raise()));
        }
        let line = ProgressBar::new_spinner();
        let period = if line.is_hidden() { LOG_EVERY } else { Duration::from_secs(1) };
        let purge = || self.budget.tidy();
        let (mut shown_at, mut shown_rows, mut purged_at) = (Instant::now(), 0, Instant::now());
        let outcome = self.crew.watch(|| {
            if shown_at.elapsed() >= period {
                let (rows, lag) = (applier.rows.get(), applier.progress().lag());
                let rate = thousands(((rows - shown_rows) as f64 / shown_at.elapsed().as_secs_f64()) as u64);
                let status =
                    format!("{} applied, {rate}/s, lag {:.3} s", counted(rows, "change"), lag.as_secs_f64());
                if line.is_hidden() && rows > shown_rows {
                    say(&status);
                }
                line.set_message(status);
                line.tick();
                (shown_at, shown_rows) = (Instant::now(), rows);
            }
            if purged_at.elapsed() >= TIDY_EVERY {
                purged_at = Instant::now();
                purge()?;
            }
            Ok(())
        });
        line.finish_and_clear();
        tell_replacements(&applier);
        outcome.and_then(|()| purge()).map(|()| applier.rows.get())
    }

    /// Where DDL commits by itself, an earlier run may have ended between a table's rows and its keys.
    fn finish_loads(&self, target: &mut dyn Target) -> Result {
        for mut load in self.own_loads(target)?.into_iter().filter(|load| !load.value.after_load.is_empty()) {
            target.begin()?;
            load.finish(target)?;
            target.commit()?;
        }
        Ok(())
    }

    /// Those whose rows are in.
    fn own_loads(&self, target: &mut dyn Target) -> Result<Vec<Stored<Load>>> {
        let mut loads = Stored::<Load>::all(target)?;
        loads.retain(|load| load.value.done.is_some() && load.value.owner.as_ref() == Some(&self.job.name));
        Ok(loads)
    }

    /// Where foreign keys cannot be kept from acting on replicated rows, they wait for the cut-over.
    fn add_foreign_keys(&self, target: &mut dyn Target) -> Result {
        let mut loads = self.own_loads(target)?;
        loads.retain(|load| !load.value.foreign_keys.is_empty());
        let statements: Vec<String> = loads.iter().flat_map(|load| load.value.foreign_keys.clone()).collect();
        if statements.is_empty() {
            return Ok(());
        }
        if !target.suppresses_triggers() {
            let (keys, path) = (
                counted(statements.len(), "foreign key"),
                crate::cutover::write_script(self.job, self.files.home, "cutover", &statements)?,
            );
            self.tell(format!("Not carried over: {keys}, which this user cannot keep from acting on replicated rows. `trailgate cutover` adds what {} lists.", path.display()));
            return Ok(());
        }
        for mut load in loads {
            target.begin()?;
            let added = std::mem::take(&mut load.value.foreign_keys)
                .iter()
                .try_for_each(|sql| target.execute(sql).map_err(|error| error.at(sql)));
            match added.and_then(|()| load.save(target)) {
                Ok(()) => target.commit()?,
                Err(error) => {
                    warn(&format!("the next run will try this again: {error}"));
                    target.rollback()?;
                }
            }
        }
        Ok(())
    }
}

fn tell_replacements(replicat: &Process) {
    for (subject, [total, ..]) in home::lock(&replicat.stats).snapshot(false).tables {
        if let count @ 1.. = total[home::stats::Count::Replacements as usize] {
            say(format_args!("Replaced {} of {}.", counted(count, "value"), subject.source));
        }
    }
}
