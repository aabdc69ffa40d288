"""Starts a book's DAG runs in Airflow, and finds those that have yet to reach its ledger."""

from typing import Any
from urllib.parse import quote

from airflow.api.common.trigger_dag import trigger_dag
from airflow.models import DagModel, DagRun
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select

from insurance_monitor.deployment.schedule import CHALLENGE, MONTHLY, as_of_for
from insurance_monitor.errors import InputError

RUNS_SEARCHED = 300  # size cap


def start(dag: str, conf: dict[str, Any], person: str) -> None:
    with create_session() as session:
        model = session.get(DagModel, dag)
        if model is None or model.is_stale:
            raise InputError(
                f"Airflow has not loaded the DAG {dag}. Look for import errors on its home page."
            )
        if model.is_paused:
            raise InputError(f"The DAG {dag} is paused, so the run would never begin. Unpause it first.")
        waiting = select(DagRun.conf).where(DagRun.dag_id == dag, DagRun.state.in_(("queued", "running")))
        if conf in session.scalars(waiting).all():
            raise InputError("That has been started already, and has not ended yet.")
    trigger_dag(dag, conf=conf, triggered_by=DagRunTriggeredByType.UI, triggering_user_name=person)


def unfinished(book: str) -> list[dict[str, Any]]:
    """Those under way and, since the ledger never hears of it, a last challenge that failed."""
    newest = select(DagRun).where(DagRun.dag_id.in_((MONTHLY, CHALLENGE))).order_by(DagRun.id.desc())
    with create_session() as session:
        runs = [
            run
            for run in session.scalars(newest.limit(RUNS_SEARCHED))
            if ((run.conf or {}).get("book") or book) == book
        ]
        last_challenge = [run for run in runs if run.dag_id == CHALLENGE][:1]
        return [
            {
                "is_challenge": run.dag_id == CHALLENGE,
                "as_of": as_of_for((run.conf or {}).get("as_of"), run.logical_date, run.run_after),
                "state": run.state,
                "page": f"dags/{run.dag_id}/runs/{quote(run.run_id, safe='')}",
            }
            for run in runs
            if run.state in ("queued", "running") or (run in last_challenge and run.state == "failed")
        ]
