"""The A/E table: actual against expected claims by accident month and segment. Every such figure is a sum over it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from insurance_monitor.arrays import Floats, Ints, days, divide, increments, starts_of_runs, tally
from insurance_monitor.claim_sizes import in_cluster
from insurance_monitor.coding import as_levels
from insurance_monitor.development.book import BookDevelopment
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.emergence import Quantity, valued
from insurance_monitor.development.large_losses import spread_excess
from insurance_monitor.development.settlement import still_open
from insurance_monitor.experience import PREDICTIONS, Experience
from insurance_monitor.metrics import Estimate

PACE_MONTHS = 24  # a size cap: the ages over which a segment's own pace of development is measured
PRIOR_CLAIMS = 20  # a judgement: the claims at which a segment's own pace gets half credibility


@dataclass(frozen=True)
class Cells:
    """Totals shaped (segments, periods). Each adds up over both.

    Attributes:
        claims: The number with a value.
        actual: Claims, or their amounts with large losses capped.
        expected: Of ``actual`` by now, allowing for development, the season and the cap.
        expected_ultimate: The model's own total, at ultimate and uncapped.
        volume: In proportion to the effective number of claims by now.
        variance: Of ``actual``, with the claims on one cover taken as a cluster (Liang and Zeger, 1986).
        cluster_variance: The part of it that comes from covers with very many claims.
    """

    claims: Floats
    actual: Floats
    expected: Floats
    expected_ultimate: Floats
    volume: Floats
    variance: Floats
    cluster_variance: Floats

    def map(self, change: Callable[[Floats], Floats]) -> Self:
        return type(self)(*map(change, vars(self).values()))


@dataclass(frozen=True)
class _Claims:
    """Each claim's ``value``, what the model has ``predicted`` of it, and its part in the ``variance``."""

    value: Floats
    predicted: Floats
    variance: Floats


@dataclass(frozen=True)
class _Movements:
    """The changes in some claims' values, by age. ``claims`` lists each of them once."""

    claims: Ints
    claim: Ints
    age: Ints
    change: Floats


class ActualExpected:
    """A/E = Σ actual / Σ expected, where for each accident month

        frequency   expected = Σ exposure × predicted frequency × season × share reported
        cost        expected = Σ exposure × predicted cost × season × share developed / large-loss load
        severity    expected = Σ predicted severity of the reported claims × their share developed / that load

    This is Cape Cod's used-up exposure (Stanard, 1985). Large losses are capped, and the load gives
    their excess back evenly (Werner and Modlin, 2016, chapter 6). The shares come from ``development``.
    """

    def __init__(self, experience: Experience, development: BookDevelopment) -> None:
        self.experience, self.development, self.calendar = experience, development, Calendar(experience)
        self.step, self.emergence = development.months.step, development.months.emergence
        self.measures = [name for name in self.emergence if name in PREDICTIONS and name in experience.covers]
        self.cover = experience.claims["cover"].to_numpy().astype(np.intp)
        self.month = self.calendar.month_of(days(experience.claims["accident_date"]))
        self._cluster = (experience.claims["cover"].rank("dense") - 1).to_numpy().astype(np.intp)
        self._clustered = np.flatnonzero(in_cluster(self._cluster))
        self._known: dict[Quantity, tuple[_Claims, Floats]] = {}
        self._movements: dict[Quantity, list[_Movements]] = {}

    @cached_property
    def load(self) -> Estimate:
        """Whole amounts over capped ones, with its standard error."""
        whole, cap = self.experience.latest["incurred"].to_numpy(), self.development.months.cap
        excess = spread_excess(whole, cap)
        whole = whole.clip(-cap, cap) + excess
        if min(whole.sum(), (whole - excess).sum()) <= 0:
            return Estimate.normal(1, 0)
        return Estimate.normal(
            whole.sum() / (whole - excess).sum(), np.sqrt(np.square(excess).sum()) / (whole - excess).sum()
        )

    @cached_property
    def estimated(self) -> Floats:
        """The share of each month's capped incurred that is still a case estimate."""
        if self.experience.final or "cost" not in self.emergence:
            return np.zeros(self.calendar.size)
        latest, value = self.experience.latest, np.abs(self._values("cost")[0])
        share = still_open(latest) * 1.0
        if "paid" in latest.columns:
            share *= (1 - divide(latest["paid"].to_numpy(), latest["incurred"].to_numpy(), 1.0)).clip(0, 1)
        size = self.calendar.size
        return divide(np.bincount(self.month, value * share, size), np.bincount(self.month, value, size))

    def pace_window(self, quantity: Quantity) -> slice:
        """The months from which each segment's pace is learnt: those valued at every age up to a horizon."""
        book, size = self.experience, self.calendar.size
        known_from = None if quantity == "frequency" or book.final else book.history_start
        first = self.calendar.months(known_from, book.as_of).start if known_from else 0
        return slice(first, size - min(PACE_MONTHS, size // 2))

    def season(self, quantity: Quantity) -> Floats:
        return self.development.season if quantity in ("frequency", "cost") else np.ones(self.calendar.size)

    def cells(self, quantity: Quantity, segment: Ints | None = None, segments: int = 1) -> Cells:
        """By month, for the whole book or for the ``segment`` of each cover."""
        (claims, ultimate), shape = self._claims(quantity), (segments, self.calendar.size)
        row = np.zeros(len(self.cover), np.int8) if segment is None else segment[self.cover]
        part = paced = np.ones(shape)
        if segment is not None:
            if quantity in ("frequency", "cost"):
                part = self.calendar.earned_shares(self.rate(quantity), segment, segments)
            else:
                part = divide(tally(row, self.month, claims.predicted, shape), ultimate)
            paced = part * self._pace(quantity, row, segments)
            paced = divide(paced, paced.sum(axis=0))
        reported = self.emergence["frequency"].shares
        if quantity != "frequency":
            reported = divide(self.development.months.effective, 1.0 if quantity == "cost" else reported)
        return Cells(
            tally(row, self.month, claims.value != 0, shape),
            tally(row, self.month, claims.value, shape),
            paced * self._to_date(quantity, ultimate),
            part * ultimate,
            paced * ultimate * reported,
            tally(row, self.month, claims.variance, shape),
            tally(row[self._clustered], self.month[self._clustered], claims.variance[self._clustered], shape),
        )

    def earned(self, rate: Floats | float, segment: Ints | None = None, segments: int = 1) -> Floats:
        """A yearly ``rate`` on every cover, such as 1 for exposure, as earned by segment and month."""
        share = np.ones((1, 1)) if segment is None else self.calendar.earned_shares(rate, segment, segments)
        return share * self.calendar.earned(rate)

    def premium(self, segment: Ints | None = None, segments: int = 1) -> Floats:
        """Earned premium, shaped like the cells. The book must have some."""
        return self.earned(self.experience.covers["premium"].to_numpy(), segment, segments)

    def level(self, measure: Quantity, first: date, last: date, confidence: float = 0.9) -> Estimate:
        """The book's A/E over some months, with a lognormal range for sampling, development and large losses."""
        cells, months = self.cells(measure), self.calendar.months(first, last)
        actual, expected, variance = (
            each[0, months] for each in (cells.actual, cells.expected, cells.variance)
        )
        errors = np.hypot(self.emergence[measure].errors, self.emergence[measure].restatement_errors)
        development = divide((errors[months] * expected).sum(), expected.sum())
        shared = np.hypot(development, 0 if measure == "frequency" else self.load.error / self.load.value)
        error = float(np.sqrt(divide(max(variance.sum(), 0), actual.sum() ** 2) + shared**2))
        ratio, reach = (
            float(divide(actual.sum(), expected.sum())),
            np.exp(ndtri((1 + confidence) / 2) * error),
        )
        return Estimate(ratio, error, float(ratio / reach), float(ratio * reach))

    def outcomes(self, measure: Quantity, first: date, last: date) -> pl.DataFrame:
        """Each ``cover`` on risk in some months, with its ``actual`` and the ``exposure`` that has had time to show it.

        Their ratio estimates the rate at ultimate. Completed claims would too, but they place the unreported
        ones by the model's own predictions, and so would vote for it.
        """
        months, weights = self.calendar.months(first, last), np.zeros(self.calendar.size)
        weights[months] = self._to_date(measure, np.ones(len(weights)), capped=False)[months]
        covers = self.experience.covers
        cover = (
            ((covers["start_date"] <= last) & (covers["end_date"] >= first))
            .arg_true()
            .to_numpy()
            .astype(np.intp)
        )
        inside = (self.month >= months.start) & (self.month < months.stop)
        values = self._values(measure)[0] * (1 if measure == "frequency" else self.load.value)
        actual = np.bincount(self.cover[inside], values[inside], covers.height)[cover].astype(np.float64)
        exposure = self.calendar.weighted_exposure(weights, cover)
        return pl.DataFrame({"cover": cover, "actual": actual, "exposure": exposure}).filter(
            pl.col("exposure") > 0
        )

    def frame(self, segments: pl.Series | None = None) -> pl.DataFrame:
        """The table as rows, for a notebook. ``segments`` has a label for each cover."""
        names, codes = (["all"], None) if segments is None else as_levels(segments)
        names = names + ["(missing)"] * (segments is not None and segments.has_nulls())
        keys = {
            "segment": np.repeat(names, self.calendar.size),
            "month": pl.Series(np.tile(self.calendar.edges[:-1], len(names))).cast(pl.Date),
            "exposure": self.earned(1.0, codes, len(names)).ravel(),
        }
        if "premium" in self.experience.covers:
            keys["premium"] = self.premium(codes, len(names)).ravel()
        shown = ("actual", "expected", "expected_ultimate", "variance")
        cells = {measure: vars(self.cells(measure, codes, len(names))) for measure in self.measures}
        if not cells:
            return pl.DataFrame(keys).clear()
        return pl.concat(
            pl.DataFrame(keys | {name: columns[name].ravel() for name in shown}).with_columns(
                measure=pl.lit(measure)
            )
            for measure, columns in cells.items()
        )

    def rate(self, quantity: Quantity) -> Floats:
        return np.asarray(
            self.experience.claim_rate if quantity == "frequency" else self.experience.predicted(quantity)
        )

    def _to_date(self, quantity: Quantity, ultimate: Floats, *, capped: bool = True) -> Floats:
        load = self.load.value if capped and quantity in ("severity", "cost") else 1.0
        return ultimate * self.season(quantity) * self.emergence[quantity].shares / load

    def _values(self, quantity: Quantity) -> tuple[Floats, Floats]:
        if quantity == "frequency":
            return np.ones(len(self.cover)), np.zeros(len(self.cover))
        value, predicted = valued(self.experience, quantity, self.development.months.cap)
        return self.experience.at_latest(value), self.experience.at_latest(predicted)

    def _claims(self, quantity: Quantity) -> tuple[_Claims, Floats]:
        """With each month's expected total at ultimate."""
        if quantity not in self._known:
            (value, predicted), per_year = self._values(quantity), quantity in ("frequency", "cost")
            size = self.calendar.size
            ultimate = np.bincount(self.month, predicted, size).astype(np.float64)
            ultimate = self.calendar.earned(self.rate(quantity)) if per_year else ultimate
            level = divide(value.sum(), self._to_date(quantity, ultimate).sum())
            if per_year:  # Σ y (y − μ) over a cover's claims has the expectation of its variance
                exposure = self.experience.covers["exposure"].to_numpy()
                mean = level * (exposure[self.cover] * self.rate(quantity)[self.cover])
                variance = value * (np.bincount(self._cluster, value)[self._cluster] - mean)
            else:
                error = value - level * self._to_date(quantity, np.ones(size))[self.month] * predicted
                variance = error * np.bincount(self._cluster, error)[self._cluster]
            self._known[quantity] = _Claims(value, predicted, variance), ultimate
        return self._known[quantity]

    def _pace(self, quantity: Quantity, row: Ints, segments: int) -> Floats:
        """How far on each segment is at each month's age, against the book: some report and settle later."""
        size, horizon = self.calendar.size, self.calendar.size - self.pace_window(quantity).stop

        def pace(moved: _Movements) -> Floats:
            emerged = tally(row[moved.claim], moved.age, moved.change, (segments, horizon + 1)).cumsum(axis=1)
            book = divide(emerged.sum(axis=0), emerged[:, -1].sum()).clip(0)
            own = divide(divide(emerged, emerged[:, -1:]), book, 1.0).clip(0.1, 10)
            seen = np.bincount(row[moved.claims], minlength=segments)[:, None] * book
            return 1 + (own - 1) * seen / (seen + PRIOR_CLAIMS)

        actual, predicted = self._early_movements(quantity, horizon)
        relative = pace(actual) / (pace(predicted) if len(predicted.claim) else 1)
        return relative[:, np.minimum(np.arange(size)[::-1], horizon)]

    def _early_movements(self, quantity: Quantity, horizon: int) -> list[_Movements]:
        """In value and in what is predicted, up to ``horizon``, among claims seen that long."""
        if quantity not in self._movements:
            book, window = self.experience, self.pace_window(quantity)
            if quantity == "frequency" or book.final:
                claim, day = np.arange(len(self.cover)), days(book.claims["report_date"])
                values = self._values(quantity)
            else:
                claim, day = book.positions["claim"].to_numpy(), days(book.positions["valuation_date"])
                values = valued(book, quantity, self.development.months.cap)
            month, firsts = self.month.astype(np.int16)[claim], starts_of_runs(claim)
            age = np.maximum(self.calendar.month_of(day).astype(np.int16) - month, 0)
            kept = (month >= window.start) & (month < window.stop) & (age <= horizon)
            seen, self._movements[quantity] = claim[kept & firsts].astype(np.intp), []
            for change in (increments(each, firsts) for each in values):
                at = np.flatnonzero(kept & (change != 0))
                self._movements[quantity].append(
                    _Movements(seen, claim[at].astype(np.intp), age[at], change[at])
                )
        return self._movements[quantity]
