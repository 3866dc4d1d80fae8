//! `trailgate verify --repair`: shows what it will do, asks, and does it.

use std::io::{IsTerminal, Write};

use db::{Error, Result};
use home::{counted, thousands};
use shell::{say, say_table};
use verify::{Comparison, Copy, Mended, Report};

use crate::terminal::Verdict;

pub fn run(copy: &Copy, report: &Report, is_agreed: bool) -> Result<Verdict> {
    if report.tables.iter().all(Comparison::is_identical) {
        return Ok(Verdict::Fine);
    }
    let objections = copy.objections(report)?;
    let differing = report.tables.iter().zip(&objections).filter(|(table, _)| !table.is_identical());
    let (planned, refused): (Vec<_>, Vec<_>) = differing.partition(|(_, objection)| objection.is_none());
    let refused: Vec<String> = refused
        .iter()
        .filter_map(|(table, why)| Some(format!("\n  {}: {}", table.target, why.as_ref()?)))
        .collect();
    let refusal = || {
        Error::fatal(format!("only a one-to-one copy can be repaired, which leaves out{}", refused.concat()))
            .with_hint("leave such a table out with --exclude")
    };
    if planned.is_empty() {
        return Err(refusal());
    }
    say(format_args!("\nThe repair would change, in {}:", copy.streams.target.url()));
    let row = |(table, _): &(&Comparison, _)| {
        [table.target.clone()]
            .into_iter()
            .chain([table.missing, table.different, table.extra].map(thousands))
            .collect()
    };
    say_table(&["TABLE", "INSERT", "UPDATE", "DELETE"], planned.iter().map(row), 1..4);
    if report.caveat.is_some() {
        say("The stream will then pass over what it has yet to apply to the tables that can be repaired.");
    }
    if !is_agreed && !ask()? {
        say("Nothing has been changed. To repair without being asked, add --yes.");
        return if refused.is_empty() { Ok(Verdict::Found) } else { Err(refusal()) };
    }
    let Mended { inserted, updated, deleted } = copy.repair(report, &objections)?;
    let [updated, deleted] = [updated, deleted].map(thousands);
    say(format_args!(
        "Repaired: inserted {}, updated {updated} and deleted {deleted}.",
        counted(inserted, "row")
    ));
    if refused.is_empty() { Ok(Verdict::Fine) } else { Err(refusal()) }
}

/// Without a terminal there is nobody to say yes.
fn ask() -> Result<bool> {
    let (terminal, mut answer) = (std::io::stdin(), String::new());
    if terminal.is_terminal() {
        let asked =
            write!(std::io::stderr(), "Repair? [y/N] ").and_then(|()| terminal.read_line(&mut answer));
        asked.map_err(|error| Error::fatal(format!("cannot ask: {error}")).with_hint("add --yes"))?;
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
