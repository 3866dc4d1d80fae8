//! One definition of a source table, bound to one target table.

use std::sync::{Arc, Mutex};

use db::{KeyKind, Result, Shape, TargetTable, Verb};
use hashbrown::HashMap;
use home::lock;
use home::stats::Subject;
use mapping::{RowMap, Transform};
use trail::{BeforeImage, Cells, NULL, TableDef};

use crate::key;
use crate::policy::Policy;

/// A wide table has more sets of changed columns than are worth remembering.
const MOST_SHAPES: usize = 500;

/// How much of the source's order the target could tell from a merged batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Free,
    /// A foreign key ties it to another table: the order between such tables shows.
    Tables,
    /// A foreign key ties it to itself: the order of its rows shows as well.
    Rows,
    /// A trigger or cascade fires, and may see any table: all order shows.
    Total,
}

/// What a statement does with a column: a set of these flags.
pub mod role {
    pub const MATCH: u8 = 1;
    pub const SET: u8 = 2;
}

/// By verb and roles.
type Shapes = HashMap<(Verb, Vec<u8>), Arc<Shape>>;

/// Column numbers here count the cells of a mapped row.
pub struct Lane {
    /// The table as the trail has it.
    pub origin: Arc<TableDef>,
    pub table: Arc<TargetTable>,
    /// The target's name without its schema, in lower case.
    pub bare_name: String,
    /// It reads the rows of the route's transform, if there is one.
    pub map: RowMap,
    pub kind: KeyKind,
    pub is_key: Vec<bool>,
    /// How many cells reach to the last key column.
    pub key_extent: usize,
    pub is_fixed: Vec<bool>,
    /// A number from a counter, which no update replaces.
    pub is_counted: Vec<bool>,
    pub order: Order,
    pub handles_collisions: bool,
    pub inserts_missing_updates: bool,
    /// Whether an insert may leave a column to its default.
    pub may_lack_values: bool,
    pub policy: Arc<Policy>,
    /// SQLite lets any number of rows have NULL in a primary key. These are the source's columns where
    /// that can be, and the lane that matches such rows by all their values.
    for_null_keys: Option<(Vec<usize>, Arc<Lane>)>,
    shapes: Mutex<Shapes>,
}

impl Lane {
    /// Tells the transform which old values it needs.
    pub fn new(
        origin: &Arc<TableDef>,
        transform: Option<&mut Transform>,
        table: Arc<TargetTable>,
        statement: &params::Map,
        policy: Policy,
        by_position: bool,
        is_load: bool,
    ) -> Result<Lane> {
        let source = Arc::clone(transform.as_ref().map_or(origin, |transform| &transform.def));
        let map = RowMap::compile(&source, &table.def, by_position && transform.is_none())?;
        let (key, kind) = key::choose(&source, transform.as_deref(), &table, &map, statement, is_load)?;
        let (policy, traits) =
            (Arc::new(policy), transform.as_ref().map(|transform| transform.traits.clone()));
        let with_key = |key: &[usize], kind| Lane {
            is_counted: map
                .source_columns
                .iter()
                .map(|&from| traits.as_ref().is_some_and(|traits| traits[from].is_counted))
                .collect(),
            handles_collisions: statement.handle_collisions,
            inserts_missing_updates: statement.mapping.operations.insert_missing_updates,
            may_lack_values: traits.is_some(),
            policy: Arc::clone(&policy),
            ..Lane::plain(Arc::clone(origin), Arc::clone(&table), map.clone(), key, kind)
        };
        let mut lane = with_key(&key, kind);
        let key_cells = map.source_columns.iter().zip(&map.target_columns).filter(|(_, to)| key.contains(to));
        let takes_null = |(&from, &to): (&usize, &usize)| {
            (source.columns[from].nullable && table.def.columns[to].nullable).then_some(from)
        };
        let nullable: Vec<usize> = key_cells.filter_map(takes_null).collect();
        let is_all_logged = source.before_image == BeforeImage::Full
            && traits.iter().flatten().all(|traits| traits.is_logged);
        if kind == KeyKind::Unique && is_all_logged && !nullable.is_empty() {
            lane.for_null_keys = Some((nullable, Arc::new(with_key(&map.target_columns, KeyKind::WholeRow))));
        } else if let Some(transform) = transform {
            map.source_columns
                .iter()
                .zip(&lane.is_key)
                .for_each(|(&from, is_key)| transform.traits[from].needs_old_value &= is_key);
        }
        Ok(lane)
    }

    /// A key is never replaced, since that could make two rows one.
    pub fn replacing(mut self, replacer: Option<mapping::Replacer>) -> Lane {
        for cell in
            (0..self.is_key.len()).filter(|&cell| !self.is_key[cell] || self.kind == KeyKind::WholeRow)
        {
            replacer.into_iter().for_each(|replacer| self.map.replace(cell, &self.table.def, replacer));
        }
        self
    }

    /// For a table that only takes new rows, about those that were rejected.
    pub fn for_rejects(source: Arc<TableDef>, table: Arc<TargetTable>) -> Result<Lane> {
        let map = RowMap::compile(&source, &table.def, false)?;
        let columns = map.target_columns.clone();
        Ok(Lane { may_lack_values: true, ..Lane::plain(source, table, map, &columns, KeyKind::WholeRow) })
    }

    fn plain(
        origin: Arc<TableDef>,
        table: Arc<TargetTable>,
        map: RowMap,
        key: &[usize],
        kind: KeyKind,
    ) -> Lane {
        let is_key: Vec<bool> = map.target_columns.iter().map(|column| key.contains(column)).collect();
        let order = match () {
            () if !table.reactions.is_empty() => Order::Total,
            () if table.references.contains(&table.def.name) => Order::Rows,
            () if table.is_referenced || !table.references.is_empty() => Order::Tables,
            () => Order::Free,
        };
        Lane {
            bare_name: table.def.name.table.to_lowercase(),
            key_extent: is_key.iter().rposition(|&is_key| is_key).map_or(0, |last| last + 1),
            is_fixed: map.target_columns.iter().map(|column| table.fixed.contains(column)).collect(),
            is_counted: vec![false; is_key.len()],
            handles_collisions: false,
            inserts_missing_updates: false,
            may_lack_values: false,
            policy: Arc::default(),
            for_null_keys: None,
            shapes: Mutex::default(),
            origin,
            table,
            map,
            kind,
            is_key,
            order,
        }
    }

    /// Whether what its changes become depends on the rows that the target has.
    #[inline]
    pub fn resolves(&self) -> bool {
        self.handles_collisions || self.inserts_missing_updates
    }

    /// The lane for a change that has this source row as an image.
    #[inline]
    pub fn for_row<'a>(self: &'a Arc<Lane>, row: &[u8]) -> &'a Arc<Lane> {
        match &self.for_null_keys {
            Some((columns, keyless))
                if columns.iter().any(|&column| Cells::new(row).nth(column) == Some(NULL)) =>
            {
                keyless
            }
            _ => self,
        }
    }

    pub fn subject(&self) -> Subject {
        Subject { source: self.origin.name.clone(), target: Some(self.table.def.name.clone()) }
    }

    /// The roles in a statement that only finds rows by their key.
    pub fn key_roles(&self) -> Vec<u8> {
        self.is_key.iter().map(|&is_key| u8::from(is_key) * role::MATCH).collect()
    }

    pub fn shape(&self, verb: Verb, roles: &[u8]) -> Arc<Shape> {
        let with = |role: u8| {
            self.map
                .target_columns
                .iter()
                .zip(roles)
                .filter(|(_, roles)| *roles & role != 0)
                .map(|(column, _)| *column)
                .collect()
        };
        let mut shapes = lock(&self.shapes);
        if shapes.len() > MOST_SHAPES {
            shapes.clear();
        }
        let new = || {
            Arc::new(Shape::new(Arc::clone(&self.table), verb, self.kind, with(role::MATCH), with(role::SET)))
        };
        Arc::clone(shapes.entry((verb, roles.to_vec())).or_insert_with(new))
    }
}
