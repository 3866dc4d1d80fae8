//! What the programs print, how they are interrupted, and how they exit.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use comfy_table::{CellAlignment, Table, presets};
use db::{Class, Error, Result};
use home::Flag;
use signal_hook::consts::{SIGINT, SIGTERM};

const FOUND_SOMETHING: u8 = 1;
const FAILED: u8 = 2;
const INTERRUPTED: u8 = 130;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// `check` or `verify` found something.
    Found,
}

/// A closed pipe is no reason to stop replicating.
pub fn say(line: impl Display) {
    writeln!(std::io::stdout(), "{line}").ok();
}

pub fn complain(line: impl Display) {
    writeln!(std::io::stderr(), "{line}").ok();
}

pub fn warn(line: &str) {
    complain(format_args!("warning: {line}"));
}

pub fn exit_code(outcome: Result<Verdict>) -> ExitCode {
    match outcome {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Found) => FOUND_SOMETHING.into(),
        Err(error) if error.class() == Class::Stopped => {
            complain("Stopped before the end. Run the same command again to finish.");
            INTERRUPTED.into()
        }
        Err(error) => {
            // A parameter file's mistakes come with their own headings.
            complain(format_args!("error: {}", error.explained().trim_start_matches("error: ")));
            FAILED.into()
        }
    }
}

/// Raises `flag` at the first Ctrl-C or SIGTERM. A second exits at once, which is as safe as a crash.
pub fn raise_on_interrupt(flag: &Flag) -> Result {
    [SIGINT, SIGTERM].into_iter().try_for_each(|signal| {
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), flag.0.clone())
            .and_then(|_| signal_hook::flag::register(signal, flag.0.clone()))
            .map(drop)
            .map_err(|error| Error::fatal(format!("cannot handle signals: {error}")))
    })
}

/// Prints rows under a header. The columns in `numeric` line up on the right.
pub fn say_table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    numeric: std::ops::Range<usize>,
) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut().take(numeric.end).skip(numeric.start) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    say(table.trim_fmt());
}
