"""A book's covers, claims and valuations laid on the grid, with what every check is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.arrays import Flags, Floats, Ints, days
from insurance_monitor.checks.drift.breaks import BUDGET, Bar
from insurance_monitor.checks.drift.grid import Grid, divide
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding

MOST_COVERS = 1_000_000
HEAP = 5  # claims on one cover


@dataclass(frozen=True)
class Claims:
    """Claims that happened and were reported on the grid. Ages are in periods, the rest in days."""

    row: Ints
    cover: Ints
    period: Ints
    report_age: Ints
    delay: Ints
    time_to_report: Ints

    @cached_property
    def cluster(self) -> Ints:
        """Each claim's cover, numbered among those with a claim."""
        return np.unique(self.cover, return_inverse=True)[1]

    @cached_property
    def heaped(self) -> Ints:
        """The claims on covers that have many. They are not independent evidence."""
        return np.flatnonzero(np.bincount(self.cluster)[self.cluster] >= HEAP)


@dataclass(frozen=True)
class Valuations:
    """Positions of those claims, in order. ``first`` and ``last`` mark each claim's ends."""

    claim: Ints
    day: NDArray[np.integer]
    period: Ints
    incurred: Floats
    open: Flags
    first: Flags
    last: Flags


@dataclass(frozen=True)
class Covers:
    """The covers that earn on the grid, or a sample that stands for them, with exposure per day.

    Each earns from day ``enters`` of the grid until the day before ``leaves``.
    """

    row: Ints
    daily: Floats
    enters: Ints
    leaves: Ints


@dataclass(frozen=True)
class History:
    """Everything a drift check is given."""

    experience: Experience
    settings: DriftSettings
    trained_through: date
    open_alerts: Sequence[Finding] = ()
    currency: str = ""

    @cached_property
    def grid(self) -> Grid:
        onsets = [alert.figures["since"] for alert in self.open_alerts if alert.figures.get("since")]
        return Grid.of(self.experience, date.fromisoformat(min(onsets)) if onsets else None)

    @property
    def unseen(self) -> int:
        """The first period that the model was not trained on."""
        return self.grid.first_from(self.trained_through + timedelta(days=1))

    def bar(self, *checks: str, tests: int = 1) -> Bar:
        rate = self.settings.false_alarm_rate * sum(BUDGET[check] for check in checks)
        return Bar.at(rate, self.grid.per_year, tests)

    def alerts(self, kind: str) -> dict[str | None, Finding]:
        """The open alerts of one kind, by segment."""
        alerts = (alert for alert in self.open_alerts if alert.kind == kind)
        return {alert.segment: alert for alert in sorted(alerts, key=lambda alert: alert.segment or "")}

    def onset(self, alert: Finding | None) -> int | None:
        if alert is None or not alert.figures.get("since"):
            return None
        return min(self.grid.first_from(date.fromisoformat(alert.figures["since"])), self.grid.size - 1)

    def predicted(self, name: str) -> Floats | None:
        covers = self.experience.covers
        return covers[name].cast(pl.Float64).to_numpy() if name in covers.columns else None

    @cached_property
    def claims(self) -> Claims:
        claims, grid = self.experience.claims, self.grid
        accident, reported = days(claims["accident_date"]), days(claims["report_date"])
        if len(reported) and reported.min() == reported.max():  # the date of the extract, not of a report
            reported = accident
        row = np.flatnonzero((accident >= grid.edges[0]) & (reported < grid.edges[-1]))
        accident, reported = accident[row].astype(np.intp), reported[row]
        period, cover = grid.index(accident), claims["cover"].to_numpy()[row].astype(np.intp)
        age, time_to_report = grid.index(reported) - period, grid.edges[-1] - 1 - accident
        delay = _delays(claims[row], accident, reported)
        return Claims(row, cover, period, age, delay, time_to_report)

    @cached_property
    def has_valuation_history(self) -> bool:
        """Whether amounts are known for long enough to show how they develop."""
        start, grid = self.experience.history_start, self.grid
        long_enough = start is None or grid.size - grid.first_from(start) >= max(grid.per_year // 2, 1)
        return long_enough and not self.experience.final

    @cached_property
    def valuations(self) -> Valuations:
        """Without a history, each claim has its latest amount from the day it was reported."""
        positions, claims = self.experience.positions, self.claims
        number = np.full(self.experience.claims.height, -1)
        number[claims.row] = np.arange(len(claims.row))
        claim, day = number[positions["claim"].to_numpy()], days(positions["valuation_date"])
        if self.has_valuation_history:
            row = np.flatnonzero((claim >= 0) & (day < self.grid.edges[-1]))
            claim, day = claim[row], day[row].astype(np.intp)
        else:
            row = np.flatnonzero((claim >= 0) & (np.diff(claim, append=-1) != 0))
            claim = claim[row]
            day = (self.grid.edges[-1] - 1 - claims.time_to_report + claims.delay)[claim]
        still_open = positions["open"].fill_null(not self.experience.final).to_numpy()[row]
        parts = np.ones(len(claim) + 1, bool)
        parts[1:-1] = claim[1:] != claim[:-1]
        incurred = positions["incurred"].to_numpy()[row]
        return Valuations(claim, day, self.grid.index(day), incurred, still_open, parts[:-1], parts[1:])

    @cached_property
    def covers(self) -> Covers:
        """A large book is sampled in proportion to expected claims, which leaves totals all but exact."""
        covers, edges = self.experience.covers, self.grid.edges
        start, stop = days(covers["start_date"]), days(covers["end_date"])
        row = np.flatnonzero((stop >= edges[0]) & (start < edges[-1]))
        exposure = covers["exposure"].to_numpy()[row]
        if len(row) > MOST_COVERS:
            risk = exposure * covers[self.ranked_by].to_numpy()[row]
            spacing = risk.sum() / MOST_COVERS
            marks = np.searchsorted(np.cumsum(risk), (np.arange(MOST_COVERS) + 0.5) * spacing)
            chosen = marks[np.diff(marks, prepend=-1) > 0]
            row, exposure = row[chosen], exposure[chosen] * np.maximum(spacing / risk[chosen], 1)
        start, stop = start[row], stop[row] + 1
        daily = exposure / (stop - start)
        return Covers(row, daily, np.maximum(start - edges[0], 0), np.minimum(stop, edges[-1]) - edges[0])

    @property
    def ranked_by(self) -> str:
        return "frequency" if "frequency" in self.experience.covers.columns else "cost"

    def earned(self, daily: Floats, codes: np.ndarray | None = None, groups: int = 1) -> Floats:
        """Totals by group and period of a daily rate on each of ``covers``. ``codes`` group the whole book."""
        covers, edges = self.covers, self.grid.edges - self.grid.edges[0]
        span = edges[-1] + 1
        offset = 0 if codes is None else np.multiply(codes.take(covers.row), span, dtype=np.intp)
        moves = np.bincount(offset + covers.enters, daily, groups * span).astype(np.float64, copy=False)
        moves -= np.bincount(offset + covers.leaves, daily, groups * span)
        totals = np.add.reduceat(moves.reshape(groups, span)[:, :-1].cumsum(axis=1), edges[:-1], axis=1)
        return np.where(totals > 1e-9 * totals.max(), totals, 0.0)

    def annual_cost(self, within: Flags | None = None) -> float | None:
        """What the model expects the last twelve months to cost, in the book or in some of its covers."""
        if self._last_year_cost is None:
            return None
        row, cost = self._last_year_cost
        return float(cost.sum() if within is None else cost[within.take(row)].sum())

    def concentration(self, codes: np.ndarray, groups: int) -> Floats:
        """Each group's Σ (cover's share of its expected cost)² over the last twelve months."""
        if self._last_year_cost is None:
            return np.zeros(groups)
        row, cost = self._last_year_cost
        group = codes.take(row).astype(np.intp)
        return divide(np.bincount(group, cost**2, groups), np.bincount(group, cost, groups) ** 2)

    @cached_property
    def _last_year_cost(self) -> tuple[Ints, Floats] | None:
        if (cost := self.predicted("cost")) is None:
            return None
        covers, grid = self.covers, self.grid
        first = grid.edges[grid.last_year] - grid.edges[0]
        live = np.flatnonzero(covers.leaves > first)
        row, earning = covers.row[live], covers.leaves[live] - np.maximum(covers.enters[live], first)
        return row, covers.daily[live] * cost[row] * earning * (grid.per_year / (grid.size - grid.last_year))


def _delays(claims: pl.DataFrame, accident: Ints, reported: np.ndarray) -> Ints:
    """Days to report. The wait for a month-end valuation is not one, and would read as slow reporting."""
    seen = claims["report_date"]
    if (seen == seen.dt.month_end()).sum() < len(seen) / 2:
        return reported - accident
    notified = claims.get_column("notified_date", default=seen.clear(len(seen)))
    if notified.null_count() > len(seen) / 10 or (notified == seen).sum() > len(seen) / 2:
        return np.zeros_like(accident)
    return np.clip(days(notified.fill_null(seen)), accident, reported) - accident
