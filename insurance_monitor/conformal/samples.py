"""The rows that intervals are calibrated on, judged on and issued for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from insurance_monitor.arrays import Flags, Floats, Ints
from insurance_monitor.coding import as_levels
from insurance_monitor.errors import InputError

Side = Literal["two-sided", "upper"]

TINY = 1e-12  # keeps logs and ratios finite
MAX_ZERO_ROWS = 40_000  # size cap
MISSING = "(missing)"


def subsample(size: int, most: int) -> Ints:
    """``most`` places among ``size``, or all of them: one from each stretch of equal length.

    Its place in the stretch follows the golden ratio, which no cycle in a book's order can share.
    """
    if size <= most:
        return np.arange(size)
    stretch, edges = np.arange(most), np.arange(most + 1) * size // most
    return edges[:-1] + (stretch * (5**0.5 - 1) / 2 % 1 * np.diff(edges)).astype(np.intp)


def group_codes(labels: pl.Series, most: int | None = None) -> tuple[list[str], Ints]:
    """The labels that occur, in order and as text, and each row's place among them.

    >>> names, codes = group_codes(pl.Series([10, 2, 10, 2, 7, None]), most=3)
    >>> names, codes.tolist()
    (['2', '10', '(other)'], [1, 0, 1, 0, 2, 2])
    """
    if labels.dtype.is_numeric():
        # A book holds numbers as Float32, and a quote may give the same one as an integer.
        numbers, codes = np.unique(labels.cast(pl.Float32).to_numpy(), return_inverse=True)
        names = pl.Series(numbers[~np.isnan(numbers)]).cast(pl.String).str.strip_suffix(".0").to_list()
    else:
        names, codes = as_levels(labels.cast(pl.String) if labels.dtype.is_temporal() else labels)
    rows = np.bincount(codes)
    kept, other = np.flatnonzero(rows), []
    if most and len(kept) > most:
        kept, other = np.sort(np.argsort(-rows, kind="stable")[: most - 1]), ["(other)"]
    place = np.full(len(rows), len(kept))
    place[kept] = np.arange(len(kept))
    return [names[at] if at < len(names) else MISSING for at in kept] + other, place[codes]


@dataclass(frozen=True)
class Risks:
    """What is known of each row before its outcome.

    Attributes:
        rate: The model's prediction: per year for cost and count, per claim for severity.
        exposure: Years of cover; 1 for severity.
        frequency: Predicted claims per year, which tells a cost interval how likely zero is.
        features: Needed only for segments and spread models.
    """

    rate: Floats
    exposure: Floats
    frequency: Floats | None = None
    features: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.rate)

    @cached_property
    def point(self) -> Floats:
        return self.rate * self.exposure

    @cached_property
    def log_rate(self) -> Floats:
        return np.log(np.maximum(self.rate, TINY))

    @cached_property
    def log_exposure(self) -> Floats:
        return np.log(np.maximum(self.exposure, TINY))

    @cached_property
    def log_frequency(self) -> Floats:
        """Without a frequency model, the rate is the best guide to how often claims come."""
        return self.log_rate if self.frequency is None else np.log(np.maximum(self.frequency, TINY))

    @property
    def usable(self) -> Flags:
        inputs = [self.rate, self.exposure] + ([] if self.frequency is None else [self.frequency])
        return np.logical_and.reduce([(values >= 0) & (values < np.inf) for values in inputs])

    def take(self, rows: Ints) -> "Risks":
        frequency = None if self.frequency is None else self.frequency[rows]
        features = None if self.features is None else self.features[rows]
        return Risks(self.rate[rows], self.exposure[rows], frequency, features)

    def columns(self, names: list[str]) -> pl.DataFrame:
        given = [] if self.features is None else self.features.columns
        if absent := [name for name in names if name not in given]:
            raise InputError(f"These intervals depend on {', '.join(absent)}. Pass them among the features.")
        assert self.features is not None
        return self.features[names]


@dataclass(frozen=True)
class WeightedSample:
    """Outcomes whose weights add up to the real number of rows, however many draws are pooled.

    Attributes:
        weight: Under 1 where draws disagree, and over 1 for an entry that stands in for others.
        policy: Each entry's cover, or in a notebook its row. It must owe nothing to the outcome.
        set_aside: The rows left out for want of exposure, a prediction or an outcome.
    """

    risks: Risks
    outcome: Floats
    weight: Floats
    policy: Ints
    set_aside: int = 0

    @classmethod
    def of(cls, risks: Risks, outcome: Floats, weight: Floats, policy: Ints) -> Self:
        usable = risks.usable & (risks.exposure > 0) & np.isfinite(outcome)
        whole = cls(risks, outcome, weight, policy, round(float(weight[~usable].sum())))
        return whole if usable.all() else whole.where(usable)

    @property
    def size(self) -> int:
        return round(float(self.weight.sum()))

    def where(self, kept: Flags) -> Self:
        return self._take(np.flatnonzero(kept), self.weight[kept])

    def split(self, share: float) -> tuple[Self, Self]:
        """About ``share`` of the policies, chosen by their numbers alone, and the rest.

        Multiples of √2 follow no cycle that a book's numbering could share, nor that of :func:`subsample`.
        """
        chosen = (self.policy + 1) * 2**0.5 % 1 < share
        return self.where(chosen), self.where(~chosen)

    def shuffled(self) -> Self:
        """In a random order that is the same whatever order the rows came in, and in any currency."""
        risks, size = self.risks, np.abs(self.outcome)
        keys: list[Floats | pl.Series | None] = [risks.rate, risks.exposure, risks.frequency, self.outcome]
        if risks.features is not None and risks.features.width:
            # A category's code, unlike its text, can depend on the order in which it was met.
            keys.append(risks.features.cast({cs.categorical() | cs.enum(): pl.String}).hash_rows())
        columns = pl.DataFrame({str(at): key for at, key in enumerate(keys) if key is not None})
        order = columns.select(pl.arg_sort_by(columns.columns)).to_series().to_numpy().astype(np.intp)
        # With one seed for all data, equal predictions would always send the same order statistics to the fit.
        seed = np.float32(size[order].sum() / size.max(initial=TINY)).view(np.uint32)
        order = np.random.default_rng(seed).permutation(order)
        return self._take(order, self.weight[order])

    @cached_property
    def thinned(self) -> Self:
        """Every non-zero outcome, and enough zeros to stand for them all."""
        return self.at_most(MAX_ZERO_ROWS, among=self.outcome == 0)

    def at_most(self, entries: int, among: Flags | None = None, strata: Ints | None = None) -> Self:
        """Subsample all entries, or those ``among``, to so many in each stratum, which keeps its weight."""
        among = np.ones(len(self.outcome), bool) if among is None else among
        if np.count_nonzero(among) <= entries:
            return self
        rest, pool = np.flatnonzero(~among), np.flatnonzero(among)
        kept, weights = [rest], [self.weight[rest]]
        for rows in (
            [pool] if strata is None else (pool[strata[pool] == at] for at in np.unique(strata[pool]))
        ):
            kept.append(chosen := rows[subsample(len(rows), entries)])
            weights.append(self.weight[chosen] * (self.weight[rows].sum() / self.weight[chosen].sum()))
        return self._take(np.concatenate(kept), np.concatenate(weights))

    def _take(self, at: Ints, weight: Floats) -> Self:
        return type(self)(self.risks.take(at), self.outcome[at], weight, self.policy[at], self.set_aside)
