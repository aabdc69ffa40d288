"""Whether claims close faster or slower than they did, and what that has done to their amounts.

Claims are grouped by when they were reported, so the speed of reporting plays no part. If F(a) is the usual
share closed at age a and G(a) the usual share of ultimate, a group with a share f closed has reached
G(F⁻¹(f)). This is Berquist and Sherman's (1977) adjustment for settlement rates.
"""

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags, Floats, Ints, days, divide, tally
from insurance_monitor.claim_sizes import cap_clusters
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.changes import Evidence, HandlingTest, clearest, find_changes
from insurance_monitor.development.factors import fit_factors
from insurance_monitor.development.triangle import Triangle

# A judgement: before the amounts are seen, they are taken to follow closures in full, give or take this much.
PASS_THROUGH_SPREAD = 0.5
# A judgement: the mix of claims alone moves the odds of closing by less than this.
LEAST_CHANGE = 0.15
LEAST_UNCHANGED = 0.25  # a judgement: the share of an age's claims that can show its old speed
LARGEST_EFFECT = 4.0  # a cap, for the youngest cells, where next to nothing has been paid
LEAST_REACHED = 0.1  # a judgement: a link ratio from a smaller share of ultimate is mostly noise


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
    """Arrays are by period of report and by age, in periods of the valuation calendar.

    Attributes:
        test: A score test on the odds that an open claim closes, at equal age.
        index: The log of those odds in each cell, against what they were before any change.
    """

    def __init__(self, book: Aggregator) -> None:
        self.book, self.cohort, self.step = book, report_months(book), book.positions.step
        weight = cap_clusters(book.experience.claims["cover"].to_numpy(), np.ones(len(self.cohort)))
        closed = self._triangle(weight[book.claim] * ~still_open(book.experience.positions)).values
        seen = self._triangle(weight[book.claim]).values
        if book.positions.times is not None:  # claims that waited for a valuation had been reported all along
            seen = np.bincount(self.cohort, weight, len(closed))[:, None] + 0 * closed
        before = np.column_stack([np.zeros(len(closed)), closed[:, :-1]])
        self.share_closed = divide(closed, seen, np.nan)
        self.at_risk, self.closing = np.nan_to_num(seen - before).clip(0), np.nan_to_num(closed - before)
        if (
            self.step > 1
        ):  # a book's first reports bunch at the end of their period, so are younger than others
            self.at_risk[0] = self.closing[0] = 0
        self.test, self.index = self._test()
        # The usual speed is that before the change, at the ages where enough claims were seen at it.
        unchanged = (self.at_risk * (self.index == 0)).sum(axis=0)
        self.usual = (self.index == 0) | (unchanged < LEAST_UNCHANGED * self.at_risk.sum(axis=0))

    def growth(self, values: Floats) -> Floats:
        """G for a measure of each position."""
        factors = fit_factors(self._triangle(values), excluded=~self.usual[:, 1:])
        inverse = np.where(factors.after > 0, divide(factors.before, factors.after).clip(0), 1.0)
        return np.cumprod(np.append(inverse, 1.0)[::-1])[::-1]

    def effect(self, values: Floats) -> Floats:
        """By accident month and valuation, the measure as it is over what it would be at the usual speed."""
        book, usual, periods = self.book, self.growth(values), len(self.index)
        reached = self._reached(usual)
        reached = usual + self._pass_through(values, reached) * (reached - usual)
        claims = tally(book.accident_month // self.step, self.cohort // self.step, None, (periods, periods))
        cohort, valuation = np.indices((periods, periods))
        age = (np.minimum(valuation, len(usual) - 1) - cohort).clip(0)
        actual, normal = (
            np.einsum("mr,rt->mt", claims, each * (valuation >= cohort))
            for each in (reached[cohort, age], usual[age])
        )
        period = np.arange(book.calendar.size) // self.step
        return divide(actual, normal, 1.0).clip(1 / LARGEST_EFFECT, LARGEST_EFFECT)[np.ix_(period, period)]

    def _triangle(self, values: Floats) -> Triangle:
        return self.book.amounts(values, self.cohort).triangle(self.step)

    def _test(self) -> tuple[HandlingTest | None, Floats]:
        """A new speed may apply to every open claim, or only to those reported from some date."""
        (cohort, age), periods, used = np.indices(self.at_risk.shape), len(self.at_risk), self.at_risk > 0
        clocks = (cohort + age).clip(max=periods - 1), cohort
        band = (self.book.positions.spacing(periods)[clocks[0]] * periods + age)[used]
        at_risk, closing = self.at_risk[used], self.closing[used]
        rate = divide(np.bincount(band, closing), np.bincount(band, at_risk)).clip(0, 1)[band]
        residual, weight = closing - at_risk * rate, at_risk * rate * (1 - rate)
        found = clearest(
            find_changes(
                Evidence.of(band, clock[used], residual, weight, periods), 12 // self.step, LEAST_CHANGE
            )
            for clock in clocks
        )
        if not found:
            return None, np.zeros(used.shape)
        clock, fit = found
        return fit.as_test("settlement", self.book.calendar.start(fit.onset * self.step)), fit.index[
            clocks[clock]
        ]

    def _reached(self, growth: Floats) -> Floats:
        """G(F⁻¹(f)), on a line back to no closures before the first age."""
        rate = divide((self.closing * self.usual).sum(axis=0), (self.at_risk * self.usual).sum(axis=0))
        usual = 1 - np.cumprod(1 - rate.clip(0, 1)) + 1e-9 * np.arange(len(growth))
        slope = divide(np.diff(growth[:2]).sum(), np.diff(usual[:2]).sum())
        at_report = np.clip(growth[0] - slope * usual[0], 0, 2 * growth[0])
        reached = np.interp(self.share_closed, np.append(-1e-9, usual), np.append(at_report, growth))
        return np.where(np.isnan(self.share_closed), growth, reached)

    def _pass_through(self, values: Floats, reached: Floats) -> float:
        """How much of the predicted effect the link ratios show: closing files in a drive moves no money.

        The index is the instrument, so that the chance timing of single claims does not count.
        """
        triangle, index = self._triangle(values), self.index[:, 1:]
        factors, cells = fit_factors(triangle), np.nan_to_num(triangle.values)
        before = cells[:, :-1].clip(0) * factors.used * (reached[:, :-1] >= LEAST_REACHED)
        centred = index - divide((before * index).sum(axis=0), before.sum(axis=0))
        actual = (centred * cells[:, 1:] * (before > 0)).sum()
        predicted = (centred * before * divide(reached[:, 1:], reached[:, :-1])).sum()
        precision = divide(predicted**2, (centred**2 * before * np.nan_to_num(factors.sigma2)).sum())
        prior = 1 / PASS_THROUGH_SPREAD**2
        share = (precision * divide(actual, predicted) + prior) / (precision + prior)
        return float(np.clip(share, 0, 1))
