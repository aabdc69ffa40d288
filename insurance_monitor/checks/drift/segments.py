"""The parts of a book that are checked on their own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats
from insurance_monitor.checks.drift.binning import MISSING, Binning
from insurance_monitor.checks.drift.results import Condition, DriftVerdict, Members, segment_name
from insurance_monitor.coding import labelled
from insurance_monitor.errors import InputError
from insurance_monitor.models.relativities import CROSS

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
    ordered: bool = False

    @cached_property
    def groups(self) -> tuple[list[str], Floats]:
        """The names and members of each band and, for numbers, of each run of bands that reaches an end."""
        names, place = list(self.labels), np.arange(len(self.labels))
        rows, bands = list(np.eye(len(names))), len(names) - 1
        for cut in range(1, bands if self.ordered and names[-1] == MISSING else 0):
            if edge := re.match(r"-?\d+(\.\d+)?(e[-+]\d+)?", self.labels[cut]):
                tails = {f"<{edge[0]}": place < cut, f"{edge[0]}+": (place >= cut) & (place < bands)}
                names += [name for name, inside in tails.items() if inside.sum() > 1]
                rows += [inside.astype(np.float64) for inside in tails.values() if inside.sum() > 1]
        return names, np.array(rows)

    def members(self, label: str) -> Flags:
        names, rows = self.groups
        return (rows[names.index(label)] > 0)[self.codes]

    @classmethod
    def of(cls, feature: str, bands: pl.Series, features: pl.DataFrame, covers: int) -> Self:
        if not isinstance(bands.dtype, pl.Enum) or bands.null_count() or len(bands) != covers:
            raise InputError(
                f"The segments of '{feature}' are {len(bands)} values of type {bands.dtype.base_type()} with "
                f"{bands.null_count()} nulls. Give an Enum label for each of the {covers} covers, "
                "as plain_segments does."
            )
        ordered = feature in features.columns and features[feature].dtype.is_numeric()
        return cls(feature, bands.dtype.categories.to_list(), bands.to_physical().to_numpy(), ordered)

    @classmethod
    def deciles(cls, predicted: pl.Series) -> Self:
        binning = Binning.fit(predicted, bins=10)
        labels = [str(n) for n in range(1, len(binning.labels))]
        return cls(DECILE, labels, binning.assign(predicted).astype(np.uint8))


@dataclass(frozen=True)
class Segment:
    """The covers that meet one condition or two. ``rivals`` is the number that it was picked from."""

    conditions: tuple[Condition, ...]
    members: Flags
    rivals: float

    @classmethod
    def of(cls, features: pl.DataFrame, groups: Sequence[tuple[Segmentation, str]], rivals: float) -> Self:
        inside = [split.members(label) for split, label in groups]
        conditions = (
            Condition(split.feature, label, _describe(features, split.feature, each))
            for (split, label), each in zip(groups, inside, strict=True)
        )
        return cls(tuple(conditions), np.all(inside, axis=0), rivals)

    @classmethod
    def of_alert(
        cls,
        alert: DriftVerdict,
        features: pl.DataFrame,
        splits: Sequence[Segmentation],
        rivals: Sequence[float],
    ) -> Self | None:
        """Even if the bands have been redrawn since. ``rivals`` are for one condition and for two."""
        name, figures = alert.segment or "", alert.figures
        feature = figures.feature or name.partition("=")[0]
        conditions = figures.conditions or (
            Condition(feature, name.removeprefix(f"{feature}="), figures.members),
        )
        inside = []
        for each in conditions:
            split = next((s for s in splits if s.feature == each.feature and each.label in s.groups[0]), None)
            members = split.members(each.label) if split else _recall(features, each.feature, each.members)
            if members is None:
                return None
            inside.append(members)
        return cls(conditions, np.all(inside, axis=0), rivals[len(conditions) - 1])

    @property
    def name(self) -> str | None:
        return segment_name(self.conditions)

    @property
    def is_rated(self) -> bool:
        """Whether a table of relativities can name it."""
        levels = [level for each in self.conditions if each.members for level in each.members.levels or ()]
        is_crossed = self.conditions[1:] or CROSS.search(self.conditions[0].feature)
        return all(each.members for each in self.conditions) and not (
            is_crossed and any(map(CROSS.search, levels))
        )

    def overlaps(self, other: Self) -> bool:
        """Two rows for the same features may not hold the same policy."""
        features = [sorted(each.feature for each in segment.conditions) for segment in (self, other)]
        return features[0] == features[1] and bool((self.members & other.members).any())


def _describe(features: pl.DataFrame, feature: str, members: Flags) -> Members | None:
    if feature not in features.columns:
        return None
    values = features[feature].filter(members)
    if values.dtype.is_numeric():
        return Members(values.has_nulls(), *values.to_frame("x").select(pl.min("x"), most=pl.max("x")).row(0))
    levels = sorted(values.drop_nulls().unique().cast(pl.String))
    return Members(values.has_nulls(), levels=tuple(levels)) if len(levels) <= MOST_LEVELS_RECORDED else None


def _recall(features: pl.DataFrame, feature: str, members: Members | None) -> Flags | None:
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
