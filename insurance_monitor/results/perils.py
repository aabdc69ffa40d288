"""What a run of several perils stores beside each peril's own inputs and result."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.checks.premium.results import Written, YearLossRatio
from insurance_monitor.forecasting.results import Forecast
from insurance_monitor.results.inputs import FORMAT, Unassigned


@dataclass(frozen=True)
class PerilsInputs:
    run_id: str
    version: int
    as_of: date
    input_digest: str
    currency: str
    unassigned: list[Unassigned]
    format: int = FORMAT


@dataclass(frozen=True)
class TotalYear:
    """The range adds up the perils' own, as if they all erred the same way."""

    accident_year: int
    reported: float | None
    ultimate: float | None
    lower: float | None
    upper: float | None
    reported_count: float
    ultimate_count: float


@dataclass(frozen=True)
class PerilShare:
    """A peril's ``weight`` in the total's expected cost, its own ``change``, and their product, its ``part``."""

    peril: str
    weight: float
    change: float | None
    part: float


@dataclass(frozen=True)
class Total:
    """Sums over the perils that have amounts at ultimate. It is incomplete if any is ``missing``.

    Attributes:
        loss_ratios: Empty unless each of those perils has premium.
        shares: Each one's indication. Their parts add up to the total's change.
        forecast: For renewing those perils, if each has one.
    """

    missing: list[str]
    years: list[TotalYear] = field(default_factory=list)
    loss_ratios: list[YearLossRatio] = field(default_factory=list)
    written: Written | None = None
    shares: list[PerilShare] = field(default_factory=list)
    forecast: Forecast | None = None

    @property
    def change(self) -> float | None:
        return sum(each.part for each in self.shares) if self.shares else None


@dataclass(frozen=True)
class PerilsResult:
    """It is blocked if any peril is, since its total then lacks that peril."""

    book: str
    as_of: date
    status: Literal["completed", "blocked"]
    result_digest: str
    total: Total
    format: int = FORMAT
