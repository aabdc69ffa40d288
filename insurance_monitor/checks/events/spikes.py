"""Runs of days with far more accidents than the weeks on either side: a temporal scan statistic (Naus, 1965)."""

import numpy as np
from scipy.special import xlogy

from insurance_monitor.arrays import EPOCH, Floats, Ints, days, divide
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.periods import DAY, Window

LONGEST, FLANK, MOST_SPIKES = 14, 42, 60  # size caps: in days, in days, and in number
# Judgements: a spike at least doubles the rate, and adds this share of a year's claims.
LEAST_RATIO, LEAST_SHARE = 2.0, 0.01
# Derived: among the 5,000 runs of days in a year, chance reaches this log likelihood ratio once in a thousand years.
EVIDENCE = 14.0
BUSY, FEWEST_DAYS = (
    10,
    100,
)  # judgements: the claims on two days, and the pairs of days, that show their spread


def find_spikes(calendar: Calendar) -> list[Window]:
    """A cover counts once a day, so one policyholder's batch of claims is no storm."""
    book, size = calendar.experience, len(calendar.counted)
    accidents = book.claims.select("cover", "accident_date").unique()["accident_date"]
    if not book.dated or 2 * np.bincount(accidents.dt.day(), minlength=1).max() >= len(accidents):
        return []  # only the year or the month is known
    claims = np.bincount((days(accidents) - calendar.edges[0]).clip(0, size - 1), minlength=size) * 1.0
    exposure, counted = calendar.earned_by_day(book.claim_rate), calendar.counted.copy()
    spikes, usual_excess = [], None
    for _ in range(MOST_SPIKES):
        evidence, excess, least = _scan(claims * counted, exposure * counted)
        # Where unknown dates are put on the first of the month, every month has its peak.
        if usual_excess is None:
            usual_excess = np.median(np.maximum.reduceat(excess[0], calendar.edges[:-1] - calendar.edges[0]))
        evidence *= excess >= np.maximum(least, LEAST_RATIO * usual_excess)
        if evidence.max() < EVIDENCE:
            break
        extra, first = map(int, np.unravel_index(evidence.argmax(), evidence.shape))
        counted[first : first + extra + 1] = False
        start = EPOCH + DAY * int(calendar.edges[0] + first)
        spikes.append(Window(start, start + DAY * (extra + 1)))
    return spikes


def _scan(claims: Floats, exposure: Floats) -> tuple[Floats, Floats, Floats]:
    """By length and first day: the evidence for a spike, its excess claims, and the least that would matter.

    Each run is set against the busier of its flanks, so that a step is no spike.
    """
    first, totals = np.arange(len(claims)), np.pad([claims, exposure], ((0, 0), (1, 0))).cumsum(axis=1)
    stop = first + np.arange(1, LONGEST + 1)[:, None]

    def between(start: Ints, end: Ints) -> Floats:
        return np.diff(totals.take(np.broadcast_arrays(start, end, stop)[:2], axis=1, mode="clip"), axis=1)[
            :, 0
        ]

    (inside, earned), before, after = (
        between(first, stop),
        between(first - FLANK, first),
        between(stop, stop + FLANK),
    )
    beside, around = np.where(divide(*before) >= divide(*after), before, after)
    rate, pooled = divide(beside, around), divide(inside + beside, earned + around)
    evidence = xlogy(inside, divide(inside, earned * pooled, 1.0)) + xlogy(beside, divide(rate, pooled, 1.0))
    evidence *= (inside >= LEAST_RATIO * rate * earned) & (around >= earned) & (stop <= len(claims))
    return (
        evidence / _dispersion(claims),
        inside - rate * earned,
        LEAST_SHARE * 365 * rate * earned / (stop - first),
    )


def _dispersion(claims: Floats) -> float:
    """Days differ by more than chance. Those a week apart show how much: a squared normal's median is 0.455."""
    both, apart = claims[7:] + claims[:-7], claims[7:] - claims[:-7]
    busy = both >= BUSY
    return max(float(np.median(apart[busy] ** 2 / both[busy])) / 0.455, 1) if busy.sum() > FEWEST_DAYS else 1
