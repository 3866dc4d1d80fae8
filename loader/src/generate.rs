//! GENLOADFILES: the files of a template, for each table that the MAPs take.

use std::collections::{BTreeSet, HashMap};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use db::{Database, Error, Result, Target, TargetOptions};
use home::{Home, Process};
use mapping::{Selection, TableIndex, column_named};
use trail::{Column, DataType, TableDef, TableName};

use crate::Definitions;
use crate::guards::{Guard, guards};
use crate::loaders::Loader;
use crate::script::Script;
use crate::template::{Section, Template};

/// Where a run file finds the target's password.
pub const PASSWORD_VARIABLE: &str = "TRAILGATE_PASSWORD";

const TOKENS: &str = "?table, ?source, ?target, ?columns, ?fields, ?datafile, ?checks, ?triggers, ?login, ?user, ?connection and ?database";

/// How a run file logs in.
pub struct Access {
    pub user: String,
    /// The name by which the parameters know the database.
    pub connection: String,
    /// A command that runs the one after it with [`PASSWORD_VARIABLE`] set.
    pub login: Vec<String>,
}

/// What one table's tokens stand for.
struct Tokens<'a> {
    loader: Loader,
    access: &'a Access,
    database: &'a str,
    stem: &'a str,
    source: &'a TableName,
    target: &'a TableDef,
    columns: &'a [&'a Column],
    guards: &'a [Guard],
    /// As the parameters name it, and in full.
    data: [&'a Path; 2],
    quiets_triggers: bool,
}

pub fn generate(
    settings: &params::Replicat,
    template: &Path,
    database: &dyn Database,
    access: &Access,
    process: &Process,
) -> Result {
    let (home, shown) = (&process.home, template.display());
    let Template { loader, files: sections } = Template::find(home, template)?;
    if let Some(engine) = loader.engine().filter(|engine| *engine != database.engine()) {
        return Err(Error::fatal(format!("{shown} loads {engine}, but the target is {}", database.engine()))
            .with_hint("name the target's own template"));
    }
    let definitions = settings
        .source_definitions
        .as_ref()
        .map(|named| Definitions::read(&home.resolve(&named.path)))
        .transpose()?;
    let mut target = database.target(&TargetOptions {
        suppress_triggers: settings.suppress_triggers,
        ..TargetOptions::default()
    })?;
    let pairs = pairs(settings, definitions.as_ref(), &mut *target)?;
    let has_several = pairs.iter().any(|(source, _)| *source != pairs[0].0);
    let by_position = settings.columns_by_position
        || settings.source_definitions.as_ref().is_some_and(|named| named.overrides);
    let (url, mut files) = (database.url(), HashMap::new());
    for ((source, name), stem) in pairs.iter().zip(stems(&pairs)) {
        let table = target.describe(name)?;
        table.refuse_reactions(settings.suppress_triggers && !target.suppresses_triggers())?;
        let own_names: Vec<String> = table.def.columns.iter().map(|column| column.name.clone()).collect();
        let names =
            definitions.as_ref().map_or(Ok(&own_names[..]), |definitions| definitions.columns(source))?;
        let columns = names.iter().map(|name| column(&table.def, name)).collect::<Result<Vec<_>>>()?;
        let data = data_file(home, settings.input.path(), loader, source, has_several);
        let tokens = Tokens {
            loader,
            access,
            database: url.strip_prefix("sqlite:").unwrap_or(&url),
            stem: &stem,
            source,
            target: &table.def,
            columns: &columns,
            guards: &guards(loader, &columns, Some(names).filter(|_| !by_position)),
            data: [&data, &std::path::absolute(home.resolve(&data)).map_err(home::Error::at(&data))?],
            quiets_triggers: target.suppresses_triggers(),
        };
        let mut written = Vec::new();
        for section in &sections {
            let (path, text) = tokens.render(section).map_err(|error| error.at(name))?;
            written.push(path.display().to_string());
            if files.insert(path.clone(), text).is_some() {
                return Err(Error::fatal(format!("{} would be written twice", path.display()))
                    .with_hint("give each table a parameter file of its own"));
            }
        }
        process.report.info(&format!("{name}: {}, to load {}", db::sql::list(written), data.display()));
    }
    files.into_iter().try_for_each(|(path, text)| write(&home.resolve(path), &text))
}

fn write(path: &Path, text: &str) -> Result {
    home::write_private(path, text)?;
    if Script::of(path).is_some() {
        std::fs::set_permissions(path, Permissions::from_mode(0o700)).map_err(home::Error::at(path))?;
    }
    Ok(())
}

/// The extract may have had more tables than the MAPs do.
fn data_file(home: &Home, named: &Path, loader: Loader, source: &TableName, has_several: bool) -> PathBuf {
    let own = output::table_file(named, loader.format(), source, true);
    if has_several || (home.resolve(&own).exists() && !home.resolve(named).exists()) {
        own
    } else {
        named.to_owned()
    }
}

fn column<'a>(table: &'a TableDef, name: &str) -> Result<&'a Column> {
    let found = column_named(&table.columns, name)?.map(|index| &table.columns[index]);
    let column = found
        .ok_or_else(|| Error::fatal(format!("{} has no column {name} that can be loaded", table.name)))?;
    if let DataType::Decimal { limits: Some((_, ..0)) } = column.data_type {
        return Err(Error::fatal(format!(
            "{}.{name} rounds whole numbers, and a loader would not say so",
            table.name
        ))
        .with_hint("load it with replicat"));
    }
    Ok(column)
}

/// Each source table with its target. Without definitions, a wildcard stands for the target's own names.
fn pairs(
    settings: &params::Replicat,
    definitions: Option<&Definitions>,
    target: &mut dyn Target,
) -> Result<Vec<(TableName, TableName)>> {
    let (tables, mut pairs) = (target.tables()?, BTreeSet::new());
    let index = TableIndex::new(tables.clone());
    let defined: Option<Vec<TableName>> =
        definitions.map(|definitions| definitions.tables().cloned().collect());
    for map in &settings.maps {
        if map.mapping != params::Mapping::default() {
            return Err(Error::fatal(format!("a loader cannot map or filter the rows of {}", map.source))
                .with_hint("move the MAP's clauses to the extract's TABLE"));
        }
        let guess = |like: &TableName| {
            let part = |name: Option<&params::Name>, own: &str| {
                name.filter(|name| !name.is_wild()).map_or(own.to_owned(), |name| name.fill(""))
            };
            TableName::new(
                part(map.source.schema.as_ref(), &like.schema),
                part(Some(&map.source.table), &like.table),
            )
        };
        let guessed: Vec<TableName> = match &defined {
            Some(_) => Vec::new(),
            None if map.target.is_wild() => tables
                .iter()
                .filter(|table| map.target.matches(&table.schema, &table.table))
                .map(guess)
                .collect(),
            None if map.source.is_wild() => {
                return Err(Error::fatal(format!(
                    "only SOURCEDEFS can say which tables {} stands for",
                    map.source
                )));
            }
            None => vec![guess(&index.resolve(&map.target, &TableName::new("", ""))?)],
        };
        for source in Selection::new([map.source.clone()], &settings.rules_for(None).1)
            .select(defined.as_ref().unwrap_or(&guessed))?
        {
            pairs.insert((source.clone(), index.resolve(&map.target, &source)?));
        }
    }
    Ok(pairs.into_iter().collect())
}

/// `EMP`, or `SCOTT.EMP` where two schemas have one.
fn stems(pairs: &[(TableName, TableName)]) -> Vec<String> {
    let (stem, mut counts) =
        (|name: &str| home::file_name_of(&name.to_uppercase()), HashMap::<_, u32>::new());
    pairs.iter().for_each(|(_, target)| *counts.entry(stem(&target.table)).or_default() += 1);
    let name = |TableName { schema, table }: &TableName| match counts[&stem(table)] {
        1 => stem(table),
        _ => format!("{}.{}", stem(schema), stem(table)),
    };
    pairs.iter().map(|(_, target)| name(target)).collect()
}

impl Tokens<'_> {
    fn render(&self, section: &Section) -> Result<(PathBuf, String)> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        let (source, target, data) =
            (self.source.to_string(), self.target.name.to_string(), self.data[1].to_string_lossy());
        if let Some(name) = names
            .chain([&source, &target, &*data, self.database])
            .find(|name| name.contains(char::is_control))
        {
            return Err(Error::fatal(format!(
                "{name:?} has a control character, which a loader's files cannot hold"
            ))
            .with_hint("load it with replicat"));
        }
        let only_stem = |token: &str| {
            if token == "table" {
                Ok(self.stem.to_owned())
            } else {
                Err(Error::fatal("a file's name may only have ?table"))
            }
        };
        let path = PathBuf::from(section.name.fill(only_stem)?);
        let (script, mut text) = (Script::of(&path), String::new());
        for line in &section.lines {
            text += &(line.fill(|token| self.value(token, script))? + "\n");
        }
        let is_for_windows = script.map_or(self.loader == Loader::Bcp, |script| script == Script::Batch);
        Ok((path, if is_for_windows { text.replace('\n', "\r\n") } else { text }))
    }

    /// In a script each value is one word. In a control file it is in the loader's own language.
    fn value(&self, token: &str, script: Option<Script>) -> Result<String> {
        let loader = self.loader;
        let text = |text: &str| script.map_or_else(|| loader.quoted(text), |script| script.word(text));
        let code = |code: &str| {
            if script.is_some() || loader.is_awk() { text(code) } else { Ok(code.to_owned()) }
        };
        match (token, script) {
            ("table", _) => Ok(self.stem.to_owned()),
            ("source", _) => text(&self.source.to_string()),
            ("target", _) => code(&loader.table(self.target)?),
            ("columns", _) => code(&loader.columns(self.columns)),
            ("fields", _) => code(&loader.fields(self.target, self.columns)?),
            ("triggers", _) => code(if self.quiets_triggers { loader.quiet_triggers() } else { "" }),
            ("user", _) => text(&self.access.user),
            ("connection", _) => text(&self.access.connection),
            ("database", _) => text(self.database),
            ("datafile", Some(Script::Batch)) => text(&self.data[0].to_string_lossy().replace('/', "\\")),
            ("datafile", Some(Script::Bash)) => text(&self.data[1].to_string_lossy()),
            ("datafile", None) => loader.path(&self.data[1].to_string_lossy()),
            ("checks", Some(script)) => script.checks(self.guards),
            ("login", Some(Script::Bash)) => {
                Ok(db::sql::joined(self.access.login.iter().map(|word| home::shell_word(word)), " "))
            }
            ("checks" | "login", _) => {
                Err(Error::fatal(format!("?{token} has no place in this kind of file")))
            }
            ("pw" | "password", _) => Err(Error::fatal("no generated file may hold a password")
                .with_hint(format!("use ?login and ${PASSWORD_VARIABLE}"))),
            _ => Err(Error::fatal(format!("there is no token ?{token}"))
                .with_hint(format!("there are {TOKENS}; write ?? for a question mark"))),
        }
    }
}
