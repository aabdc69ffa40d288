"""A feature aggregated once, and the tests that need nothing more."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from insurance_monitor.arrays import Floats, Ints, divide
from insurance_monitor.metrics import mid_ranks
from insurance_monitor.modelling.bands.outcome import Outcome

EARLIER, LATER, BOTH = slice(0, 1), slice(1, 2), slice(0, 2)


@dataclass(frozen=True)
class Tallies:
    """``weights`` and ``totals`` by group and by period, the earlier then the held-out."""

    weights: Floats
    totals: Floats
    loadings: Floats

    @classmethod
    def of(cls, outcome: Outcome, codes: Ints, size: int) -> Self:
        return cls(*outcome.tally(codes, size), outcome.loadings)

    def take(self, rows: list[int]) -> Self:
        return type(self)(self.weights[rows], self.totals[rows], self.loadings)

    def pooled(self, groups: ArrayLike) -> Self:
        """Adds up the first ``len(groups)`` rows by group number."""
        groups = np.asarray(groups, dtype=np.intp)
        size = groups.max(initial=0) + 1
        weights, totals = np.zeros((size, 2)), np.zeros((size, *self.totals.shape[1:]))
        np.add.at(weights, groups, self.weights[: len(groups)])
        np.add.at(totals, groups, self.totals[: len(groups)])
        return type(self)(weights, totals, self.loadings)

    def cut(self, starts: tuple[int, ...]) -> Self:
        weights, totals = (np.add.reduceat(each, starts) for each in (self.weights, self.totals))
        return type(self)(weights, totals, self.loadings)

    def weight(self, period: slice = BOTH) -> Floats:
        return self.weights[:, period].sum(axis=1)

    def excess(self, period: slice = BOTH) -> Floats:
        """Each group's score beyond what the period's mean would give it."""
        weights, scores = self.weight(period), self.totals[:, period].sum(axis=1) @ self.loadings
        return scores - weights[:, None] * divide(scores.sum(axis=0), weights.sum())

    def effects(self, period: slice = BOTH) -> Floats:
        return divide(self.excess(period), self.weight(period)[:, None])

    def chi_square(self) -> float:
        return float((self.excess() * self.effects()).sum())

    def p_value(self) -> float:
        """From χ². The groups must have been drawn without seeing the target."""
        freedom = (np.count_nonzero(self.weight()) - 1) * max(self.loadings.shape[1] - 1, 1)
        return float(chdtrc(freedom, self.chi_square())) if freedom > 0 else 1.0

    def held_out_z(self) -> float:
        """How far the later period follows the earlier effects: standard normal if the feature has none."""
        weights, effects = self.weight(LATER), self.effects(EARLIER)
        effects = effects - divide(weights @ effects, weights.sum())
        variance = weights @ np.square(effects).sum(axis=1)
        return float(divide((effects * self.excess(LATER)).sum(), np.sqrt(variance)))

    def steps_repeat(self) -> bool:
        """Whether each step from one group to the next goes the same way in both periods."""
        earlier, later = (np.diff(self.effects(period), axis=0) for period in (EARLIER, LATER))
        return bool((self.weights > 0).all() and ((earlier * later).sum(axis=1) > 0).all())

    def cramers_v(self) -> float:
        """Cramér's (1946) √(χ² / (n (min(groups, classes) − 1))); for one score, the correlation ratio."""
        freedom = max(min(np.count_nonzero(self.weight()), self.loadings.shape[1]) - 1, 1)
        return float(np.sqrt(self.chi_square() / (self.weights.sum() * freedom)))

    def tau_c(self, period: slice = BOTH) -> float:
        """Kendall's τ-c (Stuart, 1953), 2m (C − D) / (n² (m − 1)), with the groups in order of mean rank."""
        table = self.totals[:, period].sum(axis=1)[np.argsort(self.effects(period)[:, 0], kind="stable")]
        table = table[table.any(axis=1)] / table.sum()
        before = np.cumsum(table, axis=0) - table
        lower_less_higher = 2 * mid_ranks(before) - before.sum(axis=1, keepdims=True)
        least = min(table.shape)
        return float(2 * least * (table * lower_less_higher).sum() / (least - 1)) if least > 1 else 0.0
