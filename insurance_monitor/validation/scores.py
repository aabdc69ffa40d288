"""Scores of one fold, and how two ways of validating differ over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from insurance_monitor.arrays import Floats
from insurance_monitor.metrics import actual_to_expected, deviance, gini

CONFIDENCE = 0.95  # the usual convention


@dataclass(frozen=True)
class Scores:
    deviance: float
    gini: float
    actual_to_expected: float

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, exposure: Floats, power: float) -> Self:
        """Deviance is not defined below zero, so it alone floors net recoveries."""
        return cls(
            deviance(np.maximum(actual, 0), predicted, exposure, power),
            gini(actual, predicted, exposure).value,
            actual_to_expected(actual, predicted, exposure),
        )


@dataclass(frozen=True)
class Spread:
    """``deviation`` is the standard deviation between folds, and None for one fold."""

    mean: float
    median: float
    deviation: float | None

    @classmethod
    def of(cls, values: Sequence[float] | Floats) -> Self:
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), float(np.median(values)), deviation)


@dataclass(frozen=True)
class Comparison:
    """``gap`` is shuffled less walk-forward on the same test rows, and ``noise`` its 95% margin."""

    walk_forward: Spread
    shuffled: Spread
    gap: float
    noise: float | None
    beyond_noise: bool

    @classmethod
    def of(
        cls,
        walk_forward: Sequence[float],
        shuffled: Sequence[float],
        test_to_train: float,
        shared_error: float = 0,
    ) -> Self:
        """A paired t-test over k folds, with any standard error that they share and their spread cannot show.

        The folds overlap in training, so the variance of the mean gap is s² (1/k + test size / training size),
        after Nadeau and Bengio (2003).
        """
        gaps, folds = Spread.of(np.subtract(shuffled, walk_forward)), len(shuffled)
        noise, quantile = None, (1 + CONFIDENCE) / 2
        if gaps.deviation is not None:
            error = gaps.deviation * np.sqrt(1 / folds + test_to_train)
            noise = float(np.hypot(stdtrit(folds - 1, quantile) * error, ndtri(quantile) * shared_error))
        beyond = noise is not None and abs(gaps.mean) > noise
        return cls(Spread.of(walk_forward), Spread.of(shuffled), gaps.mean, noise, beyond)
