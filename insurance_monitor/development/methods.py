"""The methods that take amounts to ultimate, side by side, with the selection among them."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Floats, divide, or_none, sum_by
from insurance_monitor.config.development import DevelopmentSettings, Method
from insurance_monitor.development.aggregation import Movements
from insurance_monitor.development.handling import Restatement
from insurance_monitor.development.large_losses import excess_to_come, selected_cap, spread_excess
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.measure import Measure
from insurance_monitor.development.pattern import FULLY_DEVELOPED, Pattern, supplied_pattern
from insurance_monitor.development.projection import Projection, least_ultimate, project
from insurance_monitor.development.results import MethodResult
from insurance_monitor.development.settlement import still_open
from insurance_monitor.development.trend import Trend, severity_trend

BACK_TESTS = 4  # a size cap, in years
FEWEST_MONTHS = 24  # a judgement: the history that a back-test must have had
MOSTLY_DEVELOPED = 0.8  # a judgement: past this share, other years' severity would overrule what is known
OWN_CLAIMS_ONLY: tuple[Method, ...] = ("incurred_chain_ladder", "paid_chain_ladder")
# A judgement: payments that peak less than this above their ultimate show corrections, not recoveries.
LEAST_RECOVERY = 0.002


@dataclass(frozen=True)
class _Data:
    """Capped amounts and counts on one date. Only ``restated`` and ``counts`` allow for changes in handling."""

    counts: Projection
    restated: Measure
    incurred: Measure
    paid: Measure | None


def _with_ultimate(
    closed: Movements | None, counted: Measure, counts: Projection
) -> tuple[Movements, Floats] | None:
    unreported = counts.expected * (1 - counts.emerged)
    level = divide(counts.ultimates, sum_by(12, counts.expected)).repeat(12)[: len(unreported)]
    return (closed, counted.movements.reported + level * unreported) if closed else None


class Methods:
    """Every method develops capped claims, and takes the same provision for the excess."""

    def __init__(
        self,
        restatement: Restatement,
        settings: DevelopmentSettings,
        counted: Measure,
        counts: Projection,
        cost: Floats,
    ) -> None:
        self.restatement, self.settings, self.counted, self.counts = restatement, settings, counted, counts
        self.book, self.cost = restatement.book, cost
        experience = self.book.experience
        self.latest = experience.latest["incurred"].to_numpy()
        self.cap = settings.large_loss_cap or selected_cap(self.latest)
        self.has_paid = "paid" in experience.positions.columns and not experience.final
        self.whole = Measure(self.book.amounts(restatement.incurred), settings, settings.tail)
        self._closed = restatement.closed()
        self.capped = self._measure(restatement.of_incurred(self._limited), settings.tail)
        sizes = np.abs(self._limited(self.latest))
        sizes = sizes[sizes > 0]
        self.dispersion = len(self.latest) * float(divide(np.square(sizes).sum(), sizes.sum() ** 2, 1.0))

    @property
    def has_reserves(self) -> bool:
        """Whether most claims are first seen with an estimate, beyond anything paid."""
        first = ~self.book.revised
        reserves = self.restatement.incurred - (self._paid if self.has_paid else 0)
        unsettled = first & still_open(self.book.experience.positions)
        if self.has_paid and not reserves.any():
            return False
        return bool(
            self.book.experience.final or 2 * np.count_nonzero(reserves[unsettled]) >= unsettled.sum()
        )

    @cached_property
    def pattern(self) -> Pattern | None:
        experience = self.book.experience
        if experience.as_of < (experience.history_start or date.min):
            return None  # before the first valuation amounts are unknown, and no pattern can develop them
        if experience.final and self.counts.pattern is FULLY_DEVELOPED:
            return FULLY_DEVELOPED
        if not experience.final and self.latest.sum() < 0:
            return None
        if self.settings.pattern:
            return supplied_pattern(self.settings.pattern)
        return self.capped.pattern or (FULLY_DEVELOPED if experience.final else None)

    @cached_property
    def trend(self) -> Trend:
        if self.settings.trend is not None:
            return Trend(self.settings.trend, "given")
        if not self.pattern:
            return Trend()
        sizes = np.abs(self._limited(self.latest) + spread_excess(self.latest, self.cap))
        dispersion = float(np.mean(sizes**2) / np.mean(sizes) ** 2) if sizes.any() else 1.0
        amounts, trimmed = self._default(self.pattern, 0.0), self._by_year(np.abs(self.latest) - sizes)
        per_claim = "frequency" in self.book.experience.covers.columns
        amounts = replace(amounts, own=amounts.own - trimmed, expected=self.cost)
        return severity_trend(amounts, self.counts, int(self.book.calendar.now // 12), dispersion, per_claim)

    @cached_property
    def default(self) -> Projection | None:
        """Its errors take in half of any gap to the payments' ultimate that their noise does not explain."""
        if not self.pattern:
            return None
        default = self._default(self.pattern, self.trend.rate)
        ultimates, own = (np.maximum(each, self.floor) for each in (default.ultimates, default.own))
        default = replace(default, ultimates=ultimates, own=own)
        if not self.paid or self.settings.pattern:
            return default
        gap = np.maximum((self.paid.ultimates - default.ultimates) ** 2 - self.paid.errors**2, 0)
        return default.plus(0.0, 0.0, np.sqrt(gap) / 2)

    @cached_property
    def floor(self) -> Floats:
        """What each year has paid or, where payments run off downwards and so recoveries are to come, nil."""
        if not self.paid or self.paid.pattern.shares.max() > 1 + LEAST_RECOVERY:
            return least_ultimate(self._by_year(self.latest))
        paid = self._by_year(self.book.experience.at_latest(self._paid))
        return np.minimum(paid, self._by_year(self.latest))

    @cached_property
    def selected(self) -> Projection | None:
        """The default, unless the actuary has chosen a method or given ultimates."""
        if not (default := self.default):
            return None
        ultimates, own, method = default.ultimates.copy(), default.own.copy(), self.method
        if method != "auto":
            ultimates = self._ultimates[method].copy()
            own = ultimates.copy() if method in OWN_CLAIMS_ONLY else own
        for row, ultimate in self.given.items():
            ultimates[row] = own[row] = ultimate
        errors = np.hypot(default.errors, (ultimates - default.ultimates) / 2)
        return replace(default, ultimates=ultimates, own=own, errors=errors)

    @property
    def method(self) -> Method:
        """The one asked for, if the book has what it needs."""
        return self.settings.method if self.settings.method in self._ultimates else "auto"

    @property
    def given(self) -> dict[int, float]:
        """By row. A figure for a whole year cannot stand for part of it."""
        calendar = self.book.calendar
        rows = {year - calendar.first_year: each for year, each in self.settings.ultimates.items()}
        return {row: each for row, each in rows.items() if 0 <= row < calendar.now // 12}

    @cached_property
    def payments(self) -> Measure | None:
        return Measure(self.book.amounts(self._paid), self.settings) if self.has_paid else None

    @cached_property
    def paid(self) -> Projection | None:
        """The default method on restated payments, as a cross-check."""
        if not self.has_paid:
            return None
        measure = self._measure(self.restatement.amounts(self._limited(self._paid)))
        if not measure.pattern:
            return None
        capped = self._project(measure.pattern, measure.movements, self.counts, self.trend.rate)
        return self._with_excess(capped.with_mack_errors(measure.evenly_earned(measure.pattern, self.cost)))

    def yearly(self) -> ChainLadder:
        return self.whole.yearly(self.pattern)

    def compared(self) -> list[MethodResult]:
        """A back-test sets the newest year's capped ultimate, as a method had it then, against today's selection."""
        if not self.pattern or self.pattern is FULLY_DEVELOPED:
            return []
        today = self._capped_ultimates["auto"]
        errors: dict[Method, list[float]] = {name: [] for name in self._ultimates}
        last = min(each.movements.last for each in (self.capped, self.counted))
        year_ends = [
            month for month in range(FEWEST_MONTHS - 1, last - 10, 12) if self.capped.movements.known[month]
        ]
        for month in year_ends[-BACK_TESTS:] * (not self.settings.pattern):
            if (then := self._earlier(month)) and today[month // 12] > 0:
                for name, ultimates in self._by_method(then, then.restated.pattern).items():
                    errors.get(name, []).append(float(ultimates[-1] / today[month // 12] - 1))
        return [MethodResult(name, or_none(each), errors[name]) for name, each in self._ultimates.items()]

    @cached_property
    def _data(self) -> _Data:
        book = self.book
        incurred = self._measure(book.amounts(self._limited(self.restatement.incurred)), self.settings.tail)
        paid = self._measure(book.amounts(self._limited(self._paid))) if self.has_paid else None
        return _Data(self.counts, self.capped, incurred, paid)

    def _measure(self, movements: Movements, tail: float | Literal["curve"] = "curve") -> Measure:
        return Measure(
            movements, self.settings, tail, _with_ultimate(self._closed, self.counted, self.counts)
        )

    def _earlier(self, month: int) -> _Data | None:
        counted = replace(self.counted, movements=self.counted.movements.until(month))
        pattern, claims = counted.pattern or FULLY_DEVELOPED, counted.movements.by_year
        counts = project(pattern, counted.movements, self.counts.expected[: month + 1], claims)
        closed = _with_ultimate(self._closed and self._closed.until(month), counted, counts)

        def cut(measure: Measure) -> Measure:
            return replace(measure, movements=measure.movements.until(month), closed=closed)

        data = self._data
        then = _Data(counts, cut(data.restated), cut(data.incurred), data.paid and cut(data.paid))
        return then if then.restated.pattern else None

    def _by_method(self, data: _Data, pattern: Pattern | None) -> dict[Method, Floats]:
        assert pattern, "methods are compared only where amounts can be developed"
        trend, movements = self.trend.rate, data.restated.movements
        blend = self._project(pattern, movements, data.counts, trend)
        on_model = project(
            pattern, movements, self.cost[: len(movements.reported)], data.counts.reported, trend=trend
        )
        ultimates: dict[Method, Floats] = {"auto": blend.ultimates}
        for name, measure in zip(OWN_CLAIMS_ONLY, (data.incurred, data.paid), strict=True):
            if measure and measure.pattern:
                ultimates[name] = self._project(measure.pattern, measure.movements, data.counts, trend).own
        ultimates["bornhuetter_ferguson"] = on_model.reported + (1 - on_model.shares) * on_model.prior
        ultimates["counts_times_severity"] = np.where(
            blend.shares < MOSTLY_DEVELOPED, blend.prior, blend.ultimates
        )
        return ultimates

    @cached_property
    def _capped_ultimates(self) -> dict[Method, Floats]:
        return self._by_method(self._data, self.pattern)

    @cached_property
    def _ultimates(self) -> dict[Method, Floats]:
        if not self.default:
            return {}
        excess = self.default.ultimates - self._capped_ultimates["auto"]
        least = least_ultimate(self.default.reported)
        return {name: np.maximum(each + excess, least) for name, each in self._capped_ultimates.items()}

    def _default(self, pattern: Pattern, trend: float) -> Projection:
        """A supplied pattern is the actuary's selection for whole amounts as they are reported."""
        if self.settings.pattern or pattern is FULLY_DEVELOPED:
            whole = project(
                pattern, self.whole.movements, self.cost, self.counts.reported, self.dispersion, trend
            )
            return whole.with_mack_errors(self.yearly()) if self.settings.pattern else whole
        capped = self._project(pattern, self.capped.movements, self.counts, trend)
        return self._with_excess(capped.with_mack_errors(self.capped.evenly_earned(pattern, self.cost)))

    def _project(
        self, pattern: Pattern, movements: Movements, counts: Projection, trend: float
    ) -> Projection:
        """The prior is the year's own number of claims times the severity of other years, at the model's mix."""
        months = len(movements.reported)
        frequency = divide(counts.ultimates, sum_by(12, counts.expected), 1.0).repeat(12)[:months]
        expected = self.cost[:months] * frequency
        return project(pattern, movements, expected, counts.reported, self.dispersion, trend, blended=True)

    def _with_excess(self, capped: Projection) -> Projection:
        restated = self.book.experience.at_latest(self.restatement.restated)
        to_come, errors = excess_to_come(capped, spread_excess(restated, self.cap), self._layer)
        reported, on_old_basis = (
            self._by_year(each - self._limited(each)) for each in (self.latest, restated)
        )
        return capped.plus(reported, to_come + (on_old_basis - reported), errors)

    @cached_property
    def _layer(self) -> Movements:
        return self.restatement.of_incurred(lambda incurred: (incurred - self.cap).clip(0, self.cap))

    @cached_property
    def _paid(self) -> Floats:
        return self.book.experience.positions["paid"].fill_null(0.0).to_numpy()

    def _limited(self, amounts: Floats) -> Floats:
        return amounts.clip(-self.cap, self.cap)

    def _by_year(self, amounts: Floats) -> Floats:
        return np.bincount(self.book.accident_month // 12, amounts, len(self.counts.reported)).astype(float)
