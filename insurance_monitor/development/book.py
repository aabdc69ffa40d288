"""Develop a whole book: counts and amounts by accident year, with every selection recorded."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.development.aggregation import MONTHS_IN, Aggregator, months_until
from insurance_monitor.development.mack import ChainLadder
from insurance_monitor.development.measure import Measure, triangle_figures
from insurance_monitor.development.pattern import FULLY_DEVELOPED, Pattern, supplied_pattern
from insurance_monitor.development.projection import Projection, project, seasonal_index
from insurance_monitor.development.ranges import ultimate_range
from insurance_monitor.development.review import review
from insurance_monitor.development.trend import Trend, estimate_trend
from insurance_monitor.development.triangle import to_json
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding

GRAIN_OF = {months: grain for grain, months in MONTHS_IN.items()}


@dataclass(frozen=True)
class BookDevelopment:
    """A book's accident years at ultimate. A part year is projected for its earned part only.

    Attributes:
        amounts: None for a book without amounts, or with no way to develop them.
        paid: The same projection on payments, as a cross-check.
        yearly: The textbook chain ladder on accident years for ``count``, ``incurred`` and ``paid``.
    """

    as_of: date
    years: range
    settings: DevelopmentSettings
    counts: Projection
    amounts: Projection | None
    paid: Projection | None
    yearly: Mapping[str, ChainLadder]
    trend: Trend
    findings: list[Finding]

    @property
    def leading(self) -> Projection:
        """Amounts where they are developed, else counts."""
        return self.amounts or self.counts

    def share_developed(self, months: float) -> float:
        """The share of ultimate that is reported for an accident that many months old."""
        return float(self.leading.pattern.at(months))

    def figures(self) -> dict[str, Any]:
        projections = {"count": self.counts, "incurred": self.amounts, "paid": self.paid}
        patterns = {name: each.pattern for name, each in projections.items() if each}
        source = "supplied" if self.settings.pattern else "fitted"
        return {
            "as_of": self.as_of.isoformat(),
            "years": self._years,
            "triangles": {name: triangle_figures(ladder) for name, ladder in self.yearly.items()},
            "patterns": {name: pattern.to_json() for name, pattern in patterns.items()},
            "trend": asdict(self.trend),
            "selections": {
                **self.settings.model_dump(mode="json"),
                "grain": GRAIN_OF[self.leading.pattern.step],
                "pattern_source": source if self.amounts else None,
                "tail_factor": self.leading.pattern.tail,
            },
        }

    @cached_property
    def _years(self) -> list[dict[str, Any]]:
        unknown = np.full(len(self.years), np.nan)
        amounts, incurred, paid = self.amounts, self.yearly.get("incurred"), self.yearly.get("paid")
        ultimates, errors = (amounts.ultimates, amounts.errors) if amounts else (unknown, unknown)
        reported = amounts.reported if amounts else incurred.triangle.latest if incurred else unknown
        lower, upper = ultimate_range(ultimates, errors)
        whole = np.array([date(year, 12, 31) <= self.as_of for year in self.years])
        checkable = amounts and incurred and incurred.factors.before.any()
        columns = {
            "reported": reported,
            "ultimate": ultimates,
            "standard_error": errors,
            "lower": lower,
            "upper": upper,
            "share_developed": self.leading.shares,
            "reported_count": self.counts.reported,
            "ultimate_count": self.counts.ultimates,
            "paid": paid.triangle.latest if paid else unknown,
            "paid_ultimate": self.paid.ultimates if self.paid else unknown,
            "yearly_chain_ladder": np.where(whole, incurred.ultimates, np.nan)
            if checkable and incurred
            else unknown,
        }
        return [
            {
                "accident_year": year,
                **{name: to_json(column[row]) for name, column in columns.items()},
                "method": self._method(row),
                "note": "" if whole[row] else f"Accidents to {self.as_of.isoformat()} only.",
            }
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
    settings = settings or DevelopmentSettings()
    book = Aggregator(experience)
    now = months_until(experience.as_of, experience.accident_years[0])
    instant = bool((experience.claims["report_date"] == experience.claims["accident_date"]).all())

    counted = Measure(book.counts(), settings)
    reporting = FULLY_DEVELOPED if instant else counted.pattern
    claims, pattern = counted.movements.by_year, reporting or FULLY_DEVELOPED
    expected = book.expected(claim_rate(experience))
    season = seasonal_index(pattern, counted.movements.increments.sum(axis=1), expected, now)
    yearly = {"count": counted.yearly(pattern)}
    counts = project(pattern, claims, expected * season, now, claims).with_mack_errors(yearly["count"])

    amounts = paid = None
    trend = Trend() if settings.trend is None else Trend(settings.trend, "given")
    if experience.has_amounts:
        cost = book.expected(_first_rate(experience, "cost", "frequency")) * season
        dispersion = _dispersion(experience)
        develop = partial(project, expected=cost, now=now, claims=claims, dispersion=dispersion)
        incurred = Measure(book.amounts("incurred"), settings, settings.tail)
        emergence = _amount_pattern(experience, incurred, instant)
        yearly["incurred"] = incurred.yearly(emergence)
        if emergence:
            reported = incurred.movements.by_year
            if settings.trend is None:
                untrended = develop(emergence, reported).with_mack_errors(yearly["incurred"])
                per_claim = "frequency" in experience.covers.columns
                trend = estimate_trend(untrended, counts, int(now // 12), dispersion, per_claim)
            amounts = develop(emergence, reported, trend=trend.rate)
            if settings.large_loss_cap:
                capped = Measure(book.amounts("incurred", settings.large_loss_cap), settings, settings.tail)
                below = _amount_pattern(experience, capped, instant) or emergence
                amounts = amounts.loaded_from(develop(below, capped.movements.by_year, trend=trend.rate))
            amounts = amounts.with_mack_errors(yearly["incurred"])
        if "paid" in experience.positions.columns and not experience.final:
            payments = Measure(book.amounts("paid"), settings)
            yearly["paid"] = payments.yearly(payments.pattern)
            if payments.pattern:
                paid = develop(payments.pattern, payments.movements.by_year, trend=trend.rate)

    findings = review(experience, settings, counts if reporting else None, amounts, yearly)
    years = experience.accident_years
    return BookDevelopment(experience.as_of, years, settings, counts, amounts, paid, yearly, trend, findings)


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


def claim_rate(experience: Experience) -> Floats:
    """What each cover's claims are proportional to, per year."""
    return _first_rate(experience, "frequency", "cost")


def _first_rate(experience: Experience, *names: str) -> Floats:
    """The first of these predictions that the book has; failing all, exposure alone."""
    for name in names:
        if name in experience.covers.columns and (rate := experience.covers[name].to_numpy()).any():
            return rate
    return np.ones(experience.covers.height)


def _dispersion(experience: Experience) -> float:
    """E[X²] / E[|X|]² of one claim."""
    sizes = np.abs(experience.latest["incurred"].to_numpy())
    return float(np.mean(sizes**2) / np.mean(sizes) ** 2) if sizes.any() else 1.0
