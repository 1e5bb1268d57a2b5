# Routing for htcondor-reconciler: critical alerts page, warnings go to chat, and notices go to no
# administrator.
#
# Put the two URLs in the files named below, or use receivers of your own. Check the result with
#   amtool check-config alertmanager.yml

route:
  receiver: chat
  # Not by daemon, so that a dark rack is one notification per check.
  group_by: [pool, alertname]
  # Long enough for an alert that mutes others to arrive with them.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # Whatever names an owner goes to that user too.
    - matchers: ['owner != ""']
      receiver: owners
      group_by: [pool, alertname, owner]
      repeat_interval: 24h
      continue: true
    - matchers: ['severity = "critical"']
      receiver: pager
    - matchers: ['severity = "notice"']
      receiver: nobody
    # An alert that took the first route no longer falls back on the top one.
    - receiver: chat

inhibit_rules:
  # The other warnings about a daemon that cannot be reached are symptoms. A critical alert is not
  # muted, since it means that work is being lost.
  - source_matchers: ['alertname = "unreachable_daemon"']
    target_matchers: ['alertname != "unreachable_daemon"', 'severity = "warning"']
    equal: [pool, daemon]

  # Of two reconcilers, one may still say warning when the other already says critical.
  # Without the test for a daemon, alerts that have no such label would count as equal.
  - source_matchers: ['severity = "critical"', 'daemon != ""']
    target_matchers: ['severity = "warning"']
    equal: [pool, alertname, daemon, owner]

receivers:
  - name: nobody

  # To mail each user, fill this in, and have the reconciler send notices: see docs/alerts.md.
  - name: owners
    # email_configs:
    #   - to: '{{ .GroupLabels.owner }}@example.org'
    #     from: htcondor@example.org
    #     smarthost: mail.example.org:25

  - name: pager
    webhook_configs:
      - url_file: /etc/alertmanager/pager-url
        max_alerts: 20

  - name: chat
    slack_configs:
      - api_url_file: /etc/alertmanager/chat-url
        send_resolved: true
        # Names and summaries come from ads, which any user can write. So markup is off, the
        # brackets of links and mentions are escaped, and no text keeps its default.
        mrkdwn_in: [pretext]
        link_names: false
        title: &title '[{{ .Status | toUpper }}] {{ .GroupLabels.alertname }} in {{ .GroupLabels.pool }}'
        fallback: *title
        title_link: '{{ .CommonAnnotations.runbook_url }}'
        text: |-
          {{ range $number, $alert := .Alerts }}{{ if lt $number 20 -}}
          {{ printf "%s %s: %s" .Status .Labels.daemon .Annotations.summary | reReplaceAll "&" "&amp;" | reReplaceAll "<" "&lt;" | reReplaceAll ">" "&gt;" }}
          {{ end }}{{ end }}{{ if gt (len .Alerts) 20 }}... {{ len .Alerts }} in all{{ end }}
