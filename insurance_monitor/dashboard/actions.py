"""What people can do from a book's page. Each calls what the command line calls, under the person's name."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response
from fastapi.responses import RedirectResponse

from insurance_monitor.dashboard import dag_runs
from insurance_monitor.dashboard.access import Approver, Challenger, Editor, Runner
from insurance_monitor.dashboard.addresses import BookFile, page_of
from insurance_monitor.deployment.schedule import CHALLENGE, MONTHLY
from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.lifecycle import decide_alert
from insurance_monitor.governance.calibrations import decide_calibration, roll_back
from insurance_monitor.governance.recovery import withdraw_run
from insurance_monitor.pipeline.monthly import refuse_future
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.perils import store_of

router = APIRouter(prefix="/books/{name}")
Reason = Annotated[str, Form(max_length=2000)]
Day = Annotated[date, Form()]


def _done(book: str, what: str) -> Response:
    return RedirectResponse(f"{page_of(book)}?done={what}", 303)


@router.post("/alerts/{alert}/acknowledge")
def acknowledge(name: str, path: BookFile, alert: int, person: Editor, reason: Reason = "") -> Response:
    decide_alert(open_store(path), alert, "acknowledged", reason, actor=person)
    return _done(name, "acknowledge")


@router.post("/alerts/{alert}/silence")
def silence(
    name: str, path: BookFile, alert: int, person: Editor, until: Day, reason: Reason = ""
) -> Response:
    decide_alert(open_store(path), alert, "silenced", reason, until, person)
    return _done(name, "silence")


@router.post("/alerts/{alert}/resolve")
def resolve(name: str, path: BookFile, alert: int, person: Editor, reason: Reason = "") -> Response:
    decide_alert(open_store(path), alert, "resolved", reason, actor=person)
    return _done(name, "resolve")


@router.post("/calibrations/{version}/rollback")
def rollback(name: str, path: BookFile, version: int, person: Approver, reason: Reason = "") -> Response:
    with (store := open_store(path)).read() as records:
        perils = {row["version"]: row["peril"] for row in records.calibrations()}
    if version not in perils:
        raise InputError(f"Calibration {version} is not on record.")
    roll_back(store_of(store, perils[version]), reason, person, version)
    return _done(name, "rollback")


@router.post("/calibrations/{version}/{decision}")
def decide(
    name: str,
    path: BookFile,
    version: int,
    decision: Literal["approve", "reject"],
    person: Approver,
    reason: Reason = "",
) -> Response:
    decide_calibration(open_store(path), version, decision == "approve", reason, person)
    return _done(name, decision)


@router.post("/runs/{as_of}/{version}/withdraw")
def withdraw(
    name: str, path: BookFile, as_of: date, version: int, person: Editor, reason: Reason = ""
) -> Response:
    withdraw_run(open_store(path), as_of, reason, person, version)
    return _done(name, "withdraw")


@router.post("/runs")
def run(name: str, _: BookFile, person: Runner, as_of: Day) -> Response:
    refuse_future(as_of)
    dag_runs.start(MONTHLY, {"book": name, "as_of": as_of.isoformat()}, person)
    return _done(name, "start")


@router.post("/challenges")
def challenge(
    name: str, _: BookFile, person: Challenger, as_of: Day, peril: Annotated[str, Form()] = ""
) -> Response:
    refuse_future(as_of)
    perils = [peril] if peril else []
    dag_runs.start(CHALLENGE, {"book": name, "as_of": as_of.isoformat(), "perils": perils}, person)
    return _done(name, "start")
