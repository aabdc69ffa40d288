"""Conformity scores, each of which turns a threshold on the score back into bounds.

An outcome lies within the bounds whenever its score is at most the threshold. Conformal coverage rests on
that alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.conformal.amounts import REFERENCE_MISS, AmountDistribution
from insurance_monitor.conformal.counts import CountDistribution
from insurance_monitor.conformal.ranks import NonconformityScores
from insurance_monitor.conformal.residuals import Residual
from insurance_monitor.conformal.samples import TINY, Risks, Side

Bounds = tuple[Floats, Floats]
LEAST_MISS = (
    1e-60  # a numerical limit: an outcome that the fit finds rarer lies outside every finite interval
)


@dataclass(frozen=True)
class PitScore:
    """Distributional conformal prediction (Chernozhukov, Wüthrich and Zhu, 2021).

    The score is minus the largest miss rate whose interval still holds the outcome. It comes from the
    probability integral transform, which on a point mass is spread evenly from P(Y < y) to P(Y ≤ y), so rows
    that must over-cover there earn no credit for the others.

    Of a miss rate t, the lower tail takes max(share × t, min(P(Y < 0), t / 2)). So a lower bound goes below
    zero only where recoveries would use up more than half of the misses.
    """

    distribution: AmountDistribution | CountDistribution

    def scores(self, outcome: Floats) -> dict[Side, NonconformityScores]:
        below, above = self.distribution.tails(outcome)
        mass = 1 - below - above
        mass[mass < TINY] = 0  # rounding guard
        row, share, negative = (
            np.arange(len(outcome)),
            self.distribution.lower_share,
            self.distribution.negative,
        )
        # The miss rates at which each bound starts to cut into the outcome, and at which it has passed it.
        from_above, from_below = np.array([above, above + mass]), np.array([below, below + mass])
        upper = _scores_at(row, from_above)
        from_above = np.maximum(from_above / (1 - share), from_above + np.minimum(negative, from_above))
        share = np.where(outcome < 0, 0.5, share)
        cut = below < share
        both = np.hstack([from_above, from_below[:, cut] / share[cut]])
        return {"two-sided": _scores_at(np.append(row, row[cut]), both), "upper": upper}

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        miss = np.clip(-threshold, 0, 1)
        if side == "upper":
            return np.full(len(miss), -np.inf), self.distribution.upper(miss)
        below = np.maximum(
            miss * self.distribution.lower_share, np.minimum(self.distribution.negative, miss / 2)
        )
        return self.distribution.lower(below), self.distribution.upper(miss - below)


def _scores_at(row: Ints, miss_rates: Floats) -> NonconformityScores:
    high, low = np.where(miss_rates[1] < LEAST_MISS, np.inf, -miss_rates)
    return NonconformityScores(row, low, high)


@dataclass(frozen=True)
class ResidualScore:
    """Split conformal prediction on a residual, over a predicted spread if there is one (Lei et al., 2018).

    On rows marked ``from_zero`` the lower bound never lifts off zero, so the misses go to the upper end.
    """

    residual: Residual
    risks: Risks
    spread: Floats | float = 1.0
    p_nonzero: Floats | float = 1.0

    @cached_property
    def from_zero(self) -> np.ndarray:
        return np.asarray(1 - self.p_nonzero > REFERENCE_MISS / 2)

    def scores(self, outcome: Floats) -> dict[Side, NonconformityScores]:
        row, signed = np.arange(len(outcome)), self.residual.of(outcome, self.risks) / self.spread
        size = np.where(self.from_zero & (outcome >= 0), np.maximum(signed, 0), np.abs(signed))
        return {
            "two-sided": NonconformityScores(row, size, size),
            "upper": NonconformityScores(row, signed, signed),
        }

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        # The margin keeps an outcome that ties with the threshold inside after rounding.
        reach = (threshold + 1e-10 * np.abs(threshold)) * self.spread
        upper = self.residual.outcome_at(reach, self.risks)
        if side == "upper":
            return np.full(len(upper), -np.inf), upper
        lower = self.residual.outcome_at(-reach, self.risks)
        return np.where(self.from_zero, np.minimum(lower, 0), lower), upper
