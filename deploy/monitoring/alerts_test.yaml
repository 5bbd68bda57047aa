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
            exp_annotations: { summary: "a cannot reload a TLS or token file, and keeps the old content." }
