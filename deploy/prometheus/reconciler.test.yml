# promtool test rules reconciler.test.yml

rule_files: [reconciler.rules.yml]
evaluation_interval: 1m

tests:
  - name: one reconciler down is a warning, and both a page
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1 stale
      - series: up{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 1 0x30
      - series: up{job="htcondor-reconciler", instance="b", pool="campus"}
        values: 1x10 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: ReconcilerReplicaDown}
      - eval_time: 7m
        alertname: ReconcilerReplicaDown
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "a is down; another reconciler still watches the pool"
              description: On its host, run `systemctl status htcondor-reconciler`.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 14m, alertname: ReconcilerDown}
      - eval_time: 17m
        alertname: ReconcilerDown
        exp_alerts:
          - exp_labels: {pool: campus, severity: critical}
            exp_annotations:
              summary: "No reconciler watches the pool"
              description: On its host, run `systemctl status htcondor-reconciler`.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 17m, alertname: ReconcilerReplicaDown}
      - {eval_time: 17m, alertname: ReconcilerNotScraped}

  - name: a job of another name is noticed
    interval: 1m
    input_series:
      - series: up{job="condor", instance="a", pool="campus"}
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: ReconcilerNotScraped
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, severity: warning}
            exp_annotations:
              summary: "Prometheus has no target in the job htcondor-reconciler"
              description: Add the scrape configuration, or put your job's name in these rules.
              runbook_url: docs/metrics.md#alerts-about-the-reconciler

  - name: cycles stall
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_stalled{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0x5 1x10
    alert_rule_test:
      - {eval_time: 6m, alertname: ReconcilerStalled}
      - eval_time: 9m
        alertname: ReconcilerStalled
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: critical}
            exp_annotations:
              summary: "a finishes no cycles, so its findings are out of date"
              description: Read `journalctl -u htcondor-reconciler`, then restart it.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler

  - name: a slow first cycle is no stall, but never finishing one is
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_cycles_total{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0x40
      - series: htcondor_reconciler_cycles_total{job="htcondor-reconciler", instance="b", pool="campus"}
        values: 0x15 1+1x25
    alert_rule_test:
      - {eval_time: 19m, alertname: ReconcilerStalled}
      - eval_time: 25m
        alertname: ReconcilerStalled
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: critical}
            exp_annotations:
              summary: "a finishes no cycles, so its findings are out of date"
              description: Read `journalctl -u htcondor-reconciler`, then restart it.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler

  - name: one cannot tell, another has stalled, and a database is lost
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_verdict{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 3x20
      - series: htcondor_reconciler_verdict{job="htcondor-reconciler", instance="b", pool="campus"}
        values: 3x20
      - series: htcondor_reconciler_stalled{job="htcondor-reconciler", instance="b", pool="campus"}
        values: 1x20
      - series: htcondor_reconciler_history_lost{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0 0 1 0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: ReconcilerCannotTell}
      - eval_time: 11m
        alertname: ReconcilerCannotTell
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "a cannot tell whether the pool is well"
              description: "`systemctl status htcondor-reconciler` and the status page say why."
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 1m, alertname: ReconcilerHistoryLost}
      - eval_time: 10m
        alertname: ReconcilerHistoryLost
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "The database of a was emptied, replaced or deleted"
              description: It goes on with the open findings. For the history, stop it and restore a copy.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 20m, alertname: ReconcilerHistoryLost}

  - name: blind to one schedd, and briefly to another
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 8x20
      - series: htcondor_reconciler_source_up{job="htcondor-reconciler", instance="a", pool="campus", kind="schedd", name="ap1"}
        values: 0x20
      - series: htcondor_reconciler_source_up{job="htcondor-reconciler", instance="a", pool="campus", kind="schedd", name="ap2"}
        values: 0x5 1x20
    alert_rule_test:
      - {eval_time: 5m, alertname: ReconcilerBlindToSource}
      - eval_time: 11m
        alertname: ReconcilerBlindToSource
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, kind: schedd, name: ap1, daemon: ap1, severity: warning}
            exp_annotations:
              summary: "a cannot read this schedd"
              description: No finding about its contents opens or resolves. The status page says why.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 20m, alertname: ReconcilerFindsNoSchedd}

  - name: a collector answers and lists no schedd
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 8x20
      - series: htcondor_reconciler_source_up{job="htcondor-reconciler", instance="a", pool="campus", kind="collector", name="cm"}
        values: 1x20
    alert_rule_test:
      - eval_time: 16m
        alertname: ReconcilerFindsNoSchedd
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "a finds no schedd, so it checks no job"
              description: Compare `condor_status -schedd` with the scope in the settings.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler

  - name: alerts wait, and later some are dropped
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_alerts_oldest_pending_seconds{job="htcondor-reconciler", instance="a", pool="campus", receiver="pager"}
        values: 0+60x15 0x40
      - series: htcondor_reconciler_alerts_dropped_total{job="htcondor-reconciler", instance="a", pool="campus", receiver="pager"}
        values: 0x30 4x25
    alert_rule_test:
      - {eval_time: 10m, alertname: ReconcilerAlertsUndelivered}
      - eval_time: 14m
        alertname: ReconcilerAlertsUndelivered
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, receiver: pager, severity: warning}
            exp_annotations:
              summary: "a cannot deliver alerts to pager"
              description: Run `htcondor-reconciler test-alert` with the same settings to see why.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 25m, alertname: ReconcilerAlertsUndelivered}
      - eval_time: 35m
        alertname: ReconcilerAlertsUndelivered
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, receiver: pager, severity: warning}
            exp_annotations:
              summary: "a cannot deliver alerts to pager"
              description: Run `htcondor-reconciler test-alert` with the same settings to see why.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - {eval_time: 50m, alertname: ReconcilerAlertsUndelivered}

  - name: a check, the database and a reload fail
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_check_failed{job="htcondor-reconciler", instance="a", pool="campus", check="stale_ad"}
        values: 0x10 1x20
      - series: htcondor_reconciler_store_failed{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0x10 1x20
      - series: htcondor_reconciler_reload_failed{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0x10 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: ReconcilerCheckFails}
      - {eval_time: 10m, alertname: ReconcilerStoreFailing}
      - {eval_time: 10m, alertname: ReconcilerReloadFailed}
      - eval_time: 22m
        alertname: ReconcilerCheckFails
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, check: stale_ad, severity: warning}
            exp_annotations:
              summary: "The check stale_ad fails on a"
              description: Its findings neither open nor resolve. The status page gives the reason.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - eval_time: 22m
        alertname: ReconcilerStoreFailing
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "a cannot write its database"
              description: It still alerts, but a restart would lose what is unsaved. Check the disk.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
      - eval_time: 22m
        alertname: ReconcilerReloadFailed
        exp_alerts:
          - exp_labels: {job: htcondor-reconciler, instance: a, pool: campus, severity: warning}
            exp_annotations:
              summary: "a refused its changed settings, and would not start again"
              description: Run `htcondor-reconciler check-config` on the file, mend it and reload.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-reconciler
