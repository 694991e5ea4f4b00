global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

# Compose gives a service's name one address for each replica.
scrape_configs:
  - job_name: toolfleet-coordinator
    dns_sd_configs:
      - { names: [coordinator], type: A, port: 7070, refresh_interval: 10s }
  - job_name: toolfleet-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 10s }
