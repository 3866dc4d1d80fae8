//! What the batcher sends to the applier.

use std::collections::BTreeMap;
use std::ops::Range;

use trail::{Place, Position};

use crate::changes::Changes;
use crate::plan::Plan;
use crate::state::{Load, Stored};

/// The last number that each counter has given.
pub type Counters = BTreeMap<String, i64>;

/// The end of a source transaction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Commit {
    /// How many of the batch's changes lie before it.
    pub changes: usize,
    pub position: Position,
    pub time: i64,
    pub place: Place,
    /// Whether it is behind the checkpoint, and read again for the tables that were absent.
    pub is_replayed: bool,
}

#[derive(Default)]
pub struct Batch {
    pub changes: Changes,
    /// Each of [`Changes::stretches`], with its plan if that needs nothing from the target.
    pub steps: Vec<(Range<usize>, Option<Plan>)>,
    /// The target commits after the last. There are none in a part that is not a transaction's last.
    pub commits: Vec<Commit>,
    /// The transaction that such a part belongs to.
    pub open: Commit,
    /// The loads that its commit completes.
    pub loads: Vec<Stored<Load>>,
    /// The counters after each transaction that moved one, with that commit's `changes`.
    pub counters: Vec<(usize, Counters)>,
}

pub enum Message {
    Batch(Box<Batch>),
    /// The parts sent since the last commit are void.
    Rollback,
    /// What came before meets this request to catch up.
    CaughtUp(u64),
    /// The channel holds nothing, so once this is taken, all that came before has been applied.
    Barrier,
}
