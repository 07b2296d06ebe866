# For deploy/compose.yaml. In Kubernetes the chart's ServiceMonitor does this.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: linalgd
    static_configs:
      - targets: ["linalgd:9464"]
