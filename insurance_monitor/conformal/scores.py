"""Conformity scores, each of which turns a threshold on the score back into bounds.

An outcome lies within the bounds whenever its score is at most the threshold. Conformal coverage rests on
that alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.amounts import REFERENCE_MISS, AmountDistribution
from insurance_monitor.conformal.counts import CountDistribution
from insurance_monitor.conformal.residuals import Residual
from insurance_monitor.conformal.samples import Risks, Side, evenly_spread

Bounds = tuple[Floats, Floats]


@dataclass(frozen=True)
class PitScore:
    """Distributional conformal prediction (Chernozhukov, Wüthrich and Zhu, 2021).

    The score is minus the largest miss rate whose interval still holds the outcome. It comes from the
    randomised probability integral transform, PIT = P(Y < y) + U × P(Y = y) (Brockwell, 2007), so rows
    that must over-cover on a point mass earn no credit for the others.

    Of a miss rate t, the lower tail takes max(share × t, min(P(Y < 0), t / 2)). So a lower bound goes below
    zero only where recoveries would use up more than half of the misses.
    """

    distribution: AmountDistribution | CountDistribution

    def scores(self, outcome: Floats) -> dict[Side, Floats]:
        below, above = self.distribution.tails(outcome)
        mass, place = np.maximum(1 - below - above, 0), evenly_spread(len(outcome))
        below, above = below + mass * place, above + mass * (1 - place)
        share = self.distribution.lower_share
        from_below = np.divide(below, share, out=np.full(len(share), np.inf), where=share > 0)
        from_below = np.where(outcome < 0, 2 * below, from_below)
        from_above = np.maximum(above / (1 - share), above + np.minimum(self.distribution.negative, above))
        return {"two-sided": -np.minimum(from_below, from_above), "upper": -above}

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        miss = np.clip(-threshold, 0, 1)
        if side == "upper":
            return np.full(len(miss), -np.inf), self.distribution.upper(miss)
        below = np.maximum(
            miss * self.distribution.lower_share, np.minimum(self.distribution.negative, miss / 2)
        )
        return self.distribution.lower(below), self.distribution.upper(miss - below)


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

    def scores(self, outcome: Floats) -> dict[Side, Floats]:
        signed = self.residual.of(outcome, self.risks) / self.spread
        return {
            "two-sided": np.where(self.from_zero & (outcome >= 0), np.maximum(signed, 0), np.abs(signed)),
            "upper": signed,
        }

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        # The margin keeps an outcome that ties with the threshold inside after rounding.
        reach = (threshold + 1e-10 * np.abs(threshold)) * self.spread
        upper = self.residual.outcome_at(reach, self.risks)
        if side == "upper":
            return np.full(len(upper), -np.inf), upper
        lower = self.residual.outcome_at(-reach, self.risks)
        return np.where(self.from_zero, np.minimum(lower, 0), lower), upper
