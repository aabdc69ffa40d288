"""What a run keeps of a book's development."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from insurance_monitor.config.development import DevelopmentSettings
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
