"""Actual against expected by period, and the fit of a step to it at every possible onset.

The ratio in period a is  yₐ = before + step × [a ≥ onset] + season + noise + sampling error + shared errors,
fitted by generalised least squares (Aitken, 1935). The sizes of season and noise are unknown, so each fit is averaged over a
grid of them, weighted by restricted likelihood (Patterson and Thompson, 1971).
A short history thus gives wide, heavy-tailed errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from insurance_monitor.arrays import Floats, divide, from_each
from insurance_monitor.metrics import Estimate

# Cited: the Box-Cox powers that make Poisson (Anscombe, 1953) and gamma (Wilson and Hilferty, 1931) ratios normal.
COUNTS, AMOUNTS, SYMMETRIC = 2 / 3, 1 / 3, 1.0
# Judgements: the sizes of monthly noise, and of a smooth and a rough season, that fits are averaged over.
NOISES = np.array([0.004, 0.01, 0.02, 0.04, 0.08, 0.16, 0.4])
SEASONS = np.array([(0, 0), (0.03, 0.003), (0.1, 0.005), (0.03, 0.03), (0.1, 0.1), (0.4, 0.2)])
FALLS = 0.8  # derived: near 1 / √2, the power that scores a fall to no claims as the Poisson deviance does
UNKNOWN = 100.0  # derived: a variance so far above the others that it leaves a term free


@dataclass(frozen=True)
class RatioSeries:
    """One figure's history. A period with nothing expected is left out.

    Attributes:
        variance: Sampling variance of each period's ratio, relative to the overall ratio.
        shared: Errors common to several periods, each given as its standard effect on every period.
        low_variance_prior: The series compares parts of a book, so season and noise should mostly cancel.
        season: The A/E table's own index, which turns ``expected`` back into that table's.
    """

    actual: Floats
    expected: Floats
    variance: Floats
    per_year: int
    power: float = COUNTS
    shared: tuple[Floats, ...] = ()
    low_variance_prior: bool = False
    season: Floats | float = 1.0

    @property
    def ratio(self) -> Floats:
        return divide(self.actual, self.expected, 1.0)

    @property
    def scale(self) -> float:
        """The overall ratio, which errors are relative to."""
        overall = float(divide(self.actual[self.expected > 0].sum(), self.expected.sum()))
        return overall if overall > 0 and self.power != SYMMETRIC else 1.0

    def totals_from(self) -> tuple[Floats, Floats]:
        """Actual and expected, summed from each period to the end."""
        return from_each(self.actual * (self.expected > 0)), from_each(self.expected * self.season)

    def without(self, periods: int | slice) -> Self:
        expected = self.expected.copy()
        expected[periods] = 0
        return replace(self, expected=expected)

    def with_correlated_errors(self, *errors: Floats) -> Self:
        return replace(self, shared=(*self.shared, *errors))


@dataclass(frozen=True)
class Scan:
    """For each onset: the ratio ``before`` and ``after`` it, and signed normal scores.

    ``observed`` is the plain sum of actual over that of expected. ``step_z`` tests after against before,
    and ``level_z`` tests after against 1. Errors are relative.
    """

    before: Floats
    after: Floats
    observed: Floats
    step_error: Floats
    level_error: Floats
    step_z: Floats
    level_z: Floats
    noise: Floats
    power: float

    def level(self, onset: int) -> Estimate:
        """How far the ratio from ``onset`` is above 1."""
        return self._excess(self.observed[onset], self.level_error[onset])

    def change(self, onset: int) -> Estimate:
        """How far it is above the ratio before."""
        moved = divide(self.after[onset], self.before[onset], 1.0)
        return self._excess(float(moved), self.step_error[onset])

    def _excess(self, ratio: float, error: float) -> Estimate:
        if self.power == SYMMETRIC:
            return Estimate.normal(ratio - 1, error)
        on_log_scale = Estimate.normal(0, min(error, 3))
        lower, upper = ratio * np.exp([on_log_scale.lower, on_log_scale.upper]) - 1
        return Estimate(float(ratio - 1), float(error), float(lower), float(upper))


def scan(series: RatioSeries, breaks: Sequence[int] = ()) -> Scan:
    """Fit a step at every onset. The periods before each of ``breaks`` keep a level of their own."""
    scale, power = series.scale, series.power
    y, seasons, others, noises, log_prior = _candidates(series, breaks)
    after, step, after_variance, step_variance, log_likelihood = _fit_steps(y, seasons + others)
    log_weight = log_likelihood + log_prior[:, None]
    log_weight -= np.logaddexp.reduce(log_weight)
    weight = np.exp(log_weight)

    def box_cox(ratio: Floats | float) -> Floats:
        if power == SYMMETRIC:
            return np.asarray(ratio)
        # Amounts run low for want of claims, so a fall is no more surprising than the same fall in counts.
        exponent = np.where(np.less(ratio, 1), FALLS, power)
        return (np.maximum(ratio, 0) ** exponent - 1) / exponent

    def summarise(values: Floats, variance: Floats) -> tuple[Floats, Floats]:
        mean = (weight * values).sum(axis=0)
        return mean, np.sqrt((weight * (variance + (values - mean) ** 2)).sum(axis=0))

    step_z = (box_cox(1 + after) - box_cox(1 + after - step)) / np.sqrt(step_variance)
    level_z = (box_cox(1 + after) - box_cox(1 / scale)) / np.sqrt(after_variance)
    (level, level_error), (moved, step_error) = (
        summarise(after, after_variance),
        summarise(step, step_variance),
    )
    ratios = 1 + np.array([level - moved, level])
    relative = np.ones(len(y))
    if power != SYMMETRIC:
        ratios = np.maximum(ratios, 1e-3)
        relative = np.maximum(ratios[1], 0.2) ** (0.5 - 1.5 * power)  # counts grow surer as they rise
    scores = _average_score(step_z, log_weight), _average_score(level_z, log_weight)
    noise = (weight * noises[:, None]).sum(axis=0)
    before, after = ratios * scale
    observed = divide(*series.totals_from(), 1.0)
    return Scan(before, after, observed, step_error * relative, level_error * relative, *scores, noise, power)


def _regimes(series: RatioSeries, breaks: Sequence[int]) -> Floats:
    """The ratio between the breaks either side of each period, relative to the overall ratio."""
    regime = np.searchsorted(breaks, np.arange(len(series.actual)), side="right")
    if series.power == SYMMETRIC or not breaks:
        return np.ones(len(regime))
    actual = np.bincount(regime, series.actual * (series.expected > 0))
    return np.clip(divide(actual, np.bincount(regime, series.expected) * series.scale, 1.0), 0.2, 5)[regime]


def _candidates(series: RatioSeries, breaks: Sequence[int]) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The centred ratios; and each candidate's covariance from season and from the rest, noise and prior."""
    used, size = series.expected > 0, len(series.actual)
    y = np.where(used, series.ratio / series.scale, 1.0) - 1
    free = [np.sqrt(UNKNOWN) * (np.arange(size) < onset) for onset in breaks]
    shared = np.array([np.zeros(size), *series.shared, *free])
    known = np.diag(np.where(used, series.variance + 1e-8, 1e8)) + np.einsum("ki,kj->ij", shared, shared)
    seasons, noises, log_prior = _season_and_noise(size, series.per_year, series.low_variance_prior)
    # Season and noise multiply, so they swing wider after a rise. Else the next peak looks like a new step.
    level = _regimes(series, breaks)
    others = np.tile(known, (len(noises), 1, 1))
    others[:, np.arange(size), np.arange(size)] += np.outer(noises, np.maximum(level, 1)) ** 2
    return y, seasons * np.outer(level, level) if breaks else seasons, others, noises, log_prior


def _fit_steps(y: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Level after, step, their variances and the restricted log-likelihood, by covariance and onset."""
    precision = np.linalg.inv(covariances)
    log_determinant = 2 * np.log(np.einsum("hii->hi", np.linalg.cholesky(covariances))).sum(axis=1)
    weighted = np.einsum("hij,j->hi", precision, y)
    tails = from_each(precision)
    cross, signal = from_each(tails[:, :, 0]), from_each(weighted)
    own = np.einsum("hij,ij->hj", tails, np.tri(len(y)))
    total, mean = cross[:, :1], signal[:, :1] / cross[:, :1]
    information = np.maximum(own - cross**2 / total, 0) + 1 / UNKNOWN
    step = (signal - cross * mean) / information
    earlier = 1 - cross / total
    misfit = (weighted * y).sum(axis=1, keepdims=True) - total * mean**2 - information * step**2
    log_likelihood = -(log_determinant[:, None] + misfit + np.log(total * information)) / 2
    return mean + step * earlier, step, 1 / total + earlier**2 / information, 1 / information, log_likelihood


def _average_score(z: Floats, log_weight: Floats) -> Floats:
    """The normal score of the weighted mean tail probability."""
    sign = np.sign((np.exp(log_weight) * z).sum(axis=0))
    tail = np.logaddexp.reduce(log_weight + log_ndtr(-sign * z))
    return sign * np.maximum(-ndtri_exp(np.minimum(tail, -1e-9)), 0)


@cache
def _season_and_noise(size: int, per_year: int, low_variance: bool) -> tuple[Floats, Floats, Floats]:
    """Each candidate's seasonal covariance, noise and log prior. Seasons sum to nothing over a year."""
    lag = np.subtract.outer(np.arange(size), np.arange(size))
    wave = np.cos(2 * np.pi * lag / per_year) + (per_year > 2) * 0.1 * np.cos(4 * np.pi * lag / per_year)
    rough = (lag % per_year == 0) - 1 / per_year
    seasons = SEASONS if per_year > 1 else SEASONS[:1]
    season_prior = np.array(
        [0.8, 0.08, 0.04, 0.04, 0.03, 0.01] if low_variance else [0.2, 0.25, 0.3, 0.1, 0.1, 0.05]
    )
    noise_prior = -(np.log(NOISES / (0.006 if low_variance else 0.02)) ** 2) / 2
    covariances = [a**2 * wave + b**2 * rough for a, b in seasons for _ in NOISES]
    log_prior = np.add.outer(np.log(season_prior[: len(seasons)]), noise_prior).ravel()
    return np.array(covariances), np.tile(NOISES, len(seasons)), log_prior
