"""The checks on a month's data, for a run and for `check`, which stores nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.intake.expectations import validate
from insurance_monitor.intake.outliers import judge_outliers
from insurance_monitor.intake.profile import Profile
from insurance_monitor.intake.pull import Pull
from insurance_monitor.intake.restatement import restatements
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.suite import build_suite
from insurance_monitor.modelling.pricing import predict
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.libraries import submit
from insurance_monitor.pipeline.run import Document
from insurance_monitor.pipeline.steps import leakage_findings
from insurance_monitor.store.store import EmptyStoreError, Store


@dataclass(frozen=True)
class Checked:
    as_of: date
    reconciliation: list[Document]
    set_aside: pl.DataFrame
    findings: list[Finding]


def check_book(book: OpenBook, as_of: date | None = None) -> Checked:
    """By default as of the last month end that both tables reach, or of the last run if that is later."""
    findings = []
    if absent := [name for name in book.settings.model.files.values() if not (book.folder / name).is_file()]:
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
                *(date.fromisoformat(run["as_of"]) for run in _last_completed(store, day)),
            ]
        )
        pull = pull_month(book, store, day)
    findings += check_data(book, store, day, pull)
    snapshot = pull.snapshot
    if snapshot.policies.height:
        experience = snapshot.experience(predict(snapshot.policies, snapshot.features, book.models))
        findings += leakage_findings(experience, snapshot, book.settings, [], None)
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


def pull_month(book: OpenBook, store: Store | None, as_of: date, cache: Path | None = None) -> Pull:
    def earlier() -> Snapshot | None:
        before = [inputs for inputs in _last_completed(store, as_of) if inputs["as_of"] < as_of.isoformat()]
        return Snapshot.load(store.objects, before[-1]["snapshot"]) if store and before else None

    return book.pull(as_of, cache, earlier)


def check_data(
    book: OpenBook, store: Store | None, as_of: date, pull: Pull, manifest: Mapping[str, Any] | None = None
) -> list[Finding]:
    """Judges the extract by itself and against the last completed run. ``manifest`` is its snapshot's, if stored."""
    accepted = book.settings.checks.accepted_months.get(f"{pull.snapshot.cut_off:%Y-%m}")
    frames, rules = build_suite(Profile(pull), book.settings, book.folder)
    findings = submit(validate, frames, rules, accepted).result()
    findings += [
        Finding("data_quality", "reading", "warn", note)
        for account in pull.reconciliations
        for note in account.notes
    ]
    last = _last_completed(store, as_of)[-1:]
    more = judge_outliers(
        pull.outliers, [Finding.from_json(f) for inputs in last for f in inputs["intake"]["findings"]]
    )
    if store and last:
        more += restatements(
            store.objects,
            pull.snapshot,
            manifest,
            last[0]["snapshot"],
            limit=book.settings.checks.max_set_aside,
            rescorable_through=book.settings.model.trained_through,
            current_state=pull.shape == "current",
        )
    return findings + [
        replace(f, status="warn", message=f"{f.message} Accepted: {accepted}") if f.blocks and accepted else f
        for f in more
    ]


def set_aside_rows(pull: Pull) -> pl.DataFrame:
    return pl.concat(account.set_aside.select("file", "row", "reason") for account in pull.reconciliations)


def _last_completed(store: Store | None, as_of: date) -> list[Document]:
    """The inputs of the last two completed runs up to a date, unless they have been erased."""
    if store is None:
        return []
    with store.read() as records:
        runs = [run for run in records.current_runs(completed=True) if run["as_of"] <= as_of.isoformat()]
    return [store.objects.get_json(run["inputs"]) for run in runs[-2:] if not run["erased_at"]]
