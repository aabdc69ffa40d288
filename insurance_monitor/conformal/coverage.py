"""The coverage table: how intervals fared, overall and by decile of prediction and by segment."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import CoverageRow, IntervalPerformance, finite
from insurance_monitor.conformal.samples import Side, WeightedSample
from insurance_monitor.conformal.scores import Bounds
from insurance_monitor.metrics import quantile_edges

Z_95 = float(ndtri(0.975))


class Grouping(NamedTuple):
    """Each group's name and real number of rows, and the group of each entry in the thinned sample."""

    names: list[str]
    rows: Floats
    codes: Ints


def by_policy(sample: WeightedSample, names: list[str], codes: Ints) -> Grouping:
    """``codes`` holds each policy's place among the names."""
    rows = np.bincount(codes[sample.policy], sample.weight).astype(np.float64)
    return Grouping(names, rows, codes[sample.thinned.policy].astype(np.intp))


def by_prediction(sample: WeightedSample) -> Grouping:
    """Deciles. Equal predictions share one, so a tariff with few levels has fewer."""
    edges = quantile_edges(sample.thinned.risks.rate, weights=sample.thinned.weight)
    # With nine edges, counting those passed is several times as fast as a binary search.
    every, thinned = (
        sum((each.risks.rate >= edge for edge in edges), np.zeros(len(each.risks), np.int8))
        for each in (sample, sample.thinned)
    )
    names = [str(number + 1) for number in range(len(edges) + 1)]
    return Grouping(names, np.bincount(every, sample.weight).astype(np.float64), thinned.astype(np.intp))


@dataclass(frozen=True)
class CoverageTable:
    """One predictor's intervals at one level, set against some outcomes.

    The interval score is (u − l) + (2 / α) × the distance of y outside [l, u] (Gneiting and Raftery, 2007).
    For an upper bound it is u + (1 / α) × the excess over u. Lower is better.

    Attributes:
        error: The standard error that development adds to the miss rate, as a share of it.
    """

    predictor: Predictor
    outcomes: WeightedSample
    level: float
    side: Side = "two-sided"
    error: float = 0.0

    @cached_property
    def bounds(self) -> Bounds:
        return self.predictor.bounds(self.outcomes.thinned.risks, self.level, self.side)

    @cached_property
    def _weighted(self) -> list[Floats]:
        sample, (lower, upper) = self.outcomes.thinned, self.bounds
        risks, outcome = sample.risks, sample.outcome
        attainable = np.where(np.isinf(upper), 1.0, self.predictor.attainable(risks, self.level, self.side))
        width, tails = (upper, 1) if self.side == "upper" else (upper - lower, 2)
        outside = np.maximum(outcome - upper, 0) + np.maximum(lower - outcome, 0)
        score = width + tails / (1 - self.level) * outside
        columns = 1, outcome < lower, outcome > upper, risks.rate, attainable, width, score
        return [column * sample.weight for column in columns]

    def rows(self, groups: Grouping) -> tuple[CoverageRow, ...]:
        names, real = groups.names, groups.rows.tolist()
        sums = np.array([np.bincount(groups.codes, each) for each in self._weighted])
        return tuple(self._row(names[at], real[at], sums[:, at].tolist()) for at in np.flatnonzero(sums[0]))

    def overall(self) -> CoverageRow:
        sums = [float(each.sum()) for each in self._weighted]
        return self._row("all", float(self.outcomes.weight.sum()), sums)

    def _row(self, group: str, rows: float, sums: list[float]) -> CoverageRow:
        weight, below, above, *others = sums
        prediction, attainable, width, score = (each / weight for each in others)
        # Every non-zero outcome is in the sample, so misses are set against the real number of rows.
        below, above = min(below / rows, 1.0), min(above / rows, 1.0)
        coverage = max(1 - below - above, 0.0)
        low, high = wilson_band(coverage, rows, self.error * (1 - coverage))
        return CoverageRow(
            group,
            round(rows),
            prediction,
            coverage,
            low,
            high,
            attainable,
            below,
            above,
            finite(width),
            finite(score),
        )

    def summary(self, bounds: Bounds | None = None) -> IntervalPerformance:
        """Of these bounds, or of others."""
        sample, (lower, upper) = self.outcomes.thinned, bounds or self.bounds
        outcome, weight = sample.outcome, sample.weight
        inside, claimant = (lower <= outcome) & (outcome <= upper), outcome != 0
        return IntervalPerformance(
            coverage=float(np.average(inside, weights=weight)),
            claimants=float(np.average(inside, weights=weight * claimant)) if claimant.any() else None,
            width=finite(np.average(upper - lower, weights=weight)),
        )


def wilson_band(share: float, rows: float, error: float = 0.0) -> tuple[float, float]:
    """(p + z² / 2n ± z √(p (1 − p) / n + z² / 4n²)) / (1 + z² / n), at 95% (Wilson, 1927).

    A standard ``error`` that all the rows share is added to each arm in quadrature.

    >>> np.round(wilson_band(0.9, 100), 4).tolist()
    [0.8256, 0.9448]
    """
    pull = Z_95**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    down, up = (float(np.hypot(reach + sign * (centre - share), Z_95 * error)) for sign in (-1, 1))
    return max(share - down, 0.0), min(share + up, 1.0)
