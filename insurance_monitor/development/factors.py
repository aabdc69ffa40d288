"""Volume-weighted development factors and their variances (Mack 1993, ASTIN Bulletin 23(2))."""

from dataclasses import dataclass

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.errors import InputError


@dataclass(frozen=True)
class Factors:
    """One entry for each step from an age to the next.

    Attributes:
        used: The links behind the factors.
        before: The sum of their earlier cells.
        after: The sum of their later cells.
        values: ``after / before``, or 1 where ``before`` is zero.
        sigma2: Mack's σ²; NaN if no step has two links.
        variances: Of each factor as an estimate.
    """

    used: Flags
    before: Floats
    after: Floats
    values: Floats
    sigma2: Floats
    variances: Floats


def fit_factors(triangle: Triangle, window: int | None = None, excluded: Flags | None = None) -> Factors:
    """f = Σ C[i, k+1] / Σ C[i, k] over each age's latest ``window`` links, less the ``excluded``.

    Variance is taken as proportional to |C|, so that negative amounts are allowed.
    """
    if window is not None and window < 1:
        raise InputError(f"A window of {window} holds no link ratio. Give 1 or more.")
    used = triangle.links
    if window:
        used &= np.cumsum(used[::-1], axis=0)[::-1] <= window
    if excluded is not None:
        used &= ~excluded
    earlier, later = np.where(used, triangle.values[:, :-1], 0), np.where(used, triangle.values[:, 1:], 0)
    volume = np.abs(earlier).sum(axis=0)
    before, after = earlier.sum(axis=0), later.sum(axis=0)
    before[np.abs(before) <= 1e-12 * volume] = 0  # amounts that cancel, but for rounding
    values = divide(after, before, 1.0)
    sigma2 = _extend(_sigma2(earlier, later, values))
    return Factors(used, before, after, values, sigma2, sigma2 * divide(volume, before**2))


def _sigma2(earlier: Floats, later: Floats, factors: Floats) -> Floats:
    """σ² = Σ (C[i, k+1] − f C[i, k])² / |C[i, k]| / (n − 1)."""
    links = ((earlier != 0) | (later != 0)).sum(axis=0)
    # A move away from zero has no ratio but is still variation: it weighs as a cell of average size.
    weights = np.where(earlier != 0, np.abs(earlier), divide(np.abs(earlier).sum(axis=0), links))
    squares = divide((later - factors * earlier) ** 2, weights).sum(axis=0)
    return np.where((links > 1) & earlier.any(axis=0), squares / np.maximum(links - 1, 1), np.nan)


def _extend(sigma2: Floats) -> Floats:
    """Mack's rule where a step has under two links: min(σ⁴[k−1] / σ²[k−2], σ²[k−2], σ²[k−1])."""
    known = np.flatnonzero(~np.isnan(sigma2))
    if not known.size:
        return sigma2
    for step in np.flatnonzero(np.isnan(sigma2)):
        if step < max(known[0], 2):
            sigma2[step] = sigma2[known[0]]
        else:
            older, newer = sigma2[step - 2 : step]
            sigma2[step] = min(newer**2 / older, older, newer) if older else 0.0
    return sigma2
