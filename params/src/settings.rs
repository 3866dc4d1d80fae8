//! What a parameter file says, once it is known to make sense.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{Ddl, GroupName, Groups, Map, Name, Pattern, Table};

/// The most that a parameter file may hold.
pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const DEFAULT_PORT: u16 = 7809;
pub const TRAIL_MEGABYTES: std::ops::RangeInclusive<u64> = 1..=2000;

#[derive(Debug, PartialEq)]
pub struct Parsed<T> {
    pub settings: T,
    pub process: ProcessSettings,
    /// One line for each parameter that has no effect here.
    pub notices: Vec<String>,
}

impl<T> Parsed<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Parsed<U> {
        Parsed { settings: change(self.settings), process: self.process, notices: self.notices }
    }
}

/// What any program's file may say of its process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessSettings {
    /// SETENV.
    pub environment: BTreeMap<String, String>,
    pub report_count: Option<ReportCount>,
    /// CHECKPARAMS.
    pub only_checks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportCount {
    pub every: Pace,
    pub has_rate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Records(u64),
    Time(Duration),
}

/// What the home's GLOBALS file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Globals {
    /// For a replicat that is added without one.
    pub checkpoint_table: Option<Pattern>,
    /// NOUSEANSISQLQUOTES.
    pub has_old_quotes: bool,
}

/// What ggsci's ADD said of a group, which its file need not repeat.
#[derive(Clone, Debug, Default)]
pub struct Added {
    /// What a pump or a replicat reads.
    pub input: Option<Files>,
    /// SOURCEISTABLE or SPECIALRUN.
    pub runs_once: bool,
    pub checkpoint_table: Option<Pattern>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// A URL, or the name of a connection. With an alias it may be empty.
    pub database: String,
    pub user: Option<String>,
    pub password: Option<String>,
    /// An entry of the credential store.
    pub alias: Option<String>,
    #[serde(skip)]
    pub route: Route,
}

/// What a parameter file says of how its database is reached.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// Whether SOURCEDB or TARGETDB gave the name, which if unbound is then an ODBC data source.
    pub is_data_source: bool,
    /// The Oracle container to work in.
    pub catalog: Option<String>,
    pub uses_oci: bool,
    /// DBOPTIONS HOST and CONNECTIONPORT.
    pub host: Option<String>,
    pub port: Option<u16>,
    /// Recorded redo, which stands in for the database.
    pub replay_file: Option<PathBuf>,
}

/// TRANLOGOPTIONS.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogOptions {
    pub publication: Option<String>,
    pub excluded_users: Vec<String>,
    pub record_file: Option<PathBuf>,
}

impl std::fmt::Debug for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:?} as {:?}",
            crate::mask_passwords(&self.database),
            self.user.as_ref().or(self.alias.as_ref())
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Files {
    /// EXTTRAIL or RMTTRAIL.
    Trail { prefix: PathBuf, megabytes: Option<u64> },
    /// EXTFILE or RMTFILE.
    Single { path: PathBuf },
}

impl Files {
    /// The file through which RMTTASK feeds a replicat.
    pub fn of_task(group: &GroupName) -> Files {
        Files::Single { path: format!("dirdat/{}.task", group.as_str()).into() }
    }

    pub fn path(&self) -> &Path {
        let (Files::Trail { prefix: path, .. } | Files::Single { path }) = self;
        path
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Extract {
    pub group: GroupName,
    pub input: Input,
    pub output: Output,
    pub tables: Vec<Table>,
    pub excluded: Vec<Pattern>,
    /// The container that the tables are in.
    pub catalog: Option<Name>,
    pub log: LogOptions,
    pub ddl: Ddl,
    pub end_at_runtime: bool,
}

impl Replicat {
    /// The MAPs and the excludes that hold for a source in this container.
    pub fn rules_for(&self, container: Option<&str>) -> (Vec<&Map>, Vec<Pattern>) {
        let holds = |catalog: &Option<Name>| {
            catalog.as_ref().zip(container).is_none_or(|(wanted, found)| wanted.matches(found))
        };
        let excluded = self.excluded.iter().filter(|(catalog, _)| holds(catalog));
        (
            self.maps.iter().filter(|map| holds(&map.catalog)).collect(),
            excluded.map(|(_, pattern)| pattern.clone()).collect(),
        )
    }
}

impl Extract {
    pub fn is_meant_to_end(&self) -> bool {
        self.end_at_runtime || matches!(self.input, Input::Tables(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A database's changes.
    Log(Login),
    /// A snapshot of its tables.
    Tables(Login),
    /// A local trail, which makes the extract a pump.
    Trail(PathBuf),
}

impl Input {
    pub fn login(&self) -> Option<&Login> {
        match self {
            Input::Log(login) | Input::Tables(login) => Some(login),
            Input::Trail(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub files: Files,
    pub format: Format,
    /// The manager that writes the files, if they are remote.
    pub host: Option<Host>,
    /// The replicat that RMTTASK runs there.
    pub task: Option<GroupName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub name: String,
    pub port: u16,
    pub compresses: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Format {
    #[default]
    Trail,
    Plain(Plain),
    SqlLoader,
    Bcp,
}

/// The options of FORMATASCII.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plain {
    pub delimiter: u8,
    pub has_names: bool,
    pub has_header_fields: bool,
    pub has_column_headers: bool,
    pub has_transactions: bool,
    pub has_quotes: bool,
    pub has_placeholders: bool,
    pub null_is_empty: bool,
    /// How many characters of the commit time each record carries.
    pub time_chars: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replicat {
    pub group: GroupName,
    pub target: Login,
    pub input: Files,
    pub maps: Vec<Map>,
    /// Each with the container that it is meant for, if only one.
    pub excluded: Vec<(Option<Name>, Pattern)>,
    pub ddl: Ddl,
    /// DEFAULTSCHEMA.
    pub default_schema: Option<String>,
    /// ALLOWDUPTARGETMAP.
    pub allows_twin_maps: bool,
    pub checkpoint_table: Option<Pattern>,
    pub discard_file: Option<DiscardFile>,
    /// GROUPTRANSOPS. Without it, a target transaction takes all that is waiting, up to a size.
    pub group_operations: Option<u64>,
    /// ASSUMETARGETDEFS OVERRIDE.
    pub columns_by_position: bool,
    pub source_definitions: Option<SourceDefinitions>,
    /// The template of GENLOADFILES.
    pub load_template: Option<PathBuf>,
    pub suppress_triggers: bool,
    pub end_at_runtime: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceDefinitions {
    pub path: PathBuf,
    /// Whether they name the trail's columns, in place of the trail's own definitions.
    pub overrides: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiscardFile {
    pub path: Option<PathBuf>,
    pub purge: bool,
    pub max_bytes: u64,
}

impl Default for DiscardFile {
    fn default() -> Self {
        DiscardFile { path: None, purge: false, max_bytes: 50 << 20 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Defgen {
    pub name: GroupName,
    pub source: Login,
    pub file: DefinitionsFile,
    pub tables: Vec<Table>,
    pub excluded: Vec<Pattern>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DefinitionsFile {
    pub path: PathBuf,
    pub appends: bool,
    pub purges: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Manager {
    /// Without one, the manager takes no trails from other homes.
    pub port: Option<u16>,
    pub auto_start: Vec<Groups>,
    pub auto_restart: Vec<Restart>,
    pub schedules: Vec<Schedule>,
    pub purges: Vec<Purge>,
    pub purge_every: Duration,
    pub lag_every: Duration,
    pub lag_info: Option<Duration>,
    pub lag_critical: Option<Duration>,
    /// In bytes.
    pub retention_warning: u64,
    pub retention_every: Duration,
    pub access_rules: Vec<AccessRule>,
}

impl Default for Manager {
    fn default() -> Self {
        Manager {
            port: None,
            auto_start: Vec::new(),
            auto_restart: Vec::new(),
            schedules: Vec::new(),
            purges: Vec::new(),
            purge_every: Duration::from_mins(10),
            lag_every: Duration::from_hours(1),
            lag_info: None,
            lag_critical: None,
            retention_warning: 1 << 30,
            retention_every: Duration::from_secs(30),
            access_rules: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Restart {
    pub groups: Groups,
    /// The first restart is not counted among these.
    pub retries: u64,
    pub wait: Duration,
    pub reset: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// Each but the first starts when the one before has finished.
    pub groups: Vec<GroupName>,
    pub every: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Purge {
    /// A directory, and a pattern for the trails or files in it.
    pub path: PathBuf,
    pub keep_files: u64,
    pub keep_for: Duration,
    /// NOUSECHECKPOINTS: a trail that nothing here reads is purged too.
    pub takes_unread: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AccessRule {
    /// Each of these three is `None` where the rule takes any.
    pub network: Option<IpNet>,
    pub peer: Option<Name>,
    pub service: Option<Service>,
    pub priority: u64,
    pub allows: bool,
}

/// What a sender asks of a manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// To write a trail or a file.
    Collect,
    /// To run a replicat on what it sends.
    Task,
    /// GoldenGate's remote ggsci and monitors, which no Trailgate manager serves.
    Other,
}
