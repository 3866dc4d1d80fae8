//! PostgreSQL's slots, locks, sequences and unchecked constraints.

use std::collections::{BTreeMap, HashSet};

use db::sql::{identifier, literal, qualified};
use db::{Feed, Result, Retained, Sequence, Steward};
use trail::TableName;

use crate::catalog::BASE_TYPE;
use crate::source::slot_name;
use crate::wire::{Connection, number};

pub struct PostgresSteward(pub Connection);

/// A transaction has an id only once it has written. A prepared one has no process.
const WRITERS: &str = "
    WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE pid IS DISTINCT FROM pg_backend_pid())
    SELECT DISTINCT nspname, relname, coalesce('process ' || l.pid || coalesce(' of ' || usename, ''), 'a prepared transaction')
    FROM locks l JOIN locks x ON x.virtualtransaction = l.virtualtransaction AND x.locktype = 'transactionid'
    JOIN pg_class c ON c.oid IN (l.relation, pg_partition_root(l.relation)) JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
      AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY 3, 1, 2";

const SEQUENCES: &str = "
    SELECT c.oid, nspname, relname, seqincrement, seqmin, seqmax, seqcycle,
           has_schema_privilege(n.oid, 'USAGE') AND has_sequence_privilege(seqrelid, 'SELECT')
    FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relpersistence <> 't' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')";

/// The sequence, table and column number of each use: by a default, by a domain's default, and by
/// ownership, which identities have too. With them, the default's expression.
const USES: &str = "
    SELECT refobjid, adrelid, adnum, pg_get_expr(adbin, adrelid) FROM pg_depend JOIN pg_attrdef d ON d.oid = objid
    WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND deptype = 'n'
    UNION ALL SELECT refobjid, attrelid, attnum, pg_get_expr(typdefaultbin, 0)
    FROM pg_depend JOIN pg_type t ON t.oid = objid JOIN pg_attribute ON atttypid = t.oid AND NOT atthasdef
    WHERE classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass AND deptype = 'n'
    UNION ALL SELECT objid, refobjid, refobjsubid, NULL FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i') AND NOT atthasdef";

const WHOLE_NUMBERS: &str = "'{int2,int4,int8}'::regtype[]";

impl Steward for PostgresSteward {
    fn retained(&mut self, capture: &str) -> Result<Option<Retained>> {
        let slot = slot_name(&mut self.0, capture)?;
        let sql = "SELECT coalesce(pg_current_wal_lsn() - restart_lsn, 0), greatest(safe_wal_size, 0), safe_wal_size IS NULL,
                          wal_status = 'lost', active FROM pg_replication_slots WHERE slot_name = $1";
        let retained = |[bytes, headroom, is_unlimited, is_lost, is_read]: [String; 5]| {
            Ok(Retained {
                bytes: number(&bytes)?,
                headroom: (is_unlimited != "t").then(|| number(&headroom)).transpose()?,
                is_lost: is_lost == "t",
                is_read: is_read == "t",
            })
        };
        self.0.query(sql, &[&slot])?.pop().map(retained).transpose()
    }

    fn writers(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        let wanted: HashSet<_> = tables.iter().collect();
        let writer = |[schema, table, who]: [String; 3]| {
            let table = TableName { schema, table };
            wanted.contains(&table).then(|| format!("{who} has written to {table}"))
        };
        Ok(self.0.query(WRITERS, &[])?.into_iter().filter_map(writer).collect())
    }

    fn has_lasting_snapshots(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn sequences(&mut self, tables: &[TableName]) -> Result<Vec<Sequence>> {
        let sql = format!(
            r"SELECT source, nspname, relname, attname, (base.oid = ANY ({WHOLE_NUMBERS}) OR base.oid = 'numeric'::regtype)
                     AND coalesce(expression ~ '^\(?nextval\(''([^'']|'''')*''::regclass\)(\)::\w+)?$', true)
              FROM ({USES}) uses (source, relation, number, expression) JOIN pg_sequence ON seqrelid = source
              JOIN pg_attribute a ON (attrelid, attnum) = (relation, number) AND NOT attisdropped
              JOIN pg_class c ON c.oid = relation AND relkind IN ('r', 'p') JOIN pg_namespace n ON n.oid = relnamespace, {BASE_TYPE}"
        );
        let (wanted, mut feeds) = (tables.iter().collect::<HashSet<_>>(), BTreeMap::<_, Vec<_>>::new());
        for [sequence, schema, table, column, is_plain] in self.0.query(&sql, &[])? {
            let feed = Feed { table: TableName { schema, table }, column, is_plain: is_plain == "t" };
            feeds.entry(sequence).or_default().extend(wanted.contains(&feed.table).then_some(feed));
        }
        let mut sequences = Vec::new();
        for [oid, schema, table, increment, least, most, cycles, may_read] in self.0.query(SEQUENCES, &[])? {
            let feeds = match feeds.remove(&oid) {
                Some(feeds) if feeds.is_empty() => continue,
                feeds => feeds.unwrap_or_default(),
            };
            let (name, increment, mut next) = (TableName { schema, table }, number(&increment)?, None);
            if may_read == "t" {
                let sql = format!("SELECT last_value, is_called FROM {}", qualified(&name));
                let [last, is_called] = self.0.query_one(&sql, &[])?;
                next = Some(number::<i128>(&last)? + if is_called == "t" { increment } else { 0 });
            }
            let (bounds, cycles) = (number(&least)?..=number(&most)?, cycles == "t");
            sequences.push(Sequence { name, feeds, next, increment, bounds, cycles, follows_rows: false });
        }
        Ok(sequences)
    }

    fn furthest(&mut self, feed: &Feed, sequence: &Sequence, may_scan: bool) -> Result<Option<i128>> {
        let sql = "SELECT true FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
                   JOIN pg_class c ON c.oid = indexrelid JOIN pg_am m ON m.oid = relam
                   WHERE indrelid = $1::regclass AND attname = $2 AND amname = 'btree' AND indisvalid AND indpred IS NULL";
        if !may_scan && !self.0.ask(sql, &[&qualified(&feed.table), &feed.column])? {
            return Ok(None);
        }
        let sql = format!("SELECT trunc(furthest::numeric) FROM ({}) found", sequence.furthest_sql(feed));
        let [furthest] = self.0.query_one(&sql, &[])?;
        (!furthest.is_empty()).then(|| number(&furthest)).transpose()
    }

    fn advancing(&mut self, sequence: &Sequence, next: i128) -> Result<Option<String>> {
        let (name, last) = (literal(&qualified(&sequence.name)), next - sequence.increment);
        let (value, is_called) = if sequence.bounds.contains(&last) { (last, true) } else { (next, false) };
        Ok(Some(format!("SELECT setval({name}, {value}, {is_called})")))
    }

    fn numbering(&mut self, feed: &Feed, next: i128, increment: i128) -> Result<Option<String>> {
        let sql = format!(
            "SELECT true FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2 AND attnotnull
             AND NOT atthasdef AND atttypid = ANY ({WHOLE_NUMBERS})"
        );
        let (table, column) = (qualified(&feed.table), identifier(&feed.column));
        let bound = if increment < 0 {
            format!("MAXVALUE {}", next.max(-1))
        } else {
            format!("MINVALUE {}", next.min(1))
        };
        let options = format!("START {next} INCREMENT {increment} {bound}");
        let add =
            format!("ALTER TABLE {table} ALTER {column} ADD GENERATED BY DEFAULT AS IDENTITY ({options})");
        Ok(self.0.ask(&sql, &[&table, &feed.column])?.then_some(add))
    }

    fn unchecked(&self, statement: &str) -> String {
        let add = literal(&format!("{} NOT VALID", statement.trim_end_matches(" NOT VALID")));
        format!("DO {}", literal(&format!("BEGIN EXECUTE {add}; EXCEPTION WHEN duplicate_object THEN END")))
    }

    fn validations(&mut self, tables: &[TableName]) -> Result<Vec<String>> {
        let sql = "SELECT nspname, relname, conname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
                   JOIN pg_namespace n ON n.oid = relnamespace WHERE contype = 'f' AND NOT convalidated ORDER BY 1, 2, 3";
        Ok(db::validations(self.0.query(sql, &[])?, tables, "VALIDATE CONSTRAINT", ""))
    }
}
