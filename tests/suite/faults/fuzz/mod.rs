//! Mutation fuzzers. Input may be refused, but must cause no panic, hang or outsized allocation.
//!
//! Each runs its cases in a second copy of this program, whose memory is limited, so that even an abort or
//! an overflowing stack is reported with the seed that caused it.

mod mutate;
mod parameters;
mod port;
mod postgres;
mod redo;
mod trails;

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::seeds;
use crate::server::PASSWORD;

/// For `prlimit`: the heap and the threads' stacks together.
const MEMORY_LIMIT: &str = "--data=268435456";
const CASE_PATIENCE: Duration = Duration::from_mins(1);
const DIRECTORY: &str = "TRAILGATE_FUZZ_DIRECTORY";

/// Runs a case, and returns whether its input was accepted.
type Case = Box<dyn FnMut(&mut Rng) -> bool>;

/// `test` is the caller's name within this module. `set_up` may leave files in a directory, and what it returns
/// lasts while `prepare` and its cases run there.
fn fuzz<T>(test: &str, usual: u64, set_up: impl FnOnce(&Path) -> T, prepare: impl FnOnce(PathBuf) -> Case) {
    let seeds = seeds(usual);
    if let Some(directory) = std::env::var_os(DIRECTORY).map(PathBuf::from) {
        let (progress, mut case) = (File::create(directory.join("progress")).unwrap(), prepare(directory));
        let mut accepted = 0;
        for seed in seeds {
            progress.write_all_at(format!("{seed:20}").as_bytes(), 0).unwrap();
            accepted += u64::from(case(&mut Rng::with_seed(seed)));
        }
        return progress.write_all_at(format!("{accepted:11} accepted").as_bytes(), 0).unwrap();
    }
    // Cases sync files, which only memory makes quick.
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (_kept, errors) = (set_up(directory.path()), directory.path().join("errors"));
    // What a real server gives differs from run to run, so a failure keeps it.
    let input = directory.path().join("input");
    if let Some(kept) = std::env::var_os("INPUT") {
        fs::copy(kept, &input).unwrap();
    }
    let again = |seed: &str| match fs::read(&input) {
        Ok(bytes) => {
            let kept = tempfile::NamedTempFile::new().unwrap().keep().unwrap().1;
            fs::write(&kept, bytes)
                .map(|()| format!("SEED={seed} INPUT={} repeats it", kept.display()))
                .unwrap()
        }
        Err(_) => format!("SEED={seed} repeats it"),
    };
    let mut command = Command::new("prlimit");
    command.arg(MEMORY_LIMIT).arg(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", &format!("faults::fuzz::{test}")]);
    command.env(DIRECTORY, directory.path()).env("PGPASSWORD", PASSWORD);
    let mut child = command.stdout(Stdio::null()).stderr(File::create(&errors).unwrap()).spawn().unwrap();
    let progress =
        || fs::read_to_string(directory.path().join("progress")).unwrap_or_default().trim().to_owned();
    let mut last = (progress(), Instant::now());
    while child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(50));
        if progress() != last.0 {
            last = (progress(), Instant::now());
        } else if last.1.elapsed() > CASE_PATIENCE {
            child.kill().unwrap();
            panic!("a case hangs; {}", again(&last.0));
        }
    }
    let (status, errors) = (child.wait().unwrap(), fs::read_to_string(errors).unwrap());
    assert!(status.success(), "{errors}\n{status}; {}", again(&progress()));
    let (accepted, cases) =
        (progress().strip_suffix(" accepted").unwrap().parse::<u64>().unwrap(), seeds.end - seeds.start);
    println!("{test}: {cases} cases, {accepted} accepted");
    assert!(
        cases < usual || (1..cases).contains(&accepted),
        "some input should be accepted, and some refused"
    );
}
