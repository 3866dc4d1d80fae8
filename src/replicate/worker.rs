//! Extracts and replicats on threads, and the crew that ends them all when one fails.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use db::{Class, Error, Result};
use home::{Flag, Process};
use trail::Uuid;

use super::files::{Files, Parameters};
use crate::job::Job;
use crate::standalone::{conclude, refused, start_process};

const TICK: Duration = Duration::from_millis(100);

type Work = Box<dyn FnOnce(&Process) -> Result + Send>;

pub struct Worker {
    process: Process,
    work: Work,
}

fn process(files: &Files, parameters: &Parameters) -> Result<Process> {
    start_process(files.home, &files.home.report_file(&parameters.group), &parameters.text, |_| {})
}

impl Worker {
    /// Returns once the extract's file or capture exists, with the identity of its trail.
    pub fn extract(job: &Job, files: &Files, parameters: &Parameters) -> Result<(Worker, Uuid)> {
        let settings = params::parse_extract(&parameters.group, &parameters.text).map_err(refused)?.settings;
        let process = process(files, parameters)?;
        let extract = conclude(&process, extract::Extract::start(&settings, &*job.source, &process))?;
        let trail = extract.trail();
        Ok((Worker { process, work: Box::new(|process| extract.run(process)) }, trail))
    }

    pub fn replicat(
        job: &Job,
        files: &Files,
        parameters: &Parameters,
        catch_up: Option<Flag>,
    ) -> Result<Worker> {
        let settings = params::parse_replicat(&parameters.group, &parameters.text).map_err(refused)?.settings;
        let (mut process, target) = (process(files, parameters)?, Arc::clone(&job.target));
        process.catch_up = catch_up.unwrap_or_default();
        Ok(Worker { process, work: Box::new(move |process| replicat::run(&settings, &*target, process)) })
    }
}

pub struct Crew {
    interrupt: Flag,
    /// In the order hired, each with its outcome once it has ended.
    workers: Vec<(Arc<Process>, Option<Result>)>,
    sender: Sender<(usize, Result)>,
    endings: Receiver<(usize, Result)>,
}

impl Crew {
    pub fn new(interrupt: Flag) -> Crew {
        let (sender, endings) = channel();
        Crew { interrupt, workers: Vec::new(), sender, endings }
    }

    pub fn hire(&mut self, Worker { process, work }: Worker) -> Arc<Process> {
        let (process, sender, number) = (Arc::new(process), self.sender.clone(), self.workers.len());
        self.workers.push((Arc::clone(&process), None));
        let handle = Arc::clone(&process);
        std::thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&process)));
            let outcome = outcome.unwrap_or_else(|_| {
                Err(Error::fatal("Trailgate broke one of its own rules; please report this"))
            });
            sender.send((number, conclude(&process, outcome))).ok();
        });
        handle
    }

    /// Calls `tick` now and then until the worker last hired has finished. If any fails or the user
    /// interrupts, this stops short, and [`Self::dismiss`] has the cause.
    pub fn watch(&mut self, mut tick: impl FnMut() -> Result) -> Result {
        loop {
            if self.interrupt.is_raised()
                || self.workers.iter().any(|(_, outcome)| matches!(outcome, Some(Err(_))))
            {
                return Err(Error::stopped());
            }
            if self.workers.last().is_none_or(|(_, outcome)| outcome.is_some()) {
                return Ok(());
            }
            match self.endings.recv_timeout(TICK) {
                Ok((number, outcome)) => self.workers[number].1 = Some(outcome),
                Err(_) => tick()?,
            }
        }
    }

    /// Stops every worker, and returns the failure of the earliest hired: a reader fails when its writer does.
    pub fn dismiss(self) -> Result {
        let Crew { mut workers, sender, endings, .. } = self;
        workers.iter().rev().for_each(|(process, _)| process.stop.raise());
        drop(sender);
        endings.into_iter().for_each(|(number, outcome)| workers[number].1 = Some(outcome));
        let mut failures = workers.into_iter().filter_map(|(_, outcome)| outcome?.err());
        failures.find(|error| error.class() != Class::Stopped).map_or(Ok(()), Err)
    }
}
