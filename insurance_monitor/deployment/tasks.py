"""How every task retries, fails and reports its failure."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, conf, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from insurance_monitor.deployment.schedule import DASHBOARD, book_file
from insurance_monitor.errors import ConfigError, InputError, MonitorError, SourceDownError, TamperError
from insurance_monitor.locations import Location

CALIBRATION_IN_FORCE = Asset("insurance_monitor_calibration_in_force")
ACTOR = "airflow"


@contextmanager
def working_on(book: str) -> Iterator[Location]:
    """Labels the task with its book. What a retry cannot mend fails at once."""
    get_current_context()["book"] = book
    try:
        yield book_file(book)
    except SourceDownError:
        raise
    except (ConfigError, InputError, TamperError) as error:
        raise AirflowFailException(str(error)) from None


def actor() -> str:
    """The person who started this run by hand or, if nobody did, Airflow."""
    run = get_current_context()["dag_run"]
    return (run.run_type in ("manual", "backfill") and run.triggering_user_name) or ACTOR


def log_page() -> str:
    """The task's log within Airflow, whose own address may change while the ledger cannot."""
    task: Any = get_current_context()["ti"]
    return str(task.log_url[task.log_url.index(f"dags/{task.dag_id}/") :])


def announce(calibration: dict[str, Any]) -> None:
    """Asks Airflow what it has announced, since a run may have been recorded and never got this far."""
    if not calibration:
        raise AirflowSkipException("No calibration took force.")
    context = get_current_context()
    announced = [event.extra for event in context["inlet_events"][CALIBRATION_IN_FORCE]]
    if [each for each in announced if each.get("book") == calibration["book"]][-1:] == [calibration]:
        raise AirflowSkipException("This calibration has been announced already.")
    context["outlet_events"][CALIBRATION_IN_FORCE].extra = calibration


def book_url(book: str) -> str:
    base = conf.get("api", "base_url", fallback="") or ""
    return f"{base.rstrip('/')}/{DASHBOARD}/books/{quote(book, safe='')}/"


def dashboard_url() -> str | None:
    """Where a message's reader finds the reports, who may have no way into the store."""
    base = conf.get("api", "base_url", fallback="")
    return f"{base.rstrip('/')}/plugin/pricing-monitor" if base.startswith("http") else None


def report_failure(context: Any) -> None:
    """Goes past the outbox, since the store may be what failed, and leaves the detail to the task's log."""
    from insurance_monitor.config.book import AlertSettings, load_book
    from insurance_monitor.governance.alerts.delivery import send_now

    task, book = context["ti"], context.get("book")
    settings = AlertSettings()
    with suppress(MonitorError):
        settings = load_book(book_file(book)).alerts if book else settings
    body = f"The task {task.task_id} of {task.dag_id} failed in run {task.run_id}. Its log says why:\n{task.log_url}"
    with suppress(ConfigError):  # nobody is listening
        send_now(settings.urls_from, f"{book or 'insurance-monitor'}: monitoring failed", body)


DEFAULTS = {
    "owner": "pricing",
    "retries": 2,
    "retry_delay": timedelta(minutes=1),
    "on_failure_callback": report_failure,
    "map_index_template": "{{ book | default('') }}",
}
