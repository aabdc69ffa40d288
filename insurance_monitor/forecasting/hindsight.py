"""Earlier forecasts against what has happened."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.development import ActualExpected
from insurance_monitor.forecasting.results import JudgedForecast
from insurance_monitor.periods import DAY, months_before


class Made(NamedTuple):
    """A forecast's figures, as multiples of the model's."""

    on: date
    expected: float
    lower: float
    upper: float


def judge_forecasts(
    whole: ActualExpected, made: Iterable[Made], predicted_on: Callable[[date], pl.Series]
) -> Iterator[JudgedForecast]:
    """On the covers written in the twelve months after each, with their events and large losses, at ultimate."""
    book, calendar = whole.experience, whole.calendar
    shares, incurred = whole.emergence["cost"].shares, book.latest["incurred"].to_numpy()
    term = 365 * book.term_months / 12
    for each in made:
        written = book.covers["start_date"].is_between(each.on + DAY, months_before(each.on, -12)).to_numpy()
        by_month = calendar.earned(
            predicted_on(each.on).head(len(written)).to_numpy() * written
        ) * whole.season("cost")
        if not (to_date := by_month @ shares) > 0:
            continue
        on_risk = (book.covers["end_date"] == book.as_of).to_numpy() & written & book.dated
        to_run = (
            term - (book.as_of - book.covers["start_date"].filter(on_risk)).dt.total_days().to_numpy()
        ).clip(0)
        earned = 1 - divide(to_run.sum(), term * written.sum())
        actual = incurred[written[whole.cover]].sum() / to_date
        yield JudgedForecast(
            *each, float(actual), float(earned), float(np.clip(to_date / by_month.sum(), 0, 1))
        )
