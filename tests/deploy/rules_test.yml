# For `promtool test rules`. Each alert is shown a case that must fire, a near miss that must not,
# and a moment before it has lasted long enough.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: replicas that do not answer
    interval: 1m
    input_series:
      - {series: 'up{job="linalgd-dead", instance="a"}', values: 0x30}
      - {series: 'up{job="linalgd-dead", instance="b"}', values: 0x30}
      - {series: 'up{job="linalgd-limping", instance="c"}', values: 0x30}
      - {series: 'up{job="linalgd-limping", instance="d"}', values: 1x30}
      - {series: 'up{job="linalgd-gone", instance="e"}', values: 1x5 stale}
      - {series: 'up{job="linalgd-rolled", instance="old"}', values: 1x5 stale}
      - {series: 'up{job="linalgd-rolled", instance="new"}', values: _x5 0 1x30}
      - {series: 'up{job="another-service", instance="f"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: LinalgdDown}
      - eval_time: 10m
        alertname: LinalgdDown
        exp_alerts:
          - exp_labels: {severity: critical, job: linalgd-dead}
            exp_annotations: {summary: No replica of linalgd-dead answers.}
          - exp_labels: {severity: critical, job: linalgd-gone}
            exp_annotations: {summary: No replica of linalgd-gone answers.}
      - {eval_time: 4m, alertname: LinalgdReplicaDown}
      - eval_time: 10m
        alertname: LinalgdReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd-limping, instance: c}
            exp_annotations: {summary: Replica c of linalgd-limping does not answer.}

  - name: restarts and lost devices
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="linalgd", instance="a"}', values: 1 2 3 4x40}
      - {series: 'process_start_time_seconds{job="linalgd", instance="b"}', values: 1 2 3x40}
      - {series: 'process_start_time_seconds{job="another-service"}', values: 1+1x40}
      - {series: 'linalgd_device_up{job="linalgd", instance="a", device="ascend:0"}', values: 1x9}
      - {series: 'linalgd_device_up{job="linalgd", instance="a", device="ascend:1"}', values: 1 0x9}
    alert_rule_test:
      - eval_time: 5m
        alertname: LinalgdRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a}
            exp_annotations: {summary: Replica a restarted 3 times in 30 minutes.}
      - {eval_time: 35m, alertname: LinalgdRestarting}
      - {eval_time: 1m, alertname: LinalgdDeviceDown}
      - eval_time: 3m
        alertname: LinalgdDeviceDown
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a, device: "ascend:1"}
            exp_annotations: {summary: "Device ascend:1 of a has left service."}

  - name: one failed audit fires at once and for an hour, even before the first scrape
    interval: 1m
    input_series:
      - {series: 'linalgd_audits_total{job="linalgd", instance="sound", device="cpu", result="fail"}', values: 0x300}
      - {series: 'linalgd_audits_total{job="linalgd", instance="sound", device="cpu", result="pass"}', values: 0+9x300}
      - {series: 'linalgd_audits_total{job="linalgd", instance="sound", device="cpu", result="skipped"}', values: 0+1x300}
      - {series: 'process_start_time_seconds{job="linalgd", instance="sound"}', values: 0x300}
      - {series: 'linalgd_audits_total{job="linalgd", instance="first", device="cpu", result="fail"}', values: 0x129 1x170}
      - {series: 'linalgd_audits_total{job="linalgd", instance="new", device="cpu", result="fail"}', values: _x130 1x170}
      - {series: 'linalgd_audits_total{job="linalgd", instance="gone", device="cpu", result="fail"}', values: _x130 1 stale}
      - {series: 'linalgd_audits_total{job="linalgd", instance="again", device="cpu", result="fail"}', values: 1x129 2x170}
      - {series: 'linalgd_audits_total{job="linalgd", instance="restarted", device="cpu", result="fail"}', values: 1x300}
      - {series: 'process_start_time_seconds{job="linalgd", instance="restarted"}', values: 0x129 7790x170}
    alert_rule_test:
      - {eval_time: 129m, alertname: LinalgdAuditFailed}
      - eval_time: 130m
        alertname: LinalgdAuditFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: linalgd, instance: first, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of first failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: new, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of new failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: gone, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of gone failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: again, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of again failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: restarted, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of restarted failed its audit.}
      - eval_time: 185m
        alertname: LinalgdAuditFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: linalgd, instance: first, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of first failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: new, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of new failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: gone, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of gone failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: again, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of again failed its audit.}
          - exp_labels: {severity: critical, job: linalgd, instance: restarted, device: cpu, result: fail}
            exp_annotations: {summary: A result from device cpu of restarted failed its audit.}
      - {eval_time: 195m, alertname: LinalgdAuditFailed}

  - name: kernels that are switched off
    interval: 1m
    input_series:
      - {series: 'linalgd_kernel_disabled{job="linalgd", instance="a", device="cpu", op="argmin"}', values: 0x4 1x200}
      - {series: 'linalgd_kernel_disabled{job="linalgd", instance="a", device="cpu", op="argmax"}', values: 0x4 1x200}
      - {series: 'linalgd_kernel_disabled{job="linalgd", instance="a", device="cpu", op="sum"}', values: 0x205}
      - {series: 'linalgd_kernel_disabled{job="linalgd", instance="a", device="ascend:0", op="argmin"}', values: 0x205}
      - {series: 'linalgd_kernel_disabled{job="linalgd", instance="b", device="cpu", op="argmin"}', values: 0x205}
    alert_rule_test:
      - {eval_time: 4m, alertname: LinalgdKernelDisabled}
      - eval_time: 200m
        alertname: LinalgdKernelDisabled
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a, device: cpu}
            exp_annotations: {summary: Device cpu of a has 2 of its kernels switched off.}

  - name: descriptors
    interval: 1m
    input_series:
      - {series: 'process_open_fds{job="linalgd", instance="a"}', values: 900x9}
      - {series: 'process_max_fds{job="linalgd", instance="a"}', values: 1000x9}
      - {series: 'process_open_fds{job="linalgd", instance="b"}', values: 1500x9}
      - {series: 'process_max_fds{job="linalgd", instance="b"}', values: 2000x9}
      - {series: 'process_open_fds{job="another-service"}', values: 999x9}
      - {series: 'process_max_fds{job="another-service"}', values: 1000x9}
    alert_rule_test:
      - {eval_time: 1m, alertname: LinalgdDescriptorsRunningOut}
      - eval_time: 3m
        alertname: LinalgdDescriptorsRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, instance: a}
            exp_annotations: {summary: Replica a uses 90% of its file descriptors.}

  - name: failures are not confused with overload, draining or mistakes
    interval: 1m
    input_series:
      - {series: 'linalgd_jobs_total{job="faulty", code="OK"}', values: 0+5640x30}
      - {series: 'linalgd_jobs_total{job="faulty", code="INTERNAL"}', values: 0+60x30}
      - {series: 'linalgd_jobs_total{job="faulty", code="UNAVAILABLE"}', values: 0+120x30}
      - {series: 'linalgd_jobs_total{job="faulty", code="DEADLINE_EXCEEDED"}', values: 0+180x30}
      - {series: 'linalgd_rejected_total{job="faulty", reason="QUEUE_FULL"}', values: 0+30x30}
      - {series: 'linalgd_jobs_total{job="busy", code="OK"}', values: 0+3000x30}
      - {series: 'linalgd_jobs_total{job="busy", code="INTERNAL"}', values: 0+30x30}
      - {series: 'linalgd_jobs_total{job="busy", code="INVALID_ARGUMENT"}', values: 0+1170x30}
      - {series: 'linalgd_jobs_total{job="busy", code="UNAVAILABLE"}', values: 0+1800x30}
      - {series: 'linalgd_rejected_total{job="busy", reason="QUEUE_FULL"}', values: 0+1200x30}
      - {series: 'linalgd_rejected_total{job="busy", reason="DRAINING"}', values: 0+600x30}
      - {series: 'linalgd_jobs_total{job="idle", code="OK"}', values: 7x30}
      - {series: 'linalgd_jobs_total{job="idle", code="INTERNAL"}', values: 7x30}
      - {series: 'linalgd_rejected_total{job="idle", reason="QUEUE_FULL"}', values: 0x30}
    promql_expr_test:
      - expr: round(job:linalgd_jobs:rate5m)
        eval_time: 20m
        exp_samples:
          - {labels: '{job="faulty"}', value: 100}
          - {labels: '{job="busy"}', value: 100}
          - {labels: '{job="idle"}', value: 0}
    alert_rule_test:
      - {eval_time: 9m, alertname: LinalgdJobsFailing}
      - eval_time: 20m
        alertname: LinalgdJobsFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: faulty}
            exp_annotations: {summary: faulty fails 5.5% of its jobs.}
      - {eval_time: 9m, alertname: LinalgdOverloaded}
      - eval_time: 20m
        alertname: LinalgdOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, job: busy}
            exp_annotations: {summary: busy has no room for 20% of its jobs.}

  - name: percentiles are over all replicas
    interval: 1m
    input_series:
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="a", le="0.25"}', values: 0+98x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="a", le="0.5"}', values: 0+98x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="a", le="+Inf"}', values: 0+98x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="b", le="0.25"}', values: 0x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="b", le="0.5"}', values: 0+2x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="slow", instance="b", le="+Inf"}', values: 0+2x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="quick", le="0.25"}', values: 0+995x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="quick", le="0.5"}', values: 0+1000x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="quick", le="+Inf"}', values: 0+1000x30}
      - {series: 'linalgd_job_duration_seconds_bucket{job="slow", op="argmin", le="1"}', values: 0+100x30}
      - {series: 'linalgd_job_duration_seconds_bucket{job="slow", op="argmin", le="+Inf"}', values: 0+100x30}
      - {series: 'linalgd_job_duration_seconds_bucket{job="slow", op="unused", le="1"}', values: 0x30}
      - {series: 'linalgd_job_duration_seconds_bucket{job="slow", op="unused", le="+Inf"}', values: 0x30}
    promql_expr_test:
      - expr: round(1000 * job_op:linalgd_job_duration_seconds:p99_5m)
        eval_time: 20m
        exp_samples:
          - {labels: '{job="slow", op="argmin"}', value: 990}
    alert_rule_test:
      - {eval_time: 14m, alertname: LinalgdQueueSlow}
      - eval_time: 20m
        alertname: LinalgdQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: slow}
            exp_annotations: {summary: One job in 100 waits 375ms for a worker of slow.}

  - name: thrashing takes both misses and evictions
    interval: 1m
    input_series:
      - {series: 'linalgd_store_lookups_total{job="small", result="hit"}', values: 0+90x30}
      - {series: 'linalgd_store_lookups_total{job="small", result="miss"}', values: 0+10x30}
      - {series: 'linalgd_store_evictions_total{job="small"}', values: 0+10x30}
      - {series: 'linalgd_store_lookups_total{job="cold", result="hit"}', values: 0+90x30}
      - {series: 'linalgd_store_lookups_total{job="cold", result="miss"}', values: 0+10x30}
      - {series: 'linalgd_store_evictions_total{job="cold"}', values: 0x30}
      - {series: 'linalgd_store_lookups_total{job="full", result="hit"}', values: 0+96x30}
      - {series: 'linalgd_store_lookups_total{job="full", result="miss"}', values: 0+4x30}
      - {series: 'linalgd_store_evictions_total{job="full"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: LinalgdStoreThrashing}
      - eval_time: 20m
        alertname: LinalgdStoreThrashing
        exp_alerts:
          - exp_labels: {severity: warning, job: small}
            exp_annotations: {summary: The store of small misses 10% of lookups.}

  - name: damaged data
    interval: 1m
    input_series:
      - {series: 'linalgd_jobs_total{job="rotten", code="DATA_LOSS"}', values: 0x9 1x80}
      - {series: 'linalgd_jobs_total{job="sound", code="DATA_LOSS"}', values: 0x90}
      - {series: 'linalgd_jobs_total{job="sound", code="NOT_FOUND"}', values: 0+5x90}
    alert_rule_test:
      - {eval_time: 9m, alertname: LinalgdDataDamaged}
      - eval_time: 11m
        alertname: LinalgdDataDamaged
        exp_alerts:
          - exp_labels: {severity: critical, job: rotten}
            exp_annotations: {summary: A durable tensor of rotten has a damaged file.}
      - {eval_time: 75m, alertname: LinalgdDataDamaged}

  - name: fallbacks
    interval: 1m
    input_series:
      - {series: 'linalgd_jobs_total{job="doubles", code="OK"}', values: 0+100x40}
      - {series: 'linalgd_fallback_jobs_total{job="doubles"}', values: 0+75x40}
      - {series: 'linalgd_jobs_total{job="singles", code="OK"}', values: 0+100x40}
      - {series: 'linalgd_fallback_jobs_total{job="singles"}', values: 0+45x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: LinalgdFallingBack}
      - eval_time: 35m
        alertname: LinalgdFallingBack
        exp_alerts:
          - exp_labels: {severity: info, job: doubles}
            exp_annotations: {summary: doubles runs 75% of its jobs off the NPUs.}

  - name: a tenant that is turned away
    interval: 1m
    input_series:
      - {series: 'linalgd_tenant_weight{job="shared", tenant="research"}', values: 1x20}
      - {series: 'linalgd_tenant_jobs_total{job="shared", tenant="research"}', values: 0+100x20}
      - {series: 'linalgd_tenant_queue_full_total{job="shared", tenant="research"}', values: 0+25x20}
      - {series: 'linalgd_tenant_weight{job="shared", tenant="search"}', values: 3x20}
      - {series: 'linalgd_tenant_jobs_total{job="shared", tenant="search"}', values: 0+100x20}
      - {series: 'linalgd_tenant_queue_full_total{job="shared", tenant="search"}', values: 0+4x20}
      - {series: 'linalgd_tenant_weight{job="alone", instance="a", tenant="default"}', values: 1x20}
      - {series: 'linalgd_tenant_weight{job="alone", instance="b", tenant="default"}', values: 1x20}
      - {series: 'linalgd_tenant_jobs_total{job="alone", tenant="default"}', values: 0+100x20}
      - {series: 'linalgd_tenant_queue_full_total{job="alone", tenant="default"}', values: 0+25x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: LinalgdTenantTurnedAway}
      - eval_time: 15m
        alertname: LinalgdTenantTurnedAway
        exp_alerts:
          - exp_labels: {severity: warning, job: shared, tenant: research}
            exp_annotations: {summary: Tenant research of shared gets QUEUE_FULL for 25% of its jobs.}

  # In each job `research` has 90% of the time. In "calm" nothing waits, and in "entitled" that is
  # what its weight gives it.
  - name: a tenant that crowds out the others
    interval: 1m
    input_series:
      - {series: 'linalgd_tenant_device_seconds_total{job="crowded", tenant="research"}', values: 0+90x30}
      - {series: 'linalgd_tenant_device_seconds_total{job="crowded", tenant="search"}', values: 0+10x30}
      - {series: 'linalgd_tenant_weight{job="crowded", tenant="research"}', values: 1x30}
      - {series: 'linalgd_tenant_weight{job="crowded", tenant="search"}', values: 3x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="crowded", le="0.5"}', values: 0x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="crowded", le="+Inf"}', values: 0+100x30}
      - {series: 'linalgd_tenant_device_seconds_total{job="calm", tenant="research"}', values: 0+90x30}
      - {series: 'linalgd_tenant_device_seconds_total{job="calm", tenant="search"}', values: 0+10x30}
      - {series: 'linalgd_tenant_weight{job="calm", tenant="research"}', values: 1x30}
      - {series: 'linalgd_tenant_weight{job="calm", tenant="search"}', values: 3x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="calm", le="0.1"}', values: 0+100x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="calm", le="+Inf"}', values: 0+100x30}
      - {series: 'linalgd_tenant_device_seconds_total{job="entitled", tenant="research"}', values: 0+90x30}
      - {series: 'linalgd_tenant_device_seconds_total{job="entitled", tenant="search"}', values: 0+10x30}
      - {series: 'linalgd_tenant_weight{job="entitled", tenant="research"}', values: 9x30}
      - {series: 'linalgd_tenant_weight{job="entitled", tenant="search"}', values: 1x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="entitled", le="0.5"}', values: 0x30}
      - {series: 'linalgd_queue_duration_seconds_bucket{job="entitled", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: LinalgdTenantCrowding}
      - eval_time: 20m
        alertname: LinalgdTenantCrowding
        exp_alerts:
          - exp_labels: {severity: info, job: crowded, tenant: research}
            exp_annotations: {summary: Tenant research has 90% of the device time of crowded while jobs wait.}

  - name: a disk quota that is nearly used
    interval: 1m
    input_series:
      - {series: 'linalgd_tenant_data_bytes{job="linalgd", instance="a", tenant="search"}', values: 95x20}
      - {series: 'linalgd_tenant_data_limit_bytes{job="linalgd", instance="a", tenant="search"}', values: 100x20}
      - {series: 'linalgd_tenant_data_bytes{job="linalgd", instance="b", tenant="search"}', values: 95x20}
      - {series: 'linalgd_tenant_data_limit_bytes{job="linalgd", instance="b", tenant="search"}', values: 100x20}
      - {series: 'linalgd_tenant_data_bytes{job="linalgd", instance="a", tenant="research"}', values: 85x20}
      - {series: 'linalgd_tenant_data_limit_bytes{job="linalgd", instance="a", tenant="research"}', values: 100x20}
      - {series: 'linalgd_tenant_data_bytes{job="linalgd", instance="a", tenant="default"}', values: 500x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: LinalgdTenantDiskFilling}
      - eval_time: 15m
        alertname: LinalgdTenantDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, job: linalgd, tenant: search}
            exp_annotations: {summary: Tenant search of linalgd has used 95% of its disk quota.}
