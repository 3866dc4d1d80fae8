//! What a source's tables and columns are called on a target.

use mapping::TableIndex;
use params::Pattern;
use trail::{TableDef, TableName};

use crate::{Database, LetterCase, Result};

#[derive(Clone)]
pub struct Naming {
    /// The source's and the target's.
    cases: (LetterCase, LetterCase),
    /// The schema that stands for the target's default one.
    source_schema: Option<String>,
    target_schema: String,
    has_schemas: bool,
}

/// That of the database with this [`crate::Source::identity`].
pub fn letter_case_of(identity: &str) -> LetterCase {
    match identity.split_once(':') {
        Some(("postgresql", _)) => LetterCase::Lower,
        Some(("oracle", _)) => LetterCase::Upper,
        _ => LetterCase::Ignored,
    }
}

impl Naming {
    pub fn new(source_case: LetterCase, source_schema: Option<&str>, target: &dyn Database) -> Naming {
        Naming {
            cases: (source_case, target.letter_case()),
            source_schema: source_schema.map(str::to_owned),
            target_schema: target.default_schema().to_owned(),
            has_schemas: target.has_schemas(),
        }
    }

    /// How a name is spelled when it is created on the target. One that needs no quotes on the source
    /// needs none there: Oracle's `EMP` is PostgreSQL's `emp`.
    pub fn spelling(&self, name: &str) -> String {
        let is_simple = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$#".contains(&byte));
        let (lower, upper) = (name.to_ascii_lowercase(), name.to_ascii_uppercase());
        match self.cases {
            _ if !is_simple => name.to_owned(),
            (LetterCase::Upper | LetterCase::Ignored, LetterCase::Lower) if name == upper => lower,
            (LetterCase::Lower, LetterCase::Upper) if name == lower => upper,
            (LetterCase::Ignored, LetterCase::Upper) => upper,
            _ => name.to_owned(),
        }
    }

    /// The source's table under the names that it is created with.
    pub fn respelled(&self, mut table: TableDef, name: &TableName) -> TableDef {
        table.name = name.clone();
        table.columns.iter_mut().for_each(|column| column.name = self.spelling(&column.name));
        table
    }

    /// The table that `TARGET pattern` means for `source`, and whether it exists.
    pub fn place(
        &self,
        pattern: &Pattern,
        source: &TableName,
        tables: &TableIndex,
    ) -> Result<(TableName, bool)> {
        if self.source_schema.is_some() && pattern.to_string() == "*.*" {
            return Ok(self.counterpart(source, tables));
        }
        match tables.resolve(pattern, source) {
            Err(mapping::Error::NoTarget { .. }) => Ok((self.spelled_out(pattern, source), false)),
            found => Ok((found?, true)),
        }
    }

    fn spelled_out(&self, pattern: &Pattern, source: &TableName) -> TableName {
        let spell = |name: &params::Name, own: &str| match self.cases.1 {
            LetterCase::Upper => name.in_case(str::to_uppercase).fill(&self.spelling(own)),
            _ => name.in_case(str::to_lowercase).fill(&self.spelling(own)),
        };
        let schema = pattern.schema.as_ref().filter(|_| self.has_schemas);
        let schema = schema.map_or_else(|| self.target_schema.clone(), |name| spell(name, &source.schema));
        TableName::new(schema, spell(&pattern.table, &source.table))
    }

    /// The table that stands for `source` in a plain copy, and whether it exists.
    pub fn counterpart(&self, source: &TableName, tables: &TableIndex) -> (TableName, bool) {
        let table = self.spelling(&source.table);
        let wanted = match (Some(&source.schema) == self.source_schema.as_ref(), self.has_schemas) {
            (true, _) => TableName::new(&self.target_schema, table),
            (false, true) => TableName::new(self.spelling(&source.schema), table),
            (false, false) => TableName::new(&self.target_schema, format!("{}_{table}", source.schema)),
        };
        // Only where a side ignores letter case may a table stand in for one spelled otherwise.
        let keeps_case = ![self.cases.0, self.cases.1].contains(&LetterCase::Ignored);
        let found = tables.resolve(&Pattern::all(), &wanted).ok();
        found.filter(|found| !keeps_case || *found == wanted).map_or((wanted, false), |found| (found, true))
    }
}
