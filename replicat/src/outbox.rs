//! The batch that is being filled, and the lookups and counters that depend on what it holds.
//!
//! A lookup sees every change before it. So one that may read a table with changes on their way has
//! them applied first, and cached answers last only until such a change, or for a second.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use db::{Error, Result, Target};
use home::lock;
use mapping::{Cache, Failure, Found, Query, Services};
use trail::Value;

use crate::Shared;
use crate::batch::{Batch, Commit, Counters, Message};
use crate::changes::Op;
use crate::lane::{Lane, Order};
use crate::plan::plan;

pub struct Outbox<'a> {
    shared: &'a Shared<'a>,
    sender: Sender<Message>,
    pub batch: Batch,
    /// The transaction being read, unless it is to be passed over.
    pub open: Option<Commit>,
    pub has_sent_part: bool,
    cache: Cache,
    /// The bare names of the target's tables, in lower case. Any other name in a query may be a view.
    tables: HashSet<String>,
    /// The lanes that batches have taken since the cache was cleared.
    sent: Vec<Arc<Lane>>,
    cleared_at: Instant,
    counters: Counters,
    /// What they were at the last commit, if any has moved since.
    committed_counters: Option<Counters>,
}

const BATCH_BYTES: usize = 8 << 20;
/// Others write to the target too.
const CACHE_LIFE: Duration = Duration::from_secs(1);

impl<'a> Outbox<'a> {
    pub fn new(shared: &'a Shared<'a>, sender: Sender<Message>, counters: Counters) -> Result<Self> {
        let has_lookups = shared.settings.maps.iter().any(|map| !map.mapping.lookups.is_empty());
        let tables = if has_lookups { lock(&shared.target).tables()? } else { Vec::new() };
        let tables = tables.iter().map(|name| name.table.to_lowercase()).chain(["dual".into()]).collect();
        Ok(Outbox {
            shared,
            sender,
            batch: Batch::default(),
            open: None,
            has_sent_part: false,
            cache: Cache::default(),
            tables,
            sent: Vec::new(),
            cleared_at: Instant::now(),
            counters,
            committed_counters: None,
        })
    }

    pub fn tell(&self, message: Message) -> Result {
        self.sender.send(message).map_err(|_| Error::stopped())
    }

    /// Returns once all that has been sent is applied.
    pub fn wait(&self) -> Result {
        self.tell(Message::Barrier)
    }

    /// Has all that has been read applied, and gives the target in the open transaction.
    pub fn target(&mut self) -> Result<MutexGuard<'a, Box<dyn Target>>> {
        self.send_whole()?;
        self.send_part()?;
        self.forget_answers();
        self.wait().map(|()| lock(&self.shared.target))
    }

    /// Whether the open transaction may have changed a row.
    pub fn has_open_rows(&self) -> bool {
        self.has_sent_part
            || self.batch.changes.list.len() > self.batch.commits.last().map_or(0, |last| last.changes)
    }

    #[inline]
    pub fn send_if_full(&mut self) -> Result {
        match self.batch.changes.bytes() {
            ..BATCH_BYTES => Ok(()),
            _ if self.batch.commits.is_empty() => self.send_part(),
            _ => self.send_whole(),
        }
    }

    pub fn forget_answers(&mut self) {
        self.cache.clear();
        self.sent.clear();
        self.cleared_at = Instant::now();
    }

    #[inline]
    pub fn commit_counters(&mut self) {
        if self.committed_counters.take().is_some() {
            self.batch.counters.push((self.batch.changes.list.len(), self.counters.clone()));
        }
    }

    /// Drops the open transaction.
    pub fn roll_back(&mut self) -> Result {
        self.open = None;
        self.batch.changes.list.truncate(self.batch.commits.last().map_or(0, |commit| commit.changes));
        self.counters = self.committed_counters.take().unwrap_or_else(|| std::mem::take(&mut self.counters));
        self.forget_answers();
        if std::mem::take(&mut self.has_sent_part) { self.tell(Message::Rollback) } else { Ok(()) }
    }

    /// Sends the whole transactions, and keeps what has been read of the next.
    pub fn send_whole(&mut self) -> Result {
        let Some(last) = self.batch.commits.last() else { return Ok(()) };
        let changes = self.batch.changes.split_off(last.changes);
        let batch = std::mem::replace(&mut self.batch, Batch { changes, ..Batch::default() });
        self.has_sent_part = false;
        self.send(batch)
    }

    /// Sends what has been read of the open transaction. There must be no whole one before it.
    pub fn send_part(&mut self) -> Result {
        let changes = std::mem::take(&mut self.batch.changes);
        self.has_sent_part = true;
        self.send(Batch { changes, open: self.open.unwrap_or_default(), ..Batch::default() })
    }

    fn send(&mut self, mut batch: Batch) -> Result {
        let changes = &batch.changes;
        let step = |range: Range<usize>| {
            let list = &changes.list[range.clone()];
            let needs_target =
                list[0].op == Op::Truncate || list.iter().any(|change| changes.lane(change).resolves());
            (range, (!needs_target).then(|| plan(changes, list, Order::Free)))
        };
        batch.steps = changes.stretches().into_iter().map(step).collect();
        if self.cache.is_empty() || self.cleared_at.elapsed() > CACHE_LIFE {
            self.forget_answers();
        } else {
            self.sent.extend(changes.lanes.iter().cloned());
        }
        self.tell(Message::Batch(Box::new(batch)))
    }

    fn could_change(&self, query: &Query, lane: &Lane) -> bool {
        let is_read = |name: &String| *name == lane.bare_name || !self.tables.contains(name);
        lane.order == Order::Total || query.tables.as_ref().is_none_or(|names| names.iter().any(is_read))
    }

    fn answer(&mut self, query: &Query, values: &[Value<'_>]) -> Result<Option<Arc<Found>>> {
        let is_affected = |lanes: &[Arc<Lane>]| lanes.iter().any(|lane| self.could_change(query, lane));
        let (is_waiting, is_stale) = (is_affected(&self.batch.changes.lanes), is_affected(&self.sent));
        if is_waiting {
            self.send_whole()?;
            if !self.batch.changes.list.is_empty() {
                self.send_part()?;
            }
        }
        if is_waiting || is_stale {
            self.forget_answers();
        }
        self.cache.answer(query, values, || {
            self.sender.send(Message::Barrier).map_err(|_| Error::stopped())?;
            db::look_up(&mut **lock(&self.shared.target), query, values)
        })
    }
}

impl Services for Outbox<'_> {
    fn look_up(&mut self, query: &Query, values: &[Value<'_>]) -> Result<Option<Arc<Found>>, Failure> {
        Ok(self.answer(query, values)?)
    }

    fn next_number(&mut self, counter: &str) -> i64 {
        self.committed_counters.get_or_insert_with(|| self.counters.clone());
        let number = match self.counters.get_mut(counter) {
            Some(number) => number,
            None => self.counters.entry(counter.into()).or_default(),
        };
        *number += 1;
        *number
    }
}
