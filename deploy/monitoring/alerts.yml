# Prometheus rules for Shoal. They expect one job, named shoal, for each cluster's nodes.
groups:
  - name: shoal
    rules:
      - alert: ShoalNodeDown
        expr: up{job="shoal"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: ShoalSlotsUnserved
        expr: min by (job) (shoal_cluster_slots_ok) < 16384
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Only {{ $value }} of 16384 slots are served. Run shoal status."
      - alert: ShoalShardStuck
        expr: shoal_info{cluster_my_phase="stuck"} == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "No node of the shard of {{ $labels.instance }} is sure to hold every write, so an operator must decide. Run shoal status."
      - alert: ShoalClusterNotReady
        expr: max by (job) (shoal_cluster_ready) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A shard has no primary, or too few voters are in reach for a failover. Run shoal status."
      - alert: ShoalNodeNotReady
        expr: shoal_cluster_my_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} neither serves nor is in sync."
      - alert: ShoalOnlyCopy
        # A spare, or a shard that was never given a replica, is left out.
        expr: shoal_cluster_my_shard_in_sync == 1 and shoal_primary == 1 and max_over_time(shoal_cluster_my_shard_in_sync[7d]) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no replica in sync, so nothing can take over from it."
      - alert: ShoalFailover
        expr: changes(shoal_cluster_my_shard_epoch[10m]) > 0 and shoal_primary == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has taken over its shard."
      - alert: ShoalReplicaLinkDown
        expr: shoal_master_link_status == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost the link to its primary."
      - alert: ShoalLogFailing
        expr: shoal_aof_last_write_status == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log. Check the disk."
      - alert: ShoalSnapshotFailing
        expr: shoal_rdb_last_bgsave_status == 0 or shoal_aof_last_bgrewrite_status == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last snapshot of {{ $labels.instance }} failed. Check the disk."
      - alert: ShoalDurabilityWeakened
        expr: shoal_durability_weakened > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "appendonly, appendfsync or replica-ack lets {{ $labels.instance }} lose acknowledged writes."
      - alert: ShoalMemoryNearlyFull
        expr: >
          (shoal_used_memory_bytes - shoal_mem_not_counted_for_evict_bytes) / (shoal_maxmemory_bytes > 0) > 0.9
          and on (job, instance) shoal_info{maxmemory_policy="noeviction"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of maxmemory, and evicts nothing."
      - alert: ShoalWritesRefused
        expr: increase(shoal_errorstat_total{code=~"OOM|MISCONF|NOREPLICAS"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Writes to {{ $labels.instance }} get {{ $labels.code }}."
      - alert: ShoalNearMaxclients
        expr: shoal_connected_clients / shoal_maxclients > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of maxclients."
