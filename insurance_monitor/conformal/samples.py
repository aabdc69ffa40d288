"""The rows that intervals are calibrated on, judged on and issued for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.errors import InputError

Side = Literal["two-sided", "upper"]

TINY = 1e-12
MOST_CLAIMS_A_POLICY = 10
MAX_ZERO_ROWS = 40_000
MISSING = "(missing)"


def evenly_spread(size: int) -> Floats:
    """Golden-ratio numbers in (0, 1): as fair as random ones, with far less noise and no seed."""
    multiples = np.arange(1, size + 1) * ((5**0.5 - 1) / 2)
    return multiples - np.floor(multiples)


def group_codes(labels: pl.Series) -> tuple[list[str], Ints]:
    """The labels that occur, in order and as text, and each row's place among them."""
    if labels.dtype.is_numeric():
        # A book holds numbers as Float32, and a quote may give the same one as an integer.
        labels = labels.cast(pl.Float32).fill_nan(None)
    levels = labels.drop_nulls().unique().sort()
    names = levels.cast(pl.String)
    if labels.dtype.is_numeric():
        names = names.str.strip_suffix(".0")
    if isinstance(labels.dtype, pl.Enum):
        places = np.full(len(labels.dtype.categories) + 1, len(levels))
        places[levels.to_physical().to_numpy()] = np.arange(len(levels))
        codes = places[labels.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()]
    else:
        codes = labels.rank("dense").fill_null(len(levels) + 1).to_numpy().astype(np.intp) - 1
    return names.to_list() + [MISSING] * labels.has_nulls(), codes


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
    def usable(self) -> NDArray[np.bool_]:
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
class Sample:
    """Weighted outcomes. The weights add up to the real number of rows, however many draws are pooled.

    Attributes:
        row: Which of the original rows each entry comes from.
        weight: Under 1 where draws disagree, and over 1 for a zero that stands in for others.
    """

    risks: Risks
    outcome: Floats
    row: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def size(self) -> int:
        return round(float(self.weight.sum()))

    def where(self, kept: NDArray[np.bool_]) -> "Sample":
        at = np.flatnonzero(kept)
        return Sample(self.risks.take(at), self.outcome[at], self.row[at], self.weight[at])

    def at_most(self, entries: int) -> "Sample":
        """An even selection with the same total weight, for fits that more rows would not improve."""
        if len(self) <= entries:
            return self
        kept = self.where(evenly_spread(len(self)) < entries / len(self))
        return replace(kept, weight=kept.weight * (self.weight.sum() / kept.weight.sum()))


@dataclass(frozen=True)
class Outcomes:
    """Rows and what they cost, held sparsely: a row that is not listed in a draw is zero in it.

    Attributes:
        row: The row of each listed outcome, at most once a draw.
        share: The part of one real row that each of ``risks`` is. Claims of pooled draws count 1 / draws.
        policy: Rows with the same number here are kept together when the sample is halved.
    """

    risks: Risks
    row: Ints
    value: Floats
    draws: int = 1
    share: float = 1.0
    policy: Ints | None = None

    @classmethod
    def observed(cls, risks: Risks, outcome: Floats, share: float = 1.0, policy: Ints | None = None) -> Self:
        row = np.flatnonzero(outcome != 0)
        return cls(risks, row, outcome[row], share=share, policy=policy)

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        """Rows with some exposure, a prediction and a known outcome. The rest are set aside."""
        usable = self.risks.usable & (self.risks.exposure > 0)
        usable[self.row[~np.isfinite(self.value)]] = False
        return usable

    @property
    def set_aside(self) -> int:
        return round(int((~self.usable).sum()) * self.share)

    def tempered(self, sample: Sample) -> Sample:
        """One policy's claims are alike, and hundreds of them would otherwise set the intervals for all."""
        if self.policy is None:
            return sample
        policy = np.unique(self.policy[sample.row], return_inverse=True)[1]
        claims = np.bincount(policy, sample.weight)[policy]
        return replace(sample, weight=sample.weight * np.minimum(MOST_CLAIMS_A_POLICY / claims, 1))

    def sample(self, strata: Ints | None = None) -> Sample:
        """Every non-zero outcome, and enough zeros from each stratum to stand for them all."""
        listed = self.usable[self.row] & (self.value != 0)
        row, value = self.row[listed], self.value[listed]
        zero_share = 1 - np.bincount(row, minlength=len(self.risks)) / self.draws
        zero = np.flatnonzero(self.usable & (zero_share > 0))
        stratum = np.zeros(len(zero), np.intp) if strata is None else strata[zero]
        kept = evenly_spread(len(zero)) * np.bincount(stratum)[stratum] < MAX_ZERO_ROWS
        whole = np.bincount(stratum, zero_share[zero])
        zero, stratum = zero[kept], stratum[kept]
        scale = whole[stratum] / np.bincount(stratum, zero_share[zero])[stratum]

        rows = np.concatenate([row, zero])
        weight = np.concatenate([np.full(len(row), 1 / self.draws), zero_share[zero] * scale]) * self.share
        return Sample(self.risks.take(rows), np.concatenate([value, np.zeros(len(zero))]), rows, weight)
