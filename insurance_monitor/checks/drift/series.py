"""One figure's history as a ratio of actual to expected, and how it is brought to a scale with normal errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.metrics import Estimate

# Cited: the Box-Cox powers that make Poisson (Anscombe, 1953) and gamma (Wilson and Hilferty, 1931) ratios normal.
COUNTS, AMOUNTS, SYMMETRIC = 2 / 3, 1 / 3, 1.0
LARGEST_VARIANCE = 1 / 8  # derived: with eight claims' worth, those powers leave a bias under a thousandth


@dataclass(frozen=True)
class RatioSeries:
    """A period with nothing expected is left out.

    Attributes:
        variance: Of each period's ratio, relative to its square. For counts it is that at a ratio of 1.
        shared: Errors common to several periods, each given as its standard effect on every period.
        season: The A/E table's own index, which turns ``expected`` back into that table's.
        share: For a part of a book that is held to its share of the whole, that share.
        showing: How much of a change each period would show, if case estimates carried half of it.
        load: What the long-run cost of events multiplies the ratio by.
    """

    actual: Floats
    expected: Floats
    variance: Floats
    per_year: int
    power: float = COUNTS
    shared: tuple[Floats, ...] = ()
    season: Floats | float = 1.0
    share: Floats | float = 0.0
    showing: Floats | None = None
    load: float = 1.0

    @cached_property
    def pooling(self) -> Floats:
        """Weights shaped (pools, periods). Thin periods are pooled, from the latest back, until each is near normal."""
        if self._is_majority:
            return self._rest.pooling
        precision, pools = divide(self.expected > 0, self.variance + 1e-8), [np.zeros(len(self.actual))]
        for period in np.flatnonzero(precision)[::-1]:
            if pools[-1].sum() >= 1 / LARGEST_VARIANCE:
                pools.append(np.zeros(len(precision)))
            pools[-1][period] = precision[period]
        full = np.array([each for each in pools if each.sum() >= 1 / LARGEST_VARIANCE]).reshape(
            -1, len(precision)
        )
        return full / full.sum(axis=1, keepdims=True)

    def around(self, path: Floats) -> tuple[Floats, Floats]:
        """Each pool's log ratio and its variance, as one step of iteratively reweighted least squares from a path.

        For a part of the book, that is the ratio of its level to the rest's.
        """
        if self._is_majority:
            logs, variance = self._rest.around(-path)
            return -logs, variance
        ratio, pooling = divide(self.actual, self.expected), self.pooling
        if self.power == SYMMETRIC:
            return pooling @ ratio - 1, pooling**2 @ self.variance
        level = np.exp(path) / self.load
        fitted = level / (1 - self.share + self.share * level)
        rest = 1 - self.share * fitted
        variance = self.variance * (divide(rest, (1 - self.share) * fitted) if self.power == COUNTS else 1)
        variance, ratio, rest = pooling**2 @ variance, pooling @ (ratio / fitted), pooling @ rest
        residual = (ratio.clip(0) ** self.power - 1) / self.power
        residual += (1 - self.power) * np.minimum(variance, 1) / 2
        return pooling @ path + residual / rest, variance / rest**2

    @cached_property
    def _is_majority(self) -> bool:
        """Then it is the rest whose few claims skew the ratio."""
        return bool(
            self.expected.sum() > 0.51 * divide(self.expected, self.share, np.inf)[self.expected > 0].sum()
        )

    @cached_property
    def _rest(self) -> Self:
        totals, odds = divide(self.expected, self.share), divide(self.share, 1 - self.share)
        return replace(
            self,
            actual=totals - self.actual,
            expected=totals - self.expected,
            variance=self.variance * odds**2,
            share=np.where(totals > 0, 1 - self.share, 0.0),
        )

    def totals(self, first: int) -> tuple[float, float]:
        """Actual and expected from a period on."""
        return float((self.actual * (self.expected > 0))[first:].sum()), float(
            (self.expected * self.season)[first:].sum()
        )

    def level(self, first: int) -> Estimate:
        """How far their ratio is above 1, with the error from sampling and development."""
        actual, expected = self.totals(first)
        ratio, weights = (
            float(divide(actual, expected, 1.0)),
            divide((self.expected * self.season)[first:], expected),
        )
        sampling = weights**2 @ self.variance[first:] / (max(ratio, 0.2) if self.power == COUNTS else 1)
        error = float(np.sqrt(sampling + sum((weights @ each[first:]) ** 2 for each in self.shared)))
        if self.power == SYMMETRIC:
            return Estimate.normal(ratio - 1, error)
        on_log_scale = Estimate.normal(0, min(error, 3))
        lower, upper = ratio * np.exp([on_log_scale.lower, on_log_scale.upper]) - 1
        return Estimate(ratio - 1, error, float(lower), float(upper))

    def with_correlated_errors(self, *errors: Floats) -> Self:
        return replace(self, shared=(*self.shared, *errors))
