CREATE SCHEMA sales;
CREATE TABLE sales.item (id numeric(10) PRIMARY KEY, n numeric, f float8, ok bool, at timestamptz, tags text[], twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO sales.item VALUES (1, 1234567890123456789012345678901234567890.10, 'NaN', true, '2024-07-01 12:00+02', '{a,b}');
-- replicate
-- says generated column twice
INSERT INTO sales.item VALUES (2, 0.10, 'Infinity', false, 'infinity', NULL);
-- replicate
-- expect
SELECT id, typeof(id), n, quote(f), ok, at, tags FROM sales_item WHERE id = 1 UNION ALL SELECT id, typeof(f), n, f > 1e308, ok, at, tags FROM sales_item WHERE id = 2;
-- > 1|integer|1234567890123456789012345678901234567890.10|'NaN'|1|2024-07-01 10:00:00+00:00|{a,b}
-- > 2|real|0.10|1|0|infinity|∅
