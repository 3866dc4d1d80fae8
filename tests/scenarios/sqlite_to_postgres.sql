CREATE TABLE EMP (ID INTEGER PRIMARY KEY, ok BOOLEAN, born DATE, seen DATETIME, odd_day DATE, pay DECIMAL(9,2), halves INT, words INT, photo BLOB, anything, "Mixed" REAL);
INSERT INTO EMP VALUES (1, 1, '2012-11-07', '2012-11-07 10:00:00', '2012-11-07', 10.1, 1, 1, x'00ff', 1, 0.1),
                       (9007199254740993, 0, NULL, '2012-11-07T10:00:00.5', 'some day', 1e20, 1.5, 'two', NULL, 'a', 1e-300);
CREATE TABLE nullable_key (k TEXT PRIMARY KEY);
INSERT INTO nullable_key VALUES (NULL), (NULL);
-- replicate
-- says its primary key, in which a row has NULL
UPDATE EMP SET pay = 0.07, words = 3.5 WHERE ID = 1;
-- replicate
-- expect
SELECT string_agg(attname || ' ' || format_type(atttypid, NULL), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'emp'::regclass AND attnum > 0;
-- > id bigint, ok boolean, born date, seen timestamp without time zone, odd_day text, pay numeric, halves numeric, words text, photo bytea, anything text, Mixed double precision
-- expect
SELECT * FROM emp ORDER BY id;
-- > 1|t|2012-11-07|2012-11-07 10:00:00|2012-11-07|0.07|1|3.5|\x00ff|1|0.1
-- > 9007199254740993|f|∅|2012-11-07 10:00:00.5|some day|100000000000000000000|1.5|two|∅|a|1e-300
