"""Whether claims are reported faster or slower than they were, judged from their delays alone.

Delays are right-truncated, so each counts only against the time it had to arrive. The number of claims plays no
part. A change is sought by a score test, and sized as a clock that runs at a new speed from some date: for new
accidents only, or for every claim still unreported.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.special import xlogy

from insurance_monitor.arrays import EPOCH, Floats, Ints, days, divide, from_each
from insurance_monitor.claim_sizes import cap_clusters
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.changes import Evidence, HandlingTest, find_changes

MONTHS_BACK = 84  # a size cap
# Judgements: the score that the fitted speed must reach, and the least change that is worth restating.
Z_SPEED, LEAST_CHANGE = 2.75, np.log(1.25) / 2
# Size caps: the speeds tried, the waits between which claims are pooled, and the knots of the delay's hazard.
SPEEDS = np.exp(np.linspace(-2.4, 2.4, 97))
WAITS = np.unique(np.round(1.2 ** np.arange(45)))  # days, between which claims are pooled
KNOTS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99, 0.998])  # shares reported


@dataclass(frozen=True)
class Delays:
    """The claims that happened and were reported in some periods. Times are in days.

    Attributes:
        edges: Each period's first day, then the day after the last.
        row: Each one's number in the book.
        time_to_report: The longest delay that would have been seen.
    """

    edges: Ints
    per_year: int
    row: Ints
    cover: Ints
    period: Ints
    delay: Ints
    time_to_report: Ints

    @classmethod
    def within(cls, claims: pl.DataFrame, edges: Ints, per_year: int) -> Self:
        accident, reported = days(claims["accident_date"]), days(claims["report_date"])
        if len(reported) and reported.min() == reported.max():  # the date of the extract, not of a report
            reported = accident
        row = np.flatnonzero((accident >= edges[0]) & (reported < edges[-1]))
        accident, reported = accident[row].astype(np.intp), reported[row]
        period = np.repeat(np.arange(len(edges) - 1), np.diff(edges))[accident - edges[0]]
        cover, delay = (
            claims["cover"].to_numpy()[row].astype(np.intp),
            _delays(claims[row], accident, reported),
        )
        return cls(edges, per_year, row, cover, period, delay, edges[-1] - 1 - accident)

    @classmethod
    def of(cls, book: Aggregator) -> Self:
        """By month, up to the last day on which a claim could have been seen."""
        claims, edges = book.experience.claims, book.calendar.edges[-MONTHS_BACK - 1 :]
        seen = days(claims["report_date"])
        if _seen_at_valuations(seen) and edges[0] <= seen.max():
            edges = np.append(edges[edges <= seen.max()], seen.max() + 1)
        return cls.within(claims if book.experience.dated else claims.clear(), edges, 12)

    @property
    def periods(self) -> int:
        return len(self.edges) - 1


def _seen_at_valuations(seen: Ints) -> bool:
    """Whether the earlier or the later half of the claims first show in batches, a fortnight or more apart."""
    halves = (np.unique(half) for half in np.array_split(np.sort(seen), 2))
    return any(
        0 < len(day) < len(seen) / 4 and (len(day) == 1 or np.median(np.diff(day)) >= 14) for day in halves
    )


def _delays(claims: pl.DataFrame, accident: Ints, reported: Ints) -> Ints:
    """Days to report. The wait for a valuation is not one, and would read as slow reporting."""
    seen = claims["report_date"]
    if (seen == seen.dt.month_end()).sum() < len(seen) / 2 and not _seen_at_valuations(reported):
        return reported - accident
    notified = claims.get_column("notified_date", default=seen.clear(len(seen)))
    if notified.null_count() > len(seen) / 10 or (notified == seen).sum() > len(seen) * 0.9:
        return np.zeros_like(accident)
    return np.clip(days(notified.fill_null(seen)), accident, reported) - accident


@dataclass(frozen=True)
class Speed:
    """Reporting from period ``onset`` against before it. With ``backlog``, earlier accidents are caught too."""

    claims: Delays
    onset: int
    backlog: bool

    def gain(self, speeds: Floats) -> Floats:
        """The likelihood ratio statistic of each speed against no change."""
        claims, speeds = self.claims, np.append(speeds, 1.0)[:, None]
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
            return self.bounds(Z_SPEED)[0]
        return self.best if self.bounds(Z_SPEED)[0] > 1 else 1.0

    def reported(self, speed: float) -> Floats:
        """The share of each period's claims reported by now, were the speed so from the onset."""
        edges = self.claims.edges
        by_day = self._share(self._clock(speed))[::-1]
        return np.add.reduceat(by_day, edges[:-1] - edges[0]) / np.diff(edges)

    def by_valuation(self, book: Aggregator) -> tuple[Floats, Floats]:
        """The share of each accident month reported at each valuation: as it was, and at the old speed."""
        edges, valued, onset = book.calendar.edges, book.columns, self.claims.edges[self.onset]
        if book.reports.step > 1:
            seen = np.append(edges[0] - 1, np.unique(days(book.experience.claims["report_date"])))
            valued = seen[np.searchsorted(seen, valued, side="right") - 1]
        accident = np.arange(edges[0], edges[-1])[:, None]
        time = (valued + 1 - accident).clip(0)
        affected = np.minimum(time, (valued + 1 - onset).clip(0)) * (self.backlog | (accident >= onset))
        new, old = (
            np.add.reduceat(self._share(clock), edges[:-1] - edges[0]) / np.diff(edges)[:, None]
            for clock in (time + affected * (self.best - 1), time)
        )
        return new, old

    @property
    def _days_since(self) -> int:
        edges = self.claims.edges
        return int(edges[-1] - edges[self.onset])

    def _clock(self, speed: Floats | float) -> Floats:
        """The days at the old speed that accidents have had to be reported, the latest accident first."""
        edges = self.claims.edges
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
        enough = self.onset >= max(self.claims.per_year // 2, 1)
        unreported = np.append(1, _unreported(self.claims, self._days_since if enough else 0))
        day = np.unique([0, *np.searchsorted(1 - unreported[:-1], KNOTS), len(unreported) - 1])
        return day, np.log(unreported[day])


def reporting_test(claims: Delays) -> tuple[HandlingTest | None, Speed | None]:
    """The size is that of the time to report. The speed is given only if it has changed."""
    fit = find_changes(_evidence(claims), claims.per_year) if claims.delay.any() else None
    if not fit:
        return None, None
    if not fit.significant:
        since = EPOCH + timedelta(days=int(claims.edges[fit.onset]))
        return HandlingTest("reporting", since, -fit.size, fit.error, -fit.z, False), None
    speed = likeliest_speed(claims, fit.onset - claims.per_year // 4)
    (slowest, fastest), size = speed.bounds(Z_SPEED), -float(np.log(speed.best))
    changed = abs(size) >= LEAST_CHANGE and not slowest <= 1 <= fastest
    error = float(np.log(fastest / slowest) / (2 * Z_SPEED) + np.log(SPEEDS[1] / SPEEDS[0]) / 2)
    since = EPOCH + timedelta(days=int(claims.edges[speed.onset]))
    return HandlingTest(
        "reporting", since, size, error, size / error, bool(changed)
    ), speed if changed else None


def likeliest_speed(claims: Delays, first: int, backlogs: Iterable[bool] = (False, True)) -> Speed:
    """With an onset in the two years from period ``first``: a backlog shows in accidents long before it began."""
    onsets = range(max(first, 1), min(first + 2 * claims.per_year, claims.periods))
    candidates = [Speed(claims, onset, backlog) for onset in onsets for backlog in backlogs]
    return max(candidates, key=lambda speed: speed.gain(SPEEDS[::4]).max())


def _cells(before: Ints, after: Ints) -> tuple[Floats, Floats, Floats]:
    """Claims with like waits either side of the onset: their number, and their mean waits."""
    cell = np.searchsorted(WAITS, before) * len(WAITS) + np.searchsorted(WAITS, after)
    count = np.bincount(cell)
    used = np.flatnonzero(count)
    first, second = (divide(np.bincount(cell, wait), count)[used] for wait in (before, after))
    return count[used].astype(np.float64), first, second


def _evidence(claims: Delays) -> Evidence:
    """By accident period, on the log hazard ratio against the whole history."""
    after = _unreported(claims, 0)
    before = np.append(1.0, after[:-1])
    mass = before - after
    score = divide(xlogy(before, before) - xlogy(after, after), mass)
    mean = divide(np.cumsum(mass * score), 1 - after)
    variance = np.maximum(divide(np.cumsum(mass * score**2), 1 - after) - mean**2, 0)
    weight = cap_clusters(claims.cover, np.ones(len(claims.row)))
    residual = weight * (score[claims.delay] - mean[claims.time_to_report])
    information = weight * variance[claims.time_to_report]
    residual -= information * divide(residual.sum(), information.sum())
    return Evidence.of(np.zeros_like(claims.period), claims.period, residual, information, claims.periods)


def _unreported(claims: Delays, days_ago: int) -> Floats:
    """Lynden-Bell's (1971) estimate of the share unreported after each day, as it stood some days ago."""
    span = int(claims.edges[-1] - claims.edges[0])
    time = claims.time_to_report - days_ago
    earlier = claims.delay <= time
    arrived, had_time = (np.bincount(x[earlier], None, span) for x in (claims.delay, time))
    at_risk = np.cumsum(arrived) - (np.cumsum(had_time) - had_time)
    reported = np.exp(from_each(np.append(np.log1p(-arrived / (at_risk + 0.5))[1:], 0)))
    # One claim's worth spread over all days keeps every delay possible.
    spare = 1 / (earlier.sum() + 2)
    return np.clip((1 - spare) * (1 - reported) + spare * (1 - np.arange(1, span + 1) / (span + 1)), 0, 1)
