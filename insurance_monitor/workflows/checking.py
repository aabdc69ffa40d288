"""A dry run of the checks that can block a run. It stores nothing."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.intake.perils import PerilPulls
from insurance_monitor.intake.pull import Pull
from insurance_monitor.locations import locate
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, pull_together
from insurance_monitor.pipeline.data_checks import (
    check_data,
    earlier_snapshot,
    pull_month,
    recent_inputs,
    run_suites,
    set_aside_rows,
)
from insurance_monitor.pipeline.steps import leakage_findings
from insurance_monitor.pipeline.unseen import unseen_accidents
from insurance_monitor.results.inputs import Unassigned
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.store import EmptyStoreError, Store


@dataclass(frozen=True)
class Checked:
    as_of: date
    reconciliation: list[dict[str, Any]]
    set_aside: pl.DataFrame
    findings: list[Finding]


@dataclass(frozen=True)
class CheckedPerils:
    """A peril that cannot be read has only the finding that says why."""

    perils: dict[str, Checked]
    unassigned: list[Unassigned]


def check_book(book: OpenBook, as_of: date | None = None) -> Checked:
    """By default as of the last month end that both tables reach, or of the last run if that is later."""
    book, store, findings = _prepared(book, as_of)
    pull = pull_month(book, store, day := as_of or date.today())
    if as_of is None and (reach := _reach(pull, store)):
        pull = pull_month(book, store, day := reach)
    return _checked(book, store, day, pull, findings)


def check_perils(book: OpenPerils, as_of: date | None = None) -> CheckedPerils:
    """By default as of the last month end that any peril reaches, so that one which stops short shows."""
    prepared = {peril: _prepared(each, as_of) for peril, each in book.perils.items()}

    def pull(day: date) -> PerilPulls:
        books = {peril: each for peril, (each, _, _) in prepared.items()}
        return pull_together(books, day, earlier=lambda peril: earlier_snapshot(prepared[peril][1], day))

    pulled = pull(day := as_of or date.today())
    reaches = [_reach(each, prepared[peril][1]) for peril, each in pulled.pulls.items()]
    if as_of is None and any(reaches):
        pulled = pull(day := max(filter(None, reaches)))
    checked = {}
    for peril, (own, store, findings) in prepared.items():
        with pulled.sparing_the_others(peril):
            if peril in pulled.pulls:
                checked[peril] = _checked(own, store, day, pulled.pulls[peril], findings)
        if error := pulled.errors.get(peril):
            checked[peril] = Checked(
                day, [], pl.DataFrame(), [Finding("data_quality", "unusable", "fail", str(error))]
            )
    return CheckedPerils(checked, pulled.unassigned)


def _prepared(book: OpenBook, as_of: date | None) -> tuple[OpenBook, Store | None, list[Finding]]:
    findings = []
    book = book.as_at(as_of or date.today())
    if absent := [name for name in book.settings.model.files if not locate(name, book.folder).is_file()]:
        message = f"There is no model at {', '.join(absent)} yet."
        findings.append(
            Finding("data_quality", "model", "warn", message, action="Fit one with `train` before you run.")
        )
        book = replace(book, unfitted=True)
    try:
        store = store_of(Store(book.settings, book.folder), book.peril)
    except EmptyStoreError:
        store = None
    return book, store, findings


def _reach(pull: Pull, store: Store | None) -> date | None:
    if not (pull.snapshot.policies.height and pull.claim_rows.height and pull.shape != "current"):
        return None
    return max([_last_whole_period(pull), *(each.as_of for each in recent_inputs(store, date.today())[0])])


def _checked(book: OpenBook, store: Store | None, day: date, pull: Pull, findings: list[Finding]) -> Checked:
    findings += run_suites([(book, pull)])[0] + check_data(book, store, day, pull)
    snapshot = pull.snapshot
    if snapshot.policies.height:
        history = book.model_history(snapshot)
        experience = snapshot.experience(history.predictions())
        unseen = unseen_accidents(experience, history, book.settings, {})
        findings += leakage_findings(experience, snapshot, history, book.settings, unseen, [], None)
    return Checked(
        snapshot.cut_off, [each.to_json() for each in pull.reconciliations], set_aside_rows(pull), findings
    )


def _last_whole_period(pull: Pull) -> date:
    """Policies that begin only yearly or monthly reach to the day before the next are due."""
    policies = pull.snapshot.policies
    starts = policies["start_date"].unique().sort()
    reach = policies.select(pl.max("end_date")).item()
    if len(starts) > 1:
        reach = starts[-1] + starts.diff().quantile(0.5, "lower") - timedelta(days=1)
    last = min(reach, pull.claim_rows.select(pl.max("known")).item())
    return month_end(last, 0 if last.day >= 25 else -1) if pull.snapshot.dated else date(last.year, 12, 31)
