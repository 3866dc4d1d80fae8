//! What `replicate` keeps in the home: four parameter files, a trail, and a lock.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use db::{Error, Result};
use home::Home;
use params::{Name, Pattern};
use trail::{LocalDisk, Location, Reader, TableName, Uuid, Writer};

use crate::job::{Job, TablePair};

pub struct Files<'a> {
    job: &'a Job,
    pub home: &'a Home,
    /// Relative to the home.
    directory: String,
}

pub struct Parameters {
    pub group: String,
    pub text: String,
}

fn pattern(name: &TableName) -> Pattern {
    Pattern::exact(&name.schema, &name.table)
}

fn quoted(url: &str) -> Result<String> {
    params::literal(url)
        .ok_or_else(|| Error::fatal("a database's path has a line break in it").with_hint("rename the file"))
}

fn unless_absent(outcome: std::io::Result<()>) -> std::io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl<'a> Files<'a> {
    pub fn new(job: &'a Job, home: &'a Home) -> Self {
        Files { job, home, directory: format!("dirdat/{}", job.name) }
    }

    /// Shuts out a second run until the file is closed.
    pub fn lock(&self) -> Result<File> {
        let (name, file) = (
            &self.job.name,
            home::append_private(&self.home.resolve(format!("dirchk/{}.lock", self.job.name)))?,
        );
        file.try_lock().map_err(|_| {
            Error::fatal(format!("the copy {name} is already running in this home"))
                .with_hint("stop it first")
        })?;
        Ok(file)
    }

    /// Keeps a reused `--name` from ending the copy that has it.
    pub fn refuse_other_target(&self) -> Result {
        let path = self.home.parameter_file(&self.apply_group());
        let earlier = fs::read_to_string(&path).ok().and_then(|text| params::parse_replicat("", &text).ok());
        match earlier.and_then(|parsed| crate::drivers::open(&parsed.settings.target, self.home.root()).ok())
        {
            Some(other) if other.address() != self.job.target.address() => {
                Err(Error::fatal(format!("in this home, {} is the copy to {}", self.job.name, other.url()))
                    .with_hint("give this copy another --name"))
            }
            _ => Ok(()),
        }
    }

    pub fn trail(&self) -> Location {
        Location::Trail(self.home.resolve(format!("{}/tr", self.directory)))
    }

    pub fn trail_id(&self) -> Result<Option<Uuid>> {
        let trail = self.trail();
        let newest = if trail.directory().exists() { trail.sequences(&LocalDisk)?.pop() } else { None };
        let reader = newest.map(|sequence| Reader::open(Arc::new(LocalDisk), trail, sequence)).transpose()?;
        Ok(reader.flatten().map(|reader| reader.header().trail))
    }

    /// Replaces the trail by an empty one. An extract that finds it so starts its capture afresh.
    pub fn start_trail(&self, source: &str) -> Result {
        let trail = self.trail();
        unless_absent(fs::remove_dir_all(trail.directory())).map_err(home::Error::at(trail.directory()))?;
        home::create_parent(trail.path())?;
        Ok(Writer::open_trail(Arc::new(LocalDisk), trail.path(), source, trail::DEFAULT_FILE_BYTES)?
            .start()?)
    }

    pub fn remove_load(&self) -> Result {
        let path = self.home.resolve(format!("{}/load", self.directory));
        Ok(unless_absent(fs::remove_file(&path)).map_err(home::Error::at(&path))?)
    }

    pub fn write_cut_over(&self, statements: &[String]) -> Result<PathBuf> {
        let path = self.home.resolve(format!("dirsql/{}_cutover.sql", self.job.name));
        home::write_private(
            &path,
            &statements.iter().map(|statement| format!("{statement};\n")).collect::<String>(),
        )?;
        Ok(path)
    }

    fn write(
        &self,
        keyword: &str,
        group: String,
        lines: impl IntoIterator<Item = String>,
    ) -> Result<Parameters> {
        let head = format!("-- Written by trailgate replicate, at each run.\n{keyword} {group}\n");
        let text = lines.into_iter().fold(head, |text, line| text + &line + "\n");
        home::write_private(&self.home.parameter_file(&group), &text)?;
        Ok(Parameters { group, text })
    }

    fn extract(&self, group: String, output: String, pairs: &[TablePair]) -> Result<Parameters> {
        let tables = pairs.iter().map(|pair| format!("TABLE {};", pattern(&pair.source)));
        self.write(
            "EXTRACT",
            group,
            [format!("SOURCEDB {}", quoted(&self.job.source.url())?), output].into_iter().chain(tables),
        )
    }

    fn replicat(&self, group: String, input: String, pairs: &[TablePair]) -> Result<Parameters> {
        let maps = pairs
            .iter()
            .map(|pair| format!("MAP {}, TARGET {};", pattern(&pair.source), pattern(&pair.target)));
        self.write(
            "REPLICAT",
            group,
            [format!("TARGETDB {}", quoted(&self.job.target.url())?), input].into_iter().chain(maps),
        )
    }

    pub fn capture(&self, pairs: &[TablePair]) -> Result<Parameters> {
        let publication = self
            .job
            .publication
            .as_ref()
            .map(|name| format!("TRANLOGOPTIONS PUBLICATION {}\n", Name::exact(name)));
        self.extract(
            self.job.capture_name(),
            format!("{}EXTTRAIL {}/tr", publication.unwrap_or_default(), self.directory),
            pairs,
        )
    }

    pub fn apply_group(&self) -> String {
        format!("{}_rep", self.job.name)
    }

    pub fn apply(&self, pairs: &[TablePair]) -> Result<Parameters> {
        self.replicat(self.apply_group(), format!("EXTTRAIL {}/tr\nGETTRUNCATES", self.directory), pairs)
    }

    /// The extract and the replicat of an initial load.
    pub fn load(&self, pairs: &[TablePair]) -> Result<(Parameters, Parameters)> {
        let (name, file) = (&self.job.name, format!("EXTFILE {}/load", self.directory));
        let read = self.extract(format!("{name}_iext"), format!("SOURCEISTABLE\n{file}"), pairs)?;
        Ok((read, self.replicat(format!("{name}_irep"), format!("SPECIALRUN\n{file}"), pairs)?))
    }
}
