"""Loss ratios at ultimate, beside those that the models priced for."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, divide, or_none, sum_by
from insurance_monitor.checks.premium.results import SegmentLossRatio, YearLossRatio
from insurance_monitor.coding import as_levels
from insurance_monitor.development import ActualExpected
from insurance_monitor.development.results import AccidentYear
from insurance_monitor.metrics import Z_90
from insurance_monitor.periods import prior_accident_year


def by_year(
    table: ActualExpected, years: Sequence[AccidentYear], at_sale: Floats | None
) -> list[YearLossRatio]:
    """The development's own ultimates and ranges over earned premium. ``at_sale`` is each cover's yearly cost."""
    earned = sum_by(12, table.premium()[0])
    priced = [None] * len(years) if at_sale is None else sum_by(12, table.earned(at_sale)[0]).tolist()
    return [
        YearLossRatio(
            year.accident_year,
            float(premium),
            *(over(each, premium) for each in (year.ultimate, year.lower, year.upper, cost)),
        )
        for year, premium, cost in zip(years, earned, priced, strict=True)
    ]


def over(cost: float | None, premium: float) -> float | None:
    return float(cost / premium) if cost is not None and premium > 0 else None


def recent_years(years: Sequence[AccidentYear], as_of: date) -> list[AccidentYear]:
    """The last whole accident year and any part of one since."""
    return [year for year in years if year.accident_year >= prior_accident_year(as_of)]


def by_segment(
    table: ActualExpected, years: Sequence[AccidentYear], at_sale: Floats, segments: Mapping[str, pl.Series]
) -> dict[str, list[SegmentLossRatio]]:
    """Shares out the ultimate of the latest ``years``, so that each feature's segments add up to the book.

    A segment keeps its own amounts above the large-loss cap. The rest of the ultimate goes by capped amounts,
    each developed at its segment's pace. Once claims have settled, that leaves each segment its own claims.
    """
    if "cost" not in table.measures or any(year.ultimate is None for year in years):
        return {}
    months = table.calendar.months(date(years[0].accident_year, 1, 1), table.experience.as_of)
    whole, cap = table.experience.latest["incurred"].to_numpy(), table.development.months.cap
    excess = (whole - whole.clip(-cap, cap)) * (table.month >= months.start)
    ultimate = sum(year.ultimate or 0.0 for year in years)
    development_error = divide(sum(year.standard_error or 0.0 for year in years), ultimate)
    found = {}
    for feature, bands in segments.items():
        labels, codes = as_levels(bands)
        cells, size = table.cells("cost", codes, len(labels)), len(labels)
        seasonal = cells.expected_ultimate * table.season("cost")
        premium, priced, actual, expected, at_ultimate, variance = (
            each[:, months].sum(axis=1)
            for each in (
                table.premium(codes, size),
                table.earned(at_sale, codes, size),
                cells.actual,
                cells.expected,
                seasonal,
                cells.variance,
            )
        )
        large, large_variance = (np.bincount(codes[table.cover], each, size) for each in (excess, excess**2))
        factor = divide(at_ultimate, expected)
        factor *= divide(ultimate - large.sum(), (actual * factor).sum())
        cost = actual * factor + large
        error = np.sqrt(divide(variance.clip(0) * factor**2 + large_variance, cost**2) + development_error**2)
        reach = np.where(cost > 0, np.exp(Z_90 * np.minimum(error, 1)), np.nan)
        ratio = divide(cost, premium)
        rows = np.transpose([premium, ratio, ratio / reach, ratio * reach, divide(priced, premium)])
        found[feature] = [SegmentLossRatio(labels[n], *or_none(rows[n])) for n in np.flatnonzero(premium > 0)]
    return found
