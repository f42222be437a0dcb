# Merge this into your own, or run: prometheus --config.file deploy/prometheus/prometheus.yml
rule_files: [rules.yml]

scrape_configs:
  - job_name: dibs  # The rules expect this name.
    scrape_interval: 15s
    authorization:
      credentials_file: dibs-token  # From: dibs token create --name prometheus > dibs-token
    static_configs:
      - targets: ["localhost:8642"]  # The --listen of each server, and not a load balancer in front of them.
