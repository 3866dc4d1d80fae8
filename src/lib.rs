//! The programs. Only this crate maps a URL to a driver, prints, and turns errors into exit codes.

mod check;
pub mod cli;
mod demo;
mod detach;
mod drivers;
mod job;
mod replicate;
pub mod standalone;
mod terminal;
mod verify;
