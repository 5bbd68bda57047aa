# Prometheus alert rules for Firn. docs/operations.md has a section for each.
# They assume that one job scrapes the generators of one namespace.
groups:
  - name: firn
    rules:
      - alert: FirnStoreSetBack
        # The second half sees a set-back that came before the first scrape.
        expr: |
          increase(firn_store_set_backs_total[1h]) > 0
          or (firn_store_set_backs_total > 0 unless firn_store_set_backs_total offset 1h)
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} lost acknowledged writes, so IDs can repeat."

      - alert: FirnIdentitiesDiffer
        expr: count by (job) (count by (job, identity) (firn_info)) > 1
        labels: { severity: critical }
        annotations:
          summary: "The generators of {{ $labels.job }} do not share one namespace, so their IDs can collide."

      - alert: FirnFenced
        expr: firn_stopped{cause="fenced"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no lease that it can trust, and issues no IDs."

      - alert: FirnCannotIssue
        expr: firn_stopped{cause!~"fenced|closed"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} issues no IDs: {{ $labels.cause }}."

      - alert: FirnFenceNear
        # While renewals succeed, more than half of the TTL remains.
        expr: firn_fence_remaining_seconds < firn_ttl_seconds / 2 and firn_ready == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} stops in {{ $value | humanizeDuration }} unless it reaches the store."

      - alert: FirnRenewalsFailing
        expr: increase(firn_renewal_failures_total[2m]) > 0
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
        expr: rate(firn_ids_total[5m]) / (firn_capacity_ids_per_second > 0) > 0.7
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} issues {{ $value | humanizePercentage }} of the IDs that its lanes can make."

      - alert: FirnLayoutEnding
        expr: min by (job) (firn_layout_remaining_seconds) < 365 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The layout of {{ $labels.job }} ends in {{ $value | humanizeDuration }}."

      - alert: FirnReloadFailing
        expr: firn_server_reload_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reload a TLS or token file, and keeps the old content."
