"""A measure by segment and period, with each segment held to its share of the book's own outcome.

Whatever moves the whole book (season, weather, reporting speed) then cancels.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide, from_each
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.segments import Segmentation
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.development.actual_expected import Cells

LEAST_CLAIMS = 10  # a judgement: a segment with fewer is not searched


@dataclass(frozen=True)
class Breakdown:
    """``bands`` are shaped (bands, periods), and every other table (groups, periods). A group is a set of bands."""

    measure: Portion
    split: Segmentation
    bands: Cells
    groups: Floats

    @classmethod
    def of(cls, measure: Portion, split: Segmentation) -> Self:
        return cls(measure, split, measure.by_segment(split.codes, len(split.labels)), split.groups[1])

    @classmethod
    def against_rest(cls, measure: Portion, members: Flags) -> Self:
        """With those covers as the only group."""
        split = Segmentation("", ["rest", "members"], members.view(np.uint8))
        return replace(cls.of(measure, split), groups=np.array([[0.0, 1.0]]))

    @cached_property
    def cells(self) -> Cells:
        return self.bands.map(lambda cells: self.groups @ cells)

    @cached_property
    def share(self) -> Floats:
        """What the model expects of the book's outcome."""
        return divide(self.cells.expected, self.bands.expected.sum(axis=0))

    @cached_property
    def dispersion(self) -> Floats:
        """Segments with larger or more clustered claims are noisier; none is trusted to be quieter."""
        own = divide(self.cells.variance.sum(axis=1), self.cells.actual.sum(axis=1))
        relative = divide(own * self.bands.actual.sum(), self.bands.variance.sum(), 1.0)
        return self.measure.dispersion * np.maximum(relative, 1)

    @property
    def totals(self) -> Floats:
        """The book's outcome in each period that can be used."""
        return np.maximum(self.bands.actual.sum(axis=0), 0) * (self.measure.series.expected > 0)

    @property
    def volume(self) -> Floats:
        """The book's volume; for counts, the claims that it really had."""
        volume, is_count = self.measure.cells.volume, self.measure.kind == "frequency"
        return self.totals * divide(volume.sum(), self.totals.sum()) if is_count else volume

    @cached_property
    def variance(self) -> Floats:
        pooled = divide(self.dispersion[:, None] * (1 - self.share).clip(0), self.share * self.volume)
        if self.measure.kind == "cost":  # one large risk's quiet year is no drift
            history = self.measure.history
            pooled += history.concentration(self.split.codes, self.groups)[:, None] * history.grid.per_year
        clustered = divide(self.cells.cluster_variance, (self.share * self.totals) ** 2)
        return np.maximum(pooled, clustered * (1 - self.share) ** 2)

    def relative(self, group: int) -> RatioSeries:
        """The group against the rest of the book."""
        share = self.share[group] * (self.share[group] < 1 - 1e-9)
        return replace(
            self.measure.series,
            actual=self.cells.actual[group],
            expected=share * self.totals,
            variance=self.variance[group],
            shared=(self._pace_error(group),),
            season=1.0,
            share=share,
        )

    def _pace_error(self, group: int) -> Floats:
        """The group's own development pattern is learned from few claims, and errs most at young ages."""
        table, grid, kind = self.measure.history.table, self.measure.history.grid, self.measure.kind
        emerged = grid.by_period(table.emergence["cost" if kind == "severity" else kind].shares)
        window, month = table.pace_window(kind), grid.first + grid.months * np.arange(grid.size)
        young = month >= window.stop
        learned_from = (self.share[group] * self.measure.cells.volume)[(month >= window.start) & ~young].sum()
        to_come = np.abs(divide(emerged[max((~young).sum() - 1, 0)], emerged, 1.0) - 1) * young
        return np.minimum(np.sqrt(divide(self.dispersion[group] * to_come, learned_from)), 0.3)

    def absolute(self, group: int) -> RatioSeries:
        """The group against the model."""
        book, cells = self.measure.series, self.cells
        expected = divide(cells.expected[group], book.season) * (book.expected > 0)
        variance = divide(book.variance * self.dispersion[group] / self.measure.dispersion, self.share[group])
        variance = np.maximum(variance, divide(cells.cluster_variance[group], expected**2))
        return replace(book, actual=cells.actual[group], expected=expected, variance=variance)

    def screen(self, unseen: int) -> Floats:
        """Each group's largest score against its share over any recent window.

        This ignores season and noise, so it only picks the groups that deserve the full model.
        """
        expected, power = self.share * self.totals, self.measure.power
        total = from_each(expected)[:, unseen:]
        ratio = divide(from_each(self.cells.actual * (expected > 0))[:, unseen:], total, 1.0)
        error = divide(np.sqrt(from_each(self.variance * expected**2))[:, unseen:], total)
        z = np.abs(divide(np.maximum(ratio, 0) ** power - 1, power * error))
        return z.max(axis=1, initial=0) * (self.cells.claims.sum(axis=1) >= LEAST_CLAIMS)
