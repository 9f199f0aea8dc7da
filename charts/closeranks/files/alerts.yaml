# A Prometheus rule file, for a scrape job called closeranks. The chart's PrometheusRule is made from it.
groups:
  - name: closeranks
    rules:
      - alert: CloseranksNoLeader
        expr: absent(closeranks_leader{job="closeranks"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of closeranks leads
          description: No gang is placed or repaired. Read the pods' logs, and see who holds the Lease.
      - alert: CloseranksSeveralLeaders
        expr: sum(closeranks_leader{job="closeranks"}) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} instances of closeranks lead"
          description: They can give one GPU to two pods. All must use one Lease, and none --no-leader-election.
      - alert: CloseranksNotReady
        expr: closeranks_ready{job="closeranks"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not in step with the API server"
          description: Its log names the watch that fails. If it leads, it plans nothing meanwhile.
      - alert: CloseranksNoStandby
        expr: count(closeranks_leader{job="closeranks"}) < 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one instance of closeranks runs
          description: If it stops, nothing is scheduled until its pod is replaced. See why the other pod does not run.
      - alert: CloseranksFailedCheck
        expr: sum(increase(closeranks_failed_checks_total{job="closeranks"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The checker dropped a plan
          description: None of it was carried out, and its gang waits. This is a bug; report it with the leader's log.
      - alert: CloseranksBindsFailing
        expr: >-
          sum(rate(closeranks_bind_failures_total{job="closeranks"}[10m]))
          > 0.1 * sum(rate(closeranks_binds_total{job="closeranks"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one bind fails for every ten that succeed
          description: An admission webhook may refuse them, or the API server may be overloaded. The log has its answer.
      - alert: CloseranksSlowDecisions
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(closeranks_decision_seconds_bucket{job="closeranks"}[10m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One cycle in a hundred takes {{ $value | humanizeDuration }} or more
          description: Every gang waits for a slow cycle. See whether the pod is short of CPU.
      - alert: CloseranksNodesDown
        expr: >-
          sum(closeranks_nodes{job="closeranks",state="down"}) / sum(closeranks_nodes{job="closeranks"}) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPU nodes are out of service"
          description: Spares may not cover the next failure. Run `closeranks status`.
      - alert: CloseranksLongWait
        expr: max by (queue) (closeranks_longest_wait_seconds{job="closeranks"}) > 12 * 3600
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A gang in the queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}
          description: Find it with `closeranks status`, and ask `closeranks why`.
      - alert: CloseranksFragmented
        expr: sum by (queue) (closeranks_gangs_waiting{job="closeranks",reason="fragmented"}) > 0
        for: 2h
        labels: {severity: info}
        annotations:
          summary: Gangs in the queue {{ $labels.queue }} wait although enough GPUs are free
          description: The free GPUs are not together. More movable gangs, or a larger --move-budget, would gather them.
