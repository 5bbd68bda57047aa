{{- /* firn.next(). The package's comment says why it repeats nothing. */ -}}

{{define "issuer"}}
    IF to_regclass('{{.Pool}}') IS NULL THEN
      CREATE SEQUENCE {{.Pool}};
    END IF;
{{- range .Terms}}
{{template "term" .}}
{{- end}}

    -- One expression, since each takes a snapshot. A CASE fixes the order of the reads and the draw.
    CREATE OR REPLACE FUNCTION firn.next() RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN
      RETURN coalesce(
{{- range .Terms}}
{{- if .Ends}}
        CASE WHEN {{template "now"}} < {{.Until}} + 1 THEN coalesce({{template "draw" .}},
          firn.advance_{{.ID}}(false)) END,
{{- else}}{{template "draw" .}},
        firn.advance_{{.ID}}(true)
{{- end}}
{{- end}});
    END $$;
    GRANT EXECUTE ON FUNCTION firn.next, firn.location, firn.run TO PUBLIC;
{{- end}}

{{define "term"}}
    -- The workers {{.Workers}} of {{.Layout}}.
    IF to_regclass('firn.ids_{{.ID}}') IS NULL THEN
      -- The last ID that was drawn, so that lastval() is right.
      CREATE SEQUENCE firn.ids_{{.ID}} INCREMENT {{.Step}} MINVALUE 0;
      -- The lowest ID of the last tick that was opened.
      CREATE SEQUENCE firn.tick_{{.ID}} MINVALUE 0;
      -- The same, XOR the run that opened it. To any other run it reads as a tick that no draw is in.
      CREATE SEQUENCE firn.open_{{.ID}} MINVALUE -9223372036854775808;
      -- The Unix millisecond from which that tick is too old to use.
      CREATE SEQUENCE firn.stale_{{.ID}} MINVALUE 0;
      -- The last Unix millisecond that may be issued. Unlike a row, it is fresh in every snapshot.
      CREATE SEQUENCE firn.stop_{{.ID}} MINVALUE 0;
    END IF;
    GRANT USAGE ON SEQUENCE firn.ids_{{.ID}} TO PUBLIC;
    GRANT SELECT ON SEQUENCE firn.open_{{.ID}}, firn.stale_{{.ID}}, firn.stop_{{.ID}} TO PUBLIC;

    -- Returns an ID once a tick is open. At the stop it returns NULL, or fails if no term follows.
    CREATE OR REPLACE FUNCTION firn.advance_{{.ID}}(final boolean) RETURNS bigint LANGUAGE plpgsql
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
          IF pg_try_advisory_xact_lock({{tickLock}}) THEN
            tick := pg_sequence_last_value('firn.tick_{{.ID}}');
            id := nextval('firn.ids_{{.ID}}');
            age := {{template "now"}} - pg_sequence_last_value('firn.stale_{{.ID}}');
            IF tick = {{template "open tick" .}} THEN
              IF age < 0 AND id & {{.NotSequence}} = tick THEN
                RAISE SQLSTATE 'FN000'; -- Another caller has opened one meanwhile.
              END IF;
            ELSIF {{.AtHome}} THEN
              -- This is a new run, or the tick was closed.
              tick := (tick & ~{{.WorkerField}}::bigint)
                | (({{.Workers.First}} + firn.slot('{{.Pool}}', {{.Slots}}))::bigint << {{.WorkerShift}});
              age := NULL;
            ELSE
              RAISE 'firn: this database was copied, restored or upgraded, and has no workers of its own'
                USING ERRCODE = '55000', HINT = {{template "advice"}};
            END IF;

            next_tick := {{template "clock tick" .}};
            IF next_tick <= tick >> {{.TimeShift}} THEN
              -- A tick that is used up costs its length, so the IDs never gain on the clock.
              PERFORM pg_sleep(least({{template "tick end" .}} - {{template "now"}}, {{.Tick}}) / 1000.0)
              WHERE {{template "tick end" .}} <= pg_sequence_last_value('firn.stop_{{.ID}}');
              next_tick := greatest((tick >> {{.TimeShift}}) + 1, {{template "clock tick" .}});
            END IF;
            IF {{template "next end" .}} - 1 <= pg_sequence_last_value('firn.stop_{{.ID}}') THEN
              tick := setval('firn.tick_{{.ID}}', (next_tick << {{.TimeShift}}) | (tick & {{.WorkerField}}));
              -- A quiet tick starts at a scattered count, so that IDs spread evenly over shards.
              id := setval('firn.ids_{{.ID}}',
                tick | ((hashint8(next_tick) & {{.Scatter}})::bigint << {{.SequenceShift}}));
              tick := setval('firn.open_{{.ID}}', tick # firn.run());
              -- While calls follow closely on each other, a tick serves a little longer.
              tick := setval('firn.stale_{{.ID}}', {{template "next end" .}} + CASE WHEN age < 1 THEN 5 ELSE 0 END);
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
        tick := {{template "open tick" .}};
        id := nextval('firn.ids_{{.ID}}');
        IF id & {{.NotSequence}} = tick AND {{template "now"}} < {{template "tick end" .}} + 9 THEN
          RETURN id;
        END IF;
        -- Callers that queued for the lock would hand it on one by one, each waiting for a processor.
        pause := least(coalesce(2 * pause, 0.001), 0.016);
        PERFORM pg_sleep(pause);
      END LOOP;
    END $$;
    GRANT EXECUTE ON FUNCTION firn.advance_{{.ID}} TO PUBLIC;

    -- Keeps later ticks above one tick and up to a time, and returns the last
    -- millisecond that may have been issued by then. Unless it is to extend the
    -- term, it only ever brings the stop forward.
    CREATE OR REPLACE FUNCTION firn.confine_{{.ID}}(above bigint, stop bigint, extend boolean) RETURNS bigint
    LANGUAGE plpgsql AS $$
    DECLARE
      tick bigint;
    BEGIN
      PERFORM pg_advisory_xact_lock({{tickLock}});
      tick := greatest(pg_sequence_last_value('firn.tick_{{.ID}}'), above << {{.TimeShift}});
      PERFORM setval('firn.open_{{.ID}}', ~firn.run());
      PERFORM setval('firn.tick_{{.ID}}', tick);
      IF extend THEN
        -- The run draws now, so that a clone that is made before the first insert draws another.
        PERFORM firn.slot('{{.Pool}}', {{.Slots}});
      ELSE
        stop := least(stop, pg_sequence_last_value('firn.stop_{{.ID}}'));
      END IF;
      PERFORM setval('firn.stop_{{.ID}}', stop);
      RAISE SQLSTATE 'FN000';
    EXCEPTION WHEN SQLSTATE 'FN000' THEN
      RETURN greatest({{template "tick end" .}} - 1, stop);
    END $$;
    REVOKE ALL ON FUNCTION firn.confine_{{.ID}} FROM PUBLIC;
    PERFORM firn.confine_{{.ID}}({{.AboveTick}}, {{.Until}}, true);
{{- end}}

{{define "draw"}}
        CASE WHEN clock_timestamp() < to_timestamp(pg_sequence_last_value('firn.stale_{{.ID}}') / 1000::float8) THEN
          CASE {{template "open tick" .}}
            WHEN nextval('firn.ids_{{.ID}}') & {{.NotSequence}} THEN lastval() END
        END
{{- end}}

{{define "open tick"}}pg_sequence_last_value('firn.open_{{.ID}}') # firn.run(){{end}}

{{define "now"}}date_part('epoch', clock_timestamp()) * 1000{{end}}

{{- /* Each transaction sets up every operator anew, so those that do nothing are left out. */}}
{{define "tick end"}}(tick >> {{.TimeShift}}){{template "to end" .}}{{end}}
{{define "next end"}}next_tick{{template "to end" .}}{{end}}
{{define "to end"}}{{if ne .Tick 1}} * {{.Tick}}{{end}} + ({{.Epoch}}::bigint + {{.Tick}}){{end}}
{{define "clock tick"}}floor(({{template "now"}} - {{.Epoch}}){{if ne .Tick 1}} / {{.Tick}}{{end}})::bigint{{end}}
