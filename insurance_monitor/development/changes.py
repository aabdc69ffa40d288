"""Steps and steady drifts in a figure of claims handling, measured on like claims.

Each observation is  y = level of its band + index[period] + noise.  With the bands' levels taken out, the
index has score s and information I (Frisch and Waugh, 1933), and a shape x has z = x's / √(x'I x).
Shapes are added one at a time while the best reaches the threshold (Vostrikova, 1981).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import numpy as np

from insurance_monitor.arrays import Floats, Ints, divide, from_each, tally

Check = Literal["reporting", "reserving", "settlement"]
# Derived: about 1 run in 500 reaches this by chance, over the thirty or so separate looks that a scan takes.
Z_CHANGE = 4.0
LEAST_INFORMATION = 10  # the usual expected count, below which a score is far from normal
MOST_SHAPES = 3  # a size cap
# A judgement: handling wanders this much from period to period, however many claims there are.
WANDER = 0.02


@dataclass(frozen=True)
class HandlingTest:
    """The clearest move in one figure, whether or not it is ``significant``.

    Attributes:
        size: The log of the figure now over that before ``since``, with its standard ``error``.
        gradual: Whether it drifted, and did not step.
        follows_severity: Settlements moved while estimates stood still, which is no doing of the handlers.
    """

    check: Check
    since: date
    size: float
    error: float
    z: float
    significant: bool
    gradual: bool = False
    follows_severity: bool = False


@dataclass(frozen=True)
class Evidence:
    score: Floats
    information: Floats

    @classmethod
    def of(
        cls,
        band: Ints,
        period: Ints,
        residual: Floats,
        weight: Floats,
        periods: int,
        others: Sequence[Floats] = (),
    ) -> Self:
        """``residual`` is each observation's weighted departure from its band, and ``weight`` its information.

        ``others`` are terms of unknown size, as departures from their bands. They are taken out as the levels are.
        """
        table = tally(band, period, weight, (int(band.max(initial=0)) + 1, periods))
        shared = np.einsum("bi,bj->ij", table, divide(table, table.sum(axis=1, keepdims=True)))
        score = np.bincount(period, residual, periods).astype(float)
        if others:
            terms = np.array(others)
            cross = np.array([np.bincount(period, weight * each, periods) for each in terms])
            explained = cross.T @ np.linalg.pinv(terms * weight @ terms.T)
            score, shared = score - explained @ (terms @ residual), shared + explained @ cross
        return cls(score, np.diag(table.sum(axis=0)) - shared)

    def with_noise(self) -> Self:
        """Allows for periods that differ from their neighbours by more than sampling explains."""
        own = np.diag(self.information)
        used = own > 1
        steps = np.diff(self.score[used] / own[used])
        sampling = 1 / own[used][1:] + 1 / own[used][:-1] + 2 * WANDER**2
        # Derived: the median of a squared normal deviate is 0.455.
        dispersion = max(float(np.median(steps**2 / sampling)) / 0.455, 1.0) if len(steps) else 1.0
        damping = np.linalg.inv(np.eye(len(own)) + WANDER**2 * self.information) / dispersion
        return type(self)(damping @ self.score, damping @ self.information)


@dataclass(frozen=True)
class Fit:
    """``index`` is 0 before the first change, and throughout if there is none. The rest are of the latest change."""

    index: Floats
    gain: float
    onset: int
    size: float
    error: float
    z: float
    gradual: bool

    @property
    def significant(self) -> bool:
        return bool(self.index.any())

    def as_test(self, check: Check, since: date) -> HandlingTest:
        return HandlingTest(check, since, self.size, self.error, self.z, self.significant, self.gradual)


def find_changes(evidence: Evidence, per_year: int, least: float = 0.0) -> Fit | None:
    """None with under half a year of data. A drift must have run for a year, or it is taken as a step.

    An index that never reaches ``least`` is no change, however sure it is.
    """
    noisy = evidence.with_noise()
    score, information = noisy.score, noisy.information
    used = np.flatnonzero(np.diag(information) > 1)
    if len(used) < max(per_year // 2, 2):
        return None
    period = np.arange(len(score)).clip(used[0], used[-1])
    enough = from_each(np.diag(evidence.information))[used[1:]] >= LEAST_INFORMATION
    steps, drifts = used[1:][enough | (used[1:] == used[1])], used[used <= used[-1] - max(per_year, 2)]
    shapes = np.vstack(
        [period >= steps[:, None], (period - drifts[:, None]).clip(0) / (used[-1] - drifts[:, None])]
    )
    onsets, signal, cross = np.append(steps, drifts), shapes @ score, shapes @ information @ shapes.T

    def best_after(chosen: list[int]) -> tuple[int, float]:
        explained = cross[:, chosen] @ np.linalg.inv(cross[np.ix_(chosen, chosen)])
        left = np.diag(cross) - (explained * cross[:, chosen]).sum(axis=1)
        z = divide(
            signal - explained @ signal[chosen], np.sqrt(left * (left > 1e-6 * np.diag(cross)).clip(0) + 0.0)
        )
        return int(np.abs(z).argmax()), float(np.abs(z).max())

    chosen: list[int] = []
    while len(chosen) < MOST_SHAPES and (found := best_after(chosen))[1] >= Z_CHANGE:
        chosen.append(found[0])
        for place in range(len(chosen) - 1):  # an earlier choice may have been a compromise
            chosen[place] = best_after(chosen[:place] + chosen[place + 1 :])[0]
    shown = chosen or [best_after([])[0]]
    covariance = np.linalg.pinv(cross[np.ix_(shown, shown)])
    sizes = covariance @ signal[shown]
    # One change can take several shapes to describe, so those within a year of the latest large one are summed.
    begins = onsets[shown]
    latest = begins >= begins[np.abs(sizes) >= np.abs(sizes).max() / 2].max() - per_year
    size, error = float(sizes @ latest), float(np.sqrt(latest @ covariance @ latest))
    index = sizes @ shapes[shown]
    # Clocks are compared on the observations themselves, since each has its own noise.
    gain = float(2 * index @ evidence.score - index @ evidence.information @ index)
    gain, index = gain - Z_CHANGE**2 * (len(shown) - 1), index * (bool(chosen) and np.ptp(index) >= least)
    largest = shown[int(np.abs(sizes * latest).argmax())]
    onset, gradual = int(onsets[largest]), largest >= len(steps)
    return Fit(index, gain, onset, size, error, float(divide(size, error)), gradual)


def clearest(fits: Iterable[Fit | None]) -> tuple[int, Fit] | None:
    """Of fits to the same observations on different clocks, the best and its place."""
    return max(
        ((n, fit) for n, fit in enumerate(fits) if fit),
        key=lambda each: (each[1].significant, each[1].gain),
        default=None,
    )
