"""Challenges a book's model, and records the verdict, the candidates and the report."""

import json
import math
import time
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from insurance_monitor.checks.drift import DriftResult
from insurance_monitor.config.book import BookSettings
from insurance_monitor.documents import digest, sha256, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience
from insurance_monitor.indication.answer import PRICES
from insurance_monitor.indication.relativities import PARTS_OF, covers_in, rows_for, table_files
from insurance_monitor.modelling.challenger import Challenge, challenge
from insurance_monitor.modelling.challenger.verdict import Baseline
from insurance_monitor.modelling.training import model_bytes
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.models.relativity_file import table_text
from insurance_monitor.periods import DAY
from insurance_monitor.pipeline.advice import Advised, advise
from insurance_monitor.pipeline.books import OpenBook, Progress, silently
from insurance_monitor.report.challenge import Standing, next_steps, reason, render_challenge
from insurance_monitor.results.reading import read_result
from insurance_monitor.store.objects import listed

TUNING_MINUTES = 1.0  # a size cap


@dataclass(frozen=True)
class RecordedChallenge:
    """``files`` has each candidate's name in the store. Its ``paths`` and the ``report`` are known once stored."""

    book: str
    as_of: date
    result: Challenge
    standing: Standing
    files: dict[str, str]
    paths: dict[str, str] = field(default_factory=dict)
    report: str | None = None

    def document(self) -> Any:
        """As the command prints it. The stored copy has no paths, so that a store can move."""
        verdict, candidates = self.result.verdict, {}
        for measure, each in self.result.candidates.items():
            candidates[measure] = {"file": self.files[measure], "gap": each.gap}
            candidates[measure] |= {"path": self.paths[measure]} if self.report else {}
        document = {
            "book": self.book,
            "as_of": self.as_of,
            "verdict": verdict.action,
            "reason": reason(self.result, self.standing),
            "replace": verdict.replace,
            "factors": verdict.factors,
            "indication": self.standing.indication,
            "alerts": self.standing.alerts,
            "candidates": candidates,
            **vars(self.result.figures),
        }
        if self.report:
            document["tables"] = {measure: self.paths[name] for measure, name in self.standing.tables.items()}
            document |= {
                "next_steps": next_steps(self.result, self.standing, self.paths),
                "report": self.report,
            }
        return to_json(document)


def challenge_book(
    book: OpenBook,
    as_of: date | None = None,
    progress: Progress = silently,
    *,
    minutes: float = TUNING_MINUTES,
    actor: str | None = None,
) -> RecordedChallenge:
    """The book's model is untouched. ``minutes`` is the most that tuning may take, and the fits come on top."""
    if not (math.isfinite(minutes) and minutes >= 0):
        raise InputError(f"minutes is {minutes:g}. Give zero or more.")
    progress("Reading the data")
    (experience, history), store = book.priced(as_of), book.store
    book = book.as_at(as_of or date.today())
    advised, settings = _as_the_run_advises(book, experience, history)
    deadline = time.monotonic() + 60 * minutes
    outcome = challenge(
        advised.table,
        settings,
        baseline_of(advised),
        advised.segments,
        lambda: time.monotonic() < deadline,
        progress,
    )
    tables = table_files(advised.indication, outcome.verdict.factors, experience.as_of)
    tables = {measure: tables[measure] for measure in outcome.verdict.factors}
    alerts = [each for each in advised.findings if each.status == "fail" and each.kind in PRICES]
    standing = Standing(advised.indication, alerts, tables, settings.currency, book.peril)

    models = {
        name: store.objects.put(model_bytes(each.model), ".cbm") for name, each in outcome.candidates.items()
    }
    recorded = RecordedChallenge(book.settings.name, as_of or experience.as_of, outcome, standing, models)
    result, page = (
        recorded.document(),
        render_challenge(recorded.book, recorded.as_of, outcome, standing, models).encode(),
    )
    # Named by content, so that a second challenge on the same date leaves the first one's files alone.
    folder = f"challenge-{recorded.as_of}-{digest([result, sha256(page)])[:10]}"
    report = store.put_report(folder, "challenge.html", page)
    figures = store.put_report(folder, "challenge.json", json.dumps(result, indent=2).encode())
    advice: dict[str, str] = {}
    for measure, name in tables.items():
        advice |= store.put_report(
            folder, name, table_text(rows_for(measure, advised.indication.factors)).encode()
        )
    with store.write(actor) as ledger:
        ledger.append(
            "challenge_decided",
            **{key: result[key] for key in ("as_of", "verdict", "reason", "replace", "factors")},
            champion=book.settings.model.model_dump(mode="json")
            | {"digests": {name: sha256(each) for name, each in book.model_files.items()}},
            candidates=models,
            files=report | figures | advice | listed(*models.values()),
        )
    paths = {measure: store.objects.location(name) for measure, name in models.items()}
    paths |= {
        name: store.objects.location(stored) for name, stored in zip(tables.values(), advice, strict=True)
    }
    return replace(recorded, paths=paths, report=store.objects.location(next(iter(report))))


def baseline_of(advised: Advised) -> Baseline:
    book, factors = advised.table.experience, advised.indication.factors
    changed = {name: [each for each in factors if each.measure in parts] for name, parts in PARTS_OF.items()}
    return Baseline(
        {name: rows_for(name, own)[0].relativity for name, own in changed.items() if own},
        {
            name: [covers_in(each.conditions, book.features) for each in own if each.segment]
            for name, own in changed.items()
        },
        advised.drift.annual_cost,
    )


def _as_the_run_advises(
    book: OpenBook, experience: Experience, history: ModelHistory
) -> tuple[Advised, BookSettings]:
    """With the settings for the test, which leaves out accidents from before the change that a rebase answered.

    The last run knows of edits that the book file does not declare. If it saw these claims and this model,
    its advice is taken as it stands.
    """
    with book.store.read() as records:
        runs = [run for run in records.current_runs(completed=True) if run["as_of"] <= str(experience.as_of)]
        results = [run["result"] for run in runs[-1:] if run["result"] not in book.store.lost_files(records)]
    last, settings = read_result(book.store.objects, results[0]) if results else None, book.settings
    advised = advise(experience, history, settings, last.open_alerts if last else ())
    if (
        last
        and last.figures.indication
        and _totals(last.figures.drift) == _totals(advised.drift)
        and last.as_of == experience.as_of
    ):
        advised = advised._replace(indication=last.figures.indication, findings=last.open_alerts)
    known = filter(None, [advised.model, last.figures.model if last else None])
    limits = [
        day - DAY for model in known for day in (*model.regime_from.values(), *model.refitted_on.values())
    ]
    seen = {"trained_through": max([settings.model.trained_through, *limits])}
    return advised, settings.model_copy(update={"model": settings.model.model_copy(update=seen)})


def _totals(drift: DriftResult) -> Any:
    return to_json([(each.by_period.actual, each.by_period.expected) for each in drift.measures.values()], 4)
