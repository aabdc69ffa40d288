"""A measure by segment and period, with each segment held to its share of the book's own outcome.

Whatever moves the whole book (season, weather, reporting speed) then cancels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats, divide, from_each
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.segments import Segmentation
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.development.actual_expected import Cells

LEAST_CLAIMS = 10  # a judgement: a segment with fewer is not searched


@dataclass(frozen=True)
class Breakdown:
    """Tables are shaped (segments, periods). ``share`` is what the model expects of the book's outcome."""

    measure: Portion
    split: Segmentation
    cells: Cells
    share: Floats
    dispersion: Floats

    @classmethod
    def of(cls, measure: Portion, split: Segmentation) -> Self:
        cells = measure.by_segment(split.codes, len(split.labels))
        # Segments with larger or more clustered claims are noisier; none is trusted to be quieter.
        own = divide(cells.variance.sum(axis=1), cells.actual.sum(axis=1))
        relative = np.maximum(divide(own * cells.actual.sum(), cells.variance.sum(), 1.0), 1)
        return cls(
            measure,
            split,
            cells,
            divide(cells.expected, cells.expected.sum(axis=0)),
            measure.dispersion * relative,
        )

    @property
    def actual(self) -> Floats:
        return self.cells.actual

    @property
    def claims(self) -> Floats:
        return self.cells.claims.sum(axis=1)

    @property
    def totals(self) -> Floats:
        """The book's outcome in each period that can be used."""
        return np.maximum(self.actual.sum(axis=0), 0) * (self.measure.series.expected > 0)

    @property
    def volume(self) -> Floats:
        """The book's volume; for counts, the claims that it really had."""
        volume = self.measure.cells.volume
        return (
            self.totals * divide(volume.sum(), self.totals.sum())
            if self.measure.kind == "frequency"
            else volume
        )

    @cached_property
    def variance(self) -> Floats:
        pooled = divide(self.dispersion[:, None] * (1 - self.share), self.share * self.volume)
        if self.measure.kind == "cost":  # one large risk's quiet year is no drift
            history = self.measure.history
            pooled += history.concentration(self.split.codes, len(pooled))[:, None] * history.grid.per_year
        return np.maximum(pooled, self._cluster_variance * (1 - self.share) ** 2)

    @property
    def _cluster_variance(self) -> Floats:
        return divide(self.cells.cluster_variance, (self.share * self.totals) ** 2)

    def relative(self, segment: int) -> RatioSeries:
        """The segment against its share of the book."""
        book, share = self.measure.series, self.share[segment]
        expected = share * self.totals * (share < 1 - 1e-9)
        series = RatioSeries(
            self.actual[segment], expected, self.variance[segment], book.per_year, book.power
        )
        series = series.with_correlated_errors(self._pace_error(segment))
        # Counts that run above their share are surer, in relative terms; amounts are not.
        return replace(
            series, variance=series.variance / series.scale ** (3 * book.power - 1), low_variance_prior=True
        )

    def _pace_error(self, segment: int) -> Floats:
        """The segment's own development pattern is learned from few claims, and errs most at young ages."""
        table, grid, kind = self.measure.history.table, self.measure.history.grid, self.measure.kind
        emerged = grid.by_period(table.emergence["cost" if kind == "severity" else kind].shares)
        window, month = table.pace_window(kind), grid.first + grid.months * np.arange(grid.size)
        young = month >= window.stop
        learned_from = (self.share[segment] * self.measure.cells.volume)[
            (month >= window.start) & ~young
        ].sum()
        to_come = np.abs(divide(emerged[max((~young).sum() - 1, 0)], emerged, 1.0) - 1) * young
        return np.minimum(np.sqrt(divide(self.dispersion[segment] * to_come, learned_from)), 0.3)

    def absolute(self, segment: int) -> RatioSeries:
        """The segment against the model."""
        book, share = self.measure.series, self.share[segment]
        variance = divide(self.dispersion[segment], share * self.measure.cells.volume)
        variance = np.maximum(variance, self._cluster_variance[segment])
        expected = divide(self.cells.expected[segment], book.season) * (book.expected > 0)
        return replace(book, actual=self.actual[segment], expected=expected, variance=variance)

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
