"""The dashboard's pages, built from the same sections as the report."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader

from insurance_monitor.errors import MonitorError
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.governance.in_force import calibration_history
from insurance_monitor.locations import Location
from insurance_monitor.report import formats
from insurance_monitor.report.context import context_of, total_context_of
from insurance_monitor.report.pages import Column, Section, Table, Tile, environment
from insurance_monitor.report.perils import total_sections, total_tiles
from insurance_monitor.report.sections import coverage, development, drift
from insurance_monitor.report.sections.headline import headline
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import EmptyStoreError, Store
from insurance_monitor.workflows.evidence import read_log, verify_trail

LOG_PAGE = 200
CALIBRATION_COLUMNS = [
    Column("Version", "version"),
    Column("As of", "as_of", formats.long_date),
    Column("Accident year", "accident_year"),
    Column("State", "state", formats.words),
    Column("In force from", "in_force_from"),
    Column("Decided by", "decided_by"),
    Column("Reason", "reason"),
]


@cache
def _templates() -> Environment:
    loaders = [PackageLoader(f"insurance_monitor.{package}") for package in ("dashboard", "report")]
    return environment().overlay(loader=ChoiceLoader(loaders))


def _render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(alert_name=alert_name, **context)


def problem(message: str) -> str:
    return _render("problem.html", message=message)


def all_books(books: Mapping[str, Location]) -> str:
    return _render("books.html", books=[{"key": key} | _standing(path) for key, path in books.items()])


def _standing(path: Location) -> Row:
    """One book that cannot be read must not hide the others."""
    try:
        with open_store(path).read() as records:
            runs, alerts, failed = records.current_runs(), records.alerts(), records.last_attempt_failed()
            current = next((row for row in calibration_history(records) if row["state"] == "in force"), None)
            pending = any(row["state"] == "pending" for row in records.calibrations())
    except MonitorError as error:
        return {"problem": "Not run yet" if isinstance(error, EmptyStoreError) else str(error)}
    if not runs and not failed:
        return {"problem": "Not run yet"}
    state = ("fail", "Alerts") if alerts else ("pass", "No alerts")
    if failed or runs[-1]["status"] == "blocked":
        state = ("fail", "Run failed" if failed else "Blocked")
    return {
        "state": state,
        "last": runs[-1] if runs else None,
        "alerts": alerts,
        "in_force": current,
        "pending": pending,
    }


def one_book(store: Store, may_edit: bool) -> str:
    with store.read() as records:
        runs, current, alerts = records.runs(), records.current_runs(), records.alerts()
        failed, lost = records.last_attempt_failed(), store.lost_files(records)
    perils, sections = by_peril(current[-1]) if current else {}, []
    tiles: list[Tile] = []
    for peril in perils:
        own, tiles = _latest(store_of(store, peril), lost)
        sections += [section.of_peril(peril) for section in own]
    if any(perils):  # the total's figures, in place of any one peril's
        is_kept = all(
            lost.isdisjoint((each["inputs"], each["result"])) for each in (current[-1], *perils.values())
        )
        total = total_context_of(store.objects, current[-1]) if is_kept else None
        sections, tiles = (
            ([*total_sections(total), *sections], total_tiles(total)) if total else (sections, [])
        )
    challenges = read_log(store, "challenge_decided")[::-1]
    context = {
        "runs": runs[::-1],
        "alerts": alerts,
        "tiles": tiles,
        "sections": sections,
        "challenges": challenges,
    }
    return _render("book.html", book=store.book, failed=failed, may_edit=may_edit, **context)


def _latest(store: Store, lost: set[str]) -> tuple[list[Section], list[Tile]]:
    """From the last completed run of one model."""
    with store.read() as records:
        completed, calibrations = records.current_runs(completed=True), calibration_history(records)
    completed = [run for run in completed if lost.isdisjoint((run["inputs"], run["result"]))]
    sections, tiles = [], []
    if completed:
        latest = context_of(store.objects, completed[-1])
        history, tiles = latest.result.history, headline(latest).tiles
        ultimates = development.ultimates_chart(latest.years, latest.rough_money)
        sections = [
            Section("Actual against expected", [drift.by_period(latest)]),
            Section(
                "Coverage",
                [
                    coverage.decile_charts(latest),
                    coverage.over_time(history),
                    *coverage.deciles_by_run(history),
                ],
            ),
            Section("Development", [[ultimates, *development.movement_chart(history)]]),
            Section("Calibrations", [Table("History", CALIBRATION_COLUMNS, calibrations[::-1])]),
        ]
    return sections, tiles


def audit_log(path: Location, before: int | None) -> str:
    store = open_store(path)
    entries = [entry for entry in read_log(store) if before is None or entry["sequence"] < before][-LOG_PAGE:]
    return _render("audit.html", book=store.book, verdict=verify_trail(path), entries=entries[::-1])
