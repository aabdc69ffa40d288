"""The conformal step: which calibration score bounds a new one at each level."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats

UNBOUNDED = 1e300  # JSON holds no infinity
# Size caps: the ranks that are stored.
TOP_RANKS = 50
EXACT_LEVELS = np.r_[50:8500:50, 8500:9850:10, 9850:9990:2, 9990:10_000] / 10_000


def conformal_rank(size: int, level: float) -> int:
    """⌈(n + 1) × level⌉ (Lei et al., 2018), guarded against 0.9 × 20 coming to 18.000000000000004.

    >>> conformal_rank(19, 0.9), conformal_rank(100, 0.9)
    (18, 91)
    """
    return max(1, ceil((size + 1) * level * (1 - 1e-13)))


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
    def of(cls, scores: Floats, weight: Floats, spare: int = 0) -> Self:
        """Each rank holds the score ``spare`` places above it, as far as the sample reaches."""
        size = round(float(weight.sum()))
        wanted = {conformal_rank(size, level) for level in EXACT_LEVELS}
        wanted.update(range(size - TOP_RANKS, size + 1))
        ranks = sorted(rank for rank in wanted if 1 <= rank <= size)
        order = np.argsort(scores)
        reached = np.cumsum(weight[order]) + 1e-4  # rounding guard
        at = np.searchsorted(reached, np.array(ranks) + spare).clip(max=len(order) - 1)
        return cls(size, tuple(ranks), tuple(scores[order[at]].clip(-UNBOUNDED, UNBOUNDED).tolist()))

    def threshold(self, level: float) -> float:
        """Infinite where the sample is too small for the level."""
        at = bisect_left(self.ranks, conformal_rank(self.size, level))
        return self.scores[at] if at < len(self.ranks) and self.scores[at] < UNBOUNDED else np.inf
