"""Bins for one feature, in which missing, rare and new values each have a place."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, spread_rows
from insurance_monitor.coding import as_levels, place_numbers
from insurance_monitor.metrics import quantile_edges
from insurance_monitor.modelling.bands.labels import range_labels

MISSING, RARE, NEW = "(missing)", "(other)", "(new)"
SAMPLE = 20_000  # a size cap


@dataclass(frozen=True)
class Binning:
    """Quantile bins that start at ``edges``, or the common ``levels`` among those ``seen``.

    ``whole`` holds the least and greatest values of a feature that counts in whole numbers.
    """

    edges: tuple[float, ...] | None = None
    levels: tuple[str, ...] = ()
    seen: tuple[str, ...] = ()
    whole: tuple[float, float] | None = None

    @classmethod
    def fit(cls, reference: pl.Series, bins: int = 20, rare: float = 0.005) -> Self:
        """Equal numbers share a bin. Levels with less than the ``rare`` share of rows are pooled."""
        if reference.dtype.is_numeric():
            sample = reference.gather(spread_rows(0, len(reference), SAMPLE)).cast(pl.Float32).to_numpy()
            sample = sample[np.isfinite(sample)]
            ends = np.array([reference.min(), reference.max()], np.float64)
            is_whole = np.isfinite(ends).all() and not (np.append(sample, ends) % 1).any()
            whole = (float(ends[0]), float(ends[1])) if is_whole else None
            return cls(edges=tuple(quantile_edges(sample, bins).tolist()), whole=whole)
        tallied = reference.alias("level").value_counts()
        names, codes = as_levels(tallied["level"].alias(reference.name))
        counts = np.bincount(codes, tallied["count"].to_numpy(), len(names) + 1)[:-1]
        common = [names[n] for n in np.flatnonzero(counts >= max(rare * len(reference), 1))]
        levels = sorted(set(common) - {MISSING, RARE, NEW})
        return cls(levels=tuple(levels), seen=tuple(names[n] for n in np.flatnonzero(counts)))

    @property
    def labels(self) -> list[str]:
        if self.edges is None:
            return [*self.levels, RARE, NEW, MISSING]
        if not self.edges:
            return ["all", MISSING]
        if self.whole == (0, 1) and len(self.edges) == 1:
            return ["0", "1", MISSING]
        if self.whole and self.whole[0] < self.edges[0] and not np.mod(self.edges, 1).any():
            return [*range_labels(self.edges, self.whole[0], whole_numbers=True), MISSING]
        cuts = [np.format_float_positional(np.float32(edge), trim="-") for edge in self.edges]
        short = [f"{float(f'{edge:.4g}'):.10g}" for edge in self.edges]
        cuts = short if len(set(short)) == len(short) else cuts
        return [f"<{cuts[0]}", *(f"{a} to <{b}" for a, b in pairwise(cuts)), f"{cuts[-1]}+", MISSING]

    def assign(self, values: pl.Series) -> Ints:
        """Each value's place in ``labels``."""
        if self.edges is not None:
            return place_numbers(values.cast(pl.Float32).to_numpy(), list(self.edges))
        names, levels = as_levels(values, pl.Int32)
        rare = len(self.levels)
        place = dict.fromkeys(self.seen, rare) | {level: n for n, level in enumerate(self.levels)}
        return np.array([*(place.get(name, rare + 1) for name in names), rare + 2], np.int16)[levels]


def stability_index(reference: Floats, current: Floats) -> float:
    """The population stability index Σ (q − p) ln(q / p), with shares floored at 0.01% to keep it finite."""
    p, q = np.maximum(reference, 1e-4), np.maximum(current, 1e-4)
    return float(((q - p) * np.log(q / p)).sum())
