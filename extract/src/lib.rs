//! Reads a source into trail files: a snapshot for an initial load, or its changes as they commit.
//! This crate knows no driver.

mod capture;
mod load;
mod tables;

use db::{Database, Result};
use home::Process;
use params::Files;
use trail::Uuid;

/// An extract that has made its file or its capture, so that a replicat or a load can follow it.
pub struct Extract(Job);

enum Job {
    Load(load::Load),
    Capture(capture::Capturer),
}

impl Extract {
    pub fn start(settings: &params::Extract, database: &dyn Database, process: &Process) -> Result<Extract> {
        let mut source = database.source()?;
        let tables = tables::Tables::new(settings);
        let names = tables.selection.select(&source.tables()?)?;
        let (Files::Load { path } | Files::Trail { prefix: path, .. }) = &settings.output;
        let path = process.home.resolve(path);
        home::create_parent(&path)?;
        Ok(Extract(match settings.output {
            Files::Load { .. } => Job::Load(load::Load::start(source, tables, names, &path)?),
            Files::Trail { megabytes, .. } => {
                let spec = db::CaptureSpec {
                    name: settings.group.clone(),
                    tables: names,
                    publication: settings.publication.clone(),
                };
                let file_bytes = megabytes.map_or(trail::DEFAULT_FILE_BYTES, |megabytes| megabytes << 20);
                let capturer = capture::Capturer::start(source, tables, &spec, &path, file_bytes, process)?;
                Job::Capture(capturer.ending_when_caught_up(settings.end_at_runtime))
            }
        }))
    }

    /// The identity of the trail or file being written.
    pub fn trail(&self) -> Uuid {
        match &self.0 {
            Job::Load(load) => load.writer.header().trail,
            Job::Capture(capturer) => capturer.trail(),
        }
    }

    /// Returns when the job is done, or when the process is asked to stop.
    pub fn run(self, process: &Process) -> Result {
        match self.0 {
            Job::Load(load) => load.run(process),
            Job::Capture(capturer) => capturer.run(process),
        }
    }
}
