//! Works out from an ALTER TABLE what it did to a table's columns.
//!
//! Only clauses that are known to leave every stored value as it was are followed. Any other is a doubt, and the
//! table is copied again. The next rows' own description then checks what was worked out here.

use trail::Value;

use crate::catalog::Layout;
use crate::lexer::{Token, Words};
use crate::types::{Field, Kind};

/// The table after one clause, and the cell that its rows have in a column that the clause adds.
pub struct Step {
    pub layout: Layout,
    pub fill: Option<(usize, Vec<u8>)>,
}

/// Clauses that change neither columns nor rows.
const HARMLESS: &[&str] = &[
    "ALGORITHM",
    "LOCK",
    "FORCE",
    "COMMENT",
    "AUTO_INCREMENT",
    "ROW_FORMAT",
    "KEY_BLOCK_SIZE",
    "STATS_PERSISTENT",
    "STATS_AUTO_RECALC",
    "STATS_SAMPLE_PAGES",
    "ENABLE KEYS",
    "DISABLE KEYS",
    "ALTER",
    "ADD INDEX",
    "ADD KEY",
    "ADD FULLTEXT",
    "ADD SPATIAL",
    "ADD UNIQUE",
    "ADD CHECK",
    "ADD PARTITION",
    "DROP CHECK",
    "PARTITION BY",
    "REMOVE PARTITIONING",
    "REORGANIZE PARTITION",
    "COALESCE PARTITION",
    "ANALYZE PARTITION",
    "OPTIMIZE PARTITION",
    "REBUILD PARTITION",
];
const NOT_COLUMNS: &[&str] = &["PRIMARY", "FOREIGN", "PARTITION", "SYSTEM", "PERIOD", "VECTOR"];

struct Declaration {
    field: Field,
    /// `Err` if it is not a constant.
    default: Result<Option<String>, ()>,
    /// The name of the column that it is to follow, or none for the first place.
    after: Option<Option<String>>,
}

/// `None` if the rows may have changed, or the statement is not understood.
pub fn follow(before: &Layout, clauses: &[Token], is_mariadb: bool) -> Option<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    for clause in Words(clauses).clauses().filter(|clause| !clause.0.is_empty()) {
        let mut layout = steps.last().map_or(before, |step| &step.layout).clone();
        let fill = apply(&mut layout, before, clause, is_mariadb)?;
        steps.push(Step { layout, fill });
    }
    Some(steps)
}

/// The server reads every clause against the table as it was `before` the statement.
fn apply(
    layout: &mut Layout,
    before: &Layout,
    mut words: Words<'_>,
    is_mariadb: bool,
) -> Option<Option<(usize, Vec<u8>)>> {
    let old = |layout: &Layout, name: &str| {
        layout.find(name).filter(|&index| before.fields.contains(&layout.fields[index]))
    };
    // Table options need no commas between them.
    if ["CHARSET", "CHARACTER SET", "COLLATE", "ENGINE", "VERSIONING"].iter().any(|option| words.has(option))
        && !{ words }.eat_any(&["ADD", "MODIFY", "CHANGE", "PARTITION BY", "REORGANIZE"])
    {
        words.eat("ENGINE").then(|| words.symbol('='))?;
        return (words.eat("InnoDB") && words.0.is_empty()).then_some(None);
    }
    if words.eat_any(HARMLESS) {
    } else if words.eat_any(&["ADD CONSTRAINT", "ADD FOREIGN KEY"]) {
        (!["PRIMARY KEY", "CASCADE", "SET NULL", "SET DEFAULT"].iter().any(|phrase| words.has(phrase)))
            .then_some(())?;
    } else if words.eat_any(&[
        "DROP INDEX",
        "DROP KEY",
        "DROP CONSTRAINT",
        "DROP FOREIGN KEY",
        "RENAME INDEX",
        "RENAME KEY",
    ]) {
        words.eat("IF EXISTS");
        (words.name()?.to_lowercase() != layout.key_index.to_lowercase()).then_some(())?;
    } else if words.eat("ADD COLUMN") || (words.eat("ADD") && !{ words }.eat_any(NOT_COLUMNS)) {
        let may_exist = words.eat("IF NOT EXISTS");
        let declaration = declaration(words, layout, is_mariadb)?;
        return match layout.find(&declaration.field.name) {
            Some(_) => may_exist.then_some(None),
            None => add(layout, declaration),
        };
    } else if words.eat("DROP COLUMN") || (words.eat("DROP") && !{ words }.eat_any(NOT_COLUMNS)) {
        words.eat("IF EXISTS");
        let dropped = layout.fields.remove(old(layout, words.name()?)?);
        (!layout.key.contains(&dropped.name)).then_some(())?;
    } else if words.eat("RENAME COLUMN") {
        let index = old(layout, words.name()?)?;
        rename(layout, index, words.eat("TO").then(|| words.name())??)?;
    } else if words.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
        let index = old(layout, words.name()?)?;
        modify(layout, index, declaration(words, layout, is_mariadb)?)?;
    } else if words.eat_any(&["MODIFY COLUMN", "MODIFY"]) {
        let declaration = declaration(words, layout, is_mariadb)?;
        modify(layout, old(layout, &declaration.field.name)?, declaration)?;
    } else {
        return None;
    }
    Some(None)
}

fn declaration(mut words: Words<'_>, table: &Layout, is_mariadb: bool) -> Option<Declaration> {
    let mut field = Field::new(words.name()?, Kind::parse(&mut words)?);
    if field.kind.has_collation() {
        field.collation.clone_from(&table.collation);
    } else if field.kind == Kind::Json && is_mariadb {
        (field.kind, field.collation) = (Kind::Text(4), "utf8mb4_bin".into());
    }
    let (mut default, mut after) = (Ok(None), None);
    while !words.0.is_empty() {
        match () {
            () if words.eat("NOT NULL") => field.nullable = false,
            () if words.eat("NULL") => field.nullable = true,
            () if words.eat("DEFAULT") => default = constant(&mut words)?,
            () if words.eat("ON UPDATE") => drop(constant(&mut words)?),
            () if words.eat("COMMENT") => {
                if let (crate::types::INSTANT_MARK, &Kind::DateTime(digits)) = (words.text()?, &field.kind) {
                    field.kind = Kind::Instant(digits);
                }
            }
            () if words.eat_any(&["CHARACTER SET", "CHARSET"]) => {
                words.name().filter(|_| words.has("COLLATE")).map(drop)?
            }
            () if words.eat("COLLATE") => field.collation = words.name()?.to_lowercase(),
            () if words.eat("FIRST") => after = Some(None),
            () if words.eat("AFTER") => after = Some(Some(words.name()?.into())),
            () => return None,
        }
    }
    (!field.collation.starts_with("binary")).then_some(Declaration { field, default, after })
}

/// A default as text, or NULL; `Err` for the time of day.
fn constant(words: &mut Words<'_>) -> Option<Result<Option<String>, ()>> {
    if words.eat_any(&["CURRENT_TIMESTAMP", "NOW"]) {
        if words.symbol('(') {
            words.name();
            words.symbol(')').then_some(())?;
        }
        return Some(Err(()));
    }
    if let Some(text) = words.text() {
        return Some(Ok(Some(text.into())));
    }
    let sign = if words.symbol('-') { "-" } else { "" };
    let whole = match words.name()?.to_uppercase().as_str() {
        "NULL" => return Some(Ok(None)),
        "TRUE" => 1,
        "FALSE" => 0,
        digits => digits.parse::<u64>().ok()?,
    };
    let fraction = if words.symbol('.') { format!(".{}", words.name()?) } else { String::new() };
    fraction
        .bytes()
        .skip(1)
        .all(|byte| byte.is_ascii_digit())
        .then(|| Ok(Some(format!("{sign}{whole}{fraction}"))))
}

fn place(layout: &Layout, after: Option<String>) -> Option<usize> {
    after.map_or(Some(0), |name| Some(layout.find(&name)? + 1))
}

fn add(
    layout: &mut Layout,
    Declaration { field, default, after }: Declaration,
) -> Option<Option<(usize, Vec<u8>)>> {
    let index = after.map_or(Some(layout.fields.len()), |after| place(layout, after))?;
    let text = match (default.ok()?, &field.kind) {
        // What this gets depends on the session's settings.
        (_, Kind::Timestamp(_)) if !field.nullable => return None,
        (None, _) if field.nullable => None,
        (None, Kind::Int { .. } | Kind::Decimal(..) | Kind::Float { .. }) => Some("0".to_owned()),
        (None, Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_)) => Some(String::new()),
        (Some(text), Kind::Enum(labels)) if labels.contains(&text) && text.parse::<u64>().is_err() => {
            Some(text)
        }
        (Some(text), Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_))
            if text.is_ascii() || field.character_set() == "utf8mb4" =>
        {
            Some(text)
        }
        (
            Some(text),
            Kind::Int { .. }
            | Kind::Decimal(..)
            | Kind::Float { places: None, .. }
            | Kind::Date
            | Kind::DateTime(_),
        ) => Some(text),
        _ => return None,
    };
    let mut cell = Vec::new();
    if let Some(text) = &text {
        mapping::store(Value::Text(text.as_bytes()), &field.column(0), &mut cell).ok()?;
    }
    layout.fields.insert(index, field);
    Some(text.map(|_| (index, cell)))
}

fn rename(layout: &mut Layout, index: usize, name: &str) -> Option<()> {
    layout.find(name).is_none_or(|holder| holder == index).then_some(())?;
    let old = std::mem::replace(&mut layout.fields[index].name, name.into());
    layout.key.iter_mut().filter(|column| **column == old).for_each(|column| *column = name.into());
    Some(())
}

fn modify(
    layout: &mut Layout,
    index: usize,
    Declaration { mut field, after, .. }: Declaration,
) -> Option<()> {
    let old = layout.fields[index].clone();
    field.nullable &= !layout.key.contains(&old.name);
    let (from, to) = (old.column(0), field.column(0));
    let is_wider = match (&old.kind, &field.kind) {
        (Kind::Enum(old), Kind::Enum(new)) | (Kind::Set(old), Kind::Set(new)) => new.starts_with(old),
        (Kind::Decimal(_, old), Kind::Decimal(_, new)) => old == new,
        (Kind::Int { .. }, Kind::Int { .. })
        | (Kind::Char(_), Kind::Char(_))
        | (Kind::Char(_) | Kind::VarChar(_) | Kind::Text(_), Kind::VarChar(_) | Kind::Text(_))
        | (Kind::VarBinary(_) | Kind::Blob(_), Kind::VarBinary(_) | Kind::Blob(_))
        | (Kind::DateTime(_), Kind::DateTime(_))
        | (Kind::Timestamp(_), Kind::Timestamp(_)) => true,
        (old, new) => old == new,
    };
    let is_safe = is_wider
        && !old.is_computed
        && old.collation == field.collation
        && mapping::column_risk(&from, &to).is_none();
    // A column that is renamed is known again only by its place and type.
    (is_safe && (old.name == field.name || (old.kind == field.kind && after.is_none()))).then_some(())?;
    rename(layout, index, &field.name)?;
    layout.fields.remove(index);
    let index = after.map_or(Some(index), |after| place(layout, after))?;
    layout.fields.insert(index, field);
    Some(())
}
