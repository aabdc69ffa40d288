"""What to simulate."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from insurance_monitor.arrays import day_number

DriftKind = Literal[
    "frequency",
    "severity",
    "segment",
    "cell",
    "ranking",
    "mix",
    "reporting",
    "reserving",
    "settlement",
    "new_settlement",
]


@dataclass(frozen=True)
class Drift:
    """A change that the pricing model does not know about, from ``start`` and for good unless it has an ``end``.

    ``size`` multiplies: claim ``frequency``; claim ``severity``; the frequency of electric cars, 12% of
    the book (``segment``), or of diesels in Scotland, 3% (``cell``); the model's relativities,
    as a power (``ranking``: 0 leaves none true); the
    share of new drivers under 25 (``mix``); the ``reporting`` delay; case reserves (``reserving``); or
    the time that handling takes, on every open claim (``settlement``) or on new ones (``new_settlement``).
    """

    kind: DriftKind
    start: date
    size: float
    end: date = date.max


def storm(start: date, share: float, days: int = 3) -> Drift:
    """Adds that share of a year's claims, on policies of every kind."""
    return Drift("frequency", start, 1 + share * 365 / days, start + timedelta(days - 1))


@dataclass(frozen=True)
class Scenario:
    """A long tail takes 150 days to report on average and a short one 20.

    Attributes:
        priced_inflation: Whether the model's severities keep up with ``inflation``.
        inflation_from: When ``inflation`` begins, if not with the book.
        estimate_lag: The share of inflation, and of any drift in severity, that first estimates miss.
        weather: The standard deviation of a noise in frequency that halves in about three months.
        growth: Yearly growth in the number of policies. ``policies_per_year`` is then the average.
        slowdown: Yearly growth in the time that new claims take to handle.
        standard_reserves: The weight, on the log scale, of a standard reserve in each first estimate.
        pareto_index: If given, the largest 5% of claims have a Pareto tail of this index.
        case_reserves: Without them, incurred is what has been paid.
    """

    policies_per_year: int = 20_000
    first_year: int = 2017
    years: int = 9
    frequency: float = 0.10
    tail: Literal["short", "long"] = "long"
    inflation: float = 0.0
    season: float = 0.10
    monthly_noise: float = 0.02
    nil_share: float = 0.10
    cancellation_share: float = 0.08
    drifts: tuple[Drift, ...] = ()
    priced_inflation: bool = False
    estimate_lag: float = 0.0
    slowdown: float = 0.0
    standard_reserves: float = 0.0
    pareto_index: float | None = None
    case_reserves: bool = True
    inflation_from: date | None = None
    weather: float = 0.0
    growth: float = 0.0

    def years_in(self, days: NDArray[np.int32]) -> NDArray[np.float64]:
        return (days - day_number(date(self.first_year, 1, 1))) / 365.25

    def prices(self, days: NDArray[np.int32]) -> NDArray[np.float64]:
        """Inflation so far."""
        start = day_number(self.inflation_from or date(self.first_year, 1, 1))
        return (1 + self.inflation) ** (np.maximum(days - start, 0) / 365.25)

    def multiplier(self, kind: DriftKind, days: NDArray[np.int32]) -> NDArray[np.float64]:
        """The combined size of the drifts of one kind on each day since 1970."""
        combined = np.ones(len(days))
        for drift in self.drifts:
            if drift.kind == kind:
                combined[(days >= day_number(drift.start)) & (days <= day_number(drift.end))] *= drift.size
        return combined
