//! ODBC has no calls for locks or sequences, and its tables are made without foreign keys. So a
//! cut-over finds nothing to do here, and names what is left to do by hand.

use db::{Feed, Result, Retained, Sequence, Steward};
use trail::TableName;

pub struct OdbcSteward;

impl Steward for OdbcSteward {
    fn retained(&mut self, _capture: &str) -> Result<Option<Retained>> {
        Ok(None)
    }

    fn writers(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Each table is read as of its own moment.
    fn has_lasting_snapshots(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn sequences(&mut self, _tables: &[TableName]) -> Result<Vec<Sequence>> {
        Ok(Vec::new())
    }

    fn furthest(&mut self, _feed: &Feed, _sequence: &Sequence, _may_scan: bool) -> Result<Option<i128>> {
        Ok(None)
    }

    fn advancing(&mut self, _sequence: &Sequence, _next: i128) -> Result<Option<String>> {
        Ok(None)
    }

    fn numbering(&mut self, _feed: &Feed, _next: i128, _increment: i128) -> Result<Option<String>> {
        Ok(None)
    }

    fn unchecked(&self, statement: &str) -> String {
        statement.into()
    }

    fn validations(&mut self, _tables: &[TableName]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
