{{- /* Gapless numbers, as in series_postgres.sql. A message has at most 128 characters. */ -}}

{{define "mysql series"}}
CREATE TABLE IF NOT EXISTS firn_series (
  name VARBINARY(63) PRIMARY KEY,
  format {{template "utf8"}} NOT NULL,
  zone VARCHAR(64) NOT NULL,
  fiscal_start INT NOT NULL,
  -- The format with its fields in upper case and {N} without its width.
  template {{template "utf8"}} NOT NULL,
  width INT NOT NULL,
  -- The template's date fields alone. Their digits tell one date's numbers from another's.
  date_fields {{template "utf8"}} NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS firn_series_last (
  series VARBINARY(63), date_key VARBINARY({{maxPattern}}), scope VARBINARY({{maxScope}}), last_number BIGINT NOT NULL,
  PRIMARY KEY (series, date_key, scope)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS firn_series_users (
  series VARBINARY(63), user_name VARBINARY(512), PRIMARY KEY (series, user_name)
) ENGINE = InnoDB;

DELIMITER //
CREATE PROCEDURE IF NOT EXISTS firn_refuse(reason {{template "utf8"}}) SQL SECURITY INVOKER
BEGIN
  SET reason = LEFT(CONCAT('firn: ', reason), 128);
  SIGNAL SQLSTATE '22023' SET MESSAGE_TEXT = reason;
END;
//
-- Refuses what a reader could not see, or would lose in copying a number.
CREATE PROCEDURE IF NOT EXISTS firn_check_text(what VARCHAR(20), given {{template "utf8"}}, max_bytes INT)
SQL SECURITY INVOKER
BEGIN
  IF COALESCE(LENGTH(given), 0) NOT BETWEEN 1 AND max_bytes THEN
    CALL firn_refuse(CONCAT(what, ' has 1 to ', max_bytes, ' bytes'));
  ELSEIF given REGEXP '[[:cntrl:]]|^ | $' THEN
    CALL firn_refuse(CONCAT(what, ' must not have control characters, or begin or end with a space'));
  END IF;
END;
//
CREATE PROCEDURE IF NOT EXISTS firn_check_series(series_key BLOB) SQL SECURITY INVOKER
BEGIN
  IF NOT EXISTS (SELECT 1 FROM firn_series WHERE name = series_key) THEN
    CALL firn_refuse('there is no such series. firn_create_series() makes one');
  END IF;
END;
//
-- Checks a call, and gives the date key and the template with its date filled in.
CREATE PROCEDURE IF NOT EXISTS firn_date_series(series_key BLOB, given_scope {{template "utf8"}}, given_day DATE,
  OUT digits {{template "utf8"}}, OUT filled {{template "utf8"}}, OUT least_width INT) SQL SECURITY INVOKER
BEGIN
  DECLARE fiscal_month, first_year, last_year INT;
  -- No format has a line break, so one can stand between the two.
  SELECT CONCAT(date_fields, CHAR(10 USING utf8mb4), template), width, fiscal_start,
    COALESCE(given_day, DATE(IF(zone = 'UTC', UTC_TIMESTAMP(), CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', zone))))
  INTO filled, least_width, fiscal_month, given_day FROM firn_series WHERE name = series_key;
  IF LOCATE('{SCOPE}', filled) > 0 AND LENGTH(given_scope) = 0 THEN
    CALL firn_refuse('the series needs a scope');
  ELSEIF LOCATE('{SCOPE}', filled) > 0 THEN
    CALL firn_check_text('a scope', given_scope, {{maxScope}});
  ELSEIF LENGTH(given_scope) > 0 THEN
    CALL firn_refuse('the series has no {scope}, so it takes none');
  END IF;
  IF given_day IS NULL THEN
    CALL firn_refuse('this server lacks the time zone of the series. Load its time zone tables');
  ELSEIF YEAR(given_day) NOT BETWEEN 1001 AND 9998 OR MONTH(given_day) = 0 OR DAY(given_day) = 0 THEN
    CALL firn_refuse('a number needs a whole date, with a year from 1001 to 9998');
  END IF;
  IF fiscal_month > 0 THEN
    SET first_year = YEAR(given_day) - (MONTH(given_day) < fiscal_month);
    SET last_year = first_year + (fiscal_month > 1);
    SET filled = REPLACE(REPLACE(filled, '{FY}', first_year), '{FY:2}', RIGHT(first_year, 2));
    SET filled = REPLACE(REPLACE(filled, '{FYEND}', last_year), '{FYEND:2}', RIGHT(last_year, 2));
  END IF;
  SET filled = REPLACE(REPLACE(filled, '{YYYY}', YEAR(given_day)), '{YY}', RIGHT(YEAR(given_day), 2));
  SET filled = REPLACE(REPLACE(filled, '{MM}', LPAD(MONTH(given_day), 2, '0')), '{DD}', LPAD(DAY(given_day), 2, '0'));
  SET digits = SUBSTRING_INDEX(filled, CHAR(10 USING utf8mb4), 1);
  SET filled = SUBSTRING_INDEX(filled, CHAR(10 USING utf8mb4), -1);
END;
//
-- It writes, but a server with a binary log refuses a function that says so.
-- USER() marks it as unsafe to log as a statement, so replicas get its rows.
CREATE FUNCTION IF NOT EXISTS firn_number_on(given_series {{template "utf8"}}, given_scope {{template "utf8"}},
  given_day DATE)
RETURNS VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
BEGIN
  {{template "series key"}}
  DECLARE caller VARBINARY(512) DEFAULT {{template "caller"}};
  DECLARE scope_key BLOB DEFAULT COALESCE(given_scope, '');
  DECLARE digits, filled {{template "utf8"}};
  DECLARE day_key VARBINARY({{maxPattern}});
  DECLARE least_width INT;
  DECLARE drawn BIGINT;
  IF NOT EXISTS (SELECT 1 FROM firn_series_users WHERE series = series_key AND user_name = caller) THEN
    CALL firn_check_series(series_key);
    SIGNAL SQLSTATE '42000' SET MESSAGE_TEXT =
      'firn: this user may not draw from the series. firn_grant_series() allows it';
  END IF;
  SET given_scope = COALESCE(given_scope, '');
  CALL firn_date_series(series_key, given_scope, given_day, digits, filled, least_width);
  SET day_key = digits;
  -- The row stays locked until the transaction ends, and a rollback takes the number back.
  INSERT INTO firn_series_last VALUES (series_key, day_key, scope_key, 1)
    ON DUPLICATE KEY UPDATE last_number = last_number + 1;
  SELECT last_number INTO drawn FROM firn_series_last
  WHERE series = series_key AND date_key = day_key AND scope = scope_key FOR UPDATE;
  -- The scope comes last, so that it stays text.
  RETURN REPLACE(REPLACE(filled, '{N}', LPAD(drawn, GREATEST(least_width, LENGTH(drawn)), '0')), '{SCOPE}',
    given_scope);
END;
//
CREATE FUNCTION IF NOT EXISTS firn_number(given_series {{template "utf8"}}, given_scope {{template "utf8"}})
RETURNS VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT DETERMINISTIC READS SQL DATA SQL SECURITY DEFINER
RETURN firn_number_on(given_series, given_scope, NULL);
//
CREATE PROCEDURE IF NOT EXISTS firn_create_series(given_series {{template "utf8"}}, given_format {{template "utf8"}},
  given_zone VARCHAR(255), fiscal_month INT) SQL SECURITY INVOKER
BEGIN
  {{template "series key"}}
  DECLARE rest {{template "utf8"}} DEFAULT given_format;
  DECLARE part, field, fields, parsed {{template "utf8"}} DEFAULT '';
  DECLARE least_width INT DEFAULT 1;
  IF (given_series REGEXP '^[A-Za-z0-9_-]{1,63}$' AND given_series NOT REGEXP '[[:space:]]') IS NOT TRUE THEN
    CALL firn_refuse('a series is named with 1 to 63 letters, digits, underscores and hyphens');
  END IF;
  CALL firn_check_text('a format', given_format, {{maxPattern}});
  SET given_zone = COALESCE(NULLIF(given_zone, ''), 'UTC'), fiscal_month = COALESCE(fiscal_month, 0);
  WHILE LENGTH(rest) > 0 DO
    SET part = REGEXP_SUBSTR(rest, '[{][^}]*[}]|[^{}]+|.');
    SET rest = SUBSTRING(rest, CHAR_LENGTH(part) + 1), field = UPPER(part);
    IF part IN ('{', '}') THEN
      CALL firn_refuse('the format has a brace without its partner');
    ELSEIF LEFT(part, 1) <> '{' THEN
      SET field = part;
    ELSEIF field REGEXP '^[{]N:0*([1-9]|1[0-9])[}]$' THEN
      SET least_width = REGEXP_SUBSTR(field, '[0-9]+'), field = '{N}';
    ELSEIF LEFT(field, 3) = '{N:' THEN
      CALL firn_refuse('a number is padded to a width from 1 to 19');
    ELSEIF field IN ({{template "date fields"}}) THEN
      SET fields = CONCAT(fields, field);
    ELSEIF field NOT IN ('{N}', '{SCOPE}') THEN
      CALL firn_refuse(CONCAT('the format has the unknown field ', part));
    END IF;
    SET parsed = CONCAT(parsed, field);
  END WHILE;

  IF parsed NOT REGEXP '[{]N[}]' OR parsed REGEXP '[{]N[}].*[{]N[}]' THEN
    CALL firn_refuse('a format must have {N} exactly once');
  ELSEIF parsed REGEXP '[{]SCOPE[}].*[{]SCOPE[}]' THEN
    CALL firn_refuse('a format may have {scope} only once');
  ELSEIF parsed REGEXP {{template "alike"}} THEN
    CALL firn_refuse({{template "alike reason"}});
  ELSEIF LOCATE('{FY', parsed) > 0 AND fiscal_month NOT BETWEEN 1 AND 12 THEN
    CALL firn_refuse('a fiscal year needs the month in which it starts, from 1 to 12');
  ELSEIF LOCATE('{FY', parsed) = 0 AND fiscal_month <> 0 THEN
    CALL firn_refuse('without {FY} or {FYEND}, the start of a fiscal year would have no effect');
  ELSEIF given_zone = 'SYSTEM' OR given_zone <> 'UTC' AND CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', given_zone) IS NULL THEN
    CALL firn_refuse('the time zone is not known here. Use an IANA name, and load the time zone tables of the server');
  END IF;

  INSERT INTO firn_series VALUES (series_key, given_format, given_zone, fiscal_month, parsed, least_width, fields)
  ON DUPLICATE KEY UPDATE name = name;
  IF NOT EXISTS (SELECT 1 FROM firn_series WHERE name = series_key
    AND template = parsed AND width = least_width AND zone = given_zone AND fiscal_start = fiscal_month) THEN
    CALL firn_refuse('the series exists with another format, zone or fiscal year');
  END IF;
  CALL firn_grant_series(given_series, {{template "caller"}});
END;
//
-- Makes one date and scope go on after an old system's last number. It never goes back.
CREATE PROCEDURE IF NOT EXISTS firn_continue_series(given_series {{template "utf8"}}, given_last BIGINT,
  given_scope {{template "utf8"}}, given_day DATE) SQL SECURITY INVOKER
BEGIN
  {{template "series key"}}
  DECLARE digits, filled {{template "utf8"}};
  DECLARE least_width INT;
  CALL firn_check_series(series_key);
  IF (given_last >= 0) IS NOT TRUE THEN
    CALL firn_refuse('the last number must be 0 or more');
  END IF;
  SET given_scope = COALESCE(given_scope, '');
  CALL firn_date_series(series_key, given_scope, given_day, digits, filled, least_width);
  INSERT INTO firn_series_last VALUES (series_key, digits, given_scope, given_last)
  ON DUPLICATE KEY UPDATE last_number = GREATEST(last_number, given_last);
END;
//
CREATE PROCEDURE IF NOT EXISTS firn_grant_series(given_series {{template "utf8"}}, grantee VARBINARY(512))
SQL SECURITY INVOKER
BEGIN
  {{template "series key"}}
  CALL firn_check_series(series_key);
  REPLACE INTO firn_series_users VALUES (series_key, grantee);
END;
//
CREATE PROCEDURE IF NOT EXISTS firn_revoke_series(given_series {{template "utf8"}}, grantee VARBINARY(512))
SQL SECURITY INVOKER
BEGIN
  {{template "series key"}}
  CALL firn_check_series(series_key);
  DELETE FROM firn_series_users WHERE series = series_key AND user_name = grantee;
END;
//
DELIMITER ;
{{end}}

{{define "utf8"}}TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin{{end}}

{{define "series key"}}DECLARE series_key BLOB DEFAULT LOWER(given_series);{{end}}

{{- /* The name that the client logged in with, without its host. */}}
{{define "caller"}}LEFT(USER(), CHAR_LENGTH(USER()) - CHAR_LENGTH(SUBSTRING_INDEX(USER(), '@', -1)) - 1){{end}}
