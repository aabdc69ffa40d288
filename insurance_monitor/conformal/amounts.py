"""The distribution of an amount around its prediction: a point mass at zero and a skewed remainder.

    P(Y ≠ 0) = 1 − exp(−hazard)            ∛Y = location × (1 + spread × Z)   where Y ≠ 0

This is a hurdle model (Cragg, 1971). Hazard, location and spread are log-linear in the predictions and the
exposure, and Z takes its shape from the data. The cube root (Wilson and Hilferty, 1931) gives gammas of any
skew nearly the same shape, and tames heavy tails. Amounts that many claims share are further point masses.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from insurance_monitor.arrays import Flags, Floats
from insurance_monitor.conformal.point_masses import MixedDistribution, PointMass, fit_point_masses
from insurance_monitor.conformal.regression import LogLinear, SlopePrior, cloglog, fit_log_linear
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import TINY, Risks, WeightedSample
from insurance_monitor.conformal.sizes import fit_size, fit_size_pooled

MAX_FITTED, KNOTS = 100_000, 81  # size caps
TAIL_REACH = 200.0  # a numerical limit, in log-odds
# Tails are shared out once, at the default level's miss rate, so that intervals nest from level to level.
REFERENCE_MISS = 0.1
MARGIN = 1e-9  # keeps an outcome that ties with a bound inside it after rounding

# On log frequency and log exposure. The slopes are those the model implies; their spreads are judgements.
HAZARD = {
    "cost": (SlopePrior(1.0, 0.25, 0.05), SlopePrior(1.0, 0.1)),
    "severity": (SlopePrior(0.0, 0.25), SlopePrior(0.0, 0.1)),
}


@dataclass(frozen=True)
class ErrorDistribution:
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

    def quantile(self, log_odds: Floats) -> Floats:
        return np.interp(log_odds, self.log_odds, self.z)

    @cached_property
    def shortest(self) -> tuple[Floats, Floats]:
        """Spreads, and for each the lower tail's share of the misses that gives the shortest interval."""
        spreads, shares = np.geomspace(0.01, 1, 25), np.linspace(0, 0.5, 11)  # a search grid
        lower_tail = shares * REFERENCE_MISS
        lower, upper = (
            np.maximum(1 + np.outer(spreads, self.quantile(logit(below))), 0) ** 3
            for below in (lower_tail, lower_tail + 1 - REFERENCE_MISS)
        )
        return spreads, shares[np.argmin(upper - lower, axis=1)]


@dataclass(frozen=True)
class AmountModel:
    """``hazard`` is None where no outcome was zero; ``signed`` says that some were negative."""

    hazard: LogLinear | None
    location: LogLinear
    spread: LogLinear
    shape: ErrorDistribution
    claims: float
    signed: bool
    masses: Annotated[tuple[PointMass, ...], Field(alias="heaps")] = ()  # the key in format 1
    kind: Literal["amount"] = "amount"

    @classmethod
    def fit(cls, sample: WeightedSample, target: Target, training: WeightedSample | None = None) -> Self:
        happened = sample.outcome != 0
        hazard = None
        if not happened.all():
            rows = sample.at_most(MAX_FITTED)
            covariates = rows.risks.log_frequency, rows.risks.log_exposure
            hazard = fit_log_linear(
                covariates, HAZARD[target], 1.0 * (rows.outcome != 0), rows.weight, cloglog
            )
        claims = sample.where(happened).at_most(MAX_FITTED)
        seen = float(claims.weight.sum())
        masses = fit_point_masses(_hurdle(hazard, claims.risks)[1], claims.outcome, claims.weight)
        claims = claims.where(~np.isin(claims.outcome, [mass.amount for mass in masses]))
        size, root = _hurdle(hazard, claims.risks)[1], np.cbrt(claims.outcome)
        pooled = None
        if training is not None and not masses:
            earlier = training.where(training.outcome != 0).at_most(MAX_FITTED)
            earlier_size = _hurdle(hazard, earlier.risks)[1]
            pooled = fit_size_pooled(size, root, claims.weight, earlier_size, earlier)
        location, spread = pooled or fit_size(size, root, claims.weight)
        shape = ErrorDistribution.fit((root / location(size) - 1) / spread(size), claims.weight)
        signed = bool((sample.outcome < 0).any())
        return cls(hazard, location, spread, shape, seen, signed, masses)

    def given(self, risks: Risks) -> "AmountDistribution":
        p_nonzero, size = _hurdle(self.hazard, risks)
        return AmountDistribution(self, p_nonzero, self.location(size), self.spread(size), size)

    def supports(self, risks: Risks, miss: float) -> Flags:
        """Whether enough claims were seen to place a bound this far into each row's tail."""
        reach = miss * (self.claims + 1) / (1 - 1e-6)  # rounding guard
        return np.full(len(risks), True) if reach >= 1 else _hurdle(self.hazard, risks)[0] <= reach


def _hurdle(hazard: LogLinear | None, risks: Risks) -> tuple[Floats, tuple[Floats, ...]]:
    """The probability of a non-zero outcome, and the covariates of its size."""
    log_point = risks.log_rate + risks.log_exposure
    log_frequency = np.zeros(len(risks)) if risks.frequency is None else risks.log_frequency
    if hazard is None:
        return np.ones(len(risks)), (log_point, risks.log_exposure, log_frequency)
    claims = hazard((risks.log_frequency, risks.log_exposure))
    p_nonzero = -np.expm1(-claims)
    log_claims = np.log(claims / p_nonzero)
    if risks.frequency is None:
        return p_nonzero, (log_point - np.log(p_nonzero), log_claims, log_frequency)
    return p_nonzero, (risks.log_rate - log_frequency + log_claims, log_claims, log_frequency)


@dataclass(frozen=True)
class AmountDistribution:
    """One distribution a row."""

    model: AmountModel
    p_nonzero: Floats
    location: Floats
    spread: Floats
    size: tuple[Floats, ...]

    @cached_property
    def lower_share(self) -> Floats:
        """The share of the misses that falls below the interval: none where zero would take it all.

        Nor is there any with point masses: a lower bound on one would lose all of it to the least change in price.
        """
        share = np.interp(self.spread, *self.model.shape.shortest)
        share[(1 - self.p_nonzero > share * REFERENCE_MISS) | bool(self.model.masses)] = 0
        return share

    @cached_property
    def negative(self) -> Floats | float:
        """P(Y < 0)."""
        return self.tails(np.zeros(len(self.p_nonzero)))[0] if self.model.signed else 0.0

    def tails(self, outcome: Floats) -> tuple[Floats, Floats]:
        """P(Y < outcome) and P(Y > outcome)."""
        log_odds = self._smooth_log_odds(outcome)
        below, above = expit(log_odds), expit(-log_odds)
        if self.model.masses:
            below, above = self._mixed.tails(outcome, above)
        below = self.p_nonzero * below + (1 - self.p_nonzero) * (outcome > 0)
        above = self.p_nonzero * above + (1 - self.p_nonzero) * (outcome < 0)
        if self.model.signed:
            return below, above
        return below * (outcome > 0), np.where(outcome < 0, 1.0, above)

    def upper(self, above: Floats) -> Floats:
        """The least amount that is exceeded with at most this probability."""
        bound = np.maximum(self._amount(-logit(np.minimum(above / self.p_nonzero, 1))), 0)
        return np.where(above < self.p_nonzero, bound * (1 + MARGIN) if self.model.claims else np.inf, 0)

    def lower(self, below: Floats) -> Floats:
        """The greatest amount that is undershot with at most this probability."""
        above_zero = below > np.maximum(1 - self.p_nonzero, TINY)
        if not self.model.signed and not above_zero.any():
            return np.zeros(len(below))
        bound = np.maximum(self._amount(logit(np.clip(1 - (1 - below) / self.p_nonzero, 0, 1))), 0)
        bound *= above_zero
        if self.model.signed:
            recovery = np.minimum(self._amount(logit(np.minimum(below / self.p_nonzero, 1))), 0)
            bound = np.where(below < self.negative, recovery, bound)
        return bound - MARGIN * np.abs(bound)

    def _amount(self, log_odds: Floats) -> Floats:
        if not self.model.masses:
            return self._smooth_amount(log_odds)
        return self._mixed.exceeded(expit(-log_odds), lambda above: self._smooth_amount(-logit(above)))

    @cached_property
    def _mixed(self) -> MixedDistribution:
        return MixedDistribution(
            self.model.masses, self.size, lambda amount: expit(-self._smooth_log_odds(amount))
        )

    def _smooth_log_odds(self, amount: Floats) -> Floats:
        z = (np.cbrt(amount) / self.location - 1) / self.spread
        return np.interp(z, self.model.shape.z, self.model.shape.log_odds)

    def _smooth_amount(self, log_odds: Floats) -> Floats:
        root = self.location * (1 + self.spread * self.model.shape.quantile(log_odds))
        return root * root * root
