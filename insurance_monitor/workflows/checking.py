"""A dry run of the checks that can block a run. It stores nothing."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.intake.pull import Pull
from insurance_monitor.locations import locate
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.data_checks import check_data, pull_month, recent_inputs, set_aside_rows
from insurance_monitor.pipeline.steps import leakage_findings
from insurance_monitor.pipeline.unseen import unseen_accidents
from insurance_monitor.store.store import EmptyStoreError, Store


@dataclass(frozen=True)
class Checked:
    as_of: date
    reconciliation: list[dict[str, Any]]
    set_aside: pl.DataFrame
    findings: list[Finding]


def check_book(book: OpenBook, as_of: date | None = None) -> Checked:
    """By default as of the last month end that both tables reach, or of the last run if that is later."""
    findings = []
    book = book.as_at(as_of or date.today())
    if absent := [name for name in book.settings.model.files if not locate(name, book.folder).is_file()]:
        message = f"There is no model at {', '.join(absent)} yet."
        findings.append(
            Finding("data_quality", "model", "warn", message, action="Fit one with `train` before you run.")
        )
        book = replace(book, unfitted=True)
    try:
        store = Store(book.settings, book.folder)
    except EmptyStoreError:
        store = None
    pull = pull_month(book, store, day := as_of or date.today())
    if as_of is None and pull.snapshot.policies.height and pull.claim_rows.height and pull.shape != "current":
        day = max(
            [
                _last_whole_period(pull),
                *(each.as_of for each in recent_inputs(store, day)[0]),
            ]
        )
        pull = pull_month(book, store, day)
    findings += check_data(book, store, day, pull)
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
