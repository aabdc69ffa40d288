"""Ranks banded features by association, and marks those that only repeat a stronger one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, divide, spread_rows
from insurance_monitor.modelling.bands.banding import Banding
from insurance_monitor.modelling.bands.outcome import Outcome
from insurance_monitor.modelling.bands.tallies import Tallies

SAMPLE = 30_000  # a size cap
REDUNDANCY = 0.8  # a judgement


@dataclass(frozen=True)
class Ranked:
    """``repeats`` names the stronger feature that makes this one redundant."""

    feature: str
    association: float
    repeats: str | None = None

    @property
    def useful(self) -> bool:
        return self.association > 0 and self.repeats is None


def rank_features(
    features: pl.DataFrame, outcome: Outcome, bandings: Sequence[Banding], redundancy: float = REDUNDANCY
) -> list[Ranked]:
    """Strongest first. A feature is redundant if a useful one's bands explain that share of its effect's variance."""
    rows = spread_rows(0, len(outcome.values), SAMPLE)
    kept: dict[str, Ints] = {}
    ranking = []
    for banding in sorted(bandings, key=lambda each: -each.association):
        repeats = None
        if banding.is_split:
            codes = banding.codes(features[banding.feature])
            effect = Tallies.of(outcome, codes, len(banding.labels)).effects()[codes[rows]]
            effect -= effect.mean(axis=0)
            repeats = next(
                (name for name, other in kept.items() if _explained(effect, other) >= redundancy), None
            )
            if repeats is None:
                kept[banding.feature] = codes[rows]
        ranking.append(Ranked(banding.feature, banding.association, repeats))
    return ranking


def _explained(effect: Floats, groups: Ints) -> float:
    """Pearson's (1905) squared correlation ratio: a centred effect's sum of squares between groups, over its total."""
    sizes = np.maximum(np.bincount(groups), 1)
    between = sum((np.square(np.bincount(groups, column)) / sizes).sum() for column in effect.T)
    return float(divide(between, np.square(effect).sum()))
