global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: stretto
    static_configs:
      - targets: ["coordinator-1:8400", "coordinator-2:8400"]
