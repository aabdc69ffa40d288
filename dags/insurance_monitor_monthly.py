"""
### Monthly monitoring

Runs every book in `INSURANCE_MONITOR_BOOKS` as of the last month end. One book's failure stops no other.
Drift and blocked runs are results: their tasks succeed, and the book's message says what was found.

| If | Then |
|---|---|
| `wait_for_earlier_months` is waiting | An earlier month is still running. Each builds on the one before |
| `wait_for_data` is waiting | A source is missing or down, or the month's claims are short. After the wait, it goes on |
| `pull` failed | Its log names the file or setting. Mend it, then clear `pull` for that book |
| A later task failed | Clear it. A step can be repeated safely, and nothing is recorded before `record` |
| You need one book or date | Trigger the DAG with `book` and `as_of` |
| You need past months | Backfill. They go in order, and send no messages |
"""

from datetime import UTC, date, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import CronTriggerTimetable, Param, dag, task, task_group
from airflow.sdk.exceptions import AirflowSkipException

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.tasks import (
    CALIBRATION_IN_FORCE,
    DEFAULTS,
    actor,
    announce,
    dashboard_url,
    log_page,
    working_on,
)

Job = dict[str, Any]
STEPS = ("develop", "check_leakage", "judge", "recalibrate", "detect_drift")


@task.sensor(mode="reschedule", poke_interval=15, timeout=timedelta(days=22).total_seconds())
def wait_for_earlier_months(ti: Any = None) -> bool:
    """A backfill ignores `max_active_runs`. `depends_on_past` would stop every month after one that failed."""
    return ti.get_previous_dagrun(state="running") is None


@task
def plan(params: Any = None, dag_run: Any = None) -> list[Job]:
    as_of = schedule.as_of_for(params["as_of"], dag_run.logical_date, dag_run.run_after)
    on_time = dag_run.run_type == "scheduled" and as_of >= schedule.month_due(date.today())
    job = {
        "as_of": as_of.isoformat(),
        "notify": on_time or dag_run.run_type == "manual",
        "wait_until": (dag_run.run_after + schedule.wait_for_data()).isoformat() if on_time else None,
    }
    return [job | {"book": book} for book in ([params["book"]] if params["book"] else schedule.book_files())]


@task.sensor(mode="reschedule", poke_interval=3600, timeout=timedelta(days=22).total_seconds())
def wait_for_data(job: Job) -> bool:
    with working_on(job["book"]) as path:
        if not job["wait_until"] or datetime.now(UTC) >= datetime.fromisoformat(job["wait_until"]):
            return True
        from insurance_monitor.pipeline.scheduled import data_has_arrived

        return bool(data_has_arrived(path, date.fromisoformat(job["as_of"])))


@task
def pull(job: Job) -> Job:
    from insurance_monitor.pipeline.scheduled import begin

    with working_on(job["book"]) as path:
        return job | {"run_id": begin(path, date.fromisoformat(job["as_of"]), actor(), log_page())}


@task
def step(job: Job, name: str) -> Job:
    from insurance_monitor.pipeline.scheduled import advance

    with working_on(job["book"]) as path:
        advance(path, job["run_id"], name, actor(), log_page())
    return job


@task(multiple_outputs=True)
def record(job: Job) -> Job:
    from insurance_monitor.pipeline.scheduled import finish

    with working_on(job["book"]) as path:
        summary = finish(
            path, job["run_id"], actor(), notify=job["notify"], dashboard=dashboard_url(), log=log_page()
        )
    made = summary["calibration"] or {}
    calibration = {"book": job["book"], "version": made.get("version")}
    refit = [
        alert
        for alert in summary["alerts"]
        if job["notify"] and "alert" in alert and (alert["advice"] or {}).get("action") == "refit"
    ]
    oldest = {alert.get("peril"): alert["alert"] for alert in reversed(refit)}
    challenge = {"book": job["book"], "as_of": job["as_of"], "alert": max(oldest.values(), default=None)}
    challenge |= {"perils": list(oldest)} if any(oldest) else {}
    own = {peril: each["calibration"] or {} for peril, each in summary.get("perils", {}).items()}
    versions = {peril: each["version"] for peril, each in own.items() if each.get("in_force")}
    in_force = {"book": job["book"], "perils": versions} if versions else {}
    return {
        **{name: summary[name] for name in ("status", "result_digest")},
        "in_force": in_force or (calibration if made.get("in_force") else {}),
        "approval": calibration if made.get("state") == "pending" else {},
        "challenge": challenge if refit else {},
    }


@task(inlets=[CALIBRATION_IN_FORCE], outlets=[CALIBRATION_IN_FORCE])
def publish(calibration: Job) -> None:
    announce(calibration)


def once_if_needed(context: Any) -> None:
    """A follow-up's run is named for its cause, so a retry or a later month does not start it again."""
    trigger = context["task"]
    if not trigger.conf:
        raise AirflowSkipException("Not needed.")
    trigger.trigger_run_id = schedule.follow_up_id(trigger.conf)


@task_group
def book(job: Job) -> None:
    arrived, job = wait_for_data(job), pull(job)
    arrived >> job
    for name in STEPS:
        job = step.override(task_id=name)(job, name)
    outcome = record(job)
    publish(outcome["in_force"])
    for name, dag_id in (("approval", schedule.APPROVAL), ("challenge", schedule.CHALLENGE)):
        TriggerDagRunOperator(
            task_id=f"start_{name}",
            trigger_dag_id=dag_id,
            conf=outcome[name],
            logical_date=None,
            skip_when_already_exists=True,
            pre_execute=once_if_needed,
        )


@dag(
    dag_id=schedule.MONTHLY,
    # A bare cron string would date each run a month back under `create_cron_data_intervals`.
    schedule=CronTriggerTimetable(f"0 0 {schedule.days_after_month_end()} * *", timezone="UTC"),
    start_date=schedule.catch_up_from() or datetime(2000, 1, 1, tzinfo=UTC),
    catchup=schedule.catch_up_from() is not None,
    max_active_runs=1,
    params={
        "book": Param(None, type=["null", "string"], description="One book's name. Empty runs them all."),
        "as_of": Param(
            None, type=["null", "string"], format="date", description="Empty is the last month end."
        ),
    },
    default_args=DEFAULTS,
    doc_md=__doc__,
    tags=["insurance-monitor"],
)
def monthly() -> None:
    book.expand(job=wait_for_earlier_months() >> plan())


monthly()
