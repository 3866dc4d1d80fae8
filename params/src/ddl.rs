//! What the DDL parameter says.

use crate::Pattern;

/// No rules at all mean that the file has no DDL parameter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ddl {
    pub rules: Vec<DdlRule>,
    /// DDLOPTIONS ADDTRANDATA.
    pub adds_logging: bool,
}

/// An INCLUDE or an EXCLUDE. It fits a statement that meets all its conditions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DdlRule {
    pub excludes: bool,
    /// Whether it is about something other than the tables that are mapped.
    pub is_idle: bool,
    /// The statement's first word.
    pub operation: Option<String>,
    pub table: Option<Pattern>,
    /// In upper case.
    pub contained: Vec<String>,
}

impl Ddl {
    /// Whether a statement on this table is to be replicated, if the file says.
    pub fn includes(&self, schema: &str, table: &str, statement: &str) -> Option<bool> {
        let statement = statement.to_uppercase();
        let fits = |rule: &&DdlRule| {
            !rule.is_idle
                && rule.operation.as_ref().is_none_or(|word| statement.split(' ').next() == Some(word))
                && rule.table.as_ref().is_none_or(|pattern| pattern.matches(schema, table))
                && rule.contained.iter().all(|text| statement.contains(text))
        };
        let verdicts: Vec<bool> = self.rules.iter().filter(fits).map(|rule| rule.excludes).collect();
        (!self.rules.is_empty()).then(|| !verdicts.is_empty() && !verdicts.contains(&true))
    }

    /// The same, where a group before this one has said `earlier`.
    pub fn also_includes(
        &self,
        earlier: Option<bool>,
        schema: &str,
        table: &str,
        statement: &str,
    ) -> Option<bool> {
        earlier.into_iter().chain(self.includes(schema, table, statement)).min()
    }
}
