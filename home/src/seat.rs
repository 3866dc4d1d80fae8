//! A process's place in its home: the lock that shuts out a second copy, the status that it keeps up to
//! date, and the socket on which it answers.

use std::fs::{File, TryLockError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use params::GroupName;
use trail::calendar::now_micros;

use crate::control::{self, Reply, Request};
use crate::files::{overwrite, store_somehow};
use crate::{
    Ending, Error, Home, Input, Level, Process, Progress, Result, Status, append_private, fetch, lock, since,
};

/// Those who only look hold the lock for an instant, and so does a process that has just ended.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const PUBLISH_EVERY: Duration = Duration::from_secs(1);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);

/// The right to run a group, or to change its record. The system takes it back when its holder dies.
pub struct Lock(File);

impl Lock {
    pub fn take(home: &Home, name: &GroupName) -> Result<Lock> {
        let path = home.group_file("dirpcs", name, "lock");
        let (file, start) = (append_private(&path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                Err(TryLockError::WouldBlock) => return Err(Error::Running(name.clone())),
                Err(TryLockError::Error(error)) => return Err(Error::at(&path)(error)),
            }
        }
        overwrite(&path, &std::process::id().to_string())?;
        Ok(Lock(file))
    }
}

impl Drop for Lock {
    /// A child that is being spawned shares the file for a moment, so closing it would not do.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

pub struct Seat {
    board: Arc<Board>,
    process: Option<Arc<Process>>,
    _lock: Lock,
}

struct Board {
    home: Home,
    name: GroupName,
    status: Mutex<Status>,
}

impl Board {
    /// An ending is the last word.
    fn publish(&self, change: impl FnOnce(&mut Status)) -> Result {
        let mut status = lock(&self.status);
        let before = status.clone();
        change(&mut status);
        if before.ending.is_some() || (*status == before && since(status.updated) < HEARTBEAT_EVERY) {
            return Ok(());
        }
        status.updated = now_micros();
        store_somehow(&self.home.group_file("dirchk", &self.name, "sts"), &*status)
    }

    /// A status that is out of date errs on the safe side, so a failure here stops nothing.
    fn publish_progress(&self, process: &Process) {
        self.publish(|status| status.progress = process.progress()).ok();
        process.report.catch_up();
        self.home.catch_up_log();
    }
}

impl Seat {
    /// The group shows as STARTING from here on, at the places where it last was.
    pub fn take(home: &Home, name: &GroupName) -> Result<Seat> {
        let lock = Lock::take(home, name)?;
        if let Err(error @ Error::Damaged { .. }) = fetch::<Status>(&home.group_file("dirchk", name, "sts")) {
            home.log(Level::Warning, &name.to_string(), &format!("{error}, and is written afresh"));
        }
        let Status { input, progress, .. } = home.observe(name)?.status.unwrap_or_default();
        let progress = Progress { read: progress.read, written: progress.written, ..Progress::default() };
        let status = Status {
            pid: std::process::id(),
            started: now_micros(),
            updated: 0,
            input,
            progress,
            ending: None,
        };
        let board = Board { home: home.clone(), name: name.clone(), status: Mutex::new(status) };
        board.publish(|_| {})?;
        home.log(Level::Info, &name.to_string(), &format!("started as process {}", std::process::id()));
        Ok(Seat { board: Arc::new(board), process: None, _lock: lock })
    }

    /// Where it last was holds only for the same input.
    pub fn reads(&self, input: Input) {
        let mut status = lock(&self.board.status);
        if status.input.replace(input.clone()) != Some(input) {
            status.progress = Progress::default();
        }
    }

    /// Publishes the process's progress and answers requests, until the seat is left. `first` may answer
    /// in the place of the usual reply.
    pub fn serve(
        &mut self,
        process: &Arc<Process>,
        first: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Result {
        let last = lock(&self.board.status).progress.clone();
        process.note(|progress| *progress = last);
        self.process = Some(Arc::clone(process));
        let (board, asked) = (Arc::clone(&self.board), Arc::clone(process));
        control::listen(&self.board.home, &self.board.name, Arc::clone(process), move |request| {
            let reply = first(&request).unwrap_or_else(|| control::answer(&asked, request));
            board.publish_progress(&asked);
            reply
        })?;
        let (board, process) = (Arc::clone(&self.board), Arc::clone(process));
        std::thread::spawn(move || {
            let mut seen = Progress::default();
            while !seen.has_ended {
                seen = process.wait(PUBLISH_EVERY, |now| now.has_started != seen.has_started);
                board.publish_progress(&process);
            }
        });
        Ok(())
    }

    pub fn leave(self, ending: Ending) -> Result {
        let Board { home, name, .. } = &*self.board;
        match &ending {
            Ending::Abended(reason) => {
                home.log(Level::Error, &name.to_string(), &format!("abended: {reason}"))
            }
            Ending::Finished => home.log(Level::Info, &name.to_string(), "finished"),
            Ending::Stopped | Ending::Killed => home.log(Level::Info, &name.to_string(), "stopped"),
        }
        let counted = self.process.as_ref().map_or(Ok(()), |process| lock(&process.stats).save(home, name));
        // Counts are not worth turning a clean end into a failure.
        let counted = counted.or_else(|error| match error.is_disk_full() {
            true => {
                home.log(Level::Warning, &name.to_string(), &format!("its counts are lost: {error}"));
                Ok(())
            }
            false => Err(error),
        });
        let published = self.board.publish(|status| {
            self.process.iter().for_each(|process| status.progress = process.progress());
            status.progress.lag_micros = status.progress.lag().as_micros() as u64;
            (status.progress.behind_since, status.ending) = (None, Some(ending));
        });
        published.and(counted)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some(process) = &self.process {
            process.note(|progress| progress.has_ended = true);
            control::close(&self.board.home, &self.board.name);
        }
    }
}

impl Home {
    /// Ends a process at once. That is as safe as a crash.
    pub fn kill(&self, name: &GroupName) -> Result {
        let (path, before) = (self.group_file("dirpcs", name, "lock"), self.observe(name)?);
        let pid = before.is_alive().then(|| crate::read_text(&path)).transpose()?;
        let pid = pid.and_then(|pid| rustix::process::Pid::from_raw(pid.parse().ok()?));
        let pid = pid.ok_or_else(|| Error::NotRunning(name.clone()))?;
        rustix::process::kill_process(pid, rustix::process::Signal::KILL)
            .map_err(|error| Error::at(&path)(error.into()))?;
        let start = Instant::now();
        while self.observe(name)?.is_alive() && start.elapsed() < control::PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _lock = Lock::take(self, name)?;
        let status =
            Status { ending: Some(Ending::Killed), ..self.observe(name)?.status.unwrap_or_default() };
        self.log(Level::Warning, &name.to_string(), "killed");
        store_somehow(&self.group_file("dirchk", name, "sts"), &status)
    }
}
