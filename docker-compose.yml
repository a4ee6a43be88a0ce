# `docker compose up` prints the administrator's key once, unless GMIE_API_KEY is set.
# Each gmie process applies the migrations as it starts. Only the API's port is published.
name: gmie

x-gmie: &gmie
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  # Any other GMIE_* or AWS_* setting goes in .env.
  env_file:
    - path: .env
      required: false
  environment:
    GMIE_DATABASE_URL: ${GMIE_DATABASE_URL:-postgresql://gmie@postgres/gmie}
    # Outside the URL, a password needs no escaping. One in the URL goes first.
    PGPASSWORD: ${POSTGRES_PASSWORD:-gmie}
    GMIE_BROKER_URL: ${GMIE_BROKER_URL:-redis://redis:6379/0}
    GMIE_API_KEY: ${GMIE_API_KEY:-}
    GMIE_LIVENESS_FILE: /tmp/gmie-worker-alive
  volumes:
    - data:/data
    - cache:/cache
  networks: [default, backend]
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  api:
    <<: *gmie
    command: [gmie, serve, --host, 0.0.0.0]
    ports:
      - ${GMIE_PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health/ready')"]
      interval: 10s
      timeout: 5s
      start_period: 10m

  worker:
    <<: *gmie
    command: [gmie, worker]
    # Predictions come first when the two compete for the cores.
    cpu_shares: 128
    healthcheck:
      test: [CMD-SHELL, "test -n \"$$(find $$GMIE_LIVENESS_FILE -mmin -1)\""]
      interval: 30s
      timeout: 5s
      start_period: 10m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: gmie
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-gmie}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [backend]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gmie]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:7
    restart: unless-stopped
    # A message only wakes a worker, so nothing here needs to be saved.
    command: [redis-server, --save, ""]
    networks: [backend]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  backend:
    internal: true

volumes:
  data:
  cache:
  postgres:
