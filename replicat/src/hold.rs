//! Holding replicats at one source position, so that the target is exactly the source as it then was.
//!
//! Both ends speak through the target's state table, so they may be in different homes. The holder has
//! the replicats pause, takes a snapshot of the source, and lets them go on as far as its position. A
//! hold lasts only while it is renewed. The JSON of these types is a stored format.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use db::{Class, Error, Result, State, Target};
use home::lock;
use serde::{Deserialize, Serialize};
use trail::{Place, Position, Record, Uuid};

use crate::Shared;
use crate::batch::Message;
use crate::outbox::Outbox;
use crate::state::{Kind, Stored};

/// A hold that has not been renewed for this long has lost its holder.
pub const LEASE: Duration = Duration::from_secs(10);
/// How often a replicat that is at work looks for a hold, and how often one that waits does.
const LOOK_EVERY: Duration = Duration::from_millis(500);
pub const POLL_EVERY: Duration = Duration::from_millis(40);

/// A state table has one at most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub id: Uuid,
    /// The identity of the source. Replicats of other sources carry on.
    pub source: String,
    /// The groups that it is for. If there are none, it is for all.
    pub groups: Vec<String>,
    /// Without a position, they pause where they are.
    pub until: Option<Position>,
    /// Whether the holder may change the target, so that replicats must read its state afresh.
    pub mends: bool,
    /// The command that holds, for messages.
    pub holder: String,
}

impl Kind for Hold {
    const KIND: &'static str = "hold";
}

/// A replicat's answer. It is named after the group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub hold: Uuid,
    pub stance: Stance,
    /// How many changes it has applied since it started.
    pub changes: u64,
}

impl Kind for Standing {
    const KIND: &'static str = "standing";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stance {
    Unconcerned,
    Paused,
    /// It has applied every transaction up to the hold's position.
    Arrived,
}

/// The stored hold, with the record as it was read.
fn read(target: &mut dyn Target) -> Result<Option<(Hold, State)>> {
    let parse = |state: State| match serde_json::from_str(&state.value) {
        Ok(hold) => Ok((hold, state)),
        Err(error) => Err(Error::fatal(format!("the target's hold record is damaged: {error}"))
            .with_hint("delete it from the checkpoint table")),
    };
    target.states(Hold::KIND)?.pop().map(parse).transpose()
}

/// Follows a hold as it is renewed, and removes it once it is not.
pub struct Lease {
    seen: Option<State>,
    renewed_at: Instant,
}

impl Default for Lease {
    fn default() -> Self {
        Lease { seen: None, renewed_at: Instant::now() }
    }
}

impl Lease {
    /// The hold that is in force. Not for use inside a transaction.
    pub fn current(&mut self, target: &mut dyn Target) -> Result<Option<Hold>> {
        let Some((hold, state)) = read(target)? else { return Ok(None) };
        if self.seen.as_ref() != Some(&state) {
            *self = Lease { seen: Some(state), renewed_at: Instant::now() };
        } else if self.renewed_at.elapsed() > LEASE {
            target.begin()?;
            let has_lapsed = target.swap_state(&state)?;
            if has_lapsed {
                target.delete_state(Hold::KIND, &state.name)?;
            }
            return target.commit().map(|()| Some(hold).filter(|_| !has_lapsed));
        }
        Ok(Some(hold))
    }
}

/// The replicat's end, for one pass.
pub(crate) struct Watch {
    /// Whether there is a hold to heed.
    is_held: AtomicBool,
    seen: Mutex<Seen>,
}

struct Seen {
    hold: Option<Hold>,
    has_changed: bool,
    looked_at: Instant,
    /// The hold that it has said is none of its business.
    declined: Option<Uuid>,
}

impl Watch {
    /// Call it before the pass reads any other state.
    pub fn start(target: &mut dyn Target) -> Result<Watch> {
        let hold = read(target)?.map(|(hold, _)| hold);
        Ok(Watch {
            is_held: AtomicBool::new(hold.is_some()),
            seen: Mutex::new(Seen { hold, has_changed: false, looked_at: Instant::now(), declined: None }),
        })
    }

    /// The applier calls this between target transactions. A hold that has been seen stays until it is heeded.
    pub fn look(&self, target: &Mutex<Box<dyn Target>>) -> Result {
        if lock(&self.seen).looked_at.elapsed() < LOOK_EVERY {
            return Ok(());
        }
        let hold = read(&mut **lock(target))?.map(|(hold, _)| hold);
        let mut seen = lock(&self.seen);
        let hold = hold.filter(|hold| Some(hold.id) != seen.declined);
        seen.looked_at = Instant::now();
        match seen.hold {
            Some(_) => seen.has_changed = hold != seen.hold,
            None => seen.hold = hold,
        }
        self.is_held.store(seen.hold.is_some(), Ordering::Relaxed);
        Ok(())
    }

    /// The batcher calls this before it takes `next`, having batched all up to `applied`.
    #[inline]
    pub fn heed(
        &self,
        shared: &Shared,
        outbox: &mut Outbox,
        source: &str,
        applied: Option<Position>,
        next: Option<&(Record<'_>, Place)>,
    ) -> Result {
        if !self.is_held.load(Ordering::Relaxed) || outbox.has_sent_part {
            return Ok(());
        }
        let is_at = |until: Position| {
            applied >= Some(until)
                || matches!(next, Some((Record::Begin { position, .. }, _)) if *position > until)
        };
        let stance = |hold: &Hold| match hold.until {
            _ if !hold.concerns(shared.settings, source) => Some(Stance::Unconcerned),
            None => Some(Stance::Paused),
            Some(until) => is_at(until).then_some(Stance::Arrived),
        };
        let is_on_its_way = |seen: &Seen| !seen.has_changed && seen.hold.as_ref().and_then(stance).is_none();
        if is_on_its_way(&lock(&self.seen)) {
            return Ok(());
        }
        outbox.send_whole()?;
        outbox.tell(Message::Barrier)?;
        self.wait(shared, stance)
    }

    /// Answers, and returns when it may go on.
    fn wait(&self, shared: &Shared, stance: impl Fn(&Hold) -> Option<Stance>) -> Result {
        let (process, mut lease, mut answered) = (shared.process, Lease::default(), None);
        let mut hold = lock(&self.seen).hold.clone();
        let may_mend = |hold: &Hold| hold.mends && stance(hold) != Some(Stance::Unconcerned);
        let mut mender = hold.clone().filter(may_mend).map(|hold| (hold.id, hold.holder));
        while !process.stop.is_raised() {
            let target = &mut **lock(&shared.target);
            hold = lease.current(target)?;
            if let Some((_, holder)) = mender.take_if(|(id, _)| hold.as_ref().is_none_or(|now| now.id != *id))
            {
                return Err(Error::new(Class::Retry, format!("{holder} may have changed the target")));
            }
            let Some((now, stance)) = hold.as_ref().and_then(|now| Some((now, stance(now)?))) else { break };
            mender = may_mend(now).then(|| (now.id, now.holder.clone()));
            if answered.replace((now.id, stance)) != Some((now.id, stance)) {
                answer(target, shared, Standing { hold: now.id, stance, changes: process.rows.get() })?;
                process.set_activity(format!("held by {}", now.holder));
            }
            if stance == Stance::Unconcerned {
                lock(&self.seen).declined = hold.take().map(|hold| hold.id);
                break;
            }
            std::thread::sleep(POLL_EVERY);
        }
        process.set_activity("");
        let mut seen = lock(&self.seen);
        self.is_held.store(hold.is_some(), Ordering::Relaxed);
        (seen.hold, seen.has_changed) = (hold, false);
        if process.stop.is_raised() { Err(Error::stopped()) } else { Ok(()) }
    }
}

impl Hold {
    fn concerns(&self, settings: &params::Replicat, source: &str) -> bool {
        matches!(settings.input, params::Files::Trail { .. })
            && self.source == source
            && (self.groups.is_empty() || self.groups.iter().any(|group| group == settings.group.as_str()))
    }
}

fn answer(target: &mut dyn Target, shared: &Shared, standing: Standing) -> Result {
    let group = shared.settings.group.as_str();
    target.begin()?;
    Stored::<Standing>::delete(target, group)?;
    Stored::new(group.into(), standing).save(target)?;
    target.commit()
}
