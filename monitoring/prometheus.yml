# Scrapes the four nodes of `tagma devnet`. Give each network a job of its own.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tagma
    # For a node with TLS and tokens, scrape its rpc.metrics_listen, or add:
    # scheme: https
    # authorization: {credentials_file: /etc/prometheus/tagma-token}
    static_configs:
      - targets: ["127.0.0.1:7101", "127.0.0.1:7111", "127.0.0.1:7121", "127.0.0.1:7131"]
