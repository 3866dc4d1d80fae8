//! The statements that make a table again on another PostgreSQL server.
//!
//! Whatever a column, default, index or constraint depends on is followed through `pg_depend`. Types,
//! sequences, collations and extensions are made first. What needs anything else, such as a user's
//! function, is left out and named.

use std::collections::{HashMap, HashSet};

use db::sql::{identifier, list, literal, qualified};
use db::{Result, Script, TableScript};
use trail::{TableDef, TableName};

use crate::catalog;
use crate::target::create_schema;
use crate::wire::Connection;

/// The options of sequence `s`.
const SEQUENCE_OPTIONS: &str =
    "format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqincrement, seqmin, seqmax,
                                       seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END)";

const DEPENDENCIES: &str = "
    SELECT refclassid::regclass, refobjid, pg_describe_object(refclassid, refobjid, 0) FROM pg_depend
    WHERE classid = $1::regclass AND objid = $2 AND ($3 = -1 OR objsubid = $3) AND deptype IN ('n', 'i')
      AND NOT (refclassid = 'pg_class'::regclass AND (SELECT relkind FROM pg_class WHERE oid = refobjid) <> 'S')
      AND NOT (refclassid = 'pg_proc'::regclass AND deptype = 'i')
      AND NOT (classid = 'pg_class'::regclass AND refclassid = 'pg_type'::regclass AND deptype = 'i')
      AND refclassid NOT IN ('pg_constraint'::regclass, 'pg_am'::regclass) AND refobjid >= 16384
    ORDER BY objsubid, refobjid";

/// The name of type `$1` and the statement that creates it: empty for one that comes with another.
const TYPE: &str = "
    SELECT format_type(t.oid, NULL), typrelid, CASE
        WHEN typtype = 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', format_type(t.oid, NULL),
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
        WHEN typtype = 'd' THEN format('CREATE DOMAIN %s AS %s%s%s%s', format_type(t.oid, NULL), format_type(typbasetype, typtypmod),
            (SELECT ' COLLATE ' || typcollation::regcollation WHERE typcollation NOT IN (0, 100)),
            ' DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN ' NOT NULL' END)
        WHEN typtype = 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s%s%s%s)', format_type(t.oid, NULL),
            format_type(rngsubtype, NULL), ', subtype_diff = ' || nullif(rngsubdiff::oid, 0)::regproc,
            ', collation = ' || nullif(nullif(rngcollation, 0), 100)::regcollation,
            ', multirange_type_name = ' || format_type((to_jsonb(r) ->> 'rngmultitypid')::oid, NULL))
            FROM pg_range r WHERE rngtypid = t.oid)
        WHEN (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c' THEN format('CREATE TYPE %s AS (%s)', format_type(t.oid, NULL),
            (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped))
        WHEN typtype = 'm' OR typcategory = 'A' THEN '' ELSE '-' END
    FROM pg_type t WHERE oid = $1";

/// The name of collation `$1` and its options. The catalog's columns differ from version to version.
const COLLATION: &str = "
    SELECT oid::regcollation, format('provider = %s, deterministic = %s, %s%s',
        CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END, collisdeterministic::text,
        CASE collprovider WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
        ELSE format('locale = %L', coalesce(to_jsonb(c) ->> 'colllocale', to_jsonb(c) ->> 'colliculocale', collcollate::text)) END,
        ', rules = ' || quote_literal(to_jsonb(c) ->> 'collicurules'))
    FROM pg_collation c WHERE oid = $1";

struct Scribe<'a> {
    connection: &'a mut Connection,
    script: Script,
    /// For each object met: what keeps it from being made, if anything.
    met: HashMap<(String, String), Option<String>>,
}

pub fn native_script(connection: &mut Connection, tables: &[TableName]) -> Result<Script> {
    let oids = tables.iter().map(|table| catalog::find(connection, table)).collect::<Result<Vec<_>>>()?;
    let copied: HashSet<&str> = oids.iter().map(String::as_str).collect();
    let mut scribe = Scribe { connection, script: Script::default(), met: HashMap::new() };
    for (table, oid) in tables.iter().zip(&oids) {
        scribe.script.prelude.push(create_schema(&table.schema));
        let mut script = TableScript { create: scribe.create_table(table, oid)?, ..TableScript::default() };
        scribe.constraints_and_indexes(table, oid, &copied, &mut script)?;
        scribe.script.tables.push(script);
        let extras = extras(scribe.connection, oid)?;
        scribe.script.left_out.extend(extras.into_iter().map(|extra| format!("{table}: {extra}")));
    }
    let mut seen = HashSet::new();
    scribe.script.prelude.retain(|statement| seen.insert(statement.clone()));
    Ok(scribe.script)
}

/// What a table has that no copy gets.
fn extras(connection: &mut Connection, oid: &str) -> Result<Vec<String>> {
    let sql = "
        SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal
        UNION ALL SELECT 'row security policy ' || polname FROM pg_policy WHERE polrelid = $1
        UNION ALL SELECT 'its partitioning (the copy is one table)' FROM pg_partitioned_table WHERE partrelid = $1
        UNION ALL SELECT 'its inheritance from ' || inhparent::regclass FROM pg_inherits WHERE inhrelid = $1
        UNION ALL SELECT 'the current value of sequence ' || objid::regclass FROM pg_depend JOIN pg_sequence ON seqrelid = objid
                  WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = $1";
    Ok(connection.query(sql, &[oid])?.into_iter().map(|[extra]| extra).collect())
}

/// What a copy on another engine lacks.
pub fn beyond_columns_and_key(connection: &mut Connection, table: &TableDef) -> Result<Vec<String>> {
    let sql = "
        SELECT CASE attgenerated WHEN '' THEN 'the default of ' ELSE 'generated column ' END || attname
        FROM pg_attribute WHERE attrelid = $1 AND atthasdef AND NOT attisdropped
        UNION ALL SELECT 'index ' || relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                  WHERE indrelid = $1 AND NOT (indisprimary AND indimmediate)
        UNION ALL SELECT 'constraint ' || conname FROM pg_constraint WHERE conrelid = $1 AND contype IN ('c', 'f')";
    let oid = table.id.to_string();
    let mut lacks: Vec<String> = connection.query(sql, &[&oid])?.into_iter().map(|[lack]| lack).collect();
    lacks.extend(extras(connection, &oid)?);
    Ok(lacks)
}

/// Runs `statements` unless `lookup` finds `name`.
fn unless_found(lookup: &str, name: &str, statements: &[String]) -> String {
    let body: String =
        statements.iter().map(|statement| format!("EXECUTE {}; ", literal(statement))).collect();
    format!("DO {}", literal(&format!("BEGIN IF {lookup}({}) IS NULL THEN {body}END IF; END", literal(name))))
}

impl Scribe<'_> {
    /// Provides what an object, or one column of it, depends on. Returns the first thing that cannot be.
    fn provide_for(&mut self, class: &str, oid: &str, column: &str) -> Result<Option<String>> {
        let mut obstacle = None;
        for [class, oid, description] in self.connection.query(DEPENDENCIES, &[class, oid, column])? {
            let object = (class, oid);
            if !self.met.contains_key(&object) {
                self.met.insert(object.clone(), None);
                let lack = self.provide(&object.0, &object.1, description)?;
                self.met.insert(object.clone(), lack);
            }
            obstacle = obstacle.or_else(|| self.met[&object].clone());
        }
        Ok(obstacle)
    }

    fn provide(&mut self, class: &str, oid: &str, description: String) -> Result<Option<String>> {
        let sql = "SELECT extname, nspname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid JOIN pg_namespace n ON n.oid = extnamespace
                   WHERE classid = $1::regclass AND objid = $2 AND deptype = 'e'";
        if let Some([extension, schema]) = self.connection.query(sql, &[class, oid])?.pop() {
            let create = format!(
                "CREATE EXTENSION IF NOT EXISTS {} SCHEMA {} CASCADE",
                identifier(&extension),
                identifier(&schema)
            );
            self.script.prelude.extend([create_schema(&schema), create]);
            return Ok(None);
        }
        let statement = match class {
            "pg_type" => return self.provide_type(oid, description),
            "pg_namespace" => {
                let [schema] =
                    self.connection.query_one("SELECT nspname FROM pg_namespace WHERE oid = $1", &[oid])?;
                create_schema(&schema)
            }
            "pg_class" => {
                let sql = format!(
                    "SELECT seqrelid::regclass, format_type(seqtypid, NULL), {SEQUENCE_OPTIONS} FROM pg_sequence WHERE seqrelid = $1"
                );
                let [name, data_type, options] = self.connection.query_one(&sql, &[oid])?;
                format!("CREATE SEQUENCE IF NOT EXISTS {name} AS {data_type} {options}")
            }
            "pg_collation" => {
                let [name, options] = self.connection.query_one(COLLATION, &[oid])?;
                format!("CREATE COLLATION IF NOT EXISTS {name} ({options})")
            }
            _ => return Ok(Some(description)),
        };
        self.provide_for(class, oid, "-1")?;
        self.script.prelude.push(statement);
        Ok(None)
    }

    fn provide_type(&mut self, oid: &str, description: String) -> Result<Option<String>> {
        let [name, attributes, create] = self.connection.query_one(TYPE, &[oid])?;
        let obstacle =
            self.provide_for("pg_type", oid, "-1")?.or(self.provide_for("pg_class", &attributes, "-1")?);
        if create == "-" || create.is_empty() || obstacle.is_some() {
            return Ok(obstacle.or((create == "-").then_some(description)));
        }
        let mut statements = vec![create];
        let sql = "SELECT oid, conname, pg_get_constraintdef(oid), convalidated FROM pg_constraint WHERE contypid = $1 AND contype = 'c'";
        for [check, check_name, definition, is_valid] in self.connection.query(sql, &[oid])? {
            // A domain's check also tests the rows that are loaded, and old ones may break it.
            match self
                .provide_for("pg_constraint", &check, "-1")?
                .or((is_valid != "t").then(|| "validating".into()))
            {
                Some(obstacle) => self
                    .script
                    .left_out
                    .push(format!("domain {name}: check {check_name}, which needs {obstacle}")),
                None => statements.push(format!(
                    "ALTER DOMAIN {name} ADD CONSTRAINT {} {definition}",
                    identifier(&check_name)
                )),
            }
        }
        self.script.prelude.push(unless_found("to_regtype", &name, &statements));
        Ok(None)
    }

    /// Provides for an object, or notes that it is left out.
    fn can_make(&mut self, class: &str, oid: &str, what: String) -> Result<bool> {
        let obstacle = self.provide_for(class, oid, "-1")?;
        self.script
            .left_out
            .extend(obstacle.iter().map(|obstacle| format!("{what}, which needs {obstacle}")));
        Ok(obstacle.is_none())
    }

    fn create_table(&mut self, table: &TableName, oid: &str) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT attnum, attname, format_type(atttypid, atttypmod)
                        || coalesce((SELECT ' COLLATE ' || attcollation::regcollation FROM pg_type
                                     WHERE oid = atttypid AND typcollation <> attcollation), '')
                        || CASE WHEN attnotnull THEN ' NOT NULL' ELSE '' END,
                    d.oid, pg_get_expr(adbin, adrelid), attgenerated, attidentity, seqrelid::regclass, {SEQUENCE_OPTIONS}
             FROM pg_attribute LEFT JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
             LEFT JOIN LATERAL (SELECT s.* FROM pg_depend JOIN pg_sequence s ON seqrelid = objid WHERE classid = 'pg_class'::regclass
                                AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum LIMIT 1) s ON true
             WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        );
        let (mut columns, mut owned) = (Vec::new(), Vec::new());
        for [number, name, declaration, default, expression, generated, identity, sequence, options] in
            self.connection.query(&sql, &[oid])?
        {
            let obstacle = self.provide_for("pg_class", oid, &number)?;
            let what = format!(
                "{table}: {} {name}",
                if generated.is_empty() { "the default of" } else { "generated column" }
            );
            let has_default = !default.is_empty() && self.can_make("pg_attrdef", &default, what.clone())?;
            let value = match (generated.as_str(), identity.as_str(), obstacle) {
                ("", _, Some(obstacle)) => {
                    return Err(db::Error::fatal(format!(
                        "column {name} of {table} needs {obstacle}, which Trailgate cannot create"
                    ))
                    .with_hint(
                        "create this table on the target yourself, empty, and run the command again",
                    ));
                }
                ("", "a", _) => format!(" GENERATED ALWAYS AS IDENTITY ({options})"),
                ("", "d", _) => format!(" GENERATED BY DEFAULT AS IDENTITY ({options})"),
                ("", _, _) if has_default => format!(" DEFAULT {expression}"),
                ("", _, _) => String::new(),
                (_, _, Some(obstacle)) => {
                    self.script.left_out.push(format!("{what}, which needs {obstacle}"));
                    continue;
                }
                _ if !has_default => continue,
                (kind, ..) => format!(
                    " GENERATED ALWAYS AS ({expression}) {}",
                    if kind == "s" { "STORED" } else { "VIRTUAL" }
                ),
            };
            if has_default && !sequence.is_empty() {
                owned.push(format!(
                    "ALTER SEQUENCE IF EXISTS {sequence} OWNED BY {}.{}",
                    qualified(table),
                    identifier(&name)
                ));
            }
            columns.push(format!("{} {declaration}{value}", identifier(&name)));
        }
        owned.insert(0, format!("CREATE TABLE {} ({})", qualified(table), list(columns)));
        Ok(owned)
    }

    fn constraints_and_indexes(
        &mut self,
        table: &TableName,
        oid: &str,
        copied: &HashSet<&str>,
        script: &mut TableScript,
    ) -> Result {
        let sql = "SELECT oid, conname, pg_get_constraintdef(oid), contype, confrelid, conindid FROM pg_constraint
                   WHERE conrelid = $1 AND contype IN ('p', 'u', 'x', 'c', 'f') AND conparentid = 0 ORDER BY contype <> 'p', oid";
        for [constraint, name, definition, kind, parent, index] in self.connection.query(sql, &[oid])? {
            let (what, add) = (
                format!("{table}: constraint {name}"),
                format!("ALTER TABLE {} ADD CONSTRAINT {} {definition}", qualified(table), identifier(&name)),
            );
            if kind == "f" && copied.contains(parent.as_str()) {
                script.foreign_keys.push(add);
            } else if kind == "f" {
                self.script
                    .left_out
                    .push(format!("{what}, which points at a table that is not created with it"));
            } else if self.can_make("pg_constraint", &constraint, what.clone())?
                && self.can_make("pg_class", &index, what)?
            {
                script.after_load.push(add);
            }
        }
        let sql = "SELECT indexrelid, indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = $1 AND indisvalid
                   AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype <> 'f') ORDER BY 1";
        for [index, name, definition] in self.connection.query(sql, &[oid])? {
            if self.can_make("pg_class", &index, format!("{table}: index {name}"))? {
                script.after_load.push(definition);
            }
        }
        Ok(())
    }
}
