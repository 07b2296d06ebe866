# linalgd, Prometheus and Grafana, published on loopback only:
#   docker compose -f deploy/compose.yaml up --build
# compose.data.yaml adds a volume for durable tensors.
name: linalgd

services:
  linalgd:
    build: ..
    image: linalgd:local
    command: [--log-format=json, --drain-timeout=30s]
    ports: ["127.0.0.1:50051:50051"]
    # The server takes its memory budget from this limit.
    mem_limit: ${MEMORY_LIMIT:-4g}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 35s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus-data:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/linalgd/dashboards/linalgd.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/linalgd/dashboards:ro
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  prometheus-data:
