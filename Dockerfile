FROM python:3.11-slim
RUN pip install --no-cache-dir uv
WORKDIR /opt/monitor
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --frozen --no-cache --no-dev --extra celery --no-install-project
COPY insurance_monitor insurance_monitor
COPY dags dags
COPY plugins plugins
# Compose runs as the owner of the books folder, who has group 0 and no name in the image.
RUN uv sync --frozen --no-cache --no-dev --extra celery && install -d -m 770 -o 50000 -g 0 /opt/airflow /opt/airflow/logs
ENV PATH=/opt/monitor/.venv/bin:$PATH HOME=/opt/airflow USER=airflow
USER 50000:0
CMD ["airflow", "--help"]
