-- Gives the old rows of the table orders their new keys, while it is in use.
-- sql-tables.md has the steps before this one. It is safe to run again.
\set ON_ERROR_STOP on
-- This is under deadlock_timeout, so the script gives way to the application.
SET lock_timeout = '500ms';

-- Keep this table. It is how an old link finds its row.
CREATE TABLE IF NOT EXISTS orders_rekey (old_id bigint PRIMARY KEY, created_at timestamptz, new_id bigint UNIQUE);
SELECT NOT EXISTS (SELECT FROM orders_rekey) AS empty \gset
\if :empty
\copy orders_rekey FROM 'new.csv' CSV HEADER
\endif

-- Repeat these two statements for each child, with its own ON DELETE rule.
-- Each child needs an index on its foreign key.
ALTER TABLE lines DROP CONSTRAINT lines_order_id_fkey,
  ADD CONSTRAINT lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES orders ON UPDATE CASCADE NOT VALID;
ALTER TABLE lines VALIDATE CONSTRAINT lines_order_id_fkey;

-- A batch commits 200 rows with their children. One that waits too long for a lock starts again.
DO $$
DECLARE
  done bigint := -1;
  last bigint;
BEGIN
  LOOP
    SELECT max(old_id) INTO last FROM (SELECT old_id FROM orders_rekey WHERE old_id > done ORDER BY 1 LIMIT 200) AS batch;
    EXIT WHEN last IS NULL;
    BEGIN
      UPDATE orders SET id = new_id FROM orders_rekey WHERE id = old_id AND old_id > done AND old_id <= last;
      done := last;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
      PERFORM pg_sleep(0.5);
    END;
    COMMIT;
  END LOOP;
END $$;
