"""When, and for whom, the function behind a column of predictions changed.

Predictions are all but a function of the features. So the residual of log prediction = Σ f(feature) +
g(month), fitted by backfitting (Hastie and Tibshirani, 1990), is small, and a change of mix leaves it
alone. A repricing shows as a jump in it from one start date, for the whole book or within a feature.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl
from scipy.special import chdtri

from insurance_monitor.arrays import (
    EPOCH,
    Floats,
    Ints,
    day_number,
    days,
    divide,
    from_each,
    spread_rows,
    tally,
)
from insurance_monitor.models.mix_effects import P_VALUE, holds_across_dates, moves_alike
from insurance_monitor.models.rate_change import CodedFeature, RateChange, fit_rate_change

MOST_ROWS, MOST_PASSES, FEWEST_SWEEPS, MOST_SWEEPS = 150_000, 3, 3, 100  # size caps
# Judgements. Short sides part changes that are close together, and long ones show those that are faint.
SIDE_DAYS, SIDE_ROWS, FEWEST_ROWS = (14, 31, 92), 400, 10
LEVEL_DAYS = 31  # a judgement: over longer sides a monthly index would pass for a rebase
LEAST_REBASE, LEAST_RESHUFFLE = 0.019, 0.01
FEWEST_DATES = 24  # a judgement: a book with fewer start dates in all is dated by year
SCATTERS = 1.25  # a judgement: a segment's change must be this many standard deviations of the residual
SETTLED = 1e-4  # a judgement: backfitting has converged when a sweep moves the months by less than this
ROUNDING = 1e-3  # a judgement: the least standard deviation that a residual is taken to have


@dataclass(frozen=True)
class Repricings:
    """``index`` is the gradual movement that is left, by start month since 1970, or None if there is none."""

    changes: list[RateChange]
    index: dict[int, float] | None = None


def month_number(start: Ints) -> Ints:
    return start.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp)


def find_repricings(predicted: Floats, starts: pl.Series, features: pl.DataFrame) -> Repricings:
    """Rows are in order of start date.

    >>> from datetime import date
    >>> starts = pl.date_range(date(2024, 1, 1), date(2024, 12, 31), eager=True).repeat_by(20).explode()
    >>> (found,) = find_repricings(np.where(starts >= date(2024, 7, 10), 0.13, 0.1), starts, pl.DataFrame()).changes
    >>> found.day, round(found.factor, 2)
    (datetime.date(2024, 7, 10), 1.3)
    """
    rows = spread_rows(0, len(predicted), MOST_ROWS)
    rows = rows[predicted[rows] > 0]
    if len(rows) < 2 * FEWEST_ROWS:
        return Repricings([])
    sample = features[rows] if features.width else features
    coded = [each for column in sample if (each := CodedFeature.of(column)).size > 1]
    start, logs = days(starts)[rows], np.log(predicted[rows])
    residuals, changes = _Residuals(logs, start, sample, coded), list[RateChange]()
    for side in SIDE_DAYS:
        for _ in range(MOST_PASSES):  # one change can hide another
            if not (found := residuals.changes(side)):
                break
            for change in found:
                change = _joined(changes, change)
                logs = logs + change.log_factors(sample) * (start < day_number(change.day))
            residuals = _Residuals(logs, start, sample, coded)
    return Repricings(sorted(changes, key=lambda change: change.day), residuals.index())


def _joined(changes: list[RateChange], found: RateChange) -> RateChange:
    """Lists a change, as part of a refit beside it if there is one, and returns it as it is then dated."""
    for at, known in enumerate(changes):
        if known.is_refit and abs(known.day - found.day).days <= LEVEL_DAYS:
            changes[at] = RateChange(known.day, known.level + found.level, known.rules + found.rules)
            return replace(found, day=known.day)
    changes.append(found)
    return found


class _Residuals:
    """Start dates are numbered. Each but the first is a cut, with some start dates on either side of it."""

    def __init__(self, logs: Floats, start: Ints, sample: pl.DataFrame, features: list[CodedFeature]) -> None:
        self.sample = sample
        self.start, self.features, self.month = start, features, month_number(start)
        self.month -= self.month[0]
        left, by_month = logs.copy(), np.zeros(len(logs))
        for sweep in range(
            MOST_SWEEPS
        ):  # features first, or the months would take a change of mix for their own
            for codes in (*(feature.codes for feature in features), self.month):
                effect = divide(np.bincount(codes, left), np.bincount(codes))[codes]
                left -= effect
            by_month += effect
            if sweep >= FEWEST_SWEEPS and effect.std() < SETTLED:
                break
        self.values, self.variance = left + by_month, max(left.var(), ROUNDING**2)
        self.day = np.cumsum(np.diff(start, prepend=start[0]) > 0)
        self.edges = np.append(np.searchsorted(self.day, np.arange(self.day[-1] + 1)), len(start))
        self.groups = [
            self._running(each) for each in (np.zeros(len(start), np.intp), *(f.coarse for f in features))
        ]

    def _sides(self, length: int) -> Ints:
        """For each cut, the start date at which the side before it begins, its own, and the one past the side after."""
        cuts, start = self.edges[1:-1], self.start
        low = np.minimum(np.searchsorted(start, start[cuts] - length), cuts - SIDE_ROWS)
        high = np.maximum(np.searchsorted(start, start[cuts] + length), cuts + SIDE_ROWS)
        return np.array([self.day[low.clip(0)], self.day[cuts], self.day[high.clip(max=len(start)) - 1] + 1])

    def changes(self, length: int) -> list[RateChange]:
        sides, near = self._sides(length), self._sides(min(length, LEVEL_DAYS))
        strength, peaks = self._strength(sides, levels=length <= LEVEL_DAYS), []
        while strength.any():
            peaks.append(at := int(np.argmax(strength)))
            strength[(sides[0] < sides[1, at]) & (sides[1, at] < sides[2])] = 0
        cuts, found = [0, *sorted(self.edges[sides[1, peaks]]), len(self.start)], list[RateChange]()
        for cut in self.edges[sides[1, peaks]]:
            # Relativities do not creep as a level does, so they are measured up to the next change or a year away.
            year = np.searchsorted(self.start, self.start[cut] + np.array([-366, 367]))
            low, _, high = self.edges[near[:, self.day[cut] - 1]]
            first = max(cuts[cuts.index(cut) - 1], min(year[0], low))
            wide = slice(first, min(cuts[cuts.index(cut) + 1], max(year[1], high)))
            change = self._confirmed(cut, wide, near)
            if change and (better := self._best_cut(change, cut, wide)) != cut:
                change = self._confirmed(better, wide, near)
            found += filter(None, [change])
        return found

    def _confirmed(self, cut: int, wide: slice, near: Ints) -> RateChange | None:
        """With its rules if they hold by themselves, and otherwise as a rebase of the whole book if that holds."""
        low, _, high = np.clip(self.edges[near[:, self.day[cut] - 1]], wide.start, wide.stop)
        fit = partial(
            fit_rate_change,
            EPOCH + timedelta(int(self.start[cut])),
            self.values,
            cut=cut,
            wide=wide,
            near=slice(low, high),
        )
        change = fit(self.features)
        if change.rules:
            relative = np.asarray(replace(change, level=0.0).log_factors(self.sample[wide]))
            values = self.values[wide] - change.level * (np.arange(wide.start, wide.stop) >= cut)
            # A shift in what the features do not explain can move a group by about as much as policies differ.
            centred = relative - np.median(relative)
            is_large = (centred**4).sum() > SCATTERS**2 * self.variance * (centred**2).sum()
            choices = len({replace(each, holds=True) for rule in change.rules for each in rule.conditions})
            parts = (centred, values), (relative + change.level, self.values[wide])
            if is_large and all(self._holds(moved, each, cut, wide, choices) for moved, each in parts):
                return change
            change = fit([])
        is_rebase = abs(change.level) >= LEAST_REBASE and moves_alike(
            self.values[low:cut], self.values[cut:high]
        )
        moved = np.full(wide.stop - wide.start, change.level)
        return change if is_rebase and self._holds(moved, self.values[wide], cut, wide) else None

    def _best_cut(self, change: RateChange, cut: int, wide: slice) -> int:
        """The start date from which this change leaves the least squared error. Sides of unequal size blur it."""
        moved = np.broadcast_to(change.log_factors(self.sample[wide]), wide.stop - wide.start)
        basis, before = np.column_stack([np.ones(len(moved)), moved - change.level]), slice(cut - wide.start)
        errors = self.values[wide] - basis @ np.linalg.lstsq(basis[before], self.values[wide][before])[0]
        day = self.day[wide] - self.day[wide.start]
        gains = from_each(np.bincount(day, moved * (errors - moved / 2)))
        return int(self.edges[self.day[wide.start] + 1 + np.argmax(gains[1:])])

    def _holds(self, moved: Floats, values: Floats, cut: int, wide: slice, choices: int = 0) -> bool:
        """Yearly data has too few start dates to test across, and rests on its rows."""
        day = self.day[wide] - self.day[wide.start]
        search = 2 * choices * np.log(1 + sum(each.size for each in self.features))
        return self.day[-1] < FEWEST_DATES or holds_across_dates(
            moved, values, day, day[cut - wide.start], search
        )

    def index(self) -> dict[int, float] | None:
        counts = np.bincount(self.month)
        means, months = (
            divide(np.bincount(self.month, self.values), counts),
            np.flatnonzero(counts >= FEWEST_ROWS),
        )
        if len(months) < FEWEST_ROWS:
            return None
        least, most = months[np.argmin(means[months])], months[np.argmax(means[months])]
        moved, unsteady = means[most] - means[least], np.diff(means[months]).var()
        if moved < LEAST_REBASE or moved**2 < unsteady * chdtri(1, P_VALUE):
            return None
        if not moves_alike(self.values[self.month == least], self.values[self.month == most]):
            return None
        levels = np.exp(np.interp(np.arange(len(counts)), months, means[months] - means[months[-1]]))
        return dict(enumerate(levels.tolist(), start=int(month_number(self.start[:1])[0])))

    def _strength(self, sides: Ints, levels: bool) -> Floats:
        """At each cut, the squared jumps that are both significant and material, summed over the rows."""
        (jump,), (weight,), (variance,) = _jumps(self.groups[0], sides)
        whole = weight * jump**2 * levels
        best = whole * (np.abs(jump) >= LEAST_REBASE) * (whole > variance * chdtri(1, P_VALUE))
        for running in self.groups[1:]:
            jumps, weights, variances = _jumps(running, sides)
            squares = weights * (jumps - divide((weights * jumps).sum(axis=0), weights.sum(axis=0))) ** 2
            bar = chdtri(np.arange(len(jumps) + 1).clip(1), P_VALUE)[(weights > 0).sum(axis=0)]
            passes = ((squares / variances).sum(axis=0) > bar) & (
                squares.sum(axis=0) > LEAST_RESHUFFLE**2 * weight
            )
            best = np.maximum(best, (whole + squares.sum(axis=0)) * passes)
        return best

    def _running(self, codes: Ints) -> Floats:
        """Each group's running count, total and scatter by start date.

        Scatter is half the squared difference from the group's last row, which a jump hardly touches.
        """
        order, scatter = np.argsort(codes.astype(np.uint8), kind="stable"), np.zeros(len(codes))
        scatter[order[1:]] = np.diff(self.values[order]) ** 2 / 2
        shape = (int(codes.max()) + 1, len(self.edges))
        return np.array(
            [tally(codes, self.day + 1, each, shape) for each in (None, self.values, scatter)]
        ).cumsum(-1)


def _jumps(running: Floats, sides: Ints) -> tuple[Floats, Floats, Floats]:
    """Each group's mean after each cut less its mean before, its weight n₁n₂ / (n₁ + n₂), and its variance.

    A few rows can look tighter than they are, so no variance is taken as less than the group's over all dates.
    """
    low, cut, high = (running[..., each] for each in sides)
    before, after, both = cut - low, high - cut, high - low
    weights = divide(before[0] * after[0], both[0]) * (np.minimum(before[0], after[0]) >= FEWEST_ROWS)
    usual = np.maximum(divide(running[2, :, -1:], running[0, :, -1:]), ROUNDING**2)
    return (
        divide(after[1], after[0]) - divide(before[1], before[0]),
        weights,
        np.maximum(divide(both[2], both[0]), usual),
    )
