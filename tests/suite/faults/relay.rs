//! A network that fails, between our programs and a server on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub struct Relay {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    links: Mutex<Vec<Arc<Link>>>,
    /// The bytes to watch for, and how many requests with them are still to be answered.
    trap: Mutex<Option<(&'static [u8], u32)>>,
    replies_lost: AtomicU32,
    is_closed: AtomicBool,
    /// What the server has sent on each connection, once that is asked for.
    tape: Mutex<Option<Vec<Vec<u8>>>>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    is_silent: AtomicBool,
    loses_reply: AtomicBool,
}

impl Link {
    fn cut(&self) {
        // Either may be closed already.
        [&self.client, &self.server].iter().for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}

impl Relay {
    pub fn to(server_port: u16) -> Relay {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let relay = Relay { port: listener.local_addr().unwrap().port(), shared: Arc::clone(&shared) };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.is_closed.load(SeqCst)) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                [&client, &server].iter().for_each(|end| drop(end.set_nodelay(true)));
                let link =
                    Arc::new(Link { client, server, is_silent: false.into(), loses_reply: false.into() });
                shared.links.lock().unwrap().push(Arc::clone(&link));
                let track = shared.tape.lock().unwrap().as_mut().map(|tape| {
                    tape.push(Vec::new());
                    tape.len() - 1
                });
                for is_request in [true, false] {
                    let (shared, link) = (Arc::clone(&shared), Arc::clone(&link));
                    std::thread::spawn(move || shared.pass(&link, is_request, track));
                }
            }
        });
        relay
    }

    pub fn cut(&self) {
        self.shared.links.lock().unwrap().drain(..).for_each(|link| link.cut());
    }

    /// The connections that are open carry nothing more, not even their closing. New ones work.
    pub fn silence(&self) {
        self.shared.links.lock().unwrap().iter().for_each(|link| link.is_silent.store(true, SeqCst));
    }

    /// As TCP's probes would in the end, where no proxy answers them.
    pub fn cut_silent(&self) {
        self.shared
            .links
            .lock()
            .unwrap()
            .extract_if(.., |link| link.is_silent.load(SeqCst))
            .for_each(|link| link.cut());
    }

    /// After `spared` requests that hold `words`, the next one reaches the server, and its connection is cut
    /// in the place of the reply.
    pub fn lose_reply_to(&self, words: &'static [u8], spared: u32) {
        *self.shared.trap.lock().unwrap() = Some((words, spared));
    }

    /// What the server sends on each connection that `work` makes.
    pub fn record(&self, work: impl FnOnce()) -> Vec<Vec<u8>> {
        *self.shared.tape.lock().unwrap() = Some(Vec::new());
        work();
        self.shared.tape.lock().unwrap().take().unwrap()
    }

    /// A database's URL, by way of this relay.
    pub fn reroute(&self, url: &str) -> String {
        let (start, database) = (url.rsplit_once(':').unwrap().0, url.rsplit_once('/').unwrap().1);
        format!("{start}:{}/{database}", self.port)
    }

    pub fn is_trap_set(&self) -> bool {
        self.shared.trap.lock().unwrap().is_some()
    }

    pub fn replies_lost(&self) -> u32 {
        self.shared.replies_lost.load(SeqCst)
    }
}

impl Shared {
    fn pass(&self, link: &Arc<Link>, is_request: bool, track: Option<usize>) {
        let (mut from, mut to) =
            if is_request { (&link.client, &link.server) } else { (&link.server, &link.client) };
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            if link.is_silent.load(SeqCst) {
                continue;
            }
            if is_request && self.springs_trap(bytes) {
                link.loses_reply.store(true, SeqCst);
            }
            if !is_request && link.loses_reply.load(SeqCst) {
                self.replies_lost.fetch_add(1, SeqCst);
                break;
            }
            if let Some(track) = track.filter(|_| !is_request) {
                self.tape.lock().unwrap().iter_mut().for_each(|tape| tape[track].extend(bytes));
            }
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        if !link.is_silent.load(SeqCst) {
            link.cut();
            self.links.lock().unwrap().retain(|other| !Arc::ptr_eq(other, link));
        }
    }

    fn springs_trap(&self, request: &[u8]) -> bool {
        let mut trap = self.trap.lock().unwrap();
        match &mut *trap {
            Some((words, _))
                if !words.is_empty() && !request.windows(words.len()).any(|part| part == *words) =>
            {
                false
            }
            Some((_, spared @ 1..)) => {
                *spared -= 1;
                false
            }
            _ => trap.take().is_some(),
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        self.cut();
        // Wakes the thread that accepts.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}
