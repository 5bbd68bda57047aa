-- A dump of what the release a05fba1 installed, in format 1. Later releases must upgrade it in place.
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
CREATE FUNCTION firn.advance_1023_41e7d81cda15(drawn bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
    DECLARE
      v bigint;
      opened bigint;
      wall bigint;
      stop bigint;
      home boolean := firn.at_home();
      -- The milliseconds since the last of drawn's tick began, or NULL if drawn is no ID.
      age float8 := CASE WHEN home AND drawn & 1048575 < 4096
        THEN date_part('epoch', clock_timestamp()) * 1000 - (drawn >> 20) END;
    BEGIN
      IF age < 1 THEN
        RETURN drawn;
      END IF;
      BEGIN
        IF NOT pg_try_advisory_xact_lock(7379555281195237377) THEN
          -- While another caller opens the next tick, one that has just ended will do.
          IF age < 10 THEN
            RETURN drawn;
          END IF;
          PERFORM pg_advisory_xact_lock(7379555281195237377);
        END IF;
        v := nextval('firn.cursor_1023_41e7d81cda15');
        opened := v >> 20;
        wall := floor(date_part('epoch', clock_timestamp()) * 1000);
        IF NOT home OR v & 1048575 >= 4096 OR opened < wall THEN
          stop := CASE WHEN home THEN pg_sequence_last_value('firn.stop_1023_41e7d81cda15') END;
          -- A tick that is used up costs its length, so the IDs never gain on the clock.
          IF opened >= wall AND opened + 1 <= stop THEN
            PERFORM pg_sleep(least(opened + 1 - wall, 1) / 1000.0);
            wall := floor(date_part('epoch', clock_timestamp()) * 1000);
          END IF;
          wall := opened + greatest(1, (wall - opened + 1 - 1) / 1) * 1;
          IF wall <= stop THEN
            -- A quiet tick starts at a scattered count, so that id % n is even.
            v := setval('firn.cursor_1023_41e7d81cda15', (wall << 20) | (hashint8(wall) & 1023));
          ELSE
            -- Failing calls must not count their way into the next tick.
            PERFORM setval('firn.cursor_1023_41e7d81cda15', (opened << 20) | 65536);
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
CREATE FUNCTION firn.at_home() RETURNS boolean
    LANGUAGE sql
    AS $$
      SELECT coalesce(pg_sequence_last_value('firn.home') = hashtextextended(firn.place(), 0), false)
    $$;
CREATE FUNCTION firn.confine(term text, above bigint, stop bigint, extend boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
    DECLARE
      cursor_seq regclass := 'firn.cursor_' || term;
      stop_seq regclass := 'firn.stop_' || term;
      opened bigint;
    BEGIN
      PERFORM pg_advisory_xact_lock(7379555281195237377);
      opened := greatest(nextval(cursor_seq) >> 20, above);
      PERFORM setval(cursor_seq, (opened << 20) | 65536);
      IF NOT extend THEN
        stop := least(stop, pg_sequence_last_value(stop_seq));
      END IF;
      PERFORM setval(stop_seq, stop);
      RAISE SQLSTATE 'FN000';
    EXCEPTION WHEN SQLSTATE 'FN000' THEN
      RETURN greatest(opened, stop);
    END $$;
CREATE FUNCTION firn.lowest(t timestamp with time zone) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
    AS $$
      SELECT CASE
        WHEN ms <= 3966248855551 THEN greatest(-1 + 1, (greatest(ms - 1767225600000, 0)::bigint / 1) << 22)
        ELSE 9223372036854775807 END
      FROM floor(extract(epoch FROM timezone('UTC', t))::numeric * 1000) AS ms
    $$;
CREATE FUNCTION firn.next() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
    DECLARE
      v bigint;
    BEGIN
      BEGIN
        v := nextval('firn.cursor_1023_41e7d81cda15');
        -- The clock must be inside the tick: one that is ahead may have come with a copy.
        IF v & 1048575 < 4096 AND abs(date_part('epoch', clock_timestamp()) * 1000 - (v >> 20) + (1 / 2.0 - 1)) < 1 / 2.0 THEN
          RETURN ((((v >> 20) - 1767225600000)) << 22) | 4190208 | ((v & 1048575));
        END IF;
        v := firn.advance_1023_41e7d81cda15(v);
        IF v IS NOT NULL THEN
          RETURN ((((v >> 20) - 1767225600000)) << 22) | 4190208 | ((v & 1048575));
        END IF;
      END;
      RAISE 'firn: firn.next() has reached its stop time, or the end of its layout'
        USING ERRCODE = '55000', HINT = 'Check the clock, and run `firn sql install` to go on.';
    END $$;
CREATE FUNCTION firn.place() RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
    DECLARE
      cluster bigint := 0;
    BEGIN
      IF has_function_privilege('pg_control_system()'::regprocedure, 'EXECUTE') THEN
        cluster := (pg_control_system()).system_identifier;
      END IF;
      RETURN cluster || ':' || (SELECT oid FROM pg_database WHERE datname = current_database())
        || ':' || 'firn.installation'::regclass::oid;
    END $$;
CREATE FUNCTION firn.sequence(id bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
      SELECT CASE
        WHEN id > -1 THEN (id >> 0) & 4095 END::integer
    $$;
CREATE FUNCTION firn.stop(reservation text, stop bigint, recorded bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
    BEGIN
      UPDATE firn.installation SET stopping = recorded IS NULL, revision = greatest(revision, recorded) WHERE name = reservation;
      IF NOT FOUND THEN
        RAISE 'firn: this database no longer has the reservation %', reservation;
      END IF;
      RETURN (SELECT max(firn.confine(term, 0, stop, false)) FROM firn.terms() AS term);
    END $$;
CREATE FUNCTION firn.terms() RETURNS SETOF text
    LANGUAGE sql
    AS $$
      SELECT substr(relname, 6) FROM pg_class
      WHERE relnamespace = 'firn'::regnamespace AND relkind = 'S' AND relname LIKE 'stop\_%'
    $$;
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
CREATE SEQUENCE firn.cursor_1023_41e7d81cda15
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE SEQUENCE firn.home
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE firn.installation (
    format integer NOT NULL,
    namespace text,
    era_above bigint,
    era_revision bigint,
    name text,
    worker integer,
    revision bigint,
    stopping boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE firn.stop_1023_41e7d81cda15
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
INSERT INTO firn.installation VALUES (1, 'd4050fa2bbde4d3d2b67457d3e086496', 0, 1798552822217, 'old-1cd0d190ed46d018dd93', 1023, 1798552822217, false);
SELECT pg_catalog.setval('firn.cursor_1023_41e7d81cda15', 1885919324172976975, true);
SELECT pg_catalog.setval('firn.home', -4052594006227749400, true);
SELECT pg_catalog.setval('firn.stop_1023_41e7d81cda15', 3966248855551, true);
ALTER TABLE ONLY firn.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (format);
GRANT USAGE ON SCHEMA firn TO PUBLIC;
REVOKE ALL ON FUNCTION firn.confine(term text, above bigint, stop bigint, extend boolean) FROM PUBLIC;
REVOKE ALL ON FUNCTION firn.stop(reservation text, stop bigint, recorded bigint) FROM PUBLIC;
GRANT USAGE ON SEQUENCE firn.cursor_1023_41e7d81cda15 TO PUBLIC;
