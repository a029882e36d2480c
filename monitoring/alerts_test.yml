# Run with: promtool test rules alerts_test.yml
# Each test compares everything that fires, so the healthy series beside a faulty
# one show that the rule stays quiet for them.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a node is down, and a short restart or another program is no alert
    interval: 1m
    input_series:
      - {series: 'up{job="tagma",instance="down"}', values: 1 0x10}
      - {series: 'up{job="tagma",instance="restarting"}', values: 1x9 0}
      - {series: 'up{job="other",instance="other"}', values: 0x10}
    promql_expr_test:
      - expr: &firing count by (alertname, instance, member, alarm) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TagmaNodeDown",instance="down"}', value: 1}]

  - name: a stalled chain is told from an idle one, and from a node that catches up
    interval: 1m
    input_series:
      - {series: 'tagma_consensus_stalled_seconds{instance="stalled"}', values: 0+60x40}
      - {series: 'tagma_consensus_stalled_seconds{instance="idle"}', values: 0x40}
      - {series: 'tagma_consensus_stalled_seconds{instance="new"}', values: 0+60x40}
      - {series: 'tagma_consensus_quorum{instance="stalled"}', values: 0x40}
      - {series: 'tagma_consensus_quorum{instance="idle"}', values: 1x40}
      - {series: 'tagma_consensus_quorum{instance="new"}', values: 0x40}
      - {series: 'tagma_consensus_syncing{instance="stalled"}', values: 0x40}
      - {series: 'tagma_consensus_syncing{instance="idle"}', values: 0x40}
      - {series: 'tagma_consensus_syncing{instance="new"}', values: 1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - &stalled {labels: '{alertname="TagmaChainStalled",instance="stalled"}', value: 1}
          - &alone {labels: '{alertname="TagmaNoQuorum",instance="stalled"}', value: 1}
      - expr: *firing
        eval_time: 35m
        exp_samples: [*stalled, *alone, {labels: '{alertname="TagmaNodeBehind",instance="new"}', value: 1}]

  - name: a validator must vote, and a follower need not
    interval: 1m
    input_series:
      - {series: 'tagma_consensus_voting{instance="silent"}', values: 0x10}
      - {series: 'tagma_consensus_power{instance="silent"}', values: 1x10}
      - {series: 'tagma_consensus_voting{instance="follower"}', values: 0x10}
      - {series: 'tagma_consensus_power{instance="follower"}', values: 0x10}
      - {series: 'tagma_member_power{instance="a",member="voting"}', values: 1x10}
      - {series: 'tagma_member_voting{instance="a",member="voting"}', values: 1x10}
      - {series: 'tagma_member_power{instance="a",member="silent"}', values: 1x10}
      - {series: 'tagma_member_voting{instance="a",member="silent"}', values: 0x10}
      - {series: 'tagma_member_power{instance="a",member="unlinked"}', values: 1x10}
      - {series: 'tagma_member_power{instance="a",member="follower"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TagmaValidatorNotVoting",instance="silent"}', value: 1}
          - {labels: '{alertname="TagmaValidatorMissing",instance="a",member="silent"}', value: 1}
          - {labels: '{alertname="TagmaValidatorMissing",instance="a",member="unlinked"}', value: 1}
    alert_rule_test:
      - alertname: TagmaValidatorNotVoting
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: silent, severity: critical}
            exp_annotations: {summary: silent has power and does not vote, cure: Run tagma doctor on it for the reason.}

  - name: one alarm is enough, one view change is not, and both pass
    interval: 1m
    input_series:
      - {series: 'tagma_consensus_alarms_total{instance="a",alarm="evidence"}', values: 0x8 1x30}
      - {series: 'tagma_consensus_alarms_total{instance="a",alarm="bad-share"}', values: 0x40}
      - {series: 'tagma_consensus_events_total{instance="a",event="view-entered"}', values: 0x5 1x35}
      - {series: 'tagma_consensus_events_total{instance="restless",event="view-entered"}', values: 0+1x10 10x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TagmaAlarm",instance="a",alarm="evidence"}', value: 1}
          - {labels: '{alertname="TagmaFrequentViewChanges",instance="restless"}', value: 1}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: a skewed clock, a slow disk and overload
    interval: 1m
    input_series:
      - {series: 'tagma_member_clock_skew_seconds{instance="a",member="late"}', values: -20x20}
      - {series: 'tagma_member_clock_skew_seconds{instance="a",member="exact"}', values: 0.1x20}
      - {series: 'tagma_storage_commit_seconds_sum{instance="slow"}', values: 0+30x20}
      - {series: 'tagma_storage_commit_seconds_count{instance="slow"}', values: 0+60x20}
      - {series: 'tagma_storage_commit_seconds_sum{instance="fast"}', values: 0+30x20}
      - {series: 'tagma_storage_commit_seconds_count{instance="fast"}', values: 0+6000x20}
      - {series: 'tagma_storage_commit_seconds_sum{instance="idle"}', values: 5x20}
      - {series: 'tagma_storage_commit_seconds_count{instance="idle"}', values: 5x20}
      - {series: 'tagma_rpc_refused_transactions_total{instance="busy",code="-32006"}', values: 0+600x20}
      - {series: 'tagma_rpc_refused_transactions_total{instance="a",code="-32003"}', values: 0+600x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TagmaClockSkew",instance="a",member="late"}', value: 1}
          - {labels: '{alertname="TagmaSlowDisk",instance="slow"}', value: 1}
          - {labels: '{alertname="TagmaOverloaded",instance="busy"}', value: 1}

  - name: a disk that is nearly full or fills fast, but not a huge one with room left
    interval: 1m
    input_series:
      - {series: 'tagma_storage_free_bytes{instance="full"}', values: 5000000000x60}
      - {series: 'tagma_storage_capacity_bytes{instance="full"}', values: 100000000000x60}
      - {series: 'tagma_storage_free_bytes{instance="huge"}', values: 500000000000x60}
      - {series: 'tagma_storage_capacity_bytes{instance="huge"}', values: 10000000000000x60}
      - {series: 'tagma_storage_free_bytes{instance="filling"}', values: 90000000000-500000000x60}
      - {series: 'tagma_storage_capacity_bytes{instance="filling"}', values: 100000000000x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="TagmaDiskNearlyFull",instance="full"}', value: 1}
          - {labels: '{alertname="TagmaDiskFillingUp",instance="filling"}', value: 1}
