{{- /* Gapless numbers. The rules of a format are those of package numfmt. */ -}}

{{define "series"}}
  IF to_regclass('firn.series') IS NULL THEN
    CREATE TABLE firn.series (
      name text COLLATE "C" PRIMARY KEY,
      format text NOT NULL,
      zone text NOT NULL,
      fiscal_start integer NOT NULL,
      -- The format with its fields in upper case and {N} without its width.
      template text NOT NULL,
      width integer NOT NULL,
      -- For to_char(): the date fields alone, whose digits tell one date's numbers from
      -- another's, and then the template. No format has the control character between them.
      pattern text NOT NULL,
      -- The roles whose members may draw numbers.
      roles name[] NOT NULL
    );
    CREATE TABLE firn.series_last (
      series text COLLATE "C",
      date_key text COLLATE "C",
      scope text COLLATE "C",
      last bigint NOT NULL,
      PRIMARY KEY (series, date_key, scope)
    );

    CREATE FUNCTION firn.refuse(reason text) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      RAISE USING ERRCODE = '22023', MESSAGE = 'firn: ' || reason;
    END $$;

    -- Refuses what a reader could not see, or would lose in copying a number.
    CREATE FUNCTION firn.check_text(what text, given text, max_bytes integer) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      IF coalesce(octet_length(given), 0) NOT BETWEEN 1 AND max_bytes THEN
        PERFORM firn.refuse(what || ' has 1 to ' || max_bytes || ' bytes');
      ELSIF given ~ E'[\\x01-\\x1f\\x7f-\\x9f]|^ | $' THEN
        PERFORM firn.refuse(what || ' must not have control characters, or begin or end with a space');
      END IF;
    END $$;

    CREATE FUNCTION firn.find_series(series text) RETURNS firn.series LANGUAGE plpgsql STABLE AS $$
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

    CREATE FUNCTION firn.check_call(s firn.series, scope text, day date) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      IF strpos(s.template, '{SCOPE}') > 0 AND scope = '' THEN
        PERFORM firn.refuse('the series ' || s.name || ' needs a scope');
      ELSIF strpos(s.template, '{SCOPE}') > 0 THEN
        PERFORM firn.check_text('a scope', scope, {{maxScope}});
      ELSIF scope <> '' THEN
        PERFORM firn.refuse('the series ' || s.name || ' has no {scope}, so it takes none');
      END IF;
      IF day NOT BETWEEN date '1001-01-01' AND date '9998-12-31' THEN
        PERFORM firn.refuse('the year of a number is from 1001 to 9998');
      END IF;
    END $$;

    CREATE FUNCTION firn.fill_fiscal_year(filled text, day timestamp, fiscal_start integer) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
    DECLARE
      first_year text := to_char(day - make_interval(months => fiscal_start - 1), 'YYYY');
      last_year text := first_year::integer + (fiscal_start > 1)::integer;
    BEGIN
      filled := replace(replace(filled, '{FY}', first_year), '{FY:2}', right(first_year, 2));
      RETURN replace(replace(filled, '{FYEND}', last_year), '{FYEND:2}', right(last_year, 2));
    END $$;

    -- Returns the date key, and the template with its date filled in. Its callers inline it.
    CREATE FUNCTION firn.fill_date(pattern text, fiscal_start integer, day timestamp) RETURNS text[]
      LANGUAGE sql STABLE AS $$
      SELECT string_to_array(CASE fiscal_start WHEN 0 THEN to_char(day, pattern)
        ELSE firn.fill_fiscal_year(to_char(day, pattern), day, fiscal_start) END, chr(1))
    $$;

    CREATE FUNCTION firn.check_caller(s firn.series, caller name) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = ANY (s.roles) AND pg_has_role(caller, oid, 'USAGE')) THEN
        RAISE USING ERRCODE = '42501',
          MESSAGE = 'firn: the role ' || caller || ' may not draw from the series ' || s.name,
          HINT = 'The owner of the schema firn can allow it with firn.grant_series().';
      END IF;
    END $$;

    CREATE FUNCTION firn.number(series text, scope text DEFAULT NULL, day date DEFAULT NULL) RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
      -- In here, current_user is the function's owner.
      caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
      series_key text;
      least_width integer;
      granted boolean;
      dated text[];
      drawn bigint;
    BEGIN
      SELECT name, width, caller = ANY (roles), firn.fill_date(pattern, fiscal_start, {{template "day" "zone"}})
      INTO series_key, least_width, granted, dated FROM firn.series WHERE name = lower(number.series COLLATE "C");
      IF granted IS NOT TRUE THEN
        PERFORM firn.check_caller(firn.find_series(series), caller);
      END IF;
      -- The row stays locked until the transaction ends, and a rollback takes the number back.
      INSERT INTO firn.series_last AS l VALUES (series_key, dated[1], coalesce(left(scope, {{maxScope}} + 1), ''), 1)
      ON CONFLICT ON CONSTRAINT series_last_pkey DO UPDATE SET last = l.last + 1 RETURNING l.last INTO drawn;
      -- A scope that has had a number has passed the check before.
      IF drawn = 1 OR day IS NOT NULL THEN
        PERFORM firn.check_call(firn.find_series(series), coalesce(scope, ''), day);
      END IF;
      -- The scope comes last, so that it stays text.
      RETURN replace(replace(dated[2], '{N}', repeat('0', least_width - length(drawn::text)) || drawn::text),
        '{SCOPE}', coalesce(scope, ''));
    END $$;

    CREATE FUNCTION firn.create_series(series text, format text, zone text DEFAULT 'UTC',
      fiscal_start integer DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql AS $$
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
      PERFORM firn.check_text('a format', format, {{maxPattern}});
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
        ELSIF field IN ({{template "date fields"}}) THEN
          date_fields := date_fields || field;
        ELSIF field NOT IN ('{N}', '{SCOPE}') THEN
          PERFORM firn.refuse('the format has the unknown field ' || part);
        END IF;
        s.template := s.template || field;
      END LOOP;

      PERFORM firn.refuse(reason) FROM (SELECT CASE
        WHEN s.template !~ '[{]N[}]' OR s.template ~ '[{]N[}].*[{]N[}]' THEN 'a format must have {N} exactly once'
        WHEN s.template ~ '[{]SCOPE[}].*[{]SCOPE[}]' THEN 'a format may have {scope} only once'
        WHEN s.template ~ {{template "alike"}} THEN {{template "alike reason"}}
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
    END $$;

    -- Makes one date and scope go on after an old system's last number. It never goes back.
    CREATE FUNCTION firn.continue_series(series text, last bigint, scope text DEFAULT NULL, day date DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      IF (last >= 0) IS NOT TRUE THEN
        PERFORM firn.refuse('the last number must be 0 or more');
      END IF;
      PERFORM firn.check_call(s, coalesce(scope, ''), day);
      INSERT INTO firn.series_last AS l
      VALUES (s.name, (firn.fill_date(s.pattern, s.fiscal_start, {{template "day" "s.zone"}}))[1],
        coalesce(scope, ''), last)
      ON CONFLICT ON CONSTRAINT series_last_pkey DO UPDATE SET last = greatest(l.last, excluded.last);
    END $$;

    CREATE FUNCTION firn.grant_series(series text, grantee name) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = grantee) THEN
        PERFORM firn.refuse('there is no role ' || quote_nullable(grantee));
      END IF;
      UPDATE firn.series SET roles = array_remove(roles, grantee) || grantee WHERE name = s.name;
    END $$;

    CREATE FUNCTION firn.revoke_series(series text, grantee name) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
      s firn.series := firn.find_series(series);
    BEGIN
      UPDATE firn.series SET roles = array_remove(roles, grantee) WHERE name = s.name;
    END $$;
  END IF;
  GRANT EXECUTE ON FUNCTION firn.number TO PUBLIC;
{{end}}

{{- /* Today is the transaction's start, so that the date agrees with a column whose default is now(). */}}
{{define "day"}}coalesce(day, now() AT TIME ZONE {{.}}){{end}}

{{define "date fields"}}'{YYYY}', '{YY}', '{MM}', '{DD}', '{FY}', '{FY:2}', '{FYEND}', '{FYEND:2}'{{end}}

{{- /* The scope and the number, with only digits and date fields between them. */}}
{{define "alike"}}'[{](N|SCOPE)[}]([0-9]|[{][^}]*[}])*[{](N|SCOPE)[}]'{{end}}

{{define "alike reason" -}}
'the format could spell two numbers alike. Put a character that is not a digit between {scope} and {N}'
{{- end}}
