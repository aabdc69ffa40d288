"""Developed experience, as rows to fit on and to score."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.arrays import Floats


@dataclass(frozen=True)
class Rows:
    """One row for each cover in each period.

    Attributes:
        table: The period's ``start``; the row's ``exposure``, ``claims`` and ``amount``; how many rows it
            ``stands_for`` in a sample; and the champion's ``frequency``, ``severity`` and ``cost``, as far
            as it gives them.
    """

    table: pl.DataFrame
    features: pl.DataFrame

    def where(self, kept: pl.Series | NDArray[np.bool_]) -> Self:
        return type(self)(self.table.filter(kept), self.features.filter(kept))

    def between(self, first: date, last: date) -> Self:
        return self.where(self.table["start"].is_between(first, last))

    def of(self, measure: str) -> Self:
        """Only rows with a claim say anything of severity."""
        return self.where(self.table["claims"] > 0) if measure == "severity" else self

    def column(self, name: str) -> Floats:
        return self.table[name].to_numpy()

    def totals(self, measure: str) -> Floats:
        return self.column("claims" if measure == "frequency" else "amount") * self.column("stands_for")

    def weights(self, measure: str) -> Floats:
        return self.column("claims" if measure == "severity" else "exposure") * self.column("stands_for")

    def balance(self, measure: str, rates: Floats) -> float:
        """Actual over expected."""
        return float(self.totals(measure).sum() / (rates * self.weights(measure)).sum())

    def sample(self, claimed: int, free: int, seed: int = 0) -> Self:
        """About that many rows with and without a claim, weighted up so that every total stays unbiased.

        A claim-free row says little, and less the shorter it is, so it is drawn in proportion to exposure.
        """
        has_claim, exposure = self.column("claims") > 0, self.weights("frequency")
        chance = np.where(has_claim, claimed / max(has_claim.sum(), 1), 1.0)
        if (~has_claim).sum() > free:
            chance[~has_claim] = free * exposure[~has_claim] / exposure[~has_claim].sum()
        chance = np.minimum(chance, 1)
        weighted = self.table.with_columns(stands_for=self.column("stands_for") / chance)
        return type(self)(weighted, self.features).where(
            np.random.default_rng([seed, len(chance)]).random(len(chance)) < chance
        )
