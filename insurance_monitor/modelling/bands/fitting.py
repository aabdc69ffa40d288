"""Finds each feature's bands on the earlier rows, and keeps them only if the later rows agree."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl
from scipy.special import ndtr

from insurance_monitor.arrays import Ints
from insurance_monitor.config.bands import BandSettings
from insurance_monitor.config.section import suggest
from insurance_monitor.errors import InputError
from insurance_monitor.modelling.bands.banding import MISSING, PRESENT, WHOLE, Band, Banding
from insurance_monitor.modelling.bands.cells import FeatureCells, level_cells, number_cells
from insurance_monitor.modelling.bands.labels import distinct
from insurance_monitor.modelling.bands.outcome import Outcome
from insurance_monitor.modelling.bands.search import best_cuts
from insurance_monitor.modelling.bands.tallies import BOTH, EARLIER, Tallies

CANDIDATES = 20  # a size cap
# Judgements: the χ² that one more band must add, the level of the test for a signal, and the held-out z to pass.
PRICE_OF_A_BAND, SIGNIFICANCE, LEAST_HELD_OUT_Z = 3.0, 0.01, 1.0


def fit_bands(
    features: pl.DataFrame, outcome: Outcome, settings: BandSettings | None = None
) -> list[Banding]:
    """Bands for every column: ranges of numbers, runs of a declared order, or groups of levels."""
    settings = settings or BandSettings()
    if features.width and features.height != len(outcome.values):
        raise InputError(f"There are {features.height:,} rows of features and {len(outcome.values):,} of y.")
    for name in settings.orders:
        if name not in features.columns:
            raise InputError(
                f"An order is given for '{name}', which is no feature. {suggest(name, features.columns)}"
            )
        if features[name].dtype.is_numeric():
            raise InputError(f"'{name}' holds numbers, which have their own order. Remove the declared one.")
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(lambda values: _fit_feature(values, outcome, settings), features))


def _fit_feature(values: pl.Series, outcome: Outcome, settings: BandSettings) -> Banding:
    numeric, order = values.dtype.is_numeric(), settings.orders.get(values.name)
    cells = number_cells(values, outcome) if numeric else level_cells(values, outcome, order)
    band_of = _group_values(cells, outcome, settings)
    count = band_of.max(initial=0) + 1
    tallies = cells.by_value.pooled(np.append(band_of, count))
    if count > 1:
        bands = [*cells.describe(band_of), Band(MISSING)]
    elif tallies.p_value() < SIGNIFICANCE / 2 and _holds(tallies):
        bands = [Band(PRESENT), Band(MISSING)]
    else:
        bands, tallies = [Band(WHOLE)], tallies.cut((0,))

    labels, weights = distinct([band.label for band in bands]), tallies.weight()
    shares, totals = (weights / weights.sum()).tolist(), tallies.totals.sum(axis=1)
    measured = tuple(
        replace(
            bands[n], label=labels[n], exposure=weight, share=shares[n], rate=outcome.rate(weight, totals[n])
        )
        for n, weight in enumerate(weights.tolist())
        if weight
    )
    unseen = (
        band_of[cells.rare[0]] if cells.rare else np.square(tallies.effects()[:count]).sum(axis=1).argmin()
    )
    association = tallies.tau_c() if outcome.kind == "ordered" else tallies.cramers_v()
    return Banding(values.name, numeric, measured, association if len(bands) > 1 else 0.0, int(unseen))


def _group_values(cells: FeatureCells, outcome: Outcome, settings: BandSettings) -> Ints:
    """Each value's band. The best grouping of the earlier rows that holds on the later settles how many.

    The cuts are then placed on all rows, as any model is refitted after validation, and must still hold.
    """
    whole = np.zeros(len(cells.by_value.weights) - 1, np.intp)
    candidates = _candidates(cells, outcome, EARLIER, settings.min_share, settings.max_bands)
    leader = next(candidates, None)
    if leader is None or not _has_signal(cells, leader[1]):
        return whole
    held = next((band_of for band_of, bands in chain([leader], candidates) if _holds(bands)), None)
    if held is None:
        return whole
    refitted = _candidates(cells, outcome, BOTH, settings.min_share, held.max() + 1)
    return next((band_of for band_of, bands in refitted if _holds(bands)), held)


def _candidates(
    cells: FeatureCells, outcome: Outcome, period: slice, min_share: float, max_bands: int
) -> Iterator[tuple[Ints, Tallies]]:
    """The best groupings of one period's rows, in order: each value's band, and the bands' tallies."""
    cell_of = cells.arrange(period)
    row = cells.by_value.pooled(cell_of)
    shares = row.weight() / cells.by_value.weights.sum()
    price, ranked = PRICE_OF_A_BAND + max(row.loadings.shape[1] - 2, 0), []
    for alike in best_cuts(row.weight(period), row.excess(period), shares, min_share, max_bands, CANDIDATES):
        cuts = [starts for _, starts in alike]
        if outcome.kind == "ordered":  # τ-c does not add up by band, so it sorts what H has found
            cuts.sort(key=lambda starts: -row.cut(starts).tau_c(period))
        ranked += [
            (price * len(starts) - gain, starts) for (gain, _), starts in zip(alike, cuts, strict=True)
        ]
    for _, starts in sorted(ranked):
        yield np.searchsorted(starts, cell_of, side="right") - 1, row.cut(starts)


def _has_signal(cells: FeatureCells, leader: Tallies) -> bool:
    """Neither test is flattered by the search. The held-out one alone can see many thin levels."""
    blind = min(cells.by_value.pooled(groups).p_value() for groups in cells.blind_groupings)
    return min(blind * len(cells.blind_groupings), 2 * ndtr(-leader.held_out_z())) <= SIGNIFICANCE


def _holds(bands: Tallies) -> bool:
    return bands.steps_repeat() and bands.held_out_z() > LEAST_HELD_OUT_Z
