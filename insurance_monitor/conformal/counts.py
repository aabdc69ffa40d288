"""The distribution of a claim count: negative binomial around a corrected prediction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import betainc, betaincinv, nbdtrik

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.amounts import HAZARD, MAX_FITTED, REFERENCE_MISS
from insurance_monitor.conformal.regression import LogLinear, fit_log_linear, poisson
from insurance_monitor.conformal.samples import Risks, WeightedSample

MIN_SIZE, POISSON_SIZE = 0.05, 1e6  # numerical limits
TABLED_COUNTS = 64  # size cap
LOWER_SHARE = 0.4  # a judgement: counts are skewed, so the shortest interval misses less often below


@dataclass(frozen=True)
class CountModel:
    """Variance is mean + mean² / ``size``, with ``size`` by weighted moments (Cameron and Trivedi, 1998)."""

    mean: LogLinear
    size: float
    kind: Literal["count"] = "count"

    @classmethod
    def fit(cls, sample: WeightedSample) -> Self:
        rows = sample.at_most(MAX_FITTED)
        covariates = rows.risks.log_rate, rows.risks.log_exposure
        mean = fit_log_linear(covariates, HAZARD["cost"], rows.outcome, rows.weight, poisson)
        expected = mean(covariates)
        weight = rows.weight / (1 + expected) ** 2  # lest a few large fleets set the size for all
        excess = (weight * ((rows.outcome - expected) ** 2 - rows.outcome)).sum()
        size = (weight * expected**2).sum() / excess if excess > 0 else POISSON_SIZE
        return cls(mean, float(np.clip(size, MIN_SIZE, POISSON_SIZE)))

    def given(self, risks: Risks) -> "CountDistribution":
        return CountDistribution(self.mean((risks.log_rate, risks.log_exposure)), self.size)


@dataclass(frozen=True)
class CountDistribution:
    """One distribution a row."""

    mean: Floats
    size: float
    negative = 0.0

    @cached_property
    def p_nonzero(self) -> Floats:
        return -np.expm1(-self.size * np.log1p(self.mean / self.size))

    @cached_property
    def lower_share(self) -> Floats:
        """The share of the misses that falls below the interval: none where zero would take it all."""
        return np.where(1 - self.p_nonzero < LOWER_SHARE * REFERENCE_MISS, LOWER_SHARE, 0.0)

    def tails(self, outcome: Floats) -> tuple[Floats, Floats]:
        """P(N < outcome) and P(N > outcome)."""
        return 1 - self._above(outcome - 1), self._above(outcome)

    def upper(self, above: Floats) -> Floats:
        """The least count that is exceeded with at most this probability."""
        bound = np.empty(len(above))
        # Rows differ only in whether they have a lower tail, so there are few distinct probabilities.
        for probability in np.unique(above):
            rows = above == probability
            bound[rows] = self._quantile(self.mean[rows], float(probability))
        return bound

    def lower(self, below: Floats) -> Floats:
        return self.upper(1 - below) if below.any() else np.zeros(len(below))

    def _above(self, count: Floats) -> Floats:
        above = np.where(count < 0, 1.0, self.p_nonzero)
        some = np.flatnonzero(count > 0)
        above[some] = betainc(count[some] + 1, self.size, self.mean[some] / (self.size + self.mean[some]))
        return above

    def _quantile(self, mean: Floats, above: float) -> Floats:
        """Look up the means at which the bound steps up; solve only for rows beyond the table."""
        if not 0 < above < 1:
            return np.full(len(mean), 0.0 if above else np.inf)
        steps = betaincinv(np.arange(1, TABLED_COUNTS + 1), self.size, above)
        bound = np.searchsorted(steps, mean / (self.size + mean)).astype(np.float64)
        large = bound == TABLED_COUNTS
        bound[large] = np.ceil(nbdtrik(1 - above, self.size, self.size / (self.size + mean[large])))
        return bound
