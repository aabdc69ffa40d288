"""The conformal step: which calibration score bounds a new one at each level."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.conformal.samples import TINY

UNBOUNDED = 1e300  # JSON holds no infinity
NARROWEST_RANGE = 1e-6  # a numerical limit: a narrower range of scores counts as its top
# Size caps: the ranks that are stored.
TOP_RANKS = 50
EXACT_LEVELS = np.r_[50:8500:50, 8500:9850:10, 9850:9990:2, 9990:10_000] / 10_000


class NonconformityScores(NamedTuple):
    """The weight of each ``row`` lies evenly from ``low`` to ``high``, which differ only on a point mass."""

    row: Ints
    low: Floats
    high: Floats


def conformal_rank(size: int, level: Floats | float) -> Ints:
    """⌈(n + 1) × level⌉ (Lei et al., 2018), guarded against 0.9 × 20 coming to 18.000000000000004.

    >>> conformal_rank(19, np.array([0.9, 0.91])).tolist()
    [18, 19]
    """
    return np.ceil((size + 1) * level * (1 - 1e-13)).astype(np.intp)


def rows_needed(level: float) -> int:
    """The smallest sample that can give a finite bound: ⌈level / (1 − level)⌉."""
    return ceil(level / (1 - level) - 1e-7)  # rounding guard


@dataclass(frozen=True)
class Ranks:
    """A few hundred order statistics of ``size`` scores.

    They give the exact rank at every half point of level, every tenth of a point from 85%, and more finely
    from 98.5%. A level in between takes the next rank that was kept, which errs on the wide side.
    """

    size: int
    ranks: tuple[int, ...]
    scores: tuple[float, ...]

    @classmethod
    def of(cls, scores: NonconformityScores, weight: Floats) -> Self:
        """Rank r holds the lowest threshold that leaves a weight of at most ``size`` − r above it.

        With whole rows and no point masses that is the r-th score. Rows that lie partly above it make this
        conformal risk control (Angelopoulos et al., 2024), whose guarantee is the same.
        """
        size = round(float(weight.sum()))
        wanted = np.append(conformal_rank(size, EXACT_LEVELS), np.arange(size - TOP_RANKS, size + 1))
        ranks = np.unique(wanted[(wanted >= 1) & (wanted <= size)])
        if not len(ranks):
            return cls(size, (), ())
        thresholds, above = _weight_above(scores, weight[scores.row])
        allowed = (weight.sum() - ranks).clip(max=size - ranks) + 1e-7  # rounding guard
        at = np.searchsorted(above, allowed.clip(min=0)).clip(1, len(above) - 1)
        part = (allowed - above[at - 1]) / np.maximum(above[at] - above[at - 1], TINY)
        found = thresholds[at - 1] + part.clip(0, 1) * (thresholds[at] - thresholds[at - 1])
        return cls(size, tuple(ranks.tolist()), tuple(found.tolist()))

    def threshold(self, level: float) -> float:
        """Infinite where the sample is too small for the level."""
        at = bisect_left(self.ranks, int(conformal_rank(self.size, level)))
        return self.scores[at] if at < len(self.ranks) and self.scores[at] < UNBOUNDED else np.inf


def _weight_above(scores: NonconformityScores, weight: Floats) -> tuple[Floats, Floats]:
    """Falling thresholds, and the weight that lies above each. Between them it runs in a straight line."""
    low, high = (end.clip(-UNBOUNDED, UNBOUNDED) for end in (scores.low, scores.high))
    ranged = (high - low > NARROWEST_RANGE) & (high < UNBOUNDED)
    density = weight[ranged] / (high - low)[ranged]
    corners = np.append(high, low[ranged])
    order = np.argsort(-corners)
    step, bend = np.append(weight * ~ranged, 0 * density), np.append(0 * weight, -density)
    bend[np.flatnonzero(ranged)] = density
    corners, step, slope = corners[order], step[order], np.cumsum(bend[order]).clip(min=0)
    rise = np.append(0, slope[:-1] * -np.diff(corners))
    return corners.repeat(2), np.cumsum(np.column_stack([rise, step]))
