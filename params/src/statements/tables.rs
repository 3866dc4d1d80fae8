//! TABLE and MAP, and the toggles that govern them.

use super::{clauses, errors};
use crate::arguments::{Arguments, Outcome};
use crate::draft::Draft;
use crate::keywords::Role;
use crate::mapping::*;
use crate::name::Qualified;
use crate::{Name, Pattern};

/// GoldenGate's clauses of TABLE and MAP that Trailgate does not have.
#[rustfmt::skip]
pub const LACKING_CLAUSES: &[&str] = &[
    "COMPARECOLS", "DEF", "EVENTACTIONS", "EXITPARAM", "FETCHCOLS", "FETCHCOLSEXCEPT", "FETCHMODCOLS", "FETCHBEFOREFILTER",
    "RESOLVECONFLICT", "TARGETDEF", "THREAD", "THREADRANGE", "TRIMSPACES", "TRIMVARSPACES",
];

const TABLE_CLAUSES: [&str; 8] =
    ["TARGET", "KEYCOLS", "COLS", "COLSEXCEPT", "TOKENS", "SQLPREDICATE", "QUERY", "GETBEFORECOLS"];

#[rustfmt::skip]
const MAP_CLAUSES: [&str; 12] = [
    "KEYCOLS", "HANDLECOLLISIONS", "NOHANDLECOLLISIONS", "INSERTALLRECORDS", "INSERTMISSINGUPDATES", "LOADMODE", "REPERROR",
    "ERRORTABLE", "EXCEPTIONSONLY", "MAPEXCEPTION", "INSERTAPPEND", "NOINSERTAPPEND",
];

pub fn is_clause(name: &str) -> bool {
    [LACKING_CLAUSES, &TABLE_CLAUSES, &MAP_CLAUSES, &clauses::SHARED]
        .iter()
        .any(|names| names.contains(&name))
}

/// Notes the container that a login is to reach. A login reaches one.
fn reach(draft: &mut Draft, catalog: Option<Name>, arguments: &Arguments) -> Outcome {
    match (catalog, &draft.catalog) {
        (Some(new), Some(old)) if !old.folded().eq_ignore_ascii_case(&new.folded()) => Err(arguments
            .mistake("Trailgate does not have groups that span containers")
            .help("use a group for each")),
        (new, _) => {
            draft.catalog = new.or(draft.catalog.take());
            Ok(())
        }
    }
}

fn source_name(draft: &Draft, arguments: &mut Arguments) -> Outcome<Qualified> {
    let Qualified { catalog, pattern } = arguments.name("a table name")?;
    Ok(Qualified { catalog: catalog.or_else(|| draft.source_catalog.clone()), pattern })
}

pub fn source_catalog(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.source_catalog = Some(arguments.name("a container's name")?);
    Ok(())
}

pub fn default_schema(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    draft.default_schema = Some(arguments.name::<Name>("a schema name")?.fill(""));
    Ok(())
}

pub fn table(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let Qualified { catalog, pattern } = source_name(draft, arguments)?;
    reach(draft, catalog, arguments)?;
    let mapping = Mapping { operations: draft.operations, ..Mapping::default() };
    let mut table =
        Table { ignore_truncates: draft.truncates == Truncates::Ignore, mapping, ..Table::of(pattern) };
    while let Some(clause) =
        arguments.option(&[&TABLE_CLAUSES[..], &clauses::SHARED].concat(), LACKING_CLAUSES)?
    {
        match clause {
            "TARGET" => table.target = Some(arguments.name::<Qualified>("a target table name")?.pattern),
            "KEYCOLS" => table.key_columns = arguments.columns()?,
            "COLS" | "COLSEXCEPT"
                if !matches!(table.mapping.defaults, Defaults::All | Defaults::Matching) =>
            {
                return Err(arguments.mistake("the columns have been chosen already"));
            }
            "COLS" => table.mapping.defaults = Defaults::Only(arguments.columns()?),
            "COLSEXCEPT" => table.mapping.defaults = Defaults::Except(arguments.columns()?),
            "TOKENS" => clauses::enclosed(draft, arguments, |parser| {
                while !parser.arguments.is_empty() {
                    table.tokens.push(parser.assignment().map(|(name, value)| (name.to_uppercase(), value))?);
                }
                Ok(())
            })?,
            "SQLPREDICATE" => table.predicate = Some(predicate(arguments)?),
            "QUERY" if table.pattern.is_wild() => {
                return Err(arguments.mistake("a query needs a name without wildcards"));
            }
            "QUERY" => table.query = Some(clauses::query(arguments)?),
            "GETBEFORECOLS" => {
                arguments.enclosed().map(|_| draft.notice(clause, crate::keywords::ALL_IS_LOGGED))?
            }
            _ => clauses::read(clause, &mut table.mapping, draft, arguments)?,
        }
    }
    if table.query.is_some() && table.predicate.is_some() {
        return Err(arguments
            .mistake("a QUERY takes no SQLPREDICATE")
            .help("put the condition in the query"));
    }
    if table.mapping.has_counter() || table.tokens.iter().any(|(_, value)| value.has_part(is_counter)) {
        return Err(arguments
            .mistake("@SEQUENCE commits with a target's rows")
            .help("move it to the replicat's MAP"));
    }
    draft.tables.push(table);
    Ok(())
}

fn predicate(arguments: &mut Arguments) -> Outcome<String> {
    let text = arguments.text("a condition in quotes")?;
    match text.trim().split_once(|letter: char| letter.is_whitespace()) {
        Some((word, condition)) if word.eq_ignore_ascii_case("WHERE") => Ok(condition.to_owned()),
        Some((word, _)) if word.eq_ignore_ascii_case("AS") => Err(arguments
            .mistake("Trailgate does not have AS OF here, since a load takes its own snapshot")
            .help("remove it: the replicat goes on from the load's position by itself")),
        _ => Ok(text),
    }
}

pub fn map(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let source = source_name(draft, arguments)?;
    let (mut map, only_exceptions) = map_of(source, draft, arguments, false)?;
    if !only_exceptions {
        draft.maps.push(map);
        return Ok(());
    }
    as_exceptions(&mut map, arguments)?;
    match draft
        .maps
        .last_mut()
        .filter(|above| above.source.to_string().eq_ignore_ascii_case(&map.source.to_string()))
    {
        Some(above) if above.exceptions.is_none() => above.exceptions = Some(Box::new(map)),
        _ => {
            return Err(arguments.mistake(
                "an EXCEPTIONSONLY MAP follows the one MAP whose errors it takes, with the same source",
            ));
        }
    }
    Ok(())
}

/// Each rejected change becomes one new row.
fn as_exceptions(map: &mut Map, arguments: &Arguments) -> Outcome {
    (map.mapping.operations, map.handle_collisions) =
        (Operations { insert_all_records: true, ..Operations::default() }, false);
    match map.mapping.has_counter() || !map.mapping.lookups.is_empty() || !map.mapping.filters.is_empty() {
        true => Err(arguments.mistake("a map of exceptions takes no SQLEXEC, @SEQUENCE, WHERE or FILTER")),
        false => Ok(()),
    }
}

/// Reads from TARGET on, and says whether the MAP is EXCEPTIONSONLY.
fn map_of(
    source: Qualified,
    draft: &mut Draft,
    arguments: &mut Arguments,
    is_inner: bool,
) -> Outcome<(Map, bool)> {
    // People put it before TARGET as well as after.
    let mut only_exceptions = arguments.accept(&["EXCEPTIONSONLY"]).is_some();
    arguments.required_option(&["TARGET"], &[])?;
    let Qualified { catalog, pattern: target } = arguments.name("a target table name")?;
    reach(draft, catalog.filter(|catalog| !catalog.is_wild()), arguments)?;
    let mut map = Map {
        catalog: source.catalog.clone(),
        source: source.pattern.clone(),
        target,
        key_columns: Vec::new(),
        handle_collisions: draft.handle_collisions,
        truncates: draft.truncates,
        mapping: Mapping { operations: draft.operations, ..Mapping::default() },
        load_mode: draft.load_mode,
        replacement: draft.replacement,
        errors: draft.errors.clone(),
        exceptions: None,
    };
    while let Some(clause) =
        arguments.option(&[&MAP_CLAUSES[..], &clauses::SHARED].concat(), LACKING_CLAUSES)?
    {
        match clause {
            "KEYCOLS" => map.key_columns = arguments.columns()?,
            "HANDLECOLLISIONS" | "NOHANDLECOLLISIONS" => map.handle_collisions = clause == "HANDLECOLLISIONS",
            "INSERTALLRECORDS" | "INSERTMISSINGUPDATES" => switch(&mut map.mapping.operations, clause),
            "LOADMODE" => map.load_mode = Some(load_mode(arguments)?),
            "REPERROR" => errors::rule(&mut map.errors, arguments)?,
            "ERRORTABLE" => errors::table(&mut map.errors, arguments)?,
            "EXCEPTIONSONLY" => only_exceptions = true,
            "MAPEXCEPTION" if is_inner => {
                return Err(arguments.mistake("a map of exceptions has none of its own"));
            }
            "MAPEXCEPTION" => {
                let (mut inner, _) = map_of(source.clone(), draft, &mut arguments.enclosed()?, true)?;
                as_exceptions(&mut inner, arguments)?;
                map.exceptions = Some(Box::new(inner));
            }
            "INSERTAPPEND" | "NOINSERTAPPEND" => draft.notice(clause, "rows are always inserted in bulk"),
            _ => clauses::read(clause, &mut map.mapping, draft, arguments)?,
        }
    }
    Ok((map, only_exceptions))
}

pub fn load_mode(arguments: &mut Arguments) -> Outcome<LoadMode> {
    Ok(match arguments.required_option(&["APPEND", "UPSERT", "REPLACE"], &[])? {
        "APPEND" => LoadMode::Append,
        "UPSERT" => LoadMode::Upsert,
        _ => LoadMode::Replace,
    })
}

pub fn replacement(arguments: &mut Arguments) -> Outcome<Option<crate::Replacement>> {
    Ok(match arguments.required_option(&["NULL", "NEAREST", "NEVER"], &[])? {
        "NULL" => Some(crate::Replacement::Null),
        "NEAREST" => Some(crate::Replacement::Nearest),
        _ => None,
    })
}

fn switch(operations: &mut Operations, keyword: &str) {
    let off = ["NO", "IGNORE"].iter().find_map(|prefix| keyword.strip_prefix(prefix));
    let (is_on, [inserts, updates, deletes]) = (off.is_none(), &mut operations.ignores);
    match off.unwrap_or(keyword.trim_start_matches("GET")) {
        "INSERTS" => *inserts = !is_on,
        "UPDATES" => *updates = !is_on,
        "DELETES" => *deletes = !is_on,
        "UPDATEBEFORES" => operations.get_update_befores = is_on,
        "INSERTALLRECORDS" => operations.insert_all_records = is_on,
        "INSERTUPDATES" => operations.insert_updates = is_on,
        "INSERTDELETES" => operations.insert_deletes = is_on,
        "INSERTMISSINGUPDATES" => operations.insert_missing_updates = is_on,
        "UPDATEINSERTS" => operations.update_inserts = is_on,
        _ => operations.update_deletes = is_on,
    }
}

pub fn toggle(draft: &mut Draft, _: &mut Arguments) -> Outcome {
    match draft.keyword {
        keyword if draft.role != Role::Replicat && keyword.ends_with("BEFORES") => {
            draft.notice(keyword, crate::keywords::ALL_IS_LOGGED)
        }
        keyword => switch(&mut draft.operations, keyword),
    }
    Ok(())
}

pub fn exclude(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let Qualified { catalog, pattern } = arguments.name("a table name")?;
    draft.excluded.push((catalog, pattern));
    Ok(())
}

pub fn exclude_schema(draft: &mut Draft, arguments: &mut Arguments) -> Outcome {
    let Pattern { schema: catalog, table: schema } = arguments.name("a schema name")?;
    draft.excluded.push((catalog, Pattern { schema: Some(schema), table: Name::loose("*") }));
    Ok(())
}
