# For promtool test rules: each rule stays quiet in a case that resembles its fault, and fires on the fault.
rule_files: [prometheus-rules.yaml]
evaluation_interval: 1m

tests:
  - name: a standby is not an outage, but the loss of every process is
    interval: 1m
    input_series:
      - series: up{job="weir",instance="a"}
        values: 1x20 0x20
      - series: up{job="weir",instance="b"}
        values: 0x41
    alert_rule_test:
      - { alertname: WeirDown, eval_time: 20m, exp_alerts: [] }
      - alertname: WeirDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: weir, severity: critical }
            exp_annotations:
              summary: No Weir process is serving
              description: Check the log, Kafka and Cassandra, and the token that Prometheus sends.

  - name: a job with no targets left is an outage
    interval: 1m
    input_series:
      - series: up{job="weir"}
        values: 1x5 stale
    alert_rule_test:
      - { alertname: WeirDown, eval_time: 5m, exp_alerts: [] }
      - alertname: WeirDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: { job: weir, severity: critical }
            exp_annotations:
              summary: No Weir process is serving
              description: Check the log, Kafka and Cassandra, and the token that Prometheus sends.

  - name: one burst of refused writes passes, and a steady run does not
    interval: 1m
    input_series:
      - series: weir_writes_refused_total{job="weir"}
        values: 0 0 9x18 10+5x20
    alert_rule_test:
      - { alertname: WeirRefusingWrites, eval_time: 7m, exp_alerts: [] }
      - alertname: WeirRefusingWrites
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: weir, severity: critical }
            exp_annotations:
              summary: Writes are being refused for want of room
              description: Check that sealing works, and then raise --hot-memory.

  - name: failed seals matter once none succeeds
    interval: 1m
    input_series:
      - series: weir_seal_failures_total{job="weir"}
        values: 0+1x40
      - series: weir_seals_total{job="weir"}
        values: 0+1x20 20x20
    alert_rule_test:
      - { alertname: WeirSealsFailing, eval_time: 20m, exp_alerts: [] }
      - alertname: WeirSealsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, severity: critical }
            exp_annotations:
              summary: Readings cannot be moved to the deep store
              description: Writes stop once the hot index is full. weir status gives the cause.

  - name: the hot index stays near its budget
    interval: 1m
    input_series:
      - series: weir_hot_memory_bytes{job="weir"}
        values: 85x20 95x20
      - series: weir_hot_memory_budget_bytes{job="weir"}
        values: 100x41
    alert_rule_test:
      - { alertname: WeirHotIndexNearlyFull, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirHotIndexNearlyFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: The hot index is over 90% of its budget
              description: Sealing is slower than ingest. Check the deep store.

  - name: the journal stays near its limit
    interval: 1m
    input_series:
      - series: weir_journal_bytes{job="weir"}
        values: 3.1e9x20 3.3e9x20
    alert_rule_test:
      - { alertname: WeirJournalNearlyFull, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirJournalNearlyFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: The journal holds over 3 GiB that is not sealed
              description: Writes are held back at 4 GiB. Check the deep store.

  - name: a missing peer is one alert, though the others both report it
    interval: 1m
    input_series:
      - series: weir_group_configured{job="weir",instance="a"}
        values: 3x41
      - series: weir_group_members{job="weir",instance="a"}
        values: 3x20 2x20
      - series: weir_group_configured{job="weir",instance="b"}
        values: 3x41
      - series: weir_group_members{job="weir",instance="b"}
        values: 3x20 2x20
    alert_rule_test:
      - { alertname: WeirGroupIncomplete, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirGroupIncomplete
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: The group is short of processes
              description: GET /api/v1/status lists the members that it has.

  - name: only the source that has stopped is named
    interval: 1m
    input_series:
      - series: weir_source_running{job="weir",source="meters"}
        values: 1x20 0x20
      - series: weir_source_running{job="weir",source="rooms"}
        values: 1x41
    alert_rule_test:
      - { alertname: WeirSourceNotRunning, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirSourceNotRunning
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, source: meters, severity: critical }
            exp_annotations:
              summary: Source meters is not running
              description: weir status gives the reason. Put it right before the broker expires the records.

  - name: a backlog that shrinks, or is small, is not falling behind
    interval: 1m
    input_series:
      - series: weir_source_lag{job="weir",source="meters"}
        values: 20000+1000x40
      - series: weir_source_lag{job="weir",source="replay"}
        values: 900000-1000x40
      - series: weir_source_lag{job="weir",source="rooms"}
        values: 0+10x40
    alert_rule_test:
      - { alertname: WeirSourceFallingBehind, eval_time: 10m, exp_alerts: [] }
      - alertname: WeirSourceFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: weir, source: meters, severity: warning }
            exp_annotations:
              summary: Source meters is falling behind its topic
              description: Records arrive faster than they are stored. Check back-pressure and CPU.

  - name: a few rejects and an idle source pass, and a source that stores nothing does not
    interval: 1m
    input_series:
      - series: weir_readings_accepted_total{job="weir",source="rooms"}
        values: 0+1000x40
      - series: weir_readings_rejected_total{job="weir",source="rooms"}
        values: 0+10x40
      - series: weir_messages_rejected_total{job="weir",source="rooms"}
        values: 0x40
      - series: weir_readings_accepted_total{job="weir",source="idle"}
        values: 0x40
      - series: weir_readings_rejected_total{job="weir",source="idle"}
        values: 0x40
      - series: weir_messages_rejected_total{job="weir",source="idle"}
        values: 0x40
      - series: weir_readings_accepted_total{job="weir"}
        values: 0x40
      - series: weir_readings_rejected_total{job="weir"}
        values: 0x40
      - series: weir_messages_rejected_total{job="weir"}
        values: 0+5x40
    alert_rule_test:
      - { alertname: WeirRejectingInput, eval_time: 10m, exp_alerts: [] }
      - alertname: WeirRejectingInput
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: Much of the input of /write is rejected
              description: Over 1 reject for every 20 readings stored. weir rejects gives the reasons.

  - name: queries turn slow
    interval: 1m
    input_series:
      - series: weir_query_duration_seconds_bucket{job="weir",le="4.096"}
        values: 0+100x20 2050+50x30
      - series: weir_query_duration_seconds_bucket{job="weir",le="8.192"}
        values: 0+100x51
      - series: weir_query_duration_seconds_bucket{job="weir",le="+Inf"}
        values: 0+100x51
    alert_rule_test:
      - { alertname: WeirQueriesSlow, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirQueriesSlow
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: One query in 20 takes over 5 seconds
              description: Check the deep store, weir_queries_running and weir_segments.

  - name: an alert goes on failing
    interval: 1m
    input_series:
      - series: weir_alerts_failing{job="weir"}
        values: 0x20 1x20
    alert_rule_test:
      - { alertname: WeirAlertsFailing, eval_time: 25m, exp_alerts: [] }
      - alertname: WeirAlertsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: Some of Weir's own alerts are failing
              description: Leaks may go unreported. weir alerts prints the errors.

  - name: notices wait for long
    interval: 1m
    input_series:
      - series: weir_notices_pending{job="weir"}
        values: 3x10 0 2x40
    alert_rule_test:
      - { alertname: WeirNoticesUndelivered, eval_time: 35m, exp_alerts: [] }
      - alertname: WeirNoticesUndelivered
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: weir, severity: warning }
            exp_annotations:
              summary: Notices of episodes are not being delivered
              description: They are given up after 3 days. weir alerts prints the errors.
