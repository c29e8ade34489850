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
  - interval: 1m
    input_series:
      - {series: 'sealyard_path_healthy{path="lost"}', values: 1x4 0x9 1x10}
      - {series: 'sealyard_path_healthy{path="remounted"}', values: 1x4 0 1x20}
      - {series: 'sealyard_path_healthy{path="lost-by-one-host"}', values: 1x14 0 1 0 1 0 1 0 1 0 1}
      - {series: 'sealyard_path_writable{path="read-only"}', values: 1 0x20}
      - {series: 'sealyard_path_writable{path="remounted"}', values: 1x21}
    alert_rule_test:
      - {eval_time: 7m, alertname: SealyardPathLost, exp_alerts: []}
      - eval_time: 8m
        alertname: SealyardPathLost
        exp_alerts:
          - exp_labels: {severity: critical, path: lost}
            exp_annotations: {summary: "The sectors on path lost are out of reach: see `miner storage list`"}
      - eval_time: 20m
        alertname: SealyardPathLost
        exp_alerts:
          - exp_labels: {severity: critical, path: lost-by-one-host}
            exp_annotations: {summary: "The sectors on path lost-by-one-host are out of reach: see `miner storage list`"}
      - {eval_time: 10m, alertname: SealyardPathUnwritable, exp_alerts: []}
      - eval_time: 11m
        alertname: SealyardPathUnwritable
        exp_alerts:
          - exp_labels: {severity: warning, path: read-only}
            exp_annotations: {summary: "Path read-only takes no new files: see `miner storage list`"}
  - interval: 1m
    input_series:
      - {series: sealyard_deals_at_risk, values: 0x4 2x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: SealyardDealsAtRisk, exp_alerts: []}
      - eval_time: 15m
        alertname: SealyardDealsAtRisk
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Deals that may miss their deadlines: 2; see `miner pieces list`"}
  - interval: 1m
    input_series:
      - {series: sealyard_sectors_damaged, values: 0 0 3}
      - {series: sealyard_backup_timestamp_seconds, values: 0x1500}
    alert_rule_test:
      - {eval_time: 1m, alertname: SealyardSectorsDamaged, exp_alerts: []}
      - eval_time: 2m
        alertname: SealyardSectorsDamaged
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Stored sectors that are damaged: 3; see `miner storage scrub`"}
      - {eval_time: 24h, alertname: SealyardBackupOld, exp_alerts: []}
      - eval_time: 25h
        alertname: SealyardBackupOld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The miner has written no backup for a day: see its log"}
