"""Mack's two tests of the chain ladder's assumptions (Mack 1994, CAS Forum, appendices G and H)."""

from dataclasses import dataclass
from math import comb, sqrt
from typing import Literal

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.findings import Status

# Cited for calendar years, which Mack tests at the 5% level. He tests correlation at 50%, so there it is a judgement.
Z_95 = 1.96
# Derived: below these the statistics have too few values to reach their thresholds.
LEAST_CALENDAR_VARIANCE, LEAST_CORRELATION_WEIGHT = 1.0, 6


@dataclass(frozen=True)
class AssumptionTest:
    check: Literal["calendar_effect", "factor_correlation"]
    status: Status
    statistic: float
    expected: float
    variance: float


def check_assumptions(triangle: Triangle, used: Flags) -> list[AssumptionTest]:
    """Both tests, on the link ratios that the factors used."""
    ratios = np.where(used, divide(triangle.values[:, 1:], triangle.values[:, :-1], np.nan), np.nan)
    return [_calendar_effect(triangle, ratios), _correlation(ratios)]


def _calendar_effect(triangle: Triangle, ratios: Floats) -> AssumptionTest:
    """Z = Σ min(high, low) over diagonals is small when whole diagonals are high or low together."""
    side = np.zeros(ratios.shape)
    for step, column in enumerate(ratios.T):
        if (known := ~np.isnan(column)).any():
            side[known, step] = np.sign(column[known] - np.median(column[known]))
    size = sum(ratios.shape)
    highs, lows = (np.bincount(triangle.diagonals[side == sign], minlength=size) for sign in (1, -1))
    mean = variance = 0.0
    for n in (highs + lows)[highs + lows > 1].tolist():
        middle = comb(n - 1, (n - 1) // 2) * n / 2**n
        expected = n / 2 - middle
        mean += expected
        variance += n * (n - 1) / 4 - middle * (n - 1) + expected - expected**2
    statistic = int(np.minimum(highs, lows).sum())
    status = _status(variance >= LEAST_CALENDAR_VARIANCE, mean - statistic, variance)
    return AssumptionTest("calendar_effect", status, statistic, mean, variance)


def _correlation(ratios: Floats) -> AssumptionTest:
    """Spearman's correlation of neighbouring columns, averaged with weights n − 1."""
    total, weight = 0.0, 0
    for earlier, later in zip(ratios.T, ratios.T[1:], strict=False):
        both = ~np.isnan(earlier + later)
        first, second = _centred_ranks(earlier[both]), _centred_ranks(later[both])
        if first.any() and second.any():
            total += (len(first) - 1) * float(first @ second) / sqrt((first @ first) * (second @ second))
            weight += len(first) - 1
    statistic, variance = total / max(weight, 1), 1 / max(weight, 1)
    status = _status(weight >= LEAST_CORRELATION_WEIGHT, abs(statistic), variance)
    return AssumptionTest("factor_correlation", status, statistic, 0.0, variance)


def _status(enough: bool, departure: float, variance: float) -> Status:
    return "too_little_data" if not enough else "warn" if departure > Z_95 * sqrt(variance) else "pass"


def _centred_ranks(values: Floats) -> Floats:
    """Twice the rank less its mean; ties share a rank."""
    return np.sign(values[:, None] - values).sum(axis=1)
