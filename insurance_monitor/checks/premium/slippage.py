"""Do premiums slip against the cost that the model expected at sale? No claim has any part in this.

The series is the loss ratio priced for, Σ expected cost / Σ premium, by period written. A rebase that the
premiums follow leaves it level, and deeper discounts raise it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtr

from insurance_monitor.arrays import Floats, Ints, days, divide, tally
from insurance_monitor.checks.premium.results import Slip
from insurance_monitor.coding import as_levels
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.findings import Status

# Judgements, in months: a quarter outlasts a campaign, and a gap before the reference lets a slow slide add up.
RECENT, GAP, REFERENCE = 3, 6, 12
FEWEST_PERIODS, FEWEST_COVERS = 3, 30  # judgements: the least on which a spread, and a mean, are measured
FULL_TERM = 0.98  # derived: the share of the usual term that allows for leap years and a day's rounding
# A judgement: materiality does most of the work here, so a small part of the book's false alarms is enough.
SHARE_OF_FALSE_ALARMS = 0.1


class Sales:
    """Covers by the period in which they started: months, or years if business is written only yearly.

    Where most covers run a full term, the others are left out. Cancellation fees and short-period rates come
    to light only later, and would make every recent month look cheap beside the older ones.
    """

    def __init__(self, calendar: Calendar, terms: Ints, premium: Floats, cost: Floats) -> None:
        """``terms`` are each cover's days, and ``premium`` and ``cost`` are for the whole of them."""
        month = calendar.month_of(days(calendar.experience.covers["start_date"]))
        self.step = 1 if calendar.experience.dated and len(np.unique(month % 12)) > 1 else 12
        self.calendar, self.period, self.size = calendar, month // self.step, month.max() // self.step + 1
        self.full = terms >= FULL_TERM * np.median(terms)
        self.premium, self.cost = premium * self.full, cost * self.full
        self.all_premium = premium
        recent, gap, length = (max(each // self.step, 1) for each in (RECENT, GAP, REFERENCE))
        first = max(self.size - recent, 0)
        stop = max(first - gap * (self.step == 1), 0)
        self.recent, self.reference = slice(first, self.size), slice(max(stop - length, 0), stop)
        self.year_before = slice(max(first - length, 0), max(self.size - length, 0))
        self.is_current = self.size * self.step >= calendar.size - RECENT

    def start(self, period: int) -> date:
        return self.calendar.start(min(period * self.step, self.calendar.size))

    def totals(self, codes: Ints | None = None, segments: int = 1) -> Floats:
        """Premium, cost, covers, the variance of cost about each period's ratio, and all the premium written.

        Each is shaped (segments, periods).
        """
        row, shape = np.zeros_like(self.period) if codes is None else codes, (segments, self.size)
        premium, cost, covers, written = (
            tally(row, self.period, each, shape)
            for each in (self.premium, self.cost, self.full.astype(float), self.all_premium)
        )
        residual = self.cost - divide(cost, premium)[row, self.period] * self.premium
        return np.array([premium, cost, covers, tally(row, self.period, residual**2, shape), written])

    def priced_by_period(self) -> dict[date, float]:
        premium, cost = self.totals()[:2, 0]
        return {self.start(int(n)): float(cost[n] / premium[n]) for n in np.flatnonzero(premium > 0)}


def find_slips(
    sales: Sales, segments: Mapping[str, pl.Series], settings: DriftSettings, open_alerts: Sequence[Slip]
) -> list[Slip]:
    """The book's verdict, then those of the segments that slip further than the book or have an alert open."""
    book, alerts = sales.totals()[:, 0], {alert.segment: alert for alert in open_alerts}
    chance = SHARE_OF_FALSE_ALARMS * settings.false_alarm_rate * sales.step / 12 / 2  # half is for segments
    whole = _judge(sales, book, None, chance, settings.materiality, alerts.pop(None, None))
    splits = {feature: as_levels(bands) for feature, bands in segments.items()}
    chance /= max(sum(len(labels) for labels, _ in splits.values()), 1)
    kept, new = [], []
    for feature, (labels, codes) in splits.items():
        for label, own in zip(labels, sales.totals(codes, len(labels)).swapaxes(0, 1), strict=True):
            alert = alerts.pop(name := f"{feature}={label}", None)
            slip = replace(
                _judge(sales, own, book, chance, settings.segment_materiality, alert), segment=name
            )
            if alert:
                kept.append(slip)
            elif slip.status == "fail":
                new.append(slip)
    # Features overlap, so one discount shows in several. The clearest alerts, unless one has already.
    new.sort(key=lambda slip: -(slip.z or 0))
    room = int(not any(slip.status == "fail" for slip in kept))
    undrawn = [Slip("pass", name) for name in alerts]
    return [whole, *kept, *new[:room], *(replace(slip, status="warn") for slip in new[room:]), *undrawn]


def _judge(
    sales: Sales, own: Floats, book: Floats | None, chance: float, materiality: float, alert: Slip | None
) -> Slip:
    """A segment is measured against the ``book``. An open alert keeps the reference period that it began with."""

    def ratio(totals: Floats, periods: slice) -> float:
        premium, cost, covers = totals[:3, periods].sum(axis=1)
        return float(cost / premium) if covers >= FEWEST_COVERS and premium > 0 else np.nan

    def level(periods: slice) -> float:
        return float(np.log(ratio(own, periods) / (1 if book is None else ratio(book, periods))))

    recent, reference = sales.recent, sales.reference
    if alert and alert.reference_from and alert.reference_to:
        months = sales.calendar.months(alert.reference_from, alert.reference_to)
        reference = slice(months.start // sales.step, -(-months.stop // sales.step))
    rise = level(recent) - level(reference)
    if np.isnan(rise) or not sales.is_current:
        return Slip("too_little_data")
    # A discount that comes at this time every year is no slip.
    unseasonal = float(np.fmin(rise, level(recent) - level(sales.year_before)))
    z = _z_score(sales, own, book, reference, unseasonal)
    change = float(np.expm1(-rise))
    status: Status
    if alert:
        status = "fail" if -change >= materiality / 2 else "pass"
    elif z is None:
        status = "too_little_data"
    elif -np.expm1(-unseasonal) >= materiality and z >= -ndtri(chance):
        status = "fail"
    else:
        status = "warn" if -np.expm1(-unseasonal) >= materiality / 2 and z >= -ndtri(chance * 12) else "pass"
    yearly = own[4, recent].sum() * 12 / (sales.step * (recent.stop - recent.start))
    return Slip(
        status,
        None,
        change,
        z,
        ratio(own, reference),
        ratio(own, recent),
        sales.start(reference.start),
        sales.start(reference.stop) - timedelta(1),
        sales.start(recent.start),
        float(yearly * np.expm1(rise)),
    )


def _z_score(sales: Sales, own: Floats, book: Floats | None, reference: slice, rise: float) -> float | None:
    """The noise is the larger of sampling error and the series' own movement before the recent periods.

    That movement is measured over as many periods as are pooled, so that campaigns which run for a few months
    count in full. Student's t allows for its being estimated.
    """
    premium, cost, _, variance, _ = own
    used = np.flatnonzero(premium[: sales.recent.start] > 0)
    series = np.log(cost[used] / premium[used]) - (
        0 if book is None else np.log(book[1, used] / book[0, used])
    )
    pooled = sales.recent.stop - sales.recent.start
    if len(series) < FEWEST_PERIODS * pooled:
        return None
    means = np.convolve(series, np.ones(pooled) / pooled, "valid")
    moves = means[pooled:] - means[:-pooled]
    # The mean absolute move, which one earlier change of rates does not swamp as it would a variance.
    spread = np.abs(moves).mean() * np.sqrt(np.pi / 2)
    sampling = np.sqrt(
        sum(variance[each].sum() / cost[each].sum() ** 2 for each in (sales.recent, reference))
    )
    tail = stdtr(len(moves) / pooled, -rise / max(spread, sampling, np.finfo(float).eps ** 0.5))
    return float(-ndtri(np.clip(tail, 1e-300, 1 - 1e-16)))
