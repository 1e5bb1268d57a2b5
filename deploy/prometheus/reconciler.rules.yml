# Alerts about the reconciler itself. Load these whichever way findings are announced.

groups:
  - name: htcondor-reconciler
    rules:
      - alert: ReconcilerDown
        expr: max by (pool) (up{job="htcondor-reconciler"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No reconciler watches the pool
          # The runbook is served by the reconciler, so each description gives the first step.
          description: On its host, run `systemctl status htcondor-reconciler`.
          runbook_url: &runbook >-
            {{ with printf "last_over_time(htcondor_reconciler_info{pool=%q}[1h])" $labels.pool | query
            }}{{ . | first | label "url" }}/manual/metrics{{ else }}docs/metrics.md{{ end
            }}#alerts-about-the-reconciler

      - alert: ReconcilerReplicaDown
        expr: up{job="htcondor-reconciler"} == 0 and on (pool) up{job="htcondor-reconciler"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is down; another reconciler still watches the pool"
          description: On its host, run `systemctl status htcondor-reconciler`.
          runbook_url: *runbook

      - alert: ReconcilerNotScraped
        expr: absent(up{job="htcondor-reconciler"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no target in the job htcondor-reconciler
          description: Add the scrape configuration, or put your job's name in these rules.
          runbook_url: *runbook

      # The second half catches a reconciler that is restarted again and again before any cycle ends.
      - alert: ReconcilerStalled
        expr: |
          htcondor_reconciler_stalled == 1
          or (
            max_over_time(htcondor_reconciler_cycles_total[20m]) == 0
            and htcondor_reconciler_cycles_total offset 20m
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} finishes no cycles, so its findings are out of date"
          description: Read `journalctl -u htcondor-reconciler`, then restart it.
          runbook_url: *runbook

      - alert: ReconcilerCannotTell
        expr: htcondor_reconciler_verdict == 3 unless htcondor_reconciler_stalled == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot tell whether the pool is well"
          description: "`systemctl status htcondor-reconciler` and the status page say why."
          runbook_url: *runbook

      # With a `daemon` label, the reconciler's own unreachable_daemon alert can mute it.
      - alert: ReconcilerBlindToSource
        expr: label_replace(htcondor_reconciler_source_up == 0, "daemon", "$1", "name", "(.*)")
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot read this {{ $labels.kind }}"
          description: No finding about its contents opens or resolves. The status page says why.
          runbook_url: *runbook

      - alert: ReconcilerFindsNoSchedd
        expr: |
          htcondor_reconciler_listed_cores
          unless ignoring (kind, name) htcondor_reconciler_source_up{kind="schedd"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} finds no schedd, so it checks no job"
          description: Compare `condor_status -schedd` with the scope in the settings.
          runbook_url: *runbook

      - alert: ReconcilerCheckFails
        expr: htcondor_reconciler_check_failed == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The check {{ $labels.check }} fails on {{ $labels.instance }}"
          description: Its findings neither open nor resolve. The status page gives the reason.
          runbook_url: *runbook

      - alert: ReconcilerAlertsUndelivered
        expr: |
          htcondor_reconciler_alerts_oldest_pending_seconds > 600
          or increase(htcondor_reconciler_alerts_dropped_total[15m]) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot deliver alerts to {{ $labels.receiver }}"
          description: Run `htcondor-reconciler test-alert` with the same settings to see why.
          runbook_url: *runbook

      - alert: ReconcilerStoreFailing
        expr: htcondor_reconciler_store_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write its database"
          description: It still alerts, but a restart would lose what is unsaved. Check the disk.
          runbook_url: *runbook

      - alert: ReconcilerHistoryLost
        expr: max_over_time(htcondor_reconciler_history_lost[15m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "The database of {{ $labels.instance }} was emptied, replaced or deleted"
          description: It goes on with the open findings. For the history, stop it and restore a copy.
          runbook_url: *runbook

      - alert: ReconcilerReloadFailed
        expr: htcondor_reconciler_reload_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused its changed settings, and would not start again"
          description: Run `htcondor-reconciler check-config` on the file, mend it and reload.
          runbook_url: *runbook
