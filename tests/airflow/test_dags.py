"""The DAGs on real Airflow, without its servers."""

import json
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.local import airflow_environment
from insurance_monitor.governance.daily import daily_care
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.scheduled import data_has_arrived
from insurance_monitor.pipeline.steps import STEPS
from rigs.books import YEAR_END, cli, make_book, small_book
from rigs.postgres import free_port

PARSE = """
import json, sys, time
from airflow.dag_processing.dagbag import DagBag
import airflow.providers.standard.operators.hitl, airflow.providers.standard.operators.trigger_dagrun
from airflow import plugins_manager
started = time.process_time()
bag = DagBag()
print(json.dumps({
    "errors": bag.import_errors,
    "seconds": time.process_time() - started,
    "plugins": [app["url_prefix"] for app in plugins_manager.get_fastapi_plugins()[0]],
    "heavy": sorted({"polars", "catboost", "great_expectations", "evidently", "matplotlib"} & set(sys.modules)),
    "dags": {
        name: {"doc": dag.doc_md, "tasks": {t.task_id: bool(t.on_failure_callback) for t in dag.tasks}}
        for name, dag in bag.dags.items()
    },
}))
"""
RUN = """
import json, sys
from datetime import UTC, datetime
from airflow.dag_processing.dagbag import DagBag
run = DagBag().dags["insurance_monitor_monthly"].test(logical_date=datetime(2024, 1, 5, 6, tzinfo=UTC))
print(json.dumps({"state": run.state, "tasks": {t.task_id: t.state for t in run.get_task_instances()}}), file=sys.__stdout__)
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    environment = airflow_environment(home, home / "books", 1)

    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return next((line for line in done.stdout.splitlines() if line.startswith('{"')), done.stdout[-3000:])

    python("-m", "airflow", "db", "migrate")
    return home, lambda script: json.loads(python("-c", script))


def test_every_dag_is_light_has_a_runbook_and_reports_its_failures(airflow):
    parsed = airflow[1](PARSE)
    assert (parsed["errors"], parsed["heavy"], parsed["plugins"]) == ({}, [], ["/insurance-monitor"])
    assert set(parsed["dags"]) == {schedule.MONTHLY, schedule.APPROVAL, schedule.DAILY, schedule.CHALLENGE}
    for dag in parsed["dags"].values():
        assert "| If | Then |" in dag["doc"]
        assert all(dag["tasks"].values())
    assert [name for name in parsed["dags"][schedule.MONTHLY]["tasks"] if name[5:] in STEPS] == [
        f"book.{name}" for name in STEPS
    ]


def test_the_monthly_dag_gives_the_commands_digest(airflow, tmp_path):
    home, python = airflow
    book = make_book(home / "books" / "motor")
    outcome = python(RUN)
    assert (outcome["state"], outcome["tasks"]["book.publish"], outcome["tasks"]["book.start_approval"]) == (
        "success",
        "success",
        "skipped",
    )
    with book.store.read() as records:
        (run,) = records.runs()
    assert run["as_of"] == "2023-12-31"
    assert (
        run["result_digest"]
        == cli("run", make_book(tmp_path).path, "--as-of", YEAR_END, "--json")["result_digest"]
    )


def test_each_kind_of_run_gets_its_as_of_date(monkeypatch):
    fired, today = datetime(2024, 3, 5, 6, tzinfo=UTC), datetime(2025, 8, 20, tzinfo=UTC)
    assert schedule.as_of_for(None, fired, today) == date(2024, 2, 29)
    assert schedule.as_of_for(None, None, today) == date(2025, 7, 31)
    assert schedule.as_of_for("2023-12-05", fired, today) == date(2023, 12, 5)
    assert [schedule.month_due(date(2025, 1, day)) for day in (4, 5)] == [
        date(2024, 11, 30),
        date(2024, 12, 31),
    ]
    monkeypatch.setenv("INSURANCE_MONITOR_FIRST_MONTH", "2024-02")
    assert schedule.catch_up_from() == datetime(2024, 3, 1, tzinfo=UTC)


def test_late_data_is_waited_for_and_a_broken_file_is_not(tmp_path):
    claims = small_book().claims
    book = make_book(tmp_path, claims=claims.filter(claims["valuation_date"] <= date(2023, 11, 30)))
    assert [data_has_arrived(book.path, day) for day in (date(2023, 11, 30), YEAR_END)] == [True, False]
    (tmp_path / "claims.parquet").write_text("broken")
    assert data_has_arrived(book.path, YEAR_END)
    (tmp_path / "claims.parquet").unlink()
    assert not data_has_arrived(book.path, YEAR_END)


def test_a_source_database_that_is_down_is_waited_for_and_a_missing_table_is_not(tmp_path, postgres):
    down = f"postgresql://monitor@127.0.0.1:{free_port()}/claims"
    up = postgres.new_database()
    for database, has_arrived in ((down, False), (up, True), (f"{up}_mistyped", True)):
        book = make_book(tmp_path, edits=[('"claims.parquet"', f'"claims"\ndatabase = "{database}"')])
        assert data_has_arrived(book.path, YEAR_END) is has_arrived


def test_a_missed_month_is_overdue_once_and_until_it_is_run(monitored):
    def alerts():
        with monitored.store.read() as records:
            return [(alert["kind"], alert["state"]) for alert in records.alerts(resolved_too=True)]

    for due in (date(2024, 1, 31), date(2024, 2, 29), date(2024, 2, 29)):
        daily_care(monitored.store, monitored.settings.alerts.urls_from, due, "test")
    assert alerts() == [("overdue", "open")]
    run_month(monitored, date(2024, 2, 29))
    assert alerts() == [("overdue", "resolved")]
