"""A book's latest years as walk-forward folds of developed rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, divide
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.emergence import Quantity
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import PREDICTIONS, Experience
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.training import MIN_CLAIMS
from insurance_monitor.periods import DAY, month_end
from insurance_monitor.validation.book import book_span
from insurance_monitor.validation.folds import Fold, Schedule

MOST_YEARS = 6  # a size cap
PERIOD_ROWS = 50_000, 150_000  # size caps: rows with and without a claim
LEAST_AMOUNT_SHARE = 1e-3  # a floor, so that every row has a weight to divide by


@dataclass(frozen=True)
class History:
    """The ``tests`` cover the latest year and the ``tuning`` folds, if there are any, the year before.

    Attributes:
        measures: Those of frequency, severity and cost that are modelled.
        contested: Those of them that the champion predicts.
        indicated: For each measure, the covers in each segment that the indication changes.
    """

    rows: Rows
    tuning: list[Fold]
    tests: list[Fold]
    measures: list[str]
    contested: list[Quantity]
    indicated: Mapping[str, Sequence[Flags]] = field(default_factory=dict)


def build_history(table: ActualExpected, trained_through: date) -> History:
    """Rates are at ultimate, and young periods weigh only what they have shown."""
    experience = table.experience
    months = 6 if experience.dated else 12
    folds = _folds(experience, months)
    tests = [fold for fold in folds[-12 // months :] if fold.test_start > trained_through]
    if not tests:
        raise TooLittleDataError(
            f"A challenge needs {months} whole months of claims after trained_through, or the change that the "
            f"model last answered ({trained_through}), "
            "since a model flatters itself on its own training data. Try again when they have passed."
        )
    measures = list(PREDICTIONS) if "cost" in table.measures else ["frequency"]
    contested = [measure for measure in measures if measure in table.measures]
    if not contested:
        raise TooLittleDataError("The amounts cannot be developed yet. Give a [development] pattern.")
    first = folds[0].train_start
    periods = [
        (month_end(first, n - 1) + DAY, month_end(first, n + months - 1)) for n in range(0, 12, months)
    ]
    parts = [_period_rows(table, *period) for period in periods + [fold.test for fold in folds]]
    rows = Rows(pl.concat(part.table for part in parts), pl.concat(part.features for part in parts))
    for first, last in [tested_period(tests), *(latest_year(fold.train_end) for fold in tests)]:
        if not _has_enough(rows.between(first, last)):
            raise TooLittleDataError(
                f"A challenge needs {MIN_CLAIMS} claims, with any amounts, from {first} to {last}. There are fewer."
            )
    tuning = [
        fold
        for fold in folds[: -len(tests)][-12 // months :]
        if _has_enough(rows.between(*latest_year(fold.train_end)))
    ]
    if tuning and not _has_enough(rows.between(*tested_period(tuning))):
        tuning = []
    return History(rows, tuning, tests, measures, contested)


def tested_period(folds: list[Fold]) -> tuple[date, date]:
    return folds[0].test_start, folds[-1].test_end


def latest_year(last: date) -> tuple[date, date]:
    return month_end(last, -12) + DAY, last


def _has_enough(rows: Rows) -> bool:
    return rows.column("claims").sum() >= MIN_CLAIMS and (
        "amount" not in rows.table or rows.column("amount").sum() > 0
    )


def _folds(experience: Experience, months: int) -> list[Fold]:
    """Counted back from the last whole month, so that the newest claims are tested."""
    first, last = book_span(experience)
    last = month_end(last + DAY, -1) if experience.dated else date(last.year, 12, 31)
    span = min(12 * (last.year - first.year) + last.month - first.month + 1, 12 * MOST_YEARS)
    if span < 12 + months:
        raise TooLittleDataError(
            f"A challenge needs {12 + months} whole months of experience, and the book has {max(span, 0)}."
        )
    return Schedule(12, months, months, 0).folds(month_end(last, -(span // months) * months) + DAY, last)


def _period_rows(table: ActualExpected, first: date, last: date) -> Rows:
    book, rows = table.experience, table.outcomes("frequency", first, last).rename({"actual": "claims"})
    if "cost" in table.emergence:
        cost = table.outcomes("cost", first, last).select("cover", amount="actual", developed="exposure")
        rows = rows.join(cost, on="cover", how="left", maintain_order="left").fill_null(0)
        # A deviance takes no net recoveries, so they are spread over the other claims.
        positive = np.maximum(net := rows["amount"].to_numpy(), 0)
        rows = rows.with_columns(
            amount=positive * max(divide(net.sum(), positive.sum()), 0.0),
            amount_share=(pl.col("developed") / pl.col("exposure")).clip(LEAST_AMOUNT_SHARE),
        )
    champion = book.covers.select(table.measures)[rows["cover"]].cast(pl.Float64)
    rows = rows.hstack(champion).with_columns(start=first, sampling_weight=1.0)
    return Rows(rows, book.features[rows["cover"]]).sample(*PERIOD_ROWS, seed=first.toordinal())
