{{- /*
The parts of the schema firn that do not issue IDs. No script has a percent sign
or a question mark, which drivers take for placeholders.
*/ -}}

{{define "migration" -}}
-- Firn's functions for the layout {{.Layout}}.
-- This is one statement, the same for every environment, and safe to run again.
-- firn.next() fails until `firn sql install` gives the database its workers.
-- In a test database, run SELECT firn.sandbox() instead.
DO $firn$
BEGIN
{{template "schema"}}
  -- An install knows the namespace's own layouts, and this script only one.
  IF (SELECT state ->> 'namespace' FROM firn.state) IS NULL THEN
{{template "reading" .}}
  END IF;
  IF (SELECT state ->> 'namespace' FROM firn.state) IS NULL OR to_regproc('firn.sandbox') IS NULL THEN
{{template "sandbox" .}}
  END IF;
END $firn$;
{{end}}

{{define "prepare" -}}
DO $firn$
BEGIN
{{template "schema"}}
END $firn$;
{{end}}

{{define "install" -}}
DO $firn$
BEGIN
{{template "reading" .}}
{{template "sandbox" .}}
{{- with .Issuer}}
{{template "issuer" .}}
{{- end}}
END $firn$;
{{end}}

{{define "schema"}}
  PERFORM pg_advisory_xact_lock({{installLock}});
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'firn') THEN
    CREATE SCHEMA firn;
  END IF;
  IF to_regclass('firn.installation') IS NULL THEN
{{template "format"}}
  ELSIF (SELECT max(format) FROM firn.installation) > {{format}} THEN
    RAISE WARNING 'firn: a later release installed the schema firn, so this script leaves it alone';
    RETURN;
  END IF;

  IF to_regclass('firn.state') IS NULL THEN
    -- What was installed. It is a view, so that neither logical replication nor
    -- a tool that empties tables touches it.
    CREATE VIEW firn.state AS SELECT '{}'::jsonb AS state;

    CREATE FUNCTION firn.record(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
      was jsonb;
    BEGIN
      PERFORM pg_advisory_xact_lock({{installLock}});
      SELECT state INTO was FROM firn.state;
      changes := changes || jsonb_build_object('serial', coalesce((was ->> 'serial')::bigint, 0) + 1);
      EXECUTE 'CREATE OR REPLACE VIEW firn.state AS SELECT ' || quote_literal(was || changes) || '::jsonb AS state';
    END $$;

    -- A dump's restore, a copy by TEMPLATE and pg_upgrade each change the result.
    -- None does so while a plan that calls this lasts, so each session works it out once.
    CREATE FUNCTION firn.location() RETURNS text LANGUAGE plpgsql IMMUTABLE
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
      cluster bigint := 0;
    BEGIN
      IF has_function_privilege('pg_control_system()'::regprocedure, 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
      END IF;
      RETURN cluster || ':' || (SELECT oid FROM pg_database WHERE datname = current_database())
        || ':' || 'firn.state'::regclass::oid;
    END $$;

    -- A hash of the location and of when the server started. A restart, a
    -- failover and a clone of the disk each begin another run.
    CREATE FUNCTION firn.run() RETURNS bigint LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN
      RETURN (hashtextextended(firn.location() || ':' || {{serverStart}}, 0) & ((1::bigint << 52) - 1)) + 1;
    END $$;

    -- Says which of a pool's workers this run uses, from 0. A new run draws one
    -- other than the last, which the server that it was cloned from may still use.
    -- The sequence holds the last run, above {{slotBits}} bits for its slot.
    CREATE FUNCTION firn.slot(pool regclass, size integer) RETURNS integer LANGUAGE plpgsql AS $$
    DECLARE
      held bigint := coalesce(pg_sequence_last_value(pool), 0);
      slot bigint := mod(held & ((1 << {{slotBits}}) - 1), size);
    BEGIN
      IF held >> {{slotBits}} <> firn.run() THEN
        slot := mod(slot + 1 + mod(firn.run() >> 1, greatest(size - 1, 1)), size);
        PERFORM setval(pool, (firn.run() << {{slotBits}}) | slot);
      END IF;
      RETURN slot;
    END $$;

    -- Stops the terms that firn.next() no longer uses. Their sequences stay,
    -- since a cut-over from a publisher may set each of its sequences here by name.
    CREATE FUNCTION firn.retire() RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
      confine name;
    BEGIN
      PERFORM pg_advisory_xact_lock({{installLock}});
      FOR confine IN
        SELECT proname FROM pg_proc WHERE pronamespace = 'firn'::regnamespace AND proname ~ '^confine_'
        EXCEPT SELECT 'confine_' || jsonb_array_elements_text(state -> 'terms') FROM firn.state
      LOOP
        EXECUTE 'SELECT firn.' || quote_ident(confine) || '(0, 0, false)';
      END LOOP;
    END $$;

    -- For `firn sql stop`. It returns the last millisecond that firn.next() can issue.
    CREATE FUNCTION firn.halt(reservation text, stop bigint, stopping boolean) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
      was jsonb;
      term text;
      term_end bigint;
      last_end bigint;
    BEGIN
      PERFORM firn.record(jsonb_build_object('stopping', stopping));
      SELECT state INTO was FROM firn.state;
      IF (was ->> 'name', was ->> 'location') IS DISTINCT FROM (reservation, firn.location()) THEN
        RAISE USING MESSAGE = 'firn: this database no longer has the reservation ' || reservation;
      END IF;
      FOR term IN SELECT jsonb_array_elements_text(was -> 'terms') LOOP
        EXECUTE 'SELECT firn.' || quote_ident('confine_' || term) || '(0, $1, false)' INTO term_end USING stop;
        last_end := greatest(last_end, term_end);
      END LOOP;
      RETURN last_end;
    END $$;

    -- In a sandbox, this holds the number of the view firn.state. A copy by
    -- TEMPLATE keeps both. A dump's restore does not, and is no sandbox.
    CREATE SEQUENCE firn.sandboxed;
{{template "read format 1"}}
  END IF;

  IF to_regprocedure('firn.next()') IS NULL THEN
    -- Later migrations can name it in a default.
    CREATE FUNCTION firn.next() RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
      RAISE 'firn: this database has no workers' USING ERRCODE = '55000', HINT = {{template "advice"}};
    END $$;
  END IF;
  -- A dump may have left out the grants.
  GRANT USAGE ON SCHEMA firn TO PUBLIC;
  GRANT SELECT ON firn.state TO PUBLIC;
  GRANT EXECUTE ON FUNCTION firn.next, firn.location, firn.run TO PUBLIC;
  REVOKE ALL ON FUNCTION firn.record, firn.slot, firn.retire, firn.halt FROM PUBLIC;
{{template "series"}}
{{end}}

{{define "format"}}
    -- Every release looks here first, and leaves a later format alone.
    CREATE VIEW firn.installation AS SELECT {{format}} AS format;
    CREATE RULE unchanged AS ON INSERT TO firn.installation DO INSTEAD NOTHING;
{{- end}}

{{define "advice" -}}
'Run `firn sql install` on it. Only if it is for tests or staging, SELECT firn.sandbox() will do.'
{{- end}}

{{define "sandbox"}}
    CREATE OR REPLACE FUNCTION firn.sandbox(clone boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $sandbox$
    DECLARE
      was jsonb;
    BEGIN
      PERFORM pg_advisory_xact_lock({{installLock}});
      SELECT state INTO was FROM firn.state;
      IF was ->> 'location' = firn.location() AND was ->> 'name' <> '' THEN
        IF NOT clone THEN
          RAISE USING ERRCODE = '55000',
            MESSAGE = 'firn: this database has the workers of ' || (was ->> 'name') || ', so it may be production',
            HINT = 'Only on a clone of its disk, run SELECT firn.sandbox(clone => true) before the first insert.';
        ELSIF coalesce(pg_sequence_last_value((was ->> 'pool')::regclass) >> {{slotBits}} = firn.run(), true) THEN
          RAISE 'firn: this server has used its workers since it started, so it may be production'
            USING ERRCODE = '55000', HINT = 'Only if it is a clone, restart it and run this before the first insert.';
        END IF;
      END IF;
      PERFORM setval('firn.sandboxed', 'firn.state'::regclass::oid::bigint);
{{template "issuer" .Sandbox}}
      PERFORM firn.record('{"sandbox": true, "location": "", "terms": ["{{(index .Sandbox.Terms 0).ID}}"]}');
      PERFORM firn.retire();
      GRANT USAGE ON SCHEMA firn TO PUBLIC;
    END $sandbox$;
    REVOKE ALL ON FUNCTION firn.sandbox FROM PUBLIC;
{{end}}

{{define "reading"}}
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
    CREATE OR REPLACE FUNCTION firn.lowest(t timestamptz) RETURNS bigint
      LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
      SELECT CASE
{{- range .Eras}}
        WHEN ms <= {{.Until}}
          THEN greatest({{.Above}} + 1, (greatest(ms - {{.Epoch}}, 0)::bigint / {{.Tick}}) << {{.TimeShift}})
{{- end}}
        ELSE 9223372036854775807 END
      FROM floor(extract(epoch FROM timezone('UTC', t))::numeric * 1000) AS ms
    $$;
    GRANT EXECUTE ON FUNCTION firn.time, firn.worker, firn.sequence, firn.lowest TO PUBLIC;
{{end}}
