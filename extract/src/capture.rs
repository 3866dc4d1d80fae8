//! The loop that follows a log or a trail.
//!
//! The output is the only checkpoint: a start resumes after its last whole transaction. The feed is
//! acknowledged only after the output is synced. A transaction with no rows records progress, which
//! lets a source with nothing for us forget its log.

use std::time::{Duration, Instant};

use db::{Class, Error, RecordSink, Result};
use home::{Mark, Process, counted, since};
use trail::{Cause, Event, LastCommit, Position};

use crate::recorder::Recorder;

const SYNC_EVERY: Duration = Duration::from_secs(1);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Where changes come from. `poll` and `passed` are those of [`db::Capture`].
pub trait Feed: Send {
    fn poll(&mut self, sink: RecordSink<'_>) -> Result;

    /// Says what it has to of the last poll.
    fn report(&mut self, process: &Process);

    fn passed(&self) -> Option<(Position, Vec<u8>)>;

    /// Notes how far its changes reach at this moment.
    fn set_goal(&mut self) -> Result;

    /// Whether they have all been emitted.
    fn has_met_goal(&self) -> bool;

    /// Whether it has something to write that a replicat should find when it starts.
    fn is_pressed(&self) -> bool;

    /// Takes a commit that is durable in the output, and says where that leaves the feed.
    fn acknowledge(&mut self, commit: &LastCommit) -> Result<Mark>;

    fn close(self: Box<Self>) -> Result;
}

pub struct Capturer {
    feed: Box<dyn Feed>,
    recorder: Recorder,
    acknowledged: Position,
    ends_when_caught_up: bool,
}

impl Capturer {
    /// `records_start` has the output say at once where the feed begins.
    pub fn start(
        feed: Box<dyn Feed>,
        recorder: Recorder,
        records_start: bool,
        settings: &params::Extract,
        process: &Process,
    ) -> Result<Capturer> {
        let mut capturer = Capturer {
            feed,
            recorder,
            acknowledged: Position::NONE,
            ends_when_caught_up: settings.end_at_runtime,
        };
        if records_start {
            capturer.recorder.record_progress(capturer.feed.passed())?;
        }
        process.note(|progress| progress.read = None);
        capturer.make_durable(process)?;
        while capturer.feed.is_pressed() && !process.stop.is_raised() {
            capturer.poll(process).and_then(|()| capturer.make_durable(process))?;
        }
        Ok(capturer)
    }

    pub fn position(&self) -> Position {
        self.acknowledged
    }

    pub fn run(mut self, process: &Process) -> Result {
        match self.follow(process) {
            Err(error) if error.class() != Class::Stopped => return Err(error),
            _ => self.make_durable(process)?,
        }
        process.report.info(&format!(
            "captured {}, up to position {}",
            counted(self.recorder.rows, "change"),
            self.acknowledged
        ));
        self.feed.close()
    }

    fn follow(&mut self, process: &Process) -> Result {
        let (mut request, mut last_sync, mut last_progress) = (None, Instant::now(), Instant::now());
        let mut answered = process.progress().caught_up;
        while !process.stop.is_raised() {
            if request.is_none() && (self.ends_when_caught_up || process.catch_ups.get() > answered) {
                request = Some(process.catch_ups.get());
                self.feed.set_goal()?;
            }
            self.poll(process)?;
            let met = request.take_if(|_| self.feed.has_met_goal());
            if met.is_some() || last_progress.elapsed() >= PROGRESS_EVERY {
                self.recorder.record_progress(self.feed.passed())?;
                last_progress = Instant::now();
            }
            self.recorder.output.flush()?;
            if met.is_some() && self.ends_when_caught_up {
                break;
            }
            if met.is_some() || last_sync.elapsed() >= SYNC_EVERY {
                self.make_durable(process)?;
                last_sync = Instant::now();
            }
            if let Some(request) = met {
                answered = request;
                process.note(|progress| (progress.caught_up, progress.behind_since) = (request, None));
            }
        }
        Ok(())
    }

    fn poll(&mut self, process: &Process) -> Result {
        let (rows, recorder) = (self.recorder.rows, &mut self.recorder);
        recorder.mapper.lookups.cache.clear();
        self.feed.poll(&mut |record| {
            if process.stop.is_raised() { Err(Error::stopped()) } else { recorder.record(record) }
        })?;
        self.feed.report(process);
        for notice in recorder.notices.drain(..) {
            match notice.event {
                Event::Dropped { .. } | Event::Suspended { cause: Cause::Unlogged(_) }
                    if recorder.is_text =>
                {
                    process.report.warning(&notice.to_string())
                }
                _ => process.report.info(&notice.to_string()),
            }
        }
        let behind_since = recorder.time.filter(|_| recorder.rows > rows);
        process.rows.add(recorder.rows - rows);
        process.note(|progress| {
            progress.lag_micros = behind_since.map_or(0, |time| since(time).as_micros() as u64);
            progress.behind_since = behind_since;
        });
        if !recorder.is_in_transaction() && process.roll_over.take() {
            recorder.output.roll_over()?;
            let place = recorder.output.sync()?;
            process.note(|progress| progress.written = Some(place));
        }
        Ok(())
    }

    fn make_durable(&mut self, process: &Process) -> Result {
        if let Some(commit) =
            self.recorder.last_commit.clone().filter(|commit| commit.position > self.acknowledged)
        {
            let place = self.recorder.output.sync()?;
            let mark = Mark { time: self.recorder.time, ..self.feed.acknowledge(&commit)? };
            self.acknowledged = commit.position;
            self.recorder.hand_in_counts(&mut home::lock(&process.stats));
            process.note(|progress| (progress.read, progress.written) = (Some(mark), Some(place)));
        }
        Ok(())
    }
}
