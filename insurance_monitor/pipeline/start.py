"""The first step: pull, validate, snapshot, and fix everything else that the run will read."""

from datetime import date
from pathlib import PurePath
from typing import Any

from insurance_monitor.documents import digest, from_json, to_json
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.findings import Finding
from insurance_monitor.intake.pull import Pull, book_sources
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.suite import own_expectations
from insurance_monitor.models.predictions import model_inputs
from insurance_monitor.models.versions import declared_versions
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, books_of, pull_together
from insurance_monitor.pipeline.data_checks import (
    check_data,
    earlier_snapshot,
    pull_month,
    recent_inputs,
    run_suites,
    set_aside_rows,
)
from insurance_monitor.pipeline.model_edits import versions_on_record, with_model_in_force
from insurance_monitor.pipeline.perils import PerilsRun, unusable
from insurance_monitor.pipeline.prior import next_version, prior_to
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.inputs import RunInputs, Unassigned
from insurance_monitor.results.perils import PerilsInputs
from insurance_monitor.results.software import code_digest, library_versions
from insurance_monitor.store.frames import Frames
from insurance_monitor.store.records import Records, Row, by_peril

DESTINATIONS = ("store", "alerts")  # where results go has no bearing on what they are


def start_run(book: OpenBook | OpenPerils, as_of: date, actor: str | None = None) -> Run | PerilsRun | Row:
    """A new run or, if this month was last run on the very same inputs, that run's record."""
    store, day, priors = book.store, as_of.isoformat(), {}
    with store.write(actor) as ledger:  # a store that cannot be written says so before any work is done
        runs, lost, version = ledger.current_runs(), store.lost_files(ledger), next_version(ledger, as_of)
        _refuse_to_follow(ledger, book)
        for each in books_of(book):
            with ledger.about(each.peril):
                priors[each.peril] = prior_to(store, ledger, as_of)
    if isinstance(book, OpenPerils):
        books, pulls, unassigned = _pull_perils(book, as_of)
        given = [_given(each, as_of, pull) for each, pull in zip(books, pulls, strict=True)]
        own = [[each.peril, _input_digest(inputs)] for each, inputs in zip(books, given, strict=True)]
        input_digest = digest([own, unassigned])
    else:
        books = [with_model_in_force(book, as_of)]
        pulls = [pull_month(books[0], store, as_of, store.cache)]
        input_digest = _input_digest(*(given := [_given(books[0], as_of, pulls[0])]))
    same = next((run for run in runs if (run["as_of"], run["input_digest"]) == (day, input_digest)), None)
    if same and not same["erased_at"] and lost.isdisjoint(_documents(same)):
        with store.write(actor) as ledger:
            if ledger.last_attempt_failed():
                ledger.append("run_confirmed", run_id=same["run_id"], as_of=as_of)
        return same

    run_id = f"{day}-v{version}-{input_digest[:8]}"
    identity = {"run_id": run_id, "version": version, "input_digest": input_digest}
    read = [(each, pull) for each, pull in zip(books, pulls, strict=True) if isinstance(pull, Pull)]
    suites = {each.peril: findings for (each, _), findings in zip(read, run_suites(read), strict=True)}
    started = [
        _start(
            each,
            as_of,
            pull,
            inputs | identity | {"prior": priors[each.peril], "peril": each.peril},
            suites.get(each.peril, []),
        )
        for each, pull, inputs in zip(books, pulls, given, strict=True)
    ]
    if isinstance(book, OpenBook):
        return started[0]
    inputs = PerilsInputs(run_id, version, as_of, input_digest, book.settings.currency, unassigned)
    return PerilsRun(store, inputs, dict(zip(book.perils, started, strict=True)))


def _refuse_to_follow(records: Records, book: OpenBook | OpenPerils) -> None:
    runs = records.current_runs()
    if runs and runs[-1]["as_of"] > date.today().isoformat():
        raise InputError(
            f"A run as of {runs[-1]['as_of']} is on the record, so every real month would count as past. "
            f"Take it back with `withdraw BOOK --as-of {runs[-1]['as_of']}`."
        )
    if records.runs() and (had_perils := any(records.perils())) != any(each.peril for each in books_of(book)):
        raise ConfigError(
            f"The trail of '{records.book}' was begun {'with' if had_perils else 'without'} [perils], and its alerts "
            "and calibrations would mean something else now. Give the book a new `name`, which begins a new trail."
        )


def _documents(run: Row) -> list[str]:
    return [each[name] for each in (run, *by_peril(run).values()) for name in ("inputs", "result", "report")]


def _pull_perils(
    book: OpenPerils, as_of: date
) -> tuple[list[OpenBook], list[Pull | Finding], list[Unassigned]]:
    """A peril that cannot be read has, in place of its data, the finding that blocks it."""
    books = {peril: with_model_in_force(each, as_of) for peril, each in book.perils.items()}
    pulled = pull_together(
        books, as_of, book.store.cache, lambda peril: earlier_snapshot(books[peril].store, as_of)
    )
    pulls = [pulled.pulls.get(peril) or unusable(peril, pulled.errors[peril]) for peril in books]
    return list(books.values()), pulls, pulled.unassigned


def _given(book: OpenBook, as_of: date, pull: Pull | Finding) -> dict[str, Any]:
    """What the input digest is made from, with the data and the model files stored."""
    objects, sources = book.store.objects, book_sources(book.settings)
    recent = recent_inputs(book.store, as_of)[0]
    frames = Frames(objects, recent[-1].row_hashes if recent else None)
    return {
        "as_of": as_of.isoformat(),
        "settings": book.recorded_settings,
        "expectations": {name: own_expectations(source, book.folder) for name, source in sources.items()},
        "models": {
            name: objects.put(content, PurePath(name).suffix.lower())
            for name, content in book.model_files.items()
        },
        "snapshot": pull.snapshot.save(frames) if isinstance(pull, Pull) else {"tables": {}},
        "row_hashes": dict(sorted(frames.stored.items())),
        "reconciliation": [each.to_json() for each in pull.reconciliations] if isinstance(pull, Pull) else [],
    }


def _start(
    book: OpenBook, as_of: date, pull: Pull | Finding, given: dict[str, Any], suite: list[Finding]
) -> Run:
    store, declared = book.store, declared_versions(book.settings, given["models"])
    given |= {"libraries": library_versions(), "code": code_digest()}
    if isinstance(pull, Finding):
        given |= {"findings": [pull], "versions": declared, "set_aside": None}
        return Run(store, Work(from_json(RunInputs, to_json(given))))
    findings = suite + check_data(book, store, as_of, pull, given["snapshot"])
    versions, retired = versions_on_record(book, as_of, declared, pull.snapshot, findings)
    given |= {
        "findings": findings,
        "versions": versions,
        "retired": retired,
        "set_aside": store.objects.put_frame(set_aside_rows(pull)),
        "trained_levels": store.objects.put_json(_levels_in_training(book, pull.snapshot)),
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
    # The snapshot says as much as the row hashes.
    given = {name: value for name, value in given.items() if name != "row_hashes"}
    return digest(given | {"settings": settings, "reconciliation": accounts, "release": release})
