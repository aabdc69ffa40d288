"""How a CatBoost model refitted at each past cut-off would have done, beside shuffled k-fold."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.config.book import Line
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import Experience
from insurance_monitor.metrics import POWERS
from insurance_monitor.modelling.sampling import sampling_weights
from insurance_monitor.modelling.training import LOSSES, MIN_CLAIMS, fit_rate, predict_rate
from insurance_monitor.validation.book import book_schedule, book_span
from insurance_monitor.validation.folds import FEWEST_FOLDS, Fold, few_folds
from insurance_monitor.validation.outcomes import Outcomes, Target
from insurance_monitor.validation.scores import Comparison, Scores

SHUFFLED_FOLDS = 5  # the usual k
MOST_FOLDS = 8  # a size cap
MOST_ROWS = 50_000, 100_000  # size caps: training rows with and without a claim
LEAST_DEVELOPED = 0.5  # a judgement: a younger test says more of the pattern than of the model


@dataclass(frozen=True)
class ScoredFold(Fold):
    fold: int
    train_rows: int
    train_claims: int
    train_level_error: float
    test_rows: int
    test_claims: int
    test_share_developed: float
    walk_forward: Scores
    shuffled: Scores


@dataclass(frozen=True)
class TargetBacktest:
    """The ``summary`` compares each score over the folds."""

    folds: list[ScoredFold]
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
    now = ActualExpected(experience, develop_book(experience, development))
    folds, cautions = _folds(experience, line, buffer_months), []
    targets: list[Target] = ["frequency", "cost"] if experience.has_amounts else ["frequency"]
    scored: dict[Target, list[ScoredFold]] = {target: [] for target in targets}
    shuffled: dict[Target, Floats] = {}
    for number, fold in enumerate(folds, 1):
        progress(f"Fold {number} of {len(folds)}: testing {fold.test_start} to {fold.test_end}")
        known = experience.rewind(fold.cut_off)
        then = ActualExpected(known, develop_book(known, development))
        for target in targets:
            try:
                train, test = _sides(then, now, target, fold)
                covers, actual, exposure = (column.to_numpy() for column in test.rows)
                predicted = _fit_and_predict(experience, train.rows, target, covers, parameters)
                if target not in shuffled:
                    progress(f"Shuffled {SHUFFLED_FOLDS}-fold on {target}")
                    shuffled[target] = _out_of_fold(now, target, parameters)
            except TooLittleDataError as reason:
                cautions.append(f"Fold {number} is left out for {target}. {reason}")
                continue
            scored[target].append(
                ScoredFold(
                    *fold.train,
                    *fold.test,
                    fold=number,
                    train_rows=train.rows.height,
                    train_claims=train.claims,
                    train_level_error=train.level_error,
                    test_rows=test.rows.height,
                    test_claims=test.claims,
                    test_share_developed=test.share_developed,
                    walk_forward=Scores.of(actual, predicted, exposure, POWERS[target]),
                    shuffled=Scores.of(actual, shuffled[target][covers], exposure, POWERS[target]),
                )
            )
    results = {target: _summarised(rows) for target, rows in scored.items() if rows}
    if not results:
        raise TooLittleDataError(f"No fold can be scored. {cautions[0]}")
    if experience.final and "cost" in results:
        cautions.append(
            "The book has only final amounts, so training knew what each reported claim would cost."
        )
    cautions += few_folds(min(len(result.folds) for result in results.values()))
    buffer_months = book_schedule(experience, line, buffer_months).buffer_months
    return Backtest(experience.as_of, buffer_months, results, cautions)


def _folds(experience: Experience, line: Line, buffer_months: int | None) -> list[Fold]:
    """Tests of a year, which holds every season, unless only shorter ones give enough folds.

    The buffer does not wait for claims to develop, because training allows for the share that has.
    """
    span = book_span(experience)
    for months in (12, 6):
        with suppress(TooLittleDataError):
            folds = book_schedule(experience, line, buffer_months, months).folds(*span)
            if len(folds) >= FEWEST_FOLDS:
                return folds[-MOST_FOLDS:]
    return book_schedule(experience, line, buffer_months, 3).folds(*span)


def _sides(
    then: ActualExpected, now: ActualExpected, target: Target, fold: Fold
) -> tuple[Outcomes, Outcomes]:
    train, test = Outcomes.of(then, target, *fold.train), Outcomes.of(now, target, *fold.test)
    if train.claims < MIN_CLAIMS:
        raise TooLittleDataError(f"Training has {train.claims} claims and a model needs {MIN_CLAIMS}.")
    if test.share_developed < LEAST_DEVELOPED:
        raise TooLittleDataError(f"Its test period is only {test.share_developed:.0%} developed.")
    if test.rows["actual"].to_numpy().sum() <= 0:
        raise TooLittleDataError("Its test period's claims total zero or less.")
    return train, test


def _fit_and_predict(
    experience: Experience, train: pl.DataFrame, target: Target, covers: Ints, parameters: dict[str, Any]
) -> Floats:
    cover, actual, exposure = (column.to_numpy() for column in train)
    weights = sampling_weights(actual != 0, exposure, MOST_ROWS)
    kept = weights > 0
    features = _features(experience, cover[kept])
    model = fit_rate(
        features, (actual * weights)[kept], (exposure * weights)[kept], LOSSES[target], **parameters
    )
    return predict_rate(model, _features(experience, covers))


def _features(experience: Experience, covers: Ints) -> pl.DataFrame:
    return experience.features[covers] if experience.features.width else experience.features


def _out_of_fold(now: ActualExpected, target: Target, parameters: dict[str, Any]) -> Floats:
    """Each cover's rate from the shuffled model that left it out."""
    book = now.experience
    whole = now.outcomes(target, *book_span(book))
    part = np.random.default_rng(2).permutation(book.covers.height) % SHUFFLED_FOLDS
    rates = np.empty(book.covers.height)
    for left_out in range(SHUFFLED_FOLDS):
        covers = np.flatnonzero(part == left_out)
        train = whole.filter(part[whole["cover"]] != left_out)
        rates[covers] = _fit_and_predict(book, train, target, covers, parameters)
    return rates


def _summarised(folds: list[ScoredFold]) -> TargetBacktest:
    test_to_train = float(np.mean([fold.test_claims / fold.train_claims for fold in folds]))
    # Luck in the training claims shifts the level of every later fold alike.
    shared = {"actual_to_expected": float(np.mean([fold.train_level_error for fold in folds]))}
    summary = {}
    for name in vars(folds[0].shuffled):
        forward = [getattr(fold.walk_forward, name) for fold in folds]
        shuffled = [getattr(fold.shuffled, name) for fold in folds]
        summary[name] = Comparison.of(forward, shuffled, test_to_train, shared.get(name, 0))
    return TargetBacktest(folds, summary)
