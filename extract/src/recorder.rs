//! Writes the records of the tables that are wanted, and counts them.

use std::sync::Arc;

use db::Result;
use hashbrown::HashMap;
use home::stats::{Count, Counts, Stats, Subject, add_up};
use output::Output;
use trail::calendar::now_micros;
use trail::{LastCommit, Notice, Position, Record, TableDef, TableId, TableName};

use crate::mapper::Mapper;
use crate::tables::{Tables, Taken};

pub struct Recorder {
    pub output: Box<dyn Output>,
    /// The last one written, by this run or an earlier one.
    pub last_commit: Option<LastCommit>,
    pub rows: u64,
    /// When the latest transaction with rows committed.
    pub time: Option<i64>,
    pub mapper: Mapper,
    tables: Tables,
    taken: HashMap<TableId, Counted>,
    /// The start of the open transaction, held back until it has something for the output.
    unwritten_begin: Option<(Position, i64)>,
    /// The tables that the open transaction has changed.
    touched: Vec<TableId>,
    /// Whether the output has that start, and no end yet.
    is_in_transaction: bool,
    /// Whether the rest of the open transaction is a snapshot's rows, of no use to the output.
    skips_rest: bool,
    ddl: params::Ddl,
    /// Text has no way to say anything of a table but its rows.
    pub is_text: bool,
    /// The notices that have been written, and not yet reported.
    pub notices: Vec<Notice>,
}

struct Counted {
    table: Taken,
    /// `None` unless the open transaction has changed it.
    open: Option<Counts>,
    committed: Counts,
}

impl Recorder {
    pub fn new(
        output: Box<dyn Output>,
        last_commit: Option<LastCommit>,
        settings: &params::Extract,
        mapper: Mapper,
    ) -> Recorder {
        Recorder {
            output,
            last_commit,
            rows: 0,
            time: None,
            mapper,
            tables: Tables::of(settings),
            taken: HashMap::new(),
            unwritten_begin: None,
            touched: Vec::new(),
            is_in_transaction: false,
            skips_rest: false,
            ddl: settings.ddl.clone(),
            is_text: settings.output.format != params::Format::Trail,
            notices: Vec::new(),
        }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }

    #[inline]
    pub fn record(&mut self, record: &Record<'_>) -> Result {
        match (record, record.table()) {
            (Record::Load { table }, _) => {
                self.skips_rest =
                    self.is_text || self.taken.get(table).is_none_or(|counted| !counted.table.keeps_in_step);
                if !self.skips_rest {
                    self.write(record)?;
                }
            }
            (_, Some(_)) if self.skips_rest => {}
            (_, Some(table)) => self.change(record, table)?,
            (&Record::Begin { position, time }, _) => {
                (self.unwritten_begin, self.mapper.commit) = (Some((position, time)), (position, time));
                self.skips_rest = false;
            }
            // An output's first transaction says where it starts, even if it has no rows.
            (&Record::Commit { position, restart }, _)
                if self.is_in_transaction() || self.last_commit.is_none() =>
            {
                if let Some((position, time)) = self.unwritten_begin.take() {
                    self.output.write(&Record::Begin { position, time })?;
                }
                self.commit(position, restart)?;
                self.end_transaction(true);
            }
            (Record::Rollback, _) if self.is_in_transaction() => {
                self.output.write(record)?;
                self.end_transaction(false);
            }
            (Record::Table(def), _) => self.define(def)?,
            (Record::Notice(notice), _) => self.notice(notice)?,
            (Record::Memo { .. }, _) if self.is_text => {}
            (Record::Memo { position: Position::NONE, .. }, _) => self.output.write(record)?,
            (Record::Memo { .. }, _) => self.write(record)?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn change(&mut self, record: &Record<'_>, table: TableId) -> Result {
        let is_wanted = |counted: &&mut Counted| {
            !(counted.table.ignores_truncates && matches!(record, Record::Truncate { .. }))
        };
        let Some(counted) = self.taken.get_mut(&table).filter(is_wanted) else { return Ok(()) };
        let Some(record) = self.mapper.map(&counted.table, record.clone())? else { return Ok(()) };
        let count = Count::of(&record).ok_or(trail::Malformed)?;
        let counts = counted.open.get_or_insert_with(|| {
            self.touched.push(table);
            Counts::default()
        });
        counts[count as usize] += 1;
        self.rows += 1;
        if let Some((position, time)) = self.unwritten_begin.take() {
            (self.time, self.is_in_transaction) = (Some(time), true);
            self.output.write(&Record::Begin { position, time })?;
        }
        self.output.write(&record)
    }

    /// Writes a record that is no change into the open transaction.
    fn write(&mut self, record: &Record<'_>) -> Result {
        if let Some((position, time)) = self.unwritten_begin.take() {
            self.is_in_transaction = true;
            self.output.write(&Record::Begin { position, time })?;
        }
        self.output.write(record)
    }

    fn notice(&mut self, notice: &Notice) -> Result {
        let Some(mut taken) = self.tables.take_notice(notice)? else { return Ok(()) };
        let TableName { schema, table } = &notice.name;
        taken.is_included = self.ddl.also_includes(notice.is_included, schema, table, &notice.statement());
        self.notices.push(taken.clone());
        if self.is_text { Ok(()) } else { self.write(&Record::Notice(Arc::new(taken))) }
    }

    fn commit(&mut self, position: Position, restart: &[u8]) -> Result {
        self.output.write(&Record::Commit { position, restart })?;
        let commit = self.last_commit.get_or_insert_default();
        commit.position = position;
        restart.clone_into(&mut commit.restart);
        Ok(())
    }

    fn end_transaction(&mut self, counts: bool) {
        self.is_in_transaction = false;
        for table in self.touched.drain(..) {
            if let Some(Counted { open, committed, .. }) = self.taken.get_mut(&table) {
                open.take().filter(|_| counts).inspect(|open| add_up(committed, open));
            }
        }
    }

    /// Writes an empty transaction at what the feed has passed, if that is news.
    pub fn record_progress(&mut self, passed: Option<(Position, Vec<u8>)>) -> Result {
        let written = self.last_commit.as_ref().map_or(Position::NONE, |commit| commit.position);
        let Some((position, restart)) = passed.filter(|(position, _)| *position > written) else {
            return Ok(());
        };
        self.output.write(&Record::Begin { position, time: now_micros() })?;
        self.commit(position, &restart)
    }

    pub fn hand_in_counts(&mut self, stats: &mut Stats) {
        for Counted { table, committed, .. } in
            self.taken.values_mut().filter(|counted| counted.committed != Counts::default())
        {
            stats
                .add(Subject { source: table.source.name.clone(), target: None }, &std::mem::take(committed));
        }
    }

    fn define(&mut self, def: &TableDef) -> Result {
        match (self.tables.take(def.clone())?, self.taken.get_mut(&def.id)) {
            (Some(table), known) => {
                self.output.write(&Record::Table(Arc::clone(&table.def)))?;
                match known {
                    Some(known) => known.table = table,
                    None => drop(
                        self.taken
                            .insert(def.id, Counted { table, open: None, committed: Counts::default() }),
                    ),
                }
                Ok(())
            }
            (None, _) => {
                self.taken.remove(&def.id);
                Ok(())
            }
        }
    }
}
