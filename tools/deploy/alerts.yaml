# Prometheus rules. The first three have thresholds to fit to your models.
groups:
  - name: infertrace
    rules:
      - alert: InferenceErrors
        expr: |
          sum by (runtime, model) (rate(infertrace_inference_errors_total[5m]))
            > 0.01 * sum by (runtime, model) (rate(infertrace_inferences_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of the inferences of {{ $labels.model }} fail
      - alert: InferenceSlowerThanUsual
        expr: |
          histogram_quantile(0.99, sum by (runtime, model, le) (rate(infertrace_inference_duration_seconds_bucket[10m])))
            > 2 * histogram_quantile(0.99, sum by (runtime, model, le) (rate(infertrace_inference_duration_seconds_bucket[6h] offset 1h)))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The p99 of {{ $labels.model }} is more than twice what it was
      - alert: InferenceStuck
        expr: infertrace_inference_oldest_age_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: An inference of {{ $labels.model }} on {{ $labels.host }} has run for ten minutes
      - alert: InfertraceDown
        expr: up == 0 and on (job, instance) max_over_time(infertrace_build_info[1h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} does not answer
      - alert: InfertraceLosesEvents
        expr: increase(infertrace_lost_events_total{cause=~"ring_full|process_events|gpu_ring_full"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The counts from {{ $labels.instance }} are too low ({{ $labels.cause }})
      - alert: InfertracePaused
        expr: infertrace_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Another session has kept the agent at {{ $labels.instance }} paused for half an hour
      - alert: InfertraceOutOfLabelSets
        expr: increase(infertrace_label_set_overflows_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: The agent at {{ $labels.instance }} counts some models as (other); raise --max-series
      - alert: InfertraceCannotExport
        expr: increase(infertrace_faults_total{kind="otlp_request_failed"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The collector does not take what the agent at {{ $labels.instance }} sends
      - alert: InfertraceNeedsRestart
        expr: infertrace_warnings_total{code=~"too_many_models|too_many_probes"} > 0
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} has no room for new models or libraries
