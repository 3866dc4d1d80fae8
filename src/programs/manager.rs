//! `manager`, in the foreground or by START MANAGER.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use db::Result;
use params::{GroupName, Parsed};

use crate::cli::HomeOption;
use crate::duty::Duty;

#[derive(Parser)]
struct Arguments {
    /// The parameter file [default: dirprm/mgr.prm, if there is one]
    #[arg(long, value_name = "FILE")]
    paramfile: Option<PathBuf>,
    /// Where to write the report [default: dirrpt/MGR.rpt]
    #[arg(long, value_name = "FILE")]
    reportfile: Option<PathBuf>,
    #[command(flatten)]
    home: HomeOption,
    #[arg(long, hide = true)]
    detached: bool,
}

pub fn main() -> ExitCode {
    super::main(
        "manager",
        "Supervises a home's groups, purges its trails, and receives those of other homes",
        run,
    )
}

fn run(arguments: Arguments) -> Result {
    let (home, name) = (arguments.home.home(), GroupName::manager());
    if arguments.detached {
        home::leave_terminal();
    }
    let report = arguments.reportfile.map_or_else(|| home.report_file(&name), |path| home.resolve(path));
    let named = arguments.paramfile.or(Some(home.parameter_file(&name)).filter(|path| path.exists()));
    Duty::take(&home, &name, &report, |line| shell::say(line))?.finish(|duty| {
        let (_, file) =
            named.map(|path| super::read_parameters(&home, &path)).transpose()?.unwrap_or_default();
        duty.process.report.echo(&file.text);
        let Parsed { settings, notices, .. } = params::parse_manager(&file)?;
        notices.iter().for_each(|notice| duty.process.report.info(notice));
        crate::terminal::raise_on_interrupt(&duty.process.stop)?;
        let (asked, home) = (settings.clone(), home.clone());
        duty.serve(move |request| manager::answer(&asked, &home, request))?;
        manager::run(&settings, crate::drivers::connect, &duty.process)
    })
}
