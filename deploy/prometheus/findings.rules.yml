# Alerts about the pool. Use either these or the reconciler's own alerts: see docs/metrics.md.
#
# A new check or site rule needs no rule of its own. No alert has an
# `instance` label, so two reconcilers on one pool page once. `keep_firing_for` bridges a restart
# of the reconciler, which exports no findings until its first cycle has finished.
#
# No rule fires on notices. Metrics name no owner, so only the reconciler's own alerts can tell users.

groups:
  - name: htcondor-findings
    rules:
      # It needs no `for`: a finding is a warning until it has lasted.
      - alert: HTCondorCriticalFindings
        expr: max by (pool, check) (htcondor_reconciler_findings_by_severity{severity="critical"}) > 0
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.check }}: {{ $value }} critical"
          description: Work is being lost, and this will not heal by itself.
          # The address comes from the reconciler's `docs_url` setting.
          runbook_url: &page_of_the_check >-
            {{ with printf "last_over_time(htcondor_reconciler_info{pool=%q}[10m])" $labels.pool | query
            }}{{ . | first | label "url" }}{{ end }}/checks/{{ $labels.check }}

      - alert: HTCondorWarningFindings
        expr: max by (pool, check) (htcondor_reconciler_findings_by_severity{severity="warning"}) > 0
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.check }}: {{ $value }} open"
          description: The reconciler's status page has the evidence and the remedy for each.
          runbook_url: *page_of_the_check

      # A probable finding may be a firewall, so only confirmed ones count. A loss that the check
      # lost_capacity reports is left to the rules above, so that it pages once.
      - alert: HTCondorCoresLost
        expr: |
          max by (pool) (
            sum without (check, confidence) (htcondor_reconciler_lost_cores{confidence="confirmed"})
            / (htcondor_reconciler_listed_cores > 0)
          ) >= 0.1
          unless on (pool) htcondor_reconciler_findings{check="lost_capacity"} > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Findings cost {{ $value | humanizePercentage }} of the pool's cores"
          description: The reconciler's status page gives the cost of each cause.
          runbook_url: >-
            {{ with printf "last_over_time(htcondor_reconciler_info{pool=%q}[10m])" $labels.pool | query
            }}{{ . | first | label "url" }}{{ end }}/manual/metrics#alerts-about-the-pool
