"""Whether case reserves stand where they did against what claims go on to cost, and restating them if not.

Each reserve on a claim that has since settled gives  y = log(reserve / later payments).  A true change in
severity moves both and leaves y alone. Claims are compared at equal operational time, which is the share of
those reported in the same month that had closed, so that a change of speed leaves y alone too. Dividing each
reserve by the index of y is Berquist and Sherman's (1977) adjustment, made claim by claim.

A real jump in the cost of open claims lowers y for the reserves that were set before it and paid after it, though
they were right in their day. So each revaluation adds a term  -jump × share of the later payments made since.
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
    MOST_SHAPES,
    WANDER,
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
class Revaluation:
    """Open claims were marked by ``move`` on the log scale, from a ``day`` in the month ``onset``.

    Attributes:
        wholesale: Whether they were marked together, and not each at its next review or at a yearly one.
    """

    onset: int
    day: int
    move: float
    error: float
    wholesale: bool


@dataclass(frozen=True)
class Adequacy:
    """The log of reserves against the old basis, by month. It applies to all reserves, or adds to ``first`` ones.

    On the ``set`` clock, the month of each of the ``revaluations`` begins on its day.
    """

    first: bool
    clock: Clock
    index: Floats
    revaluations: tuple[Revaluation, ...] = ()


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
        """What settlements show. A revaluation can hide a change or pass for one, so the test is repeated with it."""
        sample = self.sample()
        test, bases = sample._test(())
        if revaluations := self._revisions.history():
            again = sample._test(revaluations)
            if bases or again[1]:
                return again
        return test, bases

    def revaluation(self, bases: list[Adequacy]) -> tuple[HandlingTest, Adequacy] | None:
        """A marking of open claims too recent for their settlements to test, less any jump that payments show."""
        found = (Revisions(self, self.restated(bases)) if bases else self._revisions).latest()
        if not found:
            return None
        move, error, calendar = found.move, found.error, self.book.calendar
        jump, jump_error = self.sample()._jump(found, bases)
        if jump * np.sign(move) >= Z_CHANGE * jump_error:
            move, error = move - jump, float(np.hypot(error, jump_error))
            if move * np.sign(found.move) < LEAST_REVALUATION:
                return None
        test = HandlingTest("reserving", calendar.start(found.onset), move, error, move / error, True)
        index = np.where(np.arange(calendar.size) >= found.onset, move, 0.0)
        return test, Adequacy(False, "set", index, (found,))

    def _test(self, revaluations: tuple[Revaluation, ...]) -> tuple[HandlingTest | None, list[Adequacy]]:
        """Revised reserves give the basis, and then first estimates any move of their own."""
        fits = []
        bases: list[Adequacy] = []
        ratio, settled = self._outcomes
        if not settled.any():
            return None, []
        # A claim that is marked with all the others is not judged afresh, so its estimate is as old as it was.
        marked = np.isin(self.book.day[self.row], [each.day for each in revaluations if each.wholesale])
        judged = np.maximum.accumulate(np.arange(len(marked)) * (~marked | starts_of_runs(self.claim)))
        band = self._settled_band(self._band[judged])
        for first in (False, True):
            kept = settled & (self.first[judged] == first)
            if kept.any() and (found := self._scan(ratio - self._index(bases), band, kept, revaluations)):
                fits.append(found[1])
                basis = Adequacy(first, CLOCKS[found[0]], found[1].index, revaluations)
                bases += [basis] * found[1].significant
        if not fits:
            return None, []
        fit = max(fits, key=lambda each: (each.significant, abs(each.size if each.significant else each.z)))
        test = fit.as_test("reserving", self.book.calendar.start(fit.onset))
        return replace(test, follows_severity=bool(bases) and not self._estimates_moved(bases)), bases

    def _scan(
        self, ratio: Floats, band: Ints, kept: Flags, revaluations: tuple[Revaluation, ...]
    ) -> tuple[int, Fit] | None:
        band = band[kept]
        residual, weight = _residuals(ratio[kept], band, self.claim[kept])
        jumps = [_centred(self._paid_since(each.day)[kept], band, weight) for each in revaluations]
        size, step = self.book.calendar.size, self.book.positions.step
        # The latest months have had few settlements, so they count as one with the month that makes them enough.
        months = [self._months(clock, revaluations)[kept] for clock in CLOCKS]
        return clearest(
            find_changes(
                Evidence.of(
                    band, each.clip(max=_last_with_enough(each)), weight * residual, weight, size, jumps
                ),
                12 // step,
                LEAST_CHANGE,
            )
            for each in months
        )

    def _jump(self, revaluation: Revaluation, bases: list[Adequacy]) -> tuple[float, float]:
        """The log change in payments since a revaluation, against the reserves set before it, and its error."""
        ratio, settled = self._outcomes
        kept = settled & (self.book.day[self.row] < revaluation.day)
        share = self._paid_since(revaluation.day)[kept]
        if len(np.unique(self.claim[kept][share > 0])) < FEWEST_SETTLED:
            return 0.0, np.inf
        band = self._settled_band(self._band)[kept]
        residual, weight = _residuals((ratio - self._index(bases))[kept], band, self.claim[kept])
        share = _centred(share, band, weight)
        variance = float(divide(1.0, (weight * share**2).sum(), np.inf))
        return -float((weight * share * residual).sum()) * variance, float(np.sqrt(variance + WANDER**2))

    def _paid_since(self, day: int) -> Floats:
        """For each reserve set before ``day``, the share of its later payments that came from then on."""
        before, paid = self.book.day < day, np.zeros(len(self.reported))
        paid[self.book.claim[before]] = self.paid[before]  # the last write wins
        final = self.incurred[self._last]
        share = divide(final - paid[self.claim], final - self.paid[self.row]).clip(0, 1)
        return share * (before[self.row] & (self._closed_on[self.claim] >= day))

    def _months(self, clock: Clock, revaluations: tuple[Revaluation, ...]) -> Ints:
        months = self.months[clock]
        for each in revaluations if clock == "set" else ():
            months = months - ((months == each.onset) & (self.book.day[self.row] < each.day))
        return months

    def _index(self, bases: list[Adequacy]) -> Floats:
        parts = (
            each.index[self._months(each.clock, each.revaluations)] * (self.first | (not each.first))
            for each in bases
        )
        return sum(parts, np.zeros(len(self.row)))

    def _estimates_moved(self, bases: list[Adequacy]) -> bool:
        """The slope of reserves, over the model's severity, on the index."""
        book, band, index = self.book.experience, self._band, self._index(bases)
        size, predicted = np.log(self.reserve), book.predicted("severity")
        if predicted is not None:
            size -= np.log(predicted[book.claims["cover"].to_numpy()[self.claim]] + 1e-9)
        index = index - divide(np.bincount(band, index), np.bincount(band))[band]
        return bool(divide((index * size).sum(), (index**2).sum()) > ESTIMATES_SHARE)

    def _settled_band(self, band: Ints) -> Ints:
        return band * (len(CLOSED_SHARES) + 1) + self._operational_band(self._closed_on[self.claim])

    @property
    def _outcomes(self) -> tuple[Floats, Flags]:
        """Each reserve's y, and whether it has one."""
        last = self._last
        to_pay = self.incurred[last] - self.paid[self.row]
        settled = ~self.open[last] & (to_pay > 0) & self._dated
        return np.log(divide(self.reserve, to_pay * settled, 1.0)), settled

    @property
    def _last(self) -> Ints:
        """The latest position of each reserve's claim."""
        return np.cumsum(np.bincount(self.book.claim))[self.claim] - 1

    @property
    def _dated(self) -> Flags:
        """A reserve in the first valuation of a shortened history was set at some unknown time."""
        start = self.book.experience.history_start
        return (
            self.book.experience.positions["valuation_date"].gather(self.row) > (start or date.min)
        ).to_numpy()

    @cached_property
    def _revisions(self) -> "Revisions":
        return Revisions(self, self.incurred)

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


class Revisions:
    """How handlers moved their reserves, by month.

    A period's log revisions, less the habit for so many open claims, are shared among the reserves that were reset.
    """

    def __init__(self, reserves: Reserves, incurred: Floats) -> None:
        self.book, months = reserves.book, reserves.months["set"]
        size, later = self.book.calendar.size, np.flatnonzero(~starts_of_runs(reserves.claim))
        now, before, month = reserves.row[later], reserves.row[later - 1], months[later]
        self.day, paid = self.book.day[now], reserves.paid[now]
        revision = np.log(divide((incurred[now] - paid).clip(1e-9), (incurred[before] - paid).clip(0), 1.0))
        revision = revision.clip(-LARGEST_MISS, LARGEST_MISS)
        self.count, self.total, self.squares = (
            np.bincount(month, each, size) for each in (None, revision, revision**2)
        )
        # By month, the revisions of reserves that were set in each month or earlier.
        self.reset = tally(month, months[later - 1], None, (size, size)).cumsum(axis=1)
        unsettled = self.book.amounts(reserves.open.astype(float)).cumulative.sum(axis=0)
        self.valued = np.flatnonzero((self.count > 0) & (unsettled > 0))
        # Only the claims that were open at the valuation before can be revised.
        self.exposed = np.append(np.zeros(self.book.positions.step), unsettled)[:size].clip(1)

    def latest(self) -> Revaluation | None:
        return self._up_to(int(self.valued.max(initial=0)))

    def history(self) -> tuple[Revaluation, ...]:
        """The clearest revaluations at any time. Those within a year of a clearer one are part of it."""
        chosen: list[Revaluation] = []
        found = filter(None, map(self._up_to, self.valued.tolist()))
        for each in sorted(found, key=lambda each: -abs(each.move / each.error)):
            if all(abs(each.onset - other.onset) >= 12 for other in chosen):
                chosen.append(each)
        return tuple(chosen[:MOST_SHAPES])

    def _up_to(self, last: int) -> Revaluation | None:
        """The revaluation, if any, in the months that end with ``last``."""
        calendar, valued, exposed = self.book.calendar, self.valued[self.valued <= last], self.exposed.copy()
        recent = valued[valued > last - UNCONFIRMED_MONTHS]
        earlier = valued[: len(valued) - len(recent)][-HABIT_PERIODS:]
        if len(earlier) < FEWEST_PERIODS or self.book.positions.times is not None:
            return None
        resets = self.count / exposed
        if calendar.now < calendar.size and resets[-1]:  # a part month has had only some of its revisions
            exposed[-1] *= min(resets[-1] / np.median(resets[earlier]), 1)
        rate = self.total / exposed
        habit = np.median(rate[earlier])
        scatter = np.median(np.abs(rate[earlier] - habit)) / ndtri(0.75) * exposed
        excess, variance = (rate - habit) * exposed, np.maximum(self.squares, scatter**2)
        found: list[tuple[float, int, float, float]] = []
        for onset in recent:
            since, each = recent[recent >= onset], max(self.reset[onset : last + 1, onset - 1].sum(), 1)
            move, error = excess[since].sum(), np.sqrt(variance[since].sum())
            found.append(
                (abs(float(divide(move, error))), int(onset), float(move / each), float(error / each))
            )
        z, onset, move, error = max(found)
        if z < Z_CHANGE or abs(move) < LEAST_REVALUATION:
            return None
        # Somewhat more or fewer revisions of the usual size are no new basis.
        now, usual = (self.total[at].sum() / self.count[at].sum() for at in (slice(onset, last + 1), earlier))
        wholesale = resets[onset] >= WHOLESALE * np.median(resets[earlier])
        if (now - usual) / move < ESTIMATES_SHARE and not wholesale:
            return None
        # A review that comes every year is how the book's claims are judged.
        yearly = (
            WHOLESALE * resets[np.abs(np.arange(len(resets)) - onset) == 12].max(initial=0) > resets[onset]
        )
        return Revaluation(onset, self._day(onset), move, error, bool(wholesale and not yearly))

    def _day(self, month: int) -> int:
        """The day that holds most of a month's revisions, or else its first."""
        start, end = self.book.calendar.edges[month : month + 2]
        counts = np.bincount(self.day[(self.day >= start) & (self.day < end)] - start)
        return int(start + counts.argmax() * (2 * counts.max() > counts.sum()))


def _residuals(ratio: Floats, band: Ints, claim: Ints) -> tuple[Floats, Floats]:
    """Departures from the band, and their information. A claim's reserves share their errors, so count as one."""
    weight = 1 / np.bincount(claim)[claim]
    residual = _centred((ratio - np.median(ratio)).clip(-LARGEST_MISS, LARGEST_MISS), band, weight)
    freedom = 1 - np.count_nonzero(np.bincount(band)) / len(band)
    return residual, weight * freedom / max(float(np.average(residual**2, weights=weight)), 1e-4)


def _centred(values: Floats, band: Ints, weight: Floats) -> Floats:
    return values - divide(np.bincount(band, weight * values), np.bincount(band, weight))[band]


def _last_with_enough(months: Ints) -> int:
    return int(np.flatnonzero(from_each(np.bincount(months)) >= min(FEWEST_SETTLED, len(months)))[-1])
