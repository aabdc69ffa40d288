"""Mack's two tests of the chain ladder's assumptions (Mack 1994, CAS Forum, appendices G and H)."""

from math import comb, sqrt

import numpy as np

from insurance_monitor.arrays import Flags, Floats
from insurance_monitor.development.factors import divide
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.findings import Finding

Z_95 = 1.96
# Below these the statistics have too few values to reach their thresholds.
LEAST_CALENDAR_VARIANCE = 1.0
LEAST_CORRELATION_WEIGHT = 6


def check_assumptions(triangle: Triangle, used: Flags) -> list[Finding]:
    """Both tests, at the 5% level, on the link ratios that the factors used."""
    ratios = np.where(used, divide(triangle.values[:, 1:], triangle.values[:, :-1], np.nan), np.nan)
    return [_calendar_effect(triangle, ratios), _correlation(ratios)]


def _calendar_effect(triangle: Triangle, ratios: Floats) -> Finding:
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
    figures = {"statistic": statistic, "expected": mean, "variance": variance}
    if variance < LEAST_CALENDAR_VARIANCE:
        message = "The triangle is too small to test for calendar-year effects."
        return Finding("development", "calendar_effect", "too_little_data", message)
    if statistic >= mean - Z_95 * sqrt(variance):
        message = "No calendar period stands out in the link ratios."
        return Finding("development", "calendar_effect", "pass", message, figures=figures)
    message = (
        "Link ratios are high or low together in some calendar periods, as after a change in case "
        "reserving, claims handling or inflation. The factors may mislead."
    )
    action = "Ask the claims team what changed, then exclude those diagonals or set a window."
    return Finding("development", "calendar_effect", "warn", message, action=action, figures=figures)


def _correlation(ratios: Floats) -> Finding:
    """Spearman's correlation of neighbouring columns, averaged with weights n − 1."""
    total, weight = 0.0, 0
    for earlier, later in zip(ratios.T, ratios.T[1:], strict=False):
        both = ~np.isnan(earlier + later)
        first, second = _centred_ranks(earlier[both]), _centred_ranks(later[both])
        if first.any() and second.any():
            total += (len(first) - 1) * float(first @ second) / sqrt((first @ first) * (second @ second))
            weight += len(first) - 1
    if weight < LEAST_CORRELATION_WEIGHT:
        message = "The triangle is too small to test whether successive link ratios are correlated."
        return Finding("development", "factor_correlation", "too_little_data", message)
    figures = {"statistic": total / weight, "variance": 1 / weight}
    if abs(total) <= Z_95 * sqrt(weight):
        message = "Successive link ratios show no clear correlation."
        return Finding("development", "factor_correlation", "pass", message, figures=figures)
    message = (
        f"Successive link ratios are correlated ({total / weight:+.2f}), which the chain ladder and its "
        "standard errors assume they are not."
    )
    action = "Compare the ultimates with the reserving team's."
    return Finding("development", "factor_correlation", "warn", message, action=action, figures=figures)


def _centred_ranks(values: Floats) -> Floats:
    """Twice the rank less its mean; ties share a rank."""
    return np.sign(values[:, None] - values).sum(axis=1)
