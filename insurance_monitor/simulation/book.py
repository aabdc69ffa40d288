"""A simulated book: as extracts, as it stood on a date, and as it turns out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import days
from insurance_monitor.experience import Experience, Targets, exposure_from_dates, place_on_units
from insurance_monitor.periods import month_end
from insurance_monitor.simulation.claims import PARTS, handled_on, simulate_accidents, simulate_positions
from insurance_monitor.simulation.policies import FEATURES, simulate_policies
from insurance_monitor.simulation.scenario import Scenario


@dataclass(frozen=True)
class SimulatedBook:
    """Claims run on until all are settled, so the book holds its own future."""

    scenario: Scenario
    policies: pl.DataFrame
    accidents: pl.DataFrame
    positions: pl.DataFrame

    @property
    def claims(self) -> pl.DataFrame:
        """The claims extract in the standard columns."""
        accidents = self.accidents[self.positions["claim"]]
        return self.positions.select(
            claim_id="C" + (pl.col("claim") + 10_000_000).cast(pl.String),
            policy_id=self.policies["policy_id"].gather(accidents["cover"]),
            accident_date=accidents["accident_date"],
            report_date=accidents.get_column("notified_date", default=accidents["report_date"]),
            valuation_date="valuation_date",
            paid="paid",
            incurred="incurred",
            status=pl.when("open").then(pl.lit("open")).otherwise(pl.lit("closed")),
        )

    def experience(self, as_of: date) -> Experience:
        """What was known on ``as_of``, without going through files."""
        covers = self.policies.select(
            "start_date",
            "end_date",
            exposure=exposure_from_dates(),
            frequency="pred_frequency",
            severity="pred_severity",
            cost=pl.col("pred_frequency") * pl.col("pred_severity"),
        )
        features = self.policies.select(FEATURES).with_columns(pl.selectors.numeric().cast(pl.Float32))
        claims = self.accidents.select("cover", "accident_date", "report_date", "^notified_date$")
        return Experience(date.max, covers, features, claims, self.positions).rewind(as_of)

    def valued_on(self, dates: Sequence[date]) -> Self:
        """The book seen only on some dates, in order. A claim is first seen on the one after its report."""
        calendar = pl.Series([*dates, date(9999, 1, 1)])

        def seen(column: pl.Series) -> pl.Series:
            return calendar.gather(calendar.search_sorted(column, side="left"))

        positions = self.positions.with_columns(valuation_date=seen(self.positions["valuation_date"]))
        return replace(
            self,
            accidents=self.accidents.with_columns(
                notified_date="report_date", report_date=seen(self.accidents["report_date"])
            ),
            positions=positions.unique(["claim", "valuation_date"], keep="last", maintain_order=True),
        )

    def mistyped(self, accident_year: int, day: date, amount: float) -> Self:
        """The book with one settled claim of that year valued at ``amount`` on a day, and mended a month later."""
        settled = (pl.col("accident_date").dt.year() == accident_year) & (pl.col("settlement_date") < day)
        claim = self.accidents.with_row_index().filter(settled)["index"][0]
        last = self.positions.filter(claim=claim).tail(1)
        slip = last.with_columns(valuation_date=day, incurred=pl.lit(float(amount)))
        mended = last.with_columns(valuation_date=month_end(day, 1))
        return replace(
            self, positions=pl.concat([self.positions, slip, mended]).sort("claim", "valuation_date")
        )

    def revalued(self, day: date, reserves: float, payments: float) -> Self:
        """The book with all ``reserves`` and ``payments`` multiplied from a day, on which every open claim is marked."""
        paid, since = pl.col("paid"), pl.col("valuation_date") >= day
        standing = self.positions.filter(~since).unique("claim", keep="last").filter("open")
        positions = pl.concat([standing.with_columns(valuation_date=day), self.positions])
        positions = positions.unique(["claim", "valuation_date"], keep="last").sort("claim", "valuation_date")
        dearer = paid + (payments - 1) * (paid - paid.filter(~since).last().fill_null(0.0).over("claim"))
        positions = positions.with_columns(
            paid=pl.when(since).then(dearer).otherwise(paid),
            incurred=pl.when(since)
            .then(dearer + reserves * (pl.col("incurred") - paid))
            .otherwise("incurred"),
        )
        ultimate = positions.unique("claim", keep="last", maintain_order=True)["incurred"]
        return replace(self, accidents=self.accidents.with_columns(ultimate=ultimate), positions=positions)

    def true_rates(self) -> pl.Series:
        """Each policy's expected cost a year over its term, for its drifts in level and in parts of the book.

        The season, weather and passing changes are left out.
        """
        scenario = replace(self.scenario, drifts=tuple(d for d in self.scenario.drifts if d.end == date.max))
        start, end = days(self.policies["start_date"]), days(self.policies["end_date"]) + 1
        calendar = np.arange(start[0], end.max(), dtype=np.int32)
        level = scenario.multiplier("frequency", calendar) * scenario.multiplier("severity", calendar)
        level, factors = level * scenario.prices(calendar), np.zeros(len(start))
        inside = self.policies.select(rule.alias(kind) for kind, rule in PARTS.items())
        for kinds in inside.unique().iter_rows(named=True):
            by_day = np.prod(
                [level, *(scenario.multiplier(kind, calendar) for kind in PARTS if kinds[kind])], axis=0
            )
            total, rows = (
                np.append(0, by_day.cumsum()),
                inside.with_row_index().filter(**kinds)["index"].to_numpy(),
            )
            factors[rows] = (total[end[rows] - start[0]] - total[start[rows] - start[0]]) / (end - start)[
                rows
            ]
        if scenario.priced_inflation:
            factors /= scenario.prices((start + end - 1) // 2)
        return self.policies["pred_frequency"] * self.policies["pred_severity"] * pl.Series(factors)

    def true_targets(self, years: Iterable[int]) -> Targets:
        """What those accident years cost in the end."""
        years = list(years)
        units = self.experience(date(max(years), 12, 31)).units(years)
        claims = place_on_units(self.accidents, units)
        return Targets(units, claims.select("unit", draw=pl.lit(0, pl.UInt32), amount="ultimate"))


def simulate(scenario: Scenario | None = None, seed: int = 0) -> SimulatedBook:
    """The same scenario and seed always give the same book."""
    scenario = scenario or Scenario()
    rng = np.random.default_rng(seed)
    policies = simulate_policies(scenario, rng)
    accidents = simulate_accidents(policies, scenario, rng)
    positions = simulate_positions(accidents, policies, scenario, rng)
    settled = handled_on(days(accidents["settlement_date"]), days(accidents["report_date"]), scenario)
    accidents = accidents.with_columns(settlement_date=pl.Series(settled).cast(pl.Date))
    if scenario.priced_inflation:
        middle = (days(policies["start_date"]) + days(policies["end_date"])) // 2
        prices = scenario.prices(middle)
        policies = policies.with_columns(pl.col("pred_severity") * prices)
    return SimulatedBook(scenario, policies, accidents, positions)
