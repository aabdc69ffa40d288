"""
### Approve a calibration

The monthly DAG starts this when a calibration waits for a person. Answer it under **Required Actions** or on the
book's dashboard page, with a reason. Your name and reason go on the book's ledger. Until then the old calibration
stays in force.

| If | Then |
|---|---|
| `ask` was skipped | The request was withdrawn: someone decided elsewhere, or a newer calibration replaced this one |
| `decide` failed with "no longer pending" | The answer came too late and changed nothing. See the book's page |
| `decide` failed otherwise | The store was unavailable. Clear the task: the answer is kept |
"""

import re
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Param, dag, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, DownstreamTasksSkipped

from insurance_monitor.buckets import BucketError
from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.tasks import CALIBRATION_IN_FORCE, DEFAULTS, announce, book_url, working_on
from insurance_monitor.errors import StoreError

ASSETS = {"inlets": [CALIBRATION_IN_FORCE], "outlets": [CALIBRATION_IN_FORCE]}


class AskWithReason(HITLOperator):
    """A task's own params must be valid before it starts, so only the form that it shows demands a reason."""

    @property
    def serialized_params(self) -> dict[str, dict[str, Any]]:
        reason = Param(None, type="string", pattern=r"\S", description="Why. It goes on the ledger.")
        return {"reason": reason.serialize()}


def as_text(markdown: str) -> str:
    return re.sub(r"([^\w\s]|_)", lambda mark: "\\" * mark[0].isascii() + mark[0], " ".join(markdown.split()))


@task(multiple_outputs=True)
def describe(params: Any = None) -> dict[str, str]:
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.workflows.approval import requests_with

    with working_on(params["book"]) as path:
        requests = requests_with(open_store(path), params["version"])
    if not requests:
        raise AirflowSkipException("The calibration is no longer pending.")
    page, paragraphs = book_url(params["book"]), []
    for each in requests:
        paragraphs.append(f"**{as_text(each.name)}** ([read its report]({page}{quote(each.report)}))")
        paragraphs.append("\n".join(f"- {as_text(change)}" for change in each.changes))
    paragraphs.append(f"[The book's page]({page}#approvals) takes a decision on each calibration alone.")
    versions = ", ".join(str(each.version) for each in requests)
    subject = f"Put calibration {versions} of {params['book']} in force?"
    return {"subject": subject, "body": "\n\n".join(paragraphs)}


@task(**ASSETS)
def decide(answer: dict[str, Any], params: Any = None) -> None:
    from insurance_monitor.governance.calibrations import decide_calibration, in_force_with, pending_with
    from insurance_monitor.store.locating import open_store

    approved, reason = answer["chosen_options"] == ["Approve"], answer["params_input"].get("reason") or ""
    with working_on(params["book"]) as path:
        store, who = open_store(path), answer["responded_by_user"]["name"]
        if not (pending := pending_with(store, params["version"])):
            raise AirflowFailException(
                "The calibration is no longer pending, so this answer changed nothing."
            )
        for row in pending:  # one for each peril
            decide_calibration(store, row["version"], approved, reason, who)
        announce(in_force_with(store, params["version"], params["book"]))


@task.sensor(mode="reschedule", poke_interval=300, timeout=timedelta(days=3650).total_seconds())
def withdraw_if_settled(params: Any = None) -> bool:
    """The ledger can settle a request without Airflow, as a newer run or the command line does."""
    from insurance_monitor.governance.calibrations import pending_with
    from insurance_monitor.store.locating import open_store

    with working_on(params["book"]) as path:
        try:
            if pending_with(open_store(path), params["version"]):
                return False
        except (StoreError, BucketError):  # the daily DAG reports a store that is down
            return False
    raise DownstreamTasksSkipped(tasks=["ask"])  # Airflow leaves it alone if it has been answered


@task(**ASSETS)
def publish(params: Any = None) -> None:
    """Announces an approval that was given elsewhere."""
    from insurance_monitor.governance.calibrations import in_force_with
    from insurance_monitor.store.locating import open_store

    with working_on(params["book"]) as path:
        announce(in_force_with(open_store(path), params["version"], params["book"]))


@dag(
    dag_id=schedule.APPROVAL,
    schedule=None,
    is_paused_upon_creation=False,
    max_active_runs=1000,
    params={"book": Param("", type="string"), "version": Param(1, type="integer")},
    default_args=DEFAULTS,
    doc_md=__doc__,
    tags=["insurance-monitor"],
)
def approval() -> None:
    request = describe()
    answer = AskWithReason(
        task_id="ask",
        subject=request["subject"],
        body=request["body"],
        options=["Approve", "Reject"],
        params={"reason": Param("", type="string")},
    )
    decide(answer.output)
    request >> withdraw_if_settled() >> publish()


approval()
