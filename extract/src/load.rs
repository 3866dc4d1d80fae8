//! SOURCEISTABLE: each table's snapshot as one transaction, at the snapshot's position.

use std::path::Path;
use std::sync::Arc;

use db::{Error, Result, Snapshot, Source};
use home::{Process, counted};
use trail::calendar::now_micros;
use trail::{LocalDisk, Position, Record, TableName, Writer};

use crate::tables::Tables;

pub struct Load {
    pub writer: Writer,
    snapshot: Box<dyn Snapshot>,
    tables: Tables,
    names: Vec<TableName>,
}

impl Load {
    pub fn start(
        mut source: Box<dyn Source>,
        tables: Tables,
        names: Vec<TableName>,
        path: &Path,
    ) -> Result<Load> {
        let identity = source.identity()?;
        let snapshot = source.snapshot(true)?;
        Ok(Load {
            writer: Writer::create_file(Arc::new(LocalDisk), path, &identity)?,
            snapshot,
            tables,
            names,
        })
    }

    pub fn run(mut self, process: &Process) -> Result {
        for name in std::mem::take(&mut self.names) {
            self.copy(&name, process)?;
        }
        self.writer.write(&Record::End)?;
        Ok(self.writer.sync()?)
    }

    fn copy(&mut self, name: &TableName, process: &Process) -> Result {
        let (def, position) = self.snapshot.open(name)?;
        let Some(taken) = self.tables.take(def)? else { return Ok(()) };
        let (writer, table, mut rows) = (&mut self.writer, taken.def.id, 0);
        writer.write(&Record::Table(Arc::clone(&taken.def)))?;
        writer.write(&Record::Begin { position, time: now_micros() })?;
        writer.write(&Record::Load { table })?;
        let read = self.snapshot.read(&taken.def, &mut |after| {
            rows += 1;
            if process.stop.is_raised() {
                Err(Error::stopped())
            } else {
                Ok(writer.write(&Record::Insert { table, after })?)
            }
        });
        read.map_err(|error| error.at(name))?;
        writer.write(&Record::Commit { position, restart: &[] })?;
        writer.flush()?;
        process.rows.add(rows);
        let place = match position {
            Position::NONE => "with no position: changes made meanwhile need HANDLECOLLISIONS".into(),
            _ => format!("as of position {position}"),
        };
        process.report.info(&format!("{name}: {}, {place}", counted(rows, "row")));
        Ok(())
    }
}
