//! Emits the commits whose turn has come, and moves the position.

use db::{Error, RecordSink, Result};
use trail::Record;

use super::{READ_AGAIN, RedoCapture};
use crate::ddl::Effect;
use crate::emitter::Emitter;
use crate::restart::{Order, Restart};
use crate::transaction::Transaction;
use crate::{LOAD_AGAIN, Table};

impl RedoCapture {
    /// Every commit up to `scn` has been read.
    pub(super) fn release_all(&mut self, scn: u64, sink: RecordSink<'_>) -> Result {
        self.release(scn, 0, sink)?;
        self.restart = self.with_progress();
        self.restart.pass_scn(scn);
        Ok(())
    }

    /// Emits commits up to `scn`, until only `kept` are held.
    pub(super) fn release(&mut self, scn: u64, kept: usize, sink: RecordSink<'_>) -> Result {
        if std::mem::take(&mut self.assembler.has_met_nameless) {
            self.restart.nameless_at = self.miner.current_scn()?;
        }
        let mut encoded = Vec::new();
        while let Some((order, transaction)) =
            (self.assembler.held() > kept).then(|| self.assembler.release(scn)).flatten()
        {
            match transaction.matters() {
                true => self.emit(order, *transaction, &mut encoded, sink)?,
                false => transaction.changes.discard(&mut self.assembler.store),
            }
        }
        Ok(())
    }

    fn with_progress(&self) -> Restart {
        let read = self.restart.read.max(self.assembler.read);
        Restart { read, from: self.assembler.oldest_needed(), ..self.restart }
    }

    fn emit(
        &mut self,
        order: Order,
        mut transaction: Transaction,
        encoded: &mut Vec<u8>,
        sink: RecordSink<'_>,
    ) -> Result {
        if let Some(fault) = transaction.fault.take() {
            // LogMiner may garble a change that the end of a pass cuts in two, and read it well when whole.
            let is_first_time = self.doubted.replace(order) != Some(order);
            return Err(if is_first_time { fault.with_code(READ_AGAIN) } else { fault });
        }
        self.refuse_ddl(order.scn, &transaction)?;
        let mut restart = self.with_progress();
        restart.pass_commit(order);
        let position = restart.position;
        self.is_emitting = true;
        sink(&Record::Begin { position, time: transaction.time.saturating_mul(1_000_000) })?;
        let mut fetch = |table: &Table, columns: &[usize], key: &[u8]| {
            let values = self.miner.fetch(table, columns, key, order.scn).map_err(|error| {
                let error =
                    error.at(format!("{}: fetching a large value as of SCN {}", table.def.name, order.scn));
                match ["ORA-01555", "ORA-22924", "ORA-08181", "ORA-01466"]
                    .iter()
                    .any(|code| error.has_code(code))
                {
                    true => {
                        error.with_hint(format!("raise UNDO_RETENTION and the LOB's RETENTION; {LOAD_AGAIN}"))
                    }
                    false => error,
                }
            })?;
            if let Some(recording) = &mut self.recording {
                recording.fetch(table, columns, key, order.scn, values.as_deref())?;
            }
            Ok(values)
        };
        Emitter::new(&self.catalog, &mut self.defined, sink, &mut fetch)
            .run(transaction, &mut self.assembler.store)?;
        restart.encode(encoded);
        sink(&Record::Commit { position, restart: encoded })?;
        (self.restart, self.is_emitting) = (restart, false);
        Ok(())
    }

    fn refuse_ddl(&self, scn: u64, transaction: &Transaction) -> Result {
        for &(version, effect) in &transaction.ddl {
            let cause = match effect {
                Effect::Stop(cause) => cause,
                Effect::Repartition if scn <= self.restart.nameless_at => {
                    "partitions were rebuilt before the extract had read their changes, which now lack the table's name"
                }
                _ => continue,
            };
            let name = &self.catalog.version(version).def.name;
            return Err(Error::fatal(format!("{name}, SCN {scn}: {cause}")).with_hint(LOAD_AGAIN));
        }
        Ok(())
    }

    /// Reads a table's definition again once DDL on it has committed.
    pub(super) fn follow(&mut self, version: u32, effect: Effect, scn: u64) -> Result {
        if matches!(effect, Effect::Alter | Effect::Repartition) {
            let table = self.miner.table(&self.catalog.version(version).def.name, scn)?;
            self.recording.as_mut().map_or(Ok(()), |recording| recording.table(&table, scn))?;
            self.catalog.define(table);
        }
        Ok(())
    }
}
