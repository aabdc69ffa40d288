"""One measure of the A/E table as a series, for the whole book or some of its covers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, divide
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.series import AMOUNTS, COUNTS, RatioSeries
from insurance_monitor.development.actual_expected import Cells
from insurance_monitor.development.emergence import Quantity

FEWEST_AMOUNTS = 30  # a judgement: fewer claims say nothing of the variance of amounts


@dataclass(frozen=True)
class Portion:
    history: RecentExperience
    kind: Quantity
    kept: Flags | None = None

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
        return self.by_segment(None, 1).map(lambda cells: cells[0])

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
