"""The checks on a month's data, for a run and for `check`, which stores nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from insurance_monitor.findings import Finding
from insurance_monitor.intake.expectations import validate_each
from insurance_monitor.intake.outliers import judge_outliers
from insurance_monitor.intake.profile import Profile
from insurance_monitor.intake.pull import Pull
from insurance_monitor.intake.restatement import restatements
from insurance_monitor.intake.snapshot import Snapshot, snapshot_files
from insurance_monitor.intake.suite import build_suite
from insurance_monitor.locations import Location
from insurance_monitor.models.relativities import RelativityTable
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.libraries import awaited, submit
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.reading import read_inputs
from insurance_monitor.store.store import Store


def pull_month(book: OpenBook, store: Store | None, as_of: date, cache: Location | None = None) -> Pull:
    return book.pull(as_of, cache, lambda: earlier_snapshot(store, as_of))


def earlier_snapshot(store: Store | None, as_of: date) -> Snapshot | None:
    before = [inputs for inputs in recent_inputs(store, as_of)[0] if inputs.as_of < as_of]
    return Snapshot.load(store.objects, before[-1].snapshot) if store and before else None


def run_suites(pulls: Sequence[tuple[OpenBook, Pull]]) -> list[list[Finding]]:
    """What Great Expectations finds in each. All go in one request, before its process turns to other imports."""
    suites = [
        (*build_suite(Profile(pull), book.settings, book.folder), _accepted(book, pull))
        for book, pull in pulls
    ]
    return awaited(submit(validate_each, suites))


def _accepted(book: OpenBook, pull: Pull) -> str | None:
    return book.settings.checks.accepted_months.get(f"{pull.snapshot.cut_off:%Y-%m}")


def check_data(
    book: OpenBook, store: Store | None, as_of: date, pull: Pull, manifest: Mapping[str, Any] | None = None
) -> list[Finding]:
    """Beyond the suite: notes on reading, outliers and restatements. ``manifest`` is the snapshot's, if stored."""
    accepted = _accepted(book, pull)
    findings = [
        Finding("data_quality", "reading", "warn", note)
        for account in pull.reconciliations
        for note in account.notes
    ]
    findings += _assumed_levels(book, pull.snapshot)
    recent, gone = recent_inputs(store, as_of)
    more = judge_outliers(pull.outliers, recent[-1].findings if recent else [])
    if gone:
        message = (
            f"The snapshot as of {gone} was erased or lost, so claims and policies that have vanished or "
            "changed since then could not be looked for."
        )
        findings.append(Finding("data_quality", "restatement", "warn", message))
    if store and recent:
        more += restatements(
            store.objects,
            pull.snapshot,
            manifest,
            recent[-1].snapshot,
            limit=book.settings.checks.max_set_aside,
            rescorable_through=book.settings.model.trained_through,
            unchanged=dict(
                recent[-1].settings.prediction_columns.items() & book.settings.prediction_columns.items()
            ),
            current_state=pull.shape == "current",
        )
    return findings + [
        replace(f, status="warn", message=f"{f.message} Accepted: {accepted}") if f.blocks and accepted else f
        for f in more
    ]


def _assumed_levels(book: OpenBook, snapshot: Snapshot) -> list[Finding]:
    """Counted and not named, since a level may be a postcode."""
    return [
        Finding(
            "data_quality",
            "unlisted_levels",
            "warn",
            f"{model.name} does not list {len(levels):,} values of '{feature}', and gives each a relativity of 1.",
            action="Add a row for each, or one for (other) and (missing), so that none is priced by accident.",
        )
        for model in book.models.values()
        if isinstance(model, RelativityTable)
        for feature, levels in model.assumed_levels(snapshot.features, snapshot.policies).items()
    ]


def set_aside_rows(pull: Pull) -> pl.DataFrame:
    return pl.concat(account.set_aside.select("file", "row", "reason") for account in pull.reconciliations)


def recent_inputs(store: Store | None, as_of: date) -> tuple[list[RunInputs], str | None]:
    """Those of the last two completed runs that still have their snapshots, and the last's date if it has not."""
    if store is None:
        return [], None
    with store.read() as records:
        runs = [run for run in records.current_runs(completed=True) if run["as_of"] <= as_of.isoformat()][-2:]
        lost = store.lost_files(records)
    held = [
        read_inputs(store.objects, run["inputs"])
        for run in runs
        if not run["erased_at"] and run["inputs"] not in lost
    ]
    kept = [inputs for inputs in held if lost.isdisjoint([*snapshot_files(inputs.snapshot), inputs.retired])]
    return kept, runs[-1]["as_of"] if runs and runs[-1]["run_id"] not in [
        each.run_id for each in kept
    ] else None
