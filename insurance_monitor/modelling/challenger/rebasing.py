"""Relativities by marginal totals (Bailey, 1963): for the baseline that a refit must beat, and to describe a refit."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, divide
from insurance_monitor.modelling.challenger.results import RelativityChange
from insurance_monitor.modelling.challenger.rows import Rows

PASSES = 20  # derived: enough for rating factors that are far from collinear
LEAST_SHOWN = 0.02  # a judgement: a feature whose bands all move less than this is not listed


def marginal_totals(
    totals: Floats, expected: Floats, codes: Sequence[Ints], sizes: Sequence[int]
) -> list[Floats]:
    """A relativity for each code of each factor, such that ``expected`` adds up to ``totals`` within every one.

    >>> age, fuel = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    >>> by_age, by_fuel = marginal_totals(np.array([1.0, 3, 2, 6]), np.ones(4), [age, fuel], [2, 2])
    >>> float(by_age[1] / by_age[0]), float(by_fuel[1] / by_fuel[0])
    (2.0, 3.0)
    """
    relativities, fitted = [np.ones(size) for size in sizes], expected.copy()
    for _ in range(PASSES):
        for code, each in zip(codes, relativities, strict=True):
            step = divide(
                np.bincount(code, totals, len(each)), np.bincount(code, fitted, len(each)), 1.0
            ).clip(0.01)
            each *= step
            fitted *= step[code]
    return relativities


def rebased(measure: str, recent: Rows, test: Rows, segments: Sequence[np.ndarray]) -> Floats:
    """The champion with a factor for the book and for each of the ``segments``, which are flags on the covers."""
    fitted, tested = (
        [np.zeros(len(cover), np.intp), *(each[cover].astype(np.intp) for each in segments)]
        for cover in (recent.table["cover"].to_numpy(), test.table["cover"].to_numpy())
    )
    found = marginal_totals(
        recent.totals(measure), recent.weights(measure) * recent.column(measure), fitted, [2] * len(fitted)
    )
    return test.column(measure) * np.prod(
        [each[code] for each, code in zip(found, tested, strict=True)], axis=0
    )


def as_relativities(
    measure: str, rows: Rows, rates: Floats, segments: Mapping[str, pl.Series]
) -> list[RelativityChange]:
    """The table that comes nearest to turning the champion into ``rates``. Each feature's rows average 1."""
    weights = rows.weights("frequency") * (rows.column("frequency") if measure == "severity" else 1)
    champion, bands = (
        weights * rows.column(measure),
        [each.gather(rows.table["cover"]) for each in segments.values()],
    )
    codes = [each.to_physical().to_numpy().astype(np.intp) for each in bands]
    labels = [cast(pl.Enum, each.dtype).categories for each in bands]
    found = marginal_totals(weights * rates, champion, codes, list(map(len, labels)))
    changes = [RelativityChange("base", "", float((weights * rates).sum() / champion.sum()), 1.0)]
    for feature, code, names, each in zip(segments, codes, labels, found, strict=True):
        shares = np.bincount(code, champion, len(each)) / champion.sum()
        each = each / (shares @ each)
        if np.abs(each - 1)[shares > 0].max() >= LEAST_SHOWN:
            changes += [
                RelativityChange(feature, names[int(n)], float(each[n]), float(shares[n]))
                for n in np.flatnonzero(shares)
            ]
    return changes
