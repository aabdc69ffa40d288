"""How long does a first month take from the command line, from Python and on Airflow, on simulated books?"""

import shutil
import sys
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner.table import Table
from benchmarks.support.large_book import DECEMBER, book_file
from benchmarks.support.timing import seconds_and_megabytes
from insurance_monitor.deployment.local import airflow_environment, running_airflow
from insurance_monitor.deployment.schedule import MONTHLY
from rigs.airflow_api import Client
from rigs.books import COMMAND
from rigs.postgres import free_port

SECONDS = {"Policies": ",d"} | dict.fromkeys(
    ["`run`, seconds", "`run_month`, seconds", "The DAG, seconds"], ".1f"
)
SCRIPT = f"""
import datetime, pathlib, sys, insurance_monitor as monitor
monitor.run_month(monitor.open_book(pathlib.Path(sys.argv[1])), datetime.date.fromisoformat("{DECEMBER}"))
"""


def on_airflow(books):
    """From the run's start to its end. Airflow is up already, as it would be."""
    with TemporaryDirectory() as home:
        environment = airflow_environment(Path(home), books, free_port()) | {
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "False"
        }
        with running_airflow(environment):
            (admin := Client(environment)).unpause(MONTHLY)
            run = admin.trigger(as_of=DECEMBER)
    assert run["state"] == "success"
    return (
        datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["start_date"])
    ).total_seconds()


def measure(policies):
    with book_file(policies) as book:
        for command in ([COMMAND, "run", book, "--as-of", DECEMBER], [sys.executable, "-c", SCRIPT, book]):
            yield seconds_and_megabytes(*command)[0]
            shutil.rmtree(book.with_name("store"))
        yield on_airflow(book.parent)


def run(smoke: bool) -> list[Table]:
    sizes = [10_000] if smoke else [20_000, 2_000_000]
    return [Table("seconds", SECONDS, [[size, *measure(size)] for size in sizes])]
