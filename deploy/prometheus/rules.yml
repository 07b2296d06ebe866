# A `job` is one set of replicas, and its name must contain "linalgd".
# docs/monitoring.md says what to do about each alert.
groups:
  - name: linalgd-records
    rules:
      - record: job:linalgd_jobs:rate5m
        expr: sum by (job) (rate(linalgd_jobs_total[5m]))
      - record: job:linalgd_jobs_queue_full:ratio_rate5m
        expr: |
          sum by (job) (rate(linalgd_rejected_total{reason="QUEUE_FULL"}[5m]))
          / job:linalgd_jobs:rate5m
      # The server's failures: not a caller's mistakes, nor refusals that ask for a retry elsewhere.
      - record: job:linalgd_jobs_failed:ratio_rate5m
        expr: |
          clamp_min(
            sum by (job) (rate(linalgd_jobs_total{code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            - sum by (job) (rate(linalgd_rejected_total{reason=~"QUEUE_FULL|DRAINING"}[5m])),
          0) / job:linalgd_jobs:rate5m
      - record: job:linalgd_fallback_jobs:ratio_rate5m
        expr: sum by (job) (rate(linalgd_fallback_jobs_total[5m])) / job:linalgd_jobs:rate5m
      - record: job_op:linalgd_job_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (job, op, le) (rate(linalgd_job_duration_seconds_bucket[5m])))
          >= 0
      - record: job:linalgd_queue_duration_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate(linalgd_queue_duration_seconds_bucket[5m])))
          >= 0
      - record: job:linalgd_store_misses:ratio_rate5m
        expr: |
          sum by (job) (rate(linalgd_store_lookups_total{result="miss"}[5m]))
          / sum by (job) (rate(linalgd_store_lookups_total[5m]))

  - name: linalgd-alerts
    rules:
      # The second half covers a job whose targets have all left service discovery.
      - alert: LinalgdDown
        expr: |
          max by (job) (up{job=~".*linalgd.*"}) == 0
          or (max by (job) (max_over_time(up{job=~".*linalgd.*"}[1h])) unless max by (job) (up))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
      - alert: LinalgdReplicaDown
        expr: up{job=~".*linalgd.*"} == 0 and on (job) max by (job) (up) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.instance }} of {{ $labels.job }} does not answer.
      - alert: LinalgdRestarting
        expr: changes(process_start_time_seconds{job=~".*linalgd.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.instance }} restarted {{ $value }} times in 30 minutes.
      - alert: LinalgdDeviceDown
        expr: linalgd_device_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} of {{ $labels.instance }} has left service.
      # increase() misses a failure that came before a process's first scrape. The second part
      # finds it in a new series, and the third in one that a restart left at the same value.
      - alert: LinalgdAuditFailed
        expr: |
          increase(linalgd_audits_total{result="fail"}[1h]) > 0
          or (
            max_over_time(linalgd_audits_total{result="fail"}[1h]) > 0
            unless max_over_time(linalgd_audits_total{result="fail"}[1h] offset 1h)
          )
          or (
            linalgd_audits_total{result="fail"} > 0
            and on (job, instance) time() - process_start_time_seconds < 3600
          )
        labels: {severity: critical}
        annotations:
          summary: A result from device {{ $labels.device }} of {{ $labels.instance }} failed its audit.
      - alert: LinalgdKernelDisabled
        expr: sum without (op) (linalgd_kernel_disabled) > 0
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} of {{ $labels.instance }} has {{ $value }} of its kernels switched off.
      - alert: LinalgdDataDamaged
        expr: sum by (job) (increase(linalgd_jobs_total{code="DATA_LOSS"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A durable tensor of {{ $labels.job }} has a damaged file.
      - alert: LinalgdDescriptorsRunningOut
        expr: process_open_fds{job=~".*linalgd.*"} / process_max_fds > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Replica {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors.
      - alert: LinalgdJobsFailing
        expr: job:linalgd_jobs_failed:ratio_rate5m > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its jobs."
      - alert: LinalgdOverloaded
        expr: job:linalgd_jobs_queue_full:ratio_rate5m > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has no room for {{ $value | humanizePercentage }} of its jobs."
      - alert: LinalgdQueueSlow
        expr: job:linalgd_queue_duration_seconds:p99_5m > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One job in 100 waits {{ $value | humanizeDuration }} for a worker of {{ $labels.job }}.
      # With one tenant, LinalgdOverloaded says the same.
      - alert: LinalgdTenantTurnedAway
        expr: |
          sum by (job, tenant) (rate(linalgd_tenant_queue_full_total[5m]))
          / sum by (job, tenant) (rate(linalgd_tenant_jobs_total[5m])) > 0.05
          and on (job) count by (job) (max by (job, tenant) (linalgd_tenant_weight)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tenant {{ $labels.tenant }} of {{ $labels.job }} gets QUEUE_FULL for {{ $value | humanizePercentage }} of its jobs.
      # Idle shares are lent, so passing one's share matters only while jobs wait.
      - alert: LinalgdTenantCrowding
        expr: |
          sum by (job, tenant) (rate(linalgd_tenant_device_seconds_total[5m]))
          / on (job) group_left sum by (job) (rate(linalgd_tenant_device_seconds_total[5m]))
          > clamp_min(
            1.5 * sum by (job, tenant) (linalgd_tenant_weight)
            / on (job) group_left sum by (job) (linalgd_tenant_weight),
          0.8)
          and on (job) job:linalgd_queue_duration_seconds:p99_5m > 0.25
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Tenant {{ $labels.tenant }} has {{ $value | humanizePercentage }} of the device time of {{ $labels.job }} while jobs wait.
      # Replicas that share a folder report the same bytes.
      - alert: LinalgdTenantDiskFilling
        expr: max by (job, tenant) (linalgd_tenant_data_bytes / (linalgd_tenant_data_limit_bytes > 0)) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tenant {{ $labels.tenant }} of {{ $labels.job }} has used {{ $value | humanizePercentage }} of its disk quota.
      # A new replica misses too, but it evicts nothing.
      - alert: LinalgdStoreThrashing
        expr: |
          job:linalgd_store_misses:ratio_rate5m > 0.05
          and sum by (job) (rate(linalgd_store_evictions_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store of {{ $labels.job }} misses {{ $value | humanizePercentage }} of lookups.
      - alert: LinalgdFallingBack
        expr: job:linalgd_fallback_jobs:ratio_rate5m > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} runs {{ $value | humanizePercentage }} of its jobs off the NPUs."
