# For "promtool test rules". Each alert has a case that fires it, and a near one that must not.
rule_files: [../helm/thermocline/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="a:9200", job="thermocline"}', values: 0x10}
    alert_rule_test:
      - alertname: ThermoclineDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 cannot be scraped.", runbook: "docs/runbook.md#thermoclinedown"}
  - interval: 1m
    input_series:
      - {series: 'up{instance="a:9200", job="thermocline"}', values: 1 0 0 0 1x10}
    alert_rule_test: [{alertname: ThermoclineDown, eval_time: 6m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="a:9200", job="thermocline"}', values: 100 200 300 400 500x5}
    alert_rule_test:
      - alertname: ThermoclineRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 keeps restarting.", runbook: "docs/runbook.md#thermoclinerestarting"}
  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="a:9200", job="thermocline"}', values: 100 200x8}
    alert_rule_test: [{alertname: ThermoclineRestarting, eval_time: 6m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_config_reloads_total{instance="a:9200", job="thermocline", result="failed"}', values: 0 0 1x8}
    alert_rule_test:
      - alertname: ThermoclineReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", result: "failed", severity: "warning"}
            exp_annotations: {summary: "a:9200 refused new settings, and runs on the old.", runbook: "docs/runbook.md#thermoclinereloadfailed"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_config_reloads_total{instance="a:9200", job="thermocline", result="failed"}', values: 3x10}
    alert_rule_test: [{alertname: ThermoclineReloadFailed, eval_time: 6m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_bypassed{instance="a:9200", job="thermocline"}', values: 1x70}
    alert_rule_test:
      - alertname: ThermoclineBypassed
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: "warning"}
            exp_annotations: {summary: "The cache is being bypassed.", runbook: "docs/runbook.md#thermoclinebypassed"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_bypassed{instance="a:9200", job="thermocline"}', values: 1x30 0x40}
    alert_rule_test: [{alertname: ThermoclineBypassed, eval_time: 65m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="rejected"}', values: 0+10x30}
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="counted"}', values: 0+100x30}
    alert_rule_test:
      - alertname: ThermoclineEventsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "thermocline rejects over 5% of query events.", runbook: "docs/runbook.md#thermoclineeventsrejected"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="rejected"}', values: 0+4x30}
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="counted"}', values: 0+100x30}
    alert_rule_test: [{alertname: ThermoclineEventsRejected, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_unavailable_total{instance="a:9200", job="thermocline"}', values: 0+5x20}
    alert_rule_test:
      - alertname: ThermoclineEventsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 answers query events with 503.", runbook: "docs/runbook.md#thermoclineeventsrefused"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_unavailable_total{instance="a:9200", job="thermocline"}', values: 0 5x20}
    alert_rule_test: [{alertname: ThermoclineEventsRefused, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_kafka_lag_events{instance="a:9200", job="thermocline", topic="bi", partition="0"}', values: 600x40}
      - {series: 'thermocline_lineage_kafka_lag_events{instance="a:9200", job="thermocline", topic="bi", partition="1"}', values: 600x40}
    alert_rule_test:
      - alertname: ThermoclineKafkaBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: "thermocline", topic: "bi", severity: "warning"}
            exp_annotations: {summary: "Over 1,000 events of bi wait to be counted.", runbook: "docs/runbook.md#thermoclinekafkabehind"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_kafka_lag_events{instance="a:9200", job="thermocline", topic="bi", partition="0"}', values: 600x40}
      - {series: 'thermocline_lineage_kafka_lag_events{instance="a:9200", job="thermocline", topic="bi", partition="1"}', values: 600x20 0x20}
    alert_rule_test: [{alertname: ThermoclineKafkaBehind, eval_time: 35m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_lost_events_total{instance="a:9200", job="thermocline"}', values: 0 0 40x8}
    alert_rule_test:
      - alertname: ThermoclineEventsLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "Kafka deleted events before a:9200 read them.", runbook: "docs/runbook.md#thermoclineeventslost"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_lost_events_total{instance="a:9200", job="thermocline"}', values: 40x10}
    alert_rule_test: [{alertname: ThermoclineEventsLost, eval_time: 6m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_tagger_leading{instance="a:9200", job="thermocline"}', values: 0x20}
      - {series: 'thermocline_tagger_leading{instance="b:9200", job="thermocline"}', values: 0x20}
    alert_rule_test:
      - alertname: ThermoclineNoTagger
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "No tagger of thermocline holds the lease.", runbook: "docs/runbook.md#thermoclinenotagger"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_tagger_leading{instance="a:9200", job="thermocline"}', values: 0x20}
      - {series: 'thermocline_tagger_leading{instance="b:9200", job="thermocline"}', values: 1x20}
    alert_rule_test: [{alertname: ThermoclineNoTagger, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_tagger_runs_total{instance="a:9200", job="thermocline", result="failed"}', values: _x4 1+6x40}
    alert_rule_test:
      - alertname: ThermoclinePlanFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", result: "failed", severity: "warning"}
            exp_annotations: {summary: "Plans of a:9200 end as failed.", runbook: "docs/runbook.md#thermoclineplanfailing"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_tagger_runs_total{instance="a:9200", job="thermocline", result="failed"}', values: _x4 1 2x40}
      - {series: 'thermocline_tagger_runs_total{instance="a:9200", job="thermocline", result="paused"}', values: _x4 1+6x40}
    alert_rule_test: [{alertname: ThermoclinePlanFailing, eval_time: 40m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_undone_changes_total{instance="a:9200", job="thermocline", result="refused"}', values: 0 0 1x8}
      - {series: 'thermocline_invalidator_undone_changes_total{instance="a:9200", job="thermocline", result="repaired"}', values: 0+1x10}
    alert_rule_test:
      - alertname: ThermoclineChangeUndone
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", result: "refused", severity: "critical"}
            exp_annotations: {summary: "A tag write undid another change in the metastore, and the repair ended as refused.", runbook: "docs/runbook.md#thermoclinechangeundone"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_undone_changes_total{instance="a:9200", job="thermocline", result="refused"}', values: 0x10}
      - {series: 'thermocline_invalidator_undone_changes_total{instance="a:9200", job="thermocline", result="repaired"}', values: 0+1x10}
    alert_rule_test: [{alertname: ThermoclineChangeUndone, eval_time: 6m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_lag_seconds{instance="a:9200", job="thermocline", source="catalog"}', values: 0+60x10}
      - {series: 'thermocline_invalidator_lag_seconds{instance="b:9200", job="thermocline", source="catalog"}', values: 0+60x10}
    alert_rule_test:
      - alertname: ThermoclineChangesBehind
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: "thermocline", source: "catalog", severity: "critical"}
            exp_annotations: {summary: "No invalidator is within a minute of the feed catalog.", runbook: "docs/runbook.md#thermoclinechangesbehind"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_lag_seconds{instance="a:9200", job="thermocline", source="catalog"}', values: 0+60x10}
      - {series: 'thermocline_invalidator_lag_seconds{instance="b:9200", job="thermocline", source="catalog"}', values: 1x10}
    alert_rule_test: [{alertname: ThermoclineChangesBehind, eval_time: 8m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_gaps_total{instance="a:9200", job="thermocline", source="catalog"}', values: 0x10 1x10 2x10 3x10}
    alert_rule_test:
      - alertname: ThermoclineChangesMissed
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", source: "catalog", severity: "warning"}
            exp_annotations: {summary: "The feed catalog keeps having gaps.", runbook: "docs/runbook.md#thermoclinechangesmissed"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_invalidator_gaps_total{instance="a:9200", job="thermocline", source="catalog"}', values: 0x10 1x30}
    alert_rule_test: [{alertname: ThermoclineChangesMissed, eval_time: 40m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_jobs_parked{instance="a:9200", job="thermocline"}', values: 2x20}
    alert_rule_test:
      - alertname: ThermoclineJobsParked
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "Loads or evictions keep failing.", runbook: "docs/runbook.md#thermoclinejobsparked"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_jobs_parked{instance="a:9200", job="thermocline"}', values: 2x10 0x10}
    alert_rule_test: [{alertname: ThermoclineJobsParked, eval_time: 18m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_sweep_overdue_locations{instance="a:9200", job="thermocline"}', values: 9x40}
    alert_rule_test:
      - alertname: ThermoclineSweepOverdue
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "Some tagged locations have not been listed for two periods.", runbook: "docs/runbook.md#thermoclinesweepoverdue"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_sweep_overdue_locations{instance="a:9200", job="thermocline"}', values: 9x20 0x20}
    alert_rule_test: [{alertname: ThermoclineSweepOverdue, eval_time: 35m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_hudi_lag_seconds{instance="a:9200", job="thermocline"}', values: 0+60x40}
    alert_rule_test:
      - alertname: ThermoclineHudiTableUnread
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "A tagged Hudi table's timeline cannot be read.", runbook: "docs/runbook.md#thermoclinehuditableunread"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_hudi_lag_seconds{instance="a:9200", job="thermocline"}', values: 0+60x20 5x20}
    alert_rule_test: [{alertname: ThermoclineHudiTableUnread, eval_time: 30m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_origin_faults_total{instance="a:9200", job="thermocline"}', values: 0+20x10}
      - {series: 'thermocline_cache_gets_total{instance="a:9200", job="thermocline", result="hit"}', values: 0+1000x10}
    alert_rule_test:
      - alertname: ThermoclineOriginFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "critical"}
            exp_annotations: {summary: "a:9200 fails over 1% of its requests.", runbook: "docs/runbook.md#thermoclineoriginfailing"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_origin_faults_total{instance="a:9200", job="thermocline"}', values: 0+5x10}
      - {series: 'thermocline_cache_gets_total{instance="a:9200", job="thermocline", result="hit"}', values: 0+1000x10}
    alert_rule_test: [{alertname: ThermoclineOriginFailing, eval_time: 8m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_page_corruptions_total{instance="a:9200", job="thermocline"}', values: 0+1x70}
    alert_rule_test:
      - alertname: ThermoclinePagesCorrupt
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "Pages of a:9200 keep failing their checksums.", runbook: "docs/runbook.md#thermoclinepagescorrupt"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_page_corruptions_total{instance="a:9200", job="thermocline"}', values: 0 30x70}
    alert_rule_test: [{alertname: ThermoclinePagesCorrupt, eval_time: 65m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_disks{instance="a:9200", job="thermocline", state="failed"}', values: 1x20}
    alert_rule_test:
      - alertname: ThermoclineDiskUnhealthy
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning", state: "failed"}
            exp_annotations: {summary: "a:9200 has a failed disk.", runbook: "docs/runbook.md#thermoclinediskunhealthy"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_disks{instance="a:9200", job="thermocline", state="healthy"}', values: 2x20}
      - {series: 'thermocline_cache_disks{instance="a:9200", job="thermocline", state="full"}', values: 1x5 0x15}
    alert_rule_test: [{alertname: ThermoclineDiskUnhealthy, eval_time: 18m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_ring_peers_down{instance="a:9200", job="thermocline"}', values: 1x20}
    alert_rule_test:
      - alertname: ThermoclinePeersDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "Nodes of thermocline cannot reach all their peers.", runbook: "docs/runbook.md#thermoclinepeersdown"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_ring_peers_down{instance="a:9200", job="thermocline"}', values: 1x5 0x15}
    alert_rule_test: [{alertname: ThermoclinePeersDown, eval_time: 18m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_ring_settled{instance="a:9200", job="thermocline"}', values: 0x20}
    alert_rule_test:
      - alertname: ThermoclineRingUnsettled
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 asks the origin for the version on every GET.", runbook: "docs/runbook.md#thermoclineringunsettled"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_ring_settled{instance="a:9200", job="thermocline"}', values: 0x5 1x15}
    alert_rule_test: [{alertname: ThermoclineRingUnsettled, eval_time: 18m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_hot_set_age_seconds{instance="a:9200", job="thermocline"}', values: 0+60x15}
    alert_rule_test:
      - alertname: ThermoclineNodeCutOff
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 cannot reach its invalidator.", runbook: "docs/runbook.md#thermoclinenodecutoff"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_cache_hot_set_age_seconds{instance="a:9200", job="thermocline"}', values: 0+60x8 1x6}
    alert_rule_test: [{alertname: ThermoclineNodeCutOff, eval_time: 12m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_alluxio_job_master_up{instance="a:9200", job="thermocline", cluster="bi"}', values: 0x20}
    alert_rule_test:
      - alertname: ThermoclineAlluxioDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: "thermocline", cluster: "bi", severity: "warning"}
            exp_annotations: {summary: "The Alluxio of bi cannot be loaded.", runbook: "docs/runbook.md#thermoclinealluxiodown"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_alluxio_job_master_up{instance="a:9200", job="thermocline", cluster="bi"}', values: 0x5 1x15}
    alert_rule_test: [{alertname: ThermoclineAlluxioDown, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_metaproxy_calls_total{instance="a:9200", job="thermocline", method="get_table", result="failed"}', values: _ 1+20x10}
      - {series: 'thermocline_metaproxy_calls_total{instance="a:9200", job="thermocline", method="get_table", result="cached"}', values: 0+1000x11}
    alert_rule_test:
      - alertname: ThermoclineProxyFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "critical"}
            exp_annotations: {summary: "a:9200 fails over 1% of metastore calls.", runbook: "docs/runbook.md#thermoclineproxyfailing"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_metaproxy_calls_total{instance="a:9200", job="thermocline", method="get_table", result="failed"}', values: _ 1+5x10}
      - {series: 'thermocline_metaproxy_calls_total{instance="a:9200", job="thermocline", method="get_table", result="cached"}', values: 0+1000x11}
    alert_rule_test: [{alertname: ThermoclineProxyFailing, eval_time: 9m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_metaproxy_mounts_up{instance="a:9200", job="thermocline", cluster="bi"}', values: 0x20}
    alert_rule_test:
      - alertname: ThermoclineProxyHasNoCache
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", cluster: "bi", severity: "warning"}
            exp_annotations: {summary: "a:9200 sends bi to no cache.", runbook: "docs/runbook.md#thermoclineproxyhasnocache"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_metaproxy_mounts_up{instance="a:9200", job="thermocline", cluster="bi"}', values: 0x5 1x15}
    alert_rule_test: [{alertname: ThermoclineProxyHasNoCache, eval_time: 18m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_coordinator_up{instance="a:9200", job="thermocline", cluster="bi", coordinator="one"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_draining{instance="a:9200", job="thermocline", cluster="bi", coordinator="one"}', values: 1x5}
      - {series: 'thermocline_gateway_coordinator_up{instance="a:9200", job="thermocline", cluster="bi", coordinator="two"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_draining{instance="a:9200", job="thermocline", cluster="bi", coordinator="two"}', values: 0x5}
    alert_rule_test:
      - alertname: ThermoclineClusterUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", cluster: "bi", severity: "critical"}
            exp_annotations: {summary: "a:9200 has no healthy coordinator of bi.", runbook: "docs/runbook.md#thermoclineclusterunreachable"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_coordinator_up{instance="a:9200", job="thermocline", cluster="bi", coordinator="one"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_draining{instance="a:9200", job="thermocline", cluster="bi", coordinator="one"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_up{instance="a:9200", job="thermocline", cluster="bi", coordinator="two"}', values: 1x5}
      - {series: 'thermocline_gateway_coordinator_draining{instance="a:9200", job="thermocline", cluster="bi", coordinator="two"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_up{instance="a:9200", job="thermocline", cluster="etl", coordinator="three"}', values: 0x5}
      - {series: 'thermocline_gateway_coordinator_draining{instance="a:9200", job="thermocline", cluster="etl", coordinator="three"}', values: 1x5}
    alert_rule_test: [{alertname: ThermoclineClusterUnreachable, eval_time: 4m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_queries_total{instance="a:9200", job="thermocline", cluster="", outcome="refused"}', values: 0+20x25}
      - {series: 'thermocline_gateway_queries_total{instance="a:9200", job="thermocline", cluster="bi", outcome="finished"}', values: 0+100x25}
    alert_rule_test:
      - alertname: ThermoclineQueriesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 refuses over 10% of queries.", runbook: "docs/runbook.md#thermoclinequeriesrefused"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_queries_total{instance="a:9200", job="thermocline", cluster="", outcome="refused"}', values: 0+5x25}
      - {series: 'thermocline_gateway_queries_total{instance="a:9200", job="thermocline", cluster="bi", outcome="finished"}', values: 0+100x25}
    alert_rule_test: [{alertname: ThermoclineQueriesRefused, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_redis_up{instance="a:9200", job="thermocline"}', values: 0x10}
    alert_rule_test:
      - alertname: ThermoclineGatewayHasNoRedis
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 cannot reach Redis.", runbook: "docs/runbook.md#thermoclinegatewayhasnoredis"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_redis_up{instance="a:9200", job="thermocline"}', values: 0x3 1x7}
    alert_rule_test: [{alertname: ThermoclineGatewayHasNoRedis, eval_time: 7m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_result_cache_up{instance="a:9200", job="thermocline"}', values: 0x6 1 0x10}
    alert_rule_test:
      - alertname: ThermoclineResultCacheOff
        eval_time: 13m
        exp_alerts:
          - exp_labels: {instance: "a:9200", job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "a:9200 can seldom or never answer from its result cache.", runbook: "docs/runbook.md#thermoclineresultcacheoff"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_gateway_result_cache_up{instance="a:9200", job="thermocline"}', values: 1x6 0 1x10}
    alert_rule_test: [{alertname: ThermoclineResultCacheOff, eval_time: 13m, exp_alerts: []}]
