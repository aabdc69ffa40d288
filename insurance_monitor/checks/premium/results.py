"""What the premium checks find, as figures. A loss ratio is a share: 0.65 is 65%."""

from dataclasses import dataclass, field
from datetime import date

from insurance_monitor.findings import Status


@dataclass(frozen=True)
class YearLossRatio:
    """An accident year's earned ``premium``, its ultimate over that, and what the models ``priced`` for at sale."""

    accident_year: int
    premium: float
    loss_ratio: float | None
    lower: float | None
    upper: float | None
    priced: float | None


@dataclass(frozen=True)
class SegmentLossRatio:
    """The range allows for chance as well as for development, so it does not close when claims settle."""

    label: str
    premium: float
    loss_ratio: float
    lower: float | None
    upper: float | None
    priced: float


@dataclass(frozen=True)
class Written:
    """The covers that started from ``first`` to the as-of date. Premium and costs are for their whole terms.

    Attributes:
        priced_cost: What the models that sold them expected.
        expected_cost: The best estimate, with its range, if there is an indication.
        allowed_cost: Premium times the target loss ratio, if there is one.
        future_cost: The best estimate had they been written in the year to come, at the same premium.
    """

    first: date
    premium: float
    priced_cost: float
    expected_cost: float | None = None
    lower: float | None = None
    upper: float | None = None
    future_cost: float | None = None
    allowed_cost: float | None = None

    def ratio(self, cost: float | None) -> float | None:
        return None if cost is None else cost / self.premium

    @property
    def rate_change(self) -> float | None:
        """The change in their rates at which the next year's business would meet the target."""
        return self.future_cost / self.allowed_cost - 1 if self.future_cost and self.allowed_cost else None

    @property
    def rate_range(self) -> tuple[float, ...]:
        """The ends of the 90% range of that change, if there is one."""
        if self.rate_change is None or not (self.expected_cost and self.lower and self.upper):
            return ()
        return tuple(
            (1 + self.rate_change) * end / self.expected_cost - 1 for end in (self.lower, self.upper)
        )


@dataclass(frozen=True)
class Slip:
    """How premium per unit of the model's cost has moved, for the book or for a segment against the book.

    Attributes:
        change: −0.08 is 8% less premium than in the reference period, for the same expected cost.
        before: The loss ratio priced for in the reference period, and ``now`` in the recent one.
        annual_premium: What the change is worth over a year of writing at the recent pace.
    """

    status: Status
    segment: str | None = None
    change: float | None = None
    z: float | None = None
    before: float | None = None
    now: float | None = None
    reference_from: date | None = None
    reference_to: date | None = None
    recent_from: date | None = None
    annual_premium: float | None = None


@dataclass(frozen=True)
class PremiumResult:
    """``segments`` are by feature, for the accidents from ``segments_from``.

    ``priced_by_period`` is the loss ratio priced for on the business written in each period, by its first day.
    """

    years: list[YearLossRatio]
    segments_from: date | None = None
    segments: dict[str, list[SegmentLossRatio]] = field(default_factory=dict)
    written: Written | None = None
    priced_by_period: dict[date, float] = field(default_factory=dict)
    slips: list[Slip] = field(default_factory=list)
