//! Schema changes under hand-written parameter files, with the DDL parameter and without.

use super::assert_alike;
use crate::harness::Copy;
use crate::harness::Engine::{Postgres, Sqlite};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, a varchar(3), b text);";
const ALL: &str = "TABLE public.*;";
const PLAIN: &str = "MAP public.*, TARGET public.*;";

/// Both sides have the table with two rows, and the capture has begun.
fn started(extract: &str) -> Copy {
    let filled = format!("{TABLE} INSERT INTO t VALUES (1, 'a', 'b'), (2, 'c', 'd')");
    let copy = Copy::new(Postgres, Postgres, &filled);
    copy.target.sql(&filled);
    copy.capture(extract).exits(0);
    copy
}

#[test]
fn without_ddl_a_mismatch_stops_with_the_alter_that_mends_it() {
    let copy = started(ALL);
    for (id, (statement, mend)) in (3..).zip([
        (
            "ALTER TABLE t ADD n int DEFAULT 7",
            r#"ALTER TABLE "public"."t" ADD COLUMN "n" integer DEFAULT 7;"#,
        ),
        ("ALTER TABLE t RENAME b TO c", r#"ALTER TABLE "public"."t" RENAME COLUMN "b" TO "c";"#),
        (
            "ALTER TABLE t ALTER a TYPE varchar(9)",
            r#"ALTER TABLE "public"."t" ALTER COLUMN "a" TYPE character varying(9);"#,
        ),
        ("ALTER TABLE t DROP c", r#"ALTER TABLE "public"."t" DROP COLUMN "c";"#),
    ]) {
        copy.source.sql(&format!("{statement}; INSERT INTO t (id) VALUES ({id})"));
        copy.capture(ALL).exits(0);
        copy.apply(PLAIN).exits(2).says(mend);
        copy.target.sql(mend);
        copy.apply(PLAIN).exits(0);
        assert_alike(&copy, "t");
    }
    copy.source.sql("ALTER TABLE t ADD m int DEFAULT 5; ALTER TABLE t RENAME TO u");
    copy.capture(ALL).exits(0);
    copy.apply(PLAIN).exits(2).says(r#"ALTER TABLE "public"."t" RENAME TO "u";"#);
    copy.target.sql("ALTER TABLE t ADD m int; ALTER TABLE t RENAME TO u");
    copy.apply(PLAIN).exits(2).says(r#"UPDATE "public"."u" SET "m" = 5 WHERE "m" IS NULL;"#);
    copy.apply(&format!("DDL INCLUDE MAPPED\n{PLAIN}")).exits(0);
    assert_alike(&copy, "u");
}

#[test]
fn without_ddl_a_rewrite_stops_until_the_replicat_may_replace_the_rows() {
    let copy = started(ALL);
    copy.source
        .sql("ALTER TABLE t ALTER b TYPE text USING upper(b); CREATE TABLE unseen (id int PRIMARY KEY)");
    copy.capture(ALL).exits(0);
    copy.apply(PLAIN).exits(2).says("altered and rewritten").says("GETTRUNCATES").says("IGNORETRUNCATES");
    assert_eq!(copy.target.rows("t"), ["1|a|b", "2|c|d"]);
    copy.apply(&format!("GETTRUNCATES\n{PLAIN}")).exits(0);
    assert_alike(&copy, "t");
}

#[test]
fn ddl_travels_through_a_pump_and_its_clauses_to_other_names() {
    let extract = "DDL INCLUDE MAPPED\nTABLE public.t, COLSEXCEPT (b);\nTABLE public.n*;";
    let copy = Copy::new(Postgres, Sqlite, &format!("{TABLE} CREATE TABLE n0 (id int PRIMARY KEY)"));
    copy.target.sql("CREATE TABLE x_t (id INTEGER PRIMARY KEY, a TEXT)");
    copy.capture(extract).exits(0);
    copy.source.sql(
        "INSERT INTO t VALUES (1, 'a', 'secret'); ALTER TABLE t ADD n int DEFAULT 7; INSERT INTO t VALUES (2, 'b', 'secret', 8);
         CREATE TABLE n1 (id int PRIMARY KEY, v text); INSERT INTO n1 VALUES (1, 'kept'), (100, 'filtered')",
    );
    copy.capture(extract).exits(0);
    copy.source.sql("ALTER TABLE t ALTER n TYPE int USING n * 2");
    copy.capture(extract).exits(0);
    let pump = "EXTRACT pa\nEXTTRAILSOURCE dirdat/ea\nEXTTRAIL dirdat/pa\nEND RUNTIME\nTABLE public.t;\nTABLE public.n*, FILTER (id < 50);";
    copy.home.run("extract", pump).exits(0);
    let replicat = format!(
        "REPLICAT ra\nTARGETDB '{}'\nEXTTRAIL dirdat/pa\nEND RUNTIME\nMAP public.*, TARGET main.x_*;",
        copy.target.url
    );
    copy.home.run("replicat", &replicat).exits(0);
    assert_eq!(copy.target.rows("x_t"), ["1|a|14", "2|b|16"]);
    assert_eq!(copy.target.rows("x_n1"), ["1|kept"]);
    let shown = copy.home.piped("logdump", "OPEN dirdat/pa000000000\nDETAIL DATA\nNEXT 100\nCHECK");
    shown.exits(0).says("ALTER TABLE public.t ADD COLUMN n integer").says("Sound").omits("secret");
}

#[test]
fn a_history_keeps_its_rows_and_its_dropped_columns_while_the_copy_beside_it_is_reloaded() {
    let copy = started(ALL);
    copy.target.sql("CREATE TABLE history (id int, a varchar(3), b text NOT NULL)");
    let maps = "DDL INCLUDE MAPPED\nMAP public.t, TARGET public.t;\nMAP public.t, TARGET public.history, INSERTALLRECORDS;";
    copy.source
        .sql("INSERT INTO t VALUES (3, 'e', 'f'); ALTER TABLE t DROP b; INSERT INTO t VALUES (4, 'g')");
    copy.capture(ALL).exits(0);
    copy.source.sql("ALTER TABLE t ALTER a TYPE varchar(3) USING upper(a); INSERT INTO t VALUES (5, 'h')");
    copy.capture(ALL).exits(0);
    copy.source.sql("INSERT INTO t VALUES (6, 'i')");
    copy.capture(ALL).exits(0);
    copy.apply(maps).exits(0).says("public.history is to keep its rows");
    assert_alike(&copy, "t");
    assert_eq!(copy.target.rows("history"), ["3|e|f", "4|g|∅", "5|h|∅", "6|i|∅"]);
}

#[test]
fn ddl_rules_choose_what_is_followed() {
    let copy = started(ALL);
    copy.source.sql("ALTER TABLE t DROP b; INSERT INTO t VALUES (3, 'e'); ALTER TABLE t ADD n int; INSERT INTO t VALUES (4, 'f', 1)");
    copy.capture(ALL).exits(0);
    let rules = "ddl &\n include mapped optype alter &\n include mapped objtype table instr 'truncate' &\n exclude objname public.t instr 'drop column'";
    copy.apply(&format!("{rules}\n{PLAIN}")).exits(0).says("DROP COLUMN b, which DDL leaves out");
    assert_eq!(copy.target.rows("t"), ["1|a|b|∅", "2|c|d|∅", "3|e|∅|∅", "4|f|∅|1"]);
    copy.source.sql("TRUNCATE t");
    copy.capture(ALL).exits(0);
    copy.apply(&format!("{rules}\n{PLAIN}")).exits(0);
    assert_alike_but_for_b(&copy);
    copy.apply(&format!("DDL INCLUDE UNMAPPED\n{PLAIN}")).exits(2).says("does not have DDL for anything but");
}

fn assert_alike_but_for_b(copy: &Copy) {
    assert_eq!(copy.source.rows("t"), copy.target.rows("(SELECT id, a, n FROM t) t"));
}

#[test]
fn a_table_that_several_sources_feed_is_never_emptied_for_one_of_them() {
    let copy = Copy::new(
        Postgres,
        Postgres,
        "CREATE TABLE s1 (id int PRIMARY KEY, v int); CREATE TABLE s2 (LIKE s1 INCLUDING ALL)",
    );
    copy.target.sql("CREATE TABLE whole (id int PRIMARY KEY, v int)");
    let (extract, map) = (format!("DDL INCLUDE MAPPED\n{ALL}"), "MAP public.s*, TARGET public.whole;");
    copy.capture(&extract).exits(0);
    copy.source.sql("INSERT INTO s1 VALUES (1, 1); INSERT INTO s2 VALUES (2, 2); CREATE TABLE s3 (LIKE s1 INCLUDING ALL); INSERT INTO s3 VALUES (3, 3)");
    copy.capture(&extract).exits(0);
    copy.apply(map).exits(0);
    copy.source.sql("ALTER TABLE s1 ALTER v TYPE int USING v + 10");
    copy.capture(&extract).exits(0);
    copy.apply(map).exits(2).says("public.whole has rows from elsewhere too");
    assert_eq!(copy.target.rows("whole"), ["1|1", "2|2", "3|3"]);
}
