"""Rebases that reach new policies only, while those in force keep their old predictions."""

import numpy as np

from insurance_monitor.arrays import Floats, days
from insurance_monitor.checks.drift.binning import spread_rows
from insurance_monitor.checks.drift.breaks import find_steps
from insurance_monitor.checks.drift.grid import divide
from insurance_monitor.checks.drift.history import History
from insurance_monitor.checks.drift.series import Series

MOST_ROWS = 300_000
LEAST_REBASE = 0.02
QUANTILES = np.linspace(0.05, 0.95, 19)


def rebases(history: History, kind: str) -> dict[int, float]:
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
    series = Series.of_means(totals, counts, divide(logs.var(), counts), grid.per_year)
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


def to_current_level(history: History, kind: str) -> Floats | None:
    """The factor that brings each cover's prediction to today's level, if there has been a rebase."""
    found = rebases(history, kind)
    if not found or history.grid.per_year == 1:
        return None
    start = days(history.experience.covers["start_date"])
    factors = np.ones(len(start))
    for onset, factor in found.items():
        factors[start < history.grid.edges[onset]] *= factor
    return factors
