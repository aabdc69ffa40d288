"""Whether case reserves stand where they did against what claims go on to cost, and restating them if not.

Each reserve on a claim that has since settled gives  y = log(reserve / later payments).  A true change in
severity moves both and leaves y alone. Claims are compared at equal operational time, which is the share of
those reported in the same month that had closed, so that a change of speed leaves y alone too. Dividing each
reserve by the index of y is Berquist and Sherman's (1977) adjustment, made claim by claim.
"""

from copy import copy
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import ndtri

from insurance_monitor.arrays import (
    Flags,
    Floats,
    Ints,
    divide,
    from_each,
    spread_rows,
    starts_of_runs,
    tally,
)
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.changes import (
    Z_CHANGE,
    Evidence,
    Fit,
    HandlingTest,
    clearest,
    find_changes,
)
from insurance_monitor.development.settlement import report_months, still_open

# A new basis may apply to reserves set from some date, or to claims reported or incurred from it.
Clock = Literal["set", "reported", "incurred"]
CLOCKS: tuple[Clock, ...] = ("set", "reported", "incurred")
# Judgements: bands of operational time and of months to report, within which claims are alike.
CLOSED_SHARES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 0.97)
DELAYS = (1, 3, 6, 12)
LEAST_CHANGE = 0.03  # a judgement: the bands leave differences of this size
# Judgements: settlements soon show a revaluation. Until then it must be this large against this much habit.
UNCONFIRMED_MONTHS, LEAST_REVALUATION, FEWEST_PERIODS, HABIT_PERIODS = 3, 0.1, 3, 24
WHOLESALE = 2  # a judgement: this many times the usual number of revisions is a review of the whole book
FEWEST_SETTLED = 20  # a judgement: the mean miss of fewer reserves is too far from normal to test
MOST_TESTED = 500_000  # a size cap: over ten years, that is 4,000 reserves a month
LARGEST_MISS = 2.5  # a cap on how far y may lie from its median
# A judgement: with estimates making under this share of the move, it is settlements that changed.
ESTIMATES_SHARE = 1 / 3


@dataclass(frozen=True)
class Adequacy:
    """The log of reserves against the old basis, by month. It applies to all reserves, or adds to ``first`` ones."""

    first: bool
    clock: Clock
    index: Floats


class Reserves:
    """The case reserves that handlers set: a payment that leaves incurred as it was sets none."""

    def __init__(self, book: Aggregator) -> None:
        self.book, positions = book, book.experience.positions
        self.incurred, self.open = positions["incurred"].fill_null(0.0).to_numpy(), still_open(positions)
        self.paid = positions["paid"].fill_null(0.0).to_numpy() if "paid" in positions else 0 * self.incurred
        self.moved = ~book.revised | starts_of_runs(self.incurred)
        self.row = np.flatnonzero(self.moved & self.open & (self.incurred > self.paid))
        self.claim, self.first = book.claim[self.row], ~book.revised[self.row]
        self.reserve = self.incurred[self.row] - self.paid[self.row]
        self.reported = report_months(book)
        self.months: dict[Clock, Ints] = {
            "set": book.calendar.month_of(book.day[self.row]),
            "reported": self.reported[self.claim],
            "incurred": book.accident_month[self.claim],
        }

    def restated(self, bases: list[Adequacy]) -> Floats:
        """Each position's incurred on the old basis."""
        if not bases:
            return self.incurred
        excess = np.zeros(len(self.incurred))
        excess[self.row] = -np.expm1(-self._index(bases)) * self.reserve
        standing = np.maximum.accumulate(np.arange(len(excess)) * self.moved)
        return self.incurred - np.minimum(excess[standing], (self.incurred - self.paid).clip(0)) * self.open

    def sample(self) -> Self:
        """Those of evenly spaced claims, if there are more than a test can use."""
        if len(self.row) <= MOST_TESTED:
            return self
        chosen = np.zeros(len(self.reported), bool)
        chosen[spread_rows(0, len(chosen), len(chosen) * MOST_TESTED // len(self.row))] = True
        fewer, kept = copy(self), np.flatnonzero(chosen[self.claim])
        fewer.row, fewer.claim, fewer.first = self.row[kept], self.claim[kept], self.first[kept]
        fewer.reserve = self.reserve[kept]
        fewer.months = {clock: each[kept] for clock, each in self.months.items()}
        return fewer

    def test(self) -> tuple[HandlingTest | None, list[Adequacy]]:
        """Revised reserves give the basis, and then first estimates any move of their own."""
        book, fits = self.book, []
        bases: list[Adequacy] = []
        last = np.cumsum(np.bincount(book.claim))[self.claim] - 1
        to_pay = self.incurred[last] - self.paid[self.row]
        settled = ~self.open[last] & (to_pay > 0) & self._dated
        if not settled.any():
            return None, []
        ratio = np.log(divide(self.reserve, to_pay * settled, 1.0))
        band = self._band * (len(CLOSED_SHARES) + 1) + self._operational_band(self._closed_on[self.claim])
        for first in (False, True):
            kept = settled & (self.first == first)
            if kept.any() and (found := self._scan(ratio - self._index(bases), band, kept)):
                fits.append(found[1])
                bases += [Adequacy(first, CLOCKS[found[0]], found[1].index)] * found[1].significant
        if not fits:
            return None, []
        fit = max(fits, key=lambda each: (each.significant, abs(each.size if each.significant else each.z)))
        test = fit.as_test("reserving", book.calendar.start(fit.onset))
        return replace(test, follows_severity=bool(bases) and not self._estimates_moved(bases)), bases

    def revaluation(self, bases: list[Adequacy]) -> tuple[HandlingTest, Adequacy] | None:
        """A marking of open claims in the latest valuations, too recent for any settlement to have shown it.

        The log revisions of a period's reserves, less the habit for so many open claims, are shared
        among the reserves that were reset.
        """
        book, incurred = self.book, self.restated(bases)
        size, later = book.calendar.size, np.flatnonzero(~starts_of_runs(self.claim))
        now, before, month = self.row[later], self.row[later - 1], self.months["set"][later]
        revision = np.log(
            divide(
                (incurred[now] - self.paid[now]).clip(1e-9), (incurred[before] - self.paid[now]).clip(0), 1.0
            )
        )
        revision = revision.clip(-LARGEST_MISS, LARGEST_MISS)
        unsettled = book.amounts(self.open.astype(float)).cumulative.sum(axis=0)
        valued = np.flatnonzero((np.bincount(month, minlength=size) > 0) & (unsettled > 0))
        recent = valued[valued > valued.max(initial=0) - UNCONFIRMED_MONTHS]
        earlier = valued[: len(valued) - len(recent)][-HABIT_PERIODS:]
        if len(earlier) < FEWEST_PERIODS or book.positions.times is not None:
            return None
        # Only the claims that were open at the valuation before can be revised.
        exposed = np.append(np.zeros(book.positions.step), unsettled)[:size].clip(1)
        resets = np.bincount(month, minlength=size) / exposed
        if book.calendar.now < size and resets[-1]:  # a part month has had only some of its revisions
            exposed[-1] *= min(resets[-1] / np.median(resets[earlier]), 1)
        rate = np.bincount(month, revision, size) / exposed
        habit = np.median(rate[earlier])
        scatter = np.median(np.abs(rate[earlier] - habit)) / ndtri(0.75) * exposed
        variance = np.maximum(np.bincount(month, revision**2, size), scatter**2)
        found: list[tuple[float, int, float, float]] = []
        for onset in recent:
            since, reset = recent[recent >= onset], (month >= onset) & (self.months["set"][later - 1] < onset)
            move, error = ((rate - habit) * exposed)[since].sum(), np.sqrt(variance[since].sum())
            each = max(reset.sum(), 1)
            found.append(
                (abs(float(divide(move, error))), int(onset), float(move / each), float(error / each))
            )
        z, onset, move, error = max(found)
        if z < Z_CHANGE or abs(move) < LEAST_REVALUATION:
            return None
        # Somewhat more or fewer revisions of the usual size are no new basis.
        unusual = revision[month >= onset].mean() - revision[np.isin(month, earlier)].mean()
        if unusual / move < ESTIMATES_SHARE and resets[onset] < WHOLESALE * np.median(resets[earlier]):
            return None
        test = HandlingTest("reserving", book.calendar.start(onset), move, error, move / error, True)
        return test, Adequacy(False, "set", np.where(np.arange(size) >= onset, move, 0.0))

    def _scan(self, ratio: Floats, band: Ints, kept: Flags) -> tuple[int, Fit] | None:
        """A claim's reserves share their errors, so together they count as one."""
        ratio, band, claim = ratio[kept], band[kept], self.claim[kept]
        ratio, weight = (
            (ratio - np.median(ratio)).clip(-LARGEST_MISS, LARGEST_MISS),
            1 / np.bincount(claim)[claim],
        )
        residual = ratio - divide(np.bincount(band, weight * ratio), np.bincount(band, weight))[band]
        freedom = 1 - np.count_nonzero(np.bincount(band)) / len(band)
        weight = weight * freedom / max(float(np.average(residual**2, weights=weight)), 1e-4)
        size, step = self.book.calendar.size, self.book.positions.step
        # The latest months have had few settlements, so they count as one with the month that makes them enough.
        months = [self.months[clock][kept] for clock in CLOCKS]
        return clearest(
            find_changes(
                Evidence.of(band, each.clip(max=_last_with_enough(each)), weight * residual, weight, size),
                12 // step,
                LEAST_CHANGE,
            )
            for each in months
        )

    def _index(self, bases: list[Adequacy]) -> Floats:
        parts = (each.index[self.months[each.clock]] * (self.first | (not each.first)) for each in bases)
        return sum(parts, np.zeros(len(self.row)))

    def _estimates_moved(self, bases: list[Adequacy]) -> bool:
        """The slope of reserves, over the model's severity, on the index."""
        book, band, index = self.book.experience, self._band, self._index(bases)
        size, predicted = np.log(self.reserve), book.predicted("severity")
        if predicted is not None:
            size -= np.log(predicted[book.claims["cover"].to_numpy()[self.claim]] + 1e-9)
        index = index - divide(np.bincount(band, index), np.bincount(band))[band]
        return bool(divide((index * size).sum(), (index**2).sum()) > ESTIMATES_SHARE)

    @property
    def _dated(self) -> Flags:
        """A reserve in the first valuation of a shortened history was set at some unknown time."""
        start = self.book.experience.history_start
        return (
            self.book.experience.positions["valuation_date"].gather(self.row) > (start or date.min)
        ).to_numpy()

    @cached_property
    def _band(self) -> Ints:
        delay = np.searchsorted(DELAYS, self.months["reported"] - self.months["incurred"])
        stage = self._operational_band(self.book.day[self.row])
        spacing = self.book.positions.spacing(self.book.calendar.size)[self.months["set"]]
        return (2 * (spacing * (len(DELAYS) + 1) + delay) + self.first) * (len(CLOSED_SHARES) + 1) + stage

    @cached_property
    def _closed_on(self) -> Ints:
        """The day since which each claim has been closed, or one after the as-of date."""
        book = self.book
        closes = np.flatnonzero(~self.open & (~book.revised | np.append(True, self.open[:-1])))
        day = np.zeros(len(self.reported), np.int64)
        day[book.claim[closes]] = book.day[closes]  # the last write wins
        return np.where(
            book.experience.at_latest(np.where(self.open, 0.0, 1.0)) > 0, day, book.calendar.edges[-1]
        )

    def _operational_band(self, day: Ints) -> Ints:
        """For each reserve, by the share of its month's claims that had closed on ``day``."""
        edges, cohort = self.book.calendar.edges, self.months["reported"]
        span = int(edges[-1] - edges[0]) + 1
        closures = tally(self.reported, (self._closed_on - edges[0]).clip(0), None, (len(edges) - 1, span))
        closed = divide(closures.cumsum(axis=1) - closures / 2, closures.sum(axis=1, keepdims=True))
        return np.searchsorted(CLOSED_SHARES, closed)[cohort, (day - edges[0]).clip(0)]


def _last_with_enough(months: Ints) -> int:
    return int(np.flatnonzero(from_each(np.bincount(months)) >= min(FEWEST_SETTLED, len(months)))[-1])
