"""What a run keeps of a book's development."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.config.development import DevelopmentSettings, Method
from insurance_monitor.development.changes import HandlingTest
from insurance_monitor.development.pattern import Pattern
from insurance_monitor.development.trend import Trend

Projected = Literal["count", "incurred", "paid"]


@dataclass(frozen=True)
class AccidentYear:
    """Amounts are None where the book has none, or they cannot be developed."""

    accident_year: int
    reported: float | None
    ultimate: float | None
    standard_error: float | None
    lower: float | None
    upper: float | None
    share_developed: float
    reported_count: float
    ultimate_count: float
    paid: float | None
    paid_ultimate: float | None
    yearly_chain_ladder: float | None
    method: str
    note: str


@dataclass(frozen=True)
class YearlyTriangle:
    """A factor with no link ratio behind it is None."""

    origins: list[str]
    ages: list[float]
    values: list[list[float | None]]
    factors: list[float | None]
    tail: float
    left_out: list[tuple[str, float]]


@dataclass(frozen=True)
class MethodResult:
    """Each year's ultimate by one method, and its error on the newest year at earlier year ends, oldest first."""

    method: Method
    ultimates: list[float | None]
    back_tests: list[float]


@dataclass(frozen=True)
class AtEqualAge:
    """One accident year at the age that the latest whole year has now. Large losses are capped."""

    accident_year: int
    share_closed: float | None
    average_reserve: float | None
    paid_to_incurred: float | None


@dataclass(frozen=True)
class LargeLosses:
    """How many ``claims`` have ever stood above the ``cap``, and today's total above it."""

    cap: float
    claims: int
    excess: float


class Selections(DevelopmentSettings):
    """The settings, with the grain and the tail that came of them."""

    grain: str  # type: ignore[assignment]
    pattern_source: Literal["supplied", "fitted"] | None
    tail_factor: float


@dataclass(frozen=True)
class RunOff:
    """``expected`` development is the earlier reserve, released along the earlier pattern."""

    previous_ultimate: float
    ultimate: float
    movement: float
    actual: float
    expected: float
    accident_year: int | None = None


@dataclass(frozen=True)
class LookBack:
    since: date
    measure: Projected
    years: list[RunOff]
    total: RunOff | None


@dataclass(frozen=True)
class DevelopmentResult:
    as_of: date
    years: list[AccidentYear]
    triangles: dict[Projected, YearlyTriangle]
    patterns: dict[Projected, Pattern]
    trend: Trend
    selections: Selections
    look_back: LookBack | None = None
    frequency_trend: Trend | None = None
    handling: list[HandlingTest] = field(default_factory=list)
    at_equal_age: list[AtEqualAge] = field(default_factory=list)
    methods: list[MethodResult] = field(default_factory=list)
    large_losses: LargeLosses | None = None
