"""Develop a whole book: counts and amounts by accident year, with every selection recorded."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np

from insurance_monitor.arrays import Floats, or_none
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.emergence import MonthlyDevelopment, develop_months
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.measure import MONTHS_IN, Measure, yearly_triangle
from insurance_monitor.development.pattern import FULLY_DEVELOPED, Pattern, supplied_pattern
from insurance_monitor.development.projection import Projection, project
from insurance_monitor.development.ranges import ultimate_range
from insurance_monitor.development.results import AccidentYear, DevelopmentResult, Projected, Selections
from insurance_monitor.development.season import seasonal_index
from insurance_monitor.development.trend import Trend, estimate_trend
from insurance_monitor.experience import Experience

# Judgements: a tail or a gap of this size matters, and so does this much movement over the older ages.
MATERIAL, STEEP_END = 0.05, 0.15


class PatternGap(NamedTuple):
    year: int
    share: float
    material: bool


@dataclass(frozen=True)
class BookDevelopment:
    """A book's accident years at ultimate. A part year is projected for its earned part only.

    Attributes:
        amounts: None for a book without amounts, or with no way to develop them.
        paid: The same projection on payments, as a cross-check.
        yearly: The textbook chain ladder on accident years.
        season: Each accident month's seasonal index.
    """

    as_of: date
    first_year: int
    settings: DevelopmentSettings
    counts: Projection
    amounts: Projection | None
    paid: Projection | None
    yearly: Mapping[Projected, ChainLadder]
    trend: Trend
    season: Floats
    months: MonthlyDevelopment
    reporting_is_known: bool

    @property
    def years(self) -> range:
        return range(self.first_year, self.as_of.year + 1)

    @property
    def leading(self) -> Projection:
        """Amounts where they are developed, else counts."""
        return self.amounts or self.counts

    def share_developed(self, months: float) -> float:
        """The share of ultimate that is reported for an accident that many months old."""
        return float(self.leading.pattern.at(months))

    @property
    def tail_is_unconfirmed(self) -> bool:
        pattern, fitted = self.leading.pattern, self.settings.tail == "curve" or self.amounts is None
        return fitted and (abs(pattern.tail - 1) > MATERIAL or pattern.recent > STEEP_END)

    def supplied_gap(self) -> PatternGap | None:
        """The latest whole year's ultimate against the chain ladder on the book's own history, if it has one."""
        ladder = self.yearly["incurred"]
        row = len(self.years) - (1 if ladder.triangle.ages[0] == 12 else 2)
        if row < 0 or not ladder.factors.before.all() or not ladder.standard_errors[row] > 0:
            return None
        gap, size = self.leading.ultimates[row] - ladder.ultimates[row], abs(ladder.ultimates[row])
        material = abs(gap) > max(3 * ladder.standard_errors[row], MATERIAL * size)
        return PatternGap(self.years[row], float(gap / size), bool(material))

    def result(self) -> DevelopmentResult:
        projections: dict[Projected, Projection | None] = {
            "count": self.counts,
            "incurred": self.amounts,
            "paid": self.paid,
        }
        selections = Selections(
            **dict(self.settings)
            | {"grain": next(name for name, step in MONTHS_IN.items() if step == self.leading.pattern.step)},
            pattern_source=None if not self.amounts else "supplied" if self.settings.pattern else "fitted",
            tail_factor=self.leading.pattern.tail,
        )
        triangles = {name: yearly_triangle(ladder) for name, ladder in self.yearly.items()}
        patterns = {name: each.pattern for name, each in projections.items() if each}
        return DevelopmentResult(self.as_of, self._years(), triangles, patterns, self.trend, selections)

    def _years(self) -> list[AccidentYear]:
        unknown = np.full(len(self.years), np.nan)
        amounts, incurred, paid = self.amounts, self.yearly.get("incurred"), self.yearly.get("paid")
        ultimates, errors = (amounts.ultimates, amounts.errors) if amounts else (unknown, unknown)
        lower, upper = ultimate_range(ultimates, errors)
        whole = np.array([date(year, 12, 31) <= self.as_of for year in self.years])
        textbook = incurred.ultimates if amounts and incurred and incurred.factors.before.any() else unknown
        columns = {
            "reported": amounts.reported if amounts else incurred.triangle.latest if incurred else unknown,
            "ultimate": ultimates,
            "standard_error": errors,
            "lower": lower,
            "upper": upper,
            "share_developed": self.leading.shares,
            "reported_count": self.counts.reported,
            "ultimate_count": self.counts.ultimates,
            "paid": paid.triangle.latest if paid else unknown,
            "paid_ultimate": self.paid.ultimates if self.paid else unknown,
            "yearly_chain_ladder": np.where(whole, textbook, np.nan),
        }
        return [
            AccidentYear(
                year,
                **{name: or_none(column[row]) for name, column in columns.items()},
                method=self._method(row),
                note="" if whole[row] else f"Accidents to {self.as_of} only.",
            )
            for row, year in enumerate(self.years)
        ]

    def _method(self, row: int) -> str:
        if "incurred" in self.yearly and not self.amounts:
            return "not developed"
        if self.leading.shares[row] == 1:
            return "as reported"
        if self.leading.credibility[row] < 1:
            return "blended with expected claims"
        return "supplied pattern" if self.amounts and self.settings.pattern else "chain ladder"


def develop_book(experience: Experience, settings: DevelopmentSettings | None = None) -> BookDevelopment:
    """Take every accident year to ultimate, knowing only what ``experience`` holds."""
    settings, calendar = settings or DevelopmentSettings(), Calendar(experience)
    book, now = Aggregator(calendar), calendar.now
    instant = bool((experience.claims["report_date"] == experience.claims["accident_date"]).all())

    def measure(column: str, cap: float | None = None) -> Measure:
        values = experience.positions[column].fill_null(0.0).clip(upper_bound=cap).to_numpy()
        return Measure(book.amounts(values), settings, settings.tail if column == "incurred" else "curve")

    counted = Measure(book.counts(), settings)
    reporting = FULLY_DEVELOPED if instant else counted.pattern
    claims, pattern = counted.movements.by_year, reporting or FULLY_DEVELOPED
    expected, season = calendar.earned(experience.claim_rate), np.ones(calendar.size)
    if counted.movements.step == 1 and (instant or pattern.step == 1):
        due = expected * pattern.by_month(calendar.size, now, now)[0]
        season = seasonal_index(counted.movements.increments.sum(axis=1), due)
    yearly: dict[Projected, ChainLadder] = {"count": counted.yearly(pattern)}
    counts = project(pattern, claims, expected * season, now, claims).with_mack_errors(yearly["count"])

    amounts = paid = selected = None
    trend = Trend() if settings.trend is None else Trend(settings.trend, "given")
    if experience.has_amounts:
        rate = experience.predicted("cost")
        cost, dispersion = (
            (expected if rate is None else calendar.earned(rate)) * season,
            _dispersion(experience),
        )
        develop = partial(project, expected=cost, now=now, claims=claims, dispersion=dispersion)
        incurred = measure("incurred")
        emergence = _amount_pattern(experience, incurred, instant)
        yearly["incurred"] = incurred.yearly(emergence)
        if emergence:
            reported, selected = incurred.movements.by_year, (incurred, emergence)
            if settings.trend is None:
                untrended = develop(emergence, reported).with_mack_errors(yearly["incurred"])
                per_claim = "frequency" in experience.covers.columns
                trend = estimate_trend(untrended, counts, int(now // 12), dispersion, per_claim)
            amounts = develop(emergence, reported, trend=trend.rate)
            if settings.large_loss_cap:
                capped = measure("incurred", settings.large_loss_cap)
                below = _amount_pattern(experience, capped, instant) or emergence
                amounts = amounts.loaded_from(develop(below, capped.movements.by_year, trend=trend.rate))
            amounts = amounts.with_mack_errors(yearly["incurred"])
        if "paid" in experience.positions.columns and not experience.final:
            payments = measure("paid")
            yearly["paid"] = payments.yearly(payments.pattern)
            if payments.pattern:
                paid = develop(payments.pattern, payments.movements.by_year, trend=trend.rate)

    months, known = develop_months(book, settings, counted, pattern, selected), reporting is not None
    return BookDevelopment(
        experience.as_of,
        calendar.first_year,
        settings,
        counts,
        amounts,
        paid,
        yearly,
        trend,
        season,
        months,
        known,
    )


def _amount_pattern(experience: Experience, measure: Measure, instant: bool) -> Pattern | None:
    if experience.as_of < (experience.history_start or date.min):
        return None  # before the first valuation amounts are unknown, and no pattern can develop them
    if experience.final and instant:
        return FULLY_DEVELOPED
    if not experience.final and measure.movements.increments.sum() < 0:
        return None
    if measure.settings.pattern:
        return supplied_pattern(measure.settings.pattern)
    return measure.pattern or (FULLY_DEVELOPED if experience.final else None)


def _dispersion(experience: Experience) -> float:
    """E[X²] / E[|X|]² of one claim."""
    sizes = np.abs(experience.latest["incurred"].to_numpy())
    return float(np.mean(sizes**2) / np.mean(sizes) ** 2) if sizes.any() else 1.0
