//! The real extract, pump and replicat, between a model of a source and a SQLite target, on a failing disk.
//!
//! A seed decides everything. Each run of a process gets a plan that says what befalls it at which of its
//! steps, a step being a call to the disk or the source. One thing that can is that another process runs
//! meanwhile, with a plan of its own; another, that a writer is suspended until its next turn. Only one
//! process runs at a time, so their steps interleave in any order, and in the same one for a seed.
//!
//! No process may fail without a cause, every commit must leave the target as the source once was, and when
//! the faults stop the two must be equal.

mod disk;
mod source;
mod target;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::JoinHandle;

use db::{Class, Error};
use fastrand::Rng;
use home::{Process, lock};
use params::Files;
use trail::{Disk, Location};

use super::memory::Memory;
use super::{extract_settings, process_in, replicat_settings, seeds};

const TURNS: usize = 30;
const SHARES: usize = 4;
/// The directories of the two trails, which lose power apart.
const SITES: [&str; 2] = ["near", "far"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Actor {
    Extract,
    Pump,
    Replicat,
}

/// What waits for the next call that it can spoil.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    FullDisk,
    FailedSync,
    /// A new file gets its name, and the directory is not synced.
    HalfPublished,
    LostSource,
    LostCommit,
    LostReply,
}

#[derive(Debug)]
enum Event {
    Kill,
    Stop,
    PowerLoss(&'static str),
    Trouble(Trouble),
    Meanwhile(Actor, Plan),
    Suspend,
}

/// Events, each with the number of steps before it.
type Plan = Vec<(usize, Event)>;

struct World {
    root: PathBuf,
    actors: Vec<Actor>,
    extract: params::Extract,
    pump: params::Extract,
    replicat: params::Replicat,
    platter: Mutex<disk::Platter>,
    log: Mutex<source::Log>,
    target: Memory,
    /// Each ends every process that is running.
    power_losses: AtomicU64,
    faults: AtomicU64,
    suspended: Mutex<[Option<Thread>; 3]>,
}

/// A process as its scheduler holds it.
struct Thread {
    handle: JoinHandle<()>,
    resume: Sender<Plan>,
    /// Closes when it ends.
    suspensions: Receiver<()>,
}

/// One run of a process.
struct Life {
    world: Arc<World>,
    process: OnceLock<Weak<Process>>,
    born: u64,
    /// Whether it tries again by itself, which takes real time. Otherwise a failure ends it.
    retries: bool,
    is_killed: AtomicBool,
    has_cause_to_fail: AtomicBool,
    fate: Mutex<(Rng, Plan)>,
    troubles: Mutex<Vec<Trouble>>,
    /// The other ends of its [`Thread`]'s channels.
    scheduler: Mutex<Option<(Sender<()>, Receiver<Plan>)>>,
}

impl Life {
    fn process(&self) -> Arc<Process> {
        self.process.get().unwrap().upgrade().unwrap()
    }

    fn draw(&self, most: usize) -> usize {
        lock(&self.fate).0.usize(..=most)
    }

    fn give_cause(&self) {
        self.has_cause_to_fail.store(true, SeqCst);
        self.world.faults.fetch_add(1, SeqCst);
        if !self.retries {
            self.process().stop.raise();
        }
    }

    fn meets(&self, trouble: Trouble) -> bool {
        let is_due = lock(&self.troubles).pop_if(|next| *next == trouble).is_some();
        if is_due {
            self.give_cause();
        }
        is_due
    }

    fn is_dead(&self) -> bool {
        self.is_killed.load(SeqCst) || self.world.power_losses.load(SeqCst) > self.born
    }

    fn step(self: &Arc<Self>) -> io::Result<()> {
        let due = {
            let (rng, plan) = &mut *lock(&self.fate);
            let due = plan.pop_if(|(steps, _)| *steps == 0).map(|(_, event)| (event, rng.fork()));
            plan.last_mut().into_iter().for_each(|(steps, _)| *steps = steps.saturating_sub(1));
            due
        };
        match due.filter(|_| !self.is_dead()) {
            Some((Event::Kill, _)) => self.is_killed.store(true, SeqCst),
            Some((Event::Stop, _)) => self.process().stop.raise(),
            Some((Event::PowerLoss(site), mut rng)) => self.world.lose_power(site, &mut rng),
            Some((Event::Trouble(trouble), _)) => lock(&self.troubles).push(trouble),
            Some((Event::Meanwhile(actor, plan), rng)) => self.world.run(actor, plan, rng),
            Some((Event::Suspend, _)) => self.suspend(),
            None => {}
        }
        if self.is_dead() {
            self.give_cause();
            return Err(io::Error::other("the process is dead"));
        }
        Ok(())
    }

    fn suspend(&self) {
        let scheduler = lock(&self.scheduler);
        let (suspension, resumption) = scheduler.as_ref().unwrap();
        suspension.send(()).unwrap();
        let plan = resumption.recv().unwrap();
        lock(&self.fate).1 = plan;
    }

    /// A step that is a call to the source.
    fn call(self: &Arc<Self>) -> db::Result {
        self.step().map_err(|error| Error::fatal(error.to_string()))?;
        if self.meets(Trouble::LostSource) {
            Err(Error::new(Class::Retry, "the source is lost"))
        } else {
            Ok(())
        }
    }
}

impl World {
    fn new(root: PathBuf, rng: &mut Rng) -> World {
        let mut extract = extract_settings("EXTRACT ea\nSOURCEDB model\nEXTTRAIL near/ea\nTABLE model.*;");
        let mut pump = extract_settings(
            "EXTRACT pa\nEXTTRAILSOURCE near/ea\nEXTTRAIL far/pa\nEND RUNTIME\nTABLE model.*;",
        );
        for output in [&mut extract.output, &mut pump.output].into_iter().filter(|_| rng.u8(..4) == 0) {
            // Every frame gets a file of its own.
            output.files = Files::Trail { prefix: output.files.path().into(), megabytes: Some(0) };
        }
        let (has_pump, grouping) = (rng.bool(), ["", "GROUPTRANSOPS 1", "GROUPTRANSOPS 9"][rng.usize(..3)]);
        let trail = if has_pump { "far/pa" } else { "near/ea" };
        let replicat = replicat_settings(&format!(
            "REPLICAT ra\nTARGETDB model\nEXTTRAIL {trail}\nEND RUNTIME\n{grouping}\nMAP model.*, TARGET main.*;"
        ));
        let actors = [Some(Actor::Extract), has_pump.then_some(Actor::Pump), Some(Actor::Replicat)];
        World {
            root,
            actors: actors.into_iter().flatten().collect(),
            extract,
            pump,
            replicat,
            platter: Mutex::default(),
            log: Mutex::default(),
            target: target::create(),
            power_losses: 0.into(),
            faults: 0.into(),
            suspended: Mutex::default(),
        }
    }

    /// `busy` are running, and the last of them is the one that the plan is for.
    fn plan(&self, busy: &[Actor], rng: &mut Rng) -> Plan {
        let (actor, idle): (_, Vec<_>) =
            (busy[busy.len() - 1], self.actors.iter().filter(|actor| !busy.contains(actor)).collect());
        // The applier's thread races with the one that takes the steps, so its troubles come alone.
        if actor == Actor::Replicat && rng.u8(..3) == 0 {
            return vec![(0, Event::Trouble([Trouble::LostCommit, Trouble::LostReply][rng.usize(..2)]))];
        }
        // In step with a writer.
        if let Some(&&writer) =
            rng.choice(&idle).filter(|idle| ***idle != Actor::Replicat && rng.u8(..5) == 0)
        {
            let turn =
                |_| (rng.usize(..3), Event::Meanwhile(writer, vec![(rng.usize(..12), Event::Suspend)]));
            return (0..30).map(turn).collect();
        }
        let event = |rng: &mut Rng| match (rng.u8(..21), rng.choice(&idle)) {
            (18.., _) => Event::Trouble(Trouble::HalfPublished),
            (14.., _) if actor != Actor::Replicat => Event::Suspend,
            (0..6, Some(&&other)) => Event::Meanwhile(other, self.plan(&[busy, &[other]].concat(), rng)),
            (6, _) => Event::Stop,
            (7, _) => Event::Trouble(Trouble::FullDisk),
            (8, _) => Event::Trouble(Trouble::FailedSync),
            (9, _) => Event::Trouble(Trouble::LostSource),
            (10 | 11, _) => Event::PowerLoss(SITES[rng.usize(..2)]),
            _ => Event::Kill,
        };
        (0..rng.usize(..4)).map(|_| (rng.usize(..25) * rng.usize(..3).min(1), event(rng))).collect()
    }

    fn lose_power(&self, site: &str, rng: &mut Rng) {
        self.power_losses.fetch_add(1, SeqCst);
        lock(&self.platter).lose_power(&self.root.join(site), rng);
    }

    fn life(self: &Arc<Self>, plan: Plan, mut rng: Rng) -> (Arc<Life>, Arc<Process>) {
        let life = Arc::new(Life {
            world: Arc::clone(self),
            process: OnceLock::new(),
            born: self.power_losses.load(SeqCst),
            retries: rng.u8(..100) == 0,
            is_killed: false.into(),
            has_cause_to_fail: false.into(),
            fate: Mutex::new((rng, plan)),
            troubles: Mutex::default(),
            scheduler: Mutex::default(),
        });
        let mut home = home::Home::new(&self.root);
        home.disk = Arc::new(disk::View(Arc::clone(&life)));
        let process = Arc::new(process_in(home));
        life.process.set(Arc::downgrade(&process)).unwrap();
        (life, process)
    }

    fn trail_of(&self, actor: Actor) -> Location {
        Location::Trail(self.root.join(if actor == Actor::Pump {
            "near/ea".as_ref()
        } else {
            self.replicat.input.path()
        }))
    }

    fn files_of(self: &Arc<Self>, reader: Actor) -> (Vec<u64>, Arc<dyn Disk>) {
        let disk = Arc::clone(&self.life(Plan::new(), Rng::with_seed(0)).1.home.disk);
        (self.trail_of(reader).sequences(&*disk).unwrap(), disk)
    }

    /// Resumes or starts a process, and returns when it is suspended or has ended.
    fn run(self: &Arc<Self>, actor: Actor, plan: Plan, rng: Rng) {
        let suspended = lock(&self.suspended)[actor as usize].take();
        let thread = match suspended {
            Some(thread) => thread.resume.send(plan).map(|()| thread).unwrap(),
            // END RUNTIME does not wait for a trail.
            None if actor != Actor::Extract && self.files_of(actor).0.is_empty() => return,
            None => {
                let ((life, process), (resume, resumption), (suspension, suspensions)) =
                    (self.life(plan, rng), channel(), channel());
                *lock(&life.scheduler) = Some((suspension, resumption));
                let handle = std::thread::spawn(move || life.world.live(actor, &life, &process));
                Thread { handle, resume, suspensions }
            }
        };
        match thread.suspensions.recv() {
            Ok(()) => lock(&self.suspended)[actor as usize] = Some(thread),
            Err(_) => thread.handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        }
    }

    fn live(&self, actor: Actor, life: &Arc<Life>, process: &Process) {
        let (mut database, reader, committer) = (self.target.clone(), Arc::clone(life), Arc::clone(life));
        database.source = Arc::new(move || Box::new(source::Session(Arc::clone(&reader))));
        database.commit = Arc::new(move |target| target::commit(&committer, target));
        let outcome = match actor {
            Actor::Extract => extract::run(&self.extract, &|_| Ok(Arc::new(database.clone())), process),
            Actor::Pump => extract::run(&self.pump, &|_| unreachable!(), process),
            Actor::Replicat => replicat::run(&self.replicat, &database, process),
        };
        if let Err(error) = outcome {
            let is_excused = match error.class() {
                Class::Fatal => life.is_dead(),
                Class::Retry => life.has_cause_to_fail.load(SeqCst),
                class => class == Class::Stopped,
            };
            assert!(is_excused, "{actor:?} stopped: {error}");
        }
    }

    /// Removes the files before the one that the replicat's checkpoint names, as the manager would.
    fn purge(self: &Arc<Self>) {
        let Some(checkpoint) = target::checkpoint(&mut **self.target.inner()) else { return };
        let ((files, disk), trail) = (self.files_of(Actor::Replicat), self.trail_of(Actor::Replicat));
        let marked = trail.durable_mark(&*disk).unwrap().map_or(u64::MAX, |mark| mark.sequence);
        let spent = files.into_iter().filter(|&file| file < checkpoint.place.sequence.min(marked));
        spent.for_each(|file| disk.remove(&trail.file(file)).unwrap());
    }
}

/// Returns how many faults struck.
fn simulate(seed: u64, root: PathBuf, ignores_syncs: bool) -> u64 {
    let rng = &mut Rng::with_seed(seed);
    let world = Arc::new(World::new(root, rng));
    lock(&world.platter).ignores_syncs = ignores_syncs;
    let large_turn = rng.usize(..40 * TURNS);
    for turn in 0..TURNS {
        if lock(&world.log).is_captured {
            (0..rng.usize(..4))
                .for_each(|number| lock(&world.log).commit(rng, turn == large_turn && number == 0));
        }
        let actor = world.actors[rng.usize(..world.actors.len())];
        world.run(actor, world.plan(&[actor], rng), rng.fork());
        match rng.u8(..12) {
            0 | 1 => world.lose_power(SITES[rng.usize(..2)], rng),
            2 => world.purge(),
            _ => {}
        }
    }
    // The first turn may only end a process that has died.
    for _ in 0..2 {
        world.actors.iter().for_each(|&actor| world.run(actor, Plan::new(), rng.fork()));
    }
    lock(&world.log).commit(rng, false);
    world.actors.iter().for_each(|&actor| world.run(actor, Plan::new(), rng.fork()));
    let state = target::state(&mut **world.target.inner());
    assert_eq!(state, lock(&world.log).state(), "the target, once the faults have stopped");
    world.faults.load(SeqCst)
}

#[test]
fn the_target_equals_the_source_once_the_faults_stop() {
    let (root, seeds) = (tempfile::tempdir().unwrap(), seeds(300));
    let run = |seed| {
        catch_unwind(AssertUnwindSafe(|| simulate(seed, root.path().into(), false)))
            .unwrap_or_else(|_| panic!("the simulation failed; SEED={seed} repeats it"))
    };
    let share = |first| seeds.clone().skip(first).step_by(SHARES).map(run).sum::<u64>();
    // A simulation spends most of its time waiting for its own threads.
    let faults: u64 = std::thread::scope(|scope| {
        let shares: Vec<_> = (0..SHARES).map(|first| scope.spawn(move || share(first))).collect();
        shares.into_iter().map(|share| share.join().unwrap()).sum()
    });
    println!("{} seeds, {faults} faults", seeds.end - seeds.start);
    assert!(faults >= seeds.end - seeds.start);
}

#[test]
fn the_simulator_catches_an_acknowledgement_of_what_is_not_synced() {
    let root = tempfile::tempdir().unwrap();
    assert!(
        (0..20)
            .any(|seed| catch_unwind(AssertUnwindSafe(|| simulate(seed, root.path().into(), true))).is_err())
    );
}
