"""The first step: pull, validate, snapshot, and fix everything else that the run will read."""

from datetime import date
from pathlib import PurePath
from typing import Any

from insurance_monitor.documents import digest, from_json, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.intake.pull import book_sources
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.suite import own_expectations
from insurance_monitor.models.predictions import model_inputs
from insurance_monitor.models.versions import declared_versions
from insurance_monitor.pipeline.books import OpenBook
from insurance_monitor.pipeline.data_checks import check_data, pull_month, set_aside_rows
from insurance_monitor.pipeline.model_edits import versions_on_record, with_model_in_force
from insurance_monitor.pipeline.prior import next_version, prior_to
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.inputs import RunInputs
from insurance_monitor.results.software import code_digest, library_versions
from insurance_monitor.store.records import Row

DESTINATIONS = ("store", "alerts")  # where results go has no bearing on what they are


def start_run(book: OpenBook, as_of: date, actor: str | None = None) -> Run | Row:
    """A new run or, if this month was last run on the very same inputs, that run's record."""
    store, day = book.store, as_of.isoformat()
    with store.write(actor) as ledger:  # a store that cannot be written says so before any work is done
        runs, lost, version = ledger.current_runs(), store.lost_files(ledger), next_version(ledger, as_of)
        prior = prior_to(store, ledger, as_of)
    if runs and runs[-1]["as_of"] > date.today().isoformat():
        raise InputError(
            f"A run as of {runs[-1]['as_of']} is on the record, so every real month would count as past. "
            f"Take it back with `withdraw BOOK --as-of {runs[-1]['as_of']}`."
        )
    book = with_model_in_force(book, as_of)
    pull, sources = pull_month(book, store, as_of, store.cache), book_sources(book.settings)
    given: dict[str, Any] = {
        "as_of": day,
        "settings": book.recorded_settings,
        "expectations": {name: own_expectations(source, book.folder) for name, source in sources.items()},
        "models": {
            name: store.objects.put(content, PurePath(name).suffix.lower())
            for name, content in book.model_files.items()
        },
        "snapshot": pull.snapshot.save(store.objects),
        "reconciliation": [account.to_json() for account in pull.reconciliations],
    }
    input_digest = _input_digest(given)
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

    findings = check_data(book, store, as_of, pull, given["snapshot"])
    declared = declared_versions(book.settings, given["models"])
    versions, retired = versions_on_record(book, as_of, declared, pull.snapshot, findings)
    given |= {
        "run_id": f"{day}-v{version}-{input_digest[:8]}",
        "version": version,
        "input_digest": input_digest,
        "findings": findings,
        "versions": versions,
        "retired": retired,
        "set_aside": store.objects.put_frame(set_aside_rows(pull)),
        "prior": prior,
        "trained_levels": store.objects.put_json(_levels_in_training(book, pull.snapshot)),
        "libraries": library_versions(),
        "code": code_digest(),
    }
    run = Run(store, Work(from_json(RunInputs, to_json(given))))  # just as a replay will read it
    run.snapshot, run.models = pull.snapshot.without_ids(), book.models  # already in memory
    return run


def _levels_in_training(book: OpenBook, snapshot: Snapshot) -> dict[str, list[str]]:
    """The levels that the model's files can have seen. If the extract begins later, all that it has."""
    trained = int((snapshot.policies["start_date"] <= book.settings.model.trained_through).sum())
    models = [book.models[name] for name in book.settings.model.files]
    text = [name for name, kind in model_inputs({}, models).items() if kind == "category"]
    rows = snapshot.features.head(trained) if trained else snapshot.features
    return {name: rows[name].drop_nulls().unique().sort().to_list() for name in text}


def _input_digest(given: dict[str, Any]) -> str:
    """Rows dated after the as-of date are not inputs, so neither is their number."""
    settings = {name: value for name, value in given["settings"].items() if name not in DESTINATIONS}
    accounts = [account | {"later": 0, "filtered_out": 0} for account in given["reconciliation"]]
    release = library_versions()["insurance-monitor"]
    return digest(given | {"settings": settings, "reconciliation": accounts, "release": release})
