"""The distribution of an amount around its prediction: an atom at zero and a skewed remainder.

    P(Y ≠ 0) = 1 − exp(−hazard)            ∛Y = location × (1 + spread × Z)   where Y ≠ 0

Hazard, location and spread are log-linear in the predictions and the exposure. Z takes its shape from the
data. The cube root (Wilson and Hilferty, 1931) gives gammas of any skew nearly the same shape, and tames
heavy tails enough for their moments to be fitted. Amounts that many claims share are further atoms.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import expit, logit

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.heaps import Heap, Heaped, fit_heaps
from insurance_monitor.conformal.regression import LogLinear, Prior, any_claim, fit_log_linear
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import TINY, Risks, Sample
from insurance_monitor.conformal.sizes import fit_size, fit_size_with_training

MAX_FITTED = 100_000
KNOTS = 81
TAIL_REACH = 200.0
# Tails are shared out once, at this miss rate, so that intervals nest from level to level.
REFERENCE_MISS = 0.1

# Priors on log frequency and log exposure.
HAZARD = {
    "cost": (Prior(1.0, 0.25, 0.05), Prior(1.0, 0.1)),
    "severity": (Prior(0.0, 0.25), Prior(0.0, 0.0)),
}


@dataclass(frozen=True)
class Shape:
    """The distribution of Z: straight lines between knots on the log-odds scale, with logistic tails."""

    z: tuple[float, ...]
    log_odds: tuple[float, ...]

    @classmethod
    def fit(cls, z: Floats, weight: Floats) -> Self:
        order = np.argsort(z, kind="stable")
        total = float(weight.sum())
        position = (np.cumsum(weight[order]) - weight[order] / 2 + 0.5) / (total + 1)
        log_odds = np.linspace(-1, 1, KNOTS) * np.log(max(total, 2))
        knots = np.interp(expit(log_odds), position, z[order]) if len(z) else log_odds
        tails = np.concatenate([[-TAIL_REACH], np.zeros(KNOTS), [TAIL_REACH]])
        return cls(*(tuple((np.pad(x, 1, mode="edge") + tails).tolist()) for x in (knots, log_odds)))

    def log_odds_below(self, z: Floats) -> Floats:
        return np.interp(z, self.z, self.log_odds)

    def quantile(self, log_odds: Floats) -> Floats:
        return np.interp(log_odds, self.log_odds, self.z)

    @cached_property
    def shortest(self) -> tuple[Floats, Floats]:
        """Spreads, and for each the lower tail's share of the misses that gives the shortest interval."""
        spreads, shares = np.geomspace(0.01, 1, 25), np.linspace(0, 0.5, 11)
        below = shares * REFERENCE_MISS
        lower, upper = (
            np.maximum(1 + np.outer(spreads, self.quantile(logit(chance))), 0) ** 3
            for chance in (below, below + 1 - REFERENCE_MISS)
        )
        return spreads, shares[np.argmin(upper - lower, axis=1)]


@dataclass(frozen=True)
class AmountModel:
    """``hazard`` is None where no outcome was zero; ``signed`` says that some were negative."""

    hazard: LogLinear | None
    location: LogLinear
    spread: LogLinear
    shape: Shape
    claims: float
    signed: bool
    heaps: tuple[Heap, ...] = ()
    kind: Literal["amount"] = "amount"

    @classmethod
    def fit(cls, sample: Sample, target: Target, training: Sample | None = None) -> Self:
        happened = sample.outcome != 0
        hazard = None
        if not happened.all():
            rows = sample.at_most(MAX_FITTED)
            covariates = rows.risks.log_frequency, rows.risks.log_exposure
            hazard = fit_log_linear(
                covariates, HAZARD[target], 1.0 * (rows.outcome != 0), rows.weight, any_claim
            )
        claims = sample.where(happened).at_most(MAX_FITTED)
        seen = float(claims.weight.sum())
        heaps = fit_heaps(_chance_and_size(hazard, claims.risks)[1], claims.outcome, claims.weight)
        claims = claims.where(~np.isin(claims.outcome, [heap.amount for heap in heaps]))
        size, root = _chance_and_size(hazard, claims.risks)[1], np.cbrt(claims.outcome)
        learnt = None
        if training is not None and not heaps:
            earlier = training.where(training.outcome != 0).at_most(MAX_FITTED)
            earlier_size = _chance_and_size(hazard, earlier.risks)[1]
            learnt = fit_size_with_training(size, root, claims.weight, earlier_size, earlier)
        location, spread = learnt or fit_size(size, root, claims.weight)
        shape = Shape.fit((root / location(size) - 1) / spread(size), claims.weight)
        signed = bool((sample.outcome < 0).any())
        return cls(hazard, location, spread, shape, seen, signed, heaps)

    def given(self, risks: Risks) -> "Amounts":
        chance, size = _chance_and_size(self.hazard, risks)
        return Amounts(self, chance, self.location(size), self.spread(size), size)


def _chance_and_size(hazard: LogLinear | None, risks: Risks) -> tuple[Floats, tuple[Floats, ...]]:
    """The chance of a non-zero outcome, and the covariates of its size."""
    log_point = risks.log_rate + risks.log_exposure
    log_frequency = np.zeros(len(risks)) if risks.frequency is None else risks.log_frequency
    if hazard is None:
        return np.ones(len(risks)), (log_point, risks.log_exposure, log_frequency)
    claims = hazard((risks.log_frequency, risks.log_exposure))
    chance = -np.expm1(-claims)
    log_claims = np.log(claims / chance)
    if risks.frequency is None:
        return chance, (log_point - np.log(chance), log_claims, log_frequency)
    return chance, (risks.log_rate - log_frequency + log_claims, log_claims, log_frequency)


@dataclass(frozen=True)
class Amounts:
    """One distribution a row."""

    model: AmountModel
    chance: Floats
    location: Floats
    spread: Floats
    size: tuple[Floats, ...]

    @cached_property
    def lower_share(self) -> Floats:
        """The share of the misses that falls below the interval: none where zero would take it all.

        Nor is there any with heaps: a lower bound on one would lose all of it to the least change in price.
        """
        share = np.interp(self.spread, *self.model.shape.shortest)
        share[(1 - self.chance > share * REFERENCE_MISS) | bool(self.model.heaps)] = 0
        return share

    @cached_property
    def negative(self) -> Floats | float:
        """P(Y < 0)."""
        return self.tails(np.zeros(len(self.chance)))[0] if self.model.signed else 0.0

    def tails(self, outcome: Floats) -> tuple[Floats, Floats]:
        """P(Y < outcome) and P(Y > outcome)."""
        log_odds = self._smooth_log_odds(outcome)
        below, above = expit(log_odds), expit(-log_odds)
        if self.model.heaps:
            below, above = self._heaped.tails(outcome, above)
        below = self.chance * below + (1 - self.chance) * (outcome > 0)
        above = self.chance * above + (1 - self.chance) * (outcome < 0)
        return below if self.model.signed else below * (outcome > 0), above

    def upper(self, above: Floats) -> Floats:
        """The least amount that is exceeded with at most this chance."""
        bound = np.maximum(self._amount(-logit(np.minimum(above / self.chance, 1))), 0)
        return np.where(above < self.chance, bound * (1 + 1e-9) if self.model.claims else np.inf, 0)

    def lower(self, below: Floats) -> Floats:
        """The greatest amount that is undershot with at most this chance."""
        above_zero = below > np.maximum(1 - self.chance, TINY)
        if not self.model.signed and not above_zero.any():
            return np.zeros(len(below))
        bound = np.maximum(self._amount(logit(np.clip(1 - (1 - below) / self.chance, 0, 1))), 0)
        bound *= above_zero
        if self.model.signed:
            recovery = np.minimum(self._amount(logit(np.minimum(below / self.chance, 1))), 0)
            bound = np.where(below < self.negative, recovery, bound)
        return bound - 1e-9 * np.abs(bound)

    def supports(self, miss: float) -> np.ndarray:
        """Whether enough claims were seen to place a bound this far into each row's tail."""
        return miss * (self.model.claims + 1) >= self.chance * (1 - 1e-6)

    def _amount(self, log_odds: Floats) -> Floats:
        if not self.model.heaps:
            return self._smooth_amount(log_odds)
        return self._heaped.exceeded(expit(-log_odds), lambda above: self._smooth_amount(-logit(above)))

    @cached_property
    def _heaped(self) -> Heaped:
        return Heaped.given(self.model.heaps, self.size, lambda amount: expit(-self._smooth_log_odds(amount)))

    def _smooth_log_odds(self, amount: Floats) -> Floats:
        return self.model.shape.log_odds_below((np.cbrt(amount) / self.location - 1) / self.spread)

    def _smooth_amount(self, log_odds: Floats) -> Floats:
        root = self.location * (1 + self.spread * self.model.shape.quantile(log_odds))
        return root * root * root
