"""The first step: pull, validate, snapshot, and fix everything else that the run will read."""

import platform
from dataclasses import replace
from datetime import date
from importlib.metadata import version

import polars as pl

from insurance_monitor.documents import digest, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.findings import Finding
from insurance_monitor.intake.expectations import validate
from insurance_monitor.intake.profile import Profile
from insurance_monitor.intake.pull import Pull, book_sources
from insurance_monitor.intake.restatement import restatements
from insurance_monitor.intake.snapshot import Snapshot, snapshot_files
from insurance_monitor.intake.suite import build_suite, own_expectations
from insurance_monitor.modelling.pricing import model_inputs
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.libraries import submit
from insurance_monitor.pipeline.prior import prior_to
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.store.records import Row

LIBRARIES = ("insurance-monitor", "polars", "numpy", "scipy", "catboost", "great-expectations", "evidently")
# Where results go has no bearing on what they are.
DESTINATIONS = ("store", "alerts")


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def start_run(book: OpenBook, as_of: date, actor: str | None = None) -> Run | Row:
    """A new run or, if this month was last run on the very same inputs, that run's record."""
    store, day = book.store, as_of.isoformat()
    with store.write(actor) as ledger:  # a store that cannot be written says so before any work is done
        runs, lost, prior = ledger.current_runs(), store.lost_files(ledger), prior_to(store, ledger, as_of)
        completed = [run for run in ledger.current_runs(completed=True) if run["as_of"] <= day]
    if runs and runs[-1]["as_of"] > date.today().isoformat():
        raise InputError(
            f"A run as of {runs[-1]['as_of']} is on the record, so every real month would count as past. "
            f"Take it back with `withdraw BOOK --as-of {runs[-1]['as_of']}`."
        )
    held = {
        run["run_id"]: store.objects.get_json(run["inputs"])
        for run in completed[-2:]
        if not run["erased_at"] and run["inputs"] not in lost
    }
    kept = [inputs for inputs in held.values() if lost.isdisjoint(snapshot_files(inputs["snapshot"]))]
    earlier = [inputs["snapshot"] for inputs in kept if inputs["as_of"] < day]

    pull = book.pull(
        as_of, store.cache, lambda: Snapshot.load(store.objects, earlier[-1]) if earlier else None
    )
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
    same = next((run for run in runs if (run["as_of"], run["input_digest"]) == (day, input_digest)), None)
    if (
        same
        and not same["erased_at"]
        and lost.isdisjoint(same[name] for name in ("inputs", "result", "report"))
    ):
        with store.write(actor) as ledger:
            if ledger.last_attempt_failed():
                ledger.append("run_confirmed", run_id=same["run_id"], as_of=as_of)
        return same

    findings = check_data(book, pull) + (_restated(book, pull, inputs, kept[-1]) if kept else [])
    if completed and completed[-1]["run_id"] not in [each["run_id"] for each in kept]:
        message = (
            f"The snapshot as of {completed[-1]['as_of']} was erased or lost, so claims and policies that have "
            "vanished or changed since then could not be looked for."
        )
        findings.append(Finding("data_quality", "restatement", "warn", message))
    inputs |= {
        "run_id": f"{day}-v{prior['version']}-{input_digest[:8]}",
        "version": prior["version"],
        "input_digest": input_digest,
        "intake": {"findings": [finding.to_json() for finding in findings]},
        "set_aside": store.objects.put_frame(set_aside_rows(pull)),
        "prior": prior,
        "trained_levels": store.objects.put_json(_levels_in_training(book, pull.snapshot)),
        "libraries": library_versions(),
    }
    run = Run(store, to_json(inputs))
    run.snapshot, run.models = pull.snapshot.without_ids(), book.models  # already in memory
    return run


def check_data(book: OpenBook, pull: Pull) -> list[Finding]:
    notes = [note for account in pull.reconciliations for note in account.notes]
    frames, rules = build_suite(Profile(pull), book.settings, book.folder)
    findings = submit(validate, frames, rules, _accepted(book, pull)).result()
    return findings + [Finding("data_quality", "reading", "warn", note) for note in notes]


def set_aside_rows(pull: Pull) -> pl.DataFrame:
    return pl.concat(account.set_aside.select("file", "row", "reason") for account in pull.reconciliations)


def _levels_in_training(book: OpenBook, snapshot: Snapshot) -> dict[str, list[str]]:
    """The levels that a CatBoost model can have seen. If the extract begins later, all that it has."""
    trained = int((snapshot.policies["start_date"] <= book.settings.model.trained_through).sum())
    text = [name for name, is_text in model_inputs([], book.models).items() if is_text]
    rows = snapshot.features.head(trained) if trained else snapshot.features
    return {name: rows[name].drop_nulls().unique().sort().to_list() for name in text}


def _accepted(book: OpenBook, pull: Pull) -> str | None:
    return book.settings.checks.accepted_months.get(f"{pull.snapshot.cut_off:%Y-%m}")


def _input_digest(inputs: Document) -> str:
    """Rows dated after the as-of date are not inputs, so neither is their number."""
    settings = {name: value for name, value in inputs["settings"].items() if name not in DESTINATIONS}
    accounts = [account | {"later": 0, "filtered_out": 0} for account in inputs["reconciliation"]]
    return digest(
        inputs | {"settings": settings, "reconciliation": accounts, "release": version("insurance-monitor")}
    )


def _restated(book: OpenBook, pull: Pull, inputs: Document, earlier: Document) -> list[Finding]:
    findings = restatements(
        book.store.objects,
        pull.snapshot,
        inputs["snapshot"],
        earlier["snapshot"],
        limit=book.settings.checks.max_set_aside,
        rescorable_through=book.settings.model.trained_through,
    )
    if not (reason := _accepted(book, pull)):
        return findings
    return [
        replace(f, status="warn", message=f"{f.message} Accepted: {reason}") if f.blocks else f
        for f in findings
    ]
