//! PURGEOLDEXTRACTS. No rule takes a trail's newest file, or one that a group of this home still needs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use db::Result;
use home::{Group, Home, Level, clock};
use params::{GroupName, Name, Purge};
use trail::{LocalDisk, Location};

/// What may go from one trail.
struct Verdict {
    trail: Location,
    /// The first file to keep, and why.
    keep_from: (u64, String),
    keep_for: Duration,
}

/// The trails that have a file that the rule names.
fn trails(rule: &Purge, home: &Home) -> Result<BTreeSet<PathBuf>> {
    let path = Location::File(home.resolve(&rule.path));
    let (directory, pattern) =
        (path.directory(), Name::loose(&path.path().file_name().unwrap_or_default().to_string_lossy()));
    let mut found = BTreeSet::new();
    for entry in home::unless_absent(directory, directory.read_dir())?.into_iter().flatten() {
        let file = entry.map_err(home::Error::at(directory))?.path();
        if let (Location::Trail(prefix), _) = Location::of_file(&file)
            && [&file, &prefix]
                .iter()
                .filter_map(|path| path.file_name()?.to_str())
                .any(|name| pattern.matches(name))
        {
            found.extend(home::real_path(&prefix));
        }
    }
    Ok(found)
}

/// The groups of this home that read a trail, each with the first file that it needs.
pub fn readers(home: &Home, prefix: &Path) -> Result<Vec<(Group, u64)>> {
    let needs = |group: Group| {
        let needed = group.needs(home.observe(&group.name)?.status.as_ref());
        Ok((group, needed.sequence))
    };
    Group::all(home)?.into_iter().filter(|group| group.reads(home, prefix)).map(needs).collect()
}

/// Where several rules name a trail, the one that keeps most wins.
fn verdicts(rules: &[Purge], home: &Home) -> Result<Vec<Verdict>> {
    let named = rules.iter().map(|rule| Ok((rule, trails(rule, home)?))).collect::<Result<Vec<_>>>()?;
    let verdict = |prefix: &PathBuf| {
        let rules: Vec<&Purge> =
            named.iter().filter(|(_, trails)| trails.contains(prefix)).map(|(rule, _)| *rule).collect();
        let trail = Location::Trail(prefix.clone());
        let mut limits: Vec<_> = readers(home, prefix)?
            .into_iter()
            .map(|(group, needs)| (needs, format!("{group} needs it")))
            .collect();
        if limits.is_empty() && !rules.iter().all(|rule| rule.takes_unread) {
            limits.push((0, "no group reads this trail".into()));
        }
        limits.extend(
            trail.durable_mark(&LocalDisk)?.map(|mark| (mark.sequence, "it is being written".into())),
        );
        let (files, newest) =
            (rules.iter().map(|rule| rule.keep_files).max().unwrap_or(1), trail.sequences(&LocalDisk)?.pop());
        let by_count =
            ((newest.unwrap_or_default() + 1).saturating_sub(files), format!("MINKEEPFILES is {files}"));
        let keep_for = rules.iter().map(|rule| rule.keep_for).max().unwrap_or_default();
        Ok(Verdict { trail, keep_from: limits.into_iter().fold(by_count, std::cmp::min), keep_for })
    };
    named.iter().flat_map(|(_, trails)| trails).collect::<BTreeSet<_>>().into_iter().map(verdict).collect()
}

pub fn purge(home: &Home, rules: &[Purge]) -> Result {
    for Verdict { trail, keep_from: (sequence, _), keep_for } in verdicts(rules, home)? {
        for file in trail.purge(&LocalDisk, sequence, keep_for)? {
            home.log(Level::Info, &GroupName::manager().to_string(), &format!("purged {}", file.display()));
        }
    }
    Ok(())
}

pub fn describe(rules: &[Purge], home: &Home) -> Result<Vec<String>> {
    let line = |Verdict { trail, keep_from: (sequence, reason), keep_for }| {
        format!(
            "{} and later are kept, as {reason}; others for {}.",
            trail.file(sequence).display(),
            clock(keep_for)
        )
    };
    let lines: Vec<String> = verdicts(rules, home)?.into_iter().map(line).collect();
    Ok(if lines.is_empty() { vec!["No PURGEOLDEXTRACTS names a trail that exists.".into()] } else { lines })
}
