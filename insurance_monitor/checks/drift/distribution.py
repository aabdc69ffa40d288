"""What is believed of a log ratio, kept as its quantiles so that it can be stored, added up and drawn from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from insurance_monitor.arrays import Floats
from insurance_monitor.metrics import Z_90

SCORES = np.linspace(-3.2, 3.2, 65)
WEIGHTS = np.diff(ndtr([-np.inf, *(SCORES[1:] + SCORES[:-1]) / 2, np.inf]))


@dataclass(frozen=True)
class Distribution:
    """``quantiles`` are at evenly spaced normal scores.

    >>> mixed = Distribution.of_mixture(np.array([0.5, 0.5]), np.array([0.1, 0.1]), np.array([0.01, 0.01]))
    >>> round(mixed.median, 3), round(mixed.score_above(0.0), 2)
    (0.1, 1.0)
    """

    quantiles: tuple[float, ...]

    @classmethod
    def of_mixture(cls, weights: Floats, means: Floats, variances: Floats) -> Self:
        """Of normals. The grid is finest at the mean and at nothing, where a right model's share lies."""
        weights = weights + 1e-300
        kept = weights >= 1e-9 * weights.sum()
        weights, means, spreads = (
            weights[kept] / weights[kept].sum(),
            means[kept],
            np.sqrt(variances[kept].clip(1e-12)),
        )
        mean = weights @ means
        spread, reach = (
            np.sqrt(weights @ (spreads**2 + (means - mean) ** 2)),
            np.sinh(np.linspace(-3.5, 3.5, 71)),
        )
        grid = np.sort(np.append(mean + spread * reach, reach / 200))
        scores = ndtri((ndtr((grid[:, None] - means) / spreads) @ weights).clip(1e-12, 1 - 1e-12))
        return cls(tuple(np.interp(SCORES, scores, grid).tolist()))

    @classmethod
    def of_sum(cls, parts: Iterable[Self]) -> Self:
        """Of independent parts."""
        total = np.zeros(len(SCORES))
        for n, part in enumerate(parts):
            if not n:
                total = np.array(part.quantiles)
                continue
            total = cls._weighted(
                np.add.outer(total, part.quantiles).ravel(), np.outer(WEIGHTS, WEIGHTS).ravel()
            )
        return cls(tuple(total.tolist()))

    def or_else(self, other: Self) -> Self:
        """One or the other, at even odds."""
        return type(self)(
            tuple(
                self._weighted(np.append(self.quantiles, other.quantiles), np.tile(WEIGHTS, 2) / 2).tolist()
            )
        )

    def shifted(self, by: float) -> Self:
        return type(self)(tuple(each + by for each in self.quantiles))

    @property
    def median(self) -> float:
        return self.quantiles[len(SCORES) // 2]

    @property
    def change(self) -> tuple[float, float, float]:
        """As shares: the median, then the ends of the 90% range."""
        median, lower, upper = np.expm1(self.at(np.array([0, -Z_90, Z_90]))).tolist()
        return median, lower, upper

    @property
    def width(self) -> float:
        """Of the 90% range."""
        return float(np.ptp(self.at(np.array([-Z_90, Z_90]))))

    def at(self, scores: Floats) -> Floats:
        return np.interp(scores, SCORES, self.quantiles)

    def score_above(self, value: float) -> float:
        """The normal score of the chance of a larger value."""
        return -float(np.interp(value, self.quantiles, SCORES))

    @staticmethod
    def _weighted(values: Floats, weights: Floats) -> Floats:
        order = np.argsort(values, kind="stable")
        return np.interp(ndtr(SCORES), weights[order].cumsum() - weights[order] / 2, values[order])
