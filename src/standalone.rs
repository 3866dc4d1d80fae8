//! The `extract` and `replicat` programs, each run from a parameter file.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use db::{Database, Error, Result};
use home::{Home, Process, Report};
use params::{Login, Refusal};

use crate::cli::HomeOption;
use crate::terminal::{self, Verdict};

#[derive(Clone, Copy)]
pub enum Role {
    Extract,
    Replicat,
}

#[derive(Parser)]
#[command(version, after_help = "GoldenGate's spelling works too: paramfile FILE [reportfile FILE]")]
struct Arguments {
    /// The parameter file
    #[arg(long, value_name = "FILE")]
    paramfile: PathBuf,
    /// Where to write the report [default: dirrpt/GROUP.rpt]
    #[arg(long, value_name = "FILE")]
    reportfile: Option<PathBuf>,
    #[command(flatten)]
    home: HomeOption,
}

pub fn main(role: Role) -> ExitCode {
    let (name, about) = match role {
        Role::Extract => ("extract", "Writes a database's snapshot or changes to trail files"),
        Role::Replicat => ("replicat", "Applies trail files to a database"),
    };
    let dashed = |word: OsString| match word.to_ascii_lowercase().to_str() {
        Some(option @ ("paramfile" | "reportfile")) => format!("--{option}").into(),
        _ => word,
    };
    let matches =
        Arguments::command().name(name).about(about).get_matches_from(std::env::args_os().map(dashed));
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    terminal::exit_code(run(role, &arguments).map(|()| Verdict::Fine))
}

pub fn refused(refusal: Refusal) -> Error {
    Error::fatal(refusal.to_string())
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let limit = params::MAX_FILE_BYTES as u64;
    std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_string(&mut text)).map_err(
        |error| {
            Error::fatal(format!("{}: {error}", path.display()))
                .with_hint("name a parameter file, saved as UTF-8")
        },
    )?;
    if text.len() as u64 > limit {
        return Err(Error::fatal(format!(
            "{} is past the limit of {} MB for a parameter file",
            path.display(),
            limit >> 20
        )));
    }
    Ok(text)
}

fn run(role: Role, arguments: &Arguments) -> Result {
    // As in GoldenGate, `dirprm/x.prm` is found from anywhere.
    let path = Some(arguments.paramfile.clone())
        .filter(|path| path.exists())
        .unwrap_or_else(|| arguments.home.home().resolve(&arguments.paramfile));
    let (text, shown) = (read(&path)?, arguments.paramfile.display().to_string());
    match role {
        Role::Extract => {
            let params::Parsed { settings, notices } =
                params::parse_extract(&shown, &text).map_err(refused)?;
            as_process(arguments, &text, &notices, &settings.group, &settings.source, |database, process| {
                extract::Extract::start(&settings, database, process)?.run(process)
            })
        }
        Role::Replicat => {
            let params::Parsed { settings, notices } =
                params::parse_replicat(&shown, &text).map_err(refused)?;
            as_process(arguments, &text, &notices, &settings.group, &settings.target, |database, process| {
                replicat::run(&settings, database, process)?;
                if settings.end_at_runtime && process.stop.is_raised() {
                    Err(Error::stopped())
                } else {
                    Ok(())
                }
            })
        }
    }
}

/// Starts a report that opens with the parameters.
pub fn start_process(home: &Home, report: &Path, parameters: &str, on_info: fn(&str)) -> Result<Process> {
    let report = Report::start(report, Box::new(on_info), Box::new(terminal::warn))?;
    report.quote(&format!(
        "Trailgate {}\n\n{}\n",
        env!("CARGO_PKG_VERSION"),
        params::mask_passwords(parameters).trim_end()
    ));
    Ok(Process::new(home.clone(), report))
}

/// Notes in the report how the process ended.
pub fn conclude<T>(process: &Process, outcome: Result<T>) -> Result<T> {
    outcome.inspect_err(|error| process.report.error(&error.explained()))
}

fn as_process(
    arguments: &Arguments,
    text: &str,
    notices: &[String],
    group: &str,
    login: &Login,
    work: impl FnOnce(&dyn Database, &Process) -> Result,
) -> Result {
    let home = arguments.home.home();
    let report =
        arguments.reportfile.as_ref().map_or_else(|| home.report_file(group), |path| home.resolve(path));
    let process = start_process(&home, &report, text, |line| terminal::say(line))?;
    terminal::raise_on_interrupt(&process.stop)?;
    notices.iter().for_each(|notice| process.report.info(notice));
    conclude(
        &process,
        crate::drivers::open(login, home.root()).and_then(|database| work(&*database, &process)),
    )
}
