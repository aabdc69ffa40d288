"""Growth in the size and number of claims that the model does not predict."""

from dataclasses import dataclass

import numpy as np

from insurance_monitor.arrays import Floats, divide, sum_by
from insurance_monitor.development.projection import Projection

YEARS_FITTED, LARGEST_RATE = 7, 0.25  # judgements
FEWEST_YEARS = 3  # derived: a line needs a third point to have an error


@dataclass(frozen=True)
class Trend:
    """Yearly rates: the one applied and, if it was estimated, the fit before shrinking."""

    rate: float = 0.0
    source: str = "too few years"
    fitted: float | None = None
    standard_error: float | None = None


def frequency_trend(counts: Projection, whole_years: int) -> Trend:
    ratio = divide(counts.own, sum_by(12, counts.expected))
    return _fit(ratio, divide(1, counts.own) + divide(counts.own_errors, counts.own) ** 2, whole_years)


def severity_trend(
    amounts: Projection, counts: Projection, whole_years: int, dispersion: float, per_claim: bool
) -> Trend:
    """Of severity if ``per_claim``, and of cost for a model that predicts nothing else."""
    ratio = divide(amounts.own, sum_by(12, amounts.expected)) * (counts.reported > 0)
    if per_claim:
        ratio = divide(ratio, divide(counts.own, sum_by(12, counts.expected)))
    sampling = divide(max(dispersion - per_claim, 0.01), counts.own)
    return _fit(ratio, sampling + divide(amounts.own_errors, amounts.own) ** 2, whole_years)


def _fit(ratio: Floats, variances: Floats, whole_years: int) -> Trend:
    """The weighted slope b of log(actual / predicted) over recent years, shrunk by (1 − 2 se² / b²)₊.

    Scatter beyond sampling noise adds to se, so one odd year or a step is not read as a lasting trend.
    """
    years = np.flatnonzero((ratio > 0)[:whole_years])[-YEARS_FITTED:]
    if len(years) < FEWEST_YEARS:
        return Trend()
    weights = 1 / variances[years]
    time, level = (each - np.average(each, weights=weights) for each in (years, np.log(ratio[years])))
    information = (weights * time**2).sum()
    slope = (weights * time * level).sum() / information
    scatter = (weights * (level - slope * time) ** 2).sum() / (len(years) - 2)
    variance = max(scatter, 1.0) / information
    shrunk = slope * (1 - 2 * variance / slope**2) if slope**2 > 2 * variance else 0.0
    rate = float(np.clip(np.expm1(shrunk), -LARGEST_RATE, LARGEST_RATE))
    return Trend(rate, "estimated", float(np.expm1(slope)), float(np.sqrt(variance)))
