# Alert rules for a Sealyard cluster. Add this file to rule_files in prometheus.yml.
groups:
  - name: sealyard
    rules:
      - alert: SealyardDaemonDown
        expr: up{job=~"sealyard.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: SealyardWorkerDisabled
        expr: sealyard_worker_enabled == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} takes no tasks: see `miner sealing workers`"
      - alert: SealyardWorkerSetAside
        expr: sealyard_worker_set_aside > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.worker }} fails tasks that others complete, or is too slow for a ticket"
      - alert: SealyardGPUOutOfService
        expr: min by (worker, gpu) (sealyard_gpu_healthy) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.gpu }} of {{ $labels.worker }} is out of service"
      - alert: SealyardCPUFallback
        expr: max by (worker) (increase(sealyard_cpu_fallbacks_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A GPU task of {{ $labels.worker }} fell back to the CPU: see `miner sealing workers`"
      - alert: SealyardSectorsFailed
        expr: sealyard_sectors{state="Failed"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Failed sectors: {{ $value }}"
      - alert: SealyardTaskFitsNoWorker
        expr: sealyard_queue_unplaceable_tasks > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "No worker can run {{ $labels.task }}: see `miner sealing why`"
      - alert: SealyardManyFailures
        expr: |
          sum by (task) (increase(sealyard_attempt_duration_seconds_count{outcome="failed"}[6h]))
            / sum by (task) (increase(sealyard_attempt_duration_seconds_count[6h])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of {{ $labels.task }} attempts fail"
      - alert: SealyardC2WaitsLong
        expr: max(sealyard_queue_longest_wait_seconds{task="C2"}) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A C2 has waited for more than 6 hours"
      - alert: SealyardDealsAtRisk
        expr: sealyard_deals_at_risk > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Deals that may miss their deadlines: {{ $value }}; see `miner pieces list`"
      - alert: SealyardSectorsDamaged
        expr: sealyard_sectors_damaged > 0
        labels: {severity: critical}
        annotations:
          summary: "Stored sectors that are damaged: {{ $value }}; see `miner storage scrub`"
      - alert: SealyardBackupOld
        expr: time() - sealyard_backup_timestamp_seconds > 24 * 3600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The miner has written no backup for a day: see its log"
      # A shared path that only some boxes have lost flips between healthy and not. The average catches that too.
      - alert: SealyardPathLost
        expr: avg_over_time(sealyard_path_healthy[2m]) < 0.9
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The sectors on path {{ $labels.path }} are out of reach: see `miner storage list`"
      - alert: SealyardPathUnwritable
        expr: sealyard_path_writable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Path {{ $labels.path }} takes no new files: see `miner storage list`"
