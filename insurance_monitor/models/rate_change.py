"""The size of one repricing for each kind of policy.

Shallow trees split on the difference between the mean residual after and before (Athey and Imbens, 2016).
One tree recovers a rebase of a few segments, and a sum of trees approximates a refit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats, Ints, divide, tally
from insurance_monitor.coding import as_levels, place_numbers

MOST_CODES, COARSE_CODES, DEPTH, MOST_SPLITS = 100, 12, 3, 70  # size caps
# Judgements: the z² that a split needs, the least difference worth one, and the rows it needs on each side.
Z_SQUARED, LEAST_DIFFERENCE, FEWEST_ROWS = 25, 0.01, 5
MOST_SEGMENTS = 8  # a judgement: a change that needs more rules than this was fitted, and not typed


@dataclass(frozen=True)
class CodedFeature:
    """A number's code is its place among the ``cuts``, and missing is last. Rare ``levels`` share the last code."""

    name: str
    codes: Ints
    cuts: list[float] | None = None
    levels: list[str] | None = None

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        if values.dtype.is_numeric():
            numbers = values.cast(pl.Float64).to_numpy()
            known = np.sort(numbers[~np.isnan(numbers)])
            cuts = np.unique(known)
            if len(cuts) > MOST_CODES:
                cuts = np.unique(known[np.arange(MOST_CODES) * len(known) // MOST_CODES])
            codes = np.minimum(place_numbers(numbers, cuts[1:].tolist()), len(cuts), dtype=np.intp)
            return cls(values.name, codes, cuts[1:].tolist())
        names, codes = as_levels(values)
        common = np.argsort(-np.bincount(codes, minlength=len(names) + 1)[:-1], kind="stable")[:MOST_CODES]
        place = np.full(len(names) + 1, len(common))
        place[common] = np.arange(len(common))
        return cls(values.name, place[codes], levels=[names[n] for n in common])

    @cached_property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def coarse(self) -> Ints:
        """Numbers in a few groups of like size, so that a month has enough rows in each."""
        if self.cuts is None or self.size <= COARSE_CODES:
            return self.codes
        counts = np.bincount(self.codes)
        return ((counts.cumsum() - counts) * COARSE_CODES // len(self.codes))[self.codes]


@dataclass(frozen=True)
class Condition:
    """A number ``below`` a cut or text among ``levels`` or, if not ``holds``, anything else."""

    feature: str
    below: float | None = None
    levels: tuple[str, ...] = ()
    holds: bool = True

    def met(self, features: pl.DataFrame) -> Flags:
        values = features[self.feature]
        if self.below is None:
            names, codes = as_levels(values)
            inside = np.array([*(name in self.levels for name in names), False])[codes]
        else:
            inside = (values < self.below).fill_null(False).to_numpy()
        return inside if self.holds else ~inside


@dataclass(frozen=True)
class Adjustment:
    conditions: tuple[Condition, ...]
    log_factor: float


@dataclass(frozen=True)
class RateChange:
    """From ``day``, log predictions rose by ``level``, and by each rule that a policy meets."""

    day: date
    level: float
    rules: tuple[Adjustment, ...] = ()

    @property
    def factor(self) -> float:
        return float(np.exp(self.level))

    @property
    def is_refit(self) -> bool:
        return len(self.rules) > MOST_SEGMENTS

    def log_factors(self, features: pl.DataFrame) -> Floats | float:
        if not self.rules:
            return self.level
        conditions = {each for rule in self.rules for each in rule.conditions}
        met, total = {each: each.met(features) for each in conditions}, np.full(features.height, self.level)
        for rule in self.rules:
            total += rule.log_factor * np.logical_and.reduce([met[each] for each in rule.conditions])
        return total


def fit_rate_change(
    day: date, residuals: Floats, features: Sequence[CodedFeature], cut: int, wide: slice, near: slice
) -> RateChange:
    """Rows from ``cut`` came after. The rules come from the ``wide`` rows, and the level from the ``near`` ones."""
    after = np.arange(wide.start, wide.stop) >= cut
    features = [replace(each, codes=each.codes[wide]) for each in features]
    rules, relative = _boost(residuals[wide], after, features, [DEPTH])
    if len(rules) > MOST_SEGMENTS:  # deep trees would leave steps across a refit's smooth main effects
        rules, relative = _boost(residuals[wide], after, features, [1, DEPTH])
    levelled = residuals[wide] + relative * ~after
    for feature in features if rules else ():  # the residuals were of a fit that straddled the change
        within = levelled - np.where(after, levelled[after].mean(), levelled[~after].mean())
        levelled -= divide(np.bincount(feature.codes, within), np.bincount(feature.codes))[feature.codes]
    sides = np.split(levelled[near.start - wide.start : near.stop - wide.start], [cut - near.start])
    level, error = (
        float(sides[1].mean() - sides[0].mean()),
        np.sqrt(sum(each.var() / len(each) for each in sides)),
    )
    unmoved = 0 < len(rules) <= MOST_SEGMENTS and abs(level) < max(LEAST_DIFFERENCE, 3 * error)
    return RateChange(day, 0.0 if unmoved else level, tuple(rules))


def _boost(
    residuals: Floats, after: Flags, features: Sequence[CodedFeature], depths: Sequence[int]
) -> tuple[list[Adjustment], Floats]:
    """Trees of each depth in turn until none splits, as rules and as each row's total of them."""
    left, rules, relative = residuals.copy(), [], np.zeros(len(residuals))
    for depth in depths:
        for _ in range(MOST_SPLITS // (2**depth - 1)):
            found = _leaves(left, after, features, np.arange(len(left)), depth)
            leaves, jumps = sorted(found, key=lambda leaf: -len(leaf[1])), []
            if len(leaves) == 1:
                break
            for conditions, rows in leaves:
                means = divide(np.bincount(after[rows], left[rows], 2), np.bincount(after[rows], None, 2))
                left[rows] -= means[after[rows].astype(np.intp)]
                jumps.append(float(means[1] - means[0]))
                if (
                    abs(jump := jumps[-1] - jumps[0]) >= LEAST_DIFFERENCE / 2
                ):  # the largest leaf takes the level
                    rules.append(Adjustment(conditions, jump))
                    relative[rows] += jump
    return rules, relative


def _leaves(
    values: Floats,
    after: Flags,
    features: Sequence[CodedFeature],
    rows: Ints,
    depth: int,
    path: tuple[Condition, ...] = (),
) -> Iterator[tuple[tuple[Condition, ...], Ints]]:
    own, side = values[rows], after[rows].astype(np.intp)
    splits = (
        [_best_split(each, each.codes[rows], own, side) for each in features] if len(path) < depth else []
    )
    if not (best := max(filter(None, splits), key=lambda split: split[0], default=None)):
        yield path, rows
        return
    _, condition, inside = best
    yield from _leaves(values, after, features, rows[inside], depth, (*path, condition))
    yield from _leaves(
        values, after, features, rows[~inside], depth, (*path, replace(condition, holds=False))
    )


def _best_split(
    feature: CodedFeature, codes: Ints, values: Floats, side: Ints
) -> tuple[float, Condition, Flags] | None:
    """The split that removes most squared error, among those that pass Welch's (1947) test."""
    totals = np.array([tally(side, codes, each, (2, feature.size)) for each in (None, values, values**2)])
    order = np.flatnonzero(totals[0].any(axis=0))
    if feature.levels is not None:
        means, usual = (
            divide(totals[1], totals[0]),
            np.diff(divide(totals[1].sum(axis=1), totals[0].sum(axis=1))),
        )
        order = order[
            np.argsort(np.where(totals[0].all(axis=0), means[1] - means[0], usual)[order], kind="stable")
        ]
    if len(order) < 2:
        return None
    lower = totals[..., order].cumsum(axis=-1)[..., :-1]
    counts, sums, squares = np.stack([lower, totals.sum(axis=-1, keepdims=True) - lower], axis=1)
    means, cells = divide(sums, counts), (0, 1)
    difference, within = (
        means[0, 1] - means[0, 0] - means[1, 1] + means[1, 0],
        (squares - sums * means).clip(0),
    )
    # A handful of rows can look tighter than they are, so none is taken as tighter than all together.
    variances = np.maximum(divide(within, counts), divide(within.sum(cells), counts.sum(cells)))
    # Sorting levels by their jumps finds a gap in any noise, of about one χ² for each level.
    bar = Z_SQUARED + len(order) * (feature.levels is not None)
    passes = difference**2 > np.maximum(bar * divide(variances, counts).sum(cells), LEAST_DIFFERENCE**2)
    gains = divide(difference**2, divide(1, counts).sum(cells)) * passes * (counts >= FEWEST_ROWS).all(cells)
    at = int(np.argmax(gains))
    if not gains[at]:
        return None
    chosen, others = order[: at + 1], order[at + 1 :]
    if feature.levels is None:
        cuts = [*(feature.cuts or []), np.inf]
        return float(gains[at]), Condition(feature.name, below=cuts[chosen[-1]]), codes <= chosen[-1]
    # The side that is named must not hold the rare levels, and is otherwise the smaller.
    rare = len(feature.levels)
    if rare in chosen or (rare not in others and counts[0, :, at].sum() > counts[1, :, at].sum()):
        chosen = others
    levels = tuple(sorted(feature.levels[n] for n in chosen))
    return float(gains[at]), Condition(feature.name, levels=levels), np.isin(codes, chosen)
