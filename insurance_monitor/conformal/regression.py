"""Small log-linear fits that correct the pricing model only as far as the data insist.

The constants are judgements. test_corrections.py measures the need for priors, curvature and the clip.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from insurance_monitor.arrays import Floats

# The slope of the log-likelihood in the linear predictor, and its information.
Likelihood = Callable[[Floats, Floats], tuple[Floats, Floats]]
OUTCOME_CLIP = 5  # standard deviations, so that no one claim sets a slope
INTERCEPT_SD = 3.0  # vague: it only keeps a fit with no events finite
MAX_STEPS, TOLERANCE, LOG_LIMIT, MAX_HAZARD = 40, 1e-3, 60.0, 30  # numerical limits


class SlopePrior(NamedTuple):
    """A normal prior on a covariate's slope, and one around zero on its curvature if it may have any."""

    slope: float
    sd: float
    curve_sd: float = 0.0


@dataclass(frozen=True)
class CovariateEffect:
    """Outside the range it was fitted on, only ``prior_slope`` goes on."""

    low: float
    centre: float
    high: float
    prior_slope: float
    slope: float = 0.0
    curve: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        inside = values.clip(self.low, self.high) - self.centre
        return self.prior_slope * (values - self.centre) + inside * (self.slope + self.curve * inside)


@dataclass(frozen=True)
class LogLinear:
    intercept: float
    terms: tuple[CovariateEffect, ...]

    def __call__(self, covariates: Sequence[Floats]) -> Floats:
        total = self.intercept + sum(term(x) for term, x in zip(self.terms, covariates, strict=True))
        return np.exp(np.clip(total, -LOG_LIMIT, LOG_LIMIT))


def cloglog(happened: Floats, hazard: Floats) -> tuple[Floats, Floats]:
    """Bernoulli with probability 1 − exp(−hazard)."""
    hazard = np.minimum(hazard, MAX_HAZARD)
    probability = -np.expm1(-hazard)
    ratio = hazard / probability
    return ratio * (happened - probability), ratio * hazard * (1 - probability)


def poisson(count: Floats, mean: Floats) -> tuple[Floats, Floats]:
    return count - mean, mean


def quasi_gamma(variation: float) -> Likelihood:
    """A constant coefficient of variation, with large outcomes clipped (Huber, 1964)."""

    def likelihood(value: Floats, mean: Floats) -> tuple[Floats, Floats]:
        error = np.minimum(value / mean - 1, OUTCOME_CLIP * variation)
        return error / variation**2, np.ones(len(mean)) / variation**2

    return likelihood


def fit_log_linear(
    covariates: Sequence[Floats],
    priors: Sequence[SlopePrior],
    outcome: Floats,
    weight: Floats,
    likelihood: Likelihood,
) -> LogLinear:
    """The posterior mode by Fisher scoring (McCullagh and Nelder, 1989): Δβ = (XᵀWX + P)⁻¹ (Xᵀs − Pβ).

    P is the priors' precision. Sums use einsum, because BLAS's last digits vary with the number of threads.
    """
    if not len(outcome):
        return LogLinear(0.0, tuple(CovariateEffect(0.0, 0.0, 0.0, prior.slope) for prior in priors))
    terms = [
        CovariateEffect(float(x.min()), float(np.average(x, weights=weight)), float(x.max()), prior.slope)
        for x, prior in zip(covariates, priors, strict=True)
    ]
    offset = sum(term(x) for term, x in zip(terms, covariates, strict=True))
    inside = [x - term.centre for term, x in zip(terms, covariates, strict=True)]
    sd = np.array([INTERCEPT_SD, *(prior.sd for prior in priors), *(prior.curve_sd for prior in priors)])
    design = np.array([np.ones(len(outcome)), *inside, *(x * x for x in inside)])[sd > 0]
    precision = sd[sd > 0] ** -2.0

    total = float((weight * outcome).sum()) or 0.5  # half an event, where there was none
    start = float(np.log(total / (weight * np.exp(offset)).sum()))
    found = np.zeros(len(design))
    for _ in range(MAX_STEPS):
        linear = start + offset + np.einsum("k,kn->n", found, design)
        slope, information = likelihood(outcome, np.exp(linear.clip(-LOG_LIMIT, LOG_LIMIT)))
        curvature = np.einsum("jn,kn->jk", design * (weight * information), design) + np.diag(precision)
        step = np.linalg.solve(curvature, np.einsum("kn,n->k", design, weight * slope) - precision * found)
        largest = float(np.abs(step).max())
        found += step / max(1.0, 2 * largest)  # damped, lest it overshoot
        if largest < TOLERANCE:
            break
    every = np.zeros(len(sd))
    every[sd > 0] = found
    slopes, curves = every[1:].reshape(2, -1).tolist()
    fitted = (replace(term, slope=a, curve=b) for term, a, b in zip(terms, slopes, curves, strict=True))
    return LogLinear(start + float(found[0]), tuple(fitted))
