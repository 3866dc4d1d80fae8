//! The programs. Only this crate maps a URL to a driver, and turns errors into exit codes.

mod check;
pub mod cli;
mod cutover;
mod demo;
mod detach;
mod drivers;
mod duty;
mod job;
mod lint;
pub mod programs;
mod reload;
mod replicate;
mod terminal;
mod verify;
