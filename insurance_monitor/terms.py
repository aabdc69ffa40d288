"""How long a book's policies run, and so when the next twelve months' policies will have their accidents."""

import math
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, day_number, days
from insurance_monitor.periods import months_before

ANNUAL = 12
MONTH = 365.25 / 12
LONGEST_TERM = 120  # a size cap, in months
Z_TERM = 4  # a judgement: the standard errors by which a term must stand out


def usual_term(policies: pl.DataFrame, as_of: date) -> int:
    """The median term in whole months, over the last twelve months' cover. End dates must not be cut at ``as_of``.

    Changes and cancellations leave rows of every length, so a length is a term only if it has clearly more rows
    than the lengths on either side together. A table that shows no term is taken to be annual.
    """
    eve, today = day_number(months_before(as_of, 12)), day_number(as_of)
    start, end = days(policies["start_date"]), days(policies["end_date"])
    recent = (end >= eve) & (start <= today)
    start, end = start[recent], end[recent]
    begun, ended = (
        np.bincount(each.clip(eve, today + 1) - eve, minlength=today - eve + 2) for each in (start, end)
    )
    # If no row runs on past some day, the table may be cut by period, and its lengths are then the calendar's.
    if not (begun - ended).cumsum()[: today - eve].all():
        return ANNUAL
    own = end < end.max()  # the last date may be that of the extract, or stand for no end at all
    start, end = start[own], end[own]
    # Dates that all fall on quarter days allow only whole quarters.
    first_months = (eve + np.flatnonzero(begun[1:]) + 1).astype("M8[D]").astype("M8[M]").astype(int)
    step = math.gcd(12, *np.diff(first_months).tolist())
    longest = LONGEST_TERM // step
    length = np.rint((end - start + 1) / (MONTH * step)).astype(np.intp).clip(max=longest + 1)
    rows, earned = (
        np.bincount(length, each, longest + 2)
        for each in (None, end.clip(max=today) - (start - 1).clip(min=eve))
    )
    # Cut rows are commoner the shorter they are, unless the dates allow none so short.
    at, beside = rows[1:-1], np.maximum(rows[:-2], rows[2:]) + rows[2:]
    weights = (earned[1:-1] * (at - beside > Z_TERM * np.sqrt(at + beside))).cumsum()
    return step * (1 + int(np.searchsorted(weights, weights[-1] / 2, "right"))) if weights[-1] else ANNUAL


def years_ahead(term_months: int) -> float:
    """To the mean accident of policies written evenly over twelve months: half of that, and half a term.

    >>> years_ahead(12), years_ahead(6)
    (1.0, 0.75)
    """
    return (12 + term_months) / 24


def written_evenly(term_months: int) -> Floats:
    """The share of those policies' cover that is earned in each month."""
    on_cover = np.convolve(np.ones(12), np.ones(term_months))
    return np.convolve(on_cover, [0.5, 0.5]) / (12 * term_months)
