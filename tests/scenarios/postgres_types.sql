CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE DOMAIN price AS numeric(7,2) CHECK (VALUE >= 0);
CREATE DOMAIN feeling AS mood;
CREATE TYPE point3 AS (x int, label text);
CREATE TYPE floatrange AS RANGE (subtype = float8, subtype_diff = float8mi);
CREATE EXTENSION citext;
CREATE TABLE neutral (id int PRIMARY KEY, b bool, i2 int2, i8 int8, f4 float4, f8 float8, n numeric, p price, t text, c char(4),
                      v varchar(5), y bytea, d date, tm time, ts timestamp, tz timestamptz, iv interval, u uuid);
INSERT INTO neutral VALUES
  (1, true, -32768, -9223372036854775808, 'NaN', '-Infinity', 'NaN', 0, E'tab\t nl\n cr\r \\ \\. \\N 😀', 'a', 'ab ', '\x00ff5c',
   '-infinity', '24:00:00', 'infinity', '-infinity', '-1 year 2 days -00:00:00.000001', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
  (2, false, 32767, 9223372036854775807, 1.17549435e-38, 5e-324, 1234567890123456789012345678901234567890.0123456789, 99999.99, '', '', '', '',
   '4713-01-01 BC', '00:00:00.000001', '0001-12-31 23:59:59.999999 BC', '1883-11-18 12:00:00 America/New_York', '178000000 years', NULL),
  (3, NULL, 0, 9007199254740993, 3.4028235e38, 0.1 + 0.2::float8, -0.00000000000000000000012300, 0.5, repeat('x', 200), NULL, NULL, NULL,
   '5874897-12-31', '12:34:56', '294276-12-31 23:59:59.999999', '2024-03-31 02:30:00+02', '0', NULL),
  (4, NULL, NULL, NULL, 0.1, 1e300, -9223372036854775808, NULL, NULL, NULL, NULL, NULL, '2000-02-29', NULL, '1999-12-31 23:59:59.5', NULL, '100000 hours', NULL);
INSERT INTO neutral (id, n) SELECT 10 + row_number() OVER (), round(digits * 10::numeric ^ power, scale)
  FROM unnest('{0, 1, -7, 9999, 10000, 123456789}'::numeric[]) digits, unnest('{-20, -9, -4, -1, 0, 3, 12, 30}'::int[]) power, unnest('{0, 1, 4, 7, 18, 19}'::int[]) scale;
CREATE TABLE other (id int PRIMARY KEY, m mood, f feeling, ms mood[], a int[], ta text[], na numeric(5,2)[], r int4range, fr floatrange, tr tstzrange,
                    j json, jb jsonb, x xml, c point3, ip inet, mac macaddr, bits bit(3), vb varbit, pt point, cash money, ttz timetz, ivm interval minute,
                    tv tsvector, ci citext, o oid, ch "char", nm name, lsn pg_lsn, fa float8[], ba bytea[]);
INSERT INTO other VALUES
  (1, 'it''s ok', 'sad', '{sad}', '[0:1][1:2]={{1,2},{3,NULL}}', ARRAY['a,b', 'NULL', NULL, '"\'], '{1.50}', 'empty', '[0.1,)', '[2020-01-01 00:00+05,infinity)',
   '{"b": 1,  "b": 2}', '{"a": [1.10]}', 'text <a/>', (NULL, NULL), '10.0.0.1', '08:00:2b:01:02:03', '101', '', '(0.1,1e-300)', -1234.56, '10:00+05:45', '90 minutes',
   'a:1 b', 'MiXed', 4294967295, 'x', 'nm', '16/B374D848', '{0.30000000000000004,NaN}', ARRAY['\x00'::bytea]);
INSERT INTO other (id) VALUES (2);
CREATE TABLE mixed AS SELECT *, 'sad'::mood FROM neutral;
CREATE TABLE keyless AS SELECT * FROM other;
CREATE TABLE odd_key (ci citext, f feeling, a int[], v int, PRIMARY KEY (ci, f, a));
INSERT INTO odd_key SELECT 'Key' || i, 'sad', ARRAY[i], i FROM generate_series(1, 20) i;
-- replicate
-- Each value now goes through the log: in bulk, singly, and as part of a whole-row key.
UPDATE neutral SET id = id + 1000;
UPDATE other SET id = id + 1000;
UPDATE mixed SET id = id + 1000;
UPDATE keyless SET id = id + 1000;
UPDATE odd_key SET v = -v;
-- replicate
INSERT INTO other SELECT (jsonb_populate_record(t, jsonb_build_object('id', id + i * 10))).* FROM other t, generate_series(1, 10) i;
INSERT INTO neutral SELECT (jsonb_populate_record(r, jsonb_build_object('id', -id))).* FROM neutral r WHERE id < 1005;
INSERT INTO mixed SELECT * FROM mixed;
INSERT INTO keyless SELECT * FROM keyless;
DELETE FROM odd_key WHERE v = -1;
-- replicate
UPDATE other SET ci = ci || '!';
DELETE FROM keyless WHERE ctid IN (SELECT min(ctid) FROM keyless GROUP BY id);
DELETE FROM mixed WHERE ctid IN (SELECT min(ctid) FROM mixed GROUP BY id);
-- replicate
-- expect
SELECT count(*), min(CAST(j AS text)) FROM keyless;
-- > 2|{"b": 1,  "b": 2}
