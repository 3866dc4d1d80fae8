//! The cases that run through the programs. The source is PostgreSQL, whose types are the widest.

use super::subject::{Kind, Subject};

const KEYED: &str = "CREATE TABLE conform (id int PRIMARY KEY, note varchar(20))";
const THREE_ROWS: &str = "INSERT INTO conform VALUES (1, 'one'), (2, 'two'), (3, 'three')";

pub fn values_of_every_type_are_loaded_streamed_and_read_back(subject: Subject) {
    // PostgreSQL's driver says that a decimal has at most 28 digits.
    let digits = if subject.kind == Kind::GenericOdbc { 28 } else { 38 };
    let nines = "9".repeat(digits - 10);
    let columns = format!("flag boolean, small smallint, whole int, big bigint, single real, twice float8, money numeric(9,2),
                   digits numeric({digits},10), padded char(5), short varchar(5), prose text, bytes bytea, day date, clock time,
                   moment timestamp, instant timestamptz, span interval, code uuid, list int[]");
    let rows = |table: &str, first: u32| {
        format!(
            r"INSERT INTO {table} VALUES
              ({first}, true, -32768, -2147483648, -9223372036854775808, 0.1, 0.1::float8 + 0.2, -0.01,
               -{nines}.9999999999, 'a', 'a ', 'é中😀', '\x00ff00', '0001-01-01', '00:00',
               '0001-01-01 00:00', '1969-12-31 23:59:59.999999+05:45', '-1 day -00:00:00.000001',
               '00112233-4455-6677-8899-aabbccddeeff', '{{1,NULL}}'),
              ({first} + 1, false, 32767, 2147483647, 9223372036854775807, 3.4028235e38, 1.7976931348623157e308, 9999999.99,
               0.0000000001, 'abcde', '😀😀😀😀😀', ' ', '\x00', '9999-12-31', '23:59:59.999999',
               '9999-12-31 23:59:59.999999', '2024-02-29 12:00-08', '3 days 04:05:06',
               'ffffffff-ffff-ffff-ffff-ffffffffffff', '{{}}');
              INSERT INTO {table} (id) VALUES ({first} + 2);
              SELECT setseed(0.5);
              INSERT INTO {table} (id, single, twice, digits, moment)
              SELECT n, random() * 10 ^ (n % 60 - 30), -random() * 10 ^ (n % 600 - 300), random() * 1000, timestamp '2000-01-01' + random() * interval '9 years'
              FROM generate_series({first} + 3, {first} + 602) n;"
        )
    };
    let tables = format!(
        "CREATE TABLE conform (id int PRIMARY KEY, {columns}); CREATE TABLE conform_bag (id int, {columns})"
    );
    let both = |first| rows("conform", first) + &rows("conform_bag", first);
    let trial = subject.copy_of(&tables, &both(0));
    trial.sync();
    let names = "flag, small, whole, big, single, twice, money, digits, padded, short, prose, bytes, day, clock, moment, instant, span, code, list";
    // Each kind of row becomes another, and each value has to find its row in the keyless table.
    trial.change(&format!(
        "{}UPDATE conform t SET ({names}) = (SELECT {names} FROM conform WHERE id = (t.id + 1) % 603) WHERE id < 1000;
         UPDATE conform_bag SET id = id + 5000 WHERE id < 1000; DELETE FROM conform_bag WHERE id IN (1000, 1002)",
        both(1000)
    ));
    trial.sync();
    trial.assert_returns("conform");
    trial.assert_returns("conform_bag");
}

pub fn an_extreme_value_arrives_exactly_or_stops_the_copy(subject: Subject) {
    let values = [
        ("float8", "NaN"),
        ("real", "-Infinity"),
        ("float8", "5e-324"),
        ("numeric(5)", "NaN"),
        ("numeric", "1.00000000000000000000000000000000000000000000000001"),
        ("date", "0044-03-15 BC"),
        ("timestamp", "infinity"),
        ("timestamptz", "10000-01-01 00:00+00"),
        ("time", "24:00"),
        ("interval", "1 month -1 day"),
    ];
    let tables = (0..)
        .zip(values)
        .map(|(n, (kind, _))| format!("CREATE TABLE conform_{n} (id int PRIMARY KEY, extreme {kind})"));
    let rows =
        (0..).zip(values).map(|(n, (_, value))| format!("INSERT INTO conform_{n} VALUES (1, '{value}')"));
    let holds_all =
        !matches!(subject.kind, Kind::GenericOdbc | Kind::SqlServer | Kind::Oracle | Kind::OracleWire);
    let trial = subject.copy_of(&db::sql::joined(tables, "; "), &db::sql::joined(rows, "; "));
    for (number, (_, value)) in values.iter().enumerate() {
        let (table, name) = (format!("conform_{number}"), super::subject::unique_name());
        let outcome =
            trial.copy.run("replicate", &["--once", "--tables", &format!("public.{table}"), "--name", &name]);
        if outcome.code == Some(0) || holds_all {
            outcome.exits(0);
            assert_eq!(trial.read_back(&table).rows(&table), trial.copy.source.rows(&table), "{value}");
        } else {
            assert!(
                outcome.exits(2).says("cannot hold").text.to_lowercase().contains("column extreme"),
                "{value}"
            );
        }
        trial.copy.home.trailgate(&["detach", &trial.copy.source.url, "--name", &name]).exits(0);
    }
}

pub fn awkward_names_and_text_survive(subject: Subject) {
    // Oracle has no way to put a double quote in a name.
    let (table, quote) =
        (r#""conform [é] 'a'; b?%""#, if subject.kind == Kind::Oracle { "" } else { r#""""# });
    let tables = format!(
        r#"CREATE TABLE {table} ("select" varchar(40) PRIMARY KEY, "a]{quote}b" text, "{{fn 名}} ?" text, column1 int)"#
    );
    let texts = r#"unnest(ARRAY['''; DROP TABLE x; --', '"', '\', '\N', 'NULL', '?', '{d ''2020-01-01''}', E'a\r\nb\n\r', E'\t',
                                '  both  ', '007', '1e3', 'X''00''', 'e' || chr(769), 'é', '😀', chr(65279) || 'bom', chr(1)]) t"#;
    let trial = subject.copy_of(&tables, &format!("INSERT INTO {table} SELECT t, t, t || t, 1 FROM {texts}"));
    trial.sync();
    trial.change(&format!(
        r#"INSERT INTO {table} SELECT 'k' || t, t, '', 2 FROM {texts}; UPDATE {table} SET "{{fn 名}} ?" = "select" || ' ';
           DELETE FROM {table} WHERE "select" IN ('?', 'é', E'\t')"#
    ));
    trial.sync();
    trial.assert_returns(table);
    trial.change(&format!(r#"UPDATE {table} SET "{{fn 名}} ?" = '' WHERE column1 = 1"#));
    trial.sync();
}

pub fn large_values_survive_and_outlast_updates_that_omit_them(subject: Subject) {
    let rows = |first: u32| {
        format!(
            "INSERT INTO conform SELECT {first} + size, 0, left(noise, size) || '😀', convert_to(left(noise, size), 'UTF8') || '\\x00'
             FROM (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 100000) n) n (noise),
                  unnest(ARRAY[1, 251, 252, 255, 256, 3998, 3999, 4000, 7996, 7997, 7999, 8000, 32768, 70000, 3000000]) size"
        )
    };
    let trial = subject
        .copy_of("CREATE TABLE conform (id int PRIMARY KEY, visits int, prose text, bytes bytea)", &rows(0));
    trial.sync();
    trial.change(&format!(
        "{}; UPDATE conform SET visits = 1; UPDATE conform SET prose = prose || '.', id = -id WHERE id IN (1, 70000)",
        rows(10_000_000)
    ));
    trial.sync();
    trial.assert_returns("conform");
}

/// Three of its rows have more values than one of SQL Server's statements takes.
pub fn a_wide_table_is_loaded_and_changed(subject: Subject) {
    let each = |spell: fn(u32) -> String| db::sql::list((1..=700).map(spell));
    let (columns, values) = (each(|n| format!("c{n} int")), each(|n| format!("n * {n}")));
    let trial = subject.copy_of(
        &format!("CREATE TABLE conform (id int PRIMARY KEY, {columns})"),
        &format!("INSERT INTO conform SELECT n, {values} FROM generate_series(1, 50) n"),
    );
    trial.sync();
    trial.change(&format!(
        "UPDATE conform SET {}; DELETE FROM conform WHERE id % 2 = 0",
        each(|n| format!("c{n} = -c{n}"))
    ));
    trial.sync();
}

pub fn keyless_rows_change_one_for_one(subject: Subject) {
    let has_twins = subject.kind != Kind::GenericOdbc;
    let trial = subject.copy_of(
        "CREATE TABLE conform (n int, note varchar(9))",
        "INSERT INTO conform SELECT n, CASE WHEN n % 2 = 0 THEN 'even' END FROM generate_series(1, 1500) n;
         INSERT INTO conform VALUES (0, 'a'), (0, 'A'), (0, 'a '), (NULL, NULL), (-1, 'twin'), (-1, 'twin'), (-1, 'twin')",
    );
    trial.sync();
    // With the short step, each row becomes the twin of the next for a moment.
    let step = if has_twins { 2 } else { 2000 };
    trial.change(&format!(
        "UPDATE conform SET n = n + {step} WHERE n > 0; DELETE FROM conform WHERE note = 'a' OR n % 7 = 1;
         UPDATE conform SET note = 'spaced' WHERE note = 'a '; UPDATE conform SET n = -5 WHERE n IS NULL"
    ));
    trial.sync();
    let one = "ctid = (SELECT min(ctid) FROM conform WHERE note = 'twin')";
    trial.change(&format!("DELETE FROM conform WHERE {one}; UPDATE conform SET note = 'single' WHERE {one}"));
    if has_twins {
        trial.sync();
        trial.assert_returns("conform");
    } else {
        trial.copy.run("replicate", &["--once"]).exits(2).says("the table needs a key");
    }
}

pub fn keys_change_and_change_hands(subject: Subject) {
    let trial = subject.copy_of(
        "CREATE TABLE conform (region varchar(5), id int, note varchar(9), PRIMARY KEY (id, region))",
        "INSERT INTO conform SELECT 'r' || n % 3, n / 3, n FROM generate_series(0, 899) n",
    );
    trial.sync();
    trial.change(
        "UPDATE conform SET id = id + 1000 WHERE id > 100;
         BEGIN; UPDATE conform SET id = -1 WHERE id = 1; UPDATE conform SET id = 1 WHERE id = 2; UPDATE conform SET id = 2 WHERE id = -1; COMMIT;
         UPDATE conform SET region = upper(region) WHERE id = 5; DELETE FROM conform WHERE id = 7;
         INSERT INTO conform VALUES ('r0', 7, 'again'), ('r0', 9999, 'brief'); DELETE FROM conform WHERE id = 9999",
    );
    trial.sync();
}

pub fn keys_that_differ_in_case_or_spaces_stay_apart_or_stop_the_copy(subject: Subject) {
    let ignores_spaces = subject.kind == Kind::SqlServer;
    let trial = subject.copy_of(
        "CREATE TABLE conform (id varchar(9) PRIMARY KEY, n int)",
        "INSERT INTO conform VALUES ('a', 1), ('A', 2), ('á', 3), (' a', 4)",
    );
    trial.sync();
    trial.change("UPDATE conform SET n = 20 WHERE id = 'A'; DELETE FROM conform WHERE id = 'á'");
    trial.sync();
    trial.change("INSERT INTO conform VALUES ('a ', 5)");
    if ignores_spaces {
        trial.copy.run("replicate", &["--once"]).exits(2).says("'a '").says("2627");
    } else {
        trial.sync();
    }
}

pub fn a_truncation_keeps_its_place_among_changes(subject: Subject) {
    let trial = subject.copy_of(KEYED, THREE_ROWS);
    trial.sync();
    trial.change("BEGIN; INSERT INTO conform VALUES (4, 'gone'); TRUNCATE conform; INSERT INTO conform VALUES (1, 'kept'); COMMIT");
    trial.sync();
    assert_eq!(trial.read_back("conform").rows("conform"), ["1|kept"]);
}

pub fn a_refused_row_stops_at_its_transaction_and_resumes(subject: Subject) {
    let trial = subject.copy_of(KEYED, THREE_ROWS);
    trial.sync();
    trial.subject.sql("INSERT INTO conform VALUES (1234, 'squatter')");
    trial.change(
        "INSERT INTO conform VALUES (4, 'before'); INSERT INTO conform SELECT n, 'bulk' FROM generate_series(10, 3000) n;
         INSERT INTO conform VALUES (5, 'after')",
    );
    trial.copy.run("replicate", &["--once"]).exits(2).says("= 1234");
    assert_eq!(
        trial.read_back("conform").rows("conform"),
        ["1234|squatter", "1|one", "2|two", "3|three", "4|before"]
    );
    trial.subject.sql("DELETE FROM conform WHERE id = 1234");
    trial.sync();
}

pub fn collisions_stop_the_replicat_unless_handled(subject: Subject) {
    let trial = subject.copy_of(KEYED, THREE_ROWS);
    trial.sync();
    trial.copy.capture("TABLE public.*;").exits(0);
    trial.subject.sql("DELETE FROM conform WHERE id < 3; INSERT INTO conform VALUES (4, 'early'); INSERT INTO conform VALUES (6, 'early')");
    trial.change(
        "UPDATE conform SET note = 'missing' WHERE id = 1; DELETE FROM conform WHERE id = 2; UPDATE conform SET id = 6 WHERE id = 3;
         INSERT INTO conform VALUES (4, 'duplicate'); INSERT INTO conform SELECT n, 'bulk' FROM generate_series(10, 1500) n",
    );
    trial.copy.capture("TABLE public.*;").exits(0);
    let stopped = trial.apply("");
    assert_ne!(stopped.code, Some(0));
    stopped.says("no such row").says("HANDLECOLLISIONS");
    trial.apply("HANDLECOLLISIONS").exits(0);
    trial.assert_same(&[]);
}

/// The table has no key, so a change that is applied twice shows.
pub fn a_killed_copy_resumes_with_each_change_applied_once(subject: Subject) {
    let trial = subject.copy_of("CREATE TABLE conform (n int)", "INSERT INTO conform VALUES (0)");
    trial.sync();
    for round in 1..=3 {
        let mut running = trial.copy.start("replicate", &[]);
        running.wait_for("Streaming");
        let insert = |batch| {
            format!(
                "INSERT INTO conform SELECT {round}00000 + {batch} * 100 + n FROM generate_series(1, 100) n;"
            )
        };
        trial.change(&(0..40).map(insert).collect::<String>());
    }
    trial.sync();
}

pub fn verify_names_the_rows_that_differ(subject: Subject) {
    let trial = subject.copy_of(KEYED, THREE_ROWS);
    trial.sync();
    trial.subject.sql("DELETE FROM conform WHERE id = 1; UPDATE conform SET note = 'two ' WHERE id = 2; INSERT INTO conform VALUES (9, NULL)");
    let mut outcome = trial.copy.run("verify", &[]).exits(1);
    outcome.text = outcome.text.to_lowercase();
    outcome.shows("missing id = 1 extra id = 9 different id = 2: note");
}

pub fn a_table_is_altered_renamed_and_reloaded_as_its_source_is(subject: Subject) {
    let trial = subject
        .copy_of("CREATE TABLE conform (id int PRIMARY KEY, note varchar(5) NOT NULL, old int)", THREE_ROWS);
    trial.sync();
    trial.change(
        "ALTER TABLE conform ADD stock int DEFAULT 7, ADD label varchar(9) DEFAULT 'it''s'; ALTER TABLE conform RENAME note TO remark;
         UPDATE conform SET old = 1; ALTER TABLE conform DROP old, ALTER remark TYPE varchar(50), ALTER remark DROP NOT NULL;
         INSERT INTO conform VALUES (4, 'a much longer one'), (5, NULL); ALTER TABLE conform RENAME TO conform_now;
         CREATE TABLE conform_new (id int CONSTRAINT conform_key PRIMARY KEY); INSERT INTO conform_new VALUES (1)",
    );
    trial.sync();
    trial.change("ALTER TABLE conform_now ALTER stock TYPE bigint USING stock + 5000000000; ALTER TABLE conform_now DROP label");
    trial.sync();
}
