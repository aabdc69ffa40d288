"""Each accident year's ultimate, from what is reported, a pattern and the model's expectation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide, sum_by
from insurance_monitor.development.aggregation import Movements
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.pattern import Pattern
from insurance_monitor.periods import months_until

# A judgement: how far a year's true level is taken to stray from its neighbours' before its own claims are seen.
LEVEL_SPREAD = 0.1
FEWEST_CLAIMS, LEAST_SHARE = 100, 0.1  # judgements: below either, a year cannot stand on its own claims
# A judgement: a restatement's standard error, as a share of the correction that it makes.
RESTATEMENT_ERROR = 0.15
FEWEST_LINKS = 3  # derived: Mack's σ² needs three link ratios to have two degrees of freedom


@dataclass(frozen=True)
class Projection:
    """Arrays have one entry an accident year, except the monthly ``expected`` and ``emerged``.

    Attributes:
        shares: Of ultimate, already reported. ``emerged`` is the same by month.
        credibility: The weight on a year's own claims; 1 is the chain ladder.
        prior: What the rest of the weight goes to.
        own: The ultimates with no weight on the model's expectation, which alone may be evidence about it.
    """

    pattern: Pattern
    expected: Floats
    emerged: Floats
    reported: Floats
    shares: Floats
    credibility: Floats
    prior: Floats
    ultimates: Floats
    errors: Floats
    own: Floats
    own_errors: Floats

    def as_evidence(self) -> Self:
        return replace(self, ultimates=self.own, errors=self.own_errors)

    def with_mack_errors(self, yearly: ChainLadder) -> Self:
        """Mack's relative error, where the yearly triangle supports one, also holds what moves whole years."""
        if (yearly.factors.used.sum(axis=0) >= FEWEST_LINKS).sum() < 1:
            return self
        relative = np.nan_to_num(divide(yearly.standard_errors, np.abs(yearly.ultimates)))
        relative[-1] *= yearly.triangle.ages[0] == 12  # the triangle takes a part year to its end
        leverage = self.credibility + (1 - self.credibility) * self.shares.clip(0, 1)
        return replace(
            self,
            errors=np.maximum(self.errors, relative * leverage * np.abs(self.ultimates)),
            own_errors=np.maximum(self.own_errors, relative * np.abs(self.own)),
        )

    def plus(self, reported: Floats | float, to_come: Floats | float, errors: Floats) -> Self:
        """With a further layer of claims, or a further source of error."""
        least = least_ultimate(self.reported + reported)
        return replace(
            self,
            reported=self.reported + reported,
            ultimates=np.maximum(self.ultimates + reported + to_come, least),
            own=np.maximum(self.own + reported + to_come, least),
            errors=np.hypot(self.errors, errors),
            own_errors=np.hypot(self.own_errors, errors),
        )


def least_ultimate(reported: Floats) -> Floats:
    """A pattern that runs off downwards releases reserves, and a year cannot release more than it holds."""
    return np.where(reported < 0, -np.inf, 0.0)


def project(
    pattern: Pattern,
    movements: Movements,
    expected: Floats,
    claims: Floats,
    dispersion: float = 1.0,
    trend: float = 0.0,
    *,
    blended: bool = False,
) -> Projection:
    """U = R + (1 − p) (Z R / p + (1 − Z) prior), for a year with R reported and share p developed.

    Z is Bühlmann's (1967) spread² / (spread² + dispersion / n + pattern error²). With Z = p this would be
    Benktander's (1976) blend of the chain ladder and Bornhuetter-Ferguson. The prior is ``expected`` at the
    level of the other years, each year away counting half (the generalised Cape Cod of Gluck, 1997).

    Args:
        claims: The number reported in each year.
        dispersion: E[X²] / E[X]² of one claim.
        blended: Without it Z is 1, the chain ladder, for a whole year with enough claims that was not restated.
    """
    now = months_until(movements.valuations[-1], movements.valuations[0].year)
    emerged = pattern.by_month(len(expected), now, now - movements.stale)[0]
    emerged, reported, base = emerged * movements.effect, movements.by_year, sum_by(12, expected)
    shares = divide(sum_by(12, expected * emerged), base, 1.0)
    shares[sum_by(12, emerged != 1) == 0] = 1  # exactly, whatever the rounding
    year = np.arange(len(reported))
    apart = year[:, None] - year
    nearness = np.where(apart == 0, 1e-6, 0.5 ** np.abs(apart))  # a lone year has only itself
    level = divide((nearness * (1 + trend) ** apart * reported).sum(1), (nearness * shares * base).sum(1))
    prior = np.maximum(level, 0) * base

    ages = now - movements.stale - (12 * year + np.minimum(12 * (year + 1), now)) / 2
    restated = divide(sum_by(12, expected * emerged), sum_by(12, expected * emerged / movements.effect), 1.0)
    pattern_errors = np.hypot(
        np.interp(ages, pattern.ages, pattern.errors), RESTATEMENT_ERROR * np.log(restated.clip(1e-3))
    )
    level_errors = divide(
        (nearness * shares * base * pattern_errors).sum(1), (nearness * shares * base).sum(1)
    )
    solid: Flags = (12 * (year + 1) <= now) & (claims >= FEWEST_CLAIMS) & (shares >= LEAST_SHARE)
    # The error that a year's pattern shares with the others' is in its prior too.
    noise = divide(dispersion, claims, np.inf) + (pattern_errors**2 - level_errors**2).clip(0)
    credibility = np.where(
        solid & (restated == 1) & (not blended), 1.0, LEVEL_SPREAD**2 / (LEVEL_SPREAD**2 + noise)
    )
    credibility = np.where((shares > 0) & (reported > 0), credibility, 0.0)
    left, size = np.abs(1 - shares), dispersion * abs(reported.sum()) / max(claims.sum(), 1)

    def at(weight: Floats) -> tuple[Floats, Floats]:
        """Errors are from compound Poisson noise, an uncertain level and an uncertain pattern."""
        whole = weight * divide(reported, shares) + (1 - weight) * prior
        noise = size * left * whole * (1 + weight * divide(weight * left, shares))
        level_variance = ((1 - weight) * LEVEL_SPREAD * left * whole) ** 2
        leverage = weight + (1 - weight) * shares
        pattern_variance = (whole * (pattern_errors * leverage + level_errors * (1 - weight) * left)) ** 2
        ultimates = np.maximum(reported + (1 - shares) * whole, least_ultimate(reported))
        return ultimates, np.sqrt(noise + level_variance + pattern_variance)

    estimates = *at(credibility), *at(np.sign(credibility))
    return Projection(pattern, expected, emerged, reported, shares, credibility, prior, *estimates)
