"""Challenges a book's model, and records the verdict, the candidates and the report."""

import json
import math
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from insurance_monitor.documents import digest, sha256, to_json
from insurance_monitor.errors import InputError
from insurance_monitor.modelling.challenger import Challenge, challenge
from insurance_monitor.pipeline.books import OpenBook, Progress, silently
from insurance_monitor.report.challenge import next_steps, render_challenge
from insurance_monitor.store.objects import listed

TUNING_MINUTES = 1.0


def challenge_book(
    book: OpenBook,
    as_of: date | None = None,
    progress: Progress = silently,
    *,
    minutes: float = TUNING_MINUTES,
    actor: str | None = None,
) -> dict[str, Any]:
    """The result as JSON, with the paths of its ``report`` and ``candidates``. The book's model is untouched.

    ``minutes`` is the most that tuning may take. The fits that follow come on top.
    """
    if not (math.isfinite(minutes) and minutes >= 0):
        raise InputError(f"minutes is {minutes:g}. Give zero or more.")
    progress("Reading the data")
    experience, store = book.experience(as_of), book.store
    deadline = time.monotonic() + 60 * minutes
    outcome = challenge(experience, book.settings, lambda: time.monotonic() < deadline, progress)

    models = {
        measure: store.objects.put(_saved(each.model), ".cbm") for measure, each in outcome.candidates.items()
    }
    result = _result(book, as_of or experience.as_of, outcome, models)
    page = render_challenge(result).encode()
    # Named by content, so that a second challenge on the same date leaves the first one's files alone.
    folder = f"challenge-{result['as_of']}-{digest([result, sha256(page)])[:10]}"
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
    for measure, name in models.items():
        result["candidates"][measure]["path"] = store.objects.location(name)
    return result | {"next_steps": next_steps(result), "report": store.objects.location(next(iter(report)))}


def _result(book: OpenBook, as_of: date, outcome: Challenge, models: dict[str, str]) -> dict[str, Any]:
    verdict = outcome.verdict
    return to_json(
        {
            "book": book.settings.name,
            "as_of": as_of,
            "verdict": verdict.action,
            "reason": verdict.reason,
            "replace": verdict.replace,
            "factors": verdict.factors,
            "candidates": {
                measure: {"file": name, "gap": outcome.candidates[measure].gap}
                for measure, name in models.items()
            },
            **outcome.figures,
        }
    )


def _saved(model: Any) -> bytes:
    with TemporaryDirectory() as scratch:
        model.save_model(path := f"{scratch}/model.cbm")
        return Path(path).read_bytes()
