//! What the catalog says of the captured tables today, in enough detail to tell later what has been done to them.

use std::collections::{BTreeMap, HashMap};

use db::sql::literal;
use db::{Profile, Result};
use serde::{Deserialize, Serialize};
use trail::TableId;

use crate::catalog::{self, oid_array};
use crate::wire::{Connection, garbled, number};

/// The driver's part of a [`Profile`]. A version is the transaction that last wrote a row of the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// Changes with anything else here.
    pub fingerprint: String,
    /// The highest column number that the definition accounts for.
    pub horizon: u32,
    /// A rewrite gives a table a new file, and so does TRUNCATE.
    pub file: u32,
    /// By column number.
    pub versions: BTreeMap<u32, u32>,
    /// Its entry in the publication.
    pub published: String,
    /// By oid, each partition's file and the version of its attachment.
    pub parts: BTreeMap<u32, (u32, u32)>,
    /// The label of each value of its enums, and the fields of each of its composite types.
    pub spellings: BTreeMap<u32, String>,
}

pub struct Today {
    /// Without its stamp.
    pub profile: Profile,
    pub stamp: Stamp,
    pub is_partitioned: bool,
    /// By column number: the type and its modifier.
    pub types: HashMap<u32, (u32, i32)>,
    /// By column number: the transaction that dropped it.
    pub dropped: BTreeMap<u32, u32>,
    /// By column number: the text of what older rows have in it. Partitions may disagree.
    pub missing: HashMap<u32, Vec<String>>,
    /// The labels of each enum.
    pub labels: HashMap<u32, Vec<String>>,
}

impl Today {
    pub fn stamped(&self) -> Profile {
        stamped(self.profile.clone(), &self.stamp)
    }
}

pub fn stamped(profile: Profile, stamp: &Stamp) -> Profile {
    Profile { stamp: Some(serde_json::to_value(stamp).expect("a stamp is plain data")), ..profile }
}

/// The partitions of the tables `$1` at any depth. Unlike `pg_partition_tree`, this takes no lock.
const PARTS: &str = "
    WITH RECURSIVE part(root, oid, version) AS (
        SELECT inhparent, inhrelid, i.xmin FROM pg_inherits i JOIN pg_class c ON c.oid = inhparent AND relkind = 'p'
        WHERE inhparent = ANY ($1::oid[])
        UNION ALL SELECT root, inhrelid, i.xmin FROM part JOIN pg_inherits i ON inhparent = part.oid)";

const PUBLISHED: &str = "(SELECT r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
                          WHERE prrelid = c.oid AND pubname = $2)";

/// The fingerprint of each of the tables that still exists.
pub fn fingerprints(
    connection: &mut Connection,
    tables: &[TableId],
    publication: &str,
) -> Result<HashMap<TableId, String>> {
    let sql = format!(
        "{PARTS} SELECT c.oid, md5(concat_ws('/', c.xmin, relfilenode, relnamespace::regnamespace, parts, {PUBLISHED},
            (SELECT string_agg(xmin::text, ' ' ORDER BY attnum) || CASE WHEN max(atttypid) < 16384 THEN '' ELSE (
                 SELECT coalesce(sum(version::text::bigint), 0)::text FROM (
                     SELECT xmin FROM pg_enum UNION ALL
                     SELECT a.xmin FROM pg_class t JOIN pg_attribute a ON attrelid = t.oid WHERE t.relkind = 'c') types(version)) END
             FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
            (SELECT sum(oid::bigint) FROM pg_attrdef WHERE adrelid = c.oid),
            (SELECT sum(xmin::text::bigint) FROM pg_index WHERE indrelid = c.oid)))
         FROM pg_class c LEFT JOIN (
             SELECT root, string_agg(relfilenode || ' ' || version, ' ' ORDER BY oid) FROM part JOIN pg_class USING (oid) GROUP BY 1
         ) p(root, parts) ON root = c.oid WHERE c.oid = ANY ($1::oid[])"
    );
    let rows = connection.query(&sql, &[&oid_array(tables), publication])?;
    rows.into_iter().map(|[oid, fingerprint]| Ok((number(&oid)?, fingerprint))).collect()
}

/// Those of the tables that still exist, all as of one moment.
pub fn take(
    connection: &mut Connection,
    tables: &[TableId],
    publication: &str,
) -> Result<HashMap<TableId, Today>> {
    connection.defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
    let mut fingerprints = fingerprints(connection, tables, publication)?;
    let today = |(id, table): (TableId, catalog::Table)| {
        let stamp = Stamp { fingerprint: fingerprints.remove(&id).unwrap_or_default(), ..Stamp::default() };
        let (types, dropped, missing, labels) = Default::default();
        let (profile, is_partitioned) = (Profile::of(table.def), table.is_partitioned);
        (id, Today { profile, stamp, is_partitioned, types, dropped, missing, labels })
    };
    let todays = catalog::describe_all(connection, tables)?.into_iter().map(today).collect();
    let mut census = Census { connection, oids: oid_array(tables), todays };
    census.files(publication)?;
    census.columns()?;
    census.partitions()?;
    census.types()?;
    census.connection.run("COMMIT", &[])?;
    Ok(census.todays)
}

struct Census<'a> {
    connection: &'a mut Connection,
    oids: String,
    todays: HashMap<TableId, Today>,
}

impl Census<'_> {
    fn of(&mut self, oid: &str) -> Result<&mut Today> {
        self.todays.get_mut(&number(oid)?).ok_or_else(garbled)
    }

    fn files(&mut self, publication: &str) -> Result {
        let sql = format!(
            "SELECT oid, relnatts, relfilenode, {PUBLISHED} FROM pg_class c WHERE oid = ANY ($1::oid[])"
        );
        for [oid, horizon, file, published] in self.connection.query(&sql, &[&self.oids, publication])? {
            let stamp = &mut self.of(&oid)?.stamp;
            (stamp.horizon, stamp.file, stamp.published) = (number(&horizon)?, number(&file)?, published);
        }
        Ok(())
    }

    /// A default that needs a function or a sequence of the user's is left out.
    fn columns(&mut self) -> Result {
        let sql = "
            SELECT attrelid, attnum, xmin, attisdropped, atttypid, atttypmod, atthasmissing, array_to_string(attmissingval, ''),
                   CASE WHEN atthasdef THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef d
                        WHERE adrelid = attrelid AND adnum = attnum AND NOT EXISTS (
                            SELECT FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
                            AND refobjid >= 16384 AND refobjid NOT IN (attrelid, atttypid))) END
            FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0";
        for [oid, id, version, is_dropped, type_id, modifier, has_missing, missing, default] in
            self.connection.query(sql, &[&self.oids])?
        {
            let (today, id) = (self.of(&oid)?, number(&id)?);
            if is_dropped == "t" {
                today.dropped.insert(id, number(&version)?);
                continue;
            }
            today.stamp.versions.insert(id, number(&version)?);
            today.types.insert(id, (number(&type_id)?, number(&modifier)?));
            today.missing.extend((has_missing == "t").then(|| (id, vec![missing])));
            today.profile.defaults.extend((!default.is_empty()).then_some((id, default)));
        }
        Ok(())
    }

    fn partitions(&mut self) -> Result {
        if !self.todays.values().any(|today| today.is_partitioned) {
            return Ok(());
        }
        let sql =
            format!("{PARTS} SELECT root, oid, relfilenode, version FROM part JOIN pg_class USING (oid)");
        for [root, oid, file, version] in self.connection.query(&sql, &[&self.oids])? {
            self.of(&root)?.stamp.parts.insert(number(&oid)?, (number(&file)?, number(&version)?));
        }
        let sql = format!(
            "{PARTS} SELECT DISTINCT root, r.attnum, array_to_string(a.attmissingval, '') FROM part
             JOIN pg_attribute a ON a.attrelid = part.oid AND a.atthasmissing
             JOIN pg_attribute r ON r.attrelid = root AND r.attname = a.attname"
        );
        for [root, id, missing] in self.connection.query(&sql, &[&self.oids])? {
            self.of(&root)?.missing.entry(number(&id)?).or_default().push(missing);
        }
        Ok(())
    }

    /// The types whose text can change under a table's rows, at any depth.
    fn types(&mut self) -> Result {
        if !self.todays.values().any(|today| today.types.values().any(|&(oid, _)| oid >= 16384)) {
            return Ok(());
        }
        let sql = "
            WITH RECURSIVE used(root, oid) AS (
                SELECT attrelid, atttypid FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND atttypid >= 16384
                UNION SELECT root, part FROM used JOIN pg_type t USING (oid), LATERAL (
                    VALUES (typbasetype), (typelem) UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid) p(part)
                WHERE part >= 16384)
            SELECT root, used.oid, format_type(used.oid, NULL), e.oid, enumlabel::text, enumsortorder FROM used JOIN pg_enum e ON enumtypid = used.oid
            UNION ALL SELECT root, oid, '', oid, (SELECT string_agg(attnum::text, ' ' ORDER BY attnum) FROM pg_attribute
                                                  WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped), 0
            FROM used JOIN pg_type USING (oid) WHERE typtype = 'c' ORDER BY 1, 2, 6";
        let rows = self.connection.query::<6>(sql, &[&self.oids])?;
        for values in rows.chunk_by(|one, other| one[..2] == other[..2]) {
            let ([root, type_id, name, ..], mut labels) = (&values[0], Vec::new());
            let today = self.of(root)?;
            for [_, _, _, oid, spelling, _] in values {
                today.stamp.spellings.insert(number(oid)?, spelling.clone());
                labels.push(spelling.clone());
            }
            if !name.is_empty() {
                today.profile.upkeep.push(add_labels(name, &labels));
                today.labels.insert(number(type_id)?, labels);
            }
        }
        Ok(())
    }
}

/// Gives an enum of this name, if there is one, those of the labels that it lacks, each in its place.
fn add_labels(name: &str, labels: &[String]) -> String {
    let (name, labels) = (literal(name), db::sql::list(labels.iter().map(|label| literal(label))));
    let body = format!(
        "DECLARE label text; place text := (SELECT ' BEFORE ' || quote_literal(enumlabel) FROM pg_enum \
         WHERE enumtypid = to_regtype({name}) ORDER BY enumsortorder LIMIT 1); \
         BEGIN IF place IS NOT NULL THEN FOREACH label IN ARRAY ARRAY[{labels}] LOOP \
         IF NOT EXISTS (SELECT FROM pg_enum WHERE enumtypid = to_regtype({name}) AND enumlabel = label) THEN \
         EXECUTE 'ALTER TYPE ' || {name} || ' ADD VALUE ' || quote_literal(label) || place; END IF; \
         place := ' AFTER ' || quote_literal(label); END LOOP; END IF; END"
    );
    format!("DO {}", literal(&body))
}
