groups:
  - name: twofold
    rules:
      # It keeps firing for an hour, because a job may end, and take its endpoint with it.
      - alert: TwofoldBadUnit
        expr: max by (hostname, UUID, unit, rank, hpc_job) (max_over_time(twofold_bad_unit_info[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: "Unit {{ $labels.unit }} of {{ $labels.UUID }} on {{ $labels.hostname }} computes wrong results"
          description: "Rank {{ $labels.rank }} of job {{ $labels.hpc_job }} used it. Drain the node, and distrust that job's results."

      - alert: TwofoldMismatch
        expr: >-
          max by (hostname, UUID, hpc_job) (max_over_time(twofold_mismatches_total[1h])) > 0
          unless on (hostname, UUID) max_over_time(twofold_bad_unit_info[1h])
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.hostname }} had a fault that follows no unit"

      # The others say that Twofold does not know. None is a reason to drain a node.
      - alert: TwofoldSilent
        expr: time() - twofold_heartbeat_timestamp_seconds > 120 and twofold_running == 1
        for: 1m
        labels:
          severity: info
        annotations:
          summary: "Twofold's process {{ $labels.pid }} on {{ $labels.hostname }} was killed, or hangs"

      - alert: TwofoldComparesNothing
        expr: increase(twofold_launches_total[15m]) > 1000 and increase(twofold_compared_launches_total[15m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.hostname }} works, and none of its work is compared"

      - alert: TwofoldOverBudget
        expr: >-
          rate(twofold_overhead_seconds_total[15m])
          > on (instance, hostname, pid, hpc_job) group_left 2 * twofold_budget_ratio
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "Sampling {{ $labels.UUID }} on {{ $labels.hostname }} takes more than twice its budget"
