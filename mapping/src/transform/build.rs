//! Compiling a transform, and refusing one that needs what the source does not log.

use std::sync::Arc;

use params::{Defaults, Mapping, Name, Operation};
use trail::{BeforeImage, Column, DataType, TableDef, TableName};

use super::{Filter, Output, Traits, Transform};
use crate::expression::{Compiled, Compiler, Kind, Node};
use crate::row_map::{column_named, find_column};
use crate::{Error, Query, RowMap};

const CHANGES: [Operation; 2] = [Operation::Update, Operation::Delete];

fn made_up(name: String, kind: Option<Kind>, id: u32) -> Column {
    let (data_type, native) = match kind {
        Some(Kind::Number) => (DataType::DECIMAL, "numeric"),
        Some(Kind::Bytes) => (DataType::Bytes, "binary"),
        _ => (DataType::TEXT, "text"),
    };
    Column { id, name, data_type, native: native.into(), nullable: true, storage: Default::default() }
}

/// A bare column is copied, under its new name.
fn output(
    source: &TableDef,
    compiled: Compiled,
    name: &str,
    computed: impl FnOnce(&Node) -> Column,
) -> (Column, Output) {
    match compiled.node {
        Node::Column(index, None) if !source.columns[index].is_token() => {
            (Column { name: name.into(), ..source.columns[index].clone() }, Output::Copy(index))
        }
        _ => (computed(&compiled.node), Output::Computed(compiled)),
    }
}

/// The source's columns that keep their names.
fn defaults(source: &TableDef, defaults: &Defaults) -> Result<Vec<usize>, Error> {
    let named =
        |names: &[Name]| names.iter().map(|name| find_column(source, name)).collect::<Result<Vec<_>, _>>();
    let (listed, keeps_listed) = match defaults {
        Defaults::All | Defaults::Matching => (Vec::new(), false),
        Defaults::Only(names) => (named(names)?, true),
        Defaults::Except(names) => (named(names)?, false),
    };
    Ok(source.data_columns().filter(|index| listed.contains(index) == keeps_listed).collect())
}

/// What a TABLE calls a table that it takes.
pub fn name_in_trail(statement: &params::Table, name: &TableName) -> TableName {
    let Some(target) = &statement.target else { return name.clone() };
    let schema = target.schema.as_ref().map_or(name.schema.clone(), |schema| schema.fill(&name.schema));
    TableName::new(schema, target.table.fill(&name.table))
}

impl Transform {
    /// For an extract or a pump. `None` if the statement changes nothing.
    pub fn of_table(
        source: &Arc<TableDef>,
        statement: &params::Table,
        is_load: bool,
    ) -> Result<Option<Transform>, Error> {
        let params::Table { mapping, target, tokens, .. } = statement;
        if *mapping == Mapping::default() && target.is_none() && tokens.is_empty() {
            return Ok(None);
        }
        let compiler = Compiler { table: source, lookups: &mapping.lookups };
        let copy = |index: usize| (source.columns[index].clone(), Output::Copy(index));
        let mut columns: Vec<_> = defaults(source, &mapping.defaults)?.into_iter().map(copy).collect();
        // These ids are not those of any column that the table gains later.
        for ((name, value), id) in mapping.columns.iter().zip(1 << 31..) {
            let place = columns.iter().position(|(column, _)| name.matches(&column.name));
            let name = place.map_or_else(|| name.fill(""), |place| columns[place].0.name.clone());
            let (column, made) = output(source, compiler.compile(value)?, &name, |node| {
                made_up(name.clone(), compiler.kind(node), id)
            });
            match place {
                Some(place) => columns[place] = (Column { id: columns[place].0.id, ..column }, made),
                None => columns.push((Column { id, ..column }, made)),
            }
        }
        let is_passed_on = |index: &usize| {
            source.columns[*index].is_token()
                && source.columns[*index].name != Column::ROW_ID
                && tokens.iter().all(|(name, _)| *name != source.columns[*index].name)
        };
        columns.extend((0..source.columns.len()).filter(is_passed_on).map(copy));
        for (name, value) in tokens {
            let compiled = compiler.compile(value)?;
            columns.push((
                made_up(name.clone(), compiler.kind(&compiled.node), Column::TOKEN),
                Output::Computed(compiled),
            ));
        }
        let name = name_in_trail(statement, &source.name);
        let transform = Transform::assemble(source, name, columns, mapping, false)?;
        if !is_load && transform.changes_rows() && transform.def.key.is_empty() && !source.key.is_empty() {
            return Err(Error::KeyLeftOut { table: source.name.to_string() });
        }
        transform.check_logging(is_load).map(|()| Some(transform))
    }

    /// For a replicat. Its columns have the target's names. `None` if the statement changes nothing.
    pub fn of_map(
        source: &Arc<TableDef>,
        mapping: &Mapping,
        target: &TableDef,
        by_position: bool,
        is_load: bool,
    ) -> Result<Option<Transform>, Error> {
        if *mapping == Mapping::default() {
            return Ok(None);
        }
        let compiler = Compiler { table: source, lookups: &mapping.lookups };
        let mut pairs = Vec::new();
        if mapping.defaults == Defaults::All {
            let map = RowMap::compile(source, target, by_position)?;
            pairs.extend(map.source_columns.into_iter().zip(map.target_columns));
        } else {
            for from in defaults(source, &mapping.defaults)? {
                pairs.extend(column_named(&target.columns, &source.columns[from].name)?.map(|to| (from, to)));
            }
        }
        let copy = |(from, to): (usize, usize)| {
            (
                Column { name: target.columns[to].name.clone(), ..source.columns[from].clone() },
                Output::Copy(from),
            )
        };
        let mut columns: Vec<_> = pairs.into_iter().map(copy).collect();
        for (name, value) in &mapping.columns {
            let column = &target.columns[find_column(target, name)?];
            columns.retain(|(other, _)| other.name != column.name);
            columns.push(output(source, compiler.compile(value)?, &column.name, |_| column.clone()));
        }
        let mut transform = Transform::assemble(source, source.name.clone(), columns, mapping, true)?;
        for (traits, column) in transform.traits.iter_mut().zip(&transform.def.columns) {
            traits.takes_null = column_named(&target.columns, &column.name)?
                .is_some_and(|index| target.columns[index].nullable);
        }
        transform.check_logging(is_load).map(|()| Some(transform))
    }

    fn assemble(
        source: &Arc<TableDef>,
        name: TableName,
        columns: Vec<(Column, Output)>,
        mapping: &Mapping,
        has_defaults: bool,
    ) -> Result<Transform, Error> {
        let (columns, outputs): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        if columns.iter().all(Column::is_token) {
            return Err(Error::NothingMapped { table: source.name.to_string() });
        }
        let compiler = |lookups: usize| Compiler { table: source, lookups: &mapping.lookups[..lookups] };
        let lookup = |(index, lookup): (usize, &params::Lookup)| {
            let values = lookup.values.iter().map(|value| Ok(compiler(index).compile(value)?.node));
            Ok((Query::new(lookup), values.collect::<Result<_, Error>>()?))
        };
        let filter = |&params::Filter { ref condition, on, raises }| {
            let condition = compiler(mapping.lookups.len()).compile(condition)?;
            let selects_rows = on == [true; 3]
                && raises.is_none()
                && !condition.needs.is_volatile
                && !condition.needs.tests_presence;
            Ok(Filter { condition, on, raises, selects_rows })
        };
        let inputs = |output: &Output| match output {
            Output::Copy(index) => Some(vec![*index]).filter(|_| !source.columns[*index].is_token()),
            Output::Computed(Compiled { needs, .. }) => {
                (!needs.is_volatile && !needs.may_be_missing).then(|| needs.columns.clone())
            }
        };
        let is_from_key = |inputs: &Vec<usize>| inputs.iter().all(|index| source.key.contains(index));
        let keyed: Vec<_> = (0..)
            .zip(&outputs)
            .filter(|(index, _)| !columns[*index].is_token())
            .filter_map(|(index, output): (usize, _)| Some((index, inputs(output).filter(is_from_key)?)))
            .collect();
        let covers_key = !source.key.is_empty()
            && source.key.iter().all(|index| keyed.iter().any(|(_, inputs)| inputs.contains(index)));
        // Where the key itself is copied, what is worked out from it adds nothing.
        let copied: Option<Vec<usize>> = source
            .key
            .iter()
            .map(|wanted| {
                outputs.iter().position(|output| matches!(output, Output::Copy(index) if index == wanted))
            })
            .collect();
        let key =
            copied.unwrap_or_else(|| keyed.iter().map(|(index, _)| *index).filter(|_| covers_key).collect());
        let traits = outputs.iter().zip(&columns).map(|(output, column)| {
            let inputs = inputs(output).filter(|_| !column.is_token());
            let is_logged = inputs
                .as_ref()
                .is_some_and(|inputs| source.before_image == BeforeImage::Full || is_from_key(inputs));
            let is_counted = matches!(output, Output::Computed(compiled) if compiled.needs.has_counter);
            Traits {
                is_repeatable: inputs.is_some(),
                is_logged,
                is_counted,
                needs_old_value: is_logged,
                takes_null: false,
            }
        });
        let traits = traits.collect();
        Ok(Transform {
            def: Arc::new(TableDef {
                id: source.id,
                name,
                columns,
                computed: Vec::new(),
                key,
                before_image: source.before_image,
            }),
            source: Arc::clone(source),
            traits,
            outputs,
            filters: mapping.filters.iter().map(filter).collect::<Result<_, Error>>()?,
            lookups: mapping.lookups.iter().enumerate().map(lookup).collect::<Result<_, Error>>()?,
            operations: mapping.operations,
            has_defaults,
        })
    }

    fn takes(&self, operation: Operation) -> bool {
        !self.operations.ignores[operation as usize]
    }

    /// Whether it ever updates or deletes, and so needs to find rows.
    pub fn changes_rows(&self) -> bool {
        let finds = |&operation: &Operation| {
            self.takes(operation) && self.operations.applied_as(operation) != Operation::Insert
        };
        [Operation::Insert].iter().chain(&CHANGES).any(finds)
    }

    /// Whether the target is to hold each of the source's rows that the filters take, as it now is.
    pub fn mirrors_rows(&self) -> bool {
        let is_kept = |&operation: &Operation| self.operations.applied_as(operation) == operation;
        CHANGES.iter().all(is_kept)
            && self.filters.iter().all(|filter| filter.selects_rows || filter.raises.is_some())
    }

    /// Which columns cannot be worked out again from a row, given which of the source's cannot.
    pub fn fleeting_columns(&self, source: &[bool]) -> Vec<bool> {
        let has_fleeting_input = |output: &Output| match output {
            Output::Copy(index) => source[*index],
            Output::Computed(compiled) => compiled.needs.columns.iter().any(|&index| source[index]),
        };
        self.outputs
            .iter()
            .zip(&self.traits)
            .map(|(output, traits)| !traits.is_repeatable || has_fleeting_input(output))
            .collect()
    }

    fn check_logging(&self, is_load: bool) -> Result<(), Error> {
        let source = &self.source;
        if is_load || source.before_image == BeforeImage::Full {
            return Ok(());
        }
        let need = |columns: &[usize], user: &'static str| match columns
            .iter()
            .find(|index| !source.key.contains(index))
        {
            Some(&index) => Err(Error::Unlogged {
                table: source.name.to_string(),
                column: source.columns[index].name.clone(),
                user,
            }),
            None => Ok(()),
        };
        let computed = self
            .outputs
            .iter()
            .filter_map(|output| if let Output::Computed(compiled) = output { Some(compiled) } else { None });
        let updates_are_partial =
            source.before_image == BeforeImage::Changed && self.takes(Operation::Update);
        for Compiled { needs, .. } in computed.filter(|compiled| !compiled.needs.tests_presence) {
            if CHANGES.iter().any(|&operation| self.takes(operation)) {
                need(&needs.old_columns, "@BEFORE")?;
            }
            if updates_are_partial && needs.columns.len() > 1 {
                need(&needs.columns, "an expression of several columns")?;
            }
        }
        for filter in self.filters.iter().filter(|filter| !filter.condition.needs.tests_presence) {
            let ([updates, deletes], needs) = (
                CHANGES.map(|operation| self.takes(operation) && filter.on[operation as usize]),
                &filter.condition.needs,
            );
            let moves_rows =
                filter.selects_rows && self.operations.applied_as(Operation::Update) == Operation::Update;
            if deletes || (updates && (moves_rows || updates_are_partial)) {
                need(&needs.columns, "a filter")?;
            }
            if updates || deletes {
                need(&needs.old_columns, "@BEFORE")?;
            }
        }
        let inserts_old_rows = self.operations.get_update_befores
            && self.operations.applied_as(Operation::Update) == Operation::Insert;
        if inserts_old_rows && self.takes(Operation::Update) {
            need(&source.data_columns().collect::<Vec<_>>(), "GETUPDATEBEFORES")
        } else {
            Ok(())
        }
    }
}
