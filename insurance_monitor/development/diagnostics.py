"""What an actuary looks at before trusting a triangle: like figures at equal age, and the large claims."""

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, divide, or_none
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.results import AtEqualAge, LargeLosses
from insurance_monitor.development.settlement import still_open
from insurance_monitor.experience import Experience


def at_equal_age(book: Aggregator, cap: float) -> list[AtEqualAge]:
    """Berquist and Sherman's (1977) three diagnostics, as reported."""
    positions = book.experience.positions
    if book.experience.final or not book.revised.any():
        return []

    def column(values: Floats) -> Floats:
        triangle = book.amounts(values).triangle(12)
        return triangle.values[:, min(int(triangle.ages[0] < 12), len(triangle.ages) - 1)]

    is_open, incurred = still_open(positions), positions["incurred"].fill_null(0.0).clip(-cap, cap).to_numpy()
    claims, unsettled, total = column(np.ones(len(is_open))), column(is_open.astype(float)), column(incurred)
    paid = np.nan * total
    if "paid" in positions.columns:
        paid = column(positions["paid"].fill_null(0.0).clip(-cap, cap).to_numpy())
    figures = divide([claims - unsettled, total - paid, paid], [claims, unsettled, total], np.nan).T
    return [
        AtEqualAge(book.calendar.first_year + row, *or_none(each))
        for row, each in enumerate(figures)
        if claims[row] > 0
    ]


def large_claims(experience: Experience, cap: float) -> pl.DataFrame:
    """Each ``claim`` that has ever stood above the cap, with its ``peak``, when that was, and its amount today.

    These are policyholders' rows, so they go to the person who asks and never into a result.
    """
    size = pl.col("incurred").abs()
    peaks = (
        experience.positions.filter(size > cap)
        .group_by("claim")
        .agg(
            peak=pl.col("incurred").get(size.arg_max()),
            peak_date=pl.col("valuation_date").get(size.arg_max()),
        )
    )
    today = experience.latest.select("claim", "accident_date", "open", "incurred")
    return today.join(peaks, on="claim").sort(-pl.col("peak").abs(), "claim")


def large_losses(experience: Experience, cap: float) -> LargeLosses:
    today = large_claims(experience, cap)["incurred"].to_numpy()
    return LargeLosses(cap, len(today), float((today - today.clip(-cap, cap)).sum()))
