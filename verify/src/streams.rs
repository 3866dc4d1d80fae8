//! The replicats that feed a target, and how they are brought to the moment of a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use db::{Database, Error, Result, Snapshot, Target, TargetOptions};
use home::control::Request;
use home::{Group, Home, Input};
use params::GroupName;
use replicat::hold::{Hold, POLL_EVERY, Stance, Standing};
use replicat::state::{Checkpoint, Stored};
use trail::{Location, Position, Reader, TableName, Uuid};

use crate::Holder;

/// An idle replicat looks for a hold once a second, and an idle extract records its progress every five.
const PAUSE_PATIENCE: Duration = Duration::from_secs(5);
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(20);
/// For one that commits nothing, but shows some sign of being at work.
const LONGEST_PATIENCE: Duration = Duration::from_mins(5);
/// A snapshot waits for the source's open transactions, and at first the stream waits this long with it.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(3);

pub struct Streams {
    pub source: Arc<dyn Database>,
    pub target: Arc<dyn Database>,
    /// They name the state table.
    pub options: TargetOptions,
    /// The replicats that are known of. They may run in any home.
    pub groups: Vec<GroupName>,
    /// Whether there may be others.
    pub is_open: bool,
    /// The captures on the source that are known to feed them.
    pub captures: Vec<String>,
    /// Why none of that is known, as for a user who may only read the tables.
    pub unreadable: Option<Error>,
    pub home: Home,
    /// The command, for messages.
    pub holder: &'static str,
    /// Says what it is waiting for.
    pub tell: fn(&str),
}

/// The target, held where the source was at a snapshot.
pub struct Moment {
    pub holder: Holder,
    pub position: Position,
    /// The groups that have applied all up to it, with how many changes each has since it started.
    pub arrived: BTreeMap<GroupName, u64>,
    /// The groups that have not, and why.
    pub behind: BTreeMap<GroupName, &'static str>,
}

const STOPPED: &str = "is not running";
const SILENT: &str = "does not answer";
const UNFED: &str = "gets nothing from its extract";
const UNPLACED: &str = "cannot be met, as this user's snapshot of the source has no position";

/// A replicat of this home, and the extract that writes its trail if that is here too.
struct Local {
    replicat: GroupName,
    extract: Option<Group>,
}

impl Streams {
    pub fn connect(&self) -> Result<Box<dyn Target>> {
        self.target.target(&self.options)
    }

    pub fn refuse_unreadable(&self) -> Result {
        let refusal = |error| Error::fatal(format!("cannot tell what feeds the target: {error}"));
        self.unreadable
            .as_ref()
            .map_or(Ok(()), |error| Err(refusal(error).with_hint("connect as the users that replicate")))
    }

    /// Another home may have a group of the same name, so its trail must be the checkpoint's.
    fn local(&self, name: &GroupName, checkpoints: &[Stored<Checkpoint>]) -> Result<Option<Local>> {
        let home = &self.home;
        let Some(Group { input: Input::Trail(prefix), .. }) = Group::find(home, name)? else {
            return Ok(None);
        };
        let trail = Location::Trail(home.resolve(&prefix));
        let newest = trail.sequences(&*home.disk)?.pop();
        let reader =
            newest.map(|newest| Reader::open(Arc::clone(&home.disk), trail, newest)).transpose()?.flatten();
        let checkpoint = checkpoints.iter().find(|checkpoint| checkpoint.name == name.as_str());
        if checkpoint.is_some_and(|checkpoint| {
            reader.is_none_or(|reader| reader.header().trail != checkpoint.value.trail)
        }) {
            return Ok(None);
        }
        let extract = Group::all(home)?.into_iter().find(|group| group.writes(home, &prefix));
        Ok(Some(Local { replicat: name.clone(), extract }))
    }

    fn locals(&self, target: &mut dyn Target) -> Result<Vec<Local>> {
        let checkpoints = Stored::all(target)?;
        self.groups.iter().filter_map(|name| self.local(name, &checkpoints).transpose()).collect()
    }

    fn is_alive(&self, name: &GroupName) -> Result<bool> {
        Ok(self.home.observe(name)?.is_alive())
    }

    /// If it is known that none of the groups runs, that for each of them.
    pub fn all_stopped(&self, target: &mut dyn Target) -> Result<Option<BTreeMap<GroupName, &'static str>>> {
        let mut stopped = BTreeMap::new();
        if !target.has_state_table()? {
            return Ok(Some(self.groups.iter().map(|group| (group.clone(), STOPPED)).collect()));
        }
        for Local { replicat, .. } in self.locals(target)? {
            stopped.extend((!self.is_alive(&replicat)?).then_some((replicat, STOPPED)));
        }
        Ok((stopped.len() == self.groups.len()).then_some(stopped))
    }

    /// Takes a snapshot of the source and holds the target at its position, as far as the groups get there.
    /// `prepare` makes of the snapshot what is to be kept, and says its position.
    pub fn settle<T>(
        &self,
        tables: &[TableName],
        mends: bool,
        prepare: impl FnOnce(Box<dyn Snapshot>) -> Result<(T, Position)>,
    ) -> Result<(Moment, T)> {
        let (locals, mut patience) = (self.locals(&mut *self.connect()?)?, SNAPSHOT_PATIENCE);
        let groups = self.groups.iter().filter(|_| !self.is_open).map(|group| group.as_str().to_owned());
        let (mut moment, snapshot) = loop {
            let mut source = self.source.source()?;
            let hold = Hold {
                id: Uuid::new_v4(),
                source: source.identity()?,
                groups: groups.clone().collect(),
                until: None,
                mends,
                holder: self.holder.into(),
            };
            let holder = Holder::place(self.connect()?, hold, self.tell)?;
            let mut moment = Moment {
                holder,
                position: Position::NONE,
                arrived: BTreeMap::new(),
                behind: BTreeMap::new(),
            };
            self.wait(&mut moment, self.groups.clone(), Stance::Paused, tables, &locals)?;
            let (is_positioned, (taking, taken)) = (mends || !moment.arrived.is_empty(), channel::<()>());
            let (snapshot, released) = std::thread::scope(|scope| {
                let (holder, tell) = (&moment.holder, self.tell);
                let timer = scope.spawn(move || {
                    (is_positioned && taken.recv_timeout(patience) == Err(RecvTimeoutError::Timeout)).then(
                        || {
                            tell("Waiting for the transactions that are open on the source to end.");
                            holder.lift()
                        },
                    )
                });
                let snapshot = source.snapshot(is_positioned);
                drop(taking);
                (snapshot, timer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            });
            if let (snapshot, None) = (snapshot?, released.transpose()?) {
                break (moment, snapshot);
            }
            patience *= 2;
        };
        let (kept, paused);
        ((kept, moment.position), paused) = (prepare(snapshot)?, std::mem::take(&mut moment.arrived));
        if moment.position == Position::NONE {
            moment.behind.extend(paused.into_keys().map(|group| (group, UNPLACED)));
        } else if !paused.is_empty() {
            moment.holder.set_limit(Some(moment.position))?;
            locals.iter().filter_map(|local| local.extract.as_ref()).for_each(|extract| self.hurry(extract));
            self.wait(&mut moment, paused.into_keys().collect(), Stance::Arrived, tables, &locals)?;
        }
        if !moment.behind.is_empty() {
            moment.holder.set_limit(None)?;
        }
        Ok((moment, kept))
    }

    /// Spares the wait until an idle extract records its progress by itself, so a failure is of no account.
    fn hurry(&self, extract: &Group) {
        let (home, name) = (self.home.clone(), extract.name.clone());
        std::thread::spawn(move || home.ask(&name, &Request::CatchUp, Some(ARRIVAL_PATIENCE)).ok());
    }

    /// Sorts `pending` into those that take the stance and those that do not. Others that take it join in.
    fn wait(
        &self,
        moment: &mut Moment,
        mut pending: Vec<GroupName>,
        stance: Stance,
        tables: &[TableName],
        locals: &[Local],
    ) -> Result {
        let patience = if stance == Stance::Paused { PAUSE_PATIENCE } else { ARRIVAL_PATIENCE };
        let (start, mut moved_at, mut last, mut has_told) =
            (Instant::now(), Instant::now(), Vec::new(), false);
        let mut allowed = patience;
        loop {
            let (standings, checkpoints) = moment
                .holder
                .read(|target| Ok((Stored::<Standing>::all(target)?, Stored::<Checkpoint>::all(target)?)))?;
            for Stored { name, value, .. } in
                standings.into_iter().filter(|said| said.value.hold == moment.holder.id)
            {
                let name: GroupName = name.parse().map_err(Error::fatal)?;
                pending
                    .retain(|group| *group != name || ![stance, Stance::Unconcerned].contains(&value.stance));
                moment.arrived.extend((value.stance == stance).then_some((name, value.changes)));
            }
            for local in locals.iter().filter(|local| pending.contains(&local.replicat)).collect::<Vec<_>>() {
                if let Some(reason) = self.obstacle(local, stance)? {
                    pending.retain(|group| *group != local.replicat);
                    moment.behind.insert(local.replicat.clone(), reason);
                }
            }
            if pending.is_empty() {
                moment.behind.retain(|group, _| !moment.arrived.contains_key(group));
                return Ok(());
            }
            let own = checkpoints
                .iter()
                .filter(|checkpoint| pending.iter().any(|group| group.as_str() == checkpoint.name));
            let positions: Vec<Position> = own.map(|checkpoint| checkpoint.value.position).collect();
            if positions != last {
                (last, moved_at, allowed) = (positions, Instant::now(), patience);
            } else if moved_at.elapsed() > allowed {
                allowed += patience;
                if allowed > LONGEST_PATIENCE || !self.is_at_work(&pending, stance, tables, locals)? {
                    let reason = if stance == Stance::Paused { SILENT } else { UNFED };
                    moment.behind.extend(pending.drain(..).map(|group| (group, reason)));
                }
            }
            if start.elapsed() > patience * 2
                && !pending.is_empty()
                && !std::mem::replace(&mut has_told, true)
            {
                (self.tell)(&format!("Waiting for REPLICAT {} to catch up.", db::sql::list(&pending)));
            }
            std::thread::sleep(POLL_EVERY);
        }
    }

    /// What keeps a group of this home from ever taking the stance.
    fn obstacle(&self, local: &Local, stance: Stance) -> Result<Option<&'static str>> {
        Ok(match &local.extract {
            _ if !self.is_alive(&local.replicat)? => Some(STOPPED),
            Some(extract) if stance == Stance::Arrived && !self.is_alive(&extract.name)? => Some(UNFED),
            _ => None,
        })
    }

    /// A large transaction keeps the source's log, and then the target, busy with nothing to show for it.
    fn is_at_work(
        &self,
        pending: &[GroupName],
        stance: Stance,
        tables: &[TableName],
        locals: &[Local],
    ) -> Result<bool> {
        let mut locals = locals.iter().filter(|local| pending.contains(&local.replicat));
        if locals.any(|local| stance == Stance::Paused || local.extract.is_some())
            || !self.target.steward()?.writers(tables)?.is_empty()
        {
            return Ok(true);
        }
        for capture in self.captures.iter().filter(|_| stance == Stance::Arrived) {
            if self.source.steward()?.retained(capture)?.is_some_and(|retained| retained.is_read) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
