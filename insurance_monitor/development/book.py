"""Develop a whole book: counts and amounts by accident year, with every selection recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, Self

import numpy as np

from insurance_monitor.arrays import Floats, or_none
from insurance_monitor.config.development import DevelopmentSettings, Method
from insurance_monitor.development.aggregation import Aggregator
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.diagnostics import at_equal_age, large_losses
from insurance_monitor.development.emergence import MonthlyDevelopment, develop_months
from insurance_monitor.development.handling import Handling, Restatement
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.measure import MONTHS_IN, Measure, yearly_triangle
from insurance_monitor.development.methods import Methods
from insurance_monitor.development.pattern import FULLY_DEVELOPED
from insurance_monitor.development.projection import Projection, project
from insurance_monitor.development.ranges import carried_errors, ultimate_range
from insurance_monitor.development.results import (
    AccidentYear,
    AtEqualAge,
    DevelopmentResult,
    LargeLosses,
    MethodResult,
    Projected,
    Selections,
)
from insurance_monitor.development.season import seasonal_index
from insurance_monitor.development.trend import Trend, frequency_trend
from insurance_monitor.experience import Experience

# Judgements: a tail or a gap of this size matters, and so does this much movement over the older ages.
MATERIAL, STEEP_END = 0.05, 0.15
GIVEN = "given by the reserving team"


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
        trend: In claim size. With ``frequency_trend``, it is the growth that the model does not predict.
        season: Each accident month's seasonal index.
        method: The one selected. The reserving team's ultimates overrule it in the ``given`` years.
        floor: The least that each year can come to, because it has been paid.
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
    frequency_trend: Trend
    handling: Handling
    method: Method
    given: list[int]
    methods: list[MethodResult]
    at_equal_age: list[AtEqualAge]
    large_losses: LargeLosses | None
    floor: Floats | float = -np.inf

    def as_evidence(self) -> Self:
        """With ultimates that give the pricing model no weight, and so may be used to judge it."""
        return replace(
            self, counts=self.counts.as_evidence(), amounts=self.amounts and self.amounts.as_evidence()
        )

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
        grain = next(name for name, step in MONTHS_IN.items() if step == self.leading.pattern.step)
        selections = Selections(
            **dict(self.settings) | {"grain": grain, "method": self.method},
            pattern_source=None if not self.amounts else "supplied" if self.settings.pattern else "fitted",
            tail_factor=self.leading.pattern.tail,
        )
        triangles = {name: yearly_triangle(ladder) for name, ladder in self.yearly.items()}
        patterns = {name: each.pattern for name, each in projections.items() if each}
        return DevelopmentResult(
            self.as_of,
            self._years(),
            triangles,
            patterns,
            self.trend,
            selections,
            frequency_trend=self.frequency_trend,
            handling=list(self.handling.tests.values()),
            at_equal_age=self.at_equal_age,
            methods=self.methods,
            large_losses=self.large_losses,
        )

    def _years(self) -> list[AccidentYear]:
        unknown = np.full(len(self.years), np.nan)
        amounts, incurred, paid = self.amounts, self.yearly.get("incurred"), self.yearly.get("paid")
        ultimates, errors = (amounts.ultimates, amounts.errors) if amounts else (unknown, unknown)
        lower, upper = ultimate_range(ultimates, carried_errors(ultimates, errors, self.leading.shares != 1))
        lower = np.maximum(lower, np.minimum(self.floor, ultimates))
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
        if self.years[row] in self.given:
            return GIVEN
        if self.method != "auto":
            return self.method.replace("_", " ")
        if self.leading.shares[row] == 1:
            return "as reported"
        leading = self.leading
        if (1 - leading.credibility[row]) * abs(1 - leading.shares[row]) > MATERIAL:
            return "blended with expected claims"
        if self.amounts and self.settings.pattern:
            return "supplied pattern"
        return "restated chain ladder" if self.handling.changes and self.settings.restate else "chain ladder"


def develop_book(experience: Experience, settings: DevelopmentSettings | None = None) -> BookDevelopment:
    """Take every accident year to ultimate, knowing only what ``experience`` holds."""
    settings, calendar = settings or DevelopmentSettings(), Calendar(experience)
    restatement = Restatement(Aggregator(calendar), restate=settings.restate)
    instant = bool((experience.claims["report_date"] == experience.claims["accident_date"]).all())

    counted, now = Measure(restatement.counts(), settings), calendar.now
    reporting = FULLY_DEVELOPED if instant else counted.pattern
    movements, pattern = counted.movements, reporting or FULLY_DEVELOPED
    expected, season = calendar.earned(experience.claim_rate), np.ones(calendar.size)
    if movements.step == 1 and (instant or pattern.step == 1):
        shares = pattern.by_month(calendar.size, now, now - movements.stale)[0] * movements.effect
        season = seasonal_index(movements.reported, expected * shares)
    yearly: dict[Projected, ChainLadder] = {
        "count": Measure(restatement.book.counts(), settings).yearly(pattern)
    }
    counts = project(pattern, movements, expected * season, movements.by_year)
    counts = counts.with_mack_errors(counted.evenly_earned(pattern, expected))
    in_counts = Trend(settings.frequency_trend or 0.0, "given")
    if settings.frequency_trend is None:
        # A cost model's one trend already holds that of frequency.
        in_counts = frequency_trend(counts, int(now // 12)) if "frequency" in experience.covers else Trend()

    methods = None
    if experience.has_amounts:
        rate = experience.predicted("cost")
        cost = (expected if rate is None else calendar.earned(rate)) * season
        methods = Methods(restatement, settings, counted, counts, cost)
        yearly["incurred"] = methods.yearly()
        if methods.payments:
            yearly["paid"] = methods.payments.yearly(methods.paid.pattern if methods.paid else None)
    return BookDevelopment(
        experience.as_of,
        calendar.first_year,
        settings,
        counts,
        methods.selected if methods else None,
        methods.paid if methods else None,
        yearly,
        methods.trend if methods else Trend(),
        season,
        develop_months(counted, pattern, methods),
        reporting is not None,
        in_counts,
        restatement.handling,
        methods.method if methods else "auto",
        [calendar.first_year + row for row in methods.given] if methods and methods.selected else [],
        methods.compared() if methods else [],
        at_equal_age(restatement.book, methods.cap) if methods else [],
        large_losses(experience, methods.cap) if methods else None,
        methods.floor if methods else -np.inf,
    )
