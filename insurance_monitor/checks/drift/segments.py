"""The parts of a book that are checked on their own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags
from insurance_monitor.checks.drift.binning import Binning
from insurance_monitor.checks.drift.results import Members
from insurance_monitor.coding import labelled
from insurance_monitor.errors import InputError

DECILE = "predicted decile"
MOST_LEVELS_RECORDED = 100  # a size cap


def plain_segments(features: pl.DataFrame) -> dict[str, pl.Series]:
    """Each feature as Enum labels: up to five quantile bands, or the levels with 1% of rows or more."""
    segments = {}
    for feature in features:
        binning = Binning.fit(feature, bins=5, rare=0.01)
        segments[feature.name] = labelled(feature.name, binning.labels, binning.assign(feature))
    return segments


@dataclass(frozen=True)
class Segmentation:
    """A division of the book: each cover's number among ``labels``."""

    feature: str
    labels: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, feature: str, bands: pl.Series, covers: int) -> Self:
        if not isinstance(bands.dtype, pl.Enum) or bands.null_count() or len(bands) != covers:
            raise InputError(
                f"The segments of '{feature}' are {len(bands)} values of type {bands.dtype.base_type()} with "
                f"{bands.null_count()} nulls. Give an Enum label for each of the {covers} covers, "
                "as plain_segments does."
            )
        return cls(feature, bands.dtype.categories.to_list(), bands.to_physical().to_numpy())

    @classmethod
    def deciles(cls, predicted: pl.Series) -> Self:
        binning = Binning.fit(predicted, bins=10)
        labels = [str(n) for n in range(1, len(binning.labels))]
        return cls(DECILE, labels, binning.assign(predicted).astype(np.uint8))


def describe(features: pl.DataFrame, feature: str, members: Flags) -> Members | None:
    if feature not in features.columns:
        return None
    values = features[feature].filter(members)
    if values.dtype.is_numeric():
        return Members(values.has_nulls(), *values.to_frame("x").select(pl.min("x"), most=pl.max("x")).row(0))
    levels = sorted(values.drop_nulls().unique().cast(pl.String))
    return Members(values.has_nulls(), levels=levels) if len(levels) <= MOST_LEVELS_RECORDED else None


def recall(features: pl.DataFrame, feature: str, members: Members | None) -> Flags | None:
    """The covers that fit such a description, or None if the feature has gone or changed type."""
    if not members or feature not in features.columns:
        return None
    values = features[feature]
    if values.dtype.is_numeric() == (members.levels is not None):
        return None
    if members.levels is not None:
        inside = values.cast(pl.String).is_in(members.levels)
    elif members.least is None:
        inside = values != values
    else:
        inside = values.is_between(members.least, members.most)
    return inside.fill_null(members.missing).to_numpy()
