# promtool test rules findings.test.yml

rule_files: [findings.rules.yml]
evaluation_interval: 1m

tests:
  - name: two reconcilers page once, and the page resolves
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", severity="critical"}
        values: 0 3x9 0x20
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="b", pool="campus", check="phantom_job", severity="critical"}
        values: 0 3x9 0x20
    alert_rule_test:
      - {eval_time: 0m, alertname: HTCondorCriticalFindings}
      - eval_time: 1m
        alertname: HTCondorCriticalFindings
        exp_alerts:
          - exp_labels: {pool: campus, check: phantom_job, severity: critical}
            exp_annotations:
              summary: "phantom_job: 3 critical"
              description: Work is being lost, and this will not heal by itself.
              runbook_url: https://ops.example.org/r/checks/phantom_job
      - {eval_time: 10m, alertname: HTCondorWarningFindings}
      - {eval_time: 17m, alertname: HTCondorCriticalFindings}

  - name: a restart of the reconciler resolves nothing
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x5 stale _ _ 1x20
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", severity="critical"}
        values: 3x5 stale _ _ 3x20
    alert_rule_test:
      - eval_time: 8m
        alertname: HTCondorCriticalFindings
        exp_alerts:
          - exp_labels: {pool: campus, check: phantom_job, severity: critical}
            exp_annotations:
              summary: "phantom_job: 3 critical"
              description: Work is being lost, and this will not heal by itself.
              runbook_url: https://ops.example.org/r/checks/phantom_job
      - eval_time: 10m
        alertname: HTCondorCriticalFindings
        exp_alerts:
          - exp_labels: {pool: campus, check: phantom_job, severity: critical}
            exp_annotations:
              summary: "phantom_job: 3 critical"
              description: Work is being lost, and this will not heal by itself.
              runbook_url: https://ops.example.org/r/checks/phantom_job

  - name: a site rule warns without a rule of its own, and a short finding does not
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="a", pool="campus", check="too_many_cpus", severity="warning"}
        values: 2x20
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="a", pool="campus", check="stale_ad", severity="warning"}
        values: 1 1 1 0x20
    alert_rule_test:
      - {eval_time: 4m, alertname: HTCondorWarningFindings}
      - eval_time: 6m
        alertname: HTCondorWarningFindings
        exp_alerts:
          - exp_labels: {pool: campus, check: too_many_cpus, severity: warning}
            exp_annotations:
              summary: "too_many_cpus: 2 open"
              description: The reconciler's status page has the evidence and the remedy for each.
              runbook_url: https://ops.example.org/r/checks/too_many_cpus
      - {eval_time: 6m, alertname: HTCondorCriticalFindings}

  - name: notices alert nobody
    interval: 1m
    input_series:
      - series: htcondor_reconciler_findings_by_severity{job="htcondor-reconciler", instance="a", pool="campus", check="unmatchable_job", severity="notice"}
        values: 2x20
    alert_rule_test:
      - {eval_time: 20m, alertname: HTCondorWarningFindings}
      - {eval_time: 20m, alertname: HTCondorCriticalFindings}

  - name: checks that together cost a tenth of the cores page
    interval: 1m
    input_series:
      - series: htcondor_reconciler_info{job="htcondor-reconciler", instance="a", pool="campus", url="https://ops.example.org/r"}
        values: 1x60
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 1000x60
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", confidence="confirmed"}
        values: 70x20 0x20
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="idle_claim", confidence="confirmed"}
        values: 50x40
    alert_rule_test:
      - {eval_time: 14m, alertname: HTCondorCoresLost}
      - eval_time: 16m
        alertname: HTCondorCoresLost
        exp_alerts:
          - exp_labels: {pool: campus, severity: critical}
            exp_annotations:
              summary: "Findings cost 12% of the pool's cores"
              description: The reconciler's status page gives the cost of each cause.
              runbook_url: https://ops.example.org/r/manual/metrics#alerts-about-the-pool
      - {eval_time: 28m, alertname: HTCondorCoresLost}

  - name: a dark rack does not page a second time
    interval: 1m
    input_series:
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 1000x30
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="lost_capacity", confidence="confirmed"}
        values: 500x30
      - series: htcondor_reconciler_findings{job="htcondor-reconciler", instance="a", pool="campus", check="lost_capacity", confidence="confirmed"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: HTCondorCoresLost}

  - name: probable findings do not page, and two reconcilers do not add up
    interval: 1m
    input_series:
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 1000x30
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="b", pool="campus"}
        values: 1000x30
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", confidence="confirmed"}
        values: 90x30
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="b", pool="campus", check="phantom_job", confidence="confirmed"}
        values: 90x30
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", confidence="probable"}
        values: 800x30
    alert_rule_test:
      - {eval_time: 30m, alertname: HTCondorCoresLost}

  - name: a collector that lists nothing does not make a small loss look large
    interval: 1m
    input_series:
      - series: htcondor_reconciler_listed_cores{job="htcondor-reconciler", instance="a", pool="campus"}
        values: 0x30
      - series: htcondor_reconciler_lost_cores{job="htcondor-reconciler", instance="a", pool="campus", check="phantom_job", confidence="confirmed"}
        values: 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: HTCondorCoresLost}
