"""Runs docker-compose.yml's Airflow services as plain processes, with two Celery workers, and kills one mid-task.

Needs docker-compose, redis-server, PostgreSQL and the `celery` extra, but no Docker engine.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.runner.table import Table
from insurance_monitor.deployment.schedule import MONTHLY
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.workflows.evidence import verify_trail
from rigs.absent import Absent, need_libraries, need_programs
from rigs.airflow_api import Client, eventually
from rigs.books import YEAR_END, cli, make_book
from rigs.listeners import mail_server
from rigs.postgres import Postgres, free_port

ROOT = Path(__file__).parents[1]
BOOKS = 4
RECOVERY = {"Books": "d", "Tasks retried": "d", "Books with one result, the right one": "d", "Messages": "d"}


def compose_services(home, replacements):
    """The file's services as Compose reads them, with loopback addresses for the containers' names."""
    cli("airflow", "env", "--output", home / ".env")
    command = [
        "docker-compose",
        "--env-file",
        home / ".env",
        "--profile",
        "celery",
        "config",
        "--format",
        "json",
    ]
    text = subprocess.check_output(
        command, cwd=ROOT, env=os.environ | {"EXECUTOR": "CeleryExecutor"}, text=True
    )
    for inside, outside in replacements.items():
        text = text.replace(inside, str(outside))
    return json.loads(text.replace("$$", "$"))["services"]


def kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)


def kill_a_worker(home, stack):
    database = stack.enter_context(Postgres()).new_database().split("@")[1]
    api, redis, mail = (free_port() for _ in range(3))
    inbox = stack.enter_context(mail_server(mail))
    services = compose_services(
        home,
        {
            "postgres:5432/monitor": database,
            "api-server:8080": f"127.0.0.1:{api}",
            "127.0.0.1:8080": f"127.0.0.1:{api}",
            "redis:6379": f"127.0.0.1:{redis}",
            "mail:1025": f"127.0.0.1:{mail}",
            "exec redis-server": f"exec redis-server --bind 127.0.0.1 --port {redis}",
            "/opt/airflow": home,
            "/opt/books": home / "books",
            "/opt/monitor": ROOT,
        },
    )
    local = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(api),
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",  # five minutes by default
        "INSURANCE_MONITOR_FIRST_MONTH": "2199-01",  # no scheduled run
    }
    environment = os.environ | services["scheduler"]["environment"] | local

    def start(name, *more):
        log = stack.enter_context((home / f"{name}.log").open("a"))
        own = environment | services[name]["environment"] | local
        process = psutil.Popen([*services[name]["command"], *more], env=own, cwd=home, stdout=log, stderr=log)
        stack.callback(kill_with_children, process)
        return process

    def is_healthy(name):
        kind, *test = services[name]["healthcheck"]["test"]
        return (
            subprocess.run(test, shell=kind == "CMD-SHELL", env=environment, capture_output=True).returncode
            == 0
        )

    stack.enter_context(
        patch.dict(os.environ, AIRFLOW_CONN_MONITOR_STORE=environment["AIRFLOW_CONN_MONITOR_STORE"])
    )
    books = [
        make_book(home / "books" / f"b{n}", '[store]\ndatabase = "airflow:monitor_store"\n', name=f"b{n}")
        for n in range(BOOKS)
    ]
    assert start("migrate").wait() == 0
    for name in ("redis", "api-server", "scheduler", "dag-processor", "worker"):
        start(name)
    doomed = start("worker", "--celery-hostname", "doomed@%h", "--pid", str(home / "doomed.pid"))
    for name in ("api-server", "scheduler", "dag-processor", "worker"):
        eventually(lambda name=name: is_healthy(name))

    admin = Client(environment)
    admin.unpause(MONTHLY)
    admin.api(
        "POST",
        f"dags/{MONTHLY}/dagRuns",
        logical_date=None,
        run_after="2020-01-01T00:00:00Z",
        conf={"as_of": str(YEAR_END)},
    )

    def is_mid_task():
        running = [
            task
            for task in admin.tasks(admin.runs()[0])
            if task["state"] == "running" and task["task_id"] in ("book.pull", "book.record")
        ]
        return {task["pid"] for task in running} & {child.pid for child in doomed.children(recursive=True)}

    eventually(is_mid_task)
    kill_with_children(doomed)
    (run,) = admin.finished(1)
    assert run["state"] == "success"

    expected, found = run_month(make_book(home / "alone"), YEAR_END)["result_digest"], []
    for book in books:
        with book.store.read() as records:
            found.append(([each["result_digest"] for each in records.runs()], verify_trail(book.path).status))
    retried = sum(task["try_number"] > 1 for task in admin.tasks(run))
    return [BOOKS, retried, found.count(([expected], "consistent")), len(inbox)]


def run(smoke: bool) -> list[Table]:
    if smoke:
        raise Absent("it runs servers for minutes, so it has no smoke size")
    need_programs("docker-compose", "redis-server")
    need_libraries("celery", "redis")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        return [Table("recovery", RECOVERY, [kill_a_worker(Path(scratch), stack)])]
