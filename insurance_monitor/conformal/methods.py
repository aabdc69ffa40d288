"""Each method scores outcomes, and turns a threshold on the score back into bounds.

An outcome lies within the bounds whenever its score is at most the threshold. Conformal coverage rests on
that alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.conformal.amounts import REFERENCE_MISS, Amounts
from insurance_monitor.conformal.counts import Counts
from insurance_monitor.conformal.residuals import Residual
from insurance_monitor.conformal.samples import Floats, Risks, Side, evenly_spread

Bounds = tuple[Floats, Floats]


@dataclass(frozen=True)
class ByProbability:
    """Distributional conformal prediction (Chernozhukov, Wüthrich and Zhu, 2021).

    The score is minus the largest miss rate whose interval still holds the outcome. An outcome on an atom
    takes an evenly spread place within it, so rows that must over-cover earn no credit for the others.
    """

    law: Amounts | Counts
    signed: bool

    def scores(self, outcome: Floats) -> dict[Side, Floats]:
        below, above = self.law.tails(outcome)
        atom, place = np.maximum(1 - below - above, 0), evenly_spread(len(outcome))
        below, above = below + atom * place, above + atom * (1 - place)
        share = self.law.lower_share
        from_below = np.divide(below, share, out=np.full(len(share), np.inf), where=share > 0)
        two_sided = -np.minimum(from_below, above / (1 - share))
        return {"two-sided": np.where((outcome < 0) & (not self.signed), np.inf, two_sided), "upper": -above}

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        miss = np.clip(-threshold, 0, 1)
        if side == "upper":
            return np.full(len(miss), -np.inf), self.law.upper(miss)
        share = self.law.lower_share
        return self.law.lower(miss * share), self.law.upper(miss * (1 - share))


@dataclass(frozen=True)
class ByResidual:
    """Split conformal prediction on a residual, over a predicted spread if there is one.

    Rows marked ``from_zero`` keep a lower bound of zero and spend every miss at the upper end.
    """

    residual: Residual
    risks: Risks
    spread: Floats | float = 1.0
    chance: Floats | float = 1.0

    @cached_property
    def from_zero(self) -> np.ndarray:
        return np.asarray(1 - self.chance > REFERENCE_MISS / 2)

    def scores(self, outcome: Floats) -> dict[Side, Floats]:
        signed = self.residual.of(outcome, self.risks) / self.spread
        return {"two-sided": np.where(self.from_zero, np.maximum(signed, 0), np.abs(signed)), "upper": signed}

    def bounds(self, threshold: Floats, side: Side) -> Bounds:
        # The margin keeps an outcome that ties with the threshold inside after rounding.
        reach = (threshold + 1e-10 * np.abs(threshold)) * self.spread
        upper = self.residual.outcome_at(reach, self.risks)
        if side == "upper":
            return np.full(len(upper), -np.inf), upper
        return np.where(self.from_zero, 0, self.residual.outcome_at(-reach, self.risks)), upper
