# Alerts for juju-access-gateway. List this file under `rule_files` in Prometheus's configuration.
# Replicas report the same counts of the ledger, so those alerts fire once for each scrape job.
groups:
  - name: juju-access-gateway
    rules:
      - alert: JagExpiryOverdue
        expr: max by (job) (jag_expiries_overdue) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Access is outliving its claim.

      - alert: JagOffboardingUnfinished
        expr: max by (job) (jag_offboardings_unfinished) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A leaver may still have access.

      - alert: JagChangeStuck
        expr: max by (job) (jag_grants_pending) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A change is stuck. See GET /v1/grants?state=pending.

      - alert: JagSetStuck
        expr: max by (job) (jag_sets_pending) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A declared set cannot follow its document. Its `skipped` says why.

      - alert: JagChangeAbandoned
        expr: max by (job) (jag_grants_abandoned - min_over_time(jag_grants_abandoned[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Juju may hold access that the gateway no longer tries to end. See GET /v1/grants?state=abandoned.

      - alert: JagGrantDrifted
        expr: max by (job) (jag_grants_drifted - min_over_time(jag_grants_drifted[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Claimed access was changed by hand. See GET /v1/grants?state=drifted.

      - alert: JagControllerDisconnected
        expr: jag_controllers_disconnected > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A controller cannot be used. See GET /v1/controllers.

      - alert: JagLedgerDown
        expr: jag_ledger_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: This gateway cannot use its ledger, so it grants nothing and expires nothing.

      # A target is known for a gateway by what it has reported, so the job can have any name.
      - alert: JagScrapeFailing
        expr: up == 0 and on (job, instance) last_over_time(jag_ledger_up[1d])
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: This gateway has stopped answering.

      - alert: JagAbsent
        expr: absent(jag_ledger_up)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway reports. If none runs, nothing expires.

      - alert: JagRequestsFailing
        expr: sum by (job, instance) (rate(jag_http_requests_total{status="503"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests keep getting 503. Read the log, and check that the ledger's disk has room.
