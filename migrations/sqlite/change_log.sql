-- The change log, format 1. Triggers on each watched table fill it, and Levee reads it.
--
-- `old` and `new` list the logged columns as SQL literals: 'name',value,'name',value. With neither,
-- any row of the table may have changed. The table has no constraint but its rowid, because a
-- writer's OR IGNORE or OR FAIL would apply to it.
CREATE TABLE _levee_change_log (id INTEGER PRIMARY KEY, relation, old, new /* format 1 */);

-- Writers keep the log bounded, so it stays so when Levee is stopped for good.
CREATE TRIGGER _levee_trim AFTER INSERT ON _levee_change_log WHEN new.id % 256 = 0 BEGIN
  DELETE FROM _levee_change_log WHERE id <= new.id - 50000;
END;

-- While the newest row stays, no id is used twice, and a missing id tells a reader of a gap.
CREATE TRIGGER _levee_keep_newest BEFORE DELETE ON _levee_change_log
WHEN old.id = (SELECT max(id) FROM _levee_change_log) BEGIN
  SELECT RAISE(IGNORE);
END;
