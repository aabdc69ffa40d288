FROM python:3.11-slim
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /opt/monitor
COPY pyproject.toml uv.lock README.md ./
RUN uv venv && uv export --quiet --frozen --no-dev --extra celery --no-emit-project --output-file requirements.txt \
    && uv pip install --no-cache --no-config --compile-bytecode --no-deps --require-hashes --requirement requirements.txt
COPY insurance_monitor insurance_monitor
COPY dags dags
COPY plugins plugins
# Compose runs as the owner of the books folder, who has group 0 and no name in the image.
RUN uv pip install --no-cache --no-deps . && install -d -m 770 -o 50000 -g 0 /opt/airflow /opt/airflow/logs
ENV PATH=/opt/monitor/.venv/bin:$PATH HOME=/opt/airflow USER=airflow
USER 50000:0
CMD ["airflow", "--help"]
