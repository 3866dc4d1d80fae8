//! Extracts and replicats on threads, and the crew that ends them all when one fails.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use db::{Class, Error, Result};
use home::control::Request;
use home::{Flag, Process, StartOptions};
use params::Added;
use trail::Uuid;

use super::Budget;
use super::files::Parameters;
use crate::duty::Duty;
use crate::job::Job;

const TICK: Duration = Duration::from_millis(100);

fn show_news(line: &str) {
    if line.starts_with(replicat::TABLE_NEWS) {
        shell::say(line);
    }
}

pub struct Crew<'a> {
    job: &'a Job,
    budget: Arc<Budget>,
    interrupt: Flag,
    /// In the order hired, each with its outcome once it has ended.
    workers: Vec<(Arc<Process>, Option<Result>)>,
    sender: Sender<(usize, Result)>,
    endings: Receiver<(usize, Result)>,
}

impl<'a> Crew<'a> {
    pub fn new(job: &'a Job, budget: Arc<Budget>, interrupt: Flag) -> Self {
        let (sender, endings) = channel();
        Crew { job, budget, interrupt, workers: Vec::new(), sender, endings }
    }

    /// A worker shows in ggsci like any group. A STOP for one ends the whole run.
    fn seat(
        &self,
        parameters: &Parameters,
        enrol: impl FnOnce(&mut Duty, &std::path::Path) -> Result,
    ) -> Result<Duty> {
        let (name, interrupt) = (&parameters.group, self.interrupt.clone());
        let home = &self.budget.home_of(name);
        let (duty, ()) = Duty::take(home, name, &home.report_file(name), show_news)?.attempt(|duty| {
            duty.process.report.echo(&parameters.text);
            enrol(duty, &home.parameter_file(name))?;
            duty.serve(move |request| {
                matches!(request, Request::Stop).then(|| interrupt.raise());
                None
            })
        })?;
        Ok(duty)
    }

    /// Returns once the extract's file or capture exists, with the identity of its trail.
    pub fn extract(&mut self, parameters: &Parameters) -> Result<(Arc<Process>, Uuid)> {
        let mut settings = params::parse_extract(&parameters.file(), &Added::default())?.settings;
        if let params::Files::Trail { megabytes, .. } = &mut settings.output.files {
            *megabytes = Some(self.budget.file_megabytes());
        }
        let duty = self.seat(parameters, |duty, file| {
            duty.enrol_extract(&mut settings, file, StartOptions::default())
        })?;
        let (duty, extract) = duty.attempt(|duty| {
            extract::Extract::start(&settings, &|_| Ok(Arc::clone(&self.job.source)), &duty.process)
        })?;
        let (trail, source) = (extract.trail(), Arc::clone(&self.job.source));
        let budget = matches!(settings.input, params::Input::Log(_)).then(|| Arc::clone(&self.budget));
        budget.iter().for_each(|budget| budget.govern(&duty.process));
        let work = move |process: &Process| {
            let connect = |_: &params::Login| Ok(Arc::clone(&source));
            let outcome = extract.run(&settings, &connect, process);
            match budget {
                Some(budget) => {
                    budget.resume(process, outcome, || extract::run(&settings, &connect, process))
                }
                None => outcome,
            }
        };
        Ok((self.hire(duty, work), trail))
    }

    pub fn replicat(&mut self, parameters: &Parameters) -> Result<Arc<Process>> {
        let settings = params::parse_replicat(&parameters.file(), &Added::default())?.settings;
        let duty = self
            .seat(parameters, |duty, file| duty.enrol_replicat(&settings, file, StartOptions::default()))?;
        let target = Arc::clone(&self.job.target);
        Ok(self.hire(duty, move |process| replicat::run(&settings, &*target, process)))
    }

    fn hire(&mut self, duty: Duty, work: impl FnOnce(&Process) -> Result + Send + 'static) -> Arc<Process> {
        let (process, sender, number) = (Arc::clone(&duty.process), self.sender.clone(), self.workers.len());
        self.workers.push((Arc::clone(&process), None));
        std::thread::spawn(move || sender.send((number, duty.finish(|duty| work(&duty.process)))).ok());
        process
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
        let Crew { mut workers, sender, endings, budget, .. } = self;
        workers.iter().rev().for_each(|(process, _)| process.stop.raise());
        budget.load.stop_waiting();
        drop(sender);
        endings.into_iter().for_each(|(number, outcome)| workers[number].1 = Some(outcome));
        let mut failures = workers.into_iter().filter_map(|(_, outcome)| outcome?.err());
        failures
            .find(|error| error.class() != Class::Stopped)
            .map_or(Ok(()), Err)
            .and(budget.load.end().map_err(Error::from))
    }
}
