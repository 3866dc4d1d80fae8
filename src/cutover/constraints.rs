//! Adds the foreign keys that had to wait, without reading the rows that are there.

use std::path::PathBuf;

use db::Result;
use home::{Home, counted};
use replicat::state::{Load, Stored};
use shell::say;
use verify::Holder;

use crate::job::{Job, TablePair};

fn script_path(job: &Job, home: &Home, purpose: &str) -> PathBuf {
    home.resolve(format!("dirsql/{}_{purpose}.sql", job.name))
}

/// Writes `dirsql/NAME_PURPOSE.sql`.
pub fn write_script(job: &Job, home: &Home, purpose: &str, statements: &[String]) -> Result<PathBuf> {
    let path = script_path(job, home, purpose);
    home::write_private(
        &path,
        statements.iter().map(|statement| format!("{statement};\n")).collect::<String>(),
    )?;
    Ok(path)
}

/// Returns the statements that the target refused.
pub fn add(job: &Job, home: &Home, pairs: &[TablePair], holder: &Holder) -> Result<Vec<String>> {
    let (mut steward, mut failures, mut added) = (job.target.steward()?, Vec::new(), 0);
    let loads = holder.read(Stored::<Load>::all)?.into_iter();
    for mut load in loads.filter(|load| load.value.owner.as_ref() == Some(&job.name)) {
        for statement in load.value.foreign_keys.clone() {
            let mut without = load.clone();
            without.value.foreign_keys.retain(|other| *other != statement);
            let unchecked = steward.unchecked(&statement);
            let outcome =
                holder.write(|target| target.execute(&unchecked).and_then(|()| without.save(target)));
            if super::noted(outcome, &statement, &mut failures)? {
                (load, added) = (without, added + 1);
            }
        }
    }
    if added > 0 {
        say(format_args!("Added {}.", counted(added, "foreign key")));
    }
    if failures.is_empty() {
        home::remove(&script_path(job, home, "cutover"))?;
    }
    let validations =
        steward.validations(&pairs.iter().map(|pair| pair.target.clone()).collect::<Vec<_>>())?;
    if validations.is_empty() {
        home::remove(&script_path(job, home, "validate"))?;
    } else {
        let path = write_script(job, home, "validate", &validations)?;
        say(format_args!(
            "New rows are checked by {}. To validate the old ones too, which holds up no writes, run {}",
            counted(validations.len(), "foreign key"),
            path.display()
        ));
    }
    Ok(failures)
}
