"""A feature as a short row of cells, of which only neighbours may share a band."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, divide, spread_rows
from insurance_monitor.coding import as_levels, place_numbers
from insurance_monitor.errors import InputError
from insurance_monitor.metrics import mid_ranks, quantile_edges
from insurance_monitor.modelling.bands.banding import Band, as_numbers
from insurance_monitor.modelling.bands.labels import level_label, range_labels
from insurance_monitor.modelling.bands.outcome import Outcome
from insurance_monitor.modelling.bands.tallies import EARLIER, Tallies

MOST_CELLS, SAMPLE = 100, 50_000  # size caps
RARE_ROWS, RARE_SHARE = 20, 0.005  # judgements


@dataclass(frozen=True)
class FeatureCells:
    """A feature's values are its levels, or narrow ranges of its numbers.

    Attributes:
        by_value: Tallies for each value, and last for missing.
        arrange: Each value's cell, given the period on which unordered levels are to be sorted.
        blind_groupings: Groupings of the values that owe nothing to the target, for testing it.
        describe: The bands, given each value's band.
        rare: The levels with too few rows to judge, which share a cell.
    """

    by_value: Tallies
    arrange: Callable[[slice], Ints]
    blind_groupings: list[Ints]
    describe: Callable[[Ints], list[Band]]
    rare: Sequence[int] = ()


def number_cells(values: pl.Series, outcome: Outcome) -> FeatureCells:
    numbers = as_numbers(values)
    finite = numbers[np.isfinite(numbers)]
    edges = _edges(finite)
    by_value = Tallies.of(outcome, place_numbers(numbers, edges).astype(np.intp), len(edges) + 2)

    def describe(band_of: Ints) -> list[Band]:
        cuts = [edges[n] for n in np.flatnonzero(np.diff(band_of))]
        labels = range_labels(cuts, finite.min(), whole_numbers=bool((finite == np.round(finite)).all()))
        return [Band(label, lower=cut) for label, cut in zip(labels, [None, *cuts], strict=True)]

    return FeatureCells(by_value, lambda _: np.arange(len(edges) + 1), _coarsenings(by_value), describe)


def level_cells(values: pl.Series, outcome: Outcome, order: Sequence[str] | None) -> FeatureCells:
    """Levels stand in their declared ``order``, or else in order of rate."""
    names, codes = as_levels(values)
    tallies = Tallies.of(outcome, codes, len(names) + 2)  # the levels, missing, and an empty row
    seen = {names[n]: int(n) for n in np.flatnonzero(tallies.weight()[: len(names)])}
    levels = list(order or sorted(seen))
    if undeclared := seen.keys() - set(levels):
        raise InputError(f"'{values.name}' has the level '{min(undeclared)}', which its order lacks. Add it.")
    by_value = tallies.take([*(seen.get(level, -1) for level in levels), len(names)])
    weights, earlier = by_value.weight()[:-1], by_value.weight(EARLIER)[:-1]

    def describe(band_of: Ints) -> list[Band]:
        groups = [tuple(levels[n] for n in np.flatnonzero(band_of == band)) for band in np.unique(band_of)]
        return [Band(level_label(group, bool(order)), levels=group) for group in groups]

    if order:
        return FeatureCells(
            by_value, lambda _: _at_most(MOST_CELLS, weights), _coarsenings(by_value), describe
        )
    rare = earlier <= min(RARE_ROWS * tallies.weights.sum() / len(codes), RARE_SHARE * earlier.sum())
    pool, blind = _pooling(rare), _pooling(weights < RARE_SHARE * weights.sum())
    pooled, rare_levels = by_value.pooled(pool), np.flatnonzero(rare).tolist()
    return FeatureCells(
        by_value, lambda period: _by_rate(pooled, period)[pool], [blind], describe, rare_levels
    )


def _edges(finite: np.ndarray) -> list[float]:
    """Every distinct value after the least, or percentiles, rounded as far as keeps them apart."""
    sample = finite[spread_rows(0, len(finite), SAMPLE)]
    values = np.unique(sample)
    if len(values) <= MOST_CELLS:
        return [_round_down(str(value), str(below)) for below, value in pairwise(values)]
    edges = quantile_edges(sample, MOST_CELLS)
    for digits in range(3, 18):
        rounded = np.array([float(f"{edge:.{digits}g}") for edge in edges])
        below = np.searchsorted(values, rounded.astype(values.dtype))
        if len(np.unique(below[(below > 0) & (below < len(values))])) >= 0.9 * len(edges):  # a judgement
            break
    return np.unique(rounded[(below > 0) & (below < len(values))]).tolist()


def _round_down(value: str, above: str) -> float:
    """As few as three figures of ``value``, if they still exceed the value before."""
    shorter = (Context(digits, ROUND_FLOOR).create_decimal(value) for digits in range(3, 20))
    return float(next(each for each in shorter if each > Decimal(above)))


def _at_most(cells: int, weights: Floats) -> Ints:
    """Neighbours merged into cells of near-equal weight."""
    if len(weights) <= cells:
        return np.arange(len(weights))
    cell = (mid_ranks(divide(weights, weights.sum())) * cells).astype(int)
    return np.unique(cell, return_inverse=True)[1]


def _coarsenings(by_value: Tallies) -> list[Ints]:
    """A gentle slope shows best in few groups, and a spike in many. The numbers are judgements."""
    return [_at_most(groups, by_value.weight()[:-1]) for groups in (3, 8, 30)]


def _pooling(pooled: np.ndarray) -> Ints:
    return np.unique(np.where(pooled, -1, np.arange(len(pooled))), return_inverse=True)[1]


def _by_rate(levels: Tallies, period: slice) -> Ints:
    """Each level's cell along the main axis of the scores, which for one score is the rate."""
    weights, excess, effects = levels.weight(period), levels.excess(period), levels.effects(period)
    spreads, axes = np.linalg.eigh(excess.T @ effects)
    position = effects @ (axes[:, -1] * np.sign(axes[-1, -1] or 1.0))
    if len(weights) > MOST_CELLS:  # Bühlmann's (1967) credibility keeps thin levels away from the ends
        variance = max(spreads[-1] - len(weights), 1.0) / (weights.sum() or 1.0)
        position *= weights * variance / (weights * variance + 1)
    order = np.argsort(position, kind="stable")
    return _at_most(MOST_CELLS, weights[order])[np.argsort(order)]
