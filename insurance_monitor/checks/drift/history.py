"""A book's covers and claims laid on the grid, with what every check is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from insurance_monitor.arrays import Flags, Floats, Ints, divide
from insurance_monitor.checks.drift.grid import Grid
from insurance_monitor.checks.drift.prior import Climate, Prior
from insurance_monitor.checks.drift.results import DriftVerdict
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.reporting import Delays
from insurance_monitor.experience import Experience
from insurance_monitor.metrics import Estimate
from insurance_monitor.terms import years_ahead

# Measured by benchmarks/drift_false_alarms.py: false alarms a year, times the odds that an alert must reach.
ALARMS_AT_EVENS = 0.35


@dataclass(frozen=True)
class RecentExperience:
    """Everything a drift check is given. ``loads`` are the logs of what events add to each measure in the long run."""

    table: ActualExpected
    settings: DriftSettings
    trained_through: date
    open_alerts: Sequence[DriftVerdict] = ()
    loads: Mapping[str, Estimate] = field(default_factory=dict)
    climate: Climate = "usual"
    changed_on: date | None = None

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

    @property
    def odds(self) -> float:
        """Those that open an alert. False alarms fall in proportion to them.

        Fewer looks a year give chance fewer tries, though far from in proportion, since they overlap.
        """
        return max(ALARMS_AT_EVENS / self.grid.months ** (1 / 3) / self.settings.false_alarm_rate, 1)

    @property
    def sure(self) -> float:
        """The same, as a normal score."""
        return float(ndtri(self.odds / (1 + self.odds)))

    def prior(self, materiality: float, rivals: float = 1.0, **more: Any) -> Prior:
        """A model is set for the policies written over the twelve months from a day."""
        end, year = self.grid.end(self.grid.size - 1), timedelta(365.25)
        lead = years_ahead(self.experience.term_months)
        ahead = lead + (self.experience.as_of - end) / year
        set_for = (
            lead + (self.changed_on - end) / year
            if self.changed_on
            else (self.unseen - self.grid.size) / self.grid.per_year
        )
        return Prior(
            materiality,
            self.unseen,
            rivals,
            ahead=ahead,
            set_for=set_for,
            set_in=max(self.unseen, self.grid.first_from(self.changed_on or date.min)),
            rebased=bool(self.changed_on),
            **more,
        )

    def alerts(self, kind: str) -> dict[str | None, DriftVerdict]:
        """The open alerts of one kind, by segment."""
        alerts = (alert for alert in self.open_alerts if alert.kind == kind)
        return {alert.segment: alert for alert in sorted(alerts, key=lambda alert: alert.segment or "")}

    @cached_property
    def claims(self) -> Delays:
        return Delays.within(self.experience.claims, self.grid.edges, self.grid.per_year)

    @property
    def ranked_by(self) -> Literal["frequency", "cost"]:
        return "frequency" if "frequency" in self.experience.covers.columns else "cost"

    def annual_cost(self, within: Flags | None = None) -> float | None:
        """What the model expects the last twelve months to cost, in the book or in some of its covers."""
        if "cost" not in self.experience.covers:
            return None
        row, cost = self._last_year
        return float(cost.sum() if within is None else cost[within.take(row)].sum())

    def shares(self, codes: np.ndarray, size: int) -> Floats:
        """Each code's share of that or, in a book without amounts, of its claims."""
        row, cost = self._last_year
        return divide(np.bincount(codes.take(row), cost, size), cost.sum())

    def concentration(self, codes: np.ndarray, groups: Floats) -> Floats:
        """Each group's Herfindahl index, Σ (cover's share of its expected cost)², over the last twelve months."""
        row, cost = self._last_year
        squares, totals = (
            groups @ np.bincount(codes.take(row), each, groups.shape[1]) for each in (cost**2, cost)
        )
        return divide(squares, totals**2)

    @cached_property
    def _last_year(self) -> tuple[Ints, Floats]:
        grid, cost = self.grid, self.table.rate("cost" if "cost" in self.experience.covers else "frequency")
        earned = replace(self.experience, left_out=()).earned(
            grid.start(grid.last_year), grid.end(grid.size - 1)
        )
        row = earned["cover"].to_numpy().astype(np.intp)
        return row, earned["exposure"].to_numpy() * cost[row] * (grid.per_year / (grid.size - grid.last_year))
