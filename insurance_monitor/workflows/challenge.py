"""Challenges a book's model, and records the verdict, the candidates and the report."""

import json
import math
import time
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from insurance_monitor.checks.model_changes.listing import list_changes
from insurance_monitor.config.book import BookSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.documents import digest, sha256, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.experience import Experience
from insurance_monitor.modelling.challenger import Challenge, challenge
from insurance_monitor.modelling.training import model_bytes
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.periods import DAY
from insurance_monitor.pipeline.books import OpenBook, Progress, silently
from insurance_monitor.report.challenge import next_steps, reason, render_challenge
from insurance_monitor.results.reading import read_result
from insurance_monitor.store.objects import listed

TUNING_MINUTES = 1.0  # a size cap


@dataclass(frozen=True)
class RecordedChallenge:
    """``files`` has each candidate's name in the store. Its ``paths`` and the ``report`` are known once stored."""

    book: str
    as_of: date
    result: Challenge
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
            "reason": reason(self.result),
            "replace": verdict.replace,
            "factors": verdict.factors,
            "candidates": candidates,
            **vars(self.result.figures),
        }
        if self.report:
            document |= {"next_steps": next_steps(self.result, self.paths), "report": self.report}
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
    deadline = time.monotonic() + 60 * minutes
    outcome = challenge(
        experience,
        _tested_after_changes(book, experience, history),
        lambda: time.monotonic() < deadline,
        progress,
    )

    models = {
        name: store.objects.put(model_bytes(each.model), ".cbm") for name, each in outcome.candidates.items()
    }
    recorded = RecordedChallenge(book.settings.name, as_of or experience.as_of, outcome, models)
    result, page = (
        recorded.document(),
        render_challenge(recorded.book, recorded.as_of, outcome, models).encode(),
    )
    # Named by content, so that a second challenge on the same date leaves the first one's files alone.
    folder = f"challenge-{recorded.as_of}-{digest([result, sha256(page)])[:10]}"
    report = store.put_report(folder, "challenge.html", page)
    figures = store.put_report(folder, "challenge.json", json.dumps(result, indent=2).encode())
    with store.write(actor) as ledger:
        ledger.append(
            "challenge_decided",
            **{key: result[key] for key in ("as_of", "verdict", "reason", "replace", "factors")},
            champion=book.settings.model.model_dump(mode="json")
            | {"digests": {name: sha256(each) for name, each in book.model_files.items()}},
            candidates=models,
            files=report | figures | listed(*models.values()),
        )
    paths = {measure: store.objects.location(name) for measure, name in models.items()}
    return replace(recorded, paths=paths, report=store.objects.location(next(iter(report))))


def _tested_after_changes(book: OpenBook, experience: Experience, history: ModelHistory) -> BookSettings:
    """Accidents from before the change that a rebase answered would ask for it to be undone.

    The last run knows of edits that the book file does not declare.
    """
    settings, known = book.settings, []
    if history.change_dates:
        known.append(
            list_changes(ActualExpected(experience, develop_book(experience, settings.development)), history)
        )
    with book.store.read() as records:
        runs = [run for run in records.current_runs(completed=True) if run["as_of"] <= str(experience.as_of)]
        results = [run["result"] for run in runs[-1:] if run["result"] not in book.store.lost_files(records)]
    known += filter(None, (read_result(book.store.objects, name).figures.model for name in results))
    limits = [
        day - DAY for model in known for day in (*model.regime_from.values(), *model.refitted_on.values())
    ]
    seen = {"trained_through": max([settings.model.trained_through, *limits])}
    return settings.model_copy(update={"model": settings.model.model_copy(update=seen)})
