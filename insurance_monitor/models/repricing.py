"""When, and for whom, the function behind a column of predictions changed.

Predictions are all but a function of the features. So the residual of log prediction = Σ f(feature) +
g(month), fitted by backfitting (Hastie and Tibshirani, 1990), is small, and a change of mix leaves it
alone. A repricing shows as a jump in it from one start date, for the whole book or within a feature.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl
from scipy.special import chdtri

from insurance_monitor.arrays import EPOCH, Floats, Ints, day_number, days, divide, spread_rows, tally
from insurance_monitor.models.rate_change import CodedFeature, RateChange, fit_rate_change

MOST_ROWS, MOST_PASSES, BACKFITS = 150_000, 3, 4  # size caps
# Judgements. Each side of a jump has this many days and rows, so a monthly index stays under the least rebase.
SIDE_DAYS, SIDE_ROWS, FEWEST_ROWS = 31, 400, 10
LEAST_REBASE, LEAST_RESHUFFLE = 0.019, 0.01
P_VALUE = 1e-9  # derived: about one false find in 10,000 books of 20 features and 5,000 start dates
ROUNDING = 1e-3  # a judgement: the least standard deviation that a residual is taken to have
QUANTILES = np.linspace(0.05, 0.95, 19)


@dataclass(frozen=True)
class Repricings:
    """``index`` is the gradual movement that is left, by start month since 1970, or None if there is none."""

    changes: list[RateChange]
    index: dict[int, float] | None = None


def month_number(start: Ints) -> Ints:
    return start.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp)


def find_repricings(predicted: Floats, starts: pl.Series, features: pl.DataFrame) -> Repricings:
    """Rows are in order of start date.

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
    start, logs, changes = days(starts)[rows], np.log(predicted[rows]), []
    for _ in range(MOST_PASSES):  # a change can hide another in the same month
        residuals = _Residuals(logs, start, coded)
        found = residuals.changes()
        if not found:
            break
        for change in found:
            logs = logs + change.log_factors(sample) * (start < day_number(change.day))
        changes += found
    return Repricings(sorted(changes, key=lambda change: change.day), residuals.index())


class _Residuals:
    """Start dates are numbered. At each ``cut``, those from ``low`` up to it face those from it up to ``high``."""

    def __init__(self, logs: Floats, start: Ints, features: list[CodedFeature]) -> None:
        self.start, self.features, self.month = start, features, month_number(start)
        self.month -= self.month[0]
        left, by_month = logs.copy(), np.zeros(len(logs))
        for codes in [self.month, *(feature.codes for feature in features)] * BACKFITS:
            effect = divide(np.bincount(codes, left), np.bincount(codes))[codes]
            left -= effect
            if codes is self.month:
                by_month += effect
        self.values, self.variance = left + by_month, max(left.var(), ROUNDING**2)
        self.day = np.cumsum(np.diff(start, prepend=start[0]) > 0)
        self.edges = np.append(np.searchsorted(self.day, np.arange(self.day[-1] + 1)), len(start))
        cuts = self.edges[1:-1]
        low = np.minimum(np.searchsorted(start, start[cuts] - SIDE_DAYS), cuts - SIDE_ROWS)
        high = np.maximum(np.searchsorted(start, start[cuts] + SIDE_DAYS), cuts + SIDE_ROWS)
        self.cut = np.arange(1, len(self.edges) - 1)
        self.low, self.high = self.day[low.clip(0)], self.day[high.clip(max=len(start)) - 1] + 1

    def changes(self) -> list[RateChange]:
        strength, peaks = self._strength(), []
        while strength.any():
            peaks.append(at := int(np.argmax(strength)))
            strength[(self.low < self.cut[at]) & (self.cut[at] < self.high)] = 0
        cuts, found = [0, *sorted(self.edges[self.cut[peaks]]), len(self.start)], []
        for at in peaks:
            low, cut, high = self.edges[[self.low[at], self.cut[at], self.high[at]]]
            # Relativities do not creep as a level does, so they are measured up to the next change or a year away.
            year = np.searchsorted(self.start, self.start[cut] + np.array([-366, 366]))
            first = max(cuts[cuts.index(cut) - 1], min(year[0], low))
            stop = min(cuts[cuts.index(cut) + 1], max(year[1], high))
            low, high, day = max(low, first), min(high, stop), EPOCH + timedelta(int(self.start[cut]))
            change = fit_rate_change(
                day, self.values, self.features, cut, slice(first, stop), slice(low, high)
            )
            if change.rules or (
                abs(change.level) >= LEAST_REBASE
                and _moves_alike(self.values[low:cut], self.values[cut:high])
            ):
                found.append(change)
        return found

    def index(self) -> dict[int, float] | None:
        counts = np.bincount(self.month)
        means, months = (
            divide(np.bincount(self.month, self.values), counts),
            np.flatnonzero(counts >= FEWEST_ROWS),
        )
        if not len(months):
            return None
        least, most = months[np.argmin(means[months])], months[np.argmax(means[months])]
        moved, variance = means[most] - means[least], self.variance * (1 / counts[least] + 1 / counts[most])
        if moved < LEAST_REBASE or moved**2 < variance * chdtri(1, P_VALUE):
            return None
        if not _moves_alike(self.values[self.month == least], self.values[self.month == most]):
            return None
        levels = np.exp(np.interp(np.arange(len(counts)), months, means[months] - means[months[-1]]))
        return dict(enumerate(levels.tolist(), start=int(month_number(self.start[:1])[0])))

    def _strength(self) -> Floats:
        """At each cut, the squared jumps that are both significant and material, summed over the rows."""
        (jump,), (weight,) = self._jumps(np.zeros(len(self.start), np.intp), 1)
        whole = weight * jump**2
        best = whole * (np.abs(jump) >= LEAST_REBASE) * (whole > self.variance * chdtri(1, P_VALUE))
        for feature in self.features:
            codes, size = feature.coarse, int(feature.coarse.max()) + 1
            jumps, weights = self._jumps(codes, size)
            squares = weights * (jumps - divide((weights * jumps).sum(axis=0), weights.sum(axis=0))) ** 2
            chi_squared = (squares / self._variances(codes, size)[:, None]).sum(axis=0)
            bar = chdtri(np.arange(size + 1).clip(1), P_VALUE)[(weights > 0).sum(axis=0)]
            passes = (chi_squared > bar) & (squares.sum(axis=0) > LEAST_RESHUFFLE**2 * weight)
            best = np.maximum(best, (whole + squares.sum(axis=0)) * passes)
        return best

    def _jumps(self, codes: Ints, size: int) -> tuple[Floats, Floats]:
        """Each group's mean after each cut less its mean before, and its weight n₁n₂ / (n₁ + n₂)."""
        sides = []
        for weights in (None, self.values):
            running = tally(codes, self.day + 1, weights, (size, len(self.edges))).cumsum(axis=1)
            sides.append(np.diff([running[:, each] for each in (self.low, self.cut, self.high)], axis=0))
        (before, after), means = sides[0], divide(sides[1], sides[0])
        return means[1] - means[0], divide(before * after, before + after) * (
            np.minimum(before, after) >= FEWEST_ROWS
        )

    def _variances(self, codes: Ints, size: int) -> Floats:
        """Within each group, from the differences of rows that follow one another, which a jump hardly touches."""
        order = np.argsort(codes.astype(np.uint8), kind="stable")
        group, squares = codes[order][1:], np.diff(self.values[order]) ** 2 / 2
        return np.maximum(
            divide(np.bincount(group, squares, size), np.bincount(group, None, size)), ROUNDING**2
        )


def _moves_alike(before: Floats, after: Floats) -> bool:
    """A rebase moves every quantile alike. A change in the mix of something that is not listed does not."""
    moves = np.quantile(after, QUANTILES) - np.quantile(before, QUANTILES)
    move = np.median(moves)
    return bool(abs(move) >= 3 * np.quantile(np.abs(moves - move), 0.8))  # a judgement
