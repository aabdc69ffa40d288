"""The first step: pull, validate, snapshot, and fix everything else that the run will read."""

import platform
from datetime import date
from importlib.metadata import version
from typing import Any

from insurance_monitor.intake.pull import book_sources
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.suite import own_expectations
from insurance_monitor.modelling.pricing import model_inputs
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.checking import check_data, pull_month, set_aside_rows
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.store.documents import digest, plain
from insurance_monitor.store.records import Records, Row

LIBRARIES = ("insurance-monitor", "polars", "numpy", "scipy", "catboost", "great-expectations", "evidently")
# Where results go has no bearing on what they are.
DESTINATIONS = ("store", "alerts")


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def start_run(book: OpenBook, as_of: date) -> Run | Row:
    """A new run or, if this month was last run on the very same inputs, that run's record."""
    store, day = book.store, as_of.isoformat()
    with store.read() as records:
        same_month = [run for run in records.runs() if run["as_of"] == day]
        prior = _prior(records, book, day)
    pull = pull_month(book, store, as_of, store.cache)
    inputs: Document = {
        "as_of": day,
        "settings": book.recorded_settings,
        "expectations": {
            name: own_expectations(source, book.folder)
            for name, source in book_sources(book.settings).items()
        },
        "models": {
            target: store.objects.put(content, ".cbm") for target, content in book.model_files.items()
        },
        "snapshot": pull.snapshot.save(store.objects),
        "reconciliation": [account.to_json() for account in pull.reconciliations],
    }
    input_digest = _input_digest(inputs)
    if same_month and same_month[-1]["input_digest"] == input_digest and not same_month[-1]["erased_at"]:
        return same_month[-1]

    findings = check_data(book, store, as_of, pull, inputs["snapshot"])
    inputs |= {
        "run_id": f"{day}-v{len(same_month) + 1}-{input_digest[:8]}",
        "version": len(same_month) + 1,
        "input_digest": input_digest,
        "intake": {"findings": [finding.to_json() for finding in findings]},
        "set_aside": store.objects.put_frame(set_aside_rows(pull)),
        "prior": prior | {"superseded": same_month[-1]["result"] if same_month else None},
        "levels": _levels_in_training(book, pull.snapshot),
        "libraries": library_versions(),
    }
    run = Run(store, plain(inputs))
    run.snapshot, run.models = pull.snapshot.without_ids(), book.models  # already in memory
    return run


def _levels_in_training(book: OpenBook, snapshot: Snapshot) -> dict[str, list[str]]:
    """The levels that a CatBoost model can have seen. If the extract begins later, all that it has."""
    trained = int((snapshot.policies["start_date"] <= book.settings.model.trained_through).sum())
    text = [name for name, kind in model_inputs({}, book.models).items() if kind == "category"]
    rows = snapshot.features.head(trained) if trained else snapshot.features
    return {name: rows[name].drop_nulls().unique().sort().to_list() for name in text}


def _input_digest(inputs: Document) -> str:
    """Rows dated after the as-of date are not inputs, so neither is their number."""
    settings = {name: value for name, value in inputs["settings"].items() if name not in DESTINATIONS}
    accounts = [account | {"later": 0, "filtered_out": 0} for account in inputs["reconciliation"]]
    return digest(
        inputs | {"settings": settings, "reconciliation": accounts, "release": version("insurance-monitor")}
    )


def _prior(records: Records, book: OpenBook, day: str) -> dict[str, Any]:
    """What the months before ``day`` left, so that a rerun does not build on its own first result."""
    before = [run for run in records.current_runs(completed=True) if run["as_of"] < day]
    left_open = book.store.objects.get_json(before[-1]["result"])["open_alerts"] if before else []
    decided = {
        (alert["kind"], alert["segment"])
        for alert in records.alerts(resolved_too=True)
        if alert["decided_by"] and before and before[-1]["as_of"] <= alert["resolved_on"] <= day
    }
    issued = [row for row in records.calibrations() if row["state"] == "issued" and row["as_of"] < day]
    return {
        "result": before[-1]["result"] if before else None,
        "open_alerts": [alert for alert in left_open if (alert["kind"], alert["segment"]) not in decided],
        "calibrations": [{"as_of": row["as_of"], "file": row["file"]} for row in issued],
    }
