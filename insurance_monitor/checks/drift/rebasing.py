"""Rebases that reach new policies only, while those in force keep their old predictions."""

from dataclasses import replace

import numpy as np

from insurance_monitor.arrays import days, divide, spread_rows
from insurance_monitor.checks.drift.breaks import find_steps
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.development import ActualExpected

MOST_ROWS = 300_000  # a size cap
LEAST_REBASE = 0.02  # a judgement
QUANTILES = np.linspace(0.05, 0.95, 19)


def rebases(history: RecentExperience, kind: str) -> dict[int, float]:
    """By period of onset, the factors by which new policies' predictions were scaled.

    A rebase moves every quantile of the prediction alike and at once. A change of mix does not.
    """
    grid, covers = history.grid, history.experience.covers
    start = days(covers["start_date"])
    first, stop = np.searchsorted(start, grid.edges[[0, -1]].astype(start.dtype))
    rows = spread_rows(first, stop, MOST_ROWS)
    rows = rows[covers[kind].to_numpy()[rows] > 0]
    if not len(rows):
        return {}
    logs, period = np.log(covers[kind].to_numpy()[rows]), grid.index(start[rows])
    counts, totals = (np.bincount(period, w, grid.size) * 1.0 for w in (None, logs - logs.mean()))
    series = RatioSeries.of_means(totals, counts, divide(logs.var(), counts), grid.per_year)
    found = {}
    reach, gap = max(grid.per_year // 2, 1), int(grid.months == 1)  # a rebase may come in mid-month
    for onset in find_steps(series, bar=4).onsets:
        before = logs[(period >= onset - reach) & (period < onset - gap)]
        after = logs[(period >= onset + gap) & (period < onset + reach)]
        if len(before) and len(after):
            moves = np.quantile(after, QUANTILES) - np.quantile(before, QUANTILES)
            move = float(np.median(moves))
            if abs(move) >= max(LEAST_REBASE, 3 * np.quantile(np.abs(moves - move), 0.8)):
                found[onset] = float(np.exp(move))
    return found


def at_current_level(history: RecentExperience, kind: str) -> RecentExperience | None:
    """With each cover's prediction brought to today's level, if there has been a rebase."""
    found, book = rebases(history, kind), history.experience
    if not found or history.grid.per_year == 1:
        return None
    factors = np.ones(book.covers.height)
    for onset, factor in found.items():
        factors[days(book.covers["start_date"]) < history.grid.edges[onset]] *= factor
    current = replace(book, covers=book.covers.with_columns(book.covers[kind] * factors))
    return replace(history, table=ActualExpected(current, history.table.development))
