"""What a forecast rests on, and what it says."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

SETTLED = 0.8  # a judgement
Source = Literal[
    "level", "development", "trend", "weather", "events", "large_losses", "other_claims", "dependence"
]


@dataclass(frozen=True)
class Surge:
    """A past event's excess cost, as a share of a year's ordinary claims."""

    first: date
    last: date
    share: float


@dataclass(frozen=True)
class Variability:
    """How a book's cost varies around a known level. Rates are for each unit of expected cost.

    Attributes:
        dispersion: The variance of capped claims.
        large_claims: The number above the ``cap``, and ``excess`` what they come to above it.
        season: From January.
        years: The history in which the ``surges`` were seen. With ``more_events``, there may be others of a new kind.
        residuals: Each period's cost against its fitted level, as a standard score, up to the latest.
    """

    dispersion: float
    cap: float
    large_claims: float
    excess: float
    season: list[float]
    surges: list[Surge]
    years: float
    more_events: bool
    residuals: list[float]


@dataclass(frozen=True)
class Covers:
    """What the model expects of some covers: by the indication's segments, as a drift result's ``shares`` are laid
    out, and as shares of the total by accident month, from the one after the run.
    """

    by_segment: list[float]
    by_month: list[float]
    first_month: int = 0
    premium: float | None = None


@dataclass(frozen=True)
class Forecast:
    """``sources`` has half the width that the range would have from each alone, and what dependence adds to it."""

    level: float
    model: float
    expected: float
    lower: float
    upper: float
    sources: dict[Source, float]
    premium: float | None = None
    perils: dict[str, "Forecast"] = field(default_factory=dict)

    @property
    def loss_ratio(self) -> dict[str, float] | None:
        premium = self.premium
        return (
            {name: getattr(self, name) / premium for name in ("expected", "lower", "upper")}
            if premium
            else None
        )


@dataclass(frozen=True)
class JudgedForecast:
    """As multiples of what the model then in force expects of the covers that were really written.

    ``earned`` and ``developed`` are the shares of their cost that have happened, and of that, been reported.
    """

    made_on: date
    expected: float
    lower: float
    upper: float
    actual: float
    earned: float
    developed: float

    @property
    def provisional(self) -> bool:
        """Until its covers have all but run off, the outcome has more luck in it than the forecast allowed for."""
        return self.earned * self.developed < SETTLED

    @property
    def held(self) -> bool:
        return self.lower <= self.actual <= self.upper


@dataclass(frozen=True)
class Outlook:
    """A run's forecast for renewing its book, and the earlier ones against what has happened."""

    as_of: date
    variability: Variability
    renewal: Covers
    forecast: Forecast
    judged: list[JudgedForecast] = field(default_factory=list)
