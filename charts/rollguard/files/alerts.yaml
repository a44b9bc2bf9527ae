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
