//! What `replicate` keeps in the home: four parameter files, a trail, and a lock.

use std::fs::{self, File};
use std::sync::Arc;

use db::{Error, Result};
use home::{Group, Home, Lock};
use params::{Added, GroupName, Name, Pattern};
use trail::{LocalDisk, Location, Reader, TableName, Uuid, Writer};

use crate::job::{CAPTURE_SUFFIX, Job, TablePair};

pub struct Files<'a> {
    job: &'a Job,
    pub home: &'a Home,
    /// Relative to the home.
    directory: String,
}

pub struct Parameters {
    pub group: GroupName,
    pub text: String,
}

impl Parameters {
    pub fn file(&self) -> params::File {
        params::File::plain(self.group.as_str(), &self.text)
    }
}

fn pattern(name: &TableName) -> Pattern {
    Pattern::exact(&name.schema, &name.table)
}

fn quoted(url: &str) -> Result<String> {
    params::literal(url)
        .ok_or_else(|| Error::fatal("a database's path has a line break in it").with_hint("rename the file"))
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
        // Either may have been started from ggsci.
        [self.group(CAPTURE_SUFFIX)?, self.apply_group()?]
            .iter()
            .try_for_each(|name| Lock::take(self.home, name).map(drop))?;
        Ok(file)
    }

    /// Keeps a reused `--name` from ending the copy that has it.
    pub fn refuse_other_target(&self) -> Result {
        let path = self.home.parameter_file(&self.apply_group()?);
        let earlier = fs::read_to_string(&path)
            .ok()
            .and_then(|text| params::parse_replicat(&params::File::plain("", &text), &Added::default()).ok());
        match earlier.and_then(|parsed| crate::drivers::connect(&parsed.settings.target, self.home).ok()) {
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
        let newest = trail.sequences(&LocalDisk)?.pop();
        let reader = newest.map(|sequence| Reader::open(Arc::new(LocalDisk), trail, sequence)).transpose()?;
        Ok(reader.flatten().map(|reader| reader.header().trail))
    }

    /// Replaces the trail by an empty one. An extract that finds it so starts its capture afresh.
    pub fn start_trail(&self, source: &str) -> Result {
        let trail = self.trail();
        for name in [self.group(CAPTURE_SUFFIX)?, self.apply_group()?] {
            let _lock = Lock::take(self.home, &name)?;
            Group::find(self.home, &name)?.map_or(Ok(()), |group| group.delete(self.home))?;
            home::remove(&self.home.registration_file(&name))?;
        }
        home::unless_absent(trail.directory(), fs::remove_dir_all(trail.directory()))?;
        home::create_parent(trail.path())?;
        Ok(Writer::open_trail(Arc::new(LocalDisk), trail.path(), source, trail::DEFAULT_FILE_BYTES)?
            .start()?)
    }

    fn write(
        &self,
        keyword: &str,
        group: GroupName,
        lines: impl IntoIterator<Item = String>,
    ) -> Result<Parameters> {
        let head = format!("-- Written by trailgate replicate, at each run.\n{keyword} {}\n", group.as_str());
        let text = lines.into_iter().fold(head, |text, line| text + &line + "\n");
        home::write_private(&self.home.parameter_file(&group), &text)?;
        Ok(Parameters { group, text })
    }

    fn extract(&self, group: GroupName, options: String, tables: Vec<String>) -> Result<Parameters> {
        let login = format!("SOURCEDB {}", quoted(&self.job.source.url())?);
        self.write("EXTRACT", group, [login, options].into_iter().chain(tables))
    }

    fn replicat(&self, group: GroupName, options: String, maps: Vec<String>) -> Result<Parameters> {
        let login = format!("TARGETDB {}", quoted(&self.job.target.url())?);
        let replacement =
            self.job.bad_values.iter().map(|choice| format!("REPLACEBADVALUES {}", choice.to_uppercase()));
        self.write("REPLICAT", group, [login, options].into_iter().chain(replacement).chain(maps))
    }

    /// TABLE or MAP statements for the user's patterns, so that new tables join. Patterns that a file cannot
    /// spell give way to the tables that they take now.
    fn selection(&self, keyword: &str, clause: &str, pairs: &[TablePair]) -> Vec<String> {
        let (mut tables, mut excluded) = (self.job.tables.clone(), self.job.excluded.as_slice());
        if !tables.iter().chain(excluded).all(Pattern::is_writable) {
            (tables, excluded) = (pairs.iter().map(|pair| pattern(&pair.source)).collect(), &[]);
        }
        let excluded = excluded.iter().map(|pattern| format!("{keyword}EXCLUDE {pattern}"));
        tables.iter().map(|pattern| format!("{keyword} {pattern}{clause};")).chain(excluded).collect()
    }

    pub fn capture(&self, pairs: &[TablePair]) -> Result<Parameters> {
        let publication = self
            .job
            .publication
            .as_ref()
            .map(|name| format!("TRANLOGOPTIONS PUBLICATION {}\n", Name::exact(name)));
        let logging = if self.job.fix { "\nDDLOPTIONS ADDTRANDATA" } else { "" };
        let options = format!(
            "{}EXTTRAIL {}/tr\nDDL INCLUDE MAPPED{logging}",
            publication.unwrap_or_default(),
            self.directory
        );
        self.extract(self.capture_group()?, options, self.selection("TABLE", "", pairs))
    }

    pub fn capture_group(&self) -> Result<GroupName> {
        self.group(CAPTURE_SUFFIX)
    }

    fn group(&self, suffix: &str) -> Result<GroupName> {
        format!("{}{suffix}", self.job.name).parse().map_err(Error::fatal)
    }

    pub fn apply_group(&self) -> Result<GroupName> {
        self.group(replicat::state::APPLY_SUFFIX)
    }

    pub fn apply(&self, pairs: &[TablePair]) -> Result<Parameters> {
        let schema = Name::exact(self.job.source.default_schema());
        let options = format!(
            "EXTTRAIL {}/tr\nDDL INCLUDE MAPPED\nGETTRUNCATES\nDEFAULTSCHEMA {schema}",
            self.directory
        );
        self.replicat(self.apply_group()?, options, self.selection("MAP", ", TARGET *.*", pairs))
    }

    /// The extract and the replicat of an initial load.
    pub fn load(&self, pairs: &[TablePair]) -> Result<(Parameters, Parameters)> {
        let file = format!("EXTFILE {}/load", self.directory);
        let tables = pairs.iter().map(|pair| format!("TABLE {};", pattern(&pair.source))).collect();
        let maps = pairs
            .iter()
            .map(|pair| format!("MAP {}, TARGET {};", pattern(&pair.source), pattern(&pair.target)));
        let read = self.extract(self.group("_iext")?, format!("SOURCEISTABLE\n{file}"), tables)?;
        Ok((read, self.replicat(self.group("_irep")?, format!("SPECIALRUN\n{file}"), maps.collect())?))
    }
}
