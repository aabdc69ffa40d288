"""How the location and spread of a non-zero amount's cube root follow the prediction."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.regression import LogLinear, SlopePrior, fit_log_linear, quasi_gamma
from insurance_monitor.conformal.samples import WeightedSample, group_codes

# On the logs of the expected non-zero amount, of the claims in it, and of the frequency. The slope of 1 / 3 is
# derived from the cube root. The other priors, and the coefficients of variation that weigh them, are judgements.
LOCATION = (SlopePrior(1 / 3, 0.08, 0.02), SlopePrior(0.05, 0.05), SlopePrior(0.0, 0.02))
SPREAD = (SlopePrior(0.0, 0.15, 0.1), SlopePrior(-0.3, 0.15), SlopePrior(0.0, 0.04))
ROOT_VARIATION, ERROR_VARIATION = 0.35, 0.8
CONTRADICTION = 3.0  # standard errors; a judgement
MAX_LEVELS, MAX_COLUMNS = 11, 100  # size caps


def fit_size(size: Sequence[Floats], root: Floats, weight: Floats) -> tuple[LogLinear, LogLinear]:
    """Location and spread, from the covariates ``size``."""
    location = fit_log_linear(size, LOCATION, np.abs(root), weight, quasi_gamma(ROOT_VARIATION))
    error = np.abs(root / location(size) - 1) + 1e-6  # never quite zero
    return location, fit_log_linear(size, SPREAD, error, weight, quasi_gamma(ERROR_VARIATION))


def fit_size_pooled(
    size: Sequence[Floats],
    root: Floats,
    weight: Floats,
    training_size: Sequence[Floats],
    training: WeightedSample,
) -> tuple[LogLinear, LogLinear] | None:
    """The same, pooled with the model's training claims. None if the newer claims contradict them.

    A boosted model has chased the noise in its training rows, so their outcomes follow its prediction too
    closely. The part of the prediction that is a smooth sum over the features is too stiff to have done
    that, so it takes the prediction's place, and each outcome keeps its ratio to it.
    benchmarks/intervals_gamma.py measures the gain.
    """
    if training.risks.features is None or not len(root) or not training.size:
        return None
    basis = [column for feature in training.risks.features for column in _basis(feature)][:MAX_COLUMNS]
    smooth = _projection(training_size[0], [training.risks.log_exposure, *basis])
    moved = np.cbrt(training.outcome * np.exp(smooth - training_size[0]))
    # Prices may have moved since, so only the slopes are borrowed.
    level = np.average(np.abs(root) / np.exp(size[0] / 3), weights=weight)
    moved *= level / np.average(np.abs(moved) / np.exp(smooth / 3), weights=training.weight)
    pooled = [np.append(*pair) for pair in zip((smooth, *training_size[1:]), size, strict=True)]
    location, spread = fit_size(pooled, np.append(moved, root), np.append(training.weight, weight))
    left = np.tanh((root / location(size) - 1) / spread(size) / 2)
    contradicted = any(_related(part, x, weight) for part in (left, np.abs(left)) for x in size)
    return None if contradicted else (location, spread)


def _related(first: Floats, second: Floats, weight: Floats) -> bool:
    products = (first - np.average(first, weights=weight)) * (second - np.average(second, weights=weight))
    return bool(
        np.ptp(second) and (weight * products).sum() ** 2 > CONTRADICTION**2 * (weight * products**2).sum()
    )


def _projection(values: Floats, columns: Sequence[Floats]) -> Floats:
    design = np.array([np.ones(len(values)), *columns])
    gram, moments = np.einsum("jn,kn->jk", design, design), np.einsum("jn,n->j", design, values)
    # Rounding hides the last digits, which LAPACK lets vary with the number of threads.
    return np.einsum("j,jn->n", np.linalg.lstsq(gram, moments, rcond=1e-10)[0].round(7), design)


def _basis(feature: pl.Series) -> list[Floats]:
    """A quadratic in a number's rank, or a flag for each common level."""
    if feature.dtype.is_numeric():
        rank = feature.rank().fill_null(len(feature) / 2).to_numpy() / len(feature) - 0.5
        return [rank, rank * rank]
    names, codes = group_codes(feature, MAX_LEVELS)
    return [1.0 * (codes == code) for code in range(1, len(names))]
