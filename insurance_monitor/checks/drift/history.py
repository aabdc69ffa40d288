"""A book's covers and claims laid on the grid, with what every check is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, divide
from insurance_monitor.checks.drift.breaks import BUDGET, CriticalValues
from insurance_monitor.checks.drift.grid import Grid
from insurance_monitor.checks.drift.results import DriftVerdict
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.reporting import Delays
from insurance_monitor.experience import Experience


@dataclass(frozen=True)
class RecentExperience:
    """Everything a drift check is given."""

    table: ActualExpected
    settings: DriftSettings
    trained_through: date
    open_alerts: Sequence[DriftVerdict] = ()
    regime_from: date | None = None

    @property
    def experience(self) -> Experience:
        return self.table.experience

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(
            self.table, min(filter(None, (alert.figures.since for alert in self.open_alerts)), default=None)
        )

    @property
    def unseen(self) -> int:
        """The first period that the model was not trained on."""
        return self.grid.first_from(self.trained_through + timedelta(days=1))

    def critical_values(self, *checks: str, tests: int = 1) -> CriticalValues:
        rate = self.settings.false_alarm_rate * sum(BUDGET[check] for check in checks)
        return CriticalValues.at(rate, self.grid.per_year, tests)

    def alerts(self, kind: str) -> dict[str | None, DriftVerdict]:
        """The open alerts of one kind, by segment."""
        alerts = (alert for alert in self.open_alerts if alert.kind == kind)
        return {alert.segment: alert for alert in sorted(alerts, key=lambda alert: alert.segment or "")}

    def onset(self, alert: DriftVerdict | None) -> int | None:
        since = alert and alert.figures.since
        return (
            min(self.grid.first_from(max(since, self.regime_from or since)), self.grid.size - 1)
            if since
            else None
        )

    @cached_property
    def claims(self) -> Delays:
        return Delays.within(self.experience.claims, self.grid.edges, self.grid.per_year)

    @property
    def ranked_by(self) -> Literal["frequency", "cost"]:
        return "frequency" if "frequency" in self.experience.covers.columns else "cost"

    def annual_cost(self, within: Flags | None = None) -> float | None:
        """What the model expects the last twelve months to cost, in the book or in some of its covers."""
        if self._last_year_cost is None:
            return None
        row, cost = self._last_year_cost
        return float(cost.sum() if within is None else cost[within.take(row)].sum())

    def concentration(self, codes: np.ndarray, groups: int) -> Floats:
        """Each group's Herfindahl index, Σ (cover's share of its expected cost)², over the last twelve months."""
        if self._last_year_cost is None:
            return np.zeros(groups)
        row, cost = self._last_year_cost
        group = codes.take(row).astype(np.intp)
        return divide(np.bincount(group, cost**2, groups), np.bincount(group, cost, groups) ** 2)

    @cached_property
    def _last_year_cost(self) -> tuple[Ints, Floats] | None:
        if (cost := self.experience.predicted("cost")) is None:
            return None
        grid = self.grid
        earned = self.experience.earned(grid.start(grid.last_year), grid.end(grid.size - 1))
        row = earned["cover"].to_numpy().astype(np.intp)
        return row, earned["exposure"].to_numpy() * cost[row] * (grid.per_year / (grid.size - grid.last_year))
