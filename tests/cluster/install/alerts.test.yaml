rule_files: [../../../charts/rollguard/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, with one passing error of each kind
    interval: 1m
    input_series:
      - {series: 'rollguard_config_valid{instance="a"}', values: 1x30}
      - {series: 'rollguard_leader{instance="a"}', values: 1x30}
      - {series: 'rollguard_leader{instance="b"}', values: 0x30}
      - {series: 'rollguard_cache_synced{resource="pods"}', values: 1x10 0 0 1x17}
      - {series: rollguard_certificate_expiry_timestamp_seconds, values: 2592000x30}
      - {series: 'rollguard_certificate_reloads_total{outcome="error"}', values: 0x5 1x24}
      - {series: 'rollguard_reviews_total{webhook="mutate",outcome="error"}', values: 0x5 1x24}
      - {series: 'rollguard_reviews_total{webhook="mutate",outcome="denied"}', values: 0+9x30}
      - {series: 'rollguard_controller_errors_total{action="status"}', values: 0x5 1x24}
      - {series: 'rollguard_review_duration_seconds_bucket{webhook="mutate",le="0.001"}', values: 0+9x30}
      - {series: 'rollguard_review_duration_seconds_bucket{webhook="mutate",le="+Inf"}', values: 0+9x30}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: running, with every fault
    interval: 1m
    input_series:
      - {series: 'rollguard_config_valid{instance="a"}', values: 0x30}
      - {series: 'rollguard_leader{instance="a"}', values: 0x30}
      - {series: 'rollguard_cache_synced{resource="pods"}', values: 0x30}
      - {series: rollguard_certificate_expiry_timestamp_seconds, values: 86400x30}
      - {series: 'rollguard_certificate_reloads_total{outcome="error"}', values: 0+1x30}
      - {series: 'rollguard_reviews_total{webhook="mutate",outcome="error"}', values: 0+1x30}
      - {series: 'rollguard_controller_errors_total{action="status"}', values: 0+1x30}
      - {series: 'rollguard_review_duration_seconds_bucket{webhook="mutate",le="1"}', values: 0x30}
      - {series: 'rollguard_review_duration_seconds_bucket{webhook="mutate",le="+Inf"}', values: 0+9x30}
      # A change of leader moves the series to another replica, and must not make a second alert.
      - {series: 'rollguard_upgrade_stalled{instance="a",order="shop",reason="Partition"}', values: 1x30}
      - {series: 'rollguard_upgrade_stalled{instance="b",order="shop",reason="Partition"}', values: 1x30}
      - {series: 'rollguard_remedies{instance="b",remedy="grow-volumes",state="blocked"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RollguardCacheStale"}', value: 1}
          - {labels: '{alertname="RollguardCertificateExpiring"}', value: 1}
          - {labels: '{alertname="RollguardCertificateUpkeepFailing"}', value: 1}
          - {labels: '{alertname="RollguardConfigInvalid"}', value: 1}
          - {labels: '{alertname="RollguardControllerErrors"}', value: 1}
          - {labels: '{alertname="RollguardNoLeader"}', value: 1}
          - {labels: '{alertname="RollguardRemedyBlocked"}', value: 1}
          - {labels: '{alertname="RollguardReviewErrors"}', value: 1}
          - {labels: '{alertname="RollguardReviewsSlow"}', value: 1}
          - {labels: '{alertname="RollguardUpgradeStalled"}', value: 1}

  - name: restarted, and never ready again
    interval: 1m
    input_series:
      - {series: 'rollguard_config_valid{instance="a"}', values: 1x30}
      - {series: 'rollguard_leader{instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RollguardDown"}', value: 1}
