# Prometheus alert rules for Tagma. TagmaNodeDown expects a job whose name starts with "tagma".
groups:
  - name: tagma
    rules:
      - alert: TagmaNodeDown
        expr: up{job=~"tagma.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          cure: Run tagma doctor --home FOLDER on its host.

      - alert: TagmaChainStalled
        expr: tagma_consensus_stalled_seconds > 10 and tagma_consensus_syncing == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Transactions wait on {{ $labels.instance }}, and nothing commits"
          cure: Run tagma doctor.

      - alert: TagmaNoQuorum
        expr: tagma_consensus_quorum == 0 and tagma_consensus_syncing == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} hears too few validators"
          cure: Run tagma doctor, which names the missing ones.

      - alert: TagmaAlarm
        expr: increase(tagma_consensus_alarms_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} raised the alarm {{ $labels.alarm }}"
          cure: Read its log, which names the validator and what it did.

      - alert: TagmaValidatorNotVoting
        expr: tagma_consensus_voting == 0 and tagma_consensus_power > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has power and does not vote"
          cure: Run tagma doctor on it for the reason.

      - alert: TagmaValidatorMissing
        expr: tagma_member_power > 0 unless tagma_member_voting == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no votes from {{ $labels.member }}"
          cure: Run tagma doctor, and tell that member's operator.

      - alert: TagmaFrequentViewChanges
        expr: increase(tagma_consensus_events_total{event="view-entered"}[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps changing its primary"
          cure: Read the complaints in its log, and raise consensus.timeout if links are slow.

      - alert: TagmaNodeBehind
        expr: tagma_consensus_syncing == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is still catching up"
          cure: Check that its height or its snapshot advances.

      - alert: TagmaClockSkew
        expr: abs(tagma_member_clock_skew_seconds) > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.member }} differ"
          cure: Turn on time synchronisation on both hosts.

      - alert: TagmaDiskNearlyFull
        expr: tagma_storage_free_bytes < clamp_max(tagma_storage_capacity_bytes / 10, 50e9)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full"
          cure: Add space, or set storage.retain.

      - alert: TagmaDiskFillingUp
        expr: predict_linear(tagma_storage_free_bytes[1h], 6 * 3600) < 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within 6 hours"
          cure: Add space, or set storage.retain.

      - alert: TagmaSlowDisk
        expr: rate(tagma_storage_commit_seconds_sum[5m]) / rate(tagma_storage_commit_seconds_count[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take over 250 ms"
          cure: Put its data on a local SSD, and move other work off the host.

      - alert: TagmaOverloaded
        expr: rate(tagma_rpc_refused_transactions_total{code="-32006"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns transactions away as busy"
          cure: Slow the clients down, or give the validators more cores.
