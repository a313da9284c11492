# Run with: promtool test rules config/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: An overdue expiry fires after a minute, once for all replicas, and a brief one never
    interval: 1m
    input_series:
      - {series: 'jag_expiries_overdue{job="jag", instance="a"}', values: 0 1 0 2 2 0}
      - {series: 'jag_expiries_overdue{job="jag", instance="b"}', values: 0 1 0 2 2 0}
    alert_rule_test:
      - {alertname: JagExpiryOverdue, eval_time: 1m, exp_alerts: []}
      - {alertname: JagExpiryOverdue, eval_time: 3m, exp_alerts: []}
      - alertname: JagExpiryOverdue
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: jag, severity: critical}
            exp_annotations:
              summary: Access is outliving its claim.
      - {alertname: JagExpiryOverdue, eval_time: 5m, exp_alerts: []}

  - name: An offboarding has ten minutes
    interval: 1m
    input_series:
      - {series: 'jag_offboardings_unfinished{job="jag", instance="a"}', values: 0 1+0x10 0}
      - {series: 'jag_offboardings_unfinished{job="jag", instance="b"}', values: 0 1+0x10 0}
    alert_rule_test:
      - {alertname: JagOffboardingUnfinished, eval_time: 10m, exp_alerts: []}
      - alertname: JagOffboardingUnfinished
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: jag, severity: critical}
            exp_annotations:
              summary: A leaver may still have access.
      - {alertname: JagOffboardingUnfinished, eval_time: 12m, exp_alerts: []}

  - name: A pending change has ten minutes
    interval: 1m
    input_series:
      - {series: 'jag_grants_pending{job="jag", instance="a"}', values: 0 3+0x10 0}
      - {series: 'jag_grants_pending{job="jag", instance="b"}', values: 0 3+0x10 0}
    alert_rule_test:
      - {alertname: JagChangeStuck, eval_time: 10m, exp_alerts: []}
      - alertname: JagChangeStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: jag, severity: warning}
            exp_annotations:
              summary: A change is stuck. See GET /v1/grants?state=pending.
      - {alertname: JagChangeStuck, eval_time: 12m, exp_alerts: []}

  - name: A set has ten minutes
    interval: 1m
    input_series:
      - {series: 'jag_sets_pending{job="jag", instance="a"}', values: 0 1+0x10 0}
    alert_rule_test:
      - {alertname: JagSetStuck, eval_time: 10m, exp_alerts: []}
      - alertname: JagSetStuck
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: jag, severity: warning}
            exp_annotations:
              summary: A declared set cannot follow its document. Its `skipped` says why.

  - name: Abandoned changes fire when they rise, and not while they stay or fall
    interval: 1m
    input_series:
      - {series: 'jag_grants_abandoned{job="jag", instance="a"}', values: 3 2 2 3+0x20}
      - {series: 'jag_grants_abandoned{job="jag", instance="b"}', values: 3 2 2 3+0x20}
    alert_rule_test:
      - {alertname: JagChangeAbandoned, eval_time: 2m, exp_alerts: []}
      - alertname: JagChangeAbandoned
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: jag, severity: warning}
            exp_annotations:
              summary: Juju may hold access that the gateway no longer tries to end. See GET /v1/grants?state=abandoned.
      - {alertname: JagChangeAbandoned, eval_time: 20m, exp_alerts: []}

  - name: Drift fires when it rises, and not while it stays or falls
    interval: 1m
    input_series:
      - {series: 'jag_grants_drifted{job="jag", instance="a"}', values: 5 4 4 6+0x20}
      - {series: 'jag_grants_drifted{job="jag", instance="b"}', values: 5 4 4 6+0x20}
    alert_rule_test:
      - {alertname: JagGrantDrifted, eval_time: 2m, exp_alerts: []}
      - alertname: JagGrantDrifted
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: jag, severity: warning}
            exp_annotations:
              summary: Claimed access was changed by hand. See GET /v1/grants?state=drifted.
      - {alertname: JagGrantDrifted, eval_time: 20m, exp_alerts: []}

  - name: Only the replica that has lost a controller is named
    interval: 1m
    input_series:
      - {series: 'jag_controllers_disconnected{job="jag", instance="a"}', values: 0 1+0x6}
      - {series: 'jag_controllers_disconnected{job="jag", instance="b"}', values: 0+0x7}
    alert_rule_test:
      - {alertname: JagControllerDisconnected, eval_time: 5m, exp_alerts: []}
      - alertname: JagControllerDisconnected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: jag, instance: a, severity: warning}
            exp_annotations:
              summary: A controller cannot be used. See GET /v1/controllers.

  - name: Only the replica that has lost the ledger is named
    interval: 1m
    input_series:
      - {series: 'jag_ledger_up{job="jag", instance="a"}', values: 1 0 0}
      - {series: 'jag_ledger_up{job="jag", instance="b"}', values: 1 1 1}
    alert_rule_test:
      - {alertname: JagLedgerDown, eval_time: 1m, exp_alerts: []}
      - alertname: JagLedgerDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: jag, instance: a, severity: critical}
            exp_annotations:
              summary: This gateway cannot use its ledger, so it grants nothing and expires nothing.

  - name: A failing scrape fires for a gateway, and not for another program
    interval: 1m
    input_series:
      - {series: 'up{job="jag", instance="a"}', values: 1 0+0x30}
      - {series: 'jag_ledger_up{job="jag", instance="a"}', values: 1 stale}
      - {series: 'up{job="node", instance="a"}', values: 1 0+0x30}
    alert_rule_test:
      - {alertname: JagScrapeFailing, eval_time: 1m, exp_alerts: []}
      - alertname: JagScrapeFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: jag, instance: a, severity: warning}
            exp_annotations:
              summary: This gateway has stopped answering.
      - alertname: JagScrapeFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: jag, instance: a, severity: warning}
            exp_annotations:
              summary: This gateway has stopped answering.

  - name: The gateway is absent once its last replica is
    interval: 1m
    input_series:
      - {series: 'jag_ledger_up{job="jag", instance="a"}', values: 1 stale}
      - {series: 'jag_ledger_up{job="jag", instance="b"}', values: 1 1 1 1 stale}
    alert_rule_test:
      - {alertname: JagAbsent, eval_time: 3m, exp_alerts: []}
      - alertname: JagAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gateway reports. If none runs, nothing expires.

  - name: 503s fire when they go on, and neither a burst nor another status does
    interval: 1m
    input_series:
      - {series: 'jag_http_requests_total{job="jag", instance="a", status="503"}', values: 1+1x15}
      - {series: 'jag_http_requests_total{job="jag", instance="b", status="503"}', values: 1 50+0x14}
      - {series: 'jag_http_requests_total{job="jag", instance="b", status="200"}', values: 1+9x15}
    alert_rule_test:
      - {alertname: JagRequestsFailing, eval_time: 5m, exp_alerts: []}
      - alertname: JagRequestsFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: jag, instance: a, severity: warning}
            exp_annotations:
              summary: Requests keep getting 503. Read the log, and check that the ledger's disk has room.
