"""Each accident year's ultimate, from what is reported, a pattern and the model's expectation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats, divide, sum_by
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.pattern import Pattern

# A judgement: how far a year's true level is taken to stray from its neighbours' before its own claims are seen.
LEVEL_SPREAD = 0.1
FEWEST_CLAIMS, LEAST_SHARE = 100, 0.1  # judgements: below either, a year is blended with its expected claims
FEWEST_LINKS = 3  # derived: Mack's σ² needs three link ratios to have two degrees of freedom


@dataclass(frozen=True)
class Projection:
    """Arrays have one entry an accident year, except the monthly ``expected``.

    Attributes:
        shares: Of ultimate, already reported.
        credibility: The weight on a year's own claims; 1 is the chain ladder.
    """

    pattern: Pattern
    expected: Floats
    reported: Floats
    shares: Floats
    credibility: Floats
    ultimates: Floats
    errors: Floats

    def with_mack_errors(self, yearly: ChainLadder) -> Self:
        """Take Mack's relative error wherever the yearly triangle supports one."""
        if (yearly.factors.used.sum(axis=0) >= FEWEST_LINKS).sum() < 1:
            return self
        relative = divide(yearly.standard_errors, np.abs(yearly.ultimates), np.nan)
        supported = (self.credibility == 1) & np.isfinite(relative)
        return replace(self, errors=np.where(supported, relative * np.abs(self.ultimates), self.errors))

    def loaded_from(self, capped: "Projection") -> Self:
        """Base what is still to come on the capped ultimate, times all years' ratio of whole to capped."""
        load = divide(self.reported.sum(), (capped.ultimates * self.shares).sum(), 1.0)
        return replace(self, ultimates=self.reported + (1 - self.shares) * load * capped.ultimates)


def project(
    pattern: Pattern,
    reported: Floats,
    expected: Floats,
    now: float,
    claims: Floats,
    dispersion: float = 1.0,
    trend: float = 0.0,
) -> Projection:
    """U = R + (1 − p) (Z R / p + (1 − Z) prior), for a year with R reported and share p developed.

    Z is 1, the chain ladder, for a whole year with enough claims. Otherwise it is Bühlmann's (1967)
    n / (n + dispersion / spread²), and the prior is the model's expectation at the level of nearby years
    (the generalised Cape Cod of Gluck, 1997, each year away counting half).

    Args:
        now: The as-of date, in months from the first year's 1 January.
        claims: The number reported in each year.
        dispersion: E[X²] / E[X]² of one claim.
    """
    shares, base = pattern.by_year(expected, now, now), sum_by(12, expected)
    year = np.arange(len(reported))
    apart = year[:, None] - year
    nearness = 0.5 ** np.abs(apart)
    level = divide((nearness * (1 + trend) ** apart * reported).sum(1), (nearness * shares * base).sum(1))

    solid = (12 * (year + 1) <= now) & (claims >= FEWEST_CLAIMS) & (shares >= LEAST_SHARE)
    credibility = np.where(solid, 1.0, claims / (claims + dispersion / LEVEL_SPREAD**2))
    credibility = np.where((shares > 0) & (reported > 0), credibility, 0.0)
    whole = credibility * divide(reported, shares) + (1 - credibility) * np.maximum(level, 0) * base
    ultimates = reported + (1 - shares) * whole

    # Where Mack's error is not to be had: compound Poisson noise, an uncertain level, an uncertain pattern.
    left = np.abs(1 - shares)
    size = dispersion * abs(reported.sum()) / max(claims.sum(), 1)
    noise = size * left * whole * (1 + credibility * divide(credibility * left, shares))
    level_variance = ((1 - credibility) * LEVEL_SPREAD * left * whole) ** 2
    ages = now - (12 * year + np.minimum(12 * (year + 1), now)) / 2
    leverage = whole * (credibility + (1 - credibility) * shares)
    pattern_variance = (np.interp(ages, pattern.ages, pattern.errors) * leverage) ** 2
    errors = np.sqrt(noise + level_variance + pattern_variance)
    return Projection(pattern, expected, reported, shares, credibility, ultimates, errors)
