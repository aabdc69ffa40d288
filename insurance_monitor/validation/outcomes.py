"""Claims as they stood on a date, beside the exposure that had had time to produce them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.arrays import Floats
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development import develop_book
from insurance_monitor.development.pattern import Pattern
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.experience import Experience

Target = Literal["frequency", "cost"]
DAYS_IN_MONTH = 365.25 / 12
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Outcomes:
    """One entry a cover: its reported ``totals``, and its ``exposure`` scaled by the share developed.

    ``totals / exposure`` estimates the rate at ultimate. Completing claims would do that too, but it places
    the unreported ones by the book's own predictions, which may have seen the test period.
    """

    covers: NDArray[np.uint32]
    totals: Floats
    exposure: Floats
    claims: int
    share_developed: float

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(
            self.covers[kept], self.totals[kept], self.exposure[kept], self.claims, self.share_developed
        )


@dataclass(frozen=True)
class Viewpoint:
    """A book on one date, with the patterns that could be fitted then."""

    experience: Experience
    patterns: dict[Target, Pattern]

    @classmethod
    def of(cls, experience: Experience, settings: DevelopmentSettings | None) -> Self:
        """Before its history starts, a book has claim counts but no amounts."""
        development = develop_book(experience, settings)
        patterns: dict[Target, Pattern] = {"frequency": development.counts.pattern}
        if development.amounts and (experience.history_start or date.min) <= experience.as_of:
            patterns["cost"] = development.amounts.pattern
        return cls(experience, patterns)

    def outcomes(self, target: Target, first: date, last: date) -> Outcomes:
        book = self.experience
        if target not in self.patterns:
            raise TooLittleDataError(f"Amounts were unknown or could not be developed on {book.as_of}.")
        earned = book.earned(first, last)
        if earned.is_empty():
            raise TooLittleDataError(f"No policy was on cover from {first} to {last}.")
        covers, exposure = earned["cover"].to_numpy(), earned["exposure"].to_numpy()
        claims = book.latest.filter(pl.col("accident_date").is_between(first, last))
        amounts = claims["incurred"].to_numpy() if target == "cost" else None
        totals = np.bincount(claims["cover"].to_numpy(), amounts, book.covers.height)[covers].astype(
            np.float64
        )
        developed = exposure * self._mean_share(self.patterns[target], book.covers[covers], first, last)
        return Outcomes(covers, totals, developed, claims.height, float(developed.sum() / exposure.sum()))

    def _mean_share(self, pattern: Pattern, covers: pl.DataFrame, first: date, last: date) -> Floats:
        """The share developed, averaged over each cover's days in the period."""
        ages = (self.experience.as_of - first).days + 0.5 - np.arange((last - first).days + 1)
        running = np.append(0, np.cumsum(np.maximum(pattern.at(ages / DAYS_IN_MONTH), LEAST_SHARE)))
        start, end = (
            covers.select((pl.col("start_date", "end_date").clip(first, last) - first).dt.total_days())
            .to_numpy()
            .T
        )
        return (running[end + 1] - running[start]) / (end + 1 - start)
