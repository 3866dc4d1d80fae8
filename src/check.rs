//! `trailgate check`: is everything ready, and what SQL would make it so.

use std::collections::HashSet;

use db::{Error, Finding, IfMissing, Level, Result, Source, Target};
use home::counted;
use mapping::RowMap;
use replicat::state::{Load, Stored};
use shell::{say, say_table};
use trail::{DataType, TableDef};

use crate::cli::{Pair, Setup};
use crate::job::{Job, TablePair};
use crate::terminal::Verdict;

#[derive(Default)]
pub struct Findings {
    source: Vec<Finding>,
    target: Vec<Finding>,
}

pub fn run(pair: &Pair, setup: &Setup) -> Result<Verdict> {
    let (job, mut findings) = (Job::new(pair, setup)?, Findings::default());
    let source = connected(job.source.source(), &job.source.url(), &mut findings.source);
    let target = connected(job.open_target(IfMissing::Pretend), &job.target.url(), &mut findings.target);
    if let (Some(mut source), Some(mut target)) = (source, target) {
        let pairs = job.pairs(&mut *source, target.tables()?)?;
        findings.examine(&job, &mut *source, &mut *target, &pairs)?;
    }
    findings.show(Level::Pass);
    say(match findings.failures() {
        0 => "\nReady.".into(),
        failures => format!(
            "\nNot ready: {} failed.{}",
            counted(failures, "check"),
            findings.advice(&job).map_or(String::new(), |advice| format!(" Next, {advice}."))
        ),
    });
    Ok(if findings.failures() == 0 { Verdict::Fine } else { Verdict::Found })
}

fn connected<T>(connection: Result<T>, url: &str, findings: &mut Vec<Finding>) -> Option<T> {
    findings.push(match &connection {
        Ok(_) => Finding::pass("connection", url),
        Err(error) => Finding::fail("connection", explained(error)),
    });
    connection.ok()
}

impl Findings {
    /// With `--fix`, first puts right what it may.
    pub fn examine(
        &mut self,
        job: &Job,
        source: &mut dyn Source,
        target: &mut dyn Target,
        pairs: &[TablePair],
    ) -> Result {
        let is_same = match (job.source.instance()?, job.target.instance()?) {
            (None, None) => source.identity()? == target.identity()?,
            // What follows a `#` is one database of a MySQL server, from which the others can be reached too.
            (one, other) => {
                let [server, other_server] =
                    [&one, &other].map(|own| Some(own.as_ref()?.rsplit_once('#')?.0));
                let is_own_copy = pairs.iter().any(|pair| pair.source == pair.target);
                one == other || (server.is_some() && server == other_server && is_own_copy)
            }
        };
        if is_same {
            return Err(Error::fatal("the source and the target are the same database")
                .with_hint("name another database as the target"));
        }
        let capture = job.capture(pairs);
        if job.fix {
            source
                .fix(&capture)?
                .iter()
                .for_each(|statement| say(format_args!("Fixed on the source: {statement}")));
        }
        self.source.extend(source.check(&capture)?);
        let names = |exists| {
            pairs
                .iter()
                .filter(|pair| pair.exists == exists)
                .map(|pair| pair.target.clone())
                .collect::<Vec<_>>()
        };
        self.target.extend(target.check(&names(true), &names(false))?);

        let (mut keys, mut types) = (Vec::new(), Vec::new());
        // The stream alters these, once it has applied the changes that came before.
        let loads = Stored::<Load>::all(target)?.into_iter().map(|load| load.value);
        let followed: HashSet<_> =
            loads.filter(|load| load.owner.as_ref() == Some(&job.name)).map(|load| load.target).collect();
        for pair in pairs {
            let from = source.describe(&pair.source)?;
            if from.key.is_empty() {
                keys.push(Finding::warn(
                    "keys",
                    format!(
                        "{} has no key; its updates and deletes are matched by the whole row",
                        pair.source
                    ),
                ));
            }
            match pair.exists {
                true if followed.contains(&pair.target) => {}
                true => types.extend(column_findings(&from, &target.describe(&pair.target)?.def)),
                false => types.extend(creation_findings(job, target, pair, from)),
            }
        }
        self.source.extend(Finding::or_pass(
            keys,
            "keys",
            &format!("{}, each with a key", counted(pairs.len(), "table")),
        ));
        self.target.extend(Finding::or_pass(
            types,
            "types",
            "every column has a place that holds its values exactly",
        ));
        Ok(())
    }

    fn sides(&self) -> [(&'static str, &[Finding]); 2] {
        [("source", &self.source), ("target", &self.target)]
    }

    pub fn failures(&self) -> usize {
        self.source.iter().chain(&self.target).filter(|finding| finding.level == Level::Fail).count()
    }

    pub fn advice(&self, job: &Job) -> Option<&'static str> {
        let mut fixable = self
            .source
            .iter()
            .chain(&self.target)
            .filter(|finding| finding.level == Level::Fail && !finding.fix.is_empty());
        match fixable.clone().any(|finding| finding.is_about_row_identity()) && !job.fix {
            true => Some("add --fix to have the source log what it must, or have the DBA run the SQL above"),
            false => fixable.next().map(|_| "have the DBA run the SQL above"),
        }
    }

    /// Prints the findings of at least this level, then their fixes as a script.
    pub fn show(&self, least: Level) {
        let row = |side: &str, finding: &Finding| {
            vec![
                format!("{:?}", finding.level).to_lowercase(),
                side.into(),
                finding.topic.into(),
                finding.detail.clone(),
            ]
        };
        let rows = self.sides().map(|(side, findings)| {
            findings.iter().filter(|finding| finding.level >= least).map(move |finding| row(side, finding))
        });
        let rows: Vec<_> = rows.into_iter().flatten().collect();
        if !rows.is_empty() {
            say_table(&["RESULT", "SIDE", "CHECK", "DETAIL"], rows, 0..0);
        }
        for (side, findings) in self.sides() {
            let mut seen = HashSet::new();
            let script: Vec<&String> = findings
                .iter()
                .flat_map(|finding| &finding.fix)
                .filter(|statement| seen.insert(*statement))
                .collect();
            if !script.is_empty() {
                say(format_args!("\n-- On the {side}:\n{};", db::sql::joined(script, ";\n")));
            }
        }
    }
}

/// For a target table that exists.
fn column_findings(from: &TableDef, to: &TableDef) -> Vec<Finding> {
    let map = match RowMap::compile(from, to, false) {
        Ok(map) => map,
        Err(error) => return vec![Finding::fail("types", format!("{error}; {}", error.hint()))],
    };
    let columns = map
        .source_columns
        .iter()
        .zip(&map.target_columns)
        .map(|(&source, &target)| (&from.columns[source], &to.columns[target]));
    let finding = |(source, target): (&trail::Column, &trail::Column)| {
        let risk = mapping::column_risk(source, target)?;
        Some(Finding::warn(
            "types",
            format!(
                "{}.{}: {} to {} is lossy, and would stop at {risk}",
                to.name, target.name, source.native, target.native
            ),
        ))
    };
    columns.filter_map(finding).collect()
}

/// For a target table that is yet to be created.
fn creation_findings(job: &Job, target: &dyn Target, pair: &TablePair, from: TableDef) -> Vec<Finding> {
    if job.is_within_one_engine() {
        return Vec::new();
    }
    let foreign = from.columns.iter().filter(|column| matches!(column.data_type, DataType::Other { .. }));
    let foreign = db::sql::list(foreign.map(|column| format!("{} ({})", column.name, column.native)));
    let foreign = (!foreign.is_empty()).then(|| {
        format!("{}: {} has no type for {foreign}; the copy holds text", from.name, job.target.engine())
    });
    match target.script(&[job.respelled(from, pair)]) {
        Ok(script) => {
            foreign.into_iter().chain(script.left_out).map(|limit| Finding::warn("types", limit)).collect()
        }
        Err(error) => vec![Finding::fail("types", explained(&error))],
    }
}

fn explained(error: &Error) -> String {
    error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\n{hint}"))
}
