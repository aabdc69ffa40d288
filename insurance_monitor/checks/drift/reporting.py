"""Whether claims are reported faster or slower than they were, judged from their delays alone.

Delays are right-truncated, so each counts only against the time it had to arrive. The number of claims plays no
part. A change is sought by a score test, and sized as a clock that runs at a new speed from some date: for new
accidents only, or for every claim still unreported.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from insurance_monitor.arrays import Floats, Ints, divide, from_each
from insurance_monitor.checks.drift.breaks import Z_WARNING
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.claim_sizes import cap_clusters

# Size caps: the speeds tried, the waits between which claims are pooled, and the knots of the delay's hazard.
SPEEDS = np.exp(np.linspace(-2.4, 2.4, 97))
WAITS = np.unique(np.round(1.2 ** np.arange(45)))  # days, between which claims are pooled
KNOTS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 0.998])  # shares reported


@dataclass(frozen=True)
class Speed:
    """Reporting from period ``onset`` against before it. With ``backlog``, earlier accidents are caught too."""

    history: RecentExperience
    onset: int
    backlog: bool

    def gain(self, speeds: Floats) -> Floats:
        """The likelihood ratio statistic of each speed against no change."""
        claims, speeds = self.history.claims, np.append(speeds, 1.0)[:, None]
        caught = claims.time_to_report - claims.delay < self._days_since
        caught &= self.backlog | (claims.time_to_report < self._days_since)
        before = np.maximum(claims.time_to_report[caught] + 1 - self._days_since, 0)
        count, before, after = _cells(before, claims.delay[caught] - before)
        mass = self._share(before + (after + 1) * speeds) - self._share(before + after * speeds)
        by_now = self._share(self._clock(speeds))
        accidents = np.bincount(claims.time_to_report, minlength=by_now.shape[1])
        likelihood = xlogy(count, mass + 1e-12).sum(axis=1) - xlogy(accidents, by_now).sum(axis=1)
        return 2 * (likelihood[:-1] - likelihood[-1])

    @cached_property
    def misfit(self) -> Floats:
        gain = self.gain(SPEEDS)
        return gain.max() - gain

    def bounds(self, z: float) -> tuple[float, float]:
        inside = SPEEDS[self.misfit <= z**2]
        return float(inside[0]), float(inside[-1])

    @property
    def best(self) -> float:
        return float(SPEEDS[self.misfit.argmin()])

    def excusing(self, direction: float) -> float:
        """The speed that best explains away a move in counts. A fall gets the benefit of the doubt."""
        if direction < 0:
            return self.bounds(Z_WARNING)[0]
        return self.best if self.bounds(Z_WARNING)[0] > 1 else 1.0

    def reported(self, speed: float) -> Floats:
        """The share of each period's claims reported by now, were the speed so from the onset."""
        edges = self.history.grid.edges
        by_day = self._share(self._clock(speed))[::-1]
        return np.add.reduceat(by_day, edges[:-1] - edges[0]) / np.diff(edges)

    def counts(self, series: RatioSeries, ultimate: Floats, speed: float) -> RatioSeries:
        """The frequency series with this pattern in place of the chain ladder's."""
        expected = ultimate * self.reported(speed)
        return replace(
            series, expected=expected, variance=series.variance * divide(series.expected, expected)
        )

    @property
    def _days_since(self) -> int:
        edges = self.history.grid.edges
        return int(edges[-1] - edges[self.onset])

    def _clock(self, speed: Floats | float) -> Floats:
        """The days at the old speed that accidents have had to be reported, the latest accident first."""
        edges = self.history.grid.edges
        time = np.arange(1, edges[-1] - edges[0] + 1)
        affected = np.minimum(time, self._days_since) * (self.backlog | (time <= self._days_since))
        return time + affected * (speed - 1)

    def _share(self, days: Floats) -> Floats:
        return -np.expm1(np.interp(days, *self._earlier))

    @cached_property
    def _earlier(self) -> tuple[Ints, Floats]:
        """Days, and the log of the share then unreported, as known at the onset if enough came before it.

        The hazard is constant between a few knots, or the fit would chase the noise in each day's count.
        """
        enough = self.onset >= max(self.history.grid.per_year // 2, 1)
        unreported = np.append(1, _unreported(self.history, self._days_since if enough else 0))
        day = np.unique([0, *np.searchsorted(1 - unreported[:-1], KNOTS), len(unreported) - 1])
        return day, np.log(unreported[day])


def likeliest_speed(
    history: RecentExperience, onsets: Iterable[int], backlogs: Iterable[bool] = (False, True)
) -> Speed:
    candidates = [Speed(history, onset, backlog) for onset in onsets for backlog in backlogs]
    return max(candidates, key=lambda speed: speed.gain(SPEEDS[::4]).max())


def _cells(before: Ints, after: Ints) -> tuple[Floats, Floats, Floats]:
    """Claims with like waits either side of the onset: their number, and their mean waits."""
    cell = np.searchsorted(WAITS, before) * len(WAITS) + np.searchsorted(WAITS, after)
    count = np.bincount(cell)
    used = np.flatnonzero(count)
    first, second = (divide(np.bincount(cell, wait), count)[used] for wait in (before, after))
    return count[used].astype(np.float64), first, second


def delay_series(history: RecentExperience) -> RatioSeries:
    """By accident period, 1 + the one-step estimate of the log hazard ratio against the whole history."""
    claims, grid = history.claims, history.grid
    after = _unreported(history, 0)
    before = np.append(1.0, after[:-1])
    mass = before - after
    score = divide(xlogy(before, before) - xlogy(after, after), mass)
    mean = divide(np.cumsum(mass * score), 1 - after)
    variance = np.maximum(divide(np.cumsum(mass * score**2), 1 - after) - mean**2, 0)
    weight = cap_clusters(claims.cover, np.ones(len(claims.row)))
    totals = np.bincount(
        claims.period, weight * (score[claims.delay] - mean[claims.time_to_report]), grid.size
    )
    information = np.bincount(claims.period, weight * variance[claims.time_to_report], grid.size) * 1.0
    information *= information > 0.5
    return RatioSeries.of_means(totals * 1.0, information, divide(1.0, information), grid.per_year)


def _unreported(history: RecentExperience, days_ago: int) -> Floats:
    """Lynden-Bell's (1971) estimate of the share unreported after each day, as it stood some days ago."""
    claims, span = history.claims, int(history.grid.edges[-1] - history.grid.edges[0])
    time = claims.time_to_report - days_ago
    earlier = claims.delay <= time
    arrived, had_time = (np.bincount(x[earlier], None, span) for x in (claims.delay, time))
    at_risk = np.cumsum(arrived) - (np.cumsum(had_time) - had_time)
    reported = np.exp(from_each(np.append(np.log1p(-arrived / (at_risk + 0.5))[1:], 0)))
    # One claim's worth spread over all days keeps every delay possible.
    spare = 1 / (earlier.sum() + 2)
    return np.clip((1 - spare) * (1 - reported) + spare * (1 - np.arange(1, span + 1) / (span + 1)), 0, 1)
