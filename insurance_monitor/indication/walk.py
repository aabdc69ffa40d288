"""The steps from a year's reported claims to the indicated change (Werner and Modlin, 2016, chapter 8)."""

from typing import Any, get_args

import numpy as np
import polars as pl

from insurance_monitor.arrays import divide
from insurance_monitor.checks.drift.results import DriftResult
from insurance_monitor.checks.events.results import Events
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.emergence import Quantity
from insurance_monitor.experience import Experience
from insurance_monitor.indication.results import Step, WalkStep
from insurance_monitor.periods import DAY


def walk_to(
    change: float,
    trend: float,
    measure: Quantity,
    drift: DriftResult,
    table: ActualExpected,
    events: Events,
    whole: Experience,
) -> list[Step]:
    """There is none where the window has no ordinary claims to start from.

    ``trend`` is the fitted level of the policies to come over that of the window. Credibility is what is left.
    """
    level = drift.measures[measure].level
    if not drift.window or not level or level.value <= -1:
        return []
    calendar, window = table.calendar, drift.window
    months = calendar.months(window.first, window.before - DAY)
    daily = calendar.earned_by_day(table.rate(measure))
    shares, season = table.emergence[measure].shares[months], table.season(measure)[months]
    priced, ordinary = (
        np.add.reduceat(each, calendar.edges[:-1] - calendar.edges[0])[months] * season
        for each in (daily, daily * calendar.counted)
    )
    inside = pl.col("accident_date").is_between(window.first, window.before, "left")
    total = pl.col("incurred").sum() if measure == "cost" else pl.len()
    every, reported = (book.latest.filter(inside).select(total).item() for book in (whole, table.experience))
    load = np.exp(events.loads[measure].value) if measure in events.loads else 1.0
    levels: list[Any] = [
        divide(every, priced.sum()),
        divide(every, priced @ shares),
        divide(reported, ordinary @ shares) * load,
        (1 + level.value) * load,
        (1 + level.value) * load * trend,
        1 + change,
    ]
    factors = divide(levels, [1, *levels[:-1]])
    return [
        Step(name, float(factor), float(each - 1))
        for name, factor, each in zip(get_args(WalkStep), factors, levels, strict=True)
    ]
