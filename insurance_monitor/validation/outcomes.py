"""A period's claims from the A/E table, as a model is trained or tested on them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.development import ActualExpected
from insurance_monitor.errors import TooLittleDataError

Target = Literal["frequency", "cost"]


@dataclass(frozen=True)
class Outcomes:
    """``rows`` are those of :meth:`ActualExpected.outcomes`. ``level_error`` is relative to their total."""

    rows: pl.DataFrame
    claims: int
    share_developed: float
    level_error: float

    @classmethod
    def of(cls, table: ActualExpected, target: Target, first: date, last: date) -> Self:
        book, months = table.experience, table.calendar.months(first, last)
        if target not in table.emergence:
            raise TooLittleDataError(f"Amounts were unknown or could not be developed on {book.as_of}.")
        earned, rows = table.calendar.earned(1.0)[months], table.outcomes(target, first, last)
        if not earned.any():
            raise TooLittleDataError(f"No policy was on cover from {first} to {last}.")
        actual = rows["actual"].to_numpy()
        sampling = divide(np.sqrt(np.square(actual).sum()), actual.sum())
        return cls(
            rows,
            int(book.claims["accident_date"].is_between(first, last).sum()),
            float(np.average(table.emergence[target].shares[months], weights=earned)),
            float(np.hypot(sampling, table.load.error / table.load.value if target == "cost" else 0)),
        )
