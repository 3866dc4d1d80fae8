//! Has the stream apply all that the source has committed, wherever it runs, or runs it here.

use std::fs::File;
use std::time::Duration;

use db::{Error, Result};
use home::control::Request;
use home::{Flag, Home};
use params::GroupName;
use replicat::hold::POLL_EVERY;
use trail::Position;
use verify::{Loading, Moment, Streams};

use crate::job::{Job, TablePair};
use crate::replicate::{Budget, Crew, Files, Parameters};

const RELOAD_PAUSE: Duration = Duration::from_secs(1);

pub struct Drain<'a> {
    job: &'a Job,
    home: &'a Home,
    streams: Streams,
    crew: Crew<'a>,
    /// The copy's extract and replicat, if this is their home.
    local: Vec<GroupName>,
    /// Held while they run here.
    lock: Option<File>,
}

impl<'a> Drain<'a> {
    pub fn new(job: &'a Job, home: &'a Home, streams: Streams, max_disk: Option<u64>) -> Result<Self> {
        streams.refuse_unreadable()?;
        if streams.groups.is_empty() {
            return Err(Error::fatal("no replicat is known to feed the target")
                .with_hint("run trailgate replicate first, or give the --home of the replicat"));
        }
        streams.connect()?.prepare_state()?;
        let crew = Crew::new(job, Budget::new(&Files::new(job, home), max_disk)?, Flag::default());
        Ok(Drain { job, home, streams, crew, local: Vec::new(), lock: None })
    }

    /// Starts a copy of `replicate` that is at home here and not running.
    pub fn start(&mut self, is_own: bool) -> Result {
        let files = Files::new(self.job, self.home);
        if !is_own || files.trail_id()?.is_none() {
            return Ok(());
        }
        files.refuse_other_target()?;
        let groups = [files.capture_group()?, files.apply_group()?];
        self.local = groups.to_vec();
        // Whoever has the lock, or either group, is running the copy.
        self.lock = files.lock().ok();
        if self.lock.is_some() {
            let [extract, replicat] = groups.map(|group| {
                home::read_text(&self.home.parameter_file(&group)).map(|text| Parameters { group, text })
            });
            self.crew.extract(&extract?)?;
            self.crew.replicat(&replicat?)?;
        }
        Ok(())
    }

    /// Returns early if either group ends, since the other may then wait for ever. The hold finds that out.
    fn catch_up(&self, group: &GroupName) -> Result {
        let (home, name) = (self.home.clone(), group.clone());
        let asking = std::thread::spawn(move || home.ask(&name, &Request::CatchUp, None).ok());
        while !asking.is_finished() {
            for group in &self.local {
                if !self.home.observe(group)?.is_alive() {
                    return Ok(());
                }
            }
            std::thread::sleep(POLL_EVERY);
        }
        Ok(())
    }

    /// Holds the target where the source is now, with every reload through.
    pub fn settle(&mut self, pairs: &[TablePair], mends: bool) -> Result<Moment> {
        let (targets, mut last): (Vec<_>, _) = (pairs.iter().map(|pair| pair.target.clone()).collect(), None);
        // A replicat that runs here is stopped afterwards, so it need not read anything afresh.
        let mends = mends && self.lock.is_none();
        loop {
            self.local.iter().try_for_each(|group| self.catch_up(group))?;
            let (moment, ()) = self.streams.settle(&targets, mends, |mut snapshot| {
                let positions =
                    pairs.iter().map(|pair| snapshot.open(&pair.source).map(|(_, position)| position));
                Ok((
                    (),
                    { positions }
                        .find(|at| !matches!(at, Ok(Position::NONE)))
                        .transpose()?
                        .unwrap_or_default(),
                ))
            })?;
            if let Some((group, reason)) = moment.behind.first_key_value() {
                return Err(Error::fatal(format!("the stream cannot be drained: REPLICAT {group} {reason}"))
                    .with_hint("start it and its extract, or give the --home that replicate was run in"));
            } else if moment.arrived.is_empty() {
                return Err(Error::fatal("no replicat brings this source's changes to the target")
                    .with_hint("check the two URLs"));
            }
            let loading = moment.holder.read(|target| Loading::read(target, &self.streams))?;
            let Some(target) = loading.any_of(pairs.iter().map(|pair| &pair.target)) else {
                return Ok(moment);
            };
            if !self.local.is_empty() && last.as_ref() == Some(&target) {
                return Err(Error::fatal(format!("the load of {target} has not finished"))
                    .with_hint("run trailgate replicate again"));
            }
            moment.holder.lift()?;
            if last.replace(target.clone()).as_ref() != Some(&target) {
                shell::say(format_args!("Waiting for the load of {target} to finish."));
            }
            std::thread::sleep(RELOAD_PAUSE);
        }
    }

    /// Stops what was started here. If that has failed, this is why.
    pub fn end(self) -> Result {
        self.crew.dismiss()
    }
}
