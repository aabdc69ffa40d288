"""A book's latest years as walk-forward folds of developed rows."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, divide, sum_by
from insurance_monitor.development import BookDevelopment
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.book import claim_rate
from insurance_monitor.development.projection import Projection
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import PREDICTIONS, Experience
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.training import MIN_CLAIMS
from insurance_monitor.periods import month_end, months_until
from insurance_monitor.validation.book import book_span
from insurance_monitor.validation.folds import Fold, Schedule

DAY = timedelta(days=1)
MOST_YEARS = 6
PERIOD_ROWS = 50_000, 150_000


@dataclass(frozen=True)
class History:
    """The ``tests`` cover the latest year and the ``tuning`` folds, if there are any, the year before.

    Attributes:
        measures: Those of frequency, severity and cost that are modelled.
        level_errors: For each, the relative standard error that development gives the tests' total.
    """

    rows: Rows
    tuning: list[Fold]
    tests: list[Fold]
    measures: list[str]
    level_errors: dict[str, float]

    @property
    def contested(self) -> list[str]:
        """The measures that the champion predicts."""
        return [measure for measure in self.measures if measure in self.rows.table.columns]


def build_history(experience: Experience, development: BookDevelopment, trained_through: date) -> History:
    """Reported claims are set against exposure × the share reported, and amounts are scaled to match.

    Rates are then at ultimate, and young periods weigh only what they have shown. Completed claims would not
    do here: they place unreported claims by the champion's own predictions, and so would vote for it.
    """
    months = 6 if experience.dated else 12
    folds = _folds(experience, months)
    tests = [fold for fold in folds[-12 // months :] if fold.test_start > trained_through]
    if not tests:
        raise TooLittleDataError(
            f"A challenge needs {months} whole months of claims after trained_through ({trained_through}), "
            "since a model flatters itself on its own training data. Try again when they have passed."
        )
    calendar = _Calendar(experience, development)
    periods = [
        (month_end(folds[0].train_start, n - 1) + DAY, month_end(folds[0].train_start, n + months - 1))
        for n in range(0, 12, months)
    ]
    parts = [
        _period_rows(experience, calendar, *period) for period in periods + [fold.test for fold in folds]
    ]
    rows = Rows(pl.concat(part.table for part in parts), pl.concat(part.features for part in parts))
    for first, last in [
        (tests[0].test_start, tests[-1].test_end),
        *(latest_year(fold.train_end) for fold in tests),
    ]:
        if not _has_enough(rows.between(first, last)):
            raise TooLittleDataError(
                f"A challenge needs {MIN_CLAIMS} claims, with any amounts, from {first} to {last}. There are fewer."
            )
    tuning = [
        fold
        for fold in folds[: -len(tests)][-12 // months :]
        if _has_enough(rows.between(*latest_year(fold.train_end)))
    ]
    if tuning and not _has_enough(rows.between(tuning[0].test_start, tuning[-1].test_end)):
        tuning = []
    measures = list(PREDICTIONS if development.amounts and "cost" in experience.covers else PREDICTIONS[:1])
    history = History(
        rows, tuning, tests, measures, calendar.level_errors(tests[0].test_start, tests[-1].test_end)
    )
    if not history.contested:
        raise TooLittleDataError("The amounts cannot be developed yet. Give a [development] pattern.")
    return history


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


class _Calendar:
    """What each month has shown of an average month's claims and cost, given its age and its season."""

    def __init__(self, experience: Experience, development: BookDevelopment) -> None:
        self._first_year, self._development = experience.accident_years[0], development
        self._expected = Aggregator(experience).expected(claim_rate(experience))
        now, month = months_until(experience.as_of, self._first_year), np.arange(len(self._expected))
        self._ages = now - (month + np.minimum(month + 1, now)) / 2
        self.claims = self._shown(development.counts)
        self.amounts = self._shown(development.amounts) if development.amounts else None

    def mean(self, monthly: Floats, first: date, last: date) -> float:
        months = slice(*(round(months_until(day, self._first_year)) for day in (first - DAY, last)))
        return float(divide((monthly * self._expected)[months].sum(), self._expected[months].sum(), 1.0))

    def level_errors(self, first: date, last: date) -> dict[str, float]:
        def error(projection: Projection, shown: Floats) -> float:
            errors = np.interp(self._ages, projection.pattern.ages, projection.pattern.errors)
            return self.mean(errors * shown, first, last) / self.mean(shown, first, last)

        errors = {"frequency": error(self._development.counts, self.claims)}
        if self._development.amounts and self.amounts is not None:
            errors |= dict.fromkeys(("severity", "cost"), error(self._development.amounts, self.amounts))
        return errors

    def _shown(self, projection: Projection) -> Floats:
        """The pattern shapes each year, and the chain ladder's own share sets its level."""
        seasonal, shares = self._development.counts.expected, projection.pattern.at(self._ages)
        level = divide(projection.shares * sum_by(12, seasonal), sum_by(12, shares * seasonal), 1.0)
        return shares * level[np.arange(len(shares)) // 12] * divide(seasonal, self._expected, 1.0)


def _period_rows(experience: Experience, calendar: _Calendar, first: date, last: date) -> Rows:
    earned = experience.earned(first, last).filter(pl.col("exposure") > 0)
    cover, size = earned["cover"].to_numpy(), experience.covers.height
    claims = experience.latest.filter(pl.col("accident_date").is_between(first, last))
    shown = max(calendar.mean(calendar.claims, first, last), 1e-3)
    table = (
        experience.covers.select(pl.selectors.by_name(PREDICTIONS, require_all=False))[cover]
        .cast(pl.Float64)
        .with_columns(
            start=pl.lit(first),
            exposure=earned["exposure"] * shown,
            claims=np.bincount(claims["cover"].to_numpy(), minlength=size)[cover].astype(np.float64),
            stands_for=np.ones(len(cover)),
        )
    )
    if calendar.amounts is not None:
        reported = np.bincount(claims["cover"].to_numpy(), claims["incurred"].to_numpy(), size)[cover]
        # A deviance takes no net recoveries, so they are spread over the other claims.
        positive = np.maximum(reported, 0) * max(divide(reported.sum(), np.maximum(reported, 0).sum()), 0.0)
        table = table.with_columns(
            amount=positive * shown / max(calendar.mean(calendar.amounts, first, last), 1e-3)
        )
    return Rows(table, experience.features[cover]).sample(*PERIOD_ROWS, seed=first.toordinal())
