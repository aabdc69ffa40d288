"""
### Approve a calibration

The monthly DAG starts this for a book with `approval = "required"`. Answer it under **Required Actions**,
with a reason. Your name and reason go on the book's ledger. Until then the old calibration stays in force.

| If | Then |
|---|---|
| `decide` was skipped | Someone decided from the command line first, or a newer calibration replaced this one |
| `decide` failed | The store was unavailable. Clear the task: the answer is kept |
"""

from typing import Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Param, dag, task
from airflow.sdk.exceptions import AirflowSkipException

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.tasks import CALIBRATION_IN_FORCE, DEFAULTS, working_on


@task(multiple_outputs=True)
def describe(params: Any = None) -> dict[str, str]:
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.workflows.approval import run_approval_request

    with working_on(params["book"]) as path:
        pending = run_approval_request(open_store(path), params["version"])
    if not pending:
        raise AirflowSkipException("The calibration is no longer pending.")
    changes = [change for own in pending.values() for change in own]
    subject = f"Put calibration {', '.join(map(str, pending))} of {params['book']} in force?"
    return {"subject": subject, "body": "\n".join(f"- {change}" for change in changes)}


@task(outlets=[CALIBRATION_IN_FORCE])
def decide(answer: dict[str, Any], params: Any = None, outlet_events: Any = None) -> None:
    from insurance_monitor.governance.calibrations import decide_calibration
    from insurance_monitor.store.locating import open_store
    from insurance_monitor.workflows.approval import run_approval_request

    approved = answer["chosen_options"] == ["Approve"]
    with working_on(params["book"]) as path:
        store, who = open_store(path), answer["responded_by_user"]["name"]
        if not (pending := run_approval_request(store, params["version"])):
            raise AirflowSkipException("The calibration is no longer pending.")
        for version in pending:  # one for each peril
            decide_calibration(store, version, approved, answer["params_input"]["reason"], who)
    if not approved:
        raise AirflowSkipException("Rejected, and on the ledger as such.")
    outlet_events[CALIBRATION_IN_FORCE].extra = {"book": params["book"], "version": params["version"]}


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
    answer = HITLOperator(
        task_id="ask",
        subject=request["subject"],
        body=request["body"],
        options=["Approve", "Reject"],
        params={
            "reason": Param(
                "No reason given", type="string", pattern=r"\S", description="Why. It goes on the ledger."
            )
        },
    )
    decide(answer.output)


approval()
