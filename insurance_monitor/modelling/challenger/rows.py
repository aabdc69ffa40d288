"""Developed experience, as rows to fit on and to score."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from insurance_monitor.arrays import Flags, Floats
from insurance_monitor.metrics import actual_to_expected
from insurance_monitor.modelling.sampling import sampling_weights


@dataclass(frozen=True)
class Rows:
    """One row for each cover in each period.

    Attributes:
        table: The period's ``start``; the row's ``claims``, ``amount``, ``exposure`` that has had time to report,
            and ``sampling_weight``; the ``amount_share`` of ultimate at which its reported claims stand; and
            the champion's ``frequency``, ``severity`` and ``cost``, as far as it gives them.
    """

    table: pl.DataFrame
    features: pl.DataFrame

    def where(self, kept: pl.Series | Flags) -> Self:
        """In one chunk, so that NumPy reads a column without copying it."""
        return type(self)(self.table.filter(kept).rechunk(), self.features.filter(kept).rechunk())

    def between(self, first: date, last: date) -> Self:
        return self.where(self.table["start"].is_between(first, last))

    def of(self, measure: str) -> Self:
        """Only rows with a claim say anything of severity."""
        return self.where(self.table["claims"] > 0) if measure == "severity" else self

    def column(self, name: str) -> Floats:
        return self.table[name].to_numpy()

    def totals(self, measure: str) -> Floats:
        return self.column("claims" if measure == "frequency" else "amount") * self.column("sampling_weight")

    def weights(self, measure: str) -> Floats:
        volume = self.column("claims" if measure == "severity" else "exposure") * self.column(
            "sampling_weight"
        )
        return volume if measure == "frequency" else volume * self.column("amount_share")

    def ae_ratio(self, measure: str, rates: Floats | float) -> float:
        return actual_to_expected(self.totals(measure), rates, self.weights(measure))

    def sample(self, claimed: int, free: int, seed: int = 0) -> Self:
        """Up to that many rows with and without a claim."""
        weights = sampling_weights(
            self.column("claims") > 0, self.weights("frequency"), (claimed, free), seed
        )
        table = self.table.with_columns(sampling_weight=self.column("sampling_weight") * weights)
        return type(self)(table, self.features).where(weights > 0)
