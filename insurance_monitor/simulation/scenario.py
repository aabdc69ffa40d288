"""What to simulate."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from insurance_monitor.arrays import EPOCH

DriftKind = Literal["frequency", "severity", "segment", "ranking", "mix", "reporting", "reserving"]


@dataclass(frozen=True)
class Drift:
    """A lasting change from ``start`` that the pricing model does not know about.

    ``size`` multiplies: claim ``frequency``; claim ``severity``; the frequency of electric cars, 12% of
    the book (``segment``); the model's relativities, as a power (``ranking``: 0 leaves none true); the
    share of new drivers under 25 (``mix``); the ``reporting`` delay; or case reserves (``reserving``).
    """

    kind: DriftKind
    start: date
    size: float


@dataclass(frozen=True)
class Scenario:
    """A long tail takes 150 days to report on average and a short one 20."""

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

    def multiplier(self, kind: DriftKind, days: NDArray[np.int32]) -> NDArray[np.float64]:
        """The combined size of the drifts of one kind on each day since 1970."""
        combined = np.ones(len(days))
        for drift in self.drifts:
            if drift.kind == kind:
                combined[days >= (drift.start - EPOCH).days] *= drift.size
        return combined
