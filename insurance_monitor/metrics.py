"""How well predictions rank and match outcomes.

Throughout, ``actual`` is a row's total (claims or money), ``predicted`` is a rate per unit of exposure, and
``exposure`` is 1 a row unless given. Rows with equal predictions are treated alike, so order does not matter.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtri, xlogy

from insurance_monitor.arrays import Floats
from insurance_monitor.errors import InputError, TooLittleDataError

Z_90 = 1.6448536269514722  # derived: the normal quantile at the end of a 90% range
# Judgements: the Tweedie variance power for each measure. Severity's is near the gamma's 2, and allows nil claims.
POWERS = {"frequency": 1.0, "severity": 1.9, "cost": 1.5}


@dataclass(frozen=True)
class Estimate:
    """A figure with its standard error and a confidence interval."""

    value: float
    error: float
    lower: float
    upper: float

    @classmethod
    def normal(cls, value: float, error: float, level: float = 0.9) -> Self:
        margin = float(ndtri((1 + level) / 2) * error)
        return cls(float(value), float(error), float(value) - margin, float(value) + margin)


@dataclass(frozen=True)
class DevianceSplit:
    """``deviance = uncertainty − discrimination + miscalibration``, each per unit of exposure."""

    deviance: float
    uncertainty: float
    discrimination: float
    miscalibration: float


def gini(
    actual: ArrayLike, predicted: ArrayLike, exposure: ArrayLike | None = None, level: float = 0.9
) -> Estimate:
    """Twice the area between the diagonal and the ordered Lorenz curve (Frees, Meyers and Cummings, 2011).

    G = 2 Σ yᵢ Fᵢ / Σ yᵢ − 1, where Fᵢ is the share of exposure predicted below row i, with half of its ties.
    The standard error is the root sum of squares of each row's influence, through its outcome and its exposure.

    >>> gini([0, 0, 1, 3], [0.1, 0.2, 0.3, 0.4]).value
    0.625
    """
    outcome, rate, weight = _rows(actual, predicted, exposure)
    if outcome.sum() <= 0:
        raise TooLittleDataError(f"A Gini needs outcomes with a positive total, not {outcome.sum():g}.")
    outcome, weight = outcome / outcome.sum(), weight / weight.sum()
    tie = np.unique(rate, return_inverse=True)[1]
    rank = mid_ranks(np.bincount(tie, weight))[tie]
    outcomes_above = 1 - mid_ranks(np.bincount(tie, outcome))[tie]
    mean_rank = (outcome * rank).sum()
    influence = 2 * (outcome * (rank - mean_rank) + weight * (outcomes_above - mean_rank))
    return Estimate.normal(2 * mean_rank - 1, np.sqrt(np.square(influence).sum()), level)


def mid_ranks(shares: np.ndarray) -> Floats:
    """For ordered groups along the last axis: the share before each, plus half its own."""
    return np.cumsum(shares, axis=-1) - shares / 2


def quantile_edges(values: ArrayLike, bins: int = 10, weights: ArrayLike | None = None) -> Floats:
    """The lowest value of each bin after the first, for bins of near-equal weight.

    Equal values share a bin, so there may be fewer. Assign with ``np.searchsorted(edges, x, side="right")``.
    """
    distinct, tie = np.unique(np.asarray(values, dtype=np.float64), return_inverse=True)
    mass = np.bincount(tie, None if weights is None else np.asarray(weights, dtype=np.float64))
    if mass.sum() <= 0:
        return distinct[:0]
    bin_of = np.minimum(mid_ranks(mass / mass.sum()) * bins, bins - 1).astype(np.int64)
    return distinct[1:][np.diff(bin_of) > 0]


def lift_table(
    actual: ArrayLike, predicted: ArrayLike, exposure: ArrayLike | None = None, bins: int = 10
) -> pl.DataFrame:
    """``exposure``, ``actual`` and ``expected`` totals in each ``bin`` of prediction, 1 being the lowest.

    ``lift`` is the bin's actual rate over the book's (Goldburd, Khare and Tevet, 2016), or null with no claims.
    """
    outcome, rate, weight = _rows(actual, predicted, exposure)
    bin_of = np.searchsorted(quantile_edges(rate, bins, weight), rate, side="right")
    totals = {"exposure": weight, "actual": outcome, "expected": rate * weight}
    table = pl.DataFrame({name: np.bincount(bin_of, column) for name, column in totals.items()})
    lift = pl.col("actual") / pl.col("exposure") / (outcome.sum() / weight.sum())
    return table.with_row_index("bin", 1).with_columns(lift=pl.when(lift.is_finite()).then(lift))


def deviance(
    actual: ArrayLike, predicted: ArrayLike, exposure: ArrayLike | None = None, power: float = 1.0
) -> float:
    """Mean Tweedie deviance per unit of exposure: Poisson at power 1, gamma at 2.

    >>> round(deviance([0, 2], [1, 1]), 3)  # 2 ln 2
    1.386
    """
    return _mean_deviance(*_rows(actual, predicted, exposure), power)


def deviance_split(
    actual: ArrayLike, predicted: ArrayLike, exposure: ArrayLike | None = None, power: float = 1.0
) -> DevianceSplit:
    """The CORP decomposition (Dimitriadis, Gneiting and Jordan, 2021), by isotonic regression.

    Miscalibration is the deviance that the best order-preserving correction would save. Discrimination is
    what the corrected predictions save against one flat rate, whose deviance is the uncertainty.
    """
    from scipy.optimize import isotonic_regression

    outcome, rate, weight = _rows(actual, predicted, exposure)
    as_given = _mean_deviance(outcome, rate, weight, power)
    earned = weight > 0
    outcome, rate, weight = outcome[earned], rate[earned], weight[earned]
    tie = np.unique(rate, return_inverse=True)[1]
    mass = np.bincount(tie, weight)
    corrected = isotonic_regression(np.bincount(tie, outcome) / mass, weights=mass).x[tie]
    best = _mean_deviance(outcome, corrected, weight, power)
    flat = _mean_deviance(outcome, np.full_like(rate, outcome.sum() / weight.sum()), weight, power)
    return DevianceSplit(as_given, flat, flat - best, as_given - best)


def row_deviances(actual: Floats, predicted: Floats, exposure: Floats, power: float) -> Floats:
    """2 w ∫ (y − t) / tᵖ dt from μ to y, for the observed rate y and exposure w > 0 (Jørgensen, 1997)."""
    y, mu = actual / exposure, np.maximum(predicted, np.finfo(np.float64).tiny)
    if power == 1:
        return 2 * exposure * (xlogy(y, y) - xlogy(y, mu) - y + mu)
    if power == 2:
        return 2 * exposure * (np.log(mu / y) + y / mu - 1)
    a, b = 1 - power, 2 - power
    return 2 * exposure * (y**b / (a * b) - y * mu**a / a + mu**b / b)


def actual_to_expected(actual: Floats, predicted: Floats | float, exposure: Floats) -> float:
    """Σ actual / Σ (predicted × exposure), for a trial model. The book's own A/E is ``ActualExpected.level``."""
    return float(actual.sum() / (predicted * exposure).sum())


def _mean_deviance(outcome: Floats, rate: Floats, weight: Floats, power: float) -> float:
    if not 1 <= power <= 2:
        raise InputError(f"The Tweedie power must be from 1 to 2, not {power:g}.")
    if outcome.min() < 0 or rate.min() < 0 or (power == 2 and outcome.min() == 0):
        raise InputError(
            "A deviance needs outcomes and predictions of zero or more, and positive outcomes at power 2; "
            f"the least are {outcome.min():g} and {rate.min():g}. Floor recoveries at zero or leave them out."
        )
    earned = weight > 0
    return float(row_deviances(outcome[earned], rate[earned], weight[earned], power).sum() / weight.sum())


def _rows(
    actual: ArrayLike, predicted: ArrayLike, exposure: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    outcome, rate = np.asarray(actual, dtype=np.float64), np.asarray(predicted, dtype=np.float64)
    weight = np.ones_like(rate) if exposure is None else np.asarray(exposure, dtype=np.float64)
    for name, column in (("actual", outcome), ("predicted", rate), ("exposure", weight)):
        if column.ndim != 1 or column.shape != outcome.shape:
            raise InputError(f"'{name}' has shape {column.shape}: give flat columns of one length.")
        if bad := int((~np.isfinite(column)).sum()):
            raise InputError(f"'{name}' has {bad} missing or infinite values: leave those rows out.")
    if (weight < 0).any():
        raise InputError(f"Exposure must be zero or more, not {weight.min():g}.")
    if weight.sum() == 0:
        raise TooLittleDataError("There is no exposure to measure: give at least one row that has some.")
    return outcome, rate, weight
