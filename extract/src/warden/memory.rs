//! What an extract knows of each table, and the notices and memos that it still owes the trail.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use db::{Profile, RecordSink, Result};
use serde::{Deserialize, Serialize};
use trail::{Alteration, Cause, Event, Notice, Position, Record, Script, TableDef, TableId, TableName};

/// The text of a memo. Its JSON is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The table as the trail's readers know it.
    pub profile: Profile,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Followed,
    /// It is suspended until it has been copied.
    Awaited {
        cause: Cause,
        origin: Origin,
    },
    /// It was dropped or left out. A target may still have it, for another of its name to take over.
    Gone,
}

/// Whose profile an awaited table's entry has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Own,
    /// That of an earlier table of its name.
    Namesake,
    /// Nobody's: readers do not know it.
    None,
}

impl Entry {
    pub fn name(&self) -> &TableName {
        &self.profile.def.name
    }

    pub fn memo(&self) -> String {
        serde_json::to_string(self).expect("an entry is plain data")
    }

    /// What turns the table as it is known into `now`.
    pub fn alteration(&self, now: &Profile, engine: &str) -> Alteration {
        let (known, origin) = match self.standing {
            Standing::Awaited { origin, .. } => (&self.profile, origin),
            _ => (&self.profile, Origin::Own),
        };
        let has_same_ids = origin == Origin::Own && now.stamp.is_some();
        let before = if has_same_ids { known.def.clone() } else { renumbered(&known.def, &now.def) };
        let old_default = |id: u32| {
            let mut ids = before.columns.iter().zip(&known.def.columns).map(|(new, old)| (new.id, old.id));
            let id = ids.find(|ids| ids.0 == id).map_or(id, |ids| ids.1);
            known.defaults.get(&id).filter(|_| origin != Origin::None)
        };
        let columns = now.def.columns.iter().chain(&now.def.computed);
        let defaults = columns.map(|column| (column.id, now.defaults.get(&column.id)));
        let upkeep = now.upkeep.iter().filter(|sql| origin != Origin::Own || !known.upkeep.contains(sql));
        Alteration {
            defaults: defaults
                .filter(|&(id, new)| new != old_default(id))
                .map(|(id, new)| (id, new.cloned()))
                .collect(),
            before: Some(before).filter(|_| origin != Origin::None),
            after: now.def.clone(),
            is_emptied: false,
            fills: BTreeMap::new(),
            portable: BTreeMap::new(),
            lacks: Vec::new(),
            engine: engine.into(),
            upkeep: upkeep.cloned().collect(),
            script: Script::default(),
        }
    }
}

/// Gives each column of `old` the id of the one in `new` that has its name, or else its place and type.
fn renumbered(old: &TableDef, new: &TableDef) -> TableDef {
    let (mut table, mut unused) = (TableDef { id: new.id, ..old.clone() }, 1 << 30..);
    for (columns, news) in [(&mut table.columns, &new.columns), (&mut table.computed, &new.computed)] {
        for (index, column) in columns.iter_mut().enumerate() {
            let is_its_successor = |new: &&trail::Column| {
                new.native == column.native
                    && old.columns.iter().chain(&old.computed).all(|old| old.name != new.name)
            };
            let found =
                news.iter().find(|new| new.name == column.name).or(news.get(index).filter(is_its_successor));
            column.id = found.map(|new| new.id).or(unused.next()).unwrap_or_default();
        }
    }
    table
}

#[derive(Default)]
pub struct Memory {
    entries: BTreeMap<TableId, Entry>,
    awaited: BTreeSet<TableId>,
    /// Of the tables that are gone, only the last to have had each name is kept, and only until another takes it.
    gone: BTreeMap<TableName, TableId>,
    /// The tables whose latest entry the trail lacks.
    unwritten: BTreeSet<TableId>,
    notices: Vec<Arc<Notice>>,
}

impl Memory {
    pub fn recall(memos: &[String]) -> Result<Memory> {
        let mut memory = Memory::default();
        let entries = memos.iter().map(|memo| serde_json::from_str(memo).map_err(|_| trail::Malformed));
        let mut entries = entries.collect::<Result<Vec<Entry>, _>>()?;
        // A table that is followed may still be known by a name that one which is gone had after it.
        entries.sort_by_key(|entry| entry.standing == Standing::Gone);
        entries.into_iter().for_each(|entry| memory.set(entry));
        memory.unwritten.clear();
        Ok(memory)
    }

    /// Has these be the tables that are followed, and no others.
    pub fn start_afresh(&mut self, memos: &[String]) -> Result {
        self.entries
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|table| self.set_standing(table, Standing::Gone));
        Memory::recall(memos).map(|fresh| fresh.entries.into_values().for_each(|entry| self.set(entry)))
    }

    pub fn get(&self, table: TableId) -> Option<&Entry> {
        self.entries.get(&table)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    /// The entries of the tables that are followed or awaited.
    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries().filter(|entry| entry.standing != Standing::Gone)
    }

    pub fn awaited(&self) -> &BTreeSet<TableId> {
        &self.awaited
    }

    pub fn set(&mut self, entry: Entry) {
        let table = entry.profile.def.id;
        match entry.standing {
            Standing::Awaited { .. } => self.awaited.insert(table),
            _ => self.awaited.remove(&table),
        };
        if let Some(old) = self.entries.remove(&table).filter(|old| old.standing == Standing::Gone) {
            self.gone.remove(old.name());
        }
        if let Some(earlier) = self.gone.remove(entry.name()) {
            self.entries.remove(&earlier);
            self.unwritten.insert(earlier);
        }
        self.gone.extend((entry.standing == Standing::Gone).then(|| (entry.name().clone(), table)));
        self.unwritten.insert(table);
        self.entries.insert(table, entry);
    }

    pub fn set_standing(&mut self, table: TableId, standing: Standing) {
        if let Some(entry) = self.entries.get(&table).cloned() {
            self.set(Entry { standing, ..entry });
        }
    }

    /// Owes the trail a notice on a table, under the name that its entry has now.
    pub fn tell(&mut self, table: TableId, event: Event) {
        let notice = |entry: &Entry| Notice {
            table,
            name: entry.name().clone(),
            is_included: None,
            keeps_rows: false,
            event,
        };
        self.notices.extend(self.entries.get(&table).map(notice).map(Arc::new));
    }

    #[inline]
    pub fn owes(&self) -> bool {
        !self.unwritten.is_empty() || !self.notices.is_empty()
    }

    /// Writes what is owed into the transaction at `position`.
    pub fn write(&mut self, position: Position, sink: RecordSink<'_>) -> Result {
        self.notices.drain(..).try_for_each(|notice| sink(&Record::Notice(notice)))?;
        self.write_memos(position, sink)
    }

    pub fn write_memos(&mut self, position: Position, sink: RecordSink<'_>) -> Result {
        let text = |table| self.entries.get(&table).map(Entry::memo).unwrap_or_default();
        let memo = |table| sink(&Record::Memo { table, position, text: &text(table) });
        std::mem::take(&mut self.unwritten).into_iter().try_for_each(memo)
    }
}
