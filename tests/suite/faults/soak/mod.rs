//! Three copies of a bank on real servers, under one to three faults at a time.
//!
//! A reader of each copy always finds the money conserved. After each round every copy must catch up, and
//! no process that was not killed may have stopped. At the end `verify` must find nothing.

mod bank;
mod node;
mod site;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::client::Client;
use super::relay::Relay;
use super::setting;
use crate::harness::{Engine, Home, signal};
use crate::server::{free_port, wait_until};
use bank::Clerk;
use node::Node;
use site::{Database, Host, Site};

/// Each is the index of a source's engine and a target's. The first runs as groups, through a pump to a
/// second home, and the others under `replicate`.
const COPIES: [(&str, usize, usize); 3] = [("pumped", 0, 0), ("to_sqlite", 0, 1), ("from_sqlite", 1, 0)];
const SILENCE_LASTS: Duration = Duration::from_secs(10);

struct Copy {
    source: usize,
    target: Database,
}

struct World {
    engines: [Engine; 2],
    nodes: Vec<Node>,
    link: Relay,
    sources: Vec<Database>,
    copies: Vec<Copy>,
    source_sites: [Site; 2],
    target_sites: [Site; 2],
}

/// What ends a fault.
type Cure<'a> = Box<dyn FnOnce() + 'a>;

struct Fault<'a> {
    kind: &'static str,
    /// No two faults of a round have the same.
    victim: String,
    strike: Box<dyn Fn() -> Cure<'a> + 'a>,
}

fn fault<'a, C: FnOnce() + 'a>(kind: &'static str, victim: &str, strike: impl Fn() -> C + 'a) -> Fault<'a> {
    Fault { kind, victim: victim.into(), strike: Box::new(move || Box::new(strike())) }
}

fn groups(source: &Database, target: &Database) -> (Vec<Node>, Relay) {
    let (sender, receiver, port) = (Home::new(), Home::new(), free_port());
    let link = Relay::to(port);
    let rules = "AUTOSTART ER *\nAUTORESTART ER *, RETRIES 1000000, WAITSECONDS 1\nPURGEOLDEXTRACTS dirdat/*";
    sender.parameters("mgr", &format!("PORT {}\n{rules}", free_port()));
    receiver.parameters("mgr", &format!("PORT {port}\n{rules}"));
    let token = receiver.ggsci("ADD PEER origin").text.lines().last().unwrap().to_owned();
    let (from, host) = (&source.url, format!("RMTHOST 127.0.0.1, MGRPORT {}", link.port));
    sender.parameters(
        "ea",
        &format!(
            "EXTRACT ea\nSOURCEDB '{from}'\nEXTTRAIL dirdat/ea, MEGABYTES 1\nDDL INCLUDE MAPPED\nTABLE *;"
        ),
    );
    sender.parameters("pa", &format!("EXTRACT pa\n{host}\nRMTTRAIL dirdat/rt, MEGABYTES 1\nTABLE *;"));
    receiver.parameters(
        "ra",
        &format!(
            "REPLICAT ra\nTARGETDB '{}'\nDDL INCLUDE MAPPED\nGETTRUNCATES\nMAP *, TARGET *;",
            target.url
        ),
    );
    sender.ggsci(&format!(
        "ADD PEER 127.0.0.1, TOKEN '{token}'\nADD EXTRACT ea, TRANLOG, BEGIN NOW\nADD EXTRACT pa, EXTTRAILSOURCE dirdat/ea"
    ));
    receiver.ggsci("ADD REPLICAT ra, EXTTRAIL dirdat/rt");
    bank::open(target);
    let sender = Node::new("sender", sender, &["manager"], &["ea", "pa"]);
    (vec![sender, Node::new("receiver", receiver, &["manager"], &["ra"])], link)
}

impl World {
    fn new(engines: [Engine; 2]) -> World {
        let (source_sites, target_sites) = (engines.map(Site::new), engines.map(Site::new));
        let sources: Vec<_> = source_sites.iter().map(|site| site.create("bank")).collect();
        sources.iter().for_each(bank::open);
        let copies =
            COPIES.map(|(name, source, target)| Copy { source, target: target_sites[target].create(name) });
        let (mut nodes, link) = groups(&sources[copies[0].source], &copies[0].target);
        for ((name, ..), Copy { source, target }) in COPIES.iter().zip(&copies).skip(1) {
            let command = ["trailgate", "replicate", &sources[*source].url, &target.url, "--name", name];
            nodes.push(Node::new(name, Home::new(), &command, &[]));
        }
        let world =
            World { engines, nodes, link, sources, copies: copies.into(), source_sites, target_sites };
        wait_until("the copies are loaded", Duration::from_millis(50), || world.tend());
        world.nodes[0].home.wait_for("INFO ea", "RUNNING");
        world
    }

    fn tend(&self) -> bool {
        self.nodes.iter().filter(|node| !node.tend()).count() == 0
    }

    fn hosts(&self) -> impl Iterator<Item = (String, &Host)> {
        [("source", &self.source_sites), ("target", &self.target_sites)].into_iter().flat_map(
            |(side, sites)| {
                self.engines
                    .iter()
                    .zip(sites)
                    .filter_map(move |(engine, site)| Some((format!("{engine:?} {side}"), site.host()?)))
            },
        )
    }

    fn relays(&self) -> impl Iterator<Item = (String, &Relay)> {
        let to_hosts = self.hosts().map(|(name, host)| (format!("the way to the {name}"), &host.relay));
        to_hosts.chain([("the way between the homes".into(), &self.link)])
    }

    /// Every kind of fault, on everything that it can strike.
    fn faults(&self) -> Vec<Fault<'_>> {
        let mut faults = Vec::new();
        for node in &self.nodes {
            for (process, name) in node.processes().enumerate() {
                let victim = format!("{name} of {}", node.name);
                faults.push(fault("kill -9", &victim, move || {
                    node.kill(process);
                    || {}
                }));
                faults.push(fault("frozen process", &victim, move || {
                    let id = node.process_id(process);
                    signal("STOP", id);
                    move || signal("CONT", id)
                }));
            }
            faults.push(fault("full disk", node.name, || {
                node.disk.fill();
                || node.disk.make_room()
            }));
        }
        for (name, host) in self.hosts() {
            for (kind, is_crash) in [("server restart", false), ("server crash", true)] {
                faults.push(fault(kind, &name, move || {
                    host.stop(is_crash);
                    || {}
                }));
            }
            faults.extend(host.disk().map(|disk| {
                fault("full disk", &name, move || {
                    disk.fill();
                    move || disk.make_room()
                })
            }));
        }
        for (name, relay) in self.relays() {
            faults.push(fault("cut connections", &name, || {
                relay.cut();
                || {}
            }));
            faults.push(fault("silent network", &name, || {
                relay.silence();
                || {}
            }));
        }
        for host in self.target_sites.iter().filter_map(Site::host) {
            faults.push(fault("lost reply to a commit", "a commit", || {
                host.relay.lose_reply_to(Host::COMMIT, 0);
                || {}
            }));
        }
        for database in self.copies.iter().map(|copy| &copy.target).chain(&self.sources) {
            // Taking a lock could wait for ever on a process that is frozen.
            faults.push(fault("held lock", &database.direct_url, || {
                let (mut client, lock) = (Client::of(&database.direct_url), database.lock);
                std::thread::spawn(move || {
                    client.ask(&format!("{lock}; SELECT 1;"));
                    std::thread::sleep(Duration::from_millis(1500));
                });
                || {}
            }));
        }
        faults
    }

    /// No faults, but work that the faults should meet.
    fn chores(&self) -> Vec<Fault<'_>> {
        let reloads = self.nodes.iter().filter(|node| node.stages().len() > 1).map(|node| {
            fault("reload", &format!("the tables of {}", node.name), || {
                node.order_reload();
                || {}
            })
        });
        let alterations = self.sources.iter().map(|source| {
            let count = Cell::new(0);
            fault("added column", &format!("the tables of {}", source.direct_url), move || {
                let number = count.replace(count.get() + 1);
                source
                    .errands
                    .lock()
                    .unwrap()
                    .push(format!("ALTER TABLE branch ADD c{number} INTEGER DEFAULT {number}"));
                || {}
            })
        });
        reloads.chain(alterations).collect()
    }

    fn recover(&self, tellers: &[Clerk], auditors: &[Clerk]) {
        self.hosts().for_each(|(_, host)| host.start());
        // A transfer may have been under way.
        let (goals, began): (Vec<_>, _) =
            (tellers.iter().map(|teller| teller.transfers() + 2).collect(), Instant::now());
        wait_until("every copy catches up", Duration::from_millis(30), || {
            if began.elapsed() > SILENCE_LASTS {
                self.relays().for_each(|(_, relay)| relay.cut_silent());
            }
            let behind = self
                .copies
                .iter()
                .zip(auditors)
                .filter(|(copy, auditor)| auditor.transfers() < goals[copy.source]);
            let behind = behind.count();
            self.tend() && behind == 0
        });
        self.relays().for_each(|(_, relay)| relay.cut_silent());
        self.nodes.iter().for_each(Node::take_roll_call);
    }

    /// Deals the faults as cards, so that each comes once before any comes again.
    fn suffer(&self, count: Option<u64>, rng: &mut Rng, recover: impl Fn()) -> BTreeMap<&'static str, u64> {
        let (faults, mut deck, mut tally) = (self.faults(), Vec::<&Fault>::new(), BTreeMap::new());
        let mut left = count.map_or(faults.len(), |count| count as usize);
        let chores = self.chores();
        while left > 0 {
            if deck.is_empty() {
                deck.extend(&faults);
                rng.shuffle(&mut deck);
            }
            let (mut round, size) = (Vec::<&Fault>::new(), rng.usize(1..=3).min(left));
            while let Some(next) = deck
                .pop_if(|next| round.len() < size && round.iter().all(|other| other.victim != next.victim))
            {
                println!("{} faults left: {}, {}", left - round.len(), next.kind, next.victim);
                *tally.entry(next.kind).or_default() += 1;
                round.push(next);
            }
            if let Some(chore) = rng.choice(&chores).filter(|_| rng.bool()) {
                println!("meanwhile: {}, {}", chore.kind, chore.victim);
                *tally.entry(chore.kind).or_default() += 1;
                (chore.strike)()();
            }
            let mut cures = Vec::new();
            for fault in &round {
                cures.push((fault.strike)());
                std::thread::sleep(Duration::from_millis(rng.u64(..600)));
            }
            // Those that were killed start again into whatever else is wrong.
            self.tend();
            std::thread::sleep(Duration::from_millis(rng.u64(..400)));
            cures.into_iter().for_each(|cure| cure());
            recover();
            left -= round.len();
        }
        tally
    }
}

#[test]
fn money_is_conserved_on_every_copy_through_faults_of_every_kind() {
    soak(Engine::Postgres, setting("FAULTS"));
}

#[test]
fn money_is_conserved_on_copies_from_and_to_mysql() {
    soak(Engine::MySql, setting("FAULTS").or(Some(20)));
}

fn soak(server: Engine, faults: Option<u64>) {
    let (mut rng, world, began) =
        (Rng::with_seed(setting("SEED").unwrap_or(1)), World::new([server, Engine::Sqlite]), Instant::now());
    let mut tellers: Vec<_> = world.sources.iter().map(|source| Clerk::teller(source, rng.fork())).collect();
    let mut auditors: Vec<_> = world.copies.iter().map(|copy| Clerk::auditor(&copy.target)).collect();
    wait_until("the bank opens", Duration::from_millis(10), || {
        tellers.iter().all(|teller| teller.transfers() > 0)
    });
    world.recover(&tellers, &auditors);
    let tally = world.suffer(faults, &mut rng, || world.recover(&tellers, &auditors));

    let transfers: u64 = tellers.iter_mut().map(Clerk::dismiss).sum();
    for node in &world.nodes {
        node.stages().iter().for_each(|group| drop(node.home.ggsci(&format!("WAIT {group}"))));
    }
    for (Copy { source, target }, auditor) in world.copies.iter().zip(&auditors) {
        let source = &world.sources[*source];
        let last: u64 =
            Client::of(&source.direct_url).ask("SELECT transfers FROM bank;").unwrap().parse().unwrap();
        wait_until("the last transfer arrives", Duration::from_millis(30), || auditor.transfers() == last);
        Home::new()
            .trailgate(&["verify", &source.direct_url, &target.direct_url])
            .exits(0)
            .says("2,601 rows");
    }
    let audits: u64 = auditors.iter_mut().map(Clerk::dismiss).sum();
    let events: String = world.nodes.iter().map(Node::events).collect();
    let lost: u32 = world.hosts().map(|(_, host)| host.relay.replies_lost()).sum();
    assert!(!events.contains("one of its own rules"), "{events}");
    println!(
        "{tally:#?}\nin {:.0?}: {transfers} transfers, {audits} audits, {lost} replies lost",
        began.elapsed()
    );
    for cause in ["trying again", "No space left", "disk is full", "gone silent", "waiting for a lock"] {
        println!("{} warnings of {cause:?}", events.matches(cause).count());
    }
}
