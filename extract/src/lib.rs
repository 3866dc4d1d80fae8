//! Reads a source into an output: a snapshot for an initial load, its changes as they commit, or, as a
//! pump, another extract's trail. This crate knows no driver.

mod capture;
mod load;
mod log;
mod mapper;
mod pump;
mod recorder;
mod tables;
mod warden;

use db::{Connect, Result};
use home::Process;
use output::{Destination, Opened, Output};
use params::Input;
use trail::{TableName, Uuid};

pub use log::{Registered, register};
pub use tables::Tables;
pub use warden::Order;

/// An extract that has made its file or its capture, so that a replicat or a load can follow it.
pub struct Extract {
    job: Job,
    trail: Uuid,
}

enum Job {
    Load(load::Load),
    Capture(capture::Capturer),
}

impl Extract {
    pub fn start(settings: &params::Extract, connect: Connect, process: &Process) -> Result<Extract> {
        let extract = match &settings.input {
            Input::Tables(login) => load::start(settings, connect(login)?, process),
            Input::Log(login) => log::start(settings, connect(login)?, process),
            Input::Trail(prefix) => pump::start(settings, prefix, process),
        };
        extract.inspect(|_| process.set_activity(""))
    }

    /// The identity of the trail or file being written.
    pub fn trail(&self) -> Uuid {
        self.trail
    }

    /// Returns when the job is done, or when the process is asked to stop. It starts again after a lost connection.
    pub fn run(self, settings: &params::Extract, connect: Connect, process: &Process) -> Result {
        persist(Some(self), settings, connect, process)
    }
}

/// Starts and runs an extract.
pub fn run(settings: &params::Extract, connect: Connect, process: &Process) -> Result {
    persist(None, settings, connect, process)
}

fn persist(
    mut started: Option<Extract>,
    settings: &params::Extract,
    connect: Connect,
    process: &Process,
) -> Result {
    let (is_load, is_meant_to_end) = (matches!(settings.input, Input::Tables(_)), settings.is_meant_to_end());
    // A replicat may be reading a local load file, and would not notice that it had been begun again.
    let may_be_read =
        is_load && settings.output.host.is_none() && settings.output.format == params::Format::Trail;
    let is_passing = |error: &db::Error| {
        (process.progress().has_started && !may_be_read) || (net::is_broken_link(error) && !is_meant_to_end)
    };
    let outcome = db::persist(process, is_meant_to_end, is_passing, || {
        match started.take().map_or_else(|| Extract::start(settings, connect, process), Ok)?.job {
            Job::Load(load) => load.run(process),
            Job::Capture(capturer) => capturer.run(process),
        }
    });
    if !is_load {
        home::lock(&process.stats).report(&process.report);
    }
    outcome
}

/// `load` has the tables of an initial load.
fn open_output(
    settings: &params::Extract,
    source: String,
    load: Option<Vec<TableName>>,
    process: &Process,
) -> Result<(Box<dyn Output>, Opened)> {
    let params::Output { files, format, host, task } = &settings.output;
    let destination = Destination { files: files.clone(), format: *format, source, load };
    match host {
        Some(host) => net::connect(&process.home, host, &settings.group, &destination, task.as_ref()),
        None => output::open(&process.home, &destination),
    }
}
