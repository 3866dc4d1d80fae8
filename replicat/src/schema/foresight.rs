//! A change that stops the replicat need not be applied if its table is about to be copied again. So after such
//! a stop, the rest of the trail is searched for suspensions, and they take effect at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use db::{Class, Result};
use home::lock;
use trail::{Cause, Event, Notice, Place, Position, Reader, Record, TableId};

use super::{Fitter, Stage};
use crate::Shared;
use crate::router::Router;

#[derive(Default)]
pub struct Foresight {
    /// The last suspension of each table, and its position.
    seen: BTreeMap<TableId, (Position, Arc<Notice>)>,
    is_unheeded: bool,
}

impl Foresight {
    /// Returns whether there is any that has not been seen before.
    pub fn look_ahead(&mut self, mut reader: Reader, applied: Position) -> bool {
        let mut open = Position::NONE;
        // Damage ends the search as the trail's end does. The stream reports it when it gets there.
        while let Ok(Some((record, _))) = reader.read() {
            match record {
                Record::Begin { position, .. } => open = position,
                Record::Notice(notice) if open > applied => {
                    let is_news = self.seen.get(&notice.table).is_none_or(|(position, _)| *position < open);
                    if is_news && matches!(&notice.event, Event::Suspended { cause } if *cause != Cause::New)
                    {
                        self.seen.insert(notice.table, (open, notice));
                        self.is_unheeded = true;
                    }
                }
                _ => {}
            }
        }
        self.is_unheeded
    }

    /// Has the tables be absent from the checkpoint on. One that may not be is refused when the stream meets it.
    pub fn heed(
        &mut self,
        shared: &Shared,
        router: &mut Router,
        (applied, place): (Position, Place),
    ) -> Result {
        let (is_unheeded, target) = (std::mem::take(&mut self.is_unheeded), &mut **lock(&shared.target));
        for (_, notice) in self.seen.values().filter(|(position, _)| is_unheeded && *position > applied) {
            let Event::Suspended { cause } = &notice.event else { continue };
            let earlier = lock(&shared.absences)
                .get(notice.table)
                .map(|absence| (absence.value.through, absence.value.from));
            let (through, from) = earlier.unwrap_or((applied, place));
            target.begin()?;
            match Fitter::new(shared, router, target, notice).suspend(cause, Stage::Foreseen, through, from) {
                Err(error) if error.class() == Class::Fatal => target.rollback()?,
                outcome => outcome.and_then(|()| target.commit())?,
            }
        }
        Ok(())
    }
}
