# Write .env with `insurance-monitor airflow env`, put books in ./books, then:
#   docker compose up --build
#   EXECUTOR=CeleryExecutor docker compose --profile celery up --build --scale worker=2
name: insurance-monitor

x-airflow: &airflow
  build: .
  init: true
  user: "${MONITOR_UID:?run insurance-monitor airflow env}:0"
  restart: unless-stopped
  volumes:
    - ./books:/opt/books
    - logs:/opt/airflow/logs
  depends_on:
    migrate: {condition: service_completed_successfully}
  # For the variables that books name with `env:` or `urls_from`, the signing key, and a bucket's credentials.
  env_file: [{path: .env, required: false}]
  environment:
    AIRFLOW_HOME: /opt/airflow
    AIRFLOW__CORE__DAGS_FOLDER: /opt/monitor/dags
    AIRFLOW__CORE__PLUGINS_FOLDER: /opt/monitor/plugins
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "False"
    AIRFLOW__CORE__EXECUTOR: ${EXECUTOR:-LocalExecutor}
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin,viewer:viewer
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/passwords.json
    AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW__CORE__FERNET_KEY:?}
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__API__SECRET_KEY: ${AIRFLOW__API__SECRET_KEY:?}
    AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW__API_AUTH__JWT_SECRET:?}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://monitor:${POSTGRES_PASSWORD:?}@postgres:5432/monitor
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "2"
    # For `[store] database = "airflow:monitor_store"` in a book.
    AIRFLOW_CONN_MONITOR_STORE: postgresql://monitor:${POSTGRES_PASSWORD:?}@postgres:5432/monitor
    INSURANCE_MONITOR_BOOKS: ${BOOKS_URL:-/opt/books}
    INSURANCE_MONITOR_ALERT_URLS: ${INSURANCE_MONITOR_ALERT_URLS:-mailto://mail:1025?from=monitor@example.com&to=pricing@example.com}
    INSURANCE_MONITOR_DAYS_AFTER: ${INSURANCE_MONITOR_DAYS_AFTER:-}
    INSURANCE_MONITOR_WAIT_DAYS: ${INSURANCE_MONITOR_WAIT_DAYS:-}
    INSURANCE_MONITOR_FIRST_MONTH: ${INSURANCE_MONITOR_FIRST_MONTH:-}
    INSURANCE_MONITOR_HEARTBEAT_URL: ${INSURANCE_MONITOR_HEARTBEAT_URL:-}
    PASSWORDS: '{"admin": "${ADMIN_PASSWORD:?}", "viewer": "${VIEWER_PASSWORD:?}"}'

x-patiently: &patiently {interval: 20s, timeout: 20s, retries: 6, start_period: 60s}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: monitor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, monitor], interval: 5s, retries: 12}

  mail:
    image: axllent/mailpit:v1.27
    restart: unless-stopped
    user: "65534"
    ports: ["127.0.0.1:8025:8025"]
    healthcheck: {<<: *patiently, test: [CMD, /mailpit, readyz]}

  migrate:
    <<: *airflow
    restart: "no"
    command: airflow db migrate
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [sh, -c, 'umask 077 && printenv PASSWORDS > "$$AIRFLOW_HOME/passwords.json" && exec airflow api-server']
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *patiently
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/api/v2/version')"]

  scheduler:
    <<: *airflow
    command: airflow scheduler --skip-serve-logs
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck: {<<: *patiently, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]}

  dag-processor:
    <<: *airflow
    command: airflow dag-processor
    healthcheck: {<<: *patiently, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]}

  triggerer:
    <<: *airflow
    command: airflow triggerer --skip-serve-logs
    healthcheck: {<<: *patiently, test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]}

  redis:
    image: redis:7.2
    profiles: [celery]
    restart: unless-stopped
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    command: [sh, -c, 'exec redis-server --requirepass "$$REDISCLI_AUTH"']
    healthcheck: {test: [CMD, redis-cli, ping], interval: 5s, retries: 12}

  worker:
    <<: *airflow
    profiles: [celery]
    command: airflow celery worker --skip-serve-logs
    depends_on:
      api-server: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *patiently
      test: [CMD-SHELL, 'celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$(hostname)"']

volumes:
  postgres:
  logs:
