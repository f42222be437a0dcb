# Each drops `instance` where it can, so that an alert goes on through a change of leader.
groups:
  - name: dibs
    rules:
      - alert: DibsNoLeader
        expr: absent(dibs_leader{job="dibs"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Dibs server leads, so nothing starts. Look at the servers and their database.

      - alert: DibsServerDown
        expr: up{job="dibs"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Dibs server at {{ $labels.instance }} cannot be scraped. It is down, or the token has expired."

      - alert: DibsCannotSave
        expr: sum by (job) (increase(dibs_failed_commits_total[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Dibs could not write to its database. The disk may be full; see the leader's log.

      - alert: DibsNodesUnreachable
        expr: max by (job) (dibs_nodes{state="unreachable"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nodes out of contact: {{ $value }}. `dibs nodes` says which."

      - alert: DibsLongWait
        expr: max by (job) (dibs_oldest_wait_seconds) > 48 * 3600  # Keep it at the policy's scheduling.max_wait.
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A job has been queued for over two days. `dibs why` says what it waits for.

      - alert: DibsControlNearlyFull
        expr: sum by (job) (dibs_control_held_slots) / sum by (job) (dibs_control_offered_slots) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of the control slots are held, so jobs may soon wait beside idle nodes. Add a server.

      - alert: DibsSchedulerBusy
        expr: sum by (job) (rate(dibs_pass_seconds_sum[5m]) + rate(dibs_commit_seconds_sum[5m])) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The leader spends over 80% of its time on passes and commits, so requests are slow.

      - alert: DibsWebhooksAbandoned
        expr: sum by (job) (increase(dibs_webhook_tries_total{outcome="abandoned"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: Calls to webhooks were given up in the last hour. `dibs events` says why.
