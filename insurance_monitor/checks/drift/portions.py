"""One measure of the A/E table as a series, for the whole book or some of its covers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, divide
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.repricing import Rebased
from insurance_monitor.checks.drift.series import AMOUNTS, COUNTS, RatioSeries
from insurance_monitor.development.actual_expected import Cells
from insurance_monitor.development.emergence import Quantity

FEWEST_AMOUNTS = 30  # a judgement: fewer claims say nothing of the variance of amounts
LEAST_LEFT = 0.5  # a judgement: fewer covers than this share cannot speak for the book


@dataclass(frozen=True)
class Portion:
    """``counted_from`` is each cover's first period in the series, if some begin late."""

    history: RecentExperience
    kind: Quantity
    kept: Flags | None = None
    counted_from: Ints | None = None

    def since_rebases(self, rebases: Sequence[Rebased]) -> Self:
        """Without a segment's claims from before it was rebased.

        Against today's model, the step that the rebase answered would pass for a step or trend in the whole book.
        """
        first, grid = None, self.history.grid
        for each in reversed(rebases):
            if each.measure == self.kind or "cost" in (each.measure, self.kind):
                own = each.covers * np.int16(grid.first_from(each.since))
                own = own if first is None else np.maximum(first, own)
                is_left = own == 0 if self.kept is None else own[self.kept] == 0
                if LEAST_LEFT <= is_left.mean() < 1:
                    first = own
        return self if first is None else replace(self, counted_from=first)

    @property
    def power(self) -> float:
        return COUNTS if self.kind == "frequency" else AMOUNTS

    @property
    def per_year(self) -> bool:
        """Whether it is set against exposure, and not against the claims reported."""
        return self.kind in ("frequency", "cost")

    def by_segment(self, segment: Ints | None, segments: int) -> Cells:
        """The table's cells by period, without the covers that are left out."""
        table, grid = self.history.table, self.history.grid
        if self.kept is None:
            return table.cells(self.kind, segment, segments).map(grid.by_period)
        segment = np.where(self.kept, 0 if segment is None else segment, np.int16(segments))
        return table.cells(self.kind, segment, segments + 1).map(lambda cells: grid.by_period(cells[:-1]))

    @cached_property
    def cells(self) -> Cells:
        if self.counted_from is None:
            return self.by_segment(None, 1).map(lambda cells: cells[0])
        size = self.history.grid.size
        counts = np.arange(size + 1)[:, None] <= np.arange(size)
        return self.by_segment(self.counted_from, size + 1).map(lambda cells: (cells * counts).sum(axis=0))

    @cached_property
    def dispersion(self) -> float:
        """A period's relative variance times its volume. Counts are at least Poisson."""
        cells = self.cells
        total, volume = cells.actual.sum(), cells.volume.sum()
        if total <= 0:
            return 1.0 if self.kind == "frequency" else 1e6 * float(volume)
        least = total**2 / cells.claims.sum() * (1 if self.per_year else 0.01)
        return float(max(cells.variance.sum(), least) * volume / total**2)

    @cached_property
    def series(self) -> RatioSeries:
        """The test estimates the season afresh with each step, so ``expected`` is without it."""
        cells, table, grid = self.cells, self.history.table, self.history.grid
        season = grid.by_period(table.season(self.kind)) / grid.months
        expected = divide(cells.expected, season) * (
            self.power == COUNTS or cells.claims.sum() >= FEWEST_AMOUNTS
        )
        overall = float(divide(cells.actual[expected > 0].sum(), expected.sum())) or 1.0
        variance = np.maximum(
            divide(self.dispersion, cells.volume), divide(cells.cluster_variance, (overall * expected) ** 2)
        )
        return RatioSeries(
            cells.actual,
            expected,
            variance * (overall if self.kind == "frequency" else 1),
            grid.per_year,
            self.power,
            self._shared_errors(),
            season,
            showing=None if self.kind == "frequency" else self._showing,
        )

    @property
    def _showing(self) -> Floats | None:
        table, grid = self.history.table, self.history.grid
        return 1 - grid.by_period(table.estimated) / grid.months / 2 if table.estimated.any() else None

    def _shared_errors(self) -> tuple[Floats, ...]:
        """Each link ratio's error is common to all younger periods, and the large-loss load's to all."""
        table, grid = self.history.table, self.history.grid
        variance = np.maximum.accumulate(grid.by_period(table.emergence[self.kind].errors) / grid.months) ** 2
        links = np.sqrt(np.diff(variance, prepend=0))[:, None] * np.tri(grid.size).T
        load = table.load.error / table.load.value if self.kind in ("severity", "cost") else 0.0
        return *links[links.any(axis=1)], np.full(grid.size, load)
