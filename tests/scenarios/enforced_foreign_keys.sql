CREATE TABLE parent (id int PRIMARY KEY, boss int REFERENCES parent);
CREATE TABLE child (id int PRIMARY KEY, parent int NOT NULL REFERENCES parent);
INSERT INTO parent VALUES (1, NULL), (2, 1);
INSERT INTO child VALUES (1, 2);
-- target
CREATE TABLE parent (id int PRIMARY KEY, boss int REFERENCES parent);
CREATE TABLE child (id int PRIMARY KEY, parent int NOT NULL REFERENCES parent);
-- replicate
-- says its foreign keys are checked row by row
INSERT INTO parent VALUES (3, 1);
UPDATE child SET parent = 3;
INSERT INTO child VALUES (2, 3);
DELETE FROM parent WHERE id = 2;
INSERT INTO parent VALUES (4, NULL);
UPDATE parent SET boss = 4 WHERE id = 3;
DELETE FROM parent WHERE id = 1;
-- replicate
-- expect
SELECT * FROM child JOIN parent ON parent.id = child.parent ORDER BY 1;
-- > 1|3|3|4
-- > 2|3|3|4
