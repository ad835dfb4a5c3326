# As alerts_test.yaml, for the alerts that take hours. Evaluating each minute would be slow.
evaluation_interval: 30m
rule_files: [../helm/thermocline/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'thermocline_build_info{instance="a:9200", job="thermocline", version="1.0.0"}', values: 1x400}
      - {series: 'thermocline_build_info{instance="b:9200", job="thermocline", version="1.1.0"}', values: 1x400}
    alert_rule_test:
      - alertname: ThermoclineVersionsMixed
        eval_time: 370m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "thermocline runs several versions.", runbook: "docs/runbook.md#thermoclineversionsmixed"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_build_info{instance="a:9200", job="thermocline", version="1.0.0"}', values: 1x60}
      - {series: 'thermocline_build_info{instance="b:9200", job="thermocline", version="1.1.0"}', values: 1x400}
    alert_rule_test: [{alertname: ThermoclineVersionsMixed, eval_time: 370m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_paused{instance="a:9200", job="thermocline"}', values: 1x400}
    alert_rule_test:
      - alertname: ThermoclinePaused
        eval_time: 370m
        exp_alerts:
          - exp_labels: {severity: "warning"}
            exp_annotations: {summary: "Tagging and loads are paused.", runbook: "docs/runbook.md#thermoclinepaused"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_paused{instance="a:9200", job="thermocline"}', values: 1x300 0x100}
    alert_rule_test: [{alertname: ThermoclinePaused, eval_time: 370m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="counted"}', values: 5x200}
    alert_rule_test:
      - alertname: ThermoclineNoEvents
        eval_time: 190m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "thermocline has counted no query for three hours.", runbook: "docs/runbook.md#thermoclinenoevents"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_lineage_events_total{instance="a:9200", job="thermocline", result="counted"}', values: 0+1x200}
    alert_rule_test: [{alertname: ThermoclineNoEvents, eval_time: 190m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'thermocline_reconcile_finished_timestamp_seconds{instance="a:9200", job="thermocline"}', values: 1000x3400}
    alert_rule_test:
      - alertname: ThermoclineReconcileOverdue
        eval_time: 3300m
        exp_alerts:
          - exp_labels: {job: "thermocline", severity: "warning"}
            exp_annotations: {summary: "No reconciliation has ended for two days.", runbook: "docs/runbook.md#thermoclinereconcileoverdue"}
  - interval: 1m
    input_series:
      - {series: 'thermocline_reconcile_finished_timestamp_seconds{instance="a:9200", job="thermocline"}', values: 1000x1440 87400x1960}
    alert_rule_test: [{alertname: ThermoclineReconcileOverdue, eval_time: 3300m, exp_alerts: []}]
