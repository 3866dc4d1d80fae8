//! The command line of `trailgate`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use db::Result;
use home::{Flag, Home};
use params::Pattern;

use crate::job::Job;
use crate::terminal::{self, Verdict};

/// Leaves room for a suffix within a group's name.
const MAX_NAME_CHARS: usize = 26;

/// Copies a live database to another and keeps the copy current.
///
/// A database is postgresql://user@host:port/db, oracle://user@host:port/service, odbc:CONNECTION-STRING
/// or sqlite:PATH. The exit status is 0 for success, 1 when check, verify or lint found something, and 2 or more for a failure.
#[derive(Parser)]
#[command(name = "trailgate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    home: HomeOption,
}

#[derive(Args)]
pub struct HomeOption {
    /// Where parameter files, trails and reports live [default: the current directory]
    #[arg(long, global = true, value_name = "DIR", env = "TRAILGATE_HOME", display_order = 100)]
    home: Option<PathBuf>,
}

impl HomeOption {
    pub fn home(&self) -> Home {
        Home::new(self.home.clone().unwrap_or_else(|| ".".into()))
    }
}

#[derive(Subcommand)]
enum Command {
    /// Load a million rows, change them, catch up and verify; needs no server
    Demo,
    /// Copy the tables, then keep them current; run it again to resume
    Replicate {
        #[command(flatten)]
        pair: Pair,
        #[command(flatten)]
        setup: Setup,
        /// Exit when everything committed so far has been applied
        #[arg(long)]
        once: bool,
        /// Empty target tables that already hold rows
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        disk: Disk,
    },
    /// Once the source is quiet, drain the stream, advance the target's sequences and add its foreign keys
    Cutover {
        /// The URL of the database that is read
        source: String,
        /// The URL of the copy
        target: String,
        /// Which copy, if the target holds several of this source
        #[arg(long, value_parser = name)]
        name: Option<String>,
        /// How long the source must go without a commit to the copied tables
        #[arg(long, value_name = "SECONDS", default_value_t = 3)]
        quiet_for: u32,
        #[command(flatten)]
        disk: Disk,
    },
    /// Compare the tables row by row, and name the rows that differ
    #[command(mut_arg("source", optional_with_group), mut_arg("target", |target| optional_with_group(target).conflicts_with("group")))]
    Verify {
        #[command(flatten)]
        pair: Pair,
        /// Compare through this replicat's MAPs and filters; SOURCE is then needed only if its extract is in another home
        #[arg(long, conflicts_with_all = ["tables", "exclude"])]
        group: Option<params::GroupName>,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        /// How many missing, extra and different rows to name in each table
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        /// Make the rows that differ what the source's are, after showing them and asking
        #[arg(long, conflicts_with = "json")]
        repair: bool,
        /// Repair without asking
        #[arg(long, requires = "repair")]
        yes: bool,
    },
    /// Say whether everything is ready, and what SQL would make it so
    Check {
        #[command(flatten)]
        pair: Pair,
        #[command(flatten)]
        setup: Setup,
    },
    /// Copy a table again, while the others keep flowing
    Reload {
        /// The source's table: schema.table, with * and ?
        table: Pattern,
        /// Which copy or extract, when the home has several
        #[arg(long)]
        name: Option<String>,
    },
    /// Check parameter files and command scripts, with no database
    Lint {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Remove Trailgate's slot, publication or triggers from a source
    Detach {
        /// The URL of the source
        source: String,
        /// Which copy to end, when the source feeds several
        #[arg(long)]
        name: Option<String>,
    },
}

#[derive(Args)]
struct Disk {
    /// Keep the trail and the load within this, such as 500MB [default: 10GB, or half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = crate::replicate::parse_size)]
    max_disk: Option<u64>,
}

#[derive(Args, Default)]
pub struct Pair {
    /// The URL of the database to read
    pub source: String,
    /// The URL of the copy
    pub target: String,
    /// Take only these tables: schema.table, with * and ?; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub tables: Vec<Pattern>,
    /// Leave these tables out; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<Pattern>,
}

#[derive(Args, Default)]
pub struct Setup {
    /// Run the fixes that this user may, such as setting a replica identity
    #[arg(long)]
    pub fix: bool,
    /// Store this for a value that its column cannot hold, and count it [default: stop]
    #[arg(long, value_parser = ["null", "nearest"])]
    pub bad_values: Option<String>,
    /// Names this copy [default: made from the two addresses]
    #[arg(long, value_parser = name)]
    pub name: Option<String>,
    /// Read PostgreSQL through this publication, which the DBA made
    #[arg(long, value_name = "NAME")]
    pub publication: Option<String>,
}

fn optional_with_group(url: clap::Arg) -> clap::Arg {
    url.required(false).required_unless_present("group").default_value("").hide_default_value(true)
}

fn name(text: &str) -> Result<String, String> {
    let is_valid = (1..=MAX_NAME_CHARS).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_valid
        .then(|| text.to_ascii_lowercase())
        .ok_or_else(|| format!("a name has up to {MAX_NAME_CHARS} letters, digits and underscores"))
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        // A complaint quotes the argument at fault, which may be a URL.
        if error.use_stderr() && ["://", "odbc:"].iter().any(|url| error.to_string().contains(url)) {
            shell::complain(params::mask_passwords(error.to_string().trim_end()));
            std::process::exit(error.exit_code());
        }
        error.exit()
    });
    terminal::exit_code(run(cli))
}

fn run(cli: Cli) -> Result<Verdict> {
    match cli.command {
        Command::Demo => crate::demo::run(),
        Command::Replicate { pair, setup, once, replace, disk: Disk { max_disk } } => {
            let options = crate::replicate::Options {
                once,
                replace,
                max_disk,
                is_quiet: false,
                interrupt: Flag::default(),
            };
            terminal::raise_on_interrupt(&options.interrupt)?;
            crate::replicate::run(&Job::new(&pair, &setup)?, &cli.home.home(), &options)
                .map(|()| Verdict::Fine)
        }
        Command::Cutover { source, target, name, quiet_for, disk: Disk { max_disk } } => {
            let quiet_for = std::time::Duration::from_secs(quiet_for.into());
            let options = crate::cutover::Options { quiet_for, max_disk, is_named: name.is_some() };
            let job =
                Job::new(&Pair { source, target, ..Pair::default() }, &Setup { name, ..Setup::default() })?;
            crate::cutover::run(job, &cli.home.home(), &options).map(|()| Verdict::Fine)
        }
        Command::Verify { pair, group, json, limit, repair, yes } => {
            let (home, source) = (cli.home.home(), Some(pair.source.as_str()).filter(|url| !url.is_empty()));
            let copy = match group {
                Some(group) => crate::verify::group::copy_of(&home, &group, source)?,
                None => crate::verify::copy_of(&Job::new(&pair, &Setup::default())?, &home)?,
            };
            let report = copy.verify(limit)?;
            let verdict = crate::verify::judge(&report, json);
            if repair { crate::verify::repair::run(&copy, &report, yes) } else { Ok(verdict) }
        }
        Command::Reload { table, name } => crate::reload::run(&cli.home.home(), &table, name.as_deref()),
        Command::Lint { files } => Ok(crate::lint::run(&cli.home.home(), &files)),
        Command::Check { pair, setup } => crate::check::run(&pair, &setup),
        Command::Detach { source, name } => crate::detach::run(&source, name.as_deref()),
    }
}
