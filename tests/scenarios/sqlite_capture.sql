CREATE TABLE item (id INTEGER PRIMARY KEY AUTOINCREMENT, code TEXT UNIQUE COLLATE NOCASE, email TEXT, live, stamp, spare);
CREATE UNIQUE INDEX item_email ON item (lower(email) DESC) WHERE live;
CREATE TRIGGER stamp AFTER INSERT ON item BEGIN UPDATE item SET stamp = 'stamped ' || random() WHERE id = NEW.id; END;
CREATE TABLE pair (a TEXT COLLATE NOCASE, b INT, v, twice AS (b * 2), PRIMARY KEY (b, a)) WITHOUT ROWID;
CREATE TABLE named (name TEXT PRIMARY KEY ON CONFLICT IGNORE, v ANY) STRICT;
CREATE TABLE loose (v, rowid);
CREATE TABLE child (id INTEGER PRIMARY KEY, item REFERENCES item ON DELETE CASCADE);
INSERT INTO item (code, email, live) VALUES ('a', 'A@x', 1), ('b', 'b@x', 1), ('c', 'c@x', 0), ('d', NULL, 0), ('e', NULL, 0);
INSERT INTO pair VALUES ('a', 1, 1), ('b', 1, 2);
INSERT INTO named VALUES ('x', '007'), ('y', 1.0);
INSERT INTO loose VALUES (1, 1), (1.0, 1), ('1', 1), (x'31', 1), (CAST(x'ff' AS TEXT), 9e999), (-9223372036854775808, 0.1);
INSERT INTO child VALUES (1, 5);
-- replicate
-- says Not carried over: main.item: trigger stamp
-- REPLACE removes rows through the key, a unique column, and a partial index on an expression.
REPLACE INTO item (id, code) VALUES (4, 'd2');
REPLACE INTO item (code) VALUES ('B');
REPLACE INTO item (code, email, live) VALUES ('z', 'a@X', 1);
UPDATE OR REPLACE item SET code = 'c' WHERE id = 4;
INSERT OR IGNORE INTO item (code) VALUES ('z');
INSERT INTO item (code) VALUES ('z') ON CONFLICT (code) DO UPDATE SET live = 2;
PRAGMA foreign_keys = ON;
DELETE FROM item WHERE id = 5;
UPDATE pair SET a = 'A' WHERE a = 'a';
REPLACE INTO pair VALUES ('B', 1, 3);
UPDATE named SET name = 'spare' WHERE name = 'x';
UPDATE named SET name = 'x' WHERE name = 'y';
UPDATE named SET name = 'y' WHERE name = 'spare';
DELETE FROM loose WHERE typeof(v) = 'real';
BEGIN; DELETE FROM pair; ROLLBACK;
-- replicate
-- expect
SELECT id, code, live, substr(stamp, 1, 7) FROM item ORDER BY id;
-- > 4|c|∅|stamped
-- > 6|B|∅|stamped
-- > 7|z|2|stamped
-- VACUUM renumbers the rowids of a keyless table.
DELETE FROM loose WHERE typeof(v) = 'integer' AND v = 1;
VACUUM;
UPDATE loose SET rowid = 2 WHERE typeof(v) = 'blob';
-- replicate
-- A rebuild drops the triggers.
BEGIN;
CREATE TABLE fresh (name TEXT PRIMARY KEY, v ANY) STRICT;
INSERT INTO fresh SELECT name || '!', v FROM named;
DROP TABLE named;
ALTER TABLE fresh RENAME TO named;
COMMIT;
INSERT INTO named VALUES ('unseen', NULL);
-- replicate
INSERT INTO named VALUES ('seen', NULL);
ALTER TABLE item DROP COLUMN spare;
ALTER TABLE child ADD COLUMN note DEFAULT 'seven';
INSERT INTO child (id) VALUES (2);
-- target
ALTER TABLE item DROP COLUMN spare;
ALTER TABLE child ADD COLUMN note;
-- replicate
-- expect
SELECT name FROM named UNION ALL SELECT note FROM child ORDER BY 1;
-- > seen
-- > seven
-- > unseen
-- > x!
-- > y!
