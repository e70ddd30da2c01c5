# For `promtool test rules`. Each alert fires for one job, and not for its near twin.
rule_files: [../../fleet/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'twofold_bad_unit_info{hostname="bad",UUID="a",unit="17"}', values: 1x5}
      - {series: 'twofold_mismatches_total{hostname="bad",UUID="a"}', values: 2x5}
      - {series: 'twofold_mismatches_total{hostname="vague",UUID="b"}', values: 0 0 1x40}
      - {series: 'twofold_mismatches_total{hostname="well",UUID="c"}', values: 0x40}
      - {series: 'twofold_heartbeat_timestamp_seconds{hostname="killed"}', values: 0x40}
      - {series: 'twofold_running{hostname="killed"}', values: 1x40}
      - {series: 'twofold_heartbeat_timestamp_seconds{hostname="ended"}', values: 0x40}
      - {series: 'twofold_running{hostname="ended"}', values: 0x40}
      - {series: 'twofold_heartbeat_timestamp_seconds{hostname="well"}', values: 0+60x40}
      - {series: 'twofold_running{hostname="well"}', values: 1x40}
      - {series: 'twofold_launches_total{hostname="blind"}', values: 0+1000x40}
      - {series: 'twofold_compared_launches_total{hostname="blind"}', values: 5x40}
      - {series: 'twofold_launches_total{hostname="well"}', values: 0+1000x40}
      - {series: 'twofold_compared_launches_total{hostname="well"}', values: 0+5x40}
      - {series: 'twofold_overhead_seconds_total{hostname="slow",UUID="d"}', values: 0+3x40}
      - {series: 'twofold_budget_ratio{hostname="slow"}', values: 0.01x40}
      - {series: 'twofold_overhead_seconds_total{hostname="well",UUID="c"}', values: 0+0.6x40}
      - {series: 'twofold_budget_ratio{hostname="well"}', values: 0.01x40}
    promql_expr_test:
      - expr: count by (alertname, hostname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TwofoldBadUnit",hostname="bad"}', value: 1}
          - {labels: '{alertname="TwofoldMismatch",hostname="vague"}', value: 1}
          - {labels: '{alertname="TwofoldSilent",hostname="killed"}', value: 1}
          - {labels: '{alertname="TwofoldComparesNothing",hostname="blind"}', value: 1}
          - {labels: '{alertname="TwofoldOverBudget",hostname="slow"}', value: 1}
