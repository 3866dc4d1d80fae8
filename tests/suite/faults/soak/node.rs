//! One home on a disk of its own, with the program that the soak runs there: `replicate`, or a manager with
//! its groups. The soak starts that program again, as systemd would, and the manager its groups.

use std::sync::Mutex;

use crate::faults::full_disk::Disk;
use crate::harness::{Home, Running};

pub struct Node {
    pub name: &'static str,
    state: Mutex<State>,
    pub home: Home,
    pub disk: Disk,
    command: Vec<String>,
    groups: &'static [&'static str],
}

#[derive(Default)]
struct State {
    running: Option<Running>,
    /// Those of the program and then its groups. `None` for one that has been killed, and may fail to start
    /// while the other faults of its round last.
    process_ids: Vec<Option<u64>>,
}

impl Node {
    pub fn new(name: &'static str, home: Home, command: &[&str], groups: &'static [&'static str]) -> Node {
        let state = Mutex::new(State { running: None, process_ids: vec![None; 1 + groups.len()] });
        let command = command.iter().map(ToString::to_string).collect();
        Node { name, state, home, disk: Disk::new(), command, groups }
    }

    pub fn processes(&self) -> impl Iterator<Item = &str> {
        [self.command[0].as_str()].into_iter().chain(self.groups.iter().copied())
    }

    pub fn process_id(&self, process: usize) -> u64 {
        self.state.lock().unwrap().process_ids[process].unwrap()
    }

    pub fn kill(&self, process: usize) {
        let mut state = self.state.lock().unwrap();
        crate::harness::signal("KILL", state.process_ids[process].take().unwrap());
        if process == 0 {
            state.running = None;
        }
    }

    /// Starts the program if it has been killed. Returns whether it is past its start.
    pub fn tend(&self) -> bool {
        let State { running, process_ids } = &mut *self.state.lock().unwrap();
        if let Some(ended) = running.take_if(|running| running.child.try_wait().unwrap().is_some()) {
            assert!(process_ids[0].is_none(), "{} stopped by itself:\n{}", self.name, ended.text());
        }
        let running = running.get_or_insert_with(|| {
            let mut command = self.home.command(&self.command[0], &[]);
            Running::start(self.disk.under(command.args(&self.command[1..])))
        });
        let ready = if self.groups.is_empty() { "Streaming" } else { "listening on" };
        process_ids[0].is_some() || running.text().contains(ready)
    }

    /// Once changes flow again: none but the killed may have needed a new start.
    pub fn take_roll_call(&self) {
        let State { running, process_ids } = &mut *self.state.lock().unwrap();
        process_ids[0] = Some(running.as_ref().unwrap().child.id().into());
        for (group, known) in self.groups.iter().zip(&mut process_ids[1..]) {
            let id = self.home.read(&format!("dirpcs/{}.lock", group.to_uppercase())).parse().unwrap();
            assert!(known.replace(id).is_none_or(|known| known == id), "{group} stopped by itself");
        }
    }

    /// Its groups, in the order in which changes pass through them.
    pub fn stages(&self) -> Vec<String> {
        match self.groups {
            [] => vec![format!("{}_ext", self.name), format!("{}_rep", self.name)],
            groups => groups.iter().map(ToString::to_string).collect(),
        }
    }

    /// As `trailgate reload` does, which would also start groups that are the soak's to start.
    pub fn order_reload(&self) {
        let (home, extract) = (home::Home::new(self.home.path("")), self.stages()[0].parse().unwrap());
        extract::Order::place(&home, &extract, &"*.branch".parse().unwrap()).unwrap();
    }

    pub fn events(&self) -> String {
        std::fs::read_to_string(self.home.path("ggserr.log")).unwrap_or_default()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let events = self.events();
            let last: Vec<_> = events.lines().rev().take(15).collect();
            last.iter().rev().for_each(|line| eprintln!("{}: {line}", self.name));
        }
    }
}
