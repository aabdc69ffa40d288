"""Whether claims close faster or slower than they did, and what that has done to their amounts.

Claims are grouped by when they were reported, so the speed of reporting plays no part. If F(a) is the usual
share closed at age a and G(a) the usual share of ultimate, a group with a share f closed has reached
G(F⁻¹(f)). This is Berquist and Sherman's (1977) adjustment for settlement rates.
"""

from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats, Ints, days, divide, tally
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.changes import Evidence, HandlingTest, clearest, find_changes
from insurance_monitor.development.factors import fit_factors

# A judgement: before the amounts are seen, they are taken to follow closures in full, give or take this much.
PASS_THROUGH_SPREAD = 0.5


def still_open(positions: pl.DataFrame) -> Flags:
    """Without a status, a claim is open while it has a reserve."""
    status = positions["open"]
    if "paid" in positions.columns:
        status = status.fill_null(positions["paid"] != positions["incurred"])
    return status.fill_null(True).to_numpy()


def report_months(book: Aggregator) -> Ints:
    """When each claim was notified, where that is known, and otherwise when it was first seen."""
    claims = book.experience.claims
    seen = claims["report_date"]
    notified = claims.get_column("notified_date", default=seen).fill_null(seen)
    return book.calendar.month_of(np.clip(days(notified), days(claims["accident_date"]), days(seen)))


class Closures:
    """Arrays are by period of report and by age, in periods of the valuation calendar."""

    def __init__(self, book: Aggregator) -> None:
        self.book, self.cohort, self.step = book, report_months(book), book.positions.step
        closed = book.amounts(1.0 * ~still_open(book.experience.positions), self.cohort)
        self.closed = closed.triangle(self.step).values
        seen = book.amounts(np.ones(len(book.claim)), self.cohort)
        self.seen = seen.triangle(self.step).values
        if book.positions.times is not None:  # claims that waited for a valuation had been reported all along
            self.seen = seen.reported[:, None] + 0 * self.closed
        before = np.column_stack([np.zeros(len(self.closed)), self.closed[:, :-1]])
        self.at_risk, self.closing = (
            np.nan_to_num(self.seen - before).clip(0),
            np.nan_to_num(self.closed - before),
        )
        self.at_risk[np.isnan(self.closed)] = 0
        self.rate = divide(self.closing.sum(axis=0), self.at_risk.sum(axis=0)).clip(0, 1)
        self.row, self.age = np.indices(self.closed.shape)

    def test(self) -> tuple[HandlingTest | None, Floats]:
        """A score test on the odds that an open claim closes, at equal age. Also gives each cell's index."""
        periods, used = len(self.closed), self.at_risk > 0
        clocks = (self.row + self.age).clip(max=periods - 1), self.row
        band = (self.book.positions.spacing(periods)[clocks[0]] * periods + self.age)[used]
        at_risk, closing = self.at_risk[used], self.closing[used]
        rate = divide(np.bincount(band, closing), np.bincount(band, at_risk)).clip(0, 1)[band]
        residual, weight = closing - at_risk * rate, at_risk * rate * (1 - rate)
        found = clearest(
            find_changes(Evidence.of(band, clock[used], residual, weight, periods), 12 // self.step)
            for clock in clocks
        )
        if not found:
            return None, np.zeros(used.shape)
        since: date = self.book.calendar.start(found[1].onset * self.step)
        return found[1].as_test("settlement", since), found[1].index[clocks[found[0]]]

    def growth(self, values: Floats) -> Floats:
        """G for a measure of each position."""
        factors = fit_factors(self.book.amounts(values, self.cohort).triangle(self.step))
        inverse = np.where(factors.after > 0, divide(factors.before, factors.after).clip(0), 1.0)
        return np.cumprod(np.append(inverse, 1.0)[::-1])[::-1]

    def effect(self, values: Floats, index: Floats) -> Floats:
        """By accident month and valuation, the measure as it is over what it would be at the usual speed."""
        book, usual = self.book, self.growth(values)
        reached = self._reached(usual)
        reached = usual + self._pass_through(values, reached, index) * (reached - usual)
        size, periods = book.calendar.size, len(self.closed)
        claims = tally(book.accident_month // self.step, self.cohort // self.step, None, (periods, periods))
        age = np.arange(periods) - np.arange(periods)[:, None]
        cell = (
            np.arange(periods)[:, None],
            age.clip(0, len(usual) - 1 - np.arange(periods)[:, None].clip(max=len(usual) - 1)),
        )
        actual, normal = (
            np.einsum("mr,rt->mt", claims, each * (age >= 0)) for each in (reached[cell], usual[cell[1]])
        )
        period = np.arange(size) // self.step
        return np.where(actual > 0, divide(actual, normal, 1.0), 1.0)[np.ix_(period, period)]

    def _reached(self, growth: Floats) -> Floats:
        """G(F⁻¹(f)), on a line back to no closures before the first age."""
        usual = 1 - np.cumprod(1 - self.rate) + 1e-9 * np.arange(len(growth))
        slope = divide(np.diff(growth[:2]).sum(), np.diff(usual[:2]).sum())
        at_report = np.clip(growth[0] - slope * usual[0], 0, 2 * growth[0])
        share = divide(self.closed, self.seen, np.nan)
        reached = np.interp(share, np.append(-1e-9, usual), np.append(at_report, growth))
        return np.where(np.isnan(share), growth, reached)

    def _pass_through(self, values: Floats, reached: Floats, index: Floats) -> float:
        """How much of the predicted effect the link ratios show: closing files in a drive moves no money.

        The index is the instrument, so that the chance timing of single claims does not count.
        """
        triangle = self.book.amounts(values, self.cohort).triangle(self.step)
        factors, cells = fit_factors(triangle), np.nan_to_num(triangle.values)
        before = cells[:, :-1].clip(0) * factors.used * (reached[:, :-1] > 0)
        actual = (cells[:, 1:] - before * factors.values) * (before > 0)
        predicted = before * divide(reached[:, 1:], reached[:, :-1])
        predicted -= before * divide(predicted.sum(axis=0), before.sum(axis=0))
        centred = index[:, 1:] - divide((before * index[:, 1:]).sum(axis=0), before.sum(axis=0))
        sigma2 = np.nan_to_num(factors.sigma2)
        # Derived: noise is near enough in proportion to movement that the best weights are equal.
        scale, noise = (centred * predicted).sum(), (centred**2 * before * sigma2).sum()
        precision, shown = divide(scale**2, noise), divide((centred * actual).sum(), scale)
        prior = 1 / PASS_THROUGH_SPREAD**2
        return float(np.clip((precision * shown + prior) / (precision + prior), 0, 1 + PASS_THROUGH_SPREAD))
