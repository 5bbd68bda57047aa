{{- /*
Format 1 kept its state in the table firn.installation, and had one worker. Its
firn.next() goes on until an install replaces it, and is dropped after that.
*/ -}}

{{define "read format 1"}}
    IF (SELECT relkind FROM pg_class WHERE oid = 'firn.installation'::regclass) = 'r' THEN
      UPDATE firn.installation SET format = {{format}};
      PERFORM firn.record(jsonb_strip_nulls(jsonb_build_object(
        'namespace', namespace, 'era_above', era_above, 'name', name, 'workers', worker::text))) FROM firn.installation;
      IF to_regclass('firn.home') IS NOT NULL THEN
        PERFORM firn.record(jsonb_build_object('location', firn.location())) WHERE firn.at_home();
      END IF;
    END IF;
{{- end}}

{{define "drop format 1" -}}
DO $firn$
DECLARE
  term text;
BEGIN
  PERFORM pg_advisory_xact_lock({{installLock}});
  IF (SELECT relkind FROM pg_class WHERE oid = 'firn.installation'::regclass) <> 'r' THEN
    RETURN;
  END IF;
  FOR term IN
    SELECT substr(relname, 8) FROM pg_class WHERE relnamespace = 'firn'::regnamespace AND relname ~ '^cursor_'
  LOOP
    -- This waits for each transaction that has drawn from the cursor.
    EXECUTE 'DROP SEQUENCE firn.' || quote_ident('cursor_' || term) || ', firn.' || quote_ident('stop_' || term);
    EXECUTE 'DROP FUNCTION firn.' || quote_ident('advance_' || term);
  END LOOP;
  DROP FUNCTION IF EXISTS firn.stop, firn.terms, firn.confine, firn.at_home, firn.place;
  DROP SEQUENCE IF EXISTS firn.home;
  DROP TABLE firn.installation;
{{template "format"}}
END $firn$;
{{end}}
