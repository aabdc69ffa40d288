"""
### Daily care

For every book: verifies the audit trail, raises `overdue` for a missed month, and retries undelivered messages.
If all went well it calls `INSURANCE_MONITOR_HEARTBEAT_URL`, so that something outside notices when Airflow stops.

| If | Then |
|---|---|
| `care` failed with "Broken at entry N" | Change nothing. Copy the store, and compare it with your backups |
| `heartbeat` failed | The books are fine. Check the URL and the network |
"""

import os
from datetime import UTC, date, datetime

from airflow.sdk import CronTriggerTimetable, dag, task
from airflow.sdk.exceptions import AirflowSkipException

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.tasks import ACTOR, DEFAULTS, working_on


@task
def books() -> list[str]:
    return list(schedule.book_files())


@task
def care(book: str) -> str:
    from insurance_monitor.governance.daily import daily_care
    from insurance_monitor.pipeline.books import open_book

    with working_on(book) as path:
        opened, due = open_book(path), schedule.month_overdue(date.today())
        return daily_care(opened.store, opened.settings.alerts.urls_from, due, ACTOR)


@task
def heartbeat() -> None:
    from urllib.request import urlopen

    if not (url := os.environ.get("INSURANCE_MONITOR_HEARTBEAT_URL")):
        raise AirflowSkipException("No heartbeat URL is set.")
    try:
        urlopen(url, timeout=20).close()
    except Exception as error:  # its message may quote the URL, which is a secret
        raise RuntimeError(f"The heartbeat failed with {type(error).__name__}.") from None


@dag(
    dag_id=schedule.DAILY,
    schedule=CronTriggerTimetable("0 7 * * *", timezone="UTC"),
    start_date=datetime(2000, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args=DEFAULTS,
    doc_md=__doc__,
    tags=["insurance-monitor"],
)
def daily() -> None:
    care.expand(book=books()) >> heartbeat()


daily()
