"""One measure of a book (counts, incurred or paid), fitted under the book's selections."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from insurance_monitor.arrays import Flags, Floats, divide, or_none, sum_by
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.aggregation import Movements
from insurance_monitor.development.factors import fit_factors
from insurance_monitor.development.mack import ChainLadder, chain_ladder
from insurance_monitor.development.pattern import Pattern, fitted_pattern
from insurance_monitor.development.results import YearlyTriangle
from insurance_monitor.development.triangle import Triangle

MONTHS_IN = {"month": 1, "quarter": 3, "four months": 4, "half-year": 6, "year": 12}
# A judgement: a few months of snapshots give a pattern only if they fix the latest year's factor this closely.
LARGEST_SNAPSHOT_ERROR = 0.15


@dataclass(frozen=True)
class Measure:
    """``closed`` counts settled claims, with each accident month's ultimate number, to guide a tail."""

    movements: Movements
    settings: DevelopmentSettings
    tail: float | Literal["curve"] = "curve"
    closed: tuple[Movements, Floats] | None = None

    @cached_property
    def pattern(self) -> Pattern | None:
        """None where the history shows too little of how the measure develops."""
        step = math.lcm(self.movements.step, MONTHS_IN[self.settings.grain or "month"])
        triangle = self.movements.triangle(step)
        factors = fit_factors(triangle, **self._selections(triangle, step))
        if not factors.before.any():
            return None
        closed = self.closed and replace(self.closed[0].triangle(step), exposure=sum_by(step, self.closed[1]))
        pattern = fitted_pattern(triangle, factors, step, self.tail, closed)
        known = self.movements.known
        if not known.all() and known.sum() <= 12:
            unmeasured = np.isnan(factors.sigma2).any()
            if unmeasured or np.interp(6, pattern.ages, pattern.errors) > LARGEST_SNAPSHOT_ERROR:
                return None
        return pattern

    def yearly(self, pattern: Pattern | None) -> ChainLadder:
        """The textbook chain ladder on accident years, with the tail that ``pattern`` leaves beyond them."""
        triangle = self.movements.triangle(12)
        oldest = float(pattern.at(max(triangle.ages[-1] - 6, triangle.ages[-1] / 2))) if pattern else 1.0
        return chain_ladder(triangle, **self._selections(triangle, 12), tail=1 / oldest if oldest else 1.0)

    def evenly_earned(self, pattern: Pattern, expected: Floats) -> ChainLadder:
        """The same, as if each year had earned evenly: a first or growing year is younger, and that is no noise."""
        month = np.arange(len(expected))
        shares = pattern.at(month - month[:, None] + 0.5)
        uneven = divide(sum_by(12, expected[:, None] * shares), sum_by(12, expected)[:, None])
        effect = divide(uneven * np.bincount(month // 12)[:, None], sum_by(12, shares))[month // 12]
        return replace(self, movements=self.movements.without(np.where(effect > 0, effect, 1.0))).yearly(
            pattern
        )

    def _selections(self, triangle: Triangle, step: int) -> dict[str, Any]:
        window = self.settings.window and self.settings.window * 12 // step
        return {"window": window, "excluded": self._excluded(triangle, step)}

    def _excluded(self, triangle: Triangle, step: int) -> Flags:
        """Links that overlap an excluded twelve months."""
        first_year = self.movements.valuations[0].year
        starts = np.arange(len(triangle.origins))[:, None] * step
        begins = starts + np.array(triangle.ages[:-1])

        def overlaps(month: int) -> Flags:
            return (begins < month + 12) & (begins + step > month)

        excluded = np.zeros_like(triangle.links)
        for year in self.settings.exclude_diagonals:
            excluded |= overlaps(12 * (year - first_year))
        for link in self.settings.exclude_links:
            row = link.accident_year - first_year
            excluded |= (starts // 12 == row) & overlaps(12 * row + link.age)
        return excluded


def yearly_triangle(ladder: ChainLadder) -> YearlyTriangle:
    triangle, factors = ladder.triangle, ladder.factors
    shown = or_none(np.where(factors.before != 0, factors.values, np.nan))
    ages = [round(age, 2) for age in triangle.ages]
    return YearlyTriangle(
        list(triangle.origins), ages, or_none(triangle.values), shown, ladder.tail, ladder.left_out
    )
