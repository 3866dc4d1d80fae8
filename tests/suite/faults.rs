//! What happens on the worst day. `docs/testing.md` says how to run the long versions.

pub mod client;
mod full_disk;
mod relay;
mod soak;

/// A number from the environment, with which one command makes a test long or repeats its failure.
fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}
