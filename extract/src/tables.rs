//! The TABLE statements, applied to a source's definitions.

use std::collections::HashSet;
use std::sync::Arc;

use db::{Error, Result, Snapshot, Source};
use mapping::{Selection, Transform, find_column};
use trail::{BeforeImage, Event, Notice, Position, TableDef, TableId, TableName};

/// The schema of a QUERY whose name has none.
const QUERY_SCHEMA: &str = "query";

pub struct Tables {
    selection: Selection,
    statements: Vec<params::Table>,
    /// The statements that have a QUERY, with their names.
    queries: Vec<(TableName, params::Table)>,
    is_load: bool,
}

/// A table as the trail will have it.
pub struct Taken {
    pub def: Arc<TableDef>,
    /// As the source has it, with any KEYCOLS.
    pub source: Arc<TableDef>,
    pub transform: Option<Transform>,
    pub ignores_truncates: bool,
    /// Whether its changes keep a copy in step, so that a snapshot of it is of use.
    pub keeps_in_step: bool,
    pub predicate: Option<String>,
}

impl Tables {
    pub fn new(statements: &[params::Table], excluded: &[params::Pattern], is_load: bool) -> Tables {
        let (queries, statements): (Vec<_>, Vec<_>) =
            statements.iter().cloned().partition(|table| table.query.is_some());
        let named = |statement: params::Table| {
            let params::Pattern { schema, table } = &statement.pattern;
            (
                TableName::new(
                    schema.as_ref().map_or(QUERY_SCHEMA.into(), |schema| schema.fill("")),
                    table.fill(""),
                ),
                statement,
            )
        };
        let selection = Selection::new(statements.iter().map(|table| table.pattern.clone()), excluded);
        Tables { selection, statements, queries: queries.into_iter().map(named).collect(), is_load }
    }

    pub fn of(settings: &params::Extract) -> Tables {
        Tables::new(&settings.tables, &settings.excluded, matches!(settings.input, params::Input::Tables(_)))
    }

    /// In the order of the statements, but that queries come last.
    pub fn select(&self, source: &mut dyn Source) -> Result<Vec<TableName>> {
        let mut names =
            if self.statements.is_empty() { Vec::new() } else { self.selection.select(&source.tables()?)? };
        for (name, _) in &self.queries {
            if names.contains(name) {
                return Err(Error::fatal(format!("{name} is the name of a QUERY and of something else"))
                    .with_hint("rename the query"));
            }
            names.push(name.clone());
        }
        Ok(names)
    }

    /// For a capture. A TABLE that takes one of the `known` tables is no mistake, even if that is gone.
    pub fn select_again(
        &self,
        source: &mut dyn Source,
        known: &HashSet<TableName>,
    ) -> Result<Vec<TableName>> {
        let existing: HashSet<TableName> = source.tables()?.into_iter().collect();
        let mut names = self.selection.select(&existing.union(known).cloned().collect::<Vec<_>>())?;
        names.retain(|name| existing.contains(name));
        Ok(names)
    }

    pub fn takes(&self, name: &TableName) -> bool {
        !self.selection.matching(name).is_empty()
    }

    /// A notice as the trail will have it. `None` if no TABLE takes its table.
    pub fn take_notice(&self, notice: &Notice) -> Result<Option<Notice>> {
        let Some(statement) = self.statement(&notice.name)? else { return Ok(None) };
        let keeps_rows = notice.keeps_rows || !statement.mapping.keeps_in_step();
        let mut taken =
            Notice { name: mapping::name_in_trail(statement, &notice.name), keeps_rows, ..notice.clone() };
        let (Event::Altered(alteration) | Event::Reloaded { alteration, .. }) = &mut taken.event else {
            return Ok(Some(taken));
        };
        let Some(after) = self.take(alteration.after.clone())? else {
            let new_name = Some(alteration.after.name.clone());
            return Ok(Some(Notice { event: Event::Dropped { new_name }, ..taken }));
        };
        if after.transform.is_some() {
            let is_computed = |id: &u32| {
                let columns =
                    [&after.def, &after.source].map(|def| def.columns.iter().find(|column| column.id == *id));
                columns[0] != columns[1]
                    || statement
                        .mapping
                        .columns
                        .iter()
                        .any(|(name, _)| columns[0].is_some_and(|column| name.matches(&column.name)))
            };
            alteration.fills.retain(|id, _| !is_computed(id));
            alteration.defaults.retain(|id, _| !is_computed(id));
            alteration.script.tables.clear();
        }
        // The clauses may have been rewritten for the new columns, and no longer fit the old.
        let before = alteration.before.take().map(|before| self.take(before).ok().flatten());
        alteration.before =
            before.map(|before| TableDef::clone(before.as_ref().map_or(&after.def, |before| &before.def)));
        alteration.after = TableDef::clone(&after.def);
        Ok(Some(taken))
    }

    /// Compiles every clause now, so that a mistake does not wait for a table's first change.
    pub fn check(&self, names: &[TableName], source: &mut dyn Source) -> Result {
        for name in names {
            let has_clauses = |table: &params::Table| {
                table.mapping != Default::default()
                    || !table.tokens.is_empty()
                    || !table.key_columns.is_empty()
            };
            if self.statement(name)?.is_some_and(|table| table.query.is_none() && has_clauses(table)) {
                self.take(source.describe(name)?)?;
            }
        }
        Ok(())
    }

    /// A TABLE that spells the name out overrides a wildcard.
    fn statement(&self, name: &TableName) -> Result<Option<&params::Table>> {
        if let Some((_, statement)) = self.queries.iter().find(|(own, _)| own == name) {
            return Ok(Some(statement));
        }
        let mut matching = self.selection.matching(name).into_iter().map(|index| &self.statements[index]);
        let Some(first) = matching.next() else { return Ok(None) };
        let contradicts = |other: &params::Table| {
            let is_same = (&first.mapping, &first.target, &first.tokens, &first.predicate)
                == (&other.mapping, &other.target, &other.tokens, &other.predicate);
            !is_same && other.pattern.is_wild() == first.pattern.is_wild()
        };
        match matching.any(contradicts) {
            true => Err(Error::fatal(format!("two TABLEs take {name} in different ways"))
                .with_hint("keep one; a replicat can have several MAPs for it")),
            false => Ok(Some(first)),
        }
    }

    /// Gets a snapshot ready to read a table or a query.
    pub fn open(&self, name: &TableName, snapshot: &mut dyn Snapshot) -> Result<(TableDef, Position)> {
        let query = (0..).zip(&self.queries).find_map(|(index, (own, statement))| {
            Some((index, statement.query.as_ref().filter(|_| own == name)?))
        });
        let Some((index, sql)) = query else { return snapshot.open(name) };
        let (def, position) =
            snapshot.open_query(name, sql).map_err(|error| error.at(format!("the query {name}")))?;
        Ok((TableDef { id: TableId::MAX - index, ..def }, position))
    }

    /// `None` if no TABLE takes it.
    pub fn take(&self, mut def: TableDef) -> Result<Option<Taken>> {
        let Some(statement) = self.statement(&def.name)? else { return Ok(None) };
        if !statement.key_columns.is_empty() {
            let key = statement
                .key_columns
                .iter()
                .map(|name| find_column(&def, name))
                .collect::<Result<Vec<_>, _>>()?;
            let is_logged = self.is_load
                || def.before_image == BeforeImage::Full
                || def.key.is_empty()
                || key.iter().all(|column| def.key.contains(column));
            if !is_logged {
                return Err(Error::fatal(format!(
                    "the source does not log the old values of the KEYCOLS of {}",
                    def.name
                ))
                .with_hint("have it log whole rows with ADD TRANDATA table, ALLCOLS; or remove KEYCOLS"));
            }
            def.key = key;
        }
        let source = Arc::new(def);
        let transform = Transform::of_table(&source, statement, self.is_load)?;
        Ok(Some(Taken {
            def: Arc::clone(transform.as_ref().map_or(&source, |transform| &transform.def)),
            source,
            transform,
            keeps_in_step: statement.mapping.keeps_in_step(),
            ignores_truncates: statement.ignore_truncates,
            predicate: statement.predicate.clone(),
        }))
    }
}
