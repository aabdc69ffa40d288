"""The segments in which a book is judged. Alerts are named after them, so they must not move."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.checks.drift.binning import Binning
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.coding import as_levels, labelled
from insurance_monitor.config.book import BookSettings
from insurance_monitor.experience import Experience, earned_exposure
from insurance_monitor.modelling.bands import Banding, Outcome, fit_bands
from insurance_monitor.modelling.bands.banding import MISSING
from insurance_monitor.modelling.bands.labels import distinct, level_label

COVERS_WANTED, FEW_LEVELS = 300_000, 20  # size caps
# A judgement: a quintile edge is added to the bands' cuts if it is this share of the rows away from all of them.
CLEARANCE = 0.12


def segments_for(
    experience: Experience, settings: BookSettings, trained_through: date | None = None
) -> Mapping[str, pl.Series]:
    """Each feature's segment for every cover, drawn as the book stood when its first model was trained.

    Drift can begin where there was no signal, so bands never hide a common level or a wide range.
    """
    training = _training(experience, trained_through or settings.models[0].trained_through)
    if training is None:
        return plain_segments(experience.features)
    reference, outcome = training
    reference = pl.DataFrame([values for values in reference if _needs_bands(values)])
    orders = {name: order for name, order in settings.bands.orders.items() if name in reference.columns}
    segments = {}
    for banding in fit_bands(reference, outcome, settings.bands.model_copy(update={"orders": orders})):
        values, earlier = experience.features[banding.feature], reference[banding.feature]
        if banding.numeric:
            segments[values.name] = _ranges(values, earlier, banding)
        elif banding.is_split:
            segments[values.name] = _groups(values, earlier, banding, settings.bands.min_share)
    segments |= plain_segments(
        pl.DataFrame([each for each in experience.features if each.name not in segments])
    )
    return {name: segments[name] for name in experience.features.columns}


def _training(experience: Experience, last: date) -> tuple[pl.DataFrame, Outcome] | None:
    """The covers of the latest whole years, and their claims reported by ``last``.

    No rows are sampled, since one restated policy would then redraw the whole sample.
    """
    starts = experience.covers["start_date"]
    stop = int(starts.search_sorted(last, side="right"))
    if not stop:
        return None
    first = int(starts.search_sorted(date(starts[max(stop - COVERS_WANTED, 0)].year, 1, 1), side="left"))
    exposure = experience.covers[first:stop].select(earned_exposure(last=last)).to_series()
    if not exposure.sum():
        return None
    claims = experience.claims.filter(pl.col("report_date") <= last)["cover"].to_numpy()
    counts = np.bincount(claims, minlength=stop)[first:stop]
    return experience.features[first:stop], Outcome.of(counts, "frequency", exposure, starts[first:stop])


def _needs_bands(values: pl.Series) -> bool:
    if values.dtype.is_numeric():
        return values.min() != values.max()
    return values.n_unique() > FEW_LEVELS


def _ranges(values: pl.Series, earlier: pl.Series, banding: Banding) -> pl.Series:
    plain = Binning.fit(earlier, bins=5)
    quintiles = plain.edges or ()
    below = {
        edge: float(np.mean(earlier.to_numpy() < np.float32(edge))) for edge in (*quintiles, *banding.cuts)
    }
    clear = [
        edge for edge in quintiles if all(abs(below[edge] - below[cut]) >= CLEARANCE for cut in banding.cuts)
    ]
    binning = replace(plain, edges=tuple(sorted([*banding.cuts, *clear])))
    return labelled(values.name, binning.labels, binning.assign(values))


def _groups(values: pl.Series, earlier: pl.Series, banding: Banding, min_share: float) -> pl.Series:
    """Levels large enough to be a band keep their names, and the rest go by their band."""
    names, codes = as_levels(earlier)
    shares = np.bincount(codes, minlength=len(names) + 1)[:-1] / len(codes)
    common = {names[n] for n in np.flatnonzero(shares >= min_share)}
    rest = [[level for level in band.levels if level not in common] for band in banding.bands]
    groups = [*([level] for level in sorted(common)), *filter(None, rest)]
    place = {level: n for n, group in enumerate(groups) for level in group}
    labels = distinct([*(level_label(group, ordinal=False) for group in groups), "(new)", MISSING])
    names, codes = as_levels(values)
    segment_of = np.array([*(place.get(name, len(groups)) for name in names), len(groups) + 1])
    return labelled(values.name, labels, segment_of[codes])
