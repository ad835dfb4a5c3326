# Each alert has an entry of its name in docs/runbook.md.
groups:
  - name: thermocline-processes
    rules:
      - alert: ThermoclineDown
        expr: up{job=~".*thermocline.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/runbook.md#thermoclinedown
      - alert: ThermoclineRestarting
        expr: changes(process_start_time_seconds{job=~".*thermocline.*"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          runbook: docs/runbook.md#thermoclinerestarting
      - alert: ThermoclineReloadFailed
        expr: increase(thermocline_config_reloads_total{result="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused new settings, and runs on the old."
          runbook: docs/runbook.md#thermoclinereloadfailed
      - alert: ThermoclineVersionsMixed
        expr: count by (namespace, job) (count by (namespace, job, version) (thermocline_build_info)) > 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} runs several versions."
          runbook: docs/runbook.md#thermoclineversionsmixed
      - alert: ThermoclineBypassed
        expr: max by (namespace) (thermocline_bypassed) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The cache is being bypassed."
          runbook: docs/runbook.md#thermoclinebypassed
      - alert: ThermoclinePaused
        expr: max by (namespace) (thermocline_paused) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "Tagging and loads are paused."
          runbook: docs/runbook.md#thermoclinepaused
  - name: thermocline-events
    rules:
      - alert: ThermoclineNoEvents
        expr: sum by (namespace, job) (increase(thermocline_lineage_events_total{result="counted"}[1h])) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has counted no query for three hours."
          runbook: docs/runbook.md#thermoclinenoevents
      - alert: ThermoclineEventsRejected
        expr: |
          sum by (namespace, job) (rate(thermocline_lineage_events_total{result="rejected"}[15m]))
            > 0.05 * sum by (namespace, job) (rate(thermocline_lineage_events_total[15m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejects over 5% of query events."
          runbook: docs/runbook.md#thermoclineeventsrejected
      - alert: ThermoclineEventsRefused
        expr: rate(thermocline_lineage_unavailable_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers query events with 503."
          runbook: docs/runbook.md#thermoclineeventsrefused
      - alert: ThermoclineKafkaBehind
        expr: sum by (namespace, job, topic) (thermocline_lineage_kafka_lag_events) > 1000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Over 1,000 events of {{ $labels.topic }} wait to be counted."
          runbook: docs/runbook.md#thermoclinekafkabehind
      - alert: ThermoclineEventsLost
        expr: increase(thermocline_lineage_lost_events_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka deleted events before {{ $labels.instance }} read them."
          runbook: docs/runbook.md#thermoclineeventslost
  - name: thermocline-tags
    rules:
      - alert: ThermoclineNoTagger
        expr: max by (namespace, job) (thermocline_tagger_leading) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No tagger of {{ $labels.job }} holds the lease."
          runbook: docs/runbook.md#thermoclinenotagger
      - alert: ThermoclinePlanFailing
        expr: increase(thermocline_tagger_runs_total{result!~"done|paused"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Plans of {{ $labels.instance }} end as {{ $labels.result }}."
          runbook: docs/runbook.md#thermoclineplanfailing
      - alert: ThermoclineChangeUndone
        expr: increase(thermocline_invalidator_undone_changes_total{result!="repaired"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A tag write undid another change in the metastore, and the repair ended as {{ $labels.result }}."
          runbook: docs/runbook.md#thermoclinechangeundone
  - name: thermocline-changes
    rules:
      - alert: ThermoclineChangesBehind
        expr: min by (namespace, job, source) (thermocline_invalidator_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No invalidator is within a minute of the feed {{ $labels.source }}."
          runbook: docs/runbook.md#thermoclinechangesbehind
      - alert: ThermoclineChangesMissed
        expr: increase(thermocline_invalidator_gaps_total[6h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The feed {{ $labels.source }} keeps having gaps."
          runbook: docs/runbook.md#thermoclinechangesmissed
      - alert: ThermoclineJobsParked
        expr: max by (namespace, job) (thermocline_jobs_parked) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Loads or evictions keep failing."
          runbook: docs/runbook.md#thermoclinejobsparked
      - alert: ThermoclineSweepOverdue
        expr: max by (namespace, job) (thermocline_sweep_overdue_locations) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Some tagged locations have not been listed for two periods."
          runbook: docs/runbook.md#thermoclinesweepoverdue
      - alert: ThermoclineHudiTableUnread
        expr: max by (namespace, job) (thermocline_hudi_lag_seconds) > 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A tagged Hudi table's timeline cannot be read."
          runbook: docs/runbook.md#thermoclinehuditableunread
      - alert: ThermoclineReconcileOverdue
        expr: time() - max by (namespace, job) (thermocline_reconcile_finished_timestamp_seconds) > 2 * 86400
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "No reconciliation has ended for two days."
          runbook: docs/runbook.md#thermoclinereconcileoverdue
  - name: thermocline-caches
    rules:
      - alert: ThermoclineOriginFailing
        expr: |
          rate(thermocline_cache_origin_faults_total[5m])
            > 0.01 * sum without (result) (rate(thermocline_cache_gets_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of its requests."
          runbook: docs/runbook.md#thermoclineoriginfailing
      - alert: ThermoclineDiskUnhealthy
        expr: thermocline_cache_disks{state!="healthy"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a {{ $labels.state }} disk."
          runbook: docs/runbook.md#thermoclinediskunhealthy
      - alert: ThermoclinePagesCorrupt
        expr: increase(thermocline_cache_page_corruptions_total[15m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Pages of {{ $labels.instance }} keep failing their checksums."
          runbook: docs/runbook.md#thermoclinepagescorrupt
      - alert: ThermoclinePeersDown
        expr: max by (namespace, job) (thermocline_cache_ring_peers_down) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nodes of {{ $labels.job }} cannot reach all their peers."
          runbook: docs/runbook.md#thermoclinepeersdown
      - alert: ThermoclineRingUnsettled
        expr: thermocline_cache_ring_settled == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} asks the origin for the version on every GET."
          runbook: docs/runbook.md#thermoclineringunsettled
      - alert: ThermoclineNodeCutOff
        expr: thermocline_cache_hot_set_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its invalidator."
          runbook: docs/runbook.md#thermoclinenodecutoff
      - alert: ThermoclineAlluxioDown
        expr: max by (namespace, job, cluster) (thermocline_alluxio_job_master_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Alluxio of {{ $labels.cluster }} cannot be loaded."
          runbook: docs/runbook.md#thermoclinealluxiodown
  - name: thermocline-metaproxy
    rules:
      - alert: ThermoclineProxyFailing
        expr: |
          sum without (method, result) (rate(thermocline_metaproxy_calls_total{result="failed"}[5m]))
            > 0.01 * sum without (method, result) (rate(thermocline_metaproxy_calls_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails over 1% of metastore calls."
          runbook: docs/runbook.md#thermoclineproxyfailing
      - alert: ThermoclineProxyHasNoCache
        expr: thermocline_metaproxy_mounts_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sends {{ $labels.cluster }} to no cache."
          runbook: docs/runbook.md#thermoclineproxyhasnocache
  - name: thermocline-gateway
    rules:
      - alert: ThermoclineClusterUnreachable
        expr: |
          max without (coordinator) (thermocline_gateway_coordinator_up) == 0
            unless min without (coordinator) (thermocline_gateway_coordinator_draining) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no healthy coordinator of {{ $labels.cluster }}."
          runbook: docs/runbook.md#thermoclineclusterunreachable
      - alert: ThermoclineQueriesRefused
        expr: |
          sum without (cluster, outcome) (rate(thermocline_gateway_queries_total{outcome="refused"}[5m]))
            > 0.1 * sum without (cluster, outcome) (rate(thermocline_gateway_queries_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses over 10% of queries."
          runbook: docs/runbook.md#thermoclinequeriesrefused
      - alert: ThermoclineGatewayHasNoRedis
        expr: thermocline_gateway_redis_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis."
          runbook: docs/runbook.md#thermoclinegatewayhasnoredis
      - alert: ThermoclineResultCacheOff
        expr: avg_over_time(thermocline_gateway_result_cache_up[5m]) < 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can seldom or never answer from its result cache."
          runbook: docs/runbook.md#thermoclineresultcacheoff
