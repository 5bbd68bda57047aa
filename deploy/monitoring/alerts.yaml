# Prometheus alert rules for Firn. docs/operations.md says what to do about each.
# They assume that the processes of one job have the same namespaces and stores.
groups:
  - name: firn
    rules:
      # Below, "unless ... offset" sees an event that came before the first scrape.
      - alert: FirnStoreSetBack
        expr: |
          (
            increase(firn_store_set_backs_total[1h]) > 0
            or (firn_store_set_backs_total > 0 unless firn_store_set_backs_total offset 1h)
          )
          unless on (job) count by (job) (firn_witness_in_use == 1) == count by (job) (firn_info)
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} lost acknowledged writes, so IDs can repeat."

      - alert: FirnBreak
        # A loss that a witness makes up for is no break.
        expr: |
          count by (job) (
            increase(firn_breaks_total[1h]) > 0
            or (firn_breaks_total > 0 unless firn_breaks_total offset 1h)
          )
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.job }} was restored, failed over or found behind, and no witness covers that."

      - alert: FirnAwaitsRecovery
        expr: max by (job, firn_namespace) (firn_server_namespace_finding{finding="awaits_recovery"}) == 1
        labels: { severity: critical }
        annotations:
          summary: "The namespace {{ $labels.firn_namespace }} may have lost writes, and waits for firn recover."

      - alert: FirnCloned
        expr: increase(firn_server_clones_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: "A second copy of {{ $labels.instance }} has been running, and may have issued the same IDs."

      - alert: FirnWitnessedLoss
        expr: |
          count by (job) (
            increase(firn_store_set_backs_total[1h]) > 0
            or (firn_store_set_backs_total > 0 unless firn_store_set_backs_total offset 1h)
          )
          and on (job) count by (job) (firn_witness_in_use == 1) == count by (job) (firn_info)
        labels: { severity: warning }
        annotations:
          summary: "A store of {{ $labels.job }} may have lost writes. No ID repeats if the other kept its own."

      - alert: FirnWitnessUnused
        # A rollout that adds or removes a store has half an hour.
        expr: max by (job, firn_namespace) (firn_server_namespace_finding{finding="witness_unused"}) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Servers of {{ $labels.firn_namespace }} were given a witness that protects nothing."

      - alert: FirnIdentitiesDiffer
        # A program may have generators in several namespaces.
        expr: |
          count by (job) (count by (job, identity) (firn_info))
          > max by (job) (count by (job, instance) (count by (job, instance, firn_namespace) (firn_info)))
        labels: { severity: critical }
        annotations:
          summary: "The generators of {{ $labels.job }} do not share one namespace, so their IDs can collide."

      - alert: FirnFenced
        expr: firn_stopped{cause="fenced"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no lease that it can trust, and issues no IDs."

      - alert: FirnCannotIssue
        # While others coast, it is no news that a new process cannot start.
        expr: |
          firn_stopped{cause!~"fenced|closed"} == 1
          unless (firn_stopped{cause="other"} and on (job) firn_coasting == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} issues no IDs: {{ $labels.cause }}."

      - alert: FirnNamespaceNotReady
        # The alerts above cover a server's own namespace.
        expr: firn_server_namespace_ready == 0 and on (job, instance) firn_ready == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} issues no IDs in the namespace {{ $labels.firn_namespace }}."

      - alert: FirnFenceNear
        # While renewals succeed, more than half of the TTL remains. With coasting, all of --max-coast does.
        expr: firn_fence_remaining_seconds < firn_ttl_seconds / 2 and firn_ready == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} stops in {{ $value | humanizeDuration }} unless it reaches the store."

      - alert: FirnCoasting
        expr: max by (job, instance) (firn_coasting or firn_server_namespace_coasting) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot renew its lease and coasts, so the time in its IDs lags."

      - alert: FirnCoastReserveLow
        # Each of a server's namespaces has a reserve of its own.
        expr: |
          (firn_server_namespace_coast_remaining_seconds < 3600 and firn_server_namespace_coasting == 1)
          or on (job, instance) (firn_coast_remaining_seconds < 3600 and firn_coasting == 1)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can coast for only {{ $value | humanizeDuration }} more."

      - alert: FirnCounterReserveLow
        # A healthy counter with no reserve holds only a minute's numbers, and a strict one none.
        expr: |
          firn_counters_remaining_seconds < 900 and firn_counters_ready == 1
          and increase(firn_counters_lease_failures_total[2m]) > 0
          unless increase(firn_counters_leases_total[2m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The counter {{ $labels.counter }} on {{ $labels.instance }} gets no block, and runs out in {{ $value | humanizeDuration }}."

      - alert: FirnCounterNotReady
        # A process that cannot start is FirnCannotIssue's.
        expr: firn_counters_ready == 0 unless on (job, instance) firn_stopped{cause="other"} == 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "The counter {{ $labels.counter }} on {{ $labels.instance }} has no numbers, and cannot lease any."

      - alert: FirnRenewalsFailing
        expr: increase(firn_renewal_failures_total[2m]) > 0 unless firn_coasting == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps failing to renew its lease."

      - alert: FirnClockSteppedBack
        expr: |
          increase(firn_clock_steps_total{direction="back"}[15m]) > 0
          or ignoring (direction) firn_clock_borrowing == 1
        labels: { severity: warning }
        annotations:
          summary: "The clock of {{ $labels.instance }} stepped back."

      - alert: FirnWorkersRunningOut
        expr: max by (job) (firn_workers_held / (firn_workers_allowed > 1)) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the workers allowed to {{ $labels.job }} are held."

      - alert: FirnSequenceSaturated
        # With --max-lanes, the capacity changes within those five minutes.
        expr: rate(firn_ids_total[5m]) / (avg_over_time(firn_capacity_ids_per_second[5m]) > 0) > 0.7
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} issues {{ $value | humanizePercentage }} of the IDs that its lanes can make."

      - alert: FirnLayoutEnding
        expr: min by (job) (firn_layout_remaining_seconds) < 365 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The layout of {{ $labels.job }} ends in {{ $value | humanizeDuration }}."

      - alert: FirnDatabaseStopTime
        # A change of layout takes its stop away within seconds, but the store is read only each minute.
        expr: max by (job) (firn_server_database_stop_timestamp_seconds) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A database's firn.next() in {{ $labels.job }} fails after {{ $value | humanizeTimestamp }}."

      - alert: FirnDatabaseReservationLeft
        expr: max by (job) (firn_server_database_spare_reservations) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} reservations in {{ $labels.job }} may be those of databases that are gone."

      - alert: FirnCallersRefused
        # A wrong token has no caller's name.
        expr: |
          sum by (job, caller, code) (rate(firn_server_caller_refusals_total[5m])) > 0
          or sum by (job, code) (rate(firn_server_errors_total{code="unauthenticated"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.job }} keeps refusing {{ or $labels.caller "unknown callers" }}: {{ $labels.code }}.'

      - alert: FirnReloadFailing
        expr: firn_server_reload_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} finds a fault in a TLS, token, callers or key file."
