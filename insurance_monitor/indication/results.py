"""The indication, as figures. Changes are shares: 0.1 is a rise of 10% on the current model."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.checks.drift.results import Condition
from insurance_monitor.terms import ANNUAL

Action = Literal["keep", "watch", "rebase", "refit"]
Reason = Literal["in_line", "too_little_data", "unsure", "unconfirmed", "level", "ranking", "segments"]
WalkStep = Literal["experience", "development", "events", "large_losses", "trend", "credibility"]


@dataclass(frozen=True)
class Factor:
    """One row of a rebase. With no ``segment`` it is for every policy. A segment's multiplies that."""

    measure: str
    segment: str | None
    relativity: float
    lower: float
    upper: float
    share: float
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Step:
    """``factor`` multiplies the steps before it, and ``change`` is where that leaves the indication."""

    step: WalkStep
    factor: float
    change: float


@dataclass(frozen=True)
class Previous:
    as_of: date
    action: Action
    change: float | None
    model_changed: bool


@dataclass(frozen=True)
class Indication:
    """For the policies written from ``written_from`` to ``written_to``, at the last twelve months' mix.

    Attributes:
        measure: Cost or, in a book whose amounts cannot be judged, frequency.
        change: In the whole book. It is the effect of the ``factors`` if there are any, and otherwise the best
            estimate, which is too small or too unsure to act on. It has a 90% range.
        annual_cost: That change in money a year.
        at_stake: The same without netting rises against cuts, and with what a lost ranking charges to the wrong risks.
        trend: The yearly growth that the model does not predict.
        factors: The changes that are advised.
        term_months: How long those policies are taken to run.
    """

    action: Action
    reason: Reason
    written_from: date
    written_to: date
    measure: str = "cost"
    change: float | None = None
    lower: float | None = None
    upper: float | None = None
    annual_cost: float | None = None
    at_stake: float | None = None
    trend: float = 0.0
    factors: list[Factor] = field(default_factory=list)
    walk: list[Step] = field(default_factory=list)
    previous: Previous | None = None
    term_months: int = ANNUAL
