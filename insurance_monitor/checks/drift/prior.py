"""What may happen to an A/E ratio, and how often. Every figure here is a judgement, on the log scale."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from insurance_monitor.arrays import Floats, Ints

Climate = Literal["property", "usual", "sheltered"]
NONE, STEP, TREND, PASSING = range(4)
# How many of each kind of change a year brings, and the standard deviation of their size.
STEPS, VAST_STEPS, TRENDS = (0.1, 0.25), (0.003, 1.5), (0.05, 0.07)
ODD_MONTHS, SPELLS = (0.2, 0.4), (0.03, 0.4)
LONGEST_SPELL, LAGS_FOR = 15, 1.5  # in months, and in years
# The chance of each, and its standard deviation: a model that is off, or far off; a trend that was always there;
# and a level of its own for the accidents that the model had seen, which it need not have been set to fit.
OFF, FAR_OFF, SLOPE, SEEN = (0.15, 0.2), (0.005, 1.5), (0.2, 0.06), (0.5, 0.25)
# A model that was changed on the evidence of these same claims is no further evidence. These are then the chance that
# it is right, and the chance and standard deviation of its being off. They do not apply to a change made on other grounds.
REBASED = 0.15, (1.5, 0.12)
RIGHT = 0.3  # a right model's standard deviation, as a share of the error that is material
ABSENT = 1e-5  # the standard deviation of a term that is left out
PERSISTENCE = 0.8  # of weather, from one month to the next


class Noises(NamedTuple):
    """The chance of each standard deviation: of a month, of weather, and of a smooth and a rough season."""

    monthly: dict[float, float]
    weather: dict[float, float]
    season: dict[tuple[float, float], float]


SEASONS = {(0.0, 0.0): 0.25, (0.08, 0.005): 0.35, (0.05, 0.05): 0.25, (0.3, 0.15): 0.15}
# A few years of months overrule these. They decide how far a yearly book must move.
NOISES: dict[Climate, Noises] = {
    "property": Noises(
        {0.007: 0.1, 0.02: 0.2, 0.045: 0.25, 0.1: 0.25, 0.25: 0.2},
        {0.0: 0.3, 0.03: 0.3, 0.07: 0.25, 0.18: 0.15},
        SEASONS,
    ),
    "usual": Noises(
        {0.007: 0.23, 0.02: 0.35, 0.045: 0.28, 0.1: 0.12, 0.25: 0.02},
        {0.0: 0.58, 0.03: 0.33, 0.07: 0.08, 0.18: 0.01},
        SEASONS,
    ),
    # Weather and season move the number of claims far more than their size, or than one segment's share of them.
    "sheltered": Noises(
        {0.007: 0.6, 0.025: 0.27, 0.07: 0.1, 0.2: 0.03},
        {0.0: 0.88, 0.04: 0.115, 0.12: 0.005},
        {(0, 0): 0.8, (0.1, 0.04): 0.2},
    ),
}


@dataclass(frozen=True)
class Prior:
    """What is known of one series before it is seen.

    Attributes:
        materiality: The least error that matters, or None for a figure that no model predicts.
        unseen: The first period that the model had not seen.
        rivals: How many like it are searched. Each is that much less likely to be the one that has moved.
        ahead: The years from the end of the series to the accidents that are to be priced.
        set_for: The same to those for which the model was set. If it is right, it is right for those.
        set_in: The first period after it was set.
        trend: A yearly growth that the actuary has given.
        rebased: Whether the model has been changed, which is done on an estimate.
    """

    materiality: float | None
    unseen: int = 0
    rivals: float = 1.0
    climate: Climate = "sheltered"
    ahead: float = 0.0
    set_for: float = 0.0
    set_in: int = 0
    trend: float | None = None
    rebased: bool = False

    def bases(self) -> tuple[Floats, Floats]:
        """Each combination's log chance, and its variances of the level, the slope and the seen accidents' level."""
        levels = [
            (1.0, RIGHT * (self.materiality or 0)),
            *((p / self.rivals, sd) for p, sd in (OFF, FAR_OFF)),
        ]
        slopes = [(1.0, ABSENT), (SLOPE[0] / self.rivals, SLOPE[1])]
        seen = [(1 - SEEN[0], ABSENT), *[SEEN] * (self.unseen > 0)]
        if self.materiality is None:
            levels, seen = levels[-1:], seen[:1]
        table = np.array(list(product(levels, slopes, seen)))
        if self.rebased and self.materiality:
            same_claims = table[:, 2, 1] == ABSENT
            table[same_claims & (table[:, 0, 1] == levels[0][1]), 0, 0] = 1 - (1 - REBASED[0]) / self.rivals
            table[same_claims & (table[:, 0, 1] == OFF[1]), 0] = REBASED[1][0] / self.rivals, REBASED[1][1]
        return np.log(table[..., 0]).sum(axis=1), table[..., 1] ** 2


class Changes(NamedTuple):
    """Every change that could have happened, from period ``first`` to before ``stop``. The first is none at all.

    ``paths`` are shaped (changes, periods). ``shown`` is the power of a series' ``showing`` that applies.
    """

    kind: Ints
    first: Ints
    stop: Ints
    rate: Floats
    variance: Floats
    shown: Ints
    paths: Floats


@cache
def changes(size: int, per_year: int, estimated: bool) -> Changes:
    """Where amounts are ``estimated``, a change may show in full or in half, so a spell cannot be seen to end."""
    rows: list[tuple[int, int, int, float, float, int]] = [(NONE, size, size, per_year, ABSENT, 0)]
    quarter = max(per_year // 4, 1)
    # Development patterns soon learn that estimates lag, and then allow for it.
    shown = [(0, 1) if estimated and size - onset <= LAGS_FOR * per_year else (0,) for onset in range(size)]
    for onset in range(1, size):
        rows += [(STEP, onset, size, STEPS[0] / len(shown[onset]), STEPS[1], each) for each in shown[onset]]
        rows.append((STEP, onset, size, *VAST_STEPS, 0))
    for onset in range(size - quarter, -1, -quarter):
        rows += [
            (TREND, onset, size, TRENDS[0] * quarter / len(shown[onset]), TRENDS[1], each)
            for each in shown[onset]
        ]
    longest = 1 if estimated else LONGEST_SPELL * per_year // 12
    for onset in range(size * (per_year > 1)):  # an odd year cannot be told from a step until the next
        rows.append((PASSING, onset, onset + 1, *ODD_MONTHS, 0))
        stops = range(onset + 2, min(onset + longest + 1, size))
        rows += [(PASSING, onset, end, SPELLS[0] / longest, SPELLS[1], 0) for end in stops]
    kind, first, stop, rate, spread, power = map(np.array, zip(*rows, strict=True))
    elapsed = np.arange(size) - first[:, None]
    paths = np.where(kind[:, None] == TREND, (elapsed + 0.5) / per_year, 1.0)
    return Changes(
        kind,
        first,
        stop,
        rate / per_year,
        spread**2,
        power,
        paths * (elapsed >= 0) * (elapsed < (stop - first)[:, None]),
    )


@cache
def noises(size: int, per_year: int, climate: Climate) -> tuple[Floats, Floats, Floats, Floats]:
    """Each candidate's log chance and covariance, and the variance that it gives a period and a whole year."""
    chosen, months = NOISES[climate], 12 // per_year
    lag = np.subtract.outer(np.arange(size), np.arange(size))
    wave = np.cos(2 * np.pi * lag / per_year) + (per_year > 2) * 0.1 * np.cos(4 * np.pi * lag / per_year)
    rough = (lag % per_year == 0) - 1 / per_year
    weather, in_a_year = _weather(lag, months), float(_weather(np.zeros((1, 1), int), 12)[0, 0])
    seasons = chosen.season if per_year > 1 else {(0.0, 0.0): 1.0}
    rows = [
        (
            np.log(p * q * r),
            monthly**2 / months * (lag == 0) + lasting**2 * weather + smooth**2 * wave + uneven**2 * rough,
            monthly**2 / months + lasting**2 * weather[0, 0],
            monthly**2 / 12 + lasting**2 * in_a_year,
        )
        for (monthly, p), (lasting, q), ((smooth, uneven), r) in product(
            chosen.monthly.items(), chosen.weather.items(), seasons.items()
        )
    ]
    log_chance, covariances, by_period, by_year = map(np.array, zip(*rows, strict=True))
    return log_chance, covariances, by_period, by_year


def _weather(lag: Ints, months: int) -> Floats:
    """The correlation of a monthly autoregression, averaged over periods."""
    within = np.subtract.outer(np.arange(months), np.arange(months)).ravel()
    return (PERSISTENCE ** np.abs(lag[..., None] * months + within)).mean(axis=-1)
