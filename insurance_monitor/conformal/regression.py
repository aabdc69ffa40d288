"""Small log-linear fits that correct the pricing model only as far as the data insist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from insurance_monitor.arrays import Floats

# The slope of the log-likelihood in the linear predictor, and its information.
Likelihood = Callable[[Floats, Floats], tuple[Floats, Floats]]
MAX_STEPS = 40
LOG_LIMIT = 60.0


@dataclass(frozen=True)
class Prior:
    """What a covariate's slope and curvature are taken to be until the data say otherwise."""

    slope: float = 0.0
    slope_sd: float = 0.25
    curve_sd: float = 0.0


@dataclass(frozen=True)
class Term:
    """A correction that is flat outside the range it was fitted on, where only ``prior_slope`` goes on."""

    low: float
    centre: float
    high: float
    prior_slope: float
    slope: float
    curve: float

    def __call__(self, values: Floats) -> Floats:
        inside = values.clip(self.low, self.high) - self.centre
        return self.prior_slope * (values - self.centre) + inside * (self.slope + self.curve * inside)


@dataclass(frozen=True)
class LogLinear:
    intercept: float
    terms: tuple[Term, ...]

    def __call__(self, covariates: Sequence[Floats]) -> Floats:
        total = self.intercept + sum(term(x) for term, x in zip(self.terms, covariates, strict=True))
        return np.exp(np.clip(total, -LOG_LIMIT, LOG_LIMIT))


def any_claim(happened: Floats, hazard: Floats) -> tuple[Floats, Floats]:
    """Bernoulli with chance 1 − exp(−hazard)."""
    hazard = np.minimum(hazard, 30)
    chance = -np.expm1(-hazard)
    ratio = hazard / chance
    return ratio * (happened - chance), ratio * hazard * (1 - chance)


def negative_binomial(size: float) -> Likelihood:
    def likelihood(count: Floats, mean: Floats) -> tuple[Floats, Floats]:
        damping = size / (size + mean)
        return (count - mean) * damping, mean * damping

    return likelihood


def constant_variation(variation: float | Floats) -> Likelihood:
    """Quasi-gamma. Outcomes past five standard deviations count as five, so no one claim sets a slope."""

    def likelihood(value: Floats, mean: Floats) -> tuple[Floats, Floats]:
        return np.minimum(value / mean - 1, 5 * variation) / variation**2, np.ones(len(mean)) / variation**2

    return likelihood


def fit_log_linear(
    covariates: Sequence[Floats],
    priors: Sequence[Prior],
    outcome: Floats,
    weight: Floats,
    likelihood: Likelihood,
) -> LogLinear:
    """The posterior mode under normal priors, by Fisher scoring.

    Sums go through einsum because BLAS gives different last digits on different numbers of threads.
    """
    if not len(outcome):
        return LogLinear(0.0, tuple(Term(0.0, 0.0, 0.0, prior.slope, 0.0, 0.0) for prior in priors))
    terms = [_unfitted(x, prior, weight) for x, prior in zip(covariates, priors, strict=True)]
    offset = sum(term(x) for term, x in zip(terms, covariates, strict=True))
    inside = [x.clip(term.low, term.high) - term.centre for term, x in zip(terms, covariates, strict=True)]
    sd = np.array([3.0] + [prior.slope_sd for prior in priors] + [prior.curve_sd for prior in priors])
    free = np.flatnonzero(sd)
    columns = [np.ones(len(outcome)), *inside, *(x * x for x in inside)]
    design, precision = np.array([columns[at] for at in free]), sd[free] ** -2.0

    total = float((weight * outcome).sum()) or 0.5
    start = float(np.log(total / (weight * np.exp(offset)).sum()))
    found = np.zeros(len(free))
    for _ in range(MAX_STEPS):
        linear = start + offset + np.einsum("k,kn->n", found, design)
        slope, information = likelihood(outcome, np.exp(linear.clip(-LOG_LIMIT, LOG_LIMIT)))
        curvature = np.einsum("jn,kn->jk", design * (weight * information), design) + np.diag(precision)
        step = np.linalg.solve(curvature, np.einsum("kn,n->k", design, weight * slope) - precision * found)
        largest = float(np.abs(step).max())
        found += step / max(1.0, 2 * largest)
        if largest < 1e-3:
            break

    fitted = np.zeros(len(sd))
    fitted[free] = found
    slopes, curves = fitted[1:].reshape(2, -1).tolist()
    return LogLinear(
        start + float(fitted[0]),
        tuple(
            Term(term.low, term.centre, term.high, term.prior_slope, slope, curve)
            for term, slope, curve in zip(terms, slopes, curves, strict=True)
        ),
    )


def _unfitted(values: Floats, prior: Prior, weight: Floats) -> Term:
    centre = float(np.average(values, weights=weight))
    reach = 4 * float(np.sqrt(np.average((values - centre) ** 2, weights=weight)))
    low, high = max(float(values.min()), centre - reach), min(float(values.max()), centre + reach)
    return Term(low, centre, high, prior.slope, 0.0, 0.0)
