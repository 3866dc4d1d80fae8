//! Oracle's open transactions, sequences, identities and unvalidated constraints.

use std::collections::{BTreeSet, HashSet};

use db::sql::{identifier, literal, qualified};
use db::{Feed, Result, Retained, Sequence, Steward};
use trail::TableName;

use crate::dictionary::named;
use crate::session::{Session, errors, number};

pub struct OracleSteward(pub Session);

/// A row-exclusive lock or a stronger one.
const WRITERS: &str = "\
SELECT owner, object_name, session_id FROM v$locked_object l JOIN all_objects o ON o.object_id = l.object_id
WHERE locked_mode >= 3 ORDER BY session_id";

const SEQUENCES: &str = "\
SELECT sequence_name, increment_by, min_value, max_value, cycle_flag, last_number FROM all_sequences
WHERE sequence_owner = :1";

/// An identity's default names its sequence too.
const DEFAULTS: &str = "\
SELECT table_name, column_name, data_default FROM all_tab_cols WHERE owner = :1 AND default_length IS NOT NULL";

const IDENTITY: &str = "\
SELECT generation_type, default_on_null FROM all_tab_identity_cols JOIN all_tab_cols USING (owner, table_name, column_name)
WHERE owner = :1 AND table_name = :2 AND column_name = :3";

const IS_INDEXED: &str = "\
SELECT 1 FROM all_ind_columns WHERE table_owner = :1 AND table_name = :2 AND column_name = :3 AND column_position = 1";

/// How the sequences of identities are named.
const IDENTITY_PREFIX: &str = "ISEQ$$_";
/// The first release with ALTER SEQUENCE … RESTART.
const RESTARTS_FROM: u32 = 18;
/// "Such a referential constraint already exists", and "name already used by an existing constraint".
const KEY_EXISTS: &str = "-2275, -2264";

/// The sequence whose NEXTVAL a default takes, and whether it is no more than that.
fn drawn_on(default: &str) -> Option<(&str, bool)> {
    let (before, after) = default.split_at(default.to_ascii_uppercase().find("NEXTVAL")?);
    let before = before.trim_end_matches('"').strip_suffix('.')?;
    let name = match before.strip_suffix('"') {
        Some(quoted) => quoted.rsplit('"').next()?,
        None => before.rsplit(|letter: char| !letter.is_alphanumeric() && !"_$#".contains(letter)).next()?,
    };
    let is_plain = !before.contains(['(', '|', '+', '-', '*']) && after.trim_end().len() <= "NEXTVAL\"".len();
    Some((name, is_plain))
}

impl Steward for OracleSteward {
    fn retained(&mut self, _capture: &str) -> Result<Option<Retained>> {
        Ok(None)
    }

    /// A capture's own grants show every open transaction, and only a further one shows its tables.
    fn writers(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        let Some(locks) = errors::unless_denied(self.0.rows::<3>(WRITERS, &[]))? else {
            let open = errors::unless_denied(self.0.finds("SELECT 1 FROM v$transaction", &[]))?;
            let some = "a transaction has written; with SELECT on sys.v_$locked_object, only these tables would count";
            return Ok(Vec::from_iter((open == Some(true)).then(|| some.into())));
        };
        let wanted: HashSet<_> = tables.iter().collect();
        let writer = |[schema, table, session]: [String; 3]| {
            let table = TableName { schema, table };
            wanted.contains(&table).then(|| format!("session {session} has written to {table}"))
        };
        Ok(locks.into_iter().filter_map(writer).collect())
    }

    fn has_lasting_snapshots(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Only those in the tables' own schemas.
    fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>> {
        let (wanted, mut sequences) = (tables.iter().collect::<HashSet<_>>(), Vec::new());
        for schema in tables.iter().map(|table| &table.schema).collect::<BTreeSet<_>>() {
            let defaults = self.0.rows::<3>(DEFAULTS, &[schema])?;
            for [name, increment, least, most, cycles, next] in self.0.rows(SEQUENCES, &[schema])? {
                let feed = |[table, column, default]: &[String; 3]| {
                    let (_, is_plain) =
                        drawn_on(default).filter(|(drawn, _)| drawn.eq_ignore_ascii_case(&name))?;
                    Some(Feed { table: TableName::new(schema, table), column: column.clone(), is_plain })
                };
                let (feeds, others): (Vec<_>, Vec<_>) =
                    defaults.iter().filter_map(feed).partition(|feed| wanted.contains(&feed.table));
                if feeds.is_empty() && (!others.is_empty() || name.starts_with(IDENTITY_PREFIX)) {
                    continue;
                }
                sequences.push(Sequence {
                    name: TableName::new(schema, name),
                    feeds,
                    // It lies beyond the numbers that are cached.
                    next: Some(number(&next)?),
                    increment: number(&increment)?,
                    bounds: number(&least)?..=number(&most)?,
                    cycles: cycles == "Y",
                    follows_rows: false,
                });
            }
        }
        Ok(sequences)
    }

    fn furthest(&mut self, feed: &Feed, sequence: &Sequence, may_scan: bool) -> Result<Option<i128>> {
        let [schema, table] = named(&feed.table);
        if !may_scan && !self.0.finds(IS_INDEXED, &[schema, table, &feed.column])? {
            return Ok(None);
        }
        let [furthest] = self.0.row(&sequence.furthest_sql(feed), &[])?;
        furthest.split('.').next().filter(|whole| !whole.is_empty()).map(number).transpose()
    }

    fn advancing(&mut self, sequence: &Sequence, next: i128) -> Result<Option<String>> {
        let Some(feed) = sequence.feeds.first().filter(|_| sequence.name.table.starts_with(IDENTITY_PREFIX))
        else {
            let restart = format!("ALTER SEQUENCE {} RESTART START WITH {next}", qualified(&sequence.name));
            return Ok((self.0.version.0 >= RESTARTS_FROM).then_some(restart));
        };
        let [schema, table] = named(&feed.table);
        let [generation, on_null] = self.0.row(IDENTITY, &[schema, table, &feed.column])?;
        Ok(Some(format!(
            "ALTER TABLE {} MODIFY ({} GENERATED {generation}{} AS IDENTITY (START WITH {next} INCREMENT BY {}))",
            qualified(&feed.table),
            identifier(&feed.column),
            if on_null == "YES" { " ON NULL" } else { "" },
            sequence.increment
        )))
    }

    /// A column cannot become an identity.
    fn numbering(&mut self, _feed: &Feed, _next: i128, _increment: i128) -> Result<Option<String>> {
        Ok(None)
    }

    fn unchecked(&self, statement: &str) -> String {
        let add = literal(&format!("{} ENABLE NOVALIDATE", statement.trim_end_matches(" ENABLE NOVALIDATE")));
        format!(
            "BEGIN EXECUTE IMMEDIATE {add}; EXCEPTION WHEN OTHERS THEN IF SQLCODE NOT IN ({KEY_EXISTS}) THEN RAISE; END IF; END;"
        )
    }

    fn validations(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        let sql = "SELECT owner, table_name, constraint_name FROM all_constraints \
                   WHERE constraint_type = 'R' AND status = 'ENABLED' AND validated = 'NOT VALIDATED' ORDER BY 1, 2, 3";
        Ok(db::validations(self.0.rows(sql, &[])?, tables, "MODIFY CONSTRAINT", " VALIDATE"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_default_names_its_sequence_in_any_spelling() {
        for (default, drawn) in [
            ("\"HR\".\"ISEQ$$_731\".nextval", Some(("ISEQ$$_731", true))),
            ("\"HR\".\"Odd one\".\"NEXTVAL\" ", Some(("Odd one", true))),
            ("hr.emp_seq.NEXTVAL\n", Some(("emp_seq", true))),
            ("'A-' || emp_seq.nextval", Some(("emp_seq", false))),
            ("emp_seq.nextval * 2", Some(("emp_seq", false))),
            ("'NEXTVAL'", None),
            ("SYSDATE", None),
        ] {
            assert_eq!(super::drawn_on(default), drawn, "{default}");
        }
    }
}
