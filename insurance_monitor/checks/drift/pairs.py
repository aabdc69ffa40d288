"""A quick search of the cells that two features make together, for those that deserve the full model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from insurance_monitor.arrays import Floats, Ints, divide, spread_rows, tally
from insurance_monitor.checks.drift.breakdown import LEAST_CLAIMS
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.segments import Segmentation
from insurance_monitor.development.emergence import valued

MOST_COVERS, MOST_FEATURES = 100_000, 12  # size caps
MONTHS_BACK = 6, 15, 48  # a judgement: any onset in the last four years is near one of these
Cell = tuple[tuple[Segmentation, str], tuple[Segmentation, str]]


def screen_pairs(measure: Portion, splits: Sequence[Segmentation]) -> list[tuple[float, Cell]]:
    """The cell of each pair that stands out most, with its score. A cell shows in its margins, so the
    ``splits`` come strongest first.
    """
    history, table = measure.history, measure.history.table
    stop = history.grid.first + history.grid.size * history.grid.months
    unseen = history.grid.first + history.unseen * history.grid.months
    firsts = sorted({max(stop - max(months, history.grid.months), unseen) for months in MONTHS_BACK})
    month = np.arange(table.calendar.size)
    windows = (
        np.array([(month >= first) & (month < stop) for first in firsts])
        * table.emergence[measure.kind].shares
    )
    (claims, actual), (rows, expected) = _rows(measure, windows)
    if not actual.any():
        return []
    # The variance for each unit of mean.
    size = np.full(len(windows), divide(np.square(actual).sum(), np.abs(actual).sum()))
    if not measure.per_year:
        size = (size - divide(actual.sum(axis=1), np.count_nonzero(actual, axis=1))).clip(1e-9)
    expected *= divide(actual.sum(axis=1), expected.sum(axis=1))[:, None]
    # A sample of covers adds its own variance.
    size += divide(np.square(expected).sum(axis=1), expected.sum(axis=1)) * measure.per_year
    codes = [(split, split.codes.take(claims), split.codes.take(rows)) for split in splits[:MOST_FEATURES]]
    found = []
    for (one, *down), (other, *across) in combinations(codes, 2):
        shape = len(one.labels), len(other.labels)
        observed, due = (
            one.groups[1]
            @ np.array([tally(down[n], across[n], each, shape) for each in values])
            @ other.groups[1].T
            for n, values in enumerate((actual, expected))
        )
        share = divide(due, expected.sum(axis=1)[:, None, None])
        ratio, scale = divide(observed, due, 1.0).clip(0), size[:, None, None]
        error = np.sqrt(divide(scale * (1 - share).clip(0), due))
        searched = (np.maximum(observed, due) >= LEAST_CLAIMS * scale) & (share < 0.5)
        z = (np.abs(divide(ratio**measure.power - 1, measure.power * error)) * searched).max(axis=0)
        row, column = np.unravel_index(z.argmax(), z.shape)
        found.append((float(z.max()), ((one, one.groups[0][row]), (other, other.groups[0][column]))))
    return found


def _rows(measure: Portion, windows: Floats) -> tuple[tuple[Ints, Floats], tuple[Ints, Floats]]:
    """The covers that have claims, and those that expect them, each with its values shaped (windows, rows)."""
    table, book = measure.history.table, measure.history.experience
    kept = np.ones(book.covers.height, bool) if measure.kept is None else measure.kept
    claim = np.flatnonzero(kept[table.cover] & (windows[0, table.month] != 0))
    value, predicted = np.ones(len(table.cover)), np.ones(len(table.cover))
    if measure.kind != "frequency":
        value, predicted = map(book.at_latest, valued(book, measure.kind, table.development.months.cap))
    claims = table.cover[claim], value[claim] * (windows[:, table.month[claim]] != 0)
    if not measure.per_year:
        return claims, (table.cover[claim], predicted[claim] * windows[:, table.month[claim]])
    on_risk = np.flatnonzero(
        kept & (book.covers["end_date"] >= table.calendar.start(int((windows[0] != 0).argmax()))).to_numpy()
    )
    rows = on_risk[spread_rows(0, len(on_risk), MOST_COVERS)]
    rate = book.covers[measure.kind].gather(rows).to_numpy()
    return claims, (rows, np.array([table.calendar.weighted_exposure(each, rows) * rate for each in windows]))
