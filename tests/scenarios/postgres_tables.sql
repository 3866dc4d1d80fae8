CREATE FUNCTION noise() RETURNS text LANGUAGE sql AS $$ SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 3200) $$;
CREATE TABLE toasted (id int PRIMARY KEY, big text, n int);
CREATE TABLE toasted_keyless (big text, n int);
INSERT INTO toasted VALUES (1, noise(), 0);
INSERT INTO toasted_keyless VALUES (noise(), 0);
CREATE TABLE parted (id int, region text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE parted_east (region text NOT NULL, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_east FOR VALUES IN ('east');
CREATE TABLE events (day int, what text) PARTITION BY RANGE (day);
CREATE TABLE events_all PARTITION OF events DEFAULT;
INSERT INTO parted VALUES (1, 'east'), (2, 'east');
INSERT INTO events VALUES (1, 'a'), (1, 'a');
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE heir (extra int, PRIMARY KEY (id)) INHERITS (parent);
INSERT INTO parent VALUES (1);
INSERT INTO heir VALUES (2, 2);
CREATE TABLE shifted (id int PRIMARY KEY DEFERRABLE, v text);
INSERT INTO shifted SELECT i, 'v' || i FROM generate_series(1, 30) i;
CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (v * 2) STORED, serial_no int GENERATED ALWAYS AS IDENTITY);
INSERT INTO counted (v) VALUES (1), (2);
CREATE TABLE computed_keyless (twice int GENERATED ALWAYS AS (v * 2) STORED, v int, serial_no int GENERATED ALWAYS AS IDENTITY);
CREATE TABLE computed_key (v int, twice int GENERATED ALWAYS AS (v * 2) STORED PRIMARY KEY);
INSERT INTO computed_keyless (v) VALUES (1), (2);
INSERT INTO computed_key VALUES (1), (3);
CREATE TABLE indexed (code text NOT NULL UNIQUE, v int);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
INSERT INTO indexed VALUES ('a', 1);
CREATE TABLE emptied (v text PRIMARY KEY);
INSERT INTO emptied VALUES ('old');
-- target
CREATE TABLE events (day int, what text) PARTITION BY HASH (what);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
-- replicate
-- says Fixed on the source: ALTER TABLE public.events_all REPLICA IDENTITY FULL
UPDATE toasted SET n = 1;
UPDATE toasted SET id = 2;
INSERT INTO toasted VALUES (3, noise(), 0);
UPDATE toasted SET n = 5 WHERE id = 3;
UPDATE toasted_keyless SET n = 1;
CREATE TABLE parted_west PARTITION OF parted FOR VALUES IN ('west');
UPDATE parted SET region = 'west' WHERE id = 1;
INSERT INTO parted VALUES (3, 'west');
INSERT INTO events SELECT i, 'e' || i FROM generate_series(2, 30) i;
UPDATE events SET what = what || day % 2;
UPDATE parent SET id = id + 10;
UPDATE shifted SET id = id + 1;
UPDATE shifted SET v = NULL;
INSERT INTO counted (v) VALUES (3);
UPDATE counted SET v = v + 10;
UPDATE counted SET id = DEFAULT WHERE id = 1;
UPDATE computed_keyless SET v = v + 1;
UPDATE computed_keyless SET serial_no = DEFAULT WHERE v = 2;
UPDATE computed_key SET v = v + 1;
UPDATE indexed SET code = 'b', v = 2;
BEGIN; INSERT INTO emptied VALUES ('a'); TRUNCATE emptied; INSERT INTO emptied VALUES ('b'); COMMIT;
BEGIN; INSERT INTO emptied VALUES ('rolled back'); ROLLBACK;
-- replicate
-- expect
SELECT id, length(big), n FROM toasted ORDER BY id;
-- > 2|102400|1
-- > 3|102400|5
-- expect
SELECT * FROM counted ORDER BY id;
-- > 2|12|24|2
-- > 3|13|26|3
-- > 4|11|22|1
-- expect
SELECT * FROM emptied;
-- > b
UPDATE shifted SET id = id - 1;
UPDATE events SET what = what || '!' WHERE day < 20;
DELETE FROM events WHERE day = 25;
CREATE TABLE latecomer AS SELECT 1 AS id;
INSERT INTO emptied VALUES ('c');
-- replicate
-- says copied 1 row of public.latecomer
