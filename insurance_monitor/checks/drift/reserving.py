"""How open claims have been revised: the first sign of new reserving, before any settlement can confirm it."""

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.series import RatioSeries

DAYS_APART = (15, 30, 60, 90, 135, 180, 270, 365, 550, 730, 1100)  # a judgement: bands of like claims


def revision_series(history: RecentExperience) -> RatioSeries:
    """By calendar period, 1 + the mean log revision of open claims, against like claims."""
    valuations, grid = history.valuations, history.grid
    other = np.flatnonzero(
        valuations.open & ~valuations.first & (np.diff(valuations.incurred, prepend=0) != 0)
    )
    base, period = other - 1, valuations.period[other]
    positive = (valuations.incurred[base] > 0) & (valuations.incurred[other] > 0)
    base, other, period = base[positive], other[positive], period[positive]
    ratio: Floats = np.clip(np.log(valuations.incurred[other] / valuations.incurred[base]), -2.5, 2.5)
    band = np.searchsorted(DAYS_APART, np.abs(valuations.day[other] - valuations.day[base]))
    # Late-reported claims are estimated differently, and the first periods hold none of them.
    delay = history.claims.delay[valuations.claim[base]]
    band = band * (len(DAYS_APART) + 1) + np.searchsorted(DAYS_APART, delay)
    residual = ratio - divide(np.bincount(band, ratio), np.bincount(band))[band]
    freedom = len(residual) - int(np.count_nonzero(np.bincount(band)))
    counts = np.bincount(period, minlength=grid.size) * 1.0
    variance = divide(float(divide(np.square(residual).sum(), freedom, 1.0)), counts)
    return RatioSeries.of_means(
        np.bincount(period, residual, grid.size) * 1.0, counts, variance, grid.per_year
    )
