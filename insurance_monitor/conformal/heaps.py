"""Amounts that many claims share exactly, such as a policy limit or a fixed benefit.

Heaps cut the line into pieces. The chance of each heap and each piece is fitted directly, and a smooth
distribution only shares out the chance within a piece. So nothing leaks past a limit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.conformal.regression import LogLinear, Prior, any_claim, fit_log_linear
from insurance_monitor.conformal.samples import TINY

LEAST_SHARE = 0.02
FEWEST_CLAIMS = 10
MOST_HEAPS = 6
# Priors on the logs of the expected non-zero amount, of the claims in it, and of the frequency.
HAZARD = (Prior(0.0, 1.0, 0.2), Prior(0.0, 1.0), Prior(0.0, 0.1))

Curve = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Heap:
    """Each chance is 1 − exp(−hazard), for a non-zero outcome that has got past all that lies lower.

    Attributes:
        reached: The hazard of being at least ``amount``.
        passed: Of then being more.
    """

    amount: float
    reached: LogLinear
    passed: LogLinear


def fit_heaps(size: Sequence[Floats], outcome: Floats, weight: Floats) -> tuple[Heap, ...]:
    """The commonest amounts, in rising order."""

    def hazard(among: np.ndarray, event: np.ndarray) -> LogLinear:
        return fit_log_linear([x[among] for x in size], HAZARD, 1.0 * event[among], weight[among], any_claim)

    amounts, place = np.unique(outcome, return_inverse=True)
    mass = np.bincount(place, weight)
    common = np.flatnonzero(mass >= max(FEWEST_CLAIMS, LEAST_SHARE * mass.sum()))
    heaps, left = [], np.ones(len(outcome), bool)
    for amount in np.sort(amounts[common[np.argsort(-mass[common], kind="stable")[:MOST_HEAPS]]]):
        reached, passed = outcome >= amount, outcome > amount
        heaps.append(Heap(float(amount), hazard(left, reached), hazard(reached, passed)))
        left = passed
    return tuple(heaps)


@dataclass(frozen=True)
class Piece:
    """The amounts strictly between two heaps. Each pair is the chance of lying above its two ends."""

    low: float
    high: float
    fitted: tuple[Floats, Floats]
    smooth: tuple[Floats, Floats]


@dataclass(frozen=True)
class Heaped:
    """The distribution of each row's non-zero amount."""

    pieces: tuple[Piece, ...]

    @classmethod
    def given(cls, heaps: Sequence[Heap], size: Sequence[Floats], smooth_above: Curve) -> Self:
        ones = np.ones(len(size[0]))
        pieces, low, fitted, smooth = [], -np.inf, ones, ones
        for heap in heaps:
            reached, beyond = fitted * -np.expm1(-heap.reached(size)), smooth_above(heap.amount * ones)
            pieces.append(Piece(low, heap.amount, (fitted, reached), (smooth, beyond)))
            low, fitted, smooth = heap.amount, reached * -np.expm1(-heap.passed(size)), beyond
        return cls((*pieces, Piece(low, np.inf, (fitted, 0 * ones), (smooth, 0 * ones))))

    def tails(self, outcome: Floats, smooth_above: Floats) -> tuple[Floats, Floats]:
        """P(Y < outcome) and P(Y > outcome)."""
        at_least, above = np.ones(len(outcome)), np.ones(len(outcome))
        for piece in self.pieces:
            within = _rescaled(smooth_above, piece.smooth, piece.fitted)
            at_least = np.where(outcome > piece.low, within, at_least)
            above = np.where(outcome >= piece.low, within, above)
        return 1 - at_least, above

    def exceeded(self, above: Floats, smooth_exceeded: Curve) -> Floats:
        """The least amount that is exceeded with at most this chance."""
        amount = np.full(len(above), -np.inf)
        for piece in self.pieces:
            within = smooth_exceeded(_rescaled(above, piece.fitted, piece.smooth)).clip(piece.low, piece.high)
            amount = np.where(above < piece.fitted[0], within, amount)
            amount = np.where(above <= piece.fitted[1], piece.high, amount)
        return amount


def _rescaled(chance: Floats, source: tuple[Floats, Floats], target: tuple[Floats, Floats]) -> Floats:
    """Linearly from one pair of ends to the other."""
    place = (chance - source[1]) / np.maximum(source[0] - source[1], TINY**8)
    return target[1] + place.clip(0, 1) * (target[0] - target[1])
