"""The seasonal index: how claims run in each month of the year, against a model that has no season."""

import numpy as np

from insurance_monitor.arrays import Floats, divide

PASSES = 4  # derived: alternate scaling of a nearly balanced table has converged by then


def seasonal_index(claims: Floats, expected: Floats) -> Floats:
    """For each month, s in  claims ~ Poisson(expected × level × s[month of the year]).

    The level may change each year and at one month more, the one that fits best, so that a step is not taken
    for a season. Each harmonic of s is then multiplied by (1 − noise / power)₊ (James and Stein, 1961).

    >>> wave = 1 + 0.2 * np.cos(np.arange(48) * np.pi / 6)
    >>> seasonal_index(1e6 * wave * np.repeat([1, 1.5], [42, 6]), np.full(48, 1e6))[[0, 6]].round(2)
    array([1.2, 0.8])
    """
    month, used = np.arange(len(expected)), int((expected > 0).sum())
    if used < 24 or not claims.any():
        return np.ones(len(month))
    misfit, index, fitted = min(
        (_fit(claims, expected, onset) for onset in range(len(month))), key=lambda fit: fit[0]
    )
    dispersion = max(misfit / max(used - 13 - len(month) // 12, 1), 1.0)
    noise = dispersion * divide(index, np.bincount(month % 12, fitted) / np.maximum(index, 1e-9), 1.0).sum()
    harmonics = np.fft.rfft(index / index.mean() - 1)
    kept = np.maximum(1 - divide(noise, np.abs(harmonics) ** 2, 1.0), 0)
    return np.maximum(1 + np.fft.irfft(harmonics * kept, 12), 0.0)[month % 12]


def _fit(claims: Floats, expected: Floats, onset: int) -> tuple[float, Floats, Floats]:
    """Pearson's χ², the index and the fitted claims, with a change of level at ``onset``."""
    month = np.arange(len(expected))
    regime, index = month // 12 + (month >= onset), np.ones(12)
    for _ in range(PASSES):
        level = divide(np.bincount(regime, claims), np.bincount(regime, expected * index[month % 12]))[regime]
        index = divide(np.bincount(month % 12, claims), np.bincount(month % 12, expected * level), 1.0)
    fitted = expected * level * index[month % 12]
    return float(divide((claims - fitted) ** 2, fitted).sum()), index, fitted
