"""The share of ultimate that is reported, as a function of the age of the accident."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Floats, divide, sum_by
from insurance_monitor.development.factors import Factors
from insurance_monitor.development.tail import TAIL_ERROR, expected_tail
from insurance_monitor.development.triangle import Triangle

# A judgement: the oldest months or quarters rest on a handful of claims. Under this share of the best-supported
# factor's volume, the curve takes over.
THIN_VOLUME = 0.05
# A judgement: a supplied pattern comes with no standard error: allow this share of what it leaves to develop.
SUPPLIED_ERROR = 0.1
# Measured by the short-history benchmark: the least standard error of a fitted tail,
# as a share of the movement over the older half of the ages.
UNSEEN_ERROR = 0.3


@dataclass(frozen=True)
class Pattern:
    """Shares developed for origin periods of ``step`` months, by the mean age of their accidents.

    Attributes:
        ages: In months, rising from 0.
        errors: The standard error of each share, relative to it.
        tail: The factor that the pattern adds beyond the ages it was fitted on.
        recent: The movement over the older half of those ages, as a share of where they end.
    """

    step: int
    ages: Floats
    shares: Floats
    errors: Floats
    tail: float = 1.0
    recent: float = 0.0

    def at(self, months: Floats | float) -> Floats:
        return np.asarray(np.interp(months, self.ages, self.shares))

    def by_month(self, months: int, earned_to: float, valued_at: float) -> tuple[Floats, Floats]:
        """Each accident month's share developed and its error. Times are in months from the first 1 January."""
        starts = np.arange(months) // self.step * self.step
        ages = valued_at - (starts + np.minimum(starts + self.step, earned_to)) / 2
        return self.at(ages), np.interp(ages, self.ages, self.errors)

    def by_year(self, expected: Floats, earned_to: float, valued_at: float) -> Floats:
        """Each accident year's share developed: its months' shares, weighted by their ``expected`` cost."""
        shares = self.by_month(len(expected), earned_to, valued_at)[0]
        return divide(sum_by(12, expected * shares), sum_by(12, expected), 1.0)


FULLY_DEVELOPED = Pattern(12, np.zeros(1), np.ones(1), np.zeros(1))


def fitted_pattern(
    triangle: Triangle,
    factors: Factors,
    step: int,
    tail: float | Literal["curve"],
    closed: Triangle | None = None,
) -> Pattern:
    """Chain the factors back from ultimate. ``closed`` counts the claims that have settled, where that is known."""
    kept = len(factors.values)
    if step < 12 and tail == "curve" and factors.after.any():
        volume = np.abs(factors.after)
        kept = int(np.flatnonzero(volume >= THIN_VOLUME * volume.max())[-1]) + 1
    beyond = (
        expected_tail(factors, kept, step, closed)
        if tail == "curve"
        else np.full(12 // step, tail ** (step / 12))
    )
    # A step that starts from nothing has no factor, but its inverse is simply zero.
    inverse = np.where(factors.after > 0, np.maximum(divide(factors.before, factors.after), 0), 1.0)[:kept]
    shares = np.cumprod(np.concatenate([inverse, 1 / beyond, [1.0]])[::-1])[::-1]

    tail_factor = float(beyond.prod())
    to_come = np.append(np.cumprod(beyond[::-1])[::-1], 1.0)
    tail_errors = TAIL_ERROR * (1 - 1 / np.append(np.full(kept, tail_factor), to_come))
    # Where the history ends on a steep slope, even a curve that finds no tail may be far out.
    recent = abs(1 - float(inverse[kept // 2 :].prod())) if tail == "curve" and kept > 1 else 0.0
    tail_errors[: kept + 1] = np.maximum(np.abs(tail_errors[: kept + 1]), UNSEEN_ERROR * recent)
    variances = np.append(np.nan_to_num(factors.variances[:kept]) * inverse**2, np.zeros(len(to_come)))
    errors = np.sqrt(np.cumsum(variances[::-1])[::-1] + tail_errors**2)

    # In a period's first column only part of it may have been earned.
    ages = triangle.ages[0] + step * (np.arange(len(shares)) - 0.5)
    ages[0] = triangle.ages[0] / 2
    shares[0] = min(shares[0] * step / triangle.ages[0], shares[:2].max())
    errors = np.append(errors[0], errors)
    return Pattern(step, np.append(0, ages), np.append(0, shares), errors, tail_factor, recent)


def supplied_pattern(yearly: Sequence[float]) -> Pattern:
    """From an accident year's shares at 12, 24, ... months.

    Within the first year, reporting is taken as exponential at the rate that gives the first share. Later,
    what is left to develop shrinks geometrically from one year end to the next.
    """
    months = np.arange(12) + 1.0
    rates = np.geomspace(1e-3, 1e3, 600)
    rate = np.interp(yearly[0], 1 + np.expm1(-12 * rates) / (12 * rates), rates)
    rising = 1 + np.expm1(-months * rate) / (months * rate)
    shares = [np.zeros(1), rising * yearly[0] / rising[-1]]
    for earlier, later in pairwise(yearly):
        decay = np.clip((1 - later) / (1 - earlier), 0.02, 0.99) if earlier != 1 else 0.99
        shares.append(earlier + (later - earlier) * (1 - decay ** (months / 12)) / (1 - decay))
    every = np.concatenate(shares)
    age = np.arange(len(every))
    return Pattern(12, np.maximum(age / 2, age - 6), every, SUPPLIED_ERROR * np.abs(1 - every))
