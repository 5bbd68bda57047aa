-- What format 2 stores, from pg_dump. Later releases must keep opening it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA firn;
CREATE FUNCTION firn.advance_71c11df3866e(final boolean) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    DECLARE
      pause float8;
      tick bigint;
      id bigint;
      -- For how many milliseconds the open tick has been too old.
      age float8;
      next_tick bigint;
    BEGIN
      LOOP
        BEGIN
          IF pg_try_advisory_xact_lock(7379555281195237377) THEN
            tick := pg_sequence_last_value('firn.tick_71c11df3866e');
            id := nextval('firn.ids_71c11df3866e');
            age := date_part('epoch', clock_timestamp()) * 1000 - pg_sequence_last_value('firn.stale_71c11df3866e');
            IF tick = pg_sequence_last_value('firn.open_71c11df3866e') # firn.run() THEN
              IF age < 0 AND id & -4096 = tick THEN
                RAISE SQLSTATE 'FN000'; -- Another caller has opened one meanwhile.
              END IF;
            ELSIF firn.location() = '7724725548099138815:17328:17335' THEN
              -- This is a new run, or the tick was closed.
              tick := (tick & ~4190208::bigint)
                | ((1008 + firn.slot('firn.pool_1416409304cd', 16))::bigint << 12);
              age := NULL;
            ELSE
              RAISE 'firn: this database was copied, restored or upgraded, and has no workers of its own'
                USING ERRCODE = '55000', HINT = 'Run `firn sql install` on it. Only if it is for tests or staging, SELECT firn.sandbox() will do.';
            END IF;
            next_tick := floor((date_part('epoch', clock_timestamp()) * 1000 - 1767225600000))::bigint;
            IF next_tick <= tick >> 22 THEN
              -- A tick that is used up costs its length, so the IDs never gain on the clock.
              PERFORM pg_sleep(least((tick >> 22) + (1767225600000::bigint + 1) - date_part('epoch', clock_timestamp()) * 1000, 1) / 1000.0)
              WHERE (tick >> 22) + (1767225600000::bigint + 1) <= pg_sequence_last_value('firn.stop_71c11df3866e');
              next_tick := greatest((tick >> 22) + 1, floor((date_part('epoch', clock_timestamp()) * 1000 - 1767225600000))::bigint);
            END IF;
            IF next_tick + (1767225600000::bigint + 1) - 1 <= pg_sequence_last_value('firn.stop_71c11df3866e') THEN
              tick := setval('firn.tick_71c11df3866e', (next_tick << 22) | (tick & 4190208));
              -- A quiet tick starts at a scattered count, so that IDs spread evenly over shards.
              id := setval('firn.ids_71c11df3866e',
                tick | ((hashint8(next_tick) & 1023)::bigint << 0));
              tick := setval('firn.open_71c11df3866e', tick # firn.run());
              -- While calls follow closely on each other, a tick serves a little longer.
              tick := setval('firn.stale_71c11df3866e', next_tick + (1767225600000::bigint + 1) + CASE WHEN age < 1 THEN 5 ELSE 0 END);
            ELSIF final THEN
              RAISE 'firn: firn.next() has reached its stop time, or the end of its layout'
                USING ERRCODE = '55000', HINT = 'Check the clock, and run `firn sql install` to go on.';
            ELSE
              id := NULL;
            END IF;
            -- Leaving by an error frees the lock, as a cancellation does, and undoes no setval.
            RAISE SQLSTATE 'FN000';
          END IF;
        EXCEPTION WHEN SQLSTATE 'FN000' THEN
          RETURN id;
        END;
        -- While another caller opens the next tick, one that has just ended will do.
        tick := pg_sequence_last_value('firn.open_71c11df3866e') # firn.run();
        id := nextval('firn.ids_71c11df3866e');
        IF id & -4096 = tick AND date_part('epoch', clock_timestamp()) * 1000 < (tick >> 22) + (1767225600000::bigint + 1) + 9 THEN
          RETURN id;
        END IF;
        -- Callers that queued for the lock would hand it on one by one, each waiting for a processor.
        pause := least(coalesce(2 * pause, 0.001), 0.016);
        PERFORM pg_sleep(pause);
      END LOOP;
    END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE firn.series (
    name text NOT NULL COLLATE pg_catalog."C",
    format text NOT NULL,
    zone text NOT NULL,
    fiscal_start integer NOT NULL,
    template text NOT NULL,
    width integer NOT NULL,
    pattern text NOT NULL,
    roles name[] NOT NULL
);
CREATE FUNCTION firn.check_call(s firn.series, scope text, day date) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      IF strpos(s.template, '{SCOPE}') > 0 AND scope = '' THEN
        PERFORM firn.refuse('the series ' || s.name || ' needs a scope');
      ELSIF strpos(s.template, '{SCOPE}') > 0 THEN
        PERFORM firn.check_text('a scope', scope, 128);
      ELSIF scope <> '' THEN
        PERFORM firn.refuse('the series ' || s.name || ' has no {scope}, so it takes none');
      END IF;
      IF day NOT BETWEEN date '1001-01-01' AND date '9998-12-31' THEN
        PERFORM firn.refuse('the year of a number is from 1001 to 9998');
      END IF;
    END $$;
CREATE FUNCTION firn.check_caller(s firn.series, caller name) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = ANY (s.roles) AND pg_has_role(caller, oid, 'USAGE')) THEN
        RAISE USING ERRCODE = '42501',
          MESSAGE = 'firn: the role ' || caller || ' may not draw from the series ' || s.name,
          HINT = 'The owner of the schema firn can allow it with firn.grant_series().';
      END IF;
    END $$;
CREATE FUNCTION firn.check_text(what text, given text, max_bytes integer) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    BEGIN
      IF coalesce(octet_length(given), 0) NOT BETWEEN 1 AND max_bytes THEN
        PERFORM firn.refuse(what || ' has 1 to ' || max_bytes || ' bytes');
      ELSIF given ~ E'[\\x01-\\x1f\\x7f-\\x9f]|^ | $' THEN
        PERFORM firn.refuse(what || ' must not have control characters, or begin or end with a space');
      END IF;
    END $_$;
CREATE FUNCTION firn.confine_71c11df3866e(above bigint, stop bigint, extend boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
    DECLARE
      tick bigint;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237377);
      tick := greatest(pg_sequence_last_value('firn.tick_71c11df3866e'), above << 22);
      PERFORM setval('firn.open_71c11df3866e', ~firn.run());
      PERFORM setval('firn.tick_71c11df3866e', tick);
      IF extend THEN
        -- The run draws now, so that a clone that is made before the first insert draws another.
        PERFORM firn.slot('firn.pool_1416409304cd', 16);
      ELSE
        stop := least(stop, pg_sequence_last_value('firn.stop_71c11df3866e'));
      END IF;
      PERFORM setval('firn.stop_71c11df3866e', stop);
      RAISE SQLSTATE 'FN000';
    EXCEPTION WHEN SQLSTATE 'FN000' THEN
      RETURN greatest((tick >> 22) + (1767225600000::bigint + 1) - 1, stop);
    END $$;
CREATE FUNCTION firn.continue_series(series text, last bigint, scope text DEFAULT NULL::text, day date DEFAULT NULL::date) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      IF (last >= 0) IS NOT TRUE THEN
        PERFORM firn.refuse('the last number must be 0 or more');
      END IF;
      PERFORM firn.check_call(s, coalesce(scope, ''), day);
      INSERT INTO firn.series_last AS l
      VALUES (s.name, (firn.fill_date(s.pattern, s.fiscal_start, coalesce(day, now() AT TIME ZONE s.zone)))[1],
        coalesce(scope, ''), last)
      ON CONFLICT ON CONSTRAINT series_last_pkey DO UPDATE SET last = greatest(l.last, excluded.last);
    END $$;
CREATE FUNCTION firn.create_series(series text, format text, zone text DEFAULT 'UTC'::text, fiscal_start integer DEFAULT NULL::integer) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    DECLARE
      s firn.series;
      known firn.series;
      part text;
      field text;
      date_fields text := '';
    BEGIN
      IF (series COLLATE "C" ~ '^[A-Za-z0-9_-]{1,63}$') IS NOT TRUE THEN
        PERFORM firn.refuse('a series is named with 1 to 63 letters, digits, underscores and hyphens');
      END IF;
      PERFORM firn.check_text('a format', format, 100);
      s := ROW(lower(series COLLATE "C"), format, coalesce(nullif(zone, ''), 'UTC'), coalesce(fiscal_start, 0),
        '', 1, '', ARRAY[current_user]);
      FOR part IN SELECT (regexp_matches(format, '[{][^}]*[}]|[^{}]+|.', 'g'))[1] LOOP
        field := upper(part COLLATE "C");
        IF part IN ('{', '}') THEN
          PERFORM firn.refuse('the format has a brace without its partner');
        ELSIF left(part, 1) <> '{' THEN
          field := part;
        ELSIF field ~ '^[{]N:0*([1-9]|1[0-9])[}]$' THEN
          s.width := btrim(field, '{N:}');
          field := '{N}';
        ELSIF left(field, 3) = '{N:' THEN
          PERFORM firn.refuse('a number is padded to a width from 1 to 19');
        ELSIF field IN ('{YYYY}', '{YY}', '{MM}', '{DD}', '{FY}', '{FY:2}', '{FYEND}', '{FYEND:2}') THEN
          date_fields := date_fields || field;
        ELSIF field NOT IN ('{N}', '{SCOPE}') THEN
          PERFORM firn.refuse('the format has the unknown field ' || part);
        END IF;
        s.template := s.template || field;
      END LOOP;
      PERFORM firn.refuse(reason) FROM (SELECT CASE
        WHEN s.template !~ '[{]N[}]' OR s.template ~ '[{]N[}].*[{]N[}]' THEN 'a format must have {N} exactly once'
        WHEN s.template ~ '[{]SCOPE[}].*[{]SCOPE[}]' THEN 'a format may have {scope} only once'
        WHEN s.template ~ '[{](N|SCOPE)[}]([0-9]|[{][^}]*[}])*[{](N|SCOPE)[}]' THEN 'the format could spell two numbers alike. Put a character that is not a digit between {scope} and {N}'
        WHEN strpos(s.template, '{FY') > 0 AND s.fiscal_start NOT BETWEEN 1 AND 12
          THEN 'a fiscal year needs the month in which it starts, from 1 to 12'
        WHEN strpos(s.template, '{FY') = 0 AND s.fiscal_start <> 0
          THEN 'without {FY} or {FYEND}, the start of a fiscal year would have no effect'
        WHEN s.zone = 'localtime' OR NOT EXISTS (SELECT FROM pg_timezone_names WHERE name = s.zone)
          THEN 'the time zone is not known here. Use an IANA name such as Europe/Berlin'
        END) AS fault (reason) WHERE reason IS NOT NULL;
      -- to_char() copies what stands in double quotes, where a backslash escapes the next character.
      s.pattern := '"' || regexp_replace(date_fields || chr(1) || s.template, E'["\\\\]', E'\\\\\\&', 'g') || '"';
      s.pattern := regexp_replace(s.pattern, '[{](YYYY|YY|MM|DD)[}]', E'"\\1"', 'g');
      INSERT INTO firn.series SELECT s.* ON CONFLICT DO NOTHING;
      known := firn.find_series(series);
      IF (known.template, known.width, known.zone, known.fiscal_start)
        <> (s.template, s.width, s.zone, s.fiscal_start) THEN
        PERFORM firn.refuse('the series ' || s.name || ' exists with another format, zone or fiscal year');
      END IF;
    END $_$;
CREATE FUNCTION firn.fill_date(pattern text, fiscal_start integer, day timestamp without time zone) RETURNS text[]
    LANGUAGE sql STABLE
    AS $$
      SELECT string_to_array(CASE fiscal_start WHEN 0 THEN to_char(day, pattern)
        ELSE firn.fill_fiscal_year(to_char(day, pattern), day, fiscal_start) END, chr(1))
    $$;
CREATE FUNCTION firn.fill_fiscal_year(filled text, day timestamp without time zone, fiscal_start integer) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
    DECLARE
      first_year text := to_char(day - make_interval(months => fiscal_start - 1), 'YYYY');
      last_year text := first_year::integer + (fiscal_start > 1)::integer;
    BEGIN
      filled := replace(replace(filled, '{FY}', first_year), '{FY:2}', right(first_year, 2));
      RETURN replace(replace(filled, '{FYEND}', last_year), '{FYEND:2}', right(last_year, 2));
    END $$;
CREATE FUNCTION firn.find_series(series text) RETURNS firn.series
    LANGUAGE plpgsql STABLE
    AS $$
    DECLARE
      s firn.series;
    BEGIN
      SELECT * INTO s FROM firn.series WHERE name = lower(find_series.series COLLATE "C");
      IF NOT FOUND THEN
        PERFORM firn.refuse('there is no series ' || quote_nullable(left(series, 64))
          || '; firn.create_series() makes one');
      END IF;
      RETURN s;
    END $$;
CREATE FUNCTION firn.grant_series(series text, grantee name) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = grantee) THEN
        PERFORM firn.refuse('there is no role ' || quote_nullable(grantee));
      END IF;
      UPDATE firn.series SET roles = array_remove(roles, grantee) || grantee WHERE name = s.name;
    END $$;
CREATE FUNCTION firn.halt(reservation text, stop bigint, stopping boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $_$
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
    END $_$;
CREATE FUNCTION firn.location() RETURNS text
    LANGUAGE plpgsql IMMUTABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    DECLARE
      cluster bigint := 0;
    BEGIN
      IF has_function_privilege('pg_control_system()'::regprocedure, 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
      END IF;
      RETURN cluster || ':' || (SELECT oid FROM pg_database WHERE datname = current_database())
        || ':' || 'firn.state'::regclass::oid;
    END $$;
CREATE FUNCTION firn.lowest(t timestamp with time zone) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $$
      SELECT CASE
        WHEN ms <= 3966248855551
          THEN greatest(-1 + 1, (greatest(ms - 1767225600000, 0)::bigint / 1) << 22)
        ELSE 9223372036854775807 END
      FROM floor(extract(epoch FROM timezone('UTC', t))::numeric * 1000) AS ms
    $$;
CREATE FUNCTION firn.next() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
    BEGIN
      RETURN coalesce(
        CASE WHEN clock_timestamp() < to_timestamp(pg_sequence_last_value('firn.stale_71c11df3866e') / 1000::float8) THEN
          CASE pg_sequence_last_value('firn.open_71c11df3866e') # firn.run()
            WHEN nextval('firn.ids_71c11df3866e') & -4096 THEN lastval() END
        END,
        firn.advance_71c11df3866e(true));
    END $$;
CREATE FUNCTION firn.number(series text, scope text DEFAULT NULL::text, day date DEFAULT NULL::date) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    DECLARE
      -- In here, current_user is the function's owner.
      caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
      series_key text;
      least_width integer;
      granted boolean;
      dated text[];
      drawn bigint;
    BEGIN
      SELECT name, width, caller = ANY (roles), firn.fill_date(pattern, fiscal_start, coalesce(day, now() AT TIME ZONE zone))
      INTO series_key, least_width, granted, dated FROM firn.series WHERE name = lower(number.series COLLATE "C");
      IF granted IS NOT TRUE THEN
        PERFORM firn.check_caller(firn.find_series(series), caller);
      END IF;
      -- The row stays locked until the transaction ends, and a rollback takes the number back.
      INSERT INTO firn.series_last AS l VALUES (series_key, dated[1], coalesce(left(scope, 128 + 1), ''), 1)
      ON CONFLICT ON CONSTRAINT series_last_pkey DO UPDATE SET last = l.last + 1 RETURNING l.last INTO drawn;
      -- A scope that has had a number has passed the check before.
      IF drawn = 1 OR day IS NOT NULL THEN
        PERFORM firn.check_call(firn.find_series(series), coalesce(scope, ''), day);
      END IF;
      -- The scope comes last, so that it stays text.
      RETURN replace(replace(dated[2], '{N}', repeat('0', least_width - length(drawn::text)) || drawn::text),
        '{SCOPE}', coalesce(scope, ''));
    END $$;
CREATE FUNCTION firn.record(changes jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      was jsonb;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237378);
      SELECT state INTO was FROM firn.state;
      changes := changes || jsonb_build_object('serial', coalesce((was ->> 'serial')::bigint, 0) + 1);
      EXECUTE 'CREATE OR REPLACE VIEW firn.state AS SELECT ' || quote_literal(was || changes) || '::jsonb AS state';
    END $$;
CREATE FUNCTION firn.refuse(reason text) RETURNS void
    LANGUAGE plpgsql
    AS $$
    BEGIN
      RAISE USING ERRCODE = '22023', MESSAGE = 'firn: ' || reason;
    END $$;
CREATE FUNCTION firn.retire() RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      confine name;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237378);
      FOR confine IN
        SELECT proname FROM pg_proc WHERE pronamespace = 'firn'::regnamespace AND proname ~ '^confine_'
        EXCEPT SELECT 'confine_' || jsonb_array_elements_text(state -> 'terms') FROM firn.state
      LOOP
        EXECUTE 'SELECT firn.' || quote_ident(confine) || '(0, 0, false)';
      END LOOP;
    END $$;
CREATE FUNCTION firn.revoke_series(series text, grantee name) RETURNS void
    LANGUAGE plpgsql
    AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      UPDATE firn.series SET roles = array_remove(roles, grantee) WHERE name = s.name;
    END $$;
CREATE FUNCTION firn.run() RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE
    AS $$
    BEGIN
      RETURN (hashtextextended(firn.location() || ':' || (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint, 0) & ((1::bigint << 52) - 1)) + 1;
    END $$;
CREATE FUNCTION firn.sandbox(clone boolean DEFAULT false) RETURNS void
    LANGUAGE plpgsql
    AS $_$
    DECLARE
      was jsonb;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237378);
      SELECT state INTO was FROM firn.state;
      IF was ->> 'location' = firn.location() AND was ->> 'name' <> '' THEN
        IF NOT clone THEN
          RAISE USING ERRCODE = '55000',
            MESSAGE = 'firn: this database has the workers of ' || (was ->> 'name') || ', so it may be production',
            HINT = 'Only on a clone of its disk, run SELECT firn.sandbox(clone => true) before the first insert.';
        ELSIF coalesce(pg_sequence_last_value((was ->> 'pool')::regclass) >> 10 = firn.run(), true) THEN
          RAISE 'firn: this server has used its workers since it started, so it may be production'
            USING ERRCODE = '55000', HINT = 'Only if it is a clone, restart it and run this before the first insert.';
        END IF;
      END IF;
      PERFORM setval('firn.sandboxed', 'firn.state'::regclass::oid::bigint);
    IF to_regclass('firn.pool_sandbox') IS NULL THEN
      CREATE SEQUENCE firn.pool_sandbox;
    END IF;
    -- The workers 511 of time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z.
    IF to_regclass('firn.ids_26fd41ec071a') IS NULL THEN
      -- The last ID that was drawn, so that lastval() is right.
      CREATE SEQUENCE firn.ids_26fd41ec071a INCREMENT 1 MINVALUE 0;
      -- The lowest ID of the last tick that was opened.
      CREATE SEQUENCE firn.tick_26fd41ec071a MINVALUE 0;
      -- The same, XOR the run that opened it. To any other run it reads as a tick that no draw is in.
      CREATE SEQUENCE firn.open_26fd41ec071a MINVALUE -9223372036854775808;
      -- The Unix millisecond from which that tick is too old to use.
      CREATE SEQUENCE firn.stale_26fd41ec071a MINVALUE 0;
      -- The last Unix millisecond that may be issued. Unlike a row, it is fresh in every snapshot.
      CREATE SEQUENCE firn.stop_26fd41ec071a MINVALUE 0;
    END IF;
    GRANT USAGE ON SEQUENCE firn.ids_26fd41ec071a TO PUBLIC;
    GRANT SELECT ON SEQUENCE firn.open_26fd41ec071a, firn.stale_26fd41ec071a, firn.stop_26fd41ec071a TO PUBLIC;
    -- Returns an ID once a tick is open. At the stop it returns NULL, or fails if no term follows.
    CREATE OR REPLACE FUNCTION firn.advance_26fd41ec071a(final boolean) RETURNS bigint LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
      pause float8;
      tick bigint;
      id bigint;
      -- For how many milliseconds the open tick has been too old.
      age float8;
      next_tick bigint;
    BEGIN
      LOOP
        BEGIN
          IF pg_try_advisory_xact_lock(7379555281195237377) THEN
            tick := pg_sequence_last_value('firn.tick_26fd41ec071a');
            id := nextval('firn.ids_26fd41ec071a');
            age := date_part('epoch', clock_timestamp()) * 1000 - pg_sequence_last_value('firn.stale_26fd41ec071a');
            IF tick = pg_sequence_last_value('firn.open_26fd41ec071a') # firn.run() THEN
              IF age < 0 AND id & -4096 = tick THEN
                RAISE SQLSTATE 'FN000'; -- Another caller has opened one meanwhile.
              END IF;
            ELSIF pg_sequence_last_value('firn.sandboxed') = 'firn.state'::regclass::oid::bigint THEN
              -- This is a new run, or the tick was closed.
              tick := (tick & ~4190208::bigint)
                | ((511 + firn.slot('firn.pool_sandbox', 1))::bigint << 12);
              age := NULL;
            ELSE
              RAISE 'firn: this database was copied, restored or upgraded, and has no workers of its own'
                USING ERRCODE = '55000', HINT = 'Run `firn sql install` on it. Only if it is for tests or staging, SELECT firn.sandbox() will do.';
            END IF;
            next_tick := floor((date_part('epoch', clock_timestamp()) * 1000 - 1767225600000))::bigint;
            IF next_tick <= tick >> 22 THEN
              -- A tick that is used up costs its length, so the IDs never gain on the clock.
              PERFORM pg_sleep(least((tick >> 22) + (1767225600000::bigint + 1) - date_part('epoch', clock_timestamp()) * 1000, 1) / 1000.0)
              WHERE (tick >> 22) + (1767225600000::bigint + 1) <= pg_sequence_last_value('firn.stop_26fd41ec071a');
              next_tick := greatest((tick >> 22) + 1, floor((date_part('epoch', clock_timestamp()) * 1000 - 1767225600000))::bigint);
            END IF;
            IF next_tick + (1767225600000::bigint + 1) - 1 <= pg_sequence_last_value('firn.stop_26fd41ec071a') THEN
              tick := setval('firn.tick_26fd41ec071a', (next_tick << 22) | (tick & 4190208));
              -- A quiet tick starts at a scattered count, so that IDs spread evenly over shards.
              id := setval('firn.ids_26fd41ec071a',
                tick | ((hashint8(next_tick) & 1023)::bigint << 0));
              tick := setval('firn.open_26fd41ec071a', tick # firn.run());
              -- While calls follow closely on each other, a tick serves a little longer.
              tick := setval('firn.stale_26fd41ec071a', next_tick + (1767225600000::bigint + 1) + CASE WHEN age < 1 THEN 5 ELSE 0 END);
            ELSIF final THEN
              RAISE 'firn: firn.next() has reached its stop time, or the end of its layout'
                USING ERRCODE = '55000', HINT = 'Check the clock, and run `firn sql install` to go on.';
            ELSE
              id := NULL;
            END IF;
            -- Leaving by an error frees the lock, as a cancellation does, and undoes no setval.
            RAISE SQLSTATE 'FN000';
          END IF;
        EXCEPTION WHEN SQLSTATE 'FN000' THEN
          RETURN id;
        END;
        -- While another caller opens the next tick, one that has just ended will do.
        tick := pg_sequence_last_value('firn.open_26fd41ec071a') # firn.run();
        id := nextval('firn.ids_26fd41ec071a');
        IF id & -4096 = tick AND date_part('epoch', clock_timestamp()) * 1000 < (tick >> 22) + (1767225600000::bigint + 1) + 9 THEN
          RETURN id;
        END IF;
        -- Callers that queued for the lock would hand it on one by one, each waiting for a processor.
        pause := least(coalesce(2 * pause, 0.001), 0.016);
        PERFORM pg_sleep(pause);
      END LOOP;
    END $$;
    GRANT EXECUTE ON FUNCTION firn.advance_26fd41ec071a TO PUBLIC;
    -- Keeps later ticks above one tick and up to a time, and returns the last
    -- millisecond that may have been issued by then. Unless it is to extend the
    -- term, it only ever brings the stop forward.
    CREATE OR REPLACE FUNCTION firn.confine_26fd41ec071a(above bigint, stop bigint, extend boolean) RETURNS bigint
    LANGUAGE plpgsql AS $$
    DECLARE
      tick bigint;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237377);
      tick := greatest(pg_sequence_last_value('firn.tick_26fd41ec071a'), above << 22);
      PERFORM setval('firn.open_26fd41ec071a', ~firn.run());
      PERFORM setval('firn.tick_26fd41ec071a', tick);
      IF extend THEN
        -- The run draws now, so that a clone that is made before the first insert draws another.
        PERFORM firn.slot('firn.pool_sandbox', 1);
      ELSE
        stop := least(stop, pg_sequence_last_value('firn.stop_26fd41ec071a'));
      END IF;
      PERFORM setval('firn.stop_26fd41ec071a', stop);
      RAISE SQLSTATE 'FN000';
    EXCEPTION WHEN SQLSTATE 'FN000' THEN
      RETURN greatest((tick >> 22) + (1767225600000::bigint + 1) - 1, stop);
    END $$;
    REVOKE ALL ON FUNCTION firn.confine_26fd41ec071a FROM PUBLIC;
    PERFORM firn.confine_26fd41ec071a(0, 3966248855551, true);
    -- One expression, since each takes a snapshot. A CASE fixes the order of the reads and the draw.
    CREATE OR REPLACE FUNCTION firn.next() RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
      RETURN coalesce(
        CASE WHEN clock_timestamp() < to_timestamp(pg_sequence_last_value('firn.stale_26fd41ec071a') / 1000::float8) THEN
          CASE pg_sequence_last_value('firn.open_26fd41ec071a') # firn.run()
            WHEN nextval('firn.ids_26fd41ec071a') & -4096 THEN lastval() END
        END,
        firn.advance_26fd41ec071a(true));
    END $$;
    GRANT EXECUTE ON FUNCTION firn.next, firn.location, firn.run TO PUBLIC;
      PERFORM firn.record('{"sandbox": true, "location": "", "terms": ["26fd41ec071a"]}');
      PERFORM firn.retire();
      GRANT USAGE ON SCHEMA firn TO PUBLIC;
    END $_$;
CREATE FUNCTION firn.sequence(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
      SELECT CASE
        WHEN id > -1 THEN (id >> 0) & 4095 END::integer
    $$;
CREATE FUNCTION firn.slot(pool regclass, size integer) RETURNS integer
    LANGUAGE plpgsql
    AS $$
    DECLARE
      held bigint := coalesce(pg_sequence_last_value(pool), 0);
      slot bigint := mod(held & ((1 << 10) - 1), size);
    BEGIN
      IF held >> 10 <> firn.run() THEN
        slot := mod(slot + 1 + mod(firn.run() >> 1, greatest(size - 1, 1)), size);
        PERFORM setval(pool, (firn.run() << 10) | slot);
      END IF;
      RETURN slot;
    END $$;
CREATE FUNCTION firn."time"(id bigint) RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
      SELECT timezone('UTC', timestamp '1970-01-01' + interval '1 millisecond' * CASE
        WHEN id > -1 THEN (id >> 22) * 1 + 1767225600000 END)
    $$;
CREATE FUNCTION firn.worker(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
      SELECT CASE
        WHEN id > -1 THEN (id >> 12) & 1023 END::integer
    $$;
CREATE SEQUENCE firn.ids_71c11df3866e
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE VIEW firn.installation AS
 SELECT 2 AS format;
CREATE SEQUENCE firn.open_71c11df3866e
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE firn.pool_1416409304cd
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE firn.sandboxed
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE firn.series_last (
    series text NOT NULL COLLATE pg_catalog."C",
    date_key text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    last bigint NOT NULL
);
CREATE SEQUENCE firn.stale_71c11df3866e
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE VIEW firn.state AS
 SELECT '{"name": "shop@0850729bebb3-17328-f8e651", "pool": "firn.pool_1416409304cd", "terms": ["71c11df3866e"], "reader": "", "serial": 1, "sandbox": false, "workers": "1008-1023", "location": "7724725548099138815:17328:17335", "stopping": false, "era_above": 0, "namespace": "65266d123ebb19a30f08215caaecc924"}'::jsonb AS state;
CREATE SEQUENCE firn.stop_71c11df3866e
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE firn.tick_71c11df3866e
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
INSERT INTO firn.series VALUES ('invoices', 'INV-{scope}-{YYYY}-{N:6}', 'UTC', 0, 'INV-{SCOPE}-{YYYY}-{N}', 6, '""YYYY"INV-{SCOPE}-"YYYY"-{N}"', '{postgres}');
INSERT INTO firn.series_last VALUES ('invoices', '2026', 'm42', 41);
SELECT pg_catalog.setval('firn.ids_71c11df3866e', 131404964630073945, true);
SELECT pg_catalog.setval('firn.open_71c11df3866e', 134003105783514274, true);
SELECT pg_catalog.setval('firn.pool_1416409304cd', 4263796716413814793, true);
SELECT pg_catalog.setval('firn.sandboxed', 1, false);
SELECT pg_catalog.setval('firn.stale_71c11df3866e', 1798554984954, true);
SELECT pg_catalog.setval('firn.stop_71c11df3866e', 3966248855551, true);
SELECT pg_catalog.setval('firn.tick_71c11df3866e', 131404964630073344, true);
ALTER TABLE ONLY firn.series_last
    ADD CONSTRAINT series_last_pkey PRIMARY KEY (series, date_key, scope);
ALTER TABLE ONLY firn.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (name);
CREATE RULE unchanged AS
    ON INSERT TO firn.installation DO INSTEAD NOTHING;
GRANT USAGE ON SCHEMA firn TO PUBLIC;
REVOKE ALL ON FUNCTION firn.confine_71c11df3866e(above bigint, stop bigint, extend boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.halt(reservation text, stop bigint, stopping boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.record(changes jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.retire() FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.sandbox(clone boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.slot(pool regclass, size integer) FROM PUBLIC;
GRANT USAGE ON SEQUENCE firn.ids_71c11df3866e TO PUBLIC;
GRANT SELECT ON SEQUENCE firn.open_71c11df3866e TO PUBLIC;
GRANT SELECT ON SEQUENCE firn.stale_71c11df3866e TO PUBLIC;
GRANT SELECT ON TABLE firn.state TO PUBLIC;
GRANT SELECT ON SEQUENCE firn.stop_71c11df3866e TO PUBLIC;
