# Written by scripts/render-deploy from charts/rollguard. Change it with a Kustomize overlay.
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "rollguard-system"
  name: rollguard-dashboard
  labels:
    app.kubernetes.io/name: rollguard
    app.kubernetes.io/instance: "rollguard"
    app.kubernetes.io/component: webhook
    grafana_dashboard: "1"
data:
  rollguard.json: |
    {
      "uid": "rollguard",
      "title": "rollguard",
      "schemaVersion": 39,
      "refresh": "30s",
      "time": {"from": "now-6h", "to": "now"},
      "templating": {"list": [
        {"name": "datasource", "label": "Data source", "type": "datasource", "query": "prometheus"},
        {"name": "job", "label": "Job", "type": "query", "datasource": {"type": "prometheus", "uid": "${datasource}"}, "query": "label_values(rollguard_config_valid, job)", "refresh": 2, "includeAll": true, "allValue": ".*"}
      ]},
      "panels": [
        {
          "id": 1, "type": "stat", "title": "Replicas",
          "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "red", "value": null}, {"color": "orange", "value": 1}, {"color": "green", "value": 2}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "count(rollguard_config_valid{job=~\"$job\"}) or vector(0)", "instant": true}
          ]
        },
        {
          "id": 2, "type": "stat", "title": "Stalled instances",
          "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "count(max by (order_namespace, order, instance_namespace, instance_name) (rollguard_upgrade_stalled{job=~\"$job\"}) > 0) or vector(0)", "instant": true}
          ]
        },
        {
          "id": 3, "type": "stat", "title": "Held workloads",
          "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "blue", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(max by (order_namespace, order) (rollguard_held_workloads{job=~\"$job\"})) or vector(0)", "instant": true}
          ]
        },
        {
          "id": 4, "type": "stat", "title": "Stale watches",
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(1 - rollguard_cache_synced{job=~\"$job\"})", "instant": true}
          ]
        },
        {
          "id": 5, "type": "stat", "title": "Replicas with a bad config",
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(1 - rollguard_config_valid{job=~\"$job\"})", "instant": true}
          ]
        },
        {
          "id": 6, "type": "stat", "title": "Certificate expires in",
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s", "thresholds": {"mode": "absolute", "steps": [{"color": "red", "value": null}, {"color": "green", "value": 1209600}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "min(rollguard_certificate_expiry_timestamp_seconds{job=~\"$job\"}) - time()", "instant": true}
          ]
        },
        {
          "id": 7, "type": "timeseries", "title": "Reviews",
          "gridPos": {"x": 0, "y": 4, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "reqps"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (webhook, outcome) (rate(rollguard_reviews_total{job=~\"$job\"}[$__rate_interval]))", "legendFormat": "{{webhook}} {{outcome}}"}
          ]
        },
        {
          "id": 8, "type": "timeseries", "title": "Time to answer",
          "gridPos": {"x": 12, "y": 4, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "histogram_quantile(0.5, sum by (webhook, le) (rate(rollguard_review_duration_seconds_bucket{job=~\"$job\"}[$__rate_interval])))", "legendFormat": "{{webhook}} median"},
            {"refId": "B", "expr": "histogram_quantile(0.99, sum by (webhook, le) (rate(rollguard_review_duration_seconds_bucket{job=~\"$job\"}[$__rate_interval])))", "legendFormat": "{{webhook}} p99"}
          ]
        },
        {
          "id": 9, "type": "timeseries", "title": "Repairs, denials and warnings",
          "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (rule, outcome) (increase(rollguard_findings_total{job=~\"$job\", outcome!~\"would_.*\"}[$__rate_interval])) > 0", "legendFormat": "{{rule}} {{outcome}}"}
          ]
        },
        {
          "id": 10, "type": "timeseries", "title": "What enforce would do",
          "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (rule, outcome) (increase(rollguard_findings_total{job=~\"$job\", outcome=~\"would_.*\"}[$__rate_interval])) > 0", "legendFormat": "{{rule}} {{outcome}}"}
          ]
        },
        {
          "id": 11, "type": "timeseries", "title": "Ordered instances",
          "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (phase) (max by (order_namespace, order, phase) (rollguard_order_instances{job=~\"$job\"}))", "legendFormat": "{{phase}}"}
          ]
        },
        {
          "id": 12, "type": "table", "title": "Stalled upgrades",
          "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "max by (order, instance_namespace, instance_name, workload, reason, partition) (rollguard_upgrade_stalled{job=~\"$job\"}) > 0", "instant": true, "format": "table"}
          ],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true, "Value": true}}}]
        },
        {
          "id": 13, "type": "timeseries", "title": "Errors",
          "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum by (resource) (increase(rollguard_cache_errors_total{job=~\"$job\"}[$__rate_interval]))", "legendFormat": "watch {{resource}}"},
            {"refId": "B", "expr": "sum by (action) (increase(rollguard_controller_errors_total{job=~\"$job\"}[$__rate_interval]))", "legendFormat": "write {{action}}"},
            {"refId": "C", "expr": "sum(increase(rollguard_certificate_reloads_total{job=~\"$job\", outcome=\"error\"}[$__rate_interval]))", "legendFormat": "certificate"}
          ]
        },
        {
          "id": 14, "type": "timeseries", "title": "Cached objects",
          "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "max by (resource) (rollguard_cache_objects{job=~\"$job\"})", "legendFormat": "{{resource}}"}
          ]
        },
        {
          "id": 15, "type": "table", "title": "Activity by namespace",
          "description": "Writes in the chosen time range that a rule acted on, or in warn mode would have. A series that began in the range counts whole.",
          "gridPos": {"x": 0, "y": 36, "w": 24, "h": 10},
          "datasource": {"type": "prometheus", "uid": "${datasource}"},
          "fieldConfig": {"defaults": {"unit": "short", "custom": {"filterable": true}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "round(sum by (object_namespace, rule, outcome) ((max_over_time(rollguard_namespace_findings_total{job=~\"$job\"}[$__range]) unless rollguard_namespace_findings_total{job=~\"$job\"} offset $__range) or increase(rollguard_namespace_findings_total{job=~\"$job\"}[$__range]))) > 0", "instant": true, "format": "table"}
          ],
          "transformations": [{"id": "organize", "options": {"excludeByName": {"Time": true}, "renameByName": {"object_namespace": "namespace", "Value": "writes"}}}]
        }
      ]
    }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: rollguard
    app.kubernetes.io/name: rollguard
spec:
  groups:
    - name: rollguard
      rules:
        - alert: RollguardUpgradeStalled
          expr: max by (order_namespace, order, instance_namespace, instance_name, reason, workload) (rollguard_upgrade_stalled) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: An ordered upgrade has stalled.
            description: "Order {{ $labels.order }} waits for {{ $labels.workload }} in {{ $labels.instance_namespace }}: {{ $labels.reason }}. Run `rollguard status -A`."
  
        - alert: RollguardDown
          # A replica serves this metric only once it is ready.
          expr: absent(rollguard_leader)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No replica of rollguard answers.
            description: Ordered upgrades are refused, and other writes get no repair. Look at rollguard's pods.
  
        - alert: RollguardNoLeader
          expr: max(rollguard_leader) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No replica of rollguard runs the controller.
            description: Holds are not released and stalls are not reported. Look at its Lease and its log.
  
        - alert: RollguardCertificateExpiring
          expr: rollguard_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: rollguard's certificate is close to its expiry.
            description: "{{ $labels.instance }} serves a certificate that ends in {{ $value | humanizeDuration }}. Its log says why it was not renewed."
  
        - alert: RollguardCertificateUpkeepFailing
          expr: increase(rollguard_certificate_reloads_total{outcome="error"}[5m]) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: rollguard cannot renew or publish its certificate.
            description: "{{ $labels.instance }} keeps serving its last good one. Its log names the step that fails."
  
        - alert: RollguardCacheStale
          expr: rollguard_cache_synced == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: rollguard decides from a stale view of the cluster.
            description: "{{ $labels.instance }} cannot watch {{ $labels.resource }}. Check its permissions and its route to the API server."
  
        - alert: RollguardConfigInvalid
          expr: rollguard_config_valid == 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: rollguard's config file does not load.
            description: "{{ $labels.instance }} keeps its last good policy, but no new replica can start. Its log names the line."
  
        - alert: RollguardReviewErrors
          expr: sum by (webhook) (increase(rollguard_reviews_total{outcome="error"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: rollguard keeps getting reviews that it cannot decide.
            description: "The {{ $labels.webhook }} webhook has had errors for 15 minutes. Its log has each one."
  
        - alert: RollguardReviewsSlow
          expr: histogram_quantile(0.99, sum by (webhook, le) (rate(rollguard_review_duration_seconds_bucket[10m]))) > 0.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: rollguard slows writes down.
            description: "One review in a hundred takes the {{ $labels.webhook }} webhook {{ $value | humanizeDuration }} or more. Check its CPU."
  
        - alert: RollguardControllerErrors
          expr: sum by (action) (increase(rollguard_controller_errors_total[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: rollguard's controller cannot write.
            description: "Its {{ $labels.action }} writes have failed for 15 minutes. Its log has the API server's answer."
  
        - alert: RollguardRemedyBlocked
          expr: sum by (remedy) (rollguard_remedies{state="blocked"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A remedy cannot go on.
            description: "{{ $labels.remedy }} has been blocked for 5 minutes. `rollguard status -A` has the workload and the cause."
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  namespace: "rollguard-system"
  name: rollguard
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: rollguard
    app.kubernetes.io/name: rollguard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rollguard
      app.kubernetes.io/instance: "rollguard"
      app.kubernetes.io/component: webhook
  endpoints:
    - port: metrics
