rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sealyard_worker_enabled{worker="box-1"}', values: 1 0x10}
      - {series: 'sealyard_attempt_duration_seconds_count{task="PC2", outcome="failed"}', values: 0+1x60}
      - {series: 'sealyard_attempt_duration_seconds_count{task="PC2", outcome="done"}', values: 0+4x60}
      - {series: 'sealyard_attempt_duration_seconds_count{task="PC1", outcome="failed"}', values: 0+1x60}
      - {series: 'sealyard_attempt_duration_seconds_count{task="PC1", outcome="done"}', values: 0+40x60}
      - {series: 'sealyard_cpu_fallbacks_total{worker="box-1"}', values: 0x9 1x70}
      - {series: 'sealyard_cpu_fallbacks_total{worker="box-2"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: SealyardCPUFallback, exp_alerts: []}
      - eval_time: 10m
        alertname: SealyardCPUFallback
        exp_alerts:
          - exp_labels: {severity: warning, worker: box-1}
            exp_annotations: {summary: "A GPU task of box-1 fell back to the CPU: see `miner sealing workers`"}
      - {eval_time: 75m, alertname: SealyardCPUFallback, exp_alerts: []}
      - {eval_time: 4m, alertname: SealyardWorkerDisabled, exp_alerts: []}
      - eval_time: 7m
        alertname: SealyardWorkerDisabled
        exp_alerts:
          - exp_labels: {severity: warning, worker: box-1}
            exp_annotations: {summary: "box-1 takes no tasks: see `miner sealing workers`"}
      - eval_time: 45m
        alertname: SealyardManyFailures
        exp_alerts:
          - exp_labels: {severity: warning, task: PC2}
            exp_annotations: {summary: More than a tenth of PC2 attempts fail}
