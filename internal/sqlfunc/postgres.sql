-- Firn's functions for the namespace {{text .Namespace}}. This is one statement.
-- Running it again, or after a newer one, changes nothing.
DO $firn$
DECLARE
  was record;
  mine boolean := false;
{{- with .Issuer}}
  -- Servers from one disk image differ in nothing else.
  same_start boolean := {{serverStart}} = {{.Started}};
  other text;
  issued bigint;
{{- end}}
BEGIN
  PERFORM pg_advisory_xact_lock({{installLock}});
  IF to_regnamespace('firn') IS NULL THEN
    CREATE SCHEMA firn;
  END IF;
  IF to_regclass('firn.installation') IS NULL THEN
    CREATE TABLE firn.installation (
      format integer PRIMARY KEY,
      -- Which namespace the reading functions know, and as of when.
      namespace text, era_above bigint, era_revision bigint,
      -- The reservation of firn.next(). A script of a lower revision is out of date.
      name text, worker integer, revision bigint, stopping boolean NOT NULL DEFAULT false
    );
  END IF;
  -- A dump may have left out the rows, or the grants.
  INSERT INTO firn.installation (format) SELECT {{format}} WHERE NOT EXISTS (SELECT FROM firn.installation);
  SELECT * INTO STRICT was FROM firn.installation FOR UPDATE;
  IF was.format <> {{format}} THEN
    RAISE WARNING 'firn: a later release installed the schema firn, so this script leaves it alone';
    RETURN;
  END IF;
  GRANT USAGE ON SCHEMA firn TO PUBLIC;
{{- with .Issuer}}

  IF to_regclass('firn.home') IS NULL THEN
    -- A hash of firn.place() as it was at the last install.
    CREATE SEQUENCE firn.home MINVALUE -9223372036854775808;

    -- A dump's restore, a copy by TEMPLATE and pg_upgrade each change the result.
    -- None does so while a plan that calls this lasts, so each session works it out once.
    CREATE FUNCTION firn.place() RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
    DECLARE
      cluster bigint := 0;
    BEGIN
      IF has_function_privilege('pg_control_system()'::regprocedure, 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
      END IF;
      RETURN cluster || ':' || (SELECT oid FROM pg_database WHERE datname = current_database())
        || ':' || 'firn.installation'::regclass::oid;
    END $$;

    CREATE FUNCTION firn.at_home() RETURNS boolean LANGUAGE sql AS $$
      SELECT coalesce(pg_sequence_last_value('firn.home') = hashtextextended(firn.place(), 0), false)
    $$;

    -- Keeps a term's later ticks above one time and up to another, and returns
    -- the last millisecond that it may have issued by then. Unless it is to
    -- extend the term, it only ever brings the stop forward.
    CREATE FUNCTION firn.confine(term text, above bigint, stop bigint, extend boolean) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
      cursor_seq regclass := 'firn.cursor_' || term;
      stop_seq regclass := 'firn.stop_' || term;
      opened bigint;
    BEGIN
      PERFORM pg_advisory_xact_lock({{tickLock}});
      opened := greatest(nextval(cursor_seq) >> {{countBits}}, above);
      PERFORM setval(cursor_seq, (opened << {{countBits}}) | {{spent}});
      IF NOT extend THEN
        stop := least(stop, pg_sequence_last_value(stop_seq));
      END IF;
      PERFORM setval(stop_seq, stop);
      RAISE SQLSTATE 'FN000';
    EXCEPTION WHEN SQLSTATE 'FN000' THEN
      RETURN greatest(opened, stop);
    END $$;

    CREATE FUNCTION firn.terms() RETURNS SETOF text LANGUAGE sql AS $$
      SELECT substr(relname, 6) FROM pg_class
      WHERE relnamespace = 'firn'::regnamespace AND relkind = 'S' AND relname LIKE 'stop\_%'
    $$;

    -- For `firn sql stop`. Until it has been given the revision that records
    -- the stop, no script can take the stop away.
    CREATE FUNCTION firn.stop(reservation text, stop bigint, recorded bigint) RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
      UPDATE firn.installation SET stopping = recorded IS NULL, revision = greatest(revision, recorded) WHERE name = reservation;
      IF NOT FOUND THEN
        RAISE 'firn: this database no longer has the reservation %', reservation;
      END IF;
      RETURN (SELECT max(firn.confine(term, 0, stop, false)) FROM firn.terms() AS term);
    END $$;
  END IF;
  REVOKE ALL ON FUNCTION firn.confine, firn.stop FROM PUBLIC;

  IF firn.place() NOT LIKE {{text .Database}} || ':%' THEN
    RAISE WARNING 'firn: this script was printed for another database, so it does not give this one a worker'
      USING HINT = 'Two databases with one worker would issue the same IDs. Run `firn sql install` on this one.';
  ELSIF NOT same_start AND (was.name = {{text .Name}} AND firn.at_home()) IS NOT TRUE THEN
    RAISE WARNING 'firn: this script was printed for another server, or before this one restarted, so it does not give this database a worker'
      USING HINT = 'Run `firn sql install` on it, or print the script again.';
  ELSIF was.name IS NULL AND (firn.place() = {{text .Place}} OR NOT EXISTS (SELECT FROM firn.terms()))
    OR was.name = {{text .Name}} AND NOT was.stopping AND was.revision <= {{$.Revision}} AND (firn.at_home() OR firn.place() = {{text .Place}})
    OR was.name <> {{text .Name}} AND (was.name, was.revision, firn.place()) = ({{text .Replaces}}, {{.ReplacesRevision}}, {{text .Place}})
  THEN
    mine := true;
  ELSE
    RAISE WARNING 'firn: this script is older than the last install, stop or restore of this database, so it leaves firn.next() as it is';
  END IF;

  IF mine THEN
    -- No rollback undoes this, so a function that works, and still has its
    -- reservation, is left to go on until the commit replaces it.
    IF ({{.ReplacedStands}} AND was.name <> {{text .Name}} AND firn.at_home()) IS NOT TRUE THEN
      FOR other IN {{template "others" .}} LOOP
        PERFORM firn.confine(other, 0, 0, false);
      END LOOP;
    END IF;
{{- range .Terms}}
    -- Worker {{.Worker}} of {{.Layout}}.
    IF to_regclass('firn.cursor_{{.ID}}') IS NULL THEN
      -- The last Unix millisecond of the open tick, above {{countBits}} bits that count its IDs.
      CREATE SEQUENCE firn.cursor_{{.ID}};
      -- The last Unix millisecond that may be issued. Unlike a row, it is fresh in every snapshot.
      CREATE SEQUENCE firn.stop_{{.ID}} MINVALUE 0;
    END IF;
    GRANT USAGE ON SEQUENCE firn.cursor_{{.ID}} TO PUBLIC;

    -- Opens a tick, and returns a value of the cursor, or NULL at the stop.
    -- Only the lock's holder calls setval, and never for a tick that has been
    -- open. A nextval that races with it stays in the old tick, since the count
    -- has room for far more callers than can wait here.
    CREATE OR REPLACE FUNCTION firn.advance_{{.ID}}(drawn bigint) RETURNS bigint LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
      v bigint;
      opened bigint;
      wall bigint;
      stop bigint;
      home boolean := firn.at_home();
      -- The milliseconds since the last of drawn's tick began, or NULL if drawn is no ID.
      age float8 := CASE WHEN home AND drawn & {{countMask}} < {{.PerTick}}
        THEN date_part('epoch', clock_timestamp()) * 1000 - (drawn >> {{countBits}}) END;
    BEGIN
      IF age < 1 THEN
        RETURN drawn;
      END IF;
      BEGIN
        IF NOT pg_try_advisory_xact_lock({{tickLock}}) THEN
          -- While another caller opens the next tick, one that has just ended will do.
          IF age < 10 THEN
            RETURN drawn;
          END IF;
          PERFORM pg_advisory_xact_lock({{tickLock}});
        END IF;
        v := nextval('firn.cursor_{{.ID}}');
        opened := v >> {{countBits}};
        wall := floor(date_part('epoch', clock_timestamp()) * 1000);
        IF NOT home OR v & {{countMask}} >= {{.PerTick}} OR opened < wall THEN
          stop := CASE WHEN home THEN pg_sequence_last_value('firn.stop_{{.ID}}') END;
          -- A tick that is used up costs its length, so the IDs never gain on the clock.
          IF opened >= wall AND opened + {{.Tick}} <= stop THEN
            PERFORM pg_sleep(least(opened + 1 - wall, {{.Tick}}) / 1000.0);
            wall := floor(date_part('epoch', clock_timestamp()) * 1000);
          END IF;
          wall := opened + greatest(1, (wall - opened + {{.Tick}} - 1) / {{.Tick}}) * {{.Tick}};
          IF wall <= stop THEN
            -- A quiet tick starts at a scattered count, so that id % n is even.
            v := setval('firn.cursor_{{.ID}}', (wall << {{countBits}}) | (hashint8(wall) & {{.Scatter}}));
          ELSE
            -- Failing calls must not count their way into the next tick.
            PERFORM setval('firn.cursor_{{.ID}}', (opened << {{countBits}}) | {{spent}});
            v := NULL;
          END IF;
        END IF;
        -- Leaving by an error frees the lock, as a cancellation does, and undoes no setval.
        RAISE SQLSTATE 'FN000';
      EXCEPTION WHEN SQLSTATE 'FN000' THEN
      END;
      IF NOT home THEN
        RAISE 'firn: this database was copied, restored or upgraded, and another may have its worker'
          USING ERRCODE = '55000', HINT = 'Run `firn sql install` on it.';
      END IF;
      RETURN v;
    END $$;
    GRANT EXECUTE ON FUNCTION firn.advance_{{.ID}}(bigint) TO PUBLIC;
    -- A store that was restored may grant a worker that this database has had before.
    SELECT greatest(max(pg_sequence_last_value(('firn.cursor_' || term)::regclass) >> {{countBits}}), {{.Above}}) INTO issued
    FROM ({{template "others" $.Issuer}}) AS others (term) WHERE split_part(term, '_', 1) = '{{.Worker}}';
    PERFORM firn.confine('{{.ID}}', {{.Above}} + (issued - {{.Above}} + {{.Tick}} - 1) / {{.Tick}} * {{.Tick}}, {{.Until}}, true);
{{end}}
    PERFORM setval('firn.home', hashtextextended(firn.place(), 0));

    CREATE OR REPLACE FUNCTION firn.next() RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
      v bigint;
    BEGIN
{{- range .Terms}}
      {{if .Ends}}IF date_part('epoch', clock_timestamp()) * 1000 < {{.Until}} + 1 THEN{{else}}BEGIN{{end}}
        v := nextval('firn.cursor_{{.ID}}');
        -- The clock must be inside the tick: one that is ahead may have come with a copy.
        IF v & {{countMask}} < {{.PerTick}} AND abs(date_part('epoch', clock_timestamp()) * 1000 - (v >> {{countBits}}) + ({{.Tick}} / 2.0 - 1)) < {{.Tick}} / 2.0 THEN
          RETURN {{template "id" .}};
        END IF;
        v := firn.advance_{{.ID}}(v);
        IF v IS NOT NULL THEN
          RETURN {{template "id" .}};
        END IF;
      END{{if .Ends}} IF{{end}};
{{- end}}
      RAISE 'firn: firn.next() has reached its stop time, or the end of its layout'
        USING ERRCODE = '55000', HINT = 'Check the clock, and run `firn sql install` to go on.';
    END $$;
    UPDATE firn.installation SET name = {{text .Name}}, worker = {{.Worker}}, revision = {{$.Revision}}, stopping = false;
  ELSIF to_regprocedure('firn.next()') IS NULL THEN
    -- Later migrations can name it in a default.
    CREATE FUNCTION firn.next() RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
      RAISE 'firn: this database has no worker' USING ERRCODE = '55000', HINT = 'Run `firn sql install` on it.';
    END $$;
  END IF;
  GRANT EXECUTE ON FUNCTION firn.next TO PUBLIC;
{{- end}}

  IF was.namespace <> {{text .Identity}} AND NOT mine THEN
    RAISE WARNING 'firn: this database has the functions of another namespace, which this script leaves alone';
  ELSIF was.namespace IS DISTINCT FROM {{text .Identity}} OR (was.era_above, was.era_revision) <= ({{.LastAbove}}, {{.Revision}}) THEN
    CREATE OR REPLACE FUNCTION firn.time(id bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
      SELECT timezone('UTC', timestamp '1970-01-01' + interval '1 millisecond' * CASE
{{- range newestFirst .Eras}}
        WHEN id > {{.Above}} THEN (id >> {{.TimeShift}}) * {{.Tick}} + {{.Epoch}}
{{- end}} END)
    $$;
    CREATE OR REPLACE FUNCTION firn.worker(id bigint) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
      SELECT CASE
{{- range newestFirst .Eras}}
        WHEN id > {{.Above}} THEN (id >> {{.WorkerShift}}) & {{.WorkerMask}}
{{- end}} END::integer
    $$;
    CREATE OR REPLACE FUNCTION firn.sequence(id bigint) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
      SELECT CASE
{{- range newestFirst .Eras}}
        WHEN id > {{.Above}} THEN (id >> {{.SequenceShift}}) & {{.SequenceMask}}
{{- end}} END::integer
    $$;
    CREATE OR REPLACE FUNCTION firn.lowest(t timestamptz) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
      SELECT CASE
{{- range .Eras}}
        WHEN ms <= {{.Until}} THEN greatest({{.Above}} + 1, (greatest(ms - {{.Epoch}}, 0)::bigint / {{.Tick}}) << {{.TimeShift}})
{{- end}}
        ELSE 9223372036854775807 END
      FROM floor(extract(epoch FROM timezone('UTC', t))::numeric * 1000) AS ms
    $$;
    GRANT EXECUTE ON FUNCTION firn.time, firn.worker, firn.sequence, firn.lowest TO PUBLIC;
    UPDATE firn.installation SET namespace = {{text .Identity}}, era_above = {{.LastAbove}}, era_revision = {{.Revision}};
  END IF;
END $firn$;
{{- define "others" -}}
SELECT firn.terms() EXCEPT VALUES {{range $i, $t := .Terms}}{{if $i}}, {{end}}('{{.ID}}'){{end}}
{{- end}}
{{- define "id" -}}
{{- /* Each transaction sets up every operator anew, so those that do nothing are left out. */ -}}
((((v >> {{countBits}}) - {{.Epoch}}){{if ne .Tick 1}} / {{.Tick}}{{end}}) << {{.TimeShift}}) | {{.WorkerBits}} | ((v & {{countMask}}){{if .SequenceShift}} << {{.SequenceShift}}{{end}})
{{- end}}
