"""What a challenge finds. The field names are the keys of the JSON that the command prints."""

from dataclasses import dataclass, field
from typing import Literal

from insurance_monitor.validation.folds import Fold


@dataclass(frozen=True)
class Margin:
    """The deviance ``saved`` per unit of weight, and that as a ``multiple`` of its noise.

    ``worth`` is the root-mean-square relative error in the rates that would cost as much deviance.
    """

    saved: float
    worth: float
    sampling_noise: float
    seed_noise: float
    multiple: float
    result: Literal["win", "draw", "loss"]


@dataclass(frozen=True)
class EntrantScores:
    """Means over seeds. ``balance`` is the A/E ratio, and ``margins`` are over each baseline."""

    name: str
    seeds: int
    deviance: float
    gini: float
    top_decile_lift: float
    balance: float
    margins: dict[str, Margin]


@dataclass(frozen=True)
class RebasingFactor:
    """The champion's A/E over the test, with its range."""

    factor: float
    lower: float
    upper: float


@dataclass(frozen=True)
class DecileRates:
    actual: float
    challenger: float
    rebased: float


@dataclass(frozen=True)
class RelativityChange:
    """What a refit multiplies the champion by in one band, which has that ``share`` of the book."""

    feature: str
    level: str
    relativity: float
    share: float


@dataclass(frozen=True)
class Design:
    """What tuning chooses for a measure, and all its arms share. The defaults are judgements."""

    features: int = 30  # also a size cap
    depth: int = 3
    l2_leaf_reg: float = 20.0


@dataclass(frozen=True)
class ContestResult:
    """``margins`` are the finalist's. One that wins has a ``gain``, in money a year, and its ``relativities``."""

    finalist: str
    margins: dict[str, Margin]
    level: RebasingFactor
    entrants: list[EntrantScores]
    double_lift: list[DecileRates]
    design: Design
    features: list[str]
    champion_errs_on: list[str]
    gain: float | None = None
    relativities: list[RelativityChange] = field(default_factory=list)


@dataclass(frozen=True)
class ChallengeFigures:
    tuning_folds: list[Fold]
    test_folds: list[Fold]
    test_claims: int
    trials: int
    contests: dict[str, ContestResult]
