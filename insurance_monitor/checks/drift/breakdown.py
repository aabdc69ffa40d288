"""A measure by segment and period, with each segment held to its share of the book's own outcome.

Whatever moves the whole book (season, weather, reporting speed) then cancels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.checks.drift.grid import divide, from_each, tally
from insurance_monitor.checks.drift.measures import Measure, Movements
from insurance_monitor.checks.drift.segments import Split
from insurance_monitor.checks.drift.series import Series

PRIOR_CLAIMS = 20  # a segment's development pattern is blended with this many claims of the book's
LEAST_CLAIMS = 10
SKEW_MARGIN = 1.15  # a segment's variance of amounts is itself a rough estimate


@dataclass(frozen=True)
class Breakdown:
    """Tables are shaped (segments, periods). ``share`` is what the model expects of the book's outcome."""

    measure: Measure
    split: Split
    actual: Floats
    share: Floats
    dispersion: Floats
    claims: np.ndarray

    @classmethod
    def of(cls, measure: Measure, split: Split) -> Self:
        history, groups = measure.history, len(split.labels)
        group, shape = split.codes[history.claims.cover].astype(np.intp), (groups, history.grid.size)
        actual = tally(group, history.claims.period, measure.latest, shape)
        if measure.daily is None:
            base = tally(group, history.claims.period, measure.latest_promised, shape)
        else:
            base = history.earned(measure.daily, split.codes, groups)
        base = base * _relative_pace(measure, group, groups)
        share = divide(base, base.sum(axis=0))
        # Segments with larger or more clustered claims are noisier; none is trusted to be quieter.
        own = divide(np.bincount(group, measure.squares, minlength=groups), actual.sum(axis=1))
        relative = divide(own * actual.sum(), measure.squares.sum(), 1.0)
        relative = np.maximum(relative, 1) * (1 if measure.kind == "frequency" else SKEW_MARGIN)
        claims = np.bincount(group, measure.latest != 0, minlength=groups)
        return cls(measure, split, actual, share, measure.dispersion * relative, claims)

    @property
    def totals(self) -> Floats:
        """The book's outcome in each period that can be used."""
        return np.maximum(self.actual.sum(axis=0), 0) * (self.measure.series.expected > 0)

    @property
    def volume(self) -> Floats:
        """The book's ``volume``; for counts, the claims that it really had."""
        volume = self.measure.volume
        if self.measure.kind != "frequency":
            return volume
        return self.totals * divide(volume.sum(), self.totals.sum())

    @cached_property
    def variance(self) -> Floats:
        pooled = divide(self.dispersion[:, None] * (1 - self.share), self.share * self.volume)
        if self.measure.kind == "cost":  # one large risk's quiet year is no drift
            history = self.measure.history
            pooled += history.concentration(self.split.codes, len(pooled))[:, None] * history.grid.per_year
        return np.maximum(pooled, self._heap_variance * (1 - self.share) ** 2)

    @cached_property
    def _heap_variance(self) -> Floats:
        group = self.split.codes[self.measure.history.claims.cover].astype(np.intp)
        return self.measure.heap_variance(self.share * self.totals, group)

    def relative(self, segment: int) -> Series:
        """The segment against its share of the book."""
        book, share = self.measure.series, self.share[segment]
        expected = share * self.totals * (share < 1 - 1e-9)
        series = Series(self.actual[segment], expected, self.variance[segment], book.per_year, book.power)
        series = series.doubting(self._pace_error(segment))
        # Counts that run above their share are surer, in relative terms; amounts are not.
        return replace(series, variance=series.variance / series.scale ** (3 * book.power - 1), calm=True)

    def _pace_error(self, segment: int) -> Floats:
        """The segment's own development pattern is learned from few claims, and errs most at young ages."""
        measure = self.measure
        age, emerged = measure.developed[0], measure.pattern.share
        if measure.kind == "severity":
            emerged = emerged * measure.reported
        learned_from = (self.share[segment] * measure.volume)[measure.known_from : len(emerged) - age].sum()
        to_come = np.abs(divide(emerged[-1 - age], emerged, 1.0) - 1) * (np.arange(len(emerged))[::-1] < age)
        return np.minimum(np.sqrt(divide(self.dispersion[segment] * to_come, learned_from)), 0.3)

    def absolute(self, segment: int) -> Series:
        """The segment against the model."""
        book, share = self.measure.series, self.share[segment]
        variance = divide(self.dispersion[segment], share * self.measure.volume)
        variance = np.maximum(variance, self._heap_variance[segment])
        return replace(book, actual=self.actual[segment], expected=share * book.expected, variance=variance)

    def screen(self, unseen: int) -> tuple[Floats, Floats]:
        """Each segment's largest score against its share over any recent window, and its ratio there.

        This ignores season and noise, so it only picks the segments that deserve a full test.
        """
        expected, power = self.share * self.totals, self.measure.power
        total = from_each(expected)[:, unseen:]
        if not total.size:
            return np.zeros(len(expected)), np.ones(len(expected))
        ratio = divide(from_each(self.actual * (expected > 0))[:, unseen:], total, 1.0)
        error = divide(np.sqrt(from_each(self.variance * expected**2))[:, unseen:], total)
        z = divide(np.maximum(ratio, 0) ** power - 1, power * error) * (self.claims >= LEAST_CLAIMS)[:, None]
        best = np.abs(z).argmax(axis=1)[:, None]
        return np.take_along_axis(z, best, 1)[:, 0], np.take_along_axis(ratio, best, 1)[:, 0]


def _relative_pace(measure: Measure, group: Ints, groups: int) -> Floats:
    """How far on each segment is at each period's age, against the book: some report and settle later."""
    history = measure.history
    size = history.grid.size
    horizon, developed, values, promised = measure.developed
    weight = np.bincount(group, developed & (measure.latest != 0), minlength=groups)[:, None]

    def pace(movements: Movements) -> Floats:
        table = tally(group[movements.claim], movements.age, movements.amount, (groups, size))
        emerged = table[:, : horizon + 1].cumsum(axis=1)
        book = divide(emerged.sum(axis=0), emerged[:, -1].sum())
        own = divide(divide(emerged, emerged[:, -1:]), book, 1.0)
        return 1 + (np.clip(own, 0.1, 10) - 1) * divide(weight * book, weight * book + PRIOR_CLAIMS)

    relative = pace(values) / (pace(promised) if promised else 1)
    return relative[:, np.minimum(np.arange(size)[::-1], horizon)]
