"""Whether claims are reported faster or slower than they were, judged from their delays alone.

Delays are right-truncated, so each counts only against the time it had to arrive. A change is a proportional
hazard: the share still unreported, S, becomes S^speed. The number of claims plays no part.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from insurance_monitor.checks.drift.breaks import SUSPECTED
from insurance_monitor.checks.drift.grid import divide, from_each
from insurance_monitor.checks.drift.history import History
from insurance_monitor.checks.drift.series import Series
from insurance_monitor.metrics import Floats

LEAP = 0.75
SPEEDS = np.exp(np.linspace(-2.4, 2.4, 97))


@dataclass(frozen=True)
class Speed:
    """Reporting from an onset against before it, with the likelihood ratio statistic of each of ``SPEEDS``."""

    onset: int
    misfit: Floats
    unreported: Floats
    history: History

    def bounds(self, z: float) -> tuple[float, float]:
        inside = SPEEDS[self.misfit <= z**2]
        return float(inside[0]), float(inside[-1])

    @property
    def best(self) -> float:
        return float(SPEEDS[self.misfit.argmin()])

    def excusing(self, direction: float, change: float) -> float:
        """The speed that best explains away a move in counts. A fall or a leap gets the benefit of the doubt."""
        if direction < 0:
            return self.bounds(SUSPECTED)[0]
        if change > LEAP:
            return self.bounds(SUSPECTED)[1]
        return self.best if self.bounds(SUSPECTED)[0] > 1 else 1.0

    def reported(self, speed: float) -> Floats:
        """The share of each period's claims reported by now, were the speed so from the onset."""
        edges = self.history.grid.edges
        time = edges[-1] - 1 - np.arange(edges[0], edges[-1])
        by_day = 1 - self.unreported[time] ** np.where(time < edges[-1] - edges[self.onset], speed, 1.0)
        return np.add.reduceat(by_day, edges[:-1] - edges[0]) / np.diff(edges)

    def counts(self, series: Series, ultimate: Floats, speed: float) -> Series:
        """The frequency series with this pattern in place of the chain ladder's."""
        expected = ultimate * self.reported(speed)
        return replace(
            series, expected=expected, variance=series.variance * divide(series.expected, expected)
        )


def delay_series(history: History) -> Series:
    """By accident period, 1 + the one-step estimate of log speed against the whole history."""
    claims, grid = history.claims, history.grid
    after = _unreported(history, grid.size)
    before = np.append(1.0, after[:-1])
    mass = before - after
    score = divide(xlogy(before, before) - xlogy(after, after), mass)
    mean = divide(np.cumsum(mass * score), 1 - after)
    variance = np.maximum(divide(np.cumsum(mass * score**2), 1 - after) - mean**2, 0)
    totals = np.bincount(claims.period, score[claims.delay] - mean[claims.time_to_report], grid.size)
    information = np.bincount(claims.period, variance[claims.time_to_report], grid.size) * 1.0
    information *= information > 0.5
    return Series.of_means(totals * 1.0, information, divide(1.0, information), grid.per_year)


def speed_since(history: History, onset: int) -> Speed:
    """Maximum likelihood against the periods before ``onset``, or against all if too few precede it."""
    claims, grid = history.claims, history.grid
    unreported = _unreported(history, onset if onset >= grid.per_year // 2 and onset else grid.size)
    recent = claims.period >= onset
    delays, times = (
        np.bincount(x[recent], None, len(unreported)) for x in (claims.delay, claims.time_to_report)
    )
    after = unreported ** SPEEDS[:, None]
    mass = -np.diff(after, prepend=1.0)
    likelihood = (delays * np.log(mass + 1e-300) - times * np.log(1 - after + 1e-300)).sum(axis=1)
    return Speed(onset, 2 * (likelihood.max() - likelihood), unreported, history)


def _unreported(history: History, stop: int) -> Floats:
    """The Lynden-Bell estimate of the share unreported after each day, from the periods before ``stop``."""
    claims, span = history.claims, int(history.grid.edges[-1] - history.grid.edges[0])
    earlier = claims.period < stop
    arrived, had_time = (np.bincount(x[earlier], None, span) for x in (claims.delay, claims.time_to_report))
    at_risk = np.cumsum(arrived) - (np.cumsum(had_time) - had_time)
    reported = np.exp(from_each(np.append(np.log1p(-arrived / (at_risk + 0.5))[1:], 0)))
    # One claim's worth spread over all days keeps every delay possible.
    spare = 1 / (earlier.sum() + 2)
    return np.clip((1 - spare) * (1 - reported) + spare * (1 - np.arange(1, span + 1) / (span + 1)), 0, 1)
