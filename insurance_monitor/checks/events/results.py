"""The events that a run sets apart, and the load with which they return."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from insurance_monitor.metrics import Estimate
from insurance_monitor.periods import DAY, Window

Origin = Literal["declared", "spike", "spell"]


@dataclass(frozen=True)
class Event:
    """``claims`` and ``cost`` are as reported, and the usual ones are what those days would have shown by now.

    The excesses are the differences at ultimate. A book with no amounts has no costs.
    """

    name: str | None
    origin: Origin
    first: date
    last: date
    claims: int
    usual_claims: float
    excess_claims: float
    cost: float | None = None
    usual_cost: float | None = None
    excess_cost: float | None = None

    @property
    def is_surge(self) -> bool:
        """A declared event may be a few very large claims."""
        return self.excess_claims > 0 or (self.origin == "declared" and (self.excess_cost or 0) > 0)

    @property
    def window(self) -> Window:
        return Window(self.first, self.last + DAY)


@dataclass(frozen=True)
class Events:
    """A book's events, in order.

    Attributes:
        loads: For each measure, the log of what events multiply it by in the long run. They rest on ``years`` of history.
        weather: The standard deviation of a year's frequency around its level, however large the book.
    """

    listed: list[Event] = field(default_factory=list)
    loads: dict[str, Estimate] = field(default_factory=dict)
    years: float = 0.0
    weather: float = 0.0
