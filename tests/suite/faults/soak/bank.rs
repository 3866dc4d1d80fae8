//! The workload, and the reader that watches each copy of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use fastrand::Rng;

use super::site::Database;
use crate::faults::client::Client;

const ACCOUNTS: u64 = 2000;
/// `branch` is the table that is altered and reloaded, during which it lags the others.
const BRANCHES: u64 = 500;
const OPENING_BALANCE: u64 = 1000;
/// `history` has no key, so a change that came twice would be applied. It holds the last so many transfers.
const REMEMBERED: u64 = 100;
const PAUSE: Duration = Duration::from_millis(50);

pub fn open(database: &Database) {
    let note = "n".repeat(150);
    let numbers =
        |count| format!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})");
    Client::of(&database.direct_url).run(&format!(
        "CREATE TABLE account (id INTEGER PRIMARY KEY, balance BIGINT, note TEXT);
         CREATE TABLE bank (id INTEGER PRIMARY KEY, transfers BIGINT); INSERT INTO bank VALUES (1, {REMEMBERED});
         CREATE TABLE branch (id INTEGER PRIMARY KEY, turnover BIGINT); INSERT INTO branch {} SELECT i, 0 FROM n;
         CREATE TABLE history (transfer BIGINT, amount BIGINT);
         INSERT INTO account {} SELECT i, {OPENING_BALANCE}, '{note}' FROM n;
         INSERT INTO history {} SELECT i, 0 FROM n; {}",
        numbers(BRANCHES),
        numbers(ACCOUNTS),
        numbers(REMEMBERED),
        database.log_history
    ));
}

/// Now and then every account takes part, which spans the trail's frames and files.
fn transfer(rng: &mut Rng, begin: &str) -> String {
    let amount = rng.u32(1..100);
    let [from, to] = match rng.u8(..80) {
        0 => ["id % 2 = 0".into(), "id % 2 = 1".into()],
        _ => [(); 2].map(|()| format!("id = {}", rng.u64(1..=ACCOUNTS))),
    };
    format!(
        "{begin}; UPDATE account SET balance = balance - {amount} WHERE {from};
         UPDATE bank SET transfers = transfers + 1; INSERT INTO history SELECT transfers, {amount} FROM bank;
         UPDATE branch SET turnover = turnover + {amount} WHERE id = (SELECT 1 + transfers % {BRANCHES} FROM bank);
         DELETE FROM history WHERE transfer = (SELECT transfers - {REMEMBERED} FROM bank);
         UPDATE account SET balance = balance + {amount} WHERE {to}; COMMIT; SELECT transfers FROM bank;"
    )
}

/// A thread with a session on one database.
pub struct Clerk {
    books: Arc<Books>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Books {
    transfers: AtomicU64,
    turns: AtomicU64,
    is_closed: AtomicBool,
}

impl Clerk {
    /// `turn` returns the count of transfers, unless the database is down.
    fn hire(database: &Database, mut turn: impl FnMut(&mut Client) -> Option<u64> + Send + 'static) -> Clerk {
        let (books, url) = (Arc::<Books>::default(), database.direct_url.clone());
        let (own, mut client) = (Arc::clone(&books), Client::of(&url));
        let thread = std::thread::spawn(move || {
            while !own.is_closed.load(SeqCst) {
                let Some(transfers) = turn(&mut client) else {
                    std::thread::sleep(4 * PAUSE);
                    continue;
                };
                assert!(own.transfers.swap(transfers, SeqCst) <= transfers, "{url} has gone back");
                own.turns.fetch_add(1, SeqCst);
                std::thread::sleep(PAUSE);
            }
        });
        Clerk { books, thread: Some(thread) }
    }

    pub fn teller(source: &Database, mut rng: Rng) -> Clerk {
        let (begin, errands) = (source.begin, Arc::clone(&source.errands));
        Clerk::hire(source, move |client| {
            let errand = errands.lock().unwrap().pop();
            errand.into_iter().for_each(|errand| drop(client.ask(&format!("{errand}; SELECT 1;"))));
            Some(client.ask(&transfer(&mut rng, begin))?.parse().unwrap())
        })
    }

    pub fn auditor(target: &Database) -> Clerk {
        let url = target.direct_url.clone();
        let query = "SELECT transfers, (SELECT sum(balance) FROM account), (SELECT count(*) FROM history),
                            transfers - (SELECT max(transfer) FROM history) FROM bank;";
        Clerk::hire(target, move |client| {
            let answer = client.ask(query)?;
            let (transfers, sums) = answer.split_once('|').unwrap();
            assert_eq!(
                sums,
                format!("{}|{REMEMBERED}|0", ACCOUNTS * OPENING_BALANCE),
                "{url} at {transfers}"
            );
            Some(transfers.parse().unwrap())
        })
    }

    pub fn transfers(&self) -> u64 {
        assert!(self.thread.as_ref().is_none_or(|thread| !thread.is_finished()), "the books do not balance");
        self.books.transfers.load(SeqCst)
    }

    /// Returns how many turns it took.
    pub fn dismiss(&mut self) -> u64 {
        self.books.is_closed.store(true, SeqCst);
        self.thread.take().unwrap().join().unwrap();
        self.books.turns.load(SeqCst)
    }
}

impl Drop for Clerk {
    fn drop(&mut self) {
        self.books.is_closed.store(true, SeqCst);
    }
}
