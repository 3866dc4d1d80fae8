//! The holder's end of a [`replicat::hold`].

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use db::{Result, Target};
use home::lock;
use replicat::hold::{Hold, Lease, POLL_EVERY, Standing};
use replicat::state::Stored;
use trail::{Position, Uuid};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const NAME: &str = "stream";

/// Renews its hold until that is lifted, which it is at the latest when this is dropped.
pub struct Holder {
    pub(crate) id: Uuid,
    link: Arc<Mutex<Link>>,
    _alive: Sender<()>,
}

struct Link {
    target: Box<dyn Target>,
    /// `None` once it is lifted.
    hold: Option<Stored<Hold>>,
}

impl Link {
    /// Runs `work` in a transaction that begins by renewing the hold. That locks its record, so the hold
    /// cannot lapse however long the work takes.
    fn renewing<T>(&mut self, work: impl FnOnce(&mut dyn Target) -> Result<T>) -> Result<T> {
        let (target, mut hold) = (&mut *self.target, self.hold.clone().ok_or_else(db::Error::stopped)?);
        target.begin()?;
        let renewed = hold.save(target).map_err(|error| error.with_hint("run the command again"));
        let outcome = renewed.and_then(|()| work(target)).and_then(|value| target.commit().map(|()| value));
        match outcome {
            Ok(_) => self.hold = Some(hold),
            Err(_) => target.rollback()?,
        }
        outcome
    }

    fn lift(&mut self) -> Result {
        let lifted = self.renewing(|target| {
            for standing in Stored::<Standing>::all(target)? {
                Stored::<Standing>::delete(target, &standing.name)?;
            }
            Stored::<Hold>::delete(target, NAME)
        });
        self.hold = None;
        lifted
    }
}

impl Holder {
    /// Waits its turn if there is another hold.
    pub(crate) fn place(mut target: Box<dyn Target>, hold: Hold, tell: fn(&str)) -> Result<Holder> {
        let (id, mut lease, mut other) = (hold.id, Lease::default(), None);
        let mut hold = Stored::new(NAME.into(), hold);
        loop {
            if let Some(Hold { holder, .. }) = lease.current(&mut *target)? {
                if other.replace(holder.clone()).is_none() {
                    tell(&format!("Waiting for another {holder} to finish."));
                }
                std::thread::sleep(POLL_EVERY);
                continue;
            }
            target.begin()?;
            match hold.save(&mut *target) {
                Ok(()) => break target.commit()?,
                // Another may have come in between.
                Err(error) => {
                    target.rollback().and_then(|()| lease.current(&mut *target)?.map(drop).ok_or(error))?
                }
            }
        }
        let link = Arc::new(Mutex::new(Link { target, hold: Some(hold) }));
        let ((_alive, ended), renewed) = (channel(), Arc::clone(&link));
        // A hold that cannot be renewed lapses, which its holder learns when it next needs it.
        std::thread::spawn(move || {
            while ended.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                lock(&renewed).renewing(|_| Ok(())).ok();
            }
        });
        Ok(Holder { id, link, _alive })
    }

    /// Lets the replicats go on as far as a position, or has them pause.
    pub(crate) fn set_limit(&self, until: Option<Position>) -> Result {
        let mut link = lock(&self.link);
        link.hold.iter_mut().for_each(|hold| hold.value.until = until);
        link.renewing(|_| Ok(()))
    }

    /// Reads the target's state.
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Target) -> Result<T>) -> Result<T> {
        read(&mut *lock(&self.link).target)
    }

    /// Changes the target in one transaction, provided that the hold has never lapsed.
    pub fn write<T>(&self, work: impl FnOnce(&mut dyn Target) -> Result<T>) -> Result<T> {
        lock(&self.link).renewing(work)
    }

    /// Fails if the hold has lapsed meanwhile.
    pub fn lift(&self) -> Result {
        lock(&self.link).lift()
    }
}

impl Drop for Holder {
    /// Another error is on its way to the user, and a hold that stays lapses by itself.
    fn drop(&mut self) {
        lock(&self.link).lift().ok();
    }
}
