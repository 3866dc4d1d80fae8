CREATE TABLE log (n INTEGER, note TEXT);
INSERT INTO log VALUES (1, NULL), (1, NULL), (1, ''), (2, 'b');
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) INSERT INTO log SELECT 100 + i % 50, 'bulk' FROM n;
-- replicate
INSERT INTO log VALUES (2, 'b'), (NULL, NULL);
UPDATE log SET note = 'was null' WHERE n = 1 AND note IS NULL;
UPDATE log SET n = n + 1 WHERE n >= 120;
DELETE FROM log WHERE n BETWEEN 100 AND 109;
UPDATE log SET n = 0 WHERE n IS NULL;
-- replicate
-- expect
SELECT n, note, count(*) FROM log WHERE n < 111 OR n > 149 GROUP BY 1, 2 ORDER BY 1, 2;
-- > 0|∅|1
-- > 1||1
-- > 1|was null|2
-- > 2|b|2
-- > 110|bulk|40
-- > 150|bulk|40
