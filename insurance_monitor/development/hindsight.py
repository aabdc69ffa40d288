"""How an earlier run's estimates have fared."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.development.book import BookDevelopment
from insurance_monitor.development.results import DevelopmentResult, LookBack, Projected, RunOff
from insurance_monitor.experience import Experience
from insurance_monitor.periods import months_until


def look_back(experience: Experience, development: BookDevelopment, previous: DevelopmentResult) -> LookBack:
    """Movement in ultimates, and actual against expected development, since the run that gave ``previous``.

    Only accidents up to that run's date count, so a year that has earned more since is compared like
    with like. The measure is ``incurred`` where both runs developed amounts, and otherwise ``count``.
    """
    since, first = previous.as_of, development.years[0]
    on_amounts = development.amounts is not None and "incurred" in previous.patterns
    measure: Projected = "incurred" if on_amounts else "count"
    earlier = [year for year in previous.years if year.accident_year in development.years]
    if since > development.as_of or not earlier:
        return LookBack(since, measure, [], None)

    projection = development.leading if on_amounts else development.counts
    then, now = months_until(since, first), months_until(development.as_of, first)
    month = np.arange(len(projection.expected))
    earned = projection.expected * np.clip((then - month) / (np.minimum(month + 1, now) - month), 0, 1)
    rows = [year.accident_year - first for year in earlier]
    was_reported, was_ultimate = np.array(
        [
            (year.reported, year.ultimate) if on_amounts else (year.reported_count, year.ultimate_count)
            for year in earlier
        ]
    ).T

    old = previous.patterns[measure]
    share_then, share_now = (old.by_year(earned, then, valued)[rows] for valued in (then, now))
    expected = (was_ultimate - was_reported) * divide(share_now - share_then, 1 - share_then)

    # Those accidents' part of today's reserve: all of it, unless their year has earned more since.
    part = divide(np.bincount(month // 12, earned), np.bincount(month // 12, projection.expected), 1.0)
    by_year = projection.pattern.by_year
    part *= divide(1 - by_year(earned, then, now), 1 - by_year(projection.expected, now, now), 1.0)
    reported = _reported_on(experience, since, on_amounts)[rows]
    ultimate = reported + (part * (projection.ultimates - projection.reported))[rows]

    columns = np.array([was_ultimate, ultimate, ultimate - was_ultimate, reported - was_reported, expected])
    years = [
        replace(RunOff(*each), accident_year=first + row)
        for row, each in zip(rows, columns.T.tolist(), strict=True)
    ]
    return LookBack(since, measure, years, RunOff(*columns.sum(axis=1).tolist()))


def _reported_on(experience: Experience, last_accident: date, on_amounts: bool) -> Floats:
    """Today's reported total of each year's accidents up to a date."""
    claims = experience.latest.filter(pl.col("accident_date") <= last_accident)
    years = experience.accident_years
    row = np.maximum(claims["accident_date"].dt.year().to_numpy() - years[0], 0)
    return np.bincount(row, claims["incurred"].to_numpy() if on_amounts else None, len(years)).astype(float)
