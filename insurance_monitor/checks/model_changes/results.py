"""The model's history as figures. Levels and moves are shares: 0.1 is 10% above."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.findings import Kind
from insurance_monitor.metrics import Estimate
from insurance_monitor.models.rate_change import Adjustment
from insurance_monitor.periods import Window


@dataclass(frozen=True)
class Change:
    """``move`` is the change in the book's total prediction. A found rebase also has its ``level`` and ``rules``."""

    measure: str
    since: date
    origin: Literal["declared", "edited", "rescored", "found"]
    version: str
    kind: Literal["rebase", "segments", "refit"]
    move: float
    level: float = 0.0
    rules: tuple[Adjustment, ...] = ()


@dataclass(frozen=True)
class Move:
    """Some covers' ``share`` of the last year's new business, and the change in their total prediction."""

    label: str
    share: float
    move: float


@dataclass(frozen=True)
class BeforeAndAfter:
    """The latest change to one measure. Each pair is the old model's figure and then the new one's."""

    measure: str
    since: date
    window: Window
    unseen: bool
    is_rebase: bool
    balance: tuple[Estimate, Estimate]
    gini: tuple[Estimate, Estimate] | None
    by_size: list[Move]
    by_segment: list[Move]


@dataclass(frozen=True)
class AsSold:
    """Claims against the predictions made at sale and against the current model, on the same accidents.

    ``shortfall`` is what those claims cost beyond what was priced. ``in_force`` is how far the covers now
    on risk were priced below the current model, a year.
    """

    window: Window
    levels: dict[str, tuple[float, float]]
    shortfall: float | None
    in_force: float | None


@dataclass(frozen=True)
class Relevelling:
    """The predictions that a calibration ranked were multiplied by ``factor``, to err as the current model does."""

    source: Literal["earlier", "out_of_fold", "own"]
    version: str
    factor: float


@dataclass(frozen=True)
class Mended:
    kind: Kind
    segment: str | None
    since: date


@dataclass(frozen=True)
class ModelResult:
    """``version`` names the current model, and ``revised_on`` is the day of its last undeclared change.

    Attributes:
        indexed: The rise over the last year in each measure that moves gradually with the start date.
        regime_from: For each measure, the day before which claims were like an earlier model and not like this.
        refitted_on: The day of each measure's last undeclared refit, which may have seen all before it.
        mended: The alerts that closed in this run, after a change to the model.
    """

    version: str
    revised_on: date | None = None
    changes: list[Change] = field(default_factory=list)
    indexed: dict[str, float] = field(default_factory=dict)
    regime_from: dict[str, date] = field(default_factory=dict)
    refitted_on: dict[str, date] = field(default_factory=dict)
    relevelled: dict[str, Relevelling] = field(default_factory=dict)
    as_sold: AsSold | None = None
    before_and_after: list[BeforeAndAfter] = field(default_factory=list)
    mended: list[Mended] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.version + (f", as changed on {self.revised_on}" if self.revised_on else "")
