CREATE TABLE emp (id INTEGER PRIMARY KEY, name VARCHAR(40) NOT NULL, email TEXT UNIQUE, hired DATE, pay DOUBLE PRECISION);
CREATE TABLE "Order ""Lines""; --" ("Order" INTEGER NOT NULL, "line no" INTEGER NOT NULL, "select" TEXT, PRIMARY KEY ("line no", "Order"));
CREATE TABLE empty (id INTEGER PRIMARY KEY);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
INSERT INTO emp SELECT i, 'name ' || i, i || '@example.com', '2012-11-07', i + 0.5 FROM n;
INSERT INTO "Order ""Lines""; --" VALUES (1, 1, ''), (1, 2, NULL), (2, 1, 'it''s żółć \N');
-- replicate
-- says Loaded 3,003 rows into 3 tables
UPDATE emp SET id = 5000 WHERE id = 2;
UPDATE emp SET id = id + 10000 WHERE id BETWEEN 100 AND 199;
DELETE FROM emp WHERE id BETWEEN 1000 AND 1999;
UPDATE emp SET pay = NULL WHERE id BETWEEN 2000 AND 2499;
INSERT INTO emp VALUES (6000, 'brief', NULL, NULL, NULL);
DELETE FROM emp WHERE id = 6000;
DELETE FROM emp WHERE id = 3;
INSERT INTO emp VALUES (3, 'again', NULL, '2020-02-29', 0.1);
-- Two rows swap a unique value.
UPDATE emp SET email = 'spare' WHERE id = 4;
UPDATE emp SET email = '4@example.com' WHERE id = 5;
UPDATE emp SET email = '5@example.com' WHERE id = 4;
UPDATE "Order ""Lines""; --" SET "line no" = 3, "select" = 'moved' WHERE "line no" = 2;
-- replicate
-- expect
SELECT * FROM emp WHERE id IN (2, 3, 4, 5, 2000, 5000, 6000, 10100) ORDER BY id;
-- > 3|again|∅|2020-02-29|0.1
-- > 4|name 4|5@example.com|2012-11-07|4.5
-- > 5|name 5|4@example.com|2012-11-07|5.5
-- > 2000|name 2000|2000@example.com|2012-11-07|∅
-- > 5000|name 2|2@example.com|2012-11-07|2.5
-- > 10100|name 100|100@example.com|2012-11-07|100.5
-- expect
SELECT * FROM "Order ""Lines""; --" ORDER BY 1, 2;
-- > 1|1|
-- > 1|3|moved
-- > 2|1|it's żółć \N
-- replicate
-- says applied 0 changes
