# Put POSTGRES_PASSWORD and REDIS_PASSWORD in .env first: see docs/deployment.md.
name: neurocourse

x-neurocourse: &neurocourse
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    NEUROCOURSE_DATABASE_URL: postgresql://neurocourse:${POSTGRES_PASSWORD:?set it in .env}@postgres/neurocourse
    NEUROCOURSE_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-worker: &worker
  <<: *neurocourse
  volumes: ["kernels:/home/neurocourse/.cache/numba"]
  healthcheck:
    test: [CMD, neurocourse, worker, --check]
    interval: 30s
    start_period: 30s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    # A failed statement is logged with its values unless told otherwise.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: neurocourse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, neurocourse]
      interval: 5s
      retries: 12

  redis:
    image: redis:7.0
    restart: unless-stopped
    # It holds only wake-up messages, which are sent again if lost, so it saves nothing.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  migrate:
    <<: *neurocourse
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: *neurocourse
    command: [api, --host, 0.0.0.0, --port, "8000"]
    # Loopback only. Put a TLS proxy in front.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=8)"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  short-worker:
    <<: *worker
    command: [worker, --queue, short]

  cohort-worker:
    <<: *worker
    command: [worker, --queue, cohort]

volumes:
  database:
  kernels:
