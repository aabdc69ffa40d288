"""Amounts that many claims share exactly, such as a policy limit or a fixed benefit.

Point masses cut the line into pieces. The probability of each mass and piece is fitted directly, as a grouped
hazard (Prentice and Gloeckler, 1978), and a smooth distribution only shares it out within a piece. So nothing
leaks past a limit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.claim_sizes import point_masses
from insurance_monitor.conformal.regression import LogLinear, SlopePrior, cloglog, fit_log_linear
from insurance_monitor.conformal.samples import TINY

MAX_POINT_MASSES = 6  # size cap
# Judgements, on the logs of the expected non-zero amount, of the claims in it, and of the frequency.
HAZARD = (SlopePrior(0.0, 1.0, 0.2), SlopePrior(0.0, 1.0), SlopePrior(0.0, 0.1))

Curve = Callable[[Floats], Floats]


@dataclass(frozen=True)
class PointMass:
    """Each probability is 1 − exp(−hazard), for a non-zero outcome that has got past all that lies lower.

    Attributes:
        reached: The hazard of being at least ``amount``.
        passed: Of then being more.
    """

    amount: float
    reached: LogLinear
    passed: LogLinear


def fit_point_masses(size: Sequence[Floats], outcome: Floats, weight: Floats) -> tuple[PointMass, ...]:
    """The commonest amounts, in rising order."""

    def hazard(among: np.ndarray, event: np.ndarray) -> LogLinear:
        return fit_log_linear([x[among] for x in size], HAZARD, 1.0 * event[among], weight[among], cloglog)

    masses, left = [], np.ones(len(outcome), bool)
    for amount in np.sort(point_masses(outcome, weight)[:MAX_POINT_MASSES]):
        reached, passed = outcome >= amount, outcome > amount
        masses.append(PointMass(float(amount), hazard(left, reached), hazard(reached, passed)))
        left = passed
    return tuple(masses)


class MixedDistribution:
    """The distribution of each row's non-zero amount, as the pieces that lie strictly between point masses.

    A piece holds its two ends, the fitted probabilities of lying above them, and the smooth ones.
    """

    def __init__(self, masses: Sequence[PointMass], size: Sequence[Floats], smooth_above: Curve) -> None:
        ones = np.ones(len(size[0]))
        self.pieces, low, fitted, smooth = [], -np.inf, ones, ones
        for mass in masses:
            reached, beyond = fitted * -np.expm1(-mass.reached(size)), smooth_above(mass.amount * ones)
            self.pieces.append((low, mass.amount, (fitted, reached), (smooth, beyond)))
            low, fitted, smooth = mass.amount, reached * -np.expm1(-mass.passed(size)), beyond
        self.pieces.append((low, np.inf, (fitted, 0 * ones), (smooth, 0 * ones)))

    def tails(self, outcome: Floats, smooth_above: Floats) -> tuple[Floats, Floats]:
        """P(Y < outcome) and P(Y > outcome)."""
        at_least, above = np.ones(len(outcome)), np.ones(len(outcome))
        for low, _, fitted, smooth in self.pieces:
            within = _rescaled(smooth_above, smooth, fitted)
            at_least = np.where(outcome > low, within, at_least)
            above = np.where(outcome >= low, within, above)
        return 1 - at_least, above

    def exceeded(self, above: Floats, smooth_exceeded: Curve) -> Floats:
        """The least amount that is exceeded with at most this probability."""
        amount = np.full(len(above), -np.inf)
        for low, high, fitted, smooth in self.pieces:
            within = smooth_exceeded(_rescaled(above, fitted, smooth)).clip(low, high)
            amount = np.where(above < fitted[0], within, amount)
            amount = np.where(above <= fitted[1], high, amount)
        return amount


def _rescaled(probability: Floats, source: tuple[Floats, Floats], target: tuple[Floats, Floats]) -> Floats:
    """Linearly from one pair of ends to the other."""
    place = (probability - source[1]) / np.maximum(source[0] - source[1], TINY**8)  # never 0 / 0
    return target[1] + place.clip(0, 1) * (target[0] - target[1])
