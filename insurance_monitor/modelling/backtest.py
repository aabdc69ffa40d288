"""How a CatBoost model refitted at each past cut-off would have done, beside shuffled k-fold."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.config.book import Line
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import Experience
from insurance_monitor.modelling.training import LOSSES, MIN_CLAIMS, fit_rate, predict_rate
from insurance_monitor.validation.book import book_schedule, book_span
from insurance_monitor.validation.folds import FEWEST_FOLDS, Fold, few_folds
from insurance_monitor.validation.outcomes import Outcomes, Target, Viewpoint
from insurance_monitor.validation.scores import Comparison, score

POWERS: dict[Target, float] = {"frequency": 1.0, "cost": 1.5}
SHUFFLED_FOLDS, MOST_FOLDS = 5, 8
MOST_CLAIMANTS, MOST_OTHERS = 50_000, 100_000
LEAST_DEVELOPED = 0.5


@dataclass(frozen=True)
class TargetBacktest:
    """Each fold's dates, sizes and both sets of scores, then a comparison of each score over the folds."""

    folds: list[dict[str, Any]]
    summary: dict[str, Comparison]


@dataclass(frozen=True)
class Backtest:
    as_of: date
    buffer_months: int
    targets: dict[Target, TargetBacktest]
    cautions: list[str]


def backtest(
    experience: Experience,
    line: Line = "other",
    buffer_months: int | None = None,
    development: DevelopmentSettings | None = None,
    progress: Callable[[str], None] = lambda _: None,
    **parameters: Any,
) -> Backtest:
    """Walk forward on claim frequency and, where the book has amounts, on cost. ``parameters`` go to CatBoost.

    Each fold's model knows only the claims and the development pattern of its cut-off. The shuffled models
    know the whole book as it stands, less a random fifth of the policies. Both are scored on the same rows.
    """
    now = Viewpoint.of(experience, development)
    folds, cautions = _folds(experience, line, buffer_months), []
    targets = [target for target in POWERS if target == "frequency" or experience.has_amounts]
    scored: dict[Target, list[dict[str, Any]]] = {target: [] for target in targets}
    shuffled: dict[Target, Floats] = {}
    for number, fold in enumerate(folds, 1):
        progress(f"Fold {number} of {len(folds)}: testing {fold.test_start} to {fold.test_end}")
        then = Viewpoint.of(experience.rewind(fold.cut_off), development)
        for target in targets:
            try:
                train, test = _sides(then, now, target, fold)
                predicted = _fit_and_predict(experience, train, target, test.covers, parameters)
                if target not in shuffled:
                    progress(f"Shuffled {SHUFFLED_FOLDS}-fold on {target}")
                    shuffled[target] = _out_of_fold(now, target, parameters)
            except TooLittleDataError as reason:
                cautions.append(f"Fold {number} is left out for {target}. {reason}")
                continue
            rates = {"walk_forward": predicted, "shuffled": shuffled[target][test.covers]}
            scores = {
                way: score(test.totals, rate, test.exposure, POWERS[target]) for way, rate in rates.items()
            }
            scored[target].append({"fold": number, **asdict(fold), **_sizes(train, test), **scores})
    results = {target: _summarised(rows) for target, rows in scored.items() if rows}
    if not results:
        raise TooLittleDataError(f"No fold can be scored. {cautions[0]}")
    if experience.final and "cost" in results:
        cautions.append(
            "The book has only final amounts, so training knew what each reported claim would cost."
        )
    cautions += few_folds(min(len(result.folds) for result in results.values()))
    return Backtest(
        experience.as_of, book_schedule(experience, line, buffer_months).buffer_months, results, cautions
    )


def _folds(experience: Experience, line: Line, buffer_months: int | None) -> list[Fold]:
    """Tests of a year, which holds every season, unless only shorter ones give enough folds."""
    span = book_span(experience)
    for months in (12, 6):
        with suppress(TooLittleDataError):
            if (
                len(folds := book_schedule(experience, line, buffer_months, months).folds(*span))
                >= FEWEST_FOLDS
            ):
                return folds[-MOST_FOLDS:]
    return book_schedule(experience, line, buffer_months, 3).folds(*span)


def _sides(then: Viewpoint, now: Viewpoint, target: Target, fold: Fold) -> tuple[Outcomes, Outcomes]:
    train, test = then.outcomes(target, *fold.train), now.outcomes(target, *fold.test)
    if train.claims < MIN_CLAIMS:
        raise TooLittleDataError(f"Training has {train.claims} claims and a model needs {MIN_CLAIMS}.")
    if test.share_developed < LEAST_DEVELOPED:
        raise TooLittleDataError(f"Its test period is only {test.share_developed:.0%} developed.")
    if test.totals.sum() <= 0:
        raise TooLittleDataError("Its test period's claims total zero or less.")
    return train, test


def _fit_and_predict(
    experience: Experience, train: Outcomes, target: Target, covers: np.ndarray, parameters: dict[str, Any]
) -> Floats:
    """A large book is sampled, and each row kept stands for those left out."""
    claimed = train.totals != 0
    shares = [
        min(1, most / max(rows.sum(), 1))
        for most, rows in ((MOST_CLAIMANTS, claimed), (MOST_OTHERS, ~claimed))
    ]
    chance = np.where(claimed, *shares)
    kept = np.random.default_rng(1).random(len(chance)) < chance
    totals, exposure = (train.totals / chance)[kept], (train.exposure / chance)[kept]
    model = fit_rate(
        _features(experience, train.covers[kept]), totals, exposure, LOSSES[target], **parameters
    )
    return predict_rate(model, _features(experience, covers))


def _features(experience: Experience, covers: np.ndarray) -> pl.DataFrame:
    return experience.features[covers] if experience.features.width else experience.features


def _out_of_fold(now: Viewpoint, target: Target, parameters: dict[str, Any]) -> Floats:
    """Each cover's rate from the shuffled model that left it out."""
    book = now.experience
    whole = now.outcomes(target, *book_span(book))
    part = np.random.default_rng(2).permutation(book.covers.height) % SHUFFLED_FOLDS
    rates = np.empty(book.covers.height)
    for left_out in range(SHUFFLED_FOLDS):
        covers = np.flatnonzero(part == left_out)
        rates[covers] = _fit_and_predict(
            book, whole.only(part[whole.covers] != left_out), target, covers, parameters
        )
    return rates


def _sizes(train: Outcomes, test: Outcomes) -> dict[str, float]:
    return {
        "train_rows": len(train.covers),
        "train_claims": train.claims,
        "train_level_error": float(np.sqrt(np.square(train.totals).sum()) / train.totals.sum()),
        "test_rows": len(test.covers),
        "test_claims": test.claims,
        "test_share_developed": test.share_developed,
    }


def _summarised(folds: list[dict[str, Any]]) -> TargetBacktest:
    test_to_train = float(np.mean([fold["test_claims"] / fold["train_claims"] for fold in folds]))
    # Luck in the training claims shifts the level of every later fold alike.
    shared = {"actual_to_expected": float(np.mean([fold["train_level_error"] for fold in folds]))}
    summary = {}
    for name in folds[0]["shuffled"]:
        honest, shuffled = ([fold[way][name] for fold in folds] for way in ("walk_forward", "shuffled"))
        summary[name] = Comparison.of(honest, shuffled, test_to_train, shared.get(name, 0))
    return TargetBacktest(folds, summary)
