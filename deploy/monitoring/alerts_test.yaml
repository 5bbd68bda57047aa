# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a set-back fires for an hour
    interval: 1m
    input_series:
      - { series: 'firn_store_set_backs_total{job="firn",instance="a"}', values: "0x70 1x70" }
    alert_rule_test:
      - { alertname: FirnStoreSetBack, eval_time: 70m }
      - alertname: FirnStoreSetBack
        eval_time: 72m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a }
            exp_annotations: { summary: "The store of a lost acknowledged writes, so IDs can repeat." }
      - { alertname: FirnStoreSetBack, eval_time: 135m }

  - name: a set-back before the first scrape fires too
    interval: 1m
    input_series:
      - { series: 'firn_store_set_backs_total{job="firn",instance="a"}', values: "1x5" }
    alert_rule_test:
      - alertname: FirnStoreSetBack
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a }
            exp_annotations: { summary: "The store of a lost acknowledged writes, so IDs can repeat." }

  - name: a server of another namespace joins
    interval: 1m
    input_series:
      - { series: 'firn_info{job="firn",instance="a",identity="x"}', values: "1x5" }
      - { series: 'firn_info{job="firn",instance="b",identity="x"}', values: "1x5" }
      - { series: 'firn_info{job="firn",instance="c",identity="y"}', values: "_ _ _ 1 1" }
    alert_rule_test:
      - { alertname: FirnIdentitiesDiffer, eval_time: 2m }
      - alertname: FirnIdentitiesDiffer
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn }
            exp_annotations: { summary: "The generators of firn do not share one namespace, so their IDs can collide." }

  - name: an outage nears the fence, passes it and ends
    interval: 1m
    input_series:
      - { series: 'firn_fence_remaining_seconds{job="firn",instance="a"}', values: "17 9 0 0 0 26" }
      - { series: 'firn_ttl_seconds{job="firn",instance="a"}', values: "30x5" }
      - { series: 'firn_ready{job="firn",instance="a"}', values: "1 1 0 0 0 1" }
      - { series: 'firn_stopped{job="firn",instance="a",cause="fenced"}', values: "0 0 1 1 1 0" }
    alert_rule_test:
      - { alertname: FirnFenceNear, eval_time: 0m }
      - alertname: FirnFenceNear
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a }
            exp_annotations: { summary: "a stops in 9s unless it reaches the store." }
      - { alertname: FirnFenced, eval_time: 1m }
      - { alertname: FirnFenceNear, eval_time: 2m }
      - alertname: FirnFenced
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, cause: fenced }
            exp_annotations: { summary: "a has no lease that it can trust, and issues no IDs." }
      - { alertname: FirnCannotIssue, eval_time: 4m }
      - { alertname: FirnFenced, eval_time: 5m }

  - name: a slow start is no alert, a lasting stop is
    interval: 1m
    input_series:
      - { series: 'firn_stopped{job="firn",instance="a",cause="other"}', values: "1 0 0 0" }
      - { series: 'firn_stopped{job="firn",instance="a",cause="no_worker"}', values: "0 1 1 1" }
    alert_rule_test:
      - { alertname: FirnCannotIssue, eval_time: 1m }
      - alertname: FirnCannotIssue
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, cause: no_worker }
            exp_annotations: { summary: "a issues no IDs: no_worker." }

  - name: one failed renewal is no alert, a run of them is
    interval: 1m
    input_series:
      - { series: 'firn_renewal_failures_total{job="firn",instance="a"}', values: "0 1x10 2+5x10" }
    alert_rule_test:
      - { alertname: FirnRenewalsFailing, eval_time: 2m }
      - { alertname: FirnRenewalsFailing, eval_time: 5m }
      - alertname: FirnRenewalsFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "a keeps failing to renew its lease." }

  - name: a step back fires, and goes on while the generator borrows
    interval: 1m
    input_series:
      - { series: 'firn_clock_steps_total{job="firn",instance="a",direction="back"}', values: "0 0 0 1x40" }
      - { series: 'firn_clock_steps_total{job="firn",instance="a",direction="forward"}', values: "0 1x40" }
      - { series: 'firn_clock_borrowing{job="firn",instance="a"}', values: "0 0 0 1x25 0x15" }
    alert_rule_test:
      - { alertname: FirnClockSteppedBack, eval_time: 2m }
      - alertname: FirnClockSteppedBack
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a, direction: back }
            exp_annotations: { summary: "The clock of a stepped back." }
      - alertname: FirnClockSteppedBack
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "The clock of a stepped back." }
      - { alertname: FirnClockSteppedBack, eval_time: 35m }

  - name: workers run out, which a static worker does not count as
    interval: 1m
    input_series:
      - { series: 'firn_workers_held{job="firn",instance="a"}', values: "800x14 900x15" }
      - { series: 'firn_workers_allowed{job="firn",instance="a"}', values: "1000x30" }
      - { series: 'firn_workers_held{job="firn",instance="static"}', values: "1x30" }
      - { series: 'firn_workers_allowed{job="firn",instance="static"}', values: "1x30" }
    alert_rule_test:
      - { alertname: FirnWorkersRunningOut, eval_time: 14m }
      - alertname: FirnWorkersRunningOut
        eval_time: 26m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn }
            exp_annotations: { summary: "90% of the workers allowed to firn are held." }

  - name: half of the capacity is no alert, most of it is
    interval: 1m
    input_series:
      - { series: 'firn_ids_total{job="firn",instance="a"}', values: "0+30000x14 474000+54000x15" }
      - { series: 'firn_capacity_ids_per_second{job="firn",instance="a"}', values: "1000x30" }
    alert_rule_test:
      - { alertname: FirnSequenceSaturated, eval_time: 14m }
      - alertname: FirnSequenceSaturated
        eval_time: 28m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "a issues 90% of the IDs that its lanes can make." }

  - name: the layout enters its last year
    interval: 1m
    input_series:
      - { series: 'firn_layout_remaining_seconds{job="firn",instance="a"}', values: "31536060 31449600" }
    alert_rule_test:
      - { alertname: FirnLayoutEnding, eval_time: 0m }
      - alertname: FirnLayoutEnding
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn }
            exp_annotations: { summary: "The layout of firn ends in 364d 0h 0m 0s." }

  - name: a file stays broken
    interval: 1m
    input_series:
      - { series: 'firn_server_reload_failing{job="firn",instance="a"}', values: "0 1x10" }
    alert_rule_test:
      - { alertname: FirnReloadFailing, eval_time: 3m }
      - alertname: FirnReloadFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "a finds a fault in a TLS, token, callers or key file." }

  - name: a break with no witness fires once for the job
    interval: 1m
    input_series:
      - { series: 'firn_breaks_total{job="firn",instance="a"}', values: "0x70 1x70" }
      - { series: 'firn_breaks_total{job="firn",instance="b"}', values: "0x70 1x70" }
      - { series: 'firn_info{job="firn",instance="a"}', values: "1x140" }
      - { series: 'firn_witness_in_use{job="firn",instance="a"}', values: "0x140" }
    alert_rule_test:
      - { alertname: FirnBreak, eval_time: 70m }
      - alertname: FirnBreak
        eval_time: 72m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn }
            exp_annotations: { summary: "The store of firn was restored, failed over or found behind, and no witness covers that." }
      - { alertname: FirnWitnessedLoss, eval_time: 72m }
      - { alertname: FirnBreak, eval_time: 135m }

  - name: a witness turns a set-back into a warning
    interval: 1m
    input_series:
      - { series: 'firn_store_set_backs_total{job="firn",instance="a"}', values: "0 0 1x5" }
      - { series: 'firn_breaks_total{job="firn",instance="a"}', values: "0x7" }
      - { series: 'firn_info{job="firn",instance="a"}', values: "1x7" }
      - { series: 'firn_witness_in_use{job="firn",instance="a"}', values: "1x7" }
    alert_rule_test:
      - { alertname: FirnWitnessedLoss, eval_time: 1m }
      - alertname: FirnWitnessedLoss
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn }
            exp_annotations: { summary: "A store of firn may have lost writes. No ID repeats if the other kept its own." }
      - { alertname: FirnStoreSetBack, eval_time: 3m }
      - { alertname: FirnBreak, eval_time: 3m }

  - name: a break fires even with a witness, and awaits its recovery
    interval: 1m
    input_series:
      - { series: 'firn_info{job="firn",instance="a"}', values: "1x10" }
      - { series: 'firn_witness_in_use{job="firn",instance="a"}', values: "1x10" }
      - { series: 'firn_breaks_total{job="firn",instance="a"}', values: "1x10" }
      - series: 'firn_server_namespace_finding{job="firn",instance="a",firn_namespace="pay",finding="awaits_recovery"}'
        values: "1x5 0x5"
    alert_rule_test:
      - alertname: FirnBreak
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn }
            exp_annotations: { summary: "The store of firn was restored, failed over or found behind, and no witness covers that." }
      - alertname: FirnAwaitsRecovery
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, firn_namespace: pay }
            exp_annotations: { summary: "The namespace pay may have lost writes, and waits for firn recover." }
      - { alertname: FirnAwaitsRecovery, eval_time: 8m }

  - name: a witness stays unused, and a server finds its twin
    interval: 1m
    input_series:
      - series: 'firn_server_namespace_finding{job="firn",instance="a",firn_namespace="pay",finding="witness_unused"}'
        values: "1x40"
      - { series: 'firn_server_clones_total{job="firn",instance="a"}', values: "0x25 1x15" }
    alert_rule_test:
      - { alertname: FirnWitnessUnused, eval_time: 20m }
      - { alertname: FirnCloned, eval_time: 20m }
      - alertname: FirnWitnessUnused
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, firn_namespace: pay }
            exp_annotations: { summary: "Servers of pay were given a witness that protects nothing." }
      - alertname: FirnCloned
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a }
            exp_annotations: { summary: "A second copy of a has been running, and may have issued the same IDs." }

  - name: programs with two namespaces agree, until one mistypes a name
    interval: 1m
    input_series:
      - { series: 'firn_info{job="firn",instance="a",firn_namespace="orders",identity="x"}', values: "1x5" }
      - { series: 'firn_info{job="firn",instance="a",firn_namespace="users",identity="y"}', values: "1x5" }
      - { series: 'firn_info{job="firn",instance="b",firn_namespace="orders",identity="x"}', values: "1x5" }
      - { series: 'firn_info{job="firn",instance="b",firn_namespace="user",identity="z"}', values: "_ _ _ 1 1" }
    alert_rule_test:
      - { alertname: FirnIdentitiesDiffer, eval_time: 2m }
      - alertname: FirnIdentitiesDiffer
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn }
            exp_annotations: { summary: "The generators of firn do not share one namespace, so their IDs can collide." }

  - name: one of a server's namespaces stops, and then all do
    interval: 1m
    input_series:
      - { series: 'firn_ready{job="firn",instance="a"}', values: "1x4 0x3" }
      - { series: 'firn_server_namespace_ready{job="firn",instance="a",firn_namespace="own"}', values: "1x4 0x3" }
      - { series: 'firn_server_namespace_ready{job="firn",instance="a",firn_namespace="users"}', values: "1 0x7" }
    alert_rule_test:
      - { alertname: FirnNamespaceNotReady, eval_time: 1m }
      - alertname: FirnNamespaceNotReady
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, firn_namespace: users }
            exp_annotations: { summary: "a issues no IDs in the namespace users." }
      - { alertname: FirnNamespaceNotReady, eval_time: 7m }

  - name: a coast warns, and pages only when its reserve is low
    interval: 1m
    input_series:
      - { series: 'firn_coasting{job="firn",instance="a"}', values: "0 1x8 0" }
      - { series: 'firn_coast_remaining_seconds{job="firn",instance="a"}', values: "0 50000x6 1800 1740 0" }
      - { series: 'firn_fence_remaining_seconds{job="firn",instance="a"}', values: "86400-60x10" }
      - { series: 'firn_ttl_seconds{job="firn",instance="a"}', values: "30x10" }
      - { series: 'firn_ready{job="firn",instance="a"}', values: "1x10" }
      - { series: 'firn_renewal_failures_total{job="firn",instance="a"}', values: "0+20x9 180" }
      - { series: 'firn_stopped{job="firn",instance="new",cause="other"}', values: "1x12" }
      - { series: 'firn_counters_ready{job="firn",instance="new",counter="orders"}', values: "0x12" }
    alert_rule_test:
      - { alertname: FirnCoasting, eval_time: 0m }
      - { alertname: FirnCoastReserveLow, eval_time: 0m }
      - alertname: FirnCoasting
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "a cannot renew its lease and coasts, so the time in its IDs lags." }
      - { alertname: FirnCoastReserveLow, eval_time: 7m }
      - { alertname: FirnFenceNear, eval_time: 7m }
      - { alertname: FirnRenewalsFailing, eval_time: 7m }
      - { alertname: FirnCannotIssue, eval_time: 7m }
      - { alertname: FirnCounterNotReady, eval_time: 7m }
      - alertname: FirnCoastReserveLow
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a }
            exp_annotations: { summary: "a can coast for only 30m 0s more." }
      - { alertname: FirnCoasting, eval_time: 10m }
      - { alertname: FirnCoastReserveLow, eval_time: 10m }
      - alertname: FirnCannotIssue
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: new, cause: other }
            exp_annotations: { summary: "new issues no IDs: other." }

  - name: a server's busiest namespace runs low first
    interval: 1m
    input_series:
      - { series: 'firn_coasting{job="firn",instance="a"}', values: "0 1" }
      - { series: 'firn_coast_remaining_seconds{job="firn",instance="a"}', values: "0 50000" }
      - { series: 'firn_server_namespace_coasting{job="firn",instance="a",firn_namespace="own"}', values: "0 1" }
      - { series: 'firn_server_namespace_coast_remaining_seconds{job="firn",instance="a",firn_namespace="own"}', values: "0 50000" }
      - { series: 'firn_server_namespace_coasting{job="firn",instance="a",firn_namespace="users"}', values: "1 1" }
      - { series: 'firn_server_namespace_coast_remaining_seconds{job="firn",instance="a",firn_namespace="users"}', values: "4000 600" }
    alert_rule_test:
      - alertname: FirnCoasting
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, instance: a }
            exp_annotations: { summary: "a cannot renew its lease and coasts, so the time in its IDs lags." }
      - { alertname: FirnCoastReserveLow, eval_time: 0m }
      - alertname: FirnCoastReserveLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, firn_namespace: users }
            exp_annotations: { summary: "a can coast for only 10m 0s more." }

  - name: a counter runs out in an outage, while one failure of a busy one is no alert
    interval: 1m
    input_series:
      - { series: 'firn_counters_remaining_seconds{job="firn",instance="a",counter="orders"}', values: "1200 1140 1080 1020 960 900 840 0 0" }
      - { series: 'firn_counters_ready{job="firn",instance="a",counter="orders"}', values: "1x6 0 0" }
      - { series: 'firn_counters_lease_failures_total{job="firn",instance="a",counter="orders"}', values: "0+10x8" }
      - { series: 'firn_counters_leases_total{job="firn",instance="a",counter="orders"}', values: "5x8" }
      - { series: 'firn_counters_remaining_seconds{job="firn",instance="a",counter="busy"}', values: "60x8" }
      - { series: 'firn_counters_ready{job="firn",instance="a",counter="busy"}', values: "1x8" }
      - { series: 'firn_counters_lease_failures_total{job="firn",instance="a",counter="busy"}', values: "0x4 1x3" }
      - { series: 'firn_counters_leases_total{job="firn",instance="a",counter="busy"}', values: "0+1x8" }
    alert_rule_test:
      - { alertname: FirnCounterReserveLow, eval_time: 5m }
      - alertname: FirnCounterReserveLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, counter: orders }
            exp_annotations: { summary: "The counter orders on a gets no block, and runs out in 14m 0s." }
      - { alertname: FirnCounterNotReady, eval_time: 6m }
      - { alertname: FirnCounterReserveLow, eval_time: 8m }
      - alertname: FirnCounterNotReady
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn, instance: a, counter: orders }
            exp_annotations: { summary: "The counter orders on a has no numbers, and cannot lease any." }

  - name: lanes that are given back after a burst were not saturated
    interval: 1m
    input_series:
      - { series: 'firn_ids_total{job="firn",instance="a"}', values: "0+480000x10 4836000+36000x10" }
      - { series: 'firn_capacity_ids_per_second{job="firn",instance="a"}', values: "16000x9 1000x11" }
    alert_rule_test:
      - { alertname: FirnSequenceSaturated, eval_time: 15m }

  - name: one refusal is no alert, a run of them is
    interval: 1m
    input_series:
      - { series: 'firn_server_caller_refusals_total{job="firn",instance="a",caller="checkout",code="rate_limited"}', values: "0+5x15" }
      - { series: 'firn_server_caller_refusals_total{job="firn",instance="a",caller="search",code="forbidden"}', values: "0 1x14" }
      - { series: 'firn_server_errors_total{job="firn",instance="a",code="unauthenticated"}', values: "0+5x15" }
      - { series: 'firn_server_errors_total{job="firn",instance="a",code="bad_count"}', values: "0+5x15" }
    alert_rule_test:
      - { alertname: FirnCallersRefused, eval_time: 5m }
      - alertname: FirnCallersRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn, caller: checkout, code: rate_limited }
            exp_annotations: { summary: "firn keeps refusing checkout: rate_limited." }
          - exp_labels: { severity: warning, job: firn, code: unauthenticated }
            exp_annotations: { summary: "firn keeps refusing unknown callers: unauthenticated." }

  - name: a stop time that stays is an alert, and so is a reservation that a restore left
    interval: 1m
    input_series:
      - { series: 'firn_server_database_stop_timestamp_seconds{job="firn",instance="a"}', values: "0 300 0 0 0 900x70" }
      - { series: 'firn_server_database_spare_reservations{job="firn",instance="a"}', values: "0 2x70" }
    alert_rule_test:
      - { alertname: FirnDatabaseStopTime, eval_time: 3m }
      - alertname: FirnDatabaseStopTime
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: firn }
            exp_annotations: { summary: "A database's firn.next() in firn fails after 1970-01-01 00:15:00 +0000 UTC." }
      - { alertname: FirnDatabaseReservationLeft, eval_time: 30m }
      - alertname: FirnDatabaseReservationLeft
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, job: firn }
            exp_annotations: { summary: "2 reservations in firn may be those of databases that are gone." }
