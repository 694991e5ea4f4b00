# (umask 077; deploy/new-secrets.sh > deploy/.env)
# docker compose -f deploy/compose.yaml up --build --scale worker=3
name: toolfleet

x-toolfleet: &toolfleet
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  # Longer than limits.drainMs.
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  depends_on:
    nats: { condition: service_healthy }

x-environment: &environment
  NATS_URL: nats://nats:4222
  OTEL_EXPORTER_OTLP_ENDPOINT: http://otel-collector:4318
  # Prometheus scrapes the metrics instead.
  OTEL_METRICS_EXPORTER: none
  OTEL_TRACES_SAMPLER: parentbased_traceidratio
  OTEL_TRACES_SAMPLER_ARG: ${TRACED_SHARE:-1}

services:
  nats:
    image: nats:2.10-alpine
    command: [--config, /etc/nats/nats.conf]
    restart: unless-stopped
    environment:
      NATS_STORE_DIR: /data
      NATS_COORDINATOR_PASSWORD: ${NATS_COORDINATOR_PASSWORD:?write deploy/.env with deploy/new-secrets.sh}
      NATS_WORKER_PASSWORD: ${NATS_WORKER_PASSWORD:?write deploy/.env with deploy/new-secrets.sh}
      NATS_OPERATOR_PASSWORD: ${NATS_OPERATOR_PASSWORD:?write deploy/.env with deploy/new-secrets.sh}
    volumes:
      - ./nats/nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    ports: ['127.0.0.1:4222:4222']
    healthcheck:
      test: [CMD, wget, -q, --spider, 'http://127.0.0.1:8222/healthz']
      interval: 5s

  coordinator:
    <<: *toolfleet
    command: [serve]
    environment:
      <<: *environment
      NATS_USER: coordinator
      NATS_PASSWORD: ${NATS_COORDINATOR_PASSWORD}
      AGENT_TOKEN: ${AGENT_TOKEN:?write deploy/.env with deploy/new-secrets.sh}
      OPERATOR_TOKEN: ${OPERATOR_TOKEN:?write deploy/.env with deploy/new-secrets.sh}
    ports: ['127.0.0.1:7070:7070']
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7070/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 10s

  worker:
    <<: *toolfleet
    command: [worker, --port, '9464', --host, 0.0.0.0]
    environment:
      <<: *environment
      NATS_USER: worker-default
      NATS_PASSWORD: ${NATS_WORKER_PASSWORD}
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 10s

  otel-collector:
    image: otel/opentelemetry-collector:0.111.0
    command: [--config, /etc/otelcol/config.yaml]
    restart: unless-stopped
    volumes:
      - ./otel-collector.yaml:/etc/otelcol/config.yaml:ro

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    restart: unless-stopped
    environment:
      COLLECTOR_OTLP_GRPC_HOST_PORT: 0.0.0.0:4317
      MEMORY_MAX_TRACES: '100000'
    ports: ['127.0.0.1:16686:16686']

  prometheus:
    image: prom/prometheus:v2.54.1
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ['127.0.0.1:9090:9090']

  grafana:
    image: grafana/grafana:11.2.2
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?write deploy/.env with deploy/new-secrets.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/toolfleet/dashboard.json
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/toolfleet.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/toolfleet.yaml:ro
      - ./grafana/dashboard.json:/etc/toolfleet/dashboard.json:ro
    ports: ['127.0.0.1:3000:3000']

volumes:
  nats:
  prometheus:
