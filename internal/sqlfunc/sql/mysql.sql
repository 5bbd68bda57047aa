{{- /* A statement ends with a semicolon at the end of a line, or with its DELIMITER on a line of its own. */ -}}

{{define "mysql migration" -}}
-- Firn's functions for the layout {{.Layout}}. Times are in UTC.
-- This needs MySQL 8.0.29 or MariaDB. It is the same for every environment, and safe to run again.
{{template "mysql schema"}}
{{with index .Eras 0 -}}
-- An install knows the namespace's own layouts, and this script only one.
REPLACE INTO firn_eras SELECT {{.Above}}, '', 0, {{template "era" .}}
FROM (SELECT count(*) AS installed FROM firn_eras WHERE namespace <> '') AS eras WHERE installed = 0;
{{- end}}
{{end}}

{{define "mysql eras"}}
DELETE FROM firn_eras WHERE namespace = '';

INSERT INTO firn_eras VALUES
{{- range $i, $e := .Eras}}{{if $i}},{{end}}
  ({{.Above}}, {{text $.Identity}}, {{$.Revision}}, {{template "era" .}})
{{- end}}
ON DUPLICATE KEY UPDATE
{{- range $column := eraColumns}}
  {{$column}} = IF(revision <= {{$.Revision}}, VALUES({{$column}}), {{$column}}),
{{- end}}
  revision = GREATEST(revision, {{.Revision}});
{{end}}

{{define "era" -}}
{{.Until}}, {{.Epoch}}, {{.Tick}}, {{.TimeShift}}, {{.WorkerShift}}, {{.WorkerMask}}, {{.SequenceShift}},
  {{.SequenceMask}}
{{- end}}

{{define "mysql schema"}}
CREATE TABLE IF NOT EXISTS firn_eras (
  above BIGINT PRIMARY KEY, namespace VARCHAR(64) NOT NULL, revision BIGINT NOT NULL,
  until_ms BIGINT NOT NULL, epoch_ms BIGINT NOT NULL, tick_ms BIGINT NOT NULL, time_shift INT NOT NULL,
  worker_shift INT NOT NULL, worker_mask INT NOT NULL, sequence_shift INT NOT NULL, sequence_mask INT NOT NULL
);

-- The name under which the namespace lists this database among its readers.
CREATE TABLE IF NOT EXISTS firn_reader (one TINYINT PRIMARY KEY, name VARCHAR(253) NOT NULL);

CREATE FUNCTION IF NOT EXISTS firn_time(id BIGINT) RETURNS DATETIME(3) DETERMINISTIC READS SQL DATA
RETURN (SELECT TIMESTAMPADD(MICROSECOND, (CAST(id >> time_shift AS SIGNED) * tick_ms + epoch_ms) * 1000,
  TIMESTAMP '1970-01-01 00:00:00')
  FROM firn_eras WHERE id > above ORDER BY above DESC LIMIT 1);

CREATE FUNCTION IF NOT EXISTS firn_worker(id BIGINT) RETURNS INT DETERMINISTIC READS SQL DATA
RETURN (SELECT (id >> worker_shift) & worker_mask FROM firn_eras WHERE id > above ORDER BY above DESC LIMIT 1);

CREATE FUNCTION IF NOT EXISTS firn_sequence(id BIGINT) RETURNS INT DETERMINISTIC READS SQL DATA
RETURN (SELECT (id >> sequence_shift) & sequence_mask FROM firn_eras WHERE id > above ORDER BY above DESC LIMIT 1);

CREATE FUNCTION IF NOT EXISTS firn_lowest(t DATETIME(6)) RETURNS BIGINT DETERMINISTIC READS SQL DATA
RETURN IF(t IS NULL, NULL, COALESCE((SELECT GREATEST(above + 1,
    CAST((GREATEST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', t) - epoch_ms * 1000, 0)
      DIV (tick_ms * 1000)) << time_shift AS SIGNED))
  FROM firn_eras WHERE TIMESTAMPDIFF(MICROSECOND, '1970-01-01', t) < (until_ms + 1) * 1000 ORDER BY above LIMIT 1),
    9223372036854775807));
{{template "mysql series"}}
{{end}}
