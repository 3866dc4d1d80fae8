//! `trailgate verify`.

pub mod group;
mod neighbours;
pub mod repair;

use db::{Error, Result};
use home::{Home, counted, thousands};
use shell::{say, say_table};
use verify::{Comparison, Copy, Kind, Report, Table};

pub use neighbours::streams_of;

use crate::job::{Job, TablePair};
use crate::terminal::Verdict;

const HOLDER: &str = "trailgate verify";

/// The job's tables, each beside the table of the same name.
pub fn copy_of(job: &Job, home: &Home) -> Result<Copy> {
    let pairs = job.pairs(&mut *job.source.source()?, job.target.source()?.tables()?)?;
    let (streams, neighbours) = streams_of(job, home, &pairs, HOLDER)?;
    let table = |TablePair { source, target, exists }: &TablePair| Table {
        problem: (!exists).then(|| format!("the target has no table {target}")),
        objection: neighbours.iter().find_map(|neighbour| neighbour.objection_to(source, target)),
        ..Table::new(source.clone(), target.clone())
    };
    Ok(Copy { streams, pipeline: None, tables: pairs.iter().map(table).collect() })
}

fn group_name(name: &str) -> Result<params::GroupName> {
    name.parse().map_err(Error::fatal)
}

pub fn judge(report: &Report, as_json: bool) -> Verdict {
    let Report { tables, caveat } = report;
    let is_identical = tables.iter().all(Comparison::is_identical);
    if as_json {
        say(format_args!(
            "{:#}",
            serde_json::json!({ "identical": is_identical, "caveat": caveat, "tables": tables })
        ));
    } else {
        show(tables);
        caveat.iter().for_each(|caveat| {
            say(format_args!("{caveat}, so changes that are still on their way count too."))
        });
    }
    if is_identical { Verdict::Fine } else { Verdict::Found }
}

fn show(tables: &[Comparison]) {
    let row = |table: &Comparison| {
        let counts = [table.source_rows, table.target_rows, table.missing, table.extra, table.different];
        let counts = counts.map(|count| if table.problem.is_some() { "-".into() } else { thousands(count) });
        [table.source.clone()].into_iter().chain(counts).collect()
    };
    say_table(
        &["TABLE", "SOURCE ROWS", "TARGET ROWS", "MISSING", "EXTRA", "DIFFERENT"],
        tables.iter().map(row),
        1..6,
    );
    let differing: Vec<_> = tables.iter().filter(|table| !table.is_identical()).collect();
    for table in &differing {
        say(format_args!(
            "\n{}{}",
            table.source,
            table.problem.as_ref().map_or(String::new(), |problem| format!(": {problem}"))
        ));
        for row in &table.rows {
            say(match row.kind {
                Kind::Missing => format!("  missing    {}", row.key),
                Kind::Extra => format!("  extra      {}", row.key),
                Kind::Different => format!("  different  {}: {}", row.key, row.columns.join(", ")),
            });
        }
        let unnamed = table.missing + table.extra + table.different - table.rows.len() as u64;
        if unnamed > 0 {
            say(format_args!("  … and {} more", thousands(unnamed)));
        }
    }
    say(match differing.len() {
        0 => format!(
            "\nIdentical: {} in {}.",
            counted(tables.iter().map(|table| table.source_rows).sum::<u64>(), "row"),
            counted(tables.len(), "table")
        ),
        count => format!("\nDifferences in {count} of {}.", counted(tables.len(), "table")),
    });
}
